"""The writer and reader of one turn's `context.md`, and of `metadata.json` beside it."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from vault_tools.core.clock import Clock, format_time, parse_time
from vault_tools.core.errors import ConflictError, VaultError
from vault_tools.core.paths import PathLike, user_id_of
from vault_tools.core.validation import Record, as_record
from vault_tools.core.wording import one_line
from vault_tools.documents.body import Body
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.documents.document import Document, MissingDocumentError, paragraphs, read_export
from vault_tools.documents.edit import Edit
from vault_tools.documents.ids import LAST_IDS, format_id, giving_ids, last_given
from vault_tools.documents.structure import Section, heading_line
from vault_tools.features.turns import models
from vault_tools.features.turns.doc_types import (
    CONTEXT_FILE,
    EXECUTION,
    GATHERED,
    METADATA_FILE,
    PLAN,
    QUERY,
    REFLECTION,
    RESEARCH_FILE,
    SYNTHESIS,
    TURN,
    VALIDATION,
    is_plain,
    phases,
)
from vault_tools.features.turns.folders import (
    Numbering,
    TurnFolder,
    checked_number,
    identity,
    turn_name,
)
from vault_tools.features.turns.phases import form_of, iteration_form, verbatim
from vault_tools.features.turns.reading import read_phase, require_query
from vault_tools.features.turns.research import ResearchManager, add_backlinks, label_properties
from vault_tools.features.turns.sources import Sources
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.front_matter import load_properties
from vault_tools.markdown.note import Note
from vault_tools.markdown.property_edits import format_properties
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.markdown.splices import add_to_section
from vault_tools.vault.vault import Vault, as_vault

if TYPE_CHECKING:
    from vault_tools.features.turns.pages import WebpageCacheManager


class ContextManager:
    """Writes and reads the phases of one turn, which are the sections of its `context.md`.

    Get one from `TurnManager`, or give the turn's folder. Every call starts from what is on disk,
    so any process can resume a turn. Each writer takes its record, or a dict of the fields. Phases
    may be skipped, but not reordered.
    """

    def __init__(
        self, turn_dir: PathLike, *, vault: Vault | None = None, clock: Clock | None = None
    ) -> None:
        # `TurnMetadata.turn_dir` is from the vault's root, whatever the working folder is.
        self._may_be_astray = not (vault or os.path.isabs(turn_dir) or os.path.isdir(turn_dir))
        if self._may_be_astray and (found := as_vault(None).root / turn_dir).is_dir():
            turn_dir = found
        self._folder = TurnFolder.at(turn_dir, vault, clock)
        self._vault = self._folder.vault
        self._path = self._folder.context
        self._sources = Sources(self._path, self._vault)
        self.turn_dir: Path = self._folder.directory
        self.context_path: Path = self.turn_dir / CONTEXT_FILE
        self._created: str | None = None  # tells this turn from one that takes its place
        with suppress(VaultError):
            if file := self._vault.store.read_optional(self._path):
                self._created = PropertyReader(load_properties(file.text)).text("created_at")

    @property
    def research(self) -> ResearchManager:
        """The research document of this turn."""
        self._document()
        return ResearchManager(self.turn_dir, vault=self._vault)

    @property
    def pages(self) -> "WebpageCacheManager":
        """The page cache of this turn."""
        from vault_tools.features.turns.pages import WebpageCacheManager

        self._document()
        return WebpageCacheManager(self.turn_dir, vault=self._vault)

    @property
    def content(self) -> str:
        """The text of the whole note; empty before `create`."""
        loaded = self._document()
        return loaded.text if loaded else ""

    @property
    def original_query(self) -> str:
        """The query that the turn was created with."""
        return require_query(self._existing())

    def create(self, raw_query: str, session_id: str, turn_number: int) -> None:
        """Create the note, with the user's query. Raise `ConflictError` if it exists."""
        owner = identity(raw_query, session_id, turn_number)
        title, first = f"# Context Document - Turn {turn_number}", TURN.sections[QUERY]
        body = paragraphs(title, heading_line(first), verbatim("Original", raw_query))

        def plan(edit: Edit) -> Note:
            if self._vault.store.exists(self._path):
                raise ConflictError(f"{self._path} already exists; resume that turn")
            self._same_turn(None)
            head = format_properties(self._first_properties(raw_query, turn_number, owner))
            note = edit.create(self._path, f"{head}\n{body}\n", TURN).note
            return self._update_related(edit, note, 0)

        note = self._vault.edit(plan, f"Create {self._path}")
        self._created = PropertyReader(note.properties).text("created_at")

    def write_section_0(self, analysis: models.QueryAnalysis) -> None:
        """Add the analysis of the query, under the query itself. It is written once."""
        self._record(QUERY, None, as_record(models.QueryAnalysis, analysis))

    def write_section_1(self, result: models.ReflectionResult) -> None:
        """Record the decision to proceed or to ask the user. It is written once."""
        self._record(REFLECTION, None, as_record(models.ReflectionResult, result))

    def write_section_2(self, context: models.GatheredContext) -> None:
        """Record the context that was gathered for the query. It is written once."""
        self._record(GATHERED, None, as_record(models.GatheredContext, context))

    def write_section_3(self, plan: models.TaskPlan, attempt: int | None = None) -> None:
        """Record a plan. A further one is added as the next attempt, or as `attempt`."""
        self._record(PLAN, attempt, as_record(models.TaskPlan, plan))

    def append_section_4(self, result: models.ToolExecutionResult) -> list[str]:
        """Record one iteration of tool calls. Return the block ids of its claims, to cite."""
        result = as_record(models.ToolExecutionResult, result)
        ids: list[str] = []

        def markdown(loaded: Document) -> str:
            if claims := result.claims_extracted:
                known = loaded.text
                if is_plain(loaded.note):
                    known += f"\n{LAST_IDS}: {loaded.beside(METADATA_FILE).get(LAST_IDS)}"
                ids[:] = islice(given.block_ids(self._path, "claim", known), len(claims))
            written = iteration_form(self._sources, ids).write(result)
            return f"### Iteration {result.iteration}\n{written}"

        with giving_ids(self._vault.store) as given:
            self._add(EXECUTION, None, markdown)
        return ids

    def write_section_5(self, result: models.SynthesisResult, attempt: int | None = None) -> None:
        """Record the response. A further one is added as the next attempt, or as `attempt`."""
        self._record(SYNTHESIS, attempt, as_record(models.SynthesisResult, result))

    def write_section_6(self, result: models.ValidationResult, attempt: int | None = None) -> None:
        """Record the validation. A further one is added as the next attempt, or as `attempt`."""
        self._record(VALIDATION, attempt, as_record(models.ValidationResult, result))

    def finalize(
        self, topic: str | None = None, intent: str | None = None, quality: float | None = None
    ) -> None:
        """Mark the turn completed, and label it. A label left as None keeps its value.

        `topic` is dotted, such as `commerce.laptop`, and `quality` runs from 0 to 1.
        """
        labels = label_properties(models.Labels(topic=topic, intent=intent, quality=quality))
        values = {"status": "completed", **labels}
        self._write(lambda edit, loaded: edit.set_properties(loaded, values))

    def read_section(self, n: int, attempt: int | None = None) -> str:
        """Return the Markdown of section `n` (0 to 6) with its heading, or "" if it is absent.

        `attempt` is the latest by default.
        """
        loaded = self._document(must_be_here=True)
        if loaded and (section := _find_phase(loaded.note, n, attempt)):
            return loaded.text[section.heading.start : section.end].strip()
        return ""

    def get_sections(self, *ns: int) -> str:
        """Return the Markdown of these sections, each at its latest attempt, as one text."""
        return paragraphs(*map(self.read_section, ns))

    def get_full_context(self) -> str:
        """Return the text of the whole note; empty before `create`."""
        loaded = self._document(must_be_here=True)
        return loaded.text if loaded else ""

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
        """Return the record in section `n` (0 to 6), with any corrections that a person made.

        An absent section gives None, and section 4 gives a list of iterations. `attempt` is the
        latest by default. An edit that is not understood raises `DocumentIOError`, with its line.
        """
        loaded = self._existing()
        return read_phase(loaded, _find_phase(loaded.note, n, attempt), n)

    def _document(self, *, must_be_here: bool = False) -> Document | None:
        loaded = self._same_turn(self._folder.document(CONTEXT_FILE, TURN))
        if must_be_here and self._may_be_astray and not self.turn_dir.is_dir():
            raise MissingDocumentError(
                f"there is no turn at {self.turn_dir}; give `vault=` with a path from its root"
            )
        return loaded

    def _existing(self) -> Document:
        return self._document(must_be_here=True) or self._folder.existing(CONTEXT_FILE, TURN)

    def _same_turn(self, loaded: Document | None) -> Document | None:
        if loaded is None:
            if self._created:
                raise MissingDocumentError(
                    f"{self._path} does not exist: the turn was deleted or moved; create another"
                )
            return None
        created = PropertyReader(loaded.note.properties).text("created_at")
        known = self._created = self._created or created
        # Obsidian's editor may drop the offset of a time, and a person may restate it.
        is_respelt = created and known and created[:19] != known[:19]
        if is_respelt and parse_time(created) != parse_time(known):
            raise ConflictError(
                f"{self._path} is another turn now, made at {created} and not {known}; "
                "open it anew, or create another"
            )
        return loaded

    def _first_properties(self, query: str, number: int, owner: dict[str, Any]) -> dict[str, Any]:
        folder, store, links = self._folder, self._vault.store, LinkFormatter(self._vault.root)
        properties: dict[str, object] = {
            "id": f"{turn_name(number)}_context",
            TYPE_PROPERTY: TURN.name,
            **owner,
            "created_at": folder.now(),
            "status": "in_progress",
        }
        # An alias becomes a link's label, which these characters would end.
        if alias := one_line(re.sub(r"[\[\]|#^`\x00-\x1f]", " ", query[:2000]), 80):
            properties["aliases"] = [alias]
        for earlier in Numbering(store, folder.parent).newest_first((folder.number or 1) - 1):
            if store.exists(previous := folder.sibling(earlier).context):
                properties["previous"] = links.wikilink(previous, turn_name(earlier))
                break
        if store.exists(folder.file(RESEARCH_FILE)):
            properties["research"] = links.wikilink(folder.file(RESEARCH_FILE))
        return properties

    def _record(self, phase: int, attempt: int | None, record: Record) -> None:
        def markdown(loaded: Document) -> str:
            return form_of(phase, loaded.text, loaded.note, self._sources).write(record)

        self._add(phase, attempt, markdown)

    def _add(self, phase: int, attempt: int | None, markdown: Callable[[Document], str]) -> None:
        def draft(edit: Edit, loaded: Document) -> Document:
            place, text = _place_for(loaded, phase, attempt), markdown(loaded)
            if isinstance(place, int):
                text = paragraphs(heading_line(TURN.sections[phase], place), text)
            elif phase == QUERY or place.end < len(loaded.text):
                splice = add_to_section(loaded.text, place.heading.end, place.end, text)
                return edit.splice(loaded, [splice])
            return edit.append(loaded, text + "\n")

        self._write(draft)

    def _write(self, draft: Callable[[Edit, Document], Document]) -> None:
        def plan(edit: Edit) -> None:
            found = self._same_turn(edit.open_optional(self._path, TURN))
            loaded = found or edit.open(self._path, TURN)
            self._update_related(edit, draft(edit, loaded).note, len(loaded.note.links))

        self._vault.edit(plan, f"Write {self._path}")

    def _update_related(self, edit: Edit, note: Note, links_before: int) -> Note:
        """Update `metadata.json`, keeping other programs' keys, and the research that is cited."""
        export = self._folder.file(METADATA_FILE)
        old = read_export(edit.store, export)
        new = old | metadata_values(read_metadata(self._folder, note.properties))
        # A note in the plain layout is only appended to, so its export keeps the last id.
        if is_plain(note) and (claims := last_given(self._path).get("claim")):
            new[LAST_IDS] = format_id("claim", claims)
        new.setdefault("embedding_id", None)
        if new != old:
            edit.export(export, new)
        if len(note.links) != links_before:
            add_backlinks(edit, self._path, note.links)
        return note


