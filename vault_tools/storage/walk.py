"""Lists a vault's files, without opening any."""

import os
import stat
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from vault_tools.core.errors import VaultError, os_reason
from vault_tools.core.paths import folder_of, is_note

# Size, modification time, change time and inode. The last two expose an edit that puts the
# modification time back. Windows gives the time of creation for that of the change.
Signature = tuple[int, int, int, int]
_Entry = os.DirEntry[str] | Path


class Listing(NamedTuple):
    files: dict[str, Signature]
    unreadable: dict[str, str]
    # Where each file behind a symlink really is. None is outside the vault: links reach such a
    # file, but the store does not.
    real_paths: dict[str, str | None]
    # Can change with no event under this name: links of either kind, and closed folders.
    unwatched: set[str]
    # The symlinked folders that were followed.
    followed: list[str]


def walk(root: str, only: Iterable[str] | None = None) -> Listing:
    """All files, or `only` these files and folders, none of which is inside another.

    A symlinked folder is followed only when it leads somewhere new, as Obsidian does.
    """
    listing = files, unreadable, real_paths, unwatched, followed = Listing({}, {}, {}, set(), [])
    trees = [os.path.realpath(root)]
    # A folder to list, or the one entry of it that is wanted.
    pending: list[tuple[str | Path, str, bool]] = [(root, "", False)]
    if only is not None:
        pending = [
            (file, f"{folder_of(path)}/".lstrip("/"), False)
            for path in only
            if os.path.realpath((file := Path(trees[0], path)).parent) == str(file.parent)
        ]
    while pending:
        folder, prefix, left_vault = pending.pop()
        try:
            entries: list[_Entry] = [folder] if isinstance(folder, Path) else [*os.scandir(folder)]
        except OSError as error:
            if not prefix:
                raise VaultError(f"cannot list the vault at {root}: {os_reason(error)}") from None
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                unreadable[prefix[:-1]] = os_reason(error)
                unwatched.add(prefix[:-1])
            continue
        for entry in entries:
            name = entry.name
            if name[0] == ".":
                continue
            path = prefix + name
            try:
                if is_link := entry.is_symlink():
                    unwatched.add(path)
                if entry.is_file():
                    # On Windows a listing has no inode or link count, and its sizes can lag.
                    s = os.stat(entry) if sys.platform == "win32" else entry.stat()
                    files[path] = (s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino)
                    if s.st_nlink > 1:
                        unwatched.add(path)
                    if left_vault or is_link:
                        real_paths[path] = None if left_vault else _inside(entry, trees[0])
                elif entry.is_dir():
                    if not (is_link or _is_junction(entry)):
                        pending.append((os.fspath(entry), path + "/", left_vault))
                        continue
                    real = os.path.realpath(entry)
                    if not any(is_within(real, t) or is_within(t, real) for t in trees):
                        trees.append(real)
                        followed.append(path)
                        pending.append((os.fspath(entry), path + "/", True))
                elif is_note(name) and os.path.lexists(entry):
                    kind = "a dangling symlink" if is_link else "a special file"
                    unreadable[path] = f"it is {kind}"
            except FileNotFoundError:
                continue
            except OSError as error:
                if is_note(name):
                    unreadable[path] = os_reason(error)
    return listing


def is_within(path: str, folder: str) -> bool:
    path, folder = os.path.normcase(path), os.path.normcase(folder)
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def _inside(link: _Entry, real_root: str) -> str | None:
    real = os.path.realpath(link)
    rest = real[len(real_root) :]
    if not is_within(real, real_root) or os.sep + "." in rest:
        return None
    return rest.replace(os.sep, "/").lstrip("/")


def _is_junction(entry: _Entry) -> bool:
    """Windows' junctions are not symlinks, and can loop just the same."""
    if sys.platform == "win32":
        return entry.stat(follow_symlinks=False).st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT
    return False
