"""Each scalar of a YAML text with its place, and changes to one that keep the layout around it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import yaml

from vault_tools.markdown.front_matter import InvalidYaml, load_yaml, parser_class, plain_value
from vault_tools.markdown.property_edits import double_quoted
from vault_tools.markdown.splices import Splice, apply_splices

# The keys and list positions that lead to a value.
Place = tuple[str | int, ...]

_PREFIX = re.compile(r"(?:[&!]\S*\s+)*")
# What stands for one visible character. Group 1 is an escape that stands for none.
_VISIBLE = {
    "'": re.compile(r"''|\S"),
    '"': re.compile(
        r"(\\(?:[\sntrfvNLP_]|(?:x|u00)(?i:0[9a-d]|20|a0)))|\\x..|\\u.{4}|\\U.{8}|\\.|\S"
    ),
}
_ANY_VISIBLE = re.compile(r"\S")


class Located(NamedTuple):
    place: Place  # a key has the place of its value
    is_key: bool
    value: str
    style: str  # its quote, `|` or `>`; empty if it is plain
    start: int
    end: int
    in_flow: bool  # within brackets or braces


def scalars(source: str) -> list[Located]:
    """In order. Raises `InvalidYaml`."""
    load_yaml(source)  # It holds the limits.
    events: Iterator[Any] = yaml.parse(source, parser_class())
    found: list[Located] = []

    def visit(event: Any, place: Place, is_key: bool, in_flow: bool) -> None:
        if isinstance(event, yaml.ScalarEvent):
            span = event.start_mark.index, event.end_mark.index  # type: ignore[union-attr]
            # A filter that starts with `!` is a tag to YAML, and leaves no value.
            value = event.value if event.value or not event.tag else source[slice(*span)].strip()
            found.append(Located(place, is_key, value, event.style or "", *span, in_flow))
        elif isinstance(event, yaml.CollectionStartEvent):
            flow, position = bool(event.flow_style), 0
            while not isinstance(inner := next(events), yaml.CollectionEndEvent):
                if isinstance(event, yaml.MappingStartEvent):
                    below = (*place, getattr(inner, "value", ""))
                    visit(inner, below, True, flow)
                    visit(next(events), below, False, flow)
                else:
                    visit(inner, (*place, position), False, flow)
                position += 1

    for event in events:
        visit(event, (), False, False)
    return found


def visible_spans(source: str, scalar: Located) -> dict[int, tuple[int, int]]:
    """Where each character of the value stands in the source, other than white space."""
    prefix = _PREFIX.match(source, scalar.start, scalar.end)
    start, end = prefix.end() if prefix else scalar.start, scalar.end
    if scalar.style in _VISIBLE:
        start, end = start + 1, end - 1
    elif scalar.style:
        start = source.find("\n", start) + 1
    written = _VISIBLE.get(scalar.style, _ANY_VISIBLE).finditer(source, start, end)
    offsets = (match.start() for match in _ANY_VISIBLE.finditer(scalar.value))
    return dict(zip(offsets, (m.span() for m in written if not m.lastindex), strict=False))


def respelt(source: str, changes: Mapping[Located, Sequence[Splice]]) -> list[Splice]:
    """Splices of the source, from splices of its scalars' values.

    Raises `InvalidYaml` unless the source then reads as before, but for those values.
    """
    splices = [s for scalar, edits in changes.items() for s in _respelt(source, scalar, edits)]
    expected = [apply_splices(s.value, changes.get(s, ())) for s in scalars(source)]
    if [scalar.value for scalar in scalars(apply_splices(source, splices))] != expected:
        raise InvalidYaml("the new text would not read back", min(s.start for s in splices))
    return splices


def _respelt(source: str, scalar: Located, edits: Sequence[Splice]) -> list[Splice]:
    value, spans = apply_splices(scalar.value, edits), visible_spans(source, scalar)
    in_place = all(edit.start in spans and edit.end - 1 in spans for edit in edits)
    if not in_place or not (scalar.style or _can_be_plain(value, scalar)):
        return [Splice(scalar.start, scalar.end, f'"{double_quoted(value)}"')]

    def escaped(text: str) -> str:
        if scalar.style == '"':
            return double_quoted(text)
        return text.replace("'", "''") if scalar.style == "'" else text

    return [Splice(spans[start][0], spans[end - 1][1], escaped(text)) for start, end, text in edits]


def _can_be_plain(value: str, scalar: Located) -> bool:
    try:
        read = load_yaml(f"[{value}]" if scalar.in_flow else f"- {value}", str).value
    except InvalidYaml:
        return False
    return read == [value] and (scalar.is_key or isinstance(plain_value(value), str))
