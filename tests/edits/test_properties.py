from datetime import date

import pytest
from hypothesis import given, settings, strategies as st

from tests.support import read_files, run
from vault_tools import Scope, Vault, VaultError
from vault_tools.edits.properties import CommandLineValue
from vault_tools.markdown.property_edits import remove_property, set_properties, typed_value
from vault_tools.markdown.scanner import parse


def test_setting_adds_one_line(make_vault):
    block = "---\nzinc: 1 # grams\nfired: 2031-05-09\nat: 12:30\nzip: 01234\n"
    root = make_vault({"N.md": block + "---\n"})
    diff = run("property", "set", "N", "done", "true", "--dry-run", cwd=root).stdout
    assert [line for line in diff.split("\n")[2:] if line[:1] in ("+", "-")] == ["+done: true"]
    run("property", "set", "N", "low", "-5", cwd=root)
    run("property", "set", "N", "id", "7", "--text", cwd=root)
    run("property", "set", "N", "id", "--dryrun", cwd=root, code=2)
    assert (root / "N.md").read_text("utf-8") == block + 'low: -5\nid: "7"\n---\n'
    assert "Nothing to change" in run("property", "remove", "N", "gone", cwd=root).stdout


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        ("k: 1 # c\nz: 2", 2, "k: 2 # c\nz: 2"),
        ("k:   'a'", "it's", "k:   'it''s'"),
        ("k: [a, b] # c", ["c"], 'k: ["c"] # c'),
        ("k:\n- a\n- b\n# c\nz: 2", ["[[N]]"], 'k:\n  - "[[N]]"\n# c\nz: 2'),
        ("k: |\n  a\n\nz: 2", "b", "k: b\n\nz: 2"),
        ("k:\nz: 2", date(2031, 5, 9), "k: 2031-05-09\nz: 2"),
        ("k: # c\nz: 2", 1, "k: 1 # c\nz: 2"),
        ("  z: 2", "no", '  z: 2\n  k: "no"'),
        ("{}", 1, "k: 1"),
        ("é: 🔥\nk: 1", "a\n---\nb", 'é: 🔥\nk: "a\\n---\\nb"'),
    ],
)
def test_only_that_keys_lines_change(make_vault, before, value, after):
    root = make_vault({"N.md": f"---\n{before}\n---\nbody"})
    Vault(root).set_property("N.md", "k", value)
    assert read_files(root) == {"N.md": f"---\n{after}\n---\nbody".encode()}


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["é", "---\r\na: é\r\n---", "---\n# é\n---\n", "---\né"])
def test_set_and_remove_restore_every_byte(make_vault, text, codec):
    vault = Vault(root := make_vault({"N.md": text.encode(codec)}))
    assert vault.set_property("N.md", "k", ["a", "b"]).changed == ["N.md"]
    vault.remove_property("N.md", "k")
    assert read_files(root) == {"N.md": text.encode(codec)}


@pytest.mark.parametrize(
    ("block", "key", "value", "message"),
    [
        ("a: 1\ntitle: Glaze: a test", "done", True, r"N\.md:3: .* not valid YAML"),
        ("a: &x 1\nb: *x", "a", 2, "other properties"),
        ("a: 1", " ", 2, "needs a name"),
        ("a: 1", "a", object(), "cannot hold"),
        pytest.param("a: 1", "a", "x" * 2**21, "value .* longer than", id="oversized"),
    ],
)
def test_refusals(make_vault, block, key, value, message):
    root = make_vault({"N.md": f"---\n{block}\n---\n"})
    with pytest.raises(VaultError, match=message):
        Vault(root).set_property("N", key, value)
    assert (root / "N.md").read_text("utf-8") == f"---\n{block}\n---\n"


@pytest.mark.parametrize(
    ("before", "key", "value", "after"),
    [
        ("Tags: [clay]", "tags", ["a"], {"Tags": ["a"]}),
        ("tags: [clay]", "tags", '["a","b"]', {"tags": ["a", "b"]}),
        ("tags:", "tags", "#a, #b", {"tags": ["a", "b"]}),
        ("k: [x]", "k", "a b, [[C, D]]", {"k": ["a b", "[[C, D]]"]}),
        ("k: false", "K", " TRUE", {"k": True}),
        ("k: 1", "k", "1.50", {"k": 1.5}),
        ("k: a", "k", "7", {"k": "7"}),
        ("k: a", "k", "b, c", {"k": "b, c"}),
        ("done:", "done", "true", {"done": True}),
        ("", "Shelves", "a", {"Shelves": ["a"]}),
        ("", "people", "[[Ada]], [[Bo]]", {"people": ["[[Ada]]", "[[Bo]]"]}),
    ],
)
def test_a_property_keeps_its_spelling_and_type(make_vault, before, key, value, after):
    types = '{"types": {"done": "checkbox", "shelves": "multitext"}}'
    for form in (value, CommandLineValue(value) if isinstance(value, str) else value):
        root = make_vault({"N.md": f"---\n{before}\n---\n", ".obsidian/types.json": types})
        Vault(root, scope=Scope("al")).set_property("N.md", key, form)
        assert repr(parse((root / "N.md").read_text("utf-8")).properties) == repr(after)


def test_text_must_be_asked_for(make_vault):
    vault = Vault(root := make_vault({"N.md": "---\nDone: true\n---\n"}))
    with pytest.raises(VaultError, match="is a checkbox"):
        vault.set_property("N", "done", "soon")
    vault.set_property("N", "n", 1)
    assert "is a number" in run("property", "set", "N", "n", "0,5", cwd=root, code=2).stderr
    vault.remove_property("N", "n")
    vault.set_property("N", "done", "true", as_text=True)
    assert (root / "N.md").read_text("utf-8") == '---\nDone: "true"\n---\n'
    assert vault.remove_property("N", "done").changed == ["N.md"]


def test_typed_values():
    meant = {"true": True, "7": 7, "-1.5": -1.5, "null": None, '[a, "[[N]]"]': ["a", "[[N]]"]}
    assert {source: typed_value(source) for source in meant} == meant
    for text in ("", "no", "01234", "+49", "12:30", "a: b", "[[N]]", "[a](b.md)", "[a] [b]"):
        assert typed_value(text) == text


@settings(max_examples=150)
@given(st.text(min_size=1), st.text() | st.lists(st.text(), max_size=2) | st.integers())
def test_any_key_and_value_read_back(key, value):
    before = "---\n_first: 1 # c\n---\nbody"
    text = set_properties(before, {key: value}, "N.md")
    assert parse(text).properties == {"_first": 1, key: value}
    assert remove_property(text, key, "N.md") == before


def test_a_typed_value_keeps_its_spelling(make_vault):
    root = make_vault({"K.md": ""})
    run("property", "set", "K", "v", "1.10", "--vault", root)
    run("property", "set", "K", "z", "[01234, 1.10, 2, '3']", "--vault", root)
    assert parse((root / "K.md").read_text(encoding="utf-8")).properties == {
        "v": "1.10",
        "z": ["01234", "1.10", 2, "3"],
    }
