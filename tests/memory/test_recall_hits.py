"""What recall covers, what a hit holds, and facts as they were."""

import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.support import write_files
from vault_tools import Asker, Memory, TurnManager, Vault, VaultError
from vault_tools.core.tokens import estimate_tokens
from vault_tools.features.memory.recall import Options, recall
from vault_tools.index import workers
from vault_tools.index.view import View

NOW = datetime(2031, 8, 9, 12, tzinfo=UTC)


@pytest.fixture
def vault(root):
    return Vault(root, clock=lambda: NOW)


@pytest.fixture
def memory(vault):
    return Memory("ann", vault)


def say(memory, question, answer="Noted.", days_ago=0, **options):
    messages = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    return memory.record(messages, at=NOW - timedelta(days_ago), **options)[0]


def asked(memory, query, **options):
    return [hit.text.partition("\n")[0] for hit in memory.recall(query, **options)]


def test_a_persons_notes_are_found_by_section_property_and_title(memory, root):
    note = "---\nblood: rhesus\n---\n# Health\n\n## Drugs\nAllergic to penicillin\n\n## Mumps\n"
    write_files(root, {"users/ann/Health.md": note, "users/ann/2031-03-04.md": "Fired the kiln"})
    [hit] = memory.recall("penicillin")
    assert (hit.address, hit.kind, hit.title) == ("users/ann/Health.md#Drugs", "note", "Health")
    assert hit.text == "Allergic to penicillin"
    assert asked(memory, "rhesus") == ["blood: rhesus"]
    assert asked(memory, "mumps") == ["Mumps"]
    assert asked(memory, "What happened on 4 March?") == ["Fired the kiln"]


def test_a_title_leads_to_the_section_that_says_something(memory, root):
    note = "## Gaps\n\n## Conflicts\nNone.\n\n## Method\n" + "Steep it for two minutes. " * 4
    write_files(root, {"users/ann/Tea.md": note})
    assert [hit.address.partition("#")[2] for hit in memory.recall("tea")] == [
        "Method",
        "Conflicts",
    ]


def test_one_long_note_does_not_push_out_the_others(memory, root):
    long = "".join(f"## Firing {n}\nThe kiln, the kiln.\n" for n in range(12))
    write_files(root, {"users/ann/Log.md": long, "users/ann/Shed.md": "It has a kiln and a sink."})
    assert "users/ann/Shed.md" in [hit.path for hit in memory.recall("kiln", limit=4)]


def test_a_persons_own_text_beside_facts_is_found(memory, root):
    write_files(root, {"users/ann/facts.md": "# Trivia\n\nOtters hold hands.\n"})
    memory.remember("Likes otters")
    hits = {hit.kind: hit.text for hit in memory.recall("otters")}
    assert hits == {"note": "Otters hold hands.", "fact": "Likes otters"}


@pytest.mark.parametrize("live", [False, True])
def test_shared_notes_come_in_when_asked_for_and_other_users_never(root, live):
    write_files(root, {"Kilns.md": "A kiln vents.", "users/ann/Mine.md": "My kiln is red."})
    with Vault(root, live=live) as vault:
        shared = Memory("ann", vault, shared=True)
        assert asked(Memory("ann", vault), "kiln") == ["My kiln is red."]
        before = shared.recall("red kiln vents")
        assert {hit.path for hit in before} == {"Kilns.md", "users/ann/Mine.md"}
        write_files(root, {"users/bo/His.md": "red kiln, red kiln"})
        if os.name != "nt":
            (root / "Link.md").symlink_to(root / "users/bo/His.md")
        assert shared.recall("red kiln vents") == before
        write_files(root, {"Kilns.md": "A kiln cools."})
        assert asked(shared, "cools") == ["A kiln cools."]


def test_shared_templates_and_excluded_files_stay_out(root):
    settings = {".obsidian/templates.json": '{"folder": "T"}'}
    settings[".obsidian/app.json"] = '{"userIgnoreFilters": ["Old/"]}'
    write_files(root, settings | dict.fromkeys(("T/A.md", "Old/B.md", "C.md"), "kiln"))
    assert [hit.path for hit in Memory("ann", root, shared=True).recall("kiln")] == ["C.md"]


