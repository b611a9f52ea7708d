"""What a plugin can add, and the registry. Code comes from installed packages, never a vault."""

import os
import sys
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, get_args

from vault_tools.checks.rule import Rule
from vault_tools.core.errors import PluginError, VaultError
from vault_tools.core.paths import STATE_FOLDER, name_problem
from vault_tools.core.wording import choose_from
from vault_tools.documents.doctype import DocType, PropertySpec, PropertyType, SectionSpec


class Extension(NamedTuple):
    """A named part of a plugin, such as a command, with a one-line `summary`.

    `target` is the object itself, or `"module:attribute"` to import it only when it is used.
    """

    name: str
    target: object
    summary: str = ""

    def load(self) -> Any:
        """The target, imported if need be. A failed import raises `PluginError`."""
        if not isinstance(self.target, str):
            return self.target
        module, _, attribute = self.target.partition(":")
        try:
            return getattr(import_module(module), attribute)
        except VaultError:
            raise
        except Exception as error:
            raise PluginError(
                f'"{self.name}" could not be loaded from {self.target}: {error!r}; '
                "fix or uninstall the plugin that provides it"
            ) from error


class Operation(NamedTuple):
    """A tool for MCP and `Vault.tools`, described by its function's annotations and docstring.

    `target` is a function that takes the `Vault` first, or `"module:function"`. With
    `"module:Class.method"`, the class takes the vault, and each connection has one instance.
    The flags say that it changes the vault, may replace or remove what is there, or may send text
    to a service. It is served when one of its `sets` is chosen, and if `by_default`, when none is.
    """

    name: str
    target: Callable[..., object] | str
    writes: bool = False
    destructive: bool = False
    calls_out: bool = False
    sets: tuple[str, ...] = ()
    by_default: bool = True


DEFAULT_SET = "default"
# The files that `resolve` merged. One that a side had deleted has bytes: its old ones, if its whole
# folder was deleted too.
Merged = dict[str, bytes | None]


class StarterFile(NamedTuple):
    """A file that `init` lays down. `content` is its text, its bytes, or a file to copy."""

    name: str  # the path from the vault's root
    content: str | bytes | Path


def data_folder(name: str) -> Path:
    """A folder of bundled data: in the wheel, or in the repository for an editable install."""
    package = Path(__file__).parents[1]
    return (package / "_data" if (package / "_data").is_dir() else package.parent) / name


def template_file(name: str) -> StarterFile:
    return StarterFile(name, _TEMPLATE / name)


_TEMPLATE = data_folder("vault_template")


class Plugin(NamedTuple):
    """All that one package adds. Name it in the entry point group `vault_tools.plugins`.

    `commands` are click commands, and `settings` has a pydantic model for each table of
    `vault-tools.toml`. Each of `recoveries` is named after a marker file in `.vault-tools/`, which
    stands during work of several commits, and its summary names that work. After a crash, `check`
    reports the marker, and the next write calls the target with the vault's root. Each of
    `catch_ups` is called so before every write, to act on what a pull or a sync has brought.
    """

    name: str
    description: str = ""
    doc_types: tuple[DocType, ...] = ()
    rules: tuple[Rule, ...] = ()
    commands: tuple[Extension, ...] = ()
    directives: tuple[Extension, ...] = ()
    answerers: tuple[Extension, ...] = ()
    settings: tuple[Extension, ...] = ()
    operations: tuple[Operation, ...] = ()
    files: tuple[StarterFile, ...] = ()
    recoveries: tuple[Extension, ...] = ()
    catch_ups: tuple[Extension, ...] = ()


ENTRY_POINT_GROUP = "vault_tools.plugins"

# Named here and not in our own entry points, since reading those would slow every command.
_BUILT_IN = (
    "vault_tools.vault.core_plugin",
    "vault_tools.features.turns.plugin",
    "vault_tools.features.investigations.plugin",
    "vault_tools.features.answers.plugin",
    "vault_tools.features.prompts.plugin",
    "vault_tools.features.memory.plugin",
    "vault_tools.adapters.plugin",
)
_PARTS = Plugin._fields[2:]
_KINDS: dict[str, type] = {"doc_types": DocType, "rules": Rule, "files": StarterFile}
_CORE_SETTINGS = ("ignore", "severity", "types")


