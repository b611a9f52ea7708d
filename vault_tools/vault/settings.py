"""Where a vault is and what its settings say. An empty file is read without loading pydantic."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from vault_tools.core.errors import DocumentIOError, SettingsError, VaultError, warn
from vault_tools.core.paths import SETTINGS_FILE, fold, glob_matcher
from vault_tools.documents.doctype import DocType
from vault_tools.storage.files import decode
from vault_tools.vault.plugins import Registry

T = TypeVar("T")


class Settings(NamedTuple):
    ignore: tuple[str, ...] = ()
    severity: Mapping[str, str] = {}
    types: tuple[DocType, ...] = ()
    tables: Mapping[str, Any] = {}

    def table(self, name: str, model: type[T]) -> T:
        """A plugin's table, or its model's defaults."""
        value = self.tables.get(name)
        return value if isinstance(value, model) else model()


def parse_settings(data: bytes, registry: Registry) -> Settings:
    try:
        text = decode(data)[0]
        lines = (line.strip() for line in text.split("\n"))
        if all(not line or line.startswith("#") for line in lines):
            return Settings()
        import tomllib

        values = tomllib.loads(text)
    except (DocumentIOError, ValueError, RecursionError) as error:
        raise SettingsError(f"{SETTINGS_FILE} is not valid TOML: {error}") from None
    from vault_tools.vault.settings_model import validate_settings

    return Settings(*validate_settings(values, text, registry))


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


APP_SETTINGS = ".obsidian/app.json"
TEMPLATE_SETTINGS = ".obsidian/templates.json"


def exemption_test(ignore: Iterable[str], app: bytes, templates: bytes) -> Callable[[str], bool]:
    prefixes: list[str] = []
    expressions: list[re.Pattern[str]] = []
    if folder := templates_folder(templates):
        prefixes.append(fold(folder) + "/")
    filters = _setting(APP_SETTINGS, app, "userIgnoreFilters")
    for entry in filter(None, map(str.strip, map(str, filters if type(filters) is list else ()))):
        if len(entry) > 2 and entry[0] == entry[-1] == "/":
            try:
                expressions.append(re.compile(entry[1:-1], re.IGNORECASE))
            except re.error as error:
                warn(f"{APP_SETTINGS}: the filter {entry} excludes nothing here: {error}")
        else:
            prefixes.append(fold(entry))
    globs = [glob for pattern in ignore for glob in _globs(pattern)]
    if not (prefixes or expressions or globs):
        return lambda path: False
    starts, ignored = tuple(prefixes), glob_matcher(globs)
    return lambda path: (
        fold(path).startswith(starts)
        or ignored(path)
        or any(expression.search(path) for expression in expressions)
    )


def templates_folder(settings: bytes) -> str:
    folder = _setting(TEMPLATE_SETTINGS, settings, "folder")
    return folder.strip("/ ") if isinstance(folder, str) else ""


def _globs(pattern: str) -> tuple[str, str]:
    """As in `.gitignore`: a folder covers what is in it, and a bare name counts at any depth."""
    trimmed = pattern.strip().replace("\\", "/").rstrip("/")
    glob = trimmed.removeprefix("./").lstrip("/") if "/" in trimmed else f"**/{trimmed}"
    return glob, f"{glob}/**"


def _setting(path: str, data: bytes, key: str) -> Any:
    try:
        return json.loads(decode(data)[0]).get(key) if data.strip() else None
    except (ValueError, AttributeError, DocumentIOError, RecursionError) as error:
        warn(f"{path} is not a JSON object ({error}), so its {key} is not applied")
        return None
