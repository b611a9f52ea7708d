"""What a research note says, as people leave it and in either layout."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial
from itertools import pairwise
from typing import Any

from vault_tools.core.clock import format_time, parse_time
from vault_tools.core.errors import VaultError
from vault_tools.documents.body import Body, Shape, is_misspelt
from vault_tools.documents.document import Document
from vault_tools.documents.form import DATA, JSON, NAME, NUMBER, TIME, Form, Line
from vault_tools.documents.statements import EXPIRES
from vault_tools.documents.structure import find_sections
from vault_tools.features.turns.doc_types import (
    EVERGREEN,
    LINKED_FROM,
    METADATA,
    RESEARCH,
    RESEARCH_EXPORT,
    TIME_SENSITIVE,
)
from vault_tools.features.turns.folders import link_target
from vault_tools.features.turns.models import Fact, Listing, Research
from vault_tools.markdown import elements as md
from vault_tools.markdown.escaping import unescape_inline
from vault_tools.markdown.link_syntax import split_block_id
from vault_tools.markdown.note import Note, Problem
from vault_tools.markdown.property_values import PropertyReader

PLACEHOLDER = "(To be populated by research tool)"
# Tells an expiry that a person set from one that was copied from the facts.
BY_HAND = "expires_by_hand"

# For time-sensitive data that a person typed in, when the note has no other expiry.
_UNDATED_LIFETIME = timedelta(hours=6)
_MOST_CELLS = 500_000
_TITLES = {"name": "Product", "price": "Price", "vendor": "Vendor", "url": "URL"}
_KEYS = {md.label_key(title): key for key, title in _TITLES.items()}
_URL = r"https?://(?:(?!&#?\w+;|%%)[A-Za-z0-9._~:/?#@!&'*+,;=%-])+"
_RETYPED = re.compile(rf"(?im)^[*_]*{EXPIRES}[*_]*:[*_]* *(.*)")
_OURS = f"{re.escape(PLACEHOLDER)}|Facts that don't expire:|Each addition shows when it expires:"
_OPENING = re.compile(rf"\*[^*]*\*|{_OURS}")
_OPENING_RUN_IN = re.compile(rf"\n\*?(?:{_OURS})\*?")


def _read_quality(source: str) -> float | None:
    typed = NUMBER.read(source)
    quality = PropertyReader({"quality": typed}).number("quality", 0, 1)
    if quality is None and typed.lower() not in ("", "-", "none", "n/a"):
        raise ValueError(f"{source!r:.60} is not a number from 0 to 1")
    return quality


_EXPIRES = Line(EXPIRES, TIME._replace(read=lambda source: TIME.read(source) if source else None))
_HEAD: Form[Any] = Form(dict, [Line("Turn", NUMBER), Line("Session", NAME), Line("Query")])
METADATA_FORM: Form[Any] = Form(
    dict,
    [
        Line("Topic", NAME),
        Line("Intent", NAME),
        Line("Created", TIME),
        Line("Quality", NUMBER._replace(read=_read_quality)),
        _EXPIRES,
    ],
    lead="- ",
)


class ResearchNote:
    """A research note as `research`, with nothing marked as expired, and its `problems`."""

    def __init__(self, path: str, text: str, note: Note, loaded: Document | None = None) -> None:
        """The export beside `loaded` tells which of a label's two copies was edited."""
        self._text, self._note, self._properties = text, note, PropertyReader(note.properties)
        self._exported = partial(loaded.beside, RESEARCH_EXPORT) if loaded else dict[str, Any]
        self._strict = RESEARCH.variant_for(note) is RESEARCH
        found = find_sections(note, RESEARCH)
        self.sections = {RESEARCH.sections[s.rank].heading: s for s in reversed(found)}
        end = found[0].heading.start if found else None
        self._head = _HEAD.body(text, note.body_start, end, strict=self._strict)
        self.metadata = METADATA_FORM.body(text, *self._extent(METADATA), strict=self._strict)
        # Without its heading, the Metadata list is part of the head.
        labelled = self.metadata if METADATA in self.sections else self._head
        values = _HEAD.values(self._head) | METADATA_FORM.values(labelled)
        self.shown: dict[str, Any] = {k: v for k, v in values.items() if v is not None}
        if self._strict and (query := self._head.field("Query")):
            self.shown["query"] = unescape_inline(query.value.partition("\n")[0])
        self.metadata.audit()
        self.research = self._read(path)

    def _read(self, path: str) -> Research:
        properties, shown = self._properties, self.shown
        created = properties.time("created_at") or shown.get("created")
        # The plain layout has one expiry for the whole note.
        default = shown.get("expires") or (created and created + _UNDATED_LIFETIME)
        lasting, timed = self._body(EVERGREEN), self._body(TIME_SENSITIVE)
        evergreen, facts = _facts(lasting, None), _facts(timed, default)
        listings = _listings(timed, default)
        expiring: list[Fact | Listing] = [*facts, *listings]
        earliest = _earliest(*(each.expires_at for each in expiring))
        self.expiry_by_hand = self._set_by_hand(earliest)
        for each in expiring:
            each.expires_at = _earliest(each.expires_at, self.expiry_by_hand)
        self.problems = self._problems([lasting, timed], {e.id for e in [*evergreen, *expiring]})

        start, end = self._extent(LINKED_FROM)
        below = (link for link in self._note.links if 0 < start <= link.start)
        # Under someone's own heading, only a link in the writer's form is one of these.
        links = [k for k in below if k.start < end or (k.dual and "/context" in k.path)]
        number = properties.number("turn_number", 1) or PropertyReader(shown).number("turn", 1)
        fences = (element.text for element in self._head.elements if isinstance(element, md.Fence))
        return Research(
            turn_number=int(number) if number else None,
            session_id=properties.text("session_id") or shown.get("session"),
            query=shown.get("query") or next(fences, ""),
            topic=self._label("topic", properties.text("topic")),
            intent=self._label("intent", properties.text("intent")),
            quality=self._label("quality", properties.number("quality", 0, 1)),
            created_at=created,
            expires_at=_earliest(earliest, self.expiry_by_hand),
            expired=False,
            evergreen=evergreen,
            time_sensitive=facts,
            listings=listings,
            linked_from=list(dict.fromkeys(link_target(link, path) for link in links)),
        )

    def _label(self, key: str, in_properties: object) -> Any:
        if key not in self._properties or self.shown.get(key) == in_properties:
            return self.shown.get(key)
        edited_in_body = key in self.shown and (key, in_properties) in self._exported().items()
        return self.shown[key] if edited_in_body else in_properties

    def _set_by_hand(self, earliest: datetime | None) -> datetime | None:
        """The note shows its earliest expiry twice. A person may bring either copy forward."""
        shown, kept = self.shown.get("expires"), self._properties.time("expires_at")
        copies = {copy.replace(microsecond=0) for copy in (shown, kept) if copy}
        earliest = earliest and earliest.replace(microsecond=0)
        if not self._strict and earliest is None:
            return None
        if earliest and len(copies) == 2 and min(copies) >= earliest:
            line = self._note.line_of_property("expires_at")
            if (field := self.metadata.field(EXPIRES)) and shown == max(copies):
                line = field.span.line
            self.metadata.report(
                md.Span(line=line),
                f"something below expires at {format_time(earliest)}; change its own {EXPIRES}",
            )
        sooner = {copy for copy in copies if earliest is None or copy < earliest}
        if not sooner:
            return None
        if edited := sooner - {parse_time(self._exported().get("expires_at")) or kept}:
            return min(edited)
        earlier = self._properties.time(BY_HAND)
        return earlier if shown and copies == {earlier} else None

    def _problems(self, bodies: list[Body], ids: set[str | None]) -> list[Problem]:
        for body in bodies:
            body.audit()
        problems = [p for body in (self._head, self.metadata, *bodies) for p in body.problems]
        if self._strict and (unclosed := self._note.unclosed):
            message = f"{unclosed.message} is never closed, and hides the rest; close it"
            problems.append(unclosed._replace(message=message))
        lines = {problem.line for problem in problems}
        for block in self._note.blocks:
            is_ours = self._strict and re.fullmatch(r"(?:fact|listings)-[0-9]+", block.id)
            if is_ours and not (block.commented or block.id in ids or block.line in lines):
                message = f"^{block.id} is not read here; put it in its list or under its table"
                problems.append(Problem(block.line, 1, message))
        return problems

    def _extent(self, heading: str) -> tuple[int, int]:
        section = self.sections.get(heading)
        return (section.heading.end, section.end) if section else (0, 0)

    def _body(self, heading: str) -> Body:
        shape = Shape(lines=[EXPIRES], details=[EXPIRES])
        return Body(self._text, *self._extent(heading), (), shape, strict=self._strict)


