"""Where a vault is and what its settings say. An empty file is read without loading pydantic."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from vault_tools.checks.engine import scan_check
from vault_tools.checks.rule import EXCLUDED, IN_TEMPLATES, Policy
from vault_tools.core.errors import DocumentIOError, SettingsError, VaultError, os_reason, warn
from vault_tools.core.paths import (
    SETTINGS_FILE,
    STATE_FOLDER,
    TEMPLATER_SETTINGS,
    fold,
    glob_matcher,
)
from vault_tools.documents.doctype import Catalog, DocType
from vault_tools.index.index import Index
from vault_tools.index.scans import ScanCheck, ScanCheckFactory
from vault_tools.index.view import View
from vault_tools.storage.files import decode, digest_of, read_bytes
from vault_tools.vault.plugins import Registry, installed_plugins

T = TypeVar("T")


class Settings(NamedTuple):
    ignore: tuple[str, ...] = ()
    severity: Mapping[str, str] = {}
    types: tuple[DocType, ...] = ()
    tables: Mapping[str, Any] = {}
    language: str = ""  # a Snowball stemmer's name; empty for English
    ignore_links: tuple[str, ...] = ()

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

    return Settings(**validate_settings(values, text, registry))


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
CONFIGURATION_FILES = (SETTINGS_FILE, APP_SETTINGS, TEMPLATE_SETTINGS, TEMPLATER_SETTINGS)


def _exemptions(ignore: Sequence[str], sources: list[bytes]) -> dict[str, Callable[[str], bool]]:
    """Only those that can apply, so that a plain vault pays for none."""
    _, app, templates, templater = sources
    tests: dict[str, Callable[[str], bool]] = {}
    of_templater = _setting(TEMPLATER_SETTINGS, templater, "templates_folder", str).strip("/ ")
    if folders := tuple(fold(f) + "/" for f in (templates_folder(templates), of_templater) if f):
        tests[IN_TEMPLATES] = lambda path: fold(path).startswith(folders)
    prefixes: list[str] = []
    expressions: list[re.Pattern[str]] = []
    filters = _setting(APP_SETTINGS, app, "userIgnoreFilters", list)
    for entry in filter(None, map(str.strip, map(str, filters))):
        if len(entry) > 2 and entry[0] == entry[-1] == "/":
            try:
                expressions.append(re.compile(entry[1:-1], re.IGNORECASE))
            except re.error as error:
                warn(f"{APP_SETTINGS}: the filter {entry} excludes nothing here: {error}")
        else:
            prefixes.append(fold(entry))
    if prefixes or expressions:
        starts = tuple(prefixes)
        tests[EXCLUDED] = lambda path: (
            fold(path).startswith(starts) or any(each.search(path) for each in expressions)
        )
    if ignore:
        tests[f"ignored in {SETTINGS_FILE}"] = _fits(ignore)
    return tests


def _fits(patterns: Iterable[str]) -> Callable[[str], bool]:
    """As in `.gitignore`: a folder covers what is in it, and a bare name counts at any depth."""
    globs: list[str] = []
    for pattern in patterns:
        trimmed = pattern.strip().replace("\\", "/").rstrip("/")
        glob = trimmed.removeprefix("./").lstrip("/") if "/" in trimmed else f"**/{trimmed}"
        globs += glob, f"{glob}/**"
    return glob_matcher(globs)


def templates_folder(settings: bytes) -> str:
    return _setting(TEMPLATE_SETTINGS, settings, "folder", str).strip("/ ")


def _setting(path: str, data: bytes, key: str, kind: type[T]) -> T:
    """A value in one of Obsidian's files. It is empty if the file has none of that kind."""
    try:
        value = json.loads(decode(data)[0]).get(key) if data.strip() else None
    except (ValueError, AttributeError, DocumentIOError, RecursionError) as error:
        warn(f"{path} is not a JSON object ({error}), so its {key} is not applied")
        return kind()
    return value if isinstance(value, kind) else kind()


class Configuration:
    """The settings and the policy that follows from them, as the files are at each call."""

    def __init__(self, root: Path, on_error: Callable[[SettingsError], None] | None) -> None:
        """With `on_error`, the last good settings stay in force after a bad edit."""
        self._root = root
        self._on_error = on_error
        self._last: tuple[list[bytes], Settings, Policy] | None = None

    def __call__(self) -> tuple[Settings, Policy]:
        last, plugins = self._last, installed_plugins()
        try:
            sources = [self._read(name) for name in CONFIGURATION_FILES]
            if last is None or last[0] != sources:
                settings = parse_settings(sources[0], plugins)
                last = self._last = sources, settings, _policy(settings, plugins, sources)
        except SettingsError as error:
            if last is None or self._on_error is None:
                raise
            self._on_error(error)
        return last[1:]

    def _read(self, name: str) -> bytes:
        try:
            return read_bytes(f"{self._root}/{name}")
        except (FileNotFoundError, NotADirectoryError):
            return b""
        except OSError as error:
            raise SettingsError(f"cannot read {name}: {os_reason(error)}") from error


def _policy(settings: Settings, plugins: Registry, sources: list[bytes]) -> Policy:
    # Addresses of functions differ from run to run, and say nothing about behaviour.
    identity = re.sub(r" at 0x\w+", "", ascii((sources, plugins.plugins)))
    return Policy(
        rules=plugins.rules,
        severities=settings.severity,
        catalog=Catalog((*settings.types, *plugins.doc_types.values())),
        directives=plugins.directives,
        exemptions=_exemptions(settings.ignore, sources),
        is_ignored_target=_fits(settings.ignore_links),
        fingerprint=digest_of(identity.encode()),
        markers={
            f"{STATE_FOLDER}/{name}": recovery.summary or "a plugin's work"
            for name, recovery in plugins.recoveries.items()
        },
    )


def scan_check_factory(index: Index, policy: Policy) -> ScanCheckFactory:
    in_worker = f"{__name__}:{_workers_check.__name__}"
    return ScanCheckFactory(
        partial(scan_check, index, policy=policy), in_worker, policy.fingerprint
    )


def _workers_check(root: str, files: list[str], fingerprint: str) -> ScanCheck | None:
    """None if the worker finds other settings or plugins than its parent has."""
    policy = Configuration(Path(root), None)()[1]
    index = Index(Path(root), use_cache=False)
    return scan_check(index, files, policy) if policy.fingerprint == fingerprint else None


def _workers_rows(root: str, files: list[str], token: str) -> ScanCheck | None:
    from vault_tools.index.text import rows_maker

    policy = Configuration(Path(root), None)()[1]
    index = Index(Path(root), use_cache=False, scans=False)
    index.refresh(policy.catalog)
    return rows_maker(View(index), token, policy.fingerprint)


ROWS_WORKER = f"{__name__}:{_workers_rows.__name__}"
