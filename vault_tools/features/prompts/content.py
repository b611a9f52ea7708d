"""What a resource holds, and how that is read from a file of any size."""

import codecs
import hashlib
import os
from collections.abc import Callable, Iterator
from typing import BinaryIO, Literal, NamedTuple, TypeVar

from vault_tools.core.errors import DocumentIOError, NotFoundError, VaultError, os_reason
from vault_tools.core.limits import MAX_NOTE_BYTES
from vault_tools.core.paths import is_hidden, is_note
from vault_tools.features.prompts.viewport import Chunks
from vault_tools.links.fragments import Address, Anchors, span_of
from vault_tools.storage.files import decode, digest_of, marked_encoding, open_regular
from vault_tools.storage.store import Store

T = TypeVar("T")
Absence = Literal["deleted", "binary", "missing", "unreadable"]

_STREAM_ABOVE = 2 * 2**20
_CHUNK_BYTES = 2**18
_ATTEMPTS = 5


class Content(NamedTuple):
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

    try:
        real = store.real_path(path)
    except VaultError:
        real = None
    if real is None or is_hidden(real):
        # The store's own message would say where a symlink leads.
        raise NoTextError("unreadable", f"{path} cannot be read: it leads out of bounds")
    try:
        for _ in range(_ATTEMPTS):
            with open_regular(store.root / real) as file:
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
        raise NoTextError(
            "unreadable",
            f"{address.path} is over {MAX_NOTE_BYTES // 2**20} MiB, too large to hold or scan; "
            "read it live, without a heading, a page at a time",
            size,
        )
    data = file.read()
    text = _decoded(data, address.path, size)[0]
    start, end = _span(text, address, size) if address.fragment else (0, len(text))
    part = text[start:end].replace("\r\n", "\n")
    return Content(part, text.count("\n", 0, start) + 1, len(data), digest_of(data))


def _span(text: str, address: Address, size: int) -> tuple[int, int]:
    from vault_tools.markdown.scanner import parse

    if not is_note(address.path):
        raise NoTextError("missing", f"{address.path} is no note, so it has no headings", size)
    try:
        return span_of(Anchors(parse(text)), address)
    except NotFoundError as error:
        raise NoTextError("missing", str(error), size) from None


def _decoded(data: bytes, path: str, size: int) -> tuple[str, str]:
    if not is_note(path) and not marked_encoding(data) and b"\0" in data[:8192]:
        raise NoTextError("binary", f"{path} is a binary file, so it has no text to show", size)
    try:
        text, encoding = decode(data)
    except DocumentIOError as error:
        statement = f"{path} is binary or in an unknown encoding: {error}"
        raise NoTextError("binary", statement, size) from None
    return text, encoding.codec


def _stream(file: BinaryIO, path: str, size: int) -> Stream:
    head = file.read(_STREAM_ABOVE // 2)
    marked = marked_encoding(head)
    codec = marked.codec if marked else _decoded(_whole_characters(head), path, size)[1]

    def chunks() -> Iterator[str]:
        decoder = codecs.getincrementaldecoder(codec)("replace")
        file.seek(len(marked.mark) if marked else 0)
        held = ""
        while data := file.read(min(_CHUNK_BYTES, size - file.tell())):
            text = held + decoder.decode(data)
            held = "\r" if text.endswith("\r") else ""
            yield text.removesuffix(held).replace("\r\n", "\n")
        yield held + decoder.decode(b"", final=True)

    digest = None
    if size <= MAX_NOTE_BYTES:  # nothing larger can be edited, which is what a digest is for
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    return Stream(chunks, 1, size, digest)


def _whole_characters(head: bytes) -> bytes:
    """Without a last UTF-8 sequence, which may have been cut short."""
    head = head.rstrip(bytes(range(0x80, 0xC0)))
    return head[:-1] if head[-1:] >= b"\xc0" else head
