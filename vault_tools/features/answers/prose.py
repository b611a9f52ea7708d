"""Makes text from notes and models fit to stand in another note."""

import re
from bisect import bisect_right
from collections.abc import Callable

from vault_tools.core.paths import title_of
from vault_tools.core.wording import one_line
from vault_tools.markdown.blocks import code_spans
from vault_tools.markdown.escaping import fence, quote
from vault_tools.markdown.note import SECOND_HALF, Link
from vault_tools.markdown.scanner import parse
from vault_tools.markdown.splices import Splice, apply_splices

# `[1]` or `[1, 2]`, but not a link's label. Joined to a word, it may be an index: `rows[1]`.
_MARKER = re.compile(
    r"(?<=[A-Za-z0-9_])(?P<joined>(?:\[\d{1,4}\])+)(?P<stop>[.,;!?](?!\w)|\Z)?"
    r"|(?P<space> ?)\[(?P<listed>\d{1,4}(?: ?[,;–-] ?\d{1,4}){0,20})\](?!\()"
)
_EMPHASIS = re.compile(r"(?<![\w`*])(\*\*?|_|==)([^\s*_](?:.*?\S)??)\1(?![\w`])")
_FINDING_CHARS = 200


def outside_code(
    pattern: re.Pattern[str], change: Callable[[re.Match[str]], str], text: str
) -> str:
    spans = list(code_spans(text))
    starts = [start for start, _ in spans]

    def replace(match: re.Match[str]) -> str:
        before = bisect_right(starts, match.start()) - 1
        return match[0] if before >= 0 and match.start() < spans[before][1] else change(match)

    return pattern.sub(replace, text)


def cited_numbers(text: str) -> list[int]:
    numbers: list[int] = []

    def collect(match: re.Match[str]) -> str:
        numbers.extend(_numbers(match["joined"] if match["stop"] is not None else match["listed"]))
        return ""

    outside_code(_MARKER, collect, text)
    return list(dict.fromkeys(numbers))


def keep_markers(text: str, known: set[int]) -> str:
    """Without the citation numbers that lead nowhere."""

    def filtered(match: re.Match[str]) -> str:
        numbers = _numbers(match["listed"])
        if known.issuperset(numbers):
            return match[0]
        kept = ", ".join(str(number) for number in numbers if number in known)
        return f"{match['space']}[{kept}]" if kept else ""

    return outside_code(_MARKER, filtered, text)


def without_markers(answer: str) -> str:
    return keep_markers(re.sub(r"(?m)^\*\*\[\d+\] ", "**", answer), set())


def _numbers(listed: str | None) -> list[int]:
    ranges = re.findall(r"(\d+)(?: ?[–-] ?(\d+))?", listed or "")
    return [n for a, b in ranges for n in range(int(a), min(int(b or a), int(a) + 50) + 1)]


def without_links(text: str) -> str:
    """Links into the vault become their labels, and pictures become links.

    Away from its own note a link may lead elsewhere or nowhere, an embed could show a private
    note, and a picture is fetched as soon as the note is opened.
    """
    # The blank line keeps an opening `---` from being read as properties.
    text = "\n" + text
    note = parse(text)
    splices: list[Splice] = []
    for link in sorted((*note.links, *note.split_links), key=lambda link: link.start):
        end = splices[-1].end if splices else 0
        if link.dual == SECOND_HALF and splices:
            splices.append(Splice(end, max(end, link.end), ""))
        elif link.start >= end:
            splices.append(Splice(link.start, link.end, _label(link)))
    flat = apply_splices(text, splices)[1:]
    return outside_code(re.compile(r"(?<!!)!+(?=\[(?!\d+\](?![(:])))"), lambda match: "", flat)


def _label(link: Link) -> str:
    is_size = link.embed and re.fullmatch(r"[\dx ]*", link.label or "")
    if link.label and not is_size:
        return link.label
    return title_of(link.path) or link.fragment


def inert(text: str) -> str:
    """Prose that adds no link to the vault when it is quoted."""
    flat = without_links(text).strip("\n").rstrip()
    quoted = parse(quote(flat))
    return fence(text.strip()) if quoted.links or quoted.split_links else flat


def key_finding(answer: str) -> str:
    """The first sentences, as plain text without captions, headings and code blocks."""
    prose = re.sub(r"(?m)^[> ]*(?:\*\*\[\d+\] .*|#+ .*|\[!\w+\].*)?", "", answer)
    prose = re.split(r"(?m)^(?:```|~~~)", prose, maxsplit=1)[0].strip() or prose.strip()
    line = one_line(keep_markers(prose[: _FINDING_CHARS * 10], set()), _FINDING_CHARS)
    line = _EMPHASIS.sub(r"\2", line).replace("`", "")
    whole = re.match(r".*[.!?。](?=\s|\Z)", line)
    return whole[0] if whole and line.endswith("…") else line
