"""Tells which of the messages that are sent have been recorded before."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import count
from typing import NamedTuple

from vault_tools.features.memory.conversation_note import (
    ASKING,
    NO_RESULT,
    PROMPTS,
    Item,
    Record,
    id_in,
    without_id,
)
from vault_tools.features.memory.threads import Threads

# The same lone exchange is a retry within this time, and later it is said again.
_RETRY = timedelta(minutes=2)
# Fewer characters than this may be the same by chance, as "yes" and "Done." are.
_TELLING = 40


class Repeat(NamedTuple):
    """An exchange that was recorded before, and the items that it has gained since."""

    known: Record
    rest: list[Item]
    is_regenerated: bool = False  # Its question has another answer, so `rest` is a new exchange.


_Run = list[tuple[Repeat, int]]  # exchanges that follow each other, with the slot after each


def exchanges_in(items: Iterable[Item]) -> list[list[Item]]:
    """A new exchange starts when the user speaks after a reply, with the prompts just before."""
    exchanges: list[list[Item]] = [[]]
    for item in (item for item in items if item.text != NO_RESULT):
        last = exchanges[-1]
        if item.role in ASKING and any(each.role not in (*ASKING, *PROMPTS) for each in last):
            end = max(at for at, each in enumerate(last) if each.role not in PROMPTS) + 1
            exchanges[-1:] = last[:end], last[end:]
        exchanges[-1].append(item)
    return [each for each in exchanges if any(item.role not in PROMPTS for item in each)]


def _is_compared(mark: str) -> bool:
    """A caller may change its prompt, or leave thinking out of a history."""
    return mark[0] in "ufacr"


def _fits(mark: str, stored: str) -> bool:
    """Two ids must be the same. A forgotten message has left only its role and length."""
    (said, _, key), (was, _, its_key) = mark.partition("."), stored.partition(".")
    return key == its_key if key and its_key else was in (said, said.partition("-")[0])


def by_ids(threads: Threads, keys: list[str], exchange: list[Item]) -> Repeat | None:
    """Find an exchange by the id of one of its messages."""
    # A reply such as "Done." may have the same id, a counter, in another thread.
    named = [item for item in exchange if item.id]
    found = (k for i in reversed(named) for k in threads.with_message(i.mark, keys, i is named[0]))
    repeats = filter(None, (_compared(known, exchange) for known in dict.fromkeys(found)))
    # A question with several answers has several exchanges.
    return min(repeats, key=lambda each: (each.is_regenerated, len(each.rest)), default=None)


def _compared(known: Record, exchange: list[Item]) -> Repeat | None:
    """What an exchange has that a recorded one, with which it shares an id, does not."""
    asked = [item.mark for item in exchange if item.role == "user"]
    if asked and not any(id_in(m) or any(_fits(m, each) for each in known.marks) for m in asked):
        return None  # A question with no id is new, so its reply only reuses an id.
    left, ids = [*known.marks], {*map(id_in, known.marks)} - {""}
    marks = [item.mark for item in exchange]
    last = max(at for at, mark in enumerate(marks) if id_in(mark) in ids)
    rest = []
    for at, (item, mark) in enumerate(zip(exchange, marks, strict=True)):
        twin = next((each for each in left if _fits(mark, each)), None)
        if twin:
            left.remove(twin)
        elif id_in(mark) not in ids if item.id else at > last:
            rest.append(item)
    if known.path and asked and _replaces_answer(known, marks, rest):
        return Repeat(known, exchange, is_regenerated=True)
    return Repeat(known, rest)


def _replaces_answer(known: Record, sent: list[str], rest: list[Item]) -> bool:
    """Whether `rest` has an answer in place of the one that the exchange ended with."""
    old = next(filter(_is_compared, reversed(known.marks)), "")
    # One that only now has an id may be the same answer, as a hook and a transcript give it.
    is_answered = any(item.role == "assistant" and (id_in(old) or not item.id) for item in rest)
    return old.startswith("a") and is_answered and not any(_fits(mark, old) for mark in sent)


class History:
    """A thread's messages in order, against which a list is aligned."""

    def __init__(self, exchanges: Sequence[Record]) -> None:
        self._slots = [(mark, k) for k in exchanges for mark in k.marks if _is_compared(mark)]
        self._places: dict[str, list[int]] = {}
        for at, (mark, _) in enumerate(self._slots):
            self._places.setdefault(without_id(mark), []).append(at)

    def lone(
        self, items: list[Item], at: datetime, is_dated: bool, is_whole: bool
    ) -> Repeat | None:
        """For a list of one exchange. With `is_whole`, the history is all that its thread holds."""
        for start in reversed(self._starts(items, 0)):
            found = self._follow(items, start)
            if found is None or not found[0].known.path:
                continue
            (known, rest, _), end = found
            has_gained = bool(rest or (items[0].id and "." not in "".join(known.marks)))
            is_retry = is_whole or abs(at - known.at) <= _RETRY
            is_last = end == len(self._slots) and (has_gained or (is_retry and not is_dated))
            if is_last or (is_dated and at == known.at):
                return found[0]
        return None

    def align(self, exchanges: Sequence[list[Item]]) -> dict[int, Repeat]:
        """By position, the exchanges of a longer list that the thread holds."""
        repeats: dict[int, Repeat] = {}
        first = after = 0
        while first < len(exchanges) and after < len(self._slots):
            starts = self._starts(exchanges[first], after)
            tried = ((at, [*self._run(exchanges[first:], at)]) for at in starts[:3] + starts[-3:])
            sure = [run for start, run in tried if run and self._is_sure(run, start, first)]
            run = max(sure, key=self._rank, default=[])
            repeats.update(enumerate((repeat for repeat, _ in run), first))
            first, after = first + (len(run) or 1), run[-1][1] if run else after
        return repeats

    def _rank(self, run: _Run) -> tuple[int, int]:
        """The longest run wins; then one that ends the thread, and then the earliest."""
        end = run[-1][1]
        return len(run), -end if end < len(self._slots) else 0

    def _is_sure(self, run: _Run, start: int, first: int) -> bool:
        kept = [repeat.known for repeat, _ in run if repeat.known.path]
        if not kept:  # Lengths alone are evidence only where a whole history would have them.
            return start == first == 0
        size = sum(int(mark[1:].partition("-")[0]) for mark in kept[0].marks if mark[0] in "ua")
        is_history = first == 0 and (start == 0 or size >= _TELLING)
        return is_history or len(run) > 1 or run[-1][1] == len(self._slots)

    def _starts(self, exchange: list[Item], after: int) -> list[int]:
        said = next(filter(_is_compared, (without_id(item.mark) for item in exchange)), "")
        places = (*self._places.get(said, ()), *self._places.get(said.partition("-")[0], ()))
        return sorted(at for at in places if at >= after)

    def _run(self, exchanges: Sequence[list[Item]], at: int) -> Iterator[tuple[Repeat, int]]:
        for exchange in exchanges:
            if (found := self._follow(exchange, at)) is None:
                return
            yield found
            at = found[1]

    def _follow(self, exchange: list[Item], at: int) -> tuple[Repeat, int] | None:
        """Match an exchange from a slot on, and give the slot after its stored reply.

        Either side may lack tool calls that the other has, and a history may lack its files.
        Another answer makes another exchange.
        """
        slots, matched, last = self._slots, 0, None

        def kind(at: int) -> str:
            return slots[at][0][0] if at < len(slots) else "end"

        def after_files(at: int) -> int:
            return after_files(at + 1) if kind(at) == "f" and slots[at][1] is last else at

        def reply_end(at: int) -> int:
            return next(n for n in count(after_files(at)) if kind(n) in ("u", "f", "end"))

        for position, mark in enumerate(item.mark for item in exchange):
            at = at if mark[0] == "f" else after_files(at)
            near = range(at, min(at + 1, len(slots)) if mark[0] in "uf" else reply_end(at))
            found = next((n for n in near if _fits(mark, slots[n][0])), None)
            if found is not None:
                matched, last, at = position + 1, slots[found][1], found + 1
            elif mark[0] in "uf" and last and kind(at) == "end":
                break  # The user went on, with no answer in between.
            elif mark[0] == "u" or (mark[0] == "f" and (last is None or kind(at) == "f")):
                return None
        at = after_files(at)
        if last is None:
            return None
        stored = {without_id(mark) for mark in last.marks if not _is_compared(mark)}
        rest = [item for item in exchange[matched:] if without_id(item.mark) not in stored]
        if not any(_is_compared(item.mark) for item in rest):
            return Repeat(last, []), reply_end(at)
        return (Repeat(last, rest), at) if at == reply_end(at) else None
