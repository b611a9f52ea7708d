"""The public entry to a vault, with its edits.

Each edit's planner is imported where it is used: a warm check needs none.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from functools import partial, wraps
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, TypeVarTuple, cast

from vault_tools.core.clock import Clock, format_time, system_clock
from vault_tools.core.errors import ConflictError, NotFoundError, VaultError, warn
from vault_tools.core.paths import BASELINE_FILE, PathLike, inside_path, is_note, require_linkable
from vault_tools.documents.doctype import DocType
from vault_tools.index.view import View
from vault_tools.markdown.note import Note
from vault_tools.storage.changes import Step, is_trashed
from vault_tools.storage.files import TextFile, digest_of
from vault_tools.storage.history import Origin, Record
from vault_tools.storage.journal import JOURNAL
from vault_tools.vault.plugins import Operation
from vault_tools.vault.reading import ReadableVault, require_at_least
from vault_tools.vault.scope import writing_property_types

if TYPE_CHECKING:
    from vault_tools.checks.baseline import BaselineUpdater
    from vault_tools.documents.document import Document
    from vault_tools.documents.edit import Edit, Revision
    from vault_tools.edits import records
    from vault_tools.edits.relinking import Relinker

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R", bound=NamedTuple)
Given = TypeVarTuple("Given")
Digest = str | None  # from `read` or `outline`; an empty one counts as none
Reviser = Callable[[TextFile, Note], "Revision"]
_SCANS = 5


def _with_findings(edit: F) -> F:
    """Make an edit's result list the findings that it caused, unless it is a dry run."""

    @wraps(edit)
    def checked(vault: ReadableVault, /, *arguments: Any, **named: Any) -> Any:
        from vault_tools.vault.receipts import with_findings

        change = partial(edit, vault, *arguments, **named)
        return change() if named.get("dry_run") else with_findings(vault, change)

    return cast(F, checked)


