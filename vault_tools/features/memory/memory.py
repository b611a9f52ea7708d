"""One user's memory: what was said, what is known, and the way to be rid of either."""

import os
import re
from calendar import monthrange
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vault_tools.core.clock import Clock, parse_time, parse_ttl, with_offset
from vault_tools.core.errors import DocumentIOError, NotFoundError, VaultError, warn
from vault_tools.core.paths import STATE_FOLDER, require_own_folder, user_folder
from vault_tools.core.wording import choose_from
from vault_tools.features.memory.context import framed
from vault_tools.features.memory.plugin import MARKER
from vault_tools.features.memory.recall import Hit, Options, recall, shortened
from vault_tools.index.terms import language_named
from vault_tools.storage.state import withheld
from vault_tools.vault.vault import as_vault

if TYPE_CHECKING:  # A recall needs none of these, and they are slow to import.
    from vault_tools.features.memory.facts import RememberedFact
    from vault_tools.features.memory.forgetting import Forgotten
    from vault_tools.features.memory.threads import Thread, Threads
    from vault_tools.features.turns.models import GatheredContext

_LONGEST_FACT = 10_000
_LONGEST_TTL = timedelta(days=365_000)


class Memory:
    """One user's conversations, facts and notes, kept in `users/<id>/` of a vault.

    `vault_root` is a `Vault` or a folder; without one, it is found as `Vault` finds it. With
    `shared`, notes outside `users/` are recalled too. `language` stands in for the vault's.
    Every call starts from what is on disk, so threads and processes may share a user.
    """

    def __init__(
        self,
        user_id: str,
        vault_root: str | os.PathLike[str] | None = None,
        clock: Clock | None = None,
        *,
        redact: bool = True,
        shared: bool = False,
        language: str | None = None,
    ) -> None:
        if not isinstance(shared, bool):
            raise VaultError(f"shared is {shared!r:.60}; give True or False")
        self._redact, self._shared = redact, shared
        self._own_language = language_named(language) if language else None
        self._vault = as_vault(vault_root, clock)
        require_own_folder(self._vault.root, user_id, writing=False)
        self.user_id = user_id
        self.vault_root: Path = self._vault.root

    def record(
        self,
        messages: Iterable[Any],
        at: datetime | date | str | None = None,
        thread: str | None = None,
        title: str | None = None,
    ) -> list[str]:
        """Keep chat messages in a conversation note, and return the address of each exchange.

        `messages` are dicts or an SDK's objects. Those that `thread` holds already are not added
        again, so a whole history may be passed each time. Without a thread, each day is one. `at`
        is for messages that have no time, and `title` defaults to the start of the first question.
        """
        from vault_tools.features.memory.messages import items_in
        from vault_tools.features.memory.recording import About, record

        thread, title = (None if x is None or x == "" else _label(x) for x in (thread, title))
        about = About(thread, title, _moment(at), redact=self._redact)
        return record(self._vault, self.user_id, items_in(messages), about).addresses

    def threads(self) -> "list[Thread]":
        """List the user's conversations, the newest first."""
        is_withheld = withheld(self.vault_root)
        with self._threads() as threads:
            return [each for each in threads.listing() if not is_withheld(each.path)]

    def messages(self, thread: str, last: int | None = None) -> list[dict[str, Any]]:
        """Return a conversation as OpenAI-style dicts, ready to send to a model again.

        `last` keeps only that many exchanges, after the system prompt that was then in force.
        """
        from vault_tools.features.memory.conversations import chat_messages

        _require_counts(last=1 if last is None else last)
        goes = self._being_forgotten()
        with self._threads() as threads:
            exchanges = [x for x in threads.kept_in(_label(thread)) if not goes(x.address, "")]
        return chat_messages(self._vault, exchanges, last) if exchanges else []

    @contextmanager
    def _threads(self) -> "Iterator[Threads]":
        from vault_tools.features.memory.threads import threads_of

        self._vault.store.real_path(user_folder(self.user_id) + "/any.md")  # within the scope
        threads = threads_of(self.vault_root, user_folder(self.user_id))
        with threads.lock:
            threads.refresh()
            yield threads

    def recall(
        self,
        query: str = "",
        limit: int = 10,
        budget: int | None = None,
        since: datetime | date | str | None = None,
        until: datetime | date | str | None = None,
        *,
        thread: str | None = None,
        as_of: datetime | date | str | None = None,
    ) -> list[Hit]:
        """Find the passages that best fit a question in plain words; with no words, the newest.

        `budget` is the most tokens of text in all. `since` and `until` bound their time, and
        `thread` their conversation. With `as_of`, the facts are those that held then.
        """
        _require_counts(limit=limit, budget=1 if budget is None else budget)
        first, last = _moment(since), _moment(until, end_of_day=True)
        if first and last and with_offset(first) > with_offset(last):
            raise VaultError(f"since ({since}) is later than until ({until}); swap them")
        return self._recall(
            query,
            limit=limit,
            budget=budget,
            since=first,
            until=last,
            as_of=_moment(as_of, end_of_day=True),
            threads=None if thread in (None, "") else (_label(thread),),
            kinds=None if thread in (None, "") else ("turn",),
        )

    def _recall(self, query: str, **options: Any) -> list[Hit]:
        if not isinstance(query, str):
            raise VaultError(f"the query is {query!r:.60}; give text")
        if not self.vault_root.exists():
            return []
        chosen = Options(shared=self._shared, language=self._own_language, **options)
        return recall(self._vault, self.user_id, query, chosen, self._being_forgotten())

    @property
    def _language(self) -> str:
        return self._vault.settings.language if self._own_language is None else self._own_language

    def context(self, query: str = "", budget: int = 2000) -> str:
        """Return text for a prompt: the current facts that fit, then dated hits for the query.

        It has at most `budget` tokens, and is marked as remembered. With nothing to give, it is "".
        """
        _require_counts(budget=budget)
        hits = self._recall(query, limit=30)  # Some are facts, which stand apart.
        return framed(self._facts_for(hits), hits, budget, query, self._language)

    def _facts_for(self, hits: list[Hit]) -> "list[RememberedFact]":
        """The current facts: those among the hits, then those with keys, the newest first."""
        try:
            current = self.facts()[::-1]
        except DocumentIOError as error:  # A slip in the note must not end a chat.
            warn(f"the facts are left out: {error}")
            return []
        places = {hit.text: place for place, hit in enumerate(hits)}
        return sorted(current, key=lambda fact: (places.get(fact.text, len(hits)), not fact.key))

    def remember(
        self,
        text: str,
        key: str | None = None,
        source: str | os.PathLike[str] | None = None,
        ttl: timedelta | str | float | None = None,
        at: datetime | date | str | None = None,
        replaces: "str | RememberedFact | None" = None,
    ) -> "RememberedFact":
        """Keep a fact. It ends the one with the same `key`, and the one that it `replaces`.

        `at` dates it back. `ttl` is a `timedelta`, text such as `30d`, or a number of hours. The
        result has the facts that this `ended`, and `similar` ones that it may contradict.
        """
        from vault_tools.features.memory import facts

        if isinstance(source, os.PathLike):
            source = Path(source).as_posix().removeprefix(f"{self.vault_root.as_posix()}/")
        since, now = _moment(at), with_offset(self._vault.clock())
        if since and since > now + timedelta(days=1):  # Today may begin later in another zone.
            raise VaultError(f"at is {at}, which lies ahead; put a plan's date in the text instead")
        told = facts.Told(
            _text(text, "a fact"),
            None if key in (None, "") else _text(key, "a key"),
            None if source in (None, "") else _text(source, "a source"),
            _duration(ttl),
            since and min(since, now),
            None if replaces in (None, "") else _name(replaces),
        )
        return facts.remember(self._vault, self.user_id, told, self._language)

    def facts(self, as_of: datetime | date | str | None = None) -> "list[RememberedFact]":
        """List the facts that hold now, or that held `as_of` a time."""
        from vault_tools.features.memory import facts

        moment = _moment(as_of, end_of_day=True)
        held, goes = facts.current_facts(self._vault, self.user_id, moment), self._being_forgotten()
        return [fact for fact in held if not goes(fact.address, fact.text)]

    def retract(self, address_or_key: "str | RememberedFact") -> "list[RememberedFact]":
        """End a fact, and give what was ended. It stays in the note, so citations still resolve."""
        from vault_tools.features.memory import facts

        return facts.retract(self._vault, self.user_id, _name(address_or_key))

    def gather(self, query: str, limit: int = 10, budget: int | None = None) -> "GatheredContext":
        """Recall, and return the hits with a link to each, as a turn's `write_section_2` takes.

        Facts with keys are its `session_preferences`, and fresh research its `cached_research`.
        """
        from vault_tools.features.memory.gathering import LONGEST_QUOTATION, gathered, is_asking

        hits = self.recall(query, limit, budget)
        if asking := [hit for hit in hits if is_asking(self._vault, hit, query)]:
            paths = {hit.path for hit in asking}
            more = self.recall(query, limit + len(paths), budget)
            hits = [hit for hit in more if hit.path not in paths][:limit]
        hits = [shortened(hit, LONGEST_QUOTATION, query, self._language) for hit in hits]
        return gathered(self._vault, hits, self._facts_for(hits))

    def forget(
        self,
        text: str | None = None,
        turn: int | str | None = None,
        everything: bool = False,
        dry_run: bool = False,
        *,
        address: str | None = None,
        thread: str | None = None,
    ) -> "Forgotten":
        """Erase for good, and return what went and what still holds the text.

        Give one of: `text`, to erase each fact, exchange or other passage that holds it as whole
        words; a `turn`, by an address from `record` or a pipeline's number; a `thread`; the
        `address` of one passage, from `recall` or from the result's `near`; or `everything`, for
        the user's whole folder. With `dry_run`, nothing is changed.
        """
        from vault_tools.documents.ids import giving_ids
        from vault_tools.features.memory.forgetting import forget
        from vault_tools.features.memory.keys import thread_key
        from vault_tools.features.turns.doc_types import CONTEXT_FILE
        from vault_tools.features.turns.folders import turn_name, turns_folder
        from vault_tools.features.turns.manager import TurnManager

        if not isinstance(everything, bool) or isinstance(turn, bool):
            raise VaultError("`turn` is an address or a number, and `everything` is True or False")
        if sum(each is not None for each in (text, turn, address, thread)) + everything != 1:
            raise VaultError(
                "say what to forget with just one of: text, turn, thread, address, everything"
            )
        turns, addresses = TurnManager(self.user_id, self._vault), []
        key = None if thread is None else thread_key(_label(thread))
        if isinstance(turn, str) or address is not None:
            given = _text(turn if address is None else address, "an address")
            with self._threads() as threads:
                addresses = [threads.address_now(given)]
        elif turn is not None:
            if turns.get_turn(turn) is None and not 0 < turn < turns.get_next_turn_number():
                turns.require_turn(turn)  # One that a person deleted may have left copies.
            addresses = [f"{turns_folder(self.user_id)}/{turn_name(turn)}/{CONTEXT_FILE}"]
        elif key:
            with self._threads() as threads:
                addresses = [*dict.fromkeys(each.path for each in threads.kept_in(key))]
        last = turns.get_next_turn_number() - 1
        result = forget(self._vault, self.user_id, text, addresses, dry_run, key)
        if key and not result.removed:
            way_out = choose_from(str(thread), [each.thread for each in self.threads()[:20]])
            raise NotFoundError(f'there is no thread "{thread}"; {way_out}')
        if everything and last and result.removed and not dry_run:
            with giving_ids(self._vault.store) as ids:
                ids.retire(turns_folder(self.user_id), "turn", last)
        return result

    def _being_forgotten(self) -> Callable[[str, str], bool]:
        if not (self.vault_root / STATE_FOLDER / MARKER).exists():
            return lambda address, text: False
        from vault_tools.features.memory.forgetting import being_forgotten

        return being_forgotten(self.vault_root, self.user_id)


