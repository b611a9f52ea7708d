"""Reads properties as people and Obsidian's editor leave them. It loads no parser."""

import math
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from vault_tools.core.clock import parse_time

_LINK_LIKE = re.compile(r"\\*\[.*(?:\]\]|\))", re.DOTALL)


def protect_text(text: str) -> str:
    """Outside text as a property value: a backslash keeps it from being a link."""
    return "\\" + text if _LINK_LIKE.fullmatch(text) else text


def restore_text(value: str) -> str:
    return value[1:] if value.startswith("\\") and _LINK_LIKE.fullmatch(value) else value


class PropertyReader:
    """Names are found without regard to case, and an emptied property counts as absent.

    Obsidian's editor may have turned text into a number, or one value into a list of one.
    """

    def __init__(self, properties: Mapping[str, Any]) -> None:
        self._values = properties

    def __contains__(self, key: str) -> bool:
        """Whether the name stands in the block, with a value or without."""
        return any(str(name).lower() == key.lower() for name in self._values)

    def get(self, key: str) -> Any:
        """The value as YAML gives it. The exact spelling wins, and otherwise the last."""
        value = self._values.get(key)
        if value is None:
            for name, given in self._values.items():
                if given is not None and str(name).lower() == key.lower():
                    value = given
        return value

    def texts(self, key: str) -> list[str]:
        value = self.get(key)
        items = value if isinstance(value, list) else [value]
        return [restore_text(str(item)) for item in items if item is not None]

    def text(self, key: str) -> str | None:
        return next(iter(self.texts(key)), None)

    def number(self, key: str, low: float = -math.inf, high: float = math.inf) -> float | None:
        """None unless it is a finite number within the bounds."""
        try:
            number = float(self.text(key) or "")
        except ValueError:
            return None
        return number if math.isfinite(number) and low <= number <= high else None

    def time(self, key: str) -> datetime | None:
        return parse_time(self.text(key))
