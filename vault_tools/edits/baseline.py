"""Carries the vault's own baseline along with a move, or with the undoing of one."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from vault_tools.checks.baseline import format_baseline, moves_since, parse_baseline
from vault_tools.checks.engine import findings_of, vault_findings
from vault_tools.checks.matching import Identity, Moves, composed, match
from vault_tools.checks.rule import Policy
from vault_tools.core.errors import VaultError, os_reason, warn
from vault_tools.core.paths import BASELINE_FILE, is_hidden
from vault_tools.index.index import Index
from vault_tools.index.overlay import Overlay
from vault_tools.index.view import View
from vault_tools.storage.changes import Change, Step
from vault_tools.storage.files import digest_of, read_bytes


class BaselineUpdater:
    """Rewrites the baseline for a move. Make it before taking the vault's lock: it asks git."""

    def __init__(self, root: Path, *, quiet: bool) -> None:
        """Under a scope it is `quiet`. A baseline that cannot be used stops no move."""
        self._file = root / BASELINE_FILE
        self._quiet = quiet
        self._unrecorded = Moves()  # by git or Obsidian, of notes that it still has in old places
        if read := self._read():
            absent = {path for _, path, _ in read[1] if not os.path.lexists(root / path)}
            if absent:
                moves = moves_since(self._file, root, read[1])[0].paths
                gone = moves.keys() & map(composed, absent)
                self._unrecorded = Moves((old, new) for old in gone for new in moves[old])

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
        earlier = self._unrecorded.paths.items()
        moves = Moves(
            [*now.items(), *((old, now[at]) for old, ends in earlier for at in ends if at in now)]
        )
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
