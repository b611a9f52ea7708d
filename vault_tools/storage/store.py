"""The one way to read from and write into a vault."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from itertools import filterfalse
from pathlib import Path, PurePosixPath
from typing import TypeVar
from weakref import WeakSet

from vault_tools.core.errors import (
    ConflictError,
    DocumentIOError,
    NotFoundError,
    VaultError,
    os_reason,
)
from vault_tools.core.limits import MAX_NOTE_BYTES
from vault_tools.core.paths import BASELINE_FILE, STATE_FOLDER, fold, folder_of, is_hidden, name_of
from vault_tools.storage.changes import (
    ERASED,
    Change,
    Commit,
    Delta,
    Rename,
    Step,
    is_recordable,
    is_trashed,
)
from vault_tools.storage.files import TextFile, decode, digest_of, read_bytes
from vault_tools.storage.history import History, Origin, Record
from vault_tools.storage.journal import Journal
from vault_tools.storage.state import hold
from vault_tools.storage.walk import is_within, walk

T = TypeVar("T")

_LOCK_TIMEOUT = 60.0
_ATTEMPTS = 8

# Is given each path after symlinks are followed, and whether it is about to be written.
Guard = Callable[[str, bool], None]


class CommitLog:
    def __init__(self) -> None:
        self.commits: list[Commit] = []


class Store:
    def __init__(self, root: str | os.PathLike[str], guard: Guard | None = None) -> None:
        self.root = Path(os.path.realpath(root))
        self._guard = guard
        # Finishes what plugins left half done, and says whether there was any.
        self.recover_more: Callable[[Path], bool] = lambda root: False
        self.catch_up: Callable[[Path], object] = lambda root: None
        self._of_thread = threading.local()
        self._journal = Journal(self.root, self._contained)
        self.history = History(self.root)

    def _contained(self, path: str) -> Path:
        return Path(self._real(path))

    def _real(self, path: str) -> str:
        try:
            real = os.path.realpath(os.path.join(self.root, path))
        except UnicodeEncodeError as error:
            raise VaultError(
                f"{path!a} cannot be a file name in {error.encoding}; "
                "use a UTF-8 locale, or set PYTHONUTF8=1"
            ) from None
        except ValueError:
            raise VaultError(f"{path!r} is not a possible file name") from None
        if not is_within(real, str(self.root)):
            raise VaultError(
                f"{path} is outside the vault, or behind a symlink that leaves it; "
                "give a path inside the vault"
            )
        return real

    def real_path(self, path: str, *, writing: bool = False) -> str:
        """The vault path that `path` leads to, refused if that is out of bounds."""
        real = self._real(path)[len(str(self.root)) :].replace(os.sep, "/").lstrip("/") or "."
        if self._guard:
            self._guard(real, writing)
        return real

    def file(self, path: str) -> Path:
        return self.root / self.real_path(path)

    def exists(self, path: str) -> bool:
        return os.path.lexists(self.file(path))

    def names_in(self, folder: str) -> list[str]:
        try:
            return os.listdir(self.file(folder))
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            if os.path.isfile(self.file(folder)):  # Windows may call that an invalid name.
                return []
            raise DocumentIOError(f"cannot list {folder}: {os_reason(error)}") from error

    def names_like(self, folder: str, name: str) -> list[str]:
        """Each spelling of `name` in a folder. Obsidian ignores case where the disk may not."""
        wanted = fold(name)
        return [other for other in self.names_in(folder) if fold(other) == wanted]

    def spelling_of(self, folder: str, name: str) -> str:
        """`name` as the folder has it, or as it is given if the folder lacks it."""
        names = self.names_like(folder, name)
        return name if name in names else min(names, default=name)

    def read_bytes(self, path: str, limit: int | None = MAX_NOTE_BYTES) -> bytes | None:
        """None if the file is absent."""
        try:
            return read_bytes(self.file(path), limit)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise DocumentIOError(f"cannot read {path}: {os_reason(error)}") from error

    def read_optional(self, path: str) -> TextFile | None:
        data = self.read_bytes(path)
        if data is None:
            return None
        try:
            text, encoding = decode(data)
        except DocumentIOError as error:
            raise DocumentIOError(f"cannot read {path}: {error}") from None
        return TextFile(path, text, digest_of(data), encoding)

    def read(self, path: str) -> TextFile:
        file = self.read_optional(path)
        if file is None:
            raise NotFoundError(f"{path} does not exist; check the name, or create it first")
        return file

    def state_file(self, name: str) -> Path:
        """A path in the vault's state folder, which is made on first use."""
        folder = self._contained(STATE_FOLDER)
        marker = folder / ".gitignore"
        try:
            if not marker.exists() or not marker.stat().st_size:
                folder.mkdir(parents=True, exist_ok=True)
                marker.write_bytes(b"*\n")
        except OSError as error:
            raise DocumentIOError(
                f"cannot write in the vault at {self.root}: {os_reason(error)}; "
                "check its permissions and free space"
            ) from error
        return folder / name

    @contextmanager
    def locked(self, *, catch_up: bool = True) -> Iterator[bool]:
        """The vault lock. Yields whether an interrupted commit had to be finished first.

        Keep it short: never call a model or git while holding it.
        """
        if getattr(self._of_thread, "holder", None) == os.getpid():
            yield False  # A write asks several times, and the file lock is slow to ask.
            return
        with hold(self.state_file("lock"), _LOCK_TIMEOUT) as outermost:
            self._of_thread.holder = os.getpid()
            try:
                recovered = outermost and self._journal.recover()
                if outermost:
                    self.history.settle()
                    recovered = self.recover_more(self.root) or recovered
                if outermost and catch_up:
                    self.catch_up(self.root)
                yield recovered
            finally:
                self._of_thread.holder = None

    def commit(self, steps: Sequence[Step], label: str = "", origin: Origin | None = None) -> None:
        """Apply every step or none. A file that is not as expected raises `ConflictError`.

        With an `origin`, the change goes into the history.
        """
        effective = self.effective(steps)
        targets = {*map(_target, effective)} - {BASELINE_FILE}
        if not (targets and all(map(is_recordable, targets))):
            origin = None
        if effective:
            self._commit(effective, label, origin, _emptied_by(effective))

    def undo(self, record: Record, *also: Step) -> None:
        """The entry goes in the same commit, so that a crash cannot part the two."""
        with self.locked():
            steps = self.effective([*self.history.inverse(record), *also])
            steps.append(Rename(record.entry, f"{ERASED}/{name_of(record.entry)}"))
            self._commit(steps, f"undo {record.label}", None, record.folders)

    def _commit(
        self, steps: list[Step], label: str, origin: Origin | None, prune: list[str]
    ) -> None:
        with self.locked():
            commit = self._commit_of(label, steps)
            made = self._journal.missing_folders(steps) if origin else []
            history = origin and self.history.recording(commit, steps, made, origin)
            with history or nullcontext():
                self._journal.commit(steps, prune)
        for log in vars(self._of_thread).get("logs", ()):
            log.commits.append(commit)

    def _commit_of(self, label: str, steps: list[Step]) -> Commit:
        """What the steps are about to do, and what takes them back."""
        moved = self.moved_by(steps)
        added, changed, removed = set(moved.values()), set[str](), set(moved)
        inverse: list[Step] = []
        for step in steps:
            if isinstance(step, Rename):
                inverse.append(Rename(step.destination, step.source))
                continue
            old, new = None, None if step.content is None else digest_of(step.content)
            # The journal refuses the commit if the file is not as expected, and says why.
            with suppress(OSError):
                old = read_bytes(self.root / step.path, limit=None) if step.expected else None
            inverse.append(Change(moved.get(step.path, step.path), new, old))
            if step.path not in moved:
                (removed if new is None else added if old is None else changed).add(step.path)
        visible = (frozenset(filterfalse(is_hidden, paths)) for paths in (added, changed, removed))
        return Commit(os.urandom(6).hex(), label, Delta(*visible), (*inverse,), (*moved.items(),))

    def log(self) -> CommitLog:
        """Gathers this thread's commits from now on, for as long as the caller keeps it."""
        vars(self._of_thread).setdefault("logs", WeakSet()).add(log := CommitLog())
        return log

    def moved_by(self, steps: Sequence[Step]) -> dict[str, str]:
        """The old and new path of each file that these steps would rename."""
        moved: dict[str, str] = {}
        for step in steps:
            if isinstance(step, Rename):
                inside = sorted(walk(str(self.root), [step.source]).files) or [step.source]
                moved |= {path: step.follow(path) for path in inside}
        return moved

    def effective(self, steps: Sequence[Step]) -> list[Step]:
        """The steps that change something, at their real paths and in the order they apply."""
        changes: dict[str, Step] = {}
        renames: list[Step] = []
        for step in steps:
            if isinstance(step, Rename):
                renames.append(Rename(*map(self._real_name, step)))
            elif step.path == BASELINE_FILE and not (self.root / step.path).is_symlink():
                changes[step.path] = step  # Our own write. An `Edit` guards a caller's.
            elif step.content is None or digest_of(step.content) != step.expected:
                real = step._replace(path=self.real_path(step.path, writing=True))
                if changes.setdefault(real.path, real) != real:
                    raise VaultError(
                        f"{real.path} would be changed in two different ways, since a symlink "
                        "gives it two names; remove the symlink"
                    )
        return [*changes.values(), *renames]

    def _real_name(self, path: str) -> str:
        """Like `real_path`, but a symlink is itself renamed and the case of the name is kept."""
        # The scope is checked on the other end of such a move.
        if not (is_trashed(path) or path.startswith(ERASED + "/")):
            self.real_path(path, writing=True)
        folder = self._contained(folder_of(path)) / name_of(path)
        return folder.relative_to(self.root).as_posix()

    def transact(
        self,
        plan: Callable[[], tuple[Sequence[Step], T]],
        label: str = "",
        origin: Origin | None = None,
    ) -> T:
        """Run `plan` under the lock and commit it; plan again if a person's edit gets between."""
        with self.locked():
            for attempts_left in reversed(range(_ATTEMPTS)):
                steps, result = plan()
                try:
                    self.commit(steps, label, origin)
                    break
                except ConflictError:
                    if not attempts_left:
                        raise
        return result


