"""The middle layer, as a plugin uses it."""

import pytest

from tests.support import read_files
from vault_tools import DocType, DocumentIOError, Scope, TurnManager, Vault
from vault_tools.extend import Select
from vault_tools.storage.changes import Delta

NOTE = DocType("note")
FACTS = """\
- Lives in Lisbon ^fact-001
- Lives in Porto ^fact-002
  - **Supersedes:** [[#^fact-001]]
- Has a cold ^fact-003
  - **Expires:** 2031-05-10T00:00:00+02:00
"""


def first_words(view, path):
    return view.read(path)[0].split()[:1]


def test_find_follows_changes_within_the_scope(make_vault):
    files = {"A.md": "kiln [[B]]", "b/B.md": "kiln", "users/bob/C.md": "kiln [[B]]"}
    with Vault(make_vault(files), scope=Scope(user="ann"), live=True) as vault:

        def found(**parts):
            return [entry.path for entry in vault.view().find(Select(**parts))]

        kiln = ((first_words, "kiln"),)
        assert found(keyed=kiln) == ["A.md", "b/B.md"]
        assert found(keyed=kiln, under="B") == ["b/B.md"]
        assert found(links_to="b/B.md") == found(limit=1) == ["A.md"]
        make_vault({"A.md": "clay", "b/D.md": "---\ndoc_type: Context-Template\n---\n"})
        assert found(keyed=kiln) == ["b/B.md"] and found(links_to="b/B.md") == []
        assert found(doc_type=vault.plugins.doc_types["context-template"]) == ["b/D.md"]


def test_claims_that_hold_at_a_time(make_vault, clock):
    vault = Vault(make_vault({"Facts.md": FACTS}))

    def ids(at):
        return [claim.id[-1] for claim in vault.view().claims(Select(), at)]

    assert (ids(None), ids(clock())) == (["1", "2", "3"], ["2", "3"])
    clock.advance(days=1)
    assert ids(clock()) == ["2"]
    make_vault({"Facts.md": FACTS.replace("Supersedes", "See")})
    assert ids(clock()) == ["1", "2"]


def test_a_commit_says_what_it_did_and_how_to_take_it_back(make_vault):
    root = make_vault({"a/A.md": "a", "B.md": "b", "C.md": "c"})
    before, vault = read_files(root), Vault(root)

    def plan(edit):
        for path in ("a/A.md", "B.md"):
            edit.replace(edit.replace(edit.open(path, NOTE), "once"), "twice")
        edit.create("D.md", "d", NOTE)
        edit.delete("C.md")
        edit.move("a", "z")

    log = vault.store.log()
    vault.edit(plan, "mine")
    (commit,) = log.commits
    assert read_files(root) == {"B.md": b"twice", "D.md": b"d", "z/A.md": b"twice"}
    assert commit.label == "mine"
    assert commit.delta == Delta({"D.md", "z/A.md"}, {"B.md"}, {"C.md", "a/A.md"})
    vault.store.commit(commit.inverse)
    assert read_files(root) == before


def test_every_guard_binds_a_plugins_write(root):
    vault = Vault(root)
    TurnManager("ann", vault).create_turn("Which kiln?")
    (root / "Old.md").write_bytes(b"\xe9")
    path, turn = "users/ann/turns/turn_000001/context.md", vault.plugins.doc_types["turn"]

    def replace(path, doc_type, old, new):
        def plan(edit):
            document = edit.open(path, doc_type)
            edit.replace(document, document.text.replace(old, new))

        vault.edit(plan, "mine")

    with pytest.raises(DocumentIOError, match="original query"):
        replace(path, turn, "Which kiln?", "Which oven?")
    with pytest.raises(DocumentIOError, match="invalid-properties"):
        replace(path, turn, "turn_number: 1", "turn_number: one")
    with pytest.raises(DocumentIOError, match="taken for UTF-8"):
        replace("Old.md", NOTE, "é", "Ã©")
