"""Where a turn lives: `users/<session_id>/turns/turn_000001`."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from vault_tools.core.clock import Clock
from vault_tools.core.errors import VaultError
from vault_tools.core.paths import USERS_FOLDER, folder_of, name_of, name_problem, to_vault_path
from vault_tools.vault.settings import marked_root
from vault_tools.vault.vault import Vault, as_vault

_TURN_NAME = re.compile(r"turn_([0-9]{6,18})")


def checked_session_id(session_id: object) -> str:
    if not isinstance(session_id, str):
        raise VaultError(f"a session id is text, not {type(session_id).__name__}")
    if problem := name_problem(session_id):
        raise VaultError(
            f"{session_id!r} cannot be a session id, since it names a folder and {problem}; "
            "use letters, digits, spaces and . _ - @"
        )
    return session_id


def checked_number(number: object, what: str = "a turn number") -> int:
    if not isinstance(number, int) or isinstance(number, bool) or not 0 < number < 10**9:
        raise VaultError(f"{what} is a whole number from 1, not {number!r}")
    return number


def turns_folder(session_id: str) -> str:
    return f"{USERS_FOLDER}/{session_id}/turns"


def turn_name(number: int) -> str:
    return f"turn_{number:06d}"


def turn_number_of(name: str) -> int | None:
    match = _TURN_NAME.fullmatch(name)
    return int(match[1]) if match else None


class TurnFolder(NamedTuple):
    vault: Vault
    path: str  # from the vault's root; empty if the folder is in no vault and so its own

    @classmethod
    def at(
        cls, turn_dir: str | os.PathLike[str], vault: Vault | None, clock: Clock | None
    ) -> "TurnFolder":
        """Without a vault, the layout gives the root, so all writers of a turn share one lock."""
        folder = Path(os.path.abspath(turn_dir))
        if vault is None:
            in_layout = folder.parts[-4:-1:2] == (USERS_FOLDER, "turns")
            root = folder.parents[3] if in_layout else marked_root(folder) or folder
            inside = folder.relative_to(root).as_posix()
            return cls(as_vault(root, clock), "" if inside == "." else inside)
        return cls(as_vault(vault, clock), to_vault_path(vault.root, turn_dir))

    @property
    def directory(self) -> Path:
        return self.vault.root / self.path

    @property
    def number(self) -> int | None:
        return turn_number_of(name_of(self.path))

    @property
    def parent(self) -> str:
        return folder_of(self.path)

    def file(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name

    def sibling(self, number: int) -> "TurnFolder":
        return self._replace(path=f"{self.parent}/{turn_name(number)}".lstrip("/"))
