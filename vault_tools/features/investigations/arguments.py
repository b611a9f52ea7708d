"""What callers pass, checked before anything is locked or written."""

import datetime
import re
from collections.abc import Iterable, Mapping
from typing import Any

from vault_tools.core.errors import VaultError
from vault_tools.core.validation import as_record
from vault_tools.features.investigations.models import InvestigationSettings, SourceClaim, host_of
from vault_tools.features.investigations.revision import CheckedSource
from vault_tools.features.investigations.vocabulary import CONFIDENCE, TIER, distinct

_MAX_LINE_CHARS, _MAX_PROSE_CHARS, _MAX_URL_CHARS = 1000, 10_000, 8000
_TO_THE_PAGE_CACHE = (
    "record short claims here, and put the raw page in the page cache "
    "(WebpageCacheManager.save_page_content), from where it is linked"
)


def as_prose(name: str, value: object, limit: int = _MAX_PROSE_CHARS) -> str:
    if not isinstance(value, str) or not value.strip():
        raise VaultError(f"the {name} cannot be {value!r:.60}; give some text")
    if len(value) > limit:
        raise VaultError(
            f"the {name} has {len(value):,} characters, over the limit of {limit:,}; "
            + _TO_THE_PAGE_CACHE
        )
    return value.strip()


def as_line(name: str, value: object) -> str:
    if isinstance(value, str) and len(value) > _MAX_LINE_CHARS:
        raise VaultError(f"the {name} is over the limit of {_MAX_LINE_CHARS:,} characters; cut it")
    return " ".join(as_prose(name, value).split())


def as_lines(name: str, values: Iterable[str] | str) -> list[str]:
    """One string is one value, and a repeat counts once."""
    given = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return distinct(as_line(name, value) for value in given)


def as_plan(
    owner: str | None,
    perspectives: Iterable[str] | None,
    primary_tool: str | None,
    fallback_tool: str | None,
) -> dict[str, Any]:
    """The values that are given. An empty one clears its field."""
    named = {"owner": owner, "primary_tool": primary_tool, "fallback_tool": fallback_tool}
    plan: dict[str, Any] = {
        key: as_line(key.replace("_", " "), value) if value else ""
        for key, value in named.items()
        if value is not None
    }
    if perspectives is not None:
        plan["perspectives"] = as_lines("perspective", perspectives)
    return plan


def as_source(
    url: object, date: object, tier: object, claims: object, settings: InvestigationSettings
) -> CheckedSource:
    address = as_prose("url", url, _MAX_URL_CHARS)
    if not re.fullmatch(r"[A-Za-z][\w+.-]*://\S+", address) or not host_of(address):
        raise VaultError(f"{address!r:.80} is not a URL; give one such as https://example.com/page")
    if isinstance(claims, str | bytes) or not isinstance(claims, Iterable):
        raise VaultError(
            "the claims must be a list of records with statement, confidence and perspective; "
            + _TO_THE_PAGE_CACHE
        )
    given = [claims] if isinstance(claims, SourceClaim | Mapping) else claims
    checked = [_checked_claim(as_record(SourceClaim, claim), settings) for claim in given]
    size = sum(len(claim.statement) for claim in checked)
    if size > settings.max_source_chars:
        raise VaultError(
            f"the claims have {size:,} characters, over the limit of "
            f"{settings.max_source_chars:,} for one source; {_TO_THE_PAGE_CACHE}"
        )
    if isinstance(date, datetime.date):
        date = date.isoformat()[:10]
    written = as_line("date", str(date) if isinstance(date, int) else date) if date else ""
    return CheckedSource(address, written, TIER.require(tier), checked)


def _checked_claim(claim: SourceClaim, settings: InvestigationSettings) -> SourceClaim:
    claim.statement = as_prose("statement", claim.statement, settings.max_claim_chars)
    claim.confidence = CONFIDENCE.require(claim.confidence)
    claim.perspective = as_line("perspective", claim.perspective)
    return claim
