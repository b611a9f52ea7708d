"""Lists of links, the files that lack them, and the graph."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from vault_tools.checks.rule import Policy
from vault_tools.core.errors import VaultError
from vault_tools.core.paths import SETTINGS_FILE, fold, folder_of, is_canvas, is_note, title_of
from vault_tools.core.wording import one_line
from vault_tools.index.mentions import mentions_in_vault
from vault_tools.index.view import View
from vault_tools.links.fragments import Address, Anchors, Status, block_id_of, span_of
from vault_tools.links.resolver import lookup_path
from vault_tools.markdown.note import FIRST_HALF, Link, LinkKind
from vault_tools.storage.store import Store

if TYPE_CHECKING:
    import networkx


class LinkRow(NamedTuple):
    """One link in `source` as it is written (`raw`), with the file that it reaches, if any."""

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
    """One link in `source` to the address asked about, with the text around it as `context`."""

    source: str
    line: int
    column: int
    raw: str
    context: str
    commented: bool = False


def link_rows(view: View, sources: Iterable[str]) -> list[LinkRow]:
    rows = []
    for source in sources:
        note = view.note(source)
        for link in note.links if note else ():
            written = link.line, link.column, link.kind, link.embed, link.property, link.raw
            rows.append(LinkRow(source, *written, *view.resolve(source, link)))
    return rows


def distinct_links(view: View, source: str) -> Iterator[tuple[Link, str | None]]:
    """Each link with its target. A dual link whose halves agree counts once, as its wikilink."""
    note = view.note(source)
    links = note.links if note else ()
    with view.lock:
        resolve = view.resolver.resolve
        targets = [resolve(lookup_path(link), source) for link in links]
    for position, link in enumerate(links):
        if link.dual != FIRST_HALF or targets[position] != targets[position + 1]:
            yield link, targets[position]


def backlinks(view: View, store: Store, address: Address) -> list[Backlink]:
    anchors = view.anchors(address.path) if address.fragment else None
    if anchors:
        span_of(anchors, address)
    found = []
    for source in sorted(view.linking_to(address.path)):
        links = [
            link
            for link, target in distinct_links(view, source)
            if target == address.path and _reaches(link.fragment, address.fragment, anchors)
        ]
        if links:
            lines = _lines(store, source)
            for link in links:
                line = lines[link.line - 1] if link.line <= len(lines) else link.raw
                context = one_line(line[max(0, link.column - 200) :], 400)
                written = link.line, link.column, link.raw
                found.append(Backlink(source, *written, context, link.commented))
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


def orphans(view: View, policy: Policy) -> list[str]:
    accounted: set[str | None] = {SETTINGS_FILE}
    with view.lock:
        named = ((each.path, each.file(view.resolver)) for each in mentions_in_vault(view))
        accounted.update(target for source, target in named if target != source)
    for source, note in view.notes():
        accounted.update(t for _, t in distinct_links(view, source) if t and t != source)
        accounted.update({view.resolve(source, link).target for link in note.references} - {source})
        if doc_type := policy.catalog.type_of(source, note):
            accounted.update(f"{folder_of(source)}/{name}" for name in doc_type.exports)
            if doc_type.inert:
                accounted.add(source)
    return [path for path in view.files if path not in accounted and not policy.is_exempt(path)]


def deadends(view: View, policy: Policy) -> list[str]:
    return [
        source
        for source, note in view.notes()
        if is_note(source)
        and not policy.is_exempt(source)
        and not ((doc_type := policy.catalog.type_of(source, note)) and doc_type.inert)
        and all(target in (None, source) for _, target in distinct_links(view, source))
    ]


def link_graph(view: View) -> "networkx.MultiDiGraph[str]":
    import networkx  # It takes longer to load than a warm check takes to run.

    graph: networkx.MultiDiGraph[str] = networkx.MultiDiGraph()
    for path in view.files:
        note = view.note(path)
        doc_type = view.doc_type(path)
        graph.add_node(
            path,
            title=title_of(path),
            kind="note" if is_note(path) else "canvas" if is_canvas(path) else "attachment",
            doc_type=doc_type.name if doc_type else None,
            tags=sorted({tag.name for tag in note.tags}) if note else [],
            aliases=list(note.aliases) if note else [],
        )
    for source in filter(view.digest, view.files):
        for link, target in distinct_links(view, source):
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
                    status=view.resolve(source, link).status if link.fragment else "ok",
                )
    return graph
