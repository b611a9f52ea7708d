"""Tells which of the messages that are sent have been recorded before."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from vault_tools.features.memory.conversation_note import ASKING, PROMPTS, Item
from vault_tools.features.memory.threads import Known

# The same lone exchange is a retry within this time, and later it is said again.
_RETRY = timedelta(minutes=2)
# Fewer characters than this may be the same by chance, as "yes" and "Done." are.
_TELLING = 40


class Repeat(NamedTuple):
    """An exchange that was recorded before, and the items that it has gained since."""

    known: Known
    rest: list[Item]


def exchanges_in(items: Iterable[Item]) -> list[list[Item]]:
    """A new exchange starts when the user speaks after a reply, with the prompts just before."""
    exchanges: list[list[Item]] = [[]]
    for item in items:
        last = exchanges[-1]
        if item.role in ASKING and any(each.role not in (*ASKING, *PROMPTS) for each in last):
            end = max(at for at, each in enumerate(last) if each.role not in PROMPTS) + 1
            exchanges[-1:] = last[:end], last[end:]
        exchanges[-1].append(item)
    return [each for each in exchanges if any(item.role not in PROMPTS for item in each)]


def _is_compared(mark: str) -> bool:
    """A caller may change its prompt, or leave thinking and files out of a history."""
    return mark[0] in "uacr"


def _fits(mark: str, stored: str) -> bool:
    """Two ids must be the same. A forgotten message has left only its role and length."""
    (said, _, key), (was, _, its_key) = mark.partition("."), stored.partition(".")
    return key == its_key if key and its_key else was in (said, said.partition("-")[0])


def rest_after_ids(exchange: list[Item], known: Known) -> list[Item]:
    """What an exchange has gained, given one that has the id of some of its messages."""
    left, keys = [*known.record.marks], {mark.partition(".")[2] for mark in known.record.marks}
    marks = [item.mark for item in exchange]
    last = max(
        at for at, mark in enumerate(marks) if "." in mark and mark.partition(".")[2] in keys
    )
    rest = []
    for at, (item, mark) in enumerate(zip(exchange, marks, strict=True)):
        twin = next((each for each in left if _fits(mark, each)), None)
        if twin:
            left.remove(twin)
        elif mark.partition(".")[2] not in keys if item.id else at > last:
            rest.append(item)
    return rest


class History:
    """A thread's messages in order, against which a list is aligned."""

    def __init__(self, exchanges: Sequence[Known]) -> None:
        self._slots = [
            (mark, k) for k in exchanges for mark in k.record.marks if _is_compared(mark)
        ]
        self._places: dict[str, list[int]] = {}
        for at, (mark, _) in enumerate(self._slots):
            self._places.setdefault(mark.partition(".")[0], []).append(at)

    def lone(
        self, exchange: list[Item], at: datetime, *, is_dated: bool, is_whole: bool
    ) -> Repeat | None:
        """For a list of one exchange. With `is_whole`, the history is all that its thread holds."""
        for start in reversed(self._starts(exchange, 0)):
            found = self._follow(exchange, start)
            if found is None or not found[0].known.path:
                continue
            (known, rest), end = found
            has_gained = bool(rest or (exchange[0].id and "." not in "".join(known.record.marks)))
            is_retry = is_whole or abs(at - known.record.at) <= _RETRY
            is_last = end == len(self._slots) and (has_gained or (is_retry and not is_dated))
            if is_last or (is_dated and at == known.record.at):
                return found[0]
        return None

    def align(self, exchanges: Sequence[list[Item]]) -> dict[int, Repeat]:
        """By position, the exchanges of a longer list that the thread holds."""
        repeats: dict[int, Repeat] = {}
        first = after = 0
        while first < len(exchanges) and after < len(self._slots):
            starts = self._starts(exchanges[first], after)
            runs = [
                (start, [*self._run(exchanges[first:], start)])
                for start in starts[:3] + starts[-3:]
            ]
            sure = [run for start, run in runs if run and self._is_sure(run, start, first)]
            run = max(
                sure,
                key=lambda run: (len(run), -run[-1][1] * (run[-1][1] < len(self._slots))),
                default=[],
            )
            repeats.update(enumerate((repeat for repeat, _ in run), first))
            first, after = first + (len(run) or 1), run[-1][1] if run else after
        return repeats

    def _is_sure(self, run: list[tuple[Repeat, int]], start: int, first: int) -> bool:
        kept = [repeat.known.record for repeat, _ in run if repeat.known.path]
        if not kept:  # Lengths alone are evidence only where a whole history would have them.
            return start == first == 0
        size = sum(int(mark[1:].partition("-")[0]) for mark in kept[0].marks if mark[0] in "ua")
        return len(run) > 1 or run[-1][1] == len(self._slots) or (first == 0 and size >= _TELLING)

    def _starts(self, exchange: list[Item], after: int) -> list[int]:
        said = next(filter(_is_compared, (item.mark.partition(".")[0] for item in exchange)), "")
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

        Either side may lack tool calls that the other has. Another answer makes another exchange.
        """
        slots, matched, last = self._slots, 0, None

        def reply_end(at: int) -> int:
            return next((n for n in range(at, len(slots)) if slots[n][0][0] == "u"), len(slots))

        for position, mark in enumerate(item.mark for item in exchange):
            near = range(at, min(at + 1, len(slots)) if mark[0] == "u" else reply_end(at))
            found = next((n for n in near if _fits(mark, slots[n][0])), None)
            if found is not None:
                matched, last, at = position + 1, slots[found][1], found + 1
            elif mark[0] == "u":
                return None
        if last is None:
            return None
        stored = {mark.partition(".")[0] for mark in last.record.marks if not _is_compared(mark)}
        rest = [item for item in exchange[matched:] if item.mark.partition(".")[0] not in stored]
        if not any(_is_compared(item.mark) for item in rest):
            return Repeat(last, []), reply_end(at)
        return (Repeat(last, rest), at) if at == reply_end(at) else None
