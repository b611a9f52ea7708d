"""Lists a vault's files, without opening any."""

import os
import stat
import sys
from typing import NamedTuple

from vault_tools.core.errors import VaultError, os_reason
from vault_tools.core.paths import is_note

# Size, modification time, change time and inode. The last two expose an edit that puts the
# modification time back.
Signature = tuple[int, int, int, int]


class Listing(NamedTuple):
    files: dict[str, Signature]
    unreadable: dict[str, str]
    # Files behind a symlink that leaves the vault: links reach them, but the store does not.
    outside: frozenset[str]


def walk(root: str) -> Listing:
    """Follows a symlinked folder only when it leads somewhere new, as Obsidian does."""
    files: dict[str, Signature] = {}
    unreadable: dict[str, str] = {}
    outside: set[str] = set()
    trees = [os.path.realpath(root)]
    pending = [(root, "", False)]
    while pending:
        folder, prefix, left_vault = pending.pop()
        try:
            with os.scandir(folder) as scan:
                entries = list(scan)
        except OSError as error:
            if not prefix:
                raise VaultError(f"cannot list the vault at {root}: {os_reason(error)}") from None
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                unreadable[prefix[:-1]] = os_reason(error)
            continue
        for entry in entries:
            name = entry.name
            if name[0] == ".":
                continue
            path = prefix + name
            try:
                if entry.is_file():
                    s = entry.stat()
                    files[path] = (s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino)
                    if left_vault or (entry.is_symlink() and not _stays_in(entry.path, trees[0])):
                        outside.add(path)
                elif entry.is_dir():
                    real = _link_target(entry)
                    if real is None:
                        pending.append((entry.path, path + "/", left_vault))
                    elif not any(is_within(real, t) or is_within(t, real) for t in trees):
                        trees.append(real)
                        pending.append((entry.path, path + "/", True))
                elif is_note(name) and os.path.lexists(entry.path):
                    link = entry.is_symlink()
                    unreadable[path] = f"it is {'a dangling symlink' if link else 'a special file'}"
            except FileNotFoundError:
                continue
            except OSError as error:
                if is_note(name):
                    unreadable[path] = os_reason(error)
    return Listing(files, unreadable, frozenset(outside))


def is_within(path: str, folder: str) -> bool:
    path, folder = os.path.normcase(path), os.path.normcase(folder)
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def _stays_in(link: str, real_root: str) -> bool:
    real = os.path.realpath(link)
    return is_within(real, real_root) and os.sep + "." not in real[len(real_root) :]


def _link_target(entry: os.DirEntry[str]) -> str | None:
    # Windows' junctions are not symlinks, and can loop just the same.
    if sys.platform == "win32":
        tag = entry.stat(follow_symlinks=False).st_reparse_tag
        if tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
            return os.path.realpath(entry.path)
    return os.path.realpath(entry.path) if entry.is_symlink() else None