class Registry:
    """All that the loaded plugins add, by name, and why any failed to load."""

    def __init__(self) -> None:
        self.plugins: list[tuple[Plugin, str]] = []  # each with where it came from
        self.failures: dict[str, str] = {}
        # Why each malformed operation is left out. No check needs one, so the rest still loads.
        self.left_out: list[str] = []
        self.doc_types: dict[str, DocType] = {}
        self.rules: dict[str, Rule] = {}
        self.commands: dict[str, Extension] = {}
        self.directives: dict[str, Extension] = {}
        self.answerers: dict[str, Extension] = {}
        self.settings: dict[str, Extension] = {}
        self.operations: dict[str, Operation] = {}
        self.files: dict[str, StarterFile] = {}
        self.recoveries: dict[str, Extension] = {}
        self.catch_ups: dict[str, Extension] = {}

    def add(self, name: str, origin: str, load: Callable[[], object]) -> None:
        """Load one plugin. If it fails it adds nothing, and the reason goes in `failures`."""
        about = f'the plugin "{name}" ({origin})'
        try:
            plugin = load()
            if not isinstance(plugin, Plugin):
                raise TypeError(f"it must be a vault_tools.Plugin, not {type(plugin).__name__}")
            parts = {part: self._checked(plugin, part) for part in _PARTS if part != "operations"}
        except (Exception, SystemExit) as error:
            reason = f"{type(error).__name__}: {error}"
            self.failures[name] = f"{about} failed to load: {reason}; fix or uninstall it"
            return
        for part, items in parts.items():
            getattr(self, part).update(items)
        given: Any = plugin.operations
        kept = []
        for operation in given if type(given) in (tuple, list) else [given]:
            if problem := _operation_problem(operation, self.operations):
                said = f"{about} has an operation that is left out: {problem}"
                self.left_out.append(f"{said}; fix or uninstall the plugin")
            else:
                self.operations[operation.name] = operation
                kept.append(operation)
        self.plugins.append((plugin._replace(operations=tuple(kept)), origin))

    def _checked(self, plugin: Plugin, part: str) -> dict[str, Any]:
        """One part of a plugin by name, if its items are well formed and their names are free."""
        _require_tuple(part, getattr(plugin, part), _KINDS.get(part, Extension), list)
        taken = {*getattr(self, part), *(_CORE_SETTINGS if part == "settings" else ())}
        items = {}
        for item in getattr(plugin, part):
            if item.name in taken or item.name in items:
                raise ValueError(f'"{item.name}" is already among the {part}')
            _require_usable(item)
            items[item.name] = item
        return items

    def operations_in(self, sets: Iterable[str] | str | None) -> list[Operation]:
        """The operations in the named sets. Commas or spaces may part the names."""
        members: dict[str, set[str]] = {}
        for each in self.operations.values():
            for name in (*each.sets, DEFAULT_SET) if each.by_default else each.sets:
                members.setdefault(name.lower(), set()).add(each.name)
        typed = [DEFAULT_SET] if sets is None else [sets] if isinstance(sets, str) else sets
        chosen: set[str] = set()
        for name in " ".join(typed).replace(",", " ").lower().split() or [""]:
            if name not in members:
                raise VaultError(f'"{name}" is no set of tools; {choose_from(name, members)}')
            chosen |= members[name]
        return [each for each in self.operations.values() if each.name in chosen]

    def recover(self, root: Path) -> bool:
        """Finish the work that a crash left half done. True if there was any."""
        state = f"{root}/{STATE_FOLDER}/"
        pending = [each for name, each in self.recoveries.items() if os.path.exists(state + name)]
        for each in pending:
            each.load()(root)
        return bool(pending)

    def catch_up(self, root: Path, *merged: Merged) -> list[str]:
        """Let each plugin act on what a pull or sync has brought. Gives the files that changed."""
        return [p for each in self.catch_ups.values() for p in each.load()(root, *merged) or ()]

    def require_complete(self) -> None:
        """Raise if a plugin failed to load: a check could pass what its rules would fail."""
        if self.failures:
            raise PluginError("\n".join(self.failures.values()))

    def describe(self) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = []
        for plugin, origin in self.plugins:
            about = {"name": plugin.name, "origin": origin, "description": plugin.description}
            parts = {field: [item.name for item in getattr(plugin, field)] for field in _PARTS}
            rows.append({**about, "error": None, **parts})
        return rows + [{"name": name, "error": error} for name, error in self.failures.items()]


