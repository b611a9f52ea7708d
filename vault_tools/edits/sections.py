"""Appends to a section or replaces it. What closes the section or the note stays."""

import re
from collections.abc import Callable

from vault_tools.core.errors import DocumentIOError, VaultError
from vault_tools.documents.edit import Revision
from vault_tools.edits.headings import find_heading
from vault_tools.links.fragments import Anchors, heading_key
from vault_tools.markdown.closers import Piece, closing, pieces_of, without_code
from vault_tools.markdown.link_syntax import BLOCK_ID
from vault_tools.markdown.note import Heading, Note
from vault_tools.markdown.scanner import parse
from vault_tools.markdown.splices import Splice, add_to_section, apply_splices
from vault_tools.storage.files import TextFile

# Gives the fragments of the links to a note. It may walk the vault, so it is asked last.
Linked = Callable[[str], list[str]]

_LIST_ITEM = re.compile(r"[ \t]*(?:[-*+]|\d{1,9}[.)])[ \t]")
_LONE_ID = re.compile(rf"\n\^{BLOCK_ID}\Z")
_TABLE_RULE = re.compile(r"[^\n]*\n[ \t]*\|[ \t:|-]+(?:\n|\Z)")


def appended(
    file: TextFile,
    note: Note,
    heading: str,
    addition: str,
    linked: Linked,
    above_subsections: bool = False,
) -> Revision:
    position = find_heading(file.path, note, heading)
    text, own, end = file.text, note.headings[position], note.section_end(position)
    if above_subsections and position + 1 < len(note.headings):
        end = note.headings[position + 1].start
    addition = _without_heading(addition, own)
    if not addition:
        raise VaultError("there is no text to append; give some (a command reads standard input)")
    if note.unclosed and end == note.length:
        line, _, what = note.unclosed
        raise DocumentIOError(
            f"{file.path}:{line}: {what} is never closed, and would hide the new text; close it"
        )
    start = own.end
    if closers := closing(pieces_of(text, note, start, end)):
        end = closers[0].start
    # A list or table goes on above the id that names it.
    filled = without_code(text, note, start, end).rstrip()
    above_id = _LONE_ID.sub("", filled).rstrip()
    tight = _continues(above_id.split("\n"), addition)
    if tight and len(above_id) < len(filled):
        at = text.index("\n", start + len(above_id)) + 1
        splice = Splice(at, at, addition + "\n")
    else:
        splice = _insertion(text, start, end, addition, tight)
    return _revised(file, note, position, [splice], end, linked)


def replaced(file: TextFile, note: Note, heading: str, body: str, linked: Linked) -> Revision:
    """The blank lines around the old text stay."""
    position = find_heading(file.path, note, heading)
    text, own, end = file.text, note.headings[position], note.section_end(position)
    body = _without_heading(body, own)
    if body == _given(text[own.end : end].replace("\0", "")):
        return Revision(file, note, text, note)
    body, stop, updates = _around_closers(text, note, own.end, end, body)
    first, last = _filled_span(text, own.end, stop)
    if body == text[first:last].replace("\r\n", "\n"):
        splices = []
    elif first == last:
        splices = [_insertion(text, own.end, stop, body, tight=False)]
    elif body:
        # A rule or a definition right under a paragraph would become part of it.
        touches = stop < end and text.count("\n", last, stop) < 2
        splices = [Splice(first, last, body + "\n" * touches)]
    else:
        splices = [Splice(own.end, text.find("\n", last, stop) + 1 or stop, "")]
    return _revised(file, note, position, splices + updates, end, linked)


def _around_closers(
    text: str, note: Note, start: int, end: int, body: str
) -> tuple[str, int, list[Splice]]:
    """The text to write, where the closers that stay begin, and the body's changes to those."""
    old = pieces_of(text, note, start, end)
    # The line break keeps a rule at the start from being read as properties.
    source = "\n" + body
    new = pieces_of(source, parse(source), 0, len(source))
    # Further up, tags and comments are about their section. So are those of a section of tags.
    own: tuple[str, ...] = () if end == note.length else ("tags", "comment")
    if new and all(piece.kind == "tags" for piece in (*old[:1], *new)):
        own += ("tags",)
    closers, given = closing(old, own), {piece.key: piece for piece in closing(new)}
    defined = {piece.key for piece in new if piece.kind == "definition"}
    updates = []
    if all(piece.key in given or piece.key in defined for piece in closers):
        closers = []  # The section was read with them, and is written back with them.
    else:
        moving: dict[str, Piece] = {}
        for piece in closers:
            if twin := given.get(piece.key):
                moving[piece.key] = twin
                if piece.kind in ("definition", "settings"):
                    updates.append(Splice(piece.start, piece.end, source[twin.start : twin.end]))
            elif piece.key in defined:
                updates.append(Splice(piece.start, piece.end, ""))
        body = _given(apply_splices(source, (Splice(p.start, p.end, "") for p in moving.values())))
    stop = closers[0].start if closers else end
    staying = (text[:start] + body + text[stop:]).casefold()
    needed = [
        text[piece.start : piece.end].replace("\r\n", "\n")
        for piece in old
        if piece.kind == "definition" and piece.start < stop and piece.key not in defined
        if f"[{piece.key.partition(' ')[2]}]" in staying
    ]
    return "\n\n".join(filter(None, [body, *needed])), stop, updates


