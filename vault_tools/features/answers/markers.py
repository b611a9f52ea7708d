"""Tells a citation such as `[1]` from the other numbers that stand in brackets."""

import re
from collections.abc import Collection, Iterator

from vault_tools.markdown.spans import Code
from vault_tools.markdown.splices import Splice, apply_splices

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
