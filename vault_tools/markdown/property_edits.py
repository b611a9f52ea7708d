"""Writes properties as YAML, and changes one key's lines without touching the rest."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import Any

from vault_tools.core.clock import format_time
from vault_tools.core.errors import DocumentIOError, VaultError
from vault_tools.markdown.front_matter import (
    InvalidYaml,
    find_block,
    load_yaml,
    plain_value,
    scan_properties,
)
from vault_tools.markdown.note import Note, Property
from vault_tools.markdown.splices import Splice, apply_splices, line_start

_PLAIN = re.compile(r"[^\W\d][\w .,/()'?!+-]*(?<! )|\d{4}-\d\d-\d\d(?:T\d\d:\d\d[\d:.+Z-]*)?")
# Readers of YAML 1.1 would take the short ones for booleans.
_KEYWORDS = frozenset(("null", "true", "false", "yes", "no", "on", "off", "y", "n"))
# `<%` and `%%` are escaped because Templater and the editor look for them in the raw file.
_NEEDS_ESCAPE = re.compile(
    r'["\\\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]|(?<=[<%])%|[\ud800-\udfff]'
)
_SHORT_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}


def double_quoted(text: str) -> str:
    """What stands between YAML's double quotes. YAML cannot hold a lone surrogate."""

    def escape(match: re.Match[str]) -> str:
        code = 0xFFFD if "\ud800" <= match[0] <= "\udfff" else ord(match[0])
        return _SHORT_ESCAPES.get(match[0]) or f"\\u{code:04x}"

    return _NEEDS_ESCAPE.sub(escape, text)


def format_value(value: object) -> str:
    """One value on one line."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value).replace("inf", ".inf").replace("nan", ".nan")
    if isinstance(value, int | float):
        return repr(float(value) if isinstance(value, float) else int(value))
    if isinstance(value, date):
        return format_time(value) if isinstance(value, datetime) else value.isoformat()
    if isinstance(value, str):
        plain = _PLAIN.fullmatch(value) and value.lower() not in _KEYWORDS and _is_real(value)
        return value if plain else f'"{double_quoted(value)}"'
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_in_flow, value)) + "]"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_in_flow(k)}: {_in_flow(v)}" for k, v in value.items()) + "}"
    raise VaultError(
        f"a property cannot hold a {type(value).__name__}; "
        "give text, a number, a boolean, a date or a list"
    )


def typed_value(source: str) -> object:
    """What someone means by a value on a command line. Text unless it is plainly something else."""
    if not isinstance(value := _as_spelt(source), str):
        return value
    if source.startswith("[") and source.endswith("]") and not source.startswith("[["):
        with suppress(InvalidYaml):
            if isinstance(items := load_yaml(source, _as_spelt).value, list):
                return items
    return source


def _as_spelt(source: str) -> object:
    """A number only if it would be written the same way again, which `1.10` and `01234` are not."""
    value = plain_value(source)
    return value if format_value(value) == source else source


def _is_real(value: str) -> bool:
    """Other YAML readers raise on an unquoted date such as 2024-13-45."""
    try:
        return not value[0].isdigit() or bool(datetime.fromisoformat(value))
    except ValueError:
        return False


def _in_flow(value: object) -> str:
    return f'"{double_quoted(value)}"' if isinstance(value, str) else format_value(value)


def _entry(key: str, value: object, indent: str = "") -> str:
    name = format_value(key)
    if isinstance(value, list | tuple) and value:
        return f"{name}:" + "".join(f"\n{indent}  - {format_value(item)}" for item in value)
    return f"{name}:" if value is None else f"{name}: {format_value(value)}"


def format_properties(values: Mapping[str, object]) -> str:
    """A whole block, for a new note."""
    return "---\n" + "".join(_entry(key, value) + "\n" for key, value in values.items()) + "---\n"


def properties_of(text: str, path: str) -> dict[str, Any]:
    """A block that is not valid YAML raises, with its line."""
    return _read(text, path).properties


def set_properties(text: str, values: Mapping[str, object], path: str) -> str:
    """`path` is for messages. A key that already has its value is left alone."""
    for key, value in values.items():
        text = _set(text, key, value, path)
    return text


def _named(key: str, head: Note) -> Property | None:
    """Obsidian ignores the case of a property's name. The exact spelling wins."""
    same = (span for span in head.property_spans if span.key.lower() == key.lower())
    return min(same, key=lambda span: span.key != key, default=None)