def _require_tuple(what: str, items: Any, kind: type, *others: type) -> None:
    if type(items) not in (tuple, *others) or not all(isinstance(item, kind) for item in items):
        raise TypeError(f"{what} must be a tuple of {kind.__name__}")


def _operation_problem(item: object, taken: Container[str]) -> str | None:
    """Why an operation is malformed, as far as can be told without importing its code."""
    if not isinstance(item, Operation):
        return f"{item!r:.60} must be given as Operation(name, function)"
    if not (isinstance(item.name, str) and item.name.isascii() and item.name.isidentifier()):
        return f'"{item.name}" must be named like a function'
    if item.name in taken:
        return f'"{item.name}" is already among the operations'
    if not (callable(item.target) or (isinstance(item.target, str) and ":" in item.target)):
        return f'the target of "{item.name}" must be a function, or "module:function"'
    if item.destructive and not item.writes:
        return f'"{item.name}" is destructive, so it needs writes=True'
    if type(item.sets) is not tuple or not all(isinstance(name, str) for name in item.sets):
        return f'the sets of "{item.name}" must be a tuple of names'
    return None


def _require_usable(item: object) -> None:
    """Refuse a malformed part of a plugin now, since it would show only later, or never."""
    if isinstance(item, Rule):
        if item.severity not in ("error", "warning"):
            raise ValueError(f'the severity of "{item.name}" must be "error" or "warning"')
        if item.check is not None and not callable(item.check):
            raise TypeError(f'the check of "{item.name}" must be a function')
    elif isinstance(item, StarterFile):
        for name in item.name.removeprefix(".obsidian/").split("/"):
            if problem := name_problem(name):
                raise ValueError(f'"{item.name}" cannot be a file of a vault: {problem}')
        if not isinstance(item.content, str | bytes | Path):
            raise TypeError(f'the content of "{item.name}" must be text, bytes or a Path')
    elif isinstance(item, DocType):
        _require_tuple(f'the paths of "{item.name}"', item.paths, str, list)
        _require_tuple(f'the properties of "{item.name}"', item.properties, PropertySpec)
        _require_tuple(f'the sections of "{item.name}"', item.sections, SectionSpec)
        for spec in item.properties:
            _require_tuple(f'the allowed values of "{spec.name}"', spec.allowed, object)
            if spec.type not in get_args(PropertyType):
                choices = ", ".join(get_args(PropertyType))
                raise ValueError(f'the type of "{spec.name}" must be one of {choices}')


@cache
def installed_plugins() -> Registry:
    registry = Registry()
    for module in _BUILT_IN:
        registry.add(module, "built in", Extension(module, f"{module}:PLUGIN").load)
    if _may_have_entry_points():
        from importlib.metadata import entry_points

        for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
            origin = f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.value
            registry.add(entry.name, origin, entry.load)
    return registry


def _may_have_entry_points() -> bool:
    """Whether any installed package names our entry point group, by its metadata files.

    Not importing `importlib.metadata` saves about a seventh of a warm `check`.
    """
    marker = ENTRY_POINT_GROUP.encode()
    for folder in sys.path:
        with suppress(OSError):
            for name in os.listdir(folder or "."):
                if name.endswith((".dist-info", ".egg-info")):
                    file = os.path.join(folder, name, "entry_points.txt")
                    with suppress(OSError), open(file, "rb") as stream:
                        if marker in stream.read():
                            return True
    return False
