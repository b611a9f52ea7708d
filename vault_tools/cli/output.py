"""Printing: data to standard output, and everything else to standard error."""

import json
import os
import re
import sys
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

from vault_tools.core.findings import Finding

if TYPE_CHECKING:
    from rich.progress import Progress

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COLOURS = {"error": "red", "warning": "yellow"}


def printable(text: str) -> str:
    """Text from a note must not steer the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def styled(text: str, colour: str) -> str:
    wanted = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return click.style(text, fg=colour, bold=True) if wanted else text


def print_json(value: object, *, indent: int | None = 2) -> None:
    click.echo(json.dumps(value, ensure_ascii=False, indent=indent, default=str))


def print_lines(lines: Iterable[str]) -> None:
    if text := "".join(printable(line) + "\n" for line in lines):
        click.echo(text, nl=False)


def print_text(text: str) -> None:
    """A note's text or a diff: exact in a pipe, and harmless on a terminal."""
    shown = printable(text.replace("\r\n", "\n")) if sys.stdout.isatty() else text
    sys.stdout.write(shown if not shown or shown.endswith("\n") else shown + "\n")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned on a terminal; in a pipe, one tab-separated line a row and no header."""
    cells = [[printable(" ".join(str(cell).split())) for cell in row] for row in rows]
    if not sys.stdout.isatty():
        return print_lines("\t".join(row) for row in cells)
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*header, box=None, pad_edge=False)
    for row in cells:
        table.add_row(*map(Text, row))
    return Console().print(table)


def format_finding(finding: Finding) -> str:
    label = f" {finding.severity} {finding.rule}:"
    one_line = finding._replace(
        path=finding.path.replace("\n", "\\n"), message=finding.message.replace("\n", "\\n")
    )
    coloured = f" {styled(finding.severity, _COLOURS[finding.severity])} {finding.rule}:"
    return printable(str(one_line)).replace(label, coloured, 1)


class ScanProgress:
    """Appears once a scan has run for half a second, so a quick one never loads rich."""

    def __init__(self) -> None:
        self._started: float | None = None
        self._bar: Progress | None = None

    def __call__(self, done: int, total: int) -> None:
        self._started = self._started or time.monotonic()
        if self._bar is None and done < total and time.monotonic() - self._started > 0.5:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(console=Console(stderr=True), transient=True)
            self._bar.add_task("Reading notes", total=total)
            self._bar.start()
            click.get_current_context().call_on_close(self._bar.stop)
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done)
        if done >= total:
            if self._bar:
                self._bar.stop()
            self._started = self._bar = None
