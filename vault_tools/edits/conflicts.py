"""Finds the two sides of a conflict: in git's commits, between markers, or in a conflict copy."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from vault_tools.checks.name_rules import CONFLICT_MARK
from vault_tools.documents.merging import Sides
from vault_tools.storage.git import Git, GitError

HUNK = re.compile(
    rb"(?ms)^<{7}(?: [^\n]*)?\r?\n(?P<first>.*?)(?:^\|{7}(?: [^\n]*)?\r?\n(?P<base>.*?))?"
    rb"^={7}\r?\n(?P<second>.*?)^>{7}(?P<label>[^\n]*)\n?"
)
# What stands in git's folder during each, the commit that it brings in, and how it is finished.
_OPERATIONS = (
    ("MERGE_HEAD", "MERGE_HEAD", "git commit"),
    ("rebase-merge", "REBASE_HEAD", "git rebase --continue"),
    ("CHERRY_PICK_HEAD", "CHERRY_PICK_HEAD", "git cherry-pick --continue"),
    ("", "stash", "git stash drop"),
)


class Stopped(NamedTuple):
    """Where git has stopped."""

    unmerged: frozenset[str] = frozenset()
    emptied: Callable[[str], bool] = lambda folder: False  # one side kept nothing of a folder
    next_step: str = ""


def from_git(sides: Sides, wanted: Callable[[str], bool]) -> Stopped:
    """Fill `sides` from the commits, since markers do not tell whose a file or a link is."""
    try:
        git = Git(sides.store.root)
    except GitError:
        return Stopped()
    stages = [row.split("\t", 1) for row in git.names("ls-files", "-uz")]
    mark, commit, step = next(each for each in _OPERATIONS if (git.git_folder / each[0]).exists())
    unmerged = frozenset(path for _, path in stages)
    stopped = Stopped(unmerged, next_step=step if mark or unmerged else "")
    with suppress(GitError):  # Before 2.34, git has no AUTO_MERGE, which is what it left on disk.
        if not (unmerged or mark == "MERGE_HEAD"):
            return stopped
        commits = [f"{commit}^", commit, "HEAD"]
        if mark == "MERGE_HEAD":
            commits = [git.run("merge-base", "HEAD", commit).strip(), "HEAD", commit]
        base, this, other, left = (_tree(git, each) for each in (*commits, "AUTO_MERGE"))
        brought = {info.split()[1] for info, _ in stages if info.endswith("3")}
        if not mark and brought and brought.isdisjoint(this.values()):
            return Stopped(unmerged, next_step="go on in git")  # It was not the newest stash.
        changed = git.names("diff", "-z", "--name-only", "--no-renames", "--relative", "AUTO_MERGE")
        put_back = filter(sides.store.exists, {*this, *other} - left.keys())
        edited = {*(left.keys() & changed), *put_back}
        differing = {p for p, _ in (base.items() ^ this.items()) | (base.items() ^ other.items())}
        paths = [*filter(wanted, differing)]
        blobs = git.contents({t[p]: p for t in (base, this, other) for p in paths if p in t})
        if mark == "rebase-merge":
            last = git.run("rev-parse", "rebase-merge/orig-head").strip()
            log = git.run(
                "log", "-pU0", "--summary", "--no-renames", "--format=%x00", last, f"^{commit}"
            )
            sides.later = log.split("\0")
        for files, tree in ((sides.base, base), (sides.this, this), (sides.other, other)):
            files.update((path, blobs[tree[path]]) for path in paths if path in tree)
        for path in (edited & sides.this.keys()) - {*base, *other}:  # It is this side's alone.
            if data := sides.store.read_bytes(path, limit=None):
                sides.this[path] = data
                edited.remove(path)
        sides.is_complete, sides.edited = True, frozenset(edited)

        def emptied(folder: str) -> bool:
            began = {row for row in base.items() if row[0].startswith(f"{folder}/")}
            return any(began.isdisjoint(tree.items()) for tree in (this, other))

        return Stopped(unmerged, emptied, step)
    return stopped


def _tree(git: Git, commit: str) -> dict[str, str]:
    rows = (row.split("\t", 1) for row in git.names("ls-tree", "-rz", commit))
    return {path: info.split()[2] for info, path in rows if info.startswith("100")}


def split_markers(sides: Sides, path: str, data: bytes) -> None:
    """In a rebase, a cherry-pick or a stash, this side stands second."""
    hunks, order = [*HUNK.finditer(data)], ["first", "second"]
    if re.match(rb" (?:Stashed changes|[0-9a-f]{7,} \()", hunks[0]["label"]):
        order.reverse()
    sides.this[path], sides.other[path] = (HUNK.sub(b"\\g<%b>" % n.encode(), data) for n in order)
    if all(hunk["base"] is not None for hunk in hunks) and (base := HUNK.sub(rb"\g<base>", data)):
        sides.base[path] = base


def copy_rounds(
    paths: Iterable[str], twins: dict[str, str]
) -> Iterator[dict[str, tuple[str, bool]]]:
    """By original, one conflict copy at a time, and whether it is from the first one's device."""
    copies: dict[str, list[tuple[str, str]]] = {}
    for path in sorted(paths):
        mark = re.search(CONFLICT_MARK, path) if "conflict" in path.lower() else None
        if path in twins:
            copies.setdefault(twins[path], []).append(("", path))
        # A case conflict is of two files, and with no date it may be a note about such copies.
        elif mark and "case conflict" not in mark[0].lower() and re.search(r"\d{4}", mark[0]):
            device = re.sub(r"\d{4}-?\d\d-?\d\d[- ]?\d*", "", mark[0])
            copies.setdefault(path.replace(mark[0], ""), []).append((device, path))
    while taken := {original: each.pop() for original, each in copies.items() if each}:
        # The deepest note leads, since it is the one that may have to move.
        first = taken[max(taken, key=lambda path: (path.endswith(".md"), path.count("/") > 3))][0]
        yield {original: (path, device == first) for original, (device, path) in taken.items()}
