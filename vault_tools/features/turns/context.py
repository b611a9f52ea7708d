"""The writer and reader of one turn's `context.md`."""

import os
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any, Literal, overload

from vault_tools.core.clock import Clock
from vault_tools.core.errors import ConflictError, VaultError
from vault_tools.core.validation import as_record
from vault_tools.documents.document import Document, Draft, Loaded, paragraphs
from vault_tools.documents.statements import giving_ids
from vault_tools.documents.structure import Section, heading_line
from vault_tools.features.turns import layout, models
from vault_tools.features.turns.citations import linked_from_changes
from vault_tools.features.turns.doc_types import CONTEXT_FILE, TURN
from vault_tools.features.turns.folders import TurnFolder, checked_number, checked_session_id
from vault_tools.features.turns.metadata import (
    COMPLETED,
    first_properties,
    label_properties,
    metadata_export,
)
from vault_tools.features.turns.numbering import Numbering
from vault_tools.features.turns.reading import read_phase
from vault_tools.features.turns.sections import execution, gathered, outcome, query
from vault_tools.features.turns.sections.parts import Body
from vault_tools.features.turns.sections.plan import format_plan
from vault_tools.features.turns.sources import Sources
from vault_tools.markdown.property_edits import format_properties, set_properties
from vault_tools.markdown.splices import add_to_section, apply_splices
from vault_tools.storage.changes import Change
from vault_tools.vault.vault import Vault


