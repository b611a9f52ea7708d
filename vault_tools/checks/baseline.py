"""Findings that an old vault has accepted, so that only new ones fail."""

import json
from collections import Counter
from pathlib import Path

from vault_tools.checks.engine import Report
from vault_tools.core.errors import DocumentIOError, VaultError, os_reason
from vault_tools.core.findings import beyond
from vault_tools.storage.atomic import write_output
from vault_tools.storage.files import decode

_KEYS = ("rule", "path", "message")


def write_baseline(report: Report, file: Path) -> None:
    counts = Counter(finding.identity for finding in report.findings)
    rows = [
        {**dict(zip(_KEYS, identity, strict=True)), "count": count}
        for identity, count in sorted(counts.items())
    ]
    write_output(file, json.dumps({"version": 1, "findings": rows}, indent=1) + "\n")


def apply_baseline(report: Report, file: Path) -> Report:
    """Findings are matched by rule, path and message, and counted, so lines may shift."""
    try:
        rows = json.loads(decode(file.read_bytes())[0])["findings"]
        accepted = Counter({tuple(row[key] for key in _KEYS): int(row["count"]) for row in rows})
    except (OSError, ValueError, KeyError, TypeError, DocumentIOError) as error:
        reason = os_reason(error) if isinstance(error, OSError) else "it is not a baseline"
        raise VaultError(f"cannot use {file}: {reason}; make one with --write-baseline") from None
    return report._replace(findings=list(beyond(accepted, report.findings)))
