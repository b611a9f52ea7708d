"""Runs the rules, again only for the notes that a change can have affected."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from vault_tools.checks.rule import ALIASES, UNSTABLE, Check, NoteContext, Policy
from vault_tools.core.errors import PluginError
from vault_tools.core.findings import Finding
from vault_tools.core.paths import is_note
from vault_tools.index.cache import IndexCache
from vault_tools.index.snapshot import Snapshot
from vault_tools.storage.files import digest_of
from vault_tools.storage.journal import CONFLICTS, JOURNAL

# digest, number of links, findings, and the other files that those depend on
_Result = tuple[str, int, list[tuple[Any, ...]], set[str]]
_GROUP = "checks"


class Report(NamedTuple):
    notes: int
    links: int
    findings: list[Finding]

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "warning"]

    def passed(self, *, strict: bool = False) -> bool:
        return not (self.findings if strict else self.errors)

    def to_dict(self) -> dict[str, Any]:
        return {**self._asdict(), "findings": [finding._asdict() for finding in self.findings]}


class _Memo(NamedTuple):
    key: str  # of the settings and the file list; either can change any link's meaning
    results: dict[str, _Result]
    aliases: dict[str, tuple[str, ...]]


class Checker:
    def __init__(self, cache: IndexCache | None) -> None:
        self._cache = cache
        self._memo: _Memo | None = None

    def check(self, snapshot: Snapshot, policy: Policy, wanted: Callable[[str], bool]) -> Report:
        results = self._results(snapshot, policy)
        paths = [path for path in results if wanted(path)]
        findings = [Finding(*row) for path in paths for row in results[path][2]]
        if checks := _checks(policy, cacheable=False):
            for path in paths:
                findings += _run(checks, snapshot, policy, path)[0]
        findings += [
            finding
            for finding in _with_severities(vault_findings(snapshot), policy)
            if finding.rule == "pending-journal"
            or (wanted(finding.path) and not policy.is_exempt(finding.path))
        ]
        return Report(
            notes=sum(is_note(path) and wanted(path) for path in snapshot.files),
            links=sum(results[path][1] for path in paths),
            findings=sorted(findings, key=lambda finding: finding.position),
        )

    def _results(self, snapshot: Snapshot, policy: Policy) -> dict[str, _Result]:
        listed = "\0".join([policy.fingerprint, *snapshot.files, "", *sorted(snapshot.unreadable)])
        key = digest_of(listed.encode(errors="surrogatepass"))
        memo = self._memo or self._load()
        if memo is None or memo.key != key:
            memo = _Memo(key, {}, {})
        old = memo.results
        changed = {
            p for p, digest in snapshot.digests.items() if p not in old or old[p][0] != digest
        }
        aliases = dict(memo.aliases)
        for path in changed:
            aliases.pop(path, None)
            if (note := snapshot.note(path)) and note.aliases:
                aliases[path] = note.aliases
        snapshot.known_aliases = aliases
        stale = changed | {UNSTABLE} | ({ALIASES} if aliases != memo.aliases else set())

        checks = _checks(policy, cacheable=True)
        results: dict[str, _Result] = {}
        for path, digest in snapshot.digests.items():
            if path in changed or not stale.isdisjoint(old[path][3]):
                findings, links, looked_at = _run(checks, snapshot, policy, path)
                results[path] = (digest, links, [tuple(row) for row in findings], looked_at)
            else:
                results[path] = old[path]
        self._memo = _Memo(key, results, aliases)
        if changed and self._cache:
            self._cache.save(_GROUP, {"memo": tuple(self._memo)})
        return results

    def _load(self) -> _Memo | None:
        stored = self._cache and self._cache.load(_GROUP).get("memo")
        return _Memo(*stored) if stored else None


def _checks(policy: Policy, *, cacheable: bool) -> dict[Check, str]:
    return {
        rule.check: rule.name
        for rule in policy.rules.values()
        if rule.check and rule.cacheable == cacheable and policy.severities.get(rule.name) != "off"
    }


def _run(
    checks: dict[Check, str], snapshot: Snapshot, policy: Policy, path: str
) -> tuple[list[Finding], int, set[str]]:
    note = snapshot.note(path)
    assert note is not None
    context = NoteContext(snapshot, policy, path, note)
    findings: list[Finding] = []
    if not policy.is_exempt(path) and not (context.doc_type and context.doc_type.inert):
        for check, name in checks.items():
            try:
                for finding in check(context):
                    if not isinstance(finding, Finding):
                        raise TypeError("a rule must yield `context.finding(...)`")
                    findings.append(finding)
            except Exception as error:
                raise PluginError(
                    f'the rule "{name}" from {check.__module__} failed on {path}: {error!r}; '
                    f'fix its plugin, or set {name} = "off" under [severity]'
                ) from error
    if findings:
        silenced = set(note.silenced)
        findings = [
            finding
            for finding in _with_severities(findings, policy)
            if silenced.isdisjoint(((finding.line, "*"), (finding.line, finding.rule)))
        ]
    return findings, len(note.links), context.looked_at


def _with_severities(findings: Iterable[Finding], policy: Policy) -> Iterator[Finding]:
    for finding in findings:
        setting = policy.severities.get(finding.rule)
        rule = policy.rules.get(finding.rule)
        # A finding that its rule softened, as in outside text, is not hardened again.
        softened = rule is not None and rule.severity == "error" != finding.severity
        if setting == "warning" or (setting == "error" and not softened):
            yield finding._replace(severity="warning" if setting == "warning" else "error")
        elif setting != "off":
            yield finding


# A commit that is still running drops its journal well within this time.
_COMMIT_SECONDS = 0.5


def vault_findings(snapshot: Snapshot) -> Iterator[Finding]:
    for path, reason in snapshot.unreadable.items():
        hint = "nothing in it was checked"
        yield Finding("unreadable-file", "error", path, 1, 1, f"cannot be read: {reason}", hint)
    if _is_abandoned(snapshot.root / JOURNAL):
        message = "a change to several files was interrupted, and its journal is pending"
        hint = "run `vault-tools recover`; any other write finishes it too"
        yield Finding("pending-journal", "warning", JOURNAL, 1, 1, message, hint)
    conflicts = snapshot.root / CONFLICTS
    for folder, _, names in os.walk(conflicts):
        for name in names:
            path = Path(folder, name).relative_to(conflicts).as_posix()
            message = "it changed after a write was interrupted, so that write was not applied"
            hint = f"merge what you need from {CONFLICTS}/{path}, then delete that copy"
            yield Finding("recovery-conflict", "warning", path, 1, 1, message, hint)


def _is_abandoned(journal: Path) -> bool:
    """Asked without the lock, since a check writes nothing."""
    try:
        first = journal.read_bytes()
        deadline = time.monotonic() + _COMMIT_SECONDS
        while time.monotonic() < deadline:
            time.sleep(0.02)
            if journal.read_bytes() != first:
                return False
    except OSError:
        return False
    return True
