"""A turn's phases as records, with what is not understood in them, for `read` and for `check`."""

import re
from functools import cache, partial
from typing import Any

from vault_tools.core.errors import warn
from vault_tools.documents.body import LOST_HEADING
from vault_tools.documents.document import Document
from vault_tools.documents.structure import Section
from vault_tools.features.turns.as_written import edited_phases
from vault_tools.features.turns.doc_types import (
    EXECUTION,
    QUERY,
    TURN,
    extents,
    is_plain,
    iterations,
    original_query,
)
from vault_tools.features.turns.phases import form_of
from vault_tools.features.turns.sources import Sources
from vault_tools.markdown.note import Note, Problem


def require_query(turn: Document) -> str:
    """The query that the turn was created with. One that is gone is an error."""
    if (query := original_query(turn.text, turn.note)) is None:
        line = turn.section(TURN.sections[QUERY].heading).heading.line
        raise turn.error(line, 'the line "**Original:**" is gone; put it back')
    return query


def read_phase(loaded: Document, section: Section | None, phase: int) -> Any:
    text, note, sources = loaded.text, loaded.note, Sources(loaded.path)
    if note.unclosed and (section is None or not is_plain(note)):
        loaded.require_writable()
    if phase == EXECUTION:
        loaded.require_distinct_ids()
    record: Any = [] if phase == EXECUTION else None
    edited = edited_phases(text, note)
    for each in extents(note):
        if section and each.heading == section.heading:
            record, problems = _read(text, note, each, sources)
            loaded.require_understood(problems)
        elif section and each[:2] == section[:2] and not is_plain(note):
            raise loaded.error(section.heading.line, "this section stands twice; merge the two")
        elif each in edited:
            # The wanted phase, or a later attempt at it, may stand there without its heading.
            problems = _read(text, note, each, Sources(loaded.path))[1]
            loaded.require_understood(p for p in problems if p.message.endswith(LOST_HEADING))
    for claim in sources.passed_over:
        assert section is not None
        above = [n for n, heading in iterations(note, section) if heading.line < claim.span.line]
        warn(
            f'{loaded.path}:{claim.span.line}: "{claim.text:.60}" in iteration {above[-1]} is not '
            "read as a claim; put **Confidence:** and **Source:** items under it"
        )
    return record


def turn_problems(path: str, text: str, note: Note) -> list[Problem]:
    if note.unclosed and not is_plain(note):
        message = f"{note.unclosed.message} is never closed, and hides the rest; close it"
        return [note.unclosed._replace(message=message)]
    edited = edited_phases(text, note)
    return [problem for each in edited for problem in _read(text, note, each, Sources(path))[1]]


def _read(text: str, note: Note, section: Section, sources: Sources) -> tuple[Any, list[Problem]]:
    form, start = form_of(section.rank, text, note, sources), section.heading.end
    body = partial(form.body, text, strict=not is_plain(note), foreign=_labels())
    if section.rank == EXECUTION:
        found = iterations(note, section)
        ends = [*(heading.start for _, heading in found), section.end]
        opening = body(start, max(start, ends[0]))
        opening.audit()
        records, problems = [], opening.problems
        for (number, heading), end in zip(found, ends[1:], strict=True):
            own = body(heading.end, end)
            read = form.build(own, form.values(own) | {"iteration": number})
            records.append(read.value)
            problems += read.problems
        return records, problems
    own = body(start, section.end)
    # An emptied section says no more than an absent one. A person's own may follow it.
    if re.fullmatch(r"(?:\s|## .*|(?!))*+", text[start : section.end]):
        return form.build(own, form.values(own)).value, []
    if section.rank == QUERY:
        if original_query(text, note) is None:
            return None, [Problem(section.heading.line, 1, '"**Original:**" is gone; put it back')]
        analysis = {"resolved", "querytype", *(["wasresolved"] if own.strict else [])}
        if not any(own.strict or own.fields[key].is_bold for key in analysis & own.fields.keys()):
            own.audit()
            return None, own.problems
    return form.build(own, form.values(own))[:2]


@cache
def _labels() -> list[str]:
    """Of all phases, but for titles of one word, which people may well give their own notes."""
    nothing = Note(0, 0, {})
    shapes = [form_of(phase, "", nothing, Sources("")).shape for phase in range(len(TURN.sections))]
    titles = [title for shape in shapes for title in shape.titles if " " in title.strip("# \n")]
    return [*titles, *(label for shape in shapes for label in shape.lines)]
