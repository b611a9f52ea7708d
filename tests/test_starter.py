"""`init`, `demo`, and what they lay down."""

import json
import re

import pytest
import yaml

from tests.support import read_files, run, run_json
from vault_tools import Memory, TurnManager, Vault
from vault_tools.vault.layout import obsidian_files, starter_files, template_files
from vault_tools.vault.plugins import data_folder, installed_plugins

SAMPLE_TEMPLATES = read_files(data_folder("vault_template") / "Templates")
FILES = starter_files() | {f"Templates/{name}": data for name, data in SAMPLE_TEMPLATES.items()}
TYPES = installed_plugins().doc_types


def test_init_checks_clean_and_never_overwrites(make_vault):
    mine = {"Home.md": b"mine", ".obsidian/app.json": b"{}"}
    vault = make_vault(mine)
    assert sorted(run_json("init", vault)["kept"]) == sorted(mine)
    assert read_files(vault) == FILES | mine
    assert run_json("init", cwd=vault)["created"] == []
    run("init", fresh := vault.parent / "new" / "vault")
    run("check", fresh, "--strict")


def test_init_makes_templates_for_the_vaults_own_types(make_vault):
    examples = re.sub(r"(?m)^# (?=\[|[\w.-]+ = )", "", FILES["vault-tools.toml"].decode())
    vault = make_vault(
        {"vault-tools.toml": examples, ".obsidian/templates.json": '{"folder": "T"}'}
    )
    run("init", vault)
    assert 'date: "{{date}}"\n' in (vault / "T/meeting.md").read_text(encoding="utf-8")
    assert json.loads((vault / ".obsidian/types.json").read_bytes())["types"]["date"] == "date"
    run("check", vault, "--strict")


def test_generated_parts_equal_the_document_types():
    """After a change of type, copy these from a vault that `vault-tools init` has made."""
    generated = obsidian_files(TYPES.values()) | template_files(TYPES.values(), "Templates")
    assert {path: FILES.get(path) for path in generated} == generated
    assert {path for path in FILES if path.startswith("Templates/")} <= set(generated)


def test_a_property_has_one_type_across_the_vault():
    kinds = {(spec.name, spec.type) for kind in TYPES.values() for spec in kind.properties}
    assert len(kinds) == len(dict(kinds))


def conditions(part):
    return [condition for group in part.get("filters", {}).values() for condition in group]


@pytest.mark.parametrize("path", [path for path in FILES if path.endswith(".base")])
def test_each_property_that_a_base_names_exists(path):
    base = yaml.safe_load(FILES[path])
    types = re.findall(r'doc_type == "([\w-]+)"', FILES[path].decode())
    known = {spec.name for name in types for spec in TYPES[name].properties} | {
        "doc_type",
        "aliases",
    }
    known |= {f"formula.{name}" for name in base.get("formulas", {})}
    named = set(base.get("properties", {}))
    expressions = [*base.get("formulas", {}).values(), *conditions(base)]
    for view in base["views"]:
        named |= {*view["order"], *(rule["property"] for rule in view.get("sort", []))}
        expressions += conditions(view)
    for expression in expressions:
        named |= set(re.findall(r'hasProperty\("(\w+)"\)', expression))
        named |= set(
            re.findall(r"(?<![\w.])[a-z][\w.]*\b(?![(.])", re.sub('"[^"]*"', "", expression))
        )
    assert types and {n.removeprefix("note.") for n in named if not n.startswith("file.")} <= known


def test_home_and_bookmarks_name_what_exists():
    for base, view in re.findall(r"!\[\[(.+?)#(.+?)\]\]", FILES["Home.md"].decode()):
        assert view in [view["name"] for view in yaml.safe_load(FILES[base])["views"]]
    bookmarks = json.loads(FILES[".obsidian/bookmarks.json"])["items"]
    assert bookmarks and {item["path"] for item in bookmarks} <= set(FILES)


def test_the_demo_tells_its_story(demo_vault):
    vault = Vault(demo_vault)
    assert vault.check().findings == []
    first, second, third = map(TurnManager("alice", vault).get_turn, (1, 2, 3))
    assert [turn.read(6, 1).decision for turn in (first, third)] == ["RETRY", "REVISE"]
    assert "#^claim-002" in first.read(5).citations[0]
    assert "42 comments" in second.read(5).response_preview and second.read(4) == []
    assert "turn_000001/research#^fact-001" in second.read(5).citations[1]
    graph = vault.graph()
    linked = graph.successors("users/alice/turns/turn_000003/context.md")
    assert {graph.nodes[path]["doc_type"] for path in linked} == {
        "turn", "investigation-report", "answer", "facts", "conversation"
    }  # fmt: skip
    assert [fact.key for fact in Memory("alice", vault).facts()] == ["drink"]


def test_the_demo_command(root):
    assert "Open folder as vault" in run("demo", root).stdout
    assert "not an empty folder" in run("demo", root, code=2).stderr
