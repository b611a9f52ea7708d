"""Names that stand outside links. What is certain follows an edit, and the rest is listed."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from vault_tools.core.errors import DocumentIOError, warn
from vault_tools.core.paths import (
    fold,
    folder_of,
    is_base,
    is_canvas,
    is_hidden,
    is_note,
    name_of,
    title_of,
    without_md,
)
from vault_tools.edits.old_names import Finder, path_finder
from vault_tools.edits.records import ChangedView, LeftBehind
from vault_tools.edits.relinking import Relinker, StaleScanError, all_links
from vault_tools.index.mentions import PathMention, mentions_in_vault
from vault_tools.index.view import View
from vault_tools.markdown.canvas import text_cards
from vault_tools.markdown.note import Locator, Note
from vault_tools.markdown.regions import Region, regions
from vault_tools.markdown.scanner import parse
from vault_tools.markdown.splices import Splice
from vault_tools.storage.changes import Rename
from vault_tools.storage.files import decode, read_bytes

if TYPE_CHECKING:
    from vault_tools.bases.references import Rewriter

# Settings that hold searches, and the language of those.
_SAVED_SEARCHES = {
    ".obsidian/bookmarks.json": "query",
    ".obsidian/graph.json": "query",
    ".obsidian/plugins/obsidian-tasks-plugin/data.json": "tasks",
}
_TEXT = r'"(?:[^"\\]|\\.)*"'
_SEARCH = re.compile(
    rf'"(?:query|search|globalQuery|globalFilter|presets)":\s*(?:{_TEXT}|\{{(?:{_TEXT}|[\s:,])*)'
)


class Renaming(NamedTuple):
    """What a move or a rename changes, in the forms that it takes outside links."""

    words: Iterable[str]  # A file that has none of these is not looked at.
    rewriter_for: "Callable[[str], Rewriter]"  # of the bases in a file
    find: Finder
    in_card: Callable[[str, Note], Iterable[Splice]] = lambda text, note: ()


def follow(relinker: Relinker, renaming: Renaming, paths: Iterable[str]) -> list[LeftBehind]:
    """Rewrite what is certain in these files, and give the other places."""
    view, words, left = relinker.view, set(map(_letters, renaming.words)), list[LeftBehind]()
    for path in sorted(p for p in paths if view.digest(p) or _is_script(p)):
        text, note, digest = view.read(path) or ("", None, None)
        letters = _letters(text)
        has_escapes = "\\" in text and (is_canvas(path) or (note and note.may_hold_base))
        if not (has_escapes or any(word in letters for word in words)):
            continue
        if note and digest != view.digest(path):
            raise StaleScanError(f"{path} keeps changing; try again when it is at rest")
        found = _in_file(relinker, renaming, path, text, note)
        left += found if relinker.shows(path) else ()
    for path, language in _SAVED_SEARCHES.items():
        with suppress(OSError, DocumentIOError):
            text = decode(read_bytes(view.root / path))[0]
            for search in _SEARCH.finditer(text):
                for start, end, new, _ in renaming.find(Region(language, text, *search.span())):
                    line = Locator(text)(start)[0]
                    left.append(LeftBehind("query", path, line, text[start:end], new))
    return [*dict.fromkeys(left)]


def _in_file(
    relinker: Relinker, renaming: Renaming, path: str, file: str, note: Note | None
) -> list[LeftBehind]:
    view, locate = relinker.view, Locator(file)
    doc_type = view.doc_type(path)
    # A place that is listed cannot make the edit fail, as a write to such a file could.
    may_rewrite = not (
        relinker.scoped or (doc_type and doc_type.written_by) or (note and note.conflicts)
    )
    links = [k for k in all_links(note) if view.resolve(path, k).target]
    taken = {at for s in relinker.splices[path] for at in range(s.start, s.end)}
    taken.update(at for link in links for at in range(link.start, link.end))
    left = []

    def splice(start: int, end: int, new: str) -> None:
        written = json.dumps(new, ensure_ascii=False)[1:-1] if is_canvas(path) else new
        relinker.splice(path, [Splice(offsets[start], offsets[end], written)])
        taken.update(range(offsets[start], offsets[end]))

    cards = [(c.text, c.offsets(file)) for c in text_cards(file)] if is_canvas(path) else None
    for text, offsets in [(file, range(len(file) + 1))] if cards is None else cards:
        inner = note if cards is None else parse(text)
        has_unread_parts = False
        if inner and inner.may_hold_base:
            from vault_tools.bases.references import rewrite

            certain, has_unread_parts = rewrite(path, text, renaming.rewriter_for(path))
            if has_unread_parts and relinker.shows(path):
                warn(f"what cannot be parsed in {path} stays as it is; run `vault-tools check`")
            for each in certain:
                splice(*each)
        for each in renaming.in_card(text, inner) if inner and cards else ():
            splice(*each)
        whole = Region("base" if inner else "script", text, 0, len(text), bool(inner))
        parts = regions(text, inner) if inner and not is_base(path) else [whole]
        for region in () if doc_type and doc_type.inert else parts:
            if region.kind == "base" and has_unread_parts:
                region = region._replace(is_exact=False)
            for start, end, new, is_certain in renaming.find(region):
                first = offsets[start + (text[start] == "#")]  # A tag's splice leaves its mark.
                if first in taken or text[start:end] == new:
                    continue
                if is_certain and may_rewrite:
                    splice(start, end, new)
                else:
                    taken.add(first)
                    place = relinker.path_after(path), locate(offsets[start])[0]
                    left.append(LeftBehind(region.kind, *place, text[start:end], new))
    return sorted(left, key=lambda each: each.line)


def changed_views(relinker: Relinker, types: Mapping[str, str] | None = None) -> list[ChangedView]:
    """The views whose rows the drafts change. `types` are the properties' new types, if any."""
    view = relinker.view
    paths = sorted(filter(relinker.shows, view.keyed(_holds, "base")))
    if not (paths and relinker.touched):
        return []
    from vault_tools.edits.comparison import compare_views

    return [*compare_views(relinker, paths, types)]


