"""The core's operations, and the parameters and pages that many operations share."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, Field, PlainValidator, TypeAdapter

from vault_tools.core.errors import VaultError
from vault_tools.core.findings import Finding
from vault_tools.core.wording import count
from vault_tools.edits.records import (
    EditResult,
    HistoryEntry,
    OutlineBlock,
    OutlineHeading,
    WriteResult,
)
from vault_tools.retrieval.content import find_file
from vault_tools.retrieval.hits import Omission, Piece, SearchHit
from vault_tools.retrieval.links import Backlink
from vault_tools.retrieval.pages import ResourceView, read_page
from vault_tools.retrieval.viewport import TextViewport
from vault_tools.vault.receipts import Receipt, Write, receipt_of
from vault_tools.vault.tools import MAY_BE_EMPTY
from vault_tools.vault.vault import Vault

T = TypeVar("T")
_MOST_OMISSIONS = 50
_MOST_CHARS = 38_000  # of a result as JSON; clients refuse or cut one of over 40,000


class Paged(NamedTuple, Generic[T]):
    items: list[T]
    total: int | None  # None if the list was not made to its end
    next_offset: int | None


def page_of(items: Sequence[T], offset: int, limit: int, *, whole: bool = True) -> Paged[T]:
    """Up to `limit` items, and fewer if a client would not take so many.

    If `items` is not the `whole` list, it must reach one past the page where there is more.
    """
    if offset < 0 or limit < 1:
        raise VaultError("the offset must be 0 or more, and the limit 1 or more")
    page = _fitted(lambda most: [*items[offset : offset + most]], limit, _MOST_CHARS - 6000)
    end = offset + len(page)
    total = len(items) if whole or len(items) <= offset + limit else None
    return Paged(page, total, end if len(items) > end else None)


def _fitted(make: Callable[[int], T], amount: int, room: int = _MOST_CHARS) -> T:
    """`make(amount)`, for a smaller amount if it does not fit. One item too large is cut short."""
    while (size := _size(result := make(amount))) > room and amount > 1:
        amount = max(amount * room // (size + size // 50), 1)
    length = room
    while size > room and (length := length // 2):
        size = _size(result := _cut(result, length))
    return result


def _size(value: Any, depth: int = 2) -> int:
    """The characters of a value as indented JSON, or a few more."""
    value = value._asdict() if hasattr(value, "_asdict") else value
    if not isinstance(value, dict | list | tuple):
        return 2 * depth + 2 + len(json.dumps(value, ensure_ascii=False, default=str))
    keys, items = (value, value.values()) if isinstance(value, dict) else ((), value)
    inside = sum(len(str(key)) + 4 for key in keys) + sum(_size(v, depth + 1) for v in items)
    return 4 * depth + 5 + inside


def _cut(value: Any, length: int) -> Any:
    """With no text or list in it longer than `length`."""
    if isinstance(value, dict):
        return {key: _cut(item, length) for key, item in value.items()}
    if isinstance(value, list):
        return [_cut(item, length) for item in value[:length]]
    if hasattr(value, "_asdict"):
        return value._replace(**_cut(value._asdict(), length))
    return value[:length] + "…" if isinstance(value, str) and len(value) > length else value


def fields_of(record: type[BaseModel]) -> str:
    """A record in short, for a description: some clients blank a large schema's definitions."""
    schema = record.model_json_schema()

    def short(part: dict[str, Any]) -> str:
        if "$ref" in part:
            return short(schema["$defs"][part["$ref"].rpartition("/")[2]])
        if "enum" in part or "const" in part:
            return "|".join(map(str, part.get("enum") or [part["const"]]))
        if "anyOf" in part:
            kinds = [each for each in part["anyOf"] if each.get("type") != "null"]
            spelt = [*map(short, kinds)]
            return spelt[0] if len(spelt) == 1 else "|".join(kind or "text" for kind in spelt)
        if "properties" in part:
            fields = (
                name + "?" * (name not in part.get("required", ())) + (kind and f": {kind}")
                for name, field in part["properties"].items()
                for kind in [short(field)]
            )
            return f"{{{', '.join(fields)}}}"
        if part.get("type") == "array":
            return f"[{short(part.get('items', {})) or 'text'}]"
        return "" if part.get("type") == "string" else str(part.get("type", "any"))

    return short(schema)


