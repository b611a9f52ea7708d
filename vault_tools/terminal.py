"""What commands share: their options, and printing. Only data goes to standard output."""

import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from vault_tools.core.errors import DocumentIOError, VaultError
from vault_tools.core.findings import Finding
from vault_tools.core.limits import MAX_NOTE_BYTES
from vault_tools.core.paths import STATE_FOLDER
from vault_tools.storage.files import decode
from vault_tools.vault.settings import VAULT_VARIABLE, default_root, marked_root
from vault_tools.vault.vault import Vault

if TYPE_CHECKING:
    from rich.progress import Progress

F = TypeVar("F", bound=Callable[..., Any])

HOME_VAULT = "MemoryVault"


def vault_option(command: F) -> F:
    """Give a click command the option `--vault`, passed as `root`, for `open_vault`."""
    text = (
        "The vault. Default: $VAULT_TOOLS_VAULT, else the nearest folder upward with "
        ".obsidian or vault-tools.toml, else the current folder."
    )
    path = click.Path(path_type=Path)
    return click.option("--vault", "root", type=path, metavar="DIR", help=text)(command)


def format_option(*formats: str) -> Callable[[F], F]:
    """A click option `--format`, passed as `output_format`: text or json, or else `formats`."""
    choices = formats or ("text", "json")
    return click.option(
        "--format",
        "output_format",
        type=click.Choice(choices, case_sensitive=False),
        default=choices[0],
        show_default=True,
        help="How to print the result.",
    )


def vault_command(function: Callable[..., None]) -> click.Command:
    """Make a click command whose last options are `--vault` and `--format`."""
    return format_option()(vault_option(click.command()(function)))


def open_vault(root: Path | None, **options: Any) -> Vault:
    """Open the vault that `vault_option` named, which must exist. `options` are `Vault`'s."""
    vault = Vault(root, progress=ScanProgress() if sys.stderr.isatty() else None, **options)
    vault.require_folder()
    # A cycle, which `main` freezes: the exit frees the index far sooner than Python would.
    kept: list[object] = [vault]
    kept.append(kept)
    return vault


def open_memory_vault(root: Path | None, *, start: bool = False, dry_run: bool = False) -> Vault:
    """As `open_vault`; but with no vault given or found, `~/MemoryVault` if that exists.

    With `start` it is used in any case: laid down if need be, and named on standard error.
    """
    if root or os.environ.get(VAULT_VARIABLE):
        return open_vault(root)
    here, home = default_root(), Path.home() / HOME_VAULT
    holds_memory = (here / STATE_FOLDER).is_dir() and (here / "users").is_dir()
    if marked_root(here) or holds_memory or not (start or home.is_dir()):
        return open_vault(here)
    is_new = not (home / ".obsidian").is_dir()
    if start:
        verb = "Using the" if not is_new else "Would make a" if dry_run else "Made a"
        if is_new and not dry_run:
            from vault_tools.vault.layout import initialise

            initialise(Vault(home))
        click.echo(printable(f"{verb} vault at {home}, as none was given or found."), err=True)
    return open_vault(home) if home.is_dir() else Vault(home)


def found_from_here(typed: str | Path, folder: Path) -> Path | None:
    """The full path of what the shell completed from the working folder, if it is in `folder`."""
    if not os.path.lexists(typed):
        return None
    full = Path(os.path.abspath(typed))
    # A symlink within the folder keeps its own name; one outside may lead in.
    paths = Path(os.path.realpath(full.parent), full.name), Path(os.path.realpath(full))
    return next((path for path in paths if path.is_relative_to(folder)), None)


def typed_address(vault: Vault, typed: str) -> str:
    """An address whose file was found from the working folder, as one from the vault's root."""
    name, mark, fragment = typed.partition("#")
    found = found_from_here(name, vault.root)
    if found is None or found == vault.root:
        return typed
    return found.relative_to(vault.root).as_posix() + mark + fragment


def read_standard_input() -> str:
    """All of standard input as text, up to the size of a note."""
    data = sys.stdin.buffer.read(MAX_NOTE_BYTES + 1)
    if len(data) > MAX_NOTE_BYTES:
        raise VaultError(f"standard input is over the limit of {MAX_NOTE_BYTES // 2**20} MiB")
    try:
        return decode(data)[0]
    except DocumentIOError as error:
        raise VaultError(f"cannot read standard input: {error}") from None


_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COLOURS = {"error": "red", "warning": "yellow"}


def printable(text: str) -> str:
    """Escape control characters, so that text from a note cannot steer the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def styled(text: str, colour: str) -> str:
    """Colour text, if standard output is a terminal that wants colour."""
    wanted = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return click.style(text, fg=colour, bold=True) if wanted else text


def emit(output_format: str, data: object, text: str | Iterable[str]) -> None:
    """Print `data` as JSON if `output_format` is "json", and otherwise `text`.

    `text` is either lines, whose control characters are escaped, or a note's text as one string.
    """
    if output_format == "json":
        print_json(data)
    elif isinstance(text, str):
        print_text(text)
    else:
        print_lines(text)


def _with_field_names(value: Any) -> Any:
    """JSON would make arrays of named tuples."""
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _with_field_names(item) for key, item in value.items()}
    is_nested = isinstance(value, list | tuple)
    return [*map(_with_field_names, value)] if is_nested else value


def print_json(value: object, *, indent: int | None = 2) -> None:
    """Print a value as JSON, with named tuples as objects."""
    click.echo(json.dumps(_with_field_names(value), ensure_ascii=False, indent=indent, default=str))


def print_lines(lines: Iterable[str]) -> None:
    """Print each line in its `printable` form."""
    if text := "".join(printable(line) + "\n" for line in lines):
        click.echo(text, nl=False)


def print_text(text: str) -> None:
    """Print a note's text or a diff: exact in a pipe, and `printable` on a terminal."""
    shown = printable(text.replace("\r\n", "\n")) if sys.stdout.isatty() else text
    sys.stdout.write(shown if not shown or shown.endswith("\n") else shown + "\n")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows aligned on a terminal, and in a pipe as tab-separated lines with no header."""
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
    """A finding as `check` prints it."""
    label = f" {finding.severity} {finding.rule}:"
    one_line = finding._replace(
        path=finding.path.replace("\n", "\\n"), message=finding.message.replace("\n", "\\n")
    )
    coloured = f" {styled(finding.severity, _COLOURS[finding.severity])} {finding.rule}:"
    return printable(str(one_line)).replace(label, coloured, 1)


class ScanProgress:
    """A progress bar that appears after half a second, so that a quick scan never loads rich."""

    def __init__(self, label: str = "Reading notes") -> None:
        self._label = label
        self._started: float | None = None
        self._bar: Progress | None = None

    def __call__(self, done: int, total: int) -> None:
        self._started = self._started or time.monotonic()
        if self._bar is None and done < total and time.monotonic() - self._started > 0.5:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(console=Console(stderr=True), transient=True)
            self._bar.add_task(self._label, total=total)
            self._bar.start()
            click.get_current_context().call_on_close(self._bar.stop)
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done)
        if done >= total:
            if self._bar:
                self._bar.stop()
            self._started = self._bar = None
