"""The passages of a user's notes that fit a question."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime, time
from functools import cache
from itertools import islice
from typing import NamedTuple

from vault_tools.core.clock import MONTHS, parse_time, with_offset
from vault_tools.core.paths import fold, is_note, title_of, user_folder
from vault_tools.core.tokens import estimate_tokens, fit_tokens
from vault_tools.documents.document import paragraphs
from vault_tools.index.lookup import RowInfo, SearchIndex
from vault_tools.index.sections import SearchSection, SharedNotes, UserNotes
from vault_tools.index.terms import fts_string, language_named
from vault_tools.index.text import NotIndexed, with_search_index
from vault_tools.links.fragments import Address
from vault_tools.retrieval.dates import periods_in
from vault_tools.retrieval.excerpt import excerpt, shares
from vault_tools.retrieval.query import Query, plain_query
from vault_tools.retrieval.ranking import Ranked, rank
from vault_tools.vault.vault import Vault

# In tokens: an exchange is cut to the first, and under a budget no hit to less than the second.
_LONGEST, _SHORTEST = 500, 100
_FEW_WORDS, _DAY = 4, 86_400
_SPEAKERS = {"question": "user", "answer": "assistant"}
_BEFORE = re.compile(rf"(?i)\bbefore (?=\d|last |(?:{'|'.join(MONTHS)})\b)")
# Within bounds, these words ask for whatever there is.
_ANYTHING = re.compile(r"(?:talk|discuss|happen)(?:ed|ing)?|say|said")


class Hit(NamedTuple):
    """One passage that `recall` found."""

    address: str  # what `Vault.follow`, a link and `forget` take
    path: str
    kind: str  # turn, fact, research, page, note, or a plugin's own
    text: str
    at: datetime | None  # None where a person's note gives no time
    score: float  # higher is better; comparable within one call only
    thread: str | None = None
    title: str | None = None  # of its conversation or note
    key: str | None = None  # of a fact
    outdated: bool = False  # a fact that has ended, or the source of one
    replaced_by: str | None = None  # the text of the fact that holds in its place
    said: tuple[tuple[str, str], ...] = ()  # of an exchange, `text` as pairs of speaker and words
    support: float = 0.0  # from 0 to 1, how much of the query it holds


class Options(NamedTuple):
    """What narrows a recall."""

    limit: int = 10
    budget: int | None = None  # in tokens
    since: datetime | None = None
    until: datetime | None = None
    as_of: datetime | None = None  # give the facts that held then
    threads: Collection[str] | None = None  # of exchanges, only those in these threads
    kinds: Collection[str] | None = None
    shared: bool = False  # also the notes outside `users/`
    language: str | None = None  # in place of the vault's
    may_build: bool = True  # False gives nothing, rather than wait for a large first index


def recall(
    vault: Vault, user: str, query: str, options: Options, is_withheld: Callable[[str, str], bool]
) -> list[Hit]:
    indexing, policy, folder = vault.indexing, vault.policy, user_folder(user)
    if options.language is not None:
        indexing = indexing._replace(language=language_named(options.language))
    if not options.may_build:  # Loading a model is a wait too.
        indexing = indexing._replace(model="", may_build=False)
    question = plain_query(query, language=indexing.language)
    if query.strip() and not (question.words or options.since or options.until):
        return []
    is_bounded = options.since or options.until or options.threads
    is_open = is_bounded and all(map(_ANYTHING.fullmatch, question.words))
    is_name = query.strip().isalpha() and not query.islower()  # such as "Will" or "IT"
    question = question._replace(is_vague=bool(is_open or (question.is_vague and not is_name)))

    @cache
    def shows(path: str) -> bool:
        """Of the shared notes, templates and excluded files are left out."""
        return view.shows(path) and (path.startswith(f"{folder}/") or not policy.is_exempt(path))

    def best(index: SearchIndex) -> list[Hit]:
        hits = _Recall(index, question, options, with_offset(vault.clock())).hits(shows)
        shown = (hit for hit in hits if not is_withheld(hit.address, hit.text))
        return [*islice(shown, min(options.limit, 2**30))]

    with vault.reading() as view:
        if not view.shows(folder + "/"):
            return []
        corpora = [UserNotes(folder, user), *[SharedNotes()] * options.shared]
        try:
            hits = with_search_index(view, corpora, indexing, best)
        except NotIndexed:
            return []
    return [shortened(*each, query, indexing.language) for each in _rooms(hits, options.budget)]


def shortened(hit: Hit, tokens: int, query: str, language: str = "") -> Hit:
    """The hit with its text cut to `tokens`, keeping what fits the query best."""
    if estimate_tokens(hit.text) <= tokens:
        return hit
    names, texts = zip(*hit.said or [("", hit.text)], strict=True)
    if tokens < len(texts) * _FEW_WORDS:
        names, texts = names[:1], (fit_tokens(texts[0], tokens),)
    else:
        texts = tuple(excerpt(texts, query, tokens - len(texts) + 1, language))
    said = tuple(pair for pair in zip(names, texts, strict=True) if pair[1])
    return hit._replace(text=paragraphs(*texts), said=said if hit.said else ())


def _rooms(hits: list[Hit], budget: int | None) -> Iterable[tuple[Hit, int]]:
    """Each hit that there is room for, and its tokens. One that does not fit is passed over."""
    sizes = [min(estimate_tokens(hit.text), _LONGEST if hit.said else 2**30) for hit in hits]
    if budget is None:
        return zip(hits, sizes, strict=True)
    kept, left = list[int](), budget
    for position, size in enumerate(sizes):
        if min(size, _SHORTEST) <= left or not position:
            kept.append(position)
            left -= min(size, _SHORTEST)
    return zip((hits[at] for at in kept), shares([sizes[at] for at in kept], budget), strict=True)


class _Recall:
    def __init__(self, index: SearchIndex, query: Query, options: Options, now: datetime) -> None:
        self._index, self._query, self._options = index, query, options
        self._now, self._then = now.timestamp(), with_offset(options.as_of or now)
        self._outdated = index.outdated(self._now)
        ends = options.since, options.until, options.as_of
        since, until, as_of = (with_offset(end).timestamp() if end else None for end in ends)
        self._since, self._until = since or -math.inf, min(until or math.inf, as_of or math.inf)
        # The stretches of time whose facts are asked for.
        last = as_of or until
        self._times = [(as_of or since or last, last)] if last else _named_times(query.text, now)
        self._is_in_threads: Callable[[str], bool] = bool
        if options.threads is not None:
            from vault_tools.features.memory.keys import thread_key

            keys = {*map(thread_key, options.threads)}
            self._is_in_threads = cache(lambda thread: thread_key(_thread_name(thread)) in keys)

    def _held(self, place: RowInfo) -> bool:
        start, end = place.at or -math.inf, place.expires or math.inf
        return any(start <= last and first < end for first, last in self._times)

    def _wanted(self, place: RowInfo) -> bool:
        options, at = self._options, place.at
        if options.kinds is not None and place.kind not in options.kinds:
            return False
        if place.thread and not self._is_in_threads(place.thread):
            return False
        if (options.since or options.until) if at is None else at > self._until:
            return False
        is_recent = at is None or at >= self._since
        if place.kind == "fact" and self._held(place):
            return is_recent or bool(options.until and not self._query.is_vague)
        return is_recent and (place.expires or math.inf) > self._then.timestamp()

    def hits(self, shows: Callable[[str], bool]) -> Iterator[Hit]:
        """What replaced a fact comes before what that was learnt from."""
        index, then, given = self._index, self._then.timestamp(), set[int]()

        def wanted(place: RowInfo) -> bool:
            return self._wanted(place) and shows(place.path)

        ranked: Iterable[Ranked]
        if self._query.is_vague:
            ranked = (Ranked(each, 0.0) for each in filter(wanted, index.newest()))
        else:
            ranked = rank(index, self._query, self._then, wanted, lambda p: p.group, self._held)
        ended = index.outdated(min((last for _, last in self._times), default=then))
        for found in ranked:
            # A fact that was learnt later may be about that time, but not if another has answered.
            earlier = self._held_instead(found.place)
            if any(each.group in given for each in earlier):
                continue
            fact = ended.get(found.place.group) if found.score else None
            newer = fact and index.successor(fact, then)
            for each in (*earlier, *index.places([newer] if newer else []), found.place):
                if each.group not in given and wanted(each):
                    given.add(each.group)
                    yield self._hit(found._replace(place=each))

    def _held_instead(self, place: RowInfo) -> list[RowInfo]:
        """The facts that had this one's key at the time that is asked about, the newest first."""
        index, is_later = self._index, self._times and not self._held(place)
        if not (is_later and (key := fold(index.section(place.row).key).split())):
            return []
        rows = index.matching(f"properties : {fts_string(key[-1], index.language)}")
        held = sorted(filter(self._held, index.places(rows)), key=lambda each: -(each.at or 0))
        return [each for each in held if fold(index.section(each.row).key).split() == key]

    def _hit(self, found: Ranked) -> Hit:
        index, place = self._index, found.place
        section = index.section(place.row)
        said = tuple(
            (each.speaker or _SPEAKERS.get(each.role, each.role), each.body)
            for each in (self._messages(found) if section.role else ())
        )
        has_ended = (place.expires or math.inf) <= self._now
        fact = place.row if has_ended else self._outdated.get(place.group)
        newer = fact and index.successor(fact, self._now)
        return Hit(
            str(Address(place.path, section.fragment)),
            place.path,
            section.kind,
            paragraphs(*(text for _, text in said)) or section.body or section.heading or "",
            parse_time(section.at),
            found.score,
            _thread_name(place.thread) or None,
            section.title or None,
            section.key or None,
            bool(fact),
            index.section(newer).body if newer else None,
            said,
            found.support(),
        )

    def _messages(self, found: Ranked) -> list[SearchSection]:
        """The question, the answer and remarks, and the steps that hold a word which they lack."""
        rows = self._index.sections_in(found.place.group)
        shown = {row for row, each in rows.items() if each.role != "work"} | {found.place.row}
        steps = {row for row in rows.keys() - shown if (rows[row].expires or math.inf) > self._now}
        for holding in found.holding if steps else ():
            if holding.keys().isdisjoint(shown):
                shown.update(sorted(steps & holding.keys())[:1])
        return [rows[row] for row in sorted(shown)]


def _named_times(text: str, now: datetime) -> list[tuple[float, float]]:
    """The past times that a question names. A date without a year is the last such."""
    today, midnight = now.toordinal(), datetime.combine(now, time.min, now.tzinfo).timestamp()
    text, is_before = _BEFORE.subn("in ", text)
    years = (periods_in(text, now.date(), range(y, y + 1)) for y in (now.year, now.year - 1))
    past = next(filter(None, ([each for each in year if each[0] <= today] for year in years)), [])
    past = [(first - 1, first - 1) for first, _ in past] if is_before else past
    return [(midnight + (a - today) * _DAY, midnight + (b + 1 - today) * _DAY - 1) for a, b in past]


def _thread_name(thread: str) -> str:
    """A conversation that has lost its `thread` goes by its note's name."""
    name = thread.partition("\n")[2]
    return title_of(name) if is_note(name) and name.startswith("users/") else name
