"""Finds and loads plugins. Code comes from installed packages only, never from a vault."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any, get_args

from vault_tools.checks.rule import Rule
from vault_tools.core.errors import PluginError
from vault_tools.documents.doctype import DocType, PropertySpec, PropertyType, SectionSpec
from vault_tools.vault.plugin import Extension, Plugin

ENTRY_POINT_GROUP = "vault_tools.plugins"

# Named here and not in our own entry points, since reading those would slow every command.
_BUILT_IN = (
    "vault_tools.vault.core_plugin",
    "vault_tools.features.turns.plugin",
    "vault_tools.features.investigations.plugin",
    "vault_tools.features.answers.plugin",
    "vault_tools.features.prompts.plugin",
)
_CORE_SETTINGS = ("ignore", "severity", "types")


class Registry:
    def __init__(self) -> None:
        self.plugins: list[tuple[Plugin, str]] = []  # each with where it came from
        self.failures: dict[str, str] = {}
        self.doc_types: dict[str, DocType] = {}
        self.rules: dict[str, Rule] = {}
        self.commands: dict[str, Extension] = {}
        self.directives: dict[str, Extension] = {}
        self.answerers: dict[str, Extension] = {}
        self.settings: dict[str, Extension] = {}

    def add(self, name: str, origin: str, load: Callable[[], object]) -> None:
        """A plugin that fails adds nothing, and is remembered."""
        try:
            plugin = load()
            if not isinstance(plugin, Plugin):
                raise TypeError(f"it must be a vault_tools.Plugin, not {type(plugin).__name__}")
            additions = list(self._additions(plugin))
        except (Exception, SystemExit) as error:
            self.failures[name] = (
                f'the plugin "{name}" ({origin}) failed to load: '
                f"{type(error).__name__}: {error}; fix or uninstall it"
            )
            return
        for table, item in additions:
            table[item.name] = item
        self.plugins.append((plugin, origin))

    def _additions(self, plugin: Plugin) -> Iterator[tuple[dict[str, Any], Any]]:
        for field in Plugin._fields[2:]:
            kind: Any = {"doc_types": DocType, "rules": Rule}.get(field, Extension)
            taken = {*getattr(self, field), *(_CORE_SETTINGS if field == "settings" else ())}
            _require_tuple(field, getattr(plugin, field), kind, (tuple, list))
            for item in getattr(plugin, field):
                if item.name in taken:
                    raise ValueError(f'"{item.name}" is already among the {field}')
                taken.add(item.name)
                _require_usable(item)
                yield getattr(self, field), item

    def require_complete(self) -> None:
        """A check without one of its plugins could pass what that plugin would fail."""
        if self.failures:
            raise PluginError("\n".join(self.failures.values()))

    def describe(self) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = [
            {
                "name": plugin.name,
                "origin": origin,
                "description": plugin.description,
                "error": None,
            }
            | {
                field: [item.name for item in getattr(plugin, field)]
                for field in Plugin._fields[2:]
            }
            for plugin, origin in self.plugins
        ]
        return rows + [{"name": name, "error": error} for name, error in self.failures.items()]


def _require_tuple(
    what: str, items: Any, kind: type, containers: tuple[type, ...] = (tuple,)
) -> None:
    if type(items) not in containers or not all(isinstance(item, kind) for item in items):
        raise TypeError(f"{what} must be a tuple of {kind.__name__}")


def _require_usable(item: object) -> None:
    """Slips that would otherwise show only later, or never."""
    if isinstance(item, Rule):
        if item.severity not in ("error", "warning"):
            raise ValueError(f'the severity of "{item.name}" must be "error" or "warning"')
        if item.check is not None and not callable(item.check):
            raise TypeError(f'the check of "{item.name}" must be a function')
    elif isinstance(item, DocType):
        _require_tuple(f'the paths of "{item.name}"', item.paths, str, (tuple, list))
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
    """A look at the metadata files, for a tenth of what importing `importlib.metadata` costs."""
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
