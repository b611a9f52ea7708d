"""The state note: how its records stand in Markdown, what it says now, and where."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from vault_tools.core.errors import DocumentIOError, NotFoundError, VaultError
from vault_tools.core.urls import page_identity
from vault_tools.documents.body import Body, Shape
from vault_tools.documents.form import Codec, Line
from vault_tools.documents.statements import Statement
from vault_tools.documents.structure import duplicate_findings, find_sections
from vault_tools.features.investigations import models, vocabulary
from vault_tools.features.investigations.vocabulary import STATE, question_ids
from vault_tools.markdown.elements import (
    Field,
    Item,
    Paragraph,
    Table,
    by_label,
    find_fields,
    label_key,
    list_items,
    read_elements,
)
from vault_tools.markdown.escaping import escape_inline, escape_label, unescape_inline
from vault_tools.markdown.link_syntax import BLOCK_ID
from vault_tools.markdown.note import Heading, Note
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.markdown.spans import HIDDEN, masked

_QUESTION_HEADING = re.compile(r"(?is)SQ[-– ]*([0-9]{1,9})\b\s*(?:[:.–—-](?:\s+|\Z)|:)?(.*)")
_FAILED_HEADING = re.compile(r"(?im)^#{1,6}[^\w#\n \t]*(SQ-[0-9]{1,9})")
_FREE_ID = "give one of them a free id"
_TYPED_ID = r"(?:SQ[-– ]*)?[0-9]{1,9}"
_PLAIN_URL = r"[a-z][a-z0-9+.-]*://[^\s<>\[\]`$^\\\x00-\x1f\x7f-\x9f\ufeff\ud800-\udfff]+"


def format_list(values: Iterable[str]) -> str:
    def escape(match: re.Match[str]) -> str:
        return f"&#{ord(match[0])};" if match[0] in ",;" else match[0]

    return ", ".join(re.sub(r"&#\d+;|[,;]", escape, escape_inline(value)) for value in values)


def _read_list(source: str) -> list[str]:
    """A line under the list is a remark, unless a comma or a bullet leads to it."""
    source = re.sub(r"(?<![,;])\n.*(?<![,;])", "", re.sub(r"(?<=[,;])\s*\n", " ", source))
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


def _names_a_site(text: str) -> bool:
    return re.search(r"\w://|\w\.[a-z]{2,}", text) is not None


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


class ChoiceLine(Line):
    """A line that holds one of a few words, which a person's remark may follow."""

    def __init__(self, choice: vocabulary.Choice[Any], write: Callable[[Any], str] = str) -> None:
        codec = Codec(write, lambda typed: choice.require(typed or choice.default))
        super().__init__(choice.name.title(), codec)
        self.choice = choice


# An absent field reads as an empty one.
_TEXT = Codec(escape_inline, lambda source: unescape_inline(source) or None)
_NAME = Codec(escape_inline, lambda source: _TEXT.read(source.partition("\n")[0]))
_SOURCE = Codec(str, lambda source: source.partition("\n")[0] or None)
_LINK = Codec(
    lambda block_id: block_id and own_link(block_id), lambda s: linked_id(_SOURCE.read(s) or "")
)
LIST = Codec(format_list, _read_list)  # People may write these as bullets under the field.

QUESTION = (
    Line("Owner", _NAME),
    Line("Perspectives", LIST),
    Line("Primary tool", _NAME),
    Line("Fallback tool", _NAME),
    ChoiceLine(vocabulary.STATUS),
    Line("Searches tried", LIST, "searches"),
)
CLAIM = (
    ChoiceLine(vocabulary.CONFIDENCE),
    Line("Perspective", _NAME),
    Line("Source", _SOURCE),
    Line("Supports", _LINK),
)
SOURCE = (
    Line("Date", _NAME),
    ChoiceLine(vocabulary.TIER, vocabulary.TIER.show),
    Line("Questions", Codec(", ".join, lambda s: question_ids(s.partition("\n")[0]))),
    Line("Captured page", _SOURCE, "page"),
)
CONFLICT = (
    Line("Position A", _LINK),
    Line("Position B", _LINK),
    ChoiceLine(vocabulary.CONFLICT_STATUS),
    Line("Resolution", _TEXT),
    Line("Preferred", _LINK),
)
EVENT = (Line("Time"), Line("Agent"), Line("Event", key="kind"), Line("Detail"))
CLAIMS_LABEL = "Claims"


