import json

import networkx
import pytest

from tests.support import run, run_json
from vault_tools import Scope, Vault, VaultError
from vault_tools.views.export import FORMATS, export_graph

NOTES = {
    "A.md": "---\ntags: [clay, Kiln]\n---\n[[B]] [[B#Nope]] [[Gone]] %% [[Old]] [[B#Old]] %%",
    "B.md": "#kiln [c](./R&D/C.md) | [[R&D/C|c]]",
    "R&D/C.md": "![[jug.png]] [[B]]",
    "jug.png": b"",
    "Alone.md": "",
}


def test_json_is_the_vaults_graph_with_its_broken_links(make_vault):
    root = make_vault(NOTES)
    data = json.loads(run("graph", cwd=root).stdout)
    graph = networkx.node_link_graph(data, edges="edges")
    whole = Vault(root).graph()
    whole["A.md"]["B.md"][2]["heading"] = None  # It stands in a comment.
    assert networkx.utils.graphs_equal(graph, whole)
    assert data["broken"] == [
        {"source": "A.md", "target": "B.md", "line": 4, "status": "missing-heading"},
        {"source": "A.md", "target": "Gone", "line": 4, "status": "missing-file"},
    ]


@pytest.mark.parametrize(
    ("depth", "expected"),
    [(0, ["R&D/C.md"]), (1, ["B.md", "R&D/C.md", "jug.png"]), (2, sorted({*NOTES} - {"Alone.md"}))],
)
def test_around_follows_links_both_ways(make_vault, depth, expected):
    data = run_json("graph", "--around", "C", "--depth", depth, cwd=make_vault(NOTES))
    assert [node["id"] for node in data["nodes"]] == expected
    assert {edge["target"] for edge in data["edges"]} <= set(expected)


def test_graphml_reads_back_and_its_format_comes_from_the_files_name(make_vault, tmp_path):
    root = make_vault({**NOTES, "Odd.md": '---\naliases: ["<a>\\u0001", 窑]\n---\n'})
    assert run("graph", "--output", tmp_path / "out" / "g.graphml", cwd=root).stdout == ""
    graph = networkx.read_graphml(tmp_path / "out" / "g.graphml")
    assert sorted(graph.edges()) == sorted(Vault(root).graph().edges())
    assert len({key for *_, key in graph.edges(keys=True)}) == graph.number_of_edges()
    assert graph.nodes["Odd.md"]["aliases"] == "<a>\\x01, 窑"


def test_dot(make_vault):
    root = make_vault({"Q&A.md": "[[B]] [[B#Nope]] %% [[B#Old]] %%", "B.md": ""})
    assert export_graph(root, "dot") == (
        "digraph vault {\n  rankdir=LR;\n"
        '  "B.md" [label="B", shape=box];\n  "Q&A.md" [label="Q&amp;A", shape=box];\n'
        '  "Q&A.md" -> "B.md";\n  "Q&A.md" -> "B.md" [color=red];\n  "Q&A.md" -> "B.md";\n}\n'
    )


@pytest.mark.parametrize("kind", FORMATS)
def test_a_scope_hides_other_users(make_vault, kind):
    root = make_vault({"A.md": "", "users/bob/Diary.md": "[[A]] [[Unsaid]]"})
    assert "Diary" in export_graph(root, kind)
    text = export_graph(Vault(root, scope=Scope(user="alice")), kind)
    assert "Diary" not in text and "Unsaid" not in text


def test_bad_calls(make_vault):
    root = make_vault(NOTES)
    assert "--around" in run("graph", "--depth", 2, cwd=root, code=2).stderr
    assert "did you mean Alone.md" in run("graph", "--around", "Alon", cwd=root, code=2).stderr
    assert "name of a note" in run("graph", "--output", "A.md", cwd=root, code=2).stderr
    with pytest.raises(VaultError, match='no format "svg"'):
        export_graph(root, "svg")


def test_stats(root, make_vault):
    assert run_json("stats", cwd=root)["components"] == 0
    make_vault({**NOTES, "vault-tools.toml": "[types.lab]\npaths = ['R&D']"})
    assert run_json("stats", cwd=root) == {
        "notes": 4,
        "canvases": 0,
        "attachments": 2,
        "links": Vault(root).check().links,
        "broken_links": 2,
        "tags": 2,
        "orphans": 2,
        "deadends": 1,
        "components": 3,
        "largest_component": 4,
        "doc_types": {"lab": 1},
        "most_linked": [{"path": "B.md", "linked_from": 2}, {"path": "R&D/C.md", "linked_from": 1}],
    }
    assert run("stats", "--top", 1, cwd=root).stdout.endswith("Most linked\n       2  B.md\n")
