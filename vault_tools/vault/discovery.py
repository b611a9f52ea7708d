"""Finds the vault that a call means when it names none."""

import os
from collections.abc import Sequence
from pathlib import Path

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import SETTINGS_FILE

VAULT_VARIABLE = "VAULT_TOOLS_VAULT"


def marked_root(start: Path) -> Path | None:
    """The nearest folder from `start` upward with `.obsidian` or a settings file."""
    start = Path(os.path.abspath(start))
    for folder in (start, *start.parents):
        if os.path.isdir(folder / ".obsidian") or os.path.isfile(folder / SETTINGS_FILE):
            return folder
    return None


def default_root() -> Path:
    if named := os.environ.get(VAULT_VARIABLE):
        return Path(named).expanduser()
    try:
        return marked_root(Path.cwd()) or Path.cwd()
    except FileNotFoundError:
        raise VaultError("the working folder no longer exists; name the vault") from None


def root_for_paths(paths: Sequence[Path]) -> Path:
    """The vault that holds `paths`. One folder that is in no known vault is itself the vault."""
    if not paths or not paths[0].exists():
        return default_root()
    first = Path(os.path.abspath(paths[0]))
    named = os.environ.get(VAULT_VARIABLE)
    if named and first.resolve().is_relative_to(default_root().resolve()):
        return default_root()
    if marked := marked_root(first):
        return marked
    if len(paths) == 1 and first.is_dir():
        return first
    return Path.cwd() if first.is_relative_to(Path.cwd()) else first.parent
