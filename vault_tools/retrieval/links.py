"""Lists of links, the files that lack them, and the graph."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from vault_tools.checks.rule import Policy
from vault_tools.core.errors import VaultError
from vault_tools.core.paths import (
    SETTINGS_FILE,
    fold,
    folder_of,
    is_canvas,
    is_note,
    name_of,
    title_of,
    without_md,
)
from vault_tools.core.wording import one_line
from vault_tools.documents.doctype import Catalog
from vault_tools.index.lookup import Address, span_of
from vault_tools.index.snapshot import Snapshot, lookup_path
from vault_tools.links.fragments import Anchors, Status, block_id_of
from vault_tools.markdown.note import FIRST_HALF, Link, LinkKind
from vault_tools.storage.store import Store

if TYPE_CHECKING:
    import networkx


class LinkRow(NamedTuple):
    source: str
    line: int
    column: int
    kind: LinkKind
    embed: bool
    property: str | None
    raw: str
    target: str | None
    status: Status


class Backlink(NamedTuple):
    source: str
    line: int
    column: int
    raw: str
    context: str


def link_rows(snapshot: Snapshot, sources: Iterable[str]) -> list[LinkRow]:
    rows = []
    for source in sources:
        note = snapshot.note(source)
        for link in note.links if note else ():
            target, status = snapshot.resolve(source, link)
            place = (source, link.line, link.column)
            rows.append(
                LinkRow(*place, link.kind, link.embed, link.property, link.raw, target, status)
            )
    return rows


def distinct_links(snapshot: Snapshot, source: str) -> Iterator[tuple[Link, str | None]]:
    """Each link with its target. A dual link whose halves agree counts once, as its wikilink."""
    note = snapshot.note(source)
    links = note.links if note else ()
    targets = [snapshot.resolver.resolve(lookup_path(link), source) for link in links]
    for position, link in enumerate(links):
        if link.dual != FIRST_HALF or targets[position] != targets[position + 1]:
            yield link, targets[position]


def backlinks(snapshot: Snapshot, store: Store, address: Address) -> list[Backlink]:
    anchors = snapshot.anchors(address.path) if address.fragment else None
    if anchors:
        span_of(anchors, address)
    name = without_md(fold(name_of(address.path)))
    found = []
    for source, note in snapshot.notes():
        # Only a link that holds the file's name can reach it, which spares resolving the rest.
        mentions = source == address.path or any(name in fold(link.path) for link in note.links)
        links = [
            link
            for link, target in (distinct_links(snapshot, source) if mentions else ())
            if target == address.path and _reaches(link.fragment, address.fragment, anchors)
        ]
        if links:
            lines = _lines(store, source)
            for link in links:
                line = lines[link.line - 1] if link.line <= len(lines) else link.raw
                context = one_line(line[max(0, link.column - 200) :], 400)
                found.append(Backlink(source, link.line, link.column, link.raw, context))
    return found


def _reaches(fragment: str, wanted: str, anchors: Anchors | None) -> bool:
    if not wanted or anchors is None:
        return not wanted or fold(fragment) == fold(wanted)
    if (block_id := block_id_of(wanted)) is not None:
        return (block_id_of(fragment) or "").lower() == block_id.lower()
    if block_id_of(fragment) is None and (chain := anchors.heading_chain(fragment)):
        return chain[-1:] == (anchors.heading_chain(wanted) or [])[-1:]
    return fold(fragment) == fold(wanted)


def _lines(store: Store, path: str) -> list[str]:
    try:
        return store.read(path).text.split("\n")
    except VaultError:
        return []


def orphans(snapshot: Snapshot, policy: Policy) -> list[str]:
    accounted = {SETTINGS_FILE}
    for source, note in snapshot.notes():
        accounted.update(t for _, t in distinct_links(snapshot, source) if t and t != source)
        if doc_type := policy.catalog.type_of(source, note):
            accounted.update(f"{folder_of(source)}/{name}" for name in doc_type.exports)
            if doc_type.inert:
                accounted.add(source)
    return [path for path in snapshot.files if path not in accounted and not policy.is_exempt(path)]


def deadends(snapshot: Snapshot, policy: Policy) -> list[str]:
    return [
        source
        for source, note in snapshot.notes()
        if is_note(source)
        and not policy.is_exempt(source)
        and not ((doc_type := policy.catalog.type_of(source, note)) and doc_type.inert)
        and all(target in (None, source) for _, target in distinct_links(snapshot, source))
    ]


def link_graph(snapshot: Snapshot, catalog: Catalog) -> "networkx.MultiDiGraph[str]":
    import networkx  # It takes longer to load than a warm check takes to run.

    graph: networkx.MultiDiGraph[str] = networkx.MultiDiGraph()
    for path in snapshot.files:
        note = snapshot.note(path)
        doc_type = catalog.type_of(path, note) if note else None
        graph.add_node(
            path,
            title=title_of(path),
            kind="note" if is_note(path) else "canvas" if is_canvas(path) else "attachment",
            doc_type=doc_type.name if doc_type else None,
            tags=sorted({tag.name for tag in note.tags}) if note else [],
            aliases=list(note.aliases) if note else [],
        )
    for source in snapshot.digests:
        for link, target in distinct_links(snapshot, source):
            if target is not None:
                block = block_id_of(link.fragment)
                graph.add_edge(
                    source,
                    target,
                    line=link.line,
                    kind=link.kind,
                    embed=link.embed,
                    commented=link.commented,
                    property=link.property,
                    heading=link.fragment if link.fragment and block is None else None,
                    block=block,
                    status=snapshot.resolve(source, link).status if link.fragment else "ok",
                )
    return graph
