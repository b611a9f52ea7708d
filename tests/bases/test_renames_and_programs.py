"""A property rename leaves alone what a program's own notes depend on."""

import json

import pytest

from tests.support import read_files, run, write_files
from vault_tools import Asker, Investigation, Memory, Scope, TurnManager, Vault

SONG = "---\nkey: C\nstatus: draft\ndoc_type: song\n---\n"
TURN = "users/al/turns/turn_000001/context.md"


def test_store_items_are_still_found(make_vault):
    pytest.importorskip("langgraph")
    from vault_tools.adapters.langgraph import VaultStore

    root = make_vault({"Song.md": SONG})
    store = VaultStore(root, "store")
    for key in "abc":
        store.put(("n",), key, {"v": key}, index=["v"])
    items = read_files(root / "store")
    result = Vault(root).rename_property("key", "musical_key")
    assert [store.get(("n",), key).value["v"] for key in "abc"] == [*"abc"]
    assert result.changed == ["Song.md"]
    assert result.passed_over == ("store/n/a.md", "store/n/b.md", "store/n/c.md")
    for name in ("Doc_Type", "namespace", "searched", "created_at", "updated_at"):
        assert "store/n/a.md" in run("property", "rename", name, f"x{name}", "--vault", root).stdout
    assert read_files(root / "store") == items
    assert "xDoc_Type: song" in (root / "Song.md").read_text()


def test_no_property_that_a_program_wrote_is_renamed(make_vault):
    root = make_vault({"Tea.md": "Green tea is steeped for two minutes.\n"})
    vault = Vault(root)
    memory = Memory("al", vault)
    for _ in range(2):
        memory.record([{"role": "user", "content": "Hi", "name": "Al"}], thread="t")
    memory.remember("Likes tea")
    Asker(vault).ask("How long is green tea steeped?", goal="Brew")
    Investigation.create(vault, "Tea").add_question("Why?")
    before, keys = read_files(root), [each.key for each in vault.property_counts()]
    assert {"thread", "exchanges", "last_ids", "question_hash", "phase"} <= set(keys)
    for key in keys:
        assert vault.rename_property(key, "other").passed_over, key
    assert read_files(root) == before


def test_a_persons_property_in_a_programs_note_is_renamed_but_not_to_a_programs(make_vault):
    vault = Vault(root := make_vault({}))
    TurnManager("al", vault).create_turn("Hi")
    text = (root / TURN).read_text().replace("status:", "stars: 5\nstatus:")
    write_files(root, {TURN: text})
    assert vault.rename_property("stars", "rating").changed == [TURN]
    assert vault.rename_property("rating", "thread").passed_over == (TURN,)


def test_bases_and_types_go_with_the_notes_that_they_describe(make_vault):
    turns = 'filters: doc_type == "turn"\nviews:\n  - name: All\n    order: [status]\n'
    types = ".obsidian/types.json"
    files = {"Turns.base": turns, "Songs.base": turns.replace("turn", "song"), "Song.md": SONG}
    root = make_vault({**files, types: '{"types": {"status": "text"}}'})
    TurnManager("al", root).create_turn("Hi")
    result = Vault(root).rename_property("status", "stage")
    assert result.changed == [types, "Song.md", "Songs.base"]
    assert result.passed_over == ("Turns.base", TURN)
    assert json.loads((root / types).read_text())["types"] == {"status": "text", "stage": "text"}


def test_another_users_notes_are_neither_named_nor_in_the_way(make_vault):
    root = make_vault({"users/bo/Song.md": SONG})
    TurnManager("al", root).create_turn("Hi")
    result = Vault(root, scope=Scope("bo")).rename_property("status", "stage")
    assert (result.changed, result.passed_over) == (["users/bo/Song.md"], ())
