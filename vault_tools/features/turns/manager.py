"""One user's turns, and the research in them."""

import os
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate, islice
from pathlib import Path
from typing import Any, TypedDict

from vault_tools.core.clock import Clock, describe_duration
from vault_tools.core.errors import ConflictError, DocumentIOError, NotFoundError, VaultError, warn
from vault_tools.core.lazy import lazily
from vault_tools.core.paths import USERS_FOLDER, folder_of, name_of, require_own_folder, user_id_of
from vault_tools.core.wording import choose_from, one_line
from vault_tools.documents.document import MissingDocumentError
from vault_tools.features.turns.context import ContextManager, metadata_values, read_metadata
from vault_tools.features.turns.doc_types import RESEARCH, RESEARCH_FILE, original_query
from vault_tools.features.turns.folders import (
    Numbering,
    TurnFolder,
    turn_name,
    turn_number_of,
    turns_folder,
)
from vault_tools.features.turns.models import CachedResearch, Research, TurnMetadata
from vault_tools.features.turns.research import read_research
from vault_tools.features.turns.research_note import ResearchNote
from vault_tools.index.view import Keys, Select, View
from vault_tools.markdown.front_matter import load_properties
from vault_tools.markdown.scanner import parse
from vault_tools.storage.state import withheld
from vault_tools.vault.scope import Scope
from vault_tools.vault.vault import Vault, as_vault

_PREVIEW_LENGTH = 100
_UNREADABLE = "?"  # a key that is neither a word nor a topic
_words = lazily(f"{__package__}.matching:words")  # The stemmer starts SQLite.


class TurnSummary(TypedDict):
    """A turn in brief, as `TurnManager.get_turn_summaries` lists it."""

    turn_number: int
    topic: str | None
    intent: str | None
    query_preview: str


class TurnManager:
    """Creates and finds one user's turns. A turn records a pipeline's work on one query.

    `session_id` is the user's id; the turns are kept in `users/ID/turns/`. Without `vault_root`,
    the vault is found as `Vault` finds it. `clock` returns the current time.
    """

    def __init__(
        self,
        session_id: str,
        vault_root: str | os.PathLike[str] | None = None,
        *,
        clock: Clock | None = None,
    ) -> None:
        self.session_id = session_id
        self._turns = turns_folder(session_id)
        self._vault = as_vault(vault_root, clock)
        self._numbering = Numbering(self._vault.store, self._turns)
        self._has_folder = require_own_folder(self._vault.root, session_id, writing=False)
        self.vault_root: Path = self._vault.root

    def create_turn(self, query: str) -> tuple[int, ContextManager]:
        """Start a turn for the user's query. Return its number and its `ContextManager`."""
        with self._vault.store.locked():
            if not self._has_folder:
                self._has_folder = require_own_folder(self._vault.root, self.session_id)
            while True:
                count = self._numbering.count()
                number = self._numbering.next_number(count)
                context = ContextManager(self._folder(number).directory, vault=self._vault)
                try:
                    context.create(query, self.session_id, number)
                except ConflictError:
                    # A sync brought this very turn while we were writing it.
                    if self._numbering.count().highest >= number:
                        continue
                    raise
                self._numbering.record(number, count)
                return number, context

    def get_next_turn_number(self) -> int:
        """Return the number that the next turn would get, without reserving it."""
        return self._numbering.next_number(self._numbering.count())

    def get_turn(self, n: int) -> ContextManager | None:
        """Return the `ContextManager` of turn `n`, or None if there is no such turn."""
        if not isinstance(n, int):
            raise VaultError(f"a turn number is a whole number, not {n!r}")
        folder = self._folder(n)
        exists = self._vault.store.exists(folder.context)
        return ContextManager(folder.directory, vault=self._vault) if exists else None

    def get_recent_turns(self, limit: int | None = 10) -> list[TurnMetadata]:
        """Return the metadata of the last `limit` turns, newest first. None means all."""
        return [metadata for metadata, _ in self._recent(limit)]

    def get_turn_summaries(self, limit: int | None = 5) -> list[TurnSummary]:
        """Return the number, topic, intent and query of the last `limit` turns, newest first."""
        previews = ((turn, _preview(text)) for turn, text in self._recent(limit))
        return [
            TurnSummary(turn_number=t.turn_number, topic=t.topic, intent=t.intent, query_preview=q)
            for t, q in previews
        ]

    def finalize_turn(
        self,
        n: int,
        topic: str | None = None,
        intent: str | None = None,
        quality: float | None = None,
    ) -> None:
        """Mark turn `n` completed, and label it, as `ContextManager.finalize` does."""
        self.require_turn(n).finalize(topic, intent, quality)

    def require_turn(self, n: int) -> ContextManager:
        """Return the `ContextManager` of turn `n`. Raise `NotFoundError` if there is none."""
        context = self.get_turn(n)
        if context is None:
            highest = self._numbering.count().highest
            known = f"the last is {highest}" if highest else "there are none yet"
            path = self._folder(n).context
            raise MissingDocumentError(f"{self.session_id} has no turn {n} ({path}); {known}")
        return context

    def find_research(self, topic: str, limit: int | None = 10) -> list[CachedResearch]:
        """Find what this user's turns learned about a topic, with its age and freshness.

        `topic` is a dotted topic such as `commerce.laptop`, or some words. Research on it or its
        subtopics comes first, then research that holds all the words; each newest first.
        """
        if not isinstance(topic, str) or not topic.strip():
            raise VaultError("give a topic, such as commerce.laptop, or some words")
        language = self._vault.settings.language
        limit, key, terms = _checked_limit(limit), _topic_keys(topic)[-1], _words(topic, language)
        by_topic: list[CachedResearch] = []
        by_words: list[CachedResearch] = []
        for folder in self._candidates(key, terms) if self._vault.live else self._folders():
            if len(by_topic) == limit:
                break
            try:
                loaded = folder.document(RESEARCH_FILE, RESEARCH)
                research = read_research(folder, loaded) if loaded else None
            except DocumentIOError as error:
                warn(f"{error}; it was left out of the search")
                continue
            if not research:
                continue
            if key in _topic_keys(research.topic or ""):
                by_topic.append(research_summary(folder, research))
            elif terms and terms <= _words(_searchable(research), language):
                by_words.append(research_summary(folder, research))
        return (by_topic + by_words)[:limit]

    def _candidates(self, topic_key: str, terms: set[str]) -> Iterator[TurnFolder]:
        """Of `_folders`, those whose research may fit."""
        view = self._vault.view()
        keys_of = _research_keys_in(self._vault.settings.language)
        selects = (
            Select(under=self._turns, keyed=tuple((keys_of, key) for key in keys))
            for keys in ([topic_key], terms, [_UNREADABLE])
            if keys
        )
        paths = (entry.path for select in selects for entry in view.find(select))
        numbers = {turn_number_of(name_of(folder_of(path))) for path in paths}
        return map(self._folder, sorted(filter(None, numbers), reverse=True))

    def _folder(self, number: int) -> TurnFolder:
        return TurnFolder(self._vault, f"{self._turns}/{turn_name(number)}")

    def _folders(self) -> Iterator[TurnFolder]:
        numbers = self._numbering.newest_first(self._numbering.count().highest)
        is_withheld = withheld(self._vault.root)
        return (each for each in map(self._folder, numbers) if not is_withheld(each.context))

    def _recent(self, limit: int | None) -> Iterator[tuple[TurnMetadata, str]]:
        return islice(filter(None, map(self._read, self._folders())), _checked_limit(limit))

    def _read(self, folder: TurnFolder) -> tuple[TurnMetadata, str] | None:
        try:
            file = self._vault.store.read_optional(folder.context)
        except DocumentIOError as error:
            warn(f"{error}; that turn is left out")
            return None
        return file and (read_metadata(folder, load_properties(file.text)), file.text)


