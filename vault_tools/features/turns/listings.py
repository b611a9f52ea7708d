"""Findings as a table, and back."""

import re
from collections.abc import Sequence
from typing import Any

from vault_tools.features.turns.values import format_data, format_json, read_data
from vault_tools.markdown.elements import Table, format_table, label_key

LISTINGS = "Current Listings"

_TITLES = {"name": "Product", "price": "Price", "vendor": "Vendor", "url": "URL"}
_KEYS = {label_key(title): key for key, title in _TITLES.items()}
_URL = r"https?://(?:(?!&#?\w+;|%%)[A-Za-z0-9._~:/?#@!&'*+,;=%-])+"


def format_findings(findings: Sequence[dict[str, Any]]) -> str:
    keys = list(dict.fromkeys([*_TITLES, *(key for finding in findings for key in finding)]))
    rows = [[_cell(key, row[key]) if key in row else "" for key in keys] for row in findings]
    return format_table([_title(key) for key in keys], rows)


def _title(key: str) -> str:
    """A key that would read as one of the four standard columns is spelt as code."""
    return _TITLES.get(key) or (format_json if label_key(key) in _KEYS else format_data)(key)


def _cell(key: str, value: object) -> str:
    is_url = key == "url" and isinstance(value, str) and re.fullmatch(_URL, value)
    return f"[link]({value})" if is_url else format_data(value)


def read_findings(table: Table) -> list[dict[str, Any]]:
    keys = [
        (not title.startswith("`") and _KEYS.get(label_key(title))) or str(read_data(title))
        for title in table.header
    ]
    return [
        {key: _value(cell) for key, cell in zip(keys, row, strict=True) if cell}
        for row in table.rows
    ]


def _value(cell: str) -> Any:
    link = re.fullmatch(r"\[link\]\((.*)\)", cell)
    return link[1] if link else read_data(cell)
