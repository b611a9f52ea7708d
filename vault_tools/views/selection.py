"""The part of the link graph that a view shows, with the links in it that are broken."""

import os
from collections.abc import Iterator
from typing import NamedTuple

import networkx

from vault_tools.core.errors import VaultError
from vault_tools.index.view import View
from vault_tools.links.fragments import Status
from vault_tools.retrieval.links import distinct_links, link_graph
from vault_tools.vault.vault import Vault


class BrokenLink(NamedTuple):
    source: str
    target: str  # as written, if it reaches no file
    line: int
    status: Status


class Selection(NamedTuple):
    view: View
    whole: "networkx.MultiDiGraph[str]"
    graph: "networkx.MultiDiGraph[str]"
    broken: list[BrokenLink]
    centre: str | None


def select(vault: Vault, around: str | os.PathLike[str] | None = None, depth: int = 1) -> Selection:
    """Everything, or what lies within `depth` links of `around`, in either direction."""
    if depth < 0:
        raise VaultError(f"the depth cannot be {depth}; give 0 or more")
    with vault.reading() as view:
        graph = whole = link_graph(view)
        centre = None if around is None else view.locate(around).path
        if centre is not None:
            both_ways = whole.to_undirected(as_view=True)
            near = networkx.single_source_shortest_path_length(both_ways, centre, depth)
            # Not `subgraph`, whose order changes from run to run.
            graph = networkx.MultiDiGraph()
            graph.add_nodes_from(node for node in whole.nodes(data=True) if node[0] in near)
            graph.add_edges_from(e for e in whole.edges(list(graph), data=True) if e[1] in near)
        return Selection(view, whole, graph, list(_broken(vault, view, graph)), centre)


def _broken(vault: Vault, view: View, graph: "networkx.MultiDiGraph[str]") -> Iterator[BrokenLink]:
    """As in `check`, links in comments, templates and ignored files are not broken."""
    is_exempt = vault.policy.is_exempt
    for source in graph:
        if not is_exempt(source):
            for link, target in distinct_links(view, source):
                if link.commented or (target and not (link.fragment and target in graph)):
                    continue
                if (status := view.resolve(source, link).status) != "ok":
                    yield BrokenLink(source, target or link.path, link.line, status)
