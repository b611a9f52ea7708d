"""A vault in numbers."""

import os
from collections import Counter
from typing import Any, NamedTuple

import networkx

from vault_tools.retrieval.links import deadends, link_graph, orphans
from vault_tools.vault.vault import as_vault
from vault_tools.views.selection import broken_links


class LinkedNote(NamedTuple):
    """One of a vault's most linked notes."""

    path: str
    linked_from: int  # how many other files link to it


class VaultStats(NamedTuple):
    """A vault in numbers, as `vault_stats` gives them."""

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
        """The figures as plain values for JSON."""
        return {**self._asdict(), "most_linked": [note._asdict() for note in self.most_linked]}


def vault_stats(vault: str | os.PathLike[str] | None = None, *, top: int = 10) -> VaultStats:
    """Count a vault's files, links, tags and components, and list its `top` most linked notes.

    `vault` is a `Vault` or the root of one; without it, the default vault.
    """
    opened = as_vault(vault)
    with opened.reading() as view:
        graph, policy = link_graph(view), opened.policy
        broken = [*broken_links(opened, view, view, graph)]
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
        broken_links=len(broken),
        tags=len({tag.lower() for file in files.values() for tag in file["tags"]}),
        orphans=len(orphans(view, policy)),
        deadends=len(deadends(view, policy)),
        components=len(sizes),
        largest_component=max(sizes, default=0),
        doc_types=dict(types.most_common()),
        most_linked=sorted(linked, key=lambda note: (-note.linked_from, note.path))[: max(top, 0)],
    )
