"""Forgetting erases only the user's smallest part, names what stays, and costs others nothing."""

import os
import random
import re
import shutil
from pathlib import Path

import pytest

from tests.edits.test_crashes import Crash, intercepted
from tests.memory.test_forget import FACTS, numbers, say, traces, turn_path
from tests.support import commit_all, git, read_files, run, write_files
from vault_tools import (
    AmbiguousError,
    Asker,
    Memory,
    NotFoundError,
    ResearchManager,
    Scope,
    StepRunner,
    TurnManager,
    Vault,
    VaultError,
)

MEMORY_FILE = "---\ndoc_type: memory-file\n---\n"


@pytest.fixture
def ann(root):
    return Memory("ann", root)


def everything_in(*folders):
    return {p: p.read_bytes() for folder in folders for p in Path(folder).rglob("*") if p.is_file()}


def cache():
    return Path(os.environ["VAULT_TOOLS_CACHE"])


def texts(memory, query):
    return [hit.text.partition("\n")[0] for hit in memory.recall(query)]


def killed(root, action):
    """Stop a forget as soon as its marker stands."""

    def crash(_):
        if (root / ".vault-tools/forgetting.json").exists():
            raise Crash

    intercepted(action, crash, ("replace", "unlink", "remove", "rmdir"))
    assert (root / ".vault-tools/forgetting.json").exists()


def test_the_owners_trash_and_history_stay_and_are_named(make_vault, root, ann):
    vault = Vault(make_vault({"Thesis.md": "Chapter on Porto", "Trip.md": "Porto plan\n"}))
    vault.create_note("Other", "Unrelated")
    vault.delete("Thesis")
    vault.replace_text("Trip", "Porto", "Faro")
    say(ann, "I live in Porto")
    result = ann.forget("Porto")
    assert numbers(root) == [] and traces(root, "porto") == sorted(result.kept)
    assert ".trash/Thesis.md" in result.kept and any("/history/" in path for path in result.kept)
    vault.undo(), vault.undo()
    assert [(root / f"{name}.md").read_text() for name in ("Trip", "Thesis", "Other")] == [
        "Porto plan\n",
        "Chapter on Porto",
        "Unrelated",
    ]


def test_a_change_to_shared_and_own_notes_is_still_undone_for_the_shared(make_vault, root, ann):
    say(ann, "About Zorblat")
    files = {
        "A.md": f"#boat [[{turn_path(1)}|chat]]\n",
        "users/ann/m.md": MEMORY_FILE + "#boat Zorblat",
    }
    vault = Vault(make_vault(files))
    vault.rename_tag("boat", "ship")
    ann.forget("zorblat")
    assert traces(root) == []
    vault.undo()
    assert (root / "A.md").read_text() == "#boat chat\n"