def _label(value: object) -> str:
    """A thread's name or a title, as a property can hold it."""
    return _text(str(value).encode(errors="replace").decode(), "a thread's name or a title")


def _name(fact: object) -> str:
    from vault_tools.features.memory.facts import RememberedFact

    if isinstance(fact, RememberedFact):
        fact = fact.text if fact.address == fact.path else fact.address
    return _text(fact, "a key or address")


def _require_counts(**numbers: object) -> None:
    for name, number in numbers.items():
        if not isinstance(number, int) or number < 1:
            raise VaultError(f"{name} is {number!r}; give a whole number of 1 or more")


def _text(value: object, what: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise VaultError(f"{what} is text that is not empty, not {value!r:.60}")
    if len(value) > _LONGEST_FACT:
        raise VaultError(f"{what} has at most {_LONGEST_FACT:,} characters; keep more in a note")
    return value.strip()


def _moment(at: object, *, end_of_day: bool = False) -> datetime | None:
    if at is None:
        return None
    if isinstance(at, str) and (part := re.fullmatch(r"([1-9]\d{3})(?:-(0[1-9]|1[0-2]))?", at)):
        year, month = int(part[1]), int(part[2] or (12 if end_of_day else 1))
        at = date(year, month, monthrange(year, month)[1] if end_of_day else 1)
    if end_of_day and isinstance(at, date | str):
        with suppress(ValueError):
            at = datetime.combine(date.fromisoformat(str(at).strip()), time.max)
    moment = parse_time(at) if isinstance(at, date | str) else None
    if moment is None:
        raise VaultError(
            f"{at!r:.60} is not a time; give a datetime, a date, or text such as 2031-03-02T18:30"
        )
    return moment


def _duration(ttl: object) -> timedelta | None:
    if ttl is None:
        return None
    if isinstance(ttl, str):
        ttl = parse_ttl(ttl)
    elif isinstance(ttl, int | float) and not isinstance(ttl, bool) and 0 < ttl < 1e9:
        ttl = timedelta(hours=ttl)
    if not isinstance(ttl, timedelta) or not timedelta(0) < ttl <= _LONGEST_TTL:
        raise VaultError(
            f"{ttl!r:.60} is not a time to live; give a timedelta, text such as 30d, "
            "or a number of hours, above 0 and under 1,000 years"
        )
    return ttl