class Vault(ReadableVault):
    """An Obsidian vault, to read, search, check and edit. Each call sees the files as they are.

    Name a note by its path, or by a name that only one file has. Each edit is one commit, which
    `undo` takes back. With `dry_run`, an edit writes nothing and its result has a `diff`. Given the
    `digest` from `read` or `outline`, it raises `ConflictError` if the note has changed since.
    """

    def document(self, path: str, doc_type: DocType) -> "Document | None":
        """Read the note at `path` as this type, without the index. None if it is absent."""
        return self._new_edit().open_optional(path, doc_type)

    def edit(
        self,
        plan: "Callable[[Edit], T]",
        label: str,
        *,
        recorded: bool = True,
        keep_links: bool = False,
        routine: bool = True,
    ) -> T:
        """Run `plan(edit)` under the vault's lock, commit its drafts as one, and give its result.

        If a person saves one of the files in between, `plan` is run again. `label` names the change
        in the history, unless it is not `recorded`. A `routine` change is undone only by its id.
        `keep_links` spells out the links that a new note would otherwise capture.
        """

        def attempt() -> tuple[list[Step], T]:
            result = plan(edit := self._new_edit())
            if keep_links:
                self._keep_links(edit)
            return edit.steps, result

        return self.store.transact(attempt, label, self._origin(routine) if recorded else None)

    def operations(
        self, sets: Iterable[str] | str | None = None, *, all_users: bool = False
    ) -> list[tuple[Operation, Callable[..., Any]]]:
        """Like `tools`, but each function is unvalidated and paired with its `Operation`."""
        from vault_tools.vault.tools import bound_operations

        chosen = self.plugins.operations_in(sets)
        offered = [each for each in chosen if not (each.writes and self._is_read_only)]
        return list(bound_operations(self, offered, all_users))

    def tools(
        self, sets: Iterable[str] | str | None = None, *, all_users: bool = False
    ) -> list[Callable[..., Any]]:
        """The MCP server's tools as typed, documented functions, bound to this vault's scope.

        `sets` chooses them as `mcp --tools` does, and `all_users` is `mcp --all-users`.
        """
        from vault_tools.vault.tools import validated

        return [validated(function) for _, function in self.operations(sets, all_users=all_users)]

    def create_note(self, path: str, text: str) -> str:
        """Write a new note, adding `.md` if need be, and give its path. Never overwrites."""
        return self._create(path, text, dry_run=False).path

    def new_note(self, doc_type: str, name: str) -> str:
        """Make a valid note of a type, in the type's folder unless `name` has one."""
        from vault_tools.documents.templates import typed_note

        return self.create_note(*typed_note(self.policy.catalog, doc_type, name, self.clock()))

    def move(self, old: PathLike, new: PathLike, *, dry_run: bool = False) -> "records.MoveResult":
        """Move a note, attachment or folder. `new` is from the root; `folder/` means into it."""
        from vault_tools.edits.moves import plan_move

        def plan(relinker: "Relinker", baseline: "BaselineUpdater | None") -> "records.MoveResult":
            result, edit = plan_move(relinker, os.fspath(old), os.fspath(new)), relinker.edit
            if baseline:
                edit.own = baseline.following(edit.steps, result.moved, self.index, self.policy)
            return result

        return self._relink("move", dry_run, plan, self._baseline())

    def rename_heading(
        self, note: PathLike, old: str, new: str, *, dry_run: bool = False
    ) -> "records.EditResult":
        """Rename a heading, and rewrite the links to it. `old` may be `Parent#Heading`."""
        from vault_tools.edits.headings import plan_heading_rename

        path = self._note_to_edit(note, dry_run)
        return self._relink("rename heading", dry_run, plan_heading_rename, path, old, new)

    def rename_block(
        self, note: PathLike, old: str, new: str, *, dry_run: bool = False
    ) -> "records.EditResult":
        """Rename a block id, and rewrite the links to it."""
        from vault_tools.edits.headings import plan_block_rename

        path = self._note_to_edit(note, dry_run)
        return self._relink("rename block", dry_run, plan_block_rename, path, old, new)

    def rename_tag(self, old: str, new: str, *, dry_run: bool = False) -> "records.RenameResult":
        """Rename a tag and those under it, and list what still has the old name."""
        from vault_tools.edits.vocabulary import plan_tag_rename

        return self._relink("rename tag", dry_run, plan_tag_rename, old, new)

    @writing_property_types()
    def rename_property(
        self, old: str, new: str, *, dry_run: bool = False
    ) -> "records.RenameResult":
        """Rename a key in notes, bases and `types.json`. Refused if a note has both names."""
        from vault_tools.edits.vocabulary import plan_property_rename

        return self._relink("rename property", dry_run, plan_property_rename, old, new)

    def fix(
        self,
        paths: Iterable[PathLike] | PathLike = (),
        *,
        dry_run: bool = False,
        only: Iterable[str] | str = (),
    ) -> "records.FixResult":
        """Repair the broken links that have one right answer, in the whole vault or in `paths`.

        `only` limits the repairs to some reasons, such as "git" for git's renames.
        """
        from vault_tools.checks.evidence import GitEvidence
        from vault_tools.edits.fixes import chosen_reasons, plan_fixes

        reasons, policy = chosen_reasons(only), self.policy
        given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        # Git is asked now, and little is left for the check that runs under the lock.
        evidence = GitEvidence(self._view_of(self.index), self._check(given)[0].findings)

        def plan(relinker: "Relinker") -> "records.FixResult":
            return plan_fixes(relinker, self.check(given).findings, evidence, policy, reasons)

        return self._relink("fix", dry_run, plan)

    def append_section(
        self,
        note: PathLike,
        heading: str,
        text: str,
        *,
        digest: Digest = None,
        dry_run: bool = False,
        above_subsections: bool = False,
    ) -> "records.EditResult":
        """Add Markdown at the end of a section: after its subsections, unless `above_subsections`.

        `heading` is its text, or `Parent#Heading` or `line:7` if several have that text.
        """
        from vault_tools.edits.sections import appended

        append = partial(appended, heading=heading, addition=text, linked=self._linked_fragments)
        change = partial(append, above_subsections=above_subsections)
        return self._revise(note, change, "append to section", digest, dry_run)

    def replace_section(
        self,
        note: PathLike,
        heading: str,
        text: str,
        *,
        digest: Digest = None,
        dry_run: bool = False,
    ) -> "records.EditResult":
        """Replace what stands under a heading, subsections included, with Markdown."""
        from vault_tools.edits.sections import replaced

        change = partial(replaced, heading=heading, body=text, linked=self._linked_fragments)
        return self._revise(note, change, "replace section", digest, dry_run)

    def set_property(
        self,
        note: PathLike,
        key: str,
        value: object,
        *,
        digest: Digest = None,
        dry_run: bool = False,
        as_text: bool = False,
    ) -> "records.EditResult":
        """Set one property of a note, and leave every other line as it is.

        Text is converted to the type that the property already has, unless `as_text`.
        """
        from vault_tools.edits.properties import with_property

        change = partial(with_property, key=key, value=value, root=self.root, as_text=as_text)
        return self._revise(note, change, "set property", digest, dry_run)

    def remove_property(
        self, note: PathLike, key: str, *, digest: Digest = None, dry_run: bool = False
    ) -> "records.EditResult":
        """Remove one property from a note. If the note lacks it, nothing changes."""
        from vault_tools.edits.properties import without_property

        change = partial(without_property, key=key)
        return self._revise(note, change, "remove property", digest, dry_run)

    @_with_findings
    def write_note(
        self, path: PathLike, text: str, *, digest: Digest = None, dry_run: bool = False
    ) -> "records.WriteResult":
        """Replace a whole note, or create it if no note has that name."""
        from vault_tools.edits.sections import note_text
        from vault_tools.edits.text import rewritten

        note_text(text)
        if self._may_exist(path):
            with suppress(NotFoundError):
                change = partial(rewritten, text=text)
                return _written(self._revise(path, change, "write note", digest, dry_run))
        _require_digest(os.fspath(path), digest, None)
        return _written(self._create(path, text, dry_run))

    @_with_findings
    def replace_text(
        self, note: PathLike, old: str, new: str, *, digest: Digest = None, dry_run: bool = False
    ) -> "records.WriteResult":
        """Replace the one exact match of `old` in a note. None, or several, is an error."""
        from vault_tools.edits.text import with_replacement

        change = partial(with_replacement, old=old, new=new)
        return _written(self._revise(note, change, "replace text", digest, dry_run))

    @_with_findings
    def insert_text(
        self,
        note: PathLike,
        line: int | str,
        text: str,
        *,
        digest: Digest = None,
        dry_run: bool = False,
    ) -> "records.WriteResult":
        """Insert whole lines, starting at `line`: a number, "start" (of the body) or "end"."""
        from vault_tools.edits.text import with_insertion

        change = partial(with_insertion, line=line, addition=text)
        return _written(self._revise(note, change, "insert text", digest, dry_run))

    @_with_findings
    def delete(
        self, path: PathLike, force: bool = False, *, digest: Digest = None, dry_run: bool = False
    ) -> "records.DeleteResult":
        """Move a file or folder under `.trash/`. While anything links to it, that needs `force`."""
        from vault_tools.edits.trash import plan_deletion, remove_emptied

        def plan(relinker: "Relinker") -> "records.DeleteResult":
            result = plan_deletion(relinker, os.fspath(path), force)
            if digest and digest.strip():
                if os.path.isdir(self.root / result.path):
                    raise VaultError(f"{result.path} is a folder, which has no digest; give none")
                data = self.store.read_bytes(result.path, limit=None)
                _require_digest(result.path, digest, digest_of(data or b""))
            return result

        result = self._relink("delete", dry_run, plan)
        if not dry_run:
            remove_emptied(self.root / result.path)
        return result

    @writing_property_types()
    def history(self, limit: int | None = None) -> "list[records.HistoryEntry]":
        """The changes that have not been undone, newest first."""
        if limit is not None:
            require_at_least(1, limit=limit)
        self.require_folder()
        return [entry for entry, _ in islice(self._changes(routine=True), limit)]

    @writing_property_types()
    @_with_findings
    def undo(self, change: str | None = None, *, dry_run: bool = False) -> "records.UndoResult":
        """Take back the latest edit that still stands, or the change with that id."""
        from vault_tools.edits.records import UndoResult

        self.require_folder()
        baseline = self._baseline()
        with nullcontext() if dry_run else self.store.locked():
            entry, record = self._change_to_undo(str(change or "").strip().lower() or None)
            steps, own = self.store.history.inverse(record), []
            if baseline and record.moved:
                back = {new: old for old, new in record.moved.items()}
                with self.reading():
                    own = baseline.following(steps, back, self.index, self.policy)
            if not dry_run:
                self.store.undo(record, *own)
            return UndoResult(entry, [], 0, self._diff([*steps, *own]) if dry_run else None)

    def resolve(self, *, dry_run: bool = False) -> "records.ResolveResult":
        """Merge git's conflicts and sync services' conflict copies, in notes that programs write.

        Both sides are kept, but for what either forgot. What it cannot mend is in `unresolved`.
        """
        from vault_tools.edits.resolving import Resolution

        if self.scope:
            raise VaultError("a conflict may reach into any note; resolve in a vault with no scope")
        resolution = Resolution(self.store, self.view())
        # Erasing first lets the merge be undone, but would hide which files are as git left them.
        if not (dry_run or resolution.commits.is_complete):
            with self.store.locked():
                self.view()
        steps = resolution.plan()
        result = resolution.result._replace(changed=[step[0] for step in steps])
        if dry_run:
            return result._replace(diff=self._diff(steps))
        merged = dict.fromkeys(result.changed) | resolution.returned
        with self.store.locked(catch_up=False):
            self.store.commit(steps, "resolve", self._origin(routine=False))
            erased = self.plugins.catch_up(self.root, merged)
        return result._replace(changed=sorted({*result.changed, *erased}))

    def recover(self) -> bool:
        """Finish a change that a crash interrupted. True if there was one."""
        self.require_folder()
        with self.store.locked() as recovered:
            return recovered

    # How an edit is run.

    def _new_edit(self) -> "Edit":
        from vault_tools.documents.edit import Edit

        return Edit(self.store, lambda: self.policy.catalog, self._scans)

    def _origin(self, routine: bool) -> Origin:
        return Origin(format_time(self.clock()), self.scope.user if self.scope else None, routine)

    def _run(self, label: str, dry_run: bool, plan: "Callable[[Edit], R]") -> R:
        """Commit what `plan` drafts, or in a dry run, add its diff to the result."""
        if not dry_run:
            return self.edit(plan, label, routine=False)
        result = plan(edit := self._new_edit())
        return result._replace(diff=self._diff(edit.steps))

    def _diff(self, steps: list[Step]) -> str:
        from vault_tools.storage.diff import unified_diff

        if os.path.exists(self.root / JOURNAL):
            warn("an interrupted change is pending, and a real run would finish it first")
        if self.scope:
            steps = [step for step in steps if step[0] != BASELINE_FILE]
        return unified_diff(self.store, steps)

    def _relink(
        self, label: str, dry_run: bool, plan: "Callable[[Relinker, *Given], R]", *given: *Given
    ) -> R:
        """Run a plan that needs the vault's links, and again if a file changes meanwhile."""
        from vault_tools.edits.relinking import Relinker, StaleScanError

        def on_fresh_scan(edit: "Edit") -> R:
            with self.reading() as view:
                return plan(Relinker(edit, view, self.clock), *given)

        self.require_folder()
        if not dry_run and self.index.is_cold():
            self.view()  # A first scan is too slow to make under the lock.
        for _ in range(_SCANS - 1):
            with suppress(StaleScanError):
                return self._run(label, dry_run, on_fresh_scan)
        return self._run(label, dry_run, on_fresh_scan)

    def _revise(
        self, note: PathLike, change: Reviser, label: str, digest: Digest, dry_run: bool
    ) -> "records.EditResult":
        """Run a change to one note, which needs no index."""
        from vault_tools.edits.records import EditResult
        from vault_tools.markdown.scanner import parse

        path = self._note_to_edit(note, dry_run)

        def plan(edit: "Edit") -> EditResult:
            file = self.store.read(path)
            _require_digest(path, digest, file.digest)
            after = edit.revise(change(file, parse(file.text)))
            return EditResult(path, [] if after == file.digest else [path], 0, after)

        return self._run(label, dry_run, plan)

    def _create(self, path: PathLike, text: str, dry_run: bool) -> "records.EditResult":
        from vault_tools.edits.moves import plan_creation

        self.require_folder()
        given = inside_path(self.root, path)
        new = given if is_note(given) else given + ".md"
        require_linkable(new)
        self.store.real_path(new, writing=True)
        return self._relink("create note", dry_run, plan_creation, new, text)

    def _keep_links(self, edit: "Edit") -> None:
        """Let the edit's new notes capture no links. A failure here only warns."""
        from vault_tools.edits.moves import keep_links_from_new_files
        from vault_tools.edits.relinking import Relinker

        try:
            with self.reading() as view:
                keep_links_from_new_files(Relinker(edit, view, self.clock))
        except VaultError as error:
            warn(f"a new note takes over links that led elsewhere; their repair was {error}")

    def _baseline(self) -> "BaselineUpdater | None":
        if not os.path.exists(self.root / BASELINE_FILE):
            return None
        from vault_tools.checks.baseline import BaselineUpdater

        return BaselineUpdater(self.root, quiet=self.scope is not None)

    def _changes(self, *, routine: bool) -> "Iterator[tuple[records.HistoryEntry, Record]]":
        """The history. Under a scope, that user's changes of which every file is in bounds."""
        from vault_tools.edits.records import HistoryEntry

        for record in self.store.history.records(routine=routine):
            time, user, is_routine = record.origin
            files = [path for path in record.paths if not is_trashed(path)]
            if self.scope is None or (user == self.scope.user and self._are_in_bounds(files)):
                yield HistoryEntry(record.id, time, record.label, files, user, is_routine), record

    def _are_in_bounds(self, paths: list[str]) -> bool:
        try:
            return all(self.store.real_path(path, writing=not self._is_read_only) for path in paths)
        except VaultError:
            return False

    def _change_to_undo(self, wanted: str | None) -> "tuple[records.HistoryEntry, Record]":
        """The change with that id, or else the latest edit."""
        store = self.store
        for entry, record in self._changes(routine=wanted is not None):
            if wanted in (None, record.id):
                added = store.moved_by(record.renames).keys() - {*record.moved.values()}
                if not ((obstacle := store.history.obstacle(record)) or added):
                    return entry, record
                raise ConflictError(
                    f"the change {record.id} ({record.label}) was not undone, as "
                    f"{obstacle or 'a file was added to its folder since'}; undo the "
                    "later change first if it is in the history, or make the edit by hand"
                )
        raise NotFoundError(
            f'there is no change "{wanted:.40}" to undo: it was undone already, is too old, or is '
            "not yours; the history lists those that can be"
            if wanted
            else "there is no edit left to undo; a pipeline's write is undone by its id"
        )

    def _may_exist(self, note: PathLike) -> bool:
        """Spares a new note the "did you mean", which compares every name in the vault."""
        name = inside_path(self.root, os.fspath(note).partition("#")[0].replace("\\", "/"))
        if os.path.exists(self.root / JOURNAL) or os.path.isfile(self.root / note):
            return True
        with self.reading() as view:
            return bool(view.resolver.named_like(name, limit=1))

    def _linked_fragments(self, path: str) -> list[str]:
        """The fragments of all links to a note, also from notes that the scope hides."""
        with self.reading() as seen:
            view = View(seen.index)
            notes = ((source, view.note(source)) for source in view.linking_to(path))
            return [
                link.fragment
                for source, note in notes
                for link in (note.links if note else ())
                if link.fragment and view.resolve(source, link).target == path
            ]

    def _note_to_edit(self, note: PathLike, dry_run: bool) -> str:
        # The interrupted change may be the very move that gives the note its name.
        if not dry_run and os.path.exists(self.root / JOURNAL):
            self.recover()
        return self.store.real_path(self._note_path(note), writing=True)


def as_vault(root: str | os.PathLike[str] | None, clock: Clock | None = None) -> Vault:
    """The `Vault` for a path. A given `Vault` keeps its scope, index and, by default, clock."""
    if not isinstance(root, Vault):
        return Vault(root, clock=clock or system_clock)
    if clock is not None:
        from copy import copy

        root = copy(root)
        root.clock = clock
    return root


def _require_digest(path: str, given: Digest, actual: str | None) -> None:
    """Refuse a digest that is not the file's. An empty one, as models send, counts as none."""
    if given and given.strip() and given.strip().lower() != actual:
        raise ConflictError(f"{path} changed since that digest was taken; read it again and retry")


def _written(edited: "records.EditResult") -> "records.WriteResult":
    from vault_tools.edits.records import WriteResult

    return WriteResult(edited.path, edited.changed, edited.digest, [], 0, edited.diff)
