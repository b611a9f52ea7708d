"""What a note's type has to say about it, for checks and for writers alike."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from functools import lru_cache
from typing import Any, NamedTuple

from vault_tools.core.errors import DocumentIOError
from vault_tools.core.findings import Finding, Severity, beyond
from vault_tools.core.paths import fold
from vault_tools.documents.doctype import DocType, PropertySpec, SectionSpec, declared_type
from vault_tools.markdown.link_syntax import BLOCK_ID, NUMBERED_ID
from vault_tools.markdown.note import Heading, Note

# Obsidian's editor drops the quotes from text such as 007, and shows one item as a list.
_PROPERTY_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "text": ((str, int, float, bool), "text"),
    "number": ((int, float), "a number"),
    "integer": ((int,), "a whole number"),
    "checkbox": ((bool,), "true or false"),
    "date": ((str,), "a date such as 2031-05-09"),
    "datetime": ((str,), "a time such as 2031-05-09T12:30"),
    "list": ((list, str), "a list"),
}


class Section(NamedTuple):
    rank: int  # of its spec in the type
    attempt: int
    heading: Heading
    end: int


def _compact(text: str) -> str:
    return "".join(fold(text).split()).rstrip(":")


@lru_cache(maxsize=4096)
def _match(specs: tuple[SectionSpec, ...], level: int, text: str) -> tuple[int, int] | None:
    """Rank and attempt. Case, spacing and a block id make no difference."""
    text = re.sub(rf" \^{BLOCK_ID}$", "", text)
    compact = _compact(text)
    numbered = re.fullmatch(r"(.*)\(attempt([0-9]{1,9})\)", compact)
    for rank, spec in enumerate(specs):
        if spec.level != level:
            continue
        if spec.pattern is not None:
            if re.fullmatch(spec.pattern, " ".join(text.split()), re.IGNORECASE):
                return rank, 1
        elif compact == _compact(spec.heading):
            return rank, 1
        elif spec.attempts and numbered and numbered[1] == _compact(spec.heading):
            return rank, int(numbered[2])
    return None


def find_sections(note: Note, doc_type: DocType) -> list[Section]:
    specs = doc_type.sections
    levels = {spec.level for spec in specs}
    return [
        Section(*match, heading, note.section_end(position))
        for position, heading in enumerate(note.headings)
        if heading.level in levels and (match := _match(specs, heading.level, heading.text))
    ]


def heading_line(spec: SectionSpec, attempt: int = 1) -> str:
    suffix = f" (Attempt {attempt})" if attempt > 1 else ""
    return f"{'#' * spec.level} {spec.heading}{suffix}"


def structure_findings(path: str, note: Note, doc_type: DocType) -> Iterator[Finding]:
    specs = doc_type.sections
    sections = find_sections(note, doc_type)
    yield from _missing(path, note, doc_type, sections)
    yield from _out_of_place(path, doc_type, sections)
    if not doc_type.allow_other_sections:
        known = {section.heading.start for section in sections}
        level = min(spec.level for spec in specs)
        for heading in note.headings:
            if heading.level == level and heading.start not in known:
                message = f'"{heading.text}" is not a section of type {doc_type.name}'
                hint = "make it a subsection, or move it to a note of its own"
                yield Finding("section-unknown", "warning", path, heading.line, 1, message, hint)


def _missing(path: str, note: Note, doc_type: DocType, found: list[Section]) -> Iterator[Finding]:
    present = {section.rank for section in found}
    for rank, spec in enumerate(doc_type.sections):
        if spec.required and rank not in present:
            line = next((section.heading.line for section in found if section.rank > rank), 1)
            hint = f'add the line "{heading_line(spec)}"'
            if spec.heading == spec.pattern:
                hint = f"add a level {spec.level} heading that fits this pattern"
            for heading in note.headings:
                if _match((spec,), spec.level, heading.text):
                    line, hint = heading.line, f"this heading must be of level {spec.level}"
            message = f'the section "{spec.heading}" is missing (type {doc_type.name})'
            yield Finding("section-missing", "error", path, line, 1, message, hint)


def _out_of_place(path: str, doc_type: DocType, sections: list[Section]) -> Iterator[Finding]:
    specs = doc_type.sections
    seen: set[tuple[int, int]] = set()
    attempts: Counter[int] = Counter()
    furthest: dict[int, Section] = {}
    for section in sections:
        rank, attempt, heading, _ = section
        spec = specs[rank]
        if spec.repeatable:
            # Each repeat has subsections of its own.
            seen = {key for key in seen if specs[key[0]].level <= spec.level}
            furthest = {level: s for level, s in furthest.items() if level <= spec.level}
        previous = furthest.get(spec.level)
        retry = attempt > max(attempts[rank], 1)
        is_late = previous and rank < previous.rank and not retry
        if (rank, attempt) in seen and not spec.repeatable:
            message = f'the section "{heading.text}" stands twice'
            hint = "merge the two, or rename one"
            yield Finding("section-duplicate", "error", path, heading.line, 1, message, hint)
        elif doc_type.ordered and previous and (is_late or attempt < attempts[rank]):
            message = f'"{heading.text}" must come before "{previous.heading.text}"'
            hint = "the order is: " + ", ".join(spec.heading for spec in specs)
            yield Finding("section-order", "error", path, heading.line, 1, message, hint)
        else:
            furthest[spec.level] = section
        seen.add((rank, attempt))
        attempts[rank] = max(attempts[rank], attempt)


def accepts(spec: PropertySpec, value: Any) -> bool:
    if type(value) not in _PROPERTY_TYPES[spec.type][0] or not _is_in_range(spec, value):
        return False
    items = (value if isinstance(value, list) else [value]) if spec.allowed else []
    # As text too, since Obsidian's editor drops the quotes from "1".
    return all(item in spec.allowed or str(item) in map(str, spec.allowed) for item in items)


def _is_in_range(spec: PropertySpec, value: Any) -> bool:
    if spec.type in ("number", "integer"):
        low, high = spec.minimum, spec.maximum
        return bool((low is None or value >= low) and (high is None or value <= high))
    if spec.type in ("date", "datetime"):
        try:
            (date if spec.type == "date" else datetime).fromisoformat(value)
        except ValueError:
            return False
        # Python also reads 20310509 and 2031-W19-5, which Obsidian does not.
        return re.match(r"\d{4}-\d\d-\d\d", value) is not None
    return True


def expectation(spec: PropertySpec) -> str:
    if spec.allowed:
        return "one of " + ", ".join(map(str, spec.allowed))
    low = "" if spec.minimum is None else f" from {spec.minimum:.15g}"
    high = "" if spec.maximum is None else f" up to {spec.maximum:.15g}"
    return _PROPERTY_TYPES[spec.type][1] + low + high


def _property_findings(path: str, note: Note, doc_type: DocType) -> Iterator[Finding]:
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


def unfolded_words(text: str) -> int:
    """Words that show when a section is opened: not those in folded callouts or comments."""
    shown = re.sub(r"(?m)^[ \t]*> ?\[![\w-]+\]-.*(?:\n[ \t]*>.*)*", "", text)
    shown = re.sub(r"(?s)%%.*?%%|\]\([^\s()]*\)(?: \\?\| \[\[[^\]\n]*\]\])?", "", shown)
    return sum(any(map(str.isalnum, word)) for word in shown.split())


def duplicate_findings(path: str, note: Note, doc_type: DocType | None) -> Iterator[Finding]:
    """In a typed note an id is an address. The plain layout also holds outside text's ids."""
    first_lines: dict[str, int] = {}
    for block in note.blocks:
        if block.commented:
            continue
        first = first_lines.setdefault(block.id.lower(), block.line)
        if first != block.line:
            is_address = declared_type(note.properties) or re.fullmatch(NUMBERED_ID, block.id)
            severity: Severity = "error" if doc_type and is_address else "warning"
            message = f'the block id "^{block.id}" is used more than once'
            hint = f"links can reach only one; it is also on line {first}"
            place = path, block.line, block.column
            yield Finding("duplicate-block-id", severity, *place, message, hint)


