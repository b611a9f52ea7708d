"""Baselines through moves, repairs and hand edits."""

import json
import os
import random
import shutil
import unicodedata

import pytest

from tests.support import commit_all, git, run, run_json
from vault_tools import Scope, Vault, VaultError

NAME = ".vault-baseline.json"
FILES = {
    "Kiln.md": "# Kiln\n\nVacuum the floor after each firing.\n",
    "notes/Glazes.md": "Some old faults that nobody has mended yet.\n\n[[Gone]] [[Kiln#Nope]]\n",
    "notes/Short.md": "[x](../Lost.md)\n",
}


@pytest.fixture
def accepted(make_vault):
    run("check", "--write-baseline", NAME, cwd=(root := make_vault(FILES)))
    return root


def gate(root, *more, code=0):
    return run_json("check", "--baseline", NAME, *more, cwd=root, code=code)


def test_moves_by_git_and_obsidian_are_followed(accepted, make_vault, tmp_path):
    commit_all(accepted)
    git(accepted, "mv", "notes", "pottery")
    commit_all(accepted)
    git(tmp_path, "clone", "--depth=1", accepted.as_uri(), "shallow")
    said = run("check", "--baseline", NAME, cwd=tmp_path / "shallow", code=1).stderr
    assert "fetch-depth: 0" in said
    assert "not pruned" in run("check", "--prune-baseline", cwd=tmp_path / "shallow", code=2).stderr
    (accepted / "Kiln.md").rename(accepted / "Oven.md")
    (accepted / "pottery/Glazes.md").unlink()
    make_vault({"Recipes.md": FILES["notes/Glazes.md"].replace("Kiln", "Oven")})
    assert gate(accepted)["baseline"] == {"accepted": 3, "unneeded": 0}
    make_vault({"notes/Glazes.md": "[[Gone]]"})
    assert [each["path"] for each in gate(accepted, code=1)["findings"]] == ["notes/Glazes.md"]


def test_our_move_and_its_undo_carry_it_without_git(make_vault):
    twins = {"a/Kiln.md": "", "N.md": "[[a/Kiln#Nope]] [k](./a/Kiln.md) | [[Kiln|k]]"}
    run("check", "--write-baseline", NAME, cwd=(root := make_vault(FILES | twins)))
    vault, before = Vault(root), (root / NAME).read_bytes()
    assert NAME in vault.move("notes", "deep/er/notes", dry_run=True).diff
    moves = [("notes", "deep/er/notes"), ("Kiln.md", "Oven"), ("a", "b"), ("Short", "Brief")]
    for old, new in moves:
        vault.move(old, new)
    assert gate(root)["baseline"] == {"accepted": 5, "unneeded": 0}
    for _ in moves:
        vault.undo()
    assert (root / NAME).read_bytes() == before


def test_a_finding_about_a_folder_follows_its_parent(make_vault):
    root = make_vault({"old/C# notes/deep/A.md": "First", "old/C# notes/B.md": "Second"})
    run("check", "--write-baseline", NAME, cwd=root)
    start = commit_all(root)
    for move in (lambda: Vault(root).move("old", "new"), lambda: git(root, "mv", "new", "newer")):
        move()
        commit_all(root)
        assert gate(root, "--strict")["baseline"] == {"accepted": 1, "unneeded": 0}
        run("check", "--strict", "--since", start, cwd=root)
    make_vault({"other/C# notes/C.md": "Third"})
    assert [f["path"] for f in gate(root, "--strict", code=1)["findings"]] == ["other/C# notes"]


def test_our_move_after_one_by_git(accepted):
    commit_all(accepted)
    git(accepted, "mv", "notes", "pottery")
    commit_all(accepted)
    Vault(accepted).move("pottery", "a/b")
    (accepted / ".git").rename(accepted / ".old")  # Windows would not delete its read-only files.
    assert "notes/" not in (accepted / NAME).read_text("utf-8")
    gate(accepted)


def test_a_move_by_hand_after_ours_with_no_commit_between(accepted):
    commit_all(accepted)
    Vault(accepted).move("notes", "pottery")
    (accepted / "pottery").rename(accepted / "clay")
    commit_all(accepted)
    gate(accepted)


def test_a_scope_neither_refuses_nor_shows_it(accepted):
    vault = Vault(accepted, scope=Scope("al", ("notes/**",)))
    said = [vault.move("Glazes", "notes/G", dry_run=True), vault.move("Glazes", "notes/G")]
    gate(accepted)
    Vault(accepted).move("Short", "Brief")
    said += [vault.history(), vault.undo(dry_run=True), vault.undo()]
    assert "baseline" not in repr(said)
    gate(accepted)
    with pytest.raises(VaultError, match="out of bounds"):
        vault.edit(lambda edit: edit.overwrite(NAME, b"{}"), "by hand")


def test_a_damaged_one_stops_no_move(make_vault, caplog):
    Vault(root := make_vault({**FILES, NAME: "{"})).move("Kiln", "Oven")
    assert caplog.text.count("does not follow this move") == 1
    assert (root / "Oven.md").exists() and (root / NAME).read_text("utf-8") == "{"


