"""Reads the state note as it is now, and knows where each of its parts stands."""

import re
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

from vault_tools.core.errors import NotFoundError, VaultError
from vault_tools.core.urls import page_identity
from vault_tools.documents.statements import ClaimItem, list_items, read_claim
from vault_tools.documents.structure import find_sections
from vault_tools.features.investigations import doc_types as names
from vault_tools.features.investigations import notation, vocabulary
from vault_tools.features.investigations.models import (
    Conflict,
    InvestigationState,
    LoggedSource,
    PhaseEvent,
    RecordedClaim,
    StateProblem,
    SubQuestion,
)
from vault_tools.features.investigations.notation import linked_id, read_list, read_text
from vault_tools.features.investigations.question_body import Body, read_body, shared_id
from vault_tools.markdown.elements import Element, Paragraph, Table, label_key, read_elements
from vault_tools.markdown.escaping import unescape_inline
from vault_tools.markdown.note import Heading, Locator, Note
from vault_tools.markdown.property_edits import restore_text
from vault_tools.markdown.spans import HIDDEN

T = TypeVar("T")

LOG_COLUMNS = ("Time", "Agent", "Event", "Detail")

_QUESTION_HEADING = re.compile(r"(?is)SQ[-– ]*([0-9]{1,9})\b\s*(?:[:.–—-](?:\s+|\Z)|:)?(.*)")
_FAILED_HEADING = re.compile(r"(?im)^#{1,6}[^\w#\n \t]*(SQ-[0-9]{1,9})")


class Place(NamedTuple):
    heading: Heading
    own_end: int  # before any subheading
    end: int


