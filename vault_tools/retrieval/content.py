"""Finds a file by name, and reads its text, whatever its size."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple, TypeVar

from vault_tools.core.errors import DocumentIOError, NotFoundError, VaultError, os_reason
from vault_tools.core.limits import MAX_NOTE_BYTES
from vault_tools.core.paths import Audience, PathLike, inside_path, is_note
from vault_tools.index.view import View
from vault_tools.links.fragments import Address, Anchors, block_id_of, span_of, split_address
from vault_tools.retrieval.viewport import Chunks
from vault_tools.storage.files import (
    decode,
    decode_in_chunks,
    digest_of,
    looks_binary,
    open_regular,
)
from vault_tools.storage.state import withheld
from vault_tools.storage.store import Store

T = TypeVar("T")
Absence = Literal["deleted", "binary", "missing", "unreadable"]

_STREAM_ABOVE = 2 * 2**20
_ATTEMPTS = 5


class Content(NamedTuple):
    """The text of a file, section or block, with the size and digest of its whole file."""

    text: str
    first_line: int = 1  # the number that its first line has in its file
    size: int | None = None  # of the whole file, in bytes
    digest: str | None = None  # of the whole file


class Stream(NamedTuple):
    """Like `Content`, for as long as its file is open."""

    text: Chunks
    first_line: int
    size: int
    digest: str | None


class NoTextError(DocumentIOError):
    """There is no text to show, and the message is what is shown instead."""

    def __init__(self, status: Absence, statement: str, size: int | None = None) -> None:
        super().__init__(statement)
        self.status, self.size = status, size


def find_file(store: Store, address: PathLike, listing: Callable[[], View]) -> Address:
    """From a path, which needs no `listing`, or from a name that only one file has."""
    if not isinstance(address, str | os.PathLike):
        raise VaultError(f"the address is {address!r:.60}; give a file's name or path")
    name, fragment = split_address(os.fspath(address))
    path = inside_path(store.root, name)
    if "#" not in os.fspath(address) or not os.path.lexists(store.root / address):
        for exact in (path, path + ".md"):
            if _is_file(store, exact):
                return Address(exact, fragment)
    found = listing().locate(address)
    if not _is_file(store, found.path):
        raise NotFoundError(
            f"{found.path} is behind a symlink that leads out of bounds; "
            "copy the file into the vault"
        )
    return found


def _real_file(store: Store, path: str) -> Path | None:
    """None if it is out of bounds. The store's own error would say where a symlink leads."""
    try:
        real = store.real_path(path)
    except VaultError:
        return None
    return store.root / real if Audience().admits(real) else None


def _is_file(store: Store, path: str) -> bool:
    real = _real_file(store, path)
    return real is not None and os.path.isfile(real)


def read_content(store: Store, address: Address) -> Content:
    """The whole text of a file, section or block, with `\\n` for line breaks."""
    return _with_file(store, address.path, lambda file: _content(file, address))


def use_content(store: Store, address: Address, use: Callable[[Content | Stream], T]) -> T:
    """Like `use(read_content(...))`, but a large file is not held in memory."""

    def work(file: BinaryIO) -> T:
        size = os.fstat(file.fileno()).st_size
        if address.fragment or size <= _STREAM_ABOVE:
            return use(_content(file, address))
        return use(_stream(file, address.path, size))

    return _with_file(store, address.path, work)


def _with_file(store: Store, path: str, work: Callable[[BinaryIO], T]) -> T:
    """Works on one open file, and again if that was rewritten in place meanwhile."""

    def version(file: BinaryIO) -> tuple[int, int]:
        status = os.fstat(file.fileno())
        return status.st_size, status.st_mtime_ns

    if (real := _real_file(store, path)) is None:
        raise NoTextError("unreadable", f"{path} cannot be read: it leads out of bounds")
    if withheld(store.root)(path):
        way_out = "wait for that, or if it was interrupted, run `vault-tools recover`"
        raise NoTextError("unreadable", f"text is being forgotten from {path}; {way_out}")
    try:
        for _ in range(_ATTEMPTS):
            with open_regular(real) as file:
                before = version(file)
                result = work(file)
                after = version(file)
            # A log that is only growing would never hold still, and what was read of it stands.
            if after == before or after[0] > before[0] > _STREAM_ABOVE:
                return result
    except (FileNotFoundError, NotADirectoryError):
        raise NoTextError("deleted", f"{path} has been deleted or moved") from None
    except OSError as error:
        raise NoTextError("unreadable", f"{path} cannot be read: {os_reason(error)}") from None
    raise NoTextError("unreadable", f"{path} keeps changing while it is read; try again")


def _content(file: BinaryIO, address: Address) -> Content:
    size = os.fstat(file.fileno()).st_size
    if size > MAX_NOTE_BYTES:
        problem = f"{address.path} is over {MAX_NOTE_BYTES // 2**20} MiB, too large to hold or scan"
        way_out = "read it live, without a heading, a page at a time"
        raise NoTextError("unreadable", f"{problem}; {way_out}", size)
    data = file.read()
    with _decoding(address.path, data, size):
        text = decode(data)[0]
    start, end = _span(text, address, size) if address.fragment else (0, len(text))
    part = text[start:end].replace("\r\n", "\n")
    return Content(part, text.count("\n", 0, start) + 1, len(data), digest_of(data))


def _span(text: str, address: Address, size: int) -> tuple[int, int]:
    from vault_tools.markdown.scanner import parse

    if not is_note(address.path):
        raise NoTextError("missing", f"{address.path} is no note, so it has no headings", size)
    try:
        return widened(text, address, span_of(Anchors(parse(text)), address))
    except NotFoundError as error:
        raise NoTextError("missing", str(error), size) from None


def widened(text: str, address: Address, span: tuple[int, int]) -> tuple[int, int]:
    """A block reaches back to a comment that names its id, as an exchange's does."""
    block_id = re.escape(block_id_of(address.fragment) or "")
    opening = block_id and re.search(rf"(?m)^<!-- \w+ {block_id} .*-->\s*", text[: span[1]])
    return (min(opening.end(), span[0]), span[1]) if opening else span


@contextmanager
def _decoding(path: str, head: bytes, size: int) -> Iterator[None]:
    if not is_note(path) and looks_binary(head):
        raise NoTextError("binary", f"{path} is a binary file, so it has no text to show", size)
    try:
        yield
    except DocumentIOError as error:
        statement = f"{path} is binary or in an unknown encoding: {error}"
        raise NoTextError("binary", statement, size) from None


def _stream(file: BinaryIO, path: str, size: int) -> Stream:
    with _decoding(path, file.read(2**16), size):
        chunks = decode_in_chunks(file, size)
    digest = None
    if size <= MAX_NOTE_BYTES:  # nothing larger can be edited, which is what a digest is for
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    return Stream(chunks, 1, size, digest)
