"""`vault-tools.toml`. An empty or absent file is read without loading pydantic."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from vault_tools.core.errors import DocumentIOError, SettingsError
from vault_tools.core.paths import SETTINGS_FILE
from vault_tools.documents.doctype import DocType
from vault_tools.storage.files import decode
from vault_tools.vault.registry import Registry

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
