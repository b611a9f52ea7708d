"""Applies a commit so that a crash at any point can be finished or forgotten.

A commit lists its temporary files in `staging`, writes them beside their targets, and, if it
has several steps, records those in `journal.json`. From then on it is rolled forward. A step
is done exactly when its temporary file or source is gone, so recovery can itself be interrupted.
"""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vault_tools.core.errors import ConflictError, DocumentIOError, os_reason
from vault_tools.core.notices import warn
from vault_tools.core.paths import STATE_FOLDER, folder_of, name_of
from vault_tools.storage import atomic
from vault_tools.storage.changes import Rename, Step

JOURNAL = f"{STATE_FOLDER}/journal.json"
CONFLICTS = f"{STATE_FOLDER}/conflicts"
_STAGING = f"{STATE_FOLDER}/staging"
_TEMPORARY = ".vault-tools-"


class _Entry(NamedTuple):
    path: str
    expected: str | None
    source: str | None  # the temporary file or the old path; None deletes
    is_rename: bool


class Journal:
    """Used only under the vault lock. `locate` turns a vault path into a contained real one."""

    def __init__(self, root: Path, locate: Callable[[str], Path]) -> None:
        self._root = root
        self._locate = locate
        self._journal = root / JOURNAL
        self._staging = root / _STAGING

    def commit(self, steps: Sequence[Step]) -> None:
        token = os.urandom(4).hex()
        entries = [_entry(step, f"{token}-{number}") for number, step in enumerate(steps)]
        folders = self._missing_folders(entries)
        temporaries = [entry.source for entry in entries if entry.source and not entry.is_rename]
        applied: list[tuple[_Entry, bytes | None]] = []
        path = steps[0][0]
        try:
            self._staging.write_text(json.dumps([temporaries, folders]), encoding="utf-8")
            for folder in folders:
                (self._root / folder).mkdir(exist_ok=True)
            for step, entry in zip(steps, entries, strict=True):
                path = entry.path
                if not isinstance(step, Rename) and entry.source and step.content is not None:
                    atomic.write_synced(self._root / entry.source, step.content, self._root / path)
            if len(entries) > 1:
                for entry in entries:
                    path = entry.path
                    self._verify(entry)
                self._write_journal(entries)
            for entry in entries:
                path = entry.path
                # Checked at the last moment, since Obsidian does not take the lock.
                applied.append((entry, self._apply(entry)))
        except (OSError, ConflictError) as error:
            self._roll_back(applied, path, error)
            if isinstance(error, ConflictError):
                raise
            raise DocumentIOError(
                f"cannot write {path}: {os_reason(error)}. Nothing was changed; "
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
                self._locate(entry.path)
                self._locate(entry.source or entry.path)
            for entry in entries:
                self._resume(entry)
        except (OSError, ValueError, TypeError) as error:
            raise DocumentIOError(
                f"cannot finish the interrupted change in {JOURNAL}: {error}. Remove the cause "
                "and try again, or delete that file and run `vault-tools check`"
            ) from error
        self._finish(entries)
        return True

    def _resume(self, entry: _Entry) -> None:
        if not os.path.lexists(self._root / (entry.source or entry.path)):
            return
        try:
            self._apply(entry)
        except ConflictError:
            kept = self._root / CONFLICTS / entry.path
            kept.parent.mkdir(parents=True, exist_ok=True)
            if entry.source and not entry.is_rename:
                atomic.replace(self._root / entry.source, kept)
            else:
                action = f"move {entry.source} to" if entry.is_rename else "delete"
                kept.write_text(f"Could not {action} {entry.path}.\n", encoding="utf-8")
            warn(
                f"{entry.path} changed after a write was interrupted, and was left as it is; "
                f"what would have been written is in {CONFLICTS}/{entry.path}"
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
                target = self._root / entry.path
                if entry.source:
                    if old is None:
                        atomic.replace(target, self._root / entry.source)
                        continue
                    spare = self._root / f"{entry.source}.old"
                    atomic.write_synced(spare, target.read_bytes(), target)
                    atomic.replace(spare, self._root / entry.source)
                if old is not None:
                    spare = self._root / f"{entry.source or _STAGING}.old"
                    atomic.write_synced(spare, old, target)
                    atomic.replace(spare, target)
            self._journal.unlink(missing_ok=True)
        except OSError as error:
            raise DocumentIOError(
                f"cannot write {path} ({cause}), nor undo the files before it. Nothing is lost: "
                "remove the cause, and the next write or `vault-tools recover` finishes the change"
            ) from error
        self._clean_up()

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
        for folder in {folder_of(entry.path) for entry in entries}:
            atomic.sync_folder(self._root / folder)

    def _clean_up(self) -> None:
        """Remove leftover temporary files, and the folders that were made for nothing."""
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
            self._journal.with_suffix(".new").unlink(missing_ok=True)
            self._staging.unlink()

    def _missing_folders(self, entries: list[_Entry]) -> list[str]:
        missing: set[str] = set()
        for entry in entries:
            folder = folder_of(entry.path)
            while folder and not os.path.isdir(self._root / folder):
                missing.add(folder)
                folder = folder_of(folder)
        return sorted(missing)


def _entry(step: Step, token: str) -> _Entry:
    if isinstance(step, Rename):
        return _Entry(step.destination, None, step.source, True)
    temporary = f"{folder_of(step.path)}/{_TEMPORARY}{token}.tmp".removeprefix("/")
    return _Entry(step.path, step.expected, None if step.content is None else temporary, False)
