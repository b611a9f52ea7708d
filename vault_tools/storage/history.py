"""Keeps what takes each change back, in `.vault-tools/history/`.

An entry is one file: a line of JSON, and then each file's old and new bytes. It is written as
`pending` before its commit and named afterwards, so a crash loses no entry and invents none.
"""

import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from vault_tools.core.errors import DocumentIOError, os_reason, warn
from vault_tools.core.paths import BASELINE_FILE, STATE_FOLDER, is_note
from vault_tools.storage import atomic
from vault_tools.storage.changes import Change, Commit, Rename, Step, is_recordable
from vault_tools.storage.files import digest_of
from vault_tools.storage.journal import JOURNAL

HISTORY = f"{STATE_FOLDER}/history"
# The most changes and bytes, apart for each kind, so that a busy pipeline pushes out no edit.
LIMITS = {"edits": (1000, 128 * 2**20), "routine": (200, 32 * 2**20)}
_MOST_HASHED_BYTES = 2**20
_ENTRY_NAME = re.compile(r"[0-9]{20}-[0-9]+")


# A file's path, and its bytes before and after a change. None stands for "absent".
Version = tuple[str, bytes | None, bytes | None]


class Origin(NamedTuple):
    time: str
    user: str | None
    routine: bool  # a pipeline's write, which is undone only by its id


class WrittenFile(NamedTuple):
    path: str  # after the change
    old_digest: str | None  # None for "absent"
    new_digest: str | None
    old_size: int
    new_size: int


class Record(NamedTuple):
    """An entry without the files' bytes."""

    id: str
    label: str
    origin: Origin
    written: list[WrittenFile]
    renames: list[Rename]  # that take it back
    moved: dict[str, str]  # each file's old and new path
    stamps: dict[str, str | None]  # of the files that only moved
    folders: list[str]  # that it made
    entry: str = ""  # the path of its own file

    @property
    def paths(self) -> list[str]:
        """Each file that it touched, under both names if it moved."""
        ends = [*self.moved, *self.moved.values()] or [end for r in self.renames for end in r]
        return sorted({*(file.path for file in self.written), *ends})


