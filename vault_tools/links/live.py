"""Tells a link that a caller made with `LinkFormatter` from outside text that resembles one."""

import re

from vault_tools.markdown.escaping import escape_inline, escape_label, unescape_inline
from vault_tools.markdown.note import FIRST_HALF, Link
from vault_tools.markdown.scanner import parse

_NEVER_IN_A_LINK = re.compile(r"[\x00-\x1f\ud800-\udfff]|<%")
_REFERENCE = re.compile(r'- \[\d+\] (.+?\]\]) - "(.*)"')


def live_links(text: str) -> tuple[Link, ...]:
    """The links of `text` if it is wholly one link or dual link in the formatter's shape."""
    if not text.startswith("[") or _NEVER_IN_A_LINK.search(text):
        return ()
    links = parse(text).links
    is_dual = len(links) == 2 and links[0].dual == FIRST_HALF
    if not (len(links) == 1 or is_dual) or text != " | ".join(link.raw for link in links):
        return ()
    return links if all(map(_has_formatter_shape, links)) else ()


def _has_formatter_shape(link: Link) -> bool:
    if link.embed or not link.label or escape_label(unescape_inline(link.label)) != link.label:
        return False
    if link.kind == "wikilink":
        return link.raw[link.dest_end :] == f"|{link.label}]]"
    return link.path.startswith(("./", "../")) and link.dest_end == len(link.raw) - 1


def is_source_reference(text: str) -> bool:
    """Whether `text` is wholly what `LinkFormatter.source_reference` gives."""
    match = _REFERENCE.fullmatch(text)
    if match is None or not live_links(match[1]):
        return False
    return escape_inline(unescape_inline(match[2])) == match[2]
