"""When two URLs are one page, and what that page's folder is called."""

import re
import unicodedata
from urllib.parse import unquote, urlsplit

from vault_tools.core.errors import VaultError
from vault_tools.storage.files import digest_of

_TRACKING = re.compile(
    r"(?:utm_\w+|gclid|gclsrc|gbraid|wbraid|dclid|fbclid|msclkid|yclid|twclid|ttclid|igshid"
    r"|srsltid|mc_cid|mc_eid|mkt_tok|_ga|_gl|_hsenc|_hsmi)(?:=|$)",
    re.IGNORECASE,
)
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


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
    query = "&".join(pair for pair in parts.query.split("&") if pair and not _TRACKING.match(pair))
    return f"{parts.scheme}://{host}{parts.path or '/'}" + (f"?{query}" if query else "")


def page_slug(url: str) -> str:
    """Readable, and made unique by a digest of the whole address."""
    key = page_key(url)
    readable = unicodedata.normalize("NFC", unquote(key.partition("://")[2]))
    readable = re.sub(r"(?:[^\w-]|_)+", "_", readable)[:72]
    readable = readable.encode()[:200].decode(errors="ignore").strip("_")
    return f"{readable or 'page'}_{digest_of(key.encode(errors='backslashreplace'))[:12]}"
