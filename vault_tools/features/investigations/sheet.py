"""The state note: how its records stand in Markdown, what it says now, and where."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from vault_tools import NotFoundError, VaultError
from vault_tools.extend import (
    BLOCK_ID,
    HIDDEN,
    Codec,
    Element,
    Field,
    Heading,
    Item,
    Line,
    Note,
    Paragraph,
    PropertyReader,
    Statement,
    Table,
    by_label,
    escape_inline,
    escape_label,
    find_fields,
    find_sections,
    label_key,
    list_items,
    masked,
    page_identity,
    read_claim,
    read_elements,
    unescape_inline,
)
from vault_tools.features.investigations.models import (
    Conflict,
    InvestigationState,
    LoggedSource,
    PhaseEvent,
    RecordedClaim,
    StateProblem,
    SubQuestion,
)
from vault_tools.features.investigations.vocabulary import (
    CONFIDENCE,
    CONFLICT_STATUS,
    CONFLICTS,
    DEFAULT_LEAD,
    GAPS,
    PHASE,
    PHASE_LOG,
    QUESTIONS,
    RESOLVED,
    SOURCE_LOG,
    STATE,
    STATUS,
    TIER,
    Choice,
    question_ids,
)

_QUESTION_HEADING = re.compile(r"(?is)SQ[-– ]*([0-9]{1,9})\b\s*(?:[:.–—-](?:\s+|\Z)|:)?(.*)")
_FAILED_HEADING = re.compile(r"(?im)^#{1,6}[^\w#\n \t]*(SQ-[0-9]{1,9})")
_TYPED_ID = r"(?:SQ[-– ]*)?[0-9]{1,9}"
_PLAIN_URL = r"[a-z][a-z0-9+.-]*://[^\s<>\[\]`$^\\\x00-\x1f\x7f-\x9f\ufeff\ud800-\udfff]+"


def format_list(values: Iterable[str]) -> str:
    def escape(match: re.Match[str]) -> str:
        return f"&#{ord(match[0])};" if match[0] in ",;" else match[0]

    return ", ".join(re.sub(r"&#\d+;|[,;]", escape, escape_inline(value)) for value in values)


def _read_list(source: str) -> list[str]:
    parts = (part.strip() for part in re.findall(r"(?:&#?\w{1,9};|[^,;\n])+", source))
    return [unescape_inline(part) for part in parts if part]


def format_heading(text: str) -> str:
    """Marks at the end of a heading would be taken for its closing ones."""
    return re.sub(r"(?<= )#(?=#*\Z)|\A#(?=#*\Z)", "&#35;", escape_inline(text))


def format_url(url: str) -> str:
    is_plain = re.fullmatch(_PLAIN_URL, url) and "%%" not in url
    return f"<{url}>" if is_plain else escape_inline(url)


def _read_url(source: str) -> str:
    if written := re.match(r"<(\S+://\S+)>|\[[^\]]*\]\((\S+://\S+)\)", source):
        return written[1] or written[2]
    bare = re.search(r"(?<!\S)\w+://\S+", source)
    return unescape_inline(bare[0] if bare else source)


def own_link(block_id: str, label: str | None = None) -> str:
    """To a block of the same note, which holds wherever the note is moved."""
    return f"[[#^{block_id}|{escape_label(label or block_id)}]]"


def linked_id(source: object) -> str | None:
    """The block id that a value links to or names."""
    found = re.search(rf"#\^({BLOCK_ID})|\A\^?({BLOCK_ID})\Z", str(source).strip().lower())
    return found and (found[1] or found[2])


def typed_question_ids(typed: object) -> list[str]:
    """What a caller means by `SQ-1`, `1`, `SQ-1: Its text` or `SQ-1, SQ-2`; none if in doubt."""
    text = str(typed).strip()
    if titled := re.match(rf"(?i)({_TYPED_ID}):(?!.*SQ[-– ]*[0-9]+:)", text):
        text = titled[1]
    numbers = re.findall("[0-9]+", text)
    is_list = re.fullmatch(rf"(?i){_TYPED_ID}(?:(?:[\s,;&]|and)+{_TYPED_ID})*", text)
    if is_list:
        return [*dict.fromkeys(f"SQ-{int(number)}" for number in numbers)]
    return question_ids(text) if len(numbers) == 1 else []


def shared_id(statement: Statement) -> str | None:
    """A claim that serves several questions stands under one, and is embedded under the rest."""
    is_link = re.fullmatch(r"!?\[\[[^\[\]#\n]*#\^[^\[\]\n]*\]\]", statement.text)
    return linked_id(statement.text) if is_link else None


class Pick(Line):
    """One of a few words, which a person's remark may follow."""

    def __init__(self, label: str, choice: Choice[Any], *, explained: bool = False) -> None:
        write = choice.show if explained else str
        super().__init__(label, Codec(write, lambda typed: choice.require(typed or choice.default)))
        self.choice = choice


