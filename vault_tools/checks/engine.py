"""Runs the rules, again only for the notes that a change can have affected."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from vault_tools.checks.name_rules import name_findings
from vault_tools.checks.rule import FILES, TITLES, UNSTABLE, Check, NoteContext, Policy, traces_of
from vault_tools.core.errors import DocumentIOError, PluginError
from vault_tools.core.findings import Finding
from vault_tools.core.paths import is_note, name_of
from vault_tools.index.index import Index, SortedPaths
from vault_tools.index.scans import ScanCheck
from vault_tools.index.view import Multimap, View
from vault_tools.markdown.note import Note
from vault_tools.storage.changes import Delta
from vault_tools.storage.journal import CONFLICTS, JOURNAL
from vault_tools.storage.state import hold

# digest, number of links, findings, and what else those depend on
_Result = tuple[str, int, tuple[tuple[Any, ...], ...], tuple[str, ...]]
_GROUP = "checks"
_LOCK_SECONDS = 0.05  # Another check may hold the lock for an instant.


class Report(NamedTuple):
    """The `findings` of a check, and how many `notes` and `links` it covered.

    `passed_over` counts the unchecked files by reason. `baseline` counts the findings that a
    baseline "accepted", and its entries that are "unneeded" or were "pruned".
    """

    notes: int
    links: int
    findings: list[Finding]
    passed_over: Mapping[str, int] = {}
    baseline: Mapping[str, int] = {}

    def narrowed(self, findings: Iterable[Finding]) -> "Report":
        """The same report with these findings instead, sorted by position."""
        return self._replace(findings=sorted(findings, key=lambda finding: finding.position))

    @property
    def errors(self) -> list[Finding]:
        """The findings that fail a check."""
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def warnings(self) -> list[Finding]:
        """The findings that fail only a strict check."""
        return [finding for finding in self.findings if finding.severity == "warning"]

    def passed(self, *, strict: bool = False) -> bool:
        """Whether there is no error, or with `strict`, no finding at all."""
        return not (self.findings if strict else self.errors)

    def to_dict(self) -> dict[str, Any]:
        """The report as `check --format json` prints it."""
        findings = [finding._asdict() for finding in self.findings]
        filled = {name: value for name, value in self._asdict().items() if value != {}}
        return filled | {"findings": findings}


class _KeptFindings:
    """Each note's findings under some of the rules, and which of those are out of date."""

    def __init__(self, policy: Policy, *, cacheable: bool) -> None:
        active = (r for r in policy.rules.values() if policy.severities.get(r.name) != "off")
        rules = [rule for rule in active if rule.cacheable == cacheable]
        self.checks = {rule.check: rule.name for rule in rules if rule.check}
        self.results: dict[str, _Result] = {}
        self.findings: dict[str, list[Finding]] = {}  # of the notes that have any
        self.links = 0
        self.stale: set[str] = set()
        self._policy = policy
        self._needs_all = cacheable and any(rule.check and rule.uses_file_list for rule in rules)
        self._dependents: Multimap | None = None

    def restore(self, results: dict[str, _Result], stale: Iterable[str]) -> None:
        self.results, self.stale = results, set(stale)
        self.links = sum(result[1] for result in results.values())
        rows = ((path, result[2]) for path, result in results.items() if result[2])
        self.findings = {path: [*map(Finding._make, found)] for path, found in rows}

    def affected_by(
        self, view: View, delta: Delta, *, new_titles: bool = False, faulty_only: bool = False
    ) -> set[str]:
        """With `faulty_only`, notes without findings may be left out, and so are not unpacked."""
        came_or_went = delta.added | delta.removed
        if came_or_went and self._needs_all:
            return self.results.keys() | delta.paths
        if self._dependents is None:
            self._dependents = Multimap()
            for path, result in self.results.items():
                self._dependents.put(path, result[3])
        inputs = {trace for path in delta.paths for trace in traces_of(view, path, came_or_went)}
        inputs.update([FILES] if came_or_went else [], [TITLES] if new_titles else [])
        dependents = (self._dependents.paths.get(each, ()) for each in inputs)
        affected = set(delta.paths).union(*dependents)
        if faulty_only:
            return affected | view.may_link_among(self.findings, came_or_went)
        return affected.union(*map(view.may_link_to, came_or_went))

    def settle(self, view: View, wanted: Callable[[str], bool] | None = None) -> bool:
        """True if any note was checked."""
        paths = sorted(filter(wanted, self.stale))
        for path in paths:
            digest = view.digest(path)
            findings, links, inputs = _run(self.checks, view, self._policy, path)
            self.links += links - self.results.pop(path, ("", 0))[1]
            self.findings.pop(path, None)
            if digest:
                self.results[path] = digest, links, tuple(map(tuple, findings)), inputs
            if findings:
                self.findings[path] = findings
            if self._dependents:
                self._dependents.put(path, inputs)
            if UNSTABLE not in inputs:
                self.stale.remove(path)
        return bool(paths)