def test_forget_scrubs_the_shared_notes_and_keeps_their_index(memory, root):
    write_files(root, {"A.md": "zanzibar", "B.md": "kiln"})
    say(memory, "zanzibar")
    for language in (None, "de"):
        assert len(Memory("ann", root, shared=True, language=language).recall("zanzibar")) == 2
    (root / "A.md").unlink()
    memory.forget("zanzibar")
    files = [*Path(os.environ["VAULT_TOOLS_CACHE"]).glob("*/*.sqlite")]
    assert sum(file.name.startswith("notes") for file in files) == 2
    assert not any(b"zanzibar" in file.read_bytes() for file in files)
    assert asked(Memory("bo", root, shared=True), "kiln") == ["kiln"]


def test_a_remark_is_found_and_comes_with_its_turn(memory, root):
    turn = TurnManager("ann", root).create_turn("We use MySQL for orders")[1]
    exchange = say(memory, "We use MySQL for stock")
    for file in (turn.context_path, root / exchange.partition("#")[0]):
        file.write_bytes(file.read_bytes() + b"\n### My note\nWrong! We moved to Postgres\n")
    for query in ("MySQL", "Postgres"):
        hits = memory.recall(query)
        assert ["MySQL" in hit.text and "Postgres" in hit.text for hit in hits] == [True, True]
        assert {hit.said[-1][0] for hit in hits} == {"remark"}


