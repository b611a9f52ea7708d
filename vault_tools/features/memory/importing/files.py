"""Finds the chats in files, folders and zips by their content, holding little of each at a time."""

import json
import os
import re
import sys
import zlib
from collections.abc import Iterator
from functools import partial
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from vault_tools.core.redaction import redact
from vault_tools.features.memory.conversation_note import Item
from vault_tools.features.memory.importing.chats import Chat, Omissions, exchanges_of, label
from vault_tools.features.memory.importing.exports import exported_chat
from vault_tools.features.memory.importing.transcripts import MAX_PART_BYTES, ClaudeCode, Codex
from vault_tools.features.memory.recording import About

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_ZIP_FILES, MAX_ZIP_DEPTH = 200_000, 2
MAX_ZIP_BYTES, MAX_ZIP_RATIO = 2**30, 100  # A zip may pass one of these, but not both.
UNREADABLE = (OSError, EOFError, RuntimeError, ValueError, BadZipFile, zlib.error, zstd.ZstdError)

_CHUNK = 2**20
# Account details, uploads and hidden files are not opened.
_LEFT_ALONE = re.compile(r"(?:users?|auth)\.json|file[-_].*|\..*")
_SIGNS = re.compile(
    rb'(?P<export>"(?:mapping|chat_messages)"\s*:)'
    rb'|(?P<codex>"type"\s*:\s*"(?:session_meta|turn_context|response_item|event_msg)")'
    rb'|"(?:sessionId|parentUuid|leafUuid|isSnapshotUpdate)"\s*:'
)
_WRAPPER = re.compile(r'\s*(?:(\[)|\{[^\[]*?"conversations"\s*:\s*(\[))?')
_OPENING = re.compile(r'\{\s*"\w+"\s*:')


def files_in(path: Path, omissions: Omissions) -> list[Path]:
    """The file itself, or those below a folder, the oldest first so that forks follow."""
    if not path.is_dir():
        return [path]
    omissions.file = str(path)
    walk = os.walk(path, onerror=lambda error: omissions.report(str(error)))
    files = (Path(top, n) for top, _, names in walk for n in names if not _LEFT_ALONE.fullmatch(n))
    return sorted(filter(Path.is_file, files), key=lambda file: (file.stat().st_mtime, file))


def chats_in(file: IO[bytes], omissions: Omissions, depth: int = 0) -> Iterator[Chat]:
    """Nothing for a file of another kind. Raises one of `UNREADABLE` for a damaged one."""
    head, name = file.read(4), omissions.file
    if head == b"PK\3\4" and (not depth or name.lower().endswith(".zip")):
        yield from _unzipped(file, omissions, depth + 1)
    elif head == b"\x28\xb5\x2f\xfd" and depth <= MAX_ZIP_DEPTH:
        file.seek(0)
        unpacked: Any = zstd.ZstdFile(file)
        yield from chats_in(unpacked, omissions, MAX_ZIP_DEPTH + 1)
    elif head[:2] in (b"\xff\xfe", b"\xfe\xff") and ".json" in name:
        omissions.report("it is UTF-16; save it as UTF-8")
    elif sign := _sign_of(head + file.read(_CHUNK)):
        if sign["export"]:
            file.seek(0)
            with TextIOWrapper(file, "utf-8-sig", "replace") as source:
                yield from _exported(source, omissions)
        else:
            reader = Codex if sign["codex"] else ClaudeCode
            yield from reader.chats(partial(_lines, file), omissions)
    elif re.search(r"\bconversations[\d-]*\.json\Z", name) and head.strip() != b"[]":
        omissions.report('it has no conversation with "mapping" or "chat_messages"')


def _sign_of(head: bytes) -> re.Match[bytes] | None:
    """An export is JSON from its start, and a transcript has an object on each line."""
    sign = _SIGNS.search(head)
    start = head.rfind(b"\n", 0, sign.start()) + 1 if sign and not sign["export"] else 0
    return sign if head[start:].lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in b"[{" else None


def _unzipped(file: IO[bytes], omissions: Omissions, depth: int) -> Iterator[Chat]:
    """Members are only read, so their names lead nowhere."""
    name = omissions.file
    if depth > MAX_ZIP_DEPTH:
        raise BadZipFile(f"zips are nested over {MAX_ZIP_DEPTH} deep; unpack it")
    with ZipFile(file) as archive:
        members = archive.infolist()
        size, packed = sum(each.file_size for each in members), file.seek(0, os.SEEK_END)
        if len(members) > MAX_ZIP_FILES or size > max(MAX_ZIP_BYTES, MAX_ZIP_RATIO * packed):
            raise BadZipFile(
                f"it unpacks to {size:,} bytes in {len(members):,} files, over the limit of "
                f"{MAX_ZIP_FILES:,} files, or of 1 GiB and {MAX_ZIP_RATIO} times its size; "
                "if you trust it, unpack it"
            )
        for member in members:
            omissions.file = f"{name}/{member.filename}"
            try:
                if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                    raise BadZipFile("only deflate can be read in parts; unpack it")
                if not _LEFT_ALONE.fullmatch(member.filename.rpartition("/")[2]):
                    with archive.open(member) as opened:
                        yield from chats_in(opened, omissions, depth)
            except UNREADABLE as error:
                omissions.report(f"cannot be read: {error}")


