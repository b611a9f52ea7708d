"""What a check has to say about one place in a vault."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

Severity = Literal["error", "warning"]


class Finding(NamedTuple):
    """One error or warning from a check, with its place and perhaps a `hint` on how to mend it.

    `path` is from the vault's root. Lines and columns count characters from 1.
    """

    rule: str
    severity: Severity
    path: str
    line: int
    column: int
    message: str
    hint: str | None = None

    @property
    def identity(self) -> tuple[str, str, str]:
        """The rule, path and message, which stay the same when lines shift."""
        return self.rule, self.path, self.message

    @property
    def position(self) -> tuple[str, int, int, str]:
        """The key by which findings sort: path, line, column and rule."""
        return self.path, self.line, self.column, self.rule

    def __str__(self) -> str:
        head = f"{self.path}:{self.line}:{self.column}: {self.severity} {self.rule}: {self.message}"
        return f"{head}\n  {self.hint}" if self.hint else head


def beyond(known: Counter[tuple[str, str, str]], findings: Iterable[Finding]) -> Iterator[Finding]:
    """Those past the known count of their identity."""
    left = known.copy()
    for finding in findings:
        left[finding.identity] -= 1
        if left[finding.identity] < 0:
            yield finding
