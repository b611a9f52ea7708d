"""The shared shape of a claim or fact: a list item with a block id, and its details under it.

    - The Heron Mini costs $29 ^claim-001
      - **Source:** https://shop.example.com/heron
      - **Expires:** 2031-05-09T18:00:00+02:00

A list item can be linked, which a table row cannot.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import count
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
from vault_tools.storage.files import digest_of
from vault_tools.storage.store import Store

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


def new_ids(prefix: str, text: str, after: int = 0) -> Iterator[str]:
    """`claim-001` and on, after the highest number that `text` defines or links to."""
    used = re.findall(rf"\^{prefix}-([0-9]{{1,9}})\b", text)
    return (f"{prefix}-{number:03d}" for number in count(max([after, *map(int, used)]) + 1))


class IdCounter:
    """Remembers the last id given, which the note forgets if a person deletes that line.

    Used under the vault lock. It is a hint: without it, numbering goes by the note alone.
    """

    def __init__(self, store: Store, path: str, prefix: str) -> None:
        self._prefix = prefix
        self._file = store.state_file("ids") / f"{digest_of(os.fsencode(path))[:16]}-{prefix}"

    def fresh(self, text: str) -> Iterator[str]:
        last = 0
        with suppress(OSError, ValueError):
            last = int(self._file.read_bytes())
        return new_ids(self._prefix, text, last)

    def record(self, last_id: str) -> None:
        with suppress(OSError):
            self._file.parent.mkdir(exist_ok=True)
            self._file.write_bytes(last_id.rpartition("-")[2].encode())
