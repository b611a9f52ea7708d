"""New notes, Obsidian's templates and its property types, derived from document types."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from vault_tools.documents.doctype import TYPE_PROPERTY, DocType, PropertySpec
from vault_tools.documents.structure import heading_line
from vault_tools.markdown.escaping import escape_inline
from vault_tools.markdown.property_edits import format_properties, protect_text

_OBSIDIAN_TYPES = {"integer": "number", "list": "multitext"}


def new_note_text(doc_type: DocType, title: str, now: datetime, *, keep_title: bool) -> str:
    """A valid note. `keep_title` stores a title that the file's name cannot hold."""
    dates = {"date": now.date(), "datetime": now}
    extra = {"title": protect_text(title)} if keep_title else {}
    return _text(doc_type, escape_inline(title), dates, extra)


def template_text(doc_type: DocType) -> str:
    """For Obsidian's Templates plugin."""
    return _text(doc_type, "{{title}}", {"date": "{{date}}", "datetime": "{{date}}T{{time}}"}, {})


def _text(doc_type: DocType, title: str, dates: Mapping[str, object], extra: dict[str, str]) -> str:
    values = {spec.name: _first_value(spec, dates) for spec in doc_type.properties}
    head = format_properties({TYPE_PROPERTY: doc_type.name, **values, **extra})
    specs = doc_type.sections
    lines = [] if any(spec.level == 1 for spec in specs) else [f"# {title}"]
    lines += [doc_type.starter_text] if doc_type.starter_text else map(heading_line, specs)
    return head + "\n" + "\n\n".join(lines) + "\n"


def _first_value(spec: PropertySpec, dates: Mapping[str, object]) -> object:
    if not spec.required:
        return None
    if spec.allowed:
        return [spec.allowed[0]] if spec.type == "list" else spec.allowed[0]
    number = next((bound for bound in (spec.minimum, spec.maximum) if bound is not None), 0)
    blanks = {"text": "", "checkbox": False, "list": [], "number": number, "integer": int(number)}
    return {**blanks, **dates}[spec.type]


def obsidian_property_types(types: Iterable[DocType]) -> dict[str, str]:
    """The content of `types` in Obsidian's `types.json`."""
    known = {"aliases": "aliases", "cssclasses": "multitext", "tags": "tags", TYPE_PROPERTY: "text"}
    for doc_type in types:
        for spec in doc_type.properties:
            known.setdefault(spec.name, _OBSIDIAN_TYPES.get(spec.type, spec.type))
    return dict(sorted(known.items()))
