import json
import os
import re
import shutil
from pathlib import Path

import pytest

from tests.edits.test_crashes import Crash, intercepted
from tests.support import DATA, read_files, symlink, write_files
from vault_tools import (
    Asker,
    Memory,
    ResearchManager,
    ResourceManager,
    Scope,
    TurnManager,
    Vault,
    VaultError,
    WebpageCacheManager,
)
from vault_tools.documents.own_words import Content
from vault_tools.features.memory.phrase import Phrase
from vault_tools.index.view import Select
from vault_tools.models import Claim, SynthesisResult, ToolExecutionResult

FACTS = "users/ann/facts.md"


def say(memory, question, answer="Noted."):
    """A pipeline's turn. Conversations are forgotten in test_conversations.py."""
    number, turn = TurnManager(memory.user_id, memory._vault).create_turn(question)
    turn.write_section_5(SynthesisResult(response_preview=answer))
    turn.finalize()
    return number


def turn_path(number, name="context.md"):
    return f"users/ann/turns/turn_{number:06d}/{name}"


def traces(root, word="zorblat"):
    """Each file or folder, in the vault or a cache, with the word in its name or bytes."""
    return sorted(
        path.relative_to(top).as_posix()
        for top in (root, Path(os.environ["VAULT_TOOLS_CACHE"]))
        for path in top.rglob("*")
        if word in path.name.lower()
        or (path.is_file() and word.encode() in path.read_bytes().lower())
    )


def numbers(root, user="ann"):
    return sorted(turn.turn_number for turn in TurnManager(user, root).get_recent_turns(None))


@pytest.fixture
def story(root):
    """Turn 2 has the secret. 3 has it in its research and a page, and 4 quotes all of them."""
    vault = Vault(root)
    memory, turns = Memory("ann", vault), TurnManager("ann", vault)
    say(memory, "I like tea")
    Asker(vault, user="ann").ask("Do I like tea?")
    say(memory, "My doctor is Dr Zorblat, at the clinic on Hill Road")
    _, third = turns.create_turn("Find a clinic")
    pages = WebpageCacheManager(third.turn_dir, vault=vault)
    page = pages.create_cache("https://example.com/dr%20Zorblat", "A clinic")
    pages.save_page_content(page, "The clinic opens at nine.")
    claim = Claim(claim="It opens at nine", confidence=0.9, source=page)
    third.append_section_4(
        ToolExecutionResult(iteration=1, action="read", reasoning="r", claims_extracted=[claim])
    )
    research = ResearchManager(third.turn_dir, vault=vault)
    research.create("Find a clinic", "ann", 3, "health", "recall")
    research.append_evergreen("The clinic of #Zorblat is small.")
    memory.remember("Sees ZÖRBLAT at the clinic", key="doctor")
    memory.remember("Sees Dr Moss at the clinic", key="doctor", source=turn_path(2))
    cited = memory.remember("Pays the clinic of Zorblat monthly")
    gathered = memory.gather("clinic tea")
    _, fourth = turns.create_turn("When do they open?")
    fourth.write_section_2(gathered)
    citations = [f"[[{cited.address}]]", turn_path(2)]
    fourth.write_section_5(SynthesisResult(response_preview="At nine.", citations=citations))
    asker = Asker(vault, user="ann")
    asker.ask("Which doctor is on Hill Road?")
    asker.ask("When do they open the clinic?")
    asker.ask("Who is Zorblat?")
    resources = ResourceManager(vault)
    resources.load_file(turn_path(2), policy="snapshot")
    resources.load_file(turn_path(1), policy="snapshot")
    resources.add_text("hint", "Ask\nZorblat")
    resources.save("daily")
    assert vault.check().findings == [] and vault.search("zorblat")
    old = (root / turn_path(2)).read_bytes()
    copies = (
        f".trash/{turn_path(2)}",
        ".trash/context.md",
        f".vault-tools/conflicts/{turn_path(2)}",
    )
    write_files(root, dict.fromkeys(copies, old))
    return memory


