"""History, and taking changes back."""

import random
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.edits.test_crashes import (
    AFTER,
    BEFORE,
    KILLED_MOVE,
    Crash,
    failing,
    fresh,
    intercepted,
    move,
)
from tests.edits.test_public_vaults import random_move
from tests.support import FakeClock, read_files, write_files
from tests.turns import records
from vault_tools import (
    ConflictError,
    NotFoundError,
    Operation,
    Scope,
    TurnManager,
    Vault,
    VaultError,
)
from vault_tools.storage import history
from vault_tools.storage.store import purge_history
from vault_tools.vault.tools import bound_operations, validated


def everything(root):
    folders = {p for p in root.rglob("*") if p.is_dir() and ".vault-tools" not in p.parts}
    return read_files(root), folders


def test_undoing_any_sequence_restores_every_byte(public_vault, tmp_path):
    root = shutil.copytree(public_vault("help"), tmp_path / "help")
    before, chance = everything(root), random.Random(14)
    with Vault(root, live=True) as vault:
        for number in range(24):
            note = chance.choice(vault.files("**/*.md"))
            line = chance.choice([*filter(None, vault.read(note).text.split("\n")), "?"])
            old, new = random_move(chance, vault.files(), number)
            old += "" if vault.view().has(old) else "/"
            method, *arguments = [
                (vault.move, old, new),
                (vault.delete, old, True),
                (vault.replace_text, note, line, "[[Home]]"),
                (vault.insert_text, note, "start", "é"),
                (vault.write_note, chance.choice([note, f"New {number}/Home"]), "# Anew"),
                (vault.set_property, note, "cone", number),
                (vault.append_section, note, line, "x"),
                (vault.fix,),
            ][number % 8]
            with suppress(VaultError):
                method(*arguments)
        changes = vault.history()
        assert len(changes) >= 15
        assert [vault.undo().undone for _ in changes] == changes
    assert everything(root) == before


def test_a_crash_in_a_change_or_its_undo_ends_whole(root):
    def whole(vault):
        vault.recover()
        assert read_files(root) == (AFTER if vault.history() else BEFORE)
        return len(vault.history())

    def moved():
        move(vault := fresh(root))()
        return vault

    operations = ["replace", "rename", "unlink"]
    for start, action in ((lambda: fresh(root), move), (moved, lambda vault: vault.undo)):
        outcomes = set()
        for step in range(intercepted(action(start()), failing({}), operations)):
            intercepted(action(vault := start()), failing({step: Crash()}), operations)
            outcomes.add(whole(vault))
        assert outcomes == {0, 1}


def test_real_kills_in_an_undo(root):
    script = KILLED_MOVE.replace('move("Kiln", "gear/Oven")', "undo()")
    for step, expected in ((0, AFTER), (2, BEFORE), (5, BEFORE)):
        move(vault := fresh(root))()
        assert subprocess.run([sys.executable, "-c", script, root, str(step)]).returncode
        vault.recover()
        assert (read_files(root), bool(vault.history())) == (expected, expected == AFTER)


@pytest.mark.parametrize("path", ["m/B.md", "m/New.md", "n/Other.md", "A.md"])
def test_undo_refuses_whole_after_someone_elses_change(make_vault, path):
    vault = Vault(root := make_vault({"A.md": "[[n/B]]", "n/B.md": "b"}))
    vault.move("n", "m")
    assert "rename to n/B.md" in vault.undo(dry_run=True).diff
    before = read_files(write_files(root, {path: "mine"}))
    with pytest.raises(ConflictError, match="was not undone"):
        vault.undo()
    assert read_files(root) == before


