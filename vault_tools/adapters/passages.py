"""How the notes of agent frameworks are recalled and forgotten. It needs no framework."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.documents.document import Document
from vault_tools.documents.erasure import entries_at, whole_lines
from vault_tools.documents.passage import Passage
from vault_tools.links.fragments import Anchors
from vault_tools.markdown.elements import Fence, read_elements
from vault_tools.markdown.escaping import unescape_inline
from vault_tools.markdown.property_values import PropertyReader

_BULLET = r"[ \t]*(?:[-*+•]|\d{1,9}[.)])[ \t]"
_BLOCK = re.compile(
    rf"""(?P<whole>^[ \t]*(?P<marker>`{{3,}}|~{{3,}})(?s:.*?)(?:^[ \t]*(?P=marker).*\n?|\Z)
      | ^[ \t]*\|.*\n?)
    | (?P<item>^{_BULLET}.*\n?(?:(?!{_BULLET})[ \t]+\S.*\n?)*)
    | (?:^(?!{_BULLET}|[ \t]*(?:```|~~~|\|))[ \t]*\S.*\n?)+""",
    re.MULTILINE | re.VERBOSE,
)
# A line, with the next if that goes on with a sentence that was wrapped.
_LINE = re.compile(r"(?:(?=(\S+)).{60,}(?<![.!?\r])\r?\n(?!\1\s)(?=[a-z]))*.+\n?")
# Models also write one note on each line, with no bullets.
_MOST_LINES_IN_PARAGRAPH = 6


def of_memory_file(file: Document) -> Iterator[Passage]:
    """Each property, heading, list item, table row, code block and paragraph."""
    text, note, anchors = file.text, file.note, Anchors(file.note, file.path)
    for each in note.property_spans:
        if each.key != TYPE_PROPERTY:
            span = whole_lines(text, each.start, each.value_end)
            yield Passage("", span, labels=text[slice(*span)])
    starts = [note.body_start, *(heading.end for heading in note.headings)]
    ends = [*(heading.start for heading in note.headings), len(text)]
    for heading, start, end in zip([None, *note.headings], starts, ends, strict=True):
        fragment = anchors.address_around(heading.line) if heading else ""
        if heading:
            yield Passage("", (heading.start, start), labels=heading.text)
        blocks = [*_BLOCK.finditer(text, start, end)]
        for block in blocks:
            is_list = len(blocks) == 1 or block[0].count("\n") > _MOST_LINES_IN_PARAGRAPH
            if block["item"]:  # What is indented under it goes with it.
                span = block.start(), min(end, entries_at(text, [block.start()])[0][1])
                yield Passage(block[0].strip(), span, fragment)
            elif is_list and not block["whole"]:
                lines = _LINE.finditer(text, *block.span())
                yield from (Passage(line[0].strip(), line.span(), fragment) for line in lines)
            else:
                yield Passage(block[0].strip(), block.span(), fragment)


def of_store_item(item: Document) -> Iterator[Passage]:
    """An item is one passage: its value as lines of text, and what a person wrote around it."""
    text, properties = item.text[item.note.body_start :], PropertyReader(item.note.properties)
    for block in read_elements(text):
        if isinstance(block, Fence):
            with suppress(ValueError, RecursionError):
                value = "\n".join(_lines(json.loads(block.text)))
                text = text[: block.span.start] + value + text[block.span.end :]
            break
    labels = " ".join([*properties.texts("namespace"), properties.text("key") or ""])
    yield Passage(text.strip(), labels=unescape_inline(labels), at=properties.time("updated_at"))


def _lines(value: object, name: str = "") -> Iterator[str]:
    if isinstance(value, dict | list):
        pairs = value.items() if isinstance(value, dict) else ((name, each) for each in value)
        yield from (line for key, each in pairs for line in _lines(each, key))
    elif value is not None:
        yield f"{name}: {value}" if name else str(value)
