"""What the scan finds in one file.

Offsets count characters in the decoded text; lines and columns count from 1. The records are
plain tuples because a large vault has millions of them.
"""

import builtins
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, TypeVar

R = TypeVar("R")

LinkKind = Literal["wikilink", "markdown", "canvas"]
# How `Link.raw` is spelt between `start` and `end` in the file.
Quoting = Literal["none", "json", "yaml-single", "yaml-double", "yaml-bare"]

NOT_DUAL, FIRST_HALF, SECOND_HALF = 0, 1, 2


class Link(NamedTuple):
    kind: LinkKind
    embed: bool
    path: str  # decoded, and empty for the note itself
    fragment: str  # decoded, without the first `#`
    label: str | None
    raw: str
    line: int
    column: int
    start: int
    end: int
    dest_start: int  # where path and fragment stand within `raw`
    dest_end: int
    commented: bool = False
    quoted: bool = False  # in a quote or callout
    in_table: bool = False
    dual: int = NOT_DUAL
    property: str | None = None
    quoting: Quoting = "none"

    @builtins.property
    def is_bare(self) -> bool:
        """A definition or an HTML attribute, which is a destination with no label."""
        return self.label is None and self.kind == "markdown"

    @builtins.property
    def is_html(self) -> bool:
        return self.is_bare and not self.raw.startswith("[")


class Heading(NamedTuple):
    level: int
    text: str  # the raw source, markup included
    line: int
    start: int
    end: int  # after the heading's own line break
    text_start: int


class Block(NamedTuple):
    id: str
    line: int  # of the id
    column: int
    id_start: int  # after the `^`
    start: int  # the paragraph, list item, quote or table that the id names
    end: int
    commented: bool


class Tag(NamedTuple):
    name: str  # without `#`
    line: int
    column: int


class Property(NamedTuple):
    key: str
    line: int
    start: int  # of the key
    value_start: int
    value_end: int


class Mention(NamedTuple):
    """A string or wikilink in a Dataview query."""

    line: int
    text: str
    is_path: bool  # by its place, as after `FROM`


class Problem(NamedTuple):
    line: int
    column: int
    message: str


class Note(NamedTuple):
    """What parsing found in one note: its properties, links, headings, block ids and tags.

    It does not hold the text. Offsets count characters in that text, and lines count from 1. Treat
    `properties` as read-only; dates in it are strings, as in YAML 1.2.
    """

    length: int
    body_start: int
    properties: dict[str, Any]
    property_spans: tuple[Property, ...] = ()
    links: tuple[Link, ...] = ()
    headings: tuple[Heading, ...] = ()
    blocks: tuple[Block, ...] = ()
    tags: tuple[Tag, ...] = ()
    # Wikilinks that a bare pipe splits across table cells. They are not links.
    split_links: tuple[Link, ...] = ()
    # They lead to files too, but are not in Obsidian's index: embeds in properties, links in
    # admonition fences, definitions and HTML attributes.
    references: tuple[Link, ...] = ()
    # Typed as links, and read as none: unquoted in a property, or with a space in the destination.
    slips: tuple[Link, ...] = ()
    footnote_marks: tuple[Link, ...] = ()  # each `[^1]`, with the name as its label
    mentions: tuple[Mention, ...] = ()
    aliases: tuple[str, ...] = ()
    footnotes: tuple[str, ...] = ()
    # Line and rule of each silencing comment; `*` stands for every rule.
    silenced: tuple[tuple[int, str], ...] = ()
    conflicts: tuple[int, ...] = ()  # the first line of each merge conflict
    invalid_properties: Problem | None = None
    # A fence or comment that runs to the end, and would swallow anything appended.
    unclosed: Problem | None = None
    # Spares the others a look for `base` blocks.
    may_hold_base: bool = False
    # The same for other queries, and for Templater's commands.
    may_hold_code: bool = False

    @property
    def unindexed(self) -> tuple[Link, ...]:
        """What is meant to lead to a file, but is not among `links` or in Obsidian's index."""
        return self.split_links + self.references + self.slips

    def section_end(self, position: int) -> int:
        """Return the offset at which the section of `headings[position]` ends, with subsections."""
        headings = self.headings
        level = headings[position].level
        for later in range(position + 1, len(headings)):
            if headings[later].level <= level:
                return headings[later].start
        return self.length

    def line_of_property(self, key: str) -> int:
        """Return the line of a property, named in any letter case; 1 if it is absent."""
        key = key.lower()
        return next((span.line for span in self.property_spans if span.key.lower() == key), 1)


class Locator:
    """Turns offsets into lines and columns, in linear time while the offsets rise."""

    __slots__ = ("_line", "_line_start", "_offset", "_text")

    def __init__(self, text: str) -> None:
        self._text = text
        self._offset = self._line_start = 0
        self._line = 1

    def at(self, offset: int) -> tuple[int, int]:
        """The same as calling the locator, and quicker."""
        text, previous = self._text, self._offset
        if offset < self._line_start:
            self._line -= text.count("\n", offset, previous)
            self._line_start = text.rfind("\n", 0, offset) + 1
        elif breaks := text.count("\n", previous, offset):
            self._line += breaks
            self._line_start = text.rfind("\n", previous, offset) + 1
        self._offset = offset
        return self._line, offset - self._line_start + 1

    __call__ = at


# Makes a record from all of its fields in order, in a third of the time of its constructor.
record: Callable[[type[R], Iterable[Any]], R] = tuple.__new__  # type: ignore[assignment]
