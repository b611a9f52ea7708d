import pytest

from tests.support import run, run_json
from vault_tools import NotFoundError, Scope, Vault, VaultError
from vault_tools.core.tokens import estimate_tokens

NOTES = {
    "A.md": "[B](./B.md) | [[B]], [[C#Two]], [[C#^fact]], [[Gone]], [[C#No]] ![[p.png]] [[Bad]]\n",
    "B.md": "Back to [[A]], on to [[D]].\n",
    "C.md": "## One\n\n[[Unseen]]\n\n- A fact ^fact\n  - Detail\n\n## Two\n\nSee [[#two]].\n",
    "D.md": "On to [[E]] and [[B]].\n",
    "E.md": "Far.\n",
    "Unseen.md": "",
    "Bad.md": b"\0\0\0",
    "p.png": b"png",
}


@pytest.fixture
def vault(make_vault):
    return Vault(make_vault(NOTES))


def test_nearest_first_each_part_once_and_the_rest_listed(vault):
    gathered = vault.follow("A")
    assert [(piece.address, piece.depth, piece.text) for piece in gathered.pieces] == [
        ("A.md", 0, NOTES["A.md"]),
        ("B.md", 1, NOTES["B.md"]),
        ("C.md#Two", 1, "## Two\n\nSee [[#two]].\n"),
        ("C.md#^fact", 1, "- A fact ^fact\n  - Detail"),
        ("D.md", 2, NOTES["D.md"]),
    ]
    assert dict(gathered.omitted) == {
        "Gone": "missing",
        "C.md#No": "missing",
        "p.png": "attachment",
        "Bad.md": "unreadable",
        "E.md": "depth",
    }
    assert [piece.address for piece in vault.follow("[[C#One]]", depth=0).pieces] == ["C.md#One"]


@pytest.mark.parametrize("budget", [1, 20, 75, 150, 400])
def test_the_budgets_hold_and_nothing_is_dropped_in_silence(make_vault, budget):
    long = "## H\n\n" + "word 窑炉\n" * 500 + "## End\n\n" + "last words " * 20
    vault = Vault(make_vault({"A.md": "[[B]] [[C]] [[B#End]]", "B.md": long, "C.md": long}))
    gathered = vault.follow("A", budget=budget, per_note=100)
    assert gathered.tokens <= budget
    assert not gathered.pieces or estimate_tokens(gathered._replace(omitted=[]).text) <= budget
    assert all(estimate_tokens(piece.text) <= 100 for piece in gathered.pieces)
    assert all(piece.truncated for piece in gathered.pieces[1:])
    named = {item.address for item in (*gathered.pieces, *gathered.omitted)}
    assert named == ({"A.md", "B.md", "C.md", "B.md#End"} if budget > 1 else {"A.md"})


def test_another_users_note_looks_missing(make_vault):
    root = make_vault({"A.md": "[[Diary]]", "users/bob/Diary.md": "secret"})
    gathered = Vault(root, scope=Scope(user="al")).follow("A")
    assert (len(gathered.pieces), gathered.omitted) == (1, [("Diary", "missing")])


def test_bad_calls(vault):
    with pytest.raises(NotFoundError, match='no heading "Three"'):
        vault.follow("C#Three")
    with pytest.raises(VaultError, match="is an attachment"):
        vault.follow("p.png")
    with pytest.raises(VaultError, match="save it as UTF-8"):
        vault.follow("Bad")
    with pytest.raises(VaultError, match="depth is -1"):
        vault.follow("A", depth=-1)


def test_command(vault):
    shown = run("follow", "D", "--depth", 0, cwd=vault.root).stdout
    assert shown == f"==> D.md <==\n{NOTES['D.md']}\n==> Left out <==\nE.md (depth)\nB.md (depth)\n"
    result = run_json("follow", "E.md", cwd=vault.root)
    assert (result["pieces"][0]["text"], result["omitted"]) == ("Far.\n", [])
