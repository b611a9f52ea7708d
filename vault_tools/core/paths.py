"""Vault paths: relative to the root, with `/` on every system."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from vault_tools.core.errors import VaultError

PathLike = str | os.PathLike[str]

SETTINGS_FILE = "vault-tools.toml"
STATE_FOLDER = ".vault-tools"
USERS_FOLDER = "users"

# Windows forbids the first group in names; the second ends or splits a link.
_BAD_CHARACTER = r'[*"\\/<>:|?\x00-\x1f\x7f\ud800-\udfff#^\[\]]'
_RESERVED_NAME = r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)"
_MOST_WILDCARDS = 5  # each multiplies the cost of a failed match
_GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def fold(text: str) -> str:
    """The form in which Obsidian compares names."""
    if text.isascii():
        return text.lower()
    spaced = text.replace("\u00a0", " ").replace("\u202f", " ")
    return unicodedata.normalize("NFC", spaced).lower()


def is_note(path: str) -> bool:
    return path[-3:].lower() == ".md"


def is_canvas(path: str) -> bool:
    return path[-7:].lower() == ".canvas"


def is_hidden(path: str) -> bool:
    """Anything under a name that starts with a dot is outside the vault."""
    return path.startswith(".") or "/." in path


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def without_md(path: str) -> str:
    return path[:-3] if is_note(path) else path


def title_of(path: str) -> str:
    return without_md(name_of(path))


def to_vault_path(root: Path, file: str | os.PathLike[str]) -> str:
    """`file` is absolute, or a path from the root. One outside the vault is an error."""
    if not isinstance(file, str | os.PathLike):
        raise VaultError(f"a path is needed here, not {file!r:.40}")
    given = Path(file)
    # With a relative root, `root / "Note.md"` is relative to the working folder too.
    if given.is_absolute() or (root.parts and given.is_relative_to(root)):
        for locate in (os.path.abspath, os.path.realpath):
            if Path(locate(given)).is_relative_to(locate(root)):
                given = Path(locate(given)).relative_to(locate(root))
                break
    path = posixpath.normpath(given.as_posix())
    if given.anchor or is_hidden(path):
        raise VaultError(
            f"{os.fspath(file)} is outside the vault at {root} (or in a dot-folder), "
            "so no link can reach it; copy it into the vault first"
        )
    return path


def inside_path(root: Path, name: str | os.PathLike[str]) -> str:
    """A typed path as a vault path, whether or not it exists."""
    if not os.fspath(name).strip():
        raise VaultError("the name is empty; give a note's name or path")
    try:
        return to_vault_path(root, name)
    except (VaultError, ValueError):
        raise VaultError(
            f"{os.fspath(name)} is outside the vault or in a dot-folder; give a path inside it"
        ) from None


def user_of(path: str) -> str | None:
    """The user whose folder holds `path`, if any."""
    parts = path.split("/", 2)
    return parts[1] if len(parts) == 3 and parts[0].lower() == USERS_FOLDER else None


class Audience(NamedTuple):
    """Who is looking: the one rule for which paths they may see. Dot-folders are never seen."""

    user: str | None = None  # other users' folders are hidden
    # Of `users/`, only that user's folder is seen; with no user, nothing is.
    strict: bool = False

    def admits(self, path: str) -> bool:
        """By the path alone. `View.shows` also knows about symlinks and the watcher's report."""
        if self.strict and fold(path).startswith(USERS_FOLDER + "/"):
            return self.user is not None and user_of(path) == self.user and not is_hidden(path)
        return (self.user is None or user_of(path) in (None, self.user)) and not is_hidden(path)


def name_problem(name: str) -> str | None:
    """Why one file or folder name is not portable and linkable, if it is not."""
    if not name:
        return "it is empty"
    if bad := re.search(_BAD_CHARACTER, name):
        return f"it holds {bad[0]!r}"
    if name.startswith("."):
        return "it starts with a dot, which hides it from Obsidian"
    if name != name.strip() or name.endswith("."):
        return "it starts or ends with a space, or ends with a dot"
    if re.match(_RESERVED_NAME, name):
        return "Windows reserves it"
    if len(name.encode()) > 255:
        return "it is longer than 255 bytes"
    return None


def require_linkable(path: str) -> None:
    for name in path.split("/"):
        if problem := name_problem(name):
            raise VaultError(
                f"{name!r} cannot be used as a name: {problem}. "
                'Choose one without * " \\ < > : | ? # ^ [ ]'
            )


def portable_name(title: str, max_length: int = 80) -> str:
    """A readable name, without extension, that every system can store and Obsidian can link."""
    name = re.sub(_BAD_CHARACTER + r"|[%$`]", " ", unicodedata.normalize("NFC", title))
    name = " ".join(name.split()).strip(". ")[:max_length]
    name = name.encode()[:200].decode(errors="ignore").strip(". ")
    return f"_{name}" if re.match(_RESERVED_NAME, name) else name or "Untitled"


def glob_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """A test for whole vault paths that ignores case. `*` stays in one folder; `**` does not."""
    sources = [
        re.sub(r"\*\*/|\*\*|.", lambda m: _GLOB_PARTS.get(m[0]) or re.escape(m[0]), fold(pattern))
        for pattern in patterns
    ]
    if not sources:
        return lambda path: False
    whole = re.compile("|".join(sources), re.DOTALL).fullmatch
    return lambda path: whole(fold(path)) is not None


def typed_glob(pattern: str) -> Callable[[str], bool]:
    """For a glob from a template or an agent."""
    if len(re.findall(r"\*\*?", pattern)) > _MOST_WILDCARDS:
        raise VaultError(f"the glob has over {_MOST_WILDCARDS} wildcards; simplify it")
    return glob_matcher([pattern.replace("\\", "/").removeprefix("./").lstrip("/")])