class History:
    """Changed only under the vault lock."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folder = root / HISTORY
        self._pending = self._folder / "pending"

    @contextmanager
    def recording(
        self,
        commit: Commit,
        steps: Sequence[Step],
        folders: list[str],
        origin: Origin,
    ) -> Iterator[None]:
        """Goes around the commit of `steps`. A history that cannot be written stops no write."""
        written: list[WrittenFile] = []
        contents: list[bytes] = []
        for step, back in zip(steps, commit.inverse, strict=True):
            # The baseline follows an undo anew, so that its later changes stop none.
            if isinstance(step, Change) and isinstance(back, Change) and step.path != BASELINE_FILE:
                old, new = back.content or b"", step.content or b""
                written.append(
                    WrittenFile(back.path, step.expected, back.expected, len(old), len(new))
                )
                contents += old, new
        renames = [step for step in commit.inverse if isinstance(step, Rename)]
        rewritten = {file.path for file in written}
        stamps = {new: self._stamp(old) for old, new in commit.moved if new not in rewritten}
        record = Record(
            commit.id, commit.label, origin, written, renames, dict(commit.moved), stamps, folders
        )
        with self._unless_it_fails():
            self._folder.mkdir(exist_ok=True)
            with open(self._pending, "wb") as stream:
                stream.writelines([json.dumps(record).encode(), b"\n", *contents])
                if not origin.routine:
                    stream.flush()
                    os.fsync(stream.fileno())
        try:
            yield
        except Exception:
            if not (self._root / JOURNAL).exists():
                self._drop_pending()
            raise
        if self._pending.exists():
            self._keep(record)

    def settle(self) -> None:
        """After a crash and its recovery: keep the last entry if its commit came about."""
        if self._pending.exists():
            with suppress(DocumentIOError):
                record = self._load(f"{HISTORY}/pending")
                if self.obstacle(record) is None:
                    self._keep(record)
            self._drop_pending()

    def entries(self, *, routine: bool = True) -> list[str]:
        """Newest first."""
        kinds = LIMITS if routine else ["edits"]
        found = sorted(((name, kind) for kind in kinds for name in self._names(kind)), reverse=True)
        return [f"{HISTORY}/{kind}/{name}" for name, kind in found]

    def records(self, *, routine: bool = True) -> Iterator[Record]:
        """Newest first."""
        for entry in self.entries(routine=routine):
            try:
                yield self._load(entry)
            except DocumentIOError as error:
                if (self._root / entry).exists():
                    warn(str(error))

    def versions_in(self, entry: str) -> tuple[Record, list[Version]]:
        """Read an entry, with each written file's bytes before and after the change."""
        record, versions = self._load(entry), []
        with _reading(entry), open(self._root / entry, "rb") as stream:
            stream.readline()
            for file in record.written:
                old, new = stream.read(file.old_size), stream.read(file.new_size)
                if file.old_digest not in (None, digest_of(old)):
                    raise ValueError("a file's earlier text is damaged")
                versions.append(
                    (file.path, old if file.old_digest else None, new if file.new_digest else None)
                )
        return record, versions

    def rewrite(self, record: Record, files: Sequence[Version]) -> None:
        """Replace an entry, with each file's old and new bytes. One with nothing left goes."""
        file = self._root / record.entry
        if not (files or record.renames):
            return os.remove(file)
        written = [
            WrittenFile(path, _digest(old), _digest(new), len(old or b""), len(new or b""))
            for path, old, new in files
        ]
        head = json.dumps(record._replace(written=written, entry="")).encode()
        contents = (data or b"" for _, *pair in files for data in pair)
        atomic.write_synced(draft := self._folder / "draft", b"".join([head, b"\n", *contents]))
        return atomic.replace(draft, file)

    def inverse(self, record: Record) -> list[Step]:
        versions = zip(record.written, self.versions_in(record.entry)[1], strict=True)
        changes = (Change(path, file.new_digest, old) for file, (path, old, _) in versions)
        return [*changes, *record.renames]

    def obstacle(self, record: Record) -> str | None:
        """How the files are no longer as the change left them, if they are not."""
        for source, destination in record.renames:
            if not os.path.lexists(self._root / source):
                return f"{source} has been moved or deleted since"
            if atomic.is_taken(self._root / source, self._root / destination):
                return f"there is a new {destination}"
        for file in record.written:
            with suppress(OSError):
                if atomic.current(self._root / file.path)[1] == file.new_digest:
                    continue
            return f"{file.path} has changed since"
        changed = (path for path, stamp in record.stamps.items() if self._stamp(path) != stamp)
        return next((f"{path} has changed since" for path in changed), None)

    def _stamp(self, path: str) -> str | None:
        """A folder of videos must not be read whole for a move."""
        file = self._root / path
        try:
            if file.is_symlink():
                return os.readlink(file)
            status = file.stat()
            if is_note(path) or status.st_size <= _MOST_HASHED_BYTES:
                return atomic.current(file)[1]
        except OSError:
            return None
        return f"{status.st_size} {status.st_mtime_ns}"

    def _load(self, entry: str) -> Record:
        with _reading(entry), open(self._root / entry, "rb") as stream:
            given = Record(*json.loads(stream.readline()))
            record = given._replace(
                origin=Origin(*given.origin),
                written=[WrittenFile(*file) for file in given.written],
                renames=[Rename(*rename) for rename in given.renames],
                entry=entry,
            )
            # An entry may come with a stranger's repository, and must not plant a git hook.
            restored = [file.path for file in record.written if file.old_digest]
            for path in (*restored, *(end for rename in record.renames for end in rename)):
                real = Path(os.path.realpath((self._root / path).parent)).relative_to(self._root)
                place = (real / Path(path).name).as_posix()
                if not is_recordable(place):
                    raise ValueError(f"it would write {path}")
            return record

    def _names(self, kind: str) -> list[str]:
        """`order-size`, oldest first. The names alone say what to drop, which keeps that cheap."""
        try:
            names = os.listdir(self._folder / kind)
        except (FileNotFoundError, NotADirectoryError):
            return []
        return sorted(filter(_ENTRY_NAME.fullmatch, names))

    def _keep(self, record: Record) -> None:
        kind = "routine" if record.origin.routine else "edits"
        folder, (most, room) = self._folder / kind, LIMITS[kind]
        with self._unless_it_fails():
            names, size = self._names(kind), self._pending.stat().st_size
            if not names:
                folder.mkdir(exist_ok=True)
            # The clock may have gone back.
            order = max(time.time_ns(), int(names[-1][:20]) + 1 if names else 0)
            os.rename(self._pending, folder / f"{order:020}-{size}")
            for kept, name in enumerate(reversed(names), 2):
                size += int(name[21:])
                if kept > most or size > room:
                    os.remove(folder / name)

    @contextmanager
    def _unless_it_fails(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._drop_pending()
            warn(f"cannot write in {HISTORY} ({os_reason(error)}), so this change cannot be undone")

    def _drop_pending(self) -> None:
        with suppress(OSError):
            self._pending.unlink()


def _digest(data: bytes | None) -> str | None:
    return None if data is None else digest_of(data)


@contextmanager
def _reading(entry: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TypeError, AttributeError) as error:
        reason = os_reason(error) if isinstance(error, OSError) else error
        raise DocumentIOError(
            f"the change in {entry} cannot be read ({reason}); delete that file"
        ) from None