def _letters(text: str) -> str:
    """Without what YAML may double or fold, or Dataview may add."""
    return "".join(fold(text).replace("'", "").replace("-", "").split())


def _is_script(path: str) -> bool:
    return (
        path.lower().endswith((".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx"))
        and "node_modules/" not in path
    )


def _holds(view: View, path: str) -> Iterator[str]:
    """Whether a file may hold a base, and whether it may name a path outside its links."""
    note = view.note(path)
    has_card = is_canvas(path) and "base" in (view.read(path) or [""])[0]
    if has_card or (note and note.may_hold_base):
        yield "base"
    marks = note and (note.may_hold_base, note.may_hold_code, note.invalid_properties)
    is_template = note and any("{{" in link.path for link in note.links)
    if any(marks or ()) or is_template or is_canvas(path) or _is_script(path):
        yield "code"


def follow_move(relinker: Relinker, route: Rename) -> list[LeftBehind]:
    """Like `follow`, and with the paths in properties and settings, which are only listed."""

    def rewriter_for(path: str) -> "Rewriter":
        from vault_tools.bases.references import following_move

        return following_move(partial(_new_link, relinker, path), route.follow)

    words = [title_of(path).rsplit(".", 1)[0] for path in (*route, *relinker.moved)]
    renaming = Renaming(words, rewriter_for, path_finder(route, route.source not in relinker.moved))
    found = follow(relinker, renaming, relinker.view.keyed(_holds, "code"))
    left = _lost_paths(relinker, route)
    lines = {(each.path, each.line) for each in left if not is_canvas(each.path)}
    left += (each for each in found if (each.path, each.line) not in lines and each not in left)
    return sorted(left, key=lambda e: (True,) if is_hidden(e.path) else (False, *e[1:3]))


def _new_link(relinker: Relinker, source: str, written: str) -> str:
    before, after = relinker.view.resolver, relinker.resolver
    if (old := before.resolve(written, source)) is None:
        return written
    target, source = relinker.path_after(old), relinker.path_after(source)
    # The name is resolved from each row, so a new namesake anywhere could take it.
    is_as_clear = len(after.candidates(written)) <= len(before.candidates(written))
    if is_as_clear and after.resolve(written, source) == target:
        return written
    spelt = str if is_note(written) else without_md
    short = [] if "/" in written else [spelt(name_of(target))]
    clear = (name for name in (*short, spelt(target)) if after.candidates(name) == [target])
    return next(clear, target)


def _lost_paths(relinker: Relinker, route: Rename) -> list[LeftBehind]:
    """Each names an old path, and no longer reaches its file."""
    moved = relinker.moved
    folders = {} if route.source in moved else {fold(route.source): route.source}
    for folder in moved:
        while len(folder := folder_of(folder)) > len(route.source):
            folders[fold(folder)] = folder
    names = {without_md(fold(name_of(path))) for path in (*moved, *folders)}
    found = []
    for mention in mentions_in_vault(relinker.view):
        parts = mention.name.strip("/").split("/")
        if names.isdisjoint(without_md(fold(part)) for part in parts) and mention.path not in moved:
            continue
        after = mention._replace(path=relinker.path_after(mention.path))
        target = _lost_file(relinker, mention, after)
        for old, new in zip(mention.places(), after.places(), strict=True):
            rest = old.removeprefix(fold(route.source))
            if not folders or rest == old or new == fold(route.destination) + rest:
                continue
            if old in folders and (mention.is_path or "/" in mention.name):
                target = folders[old]
            elif rest[:1] == "/" and (mention.is_path or re.search("<%|{{", rest)):
                # A setting or a template may name a place that has no file yet.
                target = target or "/".join([route.source, *parts[-rest.count("/") :]])
        is_shown = mention.kind in ("bookmark", "setting") or relinker.shows(mention.path)
        if target and is_shown and (target in folders.values() or relinker.shows(target)):
            place = after.path, mention.line
            found.append(LeftBehind(mention.kind, *place, mention.text, route.follow(target)))
    return [*dict.fromkeys(found)]


def _lost_file(relinker: Relinker, before: PathMention, after: PathMention) -> str | None:
    if (old := before.file(relinker.view.resolver)) is None:
        return None
    is_kept = after.file(relinker.resolver) == (new := relinker.path_after(old))
    # What was an exact path may be read as nothing else.
    return None if is_kept and (_is_exact(after, new) or not _is_exact(before, old)) else old


def _is_exact(mention: PathMention, target: str) -> bool:
    return not {fold(target), without_md(fold(target))}.isdisjoint(mention.places())