def _topic_keys(topic: str) -> list[str]:
    """`a.` and `a.b.` for `a.b`. No word ends in a dot."""
    return list(accumulate(f"{part}." for part in topic.strip().casefold().split(".")))


@cache
def _research_keys_in(language: str) -> Keys:
    def keys(view: View, path: str) -> Iterable[str]:
        """Both copies of the topic count, since the export decides between them."""
        if name_of(path) != RESEARCH_FILE or turn_number_of(name_of(folder_of(path))) is None:
            return ()
        found = view.read(path)
        if found is None or found[1] is None:
            return (_UNREADABLE,)
        note = ResearchNote(path, found[0], found[1])
        research, shown = note.research, note.shown.get("topic", "")
        topics = _topic_keys(research.topic or "") + _topic_keys(shown)
        return map(sys.intern, [*topics, *_words(f"{shown}\n{_searchable(research)}", language)])

    return keys


def _searchable(research: Research) -> str:
    facts = [fact.text for fact in (*research.evergreen, *research.time_sensitive)]
    names = [str(row.get("name", "")) for listing in research.listings for row in listing.findings]
    return "\n".join([research.topic or "", research.query, *facts, *names])


def research_summary(folder: TurnFolder, research: Research) -> CachedResearch:
    created = research.created_at
    return CachedResearch(
        topic=research.topic or "",
        quality=research.quality,
        age=describe_duration(folder.now() - created) if created else "unknown",
        fresh=not research.expired,
        path=folder.file(RESEARCH_FILE),
    )


def _preview(text: str) -> str:
    return one_line(original_query(text, parse(text)) or "", _PREVIEW_LENGTH)


def _checked_limit(limit: int | None) -> int | None:
    if limit is not None and (not isinstance(limit, int) or limit < 0):
        raise VaultError(f"a limit is a whole number from 0, not {limit!r}")
    return limit


def _users(vault: Vault) -> list[str]:
    """The session ids that have turns."""
    folders = {name: f"{USERS_FOLDER}/{name}/turns" for name in vault.store.names_in(USERS_FOLDER)}
    ids = (
        user_id_of(name) or _recorded_id(vault, folder)
        for name, folder in folders.items()
        if (vault.scope or Scope()).shows(folder) and (vault.root / folder).is_dir()
    )
    return sorted(filter(None, ids))


def _recorded_id(vault: Vault, folder: str) -> str | None:
    """An id too long for its folder's name stands whole in its turns."""
    for name in filter(turn_number_of, vault.store.names_in(folder)):
        file = vault.store.read_optional(TurnFolder(vault, f"{folder}/{name}").context)
        recorded = file and load_properties(file.text).get("session_id")
        if recorded and isinstance(recorded, str) and turns_folder(recorded) == folder:
            return recorded
    return None


def turn_rows(vault: Vault, user: str | None, limit: int | None) -> list[dict[str, Any]]:
    """List the turns of `user`, or of everyone, as plain data."""
    known = _users(vault)
    if user is not None and user not in known:
        raise NotFoundError(f'the user "{user}" has no turns; {choose_from(user, known)}')
    return [
        {**metadata_values(turn), "query_preview": _preview(text)}
        for name in known
        if user in (None, name)
        for turn, text in TurnManager(name, vault)._recent(limit)
    ]


def turn_details(vault: Vault, user: str, number: int) -> dict[str, Any]:
    turns = TurnManager(user, vault)
    turn, folder = turns.require_turn(number), turns._folder(number)
    content = turn.content
    metadata = metadata_values(read_metadata(folder, load_properties(content)))
    return metadata | {"path": folder.context, "query": turn.original_query, "content": content}
