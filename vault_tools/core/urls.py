"""When two URLs are one page."""

import re
from urllib.parse import urlsplit

from vault_tools.core.errors import VaultError

_TRACKING = re.compile(
    r"(?:utm_\w+|gclid|gclsrc|gbraid|wbraid|dclid|fbclid|msclkid|yclid|twclid|ttclid|igshid"
    r"|srsltid|mc_cid|mc_eid|mkt_tok|_ga|_gl|_hsenc|_hsmi)(?:=|$)",
    re.IGNORECASE,
)
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def without_tracking(query: str) -> str:
    return "&".join(pair for pair in query.split("&") if pair and not _TRACKING.match(pair))


def page_key(url: str) -> str:
    """The URL without its fragment, its tracking parameters and differences that mean nothing."""
    try:
        if not isinstance(url, str) or not url.strip():
            raise ValueError("it is empty")
        parts = urlsplit(url.strip())
    except ValueError as error:
        raise VaultError(f"{url!r:.80} is not a URL ({error}); give the page's address") from None
    host = (
        parts.netloc.rpartition("@")[2].lower().removesuffix(_DEFAULT_PORTS.get(parts.scheme, ""))
    )
    query = without_tracking(parts.query)
    return f"{parts.scheme}://{host}{parts.path or '/'}" + (f"?{query}" if query else "")
