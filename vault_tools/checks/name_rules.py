"""What the names of files and folders tell: conflicts of sync programs, and trouble elsewhere.

They concern attachments too, so they are found from the list of files and not note by note.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from vault_tools.checks.rule import RESOLVE
from vault_tools.core.findings import Finding
from vault_tools.core.paths import fold, name_of, name_problem
from vault_tools.index.view import View
from vault_tools.storage.changes import Delta

# What Syncthing, then Dropbox, Nextcloud and Obsidian Sync, then older Nextcloud add to a name.
CONFLICT_MARK = (
    r"(?i)\.sync-conflict-\d{8}-\d{6}(?:-[a-z0-9]{7})?"
    r"| \((?:(?:[^()]|\([^()]*\))*?['\u2019]s? )??"
    r"(?:conflicted copy|case conflict)\b(?:[^()]|\([^()]*\))*\)"
    r"|_conflict-\d{8}-\d{6}"
)
# A name with none of these is sound. Plain searches of all names at once take next to no time.
_DOUBTFUL_PARTS = ("conflict", *'*"\\<>:|?#^[]\t\r\n', "/ ", " /", "./")
_RESERVED = re.compile(r"/(?:con|prn|aux|nul|com\d|lpt\d)(?=[./])")


class _DoubtfulNames:
    """A table of the few files whose names need a closer look."""

    def __init__(self, view: View) -> None:
        self.paths: set[str] = set()
        files = view.files
        folded = self._add(files)
        if len(set(folded)) < len(folded):
            counts = Counter(folded)
            self.paths.update(p for p, key in zip(files, folded, strict=True) if counts[key] > 1)

    def apply(self, view: View, delta: Delta) -> None:
        self.paths -= delta.removed
        self._add(delta.added)
        for path in delta.added:
            if len(twins := view.resolver.twins(path)) > 1:
                self.paths.update(twins)

    def _add(self, paths: Collection[str]) -> list[str]:
        folded = [*map(fold, paths)]
        # Each name counts once, however many paths it is in.
        names = "/" + "/".join({*"/".join(folded).split("/")}) + "/"
        for sign in {*filter(names.__contains__, _DOUBTFUL_PARTS), *_RESERVED.findall(names)}:
            rows = zip(paths, folded, strict=True)
            self.paths.update([path for path, row in rows if sign in f"/{row}/"])
        return folded


def name_findings(view: View) -> Iterator[Finding]:
    with view.lock:
        paths = sorted(filter(view.shows, view.table(_DoubtfulNames).paths))
    firsts: dict[str, str] = {}
    places: dict[str, None] = {}
    for path in paths:
        if (first := firsts.setdefault(fold(path), path)) != path:
            message = f"its path differs from {first} only in letter case or Unicode form"
            hint = "macOS and Windows keep only one of them, and links mix them up; rename one"
            yield Finding("case-collision", "warning", path, 1, 1, message, hint)
        names = path.split("/")
        places.update(dict.fromkeys("/".join(names[: n + 1]) for n in range(len(names))))
    for place in places:
        yield from _of_name(view, place)


def _of_name(view: View, place: str) -> Iterator[Finding]:
    name = name_of(place)
    if mark := re.search(CONFLICT_MARK, name):
        original = place.removesuffix(name) + name[: mark.start()] + name[mark.end() :]
        message = "a sync program made this copy of a change that conflicted"
        if view.has(original):
            hint = f"merge what you need into {original}, then delete the copy"
            if (doc_type := view.doc_type(original)) and doc_type.written_by:
                hint = f"{RESOLVE}, or {hint}"
            yield Finding("conflict-copy", "warning", place, 1, 1, message, hint)
        elif re.search(r"\d{4}", mark[0]):  # With no date, it may be a note about such copies.
            hint = f"merge it into {original}, or rename it if that is gone"
            yield Finding("conflict-copy", "warning", place, 1, 1, message, hint)
    if problem := name_problem(name):
        message = f"the name does not work on every system and in every link: {problem}"
        hint = "rename it with `vault-tools move`, which keeps its links"
        yield Finding("unportable-name", "warning", place, 1, 1, message, hint)
