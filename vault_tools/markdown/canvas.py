"""Links in a JSON Canvas file, with their spans in the JSON source."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from vault_tools.core.errors import DocumentIOError
from vault_tools.markdown.note import Link, Locator, Mention, Note
from vault_tools.markdown.scanner import parse

_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?|[{}]')
JSON_CHARACTER = re.compile(r"(?i)\\ud[89ab]..\\ud[c-f]..|\\u....|\\.|.", re.DOTALL)

Span = tuple[int, int]


class TextCard(NamedTuple):
    """A card's Markdown, and the span of the JSON string that spells it in the file."""

    text: str
    span: Span

    def offsets(self, file: str) -> list[int]:
        """Where each character of the text stands in the file, and then where the text ends."""
        return [*(each.start() for each in JSON_CHARACTER.finditer(file, *self.span)), self.span[1]]


def text_cards(text: str) -> Iterator[TextCard]:
    for card in cards(text):
        if _value(text, card, "type") == "text" and "text" in card:
            yield TextCard(_value(text, card, "text"), card["text"])


def parse_canvas(text: str) -> Note:
    locate = Locator(text)
    links: list[Link] = []
    references: list[Link] = []
    mentions: list[Mention] = []
    for card in cards(text):
        kind = _value(text, card, "type")
        if kind == "text" and "text" in card:
            content = TextCard(_value(text, card, "text"), card["text"])
            inner = parse(content.text)
            links += _placed(inner.links, text, content, locate)
            references += _placed(inner.references, text, content, locate)
            mentions += (each._replace(line=locate(card["text"][0])[0]) for each in inner.mentions)
        key = {"file": "file", "group": "background"}.get(kind, "")
        if path := _value(text, card, key):
            start, end = card[key]
            fragment = _value(text, card, "subpath").removeprefix("#")
            place = (*locate(start), start, end, 0, len(path))
            links.append(Link("canvas", True, path, fragment, None, path, *place, quoting="json"))
    return Note(
        len(text), 0, {}, links=tuple(links), references=tuple(references), mentions=tuple(mentions)
    )


def subpath_spans(text: str) -> dict[int, Span]:
    """The span of each file card's subpath, by the start of its link."""
    return {c["file"][0]: c["subpath"] for c in cards(text) if "file" in c and "subpath" in c}


def cards(text: str) -> Iterator[dict[str, Span]]:
    """For each node and edge, the span between the quotes of each of its string values."""
    if not text.strip():
        return
    try:
        document: Any = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise DocumentIOError(f"it is not valid JSON ({error})") from None
    if not isinstance(document, dict) or not isinstance(document.get("nodes", []), list):
        raise DocumentIOError('it is not a JSON Canvas, an object with a list of "nodes"')
    objects: list[dict[str, Span]] = []
    key, key_end = "", 0
    for token in _JSON_TOKEN.finditer(text):
        if token[0] == "{":
            objects.append({})
        elif token[0] == "}":
            closed = objects.pop()
            if len(objects) == 1:
                yield closed
        elif token[1]:
            key, key_end = token[0][1 : token[0].rindex('"')], token.end()
        elif key:
            if not text[key_end : token.start()].strip():
                objects[-1][key] = (token.start() + 1, token.end() - 1)
            key = ""


def _value(text: str, card: dict[str, Span], key: str) -> str:
    if key not in card:
        return ""
    start, end = card[key]
    return str(json.loads(text[start - 1 : end + 1], strict=False))


def _placed(links: tuple[Link, ...], text: str, card: TextCard, locate: Locator) -> Iterator[Link]:
    """The links of a text card, as they stand in the file."""
    offsets = card.offsets(text) if links else []
    for link in links:
        start, end = offsets[link.start], offsets[link.end]
        line, column = locate(start)
        yield link._replace(
            line=line, column=column, start=start, end=end, property=None, quoting="json"
        )
