"""The text that is parsed to render a note, and the way back from it to the note's own offsets."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator

from vault_tools.markdown.escaping import unescape_inline
from vault_tools.markdown.note import Link, Locator, Note
from vault_tools.markdown.spans import HIDDEN, Code, blanked, comment_spans

# The scanner has found the internal links and the tags, so the parser sees a number for each.
OPEN, CLOSE, DOLLAR = "\ufdd0", "\ufdd1", "\ufdd2"
_RESERVED = re.compile(r"[\0\ufdd0-\ufdd2&](?:(?<!&)|(?=#(?:0*6497[6-8]|[xX]0*(?i:fdd)[0-2]);))")
_MARKED = re.compile(f"{OPEN}([0-9]+){CLOSE}")
# The parser would read `$5-$10` as a formula, and Obsidian does not.
_PRICE = re.compile(r"\$(?<![\\$]\$)(?=\d)(?![^$\n]{0,500}[^\s$]\$(?!\d))")
_INLINE_FOOTNOTE = re.compile(r"\^(?<!\\\^)\[((?:[^\[\]\n]|\[[^\[\]\n]*\])+)\]")

_Splice = tuple[int, int, str]


def label_of(link: Link) -> str:
    # An embed's label is often its size.
    if link.label and not link.embed:
        return unescape_inline(link.label)
    return " > ".join(filter(None, (link.path, *link.fragment.split("#"))))


class Source:
    """What the parser is given: no properties, comments or block ids, and numbered marks."""

    def __init__(self, text: str, note: Note, links: Iterable[tuple[int, Link]]) -> None:
        text = _RESERVED.sub("\ufffd", text)
        comments = list(comment_spans(text, note.body_start, html=True))
        self.visible = visible = blanked(text, comments)
        self.locate = Locator(text)
        self.marks: list[Link | str] = []
        self._enclosing: set[int] = set()  # the marks that stand for a destination alone
        splices = [(start, end, "") for start, end in ((0, note.body_start), *comments)]
        splices += ((b.id_start - 1, b.id_start + len(b.id), "") for b in note.blocks)
        for start, link in (*links, *((k.start, k) for k in note.references if k.is_bare)):
            if start < note.body_start or visible[start] == HIDDEN:
                continue
            end = link.end
            if link.kind == "markdown" and not link.embed:  # Its label may hold markup.
                start, end = start + link.dest_start, start + link.dest_end
                self._enclosing.add(len(self.marks))
            splices.append(self._mark(start, end, link))
        starts = line_starts(text) if note.tags else []
        for name, line, column in note.tags:
            start = starts[line - 1] + column - 1
            if start >= note.body_start and visible[start : start + 1] == "#":
                splices.append(self._mark(start, start + 1 + len(name), name))

        body, self._in_note = _spliced(text, splices)
        prepared, self._in_body = _spliced(body, _footnotes_defined(body))
        self.data = _PRICE.sub(DOLLAR, prepared).encode(errors="replace")
        self._bytes = self._characters = 0  # up to the offset that was last asked for

    def _mark(self, start: int, end: int, mark: Link | str) -> _Splice:
        self.marks.append(mark)
        return start, end, f"{OPEN}{len(self.marks) - 1}{CLOSE}"

    def in_note(self, offset: int) -> int:
        """The note's offset of one of the parser's, which counts bytes."""
        self._characters += len(self.data[self._bytes : offset].decode())
        self._characters -= len(self.data[offset : self._bytes].decode())
        self._bytes = offset
        return self._in_note(self._in_body(self._characters))

    def line_at(self, offset: int) -> int:
        return self.locate.at(self.in_note(offset))[0]

    def link_in(self, text: str) -> Link | None:
        """The link or embed whose mark starts the text."""
        mark = (found := _MARKED.match(text)) and self.marks[int(found[1])]
        return mark if isinstance(mark, Link) else None

    def plain(self, text: str, *, as_typed: bool = True) -> str:
        """With each mark as text again."""

        def spelled(match: re.Match[str]) -> str:
            mark = self.marks[int(match[1])]
            if isinstance(mark, str):
                return f"#{mark}"
            if int(match[1]) in self._enclosing:
                return mark.raw[mark.dest_start : mark.dest_end]
            return mark.raw if as_typed else label_of(mark)

        return (_MARKED.sub(spelled, text) if OPEN in text else text).replace(DOLLAR, "$")


def line_starts(text: str) -> list[int]:
    return [0, *(line_break.end() for line_break in re.finditer("\n", text))]


def _spliced(text: str, splices: Iterable[_Splice]) -> tuple[str, Callable[[int], int]]:
    """The new text, and a function from its offsets to the old ones. An overlap is passed over."""
    pieces: list[str] = []
    starts, origins = [0], [0]  # of each stretch that is kept
    for start, end, new in sorted(splices):
        if start >= origins[-1]:
            pieces += text[origins[-1] : start], new
            starts.append(starts[-1] + start - origins[-1] + len(new))
            origins.append(end)

    def origin(offset: int) -> int:
        stretch = bisect_right(starts, offset) - 1
        return origins[stretch] + offset - starts[stretch]

    return "".join(pieces) + text[origins[-1] :], origin


def _footnotes_defined(body: str) -> Iterator[_Splice]:
    """The parser does not know `^[a footnote in place]`."""
    code = Code(body if "^[" in body else "")
    for found in _INLINE_FOOTNOTE.finditer(body):
        if found.start() not in code:
            yield *found.span(), f"[^inline-{found.start()}]"
            yield len(body), len(body), f"\n\n[^inline-{found.start()}]: {found[1]}"
