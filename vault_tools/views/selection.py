"""The part of the link graph that a view shows, with the links in it that are broken."""

from collections.abc import Collection, Iterator
from typing import NamedTuple, TypeAlias

import networkx

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import PathLike
from vault_tools.index.view import View
from vault_tools.links.fragments import Status, block_id_of
from vault_tools.retrieval.links import distinct_links, link_graph
from vault_tools.vault.vault import Vault
from vault_tools.views.withholding import excluded_files, redacted

Graph: TypeAlias = "networkx.MultiDiGraph[str]"


class BrokenLink(NamedTuple):
    source: str
    target: str  # as written, if it reaches no file
    line: int
    status: Status


class Selection(NamedTuple):
    real: View
    view: View  # without the text of comments and system prompts
    whole: Graph  # without the excluded files
    graph: Graph
    broken: list[BrokenLink]
    centre: str | None
    excluded: set[str]
    system_prompts: int  # how many were taken out of the files in `graph`


def select(
    vault: Vault, around: PathLike | None, depth: int, with_excluded: bool, with_prompts: bool
) -> Selection:
    """All that may be exported, or what of it lies within `depth` links of `around`."""
    if depth < 0:
        raise VaultError(f"the depth cannot be {depth}; give 0 or more")
    with vault.reading() as real:
        centre = None if around is None else real.locate(around).path
        excluded = set() if with_excluded else excluded_files(vault, real)
        if centre in excluded:
            raise VaultError(
                f"{centre} is excluded in Obsidian or ignored by git; add --include-excluded"
            )
        view, prompts = redacted(vault, real, keep_prompts=with_prompts)
        graph = whole = link_graph(real)
        whole.remove_nodes_from(excluded)
        for path in prompts.keys() - excluded:
            _redact_node(whole, view, path)
        if centre is not None:
            graph = _around(whole, centre, depth)
        broken = [*broken_links(vault, real, view, graph)]
    left_out = sum(prompts.get(path, 0) for path in graph)
    return Selection(real, view, whole, graph, broken, centre, excluded, left_out)


def _redact_node(graph: Graph, view: View, path: str) -> None:
    """Drop the tags and links that `view` lacks. A link marked `commented` loses its fragment."""
    graph.nodes[path]["tags"] = sorted(set(view.tags(path)))
    visible = {
        (target, link.line, block_id_of(link.fragment) or link.fragment or None)
        for link, target in distinct_links(view, path)
    }
    for _, target, key, edge in [*graph.out_edges(path, keys=True, data=True)]:
        if edge["commented"]:
            edge.update(heading=None, block=None)
        elif (target, edge["line"], edge["block"] or edge["heading"]) not in visible:
            graph.remove_edge(path, target, key)


def _around(whole: Graph, centre: str, depth: int) -> Graph:
    both_ways = networkx.Graph(e[:2] for e in whole.edges(data=True) if not e[2]["commented"])
    both_ways.add_node(centre)
    near = networkx.single_source_shortest_path_length(both_ways, centre, depth)
    # Not `subgraph`, whose order changes from run to run.
    graph: Graph = networkx.MultiDiGraph()
    graph.add_nodes_from(node for node in whole.nodes(data=True) if node[0] in near)
    graph.add_edges_from(e for e in whole.edges(list(graph), data=True) if e[1] in near)
    return graph


def broken_links(
    vault: Vault, real: View, shown: View, files: Collection[str]
) -> Iterator[BrokenLink]:
    """The links that `shown` has in `files`, and that lead nowhere in `real`.

    As in `check`, links in comments, templates and ignored files are not broken.
    """
    is_exempt = vault.policy.is_exempt
    for source in files:
        if not is_exempt(source):
            for link, target in distinct_links(shown, source):
                if link.commented or (target and not (link.fragment and target in files)):
                    continue
                if (status := real.resolve(source, link).status) != "ok":
                    yield BrokenLink(source, target or link.path, link.line, status)
