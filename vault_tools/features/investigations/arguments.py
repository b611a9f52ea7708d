"""What callers pass, checked and looked up before anything is locked or written."""

import datetime
import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import USERS_FOLDER, PathLike, folder_of, inside_path
from vault_tools.core.urls import page_identity
from vault_tools.core.validation import as_record
from vault_tools.documents.doctype import declared_type
from vault_tools.features.investigations.models import InvestigationSettings, SourceClaim, host_of
from vault_tools.features.investigations.vocabulary import CONFIDENCE, TIER, distinct
from vault_tools.index.view import Select, View
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.vault.scope import has_several_users
from vault_tools.vault.vault import Vault

_MAX_LINE_CHARS, _MAX_PROSE_CHARS, _MAX_URL_CHARS = 1000, 10_000, 8000
_PAGE_FILE, _MANIFEST_FILE = "/page_content.md", "/manifest.json"
_TO_THE_PAGE_CACHE = (
    "record short claims here, and put the raw page in the page cache "
    "(WebpageCacheManager.save_page_content), from where it is linked"
)


class CheckedSource(NamedTuple):
    """A source and what was taken from it, checked."""

    url: str
    date: str
    tier: int
    claims: list[SourceClaim]
    page: str | None = None  # the vault path of its capture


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
    checked = [as_record(SourceClaim, claim) for claim in given]
    for claim in checked:
        claim.statement = as_prose("statement", claim.statement, settings.max_claim_chars)
        claim.confidence = CONFIDENCE.require(claim.confidence)
        claim.perspective = as_line("perspective", claim.perspective)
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


def find_capture(vault: Vault, url: str, page: PathLike | None) -> str | None:
    """The vault path of the capture that `page` names, or else of the latest turn's, if any."""
    if page:
        path = inside_path(vault.root, page)
        # `create_cache` gives the folder, and not the note.
        note = path + _PAGE_FILE if vault.store.file(path).is_dir() else path
        return vault.view().locate(note).path
    if not os.path.isdir(vault.root / USERS_FOLDER):
        return None
    if not (vault.scope and vault.scope.user is not None) and has_several_users(vault.root):
        return None  # The link would tell every user what one of them has read.
    wanted = page_identity(url)
    with vault.reading() as view:
        if vault.live:
            found = view.find(Select(keyed=((_captured, wanted),)))
            pages = [*{folder_of(entry.path) + _PAGE_FILE for entry in found}]
        else:
            # The keys would cost a read of every manifest, which only a live vault earns back.
            pages = [path for path in view.files if path.endswith(_PAGE_FILE)]
        for path in sorted(pages, key=lambda path: (path.split("/")[-4:], path), reverse=True):
            # In the plain layout, only the manifest has the address.
            manifest = folder_of(path) + _MANIFEST_FILE
            if view.digest(path) and wanted in (_captured(view, path) or _captured(view, manifest)):
                return path
    return None


def _captured(view: View, path: str) -> list[str]:
    """The page that a capture's note or manifest names, if `path` is one."""
    if "/webpage_cache/" not in path:
        return []
    note = view.note(path) if path.endswith(_PAGE_FILE) else None
    if note and declared_type(note.properties) == "webpage":
        return [page_identity(PropertyReader(note.properties).text("url") or "")]
    if path.endswith(_MANIFEST_FILE) and (file := view.read(path)):
        # A manifest that cannot be read is that of no page in particular.
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            return [page_identity(str(json.loads(file[0])["url"]))]
    return []
