"""A section's body as fields, tables, lists, quotes and fences, for the typed readers.

Inline text is left as its source, so that `unescape_inline` gives back exactly what was written.
The functions at the end write the same shapes.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from mistune import BlockParser, BlockState

from vault_tools.markdown.escaping import prefix_lines, strip_prefixes, unfence


@dataclass(frozen=True)
class Subheading:
    level: int
    text: str


@dataclass(frozen=True)
class Field:
    """`**Label:** value`. The value runs on over the unlabelled lines of its paragraph."""

    label: str
    value: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Table:
    """Rows have as many cells as the header, and `\\|` in them has become `|`."""

    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Item:
    text: str  # of the first paragraph, with its line breaks
    children: tuple["Element", ...]


@dataclass(frozen=True)
class Items:
    items: tuple[Item, ...]


@dataclass(frozen=True)
class Quote:
    markdown: str  # without the `> ` prefixes; `restore_prose` undoes `quote`


@dataclass(frozen=True)
class Callout:
    kind: str
    title: str
    markdown: str


@dataclass(frozen=True)
class Fence:
    language: str
    text: str


Element = Subheading | Field | Paragraph | Table | Items | Quote | Callout | Fence

_FIELD = re.compile(r"\*\*([^*\n]{1,60}?)(?:[ \t]*:[ \t]*\*\*|\*\*[ \t]*:)[ \t]*(.*)", re.DOTALL)
_CALLOUT = re.compile(r"\[!([\w-]+)\][-+]?[ \t]*([^\n]*)\n?(.*)", re.DOTALL)
_QUOTE_LINES = re.compile(r"(?: {0,3}>[^\n]*\n)+")
_TABLE_START = r"^ {0,3}\|[^\n]*\n {0,3}\|[ \t:|]*-[ \t:|-]*\n"
_TABLE_ROWS = re.compile(r"(?:(?! {0,3}(?:#{1,6} |>|```|\*\*[^*\n]+:\*\*))[ \t]*\S[^\n]*\n)*")
_COMMENT = re.compile(r"%%.*?%%", re.DOTALL)


def _parse_quote(parser: BlockParser, match: re.Match[str], state: BlockState) -> int | None:
    """mistune's own rule parses the inside, and the exact source is needed."""
    lines = _QUOTE_LINES.match(state.src, match.start())
    if lines is None:
        return None
    state.append_token({"type": "raw_quote", "raw": lines[0][:-1]})
    return lines.end()


def _parse_table(parser: BlockParser, match: re.Match[str], state: BlockState) -> int:
    """mistune's own rule gives up on a ragged row, which the plain layout and people produce."""
    rows = _TABLE_ROWS.match(state.src, match.end())
    header = match[0].split("\n")[0]
    state.append_token({"type": "raw_table", "header": header, "raw": rows[0] if rows else ""})
    return rows.end() if rows else match.end()


_PARSER = BlockParser()
_PARSER.register("block_quote", None, _parse_quote)
_PARSER.register("raw_table", _TABLE_START, _parse_table, before="paragraph")
for _rules in (_PARSER.rules, _PARSER.list_rules):
    _rules.remove("ref_link")


def read_elements(markdown: str) -> list[Element]:
    """People's `%%` and HTML comments are left out, as they are in reading view."""
    state = BlockState()
    state.process(markdown.replace("\r\n", "\n").removesuffix("\n") + "\n")
    _PARSER.parse(state)
    return list(_elements(state.tokens))


def _elements(tokens: list[dict[str, Any]]) -> Iterator[Element]:
    for token in tokens:
        kind = token["type"]
        if kind == "heading":
            yield Subheading(token["attrs"]["level"], token["text"].strip())
        elif kind in ("paragraph", "block_text"):
            yield from split_fields(_visible(token["text"]))
        elif kind == "list":
            yield Items(tuple(_item(item["children"]) for item in token["children"]))
        elif kind == "raw_table":
            yield _table(token["header"], token["raw"])
        elif kind == "raw_quote":
            inner = strip_prefixes(token["raw"])
            callout = _CALLOUT.match(inner)
            yield Callout(callout[1].lower(), *callout.group(2, 3)) if callout else Quote(inner)
        elif kind == "block_code":
            info = token.get("attrs", {}).get("info", "")
            yield Fence(info.partition(" ")[0], unfence(info, token["raw"]))


def _visible(source: str) -> str:
    return (_COMMENT.sub("", source) if "%%" in source else source).strip()


def split_fields(text: str) -> list[Field | Paragraph]:
    """The `**Label:**` lines of one paragraph, after any lines that come before the first."""
    groups: list[list[str]] = []
    for line in map(str.strip, text.split("\n")) if text else ():
        if not groups or _FIELD.match(line):
            groups.append([])
        groups[-1].append(line)
    return [
        Field(field[1].strip(), field[2].strip()) if (field := _FIELD.match(s)) else Paragraph(s)
        for s in map("\n".join, groups)
    ]


def _item(tokens: list[dict[str, Any]]) -> Item:
    if tokens and tokens[0]["type"] in ("paragraph", "block_text"):
        return Item(_visible(tokens[0]["text"]), tuple(_elements(tokens[1:])))
    return Item("", tuple(_elements(tokens)))


def _split_row(row: str) -> list[str]:
    inner = re.sub(r"\A\||(?<!\\)\|\Z", "", row.strip())
    return re.split(r"(?<!\\)\|", inner)


def _table(header_line: str, body: str) -> Table:
    header = tuple(cell.strip().replace("\\|", "|") for cell in _split_row(header_line))
    sources: list[list[str]] = []
    for line in body.split("\n")[:-1]:
        # The plain layout wrote line breaks and pipes into cells as they were.
        if sources and not line.lstrip().startswith("|"):
            if not re.fullmatch(r"\^[\w-]+", line.strip()):
                sources[-1].append(line)
        else:
            sources.append([line])
    rows = []
    for source in sources:
        cells = _split_row(_visible("\n".join(source)))
        cells[len(header) - 1 :] = ["|".join(cells[len(header) - 1 :])]
        cells += [""] * (len(header) - len(cells))
        rows.append(tuple(cell.strip().replace("\\|", "|") for cell in cells))
    return Table(header, tuple(rows))


def label_key(label: str) -> str:
    """Labels and headings are compared without regard to case, spacing or punctuation."""
    return "".join(filter(str.isalnum, label.lower()))


def format_field(label: str, source: str) -> str:
    return f"**{label}:** {source}".rstrip(" ")


def format_row(cells: Iterable[str]) -> str:
    """Cells are inline source, such as `escape_inline` gives. Pipes in them are escaped here."""
    return "| " + " | ".join(re.sub(r"(?<!\\)\|", r"\\|", cell) for cell in cells) + " |"


def format_table(header: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    rule = "|" + "|".join("-" * (len(title) + 2) for title in header) + "|"
    return "\n".join((format_row(header), rule, *map(format_row, rows)))


def format_callout(kind: str, title: str, markdown: str, *, folded: bool = True) -> str:
    return prefix_lines(f"[!{kind}]{'-' if folded else ''} {title}\n{markdown}")