class Checker:
    """Keeps a view's findings current as files change. Use it under the view's lock."""

    def __init__(self, view: View, policy: Policy) -> None:
        self.policy = policy
        self._kept = _KeptFindings(policy, cacheable=True)
        self._volatile = _KeptFindings(policy, cacheable=False)
        self._ledgers = [self._kept, self._volatile] if self._volatile.checks else [self._kept]
        self._files = set(view.files)
        self._notes = set(filter(is_note, self._files))
        # A scope's findings are not the whole vault's, so they stay out of the shared cache.
        self._cache = view.index.cache if view.is_whole else None
        self._is_saved = self._has_run = False
        digests = view.digests()
        self._volatile.stale = set(digests if self._volatile.checks else ())
        early: dict[str, _Result] = {}
        if view.is_whole:
            early, view.index.early_results = view.index.early_results, {}
        memo = self._cache and self._cache.load(_GROUP).get("memo")
        if memo and memo[0] == policy.fingerprint and not early:
            self._resume(view, digests, *memo[1:])
        else:
            self._kept.restore(early, digests.keys() - early.keys())
        if view.index.feed:  # What a change needs is built now, so that no later call is slow.
            self.apply(view, Delta())
            view.may_link_to("")

    def _resume(self, view: View, digests: dict[str, str], listed: str, *kept: Any) -> None:
        self._kept.restore(*kept)
        results = self._kept.results
        then = self._files if listed == "\0".join(view.files) else set(listed.split("\0"))
        added, removed = self._files - then, then - self._files
        changed = {p for p, result in results.items() if digests.get(p) != result[0]}
        changed |= digests.keys() - results.keys()
        delta = Delta(frozenset(added), frozenset(changed - added - removed), frozenset(removed))
        self._is_saved = not any(delta)
        if len(added) > len(then):
            self._kept.stale |= delta.paths | results.keys()
        elif any(delta):
            self._kept.stale |= self._kept.affected_by(view, delta, new_titles=any(delta[::2]))

    def apply(self, view: View, delta: Delta) -> None:
        self._files -= delta.removed
        self._files |= delta.added
        self._notes -= delta.removed
        self._notes.update(filter(is_note, delta.added))
        # A name is new or gone if no file that was there before has it now.
        new_titles = any(
            delta.added.issuperset(view.resolver.named_like(name, limit=len(delta.added) + 1))
            for name in set(map(name_of, delta.added | delta.removed))
        )
        for ledger in self._ledgers:
            ledger.stale |= ledger.affected_by(view, delta, new_titles=new_titles)

    def findings(
        self, view: View, wanted: Callable[[str], bool] | None = None
    ) -> dict[str, list[Finding]]:
        """Each note's findings. Uncacheable rules are not run again for unaffected notes."""
        self._is_saved &= not self._kept.settle(view)
        if not (view.index.feed and self._has_run):
            self.close()
        self._has_run = True
        self._volatile.settle(view, wanted)
        findings = dict(self._kept.findings)
        for path, more in self._volatile.findings.items():
            findings[path] = [*findings.get(path, ()), *more]
        return findings

    @property
    def is_lasting(self) -> bool:
        """Whether the last findings hold for as long as the files stay as they are."""
        return not (self._volatile.checks or self._kept.stale)

    def affected_by(self, view: View, delta: Delta) -> set[str]:
        return set[str]().union(*(ledger.affected_by(view, delta) for ledger in self._ledgers))

    def may_differ(self, view: View, delta: Delta) -> set[str]:
        """The notes whose findings may have been others before `delta`."""
        affected = self._kept.affected_by(view, delta, faulty_only=True)
        return affected | self._volatile.findings.keys()

    def report(
        self, view: View, wanted: Callable[[str], bool] | None, policy: Policy | None = None
    ) -> Report:
        """The report on the `wanted` notes. `vault_findings` has those of no note.

        A `policy` is the checker's own, or one that also checks some templates.
        """
        self._volatile.stale.update(self._volatile.results)
        by_note, results = self.findings(view, wanted), self._kept.results
        findings = [finding for path in filter(wanted, by_note) for finding in by_note[path]]
        notes, links = len(self._notes), self._kept.links
        if wanted:
            notes = sum(map(wanted, self._notes))
            links = sum(results[path][1] for path in filter(wanted, results))
        passed = {
            reason: [*filter(wanted, view.keyed(self.policy.reasons_to_pass_over, reason))]
            for reason in sorted(self.policy.exemptions)
        }
        if policy and policy is not self.policy:
            found = findings_of(view, policy, chain(*passed.values()))
            findings += (each for each in found if not _is_about_placeholder(view, each))
            passed = {why: [*filter(policy.passes_over, passed[why])] for why in passed}
        counts = {reason: len(paths) for reason, paths in passed.items() if paths}
        return Report(notes, links, findings, counts)

    def close(self) -> None:
        """Saves the results for the next process."""
        if self._cache and not self._is_saved:
            kept, listed = self._kept, "\0".join(sorted(self._files))
            memo = self.policy.fingerprint, listed, kept.results, kept.stale
            self._cache.save(_GROUP, {"memo": memo})
            self._is_saved = True


