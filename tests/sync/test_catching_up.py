"""What one machine forgets, the other erases at its next write."""

import os
import shutil

import pytest

from tests.support import read_files, write_files
from tests.sync.machines import FACTS, cloned, copied, turn_path
from vault_tools import Memory, ResourceManager, Scope, Vault
from vault_tools.storage.state import cache_folder, owner_key

SECRET = "My doctor is Zorblat"
KINDS = {
    "exchange": lambda m: m.say(SECRET),
    "fact": lambda m: m.memory.remember(SECRET).address,
    "turn": lambda m: m.turn(SECRET, learns="Clinics open at nine."),
    "research": lambda m: m.turn("A clinic?", learns=SECRET)[:-10] + "research.md#^fact-001",
}


@pytest.mark.parametrize("how", ["text", "everything"])
@pytest.mark.parametrize("kind", KINDS)
def test_history_and_caches_lose_the_text_at_anyones_next_write(a, kind, how):
    b = cloned(a)
    KINDS[kind](b)
    b.say("Which glaze?")
    assert b.memory.recall("zorblat") and b.vault.search("zorblat")
    assert a.pull(b)
    a.memory.forget("zorblat") if how == "text" else a.memory.forget(everything=True)
    assert b.pull(a) and b.traces("zorblat")
    Memory("bob", Vault(b.root, scope=Scope(user="bob"))).remember("Likes tea")
    assert b.traces("zorblat") == [] == b.vault.check().findings


def test_a_machine_that_has_only_read_loses_its_caches(a):
    a.say(SECRET)
    b = cloned(a)
    assert b.memory.recall("zorblat")
    a.memory.forget(everything=True)
    assert b.pull(a)
    b.write()
    assert b.traces("zorblat") == []


def test_everything_is_noticed_though_the_user_has_begun_anew(a):
    b = cloned(a)
    b.say(SECRET)
    assert a.pull(b)
    a.memory.forget(everything=True)
    a.say("Hello again")
    assert b.pull(a)
    b.write()
    assert b.traces("zorblat") == []


@pytest.mark.parametrize("forgetter_pulls", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_what_cited_it_meanwhile_loses_the_link_and_the_quotation(a, kind, forgetter_pulls):
    address = KINDS[kind](a)
    a.say("Which glaze?")
    b = cloned(a)
    b.turn("Who was that?", gather="doctor" if kind != "research" else None)
    write_files(b.root, {"Plan.md": f"See [[{address}|this]] and [[users/ann/Later]].\n"})
    a.memory.forget("zorblat")
    one, other = (a, b) if forgetter_pulls else (b, a)
    assert one.pull(other) == (kind != "turn")  # Its research lists the turn that cites it.
    one.write()
    assert one.traces("zorblat") == []
    assert one.text("Plan.md") == "See this and [[users/ann/Later]].\n"
    assert [finding.path for finding in one.vault.check().findings] == ["Plan.md"]


def test_a_link_loses_the_old_title_and_keeps_its_exchange(a):
    a.say(SECRET)
    glaze = a.say("Which glaze?")
    b = cloned(a)
    b.memory.remember("Glazes pots", source=glaze)
    a.memory.forget("zorblat")
    assert b.pull(a)
    b.write()
    assert b.traces("zorblat") == [] == b.vault.check().findings
    assert "Which glaze?" in b.vault.read(b.facts()["Glazes pots"].source).text


@pytest.mark.parametrize("kind", KINDS)
def test_a_sync_brings_the_list_and_the_state_folder_but_no_cache(a, kind):
    path = KINDS[kind](a).partition("#")[0]
    b = copied(a)
    b.write()
    assert b.memory.recall("zorblat")
    resources = ResourceManager(b.vault)
    resources.load_file(path, policy="snapshot")
    resources.save("daily")
    shutil.copytree(b.root / "users", b.root / ".trash/users")
    write_files(b.root, {".trash/Mine.md": "An old draft"})
    a.memory.forget("zorblat")
    a.write()
    # The notes that held it stay, as they do when this machine has changed them too.
    shutil.copytree(a.root / "users/ann/forgotten", b.root / "users/ann/forgotten")
    shutil.copytree(a.root / ".vault-tools", b.root / ".vault-tools", dirs_exist_ok=True)
    b.write()
    assert b.traces("zorblat") == [] and b.text(".trash/Mine.md")
    assert "Kilns are hot" in b.text(f".trash/{turn_path(1, 'research.json')}")
    assert b.queries()[1] == "Which kiln?" and "Lives in Lisbon" in b.facts()


def test_the_list_has_no_text_and_spares_another_turn_with_that_number(a):
    b = cloned(a)
    a.turn("Question A")
    b.turn("Question B")  # in the same second
    a.memory.remember("Question mark")
    a.memory.forget("question")
    (listed,) = (file.read_text() for file in (a.root / "users/ann/forgotten").iterdir())
    assert "turn_000002" in listed and "- fact-" in listed and "uestion" not in listed
    assert b.pull(a)
    b.write()
    assert b.queries() == {1: "Which kiln?", 2: "Question B"}


def test_others_keep_their_indexes_and_unrelated_edits_can_be_undone(a):
    a.say(SECRET)
    b = cloned(a)
    bob = Memory("bob", b.vault)
    bob.remember("Likes tea")
    assert bob.recall("tea")
    b.vault.write_note("users/ann/Diary.md", "Rain.\n")
    b.vault.write_note("users/ann/Diary.md", "Sun.\n")
    bobs = [*cache_folder(b.vault.root).glob(f"*-{owner_key('users/bob')}-*")]
    stamps = [file.stat().st_mtime_ns for file in bobs]
    a.memory.forget("zorblat")
    assert b.pull(a)
    b.vault.undo()
    assert b.text("users/ann/Diary.md") == "Rain.\n"
    assert bobs and [file.stat().st_mtime_ns for file in bobs] == stamps


def test_a_users_folder_in_the_trash_is_not_forgotten(a):
    before = read_files(a.root)
    a.vault.delete("users/ann", force=True)
    a.vault.undo()
    assert read_files(a.root) == before and FACTS in before and turn_path(1) in before


def test_a_write_looks_at_few_users_and_comes_round_to_all(a, monkeypatch):
    a.say(SECRET)
    write_files(a.root, {f"users/u{number}/Note.md": "" for number in range(100)})
    b = copied(a)
    b.write()
    a.memory.forget("zorblat")
    shutil.copytree(a.root / "users/ann/forgotten", b.root / "users/ann/forgotten")
    looked, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: looked.append(str(path)) or scandir(path))
    for _ in range(7):
        b.vault.recover()
    assert len([path for path in looked if "/users/u" in path and "forgotten" in path]) <= 7 * 16
    assert b.traces("zorblat") == []
