"""Which turns a user has, without listing a folder that may hold 50,000.

A counter remembers the highest number together with the folder's own times and link count.
Any pull, sync or deletion changes those, and then the folder is listed again.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vault_tools.core.paths import STATE_FOLDER
from vault_tools.features.turns.folders import turn_name, turn_number_of
from vault_tools.storage.files import digest_of
from vault_tools.storage.store import Store

_LONGEST_GAP_TO_PROBE = 16


class Count(NamedTuple):
    highest: int
    signature: str
    # Stays the same for as long as only our writers have added turns.
    generation: str


# For readers, which write nothing into the vault.
_LISTED: dict[Path, Count] = {}


class Numbering:
    def __init__(self, store: Store, turns_folder: str) -> None:
        self._store = store
        self._folder = turns_folder
        self.directory = store.file(turns_folder)
        self.key = digest_of(os.fsencode(turns_folder))[:16]

    def count(self) -> Count:
        signature = self._signature()
        for count in (self._saved(), _LISTED.get(self.directory)):
            # The two probes cover a change within one tick of the file system's clock.
            if (
                count
                and count.signature == signature
                and self._exists(count.highest)
                and not self._exists(count.highest + 1)
            ):
                return count
        highest = max(self._listed(), default=0)
        count = _LISTED[self.directory] = Count(highest, signature, f"{signature} {highest}")
        return count

    def record_next(self, before: Count) -> None:
        """Under the lock, once the turn after `before` exists."""
        count = Count(before.highest + 1, self._signature(), before.generation)
        with suppress(OSError):
            self._store.state_file(f"turns-{self.key}").write_bytes(json.dumps(count).encode())

    def newest_first(self, start: int) -> Iterator[int]:
        """The numbers that have a folder, from `start` down."""
        gap = 0
        for number in range(start, 0, -1):
            gap = 0 if self._exists(number) else gap + 1
            if not gap:
                yield number
            elif gap > _LONGEST_GAP_TO_PROBE:
                yield from sorted((n for n in self._listed() if 0 < n < number), reverse=True)
                return

    def _exists(self, number: int) -> bool:
        return os.path.lexists(f"{self.directory}/{turn_name(number)}")

    def _listed(self) -> set[int]:
        return set(filter(None, map(turn_number_of, self._store.names_in(self._folder))))

    def _signature(self) -> str:
        try:
            stat = self.directory.stat()
        except OSError:
            return ""
        return f"{stat.st_ino} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_nlink}"

    def _saved(self) -> Count | None:
        with suppress(OSError, ValueError, TypeError):
            file = self._store.root / STATE_FOLDER / f"turns-{self.key}"
            highest, signature, generation = json.loads(file.read_bytes())
            return Count(int(highest), signature, str(generation))
        return None