@pytest.mark.skipif(not os.environ.get("THOROUGH_MOVES"), reason="set THOROUGH_MOVES=1")
def test_a_hundred_moves_in_hub(public_vault, tmp_path):
    root = shutil.copytree(public_vault("hub"), tmp_path / "hub")
    run("check", "--write-baseline", NAME, cwd=root)
    start, vault, chance = commit_all(root), Vault(root, live=True), random.Random(16)

    def by_git(old, new):
        """Only where the links still resolve, as they are not rewritten."""
        before = len(vault.check().errors)
        git(root, "--literal-pathspecs", "add", "--", old)
        git(root, "mv", "--", old, new)
        if len(vault.check().errors) == before:
            return True
        git(root, "mv", "--", new, old)
        return False

    done = 0
    while done < 100:
        findings = vault.check().findings
        faulty = sorted({each.path for each in findings})
        titles = {each.message.split('"')[1] for each in findings if each.rule == "missing-heading"}
        targets = [path for path in vault.files() if path.rpartition("/")[2][:-3] in titles]
        old = chance.choice(chance.choice([faulty, faulty, targets or faulty]))
        folder, _, name = old.rpartition("/")
        if done % 2:
            (root / f"Git {done}").mkdir(exist_ok=True)
            if not by_git(old, f"Git {done}/{name}"):
                continue
        elif done % 10 == 0 and folder:
            vault.move(f"{folder}/", f"Folders/{done}")
        else:
            vault.move(old, chance.choice([f"Moved {done}/", f"Moved/Note {done}"]))
        done += 1
        if chance.random() < 0.15:
            commit_all(root)
    vault.close()
    commit_all(root)
    git(tmp_path, "clone", root, clone := tmp_path / "clone")
    gates = [("--baseline", NAME), ("--since", start)]
    for options in gates:
        assert run_json("check", *options, cwd=clone, code=None)["findings"] == []
    with open(clone / Vault(clone).check().errors[0].path, "a", encoding="utf-8") as note:
        note.write("\n\n[[A new break]]\n")
    for options in gates:
        (finding,) = run_json("check", *options, cwd=clone, code=1)["findings"]
        assert finding["message"] == 'no file "A new break"'


def test_unneeded_entries_are_counted_and_pruned(accepted, make_vault):
    make_vault({"notes/Glazes.md": "[[Kiln#Nope]]"})
    assert gate(accepted, "Kiln.md")["baseline"] == {"accepted": 0, "unneeded": 1}
    assert "baseline: 1 finding" in run("check", "--baseline", NAME, cwd=accepted).stdout
    assert "Pruned 1 finding" in run("check", "Kiln.md", "--prune-baseline", cwd=accepted).stdout
    make_vault({**FILES, "Other.md": "[[Else]]"})
    assert len(gate(accepted, "--prune-baseline", code=1)["findings"]) == 2
    assert len(gate(accepted, code=1)["findings"]) == 2


def test_a_released_baseline_from_another_system(make_vault):
    note, message = (unicodedata.normalize("NFD", text) for text in ("Café.md", 'no file "Thé"'))
    row = {"rule": "missing-file", "path": note, "message": message, "count": 1}
    text = json.dumps({"version": 1, "findings": [row, row]}, indent=1).replace("\n", "\r\n")
    gate(make_vault({"Café.md": "[[Thé]] [[Thé]]", NAME: text.encode("utf-8-sig")}))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"findings": [\n{"count": 1},\n]}', "line 2 has a comma before a closing bracket"),
        ('{"findings": [\n\n<<<<<<< HEAD\n]}', "line 3 starts a merge conflict"),
        ('{"findings": [{"rule": 1}]}', "entry 1 needs"),
        ("[]", "not a baseline"),
    ],
)
def test_a_damaged_baseline(make_vault, text, said):
    assert said in run("check", "--baseline", NAME, cwd=make_vault({NAME: text}), code=2).stderr


MISTYPED = """---
up: [[gear/Big Pot]]
---
| a | b |
|---|---|
| [[big pot|x]] | [[../gear/Big Pot.md#Care|a "b]] |

[t](../gear/Big Pot.md) [t](Big%20Pot.md#Daily care)

[Big Pot](gear/Big%20Pot.md) | [[gear/Big Pot]]
"""


@pytest.mark.parametrize(
    "edit",
    [
        ("move", "Big Pot", "deep/er/Tall Urn"),
        ("move", "gear", "my kit"),
        ("move", "notes/N", "x/y/N"),
        ("move", "Other", "notes/Big Pot"),
        ("rename-heading", "Big Pot", "Care", "Upkeep"),
        ("property", "rename", "up", "parent"),
    ],
)
def test_a_finding_that_quotes_a_rewritten_link_stays_old(make_vault, edit):
    files = {"notes/N.md": MISTYPED, "gear/Big Pot.md": "# Care\n# Daily care\n", "Other.md": "x"}
    run("check", "--write-baseline", NAME, cwd=(root := make_vault(files)))
    commit_all(root)
    run(*edit, cwd=root)
    assert gate(root)["findings"] == Vault(root).check(since="HEAD").findings == []
    (note,) = root.rglob("[NM].md")
    note.write_text(note.read_text("utf-8").replace("|x]]", "\\|x]] [[Else|x]]"), "utf-8")
    for found in (gate(root), run_json("check", "--since", "HEAD", cwd=root)):
        assert ["[[Else|x]]" in each["message"] for each in found["findings"]] == [True]
