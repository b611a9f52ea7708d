"""Tells sources apart: which addresses are one page, and which are one site."""

from functools import cache
from typing import Any
from urllib.parse import urlsplit


def host_of(url: str) -> str | None:
    try:
        host = urlsplit(url if "://" in url else f"//{url}").hostname
    except ValueError:
        return None
    return host.rstrip(".") if host and not any(map(str.isspace, host)) else None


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
