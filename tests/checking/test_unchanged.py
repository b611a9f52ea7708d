"""The report on a vault that has not changed is given again, and never on one that has."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import write_files
from vault_tools import Scope, Vault
from vault_tools.checks import engine
from vault_tools.checks.rule import Rule
from vault_tools.index import index
from vault_tools.storage.journal import CONFLICTS

FILES = {
    "A.md": "[[B#One]] [[Gone]] ![[C.png]]",
    "B.md": "# One",
    "C.png": "",
    "users/al/D.md": "[[Lost]]",
    "Templates/T.md": "[[{{title}}]]",
    ".obsidian/templates.json": '{"folder": "Templates"}',
}


@pytest.fixture
def checked(make_vault, monkeypatch):
    """A vault that has been checked once, with files counted as settled at once."""
    monkeypatch.setattr(index, "_UNSETTLED_NS", -(10**9))
    Vault(root := make_vault(FILES)).check()
    return root


def assert_as_fresh(root, **options):
    fresh = Vault(root, use_cache=False, **options).check().to_dict()
    assert Vault(root, **options).check().to_dict() == fresh
    return fresh


def test_the_index_is_not_loaded(checked):
    vault = Vault(checked)
    assert vault.check().to_dict() == vault.check(".").to_dict() == assert_as_fresh(checked)
    assert not vault.index.rows
    assert [row.source for row in vault.backlinks("B")] == ["A.md"]


CHANGES = {
    "an edit": lambda root: write_files(root, {"B.md": "# Other"}),
    "a new file": lambda root: write_files(root, {"Gone.md": ""}),
    "a removed attachment": lambda root: (root / "C.png").unlink(),
    "a move": lambda root: os.rename(root / "A.md", root / "users" / "A.md"),
    "our settings": lambda root: write_files(root, {"vault-tools.toml": 'ignore = ["A.md"]'}),
    "Obsidian's settings": lambda root: (root / ".obsidian" / "templates.json").unlink(),
    "a conflict in recovery": lambda root: write_files(root, {f"{CONFLICTS}/A.md": ""}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_shows(checked, change):
    before = assert_as_fresh(checked)
    CHANGES[change](checked)
    assert assert_as_fresh(checked) == assert_as_fresh(checked) != before


def test_a_conflict_that_is_resolved_goes(make_vault, checked):
    before = assert_as_fresh(make_vault({"E.md": ""}))
    make_vault({f"{CONFLICTS}/A.md": "", "E.md": "Edited"})
    assert assert_as_fresh(checked) != before
    (checked / CONFLICTS / "A.md").unlink()
    assert assert_as_fresh(checked) == before


def test_a_part_or_a_scope_neither_gets_nor_leaves_the_whole(checked):
    whole = assert_as_fresh(checked)
    assert len(Vault(checked).check("A.md").findings) == 1
    assert len(assert_as_fresh(checked, scope=Scope("bo"))["findings"]) == 1
    assert assert_as_fresh(checked) == whole and len(whole["findings"]) == 2


def test_a_rule_that_is_not_cacheable_runs_each_time(checked, monkeypatch):
    seen = []
    rule = Rule("seen", "warning", "", lambda context: seen.append(context.path) or ())
    monkeypatch.setitem(Vault(checked).plugins.rules, "seen", rule)
    write_files(checked, {"E.md": ""})
    Vault(checked).check()
    Vault(checked).check()
    assert seen.count("A.md") == 2


def test_a_note_that_changes_during_the_check(checked, monkeypatch):
    report = engine.Checker.report

    def with_an_edit(*arguments):
        write_files(checked, {"B.md": "# Edited meanwhile"})
        return report(*arguments)

    write_files(checked, {"E.md": ""})
    with monkeypatch.context() as patch:
        patch.setattr(engine.Checker, "report", with_an_edit)
        Vault(checked).check()
    assert len(assert_as_fresh(checked)["findings"]) == 3


def test_fix_has_the_notes(make_vault, checked):
    Vault(make_vault({"E.md": "[[B#one-two]]", "B.md": "# One\n\n# One two"})).check()
    assert [fix.new for fix in Vault(checked).fix().fixes] == ["[[B#One two]]"]


def test_an_abandoned_marker_is_reported_and_one_under_the_lock_is_not(checked):
    marker = ".vault-tools/forgetting.json"

    def pending(*paths):
        found = Vault(checked).check(paths).findings
        return [(f.path, f.severity) for f in found if f.rule == "pending-journal"]

    with ThreadPoolExecutor() as elsewhere, Vault(checked).store.locked():
        (checked / marker).write_text("{}")
        assert pending() == elsewhere.submit(pending).result() == []
    assert pending() == pending(".") == [(marker, "warning")]
    (checked / marker).unlink()
    assert pending() == []
