"""Takes out of a note that stays whatever leads to, or quotes, something that goes."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator

from vault_tools.features.memory.content import FORGOTTEN
from vault_tools.markdown.note import SECOND_HALF, Link, Note
from vault_tools.markdown.splices import Splice, apply_splices

Span = tuple[int, int]

# What our writers put behind a link: its path as the caller spelt it, or what it is cited for.
_BEHIND_LINK = re.compile(r' \([^\s()]*[/_.][^()\n]*\)| - ".*"')
# A line, with those that are indented under it.
_ENTRY = re.compile(r"(?m)^([ \t]*)\S.*(?:\n\1[ \t]+\S.*)*\n?")


def entries(text: str, start: int, end: int, goes: Callable[[Span], bool]) -> list[Span]:
    """The rows, list items and lines in a stretch of a note that are to go."""
    spans = (match.span() for match in _ENTRY.finditer(text, start, end))
    # A table would be lost with its first row.
    return [span for span in spans if not text.startswith("|--", span[1]) and goes(span)]


def whole_lines(text: str, start: int, end: int) -> Span:
    return text.rfind("\n", 0, start) + 1, text.find("\n", max(start, end - 1)) + 1 or len(text)


def section_span(note: Note, title: str) -> Span:
    """Empty if the note has no heading that starts so."""
    for position, heading in enumerate(note.headings):
        if heading.level == 2 and heading.text.lower().startswith(title.lower()):
            return heading.end, note.section_end(position)
    return 0, 0


def mended(text: str, dead: Iterable[Link], cuts: Collection[Span], *, is_ours: bool) -> str:
    """Without `cuts` and the `dead` links. A person's link leaves its label, which they wrote."""
    # What stood between two blank lines takes one of them along.
    splices = [
        Splice(start, end + (text[start - 2 : start] + text[end : end + 1] == "\n\n\n"), "")
        for start, end in cuts
    ]
    splices += _unlinked(text, sorted(dead, key=lambda link: link.start), is_ours)
    apart: list[Splice] = []
    for splice in sorted(splices, key=lambda each: (each.start, -each.end)):
        if not apart or apart[-1].end <= splice.start:
            apart.append(splice)
        elif apart[-1].end < splice.end:
            apart[-1] = apart[-1]._replace(end=splice.end)
    return apply_splices(text, apart)


def _unlinked(text: str, dead: list[Link], is_ours: bool) -> Iterator[Splice]:
    for before, link in zip([None, *dead], dead, strict=False):
        if link.kind == "canvas":
            continue
        end, label = link.end, None if is_ours or link.embed else link.label
        if is_ours and not link.quoted and (behind := _BEHIND_LINK.match(text, end)):
            end = behind.end()
        if link.dual == SECOND_HALF and before:
            yield Splice(before.end, end, "")
        else:
            # Within YAML or JSON, only plain words are sure to leave the value whole.
            is_plain = re.fullmatch(r"[\w ]+" if link.quoting != "none" else r"[^\n]+", label or "")
            yield Splice(link.start, end, str(label) if is_plain else FORGOTTEN)


def without_cards(canvas: str, dead: Iterable[Link]) -> str:
    """A card that showed a file becomes one of text, so its place and its arrows stay."""
    files = {(link.path, link.fragment) for link in dead if link.kind == "canvas"}
    if not files:
        return canvas
    data = json.loads(canvas)
    for node in data["nodes"]:
        shown = isinstance(node, dict) and (node.get("file"), str(node.get("subpath") or "")[1:])
        if shown in files:
            node.pop("subpath", None)
            del node["file"]
            node |= {"type": "text", "text": FORGOTTEN}
    return json.dumps(data, indent="\t", ensure_ascii=False)
