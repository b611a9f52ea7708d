"""A commit as a unified diff, for dry runs."""

import difflib
import re
from collections.abc import Iterator, Sequence

from vault_tools.storage.changes import Change, Rename, Step
from vault_tools.storage.files import decode
from vault_tools.storage.store import Store


def unified_diff(store: Store, steps: Sequence[Step]) -> str:
    parts: list[str] = []
    for step in store.effective(steps):
        if isinstance(step, Rename):
            parts.append(
                f"diff --git a/{step.source} b/{step.destination}\n"
                f"rename from {step.source}\nrename to {step.destination}\n"
            )
        else:
            parts += _file_diff(store.read_bytes(step.path), step)
    return "".join(parts)


def _file_diff(old: bytes | None, change: Change) -> Iterator[str]:
    before = "/dev/null" if old is None else f"a/{change.path}"
    after = "/dev/null" if change.content is None else f"b/{change.path}"
    for line in difflib.unified_diff(_lines(old), _lines(change.content), before, after):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _lines(data: bytes | None) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", decode(data or b"")[0])
