"""The parts of a new vault that are derived from its document types."""

import json
from collections.abc import Collection

from vault_tools.core.paths import portable_name
from vault_tools.documents.doctype import TYPE_PROPERTY, DocType
from vault_tools.documents.templates import obsidian_property_types, template_text

_COLOURS = (
    0x3B82F6,
    0x10B981,
    0xF59E0B,
    0x8B5CF6,
    0xEC4899,
    0x06B6D4,
    0x84CC16,
    0xF97316,
    0x64748B,
)


def template_files(types: Collection[DocType], folder: str) -> dict[str, bytes]:
    """An Obsidian template for each type that people write."""
    return {
        f"{folder}/{portable_name(doc_type.name)}.md": template_text(doc_type).encode()
        for doc_type in types
        if not doc_type.written_by
    }


def obsidian_files(types: Collection[DocType]) -> dict[str, bytes]:
    # `[doc_type:answer]` also matches `answer-session`, and the first group that matches wins.
    shown = sorted((t for t in types if not t.inert), key=lambda t: -len(t.name))
    groups = [
        {
            "query": f"[{TYPE_PROPERTY}:{doc_type.name}]",
            "color": {"a": 1, "rgb": _COLOURS[position % len(_COLOURS)]},
        }
        for position, doc_type in enumerate(shown)
    ]
    settings = {
        ".obsidian/types.json": {"types": obsidian_property_types(types)},
        ".obsidian/graph.json": {"showAttachments": False, "colorGroups": groups},
    }
    return {path: (json.dumps(value, indent=2) + "\n").encode() for path, value in settings.items()}
