"""Which conversations a user has, wherever in their folder the notes now are."""

import os
import platform
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple

from vault_tools.core.errors import DocumentIOError
from vault_tools.core.paths import STATE_FOLDER, is_note, title_of
from vault_tools.documents.doctype import declared_type
from vault_tools.features.memory.conversation_note import Record, name_for, records_in, short_key
from vault_tools.features.memory.plugin import CONVERSATION, FORGOTTEN_IDS
from vault_tools.markdown.front_matter import load_properties
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.storage.files import decode, read_bytes
from vault_tools.storage.state import owner_key

_OUR_NAME = re.compile(r"\d{4}-\d\d-\d\d .*\([g-z]\d\w{3}\)")
_THREAD_KEY = re.compile(r"~[0-9a-v]{12}")
_FORGOTTEN = re.compile(r"(?m)^- (~\w+) (<!-- exchange .*)")

Signature = tuple[int, int, int, int] | None


class Thread(NamedTuple):
    """One conversation, which may fill several notes."""

    thread: str  # the name that `messages`, `record` and `forget` take
    title: str
    path: str  # of its first note
    started_at: datetime
    last_at: datetime
    exchanges: int
    source: str | None = None  # the program that it was held with
    project: str | None = None  # the folder that it was about


@dataclass
class Summary:
    """What is known of one note without reading its messages."""

    path: str
    values: dict[str, Any]  # its properties
    records: list[Record]
    digest: str = ""  # of its bytes, if they were written here and so are sound

    def __post_init__(self) -> None:
        self.properties = PropertyReader(self.values)
        self.thread = self.properties.text("thread") or title_of(self.path)
        self.key, self.copy = thread_key(self.thread), self.properties.text("copy") or ""

    @cached_property
    def times(self) -> dict[datetime, list[Record]]:
        found: dict[datetime, list[Record]] = {}
        for record in self.records:
            found.setdefault(record.at, []).append(record)
        return found

    @cached_property
    def prompts(self) -> list[list[str]]:
        """The marks of the prompts of each exchange that has some."""
        each = ([m.partition(".")[0] for m in r.marks if m[0] == "s"] for r in self.records)
        return [*filter(None, each)]

    @cached_property
    def has_ids(self) -> bool:
        """Whether each of its questions came with an id."""
        return all("." in mark for each in self.records for mark in each.marks if mark[0] == "u")

    @property
    def title(self) -> str:
        return title_in(self.path, self.properties)

    @property
    def has_lost(self) -> bool:
        """Whether a person has deleted one of its exchanges."""
        return len(self.records) < (self.properties.number("exchanges") or 0)


class Known(NamedTuple):
    """An exchange that was recorded. One that is forgotten has no path."""

    record: Record
    path: str

    @property
    def address(self) -> str:
        return f"{self.path}#^{self.record.id}"


def thread_key(name: str) -> str:
    """Stands for a thread where its name, which is text, must not."""
    return name if _THREAD_KEY.fullmatch(name) else f"~{short_key(name, 12)}"


def title_in(path: str, properties: PropertyReader) -> str:
    """The property, unless a person has given the note another name."""
    title, name = properties.text("title") or "", title_of(path)
    is_renamed = not (_OUR_NAME.fullmatch(name) or name_for(title) in name)
    return re.sub(r"\A\d{4}-\d\d-\d\d (?=.)", "", name) if is_renamed or not title else title


@lru_cache(maxsize=16)
def _copy_of(root: Path, inode: int) -> str:
    return "c" + short_key(f"{platform.node()} {root} {inode}", 7)


def copy_id(root: Path) -> str:
    """Tells this copy of a vault from others. No file can, since sync services copy those too."""
    return _copy_of(root, root.stat().st_ino)


def _signature(file: str) -> Signature:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


