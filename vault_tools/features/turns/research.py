"""The writer and reader of one turn's research document."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from vault_tools.core.clock import Clock, format_time, later
from vault_tools.core.errors import ConflictError, VaultError
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.documents.document import Document, Loaded, paragraphs
from vault_tools.documents.statements import EXPIRES, format_claim, giving_ids
from vault_tools.features.turns import doc_types
from vault_tools.features.turns.doc_types import EVERGREEN, TIME_SENSITIVE
from vault_tools.features.turns.folders import TurnFolder, checked_number, checked_session_id
from vault_tools.features.turns.listings import LISTINGS, format_findings
from vault_tools.features.turns.metadata import label_properties
from vault_tools.features.turns.models import Labels, as_json
from vault_tools.features.turns.research_models import Research
from vault_tools.features.turns.research_note import ResearchNote, add_item, without_placeholder
from vault_tools.features.turns.research_reading import PLACEHOLDER, read_research
from vault_tools.features.turns.sections.parts import bullets, fields, verbatim
from vault_tools.features.turns.settings import time_to_live
from vault_tools.features.turns.values import maybe
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.elements import format_field, label_key
from vault_tools.markdown.escaping import escape_inline
from vault_tools.markdown.property_edits import format_properties, set_properties
from vault_tools.markdown.splices import Splice, add_to_section
from vault_tools.storage.changes import Change
from vault_tools.vault.vault import Vault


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
        self._note = ResearchNote(self._folder)
        self._ttl_hours = ttl_hours
        self.turn_dir: Path = self._folder.directory
        self.research_path: Path = self.turn_dir / doc_types.RESEARCH_FILE

    def create(
        self, query: str, session_id: str, turn_number: int, topic: str, intent: str
    ) -> None:
        """The same call again changes nothing. A different one is refused."""
        if not isinstance(query, str):
            raise VaultError(f"a query is text, not {type(query).__name__}")
        identity = checked_session_id(session_id), checked_number(turn_number)
        labels = Labels(topic=topic, intent=intent)

        def plan() -> list[Change]:
            if existing := self._note.document.load_optional():
                old = self._note.read(existing)
                if (old.query, old.topic, old.intent) == (query, topic, intent):
                    return []
                raise ConflictError(f"{existing.path} already exists; add to it instead")
            return self._first_changes(query, *identity, labels)

        self._vault.store.transact(plan)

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
        table = paragraphs(format_field(EXPIRES, self._expiry()), format_findings(rows))

        def edit(loaded: Loaded, block_id: str) -> list[Splice]:
            section = loaded.section(TIME_SENSITIVE)
            start, end = section.heading.end, section.end
            inside = [h.text for h in loaded.note.headings if start <= h.start < end]
            has_heading = inside and label_key(inside[-1]) == label_key(LISTINGS)
            text = paragraphs("" if has_heading else f"### {LISTINGS}", table, f"^{block_id}")
            gone = without_placeholder(loaded, start, end)
            if gone and gone[-1].end == end:
                return [*gone[:-1], gone[-1]._replace(text=text + "\n\n")]
            return [*gone, add_to_section(loaded.text, start, end, text)]

        return self._add("listings", edit)

    def set_quality(self, quality: float) -> None:
        score = Labels(quality=quality).quality
        if score is None:
            raise VaultError("a quality is a number from 0 to 1, not None")
        self._vault.store.transact(lambda: self._note.changes(lambda loaded: [], score))

    def read(self) -> Research:
        """The document as it is now, with what has expired by now marked."""
        return self._note.read(self._note.document.load())

    def _expiry(self) -> str:
        ttl = time_to_live(self._vault, "research_ttl_hours", self._ttl_hours)
        return format_time(later(self._vault.clock(), ttl))

    def _add_fact(self, heading: str, text: str, expiry: str | None) -> str:
        if not isinstance(text, str) or not text.strip():
            raise VaultError(f"a fact is text that is not empty, not {text!r:.40}")
        source = escape_inline(text)
        return self._add(
            "fact",
            lambda loaded, block_id: add_item(
                loaded, heading, format_claim(block_id, source, {EXPIRES: expiry})
            ),
        )

    def _add(self, prefix: str, edit: Callable[[Loaded, str], list[Splice]]) -> str:
        ids: list[str] = []

        def with_id(loaded: Loaded) -> list[Splice]:
            ids.append(next(given.block_ids(loaded.path, prefix, loaded.text)))
            return edit(loaded, ids[-1])

        store = self._vault.store
        with giving_ids(store) as given:
            store.transact(lambda: self._note.changes(with_id))
        return ids[-1]

    def _first_changes(
        self, query: str, session_id: str, number: int, labels: Labels
    ) -> list[Change]:
        now = self._vault.clock()
        turn = Document(
            self._vault.store, self._folder.file(doc_types.CONTEXT_FILE), doc_types.TURN
        )
        context = turn.load_optional()
        identity = {"turn_number": number, "session_id": session_id, "created_at": now}
        properties = {
            TYPE_PROPERTY: doc_types.RESEARCH.name,
            **identity,
            **label_properties(labels),
        }
        metadata = {
            "Topic": maybe(escape_inline, labels.topic),
            "Intent": maybe(escape_inline, labels.intent),
            "Created": format_time(now),
        }
        text = paragraphs(
            format_properties(properties).rstrip("\n"),
            [
                "# Research Document",
                fields({"Turn": str(number), "Session": escape_inline(session_id)}),
                verbatim("Query", query),
            ],
            [f"## {doc_types.METADATA}", bullets(fields(metadata).split("\n"))],
            f"## {EVERGREEN}\n*Facts that don't expire:*\n\n{PLACEHOLDER}",
            f"## {TIME_SENSITIVE}\n*Each addition shows when it expires:*\n\n{PLACEHOLDER}",
            [f"## {doc_types.LINKED_FROM}", self._note.backlink(turn.path) if context else ""],
        )
        draft = self._note.document.creating(text + "\n")
        changes = [draft.change, self._note.export(read_research(draft.result, {}, now))]
        if context:
            link = LinkFormatter(self._vault.root).wikilink(draft.result.path)
            linked = set_properties(context.text, {"research": link}, context.path)
            changes.append(turn.replacing(context, linked).change)
        return changes
