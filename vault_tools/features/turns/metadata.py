"""A turn's properties, and `metadata.json`, which is exported from them."""

import re
from datetime import datetime
from typing import Any

from vault_tools.core.clock import format_time, parse_time
from vault_tools.core.wording import one_line
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.documents.exports import json_change, read_export
from vault_tools.features.turns.doc_types import CONTEXT_FILE, METADATA_FILE, RESEARCH_FILE, TURN
from vault_tools.features.turns.folders import TurnFolder, turn_name
from vault_tools.features.turns.models import Labels, TurnMetadata
from vault_tools.features.turns.values import maybe
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.property_edits import protect_text, restore_text
from vault_tools.storage.changes import Change

IN_PROGRESS, COMPLETED = "in_progress", "completed"


def first_properties(
    folder: TurnFolder,
    query: str,
    session_id: str,
    number: int,
    previous: int | None,
    now: datetime,
) -> dict[str, object]:
    properties: dict[str, object] = {
        "id": f"{turn_name(number)}_context",
        TYPE_PROPERTY: TURN.name,
        "turn_number": number,
        "session_id": session_id,
        "created_at": now,
        "status": IN_PROGRESS,
    }
    # An alias becomes a link's label, which these characters would end.
    if alias := one_line(re.sub(r"[\[\]|#^`\x00-\x1f]", " ", query[:2000]), 80):
        properties["aliases"] = [alias]
    links = LinkFormatter(folder.vault.root)
    if previous:
        target = folder.sibling(previous).file(CONTEXT_FILE)
        properties["previous"] = links.wikilink(target, turn_name(previous))
    if folder.vault.store.exists(folder.file(RESEARCH_FILE)):
        properties["research"] = links.wikilink(folder.file(RESEARCH_FILE))
    return properties


def label_properties(labels: Labels) -> dict[str, object]:
    given = labels.model_dump(exclude_none=True).items()
    return {key: protect_text(value) if isinstance(value, str) else value for key, value in given}


def text_property(value: object) -> str | None:
    """Obsidian's editor may have dropped the quotes from text such as 2031."""
    return None if value is None else restore_text(str(value))


def score_property(value: object) -> float | None:
    try:
        score = float(str(value))
    except ValueError:
        return None
    return score if 0 <= score <= 1 else None


def read_metadata(folder: TurnFolder, properties: dict[str, Any]) -> TurnMetadata:
    values = properties
    if TYPE_PROPERTY not in properties:
        exported = read_export(folder.vault.store, folder.file(METADATA_FILE))
        values = {"created_at": exported.get("timestamp"), **exported, **properties}
    parts = folder.path.split("/")
    number = values.get("turn_number")
    return TurnMetadata(
        turn_number=folder.number or (number if isinstance(number, int) else 0),
        session_id=parts[-3] if len(parts) > 3 else str(values.get("session_id", "")),
        timestamp=parse_time(values.get("created_at")),
        topic=text_property(values.get("topic")),
        intent=text_property(values.get("intent")),
        quality=score_property(values.get("quality")),
        status=text_property(values.get("status")),
        turn_dir=folder.path,
    )


def metadata_values(metadata: TurnMetadata) -> dict[str, Any]:
    return {**dict(metadata), "timestamp": maybe(format_time, metadata.timestamp)}


def metadata_export(folder: TurnFolder, properties: dict[str, Any]) -> list[Change]:
    """Nothing if the file agrees already. Keys that other programs added are kept."""
    store, path = folder.vault.store, folder.file(METADATA_FILE)
    old = read_export(store, path)
    new = old | metadata_values(read_metadata(folder, properties))
    new.setdefault("embedding_id", None)
    return [] if new == old else [json_change(store, path, new)]
