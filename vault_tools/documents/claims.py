"""The shared shape of a claim or fact: a list item with a block id, and its details under it.

    - The Heron Mini costs $29 ^claim-001
      - **Source:** https://shop.example.com/heron
      - **Expires:** 2031-05-09T18:00:00+02:00

A list item can be linked, which a table row cannot.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from textwrap import dedent
from typing import NamedTuple

from vault_tools.core.clock import parse_time
from vault_tools.markdown.elements import (
    Element,
    Field,
    Item,
    Items,
    format_field,
    label_key,
    read_elements,
    split_fields,
)
from vault_tools.markdown.note import Block

EXPIRES = "Expires"

_ID = re.compile(r"(?:\A|\s)\^([A-Za-z0-9-]+)\Z")


class ClaimItem(NamedTuple):
    """Text and details are inline source. Details are keyed by `label_key`."""

    id: str | None
    text: str
    details: dict[str, str]

    @property
    def expires_at(self) -> datetime | None:
        return parse_time(self.details.get(label_key(EXPIRES)))


def format_claim(block_id: str, text: str, details: Mapping[str, str | None]) -> str:
    lines = [f"- {text} ^{block_id}" if text else f"- ^{block_id}"]
    lines += [f"  - {format_field(k, v)}" for k, v in details.items() if v is not None]
    return "\n".join(lines)


def read_claim(item: Item) -> ClaimItem:
    marker = _ID.search(item.text)
    text = item.text[: marker.start()].rstrip() if marker else item.text
    return ClaimItem(marker[1] if marker else None, text, item_details(item))


def item_details(item: Item) -> dict[str, str]:
    fields = [
        field
        for child in list_items(item.children)
        for field in split_fields(child.text)
        if isinstance(field, Field)
    ]
    return {label_key(field.label): field.value for field in reversed(fields)}


def list_items(elements: Iterable[Element]) -> Iterator[Item]:
    return (item for element in elements if isinstance(element, Items) for item in element.items)


def claim_at(text: str, block: Block) -> ClaimItem | None:
    """The claim that a block id names, if it names a list item."""
    line_start = text.rfind("\n", 0, block.start) + 1
    items = list_items(read_elements(dedent(text[line_start : block.end])))
    return next(map(read_claim, items), None)
