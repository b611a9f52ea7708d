"""Re-exports that load on first use, so that a command pays only for what it needs."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def lazy_exports(
    module: str, names_by_home: Mapping[str, str]
) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """A module's `__all__`, `__getattr__` and `__dir__`. Homes are named from the package."""
    homes = {name: home for home, names in names_by_home.items() for name in names.split()}

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(import_module(f"vault_tools.{homes[name]}"), name)

    return sorted(homes), load, lambda: sorted(homes)


def lazily(target: str) -> Callable[..., Any]:
    """The function `"module:name"`, which is imported when it is first called."""
    module, _, name = target.partition(":")
    return lambda *arguments: getattr(import_module(module), name)(*arguments)