# An absent field reads as an empty one.
_TEXT = Codec(escape_inline, lambda source: unescape_inline(source) or None)
_SOURCE = Codec(str, lambda source: source or None)
_LINK = Codec(lambda block_id: block_id and own_link(block_id), linked_id)
LIST = Codec(format_list, _read_list)  # People may write these as bullets under the field.

QUESTION = (
    Line("Owner", _TEXT),
    Line("Perspectives", LIST),
    Line("Primary tool", _TEXT),
    Line("Fallback tool", _TEXT),
    Pick("Status", STATUS),
    Line("Searches tried", LIST, "searches"),
)
CLAIM = (
    Pick("Confidence", CONFIDENCE),
    Line("Perspective", _TEXT),
    Line("Source", _SOURCE),
    Line("Supports", _LINK),
)
SOURCE = (
    Line("Date", _TEXT),
    Pick("Tier", TIER, explained=True),
    Line("Questions", Codec(", ".join, question_ids)),
    Line("Captured page", _SOURCE, "page"),
)
CONFLICT = (
    Line("Position A", _LINK),
    Line("Position B", _LINK),
    Pick("Status", CONFLICT_STATUS),
    Line("Resolution", _TEXT),
    Line("Preferred", _LINK),
)
EVENT = (Line("Time"), Line("Agent"), Line("Event", key="kind"), Line("Detail"))
CLAIMS_LABEL = "Claims"

_QUESTION_KEYS = {label_key(label) for label in (CLAIMS_LABEL, *(line.label for line in QUESTION))}


class Place(NamedTuple):
    """Where a question stands, and what stands under it."""

    heading: Heading
    own_end: int  # before any subheading
    end: int
    fields: list[Field]
    claims: list[Statement]  # with the embeds of other questions' claims

    def field(self, label: str) -> Field | None:
        return by_label(self.fields).get(label_key(label))


