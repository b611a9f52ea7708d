"""Findings as files for CI: annotations, SARIF, and the baseline of an old vault."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from vault_tools.checks.engine import Report
from vault_tools.checks.rule import Rule
from vault_tools.core.errors import DocumentIOError, VaultError, os_reason
from vault_tools.core.findings import Finding, beyond
from vault_tools.storage.atomic import write_output
from vault_tools.storage.files import decode, digest_of

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def repository_prefix(root: Path) -> str:
    """The vault's folder within its repository, or else within the working folder."""
    repository = next((f for f in (root, *root.parents) if (f / ".git").exists()), None)
    base = repository or Path(os.path.realpath(os.getcwd()))
    inside = root != base and root.is_relative_to(base)
    return root.relative_to(base).as_posix() + "/" if inside else ""


def _text(finding: Finding) -> str:
    return f"{finding.message}\n{finding.hint}" if finding.hint else finding.message


def github_annotation(finding: Finding, prefix: str) -> str:
    file = (prefix + finding.path).translate(_IN_PROPERTY)
    title = finding.rule.translate(_IN_PROPERTY)
    place = f"file={file},line={finding.line},col={finding.column},title={title}"
    return f"::{finding.severity} {place}::{_text(finding).translate(_IN_MESSAGE)}"


def sarif(
    findings: Sequence[Finding], rules: Iterable[Rule], prefix: str, version: str
) -> dict[str, Any]:
    descriptors = [
        {
            "id": rule.name,
            "shortDescription": {"text": rule.summary},
            "fullDescription": {"text": rule.explanation or rule.summary},
            "help": {"text": rule.explanation or rule.summary},
            "defaultConfiguration": {"level": rule.severity},
        }
        for rule in rules
    ]
    seen: Counter[tuple[str, str, str]] = Counter()
    results = []
    for finding in findings:
        seen[finding.identity] += 1
        identity = digest_of(ascii((finding.identity, seen[finding.identity])).encode())
        place = {
            "artifactLocation": {"uri": quote(prefix + finding.path, errors="surrogateescape")},
            "region": {"startLine": finding.line, "startColumn": finding.column},
        }
        results.append(
            {
                "ruleId": finding.rule,
                "level": finding.severity,
                "message": {"text": _text(finding)},
                "locations": [{"physicalLocation": place}],
                "partialFingerprints": {"vaultToolsFinding/v1": identity[:32]},
            }
        )
    driver = {"name": "vault-tools", "version": version, "rules": descriptors}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [
            {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
        ],
    }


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
