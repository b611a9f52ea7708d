"""Limits on what may be read and written through one `Vault`, as for an agent."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from vault_tools.core.errors import DocumentIOError, VaultError
from vault_tools.core.paths import (
    PROPERTY_TYPES,
    SETTINGS_FILE,
    USERS_FOLDER,
    Audience,
    fold,
    glob_matcher,
    is_hidden,
    is_note,
    require_own_folder,
    user_folder,
    user_of,
)
from vault_tools.documents.doctype import HEALTH_REPORT, declared_type
from vault_tools.index.scans import parse_file
from vault_tools.storage.files import decode, open_regular, read_bytes
from vault_tools.storage.store import Guard

_PROPERTY_BYTES = 8192
_WRITES_TYPES = ContextVar("writes_types", default=False)


class Scope(NamedTuple):
    """Limits on what a `Vault` may read and write, as for an agent.

    `user` hides every other user's folder. `writable` has globs of the paths that may be written:
    None for any, `()` for none. Every scope keeps out of dot-folders and cannot change the
    settings.
    """

    user: str | None = None
    writable: tuple[str, ...] | None = None

    def shows(self, path: str) -> bool:
        """Whether a path from the vault's root may be read."""
        return Audience(self.user).admits(path)

    def guard(self, path: str, writing: bool) -> None:
        """Raise `VaultError` if `path` may not be read, or with `writing`, written."""
        if path == "." and not writing:
            return
        # A folder that is written is moved whole, with all that is in it.
        if not self.shows(path) or (writing and not self.shows(path + "/")):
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


@contextmanager
def writing_property_types() -> Iterator[None]:
    """Allow writes to Obsidian's `types.json` meanwhile, under any scope that is not read-only."""
    token = _WRITES_TYPES.set(True)
    try:
        yield
    finally:
        _WRITES_TYPES.reset(token)


def guard_of(scope: Scope, root: str) -> Guard:
    """The store's check of each path. It reads a note to tell if it is the watcher's report."""
    has_folder = False

    def guard(path: str, writing: bool) -> None:
        nonlocal has_folder
        if path == PROPERTY_TYPES and _WRITES_TYPES.get() and scope.writable != ():
            return
        # First, since Windows gives the path in the other's spelling, which is out of bounds.
        if scope.user and not has_folder and (writing or user_of(path + "/")):
            has_folder = require_own_folder(root, scope.user, writing=writing)
        scope.guard(path, writing)
        if scope.user is not None and is_note(path) and _is_health_report(f"{root}/{path}"):
            raise VaultError("that note is out of bounds: it reports on every user's notes")

    return guard


def _is_health_report(file: str) -> bool:
    try:
        with open_regular(file) as stream:
            head = stream.read(_PROPERTY_BYTES).replace(b"\0", b"").lower()
        if HEALTH_REPORT.name.encode() not in head:
            return False
        text = decode(read_bytes(file))[0]
    except (OSError, DocumentIOError):
        return False
    return declared_type(parse_file(file, text).properties) == HEALTH_REPORT.name


def typed_scope(user: str | None, read_only: bool, allow_write: Sequence[str]) -> Scope:
    """A scope from command-line options. A plain folder stands for everything in it."""
    if user is not None:
        user_folder(user)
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


def require_choice_of_users(root: Path, scope: Scope | None, all_users: bool, how: str) -> None:
    """Refuse a vault with several users, unless `scope` names one or `all_users` is set.

    `how` is the Python that names a user, for the message.
    """
    if scope and scope.user is not None:
        if all_users:
            raise VaultError(f'"{scope.user}" and all users contradict each other; ask for one')
    elif not all_users and has_several_users(root):
        raise VaultError(
            "this vault holds several users' notes; choose one with --user ID, or all with "
            f"--all-users (in Python, {how} or all_users=True)"
        )


def has_several_users(root: Path) -> bool:
    parents = (each for each in root.glob("*") if each.name.lower() == USERS_FOLDER)
    folders = (folder for parent in parents for folder in parent.glob("[!.]*"))
    return sum(map(_holds_files, folders)) > 1


def _holds_files(folder: Path) -> bool:
    return any(name[0] != "." for _, _, names in os.walk(folder) for name in names)
