"""New notes, Obsidian's templates and its property types, derived from document types."""

import math
import re
from collections.abc import Iterable, Mapping
from datetime import datetime

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import folder_of, name_of, portable_name, without_md
from vault_tools.core.wording import choose_from
from vault_tools.documents.doctype import TYPE_PROPERTY, Catalog, DocType, PropertySpec, SectionSpec
from vault_tools.documents.structure import heading_line
from vault_tools.markdown.escaping import escape_inline
from vault_tools.markdown.property_edits import format_properties
from vault_tools.markdown.property_values import protect_text

_OBSIDIAN_TYPES = {"integer": "number", "list": "multitext"}


def typed_note(catalog: Catalog, doc_type: str, name: str, now: datetime) -> tuple[str, str]:
    """The path and text of a valid note of a type."""
    types = catalog.by_name
    if doc_type not in types:
        choices = [name for name, kind in types.items() if not kind.written_by]
        raise VaultError(f'there is no type "{doc_type}"; {choose_from(doc_type, choices)}')
    kind = types[doc_type]
    if kind.written_by:
        raise VaultError(f"notes of type {doc_type} are made by {kind.written_by}; use that")
    title = without_md(name_of(name)).strip()
    if not title:
        raise VaultError("the note needs a name")
    file_name = portable_name(title, max_length=200)
    # A property keeps a title that the file's name cannot hold.
    extra = {"title": protect_text(title)} if file_name != title else {}
    for spec in kind.properties:
        if spec.name.lower() == "title":
            is_free_text = spec.type == "text" and not spec.allowed
            extra = {spec.name: protect_text(title)} if is_free_text else {}
    for section in kind.sections:
        if section.required and not kind.starter_text and not _has_example(section):
            raise VaultError(
                f'the section "{section.pattern}" of type {kind.name} is only a pattern; '
                "give it a heading that fits the pattern too, for new notes to start with"
            )
    text = _text(kind, escape_inline(title), {"date": now.date(), "datetime": now}, extra)
    folder = folder_of(name) or kind.folder
    return f"{folder}/{file_name}.md" if folder else f"{file_name}.md", text


def template_text(doc_type: DocType) -> str:
    """For Obsidian's Templates plugin."""
    return _text(doc_type, "{{title}}", {"date": "{{date}}", "datetime": "{{date}}T{{time}}"}, {})


def _text(doc_type: DocType, title: str, dates: Mapping[str, object], extra: dict[str, str]) -> str:
    values = {spec.name: _first_value(spec, dates) for spec in doc_type.properties}
    values.pop(TYPE_PROPERTY, None)
    head = format_properties({TYPE_PROPERTY: doc_type.name, **values, **extra})
    specs = list(filter(_has_example, doc_type.sections))
    lines = [] if any(spec.level == 1 for spec in specs) else [f"# {title}"]
    lines += [doc_type.starter_text] if doc_type.starter_text else map(heading_line, specs)
    return head + "\n" + "\n\n".join(lines) + "\n"


def _has_example(spec: SectionSpec) -> bool:
    return spec.pattern is None or bool(re.fullmatch(spec.pattern, spec.heading, re.IGNORECASE))


def _first_value(spec: PropertySpec, dates: Mapping[str, object]) -> object:
    if not spec.required:
        return None
    if spec.allowed:
        return [spec.allowed[0]] if spec.type == "list" else spec.allowed[0]
    if spec.type in ("number", "integer"):
        return _nearest_to_zero(spec)
    return {"text": "", "checkbox": False, "list": [], **dates}[spec.type]


def _nearest_to_zero(spec: PropertySpec) -> float:
    number = max(spec.minimum or 0, 0) or min(spec.maximum or 0, 0)
    whole = math.ceil(number) if number > 0 else math.floor(number)
    return whole if spec.type == "integer" or whole == number else number


def obsidian_property_types(types: Iterable[DocType]) -> dict[str, str]:
    """The content of `types` in Obsidian's `types.json`."""
    known = {"aliases": "aliases", "cssclasses": "multitext", "tags": "tags", TYPE_PROPERTY: "text"}
    for doc_type in types:
        for spec in doc_type.properties:
            known.setdefault(spec.name, _OBSIDIAN_TYPES.get(spec.type, spec.type))
    return dict(sorted(known.items()))
