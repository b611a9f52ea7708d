"""Reads the properties and links of notes that people may have edited."""

from typing import Any

from vault_tools.index.snapshot import Snapshot
from vault_tools.markdown.property_edits import restore_text


def text_of(properties: dict[str, Any], key: str) -> str:
    """Obsidian's editor may have turned the text into a number, or a list of one."""
    value = properties.get(key)
    value = value[0] if isinstance(value, list) and value else value
    return "" if value is None or value == [] else restore_text(str(value))


def list_of(properties: dict[str, Any], key: str) -> list[str]:
    value = properties.get(key)
    items = value if isinstance(value, list) else [value]
    return [restore_text(str(item)) for item in items if item is not None]


def properties_at(snapshot: Snapshot, path: str) -> dict[str, Any]:
    note = snapshot.note(path)
    return note.properties if note else {}


def linked_from(snapshot: Snapshot, path: str, key: str | None = None) -> list[str]:
    """The files that a note links to: in one property, or with no `key`, anywhere."""
    note = snapshot.note(path)
    links = [link for link in note.links if key in (None, link.property)] if note else []
    targets = (snapshot.resolve(path, link).target for link in links)
    return list(dict.fromkeys(filter(None, targets)))
