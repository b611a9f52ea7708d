"""Where the phases stand in a turn's note, and which may come next."""

from collections.abc import Iterator

from vault_tools.core.errors import VaultError
from vault_tools.documents.document import Loaded
from vault_tools.documents.structure import Section, find_sections
from vault_tools.features.turns.doc_types import TURN
from vault_tools.features.turns.folders import checked_number
from vault_tools.features.turns.sections.execution import ITERATION
from vault_tools.features.turns.sections.parts import Body
from vault_tools.features.turns.sections.query import read_original
from vault_tools.markdown.note import Heading, Note

QUERY, REFLECTION, GATHERED, PLAN, EXECUTION, SYNTHESIS, VALIDATION = range(7)


def is_plain(note: Note) -> bool:
    return TURN.variant_for(note) is not TURN


def phases(note: Note) -> list[Section]:
    """A section's `rank` is its phase."""
    sections = find_sections(note, TURN)
    return list(_plain_phases(note, sections)) if is_plain(note) and sections else sections


def _plain_phases(note: Note, sections: list[Section]) -> Iterator[Section]:
    """There a response's own headings are not quoted, and a retry's iterations have no section."""
    ends = [*(section.heading.start for section in sections[1:]), note.length]
    executions = 0
    for section, end in zip(sections, ends, strict=True):
        section = section._replace(end=end)
        stray = iterations(note, section) if section.rank in (PLAN, VALIDATION) else []
        yield section._replace(end=stray[0][1].start) if stray else section
        if section.rank == EXECUTION:
            executions = section.attempt
        elif stray:
            executions = max(executions + 1, section.attempt)
            first = stray[0][1]
            yield Section(EXECUTION, executions, first._replace(end=first.start), end)


def iterations(note: Note, section: Section) -> list[tuple[int, Heading]]:
    return [
        (int(match[1]), heading)
        for heading in note.headings
        if heading.level == 3
        and section.heading.start <= heading.start < section.end
        and (match := ITERATION.fullmatch(heading.text))
    ]


def find_phase(note: Note, phase: int, attempt: int | None = None) -> Section | None:
    """The latest attempt, unless one is named."""
    if phase not in range(len(TURN.sections)):
        raise VaultError(f"there is no section {phase!r}; a turn has sections 0 to 6")
    found = (s for s in reversed(phases(note)) if s.rank == phase and attempt in (None, s.attempt))
    return next(found, None)


def original_query(text: str, note: Note) -> str | None:
    section = next((s for s in phases(note) if s.rank == QUERY), None)
    if section is None:
        return None
    return read_original(Body(text[section.heading.end : section.end]), is_plain(note))


def written_phases(loaded: Loaded) -> list[Section]:
    loaded.require_writable()
    sections = phases(loaded.note)
    if not sections:
        raise loaded.error(1, f'no section of a turn is left; put "## {_name(QUERY)}" back')
    return sections


def next_attempt(loaded: Loaded, phase: int, attempt: int | None) -> int:
    """The number for a new section of `phase`, if one may be written now."""
    sections = written_phases(loaded)
    earlier = [section for section in sections if section.rank == phase]
    latest = max(earlier, key=lambda section: section.attempt, default=None)
    if latest and not TURN.sections[phase].attempts:
        raise loaded.error(latest.heading.line, f'"{_name(phase)}" is written only once')
    following = latest.attempt + 1 if latest else 1
    attempt = following if attempt is None else checked_number(attempt, "an attempt")
    if latest and attempt < following:
        raise loaded.error(
            latest.heading.line,
            f'"{_name(phase)}" is at attempt {latest.attempt}, and the note is append-only; '
            f"leave `attempt` out, or give {following}",
        )
    if attempt == 1 and sections[-1].rank > phase:
        retry = "; give attempt=2 to start a new round" if TURN.sections[phase].attempts else ""
        raise out_of_order(loaded, phase, sections[-1], retry)
    return attempt


def execution_attempt(loaded: Loaded) -> Section | int:
    """The open section 4, or the attempt to open."""
    sections = written_phases(loaded)
    last = sections[-1]
    if last.rank == EXECUTION:
        return last
    if last.rank > EXECUTION:
        raise out_of_order(loaded, EXECUTION, last, "; write a new plan first")
    done = max((section.attempt for section in sections if section.rank == EXECUTION), default=0)
    return max(done + 1, last.attempt)


def out_of_order(loaded: Loaded, phase: int, last: Section, way_out: str = "") -> VaultError:
    return loaded.error(
        last.heading.line,
        f'"{_name(phase)}" cannot follow "{last.heading.text}": '
        f"phases may be skipped but not reordered{way_out}",
    )


def _name(phase: int) -> str:
    return TURN.sections[phase].heading
