"""From a link's fragment to a heading, block or footnote."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from vault_tools.core.errors import AmbiguousError, NotFoundError
from vault_tools.core.paths import fold
from vault_tools.markdown.link_syntax import NUMBERED_ID, split_wikilink
from vault_tools.markdown.note import Block, Note

Status = Literal["ok", "missing-file", "missing-heading", "missing-block"]

_PUNCTUATION = str.maketrans(dict.fromkeys('!"#$%&()*+,.:;<=>?@^`{|}~/[]\\', " "))
_DRAWING = ".excalidraw.md"
# Excalidraw looks these up among a drawing's elements.
_PARTS_OF_DRAWINGS = ("^", "group=", "area=", "frame=", "clippedframe=")


class Address(NamedTuple):
    path: str
    fragment: str = ""

    def __str__(self) -> str:
        return f"{self.path}#{self.fragment}" if self.fragment else self.path


def split_address(text: str) -> Address:
    """`Note`, `Note#Heading` or `Note#^id`, with or without a wikilink's brackets."""
    bare = text.strip().removeprefix("!")
    if bare.startswith("[[") and bare.endswith("]]"):
        return Address(*split_wikilink(bare[2:-2])[:2])
    path, _, fragment = text.strip().partition("#")
    return Address(path.strip(), fragment)


def heading_key(text: str) -> str:
    return " ".join(fold(text).translate(_PUNCTUATION).split())


def heading_fragment(text: str) -> str:
    """A heading's text as it can stand in a link."""
    return " ".join(re.sub(r"[#|^:\\\[\]`$<]|%%", " ", text).split())


def github_slug(text: str) -> str:
    visible = re.sub(r"\]\([^)]*\)", "", fold(text))
    return re.sub(r"[^\w\- ]", "", visible).replace(" ", "-")


def fragment_parts(fragment: str) -> list[str]:
    return [part.strip() for part in fragment.split("#") if part.strip()]


def block_id_of(fragment: str) -> str | None:
    """The id, if the fragment addresses a block."""
    parts = fragment_parts(fragment)
    return parts[0][1:] if len(parts) == 1 and parts[0].startswith("^") else None


class Anchors:
    """The places in one note that a fragment can address."""

    def __init__(self, note: Note, path: str = "") -> None:
        self.note = note
        self._is_drawing = "excalidraw-plugin" in note.properties or fold(path).endswith(_DRAWING)
        self._headings: dict[str, list[int]] = {}
        for position, heading in enumerate(note.headings):
            self._headings.setdefault(heading_key(heading.text), []).append(position)
        self._blocks = {block.id.lower(): block for block in reversed(note.blocks)}

    def block(self, block_id: str) -> Block | None:
        return self._blocks.get(block_id.lower())

    def is_doubled(self, block_id: str) -> bool:
        """Two clones may each give a claim the same id, and no reader may choose between them."""
        same = (b for b in self.note.blocks if b.id.lower() == block_id.lower() and not b.commented)
        return bool(re.fullmatch(NUMBERED_ID, block_id)) and len([*same]) > 1

    def headings_with_slug(self, fragment: str) -> list[str]:
        """The text of the headings that GitHub would give this anchor."""
        return self._by_slug.get(fold(fragment), []) if fragment else []

    @cached_property
    def _by_slug(self) -> dict[str, list[str]]:
        texts: dict[str, list[str]] = {}
        for heading in self.note.headings:
            texts.setdefault(github_slug(heading.text), []).append(heading.text)
        return texts

    def heading_chain(self, fragment: str) -> list[int] | None:
        """For each part of `a#b`, its position in `note.headings`: later and deeper each time."""
        chain: list[int] = []
        previous, level = -1, 0
        for part in fragment_parts(fragment):
            for position in self._headings.get(heading_key(part), ()):
                if position > previous and self.note.headings[position].level > level:
                    break
            else:
                return None
            previous, level = position, self.note.headings[position].level
            chain.append(position)
        return chain

    def enclosing(self, position: int) -> Iterator[int]:
        """The position of a heading, then of each that it stands under, innermost first."""
        level = 7
        for at in range(position, -1, -1):
            if self.note.headings[at].level < level:
                level = self.note.headings[at].level
                yield at

    def address_of(self, position: int) -> str | None:
        """The fragment that reaches a heading, with as many above it as tell it from namesakes."""
        address = ""
        for at in self.enclosing(position):
            address = f"{heading_fragment(self.note.headings[at].text)}#{address}".strip("#")
            if (self.heading_chain(address) or [])[-1:] == [position]:
                return address
        return None

    def address_around(self, line: int) -> str:
        """The fragment of the innermost section that holds a line and can be reached, or ""."""
        position = bisect_right(self.note.headings, line, key=lambda heading: heading.line) - 1
        return next(filter(None, map(self.address_of, self.enclosing(position))), "")

    def status(self, fragment: str) -> Status:
        if self._is_drawing and fragment.lstrip().startswith(_PARTS_OF_DRAWINGS):
            return "ok"
        if (block_id := block_id_of(fragment)) is not None:
            return "ok" if self.block(block_id) else "missing-block"
        # In `[[A#[^id]]]` the link has closed before the footnote's own bracket.
        if footnote := re.fullmatch(r"\s*\[\^([^\]]+)\]?\s*", fragment):
            known = fold(footnote[1]) in map(fold, self.note.footnotes)
            return "ok" if known else "missing-block"
        return "missing-heading" if self.heading_chain(fragment) is None else "ok"

    def span(self, fragment: str) -> tuple[int, int] | None:
        """The addressed block, or section with its heading. No fragment means the whole note."""
        if (block_id := block_id_of(fragment)) is not None:
            block = None if self.is_doubled(block_id) else self.block(block_id)
            return (block.start, block.end) if block else None
        if chain := self.heading_chain(fragment):
            return self.note.headings[chain[-1]].start, self.note.section_end(chain[-1])
        return (0, self.note.length) if self.status(fragment) == "ok" else None


def span_of(anchors: Anchors, address: Address) -> tuple[int, int]:
    span = anchors.span(address.fragment)
    if span is None and anchors.is_doubled(block_id_of(address.fragment) or ""):
        raise AmbiguousError(f'{address.path} has "{address.fragment}" twice; give one a free id')
    if span is None:
        kind = "heading" if block_id_of(address.fragment) is None else "block"
        raise NotFoundError(
            f'{address.path} has no {kind} "{address.fragment}"; its outline lists what it has'
        )
    return span