def test_the_text_is_left_only_in_the_files_that_are_named(root, story):
    others = {"People/Zorblat.md": "A doctor.", "users/ann/Diary.md": "Saw Zorblat."}
    write_files(root, {**others, turn_path(2, "mine.md"): "Zorblat again"})
    say(Memory("bob", root), "I know Zorblat too")
    bobs, before = read_files(root / "users/bob"), read_files(root)
    planned = story.forget("zorblat", dry_run=True)
    assert read_files(root) == before
    result = story.forget("zorblat")
    assert result == planned._replace(dry_run=False)
    assert set(result.kept) == {
        *others,
        turn_path(2, "mine.md"),
        ".vault-tools/resources/daily.json",
    }
    assert traces(root) == sorted(result.kept + result.other_users)
    assert result.other_users[-1] == "users/bob/turns/turn_000001/context.md"
    assert read_files(root / "users/bob") == bobs
    assert Vault(root).check().findings == []
    assert numbers(root) == [1, 3, 4]
    assert [fact.text for fact in story.facts()] == ["Sees Dr Moss at the clinic"]
    assert "RBLAT" not in (root / FACTS).read_text("utf-8")
    turns = TurnManager("ann", root)
    assert {t.turn_number for t in turns.get_turn(4).read(2).relevant_turns} == {1, 3}
    assert turns.get_turn(4).read(5).response_preview == "At nine."
    assert turns.get_turn(3).read(4)[0].claims_extracted[0].source == "(forgotten)"
    assert "turn_000001]]" in turns.get_turn(3).content
    (report,) = root.glob("users/ann/answers/*/report.md")
    assert "answer_count: 1" in report.read_text("utf-8") and "like tea" in report.read_text(
        "utf-8"
    )
    assert [each.name for each in ResourceManager.open(root, "daily")] == [turn_path(1), "hint"]


def test_a_turn_goes_with_whatever_quotes_it(root, story):
    story.forget(turn=2)
    assert traces(root, "hill road") == []
    assert numbers(root) == [1, 3, 4] and len(story.facts()) == 2
    assert Vault(root).check().findings == []


def test_everything_goes_but_what_a_symlink_leads_to(root, story):
    card = {"id": "a", "type": "file", "file": turn_path(1), "x": 0, "y": 0}
    home = f'---\nsee: "[[{FACTS}]]"\n---\nSee [[{turn_path(1)}|the first chat]].\n'
    files = {"Home.md": home, "Map.canvas": json.dumps({"nodes": [card]}), "users/ann/.x": "tea"}
    write_files(root, files)
    symlink(root / "users/ann/Home.md", root / "Home.md")
    story.forget(everything=True)
    assert not (root / "users/ann").exists() and traces(root, "clinic") == []
    assert (root / "Home.md").read_text(
        "utf-8"
    ) == '---\nsee: "(forgotten)"\n---\nSee the first chat.\n'
    assert Vault(root).check().findings == []
    assert say(story, "Hello") == 5


@pytest.mark.parametrize(
    ("text", "said", "goes"),
    [
        ("#tag", "see #tag here", True),
        ("#tag", "a price tag", False),
        ("c++", "I write C", False),
        ("ann lee", "**Ann**\n  Lee's", True),
        ("ann", "annual planning", False),
        ("Jose", "JOSÉ", True),
        ("josé", "https://x.example/a%20Jos%C3%A9", True),
        ("josé", json.dumps(json.dumps("a\nJosé")), True),
        ("zorblat", "[a](https://x.example/users/zorblat/repos)", True),
        ("new", r"C:\new", True),
        ("a_b@example.com", "mail a_b@example.com.", True),
        ("東京", "私は東京に住む", True),
        ("कम", "कमी", False),
        ("4711", "[[4711]]", True),
        ("Synthesis", "## 5. Synthesis\n**Original:** x", True),
    ],
)
def test_whole_words_in_the_decoded_content(root, text, said, goes):
    memory = Memory("bob", root)
    say(memory, said)
    say(memory, "Hello", said)
    memory.remember(said)
    assert Phrase(**Phrase.of(text).sealed()).is_in(said) == goes
    memory.forget(text)
    assert (numbers(root, "bob"), len(memory.facts())) == (([], 0) if goes else ([1, 2], 1))


