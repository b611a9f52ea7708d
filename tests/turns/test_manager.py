"""A user's turns, new and in the plain layout."""

import json
import shutil

import pytest

from tests.support import read_files, run, run_json
from tests.turns.records import PLAN, REFLECTION, iteration
from vault_tools import ResearchManager, TurnManager, Vault, VaultError, WebpageCacheManager


def test_metadata_and_summaries(root, turns, context, retype):
    turns.create_turn("x" * 300)
    turns.finalize_turn(1, topic="[[kilns]]", intent="no", quality=0.0)
    turns.finalize_turn(1)
    assert json.loads((context.turn_dir / "metadata.json").read_bytes()) == {
        "turn_number": 1,
        "session_id": "alice",
        "timestamp": "2031-05-09T12:00:00+02:00",
        "topic": "[[kilns]]",
        "intent": "no",
        "quality": 0.0,
        "status": "completed",
        "turn_dir": "users/alice/turns/turn_000001",
        "embedding_id": None,
    }
    assert Vault(root).check().findings == []
    retype(context.context_path, 'intent: "no"', "intent: recall")
    assert turns.get_turn_summaries() == [
        {"turn_number": 2, "topic": None, "intent": None, "query_preview": "x" * 99 + "…"},
        {
            "turn_number": 1,
            "topic": "[[kilns]]",
            "intent": "recall",
            "query_preview": "Which kiln?",
        },
    ]
    context.write_section_1(REFLECTION)
    assert b'"recall"' in (context.turn_dir / "metadata.json").read_bytes()
    assert (turns.get_turn(3), turns.get_next_turn_number()) == (None, 3)


@pytest.mark.parametrize("name", ["", 7, None])
def test_bad_session_ids(root, name):
    with pytest.raises(VaultError, match="session id"):
        TurnManager(name, root)


@pytest.mark.parametrize("name", ["007", "no", "1e3", "Zoë O'Neil (2)", "a@example.org"])
def test_odd_session_ids_stay_text(root, name):
    turns = TurnManager(name, root)
    assert [turns.create_turn("q")[0] for _ in range(2)] == [1, 2]
    vault = Vault(root)
    assert {note.properties["session_id"] for _, note in vault.view().notes()} == {name}
    assert vault.check().findings == []


def test_ids_that_differ_only_in_case(root, context):
    with pytest.raises(VaultError, match="only in case"):
        TurnManager("Alice", root).create_turn("q")


@pytest.mark.parametrize("quality", [8, -0.1, float("nan"), "high", True])
def test_bad_quality(turns, context, quality):
    with pytest.raises(VaultError, match="quality"):
        turns.finalize_turn(1, quality=quality)


def test_finalising_a_missing_turn(turns, context):
    with pytest.raises(VaultError, match=r"no turn 9 .* the last is 1"):
        turns.finalize_turn(9)


@pytest.mark.parametrize("arrived", [2, 70])
def test_turns_from_a_pull_are_seen(turns, context, arrived):
    shutil.copytree(context.turn_dir, context.turn_dir.with_name(f"turn_{arrived:06d}"))
    assert [turn.turn_number for turn in turns.get_recent_turns()] == [arrived, 1]
    number, new = turns.create_turn("next")
    assert number == arrived + 1 and f"|turn_{arrived:06d}]]" in new.content


def test_the_default_vault(root, monkeypatch):
    monkeypatch.setenv("VAULT_TOOLS_VAULT", str(root))
    assert TurnManager("bob").create_turn("q")[1].turn_dir == root / "users/bob/turns/turn_000001"


def test_the_turns_command(legacy_vault):
    rows = run_json("turns", "--vault", legacy_vault)
    assert [(row["session_id"], row["turn_number"]) for row in rows][2:4] == [
        ("alice", 1),
        ("bob", 3),
    ]
    assert "bread guide" in run("turns", "bob", cwd=legacy_vault).stdout
    assert "## Ingredients" in run("turns", "bob", 2, cwd=legacy_vault).stdout
    assert run_json("turns", "alice", 2, cwd=legacy_vault)["intent"] == "recall"
    assert 'did you mean "alice"' in run("turns", "alise", cwd=legacy_vault, code=2).stderr


def test_all_of_the_plain_layout_opens_unchanged(legacy_vault):
    before = read_files(legacy_vault)
    assert Vault(legacy_vault).check().findings == []
    for user in ("alice", "bob"):
        turns = TurnManager(user, legacy_vault)
        for turn in turns.get_recent_turns():
            context = turns.get_turn(turn.turn_number)
            assert turn.quality == 0.9 and turn.turn_dir.startswith(f"users/{user}/")
            assert all(context.read(n) for n in (0, 1, 2, 3, 5, 6))
            assert context.read(0).original_query == context.original_query

    bob = TurnManager("bob", legacy_vault)
    lamp, bread, tea = map(bob.get_turn, (1, 2, 3))
    assert "Firefly" in lamp.read_section(5) and "First draft" not in lamp.read_section(5)
    assert [[result.iteration for result in lamp.read(4, n)] for n in (1, 2)] == [[1], [2]]
    assert "Iteration" not in lamp.read_section(3)
    assert lamp.read(3).tool_requests[1].args == {"query": "lamps", "fresh": True}
    assert lamp.read(4)[0].claims_extracted[0].ttl_hours == 6
    assert "## Tips\nUse a hot oven." in bread.read_section(5)
    assert bread.read(5).response_preview.endswith("## Tips\nUse a hot oven.")
    assert tea.read(2).session_preferences["language"] == "es | ja"
    assert tea.read(2).relevant_turns[0].summary == "Compared A | B\nand chose B"

    research = ResearchManager(lamp.turn_dir).read()
    assert (research.topic, research.quality, research.turn_number) == ("lamps", 0.85, 1)
    assert [fact.text for fact in research.evergreen] == ["Most lamps last about five years."]
    assert research.listings[0].findings[0]["url"] == "https://shop.example.com/item/1"
    pages = WebpageCacheManager(tea.turn_dir)
    page = pages.get_cache("https://shop.example.com/lamps/best-picks?page=1")
    assert pages.get_page_content(page).startswith("# Best lamps\n")
    assert Vault(legacy_vault).links(page / "page_content.md") == []
    assert read_files(legacy_vault) == before and not (legacy_vault / ".vault-tools").exists()


def test_the_plain_layout_can_be_written_to(legacy_vault):
    bob = TurnManager("bob", legacy_vault)
    bread, before = bob.get_turn(2), bob.get_turn(2).content
    bread.write_section_3(PLAN)
    bread.append_section_4(iteration())
    assert bread.content.startswith(before) and bread.read(4) == [iteration()]
    bob.finalize_turn(2, quality=0.5)
    assert [(t.intent, t.quality) for t in bob.get_recent_turns(2)][1] == ("informational", 0.5)
    research = ResearchManager(bob.get_turn(1).turn_dir)
    research.add_findings([{"name": "Lumen"}])
    research.append_evergreen("Bulbs vary.")
    assert [len(listing.findings) for listing in research.read().listings] == [2, 1]
    assert bob.create_turn("next")[0] == 4
    assert Vault(legacy_vault).check().findings == []
