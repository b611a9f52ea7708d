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
    """Reads a note's properties as text, numbers and times: `PropertyReader(note.properties)`.

    Names are found in any letter case, and an emptied property counts as absent. It allows for
    Obsidian's editor, which may turn text into a number, or one value into a list of one.
    """

    def __init__(self, properties: Mapping[str, Any]) -> None:
        self._values = properties

    def __contains__(self, key: str) -> bool:
        """Whether the name stands in the block, with a value or without."""
        return any(str(name).lower() == key.lower() for name in self._values)

    def get(self, key: str) -> Any:
        """Return the value as YAML gives it, or None. The exact spelling of the name wins."""
        value = self._values.get(key)
        if value is None:
            for name, given in self._values.items():
                if given is not None and str(name).lower() == key.lower():
                    value = given
        return value

    def texts(self, key: str) -> list[str]:
        """Return each item of a list, or a single value, as text; empty if there is none."""
        value = self.get(key)
        items = value if isinstance(value, list) else [value]
        return [restore_text(str(item)) for item in items if item is not None]

    def text(self, key: str) -> str | None:
        """Return the value, or the first item of a list, as text; None if there is none."""
        return next(iter(self.texts(key)), None)

    def number(self, key: str, low: float = -math.inf, high: float = math.inf) -> float | None:
        """Return the value as a number; None unless it is a finite one from `low` to `high`."""
        try:
            number = float(self.text(key) or "")
        except ValueError:
            return None
        return number if math.isfinite(number) and low <= number <= high else None

    def time(self, key: str) -> datetime | None:
        """Return an ISO 8601 value as a time, local if it has no offset; else None."""
        return parse_time(self.text(key))
