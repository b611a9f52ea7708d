"""Links in a JSON Canvas file, with their spans in the JSON source."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from vault_tools.core.errors import DocumentIOError
from vault_tools.markdown.note import Link, Locator, Mention, Note
from vault_tools.markdown.scanner import parse

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_JSON_TOKEN = re.compile(rf"({_STRING})(?:\s*:\s*({_STRING}))?|[{{}}]")
JSON_CHARACTER = re.compile(r"(?i)\\ud[89ab]..\\ud[c-f]..|\\u....|\\.|.", re.DOTALL)
_decode = json.JSONDecoder(strict=False).decode


class JsonString(NamedTuple):
    """A value of a card, and the span between the quotes that spells it in the file."""

    text: str = ""
    span: tuple[int, int] = (0, 0)

    def offsets(self, file: str) -> list[int]:
        """Where each character of the text stands in the file, and then where the text ends."""
        return [*(each.start() for each in JSON_CHARACTER.finditer(file, *self.span)), self.span[1]]


def text_cards(text: str) -> Iterator[JsonString]:
    """The Markdown of each card that has some."""
    return (card["text"] for card in _cards(text) if _kind(card) == "text" and "text" in card)


def parse_canvas(text: str) -> Note:
    locate = Locator(text)
    found: dict[str, list[Link]] = {"links": [], "references": [], "split_links": [], "slips": []}
    mentions: list[Mention] = []
    for card in _cards(text):
        if _kind(card) == "text" and (content := card.get("text")):
            inner = parse(content.text)
            for kind, links in found.items():
                links += _placed(getattr(inner, kind), text, content, locate)
            mentions += (each._replace(line=locate(content.span[0])[0]) for each in inner.mentions)
        key = {"file": "file", "group": "background"}.get(_kind(card), "")
        path, (start, end) = card.get(key, JsonString())
        if path:
            fragment = card.get("subpath", JsonString()).text.removeprefix("#")
            place = (*locate(start), start, end, 0, len(path))
            link = Link("canvas", True, path, fragment, None, path, *place, quoting="json")
            found["links"].append(link)
    fields: dict[str, Any] = {kind: tuple(links) for kind, links in found.items()}
    return Note(len(text), 0, {}, mentions=tuple(mentions), **fields)


def subpath_spans(text: str) -> dict[int, tuple[int, int]]:
    """The span of each file card's subpath, by the start of its link."""
    cards = (card for card in _cards(text) if "file" in card and "subpath" in card)
    return {card["file"].span[0]: card["subpath"].span for card in cards}


def _cards(text: str) -> Iterator[dict[str, JsonString]]:
    """The string values of each node and edge."""
    try:
        document: Any = json.loads(text, strict=False) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise DocumentIOError(f"it is not valid JSON ({error})") from None
    if not isinstance(document, dict) or not isinstance(document.get("nodes", []), list):
        raise DocumentIOError('it is not a JSON Canvas, an object with a list of "nodes"')
    objects: list[dict[str, JsonString]] = []
    for token in _JSON_TOKEN.finditer(text):
        if token[0] == "{":
            objects.append({})
        elif token[0] == "}":
            closed = objects.pop()
            if len(objects) == 1:
                yield closed
        elif token[2] and (key := token[1][1:-1]):
            objects[-1][key] = JsonString(_decode(token[2]), (token.start(2) + 1, token.end() - 1))


def _kind(card: dict[str, JsonString]) -> str:
    return card.get("type", JsonString()).text


def _placed(links: Sequence[Link], text: str, card: JsonString, locate: Locator) -> Iterator[Link]:
    """The links of a text card, as they stand in the file."""
    offsets = card.offsets(text) if links else []
    for link in links:
        start, end = offsets[link.start], offsets[link.end]
        line, column = locate(start)
        yield link._replace(
            line=line, column=column, start=start, end=end, property=None, quoting="json"
        )
