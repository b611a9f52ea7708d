"""Runs the plan of an edit: finds its note, and commits or previews what it drafts."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Protocol, TypeVar

from vault_tools.checks.engine import Checker
from vault_tools.checks.rule import Policy
from vault_tools.core.clock import Clock, format_time
from vault_tools.core.errors import ConflictError, NotFoundError, VaultError, warn
from vault_tools.core.paths import (
    BASELINE_FILE,
    PathLike,
    folder_of,
    inside_path,
    is_hidden,
    is_note,
    name_of,
    require_linkable,
)
from vault_tools.documents.edit import Edit, Revision
from vault_tools.edits.moves import keep_links_from_new_files, plan_move
from vault_tools.edits.records import (
    DeleteResult,
    EditResult,
    FixResult,
    HistoryEntry,
    MoveResult,
    RenameResult,
    UndoResult,
)
from vault_tools.edits.relinking import EditContext, StaleScanError
from vault_tools.edits.sections import note_text
from vault_tools.edits.text import rewritten
from vault_tools.edits.trash import plan_deletion, remove_emptied
from vault_tools.index.index import Index
from vault_tools.index.view import View
from vault_tools.markdown.note import Note
from vault_tools.markdown.scanner import parse
from vault_tools.storage.changes import Step, is_trashed
from vault_tools.storage.files import TextFile, digest_of
from vault_tools.storage.history import Origin, Record
from vault_tools.storage.journal import JOURNAL
from vault_tools.storage.store import Store

if TYPE_CHECKING:
    from vault_tools.checks.baseline import BaselineUpdater

T = TypeVar("T")
R = TypeVar("R", DeleteResult, EditResult, FixResult, MoveResult, RenameResult)
Reviser = Callable[[TextFile, Note], Revision]
_SCANS = 5


class _Scope(Protocol):
    @property
    def user(self) -> str | None: ...
    @property
    def writable(self) -> tuple[str, ...] | None: ...
    def shows(self, path: str) -> bool: ...


class VaultLike(Protocol):
    """What an editor needs of a `Vault`, which stands a layer above."""

    store: Store
    index: Index
    clock: Clock

    @property
    def scope(self) -> _Scope | None: ...
    @property
    def policy(self) -> Policy: ...
    def require_folder(self) -> None: ...
    def view(self) -> View: ...
    def reading(self) -> AbstractContextManager[View]: ...
    def checking(self) -> AbstractContextManager[tuple[View, Checker]]: ...


class Editor:
    """Does the work behind the edits of `Vault`: runs a plan, then commits or previews it."""

    def __init__(self, vault: VaultLike, scans: dict[str, Note]) -> None:
        self.vault = vault
        self.store = vault.store
        self.user = vault.scope.user if vault.scope else None
        self._scans = scans

    def new_edit(self) -> Edit:
        return Edit(self.store, lambda: self.vault.policy.catalog, self._scans)

    def commit(
        self, plan: Callable[[Edit], T], label: str, *, recorded: bool = True, routine: bool = False
    ) -> T:
        def attempt() -> tuple[list[Step], T]:
            result = plan(edit := self.new_edit())
            return edit.steps, result

        origin = Origin(format_time(self.vault.clock()), self.user, routine) if recorded else None
        return self.store.transact(attempt, label, origin)

    def run(self, plan: Callable[[Edit], R], label: str, dry_run: bool) -> R:
        if not dry_run:
            return self.commit(plan, label)
        result = plan(edit := self.new_edit())
        return result._replace(diff=self.preview(edit.steps))

    def preview(self, steps: list[Step]) -> str:
        from vault_tools.storage.diff import unified_diff

        if os.path.exists(self.store.root / JOURNAL):
            warn("an interrupted change is pending, and a real run would finish it first")
        if self.vault.scope:
            steps = [step for step in steps if step[0] != BASELINE_FILE]
        return unified_diff(self.store, steps)

    def relink(self, plan: Callable[[EditContext], R], label: str, dry_run: bool) -> R:
        """Run a plan that needs the vault's links, and again if a file changes meanwhile."""
        self.vault.require_folder()
        if not dry_run and self.vault.index.is_cold():
            self.vault.view()  # A first scan is too slow to make under the lock.
        for _ in range(_SCANS):
            try:
                return self.run(lambda edit: self._on_fresh_scan(edit, plan), label, dry_run)
            except StaleScanError as error:
                reason = str(error)
        raise ConflictError(reason)

    def move(self, old: str, new: str, dry_run: bool) -> MoveResult:
        baseline = self._baseline()

        def plan(context: EditContext) -> MoveResult:
            result = plan_move(context, old, new)
            if baseline:
                edit, index = context.edit, context.view.index
                edit.own = baseline.following(edit.steps, result.moved, index, self.vault.policy)
            return result

        return self.relink(plan, "move", dry_run)

    def _baseline(self) -> "BaselineUpdater | None":
        if not os.path.exists(self.store.root / BASELINE_FILE):
            return None
        from vault_tools.checks.baseline import BaselineUpdater

        return BaselineUpdater(self.store.root, quiet=self.vault.scope is not None)

    def keeping_links(self, plan: Callable[[Edit], T]) -> Callable[[Edit], T]:
        """Extend a plan so that its new notes capture no links. A failure there only warns."""

        def then_relinked(edit: Edit) -> T:
            result = plan(edit)
            try:
                self._on_fresh_scan(edit, keep_links_from_new_files)
            except VaultError as error:
                warn(f"a new note takes over links that led elsewhere; their repair was {error}")
            return result

        return then_relinked

    def _on_fresh_scan(self, edit: Edit, plan: Callable[[EditContext], T]) -> T:
        with self.vault.reading() as view:
            whole = View(view.index)
            return plan(EditContext(edit, whole, view.shows, not view.is_whole, self.vault.clock))

    def create(self, path: PathLike, text: str, dry_run: bool = False) -> EditResult:
        self.vault.require_folder()
        given = inside_path(self.store.root, path)
        new = given if is_note(given) else given + ".md"
        require_linkable(new)
        self.store.real_path(new, writing=True)

        def plan(context: EditContext) -> EditResult:
            if taken := self.store.names_like(folder_of(new), name_of(new)):
                raise ConflictError(
                    f"{new} already exists as {taken[0]}, and is never overwritten; "
                    "to change that note, use edit_section or set_property"
                )
            context.edit.create_note(new, text)
            digest = digest_of(text.encode())
            changed, links = keep_links_from_new_files(context)
            return EditResult(new, [new, *changed], links, digest)

        return self.relink(plan, "create note", dry_run)

    def revise(
        self, note: PathLike, change: Reviser, label: str, digest: str | None, dry_run: bool
    ) -> EditResult:
        path = self.note_to_edit(note, dry_run)

        def plan(edit: Edit) -> EditResult:
            file = self.store.read(path)
            require_digest(path, digest, file.digest)
            after = edit.revise(change(file, parse(file.text)))
            return EditResult(path, [] if after == file.digest else [path], 0, after)

        return self.run(plan, label, dry_run)

    def write(self, note: PathLike, text: str, digest: str | None, dry_run: bool) -> EditResult:
        note_text(text)
        if self._may_exist(note):
            with suppress(NotFoundError):
                change = partial(rewritten, text=text)
                return self.revise(note, change, "write note", digest, dry_run)
        require_digest(os.fspath(note), digest, None)
        return self.create(note, text, dry_run)

    def _may_exist(self, note: PathLike) -> bool:
        """Spares a new note the "did you mean", which compares every name in the vault."""
        name = inside_path(self.store.root, os.fspath(note).partition("#")[0].replace("\\", "/"))
        if os.path.exists(self.store.root / JOURNAL) or os.path.isfile(self.store.root / note):
            return True
        with self.vault.reading() as view:
            return bool(view.resolver.named_like(name, limit=1))

    def delete(
        self, name: PathLike, force: bool, digest: str | None, dry_run: bool
    ) -> DeleteResult:
        def plan(context: EditContext) -> DeleteResult:
            result = plan_deletion(context, os.fspath(name), force)
            if digest and digest.strip():
                if os.path.isdir(self.store.root / result.path):
                    raise VaultError(f"{result.path} is a folder, which has no digest; give none")
                data = self.store.read_bytes(result.path, limit=None)
                require_digest(result.path, digest, digest_of(data or b""))
            return result

        result = self.relink(plan, "delete", dry_run)
        if not dry_run:
            remove_emptied(self.store.root / result.path)
        return result

    def history(self, limit: int | None) -> list[HistoryEntry]:
        self.vault.require_folder()
        return [*map(_entry_of, islice(self._records(routine=True), limit))]

    def undo(self, change: str | None, dry_run: bool) -> UndoResult:
        self.vault.require_folder()
        wanted = str(change or "").strip().lower() or None
        baseline = self._baseline()
        with nullcontext() if dry_run else self.store.locked():
            record = _choose(self.store, self._records(routine=wanted is not None), wanted)
            steps, own = self.store.history.inverse(record), []
            if baseline and record.moved:
                back = {new: old for old, new in record.moved.items()}
                with self.vault.reading() as view:
                    own = baseline.following(steps, back, view.index, self.vault.policy)
            diff = self.preview([*steps, *own]) if dry_run else None
            if not dry_run:
                self.store.undo(record, *own)
        return UndoResult(_entry_of(record), [], 0, diff)

    def _records(self, *, routine: bool) -> Iterator[Record]:
        """The history. Under a scope, that user's changes of which every file is in bounds."""
        records = self.store.history.records(routine=routine)
        if (scope := self.vault.scope) is None:
            return records

        def is_in_bounds(record: Record) -> bool:
            try:
                for path in _entry_of(record).files:
                    self.store.real_path(path, writing=scope.writable != ())
            except VaultError:
                return False
            return True

        return (r for r in records if r.origin.user == scope.user and is_in_bounds(r))

    def linked_fragments(self, path: str) -> list[str]:
        """The fragments of all links to a note, also from notes that the scope hides."""
        with self.vault.reading() as seen:
            view = View(seen.index)
            notes = ((source, view.note(source)) for source in view.linking_to(path))
            return [
                link.fragment
                for source, note in notes
                for link in (note.links if note else ())
                if link.fragment and view.resolve(source, link).target == path
            ]

    def note_path(self, note: PathLike) -> str:
        self.vault.require_folder()
        path, scope = os.fspath(note), self.vault.scope
        # A path from the root needs no index, which keeps an edit cheap in a vault of any size.
        plain = is_note(path) and not (is_hidden(path) or os.path.isabs(path) or "\\" in path)
        allowed = scope is None or scope.shows(path)
        if not (plain and allowed and os.path.isfile(self.store.root / path)):
            path, fragment = self.vault.view().locate(note)
            if fragment:
                raise VaultError(f'name the note alone, without "#{fragment}"')
        path = self.store.real_path(path)
        if not is_note(path):
            raise VaultError(f"{path} is not a Markdown note; name one")
        return path

    def note_to_edit(self, note: PathLike, dry_run: bool) -> str:
        # The interrupted change may be the very move that gives the note its name.
        if not dry_run and os.path.exists(self.store.root / JOURNAL):
            with self.store.locked():
                pass
        return self.store.real_path(self.note_path(note), writing=True)


