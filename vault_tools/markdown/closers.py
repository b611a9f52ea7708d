"""What closes a section or a note without being its text: definitions, tags, comments and rules."""

import re
from typing import NamedTuple

from vault_tools.markdown.blocks import code_spans
from vault_tools.markdown.note import Note

_COMMENT = r"%%(?s:.*?)(?:%%|\Z)|<!--(?s:.*?)(?:-->|\Z)"
_RULE = r"(?:-[ \t]*){3,}|(?:\*[ \t]*){3,}|(?:_[ \t]*){3,}"
_TAGS = r"(?i:tags::?[ \t]*)?(?:#(?!\d+\b)[^\s#,.;:!?()\[\]]++[ \t,]*+|(?!))++"
_END = r"[ \t]*(?=\r?\n|\Z)"
_NEW_BLOCK = rf"\[[^\]\n]+\]:|%%|<!--|[-*+>] |```|(?:{_RULE}|{_TAGS}){_END}"
_PIECE = re.compile(
    rf"(?P<comment>(?>{_COMMENT})){_END}"
    rf"|(?P<rule>{_RULE}){_END}"
    rf"|(?P<tags>{_TAGS}){_END}"
    r"|(?P<definition> {0,3}\[(?P<footnote>\^[^\]\n]+)\]:[^\r\n]*"
    rf"(?:\r?\n(?!{_NEW_BLOCK})[ \t]*\S[^\r\n]*"
    r"|(?:\r?\n[ \t]*)*\r?\n(?:\t| {2})[ \t]*\S[^\r\n]*)*"
    r"| {0,3}\[(?P<link>[^\[\]\n]+)\]:[ \t]*(?:\r?\n[ \t]+)?(?:<[^>\n]*>|\S+)"
    rf"""(?:\s+(?:"[^"\n]*"|'[^'\n]*'|\([^)\n]*\)))?{_END})"""
    rf"|(?P<text>[ \t]*(?=\S)(?:{_COMMENT}|[^\r\n]|(?!))++)"
)
_SETTINGS = re.compile(r"%%\s*([\w-]+:settings)\b")
# Text above such a comment would be inside the part that some program rewrites.
_END_MARK = re.compile(r"(?i)(?:%%|<!--)\s*(?:/|.{0,60}(?:\bend|\bstop|\bup to here)\b).{0,60}")


class Piece(NamedTuple):
    """A closer, or one line of anything else."""

    kind: str  # definition, tags, settings, comment, rule or text
    key: str  # the same for two pieces of which one replaces the other
    start: int
    end: int  # before its line break


def without_code(text: str, note: Note, start: int, end: int) -> str:
    """`text[start:end]` with backticks for what is in code or in a heading."""
    part = text[start:end]
    headings = ((h.start - start, h.end - start) for h in note.headings if start <= h.start < end)
    parts: list[str] = []
    at = 0
    for first, last in sorted((*code_spans(part), *headings)):
        if first >= at:
            parts += part[at:first], re.sub(r"\S", "`", part[first:last])
            at = last
    return "".join(parts) + part[at:]


def pieces_of(text: str, note: Note, start: int, end: int) -> list[Piece]:
    pieces = []
    for match in _PIECE.finditer(without_code(text, note, start, end)):
        kind, first, last = str(match.lastgroup), start + match.start(), start + match.end()
        source = text[first:last]
        key = "" if kind == "rule" else " ".join(source.split())
        if kind == "definition":
            key = (match["footnote"] or match["link"]).casefold()
        elif kind == "comment" and (settings := _SETTINGS.match(source)):
            kind, key = "settings", settings[1]
        elif kind == "comment" and _END_MARK.fullmatch(source):
            kind = "text"
        pieces.append(Piece(kind, f"{kind} {key}", first, last))
    return pieces


def closing(pieces: list[Piece], own: tuple[str, ...] = ()) -> list[Piece]:
    """The closers at the end. Those of the kinds in `own` count as text."""
    at = len(pieces)
    while at and pieces[at - 1].kind not in ("text", *own):
        at -= 1
    return pieces[at:]
