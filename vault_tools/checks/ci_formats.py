"""Findings in the forms that CI systems read. Their paths start from the repository's root."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from vault_tools.checks.rule import Rule
from vault_tools.core.findings import Finding
from vault_tools.storage.files import digest_of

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