NoteName = Annotated[str, Field(description="A path from the vault's root, or a unique name")]
Address = Annotated[str, Field(description="Note, Note#Heading or Note#^block-id")]
Digest = Annotated[
    str | None,
    Field(description="From your last read or write; the edit is refused if the note has changed"),
]
DryRun = Annotated[bool, Field(description="Show a diff, and change nothing")]
Offset = Annotated[int, Field(ge=0, le=10**9, description="next_offset of the previous page")]
Limit = Annotated[int, Field(ge=1, le=200)]
Start = Annotated[int, Field(ge=0, description="next_start of the previous page")]
Grep = Annotated[str | None, Field(description="Only lines that match this regular expression")]
Tail = Annotated[int | None, Field(ge=1, description="Only this many last lines")]
Tokens = Annotated[int, Field(ge=1, le=50_000, description="In estimated tokens")]


class OutlinePage(NamedTuple):
    path: str
    digest: str
    headings: Paged[OutlineHeading]
    blocks: Paged[OutlineBlock]


class Followed(NamedTuple):
    pieces: list[Piece]
    omitted: Paged[Omission]


class CheckPage(NamedTuple):
    notes: int
    links: int
    errors: int
    warnings: int
    findings: Paged[Finding]


def search(vault: Vault, query: str, limit: Limit = 10, offset: Offset = 0) -> Paged[SearchHit]:
    """Find the sections that best fit a question or words, best first. The query may hold
    "quoted phrases" and the filters tag:name, path:folder and [property:value]. To read a hit,
    give its address to read_note."""
    hits = vault.search(query, limit=offset + limit + 1)
    return page_of(hits, offset, limit, whole=False)


def query(
    vault: Vault,
    base: Annotated[str, Field(description="Name.base or Name.base#View; else all notes")] = "",
    where: Annotated[str, Field(description='Such as rating > 6 && file.hasTag("book")')] = "",
    select: Annotated[Sequence[str], Field(description="An expression for each column")] = (),
    sort: Annotated[Sequence[str], Field(description="Such as rating:desc")] = (),
    group_by: str = "",
    this: Annotated[str, Field(description="The note that the base is seen from")] = "",
    limit: Limit = 50,
    offset: Offset = 0,
) -> dict[str, Any]:
    """List notes by their properties, tags and links, in the language of Obsidian's Bases.
    Each row has a path, and values in the order of the columns."""
    result = vault.query(
        base or None,
        where=where or (),
        select=select,
        sort=sort,
        group_by=group_by or None,
        this=this or None,
    ).to_dict()
    groups = (group for group in result["groups"] for _ in range(group["size"]))
    for row, group in zip(result["rows"], groups, strict=False):
        row["group"] = group["key"]
    kept = {key: result[key] for key in ("columns", "total", "summaries", "warnings")}

    def page(most: int) -> dict[str, Any]:
        rows, _, next_offset = page_of(result["rows"], offset, most)
        return {**kept, "rows": rows, "next_offset": next_offset}

    return _fitted(page, limit)


def list_files(
    vault: Vault, glob: str = "**", limit: Limit = 100, offset: Offset = 0
) -> Paged[str]:
    """List the paths that fit a glob, such as Projects/*.md. Only ** enters subfolders."""
    return page_of(vault.files(glob), offset, limit)


def read_note(
    vault: Vault,
    address: Address,
    start: Start = 0,
    size: Annotated[int, Field(ge=1, le=100_000, description="In characters")] = 16_384,
    grep: Grep = None,
    tail: Tail = None,
    line_numbers: bool = False,
) -> ResourceView:
    """Read one page of a note, a section, a block or any text file. If next_start is not
    null, there is more. Pass the digest to an edit, so that it cannot undo a person's."""
    # Lines are not wrapped, since an agent may write back what it read.
    viewport = partial(TextViewport, start, grep=grep, tail=tail, line_numbers=line_numbers)
    found = find_file(vault.store, address, lambda: vault.view(names_only=True))
    return _fitted(lambda most: read_page(vault.store, found, viewport(most, None)), size)


def outline(vault: Vault, note: NoteName, limit: Limit = 200, offset: Offset = 0) -> OutlinePage:
    """List a note's headings and block ids with their lines. Use it to choose a part of a
    long note to read, edit or link to."""
    path, digest, headings, blocks = vault.outline(note)

    def page(most: int) -> OutlinePage:
        pages = page_of(headings, offset, most), page_of(blocks, offset, most)
        return OutlinePage(path, digest, *pages)

    return _fitted(page, limit)