class Sheet:
    """A value that cannot be read is None, and is named among the state's problems."""

    def __init__(self, text: str, note: Note) -> None:
        self.text = text
        self.visible = masked(text, note.body_start)
        self.properties = PropertyReader(note.properties)
        self.blocks = {block.id.lower(): block for block in reversed(note.blocks)}
        self.statements: dict[str, Statement] = {}  # by block id
        self.places: dict[str, list[Place]] = {}
        self.claims: dict[str, RecordedClaim] = {}
        self._note = note
        self._problems: list[StateProblem] = []
        self._sections = {
            STATE.sections[section.rank].heading: section
            for section in reversed(find_sections(note, STATE))
        }
        self.log_tables = [each for each in self._in_section(PHASE_LOG) if isinstance(each, Table)]
        sources = [*map(self._source, self._listed(SOURCE_LOG))]
        self._sources = {source.id: source for source in sources if source.id}
        self._sources |= {page_identity(source.url): source for source in reversed(sources)}
        phase = self.properties.text("phase")
        if PHASE.read(phase) is None:
            self._report(note.line_of_property("phase"), f"properties: {PHASE.complaint(phase)}")
        self.state = InvestigationState(
            topic=self.properties.text("topic") or "",
            phase=PHASE.read(phase),
            lead=self.properties.text("lead") or DEFAULT_LEAD,
            questions=self._questions(),
            conflicts=[*map(self._conflict, self._listed(CONFLICTS))],
            gaps=[*self._gaps()],
            sources=sources,
            log=[*self._events()],
            problems=sorted(self._problems, key=lambda problem: problem.line),
        )

    def question(self, typed: object) -> SubQuestion:
        wanted = typed_question_ids(typed)
        if len(wanted) > 1:
            raise VaultError(f"{typed!r:.60} names several questions; give one at a time")
        for question in self.state.questions:
            if [question.id] == wanted:
                return question
        known = ", ".join(self.places) or "none yet"
        raise NotFoundError(f"there is no question {typed!r:.60}; the questions are: {known}")

    def claim(self, typed: object) -> RecordedClaim:
        claim = self.claims.get(linked_id(typed) or "")
        if claim is None:
            raise NotFoundError(
                f"there is no claim {typed!r:.60}; give an id such as claim-001, as `claims` lists"
            )
        return claim

    def source_at(self, url: str) -> LoggedSource | None:
        return self._sources.get(page_identity(url))

    def _report(self, line: int, message: str) -> None:
        self._problems.append(StateProblem(line=line, message=message))

    def _in_section(self, name: str) -> list[Element]:
        section = self._sections.get(name)
        return read_elements(self.visible, section.heading.end, section.end) if section else []

    def _statement(self, item: Item) -> Statement:
        statement = read_claim(item)
        if name := statement.id and statement.id.lower():
            statement = statement._replace(id=name)
            self.statements.setdefault(name, statement)
        return statement

    def _listed(self, section: str) -> list[Statement]:
        found = map(self._statement, list_items(self._in_section(section)))
        return [statement for statement in found if statement.text]

    def _values(
        self, lines: Iterable[Line], sources: Mapping[str, str], of: str = "", at: int = 1
    ) -> dict[str, Any]:
        values = {}
        for line in lines:
            try:
                values[line.key] = line.codec.read(sources.get(label_key(line.label), ""))
            except VaultError as error:
                values[line.key] = None
                self._report(at, f"{of}: {error}")
        return values

    def _details(self, lines: Iterable[Line], statement: Statement) -> dict[str, Any]:
        name = statement.id or f'"{statement.text[:40]}"'
        values = self._values(lines, statement.details, name, statement.span.line)
        return {"id": statement.id, **values}

    def _source(self, statement: Statement) -> LoggedSource:
        return LoggedSource(url=_read_url(statement.text), **self._details(SOURCE, statement))

    def _questions(self) -> list[SubQuestion]:
        section, found = self._sections.get(QUESTIONS), []
        for failed in _FAILED_HEADING.finditer(self.visible, self._note.body_start):
            message = f"{failed[1]} is not a heading; put an ordinary space after the ###"
            self._report(self.text.count("\n", 0, failed.start()) + 1, message)
        for position, heading in enumerate(self._note.headings):
            inside = section and section.heading.start < heading.start < section.end
            if not inside or self.visible[heading.text_start - 1] == HIDDEN:
                continue
            if named := _QUESTION_HEADING.fullmatch(heading.text):
                name, place = f"SQ-{int(named[1])}", self._place(position)
                if name in self.places:
                    self._report(heading.line, f"{name} stands twice; give one of them a free id")
                else:
                    listed = [shared_id(each) or self._claim(each, name) for each in place.claims]
                    found.append((name, named[2].strip(), place, listed))
                self.places.setdefault(name, []).append(place)
            elif heading.level == 3:
                way_out = 'start it with a free one, as in "SQ-9:"'
                self._report(heading.line, f'"{heading.text[:60]}" has no id; {way_out}')
        # Only now, since a question may embed the claim of a later one.
        return [self._question(*parts) for parts in found]

    def _place(self, position: int) -> Place:
        """A bullet with no block id, confidence or source is someone's remark, not a claim."""
        headings, end = self._note.headings, self._note.section_end(position)
        own_end = headings[position + 1].start if position + 1 < len(headings) else end
        elements = read_elements(self.visible, headings[position].end, end)
        bullets = (
            self._statement(item)
            for item in list_items(elements)
            if _QUESTION_KEYS.isdisjoint(by_label(item.fields))
        )
        claims = [
            each
            for each in bullets
            if each.id or each.details.keys() & {"confidence", "source"} or shared_id(each)
        ]
        return Place(headings[position], own_end, end, find_fields(elements), claims)

    def _question(
        self, name: str, text: str, place: Place, listed: list[str | RecordedClaim]
    ) -> SubQuestion:
        sources = {}
        for line in QUESTION:
            if field := place.field(line.label):
                below = [item.text for item in field.bullets if line.codec is LIST]
                sources[label_key(line.label)] = "\n".join([field.value, *below])
        claims = (self.claims.get(entry) if isinstance(entry, str) else entry for entry in listed)
        return SubQuestion(
            id=name,
            text=unescape_inline(text),
            claims=[claim for claim in claims if claim],
            **self._values(QUESTION, sources, name, place.heading.line),
        )

    def _claim(self, statement: Statement, question: str) -> RecordedClaim:
        values = self._details(CLAIM, statement)
        cited = values.pop("source") or ""
        url = _read_url(cited) if "://" in cited else None
        source = self.source_at(url) if url else self._sources.get(linked_id(cited) or "")
        claim = RecordedClaim(
            question=question,
            statement=unescape_inline(statement.text),
            source=source.id if source else None,
            url=source.url if source else url,
            tier=source.tier if source else None,
            **values,
        )
        if claim.id:
            self.claims.setdefault(claim.id, claim)
        return claim

    def _conflict(self, statement: Statement) -> Conflict:
        values = self._details(CONFLICT, statement)
        positions = [*filter(None, map(values.pop, ("position_a", "position_b")))]
        resolved, text = values.pop("status") == RESOLVED, unescape_inline(statement.text)
        return Conflict(description=text, positions=positions, resolved=resolved, **values)

    def _gaps(self) -> Iterator[str]:
        for element in self._in_section(GAPS):
            entries = [element] if isinstance(element, Paragraph) else [*list_items([element])]
            yield from (unescape_inline(entry.text) for entry in entries if entry.text)

    def _events(self) -> Iterator[PhaseEvent]:
        for cells in (row for table in self.log_tables for row in table.cells() if "event" in row):
            values = self._values(EVENT, cells)
            yield PhaseEvent(**values | {"kind": values["kind"].capitalize()})
