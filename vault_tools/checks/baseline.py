"""The findings that an old vault has accepted, and how they follow a move or its undoing."""

import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from vault_tools.checks.engine import Report, findings_of, vault_findings
from vault_tools.checks.matching import Identity, Moves, composed, match
from vault_tools.checks.rule import Policy
from vault_tools.checks.trail import FULL_HISTORY, history, likely_moves, since_written
from vault_tools.core.errors import DocumentIOError, VaultError, os_reason, warn
from vault_tools.core.paths import BASELINE_FILE, is_hidden, name_of
from vault_tools.index.index import Index
from vault_tools.index.overlay import Overlay
from vault_tools.index.view import View
from vault_tools.storage.atomic import write_output
from vault_tools.storage.changes import Change, Step
from vault_tools.storage.files import decode, digest_of, read_bytes
from vault_tools.storage.git import Git, GitError, repository_of

_KEYS = ("rule", "path", "message")


def format_baseline(accepted: Counter[Identity]) -> str:
    """The file's text, which counts the findings by rule, path and message."""
    rows = [
        {**dict(zip(_KEYS, identity, strict=True)), "count": count}
        for identity, count in sorted(accepted.items())
    ]
    return json.dumps({"version": 1, "findings": rows}, indent=1) + "\n"


def parse_baseline(data: bytes, file: object) -> Counter[Identity]:
    def refusal(why: object) -> VaultError:
        return VaultError(f"cannot use {file}: {why}; mend it, or make one with --write-baseline")

    try:
        values = json.loads(decode(data)[0])
    except json.JSONDecodeError as error:
        raise refusal(_json_fault(error)) from None
    except (DocumentIOError, ValueError, RecursionError) as error:
        raise refusal(error) from None
    rows = values.get("findings") if isinstance(values, dict) else None
    if not isinstance(rows, list):
        raise refusal('it is not a baseline, as it has no list of "findings"')
    accepted: Counter[Identity] = Counter()
    for number, row in enumerate(rows, 1):
        try:
            rule, path, message = (row[key] + "" for key in _KEYS)
            accepted[rule, path, message] += int(row["count"])
        except (KeyError, TypeError, ValueError, OverflowError):
            raise refusal(f"entry {number} needs a rule, a path, a message and a count") from None
    return +accepted


