"""The one scanner: `parse(text) -> Note`."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Any

from vault_tools.markdown.blocks import CELL, Run, read_simple_structure, read_structure
from vault_tools.markdown.front_matter import (
    Properties,
    aliases_and_tags,
    find_block,
    scan_properties,
)
from vault_tools.markdown.inline import InlineScanner
from vault_tools.markdown.link_syntax import BLOCK_ID
from vault_tools.markdown.note import Block, Heading, Link, Locator, Mention, Note, Problem, record
from vault_tools.markdown.spans import MOST_KEPT_PIECES, Code, list_pieces

_BLOCK_ID = re.compile(rf"\^({BLOCK_ID})\s*")
_BEFORE_BLOCK_ID = ("]]", "`", "$", "**", "__", "\n>")
_ATX_OPENING = re.compile(r" {0,3}#{1,6}(?:[ \t]+|$)")
# A line to itself, with nothing for the inline scan to find.
_PLAIN_HEADING = re.compile(r"(?<=\n)#{1,6} (?!\s)([^\n\[\]%`$\\<#^]++)(?<!\s)\n")
_FOOTNOTE = re.compile(r"\s*\[\^([^\]]+)\]")
_BASE_FENCE = re.compile(r"(?:```|~~~)[ \t]*base\b")
_QUERY_FENCE = re.compile(r"(?:```|~~~)[ \t]*(?:ad-|query|tasks|dataview|datacore)")
_PLUGIN_FENCE = re.compile(r"(?:```|~~~)[ \t]*(?:ad-|dataview)")
# These start with a literal, which `re` finds quickly.
_TEMPLATER = re.compile("<%")
_DEFINITION_MARK = re.compile(r"\]:(?<!\]\]:)(?![ \t]*https?:)")
# An HTML attribute with a local address and an inline query both need such a sign.
_EQUALS = re.compile(
    r"""=(?:(?<=[`\s]=)|(?<=`\$=)|(?<=(?i:src|ref|ter)=)(?!["']?https?:)|(?<=(?i:cset)=))"""
)
_HTML_TAG = re.compile(r"<(?i:a|img|audio|video|source|iframe|embed)\s")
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
# The fields of a `Note` that hold records with a line, and the offsets that those have.
_OFFSETS = {
    **dict.fromkeys(("links", "split_links", "slips", "footnote_marks"), ("start", "end")),
    "headings": ("start", "end", "text_start"),
    "blocks": ("id_start", "start", "end"),
    "mentions": (),
    "tags": (),
}


def parse(text: str) -> Note:
    """Any text gives a `Note`; what is wrong with it is recorded there."""
    if len(text) > _LONG_NOTE and (note := _parse_in_pieces(text)):
        return note
    return _parse(text, 0)


def _parse(text: str, depth: int, may_be_simple: bool = True) -> Note:
    locate = Locator(text)
    if bounds := find_block(text):
        body_start, properties = bounds.body_start, scan_properties(text, bounds, locate)
    else:
        body_start, properties = int(text.startswith("\ufeff")), Properties({})
    simple = read_simple_structure(text, body_start) if may_be_simple else None
    structure = simple or read_structure(text, body_start)

    inline = InlineScanner(text, locate)
    headings: list[Heading] = []
    blocks: list[Block] = []
    next_caret = text.find("^", body_start)
    for start, end, kind, block_start, block_end, quote_end, level in structure.runs:
        if level and start >= inline.math_end:
            if plain := _PLAIN_HEADING.fullmatch(text, start, end):
                line = locate.at(start)[0]
                headings.append(
                    record(Heading, (level, plain[1], line, start, end, plain.start(1)))
                )
                continue
            headings.append(_heading(text, start, end, level, locate))
        inline.scan(start, end, quote_end, kind == CELL)
        if inline.comment_end > end and simple:
            return _parse(text, depth, may_be_simple=False)
        if 0 <= next_caret < end and kind != CELL:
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

    runs = None if simple else structure.runs
    references, mentions, has_code = _references(text, body_start, runs, depth)
    aliases, tags = aliases_and_tags(properties)
    has_fence = _has_fence(text)
    fields = (
        len(text),
        body_start,
        properties.values,
        properties.spans,
        (*properties.links, *inline.links),
        tuple(headings),
        tuple(blocks),
        (*tags, *inline.tags),
        tuple(inline.split_links),
        properties.embeds + references,
        (*properties.unquoted, *inline.slips),
        tuple(inline.footnote_marks),
        mentions,
        aliases,
        tuple([m[1] for span in structure.footnotes if (m := _FOOTNOTE.match(text, *span))]),
        tuple(_silenced(text, locate)) if "vault-tools:" in text else (),
        tuple(_conflicts(text, body_start)) if "<<<<<<<" in text else (),
        properties.problem,
        unclosed,
        has_fence and _BASE_FENCE.search(text) is not None,
        bool(has_code or _TEMPLATER.search(text) or (has_fence and _QUERY_FENCE.search(text))),
    )
    return record(Note, fields)


def _has_fence(text: str) -> bool:
    """One character is found many times sooner than three."""
    return ("`" in text and "```" in text) or ("~" in text and "~~~" in text)


def _references(
    text: str, body_start: int, runs: list[Run] | None, depth: int
) -> tuple[tuple[Link, ...], tuple[Mention, ...], bool]:
    """Also tells whether there is a plugin's code. Without `runs`, the structure is simple."""
    has_equals = _EQUALS.search(text, body_start)
    if not has_equals and runs is None:
        return (), (), False
    has_tags = has_equals and _HTML_TAG.search(text, body_start)
    has_definitions = runs is not None and _DEFINITION_MARK.search(text, body_start)
    has_plugin_code = (has_equals and ("`=" in text or "`$=" in text)) or (
        runs is not None and _has_fence(text) and _PLUGIN_FENCE.search(text)
    )
    if not (has_tags or has_definitions or has_plugin_code):
        return (), (), False
    from vault_tools.markdown.references import ReferenceFinder

    finder = ReferenceFinder(text, body_start)
    links: list[Link] = []
    mentions: list[Mention] = []
    if has_plugin_code and depth < _DEEPEST_ADMONITION:
        links, mentions = finder.in_code(lambda content: _parse(content, depth + 1))
    links += finder.attributes() if has_tags else ()
    links += finder.definitions(runs or ()) if has_definitions else ()
    return tuple(sorted(links, key=lambda link: link.start)), tuple(mentions), bool(has_plugin_code)


def parse_base(text: str) -> Note:
    """A `.base` file has no links or properties of its own. `bases` reads its YAML."""
    silenced = tuple(_silenced(text, Locator(text)))
    return Note(len(text), 0, {}, silenced=silenced, may_hold_base=True)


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


def _silenced(text: str, locate: Locator) -> Iterator[tuple[int, str]]:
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

    def moved(each: Any, *spans: str) -> Any:
        shifts = {name: getattr(each, name) + offset for name in spans}
        return each._replace(line=each.line + lines, **shifts)

    fields: dict[str, Any] = {
        field: tuple(moved(each, *spans) for each in getattr(note, field))
        for field, spans in _OFFSETS.items()
    }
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
        for field in (*_OFFSETS, "footnotes", "silenced")
    }
    return scans[0]._replace(
        length=scans[-1].length,
        unclosed=scans[-1].unclosed,
        may_hold_base=any(scan.may_hold_base for scan in scans),
        may_hold_code=any(scan.may_hold_code for scan in scans),
        **fields,
    )
