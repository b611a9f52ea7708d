"""One file's scan, in the packed form that is cached and passed between processes."""

import marshal
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, cast, get_args

from vault_tools.core.errors import DocumentIOError, os_reason
from vault_tools.core.paths import is_base, is_note
from vault_tools.documents.doctype import declared_type
from vault_tools.markdown import parser_version
from vault_tools.markdown.note import Note, Problem, record
from vault_tools.storage.files import decode, digest_of, read_bytes
from vault_tools.storage.walk import Signature

# The fields of a `Note` from one to the other are tuples of records.
_FIRST, _LAST = Note._fields.index("property_spans"), Note._fields.index("aliases")
_GROUPS = [*Note.__annotations__.values()][_FIRST:_LAST]
_RECORDS = [partial(record, get_args(group)[0]) for group in _GROUPS]
_PROBLEMS = Note._fields.index("invalid_properties"), Note._fields.index("unclosed")
_PROPERTIES, _TAGS = Note._fields.index("properties"), Note._fields.index("tags")
_MOST_HELD = 2**18  # bytes of files that are read before they are parsed

# The name, line and column of each tag, and the properties.
Head = tuple[Sequence[tuple[str, int, int]], dict[str, Any]]
# The path, and the digest whose scan the caller already has.
Job = tuple[str, str]


class Scan(NamedTuple):
    """What reading one file gave. With no digest it is unreadable, or gone if there is no error."""

    digest: str
    # Packed, if it is to be stored or sent. Empty after an error, and for a digest already known.
    note: bytes | Note
    error: str
    # These three are wanted of every note, which is then not unpacked for them.
    declared_type: str = ""
    aliases: tuple[str, ...] = ()
    headings: str = ""  # see `heading_list`
    result: Any = None  # a `ScanCheck`'s; it is no part of a `Row`


# The file's signature (None if it is not to be trusted), then the fields of its `Scan`.
Row = tuple[Signature | None, str, bytes | Note, str, str, tuple[str, ...], str]


# Checks a note as it is scanned. It takes the path, digest, scan and text, and gives plain data.
ScanCheck = Callable[[str, str, Note, str], Any]


class ScanCheckFactory(NamedTuple):
    """Makes the `ScanCheck` in each process that scans: this one, and its workers."""

    here: Callable[[list[str]], ScanCheck]  # is given the vault's files
    # For workers: "module:function" of the root, the files and `token`. It may give None.
    target: str
    token: str


def pack(note: Note) -> bytes:
    """A note as bytes. The properties and tags come first, since a query wants only them."""
    fields: list[Any] = list(note)
    fields[_FIRST:_LAST] = [group and [*map(tuple, group)] for group in fields[_FIRST:_LAST]]
    for position in _PROBLEMS:
        fields[position] = fields[position] and tuple(fields[position])
    head = marshal.dumps((fields.pop(_TAGS), fields.pop(_PROPERTIES)))
    return marshal.dumps((head, marshal.dumps(fields)))


def unpack(packed: bytes) -> Note:
    (tags, properties), fields = map(marshal.loads, marshal.loads(packed))
    fields.insert(_PROPERTIES, properties)
    fields.insert(_TAGS, tags)
    for position, make in enumerate(_RECORDS, _FIRST):
        if fields[position]:
            fields[position] = tuple(map(make, fields[position]))
    for position in _PROBLEMS:
        if fields[position]:
            fields[position] = Problem(*fields[position])
    return record(Note, fields)


def head_of(note: bytes | Note) -> Head:
    if isinstance(note, bytes):
        return cast(Head, marshal.loads(marshal.loads(note)[0]))
    return note.tags, note.properties


def heading_list(texts: Iterable[str]) -> str:
    """A note's headings as one string, which contains the `heading_list` of each one alone.

    It is cached beside the scan, so that the hint "another note has that heading" unpacks no note.
    That saves a quarter of a `check` after an edit that breaks a link to a heading.
    """
    return "\0" + "\0".join(texts) + "\0"


def parse_file(path: str, text: str) -> Note:
    from vault_tools.markdown import canvas, scanner  # A warm index never loads the parsers.

    if is_note(path):
        return scanner.parse(text)
    return scanner.parse_base(text) if is_base(path) else canvas.parse_canvas(text)


def scan_files(root: str, jobs: list[Job], packed: bool, check: ScanCheck | None) -> list[Scan]:
    scans: dict[str, Scan] = {}
    held, size = [], 0
    for path, known in jobs:
        try:
            data = read_bytes(f"{root}/{path}")
        except OSError as error:
            is_gone = isinstance(error, FileNotFoundError | NotADirectoryError)
            scans[path] = Scan("", b"", "" if is_gone else os_reason(error))
            continue
        if (digest := digest_of(data)) == known:
            scans[path] = Scan(digest, b"", "")
            continue
        held.append((path, digest, data))
        if (size := size + len(data)) > _MOST_HELD:
            scans |= _scan(held, packed, check)
            held, size = [], 0
    scans |= _scan(held, packed, check) if held else {}
    return [scans[path] for path, _ in jobs]


def scan_bytes(path: str, data: bytes) -> Scan:
    return _scan([(path, digest_of(data), data)], False, None)[path]


def _scan(
    files: list[tuple[str, str, bytes]], packed: bool, check: ScanCheck | None
) -> dict[str, Scan]:
    """Each step is taken for all files in a row. Its code then stays in the processor's caches."""
    from vault_tools.markdown.scanner import parse_short

    paths, digests, _ = zip(*files, strict=True)
    try:
        texts = {path: decode(data)[0] for path, _, data in files}
        short = parse_short({path: texts[path] for path in filter(is_note, paths)})
        notes = [short.get(path) or parse_file(path, texts[path]) for path in paths]
        results = [*map(check or (lambda *_: None), paths, digests, notes, texts.values())]
        kept = [*map(pack, notes)] if packed else notes
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in pyromark is not an `Exception`.
        if len(files) > 1:
            return {file[0]: _scan([file], packed, check)[file[0]] for file in files}
        failure = f"the parser failed on it ({error!r}); please report this"
        reason = str(error) if isinstance(error, DocumentIOError) else failure
        return {paths[0]: Scan(digests[0], b"", reason)}
    scans = {}
    for path, digest, note, form, result in zip(paths, digests, notes, kept, results, strict=True):
        headings = heading_list([heading.text for heading in note.headings])
        kind = declared_type(note.properties)
        scans[path] = record(Scan, (digest, form, "", kind, note.aliases, headings, result))
    return scans


@cache
def code_version() -> int:
    """Changes with our source and with the parser, so that no stale result outlives an upgrade."""
    version = zlib.crc32(f"{sys.version_info[:2]} {parser_version()}".encode())
    for folder, subfolders, names in os.walk(Path(__file__).parents[1]):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("_"))
        for name in sorted(names):
            if name.endswith(".py"):
                version = zlib.crc32(read_bytes(os.path.join(folder, name)), version)
    return version
