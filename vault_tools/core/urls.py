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
_SCHEME_AND_USER = re.compile(r"^[a-z][a-z\d+.-]*://(?:[^/]*@)?", re.IGNORECASE)


def page_identity(url: str) -> str:
    """Equal for the addresses of one page: use it for every lookup. It takes any text.

    It ignores the scheme, a login, `www.`, a usual port, a last slash, tracking, and a fragment
    that is no route.
    """
    address, _, query = url.strip().partition("#")[0].partition("?")
    host, _, path = _SCHEME_AND_USER.sub("", address).partition("/")
    host = host.lower().removeprefix("www.").removesuffix(":80").removesuffix(":443")
    return f"{host}/{path.rstrip('/')}?{_without_tracking(query)}{_route(url)}"


def page_key(url: str) -> str:
    """The exact address of a capture, which its folder is named after. Refuses a non-URL."""
    try:
        if not isinstance(url, str) or not url.strip():
            raise ValueError("it is empty")
        parts = urlsplit(url.strip())
    except ValueError as error:
        raise VaultError(f"{url!r:.80} is not a URL ({error}); give the page's address") from None
    host = (
        parts.netloc.rpartition("@")[2].lower().removesuffix(_DEFAULT_PORTS.get(parts.scheme, ""))
    )
    query = _without_tracking(parts.query)
    return (
        f"{parts.scheme}://{host}{parts.path or '/'}" + (f"?{query}" if query else "") + _route(url)
    )


def _route(url: str) -> str:
    """The fragment, with its `#`, if it picks what an app shows. Empty for a place in the page."""
    address, _, fragment = url.strip().partition("#")
    if address.partition("?")[0].lower().endswith(".pdf"):  # as in `#page=2`
        return ""
    fragment = fragment.partition(":~:")[0]  # which starts text to highlight
    path, _, query = fragment.partition("?")
    path, query = _without_tracking(path).rstrip("/"), _without_tracking(query)
    route = (f"{path}?{query}" if query else path).removeprefix("!").removeprefix("/")
    is_route = fragment.startswith("!") or re.search("[/=]", fragment)
    return f"#/{route}" if route and is_route else ""


def _without_tracking(query: str) -> str:
    return "&".join(pair for pair in query.split("&") if pair and not _TRACKING.match(pair))
