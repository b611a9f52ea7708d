"""Findings for CI and for an overview: annotations, SARIF and counts."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import quote

from vault_tools.checks.link_rules import NO_FILE, from_root
from vault_tools.checks.rule import Rule
from vault_tools.core.findings import Finding
from vault_tools.core.paths import fold, folder_of, without_md
from vault_tools.storage.files import digest_of
from vault_tools.storage.git import repository_of

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def repository_prefix(root: Path) -> str:
    """The vault's folder within its repository, or else within the working folder."""
    base = repository_of(root) or Path(os.path.realpath(os.getcwd()))
    inside = root != base and root.is_relative_to(base)
    return root.relative_to(base).as_posix() + "/" if inside else ""


def _text(finding: Finding) -> str:
    return f"{finding.message}\n{finding.hint}" if finding.hint else finding.message


def github_annotation(finding: Finding, prefix: str) -> str:
    file = (prefix + finding.path).translate(_IN_PROPERTY)
    title = finding.rule.translate(_IN_PROPERTY)
    place = f"file={file},line={finding.line},col={finding.column},title={title}"
    # GitHub annotates ten findings, and its log shows only the message of each.
    text = f"{prefix}{finding.path}:{finding.line}: {_text(finding)}"
    return f"::{finding.severity} {place}::{text.translate(_IN_MESSAGE)}"


def _message(text: str) -> dict[str, str]:
    """In SARIF, single braces are a placeholder."""
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def sarif(
    findings: Sequence[Finding], rules: Iterable[Rule], prefix: str, version: str
) -> dict[str, Any]:
    descriptors = [
        {
            "id": rule.name,
            "shortDescription": _message(rule.summary),
            "fullDescription": _message(rule.explanation or rule.summary),
            "help": _message(rule.explanation or rule.summary),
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
                "message": _message(_text(finding)),
                "locations": [{"physicalLocation": place}],
                "partialFingerprints": {"vaultToolsFinding/v1": identity[:32]},
            }
        )
    driver = {"name": "vault-tools", "version": version, "rules": descriptors}
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}


def statistics(findings: Sequence[Finding], root: Path) -> dict[str, dict[str, int]]:
    """Counts, the largest first. The vault's root is the folder `.`."""
    targets = [
        from_root(finding.message[len(NO_FILE) : -1], finding.path)
        for finding in findings
        if finding.message.startswith(NO_FILE) and finding.message.endswith('"')
    ]

    @cache
    def absent(folder: str) -> str:
        """All that is missing below one absent folder counts for that folder."""
        above = accumulate(folder.split("/"), "{}/{}".format)
        return next((each for each in above if not os.path.isdir(root / each)), folder)

    groups = {
        "rule": [finding.rule for finding in findings],
        "target": targets,
        "target_folder": [absent(folder) for folder in map(folder_of, targets) if folder],
        "folder": [folder_of(finding.path) or "." for finding in findings],
    }
    return {name: _ranked(keys) for name, keys in groups.items()}


def _ranked(keys: Iterable[str]) -> dict[str, int]:
    """Spellings that lead to the same file count together."""
    first: dict[str, str] = {}
    counts = Counter(first.setdefault(without_md(fold(key)), key) for key in keys)
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
