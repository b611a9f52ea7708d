"""The text of answers and passages: its links, its citation markers, and what it says first."""

import re
from collections.abc import Collection, Iterator

from vault_tools.core.paths import title_of
from vault_tools.core.wording import one_line
from vault_tools.markdown.escaping import fence, quote
from vault_tools.markdown.note import SECOND_HALF, Link
from vault_tools.markdown.scanner import parse
from vault_tools.markdown.spans import Code, sub_outside_code
from vault_tools.markdown.splices import Splice, apply_splices

# What the scanner takes for a link may be `rows[[1]]`, `calls[0](x)` or `f([[1, 2], [3, 4]])`.
_CODE_BEFORE_LINK = re.compile(r"[A-Za-z0-9]\(?\Z")
_CODE_IN_WIKILINK = re.compile(
    r"""\[\[(?:\[|[^|#]*\] ?,|["'].*["']\]\]|[-\d. ]+,[-\d., ]+\]| .* \]\])"""
)

# These tell a citation such as `[1]` from the other numbers that stand in brackets.
_BRACKET = re.compile(r"\[\d{1,4}(?: ?[,;–-] ?\d{1,4}){0,20}\]")
_RUN = re.compile(f"(?:{_BRACKET.pattern})+")
# A value, an argument or a row of a matrix; the label of a link; an operand.
_CODE_BEFORE = re.compile(r"(?:(?<!=)= ?| [=!<>]= |[\[{\\]|\[\[[^\[\]]*\], ?|\w\(| [+*] )\Z")
_CODE_AFTER = re.compile(
    r"[(\]}]|: ?\w+://|(?:, ?\[[^\[\]]{0,99}\]){1,20}\]| ?=(?!=\S)| [+*] |\.\w+\("
)
# These lead up to a value, where a citation follows a finished statement.
_VALUE_BEFORE = re.compile(
    r"(?i)\b(?:is|are|was|were|be|equals?|becomes?|returns?|gives?|prints?|pass|use|shape|size"
    r"|range|interval|list|array|vector|tuple|tensor|axes|indices|values? (?:lies? )?in):? \Z"
)
_INDEXED = re.compile(r"[A-Za-z0-9_]\Z")
_SENTENCE_END = re.compile(r"[.,;!?](?!\w)|\Z")
_CONTEXT_CHARS = 60

_EMPHASIS = re.compile(r"(?<![\w`*])(\*\*?|_|==)([^\s*_](?:.*?\S)??)\1(?![\w`])")
_FINDING_CHARS = 200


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
            splices.append(Splice(link.start, link.end, _escaped(text, link) or _label(link)))
    flat = apply_splices(text, splices)[1:]
    return sub_outside_code(re.compile(r"(?<!!)!+(?=\[(?!\d+\](?![(:])))"), lambda match: "", flat)


def _escaped(text: str, link: Link) -> str | None:
    """Code or data that only looks like a link is kept, so that it reads the same."""
    is_joined = _CODE_BEFORE_LINK.search(text, max(0, link.start - 2), link.start)
    is_code = not (link.embed or link.dual) and (is_joined or _CODE_IN_WIKILINK.match(link.raw))
    return link.raw.replace("[", "\\[") if is_code else None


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


def cited_numbers(text: str, known: Collection[int]) -> set[int]:
    return {number for marker in _markers(text, known) for number in _numbers(marker[0])}


def without_markers(text: str, known: Collection[int]) -> str:
    text = re.sub(r"(?m)^\*\*\[\d+\] ", "**", text)
    spans = (marker.span() for marker in _markers(text, known))
    return apply_splices(text, (Splice(a - text.endswith(" ", 0, a), b, "") for a, b in spans))


def _markers(text: str, known: Collection[int]) -> Iterator[re.Match[str]]:
    """The brackets whose numbers are all `known`, and that do not look like code or data."""
    if not known:
        return
    code = Code(text)
    for run in _RUN.finditer(text):
        start, end = run.span()
        before = text[max(0, start - _CONTEXT_CHARS) : start]
        if start in code or _CODE_BEFORE.search(before) or _CODE_AFTER.match(text, end):
            continue
        brackets = list(_BRACKET.finditer(text, start, end))
        fitting = [bracket for bracket in brackets if _cites(bracket[0], known, before)]
        # Joined to a word it is an index, as in `rows[1]`, unless it closes a statement.
        is_closing = fitting == brackets and _SENTENCE_END.match(text, end)
        if is_closing or not _INDEXED.search(before):
            yield from fitting


def _cites(bracket: str, known: Collection[int], before: str) -> bool:
    numbers = _numbers(bracket)
    if len(numbers) > 1 and (len(set(numbers)) < len(numbers) or _VALUE_BEFORE.search(before)):
        return False
    return bool(numbers) and all(number in known for number in numbers)


def _numbers(bracket: str) -> list[int]:
    ranges = re.findall(r"(\d+)(?: ?[–-] ?(\d+))?", bracket)
    return [n for a, b in ranges for n in range(int(a), min(int(b or a), int(a) + 50) + 1)]


def key_finding(answer: str, cited: Collection[int] = ()) -> str:
    """The first sentences, as plain text without captions, headings, code and citations."""
    prose = re.sub(r"(?m)^[> ]*(?:\*\*\[\d+\] .*|#+ .*|\[!\w+\].*)?", "", answer)
    prose = re.split(r"(?m)^(?:```|~~~)", prose, maxsplit=1)[0].strip() or prose.strip()
    line = one_line(without_markers(prose[: _FINDING_CHARS * 10], cited), _FINDING_CHARS)
    line = _EMPHASIS.sub(r"\2", line).replace("`", "").replace("\\[", "[")
    whole = re.match(r".*[.!?。](?=\s|\Z)", line)
    return whole[0] if whole and line.endswith("…") else line