def read_metadata(folder: TurnFolder, properties: dict[str, Any]) -> models.TurnMetadata:
    if is_plain(Note(0, 0, properties)):
        exported = read_export(folder.vault.store, folder.file(METADATA_FILE))
        own = {key.lower(): value for key, value in properties.items()}
        properties = {"created_at": exported.get("timestamp"), **exported, **own}
    values, parts = PropertyReader(properties), folder.path.split("/")
    return models.TurnMetadata(
        turn_number=folder.number or int(values.number("turn_number") or 0),
        session_id=(len(parts) > 3 and user_id_of(parts[-3])) or values.text("session_id") or "",
        timestamp=values.time("created_at"),
        topic=values.text("topic"),
        intent=values.text("intent"),
        quality=values.number("quality", 0, 1),
        status=values.text("status"),
        turn_dir=folder.path,
    )


def metadata_values(metadata: models.TurnMetadata) -> dict[str, Any]:
    return {**dict(metadata), "timestamp": metadata.timestamp and format_time(metadata.timestamp)}


def _find_phase(note: Note, phase: int, attempt: int | None = None) -> Section | None:
    """The latest attempt, unless one is named."""
    if phase not in range(len(TURN.sections)):
        raise VaultError(f"there is no section {phase!r}; a turn has sections 0 to 6")
    found = (s for s in reversed(phases(note)) if s.rank == phase and attempt in (None, s.attempt))
    return next(found, None)


