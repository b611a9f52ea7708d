"""Gathers a note and what it links to, nearest first, within a budget of tokens."""

from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Iterator
from typing import NamedTuple

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import is_base, is_note
from vault_tools.core.tokens import estimate_tokens, fit_tokens
from vault_tools.index.scans import parse_file
from vault_tools.index.view import View
from vault_tools.links.fragments import Address, Anchors, span_of
from vault_tools.links.resolver import lookup_path
from vault_tools.markdown.note import Link
from vault_tools.retrieval.content import widened
from vault_tools.retrieval.hits import Gathered, Omission, Piece, Reason, caption
from vault_tools.storage.store import Store

# Less of a linked note than this says nothing, so it is listed as left out instead.
_SMALLEST_CUT = 16


class _Source(NamedTuple):
    text: str
    anchors: Anchors
    links: list[Link]  # by offset


class Follower:
    """One walk. Its state is what has been given so far."""

    def __init__(self, view: View, store: Store) -> None:
        self._view = view
        self._store = store
        self._sources: dict[str, _Source] = {}
        self._given: dict[str, list[tuple[int, int]]] = {}
        self._spent: Counter[str] = Counter()
        self._omitted: dict[Address, Reason] = {}

    def gather(self, start: Address, depth: int, budget: int, per_note: int) -> Gathered:
        if self._is_attachment(start.path):
            raise VaultError(f"{start.path} is an attachment; give a note or a canvas")
        span_of(self._source(start.path).anchors, start)
        pieces = []
        queue, queued = deque([(start, 0)]), {start}
        visited: set[tuple[str, tuple[int, int]]] = set()
        while queue:
            address, distance = queue.popleft()
            span = self._span(address)
            if span is None or (address.path, span) in visited:
                continue
            visited.add((address.path, span))
            if any(a <= span[0] and span[1] <= b for a, b in self._given.get(address.path, ())):
                continue
            if distance > depth:
                self._omitted[address] = "depth"
            elif piece := self._piece(address, distance, span, budget, per_note):
                pieces.append(piece)
                budget -= piece.tokens
                for target in self._targets(address.path, span):
                    if target not in queued:
                        queued.add(target)
                        queue.append((target, distance + 1))
        return Gathered(pieces, [Omission(str(a), why) for a, why in self._omitted.items()])

    def _is_attachment(self, path: str) -> bool:
        return is_base(path) or not (self._view.digest(path) or is_note(path))

    def _source(self, path: str) -> _Source:
        if path not in self._sources:
            file = self._store.read(path)
            unchanged = self._view.digest(path) == file.digest
            note = self._view.note(path) if unchanged else None
            note = note or self._view.catalog.view(path, parse_file(path, file.text))
            links = sorted(note.links, key=lambda link: link.start)
            self._sources[path] = _Source(file.text, Anchors(note), links)
        return self._sources[path]

    def _span(self, address: Address) -> tuple[int, int] | None:
        if self._is_attachment(address.path):
            self._omitted[Address(address.path)] = "attachment"
            return None
        try:
            source = self._source(address.path)
            span = source.anchors.span(address.fragment)
            span = span and widened(source.text, address, span)
        except VaultError:
            self._omitted[address] = "unreadable"
            return None
        if span is None:
            self._omitted[address] = "missing"
        return span

    def _piece(
        self, address: Address, distance: int, span: tuple[int, int], budget: int, per_note: int
    ) -> Piece | None:
        path, (start, end) = address.path, span
        overhead = estimate_tokens(caption(str(address), True) + "\n\n")
        allowance = per_note - self._spent[path]
        room = min(budget - overhead, allowance)
        # A token is at most four characters, so the rest of a huge note need not be looked at.
        last = min(end, start + max(room, 0) * 4)
        text = fit_tokens(self._sources[path].text[start:last], room)
        truncated = start + len(text) < end
        least = min(_SMALLEST_CUT, per_note) if distance else 1
        if room < 0 or (truncated and room < least):
            self._omitted[address] = "per-note" if room == allowance else "budget"
            return None
        tokens = estimate_tokens(text)
        self._spent[path] += tokens
        self._given.setdefault(path, []).append((start, start + len(text)))
        return Piece(str(address), distance, text, tokens + overhead, truncated)

    def _targets(self, path: str, span: tuple[int, int]) -> Iterator[Address]:
        links = self._sources[path].links
        first, last = (bisect_left(links, at, key=lambda link: link.start) for at in span)
        for link in links[first:last]:
            target = self._view.resolver.resolve(lookup_path(link), path)
            if target:
                yield Address(target, link.fragment)
            else:
                self._omitted[Address(link.path, link.fragment)] = "missing"
