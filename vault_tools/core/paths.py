"""Vault paths: relative to the root, with `/` on every system."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from vault_tools.core.errors import VaultError

PathLike = str | os.PathLike[str]

SETTINGS_FILE = "vault-tools.toml"
BASELINE_FILE = ".vault-baseline.json"
STATE_FOLDER = ".vault-tools"
PROPERTY_TYPES = ".obsidian/types.json"
TEMPLATER_SETTINGS = ".obsidian/plugins/templater-obsidian/data.json"
USERS_FOLDER = "users"

# Windows forbids the first group in names; the second ends or splits a link.
_BAD_CHARACTER = r'[*"\\/<>:|?\x00-\x1f\x7f\ud800-\udfff#^\[\]]'
_NOT_ON_WINDOWS = r'[*"<>:|?\x00-\x1f]'
_RESERVED_NAME = r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)"
_LONGEST_SPELLED_ID = 120  # bytes; Windows leaves 260 characters for a whole path
_SHORTENED = "=-"  # no escape looks like this
_MOST_WILDCARDS = 5  # each multiplies the cost of a failed match
_DIGITS = re.compile(r"[0-9]+")
_GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def fold(text: str) -> str:
    """The form in which Obsidian compares names."""
    if text.isascii():
        return text.lower()
    spaced = text.replace("\u00a0", " ").replace("\u202f", " ")
    return unicodedata.normalize("NFC", spaced).lower()


def natural_key(text: str) -> str:
    """The form in which names sort as in a file list: `a2`, `A10`, `b`."""
    if not text.isascii():
        text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return _DIGITS.sub(lambda digits: digits[0].zfill(24), text.casefold())


def is_note(path: str) -> bool:
    return path[-3:].lower() == ".md"


def is_canvas(path: str) -> bool:
    return path[-7:].lower() == ".canvas"


def is_base(path: str) -> bool:
    return path[-5:].lower() == ".base"


def is_scanned(path: str) -> bool:
    """Whether the index reads the file."""
    return is_note(path) or is_canvas(path) or is_base(path)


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
        path = to_vault_path(root, _with_slashes(root, name) if isinstance(name, str) else name)
    except (VaultError, ValueError):
        raise VaultError(
            f"{os.fspath(name)} is outside the vault or in a dot-folder; give a path inside it"
        ) from None
    if os.name == "nt":  # There such a folder cannot even be looked for.
        folders = path if os.fspath(name).endswith(("/", "\\")) else folder_of(path)
        if re.search(_NOT_ON_WINDOWS, folders):
            require_linkable(folders)
    return path


def _with_slashes(root: Path, name: str) -> str:
    """Windows' separator serves on every system, unless a file really has it in its name."""
    if "\\" not in name or name.endswith("\\"):
        return name
    is_literal = any(os.path.lexists(root / (name + suffix)) for suffix in ("", ".md"))
    return name if is_literal else name.replace("\\", "/")


def user_folder(user_id: str) -> str:
    """The folder of a user id, `users/<name>`. An id that is a good folder name is its own name.

    Any other is escaped and sealed with a checksum: `auth0|123` is `auth0=7C123~<checksum>`. An id
    that is itself a sealed name is escaped in its turn, so no two ids share a folder.
    """
    if not isinstance(user_id, str) or not user_id:
        raise VaultError(f"{user_id!r:.60} cannot be a user or session id; give some text")
    return f"{USERS_FOLDER}/{_folder_name(user_id)}"


def user_id_of(name: str) -> str | None:
    """The id whose folder is `users/<name>`. None if no id's is, or the name holds only a part."""
    user_id = name
    if _is_sealed(name):
        spelled = name.rpartition("~")[0].encode(errors="surrogatepass")
        data = re.sub(rb"=([0-9A-F]{2})", lambda code: bytes.fromhex(code[1].decode()), spelled)
        try:
            user_id = data.decode(errors="surrogatepass")
        except UnicodeDecodeError:
            return None
    return user_id if user_id and _folder_name(user_id) == name else None


def user_of(path: str) -> str | None:
    """The user whose folder holds `path`, if any: the id, or failing that the folder's name."""
    name = _name_in_users(path)
    return name and (user_id_of(name) or name)


def require_own_folder(root: PathLike, user_id: str, *, writing: bool = True) -> bool:
    """Refuse an id that differs from another's only in case, and say if its folder exists.

    macOS and Windows would put `Bob` and `bob` in one folder, and links mix them up anywhere. A
    reader is refused only where this disk would really show it the other's folder.
    """
    folder = user_folder(user_id)
    name, reached = name_of(folder), os.path.lexists(os.path.join(root, folder))
    if not (writing or reached):
        return False
    try:
        names = os.listdir(os.path.join(root, USERS_FOLDER))
    except OSError:
        return False  # The read or write that follows names the cause.
    if name in names:
        return True
    same = _as_any_disk_compares if reached else fold
    if twins := [other for other in names if same(other) == same(name)]:
        raise VaultError(
            f'the id "{user_id}" differs from "{user_id_of(twins[0]) or twins[0]}" only in case; '
            "use that spelling, or another id"
        )
    return False


def _name_in_users(path: str) -> str | None:
    parts = path.split("/", 2)
    return parts[1] if len(parts) == 3 and parts[0].lower() == USERS_FOLDER else None


@lru_cache(maxsize=1024)
def _folder_name(user_id: str) -> str:
    if not name_problem(user_id) and not _is_sealed(user_id):
        return user_id
    unsafe = r"[^\w@-]" if re.match(_RESERVED_NAME, user_id) else r"^\.|[^\w@.-]"
    stem = re.sub(
        unsafe, lambda m: "=" + m[0].encode(errors="surrogatepass").hex("=").upper(), user_id
    )
    if len(stem.encode()) > _LONGEST_SPELLED_ID:
        stem = stem[:24] + _SHORTENED + _sha256(user_id)[:32]
    return f"{stem}~{_seal(stem)}"


def _is_sealed(name: str) -> bool:
    """In any spelling that a disk might take for the sealed name."""
    stem, mark, seal = _as_any_disk_compares(name).rpartition("~")
    return bool(mark) and seal == _seal(stem)


def _seal(stem: str) -> str:
    return _sha256(_as_any_disk_compares(stem))[:12]


def _sha256(text: str) -> str:
    import hashlib  # Few vaults need it, and every command loads this module.

    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def _as_any_disk_compares(name: str) -> str:
    """Coarser than the rules of NTFS, APFS and HFS+, the last of which skips format characters."""
    plain = unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).upper().casefold())
    return "".join(c for c in plain if unicodedata.category(c) != "Cf")


class Audience(NamedTuple):
    """Who is looking: the one rule for which paths they may see. Dot-folders are never seen."""

    user: str | None = None  # other users' folders are hidden
    # Of `users/`, only that user's folder is seen; with no user, nothing is.
    strict: bool = False

    def admits(self, path: str) -> bool:
        """By the path alone. `View.shows` also knows about symlinks and the watcher's report."""
        own = None if self.user is None else _folder_name(self.user)
        if self.strict and fold(path).startswith(USERS_FOLDER + "/"):
            return own is not None and _name_in_users(path) == own and not is_hidden(path)
        return (own is None or _name_in_users(path) in (None, own)) and not is_hidden(path)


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
