"""A commit as a unified diff, for dry runs."""

import difflib
import itertools
import operator
import re
from collections.abc import Iterator, Sequence
from typing import Any

from vault_tools.core.errors import DocumentIOError
from vault_tools.storage.changes import Change, Step
from vault_tools.storage.files import decode
from vault_tools.storage.store import Store

# With more changed lines than this, a file is shown as replaced whole, which takes no search.
_MOST_CHANGES = 20_000


def unified_diff(store: Store, steps: Sequence[Step]) -> str:
    """In a form that `git apply` takes."""
    effective = store.effective(steps)
    moved = store.moved_by(effective)
    parts: list[str] = []
    for step in effective:
        if isinstance(step, Change):
            new_path = moved.pop(step.path, step.path)
            if new_path != step.path:
                parts.append(_rename_header(step.path, new_path))
            parts += _file_diff(store.read_bytes(step.path, limit=None), step, new_path)
    return "".join([*parts, *itertools.starmap(_rename_header, moved.items())])


def shared_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """How many items the two share at the start, and how many more at the end."""

    def shared(a: Sequence[str], b: Sequence[str]) -> int:
        return sum(itertools.takewhile(bool, map(operator.eq, a, b)))

    head = shared(old, new)
    return head, shared(old[head:][::-1], new[head:][::-1])


def _rename_header(old: str, new: str) -> str:
    return f"diff --git a/{old} b/{new}\nrename from {old}\nrename to {new}\n"


def _file_diff(old: bytes | None, change: Change, new_path: str) -> Iterator[str]:
    # The tab tells `patch` where a name with spaces ends.
    old_name, new_name = (path + "\t" * (" " in path) for path in (change.path, new_path))
    before = "/dev/null" if old is None else f"a/{old_name}"
    after = "/dev/null" if change.content is None else f"b/{new_name}"
    try:
        a, b = _lines(old), _lines(change.content)
    except DocumentIOError:
        yield f"Binary files {before} and {after} differ\n"
        return
    yield f"--- {before}\n+++ {after}\n"
    for hunk in _Matcher(None, a, b).get_grouped_opcodes():
        yield f"@@ -{_range(hunk[0][1], hunk[-1][2])} +{_range(hunk[0][3], hunk[-1][4])} @@\n"
        for kind, a_start, a_end, b_start, b_end in hunk:
            yield from _marked(" " if kind == "equal" else "-", a[a_start:a_end])
            if kind != "equal":
                yield from _marked("+", b[b_start:b_end])


class _Matcher(difflib.SequenceMatcher[str]):
    """difflib's own search for the lines that stay takes quadratic time."""

    def get_matching_blocks(self: Any) -> list[Any]:
        from rapidfuzz.distance import Levenshtein  # Every edit loads this module.

        if Levenshtein.distance(self.a, self.b, score_cutoff=_MOST_CHANGES) > _MOST_CHANGES:
            return [(len(self.a), len(self.b), 0)]
        return Levenshtein.editops(self.a, self.b, score_hint=64).as_matching_blocks()


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield mark + (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")


def _lines(data: bytes | None) -> list[str]:
    text, encoding = decode(data or b"")
    mark = "\ufeff" if encoding.mark and encoding.codec == "utf-8" else ""
    return re.findall(r"[^\n]*\n|[^\n]+", mark + text)