def document_findings(path: str, note: Note, doc_type: DocType | None) -> Iterator[Finding]:
    hint = "keep the lines that are right and delete the markers; to show one, put it in a fence"
    message = "an unresolved merge conflict"
    for line in note.conflicts:
        yield Finding("merge-conflict", "error", path, line, 1, message, hint)
    if len(note.blocks) > 1:
        yield from duplicate_findings(path, note, doc_type)
    if problem := note.invalid_properties:
        message = f"the properties are not valid YAML: {problem.message}"
        hint = 'put double quotes around a value that holds ": " or starts with [ { @ % or `'
        yield Finding("invalid-properties", "error", path, *problem[:2], message, hint)
    elif doc_type and doc_type.properties:
        yield from _property_findings(path, note, doc_type)
    if doc_type and doc_type.sections:
        yield from structure_findings(path, note, doc_type)


def refuse_new_errors(before: Iterable[Finding], after: Iterable[Finding]) -> None:
    """Errors that were there already do not block a write."""
    errors = [finding for finding in after if finding.severity == "error"]
    allowed = Counter(finding.identity for finding in before) if errors else Counter()
    if finding := next(beyond(allowed, errors), None):
        raise DocumentIOError(
            f"{finding.path}:{finding.line}: not written, as it would add the error "
            f"{finding.rule}: {finding.message}; {finding.hint}"
        )