def require_digest(path: str, given: str | None, actual: str | None) -> None:
    """Refuse a digest that is not the file's. An empty one, as models send, counts as none."""
    if given and given.strip() and given.strip().lower() != actual:
        raise ConflictError(f"{path} changed since that digest was taken; read it again and retry")


def _entry_of(record: Record) -> HistoryEntry:
    time, user, routine = record.origin
    files = [path for path in record.paths if not is_trashed(path)]
    return HistoryEntry(record.id, time, record.label, files, user, routine)


def _choose(store: Store, records: Iterator[Record], wanted: str | None) -> Record:
    """The change to take back: the one with that id, or else the latest."""
    record = next((r for r in records if wanted in (None, r.id)), None)
    if record is None:
        raise NotFoundError(
            f'there is no change "{wanted:.40}" to undo: it was undone already, is too old, or is '
            "not yours; the history lists those that can be"
            if wanted
            else "there is no edit left to undo; a pipeline's write is undone by its id"
        )
    added = store.moved_by(record.renames).keys() - {*record.moved.values()}
    obstacle = store.history.obstacle(record) or (added and "a file was added to its folder since")
    if obstacle:
        raise ConflictError(
            f"the change {record.id} ({record.label}) was not undone, as {obstacle}; undo the "
            "later change first if it is in the history, or make the edit by hand"
        )
    return record