def understood_research(loaded: Document) -> Research:
    """Read a research note, and raise for any line that is not understood."""
    loaded.require_distinct_ids()
    note = ResearchNote(loaded.path, loaded.text, loaded.note, loaded)
    loaded.require_understood(note.problems)
    return note.research


def _earliest(*times: datetime | None) -> datetime | None:
    return min(filter(None, times), default=None)


def _facts(body: Body, default: datetime | None) -> list[Fact]:
    """A paragraph is a fact too, unless it stands among the listings."""
    found: dict[int, Fact] = {}
    among_listings = False
    for element in body.elements:
        among_listings |= isinstance(element, md.Table) or _is_expiry(element)
        if isinstance(element, md.Paragraph) and not among_listings:
            lines = (line for line in element.text.split("\n") if not _OPENING.fullmatch(line))
            if split_block_id(text := "\n".join(lines))[0]:
                found[element.span.start] = Fact(
                    id=None, text=unescape_inline(text), expires_at=default
                )
    for fact in body.statements(md.list_items(body.elements), [EXPIRES]):
        if fact.kind == "listings":
            body.report(fact.span, f"this takes ^{fact.id} from its table; move it below that line")
        expiry = body.record([_EXPIRES], md.by_label(fact.fields), fact.span)["expires"]
        text = unescape_inline(_OPENING_RUN_IN.sub("", fact.text))
        found[fact.span.start] = Fact(id=fact.id, text=text, expires_at=expiry or default)
    return [found[start] for start in sorted(found)]


