"""One turn's `research.md`, whose properties, Metadata section and export are kept agreed."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from vault_tools.core.clock import Clock, format_time, later
from vault_tools.core.errors import ConflictError, VaultError, warn
from vault_tools.core.paths import PathLike, folder_of, name_of
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.documents.document import Document, paragraphs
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
from vault_tools.features.turns.models import Fact, Labels, Listing, Research, as_json
from vault_tools.features.turns.phases import verbatim
from vault_tools.features.turns.research_note import (
    BY_HAND,
    METADATA_FORM,
    PLACEHOLDER,
    ResearchNote,
    format_findings,
    understood_research,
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
            if existing := edit.open_optional(self._path, RESEARCH):
                old = understood_research(existing)
                if (old.query, old.topic, old.intent) != (query, topic, intent):
                    raise ConflictError(f"{self._path} already exists; add to it instead")
            else:
                self._start(edit, query, owner, labels)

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
        return self._add("listings", lambda draft, name: draft.add_table(f"{table}\n\n^{name}"))

    def set_quality(self, quality: float) -> None:
        """Rate the research, from 0 to 1."""
        score = Labels(quality=quality).quality
        if score is None:
            raise VaultError("a quality is a number from 0 to 1, not None")
        self._vault.edit(lambda e: _Draft(e, self._path).revise([], score), f"Rate {self._path}")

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
        fact = partial(format_claim, text=escape_inline(text), details={EXPIRES: expiry})
        return self._add("fact", lambda draft, name: draft.add_item(heading, fact(name)))

    def _add(self, kind: str, add: Callable[["_Draft", str], None]) -> str:
        """Give `add` the note and a new block id, and return that id."""

        def plan(edit: Edit) -> str:
            draft = _Draft(edit, self._path)
            block_id = next(ids.block_ids(self._path, kind, draft.loaded.text))
            add(draft, block_id)
            return block_id

        with giving_ids(self._vault.store) as ids:
            return self._vault.edit(plan, f"Add to {self._path}")

    def _start(self, edit: Edit, query: str, owner: dict[str, Any], labels: Labels) -> None:
        now, context = self._folder.now(), edit.open_optional(self._folder.context, TURN)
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
            [f"## {LINKED_FROM}", _backlink(edit, self._path, context.path) if context else ""],
        )
        note = edit.create(self._path, text + "\n", RESEARCH).note
        _export(edit, self._path, ResearchNote(self._path, text + "\n", note).research)
        if context:
            link = LinkFormatter(self._vault.root).wikilink(self._path)
            edit.set_properties(context, {"research": link})


class _Draft:
    """A research note within one edit."""

    def __init__(self, edit: Edit, path: str) -> None:
        self._edit, self.loaded = edit, edit.open(path, RESEARCH)
        self.loaded.require_writable()

    def add_item(self, heading: str, markdown: str) -> None:
        """Add a list item at the end of a section's own text, above any subsection."""
        text, section = self.loaded.text, self.loaded.section(heading)
        start = section.heading.end
        end = next((h.start for h in self.loaded.note.headings if h.start >= start), section.end)
        gone = self._placeholders(start, end)
        if gone and not text[gone[0].end : end].strip():
            return self.revise([Splice(gone[0].start, gone[0].start + len(PLACEHOLDER), markdown)])
        in_list = text[start:end].rstrip().rpartition("\n")[2].lstrip().startswith("- ")
        return self.revise([*gone, add_to_section(text, start, end, markdown, tight=in_list)])

    def add_table(self, markdown: str) -> None:
        """Add a table at the end of the time-sensitive data, under the heading for listings."""
        section = self.loaded.section(TIME_SENSITIVE)
        start, end = section.heading.end, section.end
        inside = [h.text for h in self.loaded.note.headings if start <= h.start < end]
        if not inside or label_key(inside[-1]) != label_key(_LISTINGS):
            markdown = f"### {_LISTINGS}\n\n{markdown}"
        gone = self._placeholders(start, end)
        if gone and gone[-1].end == end:
            return self.revise([*gone[:-1], gone[-1]._replace(text=markdown + "\n\n")])
        return self.revise([*gone, add_to_section(self.loaded.text, start, end, markdown)])

    def _placeholders(self, start: int, end: int) -> list[Splice]:
        lines = _PLACEHOLDER_LINE.finditer(self.loaded.text, start, end)
        return [Splice(*line.span(), "") for line in lines]

    def revise(self, splices: list[Splice], score: float | None = None) -> None:
        """Draft the splices, and bring the properties, the Metadata and the export in step.

        A note in the plain layout gains its properties here, on its first change.
        """
        loaded, text = self.loaded, apply_splices(self.loaded.text, splices)
        note = ResearchNote(loaded.path, text, parse(text), loaded)
        # The write goes on past other problems, but would overwrite what was typed here.
        loaded.require_understood(note.metadata.problems)
        research = note.research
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
        self._edit.replace(loaded, set_properties(text, values, loaded.path))
        _export(self._edit, loaded.path, research)


def read_research(folder: TurnFolder, loaded: Document) -> Research:
    """Read a research note, and mark what has expired."""
    research, now = understood_research(loaded), folder.now()
    facts = research.evergreen + research.time_sensitive
    dated: list[Research | Fact | Listing] = [research, *facts, *research.listings]
    for each in dated:
        each.expired = each.expires_at is not None and each.expires_at <= now
    return research


def label_properties(labels: Labels) -> dict[str, object]:
    given = labels.model_dump(exclude_none=True).items()
    return {key: protect_text(value) if isinstance(value, str) else value for key, value in given}


def add_backlinks(edit: Edit, source: str, links: Iterable[Link]) -> None:
    """Keeps `Linked From` in research documents up with a turn that cites them."""
    for target in sorted({link_target(link, source) for link in links if "research" in link.path}):
        try:
            loaded = name_of(target) == RESEARCH_FILE and edit.open_optional(target, RESEARCH)
            if loaded and source not in understood_research(loaded).linked_from:
                _Draft(edit, target).add_item(LINKED_FROM, _backlink(edit, target, source))
        except VaultError as error:
            # The turn's own write matters more than the way back to it.
            warn(f"{source} was not added to Linked From: {error}")


def _backlink(edit: Edit, path: str, source: str) -> str:
    return "- " + LinkFormatter(edit.store.root).dual_link(path, source, name_of(folder_of(source)))


def _export(edit: Edit, path: str, research: Research) -> None:
    """What has expired depends on the time of reading, so it is left out."""
    lists = {key: {"__all__": {"expired"}} for key in ("evergreen", "time_sensitive", "listings")}
    values = research.model_dump(exclude={"expired": True, **lists})
    export = path.removesuffix(RESEARCH_FILE) + RESEARCH_EXPORT
    edit.export(export, json.loads(json.dumps(values, default=format_time)))
