"""What a write did to the vault's findings, so that its writer learns of a broken link at once."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import cache

from vault_tools.checks.engine import Checker, vault_findings
from vault_tools.core.findings import Finding
from vault_tools.core.paths import is_hidden
from vault_tools.index.view import View
from vault_tools.links.fragments import Anchors
from vault_tools.markdown.scanner import parse
from vault_tools.storage.changes import Change
from vault_tools.storage.files import decode
from vault_tools.storage.store import Store

Checking = Callable[[], AbstractContextManager[tuple[View, Checker]]]
_ByNote = dict[str, list[Finding]]
_NO_NOTE = ""


class Consequences:
    """Made before a write, to tell afterwards which findings are new."""

    def __init__(self, store: Store, checking: Checking) -> None:
        self._checking = checking
        self._log = store.log()
        with checking() as (view, checker):
            self._before = _findings(view, checker)

    def found(self, moved: Mapping[str, str] | None = None) -> tuple[list[Finding], int]:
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

        with self._checking() as (view, checker):
            after = _findings(view, checker)
            deltas = (commit.delta for commit in self._log.commits)
            affected = {_NO_NOTE}.union(*(checker.affected_by(view, delta) for delta in deltas))
            known = Counter(
                key(f, (moved or {}).get(f.path, f.path)) for f in _of(affected, self._before)
            )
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