def _is_about_placeholder(view: View, finding: Finding) -> bool:
    """What a template fills in later is not yet a name or a value."""
    text = finding.message
    if finding.rule == "invalid-properties" and (read := view.read(finding.path)) and read[1]:
        text = read[0][: read[1].body_start]
    return "{{" in text or "<%" in text


def findings_of(view: View, policy: Policy, paths: Iterable[str]) -> list[Finding]:
    """Check a few notes, and keep nothing."""
    ledgers = [_KeptFindings(policy, cacheable=cacheable) for cacheable in (True, False)]
    checks = ledgers[0].checks | ledgers[1].checks
    return [finding for path in paths for finding in _run(checks, view, policy, path)[0]]


class _LooksFurther(BaseException):
    """Ends a rule that needs more than its own note. No rule's `except Exception` stops it."""


class _OwnPathOnly(set[str]):
    def add(self, item: str) -> None:
        if item not in self:
            raise _LooksFurther

    def update(self, *items: Iterable[str]) -> None:
        raise _LooksFurther


def scan_check(index: Index, files: list[str], policy: Policy) -> ScanCheck:
    """A check of each note as `index` first scans it. It gives up if a rule asks about another."""
    alone = Index(index.root, use_cache=False, scans=False)
    alone.catalog, alone.files = policy.catalog, SortedPaths(files)
    alone.signatures = dict.fromkeys(files)
    view, checks = View(alone), _KeptFindings(policy, cacheable=True).checks
    _ = view.resolver  # It needs only the names, and so serves `index` as well.
    index.tables |= alone.tables

    def check(path: str, digest: str, note: Note, text: str) -> _Result | None:
        alone.hold_only(path, digest, note)
        context = NoteContext(view, policy, path, note)
        context.text, context.looked_at = text, _OwnPathOnly([path])
        try:
            findings = _findings(checks, context)
        except (_LooksFurther, PluginError):
            return None
        links = 0 if context.doc_type and context.doc_type.inert else len(note.links)
        return digest, links, tuple(map(tuple, findings)), ()

    return check


