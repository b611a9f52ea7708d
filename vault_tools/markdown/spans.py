"""Where code and comments stand in a text, for those who must leave them alone or out."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

from vault_tools.markdown.blocks import code_spans

# Takes the place of what does not show, so that offsets stay as they are.
HIDDEN = "\0"

_ONLY_LINE_BREAKS = bytes(code if code in b"\r\n" else ord(HIDDEN) for code in range(256))
_OPENING = re.compile(r"\\[\\%<]|%%|<!--")
_CLOSING = {"%%": "%%", "<!--": "-->"}
_LINE_OPENING = re.compile(r"(?:\A|\n)[ \t>]*\Z")
_FENCE = re.compile(r"(?ms)^[ \t]*(?P<marks>```+|~~~+)[^`\n]*\n.*?(?:^[ \t]*(?P=marks)[`~]*|\Z)")
# About one in fifty numbered ids ends so.
_ROUND_ID = re.compile(r"\^(?<= \^)[A-Za-z0-9-]*[05]0\r?\n")
MOST_KEPT_PIECES = 512


class Code:
    """`offset in Code(text)` says whether it is in inline code or a code block."""

    def __init__(self, text: str, start: int = 0) -> None:
        self.spans = [(first + start, last + start) for first, last in code_spans(text[start:])]

    def __contains__(self, offset: int) -> bool:
        return bool(self.spans and span_around(self.spans, offset))


def span_around(spans: Sequence[tuple[int, ...]], offset: int) -> tuple[int, ...] | None:
    """Of spans that come in order, the one that holds an offset."""
    before = bisect_right(spans, offset, key=lambda span: span[0]) - 1
    return spans[before] if before >= 0 and offset < spans[before][1] else None


def sub_outside_code(
    pattern: re.Pattern[str], change: Callable[[re.Match[str]], str], text: str
) -> str:
    code = Code(text)
    return pattern.sub(lambda match: match[0] if match.start() in code else change(match), text)


def fenced_sources(text: str, language: str) -> Iterator[tuple[str, int]]:
    """The content and offset of each code block in a language, outside comments.

    The marks of a quote around it become spaces, so that offsets stay as they are.
    """
    opening = re.compile(rf"(```+|~~~+)[ \t]*{language}(?:[ \t][^\n]*)?\r?\n")
    visible = blanked(text, comment_spans(text, 0, html=True))
    for start, end in Code(text, int(text.startswith("\ufeff"))).spans:
        if fence := opening.match(visible, start, end):
            lead = text[text.rfind("\n", 0, fence.start()) + 1 : fence.start()]
            marks = rf"(?m)^(?:[ \t]*>){{0,{lead.count('>')}}}\t*"
            body = re.sub(marks, lambda mark: " " * len(mark[0]), text[fence.end() : end])
            closing = re.search(rf"(?m)^[ \t]*{fence[1]}+\s*\Z", body)
            yield body[: closing.start()] if closing else body, fence.end()


def list_pieces(text: str, body_start: int) -> list[tuple[int, int]]:
    """Cut a text before some of its list items. Their ids decide, so an edit moves no other cut."""
    lines = (text.rfind("\n", 0, m.start()) + 1 for m in _ROUND_ID.finditer(text, body_start))
    cuts = (at for at in lines if at > body_start and text.startswith("- ", at))
    return [*pairwise((0, *cuts, len(text)))]


def opens_line(text: str, offset: int) -> bool:
    """Whether only spaces and the marks of a quote stand before an offset in its line."""
    return _LINE_OPENING.search(text, max(0, offset - 40), offset) is not None


def comment_spans(text: str, body_start: int, *, html: bool) -> Iterator[tuple[int, int]]:
    """The `%%` comments, and with `html` those in `<!-- -->`. Give it a whole note.

    As for the scanner, one that is never closed runs to the end if it opens its line, and is
    otherwise text.
    """
    body = text[body_start:]
    if "%%" not in body and not (html and "<!--" in body):
        return
    code, position = Code(body), 0
    last = {opening: body.rfind(closing) for opening, closing in _CLOSING.items()}
    while found := _OPENING.search(body, position):
        mark, (start, position) = found[0], found.span()
        if not (mark == "%%" or (html and mark == "<!--")) or start in code:
            continue
        # Within a line, a stray `<!--` does not reach the end of a later comment.
        later = body.find(mark, position) if mark == "<!--" else -1
        limit = later if later >= 0 and not opens_line(body, start) else len(body)
        close = body.find(_CLOSING[mark], position, limit) if position <= last[mark] else -1
        if close >= 0 or opens_line(body, start):
            position = close + len(_CLOSING[mark]) if close >= 0 else len(body)
            yield body_start + start, body_start + position


def masked(text: str, body_start: int) -> str:
    """With `HIDDEN` for comments and fenced code, in which nothing is a field or a claim."""
    text = blanked(text, comment_spans(text, body_start, html=True))
    fences = _FENCE.finditer(text, body_start) if "```" in text or "~~~" in text else ()
    return blanked(text, [fence.span() for fence in fences])


def blanked(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """With `HIDDEN` for all but the line breaks of the spans, which come in order."""
    runs = [[0, 0]]
    for start, end in spans:
        if start > runs[-1][1]:
            runs.append([start, end])
        elif end > runs[-1][1]:
            runs[-1][1] = end
    pieces, at = list[str](), 0
    for start, end in runs:
        hidden = text[start:end].encode("ascii", "replace").translate(_ONLY_LINE_BREAKS).decode()
        pieces += text[at:start], hidden
        at = end
    return "".join(pieces) + text[at:]