def _json_fault(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    # Python points at the bracket or at the comma, by its version.
    if (before.endswith(",") and after.startswith(("]", "}"))) or "trailing comma" in error.msg:
        line = error.lineno if after.startswith(",") else before.count("\n") + 1
        return f"line {line} has a comma before a closing bracket"
    if after.startswith("<<<<<<<"):
        return f"line {error.lineno} starts a merge conflict"
    return f"line {error.lineno} is not valid JSON ({error.msg})"


def write_baseline(report: Report, file: Path) -> None:
    write_output(file, format_baseline(Counter(finding.identity for finding in report.findings)))


def moves_since(file: Path, root: Path, accepted: Counter[Identity]) -> tuple[Moves, str | None]:
    """What git shows since a baseline was made, and why there may have been more."""
    if repository_of(root) is None:
        return Moves(), None
    try:
        git = Git(root)
        steps = history(git, *since_written(git, file))
        moves = likely_moves(git, steps)
    except GitError as error:
        return Moves(), str(error)
    # Git never saw the place that our `move` recorded if the note left it before a commit.
    seen = {composed(each.old) for step in steps for each in step if each.old}
    arrivals: dict[str, set[str]] = {}
    for _, new in moves:
        arrivals.setdefault(composed(name_of(new)), set()).add(new)
    for path in {path for _, path, _ in accepted if composed(path) not in seen}:
        namesakes = arrivals.get(composed(name_of(path)), ())
        if len(namesakes) == 1 and not os.path.lexists(root / path):
            moves += [(path, new) for new in namesakes]
    return Moves(moves), f"the clone is shallow; {FULL_HISTORY}" if git.is_shallow else None


def apply_baseline(report: Report, whole: Report, file: Path, root: Path, prune: bool) -> Report:
    """`report` may be a part of `whole`, which alone can tell what is no longer needed."""
    try:
        accepted = parse_baseline(file.read_bytes(), file)
    except OSError as error:
        reason = os_reason(error)
        raise VaultError(f"cannot use {file}: {reason}; make one with --write-baseline") from None
    found = match(accepted, whole.findings, Moves())
    if found.new and accepted:
        moves, obstacle = moves_since(file, root, accepted)
        found = match(accepted, whole.findings, moves)
        if obstacle and found.new and found.unneeded:
            problem = f"entries of {file} may belong to notes that moved, but {obstacle}"
            if prune:
                raise VaultError(f"not pruned: {problem}")
            warn(problem)
    if prune and found.kept != accepted:
        write_output(file, format_baseline(found.kept))
    excused = set(whole.findings).difference(found.new)
    rest = report.narrowed([finding for finding in report.findings if finding not in excused])
    counts = {
        "accepted": len(report.findings) - len(rest.findings),
        "pruned" if prune else "unneeded": found.unneeded.total(),
    }
    return rest._replace(baseline=counts)


class BaselineUpdater:
    """Rewrites the baseline for a move. Make it before taking the vault's lock: it asks git."""

    def __init__(self, root: Path, *, quiet: bool) -> None:
        """Under a scope it is `quiet`. A baseline that cannot be used stops no move."""
        self._file = root / BASELINE_FILE
        self._quiet = quiet
        # Moves by git or Obsidian, of notes that it still has in their old places.
        self._unrecorded: list[tuple[str, str]] = []
        if read := self._read():
            absent = {composed(path) for _, path, _ in read[1] if not os.path.lexists(root / path)}
            moves = moves_since(self._file, root, read[1])[0].paths if absent else {}
            self._unrecorded = [(old, new) for old in moves.keys() & absent for new in moves[old]]

    def _read(self) -> tuple[bytes, Counter[Identity]] | None:
        if self._file.is_symlink() or not self._file.exists():
            return None
        try:
            data = read_bytes(self._file, limit=None)
            return data, parse_baseline(data, BASELINE_FILE)
        except (OSError, VaultError) as error:
            if not self._quiet:
                reason = os_reason(error) if isinstance(error, OSError) else error
                warn(f"{BASELINE_FILE} does not follow this move: {reason}")
            self._quiet = True
            return None

    def following(
        self, steps: Sequence[Step], moved: Mapping[str, str], index: Index, policy: Policy
    ) -> list[Step]:
        """The change that goes with these steps, if any. `index` must be fresh, and locked."""
        moved = {old: new for old, new in moved.items() if not (is_hidden(old) or is_hidden(new))}
        if not moved or (read := self._read()) is None:
            return []
        data, accepted = read
        now = {composed(old): new for old, new in moved.items()}
        onward = ((old, now[at]) for old, at in self._unrecorded if at in now)
        moves = Moves([*now.items(), *onward])
        contents = {
            moved.get(step.path, step.path): step.content
            for step in steps
            if isinstance(step, Change) and step.content is not None
        }
        after = View(Overlay(index, contents, moved=moved))

        def place(path: str) -> str:
            return moves.paths.get(composed(path), [composed(path)])[0]

        # The messages are those of a check of the vault as it will be, so none is guessed.
        places = {*map(composed, contents), *(new for ends in moves.paths.values() for new in ends)}
        places.update(place(path) for _, path, text in accepted if moves.may_reword(composed(text)))
        touched = Counter({entry: n for entry, n in accepted.items() if place(entry[1]) in places})
        wanted = {place(path) for _, path, _ in touched}
        notes = [path for path in after.files if composed(path) in wanted]
        findings = findings_of(after, policy, notes) + vault_findings(after, policy)
        found = match(touched, findings, moves)
        carried = accepted - touched + found.kept
        for (rule, path, message), count in found.unneeded.items():
            carried[rule, place(path), message] += count
        if carried == accepted:
            return []
        text = format_baseline(carried).replace("\n", "\r\n" if b"\r\n" in data else "\n")
        return [Change(BASELINE_FILE, digest_of(data), text.encode())]
