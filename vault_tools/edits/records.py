"""What edits give back. `diff` is set by a dry run only, and paths are those after the edit."""

from collections.abc import Sequence
from typing import NamedTuple

from vault_tools.core.findings import Finding


class EditResult(NamedTuple):
    path: str
    changed: list[str]  # the files whose text changed; empty if all was as asked already
    links: int  # rewritten to follow the edit
    digest: str  # of the note afterwards
    diff: str | None = None


class LeftBehind(NamedTuple):
    """Text that named what moved, and that only a person can safely change."""

    kind: str  # dataview, property, bookmark or setting
    path: str  # of the note or settings file that holds it
    line: int
    text: str
    target: str  # where the file or folder that it named is now

    def __str__(self) -> str:
        return f'{self.path}:{self.line}: {self.kind} "{self.text}" should lead to {self.target}'


class MoveResult(NamedTuple):
    source: str
    destination: str
    moved: dict[str, str]  # each file's old and new path
    changed: list[str]
    links: int
    digest: str | None  # None for a folder or an attachment
    diff: str | None = None
    left_behind: Sequence[LeftBehind] = ()


class Fix(NamedTuple):
    rule: str
    path: str
    line: int
    column: int
    old: str
    new: str
    reason: str = ""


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


class WriteResult(NamedTuple):
    path: str
    changed: list[str]  # empty if all was as asked already
    digest: str  # of the note afterwards
    findings: list[Finding]  # that it caused, in any note; a dry run has none
    resolved_findings: int
    diff: str | None = None


class DeleteResult(NamedTuple):
    path: str
    trashed: dict[str, str]  # each file's path, and its place in the trash
    findings: list[Finding]
    resolved_findings: int
    diff: str | None = None


class HistoryEntry(NamedTuple):
    id: str
    time: str
    label: str
    files: list[str]  # a moved one under both names
    user: str | None  # of the scope under which it was made
    routine: bool  # a pipeline's write, which is undone only by its id


class UndoResult(NamedTuple):
    undone: HistoryEntry
    findings: list[Finding]
    resolved_findings: int
    diff: str | None = None


class RenameResult(NamedTuple):
    """Of a tag or a property."""

    old: str
    new: str
    changed: list[str]
    places: int  # in notes and bases
    diff: str | None = None
    passed_over: tuple[str, ...] = ()  # notes left alone, since a program depends on that property


class TagCount(NamedTuple):
    tag: str
    notes: int
    uses: int


class PropertyCount(NamedTuple):
    key: str
    notes: int
    types: dict[str, int]  # the number of values of each type
    mixed: bool
    declared: str | None  # in Obsidian's types.json
