"""Re-exports that load on first use, so that a command pays only for what it needs."""

import re
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

_IMPORT = re.compile(r"(?m)^    from (\S+) import (\([^)]*\)|.*)")


def lazy_exports(module: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Make the `__getattr__` and `__dir__` that serve a module's imports for type checkers."""

    @cache
    def homes() -> dict[str, str]:
        imports = _IMPORT.findall(Path(str(sys.modules[module].__file__)).read_text("utf-8"))
        return {name: home for home, names in imports for name in re.findall(r"as (\w+)", names)}

    def load(name: str) -> Any:
        if name == "__all__":
            return sorted(homes())
        if name not in homes():
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(import_module(homes()[name]), name)

    return load, lambda: sorted(homes())


def lazily(target: str) -> Callable[..., Any]:
    """The function `"module:name"`, which is imported when it is first called."""
    module, _, name = target.partition(":")
    load = cache(lambda: getattr(import_module(module), name))
    return lambda *arguments: load()(*arguments)
