"""Which values a type's properties take, and the findings for those that have others."""

import math
from collections.abc import Callable, Iterator
from datetime import date, datetime
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StrictBool, TypeAdapter, ValidationError

from vault_tools.core.findings import Finding
from vault_tools.documents.doctype import DocType, PropertySpec, PropertyType
from vault_tools.markdown.note import Note


def _iso(parse: Callable[[str], object]) -> Any:
    # Python also reads 20310509 and 2031-W19-5, which Obsidian does not.
    dashed = Field(pattern=r"^\d{4}-\d\d-\d\d")
    return Annotated[str, dashed, AfterValidator(lambda text: parse(text) and text)]


# Obsidian's editor drops the quotes from text such as 007, and shows one item as a list.
_TYPES: dict[PropertyType, tuple[Any, str]] = {
    "text": (str | int | float | bool, "text"),
    "number": (float, "a number"),
    "integer": (int, "a whole number"),
    "checkbox": (StrictBool, "true or false"),
    "date": (_iso(date.fromisoformat), "a date such as 2031-05-09"),
    "datetime": (_iso(datetime.fromisoformat), "a time such as 2031-05-09T12:30"),
    "list": (list[Any] | str, "a list"),
}


@cache
def _adapter(spec: PropertySpec) -> TypeAdapter[Any]:
    kind = _TYPES[spec.type][0]
    if spec.type in ("number", "integer"):
        low, high = spec.minimum, spec.maximum
        if spec.type == "integer":
            low, high = low and math.ceil(low), high and math.floor(high)
        kind = Annotated[kind, Field(strict=True, ge=low, le=high)]
    return TypeAdapter(kind)


def accepts(spec: PropertySpec, value: object) -> bool:
    try:
        value = _adapter(spec).validate_python(value)
    except ValidationError:
        return False
    items = (value if isinstance(value, list) else [value]) if spec.allowed else []
    # As text too, since Obsidian's editor drops the quotes from "1".
    return all(item in spec.allowed or str(item) in map(str, spec.allowed) for item in items)


def expectation(spec: PropertySpec) -> str:
    if spec.allowed:
        return "one of " + ", ".join(map(str, spec.allowed))
    low = "" if spec.minimum is None else f" from {spec.minimum:.15g}"
    high = "" if spec.maximum is None else f" up to {spec.maximum:.15g}"
    return _TYPES[spec.type][1] + low + high


def property_findings(path: str, note: Note, doc_type: DocType) -> Iterator[Finding]:
    # An emptied property stays in the block with no value. Obsidian ignores the case of names.
    given = {key.lower(): value for key, value in note.properties.items() if value is not None}
    for spec in doc_type.properties:
        key = spec.name.lower()
        is_valid = accepts(spec, given[key]) if key in given else not spec.required
        if not is_valid:
            lines = {span.key.lower(): span.line for span in note.property_spans}
            fault = f"cannot be {given[key]!r:.60}" if key in given else "is missing"
            message = f'the property "{spec.name}" {fault} (type {doc_type.name})'
            hint = f"it must be {expectation(spec)}"
            yield Finding("invalid-properties", "error", path, lines.get(key, 1), 1, message, hint)
