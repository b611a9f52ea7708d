"""Notices, before each write, that a pull or a sync has brought another copy's `forget`."""

import json
import os
from collections import deque
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from vault_tools.core.errors import VaultError, warn
from vault_tools.core.paths import STATE_FOLDER, USERS_FOLDER
from vault_tools.features.memory.keys import copy_id
from vault_tools.features.memory.plugin import FORGOTTEN_FOLDER
from vault_tools.storage.git import repository_of
from vault_tools.storage.state import cache_folder, owner_key
from vault_tools.vault.plugins import Merged

# Only git says that it has run. Otherwise a write looks at so many users, each in their turn.
_USERS_PER_WRITE = 16
_PULL = ""  # among the users' names, the key of git's last merge


def catch_up(root: Path, merged: Merged | None = None) -> list[str]:
    """Erase here what was forgotten elsewhere, and give the files that this changed."""
    try:
        return _lookout(root).look(merged)
    except (OSError, VaultError) as error:
        _lookout.cache_clear()
        warn(f"what another copy of the vault forgot is not yet erased here: {error}")
        return []


class _Lookout:
    """Knows the sizes of the other copies' lists. The state folder may be synced to those too."""

    def __init__(self, root: Path) -> None:
        self._root, self._users, self._own = root, f"{root}/{USERS_FOLDER}", f"{copy_id(root)}.md"
        self._file = root / STATE_FOLDER / f"seen-{copy_id(root)}"
        self._merge_mark = f"{repository_of(root) or root}/.git/ORIG_HEAD"
        self._seen, self._stamps, self._queue = self._saved(), ("?", "?"), deque[str]()

    def look(self, merged: Merged | None) -> list[str]:
        stamps, strays = (_stamp(self._merge_mark), _stamp(self._users)), set[str]()
        self._queue.rotate(_USERS_PER_WRITE)
        names = {self._queue[at] for at in range(min(len(self._queue), _USERS_PER_WRITE))}
        if stamps != self._stamps or merged is not None:
            self._queue = deque(os.listdir(self._users) if os.path.isdir(self._users) else ())
            present, known = {*self._queue}, self._seen.keys() - {_PULL}
            is_pulled = stamps[0] != self._stamps[0] or merged is not None
            names |= present | known if is_pulled else present ^ known
            # The caches of a user who came and went between two writes.
            if is_pulled and (files := [*cache_folder(self._root).glob("*-*-*.sqlite")]):
                keys = {owner_key(f"{USERS_FOLDER}/{name}") for name in present}
                strays = {file.name.split("-")[-2] for file in files} - keys - {"shared"}
        now = {name: self._lists(name) for name in names} | {_PULL: stamps[0]}
        changed: list[str] = []
        if strays or merged is not None or any(self._seen.get(n) != now[n] for n in now):
            seen = self._seen = self._saved()  # Another process may have been quicker.
            news = {name for name in names if seen.get(name, "") != now[name]} | strays
            if news or merged is not None or seen.get(_PULL, "") != now[_PULL]:
                from vault_tools.features.memory.catching_up import erase_forgotten

                is_pulled = merged is not None or seen.get(_PULL, "") != now[_PULL]
                changed = erase_forgotten(self._root, news, merged or {}, is_pulled)
            self._seen = {name: lists for name, lists in (seen | now).items() if lists is not None}
            if self._seen.keys() - {_PULL} or seen:
                self._file.write_bytes(json.dumps(self._seen).encode())
        self._stamps = stamps
        return changed

    def _lists(self, name: str) -> str | None:
        """None if the user's folder is gone, which is all that forgetting everything leaves."""
        try:
            with os.scandir(f"{self._users}/{name}/{FORGOTTEN_FOLDER}") as entries:
                others = (each for each in entries if each.name != self._own)
                return " ".join(sorted(f"{each.name}:{each.stat().st_size}" for each in others))
        except OSError:
            return "" if os.path.lexists(f"{self._users}/{name}") else None

    def _saved(self) -> dict[str, str]:
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads(self._file.read_bytes()))
        return {}


_lookout = lru_cache(maxsize=32)(_Lookout)


def _stamp(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_mtime_ns} {status.st_nlink}"
