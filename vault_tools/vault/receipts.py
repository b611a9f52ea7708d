"""Tells a writer what its write did to the vault's findings, such as a link that it broke."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple, TypeVar

from vault_tools.checks.engine import Checker, vault_findings
from vault_tools.core.errors import VaultError, warn
from vault_tools.core.findings import Finding
from vault_tools.core.paths import inside_path, is_hidden, is_note
from vault_tools.edits.records import DeleteResult, UndoResult, WriteResult
from vault_tools.index.view import View
from vault_tools.links.fragments import Anchors
from vault_tools.markdown.scanner import parse
from vault_tools.storage.changes import Change
from vault_tools.storage.files import decode, digest_of
from vault_tools.vault.reading import ReadableVault

R = TypeVar("R", DeleteResult, UndoResult, WriteResult)
_ByNote = dict[str, list[Finding]]
_NO_NOTE = ""
_MOST_FINDINGS = 50


class Receipt(NamedTuple):
    """What an operation tells an agent of its write. `Write.receipt` makes one.

    `findings` are the first 50 that it caused in any note, and `more_findings` counts the rest.
    """

    path: str
    digest: str | None  # None for a folder or an attachment
    findings: list[Finding]
    more_findings: int
    resolved_findings: int
    ids: list[str]  # of the blocks or questions that it made
    message: str


def receipt_of(
    path: str, digest: str | None, caused: list[Finding], resolved: int, message: str
) -> Receipt:
    """A `Receipt` with the first of the findings, and a count of the rest."""
    more = max(len(caused) - _MOST_FINDINGS, 0)
    return Receipt(path, digest, caused[:_MOST_FINDINGS], more, resolved, [], message)


class Write:
    """Watches this thread's writes to a vault, to tell which findings they caused.

    Make it before the write, and call `receipt` after it.
    """

    def __init__(self, vault: ReadableVault) -> None:
        self._vault = vault
        self._log = vault.store.log()
        with vault.checking() as (view, checker):
            self._before = _findings(view, checker)

    def receipt(
        self,
        file: str | os.PathLike[str],
        message: str,
        *,
        digest: str | None = None,
        ids: list[str] | None = None,
        moved: dict[str, str] | None = None,
    ) -> Receipt:
        """Check the vault again, and report on the write to `file` with `message`.

        Pass the writer's own `digest` if it has one, since a person may have edited the file
        since. `ids` are those that the write made, and `moved` maps old paths to new ones.
        """
        store = self._vault.store
        path = inside_path(store.root, file)
        try:
            if digest is None and is_note(path) and (store.root / path).is_file():
                digest = digest_of(store.read_bytes(path) or b"")
            receipt = receipt_of(path, digest, *self._found(moved), message)
        except VaultError as error:
            # An error would invite the agent to make the same write again.
            receipt = receipt_of(path, digest, [], 0, f"{message} Not checked: {error}")
        return receipt._replace(ids=ids or [])

    def _found(self, moved: Mapping[str, str] | None = None) -> tuple[list[Finding], int]:
        """The findings that this thread's commits caused, and how many they resolved."""
        moved = moved or {
            old: new
            for commit in self._log.commits
            for old, new in commit.moved
            if not (is_hidden(old) or is_hidden(new))
        }

        def key(finding: Finding, path: str) -> tuple[str, str, str | int]:
            # A move changes the names in messages, but shifts no line.
            return finding.rule, path, finding.line if moved else finding.message

        with self._vault.checking() as (view, checker):
            after = _findings(view, checker)
            deltas = (commit.delta for commit in self._log.commits)
            affected = {_NO_NOTE}.union(*(checker.affected_by(view, delta) for delta in deltas))
            known = Counter(key(f, moved.get(f.path, f.path)) for f in _of(affected, self._before))
            caused = []
            for finding in sorted(_of(affected, after), key=lambda finding: finding.position):
                if known[key(finding, finding.path)] > 0:
                    known[key(finding, finding.path)] -= 1
                else:
                    caused.append(finding)
            earlier = cache(self._earlier_anchors)
            return [_explained(finding, view, earlier) for finding in caused], known.total()

    def _earlier_anchors(self, path: str) -> Anchors | None:
        for commit in self._log.commits:
            for step in commit.inverse:
                if isinstance(step, Change) and step.path == path and step.content:
                    return Anchors(parse(decode(step.content)[0]))
        return None


def with_findings(vault: ReadableVault, change: Callable[[], R]) -> R:
    """Make a change under a `Write`, and add the findings that it caused to its result."""
    write = Write(vault)
    result = change()
    try:
        findings, resolved = write._found()
    except VaultError as error:
        warn(f"the change was made, but not checked: {error}")
        return result
    return result._replace(findings=findings, resolved_findings=resolved)


def _explained(finding: Finding, view: View, earlier: Callable[[str], Anchors | None]) -> Finding:
    """The usual hint would send the links to whatever heading is most like the one that went."""
    note = view.note(finding.path) if finding.rule in ("missing-heading", "missing-block") else None
    for link in note.links if note else ():
        if (link.line, link.column) == (finding.line, finding.column):
            target = view.resolve(finding.path, link).target
            anchors = earlier(target) if target else None
            if anchors and anchors.status(link.fragment) == "ok":
                kind = finding.rule.removeprefix("missing-")
                return finding._replace(
                    hint=f'this edit removed the {kind} "{link.fragment}" from {target}; '
                    "if that was not meant, undo the edit or write it back"
                )
    return finding


def _findings(view: View, checker: Checker) -> _ByNote:
    return checker.findings(view) | {_NO_NOTE: vault_findings(view, checker.policy)}


def _of(paths: set[str], findings: _ByNote) -> list[Finding]:
    return [finding for path in paths for finding in findings.get(path, ())]