class ContextManager:
    """Every call starts from what is on disk now, so any process can resume a turn.

    Each writer takes its record, or a dict of the record's fields.
    """

    def __init__(
        self,
        turn_dir: str | os.PathLike[str],
        *,
        vault: Vault | None = None,
        clock: Clock | None = None,
    ) -> None:
        self._folder = TurnFolder.at(turn_dir, vault, clock)
        self._store = self._folder.vault.store
        self._document = Document(self._store, self._folder.file(CONTEXT_FILE), TURN)
        self._sources = Sources(self._folder)
        self.turn_dir: Path = self._folder.directory
        self.context_path: Path = self.turn_dir / CONTEXT_FILE

    @property
    def content(self) -> str:
        """The whole note; empty before `create`."""
        file = self._store.read_optional(self._document.path)
        return file.text if file else ""

    @property
    def original_query(self) -> str:
        loaded = self._document.load()
        original = layout.original_query(loaded.text, loaded.note)
        if original is None:
            line = loaded.section(TURN.sections[layout.QUERY].heading).heading.line
            raise loaded.error(line, 'the line "**Original:**" is gone; put it back')
        return original

    def create(self, raw_query: str, session_id: str, turn_number: int) -> None:
        """Start the note. One that exists is never overwritten."""
        if not isinstance(raw_query, str):
            raise VaultError(f"a query is text, not {type(raw_query).__name__}")
        identity = checked_session_id(session_id), checked_number(turn_number)

        def plan() -> list[Change]:
            if self._store.exists(self._document.path):
                raise ConflictError(f"{self._document.path} already exists; resume that turn")
            now = self._folder.vault.clock()
            properties = first_properties(self._folder, raw_query, *identity, self._previous(), now)
            text = paragraphs(
                format_properties(properties).rstrip("\n"),
                f"# Context Document - Turn {turn_number}",
                heading_line(TURN.sections[layout.QUERY]),
                query.format_original(raw_query),
            )
            return self._changes(self._document.creating(text + "\n"), 0)

        self._store.transact(plan)

    def write_section_0(self, analysis: models.QueryAnalysis) -> None:
        """Add the analysis under the original query, once."""
        analysis = as_record(models.QueryAnalysis, analysis)

        def draft(loaded: Loaded) -> Draft:
            last = layout.written_phases(loaded)[-1]
            section = loaded.section(TURN.sections[layout.QUERY].heading)
            if Body(loaded.body(section)).has("Resolved"):
                raise loaded.error(section.heading.line, "section 0 is enriched only once")
            if last.rank != layout.QUERY:
                raise layout.out_of_order(loaded, layout.QUERY, last)
            original = layout.original_query(loaded.text, loaded.note)
            return self._adding(
                loaded, last, query.format_analysis(analysis, original, self._sources)
            )

        self._write(draft)

    def write_section_1(self, result: models.ReflectionResult) -> None:
        record = as_record(models.ReflectionResult, result)
        self._open(layout.REFLECTION, None, query.format_reflection(record))

    def write_section_2(self, context: models.GatheredContext) -> None:
        record = as_record(models.GatheredContext, context)
        self._open(layout.GATHERED, None, gathered.format_gathered(record, self._sources))

    def write_section_3(self, plan: models.TaskPlan, attempt: int | None = None) -> None:
        self._open(layout.PLAN, attempt, format_plan(as_record(models.TaskPlan, plan)))

    def append_section_4(self, result: models.ToolExecutionResult) -> list[str]:
        """Add one iteration, and give the block ids of its claims."""
        result = as_record(models.ToolExecutionResult, result)
        ids: list[str] = []

        def draft(loaded: Loaded) -> Draft:
            place = layout.execution_attempt(loaded)
            if result.claims_extracted:
                fresh = given.block_ids(loaded.path, "claim", loaded.text)
                ids[:] = islice(fresh, len(result.claims_extracted))
            text = execution.format_iteration(
                result, ids, self._folder.vault.clock(), self._sources
            )
            if isinstance(place, int):
                text = paragraphs(heading_line(TURN.sections[layout.EXECUTION], place), text)
            elif place.end < len(loaded.text):
                return self._adding(loaded, place, text)
            return self._document.appending(loaded, text + "\n")

        with giving_ids(self._store) as given:
            self._write(draft)
        return ids

    def write_section_5(self, result: models.SynthesisResult, attempt: int | None = None) -> None:
        record = as_record(models.SynthesisResult, result)
        self._open(layout.SYNTHESIS, attempt, outcome.format_synthesis(record, self._sources))

    def write_section_6(self, result: models.ValidationResult, attempt: int | None = None) -> None:
        record = as_record(models.ValidationResult, result)
        self._open(layout.VALIDATION, attempt, outcome.format_validation(record))

    def finalize(
        self, topic: str | None = None, intent: str | None = None, quality: float | None = None
    ) -> None:
        """Mark the turn completed. What is left as None keeps its value."""
        labels = label_properties(models.Labels(topic=topic, intent=intent, quality=quality))
        values = {"status": COMPLETED, **labels}
        self._write(
            lambda loaded: self._document.replacing(
                loaded, set_properties(loaded.text, values, loaded.path)
            )
        )

    def read_section(self, n: int, attempt: int | None = None) -> str:
        """The section's Markdown with its heading; empty if it is absent."""
        loaded = self._document.load_optional()
        section = loaded and layout.find_phase(loaded.note, n, attempt)
        return (
            loaded.text[section.heading.start : section.end].strip() if loaded and section else ""
        )

    def get_sections(self, *ns: int) -> str:
        return paragraphs(*map(self.read_section, ns))

    def get_full_context(self) -> str:
        return self.content

    # fmt: off
    @overload
    def read(self, n: Literal[0], attempt: int | None = None) -> models.QueryAnalysis | None: ...
    @overload
    def read(self, n: Literal[1], attempt: int | None = None) -> models.ReflectionResult | None: ...
    @overload
    def read(self, n: Literal[2], attempt: int | None = None) -> models.GatheredContext | None: ...
    @overload
    def read(self, n: Literal[3], attempt: int | None = None) -> models.TaskPlan | None: ...
    @overload
    def read(self, n: Literal[4], attempt: int | None = None) -> list[models.ToolExecutionResult]: ...  # noqa: E501
    @overload
    def read(self, n: Literal[5], attempt: int | None = None) -> models.SynthesisResult | None: ...
    @overload
    def read(self, n: Literal[6], attempt: int | None = None) -> models.ValidationResult | None: ...
    @overload
    def read(self, n: int, attempt: int | None = None) -> Any: ...
    # fmt: on
    def read(self, n: int, attempt: int | None = None) -> Any:
        """The record as the note shows it now; None if absent, and a list for section 4."""
        loaded = self._document.load()
        section = layout.find_phase(loaded.note, n, attempt)
        if section is None:
            if loaded.note.unclosed:
                loaded.require_writable()
            return [] if n == layout.EXECUTION else None
        return read_phase(loaded, section, self._sources)

    def _previous(self) -> int | None:
        folder = self._folder
        earlier = Numbering(self._store, folder.parent).newest_first((folder.number or 1) - 1)
        with_note = (n for n in earlier if self._store.exists(folder.sibling(n).file(CONTEXT_FILE)))
        return next(with_note, None)

    def _open(self, phase: int, attempt: int | None, markdown: str) -> None:
        def draft(loaded: Loaded) -> Draft:
            heading = heading_line(
                TURN.sections[phase], layout.next_attempt(loaded, phase, attempt)
            )
            return self._document.appending(loaded, paragraphs(heading, markdown) + "\n")

        self._write(draft)

    def _adding(self, loaded: Loaded, section: Section, markdown: str) -> Draft:
        splice = add_to_section(loaded.text, section.heading.end, section.end, markdown)
        return self._document.replacing(loaded, apply_splices(loaded.text, [splice]))

    def _write(self, draft: Callable[[Loaded], Draft]) -> None:
        def plan() -> list[Change]:
            loaded = self._document.load()
            return self._changes(draft(loaded), len(loaded.note.links))

        self._store.transact(plan)

    def _changes(self, draft: Draft, links_before: int) -> list[Change]:
        note = draft.result.note
        citing = len(note.links) != links_before
        return [
            draft.change,
            *metadata_export(self._folder, note.properties),
            *(linked_from_changes(self._folder, note.links) if citing else ()),
        ]