def backlinks(
    vault: Vault, address: Address, limit: Limit = 50, offset: Offset = 0
) -> Paged[Backlink]:
    """List the links to a note, heading or block, each with the line that it stands in."""
    return page_of(vault.backlinks(address), offset, limit)


def follow(
    vault: Vault,
    address: Address,
    depth: Annotated[int, Field(ge=0, le=10, description="How many links away to go")] = 2,
    budget: Tokens = 8000,
    per_note: Tokens = 2000,
    offset: Annotated[Offset, Field(description="next_offset of the omitted list")] = 0,
) -> Followed:
    """Read a note and what it links to in one call, nearest first, within a token budget.
    What was left out is listed with the reason; read it with read_note."""

    def within(tokens: int) -> Followed:
        pieces, omitted = vault.follow(address, depth, tokens, per_note)
        return Followed(pieces, page_of(omitted, offset, _MOST_OMISSIONS))

    return _fitted(within, min(budget, _MOST_CHARS // 4))


def check(
    vault: Vault,
    paths: Annotated[list[str] | None, Field(description="Files or folders")] = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> CheckPage:
    """Report broken links and invalid notes, in the whole vault or in some paths. A hint
    often gives the repair."""
    report = vault.check(paths or ())
    counts = report.notes, report.links, len(report.errors), len(report.warnings)
    return CheckPage(*counts, page_of(report.findings, offset, limit))


_Scalar = str | bool | int | float
_Value = _Scalar | list[_Scalar] | None
# Declared as `str`, since for any wider type the SDK reads "[[2031]]" or "null" as JSON.
PropertyValue = Annotated[
    str,
    PlainValidator(TypeAdapter(_Value).validate_python, json_schema_input_type=_Value),
    MAY_BE_EMPTY,
]
_NoteText = Annotated[str, Field(description="Markdown, with any properties at its top")]
_FileOrFolder = Annotated[str, Field(description="A note, attachment or folder")]
_NO_VALUE: Any = None
_UNCHANGED = "Nothing changed: the note already has this content."


def create_note(
    vault: Vault,
    path: Annotated[str, Field(description="From the vault's root; .md is added")],
    text: _NoteText,
) -> Receipt:
    """Write a new note. It never overwrites: change an existing one with edit_section."""
    write = Write(vault)
    return write.receipt(vault.create_note(path, text), "Created.")


def edit_section(
    vault: Vault,
    note: NoteName,
    heading: Annotated[str, Field(description="Its text, or Parent#Child if not unique")],
    text: Annotated[str, Field(description="Markdown, without the heading itself")],
    mode: Literal["append", "replace"] = "append",
    digest: Digest = None,
    above_subsections: Annotated[bool, Field(description="Append to its own text")] = False,
) -> Receipt:
    """Add text at the end of a section, or replace all that stands under its heading,
    subsections included. Every other byte of the note stays."""
    write = Write(vault)
    append = partial(vault.append_section, above_subsections=above_subsections)
    edit = append if mode == "append" else vault.replace_section
    return _receipt(write, edit(note, heading, text, digest=digest))


def set_property(
    vault: Vault,
    note: NoteName,
    key: str,
    value: PropertyValue = _NO_VALUE,
    remove: bool = False,
    digest: Digest = None,
    as_text: Annotated[bool, Field(description="Store text whatever the type was")] = False,
) -> Receipt:
    """Set one property of a note to text, a number, true, false or a list. To delete the
    property, give remove=true and no value."""
    if value not in (None, "", []) if remove else value is None:
        raise VaultError("give either a value or remove=true")
    write = Write(vault)
    if remove:
        return _receipt(write, vault.remove_property(note, key, digest=digest))
    return _receipt(write, vault.set_property(note, key, value, digest=digest, as_text=as_text))


def move(
    vault: Vault,
    old: _FileOrFolder,
    new: Annotated[str, Field(description="From the vault's root; folder/ means into it")],
    dry_run: DryRun = False,
) -> Receipt:
    """Move or rename a file or folder, and rewrite every link to it. It never overwrites,
    and changes nothing if a link could not be kept."""
    write = Write(vault)
    result = vault.move(old, new, dry_run=dry_run)
    done = f"Moved {count(len(result.moved), 'file')}; rewrote {count(result.links, 'link')}."
    lists = {"Not rewritten": result.left_behind, "Views whose rows change": result.changed_views}
    listed = "".join(_listed(name, [*map(str, items)]) for name, items in lists.items() if items)
    if result.diff is not None:
        diff = _fitted(lambda _: result.diff, 1, _MOST_CHARS - len(listed) - 1000)
        return receipt_of(result.source, None, [], 0, f"{_said(done, diff)}{listed}")
    return write.receipt(
        result.destination, done + listed, digest=result.digest, moved=result.moved
    )


def _listed(heading: str, lines: list[str]) -> str:
    shown = _fitted(lambda most: lines[:most], len(lines), _MOST_CHARS // 3)
    more = count(len(lines) - len(shown), "other")
    rest = f"; and {more}, which `vault-tools move` lists in place of this tool"
    return f" {heading}: {'; '.join(shown)}{rest * (len(shown) < len(lines))}."


def properties(vault: Vault, note: NoteName) -> dict[str, Any]:
    """Give a note's properties by name."""
    return vault.properties(note)


def write_note(
    vault: Vault, path: NoteName, text: _NoteText, digest: Digest = None, dry_run: DryRun = False
) -> Receipt:
    """Replace a whole note, or create it. For a small change, replace_text is safer."""
    return _written(vault.write_note(path, text, digest=digest, dry_run=dry_run))


def replace_text(
    vault: Vault,
    note: NoteName,
    old: Annotated[str, Field(description="Exactly as it stands, and only once, in the note")],
    new: str,
    digest: Digest = None,
    dry_run: DryRun = False,
) -> Receipt:
    """Replace one piece of text anywhere in a note. Every other byte stays."""
    return _written(vault.replace_text(note, old, new, digest=digest, dry_run=dry_run))


def insert_text(
    vault: Vault,
    note: NoteName,
    line: Annotated[
        int | Literal["start", "end"],
        Field(description="The number that the new line gets; start is below the properties"),
    ],
    text: str,
    digest: Digest = None,
    dry_run: DryRun = False,
) -> Receipt:
    """Insert whole lines into a note."""
    return _written(vault.insert_text(note, line, text, digest=digest, dry_run=dry_run))


def delete(
    vault: Vault,
    path: _FileOrFolder,
    force: Annotated[bool, Field(description="Even if that breaks links")] = False,
    digest: Digest = None,
    dry_run: DryRun = False,
) -> Receipt:
    """Move a file or folder to the trash. While anything links to it, the links are listed and
    nothing is deleted. undo brings it back."""
    result = vault.delete(path, force, digest=digest, dry_run=dry_run)
    message = _said(f"Moved {count(len(result.trashed), 'file')} to the trash.", result.diff)
    return receipt_of(result.path, None, result.findings, result.resolved_findings, message)


def history(vault: Vault, limit: Limit = 20, offset: Offset = 0) -> Paged[HistoryEntry]:
    """List the changes that can be undone, newest first."""
    return page_of(vault.history(offset + limit + 1), offset, limit, whole=False)


def undo(
    vault: Vault,
    change: Annotated[str | None, Field(description="An id from history")] = None,
    dry_run: DryRun = False,
) -> Receipt:
    """Take back the latest edit, move or delete, or the one named. Call it again to go further
    back. It changes nothing if one of the files has changed since."""
    undone, findings, resolved, diff = vault.undo(change, dry_run=dry_run)
    message = _said(f'Undid "{undone.label}" in {count(len(undone.files), "file")}.', diff)
    path = next(filter(vault.store.exists, undone.files), undone.files[0])
    return receipt_of(path, None, findings, resolved, message)


def _written(result: WriteResult) -> Receipt:
    message = _said("Changed." if result.changed else _UNCHANGED, result.diff)
    # After a dry run the note still has its old digest.
    digest = result.digest if result.diff is None else None
    return receipt_of(result.path, digest, result.findings, result.resolved_findings, message)


def _said(done: str, diff: str | None) -> str:
    if diff is None:
        return done
    return f"Nothing was written. The change would be:\n{_fitted(lambda _: diff, 1)}"


def _receipt(write: Write, result: EditResult) -> Receipt:
    message = "Changed." if result.changed else _UNCHANGED
    return write.receipt(result.path, message, digest=result.digest)
