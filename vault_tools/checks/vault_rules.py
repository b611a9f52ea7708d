"""Findings that belong to no scanned note."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from vault_tools.core.findings import Finding
from vault_tools.index.snapshot import Snapshot
from vault_tools.storage.journal import CONFLICTS, JOURNAL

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
