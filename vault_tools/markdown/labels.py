"""`**Label:** value`, as writers leave it and as people retype it."""

import re
import sys
from collections.abc import Container
from typing import NamedTuple

_BOLD = re.compile(r"\*\*([^*\n]{1,60}?)(?:[ \t]*:[ \t]*\*\*|\*\*[ \t]*:)[ \t]*(.*)", re.DOTALL)
# With some or all of the bold or the colon lost.
_RETYPED = re.compile(
    r"[*_]{0,3}([^*_:\n]{1,60}?)(?:[*_]{0,3}[ \t]*:[*_]{0,3}|[*_]{2,3}(?!\S)|(?=\r?$))[ \t]*(.*)",
    re.DOTALL | re.MULTILINE,
)


class BareLabels(NamedTuple):
    """The labels, by `label_key`, that count without their bold."""

    alone: Container[str] = ()
    in_items: Container[str] = ()


def label_key(label: str) -> str:
    """Labels and headings are compared without regard to case, spacing or punctuation."""
    return "".join(filter(str.isalnum, label.lower()))


def match_field(
    text: str, bare: Container[str] = (), start: int = 0, end: int = sys.maxsize
) -> re.Match[str] | None:
    """The label is group 1, and the value group 2."""
    if found := _BOLD.match(text, start, end):
        return found
    found = _RETYPED.match(text, start, end) if bare else None
    return found if found and label_key(found[1]) in bare else None