def _place_for(loaded: Document, phase: int, attempt: int | None) -> Section | int:
    """The section that `phase` adds to, or the attempt that it opens, if it may be written now."""
    loaded.require_writable()
    sections, spec = phases(loaded.note), TURN.sections[phase]
    if not sections:
        first = heading_line(TURN.sections[QUERY])
        raise loaded.error(1, f'no section of a turn is left; put "{first}" back')
    last, earlier = sections[-1], [section for section in sections if section.rank == phase]
    latest = max(earlier, key=lambda section: section.attempt, default=None)
    following = latest.attempt + 1 if latest else 1

    def require_in_order(way_out: str = "") -> None:
        if last.rank > phase:
            problem = f'"{spec.heading}" cannot follow "{last.heading.text}"'
            reason = f"phases may be skipped but not reordered{way_out}"
            raise loaded.error(last.heading.line, f"{problem}: {reason}")

    if phase == QUERY:
        section = loaded.section(spec.heading)
        if Body(loaded.body(section)).has("Resolved"):
            raise loaded.error(section.heading.line, "section 0 is enriched only once")
        require_in_order()
        return last
    if phase == EXECUTION:
        require_in_order("; write a new plan first")
        return last if last.rank == phase else max(following, last.attempt)
    if latest and not spec.attempts:
        raise loaded.error(latest.heading.line, f'"{spec.heading}" is written only once')
    attempt = following if attempt is None else checked_number(attempt, "an attempt")
    if latest and attempt < following:
        raise loaded.error(
            latest.heading.line,
            f'"{spec.heading}" is at attempt {latest.attempt}, and the note is append-only; '
            f"leave `attempt` out, or give {following}",
        )
    if attempt == 1:
        require_in_order("; give attempt=2 to start a new round" if spec.attempts else "")
    return attempt