def _without_heading(text: str, own: Heading) -> str:
    """A section that was read with its heading can be written back with it."""
    text = _given(text)
    first = next(iter(parse("\n" + text).headings), None)
    if first is None or (first.line, first.level) != (2, own.level):
        return text
    is_own = first.text.casefold().split() == own.text.casefold().split()
    return _given(text[first.end - 1 :]) if is_own else text


def _given(text: str) -> str:
    """Without the blank lines around it."""
    text = note_text(text)
    first, last = _filled_span(text, 0, len(text))
    return text[first:last]


def note_text(text: str) -> str:
    """Text from a caller, with `\\n` for line breaks."""
    if not isinstance(text, str):
        raise VaultError(f"text is needed here, not {text!r:.40}")
    if "\0" in text:
        raise VaultError("the text holds a NUL character, which no note can; remove it")
    return text.replace("\r\n", "\n")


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


def _continues(lines: list[str], addition: str) -> bool:
    """Whether a blank line would split one list or table in two."""
    if lines[-1].lstrip().startswith("|") and addition.lstrip().startswith("|"):
        return not _TABLE_RULE.match(addition)
    if not _LIST_ITEM.match(addition):
        return False
    below = ""
    for line in reversed(lines):
        if _LIST_ITEM.match(line):
            return True
        # An item goes on over indented lines, and over plain ones with no blank line between.
        if not line.strip():
            if not below[:1].isspace():
                return False
        elif line.startswith(("``", "` ", ">", "|")):
            return False
        else:
            below = line
    return False


def _insertion(text: str, start: int, end: int, addition: str, tight: bool) -> Splice:
    splice = add_to_section(text, start, end, addition, tight=tight)
    if splice.start == len(text) and not text.endswith("\n"):
        return splice._replace(text=splice.text.removesuffix("\n"))
    return splice


def _revised(
    file: TextFile, note: Note, position: int, splices: list[Splice], end: int, linked: Linked
) -> Revision:
    """All that changes is between the heading and `end`."""
    # Where the next heading follows at once, the new text may need a blank line to end it.
    for gap in ("", "\n"):
        spaced = [splice._replace(text=splice.text + gap) for splice in splices[:1]]
        text = apply_splices(file.text, spaced + splices[1:])
        after = parse(text)
        if after.unclosed and not note.unclosed:
            raise VaultError(
                f"not written, as the text opens {after.unclosed.message} that is never closed, "
                f"and would hide the rest of {file.path}; close it"
            )
        new_end = end + len(text) - note.length
        if _outside(note, position, end) == _outside(after, position, new_end):
            revision = Revision(file, note, text, after)
            _refuse_captures(revision, position, end, linked)
            return revision
    raise VaultError(
        f"not written, as the text would change how the rest of {file.path} is read; "
        "close every code fence, comment and formula in it"
    )


def _outside(note: Note, position: int, end: int) -> tuple[object, ...]:
    """What the edit must leave alone."""
    headings = [h for at, h in enumerate(note.headings) if at <= position or h.start >= end]
    links = [(link.raw, link.commented) for link in note.links if link.start >= end]
    return note.body_start, [(heading.level, heading.text) for heading in headings], links


def _refuse_captures(revision: Revision, position: int, end: int, linked: Linked) -> None:
    """A link reaches the first heading of its name, so a new one takes those of a later one."""
    file, before, _, after = revision
    firsts = {heading_key(h.text): h for h in reversed(before.headings)}
    level, new_end = before.headings[position].level, end + after.length - before.length
    for at, new in enumerate(after.headings[position + 1 :], position + 1):
        later = firsts.get(heading_key(new.text))
        if new.start >= new_end or later is None or later.start < end:
            continue
        # Sections may well have subsections of one name, while no link means the later one.
        if min(new.level, later.level) > level:
            was, now = Anchors(before), Anchors(after)
            chains = ((was.heading_chain(f), now.heading_chain(f)) for f in linked(file.path))
            if not any(old and chain and chain[-1] == at for old, chain in chains):
                continue
        raise VaultError(
            f'not written, as the text holds the heading "{new.text}", which {file.path} has on '
            f"line {later.line}, and links to it would change their place; leave that section "
            "out of the text, or word the heading differently"
        )
