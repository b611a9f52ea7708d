"""Edits of a note's text wherever it stands: the whole, one match, or a place between lines."""

import re
from itertools import islice

from vault_tools.core.errors import AmbiguousError, NotFoundError, VaultError
from vault_tools.core.wording import count, one_line
from vault_tools.documents.edit import Revision
from vault_tools.edits.sections import note_text
from vault_tools.markdown.closers import pieces_of
from vault_tools.markdown.note import Locator, Note
from vault_tools.markdown.scanner import parse
from vault_tools.markdown.splices import Splice, apply_splices
from vault_tools.storage.diff import shared_ends
from vault_tools.storage.files import TextFile

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_MOST_LISTED = 20
# Looking for the nearest text costs the product of these two lengths.
_MOST_COMPARED, _MOST_SEARCHED = 256, 200_000


def rewritten(file: TextFile, note: Note, text: str) -> Revision:
    """The lines that stay at either end keep their own line endings."""
    old, new = _LINE.findall(file.text), _LINE.findall(note_text(text).removeprefix("\ufeff"))
    head, tail = shared_ends([line.replace("\r\n", "\n") for line in old], new)
    start, end = (sum(map(len, old[:lines])) for lines in (head, len(old) - tail))
    return _spliced(file, note, Splice(start, end, "".join(new[head : len(new) - tail])))


def with_replacement(file: TextFile, note: Note, old: str, new: str) -> Revision:
    old, new, text = note_text(old), note_text(new), file.text.replace("\r\n", "\n")
    if not old:
        raise VaultError("the text to replace is empty; give some, or insert at a line")
    at = text.find(old)
    if at < 0:
        raise NotFoundError(f"{file.path} does not have that text; {_nearest(text, old)}")
    if text.find(old, at + 1) >= 0:
        locate, places = Locator(text), []
        for match in islice(re.finditer(f"(?={re.escape(old)})", text), _MOST_LISTED):
            line, column = locate(match.start())
            around = text[match.start() - min(column - 1, 40) :].partition("\n")[0]
            places.append(f"line {line}: {one_line(around, 100)}")
        raise AmbiguousError(
            f"that text stands more than once in {file.path}; add what is around the one you mean:",
            places,
        )
    if old == new:
        return Revision(file, note, file.text, note)
    # Each CRLF above a place makes it one character later in the file.
    returns = [each.endswith("\r") for each in file.text.split("\n")]
    start, end = (p + sum(returns[: text.count("\n", 0, p)]) for p in (at, at + len(old)))
    return _spliced(file, note, Splice(start, end, new))


def _nearest(text: str, wanted: str) -> str:
    from rapidfuzz import fuzz

    head = wanted[:_MOST_COMPARED]
    found = fuzz.partial_ratio_alignment(head, text[:_MOST_SEARCHED], score_cutoff=60)
    if found is None or not text.strip():
        return "read it again, and copy the text exactly"
    start = text.rfind("\n", 0, found.dest_start + 1) + 1
    line = text.count("\n", 0, start) + 1
    end = found.dest_end + len(wanted) - len(head)
    shown = (
        text[max(start, found.dest_start - 80) : end - 1] + text[end - 1 : end + 80].split("\n")[0]
    )
    return f"the nearest is on line {line}, and must be copied exactly:\n{shown[:2000]}"


def with_insertion(file: TextFile, note: Note, line: int | str, addition: str) -> Revision:
    text, addition = file.text, note_text(addition)
    if not addition:
        raise VaultError("there is no text to insert; give some (a command reads standard input)")
    at = _offset(file, note, line)
    addition = addition.removesuffix("\n")
    # A note without a final line break stays so.
    is_open = at == len(text) and text[-1:] not in ("", "\n")
    revision = _spliced(file, note, Splice(at, at, f"\n{addition}" if is_open else f"{addition}\n"))
    if at < note.body_start and note.properties.keys() - revision.after.properties.keys():
        first = text.count("\n", 0, note.body_start) + 1
        raise VaultError(
            f"not written, as {file.path} would lose properties; its body begins on line {first}, "
            'which "start" names too'
        )
    return revision


def _offset(file: TextFile, note: Note, line: int | str) -> int:
    text, place = file.text, str(line).strip().lower()
    if place == "start":
        return note.body_start
    if place == "end":
        # A plugin finds its settings only at the very end.
        pieces = pieces_of(text, note, note.body_start, len(text)) if ":settings" in text else []
        if pieces and pieces[-1].kind == "settings":
            above = len(text[: pieces[-1].start].rstrip())
            return max(text.index("\n", above) + 1, note.body_start) if above else 0
        return len(text)
    lines = _LINE.findall(text)
    if not (re.fullmatch("[0-9]{1,9}", place) and 1 <= int(place) <= len(lines) + 1):
        raise VaultError(
            f"{file.path} has {count(len(lines), 'line')}, so {line!r:.40} is no place in it; "
            f'give a line from 1 to {len(lines) + 1}, "start" or "end"'
        )
    return sum(map(len, lines[: int(place) - 1]))


def _spliced(file: TextFile, note: Note, splice: Splice) -> Revision:
    text = apply_splices(file.text, [splice])
    return Revision(file, note, text, parse(text))
