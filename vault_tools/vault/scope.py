"""Limits on what may be read and written through one `Vault`, as for an agent."""

from collections.abc import Sequence
from typing import NamedTuple

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import (
    SETTINGS_FILE,
    USERS_FOLDER,
    fold,
    glob_matcher,
    is_hidden,
    is_note,
    name_problem,
    visible_to,
)


class Scope(NamedTuple):
    """Any scope also keeps out of dot-folders, and leaves the settings file unchanged."""

    user: str | None = None  # hides other users' folders
    writable: tuple[str, ...] | None = None  # globs; None for anywhere, empty for nowhere

    def shows(self, path: str) -> bool:
        return visible_to(path, self.user) and not is_hidden(path)

    def guard(self, path: str, writing: bool) -> None:
        if path == "." and not writing:
            return
        # A folder that is written is moved whole, with all that is in it.
        if not self.shows(path) or (writing and not visible_to(path + "/", self.user)):
            # Not named, since it may be where a symlink led and not what was asked for.
            raise VaultError("that path is out of bounds: it is in a dot-folder or another user's")
        if not writing:
            return
        if self.user is not None and fold(path) == USERS_FOLDER:
            raise VaultError(f"{path} holds other users' folders, so it cannot be changed")
        if fold(path).rstrip(". ") == SETTINGS_FILE:
            raise VaultError(f"{SETTINGS_FILE} cannot be changed from here; edit it by hand")
        if self.writable is not None and not glob_matcher(self.writable)(path):
            allowed = ", ".join(self.writable) or "nowhere (the vault is read-only)"
            raise VaultError(f"{path} cannot be written; writing is allowed in: {allowed}")


def typed_scope(user: str | None, read_only: bool, allow_write: Sequence[str]) -> Scope:
    """From options as people type them. A plain folder stands for everything in it."""
    if user is not None and (problem := name_problem(user)):
        raise VaultError(f"{user!r} cannot be a user: {problem}; give a folder's name in users/")
    if read_only and allow_write:
        raise VaultError("--read-only and --allow-write contradict each other; give one")
    globs = []
    for typed in allow_write:
        glob = typed.strip().replace("\\", "/").removeprefix("./").rstrip("/")
        if not glob or glob.startswith("/") or ":" in glob or is_hidden(glob):
            raise VaultError(
                f'writing cannot be allowed in "{typed}"; give a glob from the root of the vault '
                'and outside its dot-folders, such as "Inbox/**"'
            )
        plain = not ("*" in glob or "?" in glob or is_note(glob))
        globs.append(f"{glob}/**" if plain else glob)
    return Scope(user, tuple(globs) if globs or read_only else None)
