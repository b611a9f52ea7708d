"""Reads and changes an investigation. Every call reads the note afresh, as people edit it too."""

import datetime
import os
import re
from collections.abc import Callable, Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import Any, Self, TypeVar

from vault_tools.core.clock import Clock, format_time
from vault_tools.core.errors import ConflictError, DocumentIOError, NotFoundError, VaultError, warn
from vault_tools.core.paths import PathLike, fold, inside_path, is_note, portable_name
from vault_tools.core.wording import choose_from
from vault_tools.documents.doctype import TYPE_PROPERTY, declared_type
from vault_tools.documents.document import Document, MissingDocumentError, paragraphs
from vault_tools.documents.edit import Edit
from vault_tools.documents.ids import giving_ids
from vault_tools.features.investigations import arguments, models, reports, state_note
from vault_tools.features.investigations.revision import Revision
from vault_tools.features.investigations.vocabulary import (
    CONFIDENCE,
    DEFAULT_LEAD,
    FOLDER,
    PLANNING,
    STATE,
    STATE_FILE,
    STATUS,
    SYNTHESIS,
    same_words,
)
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.escaping import escape_inline
from vault_tools.markdown.property_edits import format_properties
from vault_tools.markdown.property_values import PropertyReader, protect_text
from vault_tools.vault.settings import marked_root
from vault_tools.vault.vault import Vault, as_vault

T = TypeVar("T")


