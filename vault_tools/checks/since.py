"""The findings that a commit did not have. Both sides are judged by the present settings."""

import hashlib
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from vault_tools.checks.engine import Checker, findings_of, vault_findings
from vault_tools.checks.matching import Moves, match
from vault_tools.checks.rule import Policy
from vault_tools.checks.trail import FULL_HISTORY, fetch_changes, history, likely_moves, uncommitted
from vault_tools.core.findings import Finding
from vault_tools.core.paths import is_hidden, is_scanned
from vault_tools.index.index import Index
from vault_tools.index.overlay import Overlay
from vault_tools.index.view import View
from vault_tools.links.resolver import Resolver
from vault_tools.storage.changes import Delta
from vault_tools.storage.git import Git, GitError

# They are about this machine's state folder, which no commit holds.
_NEVER_COMMITTED = ("pending-journal", "recovery-conflict")
_REGULAR_FILE = "100"  # how git's mode starts


def new_since(
    revision: str,
    findings: list[Finding],
    view: View,
    checker: Checker,
    policy: Policy,
    view_of: Callable[[Index], View],
) -> list[Finding]:
    """Call it under the view's lock. `policy` is the one that gave the findings."""
    git = Git(view.root)
    commit = _commit_named(git, revision)
    if commit is None or not findings:
        return findings
    if git.is_partial:
        fetch_changes(git, commit)
    of_files = vault_findings(view, checker.policy)
    unwatched = _unwatched(git)
    if absent := {p: unwatched[p] for p in unwatched.keys() - view.index.signatures.keys()}:
        sources = sorted({finding.path for finding in findings})
        view = view_of(_with_absent(git, view, absent, sources))
        known = {finding.position[:3] for finding in findings}
        again = [*findings_of(view, policy, sources), *of_files]
        findings = [finding for finding in again if finding.position[:3] in known]
    delta, contents, moves = _changes(git, commit, view.index, unwatched.keys() - absent.keys())
    past = view_of(Overlay(view.index, contents, delta.added))
    templates = (f.path for f in findings if checker.policy.passes_over(f.path))
    affected = checker.may_differ(view, delta).union(templates)
    doubtful = [f for f in findings if f.path in affected or f in of_files]
    places = {finding.path for finding in doubtful}
    origins = {old for old, new in moves if new in places}
    earlier = [
        *findings_of(past, policy, sorted(places | origins)),
        *(f for f in vault_findings(past, checker.policy) if f.rule not in _NEVER_COMMITTED),
    ]
    # Of several findings that read alike, those on a line that was there are the old ones.
    old_lines = set(_lines_of(past, [f for f in earlier if f.path in contents]).values())
    lines = _lines_of(view, [f for f in doubtful if f.path in delta.paths])
    doubtful.sort(key=lambda finding: lines.get(finding) not in old_lines)
    return match(Counter(finding.identity for finding in earlier), doubtful, Moves(moves)).new


def _commit_named(git: Git, revision: str) -> str | None:
    """None before the first commit, when everything is new."""
    if not isinstance(revision, str) or not revision.strip():
        raise GitError(f"{revision!r:.60} names no commit; give one such as HEAD or origin/main")
    commit = git.commit_id(revision.strip())
    if commit or revision == "HEAD":
        return commit
    if git.is_shallow:
        raise GitError(f'this shallow clone has no commit "{revision}"; {FULL_HISTORY}')
    raise GitError(
        f'git knows no commit "{revision}"; fetch it, or name one that `git log --all` shows'
    )


def _unwatched(git: Git) -> dict[str, str]:
    """The blob of each file that git does not look at: outside a sparse checkout, or as told."""
    entries = (entry.partition("\t") for entry in git.names("ls-files", "-z", "-v", "--stage"))
    return {
        path: facts.split()[2]
        for facts, _, path in entries
        if facts[0] in "Ss" or (facts[0] == "h" and (git.folder / path).exists())
        if facts[2:].startswith(_REGULAR_FILE) and not is_hidden(path)
    }


def _with_absent(git: Git, view: View, blobs: dict[str, str], sources: list[str]) -> Index:
    """With what a sparse checkout left out. It is empty unless a source links to a part of it."""
    names = Resolver(sorted(blobs))
    notes = filter(None, map(view.note, sources))
    links = (link for note in notes for link in note.links + note.references if link.fragment)
    wanted = {blobs[path]: path for link in links for path in names.named_like(link.path)}
    git.fetch(wanted)
    data = git.contents(wanted)
    return Overlay(view.index, {path: data.get(blob, b"") for path, blob in blobs.items()})


def _changes(
    git: Git, commit: str, index: Index, unwatched: set[str]
) -> tuple[Delta, dict[str, bytes], list[tuple[str, str]]]:
    """With the old bytes of what changed or went, and the moves."""
    files, blobs, linked = index.signatures.keys(), {}, set()
    for entry in git.names("ls-tree", "-r", "-z", commit):
        facts, _, path = entry.partition("\t")
        if not facts.startswith(_REGULAR_FILE):
            linked.add(path)
        elif not is_hidden(path):
            blobs[path] = facts.rpartition(" ")[2]
    removed = blobs.keys() - files
    # Git has no past for what it ignores, or what is behind a symlink or in a submodule.
    behind = tuple(f"{path}/" for path in linked)
    present = files | index.unreadable.keys()
    added = {path for path in present - blobs.keys() if not f"{path}/".startswith(behind)}
    if added:
        added -= set(git.names("ls-files", "-z", "--others", "--ignored", "--exclude-standard"))
        if not (added or blobs):
            raise GitError(f"git ignores the vault at {git.folder}; commit it, or use a baseline")
    differences = uncommitted(git, commit)
    touched = ({each.old for each in differences if each.old} | unwatched) & blobs.keys() & files
    changed = {path for path in touched if is_scanned(path) and _differs(index, path, blobs[path])}
    for path, real in index.real_paths.items():
        if real in changed and path not in added:
            blobs[path] = blobs[real]
            changed.add(path)
    data = git.contents({blobs[path]: path for path in changed | removed if is_scanned(path)})
    contents = {path: data.get(blobs[path], b"") for path in changed | removed}
    # One difference misses a note that was moved and then rewritten, which the commits show.
    moves = likely_moves(git, [differences])
    if (added or removed) and git.commit_id("HEAD") != commit:
        moves += likely_moves(git, history(git, f"^{commit}"))
    return Delta(frozenset(added), frozenset(changed), frozenset(removed)), contents, moves


def _differs(index: Index, path: str, blob: str) -> bool:
    """Git lists every file whose times are new to it, as all are in a copied repository."""
    with suppress(OSError):
        data = index.read(path)
        kind = "sha1" if len(blob) == 40 else "sha256"
        digest = hashlib.new(kind, b"blob %d\0%b" % (len(data), data), usedforsecurity=False)
        return digest.hexdigest() != blob
    return True


def _lines_of(view: View, findings: list[Finding]) -> dict[Finding, str]:
    paths = {finding.path for finding in findings}
    lines = {path: (view.read(path) or [""])[0].split("\n") for path in paths}
    return {f: "".join(lines[f.path][f.line - 1 : f.line]).strip() for f in findings}
