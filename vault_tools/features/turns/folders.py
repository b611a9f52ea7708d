"""Where a turn lives, `users/<session_id>/turns/turn_000001`, and which turns a user has."""

import json
import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from vault_tools.core.clock import Clock, with_offset
from vault_tools.core.errors import VaultError
from vault_tools.core.paths import (
    STATE_FOLDER,
    USERS_FOLDER,
    PathLike,
    folder_of,
    name_of,
    to_vault_path,
    user_folder,
)
from vault_tools.core.validation import as_record
from vault_tools.documents.doctype import DocType
from vault_tools.documents.document import Document, MissingDocumentError
from vault_tools.documents.ids import Ids
from vault_tools.features.turns.doc_types import CONTEXT_FILE
from vault_tools.features.turns.models import TurnSettings
from vault_tools.markdown.note import Link
from vault_tools.storage.files import digest_of
from vault_tools.storage.store import Store
from vault_tools.vault.settings import marked_root
from vault_tools.vault.vault import Vault, as_vault

_TURN_NAME = re.compile(r"turn_([0-9]{6,18})")
_RENAMED_TURN = re.compile(r"turn_([0-9]{6,8})(?![0-9])", re.IGNORECASE)
_LONGEST_GAP_TO_PROBE = 16
# Ends the name of an empty file in place of a turn's folder, whose number it keeps taken.
FORGOTTEN_SUFFIX = ".forgotten"


def checked_number(number: object, what: str = "a turn number") -> int:
    if not isinstance(number, int) or isinstance(number, bool) or not 0 < number < 10**9:
        raise VaultError(f"{what} is a whole number from 1, not {number!r}")
    return number


def identity(query: str, session_id: str, number: int) -> dict[str, object]:
    """Check what a new note of a turn is given, and return the properties that say whose it is."""
    if not isinstance(query, str):
        raise VaultError(f"a query is text, not {type(query).__name__}")
    user_folder(session_id)
    return {"turn_number": checked_number(number), "session_id": session_id}


def turns_folder(session_id: str) -> str:
    return f"{user_folder(session_id)}/turns"


def turn_name(number: int) -> str:
    return f"turn_{number:06d}"


def turn_number_of(name: str) -> int | None:
    match = _TURN_NAME.fullmatch(name)
    return int(match[1]) if match else None


def number_taken_by(name: str) -> int | None:
    """`turn_000002 kettles` is not read as a turn, but its number stays taken."""
    match = _TURN_NAME.fullmatch(name) or _RENAMED_TURN.match(name)
    return int(match[1]) if match else None


def link_target(link: Link, source: str) -> str:
    """Where a link of ours leads. They spell out their paths, so no index is needed."""
    path = link.path
    if path.startswith(("./", "../")):
        path = posixpath.normpath(posixpath.join(folder_of(source), path))
    return path if "." in name_of(path) else path + ".md"


class TurnFolder(NamedTuple):
    vault: Vault
    path: str  # from the vault's root; empty if the folder is in no vault and so its own

    @classmethod
    def at(cls, turn_dir: PathLike, vault: Vault | None, clock: Clock | None) -> "TurnFolder":
        """Without a vault, the layout gives the root, so all writers of a turn share one lock."""
        folder = Path(os.path.abspath(turn_dir))
        if vault is None:
            in_layout = folder.parts[-4:-1:2] == (USERS_FOLDER, "turns")
            root = folder.parents[3] if in_layout else marked_root(folder) or folder
            inside = folder.relative_to(root).as_posix()
            return cls(as_vault(root, clock), "" if inside == "." else inside)
        return cls(as_vault(vault, clock), to_vault_path(vault.root, turn_dir))

    @property
    def directory(self) -> Path:
        return self.vault.root / self.path

    @property
    def number(self) -> int | None:
        return turn_number_of(name_of(self.path))

    @property
    def parent(self) -> str:
        return folder_of(self.path)

    @property
    def context(self) -> str:
        return self.file(CONTEXT_FILE)

    def file(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name

    def sibling(self, number: int) -> "TurnFolder":
        return self._replace(path=f"{self.parent}/{turn_name(number)}".lstrip("/"))

    def document(self, name: str, doc_type: DocType) -> Document | None:
        return self.vault.document(self.file(name), doc_type)

    def existing(self, name: str, doc_type: DocType) -> Document:
        loaded = self.document(name, doc_type)
        if loaded is None:
            raise MissingDocumentError(f"{self.file(name)} does not exist; create it first")
        return loaded

    def now(self) -> datetime:
        return with_offset(self.vault.clock())

    def time_to_live(self, setting: str, override: float | None) -> timedelta:
        if override is None:
            settings = self.vault.settings.table("turns", TurnSettings)
        else:
            settings = as_record(TurnSettings, {setting: override})
        return timedelta(hours=getattr(settings, setting))


class Count(NamedTuple):
    highest: int
    signature: str
    # Stays the same for as long as only our writers have added turns.
    generation: str


# For readers, which write nothing into the vault.
_LISTED: dict[Path, Count] = {}


class Numbering:
    """Which turns a user has, without listing a folder that may hold 50,000.

    A counter remembers the highest number together with the folder's own times and link count.
    Any pull, sync or deletion changes those, and then the folder is listed again.
    """

    def __init__(self, store: Store, turns_folder: str) -> None:
        self._store = store
        self._folder = turns_folder
        self.directory = store.file(turns_folder)
        self.key = digest_of(os.fsencode(turns_folder))[:16]

    def count(self) -> Count:
        signature = self._signature()
        for count in (self._saved(), _LISTED.get(self.directory)):
            # The two probes cover a change within one tick of the file system's clock.
            if (
                count
                and count.signature == signature
                and self._exists(count.highest)
                and not self._exists(count.highest + 1)
            ):
                return count
        names = self._store.names_in(self._folder)
        highest = max(filter(None, map(number_taken_by, names)), default=0)
        count = _LISTED[self.directory] = Count(highest, signature, f"{signature} {highest}")
        return count

    def next_number(self, count: Count) -> int:
        """Above the last one given too, whose turn may be deleted while links to it remain."""
        saved = self._saved()
        has_state = (self._store.root / STATE_FOLDER).is_dir()  # A reader makes none.
        forgotten = Ids(self._store).last(self._folder, "turn") if has_state else 0
        return max(count.highest, saved.highest if saved else 0, forgotten) + 1

    def record(self, number: int, before: Count) -> None:
        """Under the lock, once that turn exists."""
        count = Count(number, self._signature(), before.generation)
        with suppress(OSError):
            self._store.state_file(f"turns-{self.key}").write_bytes(json.dumps(count).encode())

    def newest_first(self, start: int) -> Iterator[int]:
        """The numbers that have a folder, from `start` down."""
        gap = 0
        for number in range(start, 0, -1):
            gap = 0 if self._exists(number) else gap + 1
            if not gap:
                yield number
            elif gap > _LONGEST_GAP_TO_PROBE:
                listed = map(turn_number_of, self._store.names_in(self._folder))
                yield from sorted({n for n in listed if n and n < number}, reverse=True)
                return

    def _exists(self, number: int) -> bool:
        return os.path.lexists(f"{self.directory}/{turn_name(number)}")

    def _signature(self) -> str:
        try:
            stat = self.directory.stat()
        except OSError:
            return ""
        return f"{stat.st_ino} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_nlink}"

    def _saved(self) -> Count | None:
        with suppress(OSError, ValueError, TypeError):
            file = self._store.root / STATE_FOLDER / f"turns-{self.key}"
            highest, signature, generation = json.loads(file.read_bytes())
            return Count(int(highest), signature, str(generation))
        return None
