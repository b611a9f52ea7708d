"""Keeps a fragment on its heading or block while their names change."""

from bisect import bisect_left

from vault_tools.links.fragments import (
    Anchors,
    block_id_of,
    fragment_parts,
    heading_fragment,
    heading_key,
)
from vault_tools.markdown.note import Note


def place_of(anchors: Anchors | None, fragment: str) -> tuple[str, int] | None:
    """What a fragment reaches, by a position that renaming leaves alone. None if it is broken."""
    if anchors is None or not fragment:
        return "file", 0
    if (block_id := block_id_of(fragment)) is not None:
        block = anchors.block(block_id)
        return None if block is None else ("block", _block_position(anchors.note, block.id_start))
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
    renamed = [
        _followed_part(part, before.note.headings[at].text, after.note.headings[at].text)
        for part, at in zip(parts, before.heading_chain(fragment) or [], strict=True)
    ]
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


def _followed_part(part: str, old: str, new: str) -> str:
    still_fits = heading_key(part) == heading_key(new) and part != heading_fragment(old)
    return part if old == new or still_fits else heading_fragment(new)


def _block_position(note: Note, id_start: int) -> int:
    return bisect_left(note.blocks, id_start, key=lambda block: block.id_start)
