"""Edits of one note that no link has to follow: its making, its sections and its properties."""

import re
from collections.abc import Callable

from vault_tools.core.errors import ConflictError, DocumentIOError, VaultError
from vault_tools.core.paths import folder_of, name_of
from vault_tools.documents.edit import Edit, Revision
from vault_tools.edits.headings import find_heading
from vault_tools.edits.records import EditResult
from vault_tools.markdown.link_syntax import BLOCK_ID
from vault_tools.markdown.note import Heading, Note
from vault_tools.markdown.property_edits import remove_property, set_properties
from vault_tools.markdown.scanner import parse
from vault_tools.markdown.splices import Splice, add_to_section, apply_splices
from vault_tools.storage.files import TextFile

_LIST_ITEM = re.compile(r"[ \t]*(?:[-*+]|\d{1,9}[.)])[ \t]")
_LONE_ID = re.compile(rf"\n\^{BLOCK_ID}\Z")
_TABLE_RULE = re.compile(r"[^\n]*\n[ \t]*\|[ \t:|-]+(?:\n|\Z)")


def appended(file: TextFile, note: Note, heading: str, addition: str) -> Revision:
    """At the end of the section, after its subsections."""
    position = find_heading(file.path, note, heading)
    start, end = note.headings[position].end, note.section_end(position)
    addition = _given(addition)
    if not addition:
        raise VaultError("there is no text to append; give some (a command reads standard input)")
    if note.unclosed and end == note.length:
        line, _, what = note.unclosed
        raise DocumentIOError(
            f"{file.path}:{line}: {what} is never closed, and would hide the new text; close it"
        )
    # A list or table goes on above the id that names it.
    above_id = _LONE_ID.sub("", file.text[start:end].rstrip()).rstrip()
    tight = _continues(above_id.rpartition("\n")[2], addition)
    if tight and len(above_id) < len(file.text[start:end].rstrip()):
        at = file.text.index("\n", start + len(above_id)) + 1
        return _revised(file, note, position, Splice(at, at, addition + "\n"))
    return _revised(file, note, position, _insertion(file.text, start, end, addition, tight))


def replaced(file: TextFile, note: Note, heading: str, body: str) -> Revision:
    """The blank lines around the old text stay."""
    position = find_heading(file.path, note, heading)
    own, end = note.headings[position], note.section_end(position)
    text, body = file.text, _given(body)
    # A section that was read with its heading can be written back with it.
    heading_source = _given(text[own.start : own.end]) + "\n"
    if (body + "\n").startswith(heading_source):
        body = _given(body[len(heading_source) :])
    first, last = _filled_span(text, own.end, end)
    if body == text[first:last].replace("\r\n", "\n"):
        return Revision(file, note, text, note)
    if first == last:
        splice = _insertion(text, own.end, end, body, tight=False)
    elif body:
        splice = Splice(first, last, body)
    else:
        splice = Splice(own.end, text.find("\n", last, end) + 1 or end, "")
    return _revised(file, note, position, splice)


def _given(text: str) -> str:
    """Without the blank lines around it."""
    if "\0" in text:
        raise VaultError("the text holds a NUL character, which no note can; remove it")
    text = text.replace("\r\n", "\n")
    first, last = _filled_span(text, 0, len(text))
    return text[first:last]


def _filled_span(text: str, start: int, end: int) -> tuple[int, int]:
    """From the first line that is not blank to the last, without that one's line break."""
    part = text[start:end]
    blank = " \t\r\n"
    if not part.strip(blank):
        return start, start
    first = part.rfind("\n", 0, len(part) - len(part.lstrip(blank))) + 1
    filled = len(part.rstrip(blank))
    padding = part[filled:]
    return start + first, start + filled + len(padding) - len(padding.lstrip(" \t"))


def _continues(last_line: str, addition: str) -> bool:
    """Whether a blank line would split one list or table in two."""
    if last_line.lstrip().startswith("|") and addition.lstrip().startswith("|"):
        return not _TABLE_RULE.match(addition)
    return bool(_LIST_ITEM.match(last_line) and _LIST_ITEM.match(addition))


def _insertion(text: str, start: int, end: int, addition: str, tight: bool) -> Splice:
    splice = add_to_section(text, start, end, addition, tight=tight)
    if splice.start == len(text) and not text.endswith("\n"):
        return splice._replace(text=splice.text.removesuffix("\n"))
    return splice


def _revised(file: TextFile, note: Note, position: int, splice: Splice) -> Revision:
    end = note.section_end(position)
    # Where the next heading follows at once, the new text may need a blank line to end it.
    for gap in ("", "\n"):
        text = apply_splices(file.text, [splice._replace(text=splice.text + gap)])
        after = parse(text)
        if after.unclosed and not note.unclosed:
            raise VaultError(
                f"not written, as the text opens {after.unclosed.message} that is never closed, "
                f"and would hide the rest of {file.path}; close it"
            )
        if _outside(note, position, end) == _outside(
            after, position, end + len(text) - note.length
        ):
            return Revision(file, note, text, after)
    raise VaultError(
        f"not written, as the text would change how the rest of {file.path} is read; "
        "close every code fence, comment and formula in it"
    )


def _outside(note: Note, position: int, end: int) -> tuple[object, ...]:
    """What the edit must leave alone."""
    headings: list[Heading] = [*note.headings[: position + 1]]
    headings += (heading for heading in note.headings if heading.start >= end)
    links = [(link.raw, link.commented) for link in note.links if link.start >= end]
    return note.body_start, [(heading.level, heading.text) for heading in headings], links


def with_property(file: TextFile, note: Note, key: str, value: object) -> Revision:
    if not key.strip():
        raise VaultError("a property needs a name")
    try:
        text = set_properties(file.text, {key: value}, file.path)
    except RecursionError:
        raise DocumentIOError(f'the value for "{key}" is nested too deeply; flatten it') from None
    return Revision(file, note, text, parse(text))


def without_property(file: TextFile, note: Note, key: str) -> Revision:
    text = remove_property(file.text, key, file.path)
    return Revision(file, note, text, parse(text))


def revise(
    edit: Edit, path: str, change: Callable[[TextFile, Note], Revision], digest: str | None
) -> EditResult:
    file = edit.store.read(path)
    if digest is not None and digest.strip().lower() != file.digest:
        raise ConflictError(f"{path} changed since that digest was taken; read it again and retry")
    after = edit.revise(change(file, parse(file.text)))
    return EditResult(path, [] if after == file.digest else [path], 0, after)


def plan_note(edit: Edit, path: str, text: str) -> None:
    edit.create_note(path, text)
    if taken := edit.store.names_like(folder_of(path), name_of(path)):
        raise ConflictError(f"{path} already exists as {taken[0]}; choose another name")