def _set(text: str, key: str, value: object, path: str) -> str:
    fresh = format_properties({key: value})
    wanted = scan_properties(fresh)
    if problem := wanted.invalid_properties:
        raise DocumentIOError(
            f'{path}: the value of "{key:.60}" cannot be a property: {problem.message}; '
            "put it in the body of the note"
        )
    bounds = find_block(text)
    if bounds is None:
        start = int(text.startswith("\ufeff"))
        return apply_splices(text, [Splice(start, start, fresh)])
    before = _read(text, path)
    if (span := _named(key, before)) and span.key != key:
        return _set(text, span.key, value, path)
    expected = {**before.properties, **wanted.properties}
    if repr(expected) == repr(before.properties):
        return text
    if text[bounds.yaml_start : bounds.yaml_end].strip() in ("{}", "null"):
        splice = Splice(bounds.yaml_start, bounds.yaml_end, _entry(key, value) + "\n")
        return _verified(apply_splices(text, [splice]), expected, key, path)
    first = before.property_spans[0].start if before.property_spans else bounds.yaml_start
    indent = text[line_start(text, first) : first]
    entry = _entry(key, value, indent)
    if span is None:
        splice = Splice(bounds.yaml_end, bounds.yaml_end, f"{indent}{entry}\n")
    else:
        end = _value_end(text, span)
        old = text[span.value_start : end]
        fits_line = "\n" not in entry or (old.startswith("[") and len(old) > 2)
        if fits_line and "\n" not in text[span.start : end] and value is not None and old:
            splice = Splice(span.value_start, end, _quoted_like(old, value))
        else:
            splice = Splice(span.start, end, entry)
    return _verified(apply_splices(text, [splice]), expected, key, path)


def _quoted_like(old: str, value: object) -> str:
    if isinstance(value, str) and old[0] == "'" and not _NEEDS_ESCAPE.search(value):
        return "'" + value.replace("'", "''") + "'"
    return format_value(value)


def remove_property(text: str, key: str, path: str) -> str:
    """Removing the only line of the block removes the block. A missing key changes nothing."""
    bounds, before = find_block(text), _read(text, path)
    span = _named(key, before)
    if bounds is None or span is None:
        return text
    start, end = line_start(text, span.start), text.index("\n", _value_end(text, span)) + 1
    if (start, end) == bounds[:2] and not find_block(text[bounds.body_start :]):
        start, end = int(text.startswith("\ufeff")), bounds.body_start
    expected = {name: value for name, value in before.properties.items() if name != span.key}
    return _verified(text[:start] + text[end:], expected, span.key, path)


def _value_end(text: str, span: Property) -> int:
    return span.start + len(text[span.start : span.value_end].rstrip())


def _read(text: str, path: str) -> Note:
    head = scan_properties(text)
    if problem := head.invalid_properties:
        raise DocumentIOError(
            f"{path}:{problem.line}: the properties are not valid YAML ({problem.message}); "
            f"fix line {problem.line} and try again"
        )
    return head


def _verified(text: str, expected: dict[str, Any], key: str, path: str) -> str:
    after = scan_properties(text)
    # Compared as text, so that `.nan` equals itself and `1` differs from `true`.
    if after.invalid_properties or repr(after.properties) != repr(expected):
        raise DocumentIOError(
            f'{path}: "{key}" cannot be changed without changing other properties (they share '
            "a line or an anchor); write them as one `name: value` to a line"
        )
    return text
