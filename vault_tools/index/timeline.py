"""When each note of a text index was made, and which turns stand beside each other."""

from bisect import bisect_left, insort
from collections import Counter
from typing import NamedTuple

# A thread and a date's ordinal: what was said in one sitting.
Day = tuple[str, int]


class Moment(NamedTuple):
    at: float
    path: str  # orders the turns of one second
    note: int
    day: Day | None  # None for a note that is no turn


class Timeline:
    def __init__(self) -> None:
        self.moments: dict[int, Moment] = {}
        self.days: dict[Day, list[Moment]] = {}
        self.turns = 0
        self._day_of: dict[int, Day] = {}

    def add(self, note: int, path: str, at: float, date: int, thread: str) -> None:
        turns = self.days.setdefault((thread, date), []) if thread else None
        # The turns of a day share one key, which saves memory.
        day = turns[0].day if turns else (thread, date) if thread else None
        moment = self.moments[note] = Moment(at, path, note, day)
        if day and turns is not None:
            insort(turns, moment)
            self._day_of[note] = day
            self.turns += 1

    def remove(self, note: int) -> None:
        moment = self.moments.pop(note, None)
        if moment and moment.day:
            turns = self.days[moment.day]
            del turns[bisect_left(turns, moment)], self._day_of[note]
            self.turns -= 1
            if not turns:
                del self.days[moment.day]

    def around(self, note: int) -> tuple[int, int] | None:
        """The turns before and after on its day, with 0 for none. None if it is no turn."""
        moment = self.moments.get(note)
        if moment is None or moment.day is None:
            return None
        turns = self.days[moment.day]
        at = bisect_left(turns, moment)
        return turns[at - 1].note if at else 0, turns[at + 1].note if at + 1 < len(turns) else 0

    def count_by_day(self, notes: "dict[int, float]") -> "Counter[Day]":
        return Counter(filter(None, map(self._day_of.get, notes)))
