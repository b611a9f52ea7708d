"""Chooses a link's new path or fragment, and writes it as that link and its surroundings spell."""

import json
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from operator import attrgetter
from typing import NamedTuple
from urllib.parse import quote

from vault_tools.checks.link_rules import escape_pipes, joined
from vault_tools.core.paths import fold, name_of, without_md
from vault_tools.links.formatter import encode_destination, relative_path
from vault_tools.links.fragments import (
    Anchors,
    block_id_of,
    fragment_parts,
    heading_fragment,
    heading_key,
)
from vault_tools.links.resolver import Resolver, lookup_path
from vault_tools.markdown.canvas import JSON_CHARACTER, subpath_spans
from vault_tools.markdown.note import SECOND_HALF, Link
from vault_tools.markdown.property_edits import double_quoted
from vault_tools.markdown.splices import Splice
from vault_tools.storage.diff import shared_ends

# What stands for one character of the link in the file.
_CHARACTER = {
    "none": re.compile(r".", re.DOTALL),
    "yaml-bare": re.compile(r".", re.DOTALL),
    "json": JSON_CHARACTER,
    "yaml-single": re.compile(r"''|.", re.DOTALL),
    "yaml-double": re.compile(r"\\x..|\\u.{4}|\\U.{8}|\\.|.", re.DOTALL),
}
_FRAGMENT_MARK = re.compile(r"(?<!&)#|#(?!\w+;)")
_ENDS_BARE_YAML = re.compile(r"\A[^\w./]|[{}]|[:,]\s*\W")


class Rewrite(NamedTuple):
    """Path and fragment are decoded. None leaves a part as it is."""

    path: str | None = None
    fragment: str | None = None
    added_label: str | None = None
    escapes_pipes: bool = False
    mends_slip: bool = False  # quotes a wikilink in a property, or encodes a destination's spaces


def link_splices(text: str, rewrites: Mapping[Link, Rewrite]) -> Iterator[Splice]:
    subpaths = None
    for link, rewrite in rewrites.items():
        if link.kind == "canvas" and rewrite.fragment is not None:
            subpaths = subpaths or subpath_spans(text)
            start, end = subpaths[link.start]
            yield Splice(start, end, _quoted(link, "#" + rewrite.fragment, text[start:end]))
        if (raw := rewritten_raw(link, rewrite)) != link.raw:
            yield _splice(text, link, raw)


def rewritten_raw(link: Link, rewrite: Rewrite) -> str:
    if link.kind == "canvas":
        return rewrite.path or link.raw
    written = link.raw[link.dest_start : link.dest_end]
    mark = (_FRAGMENT_MARK if link.kind == "markdown" else re.compile("#")).search(written)
    cut = mark.start() if mark else len(written)
    path, fragment = written[:cut], written[cut:]
    if rewrite.path is not None:
        padding = path[len(path.rstrip()) :]
        path = _spelt(link, rewrite.path, link.path, path.rstrip(), "/") + padding
    if rewrite.fragment is not None:
        fragment = "#" + _spelt(link, rewrite.fragment, link.fragment, fragment[1:], "#")
    pipe = "\\|" if link.in_table else "|"
    label = "" if rewrite.added_label is None else pipe + rewrite.added_label
    destination = path + fragment
    if rewrite.mends_slip and link.kind == "markdown":
        destination = destination.replace(" ", "%20")
    raw = link.raw[: link.dest_start] + destination + label + link.raw[link.dest_end :]
    if link.quoting == "yaml-bare" and (rewrite.mends_slip or _ENDS_BARE_YAML.search(destination)):
        return f'"{double_quoted(raw)}"'
    return escape_pipes(raw) if rewrite.escapes_pipes else raw


def _spelt(link: Link, new: str, old: str, old_written: str, separator: str) -> str:
    """Parts that the link had already keep their spelling."""
    if link.kind != "markdown":
        return new
    parts, written = old.split(separator), old_written.split(separator)
    known = dict(zip(parts, written, strict=True)) if len(parts) == len(written) else {}
    return separator.join(known.get(part) or _encoded(link, part) for part in new.split(separator))


