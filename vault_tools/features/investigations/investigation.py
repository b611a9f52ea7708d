"""The public face of an investigation. Every call reads the note afresh, as people edit it too."""

import datetime
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

from vault_tools.core.clock import Clock, format_time
from vault_tools.core.errors import VaultError
from vault_tools.core.paths import PathLike
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.documents.document import Document, Loaded
from vault_tools.features.investigations import (
    arguments,
    briefs,
    captures,
    checkpoints,
    conflicts,
    gates,
    location,
    questions,
    recording,
    vocabulary,
)
from vault_tools.features.investigations.doc_types import DEFAULT_LEAD, STATE, SYNTHESIS
from vault_tools.features.investigations.models import (
    InvestigationState,
    RecordedClaim,
    SourceClaim,
    SourceReceipt,
)
from vault_tools.features.investigations.report import Report
from vault_tools.features.investigations.revision import Revision
from vault_tools.features.investigations.settings import InvestigationSettings
from vault_tools.features.investigations.sheet import Sheet
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.escaping import escape_inline
from vault_tools.storage.changes import Change
from vault_tools.vault.vault import as_vault

T = TypeVar("T")


class Investigation:
    """One `research-state.md`, as seen by one agent. Without an agent, that is the lead.

    `path` is the note, its folder, or its name under `investigations/` in `vault`.
    """

    def __init__(
        self,
        path: PathLike,
        agent: str | None = None,
        *,
        vault: PathLike | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.agent = None if agent is None else arguments.line("agent", agent)
        self.vault, self._path = location.locate(path, vault, clock)
        self.path: Path = self.vault.root / self._path
        self._document = Document(self.vault.store, self._path, STATE)

    @classmethod
    def create(
        cls,
        vault_root: PathLike,
        topic: str,
        agent: str | None = None,
        *,
        clock: Clock | None = None,
    ) -> Self:
        """The creator becomes the lead. An existing investigation is never overwritten."""
        vault = as_vault(vault_root, clock)
        lead = DEFAULT_LEAD if agent is None else arguments.line("agent", agent)
        path = location.create_state(vault, arguments.line("topic", topic), lead)
        return cls(path, agent, vault=vault)

    @classmethod
    def all(cls, vault_root: PathLike) -> list[Self]:
        """Those under `investigations/`, by name."""
        vault = as_vault(vault_root)
        return [cls(name, vault=vault) for name in location.investigation_names(vault)]

    def state(self) -> InvestigationState:
        return self._sheet().state

    def claims(self, question: str) -> list[RecordedClaim]:
        return self._sheet().question(question).claims

    def read_question(self, question: str) -> str:
        """That question's Markdown alone, with its sources and conflicts."""
        sheet = self._sheet()
        return briefs.question_text(sheet, sheet.question(question))

    def add_question(
        self,
        text: str,
        owner: str | None = None,
        perspectives: Iterable[str] = (),
        primary_tool: str | None = None,
        fallback_tool: str | None = None,
    ) -> str:
        """Gives the id, such as `SQ-1`. A sub-agent's question is its own."""
        text = arguments.line("question", text)
        fields = questions.plan_fields(owner, perspectives, primary_tool, fallback_tool)
        return self._revise(lambda revision: questions.add_question(revision, text, fields))

    def update_question(
        self,
        question: str,
        *,
        owner: str | None = None,
        perspectives: Iterable[str] | None = None,
        primary_tool: str | None = None,
        fallback_tool: str | None = None,
    ) -> None:
        """Replaces the values that are given. Only the lead changes the owner."""
        fields = questions.plan_fields(owner, perspectives, primary_tool, fallback_tool)
        self._revise(lambda revision: questions.update_question(revision, question, fields))

    def set_status(self, question: str, status: str, searches: Iterable[str] = ()) -> None:
        """Pending, Investigating, Confirmed, or Insufficient with the searches tried."""
        status, tried = vocabulary.STATUS.require(status), arguments.lines("search", searches)
        self._revise(lambda revision: questions.set_status(revision, question, status, tried))

    def add_gap(self, text: str, question: str | None = None) -> None:
        text = arguments.prose("gap", text)
        self._revise(lambda revision: questions.add_gap(revision, text, question))

    def record_source(
        self,
        question: str | Iterable[str],
        url: str,
        date: datetime.date | str | None,
        tier: int,
        claims: Iterable[SourceClaim | Mapping[str, Any]],
        *,
        page: PathLike | None = None,
    ) -> SourceReceipt:
        """`page` names the captured page; by default the page cache is searched for `url`."""
        asked = arguments.lines("question", question)
        reading = recording.checked_reading(url, date, tier, claims, self._settings)
        vault = self.vault
        found = captures.named_capture(vault, page) if page else captures.find_capture(vault, url)
        if found:
            link = LinkFormatter(vault.root).dual_link(self._path, found, "captured page")
            reading = reading._replace(page=found, page_link=link)
        return self._revise(lambda revision: recording.record_source(revision, asked, reading))

    def set_confidence(self, claim: str, confidence: str) -> None:
        level = vocabulary.CONFIDENCE.require(confidence)
        self._revise(lambda revision: recording.set_confidence(revision, claim, level))

    def record_conflict(self, claim_a: str, claim_b: str, description: str | None = None) -> str:
        """Gives the conflict's id. A sub-agent must own the question of one of the claims."""
        text = arguments.prose("description", description) if description else None
        return self._revise(lambda r: conflicts.record_conflict(r, claim_a, claim_b, text))

    def resolve_conflict(self, conflict: str, resolution: str, prefer: str | None = None) -> None:
        """With `prefer`, the other claim is overruled, and counts as evidence no longer."""
        text = arguments.prose("resolution", resolution)
        self._revise(lambda revision: conflicts.resolve_conflict(revision, conflict, text, prefer))

    def checkpoint(self, summary: str) -> None:
        text = escape_inline(arguments.prose("summary", summary))
        self._revise(lambda revision: revision.log("Checkpoint", text))

    def checkpoint_due(
        self, tokens: int | None = None, limit: int | None = None, *, question: str | None = None
    ) -> str | None:
        """`tokens`, `contradiction`, `phase`, `sources`, `question-switch`, or None.

        `tokens` of `limit` are in the agent's context, and `question` is the one it turns to next.
        """
        sheet, settings = self._sheet(), self._settings
        upcoming = None if question is None else sheet.question(question).id
        if checkpoints.near_limit(tokens, limit, settings):
            return "tokens"
        return checkpoints.trigger(sheet.state, self.agent or sheet.state.lead, upcoming, settings)

    def resume(self) -> str:
        """For a fresh agent: the phase, open questions, conflicts and last checkpoint."""
        state = self.state()
        unmet = gates.unmet(state, self._settings)
        return briefs.resume_text(state, self.agent or state.lead, self._path, unmet)

    def brief(self, agent: str) -> str:
        """A sub-agent's instructions."""
        agent = arguments.line("agent", agent)
        return briefs.brief_text(self.state(), agent, self._path, self._settings)

    def gate(self) -> list[str]:
        """What is still needed before the next phase."""
        return gates.unmet(self.state(), self._settings)

    def advance(self, override: str | None = None) -> str:
        """Gives the new phase. `override` is the reason for passing an unmet gate."""
        reason = None if override is None else arguments.prose("reason", override)
        return self._revise(lambda revision: gates.advance(revision, self._settings, reason))

    def report(self) -> Path:
        """Writes the synthesis note. Before the last phase, it is marked as a draft."""
        written: list[Change] = []

        def write(revision: Revision) -> None:
            revision.require_lead("write the report")
            written[:] = [Report(self.vault, self._path, revision.sheet).change()]
            if written[0].expected is None:
                revision.log("Report", LinkFormatter(self.vault.root).wikilink(written[0].path))
            if revision.state.phase == SYNTHESIS:
                revision.properties["status"] = "complete"

        self._revise(write, written)
        return self.vault.root / written[0].path

    @property
    def _settings(self) -> InvestigationSettings:
        return self.vault.settings.table("investigations", InvestigationSettings)

    def _load(self) -> Loaded:
        loaded = self._document.load()
        loaded.require_writable()
        if loaded.note.properties.get(TYPE_PROPERTY) != STATE.name:
            raise VaultError(f'{self._path} is no investigation: it lacks "doc_type: {STATE.name}"')
        for section in STATE.sections:
            loaded.section(section.heading)
        return loaded

    def _sheet(self) -> Sheet:
        loaded = self._load()
        return Sheet(loaded.text, loaded.note)

    def _revise(self, change: Callable[[Revision], T], also: Iterable[Change] = ()) -> T:
        def plan() -> tuple[list[Change], T]:
            revision = Revision(self._load(), self.agent, format_time(self.vault.clock()))
            result = change(revision)
            own = self._document.replacing(revision.loaded, revision.text()).change
            return [own, *also], result

        return self.vault.store.transact_returning(plan)
