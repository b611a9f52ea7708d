import csv
import io
import re

import pytest
import yaml

from tests.support import run, run_json, write_files
from vault_tools import Scope, Vault, VaultError
from vault_tools.bases.evaluate import Evaluator
from vault_tools.vault import operations

BASE = """filters:
  not:
    - file.ext != "md"
    - file.hasTag("draft")
formulas:
  double: price * 2
properties:
  note.price: {displayName: Price}
summaries:
  Spread: values.max() / values.min()
views:
  - type: cards
    name: By kind
    limit: 3
    order: [file.name, price, formula.double]
    sort: [{property: note.price, direction: DESC}]
    groupBy: {property: kind, direction: ASC}
    summaries: {price: Sum, formula.double: Spread}
  - type: map
    name: Mine
    filters: file.hasLink(this)
"""
FILES = {
    "Tea.base": BASE,
    "A.md": "---\nprice: 1\nkind: green\n---\n[[B]]",
    "B.md": "---\nprice: 4\nkind: green\n---\n",
    "C.md": "---\nprice: 2\nkind: black\n---\n",
    "D.md": "---\nprice: 9\n---\n#draft/old",
    "E.md": "",
}


def names(result):
    return [row.path.rpartition("/")[2].removesuffix(".md") for row in result.rows]


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_view_with_groups_and_summaries(make_vault, saved):
    result = Vault(make_vault({**FILES, "Tea.base": saved(BASE)})).query("tea")
    assert [row.values for row in result.rows] == [["C", 2, 4], ["B", 4, 8], ["A", 1, 2]]
    assert (result.total, result.labels) == (4, ["file.name", "Price", "double"])
    assert [(g.key, g.size, g.summaries[0].value) for g in result.groups] == [
        ("black", 1, 2),
        ("green", 2, 5),
    ]
    assert result.summaries == [("price", "Sum", 7), ("formula.double", "Spread", 4)]


def test_flags_narrow_or_replace(make_vault):
    root = make_vault(FILES)
    flags = "--where", "price < 4", "--select", "kind.upper()", "--group-by", "kind:desc"
    data = run_json("query", "Tea.base#by KIND", *flags, "--vault", root)
    assert (data["columns"], data["total"]) == (["kind.upper()"], 2)
    assert [row["path"] for row in data["rows"]] == ["A.md", "C.md"]
    assert "upper" in data["rows"][0]["values"][0]["error"]
    vault = Vault(root)
    assert names(vault.query("Tea.base#Mine", this="B")) == ["A"]
    assert names(vault.query(sort=["kind:desc", "price:desc"])) == [*"BACDE"]


def test_a_block_in_a_callout_is_seen_from_its_note(make_vault):
    block = "> [!note]\n> ```base\n> filters:\n>   and:\n>     - price == this.price\n> ```\n"
    example = "````\n```base\nfilters: 'false'\n```\n````\n"
    vault = Vault(make_vault({**FILES, "N.md": f"---\nprice: 4\n---\n{example}\n{block}"}))
    assert names(vault.query("N")) == ["B", "N"]


@pytest.mark.parametrize(
    ("base", "address", "said"),
    [
        (BASE, "Tea.base#Mien", 'no view "Mien"'),
        (BASE, "A", "holds no base"),
        ("views: [", "Tea.base", "Tea.base:1:"),
        ("views:\n  - limit: few\n", "Tea.base", '2:5: "limit" must be a whole number'),
        ("filters:\n  and:\n    - !done\n", "Tea.base", "3:7: .* must be in quotes"),
        ('filters:\n  - !a.contains("b")\n', "Tea.base", "2:5: .* must be in quotes"),
        pytest.param("#" * 100_001, "Tea.base", "limit of 100,000", id="long"),
        ("views:\n\t- name: A\n", "Tea.base", "2:1: .* with a tab"),
        ("filters: a ==\n", "Tea.base", "in a filter of Tea.base: syntax error"),
    ],
)
def test_a_bad_base_is_refused(make_vault, base, address, said):
    with pytest.raises(VaultError, match=said):
        Vault(make_vault({**FILES, "Tea.base": base})).query(address)


