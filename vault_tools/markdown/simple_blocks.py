"""A fast path for the commonest notes: paragraphs, `#` headings, flat lists and HTML comments.

It takes a fraction of pyromark's time. A note with a line that could start anything else is left to
pyromark, and the tests hold the two to the same `Note`.
"""

import re

from vault_tools.markdown.blocks import HEADING, PARAGRAPH, Run, Structure

# The starts of a line that can only be text. An inline tag opens a block only alone on its line.
_TEXT = (
    r"(?:[^\s#>*+\-_=`~<|0-9:^\[]|\*\*?[^\s*]|#[^\s#]|\[(?!\^)[^\[\]\\\n]*(?:\[|\](?!:))"
    r"""|<span(?: [a-z]+="[^"<>\n]*")*>\S)"""
)
_LINES = rf"(?:{_TEXT}.*\n)+"
_BLOCK = re.compile(
    rf"(?:({_LINES})|- ({_LINES})|(#{{1,6}})( .*\n)|<!(?=--)(?s:.*?)-->.*\n| *\n|(.))\n*"
)
_PARAGRAPH, _ITEM, _MARKS, _TITLE = 1, 2, 3, 4  # the groups above


def read_simple_structure(text: str, body_start: int) -> Structure | None:
    if "\r" in text:
        return None
    length = len(text)
    runs: list[Run] = []
    for block in _BLOCK.finditer(text if text.endswith("\n") else text + "\n", body_start):
        kind = block.lastindex
        if kind is None:
            continue
        start, end = block.start(), block.end(kind)
        if end > length:
            end = length
        if kind == _PARAGRAPH:
            runs.append((start, end, PARAGRAPH, start, end, 0, 0))
        elif kind == _ITEM:
            runs.append((start + 2, end, PARAGRAPH, start, end, 0, 0))
        elif kind == _TITLE:
            runs.append((start, end, HEADING, start, end, 0, len(block[_MARKS])))
        else:
            return None
    return Structure(runs, [], None)
