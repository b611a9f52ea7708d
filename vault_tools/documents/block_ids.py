"""Numbers a note's claims and facts, so that a deleted one's id is not given to another."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count

from vault_tools.storage.files import digest_of
from vault_tools.storage.store import Store


def new_ids(prefix: str, text: str, after: int = 0) -> Iterator[str]:
    """`claim-001` and on, after the highest number that `text` defines or links to."""
    used = re.findall(rf"\^{prefix}-([0-9]{{1,9}})\b", text)
    return (f"{prefix}-{number:03d}" for number in count(max([after, *map(int, used)]) + 1))


class IdCounter:
    """Remembers the last id given, which the note forgets if a person deletes that line.

    Used under the vault lock. It is a hint: without it, numbering goes by the note alone.
    """

    def __init__(self, store: Store, path: str, prefix: str) -> None:
        self._prefix = prefix
        self._file = store.state_file("ids") / f"{digest_of(os.fsencode(path))[:16]}-{prefix}"

    def fresh(self, text: str) -> Iterator[str]:
        last = 0
        with suppress(OSError, ValueError):
            last = int(self._file.read_bytes())
        return new_ids(self._prefix, text, last)

    def record(self, last_id: str) -> None:
        with suppress(OSError):
            self._file.parent.mkdir(exist_ok=True)
            self._file.write_bytes(last_id.rpartition("-")[2].encode())
