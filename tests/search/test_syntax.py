"""Negated filters, comparisons, excluded files, and Obsidian's own syntax."""

import pytest

from tests.support import run, run_json
from vault_tools import Scope, Vault, VaultError

FILES = {
    "Kiln.md": "---\ncone: 6\ndue: 2030-06-01T09:00\nstatus: Draft\nowner:\n---\n#clay/red\n\n"
    "Firing slowly\n\n## Shelf\nmix the flour\n- [ ] call Ada\n- [x] order props\n",
    "Old/Raku.md": "---\ncone: 10\ndue: 2030-07-01\nstatus: [Published]\n---\n#old #glaze\n\n"
    "firing raku, mix\nflour; see [[Kiln]]\n```\n- [ ] call nobody\n```\n",
    "Sync.md": '---\ndue: soon\n---\nrsync -avz, they said "hello"\n',
    "pics/kiln.jpg": "",
}


@pytest.fixture
def found(make_vault):
    vault = Vault(make_vault(FILES))

    def titles(query, **options):
        paths = [hit.path for hit in vault.search(query, **options)]
        return " ".join(sorted({path.split("/")[-1].removesuffix(".md") for path in paths}))

    return titles


PLAIN = {
    "firing -tag:old": "Kiln",
    "firing -path:Old": "Kiln",
    "-[cone:6] -tag:glaze": "Sync",
    "firing -raku": "Kiln Raku",
    "rsync -avz": "Sync",
    "[due:>2030-06-01]": "Raku",
    "[due:<=2030-06-01]": "Kiln",
    "[cone:>6]": "Raku",
    "[cone:>=6]": "Kiln Raku",
    "[cone:<9.5]": "Kiln",
}
OBSIDIAN = {
    "firing slowly": "Kiln",
    "fir": "Kiln Raku",
    '"fir"': "",
    "tag:clay OR tag:#glaze": "Kiln Raku",
    "tag:cla": "",
    "tag:(old OR red)": "Kiln Raku",
    "firing -raku": "Kiln",
    "firing -(raku slowly)": "Kiln Raku",
    "slowly shelf OR rsync": "Kiln Sync",
    "slowly (raku OR rsync)": "",
    "file:kiln": "Kiln kiln.jpg",
    "file:.jpg": "kiln.jpg",
    "-firing": "Sync",
    'path:"old/r"': "Raku",
    "sync": "Sync",
    "content:kiln": "Raku",
    "line:(mix flour)": "Kiln",
    "mix -line:(mix flour)": "Raku",
    "block:(mix flour)": "Kiln Raku",
    "section:(firing flour)": "Raku",
    "task:call": "Kiln",
    "task-done:call": "",
    "task-todo:(call OR email)": "Kiln",
    'task-done:""': "Kiln",
    "match-case:Firing": "Kiln",
    "[cone]": "Kiln Raku",
    "[owner:null]": "Kiln",
    "[cone:1]": "",
    "firing [cone:<7]": "Kiln",
    "[status:Draft OR Published]": "Kiln Raku",
    '[status:"Draf"]': "",
    "[/^d/:soon]": "Sync",
    r"/ra.u, \w+/": "Raku",
    r'"said \"hello\""': "Sync",
    "[[Kiln]]": "Raku",
    "(slowly OR": "Kiln",
    "": "",
}


def test_plain_queries(found):
    assert {query: found(query) for query in PLAIN} == PLAIN


def test_obsidians_queries(found):
    assert {query: found(query, syntax="obsidian") for query in OBSIDIAN} == OBSIDIAN


@pytest.mark.parametrize(
    ("query", "reason"), [("a) b", "closes nothing"), ("/(/", "not a valid"), ("(" * 99, "nested")]
)
def test_a_query_that_cannot_be_read(found, query, reason):
    with pytest.raises(VaultError, match=reason):
        found(query, syntax="obsidian")


def test_a_hit_shows_its_line_and_keeps_to_the_scope(make_vault):
    root = make_vault({**FILES, "users/bob/Mine.md": "flour"})
    hits = run_json("search", "--syntax", "obsidian", "--user", "ann", "flou", "--vault", root)
    assert [(hit["address"], hit["line"]) for hit in hits] == [
        ("Kiln.md#Shelf", 12),
        ("Old/Raku.md", 9),
    ]
    assert Vault(root, scope=Scope(user="ann")).search("file:mine", syntax="obsidian") == []


@pytest.mark.parametrize("syntax", ["plain", "obsidian"])
def test_excluded_files_are_left_out_unless_asked_for(found, root, make_vault, syntax):
    make_vault({".obsidian/app.json": '{"userIgnoreFilters": ["Old/"]}'})
    assert found("firing", syntax=syntax) == "Kiln"
    assert "Raku" in run("search", "firing", "--include-excluded", "--vault", root).stdout
