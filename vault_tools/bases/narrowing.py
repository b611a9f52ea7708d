"""Finds the files that a filter can match, so that the rest need not be evaluated."""

from collections.abc import Hashable, Iterable

from vault_tools.bases.dates import parse_date, parse_duration
from vault_tools.bases.files import Files, find_key, wikilink_parts
from vault_tools.bases.syntax import RESERVED, Node
from vault_tools.bases.values import parse_number, tag_and_parents, tag_key
from vault_tools.index.view import Keys, Select, View

# Each property that is asked about gets a table, which then follows every change.
_MOST_TABLES = 32
_BY_PROPERTY: dict[str, Keys] = {}


def candidates(files: Files, required: Iterable[Node], this: str | None) -> list[str]:
    """In path order. They hold every file for which all of `required` is true."""
    view, under, links_to = files.view, "", None
    keyed: list[tuple[Keys, Hashable]] = []
    pending = [*required]
    while pending:
        node = pending.pop()
        if node.kind == "binary" and node.value == "&&":
            pending += node.parts
        elif node.kind == "method" and len(node.parts) == 2 and node.parts[0].is_name("file"):
            argument = node.parts[1]
            is_this = argument.is_name("this") or argument.key_of("this") == "file"
            if node.value == "inFolder" and argument.text:
                under = max(under, argument.text.strip("/"), key=len)
            elif node.value == "hasTag" and argument.text:
                keyed.append((_tag_keys, tag_key(argument.text)))
            elif node.value == "hasLink" and is_this:
                links_to = this
        elif node.kind == "binary" and node.value == "==":
            for side, other in (node.parts, node.parts[::-1]):
                if other.text and side.key_of("file") == "folder":
                    under = max(under, other.text.strip("/"), key=len)
                elif other.text and _is_only_text(other.text) and (keys := _keys_for(side)):
                    keyed.append((keys, other.text))
    # A table reads every note once, which pays only in a vault that stays open.
    is_live = view.index.feed is not None
    select = Select(None, under, links_to, tuple(keyed)) if is_live else Select(under=under)
    paths = [entry.path for entry in view.find(select)] if any(select) else view.files
    for keys, key in keyed:
        if keys is _tag_keys and not is_live:  # A look at the tags is far quicker than a call.
            paths = [path for path in paths if key in _with_parents(files.raw_tags(path))]
    return paths


def _is_only_text(text: str) -> bool:
    """Other text can equal values that are spelt differently, as "1" equals 1.0."""
    is_other = "[" in text or parse_date(text) or parse_duration(text)
    return not is_other and parse_number(text) is None


def _keys_for(node: Node) -> Keys | None:
    name = node.value if node.kind == "name" and node.value not in RESERVED else node.key_of("note")
    if name is None or name.lower() == "tags":
        return None

    def keys(view: View, path: str) -> list[str]:
        values = view.properties(path)
        value = values.get(find_key(values, name) or "")
        while isinstance(value, list) and len(value) == 1:
            value = value[0]
        if not isinstance(value, (str, float)):
            return []
        link = wikilink_parts(text := str(value))
        return [text, link[0]] if link else [text]

    if len(_BY_PROPERTY) < _MOST_TABLES:
        _BY_PROPERTY.setdefault(name, keys)
    return _BY_PROPERTY.get(name)


def _tag_keys(view: View, path: str) -> list[str]:
    return _with_parents(view.tags(path))


def _with_parents(tags: list[str]) -> list[str]:
    return [key for name in tags for key in tag_and_parents(name)]
