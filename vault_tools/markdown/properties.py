"""The properties block at the top of a note."""

import re
from typing import Any, NamedTuple

from vault_tools.markdown.inline import TAG_NAME, whole_link
from vault_tools.markdown.note import Link, Locator, Problem, Property, Quoting, Tag
from vault_tools.markdown.yaml_values import InvalidYaml, Scalar, load_yaml

_OPENING = re.compile(r"\ufeff?---[ \t]*\r?\n")
_QUOTINGS: dict[str, Quoting] = {"'": "yaml-single", '"': "yaml-double"}
_TAG = re.compile(TAG_NAME)


class Bounds(NamedTuple):
    yaml_start: int
    yaml_end: int
    body_start: int


class Properties(NamedTuple):
    values: dict[str, Any]
    spans: tuple[Property, ...] = ()
    links: tuple[Link, ...] = ()
    problem: Problem | None = None


def find_block(text: str) -> Bounds | None:
    opening = _OPENING.match(text)
    if opening is None:
        return None
    closing = text.find("\n---", opening.end() - 1)
    if closing < 0:
        return None
    return Bounds(opening.end(), closing + 1, text.find("\n", closing + 1) + 1 or len(text))


def scan_properties(text: str, bounds: Bounds, locate: Locator) -> Properties:
    base = bounds.yaml_start
    try:
        values, entries, bracketed = load_yaml(text[base : bounds.yaml_end])
        if not isinstance(values, dict | None):
            raise InvalidYaml("the block is not a set of `name: value` lines", 0)
    except InvalidYaml as error:
        offset = min(base + error.offset, bounds.yaml_end - 1)
        return Properties({}, problem=Problem(*locate(offset), str(error)))
    spans = [
        Property(key, locate(base + start)[0], base + start, base + first, base + last)
        for key, start, first, last in entries
    ]
    links = [link for scalar in bracketed if (link := _link(text, base, scalar, locate))]
    return Properties(values or {}, tuple(spans), tuple(links))


def _link(text: str, base: int, scalar: Scalar, locate: Locator) -> Link | None:
    link = whole_link(scalar.value)
    if link is None:
        return None
    start, end = base + scalar.start, base + scalar.end
    if scalar.style in _QUOTINGS:
        start, end = text.index(scalar.style, start) + 1, end - 1
    else:
        start = text.index("[", start)
        end = start + len(text[start:end].rstrip())
    line, column = locate(start)
    quoting = _QUOTINGS.get(scalar.style, "none")
    return link._replace(
        line=line, column=column, start=start, end=end, property=scalar.key, quoting=quoting
    )


def aliases_and_tags(properties: Properties) -> tuple[tuple[str, ...], list[Tag]]:
    aliases: list[str] = []
    tags: list[Tag] = []
    for span in properties.spans:
        key = span.key.lower()
        if key == "aliases":
            aliases += _strings(properties.values[span.key])
        elif key == "tags":
            names = (name.removeprefix("#") for name in _strings(properties.values[span.key]))
            tags += [Tag(n, span.line, 1) for n in names if _TAG.fullmatch(n) and not n.isdecimal()]
    return tuple(aliases), tags


def _strings(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [
        text
        for item in items
        if isinstance(item, str | int | float) and (text := str(item).strip())
    ]