def purge_history(
    store: Store, holds: Callable[[str, bytes | None], bool], user: str | None = None
) -> int:
    """Remove for good each change with a file for which `holds` is true, and give their number.

    `holds` gets a path with its old bytes and with its new ones, or with None for a file that
    was absent or only moved. The changes that `user` made go too, as do damaged entries.
    """

    def must_go(entry: str) -> bool:
        try:
            record, versions = store.history.versions_in(entry)
        except DocumentIOError:
            return True
        earlier = {new: old for old, new in record.moved.items()}
        return (
            (user is not None and record.origin.user == user)
            or any(holds(path, None) for path in record.paths)
            or any(holds(earlier.get(p, p), old) or holds(p, new) for p, old, new in versions)
        )

    with store.locked():
        doomed = [*filter(must_go, store.history.entries())]
        for entry in doomed:
            try:
                os.remove(store.root / entry)
            except OSError as error:
                raise DocumentIOError(f"cannot remove {entry}: {os_reason(error)}") from error
    return len(doomed)


def _target(step: Step) -> str:
    return step.destination if isinstance(step, Rename) else step.path


def _emptied_by(steps: list[Step]) -> list[str]:
    """The folders above what is deleted or erased."""
    deleted = [s.path for s in steps if isinstance(s, Change) and s.content is None]
    deleted += (s.source for s in steps if isinstance(s, Rename) and _target(s).startswith(ERASED))
    return [str(folder) for path in deleted for folder in PurePosixPath(path).parents[:-1]]
