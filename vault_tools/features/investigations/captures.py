"""Finds the page cache's copy of a source."""

import json
import os
from contextlib import suppress

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import USERS_FOLDER, folder_of, inside_path
from vault_tools.core.urls import page_identity
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.index.view import View
from vault_tools.markdown.property_edits import restore_text
from vault_tools.vault.vault import Vault

_PAGE_FILE, _MANIFEST_FILE = "page_content.md", "manifest.json"


def find_capture(vault: Vault, url: str) -> str | None:
    """The vault path of the capture in the latest turn, if there is one."""
    if not os.path.isdir(vault.root / USERS_FOLDER):
        return None
    view, wanted = vault.view(), page_identity(url)
    pages = [
        path
        for path in filter(view.digest, view.files)
        if path.endswith(f"/{_PAGE_FILE}") and "/webpage_cache/" in path
    ]
    for path in sorted(pages, key=lambda path: path.split("/")[-4:], reverse=True):
        captured = _url_of(vault, view, path) if view.shows(path) else None
        if captured and page_identity(captured) == wanted:
            return path
    return None


def named_capture(vault: Vault, page: str | os.PathLike[str]) -> str:
    """From the note, or the folder that `create_cache` gives."""
    path = inside_path(vault.root, page)
    if vault.store.file(path).is_dir():
        path = f"{path}/{_PAGE_FILE}"
    return vault.view().locate(path).path


def _url_of(vault: Vault, view: View, path: str) -> str | None:
    note = view.note(path)
    if note and note.properties.get(TYPE_PROPERTY) == "webpage":
        return restore_text(str(note.properties.get("url")))
    # A manifest that cannot be read is that of no page in particular.
    with suppress(VaultError, ValueError, TypeError, KeyError, RecursionError):
        return str(json.loads(vault.store.read(f"{folder_of(path)}/{_MANIFEST_FILE}").text)["url"])
    return None
