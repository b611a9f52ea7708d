"""What a commit is made of, and what it did."""

from typing import NamedTuple

from vault_tools.storage.files import Encoding, TextFile, encode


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


def new_file(path: str, text: str) -> Change:
    return Change(path, None, encode(text, Encoding(), path))


def rewritten(file: TextFile, text: str) -> Change:
    """New text for a file that was read, in that file's encoding."""
    return Change(file.path, file.digest, encode(text, file.encoding, file.path))