def _is_expiry(element: object) -> bool:
    return isinstance(element, md.Field) and is_misspelt(element.label, EXPIRES)


def _listings(body: Body, default: datetime | None) -> list[Listing]:
    listings = []
    above: list[md.Field] = []
    for before, element in pairwise([None, *body.elements]):
        if isinstance(element, md.Field):
            above.append(element)
        elif isinstance(element, md.Paragraph) and (retyped := _RETYPED.search(element.text)):
            above.append(md.Field(EXPIRES, retyped[1], span=element.span))
        elif isinstance(element, md.Table):
            for item in [*md.list_items([before] if before else [])][-1:]:
                _doubt_expiry_run_in(body, item)
            expiry = body.record([_EXPIRES], md.by_label(above), element.span)["expires"] or default
            findings = _read_findings(element)
            listings.append(Listing(id=element.block_id, findings=findings, expires_at=expiry))
            above = []
    return listings


def _doubt_expiry_run_in(body: Body, item: md.Item) -> None:
    """An expiry between a bullet and a table, with no indent, could be either's."""
    end = item.span.line + body.own_text(item).count("\n")
    for field in item.fields:
        if _is_expiry(field) and field.span.line > end:
            way_out = "put a blank line above it for the table, or indent it for the bullet"
            body.doubt(field.span, f"it is not clear what expires; {way_out}")


def format_findings(findings: Sequence[dict[str, Any]]) -> str:
    keys = list(dict.fromkeys([*_TITLES, *(key for finding in findings for key in finding)]))
    if len(keys) * len(findings) > _MOST_CELLS:
        raise VaultError(
            f"{len(findings):,} findings with {len(keys):,} different keys are over the limit of "
            f"{_MOST_CELLS:,} cells in a table; give them the same keys, or add fewer at a time"
        )
    rows = [[_cell(key, row[key]) if key in row else "" for key in keys] for row in findings]
    return md.format_table([_title(key) for key in keys], rows)


def _title(key: str) -> str:
    """A key that would read as one of the four standard columns is spelt as code."""
    return _TITLES.get(key) or (JSON if md.label_key(key) in _KEYS else DATA).write(key)


def _cell(key: str, value: object) -> str:
    is_url = key == "url" and isinstance(value, str) and re.fullmatch(_URL, value)
    return f"[link]({value})" if is_url else DATA.write(value)


def _read_findings(table: md.Table) -> list[dict[str, Any]]:
    keys = [
        (not title.startswith("`") and _KEYS.get(md.label_key(title))) or str(DATA.read(title))
        for title in table.header
    ]
    return [
        {key: _value(cell) for key, cell in zip(keys, row, strict=True) if cell}
        for row in table.rows
    ]


def _value(cell: str) -> Any:
    link = re.fullmatch(r"\[link\]\((.*)\)", cell)
    return link[1] if link else DATA.read(cell)
