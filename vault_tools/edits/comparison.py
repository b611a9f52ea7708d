"""Runs the bases before and after a planned edit, to name the views whose rows it would change."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import SimpleNamespace
from typing import cast

from vault_tools.bases.definition import Source, read_base, sources_in
from vault_tools.bases.files import Files
from vault_tools.bases.model import Base
from vault_tools.bases.query import QueryRun, Request
from vault_tools.core.errors import VaultError
from vault_tools.core.paths import is_base, is_canvas
from vault_tools.edits.records import ChangedView
from vault_tools.edits.relinking import Relinker
from vault_tools.index.overlay import Overlay
from vault_tools.index.view import View
from vault_tools.markdown.canvas import text_cards
from vault_tools.markdown.front_matter import InvalidYaml
from vault_tools.storage.changes import Change

# Without these, and without a limit, only a file that the edit touches can come or go as a row.
_LOOKS_AT_OTHERS = re.compile(
    r"""asFile|backlinks|linksTo|\bfile\s*\(|[lL]ink\s*\((?!this\b|[\\"'])"""
)
# The vault is locked meanwhile.
_MOST_ROWS = 500_000


class _FilesAfter(Files):
    """The files as the edit will leave them."""

    def __init__(self, relinker: Relinker, types: Mapping[str, str] | None) -> None:
        steps = (step for step in relinker.edit.steps if isinstance(step, Change))
        drafts = (step for step in steps if relinker.view.has(step.path))
        self.contents = {relinker.path_after(step.path): step.content or b"" for step in drafts}
        self._origins = {new: old for old, new in relinker.moved.items()}
        self._now = time.time()
        overlay = Overlay(relinker.view.index, self.contents, moved=relinker.moved)
        super().__init__(View(overlay), types)

    def stat(self, path: str) -> os.stat_result:
        if path not in self.contents:
            return super().stat(self._origins.get(path, path))
        times = {"st_mtime": self._now, "st_ctime": self._now}
        return cast(os.stat_result, SimpleNamespace(st_size=len(self.contents[path]), **times))


def compare_views(
    relinker: Relinker, paths: list[str], types: Mapping[str, str] | None
) -> Iterator[ChangedView]:
    """Of the bases in `paths`. `types` are the properties' types afterwards, if they change."""
    view, shows, moved = relinker.view, relinker.shows, relinker.path_after
    before, after = Files(view), _FilesAfter(relinker, types)
    now, touched, left = relinker.clock(), relinker.touched, _MOST_ROWS

    def run(
        files: Files, path: str, base: Base, at: int, this: str, among: list[str] | None
    ) -> QueryRun:
        request = Request([], [], [], [], None, this, among)
        return QueryRun(files, now, path, base, base.views[at], request)

    for path, line, old, new, at, this in _views(view, after.view, relinker, paths):
        is_local = old == new and not (types or old.views[at].limit)
        said = repr((old.filters, old.views[at].filters, old.formulas))
        is_local &= not (_LOOKS_AT_OTHERS.search(said) or ("this" in said and this in touched))
        among = sorted(touched) if is_local else None
        try:
            first = run(before, path, old, at, this, among)
        except VaultError:
            continue  # It shows nothing now, which `check` reports.
        named = ChangedView(moved(path), line, old.views[at].name, moved(this), [], [])
        try:
            if (left := left - len(among or view.index.files)) < 0:
                raise VaultError(f"the bases pass the limit of {_MOST_ROWS:,} rows in all")
            then = set(map(moved, filter(shows, rows := first.rows()[0])))
            second = run(after, moved(path), new, at, moved(this), among and [*map(moved, among)])
            later = {p for p in second.rows()[0] if shows(p)}
            # A view that draws its rows by chance changes without any edit.
            if then != later and run(before, path, old, at, this, among).rows()[0] == rows:
                yield named._replace(lost=sorted(then - later), gained=sorted(later - then))
        except VaultError as error:
            yield named._replace(problem=str(error).splitlines()[0])


def _views(
    before: View, after: View, relinker: Relinker, paths: list[str]
) -> Iterator[tuple[str, int, Base, Base, int, str]]:
    """Each view's file, line, base before and after, position, and a note that it is seen from."""
    embeds = defaultdict(list)
    for source, note in before.notes():
        for link in note.links:
            if link.embed and is_base(link.path) and relinker.shows(source):
                embeds[before.resolve(source, link).target].append((source, link.fragment))
    for path in paths:
        text = (before.read(path) or [""])[0]
        later = _sources(path, (after.read(relinker.path_after(path)) or [""])[0])
        for block, new_block in zip(_sources(path, text), later, strict=False):
            with suppress(InvalidYaml):
                old, new = read_base(block), read_base(new_block)
                line = text.count("\n", 0, block.start) + 1
                for at, shown in enumerate(old.views):
                    holders = [this for this, name in embeds[path] if old.view(name) is shown]
                    for this in dict.fromkeys([path, *holders * ("this" in block.yaml)]):
                        yield path, line, old, new, at, this


def _sources(path: str, text: str) -> list[Source]:
    """The bases in a file. One on a canvas starts where its card's text does."""
    if not is_canvas(path):
        return sources_in(path, text)
    cards = text_cards(text)
    return [Source(each.yaml, span[0]) for card, span in cards for each in sources_in(path, card)]