def test_no_label_or_id_of_ours_is_content(root):
    """All that the user and their tools say here is `zz`."""
    memory = Memory("ann", root)
    say(memory, "zz", "zz")
    Asker(root, user="ann").ask("zz")
    call = {"id": "zz", "function": {"name": "zz", "arguments": "{}"}}
    messages = [{"role": role, "content": "zz"} for role in ("system", "user")]
    messages += [{"role": "assistant", "content": "zz", "tool_calls": [call]}]
    messages += [{"role": "tool", "tool_call_id": "zz", "content": "zz\nzz"}]
    memory.record([*messages, {"role": "assistant", "content": "zz"}], thread="zz")
    memory.remember("zz", key="zz", ttl="1d", source=turn_path(1))
    memory.remember("zz zz", key="zz")
    _, turn = TurnManager("ann", root).create_turn("zz")
    research = ResearchManager(turn.turn_dir)
    research.create("zz", "ann", 2, "zz", "zz")
    research.append_time_sensitive("zz")
    pages = WebpageCacheManager(turn.turn_dir)
    pages.save_page_content(pages.create_cache("https://zz.zz/", "zz"), "zz")
    turn.write_section_2(memory.gather("zz"))
    view = Vault(root).view()
    for path in view.files:
        content = Content(view.catalog).of_file(path, (root / path).read_text("utf-8"))
        assert set(re.findall(r"[^\W\d_]+", content)) <= {"zz", "https"}, content


def test_a_remark_that_a_person_typed_into_a_turn_counts(root):
    memory = Memory("ann", root)
    say(memory, "Hello")
    with open(root / turn_path(1), "a", encoding="utf-8") as note:
        note.write("\n%% ask Zorblat %%\n")
    assert turn_path(1) in memory.forget("Zorblat").removed


def test_notes_of_any_written_type_are_ours(make_vault):
    note = "---\ndoc_type: investigation-report\ntopic: a\n---\nZorblat\n"
    root = make_vault({"users/ann/store/a.md": note, "store/a.md": note})
    result = Memory("ann", root).forget("zorblat")
    assert (result.removed, result.kept) == (("users/ann/store/a.md",), ("store/a.md",))


@pytest.mark.parametrize("name", ["legacy-vault", "format-1"])
def test_vaults_of_earlier_releases(tmp_path, name):
    root = shutil.copytree(DATA / name, tmp_path / name)
    before = {finding.rule for finding in Vault(root).check().findings}
    memory = Memory("alice", root)
    for label in ("alice", "gathered", "context", "synthesis", "completed", "proceed", "original"):
        assert memory.forget(label, dry_run=True).removed == (), label
    shutil.rmtree(root / ".vault-tools", ignore_errors=True)
    memory.forget(turn=3)
    result = memory.forget("kettles")
    assert result.removed and traces(root, "kettles") == sorted(result.kept + result.other_users)
    assert {finding.rule for finding in Vault(root).check().findings} <= before
    assert say(memory, "Hello") == 4


def test_a_retracted_fact_stays_ended_for_every_reader(root, clock):
    memory = Memory("ann", root, clock)
    memory.remember("Lives in Lisbon", key="home")
    memory.remember("Lives in Porto", key="home")
    memory.forget("Porto")
    assert memory.facts() == Vault(root).view().claims(Select(), clock()) == []


def test_the_trash_the_history_and_the_watchers_report(root):
    memory, vault = Memory("auth0|123", root), Vault(root)
    path = memory.remember("Sees Zorblat").path
    vault.replace_text(path, "Zorblat", "a doctor")
    vault.delete(vault.create_note(path.replace("facts", "Zorblat"), "A draft."))
    vault.create_note("Kept", "An edit that can still be undone.")
    memory.remember("Pays Zorblat")
    found = f"- [[{path}|facts, line 9]]: no file Zorblat\n    - a hint\n- no file Kiln\n"
    write_files(root, {"Health.md": f"---\ndoc_type: vault-health\n---\n{found}"})
    assert len(traces(root)) > 3
    assert memory.forget("zorblat").kept == () and traces(root) == []
    assert (root / "Health.md").read_text("utf-8").endswith("---\n- no file Kiln\n")
    vault.undo()
    assert not (root / "Kept.md").exists()


