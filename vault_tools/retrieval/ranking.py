"""The one ranking, of `search`, `recall` and `ask`. docs/recall.md says what each part gives.

Words, dates and meaning first choose a pool of rows cheaply. Each is then scored in its context.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Set as AbstractSet
from datetime import date, datetime
from functools import partial
from heapq import nlargest
from itertools import chain, islice
from typing import NamedTuple

from vault_tools.index.lookup import STRIDE, Postings, RowInfo, SearchIndex
from vault_tools.index.terms import common_words, plain_letters, spellings
from vault_tools.retrieval.dates import Period, periods_in
from vault_tools.retrieval.query import Query

_POOL = 50
# Of a long query only the rarest words count. The others cost most, and change least.
_MOST_WORDS = 12
# A word in more rows tells little and is slow to read, so it counts only among the few rarest.
_MANY_ROWS, _FEW_WORDS = 10_000, 5
# What a word such as "during" counts for.
_COMMON_WORD = 0.2
# What a word counts for in the rest of a turn or section, and in those before and after. An answer
# seldom repeats the question before it.
_SAME_GROUP, _BEFORE, _AFTER = 0.7, 0.5, 0.25
# These are added, to the words' score scaled so that the best is 1. A run is a day or a note.
_WHOLE_RUN, _NAMED_DATE, _MEANING = 0.3, 0.7, 0.7
# People speak of a thing until some days after.
_DAYS_AFTER = 3
# These multiply: for the words of someone else than the speaker who is asked about, and for what
# is outdated, or is one more section of a note.
_OTHER_SPEAKER, _SECOND_CHOICE = 0.8, 0.5
# A section whose title or heading holds the whole query is about it; others only mention it.
_TITLED = 1.5
# BM25 favours short messages, which say least. This is undone around a usual length.
_USUAL, _LONG, _LENGTH_POWER = 200, 400, 0.15
# Unrelated texts stay below this cosine, so a row with none of the words needs it.
_RELATED = 0.25
# A word in this share of the turns says nothing of what a query means.
_EVERYWHERE = 0.4
# Equals change places only within a page of this many, so no limit changes the order.
_PAGE = 10

Test = Callable[[RowInfo], bool]


class Ranked(NamedTuple):
    place: RowInfo
    score: float
    # From 0 to 1: how much of the query the row holds. Rare words count most.
    support: Callable[[], float] = float
    # The same for rows that fit the query equally by their own words and date.
    fit: tuple[float, bool] = 0, False
    holding: Iterable[dict[int, float]] = ()  # for each word of the query, the rows that have it


class _Word(NamedTuple):
    postings: Postings
    rarity: float
    label_rarity: float
    is_common: bool


def rank(
    index: SearchIndex,
    query: Query,
    now: datetime,
    wanted: Test,
    unit: Callable[[RowInfo], int] = lambda place: place.row,
    held: Test = lambda place: False,
) -> Iterator[Ranked]:
    """Best first, and the newer among equals. Of the rows of one `unit`, only the best is given.

    A fact that `held` at a time that is asked about ranks as if it were of that date.
    """
    ranked, ceiling = _Ranking(index, query, now, wanted, held).rows(unit), math.inf
    while page := [*islice(ranked, _PAGE)]:
        equals: dict[tuple[float, bool], list[Ranked]] = {}
        for found in sorted(page, key=lambda found: -(found.place.at or 0)):
            equals.setdefault(found.fit, []).append(found)
        for found in page:
            ceiling = min(ceiling, found.score)
            yield equals[found.fit].pop(0)._replace(score=float(f"{ceiling:.6g}"))


class _Ranking:
    def __init__(
        self, index: SearchIndex, query: Query, now: datetime, wanted: Test, held: Test
    ) -> None:
        self._index, self._query, self._wanted, self._held = index, query, wanted, held
        self._outdated = index.outdated(now.timestamp())
        self._words = self._telling_words()
        periods = self._named_periods(now.date())
        self._of_the_days = {row for a, b in periods for row in index.rows_between(a, b)}
        after = (row for _, b in periods for row in index.rows_between(b + 1, b + _DAYS_AFTER))
        self._dated = self._of_the_days.union(after)
        self._named = {plain_letters(word).strip(".") for word in query.words}
        compared = [each.compare(self._subject(), _POOL) for each in index.vectors()]
        self._cosine: Callable[[int], float] = lambda row: sum(of(row) for _, of in compared)
        nearest = (row for rows, _ in compared for row in rows)
        self._nearest = nlargest(_POOL, nearest, self._cosine)
        self._best_words = self._best_run = 0.0

    def _forms(self, word: str) -> tuple[str, ...]:
        return spellings(word, self._index.language, irregular=self._query.is_question)

    def _telling_words(self) -> dict[tuple[str, ...], _Word]:
        index, size, typed = self._index, self._index.size, self._query.words
        common = common_words(index.language)
        worth = {
            self._forms(word): _COMMON_WORD if word in common else 1.0
            for word in (*self._query.phrases, *typed)
        }
        words, most = {}, max(worth.values(), default=1)
        is_costly = len(worth) > _MOST_WORDS or size > _MANY_ROWS
        found = {forms: count for forms in worth if is_costly and (count := index.count(forms))}
        rarest = nlargest(_MOST_WORDS, found, lambda w: worth[w] * _rarity(found[w], size))
        for forms, share in worth.items():
            is_slow = found.get(forms, 0) > _MANY_ROWS
            is_minor = share < most or forms not in rarest[:_FEW_WORDS]
            if forms in found and (forms not in rarest or (is_slow and is_minor)):
                continue
            postings = index.postings(forms)
            in_rows, in_labels = (share * _rarity(len(each), size) for each in postings[:2])
            words[forms] = _Word(postings, in_rows, in_labels, share < most)
        return words

    def _own_scores(self, among: AbstractSet[int]) -> dict[int, float]:
        """BM25."""
        scores = dict.fromkeys(among, 0.0)
        for found, rarity, label_rarity, _ in self._words.values():
            for rows, worth in ((found.rows, rarity), (found.labels, label_rarity)):
                for row in rows.keys() & scores.keys():
                    scores[row] += worth * rows[row]
        return scores

    def _named_periods(self, today: date) -> list[Period]:
        known = self._index.date_range()
        if known is None:
            return []
        first, last = (date.fromordinal(day).year for day in known)
        return periods_in(self._query.text, today, range(first, last + 1))

    def _subject(self) -> str:
        """The query without the words that most turns hold, such as the speakers' names."""
        turns, text = len(self._index.run_of), self._query.text
        for word in self._query.words if turns >= _POOL else ():
            found = self._words.get(self._forms(word))
            if found and found.postings.runs.total() > _EVERYWHERE * turns:
                text = re.sub(rf"(?i)\b{re.escape(word)}(?:['’]s)?\b", "", text)
        return text if re.search(r"\w", text) else self._query.text

    def _candidates(self) -> set[int]:
        """The rows that may be given."""
        query, words = self._query, {f: w for f, w in self._words.items() if not w.is_common}
        if query.is_question:
            holding = (rows for word in words.values() for rows in word.postings[:2])
            found = self._of_the_days.union(*holding)
        else:
            # A word in the headings above raises a match, but does not make one.
            own = f"- context : ({' OR '.join(chain.from_iterable(words))})"
            phrases = [f"({' OR '.join(self._forms(phrase))})" for phrase in query.phrases]
            found = self._index.matching(" AND ".join(phrases or [own]))
        related = (row for row in self._nearest if self._cosine(row) >= _RELATED)
        return found if query.phrases else found.union(related)

    def _pools(self) -> Iterator[list[RowInfo]]:
        """The wanted candidates, by a first guess at their score."""
        guesses = self._own_scores(self._candidates())
        # Those that are best by meaning, and those that rows of the date would crowd out.
        others = [row for row in self._nearest if row in guesses]
        if self._dated:  # All equals come in, or the order of indexing would choose among them.
            least = min(nlargest(_POOL // 2, guesses.values()), default=0)
            others += (row for row, guess in guesses.items() if guess and guess >= least)
        top = max(guesses.values(), default=0) or 1
        for row in guesses.keys() & self._dated:
            guesses[row] += _NAMED_DATE * top
        order = sorted(guesses, key=guesses.__getitem__, reverse=True)
        pool, chosen, start = self._wanted_of(others), list[RowInfo](), 0
        while start < len(order):
            end = min(start + _POOL, len(order))
            while end < len(order) and guesses[order[end]] == guesses[order[end - 1]]:
                end += 1
            chosen += self._wanted_of(order[start:end])
            if len(chosen) >= _POOL or end == len(order):
                chosen.sort(key=lambda place: _order(guesses[place.row], place))
                yield [*chosen, *pool, *self._beside(chosen[: _POOL // 2])]
                chosen, pool = [], []
            start = end

    def _wanted_of(self, rows: Iterable[int]) -> list[RowInfo]:
        return [*filter(self._wanted, self._index.places(rows))]

    def _beside(self, places: list[RowInfo]) -> Iterable[RowInfo]:
        """The rest of their turns, and the turns before and after, which need hold no word."""
        turns = {place.group for place in places if place.thread and self._query.is_question}
        groups = {n for turn in turns for n in (turn, *(self._index.around(turn) or ()))}
        return filter(self._wanted, self._index.places_in(groups))

    def rows(self, unit: Callable[[RowInfo], int]) -> Iterator[Ranked]:
        done, given, of_note = set[int](), set[int](), Counter[str]()
        for pool in self._pools():
            places = {place.row: place for place in pool if place.row not in done}
            done.update(places)
            kept = []
            for found in _best_first(self._scored([*places.values()])):
                if (name := unit(place := found.place)) not in given:
                    given.add(name)
                    score = found.score * _SECOND_CHOICE ** min(of_note[place.path], _PAGE)
                    of_note[place.path] += not place.thread and place.group in self._index.run_of
                    kept.append(found._replace(score=score))
            yield from _best_first(kept)

    def _scored(self, places: list[RowInfo]) -> Iterator[Ranked]:
        index = self._index
        around = {group: index.around(group) for group in {place.group for place in places}}
        own_scores = self._own_scores({place.row for place in places})
        in_context = self._in_context(own_scores, around)
        runs = {run: self._run_score(run) for run in {*map(index.run_of.get, around)} if run}
        # The first pool sets the scale for all.
        best = self._best_words = self._best_words or max(in_context.values(), default=0) or 1
        best_run = self._best_run = self._best_run or max(runs.values(), default=0) or 1
        best_cosine = max([_RELATED, *map(self._cosine, self._nearest[:1])])
        named = {p.speaker for p in places if not self._named.isdisjoint(p.speaker.split())}
        named = {*filter(index.is_speaker, named)}
        holding = [word.postings.rows for word in self._words.values() if not word.is_common]
        for place in places:
            row, near = place.row, around[place.group]
            words, is_dated = in_context[row] / best, row in self._dated
            is_dated = self._held(place) or is_dated if place.kind == "fact" else is_dated
            # What is in no run stands in for its own, and what has no date may be of any.
            run = runs[index.run_of[place.group]] / best_run if near else words
            dated = is_dated or 0.5 * bool(self._dated and place.at is None)
            meaning = max(0, self._cosine(row)) / best_cosine
            score = words + _WHOLE_RUN * run + _NAMED_DATE * dated + _MEANING * meaning
            is_other = place.thread and len(named) == 1 and place.speaker not in named
            heard = _OTHER_SPEAKER if is_other else 1
            if place.thread:
                score *= (min(place.length, _LONG) / _USUAL) ** _LENGTH_POWER
            elif all(row in word.postings.labels for word in self._words.values()):
                score *= _TITLED
            elif near:  # A section that says next to nothing still has its note's title.
                score *= (min(place.length + 1, _USUAL) / _USUAL) ** _LENGTH_POWER
            weight = heard * place.weight * (_SECOND_CHOICE if place.group in self._outdated else 1)
            own = own_scores[row] * weight
            fit = round(own, 9) if own else -row, is_dated
            support = partial(self._support, place, near, heard)
            yield Ranked(place, score * weight, support, fit, holding)

    def _in_context(
        self, own: dict[int, float], around: dict[int, tuple[int, int] | None]
    ) -> dict[int, float]:
        """A word that a row lacks counts in part if it stands nearby, but never twice."""
        scores = dict(own)
        rows_of: dict[int, list[int]] = {}
        for row in scores:
            rows_of.setdefault(row // STRIDE, []).append(row)
        in_runs = [(group, *near) for group, near in around.items() if near]
        for (rows, _, groups, _), rarity, _, _ in self._words.values():
            for group, before, after in in_runs:
                if group in groups or before in groups or after in groups:
                    absent = 1 - groups.get(group, 0.0)
                    beside = 1 - _BEFORE * groups.get(before, 0)
                    beside *= 1 - _AFTER * groups.get(after, 0)
                    for row in rows_of[group]:
                        lacking = 1 - rows.get(row, 0.0)
                        rest = 1 - absent / lacking if lacking > 0 else 0
                        scores[row] += rarity * lacking * (1 - (1 - _SAME_GROUP * rest) * beside)
        return scores

    def _support(self, place: RowInfo, near: tuple[int, int] | None, heard: float) -> float:
        held = whole = 0.0
        # A quotation counts by its single words.
        single = {self._forms(word) for word in self._query.words if " " not in word}
        for (rows, _, groups, _), rarity, _, _ in (
            word for forms, word in self._words.items() if forms in single
        ):
            whole += rarity
            if place.row in rows or (near and place.group in groups):
                held += rarity
            elif near and near[0] in groups:
                held += rarity * _BEFORE
        return heard * held / whole if whole else 1

    def _run_score(self, run: int) -> float:
        """BM25 of a whole day or note, with its groups for words."""
        sizes = self._index.run_sizes
        length = sizes[run] * len(sizes) / len(self._index.run_of)
        return sum(
            _rarity(len(runs), len(sizes)) * count / (count + 0.3 + 0.9 * length)
            for (_, _, _, runs), *_ in self._words.values()
            if (count := runs.get(run))
        )


def _order(score: float, place: RowInfo) -> tuple[float, float, str, int, int]:
    return -round(score, 9), -(place.at or 0), place.path, place.position, place.row


def _best_first(ranked: Iterable[Ranked]) -> list[Ranked]:
    return sorted(ranked, key=lambda found: _order(found.score, found.place))


def _rarity(holding: int, total: int) -> float:
    return math.log(1 + (total - holding + 0.5) / (holding + 0.5))