@pytest.mark.parametrize("by_hand", [False, True])
def test_what_obsidian_trashed_without_its_folder_goes_only_if_it_is_the_users(root, ann, by_hand):
    (root / ".trash").mkdir()
    for user, name in (("bob", "facts.md"), ("ann", "facts 1.md")):
        note = root / Memory(user, root).remember("Likes tea").path
        if by_hand:
            note.write_bytes(note.read_bytes() + b"- Likes milk\n")
        note.rename(root / ".trash" / name)
    Vault(root).create_note("users/ann/m", MEMORY_FILE + "More tea")
    (root / "users/ann/m.md").rename(root / ".trash/m.md")
    result = ann.forget("tea")
    assert result.removed == (".trash/facts 1.md", ".trash/m.md")
    assert ".trash/facts.md" in result.other_users and os.listdir(root / ".trash") == ["facts.md"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("- Tea\n- Sees Dr Moss\n  - on Fridays\n- Kiln\n", "- Tea\n- Kiln\n"),
        ("- Doctors\n\t- Dr Moss\n\t- Dr Lee\n", "- Doctors\n\t- Dr Lee\n"),
        ("Tea.\n\nSees Dr Moss.\nOn Fridays.\n\nKiln.\n", "Tea.\n\nKiln.\n"),
        ("likes tea\nsees dr moss\nhas a kiln", "likes tea\nhas a kiln"),
        ("# A\n" + "x\n" * 99 + "Dr Moss\n\ny\n", "# A\n" + "x\n" * 99 + "\ny\n"),
        ("Tea\nSees Dr\nMoss now\nKiln\n", "Tea\nKiln\n"),
        ("# Dr Moss\n\n- Fridays\n", "# (forgotten)\n\n- Fridays\n"),
        ("| a |\n|---|\n| Dr Moss |\n| Tea |\n", "| a |\n|---|\n| Tea |\n"),
        ("Tea.\n\n```\nDr Moss\n\nx\n```\n", "Tea.\n\n"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_memory_file_loses_only_that_part(make_vault, root, ann, before, after, newline):
    make_vault({"users/ann/memories/a.md": (MEMORY_FILE + before).replace("\n", newline)})
    result = ann.forget("Dr Moss")
    assert (result.changed, result.kept) == (("users/ann/memories/a.md",), ())
    assert read_files(root)[result.changed[0]].decode() == (MEMORY_FILE + after).replace(
        "\n", newline
    )


def test_a_memory_file_goes_whole_for_its_name_or_its_last_line(make_vault, ann):
    files = {
        "users/ann/dr-moss.md": MEMORY_FILE + "Fridays",
        "users/ann/x.md": MEMORY_FILE + "Dr Moss",
    }
    make_vault(files)
    assert ann.forget("Dr Moss").removed == tuple(files)


def test_research_loses_only_that_fact(root, ann):
    _, turn = TurnManager("ann", root).create_turn("Clinics?")
    research = ResearchManager(turn.turn_dir)
    research.create("Clinics?", "ann", 1, "health", "recall")
    research.append_evergreen("Zorblat is small")
    research.append_evergreen("Moss is large")
    research.append_time_sensitive("Zorblat is open")
    research.add_findings([{"name": "Zorblat", "price": "$5"}])
    assert len(ann.forget("zorblat").passages) == 3 and traces(root) == []
    assert [fact.text for fact in research.read().evergreen] == ["Moss is large"]
    assert "Moss" in (turn.turn_dir / "research.json").read_text()
    assert Vault(root).check().findings == []


@pytest.mark.parametrize(
    ("text", "said", "goes"),
    [
        ("thé", "the cup", False),
        ("thé", "du THÉ", True),
        ("thé", "du the\u0301", True),
        ("José Garcia", "josé garcía", True),
        ("Søren", "Soren", False),
        ("Soren", "SØREN", True),
        ("US", "tell us", False),
        ("US", "in the US.", True),
        ("Will", "it will", False),
        ("the", "du thé", False),
        ("4111111111111111", "card 4111 1111 1111 1111", True),
        ("4111-1111-1111-1111", "card 4111111111111111", True),
        ("+351 912345678", "+351 (912) 345-678", True),
        ("4111111111111111", "41111111111111119", False),
        ("1200", "$1,200", True),
        ("1,200", "1200", True),
        ("1200", "at 12:00 or 12.00", False),
        ("12", "version 1.2", False),
    ],
)
def test_accents_stop_words_and_numbers(root, ann, text, said, goes):
    say(ann, said, "ok")
    assert bool(ann.forget(text, dry_run=True).removed) == goes
    if goes:
        killed(root, lambda: ann.forget(text))
        Vault(root).recover()
        assert numbers(root) == []


@pytest.mark.parametrize(
    ("text", "other"),
    [("migraine", "migraines"), ("Москва", "в Москве"), ("José", "Jose"), ("buy", "bought")],
)
def test_other_forms_are_listed_with_addresses_that_forget_takes(
    make_vault, root, ann, text, other
):
    say(ann, f"I said {text}")
    say(ann, f"I said {other}")
    say(ann, "A migrant")
    ann.remember(f"Has {other}")
    diary = f"# May\n\nFine.\n\n# June\n\n{other}\n"
    notes = f"{MEMORY_FILE}- Tea\n- One {other}\n- Two {other}\n"
    make_vault({"users/ann/Diary.md": diary, "users/ann/m.md": notes, "Shared.md": other})
    shown = run("memory", "forget", text, "--user", "ann", cwd=root, code=2).stderr
    result = ann.forget(text)
    assert len(result.near) == 5 and all(address in shown for address in result.near)
    for address in result.near:
        run("memory", "forget", "--address", address, "--user", "ann", "--yes", cwd=root)
    assert ann.forget(text).near == () and numbers(root) == [3] and ann.facts() == []
    assert (root / "users/ann/Diary.md").read_text() == "# May\n\nFine.\n\n"
    assert (root / "users/ann/m.md").read_text() == f"{MEMORY_FILE}- Tea\n"


@pytest.mark.parametrize(
    ("question", "about", "left"),
    [
        ("Two migraines", {}, 1),
        ("Two *migraines* [sic], " + "and more " * 9, {}, 1),
        ("Hello", {"title": "Migraines diary"}, 2),
        ("Hello", {"thread": "migraines"}, 2),
    ],
)
def test_another_form_in_a_title_costs_no_other_exchange(root, ann, question, about, left):
    for text in (question, "Keep this"):
        ann.record([("user", text), ("assistant", "Yes")], **about)
    (address,) = ann.forget("migraine").near
    ann.forget(address=address)
    assert [each.exchanges for each in ann.threads()] == [left]
    assert traces(root, "migraines") == [] and Vault(root).check().findings == []


def test_an_address_must_be_one_passage_of_the_users(make_vault, root, ann):
    make_vault({"A.md": "a", "users/bob/B.md": "b", "users/ann/m.md": MEMORY_FILE + "- a\n- b\n"})
    before = read_files(root)
    for address, error in (
        ("A.md", VaultError),
        ("users/ann/../bob/B.md", VaultError),
        ("users/ann/none.md", NotFoundError),
        ("users/ann/m.md#^none", NotFoundError),
        ("users/ann/m.md", AmbiguousError),
    ):
        with pytest.raises(error):
            ann.forget(address=address)
    assert read_files(root) == before


def test_what_quotes_an_addressed_fact_goes_and_what_repeats_it_is_named(make_vault, root, ann):
    fact = ann.remember("Sees Zorblat on Fridays")
    Asker(root, user="ann").ask("Who is seen on Fridays?")
    make_vault({"Note.md": "She sees Zorblat on Fridays."})
    result = ann.forget(address=fact.address)
    assert result.facts == (fact.address,) and traces(root) == [*result.kept] == ["Note.md"]


def test_other_users_keep_their_indexes(root, ann, caplog):
    with Vault(root, live=True) as vault:
        bob = Memory("bob", vault)
        say(bob, "I like tea")
        say(ann, "I see Zorblat")
        # A note that cannot be read is named each time that it is indexed.
        write_files(root, {"users/bob/turns/turn_000009/context.md": "Nothing"})
        assert bob.recall("tea") and Vault(root).search("zorblat")
        indexes = {file: file.read_bytes() for file in cache().glob("*/recall-*")}
        assert ann.recall("zorblat") and ann.forget("zorblat").removed
        assert {file: file.read_bytes() for file in cache().glob("*/recall-*")} == indexes
        assert traces(root) == []
        assert {"index.sqlite", "search.sqlite"} <= {file.name for file in cache().glob("*/*")}
        assert bob.recall("tea") and Memory("bob", root).recall("tea")
        assert caplog.text.count("is left out of recall") == 1


@pytest.mark.parametrize("call", [{"text": "unicorn"}, {"everything": True}])
def test_a_forget_that_matches_nothing_changes_nothing(make_vault, root, ann, call):
    vault = Vault(make_vault({"Unicorn.md": "A unicorn"}))
    say(Memory("bob", root), "I like tea")
    vault.delete("Unicorn")
    assert vault.search("tea")
    before = everything_in(root), {*cache().rglob("*")}, everything_in(*cache().glob("*/search*"))
    assert ann.forget(**call).removed == ()
    assert (
        everything_in(root),
        {*cache().rglob("*")},
        everything_in(*cache().glob("*/search*")),
    ) == before


def test_text_that_is_left_only_in_a_cache_goes(make_vault, root, ann):
    make_vault({"users/ann/Diary.md": "Saw Zorblat"})
    assert ann.recall("zorblat") and Vault(root).search("zorblat")
    (root / "users/ann/Diary.md").unlink()
    ann.forget("Zorblat")
    assert traces(root) == []


def is_cached(text):
    return any(text.encode() in data for data in everything_in(cache()).values())


def echo(messages, model):
    return messages[0]["content"]


@pytest.mark.parametrize(
    ("said", "text"),
    [("Dr McAdoo", "mcadoo"), ("Dr McAdoo", '"McAdoo",'), ("4111 1111 1111", "411111111111")],
)
def test_a_cache_loses_a_deleted_notes_text_however_it_is_typed(make_vault, root, ann, said, text):
    make_vault({"users/ann/Diary.md": said})
    assert ann.recall(said)
    (root / "users/ann/Diary.md").unlink()
    ann.forget(text)
    assert not is_cached(said)


def test_everything_clears_the_shared_caches_of_a_folder_that_was_deleted(make_vault, root, ann):
    assert Vault(make_vault({"users/ann/Diary.md": "Saw Zorblat"})).search("Zorblat")
    shutil.rmtree(root / "users/ann")
    ann.forget(everything=True)
    assert not is_cached("Zorblat")


@pytest.mark.parametrize("call", [{"text": "zorblat"}, {"everything": True}])
def test_a_step_goes_whose_text_no_note_of_the_users_has(make_vault, root, ann, call):
    make_vault({"Contexts/S.md": "## One\n@cache 1h\nAbout {{q}}", "Towns.md": "Zorblat"})
    StepRunner(Vault(root, scope=Scope(user="ann")), echo).run("S", {"q": "Zorblat"})
    ann.forget(**call)
    assert not is_cached("About Zorblat")


def test_a_shared_step_goes_that_read_the_user_through_other_steps(make_vault, root, ann):
    steps = "## A\n@input users/{{u}}/facts.md\n@model none\n## B\n@input A\n@model none\n"
    make_vault({"Contexts/S.md": steps + "## C\n@input B\n@cache 1h\nOf {{u}}"})
    for name, fact in {"ann": "Sees Zorblat", "bob": "Likes tea"}.items():
        Memory(name, root).remember(fact)
        StepRunner(root, echo).run("S", {"u": name})
    ann.forget(everything=True)
    assert not is_cached("Zorblat")
    assert StepRunner(root, echo).run("S", {"u": "bob"}).steps[-1].cached


@pytest.mark.parametrize("what", ["thread", "trashed thread", "turn", "fact"])
def test_a_trashed_copy_is_known_by_its_thread_or_an_id(make_vault, root, ann, what):
    said = [{"role": "user", "content": "Who?"}, {"role": "assistant", "content": "Zorblat"}]
    (turn,), fact = ann.record(said, thread="t"), ann.remember("Zorblat").address
    ann.record([{"role": "user", "content": "Other"}], thread="u")
    note = root / (fact if what == "fact" else turn).partition("#")[0]
    other = root / ann.threads()[0].path
    stay = {f".trash/{other.name}": other.read_text(), ".trash/users/ann/Own.md": f"[[{turn}]]"}
    make_vault({f".trash/{note.name}": note.read_text()} | stay)
    if what == "trashed thread":
        note.unlink()
    call = {"turn": {"turn": turn}, "fact": {"address": fact}}.get(what, {"thread": "t"})
    removed = ann.forget(**call).removed
    assert [path for path in removed if path.startswith(".trash")] == [f".trash/{note.name}"]


def test_no_title_or_address_has_the_text_of_an_interrupted_forget(root, ann):
    for question in ("About Zorblat", "About tea"):
        ann.record([{"role": "user", "content": question}, ("assistant", "Yes")], thread="t")
    killed(root, lambda: ann.forget("Zorblat"))
    assert "Zorblat" not in repr((ann.threads(), ann.recall("tea"), ann.context("tea")))
    ann.remember("Likes tea")
    assert [each.title for each in ann.threads()] == ["About tea"]


def test_the_cache_of_a_vault_that_was_renamed(root, ann, tmp_path):
    other = write_files(tmp_path / "other", {"users/ann/A.md": "kiln"})
    say(ann, "I see Zorblat")
    assert ann.recall("zorblat") and Memory("ann", other).recall("kiln")
    moved = root.rename(tmp_path / "moved")
    Memory("ann", moved).forget("zorblat")
    assert traces(moved) == [] and traces(moved, "kiln")


def test_a_step_that_was_cached_before_the_vault_was_renamed(root, tmp_path):
    write_files(root, {"Contexts/T.md": "## A\n@cache 1h\nGo.\n", "users/ann/A.md": "kiln"})
    StepRunner(Vault(root, scope=Scope("ann"), use_cache=False), lambda *_: "Zorblat").run("T")
    assert traces(root)
    Memory("ann", moved := root.rename(tmp_path / "moved")).forget("zorblat")
    assert traces(moved) == []


def test_an_interrupted_forget_hides_the_turn(root, ann):
    (turns := TurnManager("ann", root)).create_turn("Who is Zorblat?")
    killed(root, lambda: ann.forget("zorblat"))
    assert turns.get_turn_summaries() == []


def test_the_history_of_a_folder_that_was_moved(root):
    old, vault = Memory("old", root), Vault(root)
    say(old, "I see Zorblat")
    vault.delete(vault.create_note("users/old/Draft", "Zorblat"))
    vault.move("users/old", "users/new")
    Memory("new", root).forget(everything=True)
    assert traces(root) == []


@pytest.mark.parametrize("what", ["text", "address"])
def test_an_interrupted_forget_is_reported_and_reads_leave_the_text_out(root, ann, what):
    say(ann, "I see Zorblat" if what == "text" else "I see")
    fact = ann.remember("Sees Zorblat")
    ann.remember("Sees Moss")
    assert ann.recall("zorblat")
    killed(root, lambda: ann.forget(**{what: "zorblat" if what == "text" else fact.address}))
    vault = Vault(root)
    assert [f.message for f in vault.check().findings] == ["a forget was interrupted"]
    assert ann.recall("zorblat") == vault.search("zorblat") == []
    assert "Sees Moss" in texts(ann, "sees") and [f.text for f in ann.facts()] == ["Sees Moss"]
    with pytest.raises(VaultError, match="recover"):
        vault.read(FACTS)
    assert vault.recover() and traces(root) == [] and vault.check().findings == []
    assert "Moss" in vault.read(FACTS).text


def test_finishing_everything_spares_what_was_written_since(root, ann):
    say(ann, "I see Zorblat")
    killed(root, lambda: ann.forget(everything=True))
    assert ann.recall("zorblat") == []
    write_files(root, {"users/ann/Diary.md": "New", ".trash/users/ann/Old.md": "Newly trashed"})
    Vault(root).create_note("Other", "A write.")
    assert [*read_files(root)] == [".trash/users/ann/Old.md", "Other.md", "users/ann/Diary.md"]


@pytest.mark.parametrize("text", ["Faro", "Braga"])
def test_a_merge_conflict_is_still_reported(root, ann, text):
    ann.remember("Likes tea")
    sides = [f"- In {town} ^fact-002\n  - **Since:** 2031-01-01\n" for town in ("Faro", "Braga")]
    with open(root / FACTS, "a", newline="") as note:
        note.write(f"<<<<<<< HEAD\n{sides[0]}=======\n{sides[1]}>>>>>>> b\n")
    before = (root / FACTS).read_text()
    ann.forget(text)
    assert (root / FACTS).read_text() == before.replace(sides[text == "Braga"], "")
    assert "merge-conflict" in {finding.rule for finding in Vault(root).check().findings}


def test_everything_names_what_agents_keep_elsewhere(make_vault, root, ann):
    item = (
        '---\ndoc_type: store-item\nnamespace: [{}]\nkey: k\n---\n```json\n{{"a": "Porto"}}\n```\n'
    )
    make_vault({f"store/{name}/k.md": item.format(name) for name in ("ann", "bob", "all")})
    say(ann, "Porto"), say(Memory("bob", root), "Faro")
    assert ann.forget(everything=True).kept == ("store/all/k.md", "store/ann/k.md")


def test_the_number_of_the_last_turn_is_not_reused_in_a_clone(root, ann, tmp_path):
    say(ann, "One"), say(ann, "Two")
    ann.forget(turn=2)
    commit_all(root)
    git(tmp_path, "clone", "-q", root, "clone")
    assert TurnManager("ann", tmp_path / "clone").create_turn("Three")[0] == 3
    assert Vault(tmp_path / "clone").check().findings == []


WORDS = ["zorblat", "quillon", "vexmoor"]


def act(chance, root, step):
    """One write by Ann, Bob or the owner."""
    vault, word, user = Vault(root), chance.choice(WORDS), chance.choice(["ann", "bob"])
    notes = [path for path in vault.files("**/*.md") if "/n" in f"/{path}"]
    note = chance.choice(notes or [None])
    match chance.randrange(8):
        case 0:
            say(Memory(user, root), f"I saw {word} {step}")
            Memory(user, root).record({"role": "user", "content": f"{chance.choice(WORDS)} {step}"})
        case 1:
            Memory(user, root).remember(f"Likes {word} {step}")
        case 2:
            vault.create_note(f"users/{user}/n{step}", f"{MEMORY_FILE}- {word} #a\n- {step}\n")
        case 3:
            link = chance.choice(
                [f"[[{path}|it]]" for path in vault.files("users/**/*.md")] or [""]
            )
            vault.create_note(f"n{step}", f"{word} #a {link}\n")
        case 4 if note:
            vault.insert_text(note, "end", f"- {word}")
        case 5 if note:
            vault.delete(note, force=True)
        case 6 if note:
            vault.move(note, f"{os.path.dirname(note)}/n{step}.md".lstrip("/"))
        case 7 if any(tag.tag == "a" for tag in vault.tag_counts()):
            vault.rename_tag("a", f"b{step}")


def not_of(user, root):
    """The files of everyone else, with each link as its label."""
    files = read_files(root).items()
    return {
        p: re.sub(rb"\[\[.*?\|it\]\]", b"it", data) for p, data in files if f"/{user}/" not in p
    }


def undone(root, user):
    """Each state of the others' files, as the owner undoes all that can be undone."""
    states = [not_of(user, root)]
    while True:
        try:
            Vault(root).undo()
        except VaultError:
            return states
        states += [state] if (state := not_of(user, root)) != states[-1] else []


@pytest.mark.parametrize("seed", range(int(os.environ.get("FORGET_SEEDS", 4))))
def test_two_users_and_an_owner_at_random(root, tmp_path, seed):
    chance = random.Random(seed)
    for round_ in range(3):
        for step in range(10):
            act(chance, root, 10 * round_ + step)
        user, word = chance.choice(["ann", "bob"]), chance.choice(WORDS)
        unforgotten = shutil.copytree(root, tmp_path / f"before-{round_}")
        everything = chance.random() < 0.2
        result = Memory(user, root).forget(*[word] * (not everything), everything=everything)
        assert not_of(user, root) == not_of(user, unforgotten)
        holding = {p for p in traces(root, word) if (root / p).exists()}
        assert everything or holding == {*result.kept, *result.other_users}
        assert not any(f"/{user}/" in path for path in holding)
        expected = undone(unforgotten, user)
        after = undone(shutil.copytree(root, tmp_path / f"after-{round_}"), user)
        assert after[: len(expected)] == expected
