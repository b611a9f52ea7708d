"""Joins what two copies of a vault made of one note. A type's `align` and `merge` build on it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from vault_tools.core.errors import VaultError
from vault_tools.core.wording import one_line
from vault_tools.documents.doctype import Catalog
from vault_tools.documents.document import Document
from vault_tools.documents.erasure import scanned
from vault_tools.storage.store import Store

Files = dict[str, bytes]
Parts = dict[str, str]
# From a part's key, and its text at the base and on each side, the text to keep, if it can tell.
Chooser = Callable[[str, str, str, str], str | None]

_PROPERTY = re.compile(r"([\w-]+):.*\n(?:(?:[ \t]|- ).*\n)*")
_LINE = re.compile(r".*\n(?:[ \t]*\n)*")


@dataclass
class Sides:
    """The files in which two copies differ. Only git knows the `base` that both began with."""

    store: Store
    catalog: Catalog
    drafted: Collection[str]  # the paths that this `resolve` has planned so far
    base: Files = field(default_factory=dict)
    this: Files = field(default_factory=dict)
    other: Files = field(default_factory=dict)
    is_complete: bool = False  # Otherwise a file that did not conflict may be either side's.
    edited: frozenset[str] = frozenset()  # since git stopped, and so not to be touched
    later: list[str] = field(default_factory=list)  # the patches that a rebase has yet to apply
    # The folders and block addresses that this side gives up, with their new ones. Links follow.
    moves: dict[str, str] = field(default_factory=dict)

    def document(self, path: str, data: bytes | None) -> Document:
        """Scan one version of a note."""
        return scanned(self.catalog, path, data)


def merged_note(
    base: Document,
    this: Document,
    other: Document,
    choose: Chooser | None = None,
    *,
    strict: bool = False,
    keep: Collection[str] = (),
) -> str:
    """Merge by property, by passage with a block id, and elsewhere by line.

    The passages in `keep` stay, even if one side has deleted them.
    """
    parts = [dict(_parts(each)) for each in (base, this, other)]
    began = {key: text for key, text in parts[0].items() if key not in keep}
    text: list[str] = []
    for part in merged_parts(began, parts[1], parts[2], choose, strict=strict):
        text += ["\n"] if part.startswith("#") and text and not text[-1].endswith("\n\n") else []
        text.append(part)
    return "".join(text).rstrip("\n") + "\n"


def merged_parts(
    base: Parts, this: Parts, other: Parts, choose: Chooser | None, *, strict: bool = False
) -> Iterator[str]:
    """Where both sides add, the other's parts come first; if `strict`, such lines are an error."""
    run: list[str] = []  # this side's own parts, which go before the next that both have
    before: dict[str | None, list[str]] = {None: run}
    for key in reversed(this):
        run = before.setdefault(key, []) if key in other else run
        run += [] if key in other else [key]
    adds_line = False
    for place in (*other, None):
        own = before.get(place, [])[::-1]
        if strict and adds_line and (added := [k for k in own if "\n" in k and k not in base]):
            raise VaultError(f'both sides wrote at "{one_line(this[added[0]], 60)}"')
        adds_line = place is not None and "\n" in place and not (place in this or place in base)
        for key in own if place is None else (*own, place):
            was, mine, theirs = (side.get(key, "") for side in (base, this, other))
            if mine.rstrip() in (was.rstrip(), theirs.rstrip()):
                kept: str | None = theirs
            elif theirs.rstrip() == was.rstrip() or not (mine and theirs):
                kept = mine or theirs * (theirs.rstrip() != was.rstrip())
            elif (kept := choose and choose(key, was, mine, theirs)) is None:
                raise VaultError(f"both sides changed {key}")
            yield from filter(None, [kept])


def _parts(document: Document) -> Iterator[tuple[str, str]]:
    """Each with the blank lines after it. A mere line's key has its heading and a line break."""
    text, at, heading, seen = document.text.rstrip("\n") + "\n", 0, "", Counter[str]()
    passages = document.passages() if document.doc_type.passages and document.text else ()
    named = {p.span[0]: (p.fragment, p.span[1]) for p in passages if p.span and p.fragment}
    while line := _LINE.match(text, at):
        if at < document.note.body_start and (found := _PROPERTY.match(text, at)):
            key, end = found[1], found.end()
        elif at in named and (last := _LINE.match(text, named[at][1] - 1)):
            key, end = named[at][0], last.end()
        else:
            heading = line[0].strip() if line[0].startswith("#") else heading
            key, end = f"{heading}\n{line[0].strip()}", line.end()
        seen[key] += 1
        yield key + "'" * (seen[key] - 1), text[at:end]
        at = end
