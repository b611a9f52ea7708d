"""Keeps several users' conversations from being handed out together by mistake."""

import os
from pathlib import Path

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import USERS_FOLDER
from vault_tools.vault.scope import Scope


def require_choice_of_users(root: Path, scope: Scope | None, all_users: bool, how: str) -> None:
    """Refuse a vault with several users, unless `scope` names one or `all_users` is set.

    `how` is the Python that names a user, for the message.
    """
    if scope and scope.user is not None:
        if all_users:
            raise VaultError(f'"{scope.user}" and all users contradict each other; ask for one')
    elif not all_users:
        parents = (each for each in root.glob("*") if each.name.lower() == USERS_FOLDER)
        folders = (folder for parent in parents for folder in parent.glob("[!.]*"))
        if sum(map(_holds_files, folders)) > 1:
            raise VaultError(
                "this vault holds several users' notes; choose one with --user ID, or all with "
                f"--all-users (in Python, {how} or all_users=True)"
            )


def _holds_files(folder: Path) -> bool:
    return any(name[0] != "." for _, _, names in os.walk(folder) for name in names)