class Sheet:
    """A value that cannot be read is None, and is named among the state's problems."""

    def __init__(self, text: str, note: Note) -> None:
        self.text = text
        self.visible = notation.masked(text, note.body_start)
        self.blocks = {block.id.lower(): block for block in reversed(note.blocks)}
        self.places: dict[str, list[Place]] = {}
        self.bodies: dict[str, Body] = {}
        self.claims: dict[str, RecordedClaim] = {}
        self._note = note
        self._problems: list[StateProblem] = []
        self._sections = {
            names.STATE.sections[section.rank].heading: section
            for section in reversed(find_sections(note, names.STATE))
        }
        sources = [self._source(item) for item in self._items(names.SOURCE_LOG)]
        self._sources = {source.id: source for source in sources if source.id}
        self._sources |= {page_identity(source.url): source for source in reversed(sources)}
        properties = {str(key).lower(): value for key, value in note.properties.items()}
        phase_line = note.line_of_property("phase")
        self.state = InvestigationState(
            topic=restore_text(str(properties.get("topic") or "")),
            phase=self._choice(vocabulary.PHASE, properties.get("phase"), "properties", phase_line),
            lead=restore_text(str(properties.get("lead") or names.DEFAULT_LEAD)),
            questions=self._questions(),
            conflicts=[self._conflict(item) for item in self._items(names.CONFLICTS)],
            gaps=[*self._gaps()],
            sources=sources,
            log=[*self._events()],
            problems=sorted(self._problems, key=lambda problem: problem.line),
        )

    def question(self, typed: object) -> SubQuestion:
        wanted = notation.typed_question_ids(typed)
        if len(wanted) > 1:
            raise VaultError(f"{typed!r:.60} names several questions; give one at a time")
        for question in self.state.questions:
            if [question.id] == wanted:
                return question
        known = ", ".join(self.places) or "none yet"
        raise NotFoundError(f"there is no question {typed!r:.60}; the questions are: {known}")

    def claim(self, typed: object) -> RecordedClaim:
        claim = self.claims.get(linked_id(str(typed)) or "")
        if claim is None:
            raise NotFoundError(
                f"there is no claim {typed!r:.60}; give an id such as claim-001, as `claims` lists"
            )
        return claim

    def source_at(self, url: str) -> LoggedSource | None:
        return self._sources.get(page_identity(url))

    def _elements(self, start: int, end: int) -> list[Element]:
        shown = re.sub(f"{HIDDEN}+ ?", "", self.visible[start:end])
        return read_elements(shown)

    def _in_section(self, name: str) -> list[Element]:
        section = self._sections.get(name)
        return self._elements(section.heading.end, section.end) if section else []

    def _items(self, name: str) -> list[ClaimItem]:
        items = map(read_claim, list_items(self._in_section(name)))
        return [item._replace(id=item.id and item.id.lower()) for item in items if item.text]

    def _choice(self, kind: vocabulary.Choice[T], typed: object, of: str, line: int) -> T | None:
        value = kind.read(typed)
        if value is None:
            self._problems.append(StateProblem(line=line, message=f"{of}: {kind.complaint(typed)}"))
        return value

    def _item_choice(self, kind: vocabulary.Choice[T], item: ClaimItem, line: int) -> T | None:
        block = self.blocks.get((item.id or "").lower())
        name = item.id or f'"{item.text[:40]}"'
        return self._choice(kind, item.details.get(kind.name), name, block.line if block else line)

    def _source(self, item: ClaimItem) -> LoggedSource:
        line = self._sections[names.SOURCE_LOG].heading.line
        return LoggedSource(
            id=item.id,
            url=notation.read_url(item.text),
            date=read_text(item.details.get("date")),
            tier=self._item_choice(vocabulary.TIER, item, line),
            questions=notation.question_ids(item.details.get("questions", "")),
            page=item.details.get("capturedpage") or None,
        )

    def _question_headings(self) -> Iterator[tuple[str, str, Place]]:
        section, headings = self._sections.get(names.QUESTIONS), self._note.headings
        locate = Locator(self.text)
        for failed in _FAILED_HEADING.finditer(self.visible, self._note.body_start):
            message = f"{failed[1]} is not a heading; put an ordinary space after the ###"
            self._problems.append(StateProblem(line=locate(failed.start())[0], message=message))
        for position, heading in enumerate(headings):
            inside = section and section.heading.start < heading.start < section.end
            if not inside or self.visible[heading.text_start - 1] == HIDDEN:
                continue
            if named := _QUESTION_HEADING.fullmatch(heading.text):
                end = self._note.section_end(position)
                own_end = headings[position + 1].start if position + 1 < len(headings) else end
                yield f"SQ-{int(named[1])}", named[2].strip(), Place(heading, own_end, end)
            elif heading.level == 3:
                message = (
                    f'"{heading.text[:60]}" has no id; start it with a free one, as in "SQ-9:"'
                )
                self._problems.append(StateProblem(line=heading.line, message=message))

    def _questions(self) -> list[SubQuestion]:
        found = []
        for name, text, place in self._question_headings():
            line = place.heading.line
            self.places.setdefault(name, []).append(place)
            if name in self.bodies:
                message = f"{name} stands twice; give one of them a free id"
                self._problems.append(StateProblem(line=line, message=message))
                continue
            body = self.bodies[name] = read_body(self._elements(place.heading.end, place.end))
            listed = [shared_id(item) or self._claim(item, name, line) for item in body.items]
            found.append((name, text, line, listed))
        return [self._question(*parts) for parts in found]

    def _question(
        self, name: str, text: str, line: int, listed: list[str | RecordedClaim]
    ) -> SubQuestion:
        fields = self.bodies[name].fields
        claims = (self.claims.get(entry) if isinstance(entry, str) else entry for entry in listed)
        status = fields.get("status") or vocabulary.PENDING
        return SubQuestion(
            id=name,
            text=unescape_inline(text),
            owner=read_text(fields.get("owner")),
            perspectives=read_list(fields.get("perspectives")),
            primary_tool=read_text(fields.get("primarytool")),
            fallback_tool=read_text(fields.get("fallbacktool")),
            status=self._choice(vocabulary.STATUS, status, name, line),
            searches=read_list(fields.get("searchestried")),
            claims=[claim for claim in claims if claim],
        )

    def _claim(self, item: ClaimItem, question: str, line: int) -> RecordedClaim:
        cited = item.details.get("source", "")
        url = notation.read_url(cited) if "://" in cited else None
        source = self.source_at(url) if url else self._sources.get(linked_id(cited) or "")
        claim = RecordedClaim(
            id=item.id and item.id.lower(),
            question=question,
            statement=unescape_inline(item.text),
            confidence=self._item_choice(vocabulary.CONFIDENCE, item, line),
            perspective=read_text(item.details.get("perspective")),
            supports=linked_id(item.details.get("supports")),
            source=source.id if source else None,
            url=source.url if source else url,
            tier=source.tier if source else None,
        )
        if claim.id:
            self.claims.setdefault(claim.id, claim)
        return claim

    def _conflict(self, item: ClaimItem) -> Conflict:
        line, details = self._sections[names.CONFLICTS].heading.line, item.details
        status = details.get("status") and self._item_choice(vocabulary.CONFLICT_STATUS, item, line)
        positions = (linked_id(details.get(key)) for key in ("positiona", "positionb"))
        return Conflict(
            id=item.id,
            description=unescape_inline(item.text),
            positions=[position for position in positions if position],
            resolved=status == vocabulary.RESOLVED,
            resolution=read_text(details.get("resolution")),
            preferred=linked_id(details.get("preferred")),
        )

    def _gaps(self) -> Iterator[str]:
        for element in self._in_section(names.GAPS):
            entries = [element] if isinstance(element, Paragraph) else [*list_items([element])]
            yield from (unescape_inline(entry.text) for entry in entries if entry.text)

    def _events(self) -> Iterator[PhaseEvent]:
        for table in self._in_section(names.PHASE_LOG):
            if isinstance(table, Table) and "event" in map(label_key, table.header):
                for row in table.rows:
                    cells = dict(zip(map(label_key, table.header), row, strict=True))
                    time, agent, kind, detail = (
                        unescape_inline(cells.get(label_key(column), "")) for column in LOG_COLUMNS
                    )
                    yield PhaseEvent(time=time, agent=agent, kind=kind.capitalize(), detail=detail)
