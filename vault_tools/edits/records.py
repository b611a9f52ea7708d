"""What edits give back. `diff` is set by a dry run only, and paths are those after the edit."""

from typing import NamedTuple


class EditResult(NamedTuple):
    path: str
    changed: list[str]  # the files whose text changed; empty if all was as asked already
    links: int  # rewritten to follow the edit
    digest: str  # of the note afterwards
    diff: str | None = None


class MoveResult(NamedTuple):
    source: str
    destination: str
    moved: dict[str, str]  # each file's old and new path
    changed: list[str]
    links: int
    digest: str | None  # None for a folder or an attachment
    diff: str | None = None


class Fix(NamedTuple):
    rule: str
    path: str
    line: int
    column: int
    old: str
    new: str


class FixResult(NamedTuple):
    fixes: list[Fix]
    changed: list[str]
    diff: str | None = None


class OutlineHeading(NamedTuple):
    level: int
    text: str
    line: int
    end_line: int  # the last line of its section, subsections included


class OutlineBlock(NamedTuple):
    id: str
    line: int


class Outline(NamedTuple):
    path: str
    digest: str
    headings: list[OutlineHeading]
    blocks: list[OutlineBlock]
