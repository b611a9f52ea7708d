"""Chooses the path by which a link reaches a file, in the style that the link has."""

import posixpath
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from vault_tools.core.paths import fold, folder_of, name_of, without_md
from vault_tools.index.snapshot import lookup_path
from vault_tools.links.formatter import relative_path
from vault_tools.links.resolver import Resolver
from vault_tools.markdown.note import SECOND_HALF, Link


class Style(NamedTuple):
    # It needs no search, so other programs follow it too: a path from the note's own folder,
    # or a canvas card's from the root.
    literal: bool
    full: bool  # the whole path from the root
    extension: bool


def is_relative(link: Link) -> bool:
    return link.kind != "canvas" and link.path.startswith(("./", "../"))


def joined(source: str, link_path: str) -> str:
    """Where a path leads from the folder of `source`; it may lead out of the vault."""
    return posixpath.normpath(posixpath.join(folder_of(source), link_path))


def style_of(link: Link, source: str, target: str) -> Style:
    place = link.path.lstrip("/") if link.kind == "canvas" else joined(source, link.path)
    forms = (target, without_md(target))
    composed = [unicodedata.normalize("NFC", path) for path in (place, *forms)]
    names_folder = "/" in link.path or link.dual == SECOND_HALF
    return Style(
        literal=(link.kind != "wikilink" or is_relative(link)) and composed[0] in composed[1:],
        full=names_folder and fold(link.path.lstrip("/")) in map(fold, forms),
        extension=fold(name_of(link.path)) == fold(name_of(target)),
    )


def keeps_style(before: Style, after: Style) -> bool:
    return after.literal if before.literal else after.full or not before.full


def path_to(link: Link, style: Style, source: str, target: str, resolver: Resolver) -> str:
    """The first spelling that is sure to reach `target`. The caller verifies the last resort."""
    for path in _spellings(link, style, source, target):
        # A colon would make a Markdown link external.
        if link.kind == "markdown" and ":" in path and not path.startswith("."):
            continue
        for written in (path,) if style.extension else (without_md(path), path):
            best = resolver.best(lookup_path(link._replace(path=written)), source)
            # Names that differ only in case tie however they are spelt.
            if best[:1] == (target,) and len(set(map(fold, best))) == 1:
                return written
    return target


def _spellings(link: Link, style: Style, source: str, target: str) -> Iterator[str]:
    relative = relative_path(source, target)
    if link.path.startswith("/"):
        yield "/" + target
    elif link.kind != "canvas":
        if is_relative(link):
            yield relative
        elif style.literal:
            yield relative.removeprefix("./")
            yield relative
        elif not style.full:
            yield "/".join(target.split("/")[-1 - link.path.count("/") :])
    yield target
    yield relative
