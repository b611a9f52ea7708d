"""One turn's `research.md`, whose properties, Metadata section and export are kept agreed."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from vault_tools.core.clock import Clock, format_time, later
from vault_tools.core.errors import ConflictError, VaultError, warn
from vault_tools.core.paths import PathLike, folder_of, name_of
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.documents.document import Document, paragraphs, read_export
from vault_tools.documents.edit import Edit
from vault_tools.documents.ids import giving_ids
from vault_tools.documents.statements import EXPIRES, format_claim
from vault_tools.features.turns.doc_types import (
    EVERGREEN,
    LINKED_FROM,
    METADATA,
    RESEARCH,
    RESEARCH_EXPORT,
    RESEARCH_FILE,
    TIME_SENSITIVE,
    TURN,
)
from vault_tools.features.turns.folders import TurnFolder, identity, link_target
from vault_tools.features.turns.models import Labels, Research, as_json
from vault_tools.features.turns.phases import verbatim
from vault_tools.features.turns.research_note import (
    BY_HAND,
    METADATA_FORM,
    PLACEHOLDER,
    ResearchNote,
    format_findings,
)
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.elements import format_field, label_key
from vault_tools.markdown.escaping import escape_inline
from vault_tools.markdown.note import Link
from vault_tools.markdown.property_edits import format_properties, remove_property, set_properties
from vault_tools.markdown.property_values import protect_text
from vault_tools.markdown.scanner import parse
from vault_tools.markdown.splices import Splice, add_to_section, apply_splices
from vault_tools.vault.vault import Vault

_LISTINGS = "Current Listings"
_PLACEHOLDER_LINE = re.compile(rf"(?m)^{re.escape(PLACEHOLDER)}[ \t]*(?:\r?\n){{0,2}}")


class ResearchManager:
    """Writes and reads what one turn learned: its `research.md`, and `research.json` beside it.

    Get one from `ContextManager.research`, or give the turn's folder. `ttl_hours` is how long
    time-sensitive data holds; by default as the settings say, or 6.
    """

    def __init__(
        self,
        turn_dir: PathLike,
        *,
        ttl_hours: float | None = None,
        vault: Vault | None = None,
        clock: Clock | None = None,
    ) -> None:
        self._folder = TurnFolder.at(turn_dir, vault, clock)
        self._vault = self._folder.vault
        self._ttl_hours = ttl_hours
        self.turn_dir: Path = self._folder.directory
        self.research_path: Path = self.turn_dir / RESEARCH_FILE
        self._path = self._folder.file(RESEARCH_FILE)

    def create(
        self, query: str, session_id: str, turn_number: int, topic: str, intent: str
    ) -> None:
        """Create the document, with a dotted `topic` such as `commerce.laptop`.

        The same call again changes nothing. Another query, topic or intent raises `ConflictError`.
        """
        owner = identity(query, session_id, turn_number)
        labels = Labels(topic=topic, intent=intent)

        def plan(edit: Edit) -> None:
            existing = edit.open_optional(self._path, RESEARCH)
            if existing is None:
                self._start(edit, query, owner, labels)
                return
            old = read_research(self._folder, existing)
            if (old.query, old.topic, old.intent) != (query, topic, intent):
                raise ConflictError(f"{self._path} already exists; add to it instead")

        self._vault.edit(plan, f"Create {self._path}")

    def append_evergreen(self, text: str) -> str:
        """Add a fact that never expires. Return its block id."""
        return self._add_fact(EVERGREEN, text, None)

    def append_time_sensitive(self, text: str) -> str:
        """Add a fact that expires after `ttl_hours`. Return its block id."""
        return self._add_fact(TIME_SENSITIVE, text, self._expiry())

    def add_findings(self, findings: Iterable[Mapping[str, Any]]) -> str | None:
        """Add a table of findings, such as products and prices, that expires after `ttl_hours`.

        Each finding is a dict; name, price, vendor and url are the first columns, and other keys
        add more. Return the block id of the table, or None if there are no findings.
        """
        try:
            rows = as_json([dict(finding) for finding in findings])
        except (TypeError, ValueError) as error:
            raise VaultError(f"findings must be a list of dicts: {error}") from None
        if not rows:
            return None
        table = paragraphs(format_field(EXPIRES, self._expiry()), format_findings(rows))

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
        """Rate the research, from 0 to 1."""
        score = Labels(quality=quality).quality
        if score is None:
            raise VaultError("a quality is a number from 0 to 1, not None")
        self._vault.edit(
            lambda edit: _revise(edit, self._folder, self._open(edit), [], score),
            f"Rate {self._path}",
        )

    def read(self) -> Research:
        """Return the research as the note shows it now, with what has expired marked.

        An edit that is not understood raises `DocumentIOError`, with its line.
        """
        return read_research(self._folder, self._folder.existing(RESEARCH_FILE, RESEARCH))

    def _expiry(self) -> str:
        ttl = self._folder.time_to_live("research_ttl_hours", self._ttl_hours)
        return format_time(later(self._folder.now(), ttl))

    def _add_fact(self, heading: str, text: str, expiry: str | None) -> str:
        if not isinstance(text, str) or not text.strip():
            raise VaultError(f"a fact is text that is not empty, not {text!r:.40}")

        def splices(loaded: Document, block_id: str) -> list[Splice]:
            fact = format_claim(block_id, escape_inline(text), {EXPIRES: expiry})
            return _add_item(loaded, heading, fact)

        return self._add("fact", splices)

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

    def _start(self, edit: Edit, query: str, owner: dict[str, Any], labels: Labels) -> None:
        folder, now = self._folder, self._folder.now()
        context = edit.open_optional(folder.context, TURN)
        properties = {TYPE_PROPERTY: RESEARCH.name, **owner, "created_at": now}
        text = paragraphs(
            format_properties(properties | label_properties(labels)).rstrip("\n"),
            [
                "# Research Document",
                format_field("Turn", str(owner["turn_number"])),
                format_field("Session", escape_inline(owner["session_id"])),
                verbatim("Query", query),
            ],
            [f"## {METADATA}", METADATA_FORM.write(dict(labels, created=now, expires=None))],
            f"## {EVERGREEN}\n*Facts that don't expire:*\n\n{PLACEHOLDER}",
            f"## {TIME_SENSITIVE}\n*Each addition shows when it expires:*\n\n{PLACEHOLDER}",
            [f"## {LINKED_FROM}", _backlink(folder, context.path) if context else ""],
        )
        note = edit.create(self._path, text + "\n", RESEARCH).note
        _export(edit, folder, ResearchNote(self._path, text + "\n", note).read(dict, now))
        if context:
            link = LinkFormatter(self._vault.root).wikilink(self._path)
            edit.set_properties(context, {"research": link})


def read_research(folder: TurnFolder, loaded: Document) -> Research:
    """Read a research note, and raise for any line that is not understood."""
    loaded.require_distinct_ids()
    note = ResearchNote(loaded.path, loaded.text, loaded.note)
    research = _read(folder, note)
    loaded.require_understood(note.problems)
    return research


def _read(folder: TurnFolder, note: ResearchNote) -> Research:
    return note.read(
        lambda: read_export(folder.vault.store, folder.file(RESEARCH_EXPORT)), folder.now()
    )


def label_properties(labels: Labels) -> dict[str, object]:
    given = labels.model_dump(exclude_none=True).items()
    return {key: protect_text(value) if isinstance(value, str) else value for key, value in given}


def add_backlinks(edit: Edit, citing: TurnFolder, links: Iterable[Link]) -> None:
    """Keeps `Linked From` in research documents up with a turn that cites them."""
    source = citing.context
    for target in sorted({link_target(link, source) for link in links if "research" in link.path}):
        if name_of(target) != RESEARCH_FILE:
            continue
        folder = citing._replace(path=folder_of(target))
        try:
            loaded = edit.open_optional(target, RESEARCH)
            if loaded and source not in read_research(folder, loaded).linked_from:
                loaded.require_writable()
                splices = _add_item(loaded, LINKED_FROM, _backlink(folder, source))
                _revise(edit, folder, loaded, splices)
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
        return [Splice(placeholder.start(), placeholder.start() + len(PLACEHOLDER), markdown)]
    in_list = loaded.text[start:end].rstrip().rpartition("\n")[2].lstrip().startswith("- ")
    addition = add_to_section(loaded.text, start, end, markdown, tight=in_list)
    return [*_without_placeholder(loaded, start, end), addition]


def _without_placeholder(loaded: Document, start: int, end: int) -> list[Splice]:
    lines = _PLACEHOLDER_LINE.finditer(loaded.text, start, end)
    return [Splice(*line.span(), "") for line in lines]


def _revise(
    edit: Edit,
    folder: TurnFolder,
    loaded: Document,
    splices: list[Splice],
    score: float | None = None,
) -> None:
    """Draft the splices, and bring the properties, the Metadata and the export in step.

    A note in the plain layout gains its properties here, on its first change.
    """
    text = apply_splices(loaded.text, splices)
    note = ResearchNote(loaded.path, text, parse(text))
    research = _read(folder, note)
    # The write goes on past other problems, but would overwrite what was typed here.
    loaded.require_understood(note.metadata_problems)
    if score is not None:
        research.quality = score
    labels = Labels(topic=research.topic, intent=research.intent, quality=research.quality)
    if section := note.sections.get(METADATA):
        shown = METADATA_FORM.read(text, section.heading.end, section.end)
        given = labels.model_dump(exclude_none=True) | {"expires": research.expires_at}
        text = apply_splices(text, METADATA_FORM.update(shown, **given))
    owner = research.model_dump(include={"turn_number", "session_id", "created_at"})
    values = label_properties(labels)
    if loaded.doc_type is not RESEARCH and None not in owner.values():
        values = {TYPE_PROPERTY: RESEARCH.name, **owner, **values}
    for key, time in ((BY_HAND, note.expiry_by_hand), ("expires_at", research.expires_at)):
        if time:
            values[key] = time
        else:
            text = remove_property(text, key, loaded.path)
    edit.replace(loaded, set_properties(text, values, loaded.path))
    _export(edit, folder, research)


def _export(edit: Edit, folder: TurnFolder, research: Research) -> None:
    """What has expired depends on the time of reading, so it is left out."""
    lists = {key: {"__all__": {"expired"}} for key in ("evergreen", "time_sensitive", "listings")}
    values = research.model_dump(exclude={"expired": True, **lists})
    edit.export(folder.file(RESEARCH_EXPORT), json.loads(json.dumps(values, default=format_time)))