def test_a_scope_has_only_its_users_changes_in_bounds(make_vault):
    root = make_vault({"A.md": "a", "B.md": "b"})
    al, bo = (Vault(root, scope=Scope(user), clock=FakeClock()) for user in ("al", "bo"))
    al.write_note("A", "al's")
    bo.write_note("B", "bo's")
    (entry,) = al.history()
    assert entry[1:] == ("2031-05-09T12:00:00+02:00", "write note", ["A.md"], "al", False)
    for other in (
        bo,
        Vault(root, scope=Scope("al", ("B.md",))),
        Vault(root, scope=Scope("al", ())),
    ):
        with pytest.raises(VaultError):
            other.undo(entry.id)
    al.undo()
    assert read_files(root) == {"A.md": b"a", "B.md": b"bo's"}


def test_a_pipelines_write_is_undone_by_id_and_its_ids_stay_used(root):
    vault = Vault(root)
    turn = TurnManager("al", vault).create_turn("Which kiln?")[1]
    turn.append_section_4(records.iteration())
    assert "^claim-001" in turn.content
    with pytest.raises(NotFoundError, match="by its id"):
        vault.undo()
    vault.undo(vault.history()[0].id)
    turn.append_section_4(records.iteration())
    assert "^claim-001" not in turn.content and "^claim-00" in turn.content


def test_the_limits(make_vault, monkeypatch):
    monkeypatch.setattr(history, "LIMITS", {"edits": (3, 5000), "routine": (1, 5000)})
    vault = Vault(make_vault({"A.md": ""}))
    for number in range(5):
        vault.set_property("A.md", "n", number)
        vault.edit(lambda edit, n=number: edit.overwrite("B.md", b"%d" % n), "routine")
    assert [entry.routine for entry in vault.history()] == [True, False, False, False]
    vault.write_note("A", "x" * 6000)
    assert [entry.label for entry in vault.history()] == ["write note", "routine"]


def test_a_damaged_entry_writes_nothing(make_vault, caplog):
    vault = Vault(root := make_vault({"A.md": "first"}))
    vault.write_note("A", "second")
    entry = root / vault.store.history.entries()[0]
    whole = entry.read_bytes()
    entry.write_bytes(whole.replace(b"first", b"\0" * 5))
    with pytest.raises(VaultError, match="delete that file"):
        vault.undo()
    entry.write_bytes(whole.replace(b"A.md", b".git/config"))
    assert vault.history() == [] and "delete that file" in caplog.text
    assert read_files(root) == {"A.md": b"second"}


def test_erasing_and_purging_leave_no_trace(make_vault):
    vault = Vault(root := make_vault({"u/ann/a/A.md": "secret", "N.md": "secret", "x/y/Z.md": ""}))
    vault.delete("A")
    vault.write_note("N", "")
    vault.write_note("N", "public")

    def plan(edit):
        edit.erase("u/ann")
        edit.erase(".trash/u/ann")
        edit.delete("x/y/Z.md")

    vault.edit(plan, "forget", recorded=False)
    assert purge_history(vault.store, lambda path, data: "ann" in path or data == b"secret") == 2
    assert everything(root) == ({"N.md": b"public"}, set())
    assert not any(b"secret" in data for data in read_files(root / ".vault-tools").values())
    assert len(vault.history()) == 1


def test_the_operations(make_vault):
    vault = Vault(root := make_vault({"A.md": "teh [[B]] [[Gone]]\n# A", "B.md": "", "C.md": ""}))
    names = "properties", "write_note", "replace_text", "insert_text", "delete", "history", "undo"
    offered = [Operation(name, f"vault_tools.vault.operations:{name}") for name in names]
    bound = bound_operations(vault, offered, all_users=False)
    call = {o.name: validated(function) for o, function in bound}
    before = everything(root)
    assert "+new" in call["write_note"]("B", "new", dry_run=True).message
    assert call["replace_text"]("A", "teh", "the", digest="").digest == vault.read("A").digest
    call["insert_text"]("B", "end", "x")
    vault.move("A", "n/D")
    call["delete"]("C")
    assert call["history"](limit=3).next_offset == 3 and call["properties"]("B") == {}
    assert [call["undo"]("").findings for _ in range(4)] == [[]] * 4
    assert everything(root) == before
