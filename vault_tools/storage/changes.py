"""What a commit is made of, and what it did."""

from typing import NamedTuple

from vault_tools.core.paths import PROPERTY_TYPES, STATE_FOLDER, is_hidden

TRASH = ".trash"
# What is moved into this folder is removed for good as the commit ends.
ERASED = f"{STATE_FOLDER}/erased"


def is_trashed(path: str) -> bool:
    return path.startswith(TRASH + "/")


class Change(NamedTuple):
    path: str
    expected: str | None  # the digest that must be there now; None for "absent"
    content: bytes | None  # None deletes the file


class Rename(NamedTuple):
    """Of a file or folder. Renames are applied last, so changes use the old paths."""

    source: str
    destination: str

    def follow(self, path: str) -> str:
        """Where a file or folder is afterwards."""
        if path == self.source or path.startswith(self.source + "/"):
            return self.destination + path[len(self.source) :]
        return path


Step = Change | Rename


class Delta(NamedTuple):
    """The files that came, changed and went."""

    added: frozenset[str] = frozenset()
    changed: frozenset[str] = frozenset()
    removed: frozenset[str] = frozenset()

    @property
    def paths(self) -> frozenset[str]:
        return self.added | self.changed | self.removed


class Commit(NamedTuple):
    id: str
    label: str
    delta: Delta
    inverse: tuple[Step, ...]  # takes it back, while the files are as it left them
    moved: tuple[tuple[str, str], ...] = ()  # each file's old and new path


def is_recordable(path: str) -> bool:
    """What else is in a dot-folder is derived, or a program's settings, or erased for good."""
    return not is_hidden(path) or is_trashed(path) or path == PROPERTY_TYPES
