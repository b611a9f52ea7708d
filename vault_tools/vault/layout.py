"""Lays down the plugins' files and the sample settings, around whatever is already there."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from vault_tools.core.errors import PluginError, os_reason
from vault_tools.core.paths import PROPERTY_TYPES, folder_of, name_of, portable_name
from vault_tools.documents.doctype import TYPE_PROPERTY, DocType
from vault_tools.documents.edit import Edit
from vault_tools.documents.templates import obsidian_property_types, template_text
from vault_tools.vault.plugins import StarterFile, data_folder, installed_plugins
from vault_tools.vault.settings import TEMPLATE_SETTINGS, templates_folder
from vault_tools.vault.vault import Vault


class Initialised(NamedTuple):
    created: list[str]
    kept: list[str]


def starter_files() -> dict[str, bytes]:
    """The plugins' files, and Obsidian's sample settings."""
    sample = data_folder(".obsidian-sample")
    files = sorted(installed_plugins().files.values(), key=lambda file: file.name) + [
        StarterFile(f".obsidian/{file.relative_to(sample).as_posix()}", file)
        for file in sorted(sample.rglob("*"))
        if file.is_file() and not file.name.startswith(".")
    ]
    return {file.name: _bytes_of(file) for file in files}


def _bytes_of(file: StarterFile) -> bytes:
    if not isinstance(file.content, Path):
        return file.content.encode() if isinstance(file.content, str) else file.content
    try:
        return file.content.read_bytes()
    except OSError as error:
        raise PluginError(
            f"cannot read {file.content}: {os_reason(error)}; "
            f"fix or uninstall the plugin that provides {file.name}"
        ) from error


def initialise(vault: Vault) -> Initialised:
    store = vault.store
    files = starter_files()
    types = vault.policy.catalog.by_name.values()
    files |= obsidian_files(types)
    # Templates hold placeholders, so they go only where Obsidian looks and checks do not.
    settings = store.read_bytes(TEMPLATE_SETTINGS)
    if folder := templates_folder(files[TEMPLATE_SETTINGS] if settings is None else settings):
        files |= template_files(types, folder)

    def plan(edit: Edit) -> list[str]:
        absent = [path for path in files if not store.names_like(folder_of(path), name_of(path))]
        for path in absent:
            edit.create_file(path, files[path])
        return absent

    created = vault.edit(plan, "init", keep_links=True)
    return Initialised(created, [path for path in files if path not in created])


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
        PROPERTY_TYPES: {"types": obsidian_property_types(types)},
        ".obsidian/graph.json": {"showAttachments": False, "colorGroups": groups},
    }
    return {path: (json.dumps(value, indent=2) + "\n").encode() for path, value in settings.items()}
