"""The vault as a networkx graph."""

import networkx

from vault_tools.core.paths import is_canvas, is_note, title_of
from vault_tools.documents.doctype import Catalog
from vault_tools.index.snapshot import Snapshot
from vault_tools.links.fragments import block_id_of
from vault_tools.retrieval.link_lists import distinct_links


def link_graph(snapshot: Snapshot, catalog: Catalog) -> "networkx.MultiDiGraph[str]":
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
