"""Reads the properties and links of notes that people may have edited."""

from typing import Any

from vault_tools.index.view import View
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


def properties_at(view: View, path: str) -> dict[str, Any]:
    note = view.note(path)
    return note.properties if note else {}


def linked_from(view: View, path: str, key: str | None = None) -> list[str]:
    """The files that a note links to: in one property, or with no `key`, anywhere."""
    note = view.note(path)
    links = [link for link in note.links if key in (None, link.property)] if note else []
    targets = (view.resolve(path, link).target for link in links)
    return list(dict.fromkeys(filter(None, targets)))
