"""One turn's `research.md`, whose properties, Metadata section and export are kept agreed."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from vault_tools import ConflictError, LinkFormatter, Vault, VaultError
from vault_tools.extend import (
    DATA,
    EXPIRES,
    JSON,
    NUMBER,
    TIME,
    TYPE_PROPERTY,
    Clock,
    Document,
    Edit,
    Element,
    Fence,
    Field,
    Form,
    Line,
    Link,
    Note,
    Paragraph,
    PropertyReader,
    Splice,
    Table,
    add_to_section,
    apply_splices,
    by_label,
    escape_inline,
    find_fields,
    find_sections,
    folder_of,
    format_claim,
    format_field,
    format_properties,
    format_table,
    format_time,
    giving_ids,
    label_key,
    later,
    list_items,
    name_of,
    paragraphs,
    parse,
    parse_time,
    protect_text,
    read_claim,
    read_elements,
    read_export,
    remove_property,
    set_properties,
    split_block_id,
    unescape_inline,
    warn,
)
from vault_tools.features.turns.doc_types import (
    CONTEXT_FILE,
    EVERGREEN,
    LINKED_FROM,
    METADATA,
    RESEARCH,
    RESEARCH_EXPORT,
    RESEARCH_FILE,
    TIME_SENSITIVE,
    TURN,
)
from vault_tools.features.turns.folders import (
    TurnFolder,
    checked_number,
    checked_session_id,
    link_target,
)
from vault_tools.features.turns.models import Fact, Labels, Listing, Research, as_json
from vault_tools.features.turns.phases import verbatim

_PLACEHOLDER, _LISTINGS = "(To be populated by research tool)", "Current Listings"
_PLACEHOLDER_LINE = re.compile(rf"(?m)^{re.escape(_PLACEHOLDER)}[ \t]*(?:\r?\n){{0,2}}")
# For time-sensitive data that a person typed in, when the note has no other expiry.
_UNDATED_LIFETIME = timedelta(hours=6)
_TITLES = {"name": "Product", "price": "Price", "vendor": "Vendor", "url": "URL"}
_KEYS = {label_key(title): key for key, title in _TITLES.items()}
_URL = r"https?://(?:(?!&#?\w+;|%%)[A-Za-z0-9._~:/?#@!&'*+,;=%-])+"

_METADATA: Form[Any] = Form(
    dict,
    [
        Line("Topic"),
        Line("Intent"),
        Line("Created", TIME),
        Line("Quality", NUMBER),
        Line(EXPIRES, TIME),
    ],
    lead="- ",
)


class ResearchManager:
    """`ttl_hours` is how long time-sensitive data holds; by default as the settings say, or 6."""

    def __init__(
        self,
        turn_dir: str | os.PathLike[str],
        *,
        ttl_hours: float | None = None,
        vault: Vault | None = None,
        clock: Clock | None = None,
    ) -> None:
        self._folder = TurnFolder.at(turn_dir, vault, clock)
        self._vault = self._folder.vault
        self._path = self._folder.file(RESEARCH_FILE)
        self._ttl_hours = ttl_hours
        self.turn_dir: Path = self._folder.directory
        self.research_path: Path = self.turn_dir / RESEARCH_FILE

    def create(
        self, query: str, session_id: str, turn_number: int, topic: str, intent: str
    ) -> None:
        """The same call again changes nothing. A different one is refused."""
        if not isinstance(query, str):
            raise VaultError(f"a query is text, not {type(query).__name__}")
        identity = checked_session_id(session_id), checked_number(turn_number)
        labels = Labels(topic=topic, intent=intent)

        def plan(edit: Edit) -> None:
            existing = edit.open_optional(self._path, RESEARCH)
            if existing is None:
                self._start(edit, query, *identity, labels)
                return
            old = read_research(self._folder, existing)
            if (old.query, old.topic, old.intent) != (query, topic, intent):
                raise ConflictError(f"{self._path} already exists; add to it instead")

        self._vault.edit(plan, f"Create {self._path}")

    def append_evergreen(self, text: str) -> str:
        """Add a fact that never expires, and give its block id."""
        return self._add_fact(EVERGREEN, text, None)

    def append_time_sensitive(self, text: str) -> str:
        """Add a fact that expires, and give its block id."""
        return self._add_fact(TIME_SENSITIVE, text, self._expiry())

    def add_findings(self, findings: Iterable[Mapping[str, Any]]) -> str | None:
        """Add a table of listings, and give its block id; None if there are no findings."""
        try:
            rows = as_json([dict(finding) for finding in findings])
        except (TypeError, ValueError) as error:
            raise VaultError(f"findings must be a list of dicts: {error}") from None
        if not rows:
            return None
        table = paragraphs(format_field(EXPIRES, self._expiry()), _format_findings(rows))

        def splices(loaded: Document, block_id: str) -> list[Splice]:
            section = loaded.section(TIME_SENSITIVE)
            start, end = section.heading.end, section.end
            inside = [h.text for h in loaded.note.headings if start <= h.start < end]
            has_heading = inside and label_key(inside[-1]) == label_key(_LISTINGS)
            text = paragraphs("" if has_heading else f"### {_LISTINGS}", table, f"^{block_id}")
            gone = _without_placeholder(loaded, start, end)
            if gone and gone[-1].end == end:
                return [*gone[:-1], gone[-1]._replace(text=text + "\n\n")]
            return [*gone, add_to_section(loaded.text, start, end, text)]

        return self._add("listings", splices)

    def set_quality(self, quality: float) -> None:
        score = Labels(quality=quality).quality
        if score is None:
            raise VaultError("a quality is a number from 0 to 1, not None")
        self._vault.edit(
            lambda edit: _revise(edit, self._folder, self._open(edit), [], score),
            f"Rate {self._path}",
        )

    def read(self) -> Research:
        """The document as it is now, with what has expired by now marked."""
        return read_research(self._folder, self._folder.existing(RESEARCH_FILE, RESEARCH))

    def _expiry(self) -> str:
        ttl = self._folder.time_to_live("research_ttl_hours", self._ttl_hours)
        return format_time(later(self._folder.now(), ttl))

    def _add_fact(self, heading: str, text: str, expiry: str | None) -> str:
        if not isinstance(text, str) or not text.strip():
            raise VaultError(f"a fact is text that is not empty, not {text!r:.40}")
        source = escape_inline(text)
        return self._add(
            "fact",
            lambda loaded, block_id: _add_item(
                loaded, heading, format_claim(block_id, source, {EXPIRES: expiry})
            ),
        )

    def _add(self, kind: str, splices: Callable[[Document, str], list[Splice]]) -> str:
        def plan(edit: Edit) -> str:
            loaded = self._open(edit)
            block_id = next(ids.block_ids(self._path, kind, loaded.text))
            _revise(edit, self._folder, loaded, splices(loaded, block_id))
            return block_id

        with giving_ids(self._vault.store) as ids:
            return self._vault.edit(plan, f"Add to {self._path}")

    def _open(self, edit: Edit) -> Document:
        loaded = edit.open(self._path, RESEARCH)
        loaded.require_writable()
        return loaded

    def _start(self, edit: Edit, query: str, session_id: str, number: int, labels: Labels) -> None:
        folder, now = self._folder, self._folder.now()
        context = edit.open_optional(folder.file(CONTEXT_FILE), TURN)
        identity = {"turn_number": number, "session_id": session_id, "created_at": now}
        properties = {TYPE_PROPERTY: RESEARCH.name, **identity, **label_properties(labels)}
        text = paragraphs(
            format_properties(properties).rstrip("\n"),
            [
                "# Research Document",
                format_field("Turn", str(number)),
                format_field("Session", escape_inline(session_id)),
                verbatim("Query", query),
            ],
            [f"## {METADATA}", _METADATA.write(dict(labels, created=now, expires=None))],
            f"## {EVERGREEN}\n*Facts that don't expire:*\n\n{_PLACEHOLDER}",
            f"## {TIME_SENSITIVE}\n*Each addition shows when it expires:*\n\n{_PLACEHOLDER}",
            [f"## {LINKED_FROM}", _backlink(folder, context.path) if context else ""],
        )
        note = edit.create(self._path, text + "\n", RESEARCH).note
        _export(edit, folder, ResearchNote(self._path, text + "\n", note).read(dict, now))
        if context:
            link = LinkFormatter(self._vault.root).wikilink(self._path)
            edit.set_properties(context, {"research": link})


class ResearchNote:
    """Reads the note as people leave it, in either layout."""

    def __init__(self, path: str, text: str, note: Note) -> None:
        self._path, self._text, self._note = path, text, note
        found = find_sections(note, RESEARCH)
        self.sections = {RESEARCH.sections[s.rank].heading: s for s in reversed(found)}
        self._head = read_elements(text, note.body_start, found[0].heading.start if found else None)
        fields = by_label(find_fields([*self._head, *self._elements(METADATA)]))
        # The body's copy of each label, by `label_key`.
        self.shown = {key: unescape_inline(field.value) for key, field in fields.items()}

    def read(self, exported: Callable[[], Mapping[str, Any]], now: datetime) -> Research:
        """`exported` gives `research.json`, which tells which copy of a label was edited."""
        properties, shown = PropertyReader(self._note.properties), PropertyReader(self.shown)

        def label(key: str, in_properties: object, in_body: object) -> Any:
            if key not in properties or in_body == in_properties:
                return in_body
            edited_in_body = key in shown and (key, in_properties) in exported().items()
            return in_body if edited_in_body else in_properties

        created = properties.time("created_at") or shown.time("created")
        # The plain layout has one expiry for the whole note, with a remark after it.
        default = parse_time(self.shown.get("expires", "").partition(" ")[0]) or (
            created and created + _UNDATED_LIFETIME
        )
        timed = self._elements(TIME_SENSITIVE)
        facts, listings = _facts(timed, default, now), _listings(timed, default, now)
        expiries = [fact.expires_at for fact in facts] + [each.expires_at for each in listings]
        cited = self.sections.get(LINKED_FROM)
        links = [k for k in self._note.links if cited and cited.heading.end <= k.start < cited.end]
        number = properties.number("turn_number", 1) or shown.number("turn", 1)
        fences = (element.text for element in self._head if isinstance(element, Fence))
        return Research(
            turn_number=int(number) if number else None,
            session_id=properties.text("session_id") or self.shown.get("session"),
            query=self.shown.get("query") or next(fences, ""),
            topic=label("topic", properties.text("topic"), self.shown.get("topic")),
            intent=label("intent", properties.text("intent"), self.shown.get("intent")),
            quality=label(
                "quality", *(copy.number("quality", 0, 1) for copy in (properties, shown))
            ),
            created_at=created,
            **_expiry(min(filter(None, expiries), default=None), now),
            evergreen=_facts(self._elements(EVERGREEN), None, now),
            time_sensitive=facts,
            listings=listings,
            linked_from=list(dict.fromkeys(link_target(link, self._path) for link in links)),
        )

    def _elements(self, heading: str) -> list[Element]:
        section = self.sections.get(heading)
        return read_elements(self._text, section.heading.end, section.end) if section else []


def read_research(folder: TurnFolder, loaded: Document) -> Research:
    return _read(folder, ResearchNote(loaded.path, loaded.text, loaded.note))


def _read(folder: TurnFolder, note: ResearchNote) -> Research:
    return note.read(
        lambda: read_export(folder.vault.store, folder.file(RESEARCH_EXPORT)), folder.now()
    )


def _expiry(expires_at: datetime | None, now: datetime) -> dict[str, Any]:
    return {"expires_at": expires_at, "expired": expires_at is not None and expires_at <= now}


def _facts(elements: list[Element], default: datetime | None, now: datetime) -> list[Fact]:
    facts = []
    for element in elements:
        if isinstance(element, Paragraph):
            text = element.text.removeprefix(_PLACEHOLDER).strip()
            if split_block_id(text)[0] and not re.fullmatch(r"\*[^*]*\*", text):
                facts.append(Fact(id=None, text=unescape_inline(text), **_expiry(default, now)))
        for statement in map(read_claim, list_items([element])):
            expiry = _expiry(statement.expires_at or default, now)
            facts.append(Fact(id=statement.id, text=unescape_inline(statement.text), **expiry))
    return facts


def _listings(elements: list[Element], default: datetime | None, now: datetime) -> list[Listing]:
    listings = []
    for before, table, after in zip(
        [None, *elements], elements, [*elements[1:], None], strict=False
    ):
        if isinstance(table, Table):
            expiry, block_id = default, table.block_id
            if isinstance(before, Field) and label_key(before.label) == label_key(EXPIRES):
                expiry = parse_time(before.value) or default
            if isinstance(after, Paragraph) and after.text.startswith("^"):
                block_id = split_block_id(after.text)[1] or block_id
            listings.append(
                Listing(id=block_id, findings=_read_findings(table), **_expiry(expiry, now))
            )
    return listings


def _format_findings(findings: Sequence[dict[str, Any]]) -> str:
    keys = list(dict.fromkeys([*_TITLES, *(key for finding in findings for key in finding)]))
    rows = [[_cell(key, row[key]) if key in row else "" for key in keys] for row in findings]
    return format_table([_title(key) for key in keys], rows)


def _title(key: str) -> str:
    """A key that would read as one of the four standard columns is spelt as code."""
    return _TITLES.get(key) or (JSON if label_key(key) in _KEYS else DATA).write(key)


def _cell(key: str, value: object) -> str:
    is_url = key == "url" and isinstance(value, str) and re.fullmatch(_URL, value)
    return f"[link]({value})" if is_url else DATA.write(value)


def _read_findings(table: Table) -> list[dict[str, Any]]:
    keys = [
        (not title.startswith("`") and _KEYS.get(label_key(title))) or str(DATA.read(title))
        for title in table.header
    ]
    return [
        {key: _value(cell) for key, cell in zip(keys, row, strict=True) if cell}
        for row in table.rows
    ]


def _value(cell: str) -> Any:
    link = re.fullmatch(r"\[link\]\((.*)\)", cell)
    return link[1] if link else DATA.read(cell)


def label_properties(labels: Labels) -> dict[str, object]:
    given = labels.model_dump(exclude_none=True).items()
    return {key: protect_text(value) if isinstance(value, str) else value for key, value in given}


def add_backlinks(edit: Edit, citing: TurnFolder, links: Iterable[Link]) -> None:
    """Keeps `Linked From` in research documents up with a turn that cites them."""
    source = citing.file(CONTEXT_FILE)
    for target in sorted({link_target(link, source) for link in links if "research" in link.path}):
        folder = citing._replace(path=folder_of(target))
        try:
            loaded = (
                edit.open_optional(target, RESEARCH) if name_of(target) == RESEARCH_FILE else None
            )
            if loaded and source not in read_research(folder, loaded).linked_from:
                loaded.require_writable()
                _revise(
                    edit, folder, loaded, _add_item(loaded, LINKED_FROM, _backlink(folder, source))
                )
        except VaultError as error:
            # The turn's own write matters more than the way back to it.
            warn(f"{source} was not added to Linked From: {error}")


def _backlink(folder: TurnFolder, source: str) -> str:
    links = LinkFormatter(folder.vault.root)
    return "- " + links.dual_link(folder.file(RESEARCH_FILE), source, name_of(folder_of(source)))


def _add_item(loaded: Document, heading: str, markdown: str) -> list[Splice]:
    """A list item at the end of a section's own text, above any subsection."""
    section = loaded.section(heading)
    start = section.heading.end
    end = next((h.start for h in loaded.note.headings if h.start >= start), section.end)
    placeholder = _PLACEHOLDER_LINE.search(loaded.text, start, end)
    if placeholder and not loaded.text[placeholder.end() : end].strip():
        return [Splice(placeholder.start(), placeholder.start() + len(_PLACEHOLDER), markdown)]
    last_line = loaded.text[start:end].rstrip().rpartition("\n")[2]
    addition = add_to_section(
        loaded.text, start, end, markdown, tight=last_line.lstrip().startswith("- ")
    )
    return [*_without_placeholder(loaded, start, end), addition]


