"""Tells a subheading that a person reworded or deleted from one that they added for themselves."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from vault_tools.documents.body import MARKED_REMARK, Body, is_misspelt
from vault_tools.markdown.elements import (
    Element,
    Field,
    Items,
    Paragraph,
    Subheading,
    Table,
    label_key,
)

_PERSONAL = re.compile(r"(?i)\b(?:my|our)\b|\w['’]s\b")
_FOR_REMARKS = re.compile(
    r"(?i)\b(?:note|remark|comment|thought|idea|aside|reminder|to[- ]?do)s?\b"
)


class Signs(NamedTuple):
    """What gives a part away when its title is gone, besides the title's own words."""

    words: str = "(?!)"  # a pattern for other words that may head it
    value: str = "(?!)"  # a pattern for all of its text
    is_due: Callable[[Body], bool] = lambda body: False  # the rest of the record calls for it


class _Stray(NamedTuple):
    """Text or a list that no part takes."""

    element: Element
    text: str
    above: Element | None
    heading: str  # the person's, if it has one
    after: int  # the rank of the part above it, or -1


def report_retitled(body: Body, title: str, signs: Signs, *, is_list: bool) -> None:
    """For an absent title: report what may have stood under it."""
    stems = (word.removesuffix("s") for word in re.findall(r"\w{4,}", title))
    words = re.compile(rf"(?i)\b(?:{'|'.join([*stems, signs.words])})")
    rank = body.order.index(label_key(title))
    parts = [(e.span.start, at) for e in body.elements if (at := _rank(body, e)) is not None]
    for element, text, above, heading, after in _strays(body) if body.strict else ():
        following = next((at for start, at in parts if start > element.span.start), None)
        if isinstance(element, Field):
            is_meant = not is_list and bool(words.search(element.label))
        elif is_list and not isinstance(element, Items):
            continue
        elif words.search(heading):
            is_meant = not is_misspelt(heading, title)  # That is reported itself.
        elif heading:
            is_missed = signs.is_due(body) if following is None else following > rank
            is_like = is_missed or re.fullmatch(signs.value, text)
            is_meant = bool(after < rank and is_like and not _FOR_REMARKS.search(heading))
        elif is_list:
            is_meant = isinstance(above, Table | Field)
        else:
            is_meant = bool(after < rank and re.fullmatch(signs.value, text))
        # One finding will do, where two absent titles could each be meant.
        if is_meant and not _PERSONAL.search(heading) and not body.problems:
            way_out = f'put "{title}" above it, or "### My notes" if it is a remark'
            body.report(element.span, f"this is not read; {way_out}")


def _rank(body: Body, element: Element) -> int | None:
    name = element.text if isinstance(element, Subheading) else ""
    key = label_key(element.label if isinstance(element, Field) else name)
    return body.order.index(key) if key in body.order else None


def _strays(body: Body) -> Iterator[_Stray]:
    heading, after, is_taken = "", -1, False
    for above, element in zip([None, *body.elements], body.elements, strict=False):
        if (rank := _rank(body, element)) is not None:
            heading, after = "", rank
            is_taken = body.order[rank] in map(label_key, body.shape.prose)
        elif isinstance(element, Subheading):
            heading, is_taken = element.text, False
        elif isinstance(element, Field) and element.value:
            yield _Stray(element, element.value, above, heading, after)
        elif isinstance(element, Paragraph) and not (is_taken or MARKED_REMARK.match(element.text)):
            yield _Stray(element, element.text, above, heading, after)
        elif isinstance(element, Items) and not is_taken:
            first = element.items[0]
            # A line of text may head a list as well.
            lead = above.text if isinstance(above, Paragraph) else ""
            if not (first.fields or MARKED_REMARK.match(first.text) or body.is_used(first.span)):
                yield _Stray(element, first.text, above, heading or lead, after)