def test_live_vaults_do_not_write_the_text_back(root):
    with Vault(root, live=True) as own, Vault(root, live=True) as other:
        memory = Memory("ann", own)
        assert not other.search("zorblat")
        say(memory, "I see Zorblat")
        assert own.search("zorblat") and other.search("zorblat")
        memory.forget("zorblat")
        assert memory.recall("zorblat") == []
    assert traces(root) == []


def test_a_scope_bounds_it(root, story):
    write_files(root, {"Shared.md": f"[[{turn_path(2)}]]", "users/bob/a.md": "Zorblat"})
    before = read_files(root)
    for scope in (Scope("bob"), Scope("ann", ())):
        with pytest.raises(VaultError, match=r"out of bounds|read-only"):
            Memory("ann", Vault(root, scope=scope)).forget("zorblat")
    assert read_files(root) == before
    result = Memory("ann", Vault(root, scope=Scope("ann", ("users/ann/**",)))).forget("zorblat")
    assert (result.unmended, result.other_users) == (("Shared.md",), ())
    assert traces(root) == [".vault-tools/resources/daily.json", "users/bob/a.md"]


@pytest.mark.parametrize(
    "call", [{}, {"text": ""}, {"text": " ?"}, {"text": "a", "turn": 1}, {"turn": 7}, {"turn": "1"}]
)
def test_an_unclear_call_is_refused(root, call):
    memory = Memory("ann", root)
    say(memory, "a")
    with pytest.raises(VaultError):
        memory.forget(**call)
    assert numbers(root) == [1]


def test_a_crash_at_any_point_is_finished_by_the_next_write(root, tmp_path):
    memory = Memory("ann", root)
    say(memory, "I see Zorblat")
    say(memory, "Hello")
    pages = WebpageCacheManager(root / turn_path(2, ""))
    pages.create_cache("https://example.com/zorblat", "A page")
    write_files(root, {f".trash/{FACTS}": "Zorblat"})
    markers = set()
    for point in range(0, 1000, 2):
        copy = shutil.copytree(root, tmp_path / str(point))

        def crash(number, point=point):
            if number == point:
                raise Crash

        action = lambda copy=copy: Memory("ann", copy).forget("Zorblat")  # noqa: E731
        if intercepted(action, crash, ("replace", "unlink", "remove", "rmdir")) <= point:
            break
        if (marker := copy / ".vault-tools/forgetting.json").exists():
            markers.add(marker.read_text("utf-8").lower())
            Vault(copy, scope=Scope("bob")).create_note("Other", "A write.")
            assert (traces(copy), numbers(copy), marker.exists()) == ([], [2], False)
        else:
            assert read_files(copy) == read_files(root)
        shutil.rmtree(os.environ["VAULT_TOOLS_CACHE"])
    assert len(markers) > 5 and not any("zorblat" in marker for marker in markers)


def test_undo_goes_past_a_deletion_whose_copy_is_forgotten(make_vault):
    vault = Vault(make_vault({"Plan.md": "x\n", "users/ann/Mine.md": "Dr Moss\n"}))
    vault.set_property("Plan", "done", True)
    vault.delete("Mine")
    Memory("ann", vault).forget("Dr Moss")
    assert vault.undo().undone.files == ["Plan.md"]


@pytest.mark.parametrize(
    ("added", "left"),
    [
        (
            "<<<<<<< HEAD\n- In Faro ^fact-002\n=======\n- In Braga ^fact-003\n>>>>>>> b\n",
            "<<<<<<< HEAD\n=======\n- In Braga ^fact-003\n>>>>>>> b\n",
        ),
        ("- **Source:** Faro\n", ""),
        ("\nIn Faro ^fact-002\n  - **Key:** home\n", "\n"),
    ],
)
def test_a_fact_that_cannot_be_read_is_forgotten_too(root, added, left):
    memory, note = Memory("ann", root), root / "users/ann/facts.md"
    memory.remember("Likes tea")
    before = note.read_text("utf-8")
    note.write_text(before + added, "utf-8")
    assert memory.forget("Faro").kept == ()
    assert note.read_text("utf-8") == before + left
