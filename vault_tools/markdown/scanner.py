"""The one scanner: `parse(text) -> Note`."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import chain, repeat
from typing import Any

from vault_tools.markdown.blocks import Structure, read_simple_structure, read_structure
from vault_tools.markdown.front_matter import find_block, scan_properties
from vault_tools.markdown.inline import InlineScanner
from vault_tools.markdown.link_syntax import BLOCK_ID, PLAIN_LINE
from vault_tools.markdown.note import Block, Heading, Link, Locator, Mention, Note, Problem, record
from vault_tools.markdown.spans import MOST_KEPT_PIECES, Code, list_pieces

_BLOCK_ID = re.compile(rf"\^({BLOCK_ID})\s*")
_BEFORE_BLOCK_ID = ("]]", "`", "$", "**", "__", "\n>")
_ATX_OPENING = re.compile(r" {0,3}#{1,6}(?:[ \t]+|$)")
# A line to itself, with nothing for the inline scan to find.
_PLAIN_HEADING = re.compile(rf"(?<=\n)#++ (?!\s)({PLAIN_LINE})(?<!\s)\n")
_FOOTNOTE = re.compile(r"\s*\[\^([^\]]+)\]")
_BASE_FENCE = re.compile(r"(?:```|~~~)[ \t]*base\b")
_QUERY_FENCE = re.compile(r"(?:```|~~~)[ \t]*(?:ad-|query|tasks|dataview|datacore)")
_PLUGIN_FENCE = re.compile(r"(?:```|~~~)[ \t]*(?:ad-|dataview)")
_DEFINITION_MARK = re.compile(r"\]:(?<!\]\]:)(?![ \t]*https?:)")
_INLINE_QUERY = re.compile(r"`\$?=")
_HTML_TAG = re.compile(r"<(?i:a|img|audio|video|source|iframe|embed)\s")
# How most of what `_with_rare_parts` finds starts.
_RARE_AFTER_ANGLE = re.compile(rf"<(?![!/])(?:%|<<|{_HTML_TAG.pattern[1:]})")
_RARE_AFTER_BACKTICK = re.compile(r"`(?:``|\$?=)")
# Each admonition within another is parsed once more.
_DEEPEST_ADMONITION = 8
_SILENCER = re.compile(
    r"(?:%%|<!--|#)[ \t]*vault-tools:[ \t]*ignore(-next-line)?((?:[ \t,]+[a-z]\w*(?:-\w+)*)*)"
    r"[ \t]*(?:%%|-->|\r?$)",
    re.MULTILINE,
)
_CONFLICT_MARK = re.compile(r"(?m)(?:^|(?<=\A\ufeff))(?:(?:<{7}|>{7})(?: .*)?|={7}[ \t]*)\r?$")
_LONG_NOTE, _LONGEST_PIECE = 16_000, 200_000
# What may reach from one item of a list into the next: comments, formulas, definitions, fences,
# HTML, an id on a line of its own, and tables.
_REACHING = re.compile(r"%%|\$\$|\]:|```|~~~|<(?<!\\<)|[\r\n][ \t>]*\^|\|[ \t:]*-|-[ \t:]*\|")
# The fields of a `Note` that hold records with a line, and the offsets that those may have.
_PLACED = (
    "links",
    "split_links",
    "slips",
    "footnote_marks",
    "headings",
    "blocks",
    "mentions",
    "tags",
)
_OFFSETS = {"start", "end", "text_start", "id_start"}


def parse(text: str) -> Note:
    """Any text gives a `Note`; what is wrong with it is recorded there."""
    if len(text) > _LONG_NOTE and (note := _parse_in_pieces(text)):
        return note
    return _parse(text, 0)


def parse_short(texts: Mapping[str, str]) -> dict[str, Note]:
    """`parse` for all but the long ones of these texts, and sooner than one by one."""
    short = {name: text for name, text in texts.items() if len(text) <= _LONG_NOTE}
    return dict(zip(short, _parse_all([*short.values()], 0), strict=True))


def _parse(text: str, depth: int) -> Note:
    return _parse_all([text], depth)[0]


def _parse_all(texts: list[str], depth: int) -> list[Note]:
    """Each step is taken for all texts in a row, which keeps its code in the processor's caches."""
    heads = [*map(scan_properties, texts)]
    structures = [
        read_simple_structure(text, head.body_start) or read_structure(text, head.body_start)
        for text, head in zip(texts, heads, strict=True)
    ]
    notes = [*map(_scan_runs, texts, heads, structures)]
    return [*map(_with_rare_parts, notes, texts, structures, repeat(depth))]


