"""`links`, `backlinks`, `orphans`, `deadends` and the graph."""

import json

import pytest

from tests.support import run, run_json
from vault_tools import Vault

BOARD = {"nodes": [{"type": "file", "file": "jug.png"}]}
FILES = {
    "A.md": '---\nup: "[[B]]"\n---\n[b](./B.md) | [[B|b]] ![[B#Care]] [w](https://example.org)\n'
    "%% [[Gone]] %% [[B#^x]]\n",
    "B.md": "# Care\ntext ^x\n\n[[#Care]]\n",
    "Board.canvas": json.dumps(BOARD),
    "jug.png": "",
    "unused.png": "",
}


@pytest.fixture
def vault(make_vault):
    return make_vault(FILES)


def test_links(vault):
    rows = json.loads(run("links", "A", "--vault", vault).stdout)
    assert rows[0] == {
        "source": "A.md",
        "line": 2,
        "column": 6,
        "kind": "wikilink",
        "embed": False,
        "property": "up",
        "raw": "[[B]]",
        "target": "B.md",
        "status": "ok",
    }
    assert [(r["raw"], r["embed"], r["property"], r["target"]) for r in rows[1:]] == [
        ("[b](./B.md)", False, None, "B.md"),
        ("[[B|b]]", False, None, "B.md"),
        ("![[B#Care]]", True, None, "B.md"),
        ("[[Gone]]", False, None, None),
        ("[[B#^x]]", False, None, "B.md"),
    ]


def test_backlinks(vault):
    def raws(address):
        return [row["raw"] for row in run_json("backlinks", address, "--vault", vault)]

    assert raws("B") == ["[[B]]", "[[B|b]]", "![[B#Care]]", "[[B#^x]]", "[[#Care]]"]
    assert raws("b.md#care") == ["![[B#Care]]", "[[#Care]]"]
    assert run("backlinks", "B#^x", cwd=vault).stdout == "A.md:5:16: %% [[Gone]] %% [[B#^x]]\n"
    assert 'no heading "Nope"' in run("backlinks", "B#Nope", cwd=vault, code=2).stderr


def test_orphans_and_deadends(vault):
    assert run_json("orphans", cwd=vault) == ["A.md", "Board.canvas", "unused.png"]
    assert run("deadends", cwd=vault).stdout == "B.md\n"


def test_a_dual_link_is_one_edge(vault):
    graph = Vault(vault).graph()
    assert set(graph) == set(FILES)
    assert [(e["line"], e["heading"], e["block"]) for e in graph["A.md"]["B.md"].values()] == [
        (2, None, None),
        (4, None, None),
        (4, "Care", None),
        (5, None, "x"),
    ]
    assert graph["Board.canvas"]["jug.png"][0]["kind"] == "canvas"


def test_names_are_never_guessed(make_vault):
    vault = make_vault({"a/Kiln.md": "", "b/Kiln.md": ""})
    assert "a/Kiln.md\n  b/Kiln.md" in run("links", "Kiln", cwd=vault, code=2).stderr
    assert "did you mean b/Kiln.md" in run("links", "Kilns", cwd=vault, code=2).stderr
    assert "outside the vault" in run("links", "../x", cwd=vault, code=2).stderr
    assert run_json("links", "Kiln.md", "--vault", vault, cwd=vault / "a") == []
