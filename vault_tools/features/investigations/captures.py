"""Finds the page cache's copy of a source."""

import json
import os
from contextlib import suppress

from vault_tools.core.paths import USERS_FOLDER, PathLike, folder_of, inside_path
from vault_tools.core.urls import page_identity
from vault_tools.documents.doctype import declared_type
from vault_tools.index.view import Select, View
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.vault.vault import Vault

_PAGE_FILE, _MANIFEST_FILE = "/page_content.md", "/manifest.json"


def find_capture(vault: Vault, url: str) -> str | None:
    """The vault path of the capture in the latest turn, if there is one."""
    if not os.path.isdir(vault.root / USERS_FOLDER):
        return None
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


def named_capture(vault: Vault, page: PathLike) -> str:
    """From the note, or the folder that `create_cache` gives."""
    path = inside_path(vault.root, page)
    if vault.store.file(path).is_dir():
        path = path + _PAGE_FILE
    return vault.view().locate(path).path