def _scan_runs(text: str, head: Note, structure: Structure) -> Note:
    body_start, locate = head.body_start, Locator(text)
    inline = InlineScanner(text, locate)
    headings: list[Heading] = []
    blocks: list[Block] = []
    next_caret = text.find("^", body_start)
    for start, end, in_table, block_start, block_end, quote_end, level in structure.runs:
        if level and start >= inline.math_end:
            if plain := _PLAIN_HEADING.fullmatch(text, start, end):
                fields = level, plain[1], locate.at(start)[0], start, end, start + level + 1
                headings.append(record(Heading, fields))
                continue
            headings.append(_heading(text, start, end, level, locate))
        inline.scan(start, end, quote_end, in_table)
        if inline.comment_end > end and structure.is_simple:
            return _scan_runs(text, head, read_structure(text, body_start))
        if 0 <= next_caret < end and not in_table:
            caret = text.rfind("^", max(start, inline.math_end), end)
            next_caret = text.find("^", end)
            if caret >= 0 and (name := _block_id(text, start, caret, end)):
                while text[block_end - 1].isspace():
                    block_end -= 1
                commented = caret < inline.comment_end
                blocks.append(
                    Block(name, *locate.at(caret), caret + 1, block_start, block_end, commented)
                )

    unclosed = None
    if inline.unclosed:
        unclosed = Problem(*locate(inline.unclosed[0]), inline.unclosed[1])
    elif (at := structure.unclosed_at) is not None:
        what = "an HTML block" if text[at : at + 4].lstrip().startswith("<") else "a code fence"
        unclosed = Problem(*locate(at), what)
    return Note(
        len(text),
        body_start,
        head.properties,
        head.property_spans,
        (*head.links, *inline.links),
        tuple(headings),
        tuple(blocks),
        (*head.tags, *inline.tags),
        tuple(inline.split_links),
        head.references,
        (*head.slips, *inline.slips),
        tuple(inline.footnote_marks),
        aliases=head.aliases,
        invalid_properties=head.invalid_properties,
        unclosed=unclosed,
    )


def _may_hold_rare_parts(text: str) -> bool:
    """One character is found many times sooner than a pattern."""
    angle, backtick = text.find("<"), text.find("`")
    return bool(
        (angle >= 0 and _RARE_AFTER_ANGLE.search(text, angle))
        or (backtick >= 0 and _RARE_AFTER_BACKTICK.search(text, backtick, text.rfind("`") + 3))
        or ("~" in text and "~~~" in text)
        or "vault-tools:" in text
    )


def _with_rare_parts(note: Note, text: str, structure: Structure, depth: int) -> Note:
    if structure.is_simple and not _may_hold_rare_parts(text):
        return note
    start = note.body_start
    has_fence = ("`" in text and "```" in text) or ("~" in text and "~~~" in text)
    has_tags, has_definitions = _HTML_TAG.search(text, start), _DEFINITION_MARK.search(text, start)
    has_code = _INLINE_QUERY.search(text, start) or (has_fence and _PLUGIN_FENCE.search(text))
    links: list[Link] = []
    mentions: list[Mention] = []
    if has_tags or has_definitions or has_code:
        from vault_tools.markdown.references import ReferenceFinder

        finder = ReferenceFinder(text, start)
        if has_code and depth < _DEEPEST_ADMONITION:
            links, mentions = finder.in_code(lambda content: _parse(content, depth + 1))
        links += finder.attributes() if has_tags else ()
        links += finder.definitions(structure.runs) if has_definitions else ()
    footnotes = (_FOOTNOTE.match(text, *span) for span in structure.footnotes)
    return note._replace(
        references=(*note.references, *sorted(links, key=lambda link: link.start)),
        mentions=tuple(mentions),
        footnotes=tuple(match[1] for match in footnotes if match),
        silenced=tuple(_silenced(text)) if "vault-tools:" in text else (),
        conflicts=tuple(_conflicts(text, start)) if "<<<<<<<" in text else (),
        may_hold_base=has_fence and _BASE_FENCE.search(text) is not None,
        may_hold_code=bool(has_code or "<%" in text or (has_fence and _QUERY_FENCE.search(text))),
    )


def parse_base(text: str) -> Note:
    """A `.base` file has no links or properties of its own. `bases` reads its YAML."""
    return Note(len(text), 0, {}, silenced=tuple(_silenced(text)), may_hold_base=True)


