"""Asks a knowledge source, and keeps the cited answer in the vault."""

import os
from contextlib import nullcontext
from pathlib import Path

from vault_tools.core.clock import Clock
from vault_tools.core.errors import VaultError, warn
from vault_tools.core.limits import MAX_QUERY_CHARS
from vault_tools.core.paths import PathLike
from vault_tools.core.validation import as_record
from vault_tools.core.wording import choose_from
from vault_tools.features.answers.committing import commit_session
from vault_tools.features.answers.consulting import consult
from vault_tools.features.answers.doc_types import SOURCES
from vault_tools.features.answers.drafting import draft_answer
from vault_tools.features.answers.error_query import render_error
from vault_tools.features.answers.filing import Filing
from vault_tools.features.answers.git import TRAILER, Repository
from vault_tools.features.answers.history import Request, chain_ending_at, find_precedent
from vault_tools.features.answers.models import AgentError, Answer, Trace
from vault_tools.features.answers.sameness import question_hash
from vault_tools.features.answers.settings import NOTEBOOKLM, AnswerSettings
from vault_tools.features.answers.shelf import Shelf, require_folder_name
from vault_tools.features.answers.tracing import latest_session, trace_session, trace_target
from vault_tools.features.answers.waiting import first_in_queue
from vault_tools.llm.endpoint import without_key
from vault_tools.vault.vault import as_vault


class Asker:
    """`session` is today's date unless given. Of `users/`, only the folder of `user` is read."""

    def __init__(
        self,
        vault_root: PathLike | None = None,
        answerer: str = "vault",
        *,
        session: str | None = None,
        user: str | None = None,
        notebook: str | None = None,
        clock: Clock | None = None,
    ) -> None:
        self._vault = as_vault(vault_root, clock)
        self._shelf = Shelf(self._vault, user)
        self._session = None if session is None else require_folder_name("session", session)
        self._notebook = notebook
        self._answerer = answerer
        known = self._vault.plugins.answerers
        if answerer not in known:
            self._vault.plugins.require_complete()
            raise VaultError(f'"{answerer}" is not an answerer; {choose_from(answerer, known)}')

    def ask(
        self,
        question: str | AgentError,
        *,
        goal: str | None = None,
        source: str | None = None,
        follow_up: Answer | PathLike | None = None,
        fresh: bool = False,
        commit: bool = False,
    ) -> Answer:
        """A question that was asked before gets the stored answer, unless it is `fresh`.

        `follow_up` is an earlier answer, or its note. `source` is error-bridge for an error and
        otherwise manual; callers that make up their own questions give auto-expansion.
        """
        settings = self._vault.settings.table("answers", AnswerSettings)
        request = self._request(question, goal, source, follow_up, settings)
        self._vault.require_folder()
        session = self._shelf.spelling_of(self._session or self._today())
        filing = Filing(self._shelf, session, request, settings.chain_turns)
        filing.require_writable()
        answer = self._answer(request, filing, settings, fresh)
        if commit:
            answer.commit = commit_session(self._shelf, answer)
        return answer

    def trailer(self) -> str:
        """The line for `git commit --trailer`: of the session given, or else of the latest."""
        return f"{TRAILER}: {self._traced_session()}"

    def trace(self, target: PathLike | None = None, *, repo: PathLike | None = None) -> Trace:
        """Joins research and commits. `target` is a session, a commit, or a file of `repo`."""
        repository = Repository(self._vault.root if repo is None else Path(os.path.realpath(repo)))
        if target is None:
            return trace_session(self._shelf, repository, self._traced_session())
        if not os.fspath(target).strip():
            raise VaultError("the name is empty; give a session, a commit or a file")
        return trace_target(self._shelf, repository, os.fspath(target))

    def _answer(
        self, request: Request, filing: Filing, settings: AnswerSettings, fresh: bool
    ) -> Answer:
        shelf, limits = self._shelf, settings.budget_of(request.answerer)
        turn = limits and first_in_queue(
            self._vault.store, request.answerer, request.source, limits.queue_timeout
        )
        if turn and not fresh:
            # A duplicate need not wait.
            view = self._vault.view()
            earlier = find_precedent(shelf, view, request, settings.similarity).duplicate
            if earlier and earlier.is_settled:
                return filing.reuse(view, earlier)
        with turn or nullcontext():
            before = self._vault.view()
            earlier, similar = find_precedent(shelf, before, request, settings.similarity)
            earlier = None if fresh else earlier
            if earlier and earlier.is_settled:
                return filing.reuse(before, earlier)
            asked_at = before.generation
            reply = consult(shelf, request, settings)
            if earlier and not (reply.found or reply.remote):
                return filing.reuse(before, earlier)
            after = self._vault.view()
            draft = draft_answer(shelf, asked_at, after, request, reply, similar)
            return filing.add(after, draft, reply.text, similar)

    def _request(
        self,
        asked: str | AgentError,
        goal: str | None,
        source: str | None,
        follow_up: Answer | PathLike | None,
        settings: AnswerSettings,
    ) -> Request:
        goal = _checked("goal", goal) if goal and str(goal).strip() else None
        error = None
        if isinstance(asked, str):
            question = query = _checked("question", asked)
        else:
            fields = as_record(AgentError, asked).model_dump()
            # Before the query is cut, which could leave half a key.
            error = as_record(AgentError, {name: _keyless(value) for name, value in fields.items()})
            question = error.message.strip()[: settings.max_query_chars]
            query = render_error(error, goal, settings.max_query_chars)
        source = source or ("error-bridge" if error else "manual")
        if source not in SOURCES:
            raise VaultError(f'"{source}" is not a source; {choose_from(source, SOURCES)}')
        chain = []
        if follow_up is not None:
            note = follow_up.note if isinstance(follow_up, Answer) else follow_up
            if not isinstance(note, str | os.PathLike):
                raise VaultError(f"follow_up is {note!r:.60}; give an earlier answer, or its note")
            view = self._vault.view()
            parent = view.locate(note).path
            chain = chain_ending_at(self._shelf, view, parent)
        notebook = self._notebook
        if not notebook and self._answerer == NOTEBOOKLM:
            notebook = os.environ.get("NOTEBOOKLM_NOTEBOOK") or settings.notebook
        return Request(
            question=question,
            query=query,
            digest=question_hash(error or question),
            is_error=error is not None,
            error_file=error.file if error else None,
            source=source,
            goal=goal,
            answerer=self._answerer,
            notebook=(notebook or "").strip() or None,
            chain=chain,
        )

    def _traced_session(self) -> str:
        session = self._session or latest_session(self._shelf)
        if session is None:
            warn("the vault has no research session yet, so today's date is used")
        return self._shelf.spelling_of(require_folder_name("session", session or self._today()))

    def _today(self) -> str:
        return self._vault.clock().date().isoformat()


def _checked(name: str, text: str) -> str:
    if not isinstance(text, str):
        raise VaultError(f"the {name} is {text!r:.60}; give text")
    if not text.strip():
        raise VaultError(f"the {name} is empty; say what you want to know")
    if len(text) > MAX_QUERY_CHARS:
        raise VaultError(
            f"the {name} has {len(text):,} characters, over the limit of {MAX_QUERY_CHARS:,}; "
            "shorten it"
        )
    return without_key(text.strip())


def _keyless(value: object) -> object:
    if isinstance(value, list):
        return [*map(_keyless, value)]
    return without_key(value) if isinstance(value, str) else value
