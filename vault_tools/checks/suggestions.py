"""What a broken link probably meant. The certain cases also serve `check --fix`."""

from functools import cached_property
from weakref import WeakKeyDictionary, proxy

from vault_tools.checks.rule import ALIASES, NoteContext
from vault_tools.core.paths import fold, name_of, title_of, without_md
from vault_tools.core.wording import nearest
from vault_tools.index.snapshot import Snapshot
from vault_tools.links.fragments import (
    Anchors,
    block_id_of,
    fragment_parts,
    heading_fragment,
)
from vault_tools.links.resolver import Resolver
from vault_tools.markdown.note import Link

# Similarity costs a pass over every name, which would be quadratic in a vault full of errors.
_MOST_COMPARISONS = 20_000_000


class _Names:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot: Snapshot = proxy(snapshot)
        self._near: dict[str, str | None] = {}

    @cached_property
    def by_alias(self) -> dict[str, list[str]]:
        owners: dict[str, list[str]] = {}
        for path, aliases in self._snapshot.aliases().items():
            for alias in set(map(fold, aliases)):
                owners.setdefault(alias, []).append(path)
        return owners

    @cached_property
    def _by_title(self) -> dict[str, str]:
        return {fold(title_of(path)): path for path in reversed(self._snapshot.files)}

    @cached_property
    def _titles(self) -> list[str]:
        return sorted(self._by_title)

    def near(self, title: str) -> str | None:
        if title not in self._near and len(self._near) * len(self._titles) < _MOST_COMPARISONS:
            match = nearest(title, self._titles, cutoff=80)
            self._near[title] = match and self._by_title[match]
        return self._near.get(title)


_NAMES: WeakKeyDictionary[Snapshot, _Names] = WeakKeyDictionary()


def _names(snapshot: Snapshot) -> _Names:
    if snapshot not in _NAMES:
        _NAMES[snapshot] = _Names(snapshot)
    return _NAMES[snapshot]


def notes_with_alias(snapshot: Snapshot, link: Link) -> list[str]:
    return _names(snapshot).by_alias.get(fold(without_md(link.path)), [])


def shortest_spelling(resolver: Resolver, target: str, source: str) -> str:
    """The name alone if only this file has it, and otherwise its path."""
    name = without_md(name_of(target))
    unique = len(resolver.named_like(name, limit=2)) == 1
    return name if unique and resolver.resolve(name, source) == target else without_md(target)


def file_hint(context: NoteContext, link: Link) -> str | None:
    snapshot = context.snapshot
    context.looked_at.add(ALIASES)
    fragment = f"#{link.fragment}" if link.fragment else ""

    def spelt(path: str) -> str:
        return shortest_spelling(snapshot.resolver, path, context.path) + fragment

    if owners := notes_with_alias(snapshot, link):
        label = link.label or link.path
        return f"an alias is not a target; did you mean [[{spelt(owners[0])}|{label}]]?"
    if elsewhere := snapshot.resolver.named_like(link.path, limit=2):
        others = " (or another file of that name)" if len(elsewhere) > 1 else ""
        return f"did you mean [[{without_md(elsewhere[0])}{fragment}]]{others}?"
    near = _names(snapshot).near(fold(title_of(link.path)))
    return f"did you mean [[{spelt(near)}]]?" if near else None


def heading_hint(anchors: Anchors, link: Link) -> str | None:
    def spelt(text: str) -> str:
        return f"did you mean [[{link.path}#{heading_fragment(text)}]]?"

    if slugged := anchors.headings_with_slug(link.fragment):
        return f"Obsidian does not read GitHub's slugs; {spelt(slugged[0])}"
    texts = {fold(heading.text): heading.text for heading in anchors.note.headings[:2000]}
    near = nearest(fold(fragment_parts(link.fragment)[-1]), list(texts), cutoff=65)
    if near:
        return spelt(texts[near])
    return None if texts else "that note has no headings"


def block_hint(anchors: Anchors, link: Link) -> str | None:
    wanted = block_id_of(link.fragment)
    if wanted is None:
        return None
    near = nearest(wanted, [block.id for block in anchors.note.blocks[:2000]])
    if near:
        return f"did you mean [[{link.path}#^{near}]]?"
    return f'end a paragraph or list item in that note with " ^{wanted}"'
