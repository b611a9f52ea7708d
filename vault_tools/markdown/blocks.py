"""Block structure: which stretches of a note hold inline text."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyromark

from vault_tools.markdown.link_syntax import BLOCK_ID, PLAIN_LINE, none_of, repeated
from vault_tools.markdown.note import record

# start, end, whether it is a table's cell, start and end of the block that an id here would name,
# end of the enclosing quote or 0, and heading level (0 unless it is a top-level heading).
Run = tuple[int, int, bool, int, int, int, int]
# The block that an id inside a container names, and the end of the enclosing quote.
_Owner = tuple[int, int, int]


class Structure(NamedTuple):
    runs: list[Run]
    footnotes: list[tuple[int, int]]
    unclosed_at: int | None
    is_simple: bool = False


_PARSER = pyromark.Markdown(
    options=pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_FOOTNOTES
)
_KEEP_BRACKETS = bytes.maketrans(b"?&\0\x01", b",,,?")
_DROP_BRACKETS = bytes.maketrans(b"?&\0\x01[]", b",,,?,,")
_CELL = re.compile(r"(?:[^|\\\r\n]+|\\.?)+")
_LONE_ID = re.compile(rf"\^{BLOCK_ID}\s*")
# pyromark counts back from an item's marker in columns, so a tab takes it to the line above.
_BEFORE_TABBED_ITEM = re.compile(r"[\r\n> ]*\t[\t ]*")
_CONTAINERS = frozenset(("BlockQuote", "List", "Item", "FootnoteDefinition"))
_LEAVES = frozenset(("Paragraph", "Heading", "CodeBlock", "HtmlBlock", "Table"))
_BLOCKS = _CONTAINERS | _LEAVES | {"Rule"}
# A paragraph after the text shows whether the text leaves a fence or comment open.
_PROBE = "\n\nx"


def ascii_shadow(text: str) -> str:
    """Text with the same block structure, one byte to a character.

    pyromark's byte offsets are then character offsets. Brackets go too unless they may open a
    definition: links are found by the inline scan, and each costs pyromark several events.
    """
    table = _KEEP_BRACKETS if "]:" in text else _DROP_BRACKETS
    if "<?" in text:
        text = text.replace("\x01", ",").replace("?", "\x01")
    return text.encode("ascii", "replace").translate(table).decode("ascii")


def code_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where inline code and code blocks stand."""
    if not any(sign in text for sign in ("`", "~~~", "\t", "    ")):
        return
    events: Iterator[tuple[Any, Any]] = _PARSER.events_with_range(ascii_shadow(text))
    for event, span in events:
        if type(event) is dict and ("Code" in event or "CodeBlock" in (event.get("Start") or ())):
            yield span["start"], span["end"]


def read_structure(text: str, body_start: int) -> Structure:
    shadow = "\n" * body_start + ascii_shadow(text[body_start:]) + _PROBE
    events: Iterator[tuple[Any, Any]] = _PARSER.events_with_range(shadow, merge_text=True)
    length = len(text)
    runs: list[Run] = []
    footnotes: list[tuple[int, int]] = []
    unclosed_at = None
    containers: list[_Owner] = []
    previous = (0, 0)
    # A tight list item has no paragraph, so its text is gathered from the inline events.
    tight_start = tight_end = -1

    for event, span in events:
        opening = False
        name = event
        if type(event) is dict:
            opening = "Start" in event
            name = event["Start"] if opening else event.get("End")
            if type(name) is dict:
                (name,) = name
        if name not in _BLOCKS:
            if tight_start < 0:
                tight_start = span["start"]
                tight_start -= shadow[tight_start - 1] == "\\"
            tight_end = span["end"]
            continue
        if tight_start >= 0:
            if containers:
                runs.append((tight_start, min(tight_end, length), False, *containers[-1], 0))
            tight_start = -1
        if not opening:
            if name in _CONTAINERS:
                containers.pop()
            continue

        start, end = span["start"], span["end"]
        if end > length:
            if start >= length:
                break
            if name in ("CodeBlock", "HtmlBlock") and end == len(shadow):
                unclosed_at = start
            end = length
        owner: _Owner = containers[-1] if containers else (start, end, 0)
        if not containers:
            if shadow[start] == "^" and previous[1] and _LONE_ID.fullmatch(text, start, end):
                owner = (*previous, 0)
            previous = (start, end)

        if name in _CONTAINERS:
            if name == "BlockQuote":
                owner = owner if owner[2] else (start, end, end)
            elif name != "List":
                if shadow[start] != "-" and (tabbed := _BEFORE_TABBED_ITEM.match(shadow, start)):
                    start = tabbed.end()
                owner = (start, end, owner[2])
                if name == "FootnoteDefinition":
                    footnotes.append((start, end))
            containers.append(owner)
            continue

        level = event["Start"]["Heading"]["level"] if name == "Heading" else None
        if name == "Table":
            runs.extend(_cells(text, start, end, owner))
        elif name == "Paragraph" or level:
            rank = int(level[1]) if level and not containers else 0
            runs.append((start, end, False, *owner, rank))
        closing = {"End": {name: level} if level else name}
        for inner, _ in events:
            if inner == closing:
                break
    return Structure(runs, footnotes, unclosed_at)


