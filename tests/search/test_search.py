import unicodedata

import pytest
from hypothesis import given, settings, strategies as st

from tests.benchmarks.search import RECALL_TARGET, described_note_ranks
from tests.support import read_files, run, run_json, try_symlink, unpack_public_vault, write_files
from vault_tools import Scope, Vault, VaultError

NOTES = {
    "Kiln.md": "---\naliases: [Furnace]\nstatus: in use\ncone: 6\ntags: [gear/hot]\n---\n"
    "Bought in May.\n\n## Repairs\n\nFirst line.\nThe thermocouple was replaced.\n",
    "Glazes.md": "---\nstatus: unused\ncone: 6.5\nmade: [Ana, Bo]\nsafe: true\n---\n"
    "A low-fire glaze for the kiln. #recipe\n",
    "Log/Day one.md": "明天检查窑炉温度\n\n# Café\n\nCrème brûlée in Łódź. SQ-1 is open.\n",
    "Log/Code.md": "Written in C++ with 🥳cake.\n",
    "Log/Plain.md": "Vitamin C, a fire that is low, SQ-2 and 1 more. 炉窑\n",
}


@pytest.fixture
def vault(make_vault):
    return Vault(make_vault(NOTES))


def paths(hits):
    return [hit.path for hit in hits]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("窑炉", ["Log/Day one.md"]),
        ("温度是多少？", ["Log/Day one.md"]),
        ("low-fire", ["Glazes.md"]),
        ("c++", ["Log/Code.md"]),
        ("SQ-1", ["Log/Day one.md"]),
        ("cake", ["Log/Code.md"]),
        ("CREME brulee", ["Log/Day one.md"]),
        ("lodz", ["Log/Day one.md"]),
        (unicodedata.normalize("NFD", "café"), ["Log/Day one.md"]),
        ("Who was replacing the thermocouples?", ["Kiln.md"]),
        ("furnace", ["Kiln.md"]),
        ("kiln", ["Kiln.md", "Glazes.md"]),
        ('"fire that is low"', ["Log/Plain.md"]),
        ("“low fire” vitamin", ["Glazes.md"]),
        ('"low fire" "vitamin c"', []),
        ("tag:gear", ["Kiln.md"]),
        ("tag:gea", []),
        ("kiln Tag:#Recipe", ["Glazes.md"]),
        ("fire path:log/", ["Log/Plain.md"]),
        ('path:"day one"', ["Log/Day one.md"]),
        ("[status:in use]", ["Kiln.md"]),
        ("[status:used]", []),
        ("[cone:6]", ["Kiln.md"]),
        ("[Made: bo][safe:true]", ["Glazes.md"]),
        ("[cone:]", ["Glazes.md", "Kiln.md"]),
        ("thermocouple[1:2]", ["Kiln.md"]),
        ("aliases", []),
        ("", []),
        ('?! "" *', []),
    ],
)
def test_query(vault, query, expected):
    assert paths(vault.search(query)) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_hit_gives_the_heading_and_line_however_the_note_was_saved(make_vault, encoding, newline):
    text = (NOTES["Kiln.md"] + "Voilà").replace("\n", newline)
    vault = Vault(make_vault({"🔥 Kiln.MD": text.encode(encoding)}))
    [hit] = vault.search("thermocouple")
    assert hit[:4] == ("🔥 Kiln.MD", "Repairs", 12, "The thermocouple was replaced. Voilà")
    assert vault.search("may")[0][1:4] == (None, 7, "Bought in May.")
    assert vault.search("use")[0][1:4] == (None, 3, "status: in use")


def test_the_snippet_shows_a_match_deep_in_a_long_line(make_vault):
    vault = Vault(make_vault({"A.md": "filler " * 5000 + "needle " + "[" * 40_000}))
    [hit] = vault.search("needle")
    assert "needle" in hit.snippet
    assert len(hit.snippet) <= 240


def test_titles_aliases_and_headings_outrank_the_body(make_vault):
    files = {f"Other {n}.md": "# Clay\n\nclay and water" for n in range(9)}
    files |= {
        "Body.md": "slip and slip",
        "Heading.md": "## Slip\n\nclay and water",
        "Alias.md": "---\naliases: [slip]\n---\nclay and water",
        "Slip.md": "clay and water",
    }
    hits = Vault(make_vault(files)).search("slip")
    assert paths(hits) == ["Slip.md", "Alias.md", "Heading.md", "Body.md"]
    assert hits[0].score > hits[-1].score > 0


def test_user_keep_and_scope_apply_before_the_limit(make_vault):
    files = {f"users/bob/{n}.md": "secret secret" for n in range(5)}
    root = make_vault(files | {"users/al/A.md": "a secret among many other words"})
    try_symlink(root / "Alias.md", root / "users/bob/1.md")
    mine = ["users/al/A.md"]
    assert paths(Vault(root).search("secret", limit=1)) != mine
    assert paths(Vault(root).search("secret", limit=1, user="al")) == mine
    assert paths(Vault(root).search("secret", limit=1, keep=mine.__contains__)) == mine
    assert paths(Vault(root, scope=Scope(user="al")).search("secret", user="bob")) == []
    assert paths(Vault(root, scope=Scope(user="al")).search("secret")) == mine


def test_no_query_is_a_syntax_error(vault):
    parts = [*'"()[]*:^-+{}\\ \0\ud800窑#', "AND", "NEAR(", "NOT", "tag:", "kiln", "&quot;", "＂"]

    @settings(max_examples=150)
    @given(st.lists(st.sampled_from(parts) | st.text(max_size=3)).map("".join))
    def search(query):
        assert set(paths(vault.search(query))) <= set(NOTES)

    search()


def test_limits(vault):
    longest = " ".join(f"w{n}" for n in range(1800)) + " furnace"
    assert paths(vault.search(longest)) == ["Kiln.md"]
    with pytest.raises(VaultError, match="over the limit of 10,000"):
        vault.search("x" * 10_001)
    with pytest.raises(VaultError, match="limit is 0"):
        vault.search("kiln", limit=0)


def test_command(vault):
    write_files(vault.root, {"Bad.md": b"\0\0\0", "Term.md": "thermocouple \x1b[2J"})
    before = read_files(vault.root)
    [hit] = run_json("search", "replaced", "path:kiln", cwd=vault.root)
    assert list(hit) == ["path", "heading", "line", "snippet", "score", "address"]
    shown = run("search", "thermocouple", cwd=vault.root, env={"LANG": "C"}).stdout
    assert "Kiln.md:12: Repairs\n  The thermocouple was replaced.\n" in shown
    assert "\x1b" not in shown
    assert run("search", "zebra", cwd=vault.root).stderr == "Nothing found.\n"
    assert read_files(vault.root) == before


def test_described_notes_are_found_in_the_help_vault(public_vault, tmp_path):
    public_vault("help")
    ranks = described_note_ranks(unpack_public_vault("help", tmp_path))
    assert len(ranks) > 50
    assert sum(rank is not None for rank in ranks.values()) / len(ranks) >= RECALL_TARGET