def test_a_filter_that_fails_warns_and_matches_nothing(make_vault):
    result = Vault(make_vault({"T.base": "filters: {not: [nope()]}"})).query("T.base")
    assert result.rows == []
    assert 'Cannot find function "nope"' in result.warnings[0]


@pytest.mark.parametrize(
    ("filters", "rows"),
    [
        ("{or: [number(a) > 1, b]}", ["big", "fails"]),
        ("{not: [number(a) > 1]}", ["small"]),
        ("{not: [{and: [number(a) > 1, '!b']}]}", ["fails", "small"]),
        ("{not: [{or: [number(a) > 1, b]}, {or: []}]}", ["small"]),
    ],
)
def test_a_failure_decides_a_group_only_if_no_other_member_does(make_vault, filters, rows):
    values = {"big": "a: 2", "fails": "a: x\nb: true", "small": "a: 1"}
    files = {f"{name}.md": f"---\n{text}\n---\n" for name, text in values.items()}
    vault = Vault(make_vault({**files, "T.base": f"filters: {filters}"}))
    assert names(vault.query("T.base", where="a")) == rows


@pytest.mark.parametrize("where", ['k == "tea"', 'k == "true"', 'k == "nan"', 'file.hasTag("#É")'])
def test_skipping_files_loses_no_row(make_vault, where):
    values = ["tea", "[[tea]]", '"[[tea|x]]"', "[tea, b]", "true", '"true"', "nan", "x\ntags: é/b"]
    vault = Vault(make_vault({f"{n}.md": f"---\nK: {v}\n---\n" for n, v in enumerate(values)}))
    assert (evaluated := names(vault.query(where=f"!!({where})")))
    with Vault(vault.root, live=True) as live:
        assert names(vault.query(where=where)) == names(live.query(where=where)) == evaluated


def test_outside_text_stays_text(make_vault):
    text = '---\na: "=1+1"\nb: "x | [[C]] <b> #tag\\n# h"\nc: -3\nd: "[[C#H|see]]"\n---\n'
    root = make_vault({"=N.md": text, "In/C.md": "# H"})
    result = Vault(root).query(where="c", select=["file.name", "a", "b", "c", "d", "-c"])
    header, row = csv.reader(io.StringIO(result.to_csv()))
    assert (header[-1], row[0], row[1], row[3]) == ("'-c", "'=N", "'=1+1", "-3")
    vault = Vault(write_files(root, {"Out.md": result.to_markdown()}))
    assert [(k.target, k.status) for k in vault.links("Out")] == [
        ("=N.md", "ok"),
        ("In/C.md", "ok"),
    ]
    assert (vault.tag_counts(), vault.check().findings) == ([], [])


def test_the_operation_pages_within_the_scope(make_vault):
    files = {f"users/{user}/{user}.md": "---\nn: 1\n---\n[[Top]]" for user in ("ann", "bob")}
    vault = Vault(make_vault({**files, "Top.md": "[[bob]]"}), scope=Scope("ann"))
    select = ["file.backlinks", 'file("bob").properties', "file.links[0].asFile()"]
    page = operations.query(vault, select=select, limit=1)
    assert page["rows"] == [{"path": "Top.md", "values": [["users/ann/ann.md"], None, None]}]
    assert (page["total"], page["next_offset"]) == (2, 1)


