"""Writes an answer's note, its line in the report and `latest.md` as one change."""

from collections.abc import Callable
from contextlib import suppress
from typing import get_args

from vault_tools.core.errors import DocumentIOError, VaultError, warn
from vault_tools.documents.document import Document
from vault_tools.features.answers.agent_block import latest_change, render_block
from vault_tools.features.answers.answer_note import Stored, load_note, read_note, render_note
from vault_tools.features.answers.doc_types import ANSWER
from vault_tools.features.answers.drafting import placed
from vault_tools.features.answers.history import Request
from vault_tools.features.answers.models import Answer, Confidence
from vault_tools.features.answers.note_values import linked_from
from vault_tools.features.answers.report import report_changes
from vault_tools.features.answers.shelf import Shelf
from vault_tools.index.view import View
from vault_tools.links.formatter import LinkFormatter
from vault_tools.storage.changes import Change


class Filing:
    def __init__(self, shelf: Shelf, session: str, request: Request, chain_turns: int) -> None:
        self._shelf = shelf
        self._session = session
        self._request = request
        self._chain_turns = chain_turns

    def require_writable(self) -> None:
        """Asked first, so that no question is spent on an answer that cannot be kept."""
        store, folder = self._shelf.vault.store, f"{self._shelf.folder}/{self._session}"
        store.real_path(f"{folder}/001 Question.md", writing=True)
        store.state_file("lock")
        for parent in (self._shelf.folder, folder):
            if store.exists(parent) and not store.file(parent).is_dir():
                raise DocumentIOError(f"{parent} is a file, and answers go there; rename it")

    def reuse(self, view: View, stored: Stored) -> Answer:
        similar = next(iter(linked_from(view, stored.path, "similar_to")), None)
        return self._file(view, lambda: (stored, []), similar, reused=True)

    def add(self, view: View, draft: Stored, raw: str, similar: str | None) -> Answer:
        vault = self._shelf.vault

        def new_note() -> tuple[Stored, list[Change]]:
            note = placed(self._shelf, draft, self._session, vault.clock())
            text = render_note(LinkFormatter(vault.root), note, raw)
            made = Document(vault.store, note.path, ANSWER).creating(text)
            # Read back, so that an answer is the same now as when it is reused.
            return read_note(view, made.result), [made.change]

        return self._file(view, new_note, similar, reused=False)

    def _file(
        self,
        view: View,
        note: Callable[[], tuple[Stored, list[Change]]],
        similar_path: str | None,
        *,
        reused: bool,
    ) -> Answer:
        shelf, request, store = self._shelf, self._request, self._shelf.vault.store
        similar = None
        if similar_path and shelf.is_a(view, similar_path, ANSWER):
            with suppress(DocumentIOError):
                similar = load_note(store, view, similar_path)

        def plan() -> tuple[list[Change], tuple[Answer, list[str]]]:
            stored, changes = note()
            block = render_block(shelf, stored, similar, request.chain, self._chain_turns)
            now, skipped = shelf.vault.clock(), []
            companions: dict[str, Callable[[], list[Change]]] = {
                shelf.report_of(self._session): lambda: report_changes(
                    shelf, view, self._session, request.goal, stored, now
                ),
                shelf.latest: lambda: [latest_change(shelf, block)],
            }
            # The answer may have cost a question, so a damaged report must not lose it.
            for path, companion in companions.items():
                try:
                    store.real_path(path, writing=True)
                    changes += companion()
                except VaultError as error:
                    skipped.append(f"the answer was kept, but {path} was not updated: {error}")
            return changes, (self._answer(stored, similar, block, reused), skipped)

        answer, skipped = store.transact_returning(plan)
        for message in skipped:
            warn(message)
        return answer

    def _answer(self, stored: Stored, similar: Stored | None, block: str, reused: bool) -> Answer:
        confidence = stored.text("confidence").lower()
        return Answer(
            answer=stored.answer,
            citations=stored.citations,
            confidence=next((c for c in get_args(Confidence) if c == confidence), "medium"),
            duplicate_of=stored.path if reused else None,
            note=stored.path,
            question=self._request.question,
            status="unresolved" if stored.text("status") == "unresolved" else "answered",
            relevance=stored.number("relevance", 0),
            similar_to=similar.path if similar else None,
            answerer=self._request.answerer,
            session=self._session,
            chain=stored.text("chain"),
            chain_turn=int(stored.number("chain_turn", 1)),
            markdown=block,
        )