def _heading(text: str, start: int, end: int, level: int, locate: Locator) -> Heading:
    source = text[start:end].rstrip("\r\n")
    if opening := _ATX_OPENING.match(source):
        text_start = start + opening.end()
        title = source[opening.end() :].rstrip()
        bare = title.rstrip("#")
        if not bare or bare[-1] in " \t":
            title = bare.rstrip()
    else:
        text_start = start + len(source) - len(source.lstrip())
        title = source[: max(source.rfind("\n"), source.rfind("\r"))].strip()
    line, column = locate(start)
    line_start = start - column + 1
    if line_start < start and not text[line_start:start].isspace():
        line_start = start
    return Heading(level, title, line, line_start, end, text_start)


def _block_id(text: str, start: int, caret: int, end: int) -> str | None:
    match = _BLOCK_ID.fullmatch(text, caret, end)
    if match is None:
        return None
    if caret == start or text[caret - 1].isspace() or text.endswith(_BEFORE_BLOCK_ID, 0, caret):
        return match[1]
    after_image = text[caret - 1] == ")" and text.find("![", start, caret) >= 0
    return match[1] if after_image else None


def _silenced(text: str) -> Iterator[tuple[int, str]]:
    locate = Locator(text)
    for comment in _SILENCER.finditer(text):
        line = locate(comment.start())[0] + bool(comment[1])
        for rule in comment[2].replace(",", " ").split() or ["*"]:
            yield line, rule


def _conflicts(text: str, body_start: int) -> Iterator[int]:
    """A diff3 conflict has the same three markers, and its fourth changes nothing."""
    code, locate = Code(text, body_start), Locator(text)
    opened, is_divided = None, False
    for mark in _CONFLICT_MARK.finditer(text):
        if mark.start() in code:
            continue
        if mark[0][0] == "<":
            opened, is_divided = mark.start(), False
        elif mark[0][0] == "=":
            is_divided = True
        elif opened is not None and is_divided:
            yield locate(opened)[0]
            opened = None


def parse_appended(note: Note, text: str, addition: str) -> Note:
    """Equal to `parse(text + addition)`, at the cost of the addition alone.

    `note` is the scan of `text`, which must end in a blank line and leave nothing open, and
    `addition` must start with a heading.
    """
    tail = parse(addition)
    # It may end a conflict that `text` opens, or stand in an HTML element that is still open.
    if ">>>>>>>" in addition or tail.references:
        return parse(text + addition)
    return _joined([note, _moved(tail, len(text), text.count("\n"))])


def _parse_in_pieces(text: str) -> Note | None:
    """Scan a long list, such as a user's facts, so that a change costs only the piece it is in."""
    bounds, scans, lines = find_block(text), [], 0
    pieces = list_pieces(text, bounds.body_start if bounds else 0)
    if len(pieces) < 2 or any(end - start > _LONGEST_PIECE for start, end in pieces):
        return None
    for start, end in pieces:
        piece = text[start:end]
        if not (scan := _piece_at(piece, start, lines)):
            return None
        scans.append(scan)
        lines += piece.count("\n")
    return _joined(scans)


@lru_cache(maxsize=MOST_KEPT_PIECES)
def _piece_at(piece: str, offset: int, lines: int) -> Note | None:
    scan = _piece(piece)
    return scan and _moved(scan, offset, lines)


@lru_cache(maxsize=MOST_KEPT_PIECES)
def _piece(piece: str) -> Note | None:
    scan = None if _REACHING.search(piece) else _parse(piece, 0)
    return None if scan is None or scan.references else scan


def _moved(note: Note, offset: int, lines: int) -> Note:
    """The scan of a text without properties, for when that much stands before it."""

    def moved(each: Any) -> Any:
        shifts = {
            name: getattr(each, name) + offset for name in _OFFSETS.intersection(each._fields)
        }
        return each._replace(line=each.line + lines, **shifts)

    fields: dict[str, Any] = {field: tuple(map(moved, getattr(note, field))) for field in _PLACED}
    return note._replace(
        length=note.length + offset,
        silenced=tuple((line + lines, rule) for line, rule in note.silenced),
        unclosed=note.unclosed and moved(note.unclosed),
        **fields,
    )


def _joined(scans: list[Note]) -> Note:
    """One scan, from those of a note's consecutive parts."""
    fields: dict[str, Any] = {
        field: tuple(chain.from_iterable(getattr(scan, field) for scan in scans))
        for field in (*_PLACED, "footnotes", "silenced")
    }
    return scans[0]._replace(
        length=scans[-1].length,
        unclosed=scans[-1].unclosed,
        may_hold_base=any(scan.may_hold_base for scan in scans),
        may_hold_code=any(scan.may_hold_code for scan in scans),
        **fields,
    )
