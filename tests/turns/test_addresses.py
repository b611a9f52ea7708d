"""A turn's number never comes to mean another turn, and no turn drops out in silence."""

import shutil

import pytest

from vault_tools import TurnManager, Vault, VaultError
from vault_tools.models import SynthesisResult


def not_read(root):
    return [finding for finding in Vault(root).check().findings if finding.rule == "turn-not-read"]


@pytest.mark.parametrize("deleted", ["turns/turn_000002", "turns", "."])
def test_a_deleted_turns_number_is_not_given_again(root, turns, context, deleted):
    _, old = turns.create_turn("Which kettle?")
    (root / "Home.md").write_bytes(b"[[users/alice/turns/turn_000002/context]]")
    shutil.rmtree(root / "users/alice" / deleted)
    later = TurnManager("alice", root)
    assert later.get_next_turn_number() == 3
    assert [later.create_turn("Which lamp?")[0], turns.create_turn("q")[0]] == [3, 4]
    with pytest.raises(VaultError, match="does not exist"):
        old.write_section_5(SynthesisResult(response_preview="The Heron."))
    assert [(f.path, f.rule) for f in Vault(root).check().errors] == [("Home.md", "missing-file")]
    assert [turn.turn_number for turn in later.get_recent_turns(2)] == [4, 3]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("turn_000002", "turn_000002 kettles"),
        ("turn_000002", "kettles"),
        ("turn_000002", "turn_2"),
        ("turn_000002", "old/turn_000002"),
        ("turn_000002/context.md", "turn_000002/kettles.md"),
    ],
)
def test_a_renamed_turn_is_reported(root, turns, context, old, new):
    turns.create_turn("Which kettle?")
    folder = root / "users/alice/turns"
    shutil.copy(context.context_path, context.turn_dir / "context copy.md")
    assert not_read(root) == []
    (folder / "old").mkdir()
    (folder / old).rename(folder / new)
    (finding,) = not_read(root)
    assert finding.path.startswith(f"users/alice/turns/{new}") and finding.severity == "warning"
    assert "users/alice/turns/turn_000002/context.md" in finding.hint
    (folder / new).rename(folder / old)
    assert not_read(root) == []


def test_a_renamed_turn_keeps_its_number_in_a_clone(root, context):
    context.turn_dir.rename(context.turn_dir.with_name("turn_000001 kilns"))
    shutil.rmtree(root / ".vault-tools")
    assert TurnManager("alice", root).create_turn("q")[0] == 2
