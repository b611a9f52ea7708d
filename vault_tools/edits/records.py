"""What edits give back. `diff` is set by a dry run only, and paths are those after the edit."""

from collections.abc import Sequence
from typing import NamedTuple

from vault_tools.core.findings import Finding
from vault_tools.core.wording import count, one_line


class EditResult(NamedTuple):
    """What an edit of one note did, and the note's `digest` afterwards.

    `changed` has the files whose text changed, if any, and `links` counts the links rewritten.
    """

    path: str
    changed: list[str]
    links: int
    digest: str
    diff: str | None = None


class LeftBehind(NamedTuple):
    """Text that still has an old name, and that only a person can safely change."""

    kind: str  # base, dataview, query, tasks, script, template, property, bookmark or setting
    path: str  # of the file that holds it
    line: int
    text: str
    target: str  # where the file or folder that it named is now, or the new tag or property

    def __str__(self) -> str:
        return f'{self.path}:{self.line}: {self.kind} "{self.text}" should lead to {self.target}'


class OldName(LeftBehind):
    """A tag or property that was left behind."""

    def __str__(self) -> str:
        return f'{self.path}:{self.line}: {self.kind} "{self.text}" should be "{self.target}"'


class ChangedView(NamedTuple):
    """A view of a base whose rows an edit changes, as it is seen from the file `this`."""

    path: str
    line: int  # where the base starts
    view: str
    this: str
    lost: list[str]
    gained: list[str]
    problem: str = ""  # why the rows could not be compared, if so

    def __str__(self) -> str:
        name = f"{self.path}#{self.view}" if self.view else f"{self.path}:{self.line}"
        said = [f"was not compared: {self.problem}"] * bool(self.problem)
        for verb, rows in (("loses", self.lost), ("gains", self.gained)):
            if rows:
                said.append(f"{verb} {count(len(rows), 'row')} ({one_line(', '.join(rows), 80)})")
        return f"{name}{f' in {self.this}' * (self.this != self.path)} {' and '.join(said)}"


class MoveResult(NamedTuple):
    """What a move did. `moved` maps each file's old path to its new one.

    `links` were rewritten in the `changed` files. A folder or attachment has no `digest`.
    """

    source: str
    destination: str
    moved: dict[str, str]
    changed: list[str]
    links: int
    digest: str | None
    diff: str | None = None
    left_behind: Sequence[LeftBehind] = ()
    changed_views: Sequence[ChangedView] = ()

    def to_dict(self) -> dict[str, object]:
        """The fields by name, as `move --format json` prints them."""
        left = [each._asdict() for each in self.left_behind]
        views = [each._asdict() for each in self.changed_views]
        return {**self._asdict(), "left_behind": left, "changed_views": views}


class Fix(NamedTuple):
    """One link that `fix` rewrote from `old` to `new`, with its `rule` and the `reason`."""

    rule: str
    path: str
    line: int
    column: int
    old: str
    new: str
    reason: str = ""

    def to_dict(self) -> dict[str, object]:
        """The fields by name."""
        return self._asdict()


class FixResult(NamedTuple):
    """The repairs that `fix` made, and the files that they `changed`."""

    fixes: list[Fix]
    changed: list[str]
    diff: str | None = None


class ResolveResult(NamedTuple):
    """What `resolve` did. `moved` has the new place of each turn or fact that got a new number.

    `unresolved` says of each file that was left alone why, and `next_steps` what else is to do.
    """

    changed: list[str]
    moved: dict[str, str]
    unresolved: dict[str, str]
    next_steps: list[str]
    diff: str | None = None


class OutlineHeading(NamedTuple):
    """A heading, with the last line of its section, subsections included."""

    level: int
    text: str
    line: int
    end_line: int


class OutlineBlock(NamedTuple):
    """A block id, without its `^`, and its line."""

    id: str
    line: int


class Outline(NamedTuple):
    """A note's headings and block ids, and the `digest` that edits take."""

    path: str
    digest: str
    headings: list[OutlineHeading]
    blocks: list[OutlineBlock]


class WriteResult(NamedTuple):
    """What a write of text did, and the note's `digest` afterwards.

    `findings` are those that it caused in any note, and `resolved_findings` counts those that it
    cleared. `changed` is empty if the note already had this content.
    """

    path: str
    changed: list[str]
    digest: str
    findings: list[Finding]
    resolved_findings: int
    diff: str | None = None


class DeleteResult(NamedTuple):
    """What a deletion did. `trashed` maps each file's path to its place in the trash."""

    path: str
    trashed: dict[str, str]
    findings: list[Finding]
    resolved_findings: int
    diff: str | None = None


class HistoryEntry(NamedTuple):
    """One change that `undo` can take back. A moved file is in `files` under both names.

    `user` is that of its scope. A `routine` change is a pipeline's, and is undone only by its `id`.
    """

    id: str
    time: str
    label: str
    files: list[str]
    user: str | None
    routine: bool


class UndoResult(NamedTuple):
    """The change that was `undone`, and the findings that this caused and resolved."""

    undone: HistoryEntry
    findings: list[Finding]
    resolved_findings: int
    diff: str | None = None


class RenameResult(NamedTuple):
    """What renaming a tag or property did: how many `places` in which `changed` files.

    `passed_over` has the notes left alone because the program that wrote them needs that property.
    """

    old: str
    new: str
    changed: list[str]
    places: int
    diff: str | None = None
    passed_over: tuple[str, ...] = ()
    left_behind: Sequence[LeftBehind] = ()
    changed_views: Sequence[ChangedView] = ()


class TagCount(NamedTuple):
    """A tag, how many `notes` have it, and how many `uses` it has in all."""

    tag: str
    notes: int
    uses: int


class PropertyCount(NamedTuple):
    """A property's name, how many `notes` have it, and how many values of each of the `types`.

    `declared` is its type in Obsidian's `types.json`, if any.
    """

    key: str
    notes: int
    types: dict[str, int]
    mixed: bool
    declared: str | None
