"""A vault in numbers."""

import os
from collections import Counter
from typing import Any, NamedTuple

import networkx

from vault_tools.retrieval.links import deadends, orphans
from vault_tools.vault.vault import as_vault
from vault_tools.views.selection import select


class LinkedNote(NamedTuple):
    path: str
    linked_from: int  # how many other files link to it


class VaultStats(NamedTuple):
    notes: int
    canvases: int
    attachments: int
    links: int
    broken_links: int
    tags: int
    orphans: int
    deadends: int
    components: int
    largest_component: int
    doc_types: dict[str, int]
    most_linked: list[LinkedNote]

    def to_dict(self) -> dict[str, Any]:
        return {**self._asdict(), "most_linked": [note._asdict() for note in self.most_linked]}


def vault_stats(vault: str | os.PathLike[str] | None = None, *, top: int = 10) -> VaultStats:
    """`top` is the length of `most_linked`."""
    opened = as_vault(vault)
    selection = select(opened)
    view, graph, policy = selection.view, selection.graph, opened.policy
    files = {path: graph.nodes[path] for path in graph}
    kinds = Counter(file["kind"] for file in files.values())
    types = Counter(file["doc_type"] for file in files.values() if file["doc_type"])
    sizes = [len(component) for component in networkx.weakly_connected_components(graph)]
    linked = [
        LinkedNote(path, sources)
        for path, file in files.items()
        if file["kind"] == "note" and (sources := len(graph.pred[path].keys() - {path}))
    ]
    return VaultStats(
        notes=kinds["note"],
        canvases=kinds["canvas"],
        attachments=kinds["attachment"],
        links=sum(len(note.links) for _, note in view.notes()),
        broken_links=len(selection.broken),
        tags=len({tag.lower() for file in files.values() for tag in file["tags"]}),
        orphans=len(orphans(view, policy)),
        deadends=len(deadends(view, policy)),
        components=len(sizes),
        largest_component=max(sizes, default=0),
        doc_types=dict(types.most_common()),
        most_linked=sorted(linked, key=lambda note: (-note.linked_from, note.path))[: max(top, 0)],
    )