def _labels(*lines: Line) -> list[str]:
    return [line.label for line in lines]


_ASKED = [CLAIMS_LABEL, *_labels(*QUESTION)]
_QUESTION_KEYS = {*map(label_key, _ASKED)}
_SHAPES = {
    vocabulary.QUESTIONS: Shape(
        _ASKED, details=[*_ASKED, *_labels(*CLAIM)], data_lines=[r"!\[\[#\^"]
    ),
    vocabulary.SOURCE_LOG: Shape(details=_labels(*SOURCE)),
    vocabulary.CONFLICTS: Shape(details=_labels(*CONFLICT)),
}


class QuestionSection(NamedTuple):
    """Where a question stands, and what stands under it."""

    heading: Heading
    own_end: int  # before any subheading
    end: int
    fields: list[Field]
    claims: list[Statement]  # with the embeds of other questions' claims

    def field(self, label: str) -> Field | None:
        return by_label(self.fields).get(label_key(label))


class StateNote:
    """Parses the state note into `state`, and keeps where each record stands.

    A value that cannot be read is None, and is named among the state's problems.
    """

    def __init__(self, text: str, note: Note) -> None:
        self.text = text
        self.visible = masked(text, note.body_start)
        self.properties = PropertyReader(note.properties)
        self.blocks = {block.id.lower(): block for block in reversed(note.blocks)}
        self.statements: dict[str, Statement] = {}  # by block id
        self.places: dict[str, list[QuestionSection]] = {}
        self.claims: dict[str, models.RecordedClaim] = {}
        self._note = note
        self._problems: list[models.StateProblem] = []
        self._sections = {
            STATE.sections[section.rank].heading: section
            for section in reversed(find_sections(note, STATE))
        }
        self._bodies: list[Body] = []
        # Two clones gave the same id. Neither holder can be addressed until one has another.
        self._doubled = {
            next(b.id.lower() for b in note.blocks if b.line == finding.line): finding
            for finding in duplicate_findings("", note, STATE)
        }
        log = self._in_section(vocabulary.PHASE_LOG)
        self.log_tables = [each for each in log.elements if isinstance(each, Table)]
        logged = self._listed(vocabulary.SOURCE_LOG, SOURCE)
        sources = [self._source(s) for s in logged if s.id or s.details or _names_a_site(s.text)]
        self._sources = {s.id: s for s in sources if s.id and s.id not in self._doubled}
        self._sources |= {page_identity(source.url): source for source in reversed(sources)}
        typed = self.properties.text("phase")
        if (phase := vocabulary.PHASE.read(typed)) is None:
            complaint = vocabulary.PHASE.complaint(typed)
            self._report(note.line_of_property("phase"), f"properties: {complaint}")
        self.state = models.InvestigationState(
            topic=self.properties.text("topic") or "",
            phase=phase,
            lead=self.properties.text("lead") or vocabulary.DEFAULT_LEAD,
            questions=self._questions(),
            conflicts=[*map(self._conflict, self._listed(vocabulary.CONFLICTS, CONFLICT))],
            gaps=[*self._gaps()],
            sources=sources,
            log=[*self._events(log)],
            problems=self._all_problems(),
        )

    def question(self, typed: object) -> models.SubQuestion:
        wanted = typed_question_ids(typed)
        if len(wanted) > 1:
            raise VaultError(f"{typed!r:.60} names several questions; give one at a time")
        for question in self.state.questions:
            if [question.id] == wanted:
                return question
        known = ", ".join(self.places) or "none yet"
        raise NotFoundError(f"there is no question {typed!r:.60}; the questions are: {known}")

    def claim(self, typed: object) -> models.RecordedClaim:
        self.require_single(linked_id(typed))
        claim = self.claims.get(linked_id(typed) or "")
        if claim is None:
            raise NotFoundError(
                f"there is no claim {typed!r:.60}; give an id such as claim-001, as `claims` lists"
            )
        return claim

    def source_at(self, url: str) -> models.LoggedSource | None:
        return self._sources.get(page_identity(url))

    def _report(self, line: int, message: str) -> None:
        self._problems.append(models.StateProblem(line=line, message=message))

    def require_single(self, block_id: str | None) -> None:
        if finding := self._doubled.get(block_id or ""):
            raise DocumentIOError(f"line {finding.line}: {finding.message}; {_FREE_ID}")

    def problems_of(self, question: models.SubQuestion) -> list[models.StateProblem]:
        """Without those in the Phase Log, the Gaps, or a question that lends this one no claim."""
        shown = {shared_id(each) or each.id for each in self.places[question.id][0].claims}
        starts = [block.start for block in self._note.blocks if block.id.lower() in shown]
        others = [
            range(place.heading.line + 1, self._line_at(place.end))
            for name, places in self.places.items()
            for place in places
            if name != question.id
            and not any(place.heading.start < at < place.end for at in starts)
        ]
        apart = filter(None, map(self._sections.get, (vocabulary.PHASE_LOG, vocabulary.GAPS)))
        others += [range(section.heading.line, self._line_at(section.end)) for section in apart]
        headed = {place.heading.line for places in self.places.values() for place in places[:1]}
        return [
            problem
            for problem in self.state.problems
            if problem.line == self.places[question.id][0].heading.line
            or not (problem.line in headed or any(problem.line in lines for lines in others))
        ]

    def _line_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def _all_problems(self) -> list[models.StateProblem]:
        for finding in self._doubled.values():
            self._report(finding.line, f"{finding.message}; {_FREE_ID}")
        for body in self._bodies:
            body.audit()
            for line, _, message in body.problems:
                self._report(line, message)
        lines = {problem.line for problem in self._problems}
        for name, block in self.blocks.items():
            is_ours = re.fullmatch(r"(?:claim|source|conflict)-[0-9]+", name)
            if is_ours and not (block.commented or name in self.statements or block.line in lines):
                self._report(block.line, f"^{name} is not read here; move it under its heading")
        return sorted(self._problems, key=lambda problem: problem.line)

    def _body(self, start: int, end: int, section: str) -> Body:
        self._bodies.append(Body(self.visible, start, end, (), _SHAPES.get(section, Shape())))
        return self._bodies[-1]

    def _in_section(self, name: str) -> Body:
        section = self._sections.get(name)
        if section is None:
            return self._body(0, 0, name)
        later = [s.heading.start for s in self._sections.values() if s.end > section.end]
        # The log is known by its columns, also below someone's own heading.
        end = min(later, default=len(self.text)) if name == vocabulary.PHASE_LOG else section.end
        return self._body(section.heading.end, end, name)

    def _statements(
        self, body: Body, items: Iterable[Item], lines: Iterable[Line]
    ) -> list[Statement]:
        found = [
            s._replace(id=s.id and s.id.lower()) for s in body.statements(items, _labels(*lines))
        ]
        for statement in found:
            if statement.id:
                self.statements.setdefault(statement.id, statement)
        return found

    def _listed(self, section: str, lines: Iterable[Line]) -> list[Statement]:
        body = self._in_section(section)
        return [s for s in self._statements(body, list_items(body.elements), lines) if s.text]

    def _values(
        self, lines: Iterable[Line], sources: Mapping[str, str], of: str, at: int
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

    def _source(self, statement: Statement) -> models.LoggedSource:
        values = self._details(SOURCE, statement)
        return models.LoggedSource(url=_read_url(statement.text), **values)

    def _questions(self) -> list[models.SubQuestion]:
        section, found = self._sections.get(vocabulary.QUESTIONS), []
        for failed in _FAILED_HEADING.finditer(self.visible, self._note.body_start):
            message = f"{failed[1]} is not a heading; put an ordinary space after the ###"
            self._report(self._line_at(failed.start()), message)
        if section:  # What stands above the first question is audited too.
            later = (h.start for h in self._note.headings if h.start > section.heading.start)
            self._body(section.heading.end, next(later, section.end), vocabulary.QUESTIONS)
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
            elif heading.level == 3 and self._is_a_question(position):
                way_out = 'start it with a free one, as in "SQ-9:"'
                self._report(heading.line, f'"{heading.text[:60]}" has no id; {way_out}')
        # Only now, since a question may embed the claim of a later one.
        return [self._question(*parts) for parts in found]

    def _is_a_question(self, position: int) -> bool:
        """Or else it heads someone's own notes."""
        heading, end = self._note.headings[position], self._note.section_end(position)
        fields = by_label(find_fields(read_elements(self.visible, heading.end, end)))
        return heading.text.endswith("?") or not _QUESTION_KEYS.isdisjoint(fields)

    def _place(self, position: int) -> QuestionSection:
        """A bullet with no block id, confidence or source is someone's remark, not a claim."""
        headings, end = self._note.headings, self._note.section_end(position)
        own_end = headings[position + 1].start if position + 1 < len(headings) else end
        body = self._body(headings[position].end, end, vocabulary.QUESTIONS)
        fields = [*filter(None, map(body.field, _ASKED))]
        planned = {field.span.line for field in fields}
        for field in find_fields(body.elements):
            if label_key(field.label) == label_key(CLAIMS_LABEL):
                body.use(field.span)
        said = (
            item
            for item in list_items(body.elements)
            if item.span.line not in planned
            and not any(f.is_bold and label_key(f.label) in _QUESTION_KEYS for f in item.fields[:1])
        )
        claims = [
            each
            for each in self._statements(body, said, CLAIM)
            if each.id or each.details.keys() & {"confidence", "source"} or shared_id(each)
        ]
        fields = [f for f in find_fields(body.elements) if f.is_bold or f in fields]
        return QuestionSection(headings[position], own_end, end, fields, claims)

    def _question(
        self, name: str, text: str, place: QuestionSection, listed: list[str | models.RecordedClaim]
    ) -> models.SubQuestion:
        sources = {}
        for line in QUESTION:
            if field := place.field(line.label):
                below = [item.text for item in field.bullets if line.codec is LIST]
                sources[label_key(line.label)] = ", ".join([field.value, *below])
        claims = (self.claims.get(entry) if isinstance(entry, str) else entry for entry in listed)
        return models.SubQuestion(
            id=name,
            text=unescape_inline(text),
            claims=[claim for claim in claims if claim],
            **self._values(QUESTION, sources, name, place.heading.line),
        )

    def _claim(self, statement: Statement, question: str) -> models.RecordedClaim:
        values = self._details(CLAIM, statement)
        cited = values.pop("source") or ""
        url = _read_url(cited) if "://" in cited else None
        source = self.source_at(url) if url else self._sources.get(linked_id(cited) or "")
        claim = models.RecordedClaim(
            question=question,
            statement=unescape_inline(statement.text),
            source=source.id if source else None,
            url=source.url if source else url,
            tier=source.tier if source else None,
            **values,
        )
        if claim.id and claim.id not in self._doubled:
            self.claims.setdefault(claim.id, claim)
        return claim

    def _conflict(self, statement: Statement) -> models.Conflict:
        values = self._details(CONFLICT, statement)
        positions = [*filter(None, map(values.pop, ("position_a", "position_b")))]
        resolved = values.pop("status") == vocabulary.RESOLVED
        text = unescape_inline(statement.text)
        return models.Conflict(description=text, positions=positions, resolved=resolved, **values)

    def _gaps(self) -> Iterator[str]:
        """A line with no bullet is a gap too, and is not run into the one above."""
        body = self._in_section(vocabulary.GAPS)
        for element in body.elements:
            sources = [element.text] if isinstance(element, Paragraph) else []
            for item in list_items([element]):
                body.use(item.span)
                own = body.own_text(item)
                below = item.text[len(own) :].split("\n")
                sources += own, *(line for line in below if not line.startswith("**"))
            yield from (unescape_inline(source.strip()) for source in sources if source.strip())

    def _events(self, log: Body) -> Iterator[models.PhaseEvent]:
        for cells, span in log.rows("Event"):
            values = {key: value or "" for key, value in log.record(EVENT, cells, span).items()}
            yield models.PhaseEvent(**values | {"kind": values["kind"].capitalize()})