def test_a_live_vault_evaluates_only_what_can_match(make_vault, monkeypatch):
    topics = ["tea", "[tea]", '"[[tea]]"', *(f"t{n}" for n in range(30))]
    root = make_vault(
        {
            f"{user}{n}.md": f"---\nuser: {user}\nTopic: {topic}\n---\n"
            for user in "ab"
            for n, topic in enumerate(topics)
        }
    )
    where = 'user == "a" && note.topic == "tea"'
    assert names(Vault(root).query(where=where)) == ["a0", "a1", "a2"]
    seen, value = set(), Evaluator.value
    monkeypatch.setattr(Evaluator, "value", lambda *a: seen.add(a[2]) or value(*a))
    with Vault(root, live=True) as vault:
        assert names(vault.query(where=where)) == ["a0", "a1", "a2"]
        vault.set_property("a5", "Topic", "tea")
        assert names(vault.query(where=where)) == ["a0", "a1", "a2", "a5"]
    assert len(seen) == 4


def views_of(vault):
    for path in vault.files("**/*.base"):
        for view in yaml.safe_load((vault.root / path).read_bytes())["views"]:
            yield f"{path}#{view['name']}"


def test_our_dashboards_on_the_demo(demo_vault):
    vault = Vault(demo_vault)
    results = {view.partition("/")[2]: vault.query(view) for view in views_of(vault)}
    questions = [
        "How should I brew green tea with it?",
        "How many comments did that page have?",
        "What is the cheapest gooseneck kettle with temperature control?",
    ]
    error = ["001 TimeoutError the shop did not answer within the timeout"]
    assert {name: [r.values[0].label for r in each.rows] for name, each in results.items()} == {
        "Answers.base#Answers": error,
        "Answers.base#Unresolved": [],
        "Answers.base#Errors": error,
        "Answers.base#Sessions": ["report"],
        "Conversations.base#All": ["From coffee to tea"],
        "Conversations.base#Facts": ["Facts about alice"],
        "Conversations.base#Recent": ["From coffee to tea"],
        "Investigations.base#All": ["Brewing green tea"],
        "Investigations.base#Active": [],
        "Investigations.base#Reports": ["Brewing green tea"],
        "Research.base#By expiry": ["commerce.kettle"],
        "Turns.base#Recent": questions,
        "Turns.base#Low quality": questions[:1],
    }
    for result in results.values():
        assert not result.warnings
        assert not any(isinstance(value, dict) for row in result.rows for value in row.values)
    embeds = re.findall(r"!\[\[(.*\.base.*)\]\]", (demo_vault / "Home.md").read_text("utf-8"))
    assert embeds
    assert [view for view in embeds if not vault.query(view, this="Home").rows] == []
    assert "Brewing green tea" in run("query", "Investigations.base", "--vault", demo_vault).stdout


def test_kepano(public_vault):
    vault = Vault(public_vault("kepano"))
    results = {view: vault.query(view, this="Steph Ango") for view in views_of(vault)}
    assert len({view.partition("#")[0] for view in results}) == 30
    # That view calls `not(empty(...))`, which the language does not have.
    assert [v for v, result in results.items() if result.warnings] == [
        "Templates/Bases/Shows.base#Last seen"
    ]
    assert not any(type(v) is dict for r in results.values() for w in r.rows for v in w.values)
    notes = {
        path: yaml.load(block[1], yaml.BaseLoader) or {}
        for path in vault.files("**/*.md")
        if "Template" not in path.rpartition("/")[2]
        and (block := re.match(r"(?s)---\n(.*?)\n---", (vault.root / path).read_text("utf-8")))
    }
    for view, category, author in [
        ("Books.base#Books", "Books", ""),
        ("People.base#All people", "People", ""),
        ("Places.base#Places", "Places", ""),
        ("Movies.base#All", "Movies", ""),
        ("Clippings.base#Author", "Clippings", "[[Steph Ango]]"),
    ]:
        expected = {
            path
            for path, note in notes.items()
            if f"[[{category}]]" in note.get("categories", ())
            and author in str(note.get("author", ""))
        }
        assert expected
        assert {row.path for row in results[f"Templates/Bases/{view}"].rows} == expected
