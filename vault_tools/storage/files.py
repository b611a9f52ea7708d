"""Reads one file: its bytes, its digest and its text."""

import codecs
import hashlib
import os
import re
import stat
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

from vault_tools.core.errors import DocumentIOError
from vault_tools.core.limits import MAX_NOTE_BYTES

_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# Opening a named pipe would otherwise wait for a writer.
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_UTF8_SEQUENCE = rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}"
_SAMPLE_BYTES, _CHUNK_BYTES = 2**20, 2**18


class Encoding(NamedTuple):
    codec: str = "utf-8"
    mark: bytes = b""
    # Lines end in CR alone, as on old Macs. Such text is read with LF, and written back with CR.
    lone_cr: bool = False


_UTF8 = Encoding()


class TextFile(NamedTuple):
    """`text` has the file's own line endings, and no byte order mark."""

    path: str
    text: str
    digest: str
    encoding: Encoding


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _open(file: str | os.PathLike[str]) -> tuple[int, int]:
    """A descriptor, and the file's size."""
    descriptor = os.open(file, _READ_FLAGS)
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        os.close(descriptor)
        raise OSError("it is not a regular file")
    return descriptor, status.st_size


def open_regular(file: str | os.PathLike[str]) -> BinaryIO:
    return open(_open(file)[0], "rb", buffering=0)


def read_bytes(file: str | os.PathLike[str], limit: int | None = MAX_NOTE_BYTES) -> bytes:
    descriptor, size = _open(file)
    try:
        if limit is not None and size > limit:
            raise OSError(f"it is larger than the limit of {limit // 2**20} MiB; split it")
        data = os.read(descriptor, size + 1)
        # Any other length means a short read, or a file that is still being written.
        while len(data) != size and (more := os.read(descriptor, max(size, 2**16))):
            data += more
        return data
    finally:
        os.close(descriptor)


def _marked_encoding(data: bytes) -> Encoding | None:
    return next((Encoding(codec, mark) for mark, codec in _MARKS if data.startswith(mark)), None)


def decode(data: bytes) -> tuple[str, Encoding]:
    """UTF-8, UTF-16 with a byte order mark, or Windows-1252 where UTF-8 is ruled out."""
    text, encoding = _decode_characters(data)
    if "\n" not in text and "\r" in text:
        return text.replace("\r", "\n"), encoding._replace(lone_cr=True)
    return text, encoding


def _decode_characters(data: bytes) -> tuple[str, Encoding]:
    marked = _marked_encoding(data) if data[:1] >= b"\xef" else None
    if marked is None and b"\0" in data and data.count(b"\0") * 10 > len(data):
        raise DocumentIOError("it is binary, or UTF-16 without a byte order mark; save it as UTF-8")
    encoding = marked or _UTF8
    try:
        return data[len(encoding.mark) :].decode(encoding.codec), encoding
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    if marked is None and not re.search(_UTF8_SEQUENCE + rb"|[\0\x81\x8d\x8f\x90\x9d]", data):
        return data.decode("cp1252"), Encoding("cp1252")
    raise DocumentIOError(f"line {line} is not valid {encoding.codec.upper()}; save it as UTF-8")


def looks_binary(head: bytes) -> bool:
    """For a file whose name does not say that it is text."""
    return not _marked_encoding(head) and b"\0" in head[:8192]


def decode_in_chunks(file: BinaryIO, size: int) -> Callable[[], Iterator[str]]:
    """For a file too large to hold: each call gives its text anew, with `\\n` for CRLF.

    Its start decides the encoding, and later bytes that do not fit are replaced.
    """
    file.seek(0)
    head = file.read(_SAMPLE_BYTES)
    # The last UTF-8 sequence may have been cut short.
    whole = head.rstrip(bytes(range(0x80, 0xC0)))
    whole = whole[:-1] if whole[-1:] >= b"\xc0" else whole
    encoding = _marked_encoding(head) or decode(whole)[1]

    def chunks() -> Iterator[str]:
        decoder = codecs.getincrementaldecoder(encoding.codec)("replace")
        file.seek(len(encoding.mark))
        held = ""
        while data := file.read(min(_CHUNK_BYTES, size - file.tell())):
            text = held + decoder.decode(data)
            held = "\r" if text.endswith("\r") else ""
            yield text.removesuffix(held).replace("\r\n", "\n")
        yield held + decoder.decode(b"", final=True)

    return chunks


def encode(text: str, encoding: Encoding, path: str) -> bytes:
    if encoding.lone_cr:
        text = text.replace("\r\n", "\n").replace("\n", "\r")
    try:
        data = encoding.mark + text.encode(encoding.codec)
    except UnicodeEncodeError as error:
        raise DocumentIOError(
            f"{path} is saved as {encoding.codec}, which cannot hold "
            f"{error.object[error.start]!a}; leave that character out, or save the file as UTF-8"
        ) from None
    if encoding.codec == "cp1252" and not _reads_back(data, text):
        raise DocumentIOError(
            f"{path} is saved as Windows-1252, and with this text it would be taken for "
            "UTF-8; save the file as UTF-8 first"
        )
    if len(data) > MAX_NOTE_BYTES:
        raise DocumentIOError(
            f"{path} would pass the limit of {MAX_NOTE_BYTES // 2**20} MiB for one note; "
            "write less, or put the bulk in an attachment"
        )
    return data


def _reads_back(data: bytes, text: str) -> bool:
    try:
        return _decode_characters(data)[0] == text
    except DocumentIOError:
        return False
