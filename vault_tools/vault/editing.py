"""The part of `Vault` that changes notes without breaking links.

The planners load the parsers, so they are imported when an edit is made.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from vault_tools.core.errors import ConflictError, VaultError
from vault_tools.core.notices import warn
from vault_tools.core.paths import PathLike, is_hidden, is_note
from vault_tools.storage.changes import Step
from vault_tools.storage.files import TextFile
from vault_tools.storage.journal import JOURNAL
from vault_tools.vault.workspace import Workspace

if TYPE_CHECKING:
    from vault_tools.checks.engine import Report
    from vault_tools.edits.drafts import Revision
    from vault_tools.edits.records import EditResult, FixResult, MoveResult, Outline
    from vault_tools.edits.relinking import Site
    from vault_tools.markdown.note import Note

R = TypeVar("R", "EditResult", "FixResult", "MoveResult")

_SCANS = 5


class Editing(Workspace):
    """Each edit is one commit. With `dry_run`, nothing is written and the result has a diff."""

    if TYPE_CHECKING:

        def check(self, paths: Iterable[PathLike] | PathLike = ()) -> Report: ...

    def move(self, old: PathLike, new: PathLike, *, dry_run: bool = False) -> "MoveResult":
        """Move a note, attachment or folder. `new` is from the root; `folder/` means into it."""
        from vault_tools.edits.moves import plan_move

        return self._relink(lambda site: plan_move(site, os.fspath(old), os.fspath(new)), dry_run)

    def rename_heading(
        self, note: PathLike, old: str, new: str, *, dry_run: bool = False
    ) -> "EditResult":
        """Rename a heading, and rewrite the links to it."""
        from vault_tools.edits.renames import plan_heading_rename

        path = self._note_to_edit(note, dry_run)
        return self._relink(lambda site: plan_heading_rename(site, path, old, new), dry_run)

    def rename_block(
        self, note: PathLike, old: str, new: str, *, dry_run: bool = False
    ) -> "EditResult":
        """Rename a block id, and rewrite the links to it."""
        from vault_tools.edits.renames import plan_block_rename

        path = self._note_to_edit(note, dry_run)
        return self._relink(lambda site: plan_block_rename(site, path, old, new), dry_run)

    def fix(
        self, paths: Iterable[PathLike] | PathLike = (), *, dry_run: bool = False
    ) -> "FixResult":
        """Repair the findings that have one right answer, in the whole vault or in `paths`."""
        from vault_tools.edits.fixes import plan_fixes

        given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        if not dry_run:
            self.check(given)  # Leaves little for the check that runs under the lock.
        return self._relink(lambda site: plan_fixes(site, self.check(given).findings), dry_run)

    def outline(self, note: PathLike) -> "Outline":
        """A note's headings and block ids, and the digest that edits take."""
        from vault_tools.edits.headings import outline_of
        from vault_tools.markdown.scanner import parse

        file = self.store.read(self._note_path(note))
        return outline_of(file, parse(file.text))

    def append_section(
        self,
        note: PathLike,
        heading: str,
        text: str,
        *,
        digest: str | None = None,
        dry_run: bool = False,
    ) -> "EditResult":
        """Add Markdown at the end of a section."""
        from vault_tools.edits.sections import appended

        return self._revise(note, lambda f, n: appended(f, n, heading, text), digest, dry_run)

    def replace_section(
        self,
        note: PathLike,
        heading: str,
        text: str,
        *,
        digest: str | None = None,
        dry_run: bool = False,
    ) -> "EditResult":
        """Replace what stands under a heading, subsections included."""
        from vault_tools.edits.sections import replaced

        return self._revise(note, lambda f, n: replaced(f, n, heading, text), digest, dry_run)

    def set_property(
        self,
        note: PathLike,
        key: str,
        value: object,
        *,
        digest: str | None = None,
        dry_run: bool = False,
    ) -> "EditResult":
        """Change that key's lines only, or add them at the end of the block."""
        from vault_tools.edits.properties import with_property

        return self._revise(note, lambda f, n: with_property(f, n, key, value), digest, dry_run)

    def remove_property(
        self, note: PathLike, key: str, *, digest: str | None = None, dry_run: bool = False
    ) -> "EditResult":
        """A key that the note lacks changes nothing."""
        from vault_tools.edits.properties import without_property

        return self._revise(note, lambda f, n: without_property(f, n, key), digest, dry_run)

    def recover(self) -> bool:
        """Finish a change that a crash interrupted. True if there was one."""
        self.require_folder()
        with self.store.locked() as recovered:
            return recovered

    def _note_path(self, note: PathLike) -> str:
        self.require_folder()
        path = os.fspath(note)
        # A path from the root needs no index, which keeps an edit cheap in a vault of any size.
        plain = is_note(path) and not (is_hidden(path) or os.path.isabs(path) or "\\" in path)
        allowed = self.scope is None or self.scope.shows(path)
        if not (plain and allowed and os.path.isfile(self.root / path)):
            path, fragment = self.locate(self.snapshot(), note)
            if fragment:
                raise VaultError(f'name the note alone, without "#{fragment}"')
        path = self.store.real_path(path)
        if not is_note(path):
            raise VaultError(f"{path} is not a Markdown note; name one")
        return path

    def _note_to_edit(self, note: PathLike, dry_run: bool) -> str:
        # The interrupted change may be the very move that gives the note its name.
        if not dry_run and os.path.exists(self.root / JOURNAL):
            self.recover()
        return self.store.real_path(self._note_path(note), writing=True)

    def _revise(
        self,
        note: PathLike,
        edit: "Callable[[TextFile, Note], Revision]",
        digest: str | None,
        dry_run: bool,
    ) -> "EditResult":
        from vault_tools.edits.drafts import plan_revision

        path, catalog = self._note_to_edit(note, dry_run), self.policy.catalog
        return self._run(
            lambda: plan_revision(self.store.read(path), edit, digest, catalog), dry_run
        )

    def _relink(self, plan: "Callable[[Site], tuple[Sequence[Step], R]]", dry_run: bool) -> R:
        from vault_tools.edits.relinking import Site, StaleScanError

        def on_fresh_scan() -> tuple[Sequence[Step], R]:
            snapshot = self.snapshot()
            return plan(
                Site(snapshot, self.store, self.policy.catalog, partial(self.shows, snapshot))
            )

        self.require_folder()
        if not dry_run and self._index.is_cold():
            self.snapshot()  # A first scan is too slow to make under the lock.
        for _ in range(_SCANS):
            try:
                return self._run(on_fresh_scan, dry_run)
            except StaleScanError as error:
                reason = str(error)
        raise ConflictError(reason)

    def _run(self, plan: Callable[[], tuple[Sequence[Step], R]], dry_run: bool) -> R:
        if dry_run:
            from vault_tools.storage.diff import unified_diff

            if os.path.exists(self.root / JOURNAL):
                warn("an interrupted change is pending, and a real run would finish it first")
            steps, result = plan()
            return result._replace(diff=unified_diff(self.store, steps))
        return self.store.transact_returning(plan)
