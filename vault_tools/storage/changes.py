"""What a commit is made of."""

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


Step = Change | Rename


def new_file(path: str, text: str) -> Change:
    return Change(path, None, encode(text, Encoding(), path))


def rewritten(file: TextFile, text: str) -> Change:
    """New text for a file that was read, in that file's encoding."""
    return Change(file.path, file.digest, encode(text, file.encoding, file.path))