@pytest.mark.parametrize("gap", [" ", "\n\n", "\n- "])
@pytest.mark.parametrize("depth", range(10))
def test_an_answer_at_any_depth_of_a_long_reply_is_in_the_text(memory, depth, gap):
    filler = [f"Step {n} is to let the pots dry well before the kiln is loaded." for n in range(95)]
    for days_ago in (1, 2, 3):
        say(memory, "How are pots dried?", gap.join(filler), days_ago)
    filler.insert(depth * 95 // 9, "The celadon glaze matures at 1,260 degrees.")
    say(memory, "Tell me all about firing", gap.join(filler))
    query = "How hot must the kiln be for celadon glaze?"
    hits = memory.recall(query, budget=300)
    assert len(hits) == 3 and sum(estimate_tokens(hit.text) for hit in hits) <= 300
    assert hits[0].text.startswith("Tell me all about firing\n\n")
    gathered = memory.gather(query).relevant_turns[0].summary
    for text in (hits[0].text, memory.recall(query)[0].text, gathered, memory.context(query, 300)):
        assert "1,260 degrees" in text


def test_a_step_that_matched_is_in_the_text(memory):
    call = {"id": "1", "type": "function", "function": {"name": "edit", "arguments": "{}"}}
    cause = "Root cause: rows are locked out of order"
    memory.record(
        [
            {"role": "user", "content": "Fix the deadlock"},
            {"role": "assistant", "content": cause, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": "ok"},
            {"role": "assistant", "content": "Done"},
        ]
    )
    assert memory.recall("cause of the deadlock")[0].text == f"Fix the deadlock\n\n{cause}\n\nDone"
    assert memory.recall("deadlock")[0].said == (
        ("user", "Fix the deadlock"),
        ("assistant", "Done"),
    )


@pytest.mark.parametrize("prefix", ["Error", "Note", "TODO"])
def test_a_label_is_no_speaker(memory, prefix):
    say(memory, f"{prefix}: key for the printer is fine")
    say(memory, right := f"The deploy {prefix.lower()} was a missing token")
    first, second = memory.recall(f"deploy {prefix.lower()}")
    assert first.text.startswith(right) and first.support == 1 > second.support


def test_a_message_s_name_is_its_speaker(memory):
    for days_ago, names in enumerate((("Bo", "Ann"), ("Ann", "Bo"))):
        said = zip(("user", "assistant"), names, ("I bought a kiln", "Good."), strict=True)
        messages = [{"role": role, "name": name, "content": text} for role, name, text in said]
        memory.record(messages, at=NOW - timedelta(days_ago))
    for name in ("Ann", "Bo"):
        assert memory.recall(f"What did {name} buy?")[0].said[0] == (name, "I bought a kiln")


@pytest.mark.parametrize(
    ("text", "query", "is_found"),
    [
        ("Works at Stripe", "What do I eat?", False),
        ("I ate figs", "What do I eat?", True),
        ("Come with us on Monday", "Which one is used?", False),
        ("My son Will is six", "How old is Will?", True),
        ("It will rain", "What will I cook?", False),
        ("Got a ConnectionResetError.", "connection reset", True),
        ("Got a ConnectionResetError.", "connectionreseterror", True),
        ("Set retry_count to 3", "retry count", True),
        ("Set retry_count to 3", "retryCount", True),
        ("Start the HTTPServer", "server", True),
        ("أحمد", "احمد", True),
        ("A kiln", "kiln " + "and so on " * 2000, True),
    ],
    ids=lambda value: str(value)[:20],
)
def test_words(memory, text, query, is_found):
    say(memory, text)
    assert asked(memory, query) == [text] * is_found


@pytest.mark.parametrize(
    ("language", "right", "wrong", "query"),
    [
        (
            "de",
            "Mein Hund heißt Bello",
            "Wie ist der Weg von dem Haus?",
            "Wie ist der Name von dem Hund?",
        ),
        ("ru", "Я купил собаку", "Как это было, когда меня не было?", "Как у меня была собака?"),
        ("ru", "Моя жена врач", "Где моя книга?", "Где моя жена?"),
        ("turkish", "Köpekler havlar", "Bu ne için ve nasıl?", "Bu köpek ne için ve nasıl?"),
    ],
)
def test_one_user_s_language(root, language, right, wrong, query):
    memory = Memory("ann", root, language=language)
    say(memory, right, days_ago=2)
    say(memory, wrong, days_ago=1)
    assert asked(memory, query) == [right]


def test_a_thread_is_found_by_its_name_and_title_and_narrows_a_recall(memory):
    say(memory, "Which tram?", thread="Lisbon trip", title="Summer plans")
    say(memory, "Which tram stop?", thread="work")
    for query in ("Lisbon", "summer"):
        assert [(h.thread, h.title) for h in memory.recall(query)] == [
            ("Lisbon trip", "Summer plans")
        ]
    assert asked(memory, "tram", thread="work") == ["Which tram stop?"]


@pytest.mark.parametrize("query", ["", "what did we do?"])
def test_with_no_words_the_newest_come_first(memory, query):
    for text, days_ago in (("old", 9), ("first", 3), ("second", 3), ("new", 1)):
        say(memory, text, days_ago=days_ago)
    day = (NOW - timedelta(3)).date()
    assert asked(memory, query, since=day, until=day) == ["second", "first"]
    assert asked(memory, query, limit=2) == ["new", "second"]


def test_bounds_that_are_the_wrong_way_round_are_refused(memory):
    with pytest.raises(VaultError, match="swap them"):
        memory.recall("kiln", since="2031-05-02", until="2031-05-01")
    assert memory.recall("kiln", since="2031-05-02", until="2031-05-02") == []


def test_kinds_and_a_caller_that_cannot_wait(memory, vault, root):
    def found(**options):
        return [h.kind for h in recall(vault, "ann", "kiln", Options(**options), lambda *_: False)]

    say(memory, "kiln")
    memory.remember("Owns a kiln")
    assert found(kinds=["fact"], may_build=False) == ["fact"]
    write_files(root, {"users/ann/Book.md": "word " * 500_000})
    assert found(may_build=False) == []
    assert found() == found(may_build=False) != []


@pytest.mark.parametrize(
    ("query", "options"),
    [
        ("Where did I live in March?", {}),
        ("Where did I live?", {"until": "2031-03-31"}),
        ("Where did I live?", {"since": "2031-03-01", "until": "2031-03-31"}),
        ("Where did I live?", {"as_of": "2031-03-15"}),
    ],
)
def test_the_facts_that_held_then(memory, query, options):
    for town, at in (("Berlin", "2024-01-01"), ("Lisbon", "2031-02-01"), ("Porto", "2031-06-01")):
        memory.remember(f"Lives in {town}", key="home", at=at)
    found = [(h.text, h.key, h.outdated, h.replaced_by) for h in memory.recall(query, **options)]
    assert found == [("Lives in Lisbon", "home", True, "Lives in Porto")]
    assert asked(memory, "Where do I live?") == ["Lives in Porto"]


def test_a_fact_about_a_time_is_found_though_it_was_learnt_later(memory):
    memory.remember("Graduated in 2019", key="degree")
    assert asked(memory, "What did I do in 2019?") == ["Graduated in 2019"]


def test_a_fact_lends_its_words_to_its_source(memory, root):
    source = say(memory, "No meat for me, thanks")
    write_files(root, {"users/ann/Diary.md": "# Today\n\nSkipped the steak."})
    memory.remember("Is vegetarian", source=source)
    memory.remember("Is a vegetarian now", source="users/ann/Diary.md")
    assert {*asked(memory, "vegetarian")[2:]} == {"No meat for me, thanks", "Skipped the steak."}


def test_the_source_of_an_ended_fact_is_outdated(memory, vault):
    source = say(memory, "My phone number is 555-0100", days_ago=1)
    memory.remember("Phone number: 555-0100", key="phone", source=source, at=NOW - timedelta(1))
    asker, question = Asker(vault, user="ann"), "What is my phone number?"
    assert asker.ask(question).confidence == "high"
    memory.remember("Reach her on 555-0199", key="phone")
    for query in (question, "555-0100"):
        new, old = memory.recall(query)
        assert (old.address, old.outdated, old.replaced_by) == (source, True, new.text)
        assert (new.text, new.outdated) == ("Reach her on 555-0199", False)
    assert "(Outdated; now: Reach her on 555-0199)" in asker.ask(question).answer
    memory.retract("phone")
    assert [(h.address, h.outdated, h.replaced_by) for h in memory.recall(question)] == [
        (source, True, None)
    ]
    answer = asker.ask(question)
    assert answer.confidence != "high" and "Outdated" in answer.answer
    assert [hit.address for hit in vault.search("555-0100 -path:answers")] == [source]


def test_a_stored_answer_is_not_reused_once_its_evidence_is_outdated(memory, vault):
    source = say(memory, "My phone number is 555-0100")
    asker, question = Asker(vault, user="ann"), "What is my phone number?"
    assert asker.ask(question).confidence == "high"
    memory.retract(memory.remember("Reach her on 555-0100", source=source).address)
    assert asker.ask(question).confidence != "high"


def test_another_user_s_fact_outdates_nothing(memory, vault):
    source, bo = say(memory, "My phone number is 555-0100"), Memory("bo", vault)
    bo.retract(bo.remember("Her phone is 555-0100", source=source).address)
    assert Asker(vault, user="ann").ask("What is my phone number?").confidence == "high"


def test_one_more_fact_leaves_the_rows_of_the_others(memory):
    def rows():
        assert memory.recall("pot")
        [file] = Path(os.environ["VAULT_TOOLS_CACHE"]).glob("*/recall-*")
        with closing(sqlite3.connect(file)) as database:
            return {*database.execute("SELECT id, body FROM sections")}

    for number in range(3):
        memory.remember(f"Pot {number}", key=f"pot {number}")
    before = rows()
    memory.remember("Pot 9", key="pot 0")
    assert {body for _, body in before & rows()} == {"Pot 1", "Pot 2"}


def test_a_question_that_presumes_what_a_note_denies_is_not_high(root):
    write_files(root, {"Log.md": "Ann did not buy the red kiln. Bo bought the blue wheel."})
    asked = (
        "Why did Ann buy the red kiln?",
        "Did Ann buy the red kiln?",
        "Why did Bo buy a wheel?",
    )
    assert [Asker(root).ask(each).confidence == "high" for each in asked] == [False, True, True]


def test_a_store_finds_words_inside_an_indexed_field(root):
    store = pytest.importorskip("vault_tools.adapters.langgraph", exc_type=ImportError)
    items = store.VaultStore(root, "store")
    items.put(("a",), "k", {"c": {"t": "tea\nmelon"}}, index=["c"])
    assert [item.key for item in items.search(("a",), query="melon " + "x " * 10_000)] == ["k"]


@pytest.mark.parametrize("may_fork", [False, True])
def test_workers_make_the_same_index(memory, root, monkeypatch, may_fork):
    notes = {f"users/ann/{n}.md": f"# Pot {n}\n" + "kiln " * (n % 7) for n in range(200)}
    write_files(root, notes)
    say(memory, "Which kiln?")
    alone = Memory("ann", Vault(root, use_cache=False)).recall("kiln pot 7", limit=300)
    monkeypatch.setattr("vault_tools.index.text.QUICK_BYTES", 10)
    monkeypatch.setattr(workers, "_BYTES_PER_WORKER", 10)
    monkeypatch.setattr(workers, "_cores", lambda: 2)
    monkeypatch.setattr(workers, "_may_fork", (lambda: False, workers._may_fork)[may_fork])
    monkeypatch.setattr(View, "read", lambda *_: pytest.fail("a note was left to this process"))
    steps = []
    vault = Vault(root, progress=lambda *step: steps.append(step))
    assert Memory("ann", vault).recall("kiln pot 7", limit=300) == alone
    assert steps[-1] == (201, 201)


@pytest.mark.parametrize(
    "source",
    ["users/ann/Health#Drugs", "[[users/ann/Health#Drugs|this]]", "Health#Drugs", None],
)
def test_a_source_is_any_spelling_of_its_address(memory, root, source):
    write_files(root, {"users/ann/Health.md": "# Drugs\nPenicillin rash\n# Sleep\nBad\n"})
    fact = memory.remember("Takes no antibiotics", source=source)
    if source:
        assert "[[users/ann/Health.md#Drugs]]" in (root / fact.path).read_text("utf-8")
    else:  # As Obsidian completes it.
        with (root / fact.path).open("a", encoding="utf-8") as file:
            file.write("  - **Source:** [[Health#Drugs]]\n")
    memory.retract(fact)
    assert [hit.outdated for hit in memory.recall("penicillin")] == [True]


@pytest.mark.parametrize("when", ["in March", "before June", "before 1 June 2031"])
@pytest.mark.parametrize("then", ["Lives in Lisbon", "Moved to Lisbon"])
def test_a_past_time_gives_what_then_had_the_key(memory, when, then):
    memory.remember(then, key="home", at="2031-02-01")
    memory.remember("Lives in Porto", key="Home", at="2031-06-01")
    found = asked(memory, f"Where did I live {when}?")
    assert found[0] == then
    assert "Moved" in then or "before" in when or found == [then]


def test_a_named_day_is_not_crowded_out_by_the_days_after(memory):
    say(memory, "Fired the kiln", days_ago=7)
    for days_ago in (6, 5, 4):
        say(memory, "Walked the dog", days_ago=days_ago)
    assert asked(memory, "What did we do on August 2nd?") == ["Fired the kiln"]
    assert "Walked the dog" in asked(memory, "Did I walk on August 2nd?")


def test_asking_what_was_said_within_bounds_gives_the_newest(memory):
    say(memory, "Fired the kiln", thread="clay")
    for query in ("What did we talk about?", "what happened", "What have we discussed?"):
        assert asked(memory, query, since=NOW.date()) == ["Fired the kiln"]
        assert asked(memory, query, thread="clay") == ["Fired the kiln"]
    assert asked(memory, "Did we talk about penicillin?", since=NOW.date()) == []


def test_a_name_alone_is_looked_for_though_it_is_a_stop_word(memory):
    say(memory, "My son Will works in IT", days_ago=2)
    say(memory, "Fired the kiln")
    assert asked(memory, "Will") == asked(memory, "IT") == ["My son Will works in IT"]


def test_the_order_of_indexing_does_not_choose_among_equals(root, tmp_path):
    def note(jam):
        days = ("2031-03-04", "2031-07-01")
        items = [f"- Likes jam on rye toast {n}\n  - Since: {days[0]}\n" for n in range(60)]
        items += [f"- Likes {'jam' if n in jam else 'tea'} {n + 60}\n" for n in range(60)]
        items += [f"- Likes tea {n}\n  - Since: {days[1]}\n" for n in range(120, 400)]
        return {"users/ann/facts.md": "---\ndoc_type: facts\n---\n" + "".join(items)}

    grown, fresh = (Memory("ann", folder, lambda: NOW) for folder in (root, tmp_path / "fresh"))
    for jam in (range(0, 60, 2), range(60)):
        write_files(root, note(jam))
        hits = grown.recall("jam in March", limit=60)
    write_files(tmp_path / "fresh", note(jam))
    assert hits == fresh.recall("jam in March", limit=60)
