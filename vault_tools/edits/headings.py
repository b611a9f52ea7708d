"""Finds the heading that someone means, and keeps fragments on their places through a rename."""

import re
from bisect import bisect_left
from collections.abc import Callable
from operator import attrgetter

from vault_tools.core.errors import AmbiguousError, NotFoundError
from vault_tools.core.wording import nearest
from vault_tools.edits.records import Outline, OutlineBlock, OutlineHeading
from vault_tools.links.fragments import (
    Anchors,
    block_id_of,
    fragment_parts,
    heading_fragment,
    heading_key,
)
from vault_tools.markdown.link_syntax import BLOCK_ID
from vault_tools.markdown.note import Heading, Note
from vault_tools.storage.files import TextFile


def outline_of(file: TextFile, note: Note) -> Outline:
    last_line = file.text.count("\n") + (not file.text.endswith("\n"))
    line_at = {heading.start: heading.line for heading in note.headings}
    headings = []
    for at, heading in enumerate(note.headings):
        end_line = line_at.get(note.section_end(at), last_line + 1) - 1
        headings.append(OutlineHeading(heading.level, heading.text, heading.line, end_line))
    blocks = [OutlineBlock(block.id, block.line) for block in note.blocks]
    return Outline(file.path, file.digest, headings, blocks)


def title_of_heading(heading: Heading) -> str:
    """Its text without a block id."""
    return re.sub(rf"\s\^{BLOCK_ID}$", "", heading.text).rstrip()


def find_heading(path: str, note: Note, name: str) -> int:
    """By its text, `## Text`, `Parent#Text` or `line:12`. The closest kind of match decides."""
    name = name.strip()
    lines = lineages(note)
    for fits in _tests(note, lines, name):
        found = [position for position in range(len(note.headings)) if fits(position)]
        if len(found) == 1:
            return found[0]
        if found:
            raise AmbiguousError(
                f'"{name}" fits several headings in {path}; give a chain or a line from these:',
                [_address([note.headings[at] for at in lines[position]]) for position in found],
            )
    near = nearest(name, [heading.text for heading in note.headings], cutoff=65)
    way_out = f'did you mean "{near}"?' if near else "its outline lists what it has"
    raise NotFoundError(f'{path} has no heading "{name}"; {way_out}')


def _tests(note: Note, lines: list[list[int]], name: str) -> list[Callable[[int], bool]]:
    headings = note.headings
    marks = re.match(r"(#{1,6})\s+", name)
    key, parts = _key(name), [_key(part) for part in fragment_parts(name)]

    def is_named(at: int, wanted: str) -> bool:
        return wanted in (_key(headings[at].text), _key(title_of_heading(headings[at])))

    def ends_chain(at: int) -> bool:
        if len(parts) < 2 or not is_named(at, parts[-1]):
            return False
        above = iter(lines[at][:-1])
        return all(any(is_named(parent, part) for parent in above) for part in parts[:-1])

    def has_level(at: int) -> bool:
        return marks is None or headings[at].level == len(marks[1])

    return [
        lambda at: name in (headings[at].text, title_of_heading(headings[at])),
        lambda at: name == f"line:{headings[at].line}",
        lambda at: (
            name.endswith(f"(line:{headings[at].line})")
            and name == _address([headings[above] for above in lines[at]]).strip()
        ),
        ends_chain,
        lambda at: bool(key) and is_named(at, key) and has_level(at),
    ]


def _key(text: str) -> str:
    return heading_key(text).replace(" ", "")


def _address(lineage: list[Heading]) -> str:
    chain = "#".join(heading_fragment(heading.text) for heading in lineage)
    return f"{chain} (line:{lineage[-1].line})"


def place_of(anchors: Anchors | None, fragment: str) -> tuple[str, int] | None:
    """What a fragment reaches, by a position that renaming leaves alone. None if it is broken."""
    if anchors is None or not fragment:
        return "file", 0
    if (block_id := block_id_of(fragment)) is not None:
        block = anchors.block(block_id)
        start = attrgetter("id_start")
        return block and ("block", bisect_left(anchors.note.blocks, start(block), key=start))
    if chain := anchors.heading_chain(fragment):
        return "heading", chain[-1]
    return ("file", 0) if anchors.status(fragment) == "ok" else None


def anchor_names(note: Note) -> tuple[list[str], list[str]]:
    return [heading.text for heading in note.headings], [block.id for block in note.blocks]


def followed_fragment(fragment: str, before: Anchors, after: Anchors) -> str:
    """The fragment that reaches in `after` what `fragment` reached in `before`."""
    place = place_of(before, fragment)
    if place is None or place[0] == "file":
        return fragment
    kind, position = place
    if kind == "block":
        old_id, new_id = before.note.blocks[position].id, after.note.blocks[position].id
        return fragment if old_id == new_id else f"^{new_id}"
    parts = fragment_parts(fragment)
    renamed = []
    for part, at in zip(parts, before.heading_chain(fragment) or [], strict=True):
        old, new = before.note.headings[at].text, after.note.headings[at].text
        still_fits = heading_key(part) == heading_key(new) and part != heading_fragment(old)
        renamed.append(part if old == new or still_fits else heading_fragment(new))
    followed = fragment if renamed == parts else "#".join(renamed)
    return followed if place_of(after, followed) == place else fragment_for(after, position)


def fragment_for(anchors: Anchors, position: int) -> str:
    """The shortest chain that reaches a heading, if any does."""
    headings, place = anchors.note.headings, ("heading", position)
    own = chain = heading_fragment(headings[position].text)
    if place_of(anchors, own) != place:
        for parent in reversed(lineages(anchors.note)[position][:-1]):
            chain = f"{heading_fragment(headings[parent].text)}#{chain}"
            if place_of(anchors, chain) == place:
                return chain
    return own


def lineages(note: Note) -> list[list[int]]:
    """For each heading, the positions of those above it, outermost first, and then its own."""
    lines: list[list[int]] = [[]]
    for position, heading in enumerate(note.headings):
        above = [at for at in lines[-1] if note.headings[at].level < heading.level]
        lines.append([*above, position])
    return lines[1:]
