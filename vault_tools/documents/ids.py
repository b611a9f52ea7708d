"""Numbers for claims, facts, questions and the like, of which none is given twice.

The highest is kept in two places. A counter in `.vault-tools/` outlasts an editor's stale save,
and the note's own `last_ids` property travels to a clone.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import count
from pathlib import Path

from vault_tools.markdown.front_matter import load_properties
from vault_tools.markdown.note import Note
from vault_tools.markdown.property_edits import set_properties
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.markdown.scanner import parse
from vault_tools.storage.files import digest_of
from vault_tools.storage.store import Store

LAST_IDS = "last_ids"

_giving: ContextVar["Ids | None"] = ContextVar("ids", default=None)


def format_id(kind: str, number: int) -> str:
    return f"{kind}-{number:03d}"


def _kept(properties: Mapping[str, object]) -> dict[str, int]:
    listed = " ".join(PropertyReader(properties).texts(LAST_IDS)).lower()
    found = re.findall(r"([a-z][a-z-]*)-([0-9]{1,9})\b", listed)
    # A merge may leave two of a kind, of which the higher counts.
    return dict(sorted((kind, int(number)) for kind, number in found))


class Ids:
    """Gives out numbers that were never used before. Get one from `giving_ids`.

    Each call starts anew, so a plan that is run again gets the same numbers. Keep the iterator to
    draw several.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._given: dict[Path, int] = {}
        self.given_in: dict[str, dict[str, int]] = {}  # by note, the last of each kind

    def last(self, place: str, kind: str) -> int:
        """Return the highest number that this copy of the vault gave at `place`, or 0."""
        with suppress(OSError, ValueError):
            return int(self._counter(place, kind).read_bytes())
        return 0

    def numbers(self, place: str, kind: str, used: Iterable[int]) -> Iterator[int]:
        """Yield numbers above all that are `used` or were given at `place`, such as a folder."""
        for number in count(max([self.last(place, kind), *used]) + 1):
            self._given[self._counter(place, kind)] = number
            yield number

    def in_note(self, path: str, kind: str, text: str, used: Iterable[int] = ()) -> Iterator[int]:
        """Yield numbers that the note, whose text is `text`, has never held or linked to."""
        kept = _kept(load_properties(text)).get(kind, 0)
        # In block ids and links, and in a `last_ids` outside the properties.
        named = re.findall(rf"(?:\^|{LAST_IDS}: )(?i:{kind})-([0-9]{{1,9}})\b", text)
        for number in self.numbers(path, kind, [kept, *map(int, named), *used]):
            self.given_in.setdefault(path, {})[kind] = number
            yield number

    def block_ids(self, path: str, kind: str, text: str) -> Iterator[str]:
        """Yield new block ids, such as `claim-001`, for the note at `path` with this `text`."""
        return (format_id(kind, number) for number in self.in_note(path, kind, text))

    def inherit(self, path: str, kinds: Iterable[str]) -> None:
        """A note that is made where one was deleted keeps that one's highest ids."""
        if last := {kind: number for kind in kinds if (number := self.last(path, kind))}:
            self.given_in[path] = last

    def retire(self, place: str, kind: str, number: int) -> None:
        """Keeps a number used, though what had it is about to be removed."""
        self._given[self._counter(place, kind)] = max(number, self.last(place, kind))

    def remember(self) -> None:
        for counter, number in self._given.items():
            with suppress(OSError):
                counter.parent.mkdir(exist_ok=True)
                counter.write_bytes(b"%d" % number)

    def _counter(self, place: str, kind: str) -> Path:
        return self._store.state_file("ids") / f"{digest_of(os.fsencode(place))[:16]}-{kind}"


@contextmanager
def giving_ids(store: Store) -> Iterator[Ids]:
    """Give out block ids for a write, none of them twice, even after a deletion.

    Put `with giving_ids(vault.store) as ids:` around `vault.edit`, and draw an id in the plan with
    `next(ids.block_ids(path, "tip", text))`. It holds the vault lock, and a write that fails uses
    up no number.
    """
    with store.locked():
        ids = Ids(store)
        token = _giving.set(ids)
        try:
            yield ids
        finally:
            _giving.reset(token)
        ids.remember()


def last_given(path: str) -> dict[str, int]:
    """By kind, the last number that the write under way has given in a note."""
    ids = _giving.get()
    return ids.given_in.get(path, {}) if ids else {}


def with_last_ids(path: str, text: str, note: Note) -> tuple[str, Note]:
    """A draft and its scan, with the ids that this write has given in its properties."""
    if not (given := last_given(path)):
        return text, note
    last = _kept(note.properties)
    last |= {kind: max(n, last.get(kind, 0)) for kind, n in given.items()}
    listed = ", ".join(format_id(kind, number) for kind, number in sorted(last.items()))
    marked = set_properties(text, {LAST_IDS: listed}, path)
    if len(marked) == len(text):
        # Mostly one digit changes, and a long note need not be scanned again.
        head = parse(marked[: note.body_start])
        if head.property_spans == note.property_spans:
            return marked, note._replace(properties=head.properties)
    return marked, parse(marked)
