"""Asks a knowledge source, and keeps the cited answer in the vault."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from vault_tools.core import redaction
from vault_tools.core.cancelling import stop_if_cancelled
from vault_tools.core.clock import Clock
from vault_tools.core.errors import DocumentIOError, PluginError, VaultError, warn
from vault_tools.core.limits import MAX_QUERY_CHARS
from vault_tools.core.paths import PathLike, portable_name, require_own_folder
from vault_tools.core.validation import as_record
from vault_tools.core.wording import choose_from, one_line
from vault_tools.documents.edit import Edit
from vault_tools.documents.ids import giving_ids
from vault_tools.features.answers import git, models, notes
from vault_tools.features.answers.agent_error import AgentError, render_error
from vault_tools.features.answers.answerers import OUTDATED, Words, find_passages, telling_words
from vault_tools.features.answers.archive import (
    AnswerArchive,
    Request,
    answers_folder,
    require_folder_name,
)
from vault_tools.features.answers.budget import Budget, first_in_queue
from vault_tools.features.answers.plugin import ANSWER, SOURCES
from vault_tools.features.answers.prose import inert
from vault_tools.llm import without_key
from vault_tools.markdown.property_values import protect_text
from vault_tools.storage.files import digest_of
from vault_tools.vault.vault import as_vault

# Far past any real answer, and well within what one note can hold twice, escaped.
_MAX_REPLY_CHARS = 1_000_000
_NAME_CHARS = 60


class Asker:
    """Asks questions, and keeps each cited answer as a note under `answers/`.

    `answerer` is `vault`, which quotes the vault's best passages, `llm`, `notebooklm` (with
    `notebook`), or a plugin's. `session` groups answers, and is today's date by default. With
    `user`, that user's folder is read too and holds the answers; no other user's is read.
    With `redact`, well-known secrets in a question are replaced before it is asked or stored.
    """

    def __init__(
        self,
        vault_root: PathLike | None = None,
        answerer: str = "vault",
        *,
        session: str | None = None,
        user: str | None = None,
        notebook: str | None = None,
        clock: Clock | None = None,
        redact: bool = True,
    ) -> None:
        self._redact = redact
        self._vault = as_vault(vault_root, clock)
        scoped = self._vault.scope.user if self._vault.scope else None
        if scoped is not None and user not in (None, scoped):
            raise VaultError(f'this vault is open for "{scoped}" only; leave the user out')
        self._user = scoped if user is None else user
        if self._user is not None:
            require_own_folder(self._vault.root, self._user, writing=False)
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
        follow_up: models.Answer | PathLike | None = None,
        fresh: bool = False,
        commit: bool = False,
    ) -> models.Answer:
        """Answer a question or an `AgentError`, keep the answer as a note, and return it.

        A question that was asked before gets the stored answer, unless `fresh`. `goal` is what you
        are trying to do. `follow_up` is an earlier answer, or its note. `source` picks the budget:
        error-bridge for an error, otherwise manual, or auto-expansion for a question that a program
        made up. `commit` commits the session's notes to git.
        """
        request = self._request(question, goal, source)
        parent = follow_up.note if isinstance(follow_up, models.Answer) else follow_up
        if not isinstance(parent, str | os.PathLike | None):
            raise VaultError(f"follow_up is {parent!r:.60}; give an earlier answer, or its note")
        archive = AnswerArchive(self._vault, self._user)
        if parent is not None:
            request = request._replace(chain=archive.chain_ending_at(parent))
        answer = _Inquiry(archive, self._session_or_today(self._session), request).answer(fresh)
        if commit:
            answer.commit = git.commit_session(archive, answer)
        return answer

    def trailer(self) -> str:
        """Return the line for `git commit --trailer` that ties a commit to a research session.

        The session is this asker's if it was given one, and otherwise the latest.
        """
        return f"{git.TRAILER}: {self._traced_session()}"

    def trace(
        self, target: PathLike | None = None, *, repo: PathLike | None = None
    ) -> models.Trace:
        """Return a session's commits, or the research behind a commit or a file.

        `target` is a session, a commit or a file; by default the session that `trailer` names.
        `repo` is the git repository, by default the vault's.
        """
        root = self._vault.root if repo is None else Path(os.path.realpath(repo))
        repository, archive = git.Repository(root), AnswerArchive(self._vault, self._user)
        if target is None:
            return git.trace_session(archive, repository, self._traced_session(archive))
        if not os.fspath(target).strip():
            raise VaultError("the name is empty; give a session, a commit or a file")
        return git.trace_target(archive, repository, os.fspath(target))

    def _request(self, asked: str | AgentError, goal: str | None, source: str | None) -> Request:
        settings = self._vault.settings.table("answers", models.AnswerSettings)
        goal = self._hidden(_checked("goal", goal)) if goal and str(goal).strip() else None
        error = None
        if isinstance(asked, str):
            question = query = self._hidden(_checked("question", asked))
        else:
            fields = as_record(AgentError, asked).model_dump()
            # Before the query is cut, which could leave half a key.
            error = as_record(AgentError, {name: self._hidden(v) for name, v in fields.items()})
            question = error.message.strip()[: settings.max_query_chars]
            query = render_error(error, goal, settings.max_query_chars)
        source = source or ("error-bridge" if error else "manual")
        if source not in SOURCES:
            raise VaultError(f'"{source}" is not a source; {choose_from(source, SOURCES)}')
        notebook = self._notebook
        if not notebook and self._answerer == models.NOTEBOOKLM:
            notebook = os.environ.get("NOTEBOOKLM_NOTEBOOK") or settings.notebook
        notebook = (notebook or "").strip() or None
        return Request(question, query, error, source, goal, self._answerer, notebook, settings)

    def _hidden(self, value: Any) -> Any:
        """Text, or a list of texts, without secrets."""
        if not isinstance(value, str):
            return [*map(self._hidden, value)] if isinstance(value, list) else value
        return redaction.redact(without_key(value))[0] if self._redact else without_key(value)

    def _traced_session(self, archive: AnswerArchive | None = None) -> str:
        session = self._session or git.latest_session(
            archive or AnswerArchive(self._vault, self._user)
        )
        if session is None:
            warn("the vault has no research session yet, so today's date is used")
        return self._session_or_today(session and require_folder_name("session", session))

    def _session_or_today(self, session: str | None) -> str:
        """As its folder has it, since many file systems cannot tell `Firing` from `firing`."""
        name = session or self._vault.clock().date().isoformat()
        return self._vault.store.spelling_of(answers_folder(self._user), name)


class _Inquiry:
    """One question, from the look for a stored answer to the write of a new one."""

    def __init__(self, archive: AnswerArchive, session: str, request: Request) -> None:
        self._archive, self._session = archive, session
        self._request, self._settings = request, request.settings
        self._vault, self._folder = archive.vault, f"{archive.folder}/{session}"

    def answer(self, fresh: bool) -> models.Answer:
        self._require_writable()
        archive, request = self._archive, self._request
        limits = self._settings.budget_of(request.answerer)
        if limits is None:
            return self._reuse_or_ask(fresh, None)
        # A duplicate need not wait.
        if (earlier := self._precedent(fresh)[0]) and earlier.is_settled:
            return self._reuse(earlier)
        with first_in_queue(self._vault, request.answerer, request.source, limits.queue_timeout):
            archive.refresh()
            return self._reuse_or_ask(fresh, Budget(self._vault, request.answerer, limits))

    def _require_writable(self) -> None:
        """Refuse now if the answer could not be kept, so that no question is spent on it."""
        store = self._vault.store
        self._require_own_folder()
        store.real_path(f"{self._folder}/001 Question.md", writing=True)
        store.state_file("lock")
        for parent in (self._archive.folder, self._folder):
            if store.exists(parent) and not store.file(parent).is_dir():
                raise DocumentIOError(f"{parent} is a file, and answers go there; rename it")

    def _require_own_folder(self) -> None:
        if self._archive.user is not None:
            require_own_folder(self._vault.root, self._archive.user)

    def _precedent(self, fresh: bool) -> tuple[notes.StoredAnswer | None, str | None]:
        earlier, similar = self._archive.precedent(self._request)
        return None if fresh or (earlier and self._is_outdone(earlier)) else earlier, similar

    def _is_outdone(self, stored: notes.StoredAnswer) -> bool:
        """Whether an answer from the vault would now be given a passage that it never saw."""
        cited = {citation.path for citation in stored.citations if citation.path}
        passages = self._passages(self._settings.min_relevance) if cited else []
        ended = [p for p in passages if p.text.startswith(OUTDATED) and p.citation.path in cited]
        if ended and OUTDATED not in stored.answer:
            return True
        others = {passage.citation.path for passage in passages} - cited
        return any(path and self._archive.is_newer(path, stored.path) for path in others)

    def _passages(self, least: float) -> list[models.Passage]:
        request = self._request
        # The first and the last question give a follow-up its subject.
        context = [turn.text("question") for turn in (*request.chain[-1:], *request.chain[:1])]
        context += [request.goal or ""] if request.error else []
        return find_passages(self._archive, request, " ".join(context), least)

    def _reuse_or_ask(self, fresh: bool, budget: Budget | None) -> models.Answer:
        earlier, similar = self._precedent(fresh)
        if earlier and earlier.is_settled:
            return self._reuse(earlier)
        asked_at = self._archive.view.generation
        stop_if_cancelled()
        reply = budget.charged(self._request.source, self._call) if budget else self._call()
        if earlier and not (reply.found or reply.remote):
            return self._reuse(earlier)
        # Another answerer takes its time, and may cite a note that is new to the view.
        if self._request.answerer != "vault":
            self._archive.refresh()
        return self._keep(reply, asked_at, similar)

    def _call(self) -> models.Reply:
        archive, request, settings = self._archive, self._request, self._settings
        name = request.answerer
        answerer = archive.vault.plugins.answerers[name].load()
        own = [turn for turn in request.chain if request.has_answerer_of(turn.properties)]
        conversations = [turn.text("conversation_id") for turn in own]
        question = models.Question(
            text=request.query,
            history=tuple(notes.earlier_turns(request.chain, settings.chain_turns)),
            conversation_id=next(filter(None, reversed(conversations)), None),
            notebook=request.notebook,
            settings=archive.vault.settings,
            passages=self._passages,
        )
        try:
            returned = answerer(question)
        except VaultError:
            raise
        except Exception as error:
            raise PluginError(
                without_key(f'the answerer "{name}" failed: {error!r}; report it to its makers')
            ) from error
        if not isinstance(returned, models.Reply | dict):
            raise PluginError(f'the answerer "{name}" must return a Reply, not {returned!r:.60}')
        reply = as_record(models.Reply, returned)
        if len(reply.text) > _MAX_REPLY_CHARS:
            raise VaultError(
                f'the answer from "{name}" is over the limit of {_MAX_REPLY_CHARS:,} characters; '
                "ask a narrower question"
            )
        for citation in reply.citations:
            citation.excerpt = without_key(citation.excerpt)
        reply.text, reply.found = without_key(reply.text), reply.found and bool(reply.text.strip())
        return reply

    def _reuse(self, stored: notes.StoredAnswer) -> models.Answer:
        similar = next(iter(self._archive.linked_from(stored.path, "similar_to")), None)
        return self._file(lambda edit: stored, similar, reused=True)

    def _keep(self, reply: models.Reply, asked_at: int, similar: str | None) -> models.Answer:
        """Write a reply as a note. `asked_at` is the view's generation when it was asked for."""
        archive, request, store = self._archive, self._request, self._vault.store
        citations = reply.citations = [*self._existing(reply.citations)] if reply.found else []
        cited = dict.fromkeys(citation.path for citation in citations if citation.path)
        text = inert(reply.text) or "No answer."
        parent = request.chain[-1] if request.chain else None
        words = Words(telling_words(request.question), self._vault.settings.language)
        confidence = "high" if citations and not reply.weak else "medium" if reply.found else "low"
        facts = {
            "question": request.question,
            "session_id": None,
            "created_at": None,
            "goal": request.goal,
            "error_file": (request.error.file or "unknown") if request.error else None,
            "answerer": request.answerer,
            "notebook": request.notebook,
            "model": reply.model,
            "source": request.source,
            "status": "answered" if reply.found else "unresolved",
            "confidence": confidence,
            "relevance": round(words.relevance(text), 2) if reply.found else 0,
            "chain": parent and parent.text("chain"),
            "chain_turn": int(parent.number("chain_turn", len(request.chain))) + 1 if parent else 1,
            "conversation_id": reply.conversation_id,
            "remote": reply.remote,
            "question_hash": request.digest,
            "cited_versions": [archive.version_of(path, asked_at) for path in cited],
        }
        facts = {k: protect_text(v) if isinstance(v, str) else v for k, v in facts.items()}
        for key, other in (("follows", parent and parent.path), ("similar_to", similar)):
            facts[key] = archive.links.wikilink(other) if other else None
        # A locale such as `C` cannot spell every name.
        encoding = sys.getfilesystemencoding()
        title = one_line(request.question, 500).encode(encoding, "ignore").decode(encoding)

        def create(edit: Edit) -> notes.StoredAnswer:
            self._require_own_folder()  # Again, now under the lock.
            names = (re.match(r"\d{1,9}(?= )", name) for name in store.names_in(self._folder))
            number = next(ids.numbers(self._folder, "answer", (int(m[0]) for m in names if m)))
            path = f"{self._folder}/{number:03} {portable_name(title, _NAME_CHARS)}.md"
            now = self._vault.clock()
            chain = facts["chain"] or "c" + digest_of(f"{path} {now}".encode())[:8]
            placed = facts | {"session_id": self._session, "created_at": now, "chain": chain}
            if revision := archive.revision_for(request, now, path):
                placed["revision"] = revision
            note = notes.answer_text(archive.links, path, placed, request.query, text, reply)
            # Read back, so that an answer is the same now as when it is reused.
            return notes.read_answer(archive.view, edit.create(path, note, ANSWER))

        with giving_ids(store) as ids:
            return self._file(create, similar, reused=False)

    def _existing(self, citations: list[models.Citation]) -> Iterator[models.Citation]:
        """A citation of the vault must lead to a place that this user may see."""
        for citation in citations:
            if citation.path is None:
                yield citation
            elif self._archive.may_quote(citation.path):
                anchors = self._archive.view.anchors(citation.path)
                if citation.fragment and not (anchors and anchors.span(citation.fragment)):
                    citation.fragment = None
                yield citation

    def _file(
        self, note: Callable[[Edit], notes.StoredAnswer], similar_path: str | None, *, reused: bool
    ) -> models.Answer:
        """Writes the answer's note, its line in the report and `latest.md` as one change."""
        archive, request, session = self._archive, self._request, self._session
        report, similar = archive.report_of(session), None
        chain = notes.chain_text(request.chain, self._settings.chain_turns)
        if similar_path and notes.is_a(archive.view, similar_path, ANSWER):
            with suppress(DocumentIOError):
                similar = archive.load(similar_path)

        def plan(edit: Edit) -> tuple[notes.StoredAnswer, str, dict[str, VaultError]]:
            stop_if_cancelled()
            stored, now, skipped = note(edit), self._vault.clock(), {}
            block = notes.agent_block(archive.links, archive.latest, stored, similar, chain)
            # The answer may have cost a question, so a damaged report must not lose it.
            try:
                notes.add_to_report(edit, archive.view, report, request.goal, stored, now)
            except VaultError as error:
                skipped[report] = error
            try:
                notes.set_latest(edit, archive.latest, block)
            except VaultError as error:
                skipped[archive.latest] = error
            return stored, block, skipped

        stored, block, skipped = self._vault.edit(plan, "ask", keep_links=not reused)
        for path, reason in skipped.items():
            warn(f"the answer was kept, but {path} was not updated: {reason}")
        confidence = stored.text("confidence").lower()
        return models.Answer(
            answer=stored.answer,
            citations=stored.citations,
            confidence=next((c for c in get_args(models.Confidence) if c == confidence), "medium"),
            duplicate_of=stored.path if reused else None,
            note=stored.path,
            question=request.question,
            status="unresolved" if stored.is_unresolved else "answered",
            relevance=stored.number("relevance", 0),
            similar_to=similar.path if similar else None,
            answerer=request.answerer,
            session=session,
            chain=stored.text("chain"),
            chain_turn=int(stored.number("chain_turn", 1)),
            markdown=block,
        )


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
    return text.strip()