class Investigation:
    """Research that several agents and people share, kept in one `research-state.md`.

    `path` is the note, its folder, or its name under `investigations/` in `vault`. `agent` is who
    acts, by default the lead; any other agent may write only to its own questions. Questions are
    named by id, such as `SQ-1`, and claims and conflicts by block id, such as `claim-001`.
    """

    def __init__(
        self,
        path: PathLike,
        agent: str | None = None,
        *,
        vault: PathLike | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.agent = None if agent is None else arguments.as_line("agent", agent)
        self.vault, self._path = _locate(path, vault, clock)
        self.path: Path = self.vault.root / self._path

    @classmethod
    def create(
        cls,
        vault_root: PathLike,
        topic: str,
        agent: str | None = None,
        *,
        clock: Clock | None = None,
    ) -> Self:
        """Start an investigation of `topic`, with `agent` as its lead, and return it.

        Raise `ConflictError` if there is one on this topic already.
        """
        vault = as_vault(vault_root, clock)
        lead = DEFAULT_LEAD if agent is None else arguments.as_line("agent", agent)
        topic = arguments.as_line("topic", topic)
        properties = {
            TYPE_PROPERTY: STATE.name,
            "topic": protect_text(topic),
            "phase": PLANNING,
            "status": "active",
            "lead": protect_text(lead),
            "created_at": format_time(vault.clock()),
        }
        headings = (f"## {section.heading}" for section in STATE.sections)
        body = paragraphs(f"# Investigation: {state_note.format_heading(topic)}", *headings)

        def plan(edit: Edit) -> str:
            path = _free_path(edit, topic)
            ids.inherit(path, ("question", "claim", "source", "conflict"))
            return edit.create(path, f"{format_properties(properties)}\n{body}\n", STATE).path

        with giving_ids(vault.store) as ids:
            return cls(vault.edit(plan, "create investigation"), agent, vault=vault)

    @classmethod
    def all(cls, vault_root: PathLike) -> list[Self]:
        """Return the investigations under `investigations/`, sorted by name."""
        vault = as_vault(vault_root)
        return [cls(name, vault=vault) for name in _names(vault)]

    def state(self) -> models.InvestigationState:
        """Return all that the note says now: phase, questions, claims, sources and conflicts.

        What cannot be read is None or absent, and is named in `problems` and in a warning.
        """
        return self._partial().state

    def claims(self, question: str) -> list[models.RecordedClaim]:
        """Return the claims recorded for one question."""
        return self._understood(question)[1].claims

    def read_question(self, question: str) -> str:
        """Return the Markdown of one question, with its sources and conflicts."""
        return reports.question_text(*self._understood(question))

    def add_question(
        self,
        text: str,
        owner: str | None = None,
        perspectives: Iterable[str] = (),
        primary_tool: str | None = None,
        fallback_tool: str | None = None,
    ) -> str:
        """Add a sub-question to the plan. Return its id, such as `SQ-1`.

        `owner` is the agent that may write to it; a sub-agent's question is its own. `perspectives`
        are the angles to see it from, and the tools are what to search with.
        """
        text = arguments.as_line("question", text)
        plan = arguments.as_plan(owner, perspectives, primary_tool, fallback_tool)
        return self._revise("add question", lambda r: r.add_question(text, plan))

    def update_question(
        self,
        question: str,
        *,
        owner: str | None = None,
        perspectives: Iterable[str] | None = None,
        primary_tool: str | None = None,
        fallback_tool: str | None = None,
    ) -> None:
        """Replace those of a question's values that are given. Only the lead changes the owner."""
        plan = arguments.as_plan(owner, perspectives, primary_tool, fallback_tool)
        self._revise("update question", lambda r: r.update_question(question, plan))

    def set_status(self, question: str, status: str, searches: Iterable[str] = ()) -> None:
        """Set a question to Pending, Investigating, Confirmed or Insufficient.

        Insufficient needs `searches`, the searches that were tried.
        """
        status, tried = STATUS.require(status), arguments.as_lines("search", searches)
        self._revise("set status", lambda r: r.set_status(question, status, tried))

    def add_gap(self, text: str, question: str | None = None) -> None:
        """Record something that is not known, in general or about one question."""
        text = arguments.as_prose("gap", text)
        self._revise("add gap", lambda r: r.add_gap(text, question))

    def record_source(
        self,
        question: str | Iterable[str],
        url: str,
        date: datetime.date | str | None,
        tier: int,
        claims: Iterable[models.SourceClaim | Mapping[str, Any]],
        *,
        page: PathLike | None = None,
    ) -> models.SourceReceipt:
        """Record a source and the claims taken from it, for one question or several.

        `date` is when it was published. `tier` is 1 (primary), 2 (authoritative) or 3 (community).
        `page` names its captured page; by default the page cache is searched for `url`. The receipt
        has the ids of the source and claims.
        """
        asked = arguments.as_lines("question", question)
        reading = arguments.as_source(url, date, tier, claims, self._settings)
        reading = reading._replace(page=arguments.find_capture(self.vault, url, page))
        return self._revise("record source", lambda r: r.record_source(asked, reading))

    def set_confidence(self, claim: str, confidence: str) -> None:
        """Set a claim's confidence to H, M, L, U (uncertain) or I (insufficient)."""
        level = CONFIDENCE.require(confidence)
        self._revise("set confidence", lambda r: r.set_confidence(claim, level))

    def record_conflict(self, claim_a: str, claim_b: str, description: str | None = None) -> str:
        """Record that two claims disagree. Return the conflict's id.

        A sub-agent must own the question of one of the claims.
        """
        text = arguments.as_prose("description", description) if description else None
        return self._revise("record conflict", lambda r: r.record_conflict(claim_a, claim_b, text))

    def resolve_conflict(self, conflict: str, resolution: str, prefer: str | None = None) -> None:
        """Close a conflict, with `resolution` as the reason.

        `prefer` is the claim that stands. The other then counts as evidence no longer.
        """
        text = arguments.as_prose("resolution", resolution)
        self._revise("resolve conflict", lambda r: r.resolve_conflict(conflict, text, prefer))

    def checkpoint(self, summary: str) -> None:
        """Record where the work stands, for `resume` to show."""
        text = escape_inline(arguments.as_prose("summary", summary))
        self._revise("checkpoint", lambda r: r.log("Checkpoint", text))

    def checkpoint_due(
        self, tokens: int | None = None, limit: int | None = None, *, question: str | None = None
    ) -> str | None:
        """Return why this agent should write a checkpoint now, or None.

        The reason is `tokens`, `contradiction`, `phase`, `sources` or `question-switch`. `tokens`
        of `limit` are in the agent's context, and `question` is the one it turns to next.
        """
        note, settings = self._partial(), self._settings
        upcoming = None if question is None else note.question(question).id
        if tokens is not None or limit is not None:
            if not isinstance(tokens, int) or not isinstance(limit, int) or tokens < 0 or limit < 1:
                raise VaultError(
                    "give both the tokens used and the limit, as whole numbers, or neither"
                )
            if tokens >= limit * settings.checkpoint_token_share:
                return "tokens"
        agent = self.agent or note.state.lead
        return models.checkpoint_trigger(note.state, agent, upcoming, settings)

    def resume(self) -> str:
        """Return a brief for a fresh agent: phase, open questions, conflicts, last checkpoint."""
        state = self._note().state
        needed = models.unmet(state, self._settings)
        return reports.resume_text(state, self.agent or state.lead, self._path, needed)

    def brief(self, agent: str) -> str:
        """Return instructions for a sub-agent: its questions, and how to record what it finds."""
        agent = arguments.as_line("agent", agent)
        state = self._note().state
        try:
            return reports.brief_text(state, agent, self._path, self._settings)
        except NotFoundError:
            self._refuse(state.problems)  # One of them may be why it owns nothing.
            raise

    def gate(self) -> list[str]:
        """Return what is still needed before the next phase; empty if nothing is."""
        return models.unmet(self._note().state, self._settings)

    def advance(self, override: str | None = None) -> str:
        """Go to the next phase, and return its name. Only the lead may.

        It is refused while `gate` lists anything, unless `override` gives a reason, which is
        logged.
        """
        reason = None if override is None else arguments.as_prose("reason", override)
        return self._revise("advance phase", lambda r: r.advance(self._settings, reason))

    def report(self) -> Path:
        """Write the findings as a cited note, and return its path. Only the lead may.

        Before the last phase it is marked as a draft. A report that a person edited is kept, and
        the new one gets another name.
        """

        def write(revision: Revision) -> str:
            revision.require_lead("write the report")
            self._refuse(revision.state.problems)
            synthesis = reports.Synthesis(self.vault, self._path, revision.note)
            path, is_new = synthesis.draft(revision.edit)
            if is_new:
                revision.log("Report", LinkFormatter(self.vault.root).wikilink(path))
            if revision.state.phase == SYNTHESIS:
                revision.properties["status"] = "complete"
            return path

        return self.vault.root / self._revise("write report", write)

    @property
    def _settings(self) -> models.InvestigationSettings:
        return self.vault.settings.table("investigations", models.InvestigationSettings)

    def _whole(self, loaded: Document | None) -> Document:
        if loaded is None:
            raise MissingDocumentError(f"{self._path} does not exist; create it first")
        loaded.require_writable()
        if declared_type(loaded.note.properties) != STATE.name:
            raise VaultError(f'{self._path} is no investigation: it lacks "doc_type: {STATE.name}"')
        for section in STATE.sections:
            loaded.section(section.heading)
        return loaded

    def _note(self) -> state_note.StateNote:
        loaded = self._whole(self.vault.document(self._path, STATE))
        return state_note.StateNote(loaded.text, loaded.note)

    def _partial(self) -> state_note.StateNote:
        note = self._note()
        for problem in note.state.problems[:1]:
            warn(self._complaint(problem))
        return note

    def _understood(self, typed: str) -> tuple[state_note.StateNote, models.SubQuestion]:
        note = self._note()
        if [name for name in state_note.typed_question_ids(typed) if name not in note.places]:
            self._refuse(note.state.problems)  # One of them may be why it is absent.
        question = note.question(typed)
        self._refuse(note.problems_of(question))
        return note, question

    def _refuse(self, problems: list[models.StateProblem]) -> None:
        if problems:
            raise DocumentIOError(self._complaint(problems[0]))

    def _complaint(self, at: models.StateProblem) -> str:
        return f"{self._path}:{at.line}: cannot be read: {at.message} (line {at.line})"

    def _revise(self, label: str, change: Callable[[Revision], T]) -> T:
        def plan(edit: Edit) -> T:
            loaded = self._whole(edit.open(self._path, STATE))
            revision = Revision(edit, loaded, ids, self.agent, format_time(self.vault.clock()))
            result = change(revision)
            revision.draft()
            return result

        with giving_ids(self.vault.store) as ids:
            return self.vault.edit(plan, label)


# Where an investigation lives.


def _locate(path: PathLike, root: PathLike | None, clock: Clock | None) -> tuple[Vault, str]:
    """From the note, its folder or its name. Without a root, the path itself gives the vault."""
    if not isinstance(path, str | os.PathLike):
        raise VaultError(f"the investigation is {path!r:.60}; give its name or path")
    if root is None and (os.path.isabs(path) or os.path.exists(path)):
        path = full = Path(os.path.abspath(path))
        folder = full.parent if is_note(full.name) else full
        usual = folder.parents[1] if folder.parent.name == FOLDER else None
        root = marked_root(folder) or usual or folder
    vault = as_vault(root, clock)
    given = inside_path(vault.root, path)
    for candidate in (given, f"{given}/{STATE_FILE}", f"{FOLDER}/{given}/{STATE_FILE}"):
        if is_note(candidate) and vault.store.file(candidate).is_file():
            return vault, candidate
    names = _names(vault)
    way_out = choose_from(given, names) if names else "create it first"
    raise NotFoundError(f'there is no investigation "{given}" in {vault.root}; {way_out}')


def _names(vault: Vault) -> list[str]:
    names = (name for name in vault.store.names_in(FOLDER) if not name.startswith("."))
    return sorted(name for name in names if vault.store.exists(f"{FOLDER}/{name}/{STATE_FILE}"))


def _free_path(edit: Edit, topic: str) -> str:
    words = re.sub(r"[\s!-,./:-@\[-^`{-~]+", " ", fold(topic).replace("'", ""))
    slug = re.sub(r"[ -]+", "-", portable_name(words, 60)).strip("-") or "Untitled"
    taken = {fold(name): name for name in edit.store.names_in(FOLDER)}
    for number in count(1):
        name = fold(slug if number == 1 else f"{slug}-{number}")
        path = f"{FOLDER}/{taken.get(name, name)}/{STATE_FILE}"
        if name not in taken:
            break
        other = edit.open_optional(path, STATE)
        theirs = PropertyReader(other.note.properties).text("topic") if other else None
        if theirs and same_words(theirs) == same_words(topic):
            raise ConflictError(f"{path} is about this topic already; open it, or reword the topic")
    return path
