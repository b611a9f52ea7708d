"""Which conversations a user has, wherever in their folder the notes now are."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from itertools import zip_longest
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple

from vault_tools.core.errors import DocumentIOError
from vault_tools.core.paths import STATE_FOLDER, folder_of, is_note, title_of
from vault_tools.documents.doctype import declared_type
from vault_tools.features.memory.conversation_note import Record, id_in, name_for, records_in
from vault_tools.features.memory.keys import thread_key
from vault_tools.features.memory.plugin import CONVERSATION, FORGOTTEN_IDS
from vault_tools.links.fragments import split_address
from vault_tools.markdown.front_matter import load_properties
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.storage.files import decode, read_bytes
from vault_tools.storage.state import owner_key

_OUR_NAME = re.compile(r"\d{4}-\d\d-\d\d .*\([g-z]\d\w{3}\)")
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
        return [record.prompts for record in self.records if record.prompts]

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


def title_in(path: str, properties: PropertyReader) -> str:
    """The property, unless a person has given the note another name."""
    title, name = properties.text("title") or "", title_of(path)
    is_renamed = not (_OUR_NAME.fullmatch(name) or name_for(title) in name)
    return re.sub(r"\A\d{4}-\d\d-\d\d (?=.)", "", name) if is_renamed or not title else title


class Threads:
    """The summaries of a user's conversation notes, kept up with the disk. Use it under `lock`."""

    def __init__(self, root: Path, folder: str, about: Callable[[str], bool] | None = None) -> None:
        """With `about`, it has only the notes whose `project` passes that test."""
        self.lock, self._root, self._folder, self._about = RLock(), root, folder, about
        self.notes: dict[str, Summary] = {}
        self.forgotten: dict[str, dict[str, Record]] = {}  # by the key of the thread, and by id
        self._by_thread: dict[str, dict[str, Summary]] = {}
        # By the hash of a message's id, where to look: paths of notes, and keys of `forgotten`.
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
        is_same = all(self._signature(path) == old for path, old in known)
        if keys is not None and known and is_same and token == self._token:
            return
        self._token, self._folders, ledgers = token, {}, dict(self._ledgers)
        files = dict(self._walk(self._folder))
        for path in self._files | files:
            if path not in files:
                self._ledgers.pop(path, None)
                self._put(path, None)
            elif files[path] != self._files.get(path):
                self._put(path, self._read(path))
        self._files = files
        if ledgers != self._ledgers:
            self.forgotten = {}
            for key, line in _FORGOTTEN.findall("\n".join(self._ledgers.values())):
                records = records_in(f"\n{line}")
                self.forgotten.setdefault(key, {}).update((each.id, each) for each in records)
                self._index(key, records)

    def wrote(self, summaries: Iterable[Summary]) -> None:
        """Take in what was just committed, under the vault's lock."""
        for summary in summaries:
            self._put(summary.path, summary)
            self._files[summary.path] = self._signature(summary.path)
            self._folders.setdefault(folder_of(summary.path), None)
        for folder in [*self._folders]:
            while folder.startswith(self._folder):
                self._folders[folder], folder = self._signature(folder), folder_of(folder)
        self._token, flags = os.urandom(8), os.O_WRONLY | os.O_CREAT
        with suppress(OSError), open(os.open(self._token_file, flags, 0o666), "wb") as file:
            file.write(self._token)

    def notes_of(self, key: str) -> list[Summary]:
        """In the order in which they were begun."""
        found = (each for each in self._by_thread.get(key, {}).values() if each.records)
        return sorted(found, key=lambda each: (each.records[0].place, each.path))

    def exchanges_of(self, key: str) -> list[Record]:
        """In order, with the forgotten ones in their places."""
        found = {record.id: record for note in self.notes_of(key) for record in note.records}
        return sorted((found | self.forgotten.get(key, {})).values(), key=lambda each: each.place)

    def kept_in(self, thread: str) -> list[Record]:
        """The exchanges that are not forgotten, of the thread with this name or key."""
        return [each for each in self.exchanges_of(thread_key(thread)) if each.path]

    def address_now(self, address: str) -> str:
        """An exchange keeps its id when its note is renamed."""
        block_id = split_address(address).fragment.removeprefix("^")
        records = (record for note in self.notes.values() for record in note.records)
        found = {record.address for record in records if record.id == block_id}
        return found.pop() if len(found) == 1 else address

    def with_message(self, mark: str, keys: Iterable[str], anywhere: bool) -> Iterator[Record]:
        """The exchanges with a message's id: in these threads, or `anywhere` with its text too."""
        said, _, message = mark.partition(".")
        for place in self._by_message.get(hash(message), ()):
            note = self.notes.get(place)
            key = note.key if note else place
            gone, is_here = self.forgotten.get(key, {}), key in keys
            if not (anywhere or is_here):
                continue
            wanted = mark if note else f"{said.partition('-')[0]}.{message}"
            for record in note.records if note else gone.values():
                if wanted in record.marks or (is_here and f".{message}" in "".join(record.marks)):
                    yield record._replace(path="") if record.id in gone else record

    def listing(self) -> list[Thread]:
        """Newest first."""
        found = []
        for kept in filter(None, map(self.kept_in, self._by_thread)):
            first, times = self.notes[kept[0].path], [record.at for record in kept]
            names = first.thread, first.title, first.path
            source, project = map(first.properties.text, ("source", "project"))
            found.append(Thread(*names, min(times), max(times), len(kept), source, project))
        return sorted(found, key=lambda t: (t.last_at, self._files.get(t.path) or ()), reverse=True)

    def _signature(self, path: str) -> Signature:
        try:
            status = os.stat(f"{self._root}/{path}")
        except OSError:
            return None
        return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino

    def _walk(self, folder: str) -> Iterator[tuple[str, Signature]]:
        self._folders[folder] = self._signature(folder)
        with suppress(OSError), os.scandir(f"{self._root}/{folder}") as entries:
            for entry in (entry for entry in entries if not entry.name.startswith(".")):
                path = f"{folder}/{entry.name}"
                # A pipeline may have tens of thousands of turns.
                if entry.is_dir(follow_symlinks=False) and path != f"{self._folder}/turns":
                    yield from self._walk(path)
                elif is_note(path) and entry.is_file(follow_symlinks=False):
                    yield path, self._signature(path)

    def _read(self, path: str) -> Summary | None:
        with suppress(OSError, DocumentIOError):
            text = decode(read_bytes(f"{self._root}/{path}"))[0]
            properties = load_properties(text) if "<!-- exchange " in text else {}
            if declared_type(properties) == FORGOTTEN_IDS.name:
                self._ledgers[path] = text
            elif declared_type(properties) == CONVERSATION.name and (
                not self._about or self._about(PropertyReader(properties).text("project") or "")
            ):
                return Summary(path, properties, records_in(text, path))
        return None

    def _put(self, path: str, summary: Summary | None) -> None:
        if old := self.notes.pop(path, None):
            del self._by_thread[old.key][path]
        if summary:
            self.notes[path] = self._by_thread.setdefault(summary.key, {})[path] = summary
            pairs = zip_longest(summary.records, old.records if old else ())
            self._index(path, (record for record, was in pairs if record and record is not was))

    def _index(self, place: str, records: Iterable[Record]) -> None:
        own = (place,)  # Shared, since a history may have a million messages.
        for message in {id_in(mark) for each in records for mark in each.marks} - {""}:
            if place not in (places := self._by_message.get(hash(message), ())):
                self._by_message[hash(message)] = places + own if places else own


threads_of = lru_cache(maxsize=32)(Threads)