def _run(
    checks: dict[Check, str], view: View, policy: Policy, path: str
) -> tuple[list[Finding], int, tuple[str, ...]]:
    """A note's findings, its number of links, and what else the findings depend on."""
    note = view.note(path)
    if note is None:
        return [], 0, ()
    context = NoteContext(view, policy, path, note)
    return _findings(checks, context), len(note.links), tuple(context.looked_at - {path})


def _findings(checks: dict[Check, str], context: NoteContext) -> list[Finding]:
    findings: list[Finding] = []
    if context.policy.passes_over(context.path) or (context.doc_type and context.doc_type.inert):
        return findings
    for check in checks:
        try:
            for finding in check(context):
                if not isinstance(finding, Finding):
                    raise TypeError("a rule must yield `context.finding(...)`")
                findings.append(finding)
        except Exception as error:
            raise PluginError(
                f'the rule "{checks[check]}" from {check.__module__} failed on {context.path}: '
                f'{error!r}; fix its plugin, or set {checks[check]} = "off" under [severity]'
            ) from error
    if not findings:
        return findings
    silenced = set(context.note.silenced)
    heard = (f for f in findings if silenced.isdisjoint(((f.line, "*"), (f.line, f.rule))))
    return [*_with_severities(heard, context.policy)]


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


def vault_findings(
    view: View, policy: Policy, wanted: Callable[[str], bool] | None = None
) -> list[Finding]:
    """The findings that belong to no scanned note, such as those on file names."""
    hint = "nothing in it was checked"
    unreadable = (
        Finding("unreadable-file", "error", path, 1, 1, f"cannot be read: {reason}", hint)
        for path, reason in view.unreadable.items()
    )

    def counts(finding: Finding) -> bool:
        if finding.rule == "recovery-conflict" and not view.shows(finding.path):
            return False
        is_wanted = (not wanted or wanted(finding.path)) and not policy.is_exempt(finding.path)
        return is_wanted or finding.rule == "pending-journal"

    found = chain(unreadable, name_findings(view), state_findings(view.root, policy))
    return [*_with_severities(filter(counts, found), policy)]


def state_findings(root: Path, policy: Policy) -> Iterator[Finding]:
    """They come from the state folder, which no listing covers."""
    hint = "run `vault-tools recover`; any other write finishes it too"
    messages = {marker: f"{work} was interrupted" for marker, work in policy.markers.items()}
    messages[JOURNAL] = "a change to several files was interrupted, and its journal is pending"
    for marker, message in messages.items():
        if _is_left_over(root / marker):
            yield Finding("pending-journal", "warning", marker, 1, 1, message, hint)
    message = "it changed after a write was interrupted, so that write was not applied"
    for folder, _, names in os.walk(root / CONFLICTS):
        for path in (Path(folder, name).relative_to(root / CONFLICTS).as_posix() for name in names):
            hint = f"merge what you need from {CONFLICTS}/{path}, then delete that copy"
            yield Finding("recovery-conflict", "warning", path, 1, 1, message, hint)


def _is_left_over(marker: Path) -> bool:
    """Whether a journal or marker stands while nobody holds the lock, as running work would."""
    if not marker.exists():
        return False
    try:
        with hold(marker.with_name("lock"), _LOCK_SECONDS) as is_outermost:
            return is_outermost and marker.exists()
    except DocumentIOError as error:
        return isinstance(error.__cause__, OSError)  # Not held: we may not write in this vault.
