"""What a watcher announces, and how two lists of findings differ."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from vault_tools.core.findings import Finding


class WatchEvent(NamedTuple):
    """`finding` and `resolved` carry a finding, `notice` a message, and `ready` nothing."""

    event: Literal["finding", "resolved", "ready", "notice"]
    finding: Finding | None = None
    message: str | None = None

    def to_dict(self) -> dict[str, Any]:
        if self.finding:
            return {"event": self.event, **self.finding._asdict()}
        return {"event": self.event} | ({"message": self.message} if self.message else {})


def differences(old: list[Finding], new: list[Finding]) -> list[WatchEvent]:
    """A finding that only moved to another line is no difference."""
    if old == new:
        return []
    return [
        *(WatchEvent("resolved", finding) for finding in _surplus(old, new)),
        *(WatchEvent("finding", finding) for finding in _surplus(new, old)),
    ]


def _surplus(findings: Iterable[Finding], others: Iterable[Finding]) -> Iterator[Finding]:
    counterparts = _grouped(others)
    for key, group in _grouped(findings).items():
        matches = counterparts.get(key, [])
        if (extra := len(group) - len(matches)) > 0:
            # Of several that read alike, those that kept their place are not the ones meant.
            stayed = {finding.position for finding in matches}
            yield from [finding for finding in group if finding.position not in stayed][-extra:]


def _grouped(findings: Iterable[Finding]) -> dict[object, list[Finding]]:
    groups: dict[object, list[Finding]] = defaultdict(list)
    for finding in findings:
        groups[finding.identity, finding.severity].append(finding)
    return groups