def _lines(file: IO[bytes], start: int = 0) -> Iterator[bytes]:
    """Of a line that is over the limit, only enough to tell that."""
    file.seek(start)
    while line := file.readline(MAX_PART_BYTES + 1):
        yield line
        while line and not line.endswith(b"\n"):
            line = file.readline(_CHUNK)


def _exported(source: IO[str], omissions: Omissions) -> Iterator[Chat]:
    for number, given in enumerate(_values(source), 1):
        about = given if isinstance(given, dict) else {}
        key = about.get("conversation_id") or about.get("id") or about.get("uuid")
        title = label(about.get("title"), about.get("name"))
        names = ", ".join(redact(str(each))[0][:80] for each in (key, title) if each)
        with omissions.reading(f"conversation {number}{names and f' ({names})'}"):
            if isinstance(given, Exception):
                raise given
            if about.get("is_do_not_remember"):
                omissions.reasons["marked not to be remembered"] += 1
            elif (chat := exported_chat(given)).items:
                yield chat
            else:
                omissions.reasons["no messages"] += 1


def _values(source: IO[str]) -> Iterator[Any]:
    """Each value of a JSON array or of a series, or else the error that it gave.

    A streaming parser would give up the whole file for one bad byte or half a surrogate pair,
    which real exports have. After a broken value, this goes on at the next that opens as it did.
    """
    text, decode = source.read(_CHUNK), json.JSONDecoder().raw_decode
    start = _WRAPPER.match(text)
    at, is_open, lost = start.end() if start else 0, bool(start and start.lastindex), ""
    while True:
        found = re.compile(re.escape(lost) or r"[^\s,]").search(text, at)
        if found and found[0] == "]":
            return
        at = found.start() if found else max(at, len(text) - len(lost))
        try:
            value, at = decode(text, at)
            if not lost or {"mapping", "chat_messages"} & value.keys():
                lost = ""
                yield value
        except (ValueError, RecursionError) as error:
            size, reason = len(text) - at, getattr(error, "msg", str(error))
            is_cut = "Unterminated" in reason or getattr(error, "pos", 0) > len(text) - 10
            if (is_cut or not found) and size < MAX_PART_BYTES:
                if more := source.read(min(max(size, _CHUNK), MAX_PART_BYTES - size)):
                    text, at = text[at:] + more, 0
                    continue
                if not lost and (found or is_open):
                    yield ValueError("the file ends in it; download the export again")
                return
            if not lost:
                limit = f"it is over the limit of {MAX_PART_BYTES // 2**20} MiB"
                yield ValueError(limit if is_cut else f"it is not valid JSON ({reason})")
            opening = _OPENING.match(text, at)
            lost, at = lost or (opening[0] if opening else "{"), at + 1


def latest_exchanges(path: str | os.PathLike[str]) -> tuple[About, list[Item]]:
    """A transcript's last exchange, after any that were interrupted, read from the file's end.

    The items have the ids that an import gives them. There are none for a subagent's transcript.
    """
    with open(path, "rb") as file:
        first, size, tail = file.readline(MAX_PART_BYTES), os.fstat(file.fileno()).st_size, _CHUNK
        sign = _SIGNS.search(first)
        reader = Codex if sign and sign["codex"] else ClaudeCode
        while True:
            start = max(size - tail, len(first))
            about, exchanges = About(), []
            for chat in reader.chats(partial(_ends, file, first, start), Omissions()):
                about, exchanges = chat.about, [*exchanges_of(chat.items)]
            answered = [at for at, e in enumerate(exchanges[:-1]) if e[-1].role == "assistant"]
            # The first exchange of a tail may have lost its start.
            if start == len(first) or answered or len(exchanges) > 2 or tail > MAX_PART_BYTES:
                kept = exchanges[answered[-1] + 1 if answered else start > len(first) :]
                return about, [item for each in kept for item in each]
            tail *= 4


def _ends(file: IO[bytes], first: bytes, start: int) -> Iterator[bytes]:
    yield first
    yield from _lines(file, start)
