"""Lays down the template and the sample settings, around whatever is already there."""

from pathlib import Path
from typing import NamedTuple

from vault_tools.core.paths import folder_of, name_of
from vault_tools.starter.generated import obsidian_files, template_files
from vault_tools.storage.changes import Change
from vault_tools.vault.exemptions import TEMPLATE_SETTINGS, templates_folder
from vault_tools.vault.vault import Vault

_TEMPLATES = "Templates"
_SOURCES = {"vault_template": "", ".obsidian-sample": ".obsidian/"}


class Initialised(NamedTuple):
    created: list[str]
    kept: list[str]


def starter_files() -> dict[str, bytes]:
    """From the wheel's data, or from the repository in an editable install."""
    package = Path(__file__).parents[1]
    base = package / "_data" if (package / "_data").is_dir() else package.parent
    return {
        prefix + file.relative_to(base / folder).as_posix(): file.read_bytes()
        for folder, prefix in _SOURCES.items()
        for file in sorted((base / folder).rglob("*"))
        if file.is_file() and not file.name.startswith(".")
    }


def initialise(vault: Vault) -> Initialised:
    store = vault.store
    files = {path: data for path, data in starter_files().items() if folder_of(path) != _TEMPLATES}
    types = vault.policy.catalog.by_name.values()
    files |= obsidian_files(types)
    # Templates hold placeholders, so they go only where Obsidian looks and checks do not.
    settings = store.read_bytes(TEMPLATE_SETTINGS)
    if folder := templates_folder(files[TEMPLATE_SETTINGS] if settings is None else settings):
        files |= template_files(types, folder)

    def plan() -> tuple[list[Change], list[str]]:
        absent = [path for path in files if not store.names_like(folder_of(path), name_of(path))]
        return [Change(path, None, files[path]) for path in absent], absent

    created = store.transact_returning(plan)
    return Initialised(created, [path for path in files if path not in created])
