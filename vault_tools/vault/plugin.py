"""What a plugin can add. The built-in features are plugins too."""

from importlib import import_module
from typing import Any, NamedTuple

from vault_tools.checks.rule import Rule
from vault_tools.core.errors import PluginError, VaultError
from vault_tools.documents.doctype import DocType


class Extension(NamedTuple):
    """A named object. As `"module:attribute"`, it is imported only when it is used."""

    name: str
    target: object
    summary: str = ""

    def load(self) -> Any:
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


class Plugin(NamedTuple):
    name: str
    description: str = ""
    doc_types: tuple[DocType, ...] = ()
    rules: tuple[Rule, ...] = ()
    commands: tuple[Extension, ...] = ()  # click commands
    directives: tuple[Extension, ...] = ()
    answerers: tuple[Extension, ...] = ()
    settings: tuple[Extension, ...] = ()  # a pydantic model for each table of the settings file
