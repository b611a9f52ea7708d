"""Options and arguments that many commands share."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from vault_tools.cli.output import ScanProgress
from vault_tools.core.errors import DocumentIOError, VaultError
from vault_tools.core.limits import MAX_NOTE_BYTES
from vault_tools.storage.files import decode
from vault_tools.vault.vault import Vault

F = TypeVar("F", bound=Callable[..., Any])

vault_option = click.option(
    "--vault",
    "root",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The vault. Default: $VAULT_TOOLS_VAULT, else the nearest folder upward with "
    ".obsidian or vault-tools.toml, else the current folder.",
)


def format_option(*formats: str) -> Callable[[F], F]:
    """The first format is the default; with none given, text and json."""
    choices = formats or ("text", "json")
    return click.option(
        "--format",
        "output_format",
        type=click.Choice(choices, case_sensitive=False),
        default=choices[0],
        show_default=True,
        help="How to print the result.",
    )


def open_vault(root: Path | None, **options: Any) -> Vault:
    """`options` are those of `Vault`."""
    vault = Vault(root, progress=ScanProgress() if sys.stderr.isatty() else None, **options)
    vault.require_folder()
    return vault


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
    data = sys.stdin.buffer.read(MAX_NOTE_BYTES + 1)
    if len(data) > MAX_NOTE_BYTES:
        raise VaultError(f"standard input is over the limit of {MAX_NOTE_BYTES // 2**20} MiB")
    try:
        return decode(data)[0]
    except DocumentIOError as error:
        raise VaultError(f"cannot read standard input: {error}") from None
