"""Applies a commit so that a crash at any point can be finished or forgotten.

A commit lists its temporary files in `staging`, writes them beside their targets, and, if it
has several steps, records those in `journal.json`. From then on it is rolled forward. A step
is done exactly when its temporary file or source is gone, so recovery can itself be interrupted.

git may revert files and remove temporary ones before recovery, so `journal.data`, which it ignores,
has a copy of the new texts. A commit of which git has left nothing is dropped.
"""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vault_tools.core.errors import ConflictError, DocumentIOError, VaultError, os_reason, warn
from vault_tools.core.paths import STATE_FOLDER, fold, folder_of, name_of
from vault_tools.storage import atomic
from vault_tools.storage.changes import ERASED, Change, Rename, Step
from vault_tools.storage.files import digest_of

JOURNAL = f"{STATE_FOLDER}/journal.json"
CONFLICTS = f"{STATE_FOLDER}/conflicts"
_STAGING = f"{STATE_FOLDER}/staging"
_TEMPORARY = ".vault-tools-"


class _Entry(NamedTuple):
    path: str
    expected: str | None
    source: str | None  # the temporary file or the old path; None deletes
    is_rename: bool
    written: str | None  # the digest of the new content


class Journal:
    """Used only under the vault lock. `locate` turns a vault path into a contained real one."""

    def __init__(self, root: Path, locate: Callable[[str], Path]) -> None:
        self._root = root
        self._locate = locate
        self._journal = root / JOURNAL
        self._staging = root / _STAGING
        self._copies = self._journal.with_suffix(".data")

    def commit(self, steps: Sequence[Step], prune: Sequence[str] = ()) -> None:
        """The folders in `prune` go if they are empty afterwards."""
        if self._journal.exists():  # From a commit that failed earlier under this same lock.
            self.recover()
        token = os.urandom(4).hex()
        entries = [_entry(step, f"{token}-{number}") for number, step in enumerate(steps)]
        folders = self.missing_folders(steps)
        temporaries = [entry.source for entry in entries if entry.source and not entry.is_rename]
        applied: list[tuple[_Entry, bytes | None]] = []
        entry = entries[0]  # An error names the one that was reached.
        try:
            staged = [temporaries, sorted({*folders, *prune})]
            self._staging.write_text(json.dumps(staged), encoding="utf-8")
            for folder in folders:
                (self._root / folder).mkdir(exist_ok=True)
            for step, entry in zip(steps, entries, strict=True):
                if isinstance(step, Change) and step.content is not None:
                    temporary = self._root / str(entry.source)
                    atomic.write_synced(temporary, step.content, self._root / entry.path)
            if len(entries) > 1:
                for entry in entries:
                    self._verify(entry)
                self._write_copies(steps)
                self._write_journal(entries)
            for entry in entries:
                # Checked at the last moment, since Obsidian does not take the lock.
                applied.append((entry, self._apply(entry)))
        except (OSError, ConflictError) as error:
            self._roll_back(applied, entry.path, error)
            if isinstance(error, ConflictError):
                raise
            raise DocumentIOError(
                f"cannot write {entry.path}: {os_reason(error)}. Nothing was changed; "
                "check free space and permissions, and close programs that hold the file"
            ) from error
        self._finish(entries)

    def recover(self) -> bool:
        """Finish or forget an interrupted commit. True if one was finished."""
        if not self._journal.exists():
            if self._staging.exists():
                self._clean_up()
            return False
        try:
            entries = [_Entry(*row) for row in json.loads(self._journal.read_bytes())]
            for entry in entries:
                self._require_ours(entry.path)
                self._require_ours(entry.source or entry.path)
            lost = self._lost(entries)
            if lost and not any(map(self._is_done, entries)):
                warn("an interrupted change was dropped, since its files have been reset")
                self._finish(entries)
                return False
            self._stage_again(lost)
            for entry in entries:
                self._resume(entry)
        except (OSError, ValueError, TypeError, VaultError) as error:
            raise DocumentIOError(
                f"cannot finish the interrupted change in {JOURNAL}: {error}. Remove the cause "
                "and try again, or delete that file and check the vault"
            ) from error
        self._finish(entries)
        return True

    def _require_ours(self, path: str) -> None:
        """A journal may come with a stranger's repository, and must not plant a git hook."""
        if ".git" in map(fold, self._locate(path).relative_to(self._root).parts):
            raise ValueError(f"it would change {path}")

    def _is_pending(self, entry: _Entry) -> bool:
        source = self._root / (entry.source or entry.path)
        same_but_case = entry.is_rename and fold(str(entry.source)) == fold(entry.path)
        return atomic.is_listed(source) if same_but_case else os.path.lexists(source)

    def _is_done(self, entry: _Entry) -> bool:
        if entry.written:
            return atomic.current(self._root / entry.path)[1] == entry.written
        return not self._is_pending(entry)

    def _lost(self, entries: list[_Entry]) -> list[_Entry]:
        """The writes whose file is as it was before, and whose temporary file is gone."""
        done = [Rename(str(e.source), e.path) for e in entries if e.is_rename and self._is_done(e)]
        return [
            entry
            for entry in entries
            if entry.written
            and not self._is_pending(entry)
            and all(rename.follow(entry.path) == entry.path for rename in done)
            and atomic.current(self._root / entry.path)[1] == entry.expected
        ]

    def _write_copies(self, steps: Sequence[Step]) -> None:
        """Not synced: a copy is used only if its digest fits."""
        with open(self._copies, "wb") as stream:
            for step in steps:
                if isinstance(step, Change) and step.content is not None:
                    stream.writelines([len(step.content).to_bytes(8), step.content])

    def _stage_again(self, lost: list[_Entry]) -> None:
        data = memoryview((lost and atomic.current(self._copies)[0]) or b"")
        copies: dict[str | None, bytes] = {}
        while data:
            end = 8 + int.from_bytes(data[:8])
            copy, data = bytes(data[8:end]), data[end:]
            copies[digest_of(copy)] = copy
        for entry in lost:
            if entry.written in copies:
                temporary = self._root / str(entry.source)
                temporary.parent.mkdir(parents=True, exist_ok=True)
                spare = temporary.with_name(temporary.name + ".old")
                atomic.write_synced(spare, copies[entry.written], self._root / entry.path)
                atomic.replace(spare, temporary)

    def _resume(self, entry: _Entry) -> None:
        target, is_pending = self._root / entry.path, self._is_pending(entry)
        if entry.written:
            digest = atomic.current(target)[1]
            if digest == entry.written:
                return
            if not is_pending and digest is not None and digest == entry.expected:
                self._report(entry, "is as it was, since its new text has been removed")
        if is_pending:
            try:
                if entry.is_rename:
                    target.parent.mkdir(parents=True, exist_ok=True)
                self._apply(entry)
            except ConflictError:
                self._report(entry, "changed after a write was interrupted, and was left as it is")

    def _report(self, entry: _Entry, state: str) -> None:
        """Keeps what could not be done, beside whatever earlier recoveries kept."""
        first = kept = self._locate(f"{CONFLICTS}/{entry.path}")
        number = 1
        while os.path.lexists(kept):
            number += 1
            kept = first.with_stem(f"{first.stem} ({number})")
        kept.parent.mkdir(parents=True, exist_ok=True)
        if entry.written and (temporary := self._root / str(entry.source)).exists():
            atomic.replace(temporary, kept)
        else:
            action = "write" if entry.written else "delete"
            action = f"move {entry.source} to" if entry.is_rename else action
            atomic.write_synced(
                kept, f"Could not {action} {entry.path}.\n".encode(errors="replace")
            )
        warn(
            f"{entry.path} {state}; what would have been written is in "
            + kept.relative_to(self._root).as_posix()
        )

    def _verify(self, entry: _Entry) -> bytes | None:
        target = self._root / entry.path
        if entry.is_rename:
            if not os.path.lexists(source := self._root / str(entry.source)):
                raise ConflictError(f"{entry.source} no longer exists")
            if atomic.is_taken(source, target):
                raise ConflictError(f"{entry.path} already exists; choose another name")
            return None
        data, digest = atomic.current(target)
        if digest == entry.expected:
            return data
        if entry.expected is None:
            raise ConflictError(f"{entry.path} already exists, and is never overwritten")
        raise ConflictError(f"{entry.path} changed since it was read; read it again and retry")

    def _apply(self, entry: _Entry) -> bytes | None:
        """Gives the bytes that were replaced."""
        old = self._verify(entry)
        if entry.source is None:
            (self._root / entry.path).unlink(missing_ok=True)
        else:
            atomic.replace(self._root / entry.source, self._root / entry.path)
        return old

    def _roll_back(
        self, applied: list[tuple[_Entry, bytes | None]], path: str, cause: Exception
    ) -> None:
        """Each step goes back to "not yet done", so the journal stays true throughout."""
        try:
            for entry, old in reversed(applied):
                self._undo(entry, old)
            self._journal.unlink(missing_ok=True)
        except OSError as error:
            raise DocumentIOError(
                f"cannot write {path} ({cause}), nor undo the files before it. Nothing is lost: "
                "remove the cause, and the next write finishes the change"
            ) from error
        self._clean_up()

    def _undo(self, entry: _Entry, old: bytes | None) -> None:
        target = self._root / entry.path
        source = self._root / (entry.source or _STAGING)
        if entry.is_rename:
            if atomic.is_taken(target, source):
                raise FileExistsError(entry.source)
            return atomic.replace(target, source)
        new, digest = atomic.current(target)
        if digest != entry.written:
            return warn(
                f"{entry.path} was edited during a write that failed, and keeps both changes"
            )
        spare = source.with_name(source.name + ".old")
        if new is not None:
            if old is None:
                return atomic.replace(target, source)
            atomic.write_synced(spare, new, target)
            atomic.replace(spare, source)
        if old is not None:
            atomic.write_synced(spare, old, target)
            atomic.replace(spare, target)
        return None

    def _write_journal(self, entries: list[_Entry]) -> None:
        self._sync_folders(entries)
        draft = self._journal.with_suffix(".new")
        atomic.write_synced(draft, json.dumps(entries).encode())
        atomic.replace(draft, self._journal)
        atomic.sync_folder(self._journal.parent)

    def _finish(self, entries: list[_Entry]) -> None:
        self._sync_folders(entries)
        # The commit has happened; what cannot be tidied now is tidied by the next one.
        with suppress(OSError):
            self._journal.unlink(missing_ok=True)
            self._clean_up()

    def _sync_folders(self, entries: list[_Entry]) -> None:
        paths = [path for entry in entries for path in (entry.path, entry.source) if path]
        for folder in set(map(folder_of, paths)):
            atomic.sync_folder(self._root / folder)

    def _clean_up(self) -> None:
        """Remove leftover temporary files, and the folders that were made for nothing."""
        if os.path.isdir(self._root / ERASED):
            import shutil  # It loads three compressors, which a check has no use for.

            shutil.rmtree(self._root / ERASED, ignore_errors=True)
            if os.path.lexists(self._root / ERASED):
                warn(f"not all that was erased could be removed; delete {ERASED} by hand")
        with suppress(OSError, ValueError, TypeError):
            temporaries, folders = json.loads(self._staging.read_bytes())
            for path in temporaries:
                for leftover in (path, f"{path}.old"):
                    if name_of(path).startswith(_TEMPORARY) and (self._root / leftover).exists():
                        self._locate(leftover).unlink()
            for folder in reversed(folders):
                with suppress(OSError):
                    self._locate(folder).rmdir()
        with suppress(OSError):
            self._copies.unlink(missing_ok=True)
            self._journal.with_suffix(".new").unlink(missing_ok=True)
            self._staging.with_suffix(".old").unlink(missing_ok=True)
            self._staging.unlink()

    def missing_folders(self, steps: Sequence[Step]) -> list[str]:
        missing: set[str] = set()
        for step in steps:
            folder = folder_of(step.destination if isinstance(step, Rename) else step.path)
            while folder and not os.path.isdir(self._root / folder):
                missing.add(folder)
                folder = folder_of(folder)
        return sorted(missing)


def _entry(step: Step, token: str) -> _Entry:
    if isinstance(step, Rename):
        return _Entry(step.destination, None, step.source, True, None)
    if step.content is None:
        return _Entry(step.path, step.expected, None, False, None)
    temporary = f"{folder_of(step.path)}/{_TEMPORARY}{token}.tmp".removeprefix("/")
    return _Entry(step.path, step.expected, temporary, False, digest_of(step.content))
