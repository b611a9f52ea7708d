"""Baselines through moves, repairs and hand edits."""

import json
import unicodedata

import pytest

from tests.support import commit_all, git, run, run_json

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
