"""The one ranking, of `search`, `recall` and `ask`. docs/recall.md says what each part gives.

Words, dates and meaning first choose a pool of rows cheaply. Each is then scored in its context.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Set as AbstractSet
from datetime import date, datetime
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from vault_tools.index.lookup import COMMON, STRIDE, Postings, RowInfo, SearchIndex
from vault_tools.index.terms import plain_letters, spellings
from vault_tools.retrieval.dates import periods_in
from vault_tools.retrieval.query import Query

_POOL = 50
# In a large index, a word in this share of the rows does not bring one into the first pool.
_COMMON_SHARE = 0.03
# What a word counts for in the rest of a turn, and in the turns before and after. An answer
# seldom repeats the question before it.
_SAME_TURN, _BEFORE, _AFTER = 0.7, 0.5, 0.25
# These are added, to the words' score scaled so that the best is 1.
_WHOLE_DAY, _NAMED_DATE, _MEANING = 0.2, 0.7, 0.7
# People speak of a thing from the day before it until some days after.
_DAYS_BEFORE, _DAYS_AFTER = 1, 3
# These multiply: for the words of someone else than the speaker who is asked about, for a
# message that names a time when one is asked for, and for the news that opens a day.
_OTHER_SPEAKER, _OPENING = 0.7, 1.1
_OUTDATED, _FAINT = 0.5, 0.2
# A section whose title or heading holds the whole query is about it; others only mention it.
_TITLED = 1.5
# BM25 favours short messages, which say least.
_LENGTH_POWER = 0.1
# Unrelated texts stay below this cosine, so a row with none of the words needs it.
_RELATED = 0.25
# A word in this share of the turns says nothing of what a query means.
_EVERYWHERE = 0.4
# Equals change places only within a page of this many, so no limit changes the order.
_PAGE = 10


class Ranked(NamedTuple):
    place: RowInfo
    score: float
    # From 0 to 1: how much of the query the row holds. Rare words count most.
    support: Callable[[], float] = float
    # The same for rows that fit the query equally by their own words and date.
    fit: tuple[float, bool] = 0, False


class _Word(NamedTuple):
    postings: Postings
    rarity: float
    label_rarity: float


def rank(
    index: SearchIndex,
    query: Query,
    now: datetime,
    wanted: Callable[[RowInfo], bool],
    unit: Callable[[RowInfo], int] = lambda place: place.row,
    held: Callable[[RowInfo], bool] = lambda place: False,
) -> Iterator[Ranked]:
    """Best first, and the newer among equals. Of the rows of one `unit`, only the best is given."""
    seen: set[int] = set()

    def is_new(found: Ranked) -> bool:
        count = len(seen)
        seen.add(unit(found.place))
        return len(seen) > count

    ranked, ceiling = filter(is_new, _Ranking(index, query, now, wanted, held).rows()), math.inf
    while page := [*islice(ranked, _PAGE)]:
        equals: dict[tuple[float, bool], list[Ranked]] = {}
        for found in sorted(page, key=lambda found: -(found.place.at or 0)):
            equals.setdefault(found.fit, []).append(found)
        for found in page:
            ceiling = min(ceiling, found.score)
            yield equals[found.fit].pop(0)._replace(score=float(f"{ceiling:.6g}"))


class _Ranking:
    def __init__(
        self,
        index: SearchIndex,
        query: Query,
        now: datetime,
        wanted: Callable[[RowInfo], bool],
        held: Callable[[RowInfo], bool],
    ) -> None:
        self._held, self._outdated = held, index.outdated(now.timestamp())
        self._index, self._query, self._wanted = index, query, wanted
        typed = (self._forms(word) for word in (*query.phrases, *query.words))
        self._words = {forms: self._word(forms) for forms in dict.fromkeys(typed)}
        self._dated = self._rows_of_named_dates(now.date())
        self._named = {plain_letters(word).strip(".") for word in query.words}
        self._day_scores: dict[int, float] = {}
        compared = [each.compare(self._subject(), _POOL) for each in index.vectors()]
        self._cosine: Callable[[int], float] = lambda row: sum(of(row) for _, of in compared)
        nearest = (row for rows, _ in compared for row in rows)
        self._nearest = sorted(nearest, key=self._cosine, reverse=True)[:_POOL]
        self._best_words = self._best_day = self._best_cosine = 0.0

    def _forms(self, word: str) -> tuple[str, ...]:
        return spellings(word, self._index.language, irregular=self._query.is_question)

    def _word(self, forms: tuple[str, ...]) -> _Word:
        found, size = self._index.postings(forms), sum(self._index.sizes)
        return _Word(found, _rarity(len(found.rows), size), _rarity(len(found.labels), size))

    def _own_scores(self, among: AbstractSet[int]) -> dict[int, float]:
        """BM25."""
        scores = dict.fromkeys(among, 0.0)
        for found, rarity, label_rarity in self._words.values():
            for rows, worth in ((found.rows, rarity), (found.labels, label_rarity)):
                for row in rows.keys() & scores.keys():
                    scores[row] += worth * rows[row]
        return scores

    def _rows_of_named_dates(self, today: date) -> set[int]:
        known = self._index.date_range()
        if known is None:
            return set()
        first, last = (date.fromordinal(day).year for day in known)
        periods = periods_in(self._query.text, today, range(first, last + 1))
        between = self._index.rows_between
        return {row for a, b in periods for row in between(a - _DAYS_BEFORE, b + _DAYS_AFTER)}

    def _subject(self) -> str:
        """The query without the words that most turns hold, such as the speakers' names."""
        turns, text = len(self._index.run_of), self._query.text
        for word in self._query.words if turns >= _POOL else ():
            if self._words[self._forms(word)].postings.runs.total() > _EVERYWHERE * turns:
                text = re.sub(rf"(?i)\b{re.escape(word)}(?:['’]s)?\b", "", text)
        return text if re.search(r"\w", text) else self._query.text

    def _candidates(self) -> Iterator[set[int]]:
        """The rows that may be given. Those that have only one common word are seldom needed."""
        query, likely, unlikely = self._query, set[int](), set[int]()
        for found, _, _ in self._words.values():
            if len(found.rows) > max(COMMON, sum(self._index.sizes) * _COMMON_SHARE):
                likely |= unlikely.intersection(found.rows)
                unlikely.update(found.rows)
            else:
                likely.update(found.rows)
            likely.update(found.labels)
        if query.is_question:
            likely |= self._dated
        else:
            # A word in the headings above raises a match, but does not make one.
            own = f"- context : ({' OR '.join(chain.from_iterable(self._words))})"
            phrases = (f"({' OR '.join(self._forms(phrase))})" for phrase in query.phrases)
            unlikely = self._index.matching(" AND ".join((*phrases, own)))
            likely = (likely | self._dated) & unlikely
        for row in self._nearest:
            if row in unlikely or not (query.phrases or self._cosine(row) < _RELATED):
                likely.add(row)
        if len(likely) >= _POOL:
            yield likely
            yield unlikely - likely
        else:
            yield likely | unlikely

    def _pools(self) -> Iterator[list[RowInfo]]:
        """The wanted candidates, by a first guess at their score."""
        for guesses in map(self._own_scores, self._candidates()):
            top = max(guesses.values(), default=0) or 1
            for row in guesses.keys() & self._dated:
                guesses[row] += _NAMED_DATE * top
            order = sorted(guesses, key=guesses.__getitem__, reverse=True)
            pool = self._wanted_of(row for row in self._nearest if row in guesses)
            start = 0
            chosen: list[RowInfo] = []
            while start < len(order):
                end = min(start + _POOL, len(order))
                while end < len(order) and guesses[order[end]] == guesses[order[end - 1]]:
                    end += 1
                chosen += self._wanted_of(order[start:end])
                if len(chosen) >= _POOL or end == len(order):
                    chosen.sort(
                        key=lambda p: (-guesses[p.row], -(p.at or 0), p.path, p.position, p.row)
                    )
                    yield [*chosen, *pool, *self._beside(chosen[: _POOL // 2])]
                    chosen, pool = [], []
                start = end

    def _wanted_of(self, rows: Iterable[int]) -> list[RowInfo]:
        return [*filter(self._wanted, self._index.places(rows))]

    def _beside(self, places: list[RowInfo]) -> Iterable[RowInfo]:
        """The rest of their turns, and the turns before and after, which need hold no word."""
        if not self._query.is_question:
            return ()
        around = self._index.around
        notes = {
            n for p in places if p.thread and (near := around(p.group)) for n in (p.group, *near)
        }
        return filter(self._wanted, self._index.places_in(notes))

    def rows(self) -> Iterator[Ranked]:
        done: set[int] = set()
        for pool in self._pools():
            places = {place.row: place for place in pool if place.row not in done}
            done.update(places)
            yield from self._scored([*places.values()])

    def _scored(self, places: list[RowInfo]) -> list[Ranked]:
        around = {note: self._index.around(note) for note in {p.group for p in places}}
        own_scores = self._own_scores({place.row for place in places})
        in_context = self._in_context(own_scores, around)
        days = {n: self._day_score(self._index.run_of[n]) for n in around if around[n]}
        # The first pool sets the scale for all.
        best = self._best_words = self._best_words or max(in_context.values(), default=0) or 1
        best_day = self._best_day = self._best_day or max(days.values(), default=0) or 1
        best_cosine = max(_RELATED, *map(self._cosine, self._nearest[:1]), 0)
        speakers = {place.speaker for place in places}
        named = {name for name in speakers if not self._named.isdisjoint(name.split())}
        named = named and named & self._index.speakers
        ranked = []
        for place in places:
            row, near = place.row, around[place.group]
            words, is_dated = (
                in_context[row] / best,
                row in self._dated or (place.kind == "fact" and self._held(place)),
            )
            # What is no turn has no day to gain from, and so stands in for its own.
            day = days[place.group] / best_day if near else words
            meaning = max(0, self._cosine(row)) / best_cosine
            score = words + _WHOLE_DAY * day + _NAMED_DATE * is_dated + _MEANING * meaning
            heard = _OTHER_SPEAKER if len(named) == 1 and place.speaker not in named else 1
            if place.thread:
                score *= (min(place.length, 400) / 400) ** _LENGTH_POWER
                score *= heard
                score *= 1 if near and near[0] else _OPENING
            elif all(row in word.postings.labels for word in self._words.values()):
                score *= _TITLED
            score *= _OUTDATED if place.group in self._outdated else 1
            own = own_scores[row] * place.weight
            fit = round(own, 9) if own else -row, is_dated
            support = partial(self._support, place, near, heard if near else 1)
            ranked.append(Ranked(place, score * place.weight, support, fit))
        ranked.sort(
            key=lambda r: (
                -round(r.score, 9),
                -(r.place.at or 0),
                r.place.path,
                r.place.position,
                r.place.row,
            )
        )
        return ranked

    def _in_context(
        self, own: dict[int, float], around: dict[int, tuple[int, int] | None]
    ) -> dict[int, float]:
        """A word that a message lacks counts in part if it was said nearby, but never twice."""
        scores = dict(own)
        rows_of: dict[int, list[int]] = {}
        for row in scores:
            rows_of.setdefault(row // STRIDE, []).append(row)
        turns = [(note, *near) for note, near in around.items() if near]
        for (rows, _, notes, _), rarity, _ in self._words.values():
            for note, before, after in turns:
                if note in notes or before in notes or after in notes:
                    absent = 1 - notes.get(note, 0.0)
                    beside = (1 - _BEFORE * notes.get(before, 0)) * (
                        1 - _AFTER * notes.get(after, 0)
                    )
                    for row in rows_of[note]:
                        lacking = 1 - rows.get(row, 0.0)
                        rest = 1 - absent / lacking if lacking > 0 else 0
                        scores[row] += rarity * lacking * (1 - (1 - _SAME_TURN * rest) * beside)
        return scores

    def _support(self, place: RowInfo, near: tuple[int, int] | None, heard: float) -> float:
        held = whole = 0.0
        # A quotation counts by its single words.
        for forms in {self._forms(word) for word in self._query.words if " " not in word}:
            (rows, _, notes, _), rarity, _ = self._words[forms]
            whole += rarity
            if place.row in rows or (near and place.group in notes):
                held += rarity
            elif near and near[0] in notes:
                held += rarity * _BEFORE
        return heard * held / whole if whole else 1

    def _day_score(self, day: int) -> float:
        """BM25 of all that was said that day."""
        if day not in self._day_scores:
            sizes = self._index.run_sizes
            length = sizes[day] * len(sizes) / len(self._index.run_of)
            self._day_scores[day] = sum(
                _rarity(len(days), len(sizes)) * count / (count + 0.3 + 0.9 * length)
                for (_, _, _, days), _, _ in self._words.values()
                if (count := days.get(day))
            )
        return self._day_scores[day]


def _rarity(holding: int, total: int) -> float:
    return math.log(1 + (total - holding + 0.5) / (holding + 0.5))