def _without_placeholder(loaded: Document, start: int, end: int) -> list[Splice]:
    return [
        Splice(*line.span(), "") for line in _PLACEHOLDER_LINE.finditer(loaded.text, start, end)
    ]


def _revise(
    edit: Edit,
    folder: TurnFolder,
    loaded: Document,
    splices: list[Splice],
    quality: float | None = None,
) -> None:
    """A note in the plain layout gains its properties here, on its first change."""
    text = apply_splices(loaded.text, splices)
    note = ResearchNote(loaded.path, text, parse(text))
    research = _read(folder, note)
    if quality is not None:
        research = research.model_copy(update={"quality": quality})
    labels = Labels(topic=research.topic, intent=research.intent, quality=research.quality)
    if section := note.sections.get(METADATA):
        shown = _METADATA.read(text, section.heading.end, section.end)
        given = labels.model_dump(exclude_none=True)
        text = apply_splices(text, _METADATA.update(shown, **given, expires=research.expires_at))
    identity = {key: research[key] for key in ("turn_number", "session_id", "created_at")}
    values = label_properties(labels)
    if loaded.doc_type is not RESEARCH and None not in identity.values():
        values = {TYPE_PROPERTY: RESEARCH.name, **identity, **values}
    if research.expires_at is None:
        text = remove_property(text, "expires_at", loaded.path)
    else:
        values["expires_at"] = research.expires_at
    edit.replace(loaded, set_properties(text, values, loaded.path))
    _export(edit, folder, research)


def _export(edit: Edit, folder: TurnFolder, research: Research) -> None:
    """What has expired depends on the time of reading, so it is left out."""
    lists = {key: {"__all__": {"expired"}} for key in ("evergreen", "time_sensitive", "listings")}
    values = research.model_dump(exclude={"expired": True, **lists})
    edit.export(folder.file(RESEARCH_EXPORT), _with_times_as_text(values))


def _with_times_as_text(value: object) -> object:
    if isinstance(value, dict):
        return {key: _with_times_as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_times_as_text(item) for item in value]
    return format_time(value) if isinstance(value, datetime) else value
