"""What git knows of where a vault's files went, in its commits and in uncommitted work."""

import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vault_tools.core.errors import os_reason
from vault_tools.core.paths import fold, is_hidden, is_note, is_scanned, name_of
from vault_tools.storage.files import read_bytes
from vault_tools.storage.git import Git, GitError

FULL_HISTORY = "run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`"
_IDS_ONLY = ("--no-show-signature", "--no-color", "--no-notes", "--format=%H")
_LOG = ("--max-count=5000", "--topo-order", *_IDS_ONLY)
_DIFF = ("--raw", "-z", "--no-abbrev", "--relative", "--ignore-submodules", "-M", "-l5000")
# In SHA-1, and the start of that in SHA-256.
_EMPTY_BLOBS = ("e69de29bb2d1d6434b8b29ae775ad8c2e48c5391", "473a0f4c3be8a93681a267e3b1e9a7dc")
_LINK_PATH = re.compile(rb"""\[\[[^\]|#\n]*|\]\([^)#\n]*|\]: \S*|(?:href|src)=["'][^"'#\n]*|\r""")


class Difference(NamedTuple):
    """In one file. A path is None on the side where the file is absent."""

    old: str | None
    new: str | None
    old_blob: str
    new_blob: str  # git does not hold that of the work tree's version


def _steps(raw: bytes) -> Iterator[list[Difference]]:
    """Each commit's differences, from git's raw format."""
    step: list[Difference] = []
    fields = iter(os.fsdecode(raw).split("\0"))
    for field in fields:
        if not field.lstrip("\n").startswith(":"):
            yield step
            step = []
            continue
        _, _, old_blob, new_blob, status = field.split()
        old = next(fields)
        new = next(fields) if status[0] in "RC" else old
        left = None if status[0] in "AC" or is_hidden(old) else old
        came = None if status == "D" or is_hidden(new) else new
        step.append(Difference(left, came, old_blob, new_blob))


def uncommitted(git: Git, commit: str) -> list[Difference]:
    """From a commit to the work tree, with the files that were only touched.

    Git sees no rename to a file that it does not track, as after a move in Obsidian. So the
    vault's new files are entered into a copy of git's index.
    """
    command = ("diff-index", *_DIFF, commit, "--")
    found = next(_steps(git.output(*command)))
    if all(each.new or not each.old for each in found):
        return found
    others = git.names("ls-files", "-z", "--others", "--exclude-standard")
    # Any id serves: an entry without a file's times is read from the work tree.
    start = os.fsencode(f"100644 {commit}\t{git.prefix}")
    entries = b"".join(start + os.fsencode(path) + b"\0" for path in others if not is_hidden(path))
    if not entries:
        return found
    try:
        with tempfile.TemporaryDirectory() as folder:
            copy = {"GIT_INDEX_FILE": os.path.join(folder, "index")}
            with suppress(FileNotFoundError):
                shutil.copy2(git.git_folder / "index", copy["GIT_INDEX_FILE"])
            enter = ("update-index", "--no-split-index", "-z", "--index-info")
            git.output(*enter, given=entries, variables=copy)
            return next(_steps(git.output(*command, variables=copy)))
    except OSError as error:
        raise GitError(f"cannot copy git's index: {os_reason(error)}; check TMPDIR") from None


def history(git: Git, *limits: str) -> list[list[Difference]]:
    """Newest first: the uncommitted work, then each commit within the `limits` of `git log`."""
    head = git.commit_id("HEAD")
    if head is None:
        return []
    log = git.output("log", *_LOG, *_DIFF, head, *limits, "--")
    return [uncommitted(git, head), *_steps(log)]