def _encoded(link: Link, part: str) -> str:
    written = link.raw[link.dest_start : link.dest_end]
    encoded = encode_destination(part)
    if part.startswith("^") and "%5E" not in written.upper():
        encoded = "^" + encoded.removeprefix("%5E")
    in_angles = link.raw[link.dest_start - 1] == "<"
    if (in_angles or " " in written) and "%20" not in written:
        encoded = encoded.replace("%20", " ")
    if link.is_html and not link.raw.endswith('"'):
        encoded = encoded.replace("'", "%27")
    # Obsidian leaves parentheses as they are; our own dual links encode them.
    paired = in_angles or not re.search(r"[()]", re.sub(r"\([^()]*\)", "", part))
    if paired and "%28" not in written and not link.dual:
        encoded = encoded.replace("%28", "(").replace("%29", ")")
    if written.isascii() and re.search(r"%[C-Fc-f]", written):
        encoded = re.sub(r"[^\x00-\x7f]+", lambda match: quote(match[0]), encoded)
    return encoded


def _splice(text: str, link: Link, raw: str) -> Splice:
    """Covers only what differs, so that escapes and links nested in the label stay."""
    source, old = text[link.start : link.end], link.raw
    head, tail = shared_ends(old, raw)
    middle = _quoted(link, raw[head : len(raw) - tail], source)
    if source == old:
        return Splice(link.start + head, link.end - tail, middle)
    offsets = [match.start() for match in _CHARACTER[link.quoting].finditer(source)]
    if len(offsets) != len(old):  # A YAML string that is folded over several lines.
        return Splice(link.start, link.end, _quoted(link, raw, source))
    offsets.append(len(source))
    return Splice(link.start + offsets[head], link.start + offsets[len(old) - tail], middle)


def _quoted(link: Link, text: str, source: str) -> str:
    if link.quoting == "json":
        return json.dumps(text, ensure_ascii="\\u" in source)[1:-1]
    if link.quoting == "yaml-single":
        return text.replace("'", "''")
    return double_quoted(text) if link.quoting == "yaml-double" else text


class Style(NamedTuple):
    # It needs no search, so other programs follow it too: a path from the note's own folder,
    # or a canvas card's from the root.
    literal: bool
    full: bool  # the whole path from the root
    extension: bool

    def keeps(self, before: "Style") -> bool:
        return self.literal if before.literal else self.full or not before.full


def is_relative(link: Link) -> bool:
    return link.kind != "canvas" and link.path.startswith(("./", "../"))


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


def place_of(anchors: Anchors | None, fragment: str) -> tuple[str, int] | None:
    """What a fragment reaches, by a position that renaming leaves alone. None if it is broken."""
    if anchors is None or not fragment:
        return "file", 0
    if (block_id := block_id_of(fragment)) is not None:
        block = anchors.block(block_id)
        start = attrgetter("id_start")
        return block and ("block", bisect_left(anchors.note.blocks, start(block), key=start))
    if chain := anchors.heading_chain(fragment):
        return "heading", chain[-1]
    return ("file", 0) if anchors.status(fragment) == "ok" else None


def followed_fragment(fragment: str, before: Anchors, after: Anchors) -> str:
    """The fragment that reaches in `after` what `fragment` reached in `before`."""
    place = place_of(before, fragment)
    if place is None or place[0] == "file":
        return fragment
    kind, position = place
    if kind == "block":
        old_id, new_id = before.note.blocks[position].id, after.note.blocks[position].id
        return fragment if old_id == new_id else f"^{new_id}"
    parts = fragment_parts(fragment)
    renamed = []
    for part, at in zip(parts, before.heading_chain(fragment) or [], strict=True):
        old, new = before.note.headings[at].text, after.note.headings[at].text
        still_fits = heading_key(part) == heading_key(new) and part != heading_fragment(old)
        renamed.append(part if old == new or still_fits else heading_fragment(new))
    followed = fragment if renamed == parts else "#".join(renamed)
    is_kept = place_of(after, followed) == place
    return followed if is_kept else after.address_of(position) or followed