class Threads:
    """The summaries of a user's conversation notes, kept up with the disk. Use it under `lock`."""

    def __init__(self, root: Path, folder: str) -> None:
        self.lock, self._root, self._folder = RLock(), root, folder
        self.notes: dict[str, Summary] = {}
        self.forgotten: dict[str, dict[str, Record]] = {}  # by the key of the thread, and by id
        self._by_thread: dict[str, dict[str, Summary]] = {}
        # By the hash of a message's id: its notes' paths, and the threads that have forgotten it.
        self._by_message: dict[int, tuple[str, ...]] = {}
        self._files: dict[str, Signature] = {}
        self._folders: dict[str, Signature] = {}
        self._ledgers: dict[str, str] = {}
        # Changed by every writer, since a folder's times may not show a write in the same tick.
        self._token_file, self._token = f"{root}/{STATE_FOLDER}/threads-{owner_key(folder)}", b""

    def refresh(self, keys: Iterable[str] | None = None) -> None:
        """Look at every note; or, while no folder has changed, only at these threads'."""
        token = b""
        with suppress(OSError):
            token = read_bytes(self._token_file)
        watched = [*self._ledgers, *(p for key in keys or () for p in self._by_thread.get(key, ()))]
        known = [*self._folders.items(), *((path, self._files[path]) for path in watched)]
        is_same = all(_signature(f"{self._root}/{path}") == old for path, old in known)
        if keys is not None and known and is_same and token == self._token:
            return
        self._token, self._folders, ledgers = token, {}, dict(self._ledgers)
        files = dict(self._walk(self._folder))
        for path in self._files.keys() - files.keys():
            self._put(path, None)
        for path in (path for path in files if files[path] != self._files.get(path)):
            self._put(path, self._read(path))
        self._files = files
        if ledgers != self._ledgers:
            self._read_ledgers()

    def wrote(self, summaries: Iterable[Summary]) -> None:
        """Take in what was just committed, under the vault's lock."""
        for summary in summaries:
            self._put(summary.path, summary)
            self._files[summary.path] = _signature(f"{self._root}/{summary.path}")
            self._folders.setdefault(summary.path.rpartition("/")[0], None)
        for folder in [*self._folders]:
            while folder.startswith(self._folder):
                self._folders[folder] = _signature(f"{self._root}/{folder}")
                folder = folder.rpartition("/")[0]
        self._token = os.urandom(8)
        with (
            suppress(OSError),
            open(os.open(self._token_file, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file,
        ):
            file.write(self._token)

    def notes_of(self, key: str) -> list[Summary]:
        """In the order in which they were begun."""
        notes = (each for each in self._by_thread.get(key, {}).values() if each.records)
        return sorted(notes, key=lambda each: (each.records[0].place, each.path))

    def exchanges_of(self, key: str) -> list[Known]:
        """In order, with the forgotten ones in their places."""
        found = {r.id: Known(r, note.path) for note in self.notes_of(key) for r in note.records}
        found |= {name: Known(record, "") for name, record in self.forgotten.get(key, {}).items()}
        return sorted(found.values(), key=lambda known: known.record.place)

    def with_message(self, mark: str, keys: Iterable[str], anywhere: bool) -> Known | None:
        """The exchange with a message's id: in these threads, or `anywhere` with its text too."""
        said, _, message = mark.partition(".")
        for place in self._by_message.get(hash(message), ()):
            note = self.notes.get(place)
            key, path = (note.key, place) if note else (place, "")
            if not (anywhere or key in keys):
                continue
            gone = self.forgotten.get(key, {})
            wanted = mark if note else f"{said.partition('-')[0]}.{message}"
            for record in note.records if note else gone.values():
                if wanted in record.marks or (
                    key in keys and f".{message}" in "".join(record.marks)
                ):
                    return Known(record, "" if record.id in gone else path)
        return None

    def listing(self) -> list[Thread]:
        """Newest first."""
        found = []
        for key in self._by_thread:
            if kept := [known for known in self.exchanges_of(key) if known.path]:
                first, times = self.notes[kept[0].path], [known.record.at for known in kept]
                about = (first.properties.text(name) for name in ("source", "project"))
                found.append(
                    Thread(
                        first.thread,
                        first.title,
                        first.path,
                        min(times),
                        max(times),
                        len(kept),
                        *about,
                    )
                )
        return sorted(
            found, key=lambda each: (each.last_at, self._files.get(each.path) or ()), reverse=True
        )

    def _walk(self, folder: str) -> Iterator[tuple[str, Signature]]:
        self._folders[folder] = _signature(place := f"{self._root}/{folder}")
        with suppress(OSError), os.scandir(place) as entries:
            for entry in (entry for entry in entries if not entry.name.startswith(".")):
                path = f"{folder}/{entry.name}"
                # A pipeline may have tens of thousands of turns.
                if entry.is_dir(follow_symlinks=False) and path != f"{self._folder}/turns":
                    yield from self._walk(path)
                elif is_note(path) and entry.is_file(follow_symlinks=False):
                    yield path, _signature(entry.path)

    def _read(self, path: str) -> Summary | None:
        with suppress(OSError, DocumentIOError):
            text = decode(read_bytes(f"{self._root}/{path}"))[0]
            if "<!-- exchange " not in text:
                return None
            properties = load_properties(text)
            if declared_type(properties) == FORGOTTEN_IDS.name:
                self._ledgers[path] = text
            elif declared_type(properties) == CONVERSATION.name:
                return Summary(path, properties, [*records_in(text)])
        return None

    def _put(self, path: str, summary: Summary | None) -> None:
        if summary is None and _signature(f"{self._root}/{path}") is None:
            self._ledgers.pop(path, None)
        old = self.notes.pop(path, None)
        same = 0
        if old:
            del self._by_thread[old.key][path]
            # After an append, all but the last record are as they were.
            is_grown = summary and summary.digest and summary.key == old.key
            same = max(len(old.records) - 1, 0) if is_grown else 0
            same = same if summary and summary.records[:same] == old.records[:same] else 0
            self._index(path, old.records[same:], remove=True)
        if summary:
            self.notes[path] = self._by_thread.setdefault(summary.key, {})[path] = summary
            self._index(path, summary.records[same:])

    def _index(self, place: str, records: Iterable[Record], remove: bool = False) -> None:
        own = () if remove else (place,)  # Shared, since a history may have a million messages.
        for message in {mark.partition(".")[2] for each in records for mark in each.marks} - {""}:
            others = tuple(p for p in self._by_message.get(hash(message), ()) if p != place)
            self._by_message[hash(message)] = others + own if others else own

    def _read_ledgers(self) -> None:
        for key, records in self.forgotten.items():
            self._index(key, records.values(), remove=True)
        self.forgotten = {}
        for key, line in _FORGOTTEN.findall("\n".join(self._ledgers.values())):
            self.forgotten.setdefault(key, {}).update((r.id, r) for r in records_in(f"\n{line}"))
        for key, records in self.forgotten.items():
            self._index(key, records.values())


threads_of = lru_cache(maxsize=32)(Threads)