def fetch_changes(git: Git, commit: str) -> None:
    """Have a partial clone get at once what a comparison with a commit will read bit by bit."""
    options = (*_DIFF, "--no-renames")
    now = next(_steps(git.output("diff-index", *options, commit, "--")))
    log = git.output("log", *_LOG, *options, "--diff-filter=AD", f"{commit}..HEAD", "--")
    wanted = [each.old_blob for each in now if each.old and (is_scanned(each.old) or not each.new)]
    for step in _steps(log):
        if any(each.old for each in step):  # Only then is a rename looked for.
            wanted += (blob for each in step for blob in each[2:] if blob.strip("0"))
    git.fetch(wanted)


def since_written(git: Git, file: Path) -> list[str]:
    """Limits for `history` that leave out the commits from before a file was made."""
    with suppress(GitError):  # It may lie outside the repository.
        if commits := git.run("log", *_IDS_ONLY, "--", os.path.realpath(file)).split():
            return ["--not", f"{commits[-1]}^@"]
    return []


class FileHistory:
    """Where each file went, and its earlier contents, from git's differences newest first."""

    def __init__(self, steps: Iterable[list[Difference]]) -> None:
        # For each path that files have left: where they are now, or None for the deleted.
        self.ends: dict[str, list[str | None]] = {}
        # For each present path: the ids of its earlier contents, newest first.
        self.versions: defaultdict[str, list[str]] = defaultdict(list)
        fates: dict[str, str | None] = {}
        for step in steps:
            left = {}
            for old, new, blob, _ in step:
                if old is None:
                    continue
                if end := new and fates.get(new, new):
                    self.versions[end].append(blob)
                if new != old:
                    left[old] = end
                    self.ends.setdefault(old, []).append(end)
            fates |= left

    @property
    def moves(self) -> list[tuple[str, str]]:
        return [(old, new) for old, ends in self.ends.items() for new in ends if new and new != old]


def without_empty_renames(step: list[Difference]) -> list[Difference]:
    """Git takes any two empty files for one that was renamed."""
    empty = (each for each in step if each.old_blob.startswith(_EMPTY_BLOBS))
    renamed = {each for each in empty if name_of(each.old or "") != name_of(each.new or "")}
    return [each._replace(new=None) if each in renamed else each for each in step]


def likely_moves(git: Git, steps: list[list[Difference]]) -> list[tuple[str, str]]:
    """Git compares lines, and so misses the move of a short note whose links were rewritten.

    Such a note is known by its text without the links' paths, or else by its name.
    """
    unsure = [[d for d in step if d.old != d.new and d.old_blob != d.new_blob] for step in steps]
    unsure = [s if any(d.old for d in s) and any(d.new for d in s) else [] for s in unsure]
    sides = (s for step in unsure for d in step for s in ((d.old, d.old_blob), (d.new, d.new_blob)))
    blobs = git.contents({blob: path for path, blob in sides if path and is_note(path)})

    def words(path: str, blob: str) -> object:
        with suppress(OSError):
            if is_note(path):
                data = blobs[blob] if blob in blobs else read_bytes(git.folder / path)
                return _LINK_PATH.sub(b"", data)
        return object()

    def paired(step: list[Difference], doubtful: list[Difference]) -> list[Difference]:
        pairs = _pairs(doubtful, words)
        taken = set(pairs.values())
        lone = [d for d in doubtful if not ((d.old and d.new) or d.old in pairs or d.new in taken)]
        pairs |= _pairs(lone, lambda path, _: fold(name_of(path)))
        return [d._replace(new=pairs[d.old]) if d.old in pairs else d for d in step]

    return FileHistory(map(paired, steps, unsure)).moves


def _pairs(step: list[Difference], key: Callable[[str, str], object]) -> dict[str, str]:
    """From each file that left to the one that came, if no other on either side has their key."""
    sides: defaultdict[object, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for each in step:
        if each.old:
            sides[key(each.old, each.old_blob)][0].append(each.old)
        if each.new:
            sides[key(each.new, each.new_blob)][1].append(each.new)
    return {left[0]: came[0] for left, came in sides.values() if len(left) == len(came) == 1}