def _cells(text: str, start: int, end: int, owner: _Owner) -> Iterator[Run]:
    """Split here, since pyromark drops cells beyond the header's count and Obsidian does not."""
    for cell in _CELL.finditer(text, start, end):
        first, last = cell.span()
        alone = text[first - 1] == "\n" and _LONE_ID.fullmatch(text, first, end)
        yield (first, last, not alone, *owner, 0)


# The starts of a line that can only be text. An inline tag opens a block only alone on its line.
_TEXT = (
    r"(?:[^\s#>*+\-_=`~<|0-9:^\[]|\*\*?[^\s*]|__?[^\s_]|``?[^\s`]|#[^\s#]"
    r"""|\[(?:\[|(?!\^)[^\[\]\\\n]*+(?:\[|\](?!:)))|<span(?: [a-z]+="[^"<>\n]*+")*>\S)"""
)
_LINES = repeated(rf"{_TEXT}.*+\n", "+")
_HTML_COMMENT = f"<!(?=--)[^>]*+>{repeated('(?<!-->)[^>]*+>')}(?<=-->).*+"
_UNSIGNED = none_of("[#$^%\n")
_WEB_LINKS_ONLY = repeated(rf"(?:%(?!%)|\[(?={PLAIN_LINE}\]\(https:)){_UNSIGNED}")
_UNEVENTFUL_LINES = repeated(rf"(?={_TEXT}){_UNSIGNED}{_WEB_LINKS_ONLY}\n", "+")
# A paragraph with nothing in it to find: one bare comment, or words and web links.
_UNEVENTFUL = rf"(?:%%{PLAIN_LINE}%% *+\n|{_UNEVENTFUL_LINES})(?=\n|\Z|#{{1,6}} )"
_PASSED_OVER = r"\n*+" + repeated(rf"(?:{_HTML_COMMENT}\n|{_UNEVENTFUL}| ++\n)\n*+")
# With even indents alone, an item is never so deep that it becomes text or code of an outer one.
_BULLET = r"(?:[-*+] {1,3}+|(?:\t++|(?:  ){1,20})[-*+] )"
_BLOCK = re.compile(rf"{_PASSED_OVER}(?:(#{{1,6}} .*+\n)|({_LINES})|({_BULLET})({_LINES})|(.)|\Z)")
_TITLE, _PARAGRAPH, _MARKER, _ITEM = 1, 2, 3, 4  # the groups above


def read_simple_structure(text: str, body_start: int) -> Structure | None:
    """A fast path for the commonest notes: paragraphs, `#` headings, bullets and HTML comments.

    It takes a fraction of pyromark's time. A note with a line that could start anything else is
    left to pyromark, and the tests hold the two to the same `Note`. Paragraphs with nothing to
    find are left out, so the result does not serve where an earlier `%%` comment is still open.
    """
    if "\r" in text:
        return None
    length, has_ids = len(text), "^" in text
    runs: list[Run] = []
    item_end = column = -1  # of the latest item, and of its text
    for block in _BLOCK.finditer(text if text.endswith("\n") else text + "\n", body_start):
        kind = block.lastindex
        if kind is None:
            break
        start, end = block.span(kind)
        if end > length:
            end = length
        if kind == _TITLE:
            runs.append((start, end, False, start, end, 0, text.index(" ", start) - start))
        elif kind == _PARAGRAPH:
            runs.append((start, end, False, start, end, 0, 0))
        elif kind == _ITEM:
            marker, first = block[_MARKER], block.start(_MARKER)
            above, column = column, len(marker.expandtabs(4))
            # An id would name an item together with those inside it.
            if marker[0].isspace() and (has_ids or first != item_end or column > above + 4):
                return None
            runs.append((start, end, False, first, end, 0, 0))
            item_end = end
        else:
            return None
    return record(Structure, (runs, [], None, True))
