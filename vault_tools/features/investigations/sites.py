"""Tells sources apart: which addresses are one page, and which are one site."""

from functools import cache
from typing import Any
from urllib.parse import urlsplit

from vault_tools.core.urls import without_tracking


def host_of(url: str) -> str | None:
    try:
        host = urlsplit(url if "://" in url else f"//{url}").hostname
    except ValueError:
        return None
    return host.rstrip(".") if host and not any(map(str.isspace, host)) else None


def source_key(url: str) -> str:
    """The same for addresses that differ in scheme, `www.`, fragment, last slash or tracking."""
    address, _, query = url.split("://", 1)[-1].partition("#")[0].partition("?")
    host, _, path = address.partition("/")
    return f"{host.lower().removeprefix('www.')}/{path.rstrip('/')}?{without_tracking(query)}"


def site_of(url: str | None) -> str | None:
    """`docs.python.org` and `python.org` are one site; `a.co.uk` and `b.co.uk` are two."""
    host = host_of(url) if url else None
    if host is None or ":" in host or host.replace(".", "").isdigit():
        return host
    return str(_public_suffixes().privatesuffix(host) or host)


@cache
def _public_suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()
