"""A symlink in one user's folder does not open another's."""

import pytest

from tests.support import symlink
from vault_tools import Memory, Scope, TurnManager, Vault, VaultError

LINK = "users/al/turns/turn_000001/context.md"


@pytest.fixture
def linked(root):
    for user, text in (("al", "Hello"), ("al", "My cat is Pip"), ("bob", "My cat is Zanzibar")):
        TurnManager(user, root).create_turn(text)
    (root / LINK).unlink()
    symlink(root / LINK, "../../../bob/turns/turn_000001/context.md")
    return root


@pytest.mark.parametrize("scope", [None, Scope("al")])
def test_recall(linked, scope):
    hits = Memory("al", Vault(linked, scope=scope)).recall("cat Zanzibar")
    assert "Pip" in repr(hits) and "Zanzibar" not in repr(hits)
    assert "Zanzibar" in repr(Memory("bob", linked).recall("cat"))


def test_search_with_a_user(linked):
    hits = Vault(linked).search("cat Zanzibar", user="al")
    assert {hit.path for hit in hits} == {"users/al/turns/turn_000002/context.md"}


def test_a_scoped_vault(linked):
    vault = Vault(linked, scope=Scope("al"))
    assert {hit.path for hit in vault.search("cat")} == {"users/al/turns/turn_000002/context.md"}
    assert LINK not in vault.files()
    with pytest.raises(VaultError):
        vault.read(LINK)


def test_a_conversation(root):
    (address,) = Memory("bob", root).record([{"role": "user", "content": "Zanzibar"}], thread="t")
    (root / "users/al").mkdir()
    symlink(root / "users/al/chat.md", root / address.partition("#")[0])
    al = Memory("al", root)
    assert al.threads() == al.messages("t") == al.recall("Zanzibar") == []
    al.forget("Zanzibar")
    assert Memory("bob", root).messages("t")
