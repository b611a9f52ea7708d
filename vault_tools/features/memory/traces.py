"""The copies beside the notes: trash, conflict copies, saved sets, history, caches."""

import json
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from vault_tools.core.errors import DocumentIOError
from vault_tools.core.paths import STATE_FOLDER, is_note, user_folder, user_of
from vault_tools.features.memory.removal import Request, files_under, holds
from vault_tools.markdown.front_matter import load_properties
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.storage.atomic import write_output
from vault_tools.storage.changes import TRASH
from vault_tools.storage.files import decode, digest_of, read_bytes
from vault_tools.storage.journal import CONFLICTS
from vault_tools.storage.state import cache_folder, mark_erasure
from vault_tools.storage.store import purge_history
from vault_tools.vault.vault import Vault

_SETS = f"{STATE_FOLDER}/resources"
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


class Traces:
    """`touched` are the notes that go or change. Their earlier versions hold what is forgotten."""

    def __init__(self, vault: Vault, request: Request, touched: Collection[str]) -> None:
        self._vault, self._request, self._touched = vault, request, touched
        self._root, self._folder = vault.root, user_folder(request.user)
        self.copies = [*self._copies()]
        self.sets = dict(self._sets())

    def erase(self) -> None:
        user = self._request.user if self._request.is_everything else None
        purge_history(self._vault.store, self._is_past_version, user)
        for path in self.copies:
            os.remove(self._root / path)
        for path, text in self.sets.items():
            write_output(self._root / path, text) if text else os.remove(self._root / path)

    def _copies(self) -> Iterator[str]:
        for place in (TRASH, CONFLICTS):
            for copy in files_under(self._root, place):
                path, data = copy[len(place) + 1 :], read_bytes(self._root / copy, None)
                path = self._place_of(path, data)
                if self._is_in_reach(path) and self._is_forgotten(path, data):
                    yield copy

    def _place_of(self, path: str, data: bytes) -> str:
        """Obsidian drops the folders of what it puts in the trash, but a turn names its user."""
        if user_of(path) is None:
            with suppress(DocumentIOError, ValueError, RecursionError):
                text = decode(data)[0]
                values = load_properties(text) if is_note(path) else json.loads(text)
                properties = PropertyReader(values if isinstance(values, dict) else {})
                user, number = properties.text("session_id"), properties.number("turn_number")
                if user and number:
                    return f"{user_folder(user)}/turns/turn_{int(number):06d}/{Path(path).name}"
        return path

    def _is_in_reach(self, path: str) -> bool:
        """Never another user's; and under a scope, nothing that is shared."""
        is_shared = user_of(path) is None and self._vault.scope is None
        return is_shared or path.startswith(f"{self._folder}/")

    def _is_forgotten(self, path: str, data: bytes | None) -> bool:
        if phrase := self._request.phrase:
            return holds(self._vault, phrase, path, data or b"")
        return self._request.names(path)

    def _is_past_version(self, path: str, data: bytes | None) -> bool:
        if path in self.copies:  # Its deletion can no longer be undone.
            return True
        path = path.removeprefix(f"{TRASH}/")
        may_go = self._vault.scope is None or self._is_in_reach(path)
        return path in self._touched or (may_go and self._is_forgotten(path, data))

    def _sets(self) -> Iterator[tuple[str, str | None]]:
        """Each saved set that changes, with its new text; None if it goes."""
        own = f"{_SETS}/{digest_of(self._request.user.encode(errors='replace'))[:16]}"
        for path in files_under(self._root, _SETS):
            folder, _, name = path.rpartition("/")
            if folder not in (own, _SETS):
                continue
            if (folder == own and self._request.is_everything) or self._has_phrase(name[:-5]):
                yield path, None
                continue
            data = read_bytes(self._root / path, None)
            try:
                saved = json.loads(data)
                kept = [each for each in saved["resources"] if not self._goes(each, folder == own)]
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
                if self._has_phrase(data.decode(errors="replace")):
                    yield path, None
                continue
            if kept != saved["resources"]:
                yield path, json.dumps(saved | {"resources": kept}, indent=1) + "\n"

    def _goes(self, resource: dict[str, object], is_own: bool) -> bool:
        path, snapshot = str(resource.get("path", "")), resource.get("snapshot")
        if self._request.names(path) or (snapshot and path in self._touched):
            return True
        if not (is_own or self._vault.scope is None or self._is_in_reach(path)):
            return False
        if path:
            text = snapshot.get("text") if isinstance(snapshot, dict) else ""
            data = f"{text}\n{resource.get('fragment') or ''}".encode(errors="replace")
            return self._is_forgotten(path, data)
        settings = ("id", "kind", "policy", "position", "viewport")
        return self._has_phrase(json.dumps([v for k, v in resource.items() if k not in settings]))

    def _has_phrase(self, text: str) -> bool:
        return bool(self._request.phrase and self._request.phrase.is_in(text))


def remove_empty_folders(root: Path, folder: str, request: Request) -> None:
    """A page's or a session's folder is named after what it held."""
    for top in (folder, TRASH, CONFLICTS):
        for place, _, _ in os.walk(root / top, topdown=False):
            inside = Path(place).relative_to(root / top).as_posix()
            is_ours = top != folder or inside.startswith(("turns/", "answers/"))
            may_go = is_ours or (request.phrase and request.phrase.is_in(inside))
            if inside != "." and may_go and _LITTER.issuperset(os.listdir(place)):
                shutil.rmtree(place)


def clear_caches(vault: Vault) -> None:
    """Whole, since SQLite keeps deleted text in its free pages."""
    vault.view()
    with vault.index.lock:
        mark_erasure(vault.store.state_file(""))
        vault.index.drop_derived()
        folder = cache_folder(vault.root)
        for name in files_under(folder):
            # Another process may be waiting on a lock, which holds no text.
            if not name.endswith(".lock"):
                try:
                    (folder / name).unlink(missing_ok=True)
                except PermissionError:  # Windows keeps a file that is open.
                    (folder / name).write_bytes(b"")
