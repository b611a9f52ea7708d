"""Conversation notes: what is written, what is read back, and what a repeat or a forget does."""

import os
import random
import re
import shutil
from datetime import timedelta

import pytest
from hypothesis import given, settings, strategies as st

from tests.edits.test_crashes import Crash, intercepted
from tests.memory.test_forget import traces
from tests.support import commit_all, git, read_files, run, run_json, write_files
from vault_tools import Asker, Memory, NotFoundError, TurnManager, Vault, VaultError


def user(content, **more):
    return {"role": "user", "content": content, **more}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def system(content):
    return {"role": "system", "content": content}


def chat(*names, ids=False):
    return [
        message | ({"id": f"{message['role']}-{name}"} if ids else {})
        for name in names
        for message in (user(f"Question {name}?"), assistant(f"Answer {name}."))
    ]


def tool_round(arguments="{}", result="Sunny", name="weather", call_id="c1"):
    function = {"name": name, "arguments": arguments}
    call = assistant(None, tool_calls=[{"id": call_id, "type": "function", "function": function}])
    return [call, {"role": "tool", "tool_call_id": call_id, "content": result}]


@pytest.fixture
def memory(root, clock):
    return Memory("ann", root, clock)


def notes(root):
    return sorted((root / "users/ann/conversations").glob("*/*.md"))


def is_clean(root):
    assert Vault(root).check().findings == []
    return True


def test_a_conversation_is_one_note_named_by_date_and_title(root, memory, clock):
    said = [system("Be brief."), user("Which tram goes to Belém?", name="Ann"), *tool_round()]
    said += [assistant("Take the **15E**."), *chat("b")]
    first, second = memory.record(said, thread="lisbon-trip")
    (note,) = notes(root)
    assert re.fullmatch(r"2031-05-09 Which tram goes to Belém \(\w{5}\)\.md", note.name)
    assert "> [!assistant]\n> Take the **15E**.\n" in note.read_text("utf-8") and is_clean(root)
    assert memory.messages("lisbon-trip") == said
    assert memory.messages("lisbon-trip", last=1) == [said[0], *chat("b")]
    clock.advance(days=1)
    memory.record(chat("c"), title="Another")
    newer, older = memory.threads()
    assert (newer.thread, newer.title, newer.last_at) == ("2031-05-10", "Another", clock())
    assert older[:3] == ("lisbon-trip", "Which tram goes to Belém?", first.partition("#")[0])
    hit = memory.recall("tram")[0]
    assert (hit.address, hit.kind) == (first, "turn") and older.exchanges == 2
    assert hit.text == "Which tram goes to Belém?\n\nTake the **15E**."
    vault = Vault(root)
    assert vault.search("tram")[0].address == first and memory.recall("sunny")[0].address == first
    for text in (vault.read(second).text, vault.follow(second).text):
        assert "Question b?" in text and "Answer b." in text and "15E" not in text
    assert (
        Asker(vault, user="ann").ask("Which tram?").citations[0].fragment == first.partition("#")[2]
    )
    assert TurnManager("ann", root).get_recent_turns() == [] and memory.messages("none") == []


def test_a_prompt_is_stored_once_and_read_back_wherever_it_was_in_force(root, memory):
    for prompt, name in zip("AABA", "abcd", strict=True):
        memory.record([system(f"Prompt {prompt}"), *chat(name)], thread="t")
    assert notes(root)[0].read_text().count("Prompt A") == 1
    a, b = system("Prompt A"), system("Prompt B")
    assert memory.messages("t") == [a, *chat("a", "b"), b, *chat("c"), a, *chat("d")]
    memory.record([*memory.messages("t"), *chat("e")], thread="t")
    assert memory.messages("t", last=1) == [a, *chat("e")] and memory.threads()[0].exchanges == 5
    memory.forget("Question a")
    assert memory.messages("t")[:3] == [a, *chat("b")] and is_clean(root)


PIECES = [
    *(
        "[[Kiln]]",
        "![[a.png]]",
        "[docs](guide.md)",
        "[a]: b.md",
        "[^1]",
        "^[x]",
        "![x](https://a.b/c)",
    ),
    *(
        "```",
        "~~~",
        "`",
        "```base\nx",
        "    ",
        "\t",
        "\n",
        "\n\n",
        "\r\n",
        "\r",
        " ",
        "> ",
        "- ",
        "|",
    ),
    *(
        "%%",
        "<!--",
        "-->",
        "<b>",
        "$$",
        "#tag",
        "# ",
        "## 09:00 x",
        "---",
        "===",
        " ^fact-001",
        "^id",
    ),
    *(
        "[!assistant]",
        "> [!user]",
        "[!tool]- x",
        "**Result:** x",
        "&#091;",
        "&amp;",
        "\\",
        "(",
        ")",
    ),
    *(
        "<!-- exchange abc 1 2031-01-01T00:00:00+00:00 -->",
        "<<<<<<< a\n=======\n>>>>>>> b",
        "\0",
        "é",
        "a",
    ),
    *(
        "<a href='x.md'>",
        "```ad-note\n",
        "`= this`",
        "%% vault-tools: ignore %%",
        "]",
        "[",
        "](",
        "\ud83d",
    ),
]
TEXTS = (
    st.lists(st.sampled_from(PIECES) | st.text(max_size=3), min_size=1, max_size=8)
    .map("".join)
    .filter(bool)
)


@settings(max_examples=int(os.environ.get("CONVERSATION_EXAMPLES", 120)))
@given(TEXTS, TEXTS, TEXTS, TEXTS)
def test_any_text_reads_back_exactly_and_causes_no_finding(tmp_path_factory, a, b, c, d):
    root = tmp_path_factory.mktemp("any")
    memory, name = Memory("ann", root), c.strip() or "x"
    said = [
        system(d),
        user(a, name=name),
        *tool_round(b, c, name, name),
        assistant(b),
        user(d),
        assistant(a),
    ]
    addresses = memory.record(said, thread=f"t{d}", title=f"t{a}")
    assert memory.messages(f"t{d}") == said and is_clean(root)
    assert memory.record(said, thread=f"t{d}") == addresses
    note = Vault(root).view().note(memory.threads()[0].path)
    assert (note.links, note.unindexed, note.tags, len(note.headings)) == ((), (), (), 2)
    assert [f"#^{block.id}" for block in note.blocks] == [
        each[each.index("#^") :] for each in addresses
    ]


def test_no_move_changes_a_message(make_vault, root, memory):
    vault = Vault(make_vault({"Kiln.md": "", "guide.md": ""}))
    memory.record([user("Hi"), assistant("[[Kiln]] and [docs](guide.md), not [web](https://a.b)")])
    before = notes(root)[0].read_text()
    vault.move("Kiln", "Oven"), vault.move("guide", "manual")
    assert notes(root)[0].read_text() == before and "[web](https://a.b)" in before


def picture(pixels, *words):
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{pixels}"}}
    return user([*({"type": "text", "text": text} for text in words), image])


Q, A = user("Question a?"), assistant("Answer a.")
PICTURES = [Q, A, picture("AAAA"), assistant("A cat."), picture("BBBB"), assistant("A cat.")]
ASKED, BETTER = Q | {"id": "q"}, assistant("Better.")
POLLS = [Q, *tool_round(call_id="1"), *tool_round(call_id="2")]


@pytest.mark.parametrize(
    ("calls", "held"),
    [
        ([chat("a"), chat("a")], chat("a")),
        ([[each] for each in POLLS], POLLS),
        ([[Q, A | {"id": "1"}], [user("b"), A | {"id": "1"}]], [Q, A, user("b"), A]),
        ([PICTURES[:n] for n in (1, 2, 3, 4, 5, 6, 6)], PICTURES),
        (
            [[picture("AAAA", "?"), A], [picture("BBBB", "?"), A]],
            [picture("AAAA", "?"), A, picture("BBBB", "?"), A],
        ),
        (
            [[picture("AAAA", "?"), A], [user("?"), A, *chat("b")]],
            [picture("AAAA", "?"), A, *chat("b")],
        ),
        ([[Q, A, user("b")], [Q, A, user("b"), *chat("c")]], [Q, A, user("b"), *chat("c")]),
        ([chat("a", "b"), chat("a", "c")], chat("a", "b", "c")),
        (
            [chat("a"), chat("a", "b"), chat("a", "b", "c"), chat("a", "b", "c")],
            chat("a", "b", "c"),
        ),
        ([chat("a"), chat("b"), chat("b")], chat("a", "b")),
        ([chat("a"), chat("b"), chat("a")], chat("a", "b", "a")),
        ([chat("a", "a"), chat("a", "a", "a")], chat("a", "a", "a")),
        ([chat("a", "b"), chat("c", "a")], chat("a", "b", "c", "a")),
        ([chat("a", "b", "c"), chat("b", "c", "d")], chat("a", "b", "c", "d")),
        ([chat("a", "b", "c"), chat("a", "b")], chat("a", "b", "c")),
        ([chat("a", "b", "c"), chat("a", "b", "x"), chat("a", "b", "x", "y")], chat(*"abcxy")),
        (
            [[Q], [Q, A], [Q, A, user("b")], [Q, A, user("b"), assistant("B")]],
            [Q, A, user("b"), assistant("B")],
        ),
        ([[Q], tool_round(), [A]], [Q, *tool_round(), A]),
        ([[Q], [user("b")], [Q, user("b"), A]], [Q, user("b"), A]),
        ([[Q, *tool_round(), A], [Q, A, *chat("b")]], [Q, *tool_round(), A, *chat("b")]),
        ([[Q, A], [Q, assistant("Better.")]], [Q, A, Q, assistant("Better.")]),
        ([[ASKED, A], [ASKED, BETTER], [ASKED, A], [ASKED, BETTER]], [Q, A, Q, BETTER]),
        (
            [[ASKED, A | {"id": "1"}], *[[ASKED, BETTER | {"id": "2"}, *chat("b", ids=True)]] * 2],
            [Q, A, Q, BETTER, *chat("b")],
        ),
        ([[ASKED, A], [ASKED, A, BETTER]], [Q, A, BETTER]),
        ([chat("a", ids=True), chat("b", ids=True), chat("a", ids=True)], chat("a", "b")),
        ([chat("a", ids=True), [user("Edited", id="user-a")]], chat("a")),
        ([chat("a", ids=True), [Q | {"id": "1"}, A | {"id": "2"}]], chat("a", "a")),
        ([[Q | {"id": "1"}], [Q | {"id": "1"}, A]], chat("a")),
        ([chat("a", "b"), chat("a", "b", "c", ids=True)], chat("a", "b", "c")),
        ([[Q, A | {"id": "1"}], [Q, A | {"id": "1"}, *chat("b")]], chat("a", "b")),
    ],
)
@pytest.mark.parametrize("thread", ["t", None])
def test_recording_is_safe_to_repeat(root, memory, calls, held, thread):
    for messages in calls:
        memory.record(messages, thread=thread)
    assert memory.messages(thread or "2031-05-09") == held and is_clean(root)
    assert len(notes(root)) == 1


def test_the_same_words_later_are_kept_and_own_times_are_used(memory, clock):
    memory.record(chat("a", "b"), thread="t")
    clock.advance(hours=1)
    memory.record(chat("b"), thread="t")
    for at in ("2031-06-01", "2031-06-02", "2031-06-01"):
        memory.record(chat("c"), thread="t", at=at)
    memory.record([user("Old", timestamp="2020-01-02T03:04:05+00:00")], at="2031-01-01")
    assert memory.messages("t") == chat(*"abbcc")
    assert memory.threads()[-1].started_at.isoformat() == "2020-01-02T03:04:05+00:00"


def test_times_within_one_second_differ(root, memory):
    for fraction in ("0", "25", "5", "25"):
        memory.record(chat("a"), thread="t", at=f"2031-06-01T09:00:00.{fraction}")
    assert memory.messages("t") == chat(*"aaa") and is_clean(root)


@pytest.mark.parametrize("gone", [0, 1])
def test_a_forgotten_answer_to_a_question_with_two_stays_so(memory, gone):
    calls = [[ASKED, A], [ASKED, BETTER]]
    memory.forget(turn=[memory.record(each, thread="t") for each in calls][gone][0])
    for each in calls:
        memory.record(each, thread="t")
    assert memory.messages("t") == [Q, calls[1 - gone][1]]


def test_what_is_resumed_suits_the_api_and_is_not_added_again(root, memory):
    memory.record([picture("AAAA", "?"), tool_round()[0], *chat("b")], thread="t")
    next(root.rglob("*.png")).unlink()
    resumed = memory.messages("t")
    assert [each["role"] for each in resumed] == ["user", "assistant", "tool", "user", "assistant"]
    memory.record([*resumed, *chat("c")], thread="t")
    assert memory.messages("t") == [*resumed, *chat("c")] and resumed[0] == user("?")


def test_an_id_is_known_in_another_thread_only_with_its_text(memory):
    first = memory.record(chat("a", ids=True), thread="one")
    assert memory.record(chat("a", "b", ids=True), thread="fork")[:1] == first
    memory.record([user("Other", id="user-a")], thread="two")
    assert [memory.messages(name) for name in ("fork", "two")] == [chat("b"), [user("Other")]]


def test_a_history_that_runs_past_midnight(memory, clock):
    memory.record(chat("a"))
    clock.advance(days=1)
    memory.record(chat("a", "b"))
    assert [each.exchanges for each in memory.threads()] == [1, 1]


def test_a_long_thread_goes_on_in_linked_notes(root, memory):
    said = [
        m
        for n in range(5)
        for m in (user(f"Zorblat {n}" if n == 0 else f"q{n}"), assistant("x" * 40_000))
    ]
    addresses = memory.record(said[:6], thread="t") + memory.record(said, thread="t")[3:]
    assert len(notes(root)) == 3 and memory.messages("t") == said and len(memory.threads()) == 1
    assert len(Vault(root).backlinks(addresses[0].partition("#")[0])) == 1
    memory.forget(turn=addresses[0])
    assert traces(root) == [] and memory.messages("t") == said[2:] and is_clean(root)
    assert len(memory.forget(thread="t").removed) == 3 and memory.threads() == []


def test_one_exchange_is_one_commit_and_whole_or_absent(root, tmp_path):
    vault = Vault(root)
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
    said = [user([{"type": "text", "text": "What is it?"}, image]), assistant("A pot.")]
    log = vault.store.log()
    Memory("ann", vault).record(chat("a"), thread="t")
    assert len(log.commits) == 1
    for point in range(99):
        copy = shutil.copytree(root, tmp_path / str(point))

        def crash(number, point=point):
            if number == point:
                raise Crash

        action = lambda copy=copy: Memory("ann", copy).record(said, thread="t")  # noqa: E731
        calls = intercepted(action, crash, ("replace", "unlink", "rename"))
        Vault(copy).recover()
        assert Memory("ann", copy).messages("t") in (chat("a"), chat("a") + said) and is_clean(copy)
        if calls <= point:
            break
    Memory("ann", copy).forget("pot")
    assert point > 2 and not [*copy.rglob("*.png")]


def test_people_may_rename_move_correct_and_remark(root, memory):
    first, second = memory.record(chat("a", "b"), thread="t")
    moved = root / "users/ann/Trips/Lisbon.md"
    text = notes(root)[0].read_text().replace("Answer a.", "Corrected. %% by me %%")
    write_files(
        moved.parent, {moved.name: (text + "\nWrong! It is Postgres.\n").replace("\n", "\r\n")}
    )
    notes(root)[0].unlink()
    assert memory.threads()[0][1:3] == ("Lisbon", "users/ann/Trips/Lisbon.md")
    memory.record(chat("a", "b", "c"), thread="t")
    memory.record([*memory.messages("t"), *chat("d")], thread="t")
    assert memory.messages("t") == [Q, assistant("Corrected."), *chat("b", "c", "d")]
    assert (
        notes(root) == []
        and b"\n" not in moved.read_bytes().replace(b"\r\n", b"")
        and is_clean(root)
    )
    assert memory.recall("postgres")[0].address.endswith(second[-10:])
    memory.forget(turn=second), memory.forget(turn=first)
    assert memory.messages("t") == chat("c", "d") and "Postgres" in moved.read_text()
    assert memory.forget("postgres").kept == () and memory.messages("t") == chat("c", "d")


@pytest.mark.parametrize("ids", [False, True])
def test_an_exchange_that_a_person_deleted_is_not_added_again(root, memory, ids):
    memory.record(chat("a", "b", "c", ids=ids), thread="t")
    (note,) = notes(root)
    note.write_text(re.sub(r"(?s)## 12:00 Question b.*?(?=## )", "", note.read_text()))
    memory.record(chat("a", "b", "c", "d", ids=ids), thread="t")
    assert memory.messages("t") == chat("a", "c", "d")


def hand_edit(chance, lines, said):
    """Changes one line, and gives the messages that are then meant."""
    at = chance.randrange(lines.index("---", 1) + 1, len(lines))
    line, meant = lines[at], said
    match chance.randrange(6):
        case 0:
            del lines[at]
        case 1:
            lines.insert(at, "")
        case 2:
            lines[at:at] = chance.choice(
                [["", "A remark.", ""], ["%% hm %%"], ["", "### Mine", ""], ["Typed"]]
            )
        case 3 if line.startswith("> ["):
            lines[at] = chance.choice(
                [
                    line.upper(),
                    line.replace("> ", ">"),
                    line.replace("]", "]+"),
                    line.replace("[!", "[!x"),
                ]
            )
        case 4 if re.match("> [QA]", line):
            lines[at] += " Indeed."
            meant = [
                m | {"content": m["content"].replace(line[2:], lines[at][2:])}
                if m["content"]
                else m
                for m in said
            ]
        case 5:
            lines[at] = line.removeprefix("> ")
    return meant, line if len(lines) <= at or lines[at] != line else None


@pytest.mark.parametrize("seed", range(3))
def test_any_hand_edit_is_read_as_meant_or_reported(root, memory, seed):
    said = [
        user("Question a?\nQuite so."),
        *tool_round(),
        assistant("Answer a.\n\nAnd more."),
        *chat("b"),
    ]
    memory.record(said, thread="t")
    (note,), chance, reported = notes(root), random.Random(seed), 0
    original = note.read_text()
    for _ in range(100):
        lines = original.split("\n")
        meant, touched = hand_edit(chance, lines, said)
        note.write_text("\n".join(lines))
        if Vault(root, use_cache=False).check().errors:
            reported += 1
            with pytest.raises(VaultError, match=r"\.md:\d+"):
                memory.messages("t")
        elif len(lines) < original.count("\n") + 1 and (touched or "").startswith(">"):
            assert (touched[2:] or "\n\n") not in "\0".join(
                m["content"] or "" for m in memory.messages("t")
            )
            assert [m["role"] for m in memory.messages("t")] == [m["role"] for m in said], lines
        else:
            assert memory.messages("t") == meant, "\n".join(lines)
    assert 10 < reported < 80


def test_a_note_that_cannot_be_read_stops_no_record(root, memory):
    memory.record(chat("a"), thread="t")
    with open(notes(root)[0], "a") as note:
        note.write("\n```\n")
    memory.record(chat("b"), thread="t")
    assert len(notes(root)) == 2 and "Question b?" in memory.recall("b")[0].text


@pytest.mark.parametrize("by", ["text", "turn"])
def test_forget_takes_an_exchange_out_of_titles_names_and_citations(make_vault, root, memory, by):
    first, second = memory.record(
        [user("Dr Zorblat is my doctor"), assistant("Noted."), *chat("b")], thread="t"
    )
    memory.remember("Has a doctor", source=first), memory.remember("Asked b", source=second)
    _, turn = TurnManager("ann", root).create_turn("More?")
    turn.write_section_2(gathered := memory.gather("doctor b"))
    assert turn.read(2) == gathered and {first, second} == {t.path for t in gathered.relevant_turns}
    vault = Vault(root)
    vault.create_note("Mine", f"[[{first}|one]] [[{second}|two]] [b]({second.replace(' ', '%20')})")
    assert vault.search("zorblat") and is_clean(root)
    result = memory.forget(**{by: "zorblat" if by == "text" else first})
    assert (
        traces(root) == [] and result.passages == (first,) and result.kept == () and is_clean(root)
    )
    (thread,) = memory.threads()
    assert (thread.title, thread.exchanges) == ("Question b?", 1) and thread.path in result.changed
    assert {each.source for each in vault.backlinks(thread.path + second[second.index("#") :])} == {
        "Mine.md",
        "users/ann/facts.md",
        "users/ann/turns/turn_000001/context.md",
    }
    memory.forget(turn=second)
    assert notes(root) == [] and is_clean(root)


def test_text_in_only_a_title_a_thread_or_a_prompt_costs_no_exchange(root, memory):
    memory.record([system("Call Zorblat"), *chat("a")], thread="zorblat-trip", title="See Zorblat")
    memory.forget("zorblat")
    assert traces(root) == [] and memory.messages("zorblat-trip") == chat("a") and is_clean(root)
    for label in ("user", "assistant", "exchange", "conversation", "2031", "ann", "forget"):
        assert memory.forget(label, dry_run=True)[:4] == ((), (), (), ()), label


@pytest.mark.parametrize("gone", ["a", "b", "c", "thread"])
@pytest.mark.parametrize("ids", [False, True])
def test_what_was_forgotten_stays_so_when_it_is_sent_again(root, memory, tmp_path, gone, ids):
    memory.record(chat(*"abc", ids=ids), thread="t")
    memory.forget(**{"thread": "t"} if gone == "thread" else {"text": f"Question {gone}"})
    commit_all(root)
    git(tmp_path, "clone", "-q", root, "clone")
    clone = Memory("ann", tmp_path / "clone")
    clone.record(chat(*"abcd", ids=ids), thread="t")
    assert clone.messages("t") == chat(*("d" if gone == "thread" else "abcd".replace(gone, "")))
    (ledger,) = (root / "users/ann/forgotten").iterdir()
    assert not re.search(r"Question|[ua]\d+-", ledger.read_text())


def test_new_words_after_a_forget_are_recorded(memory):
    memory.record(chat("a"), thread="t")
    memory.forget(thread="t")
    memory.record(chat("b"), thread="t")
    assert memory.messages("t") == chat("b")
    with pytest.raises(NotFoundError, match="no thread"):
        memory.forget(thread="u")


def test_two_clones_that_record_merge_with_no_conflict(root, memory, clock, tmp_path):
    memory.record(chat("a"), thread="t")
    commit_all(root)
    git(tmp_path, "clone", "-q", root, "clone")
    other = Memory("ann", tmp_path / "clone", clock)
    for who, name in ((other, "b"), (memory, "c"), (other, "d")):
        clock.advance(minutes=5)
        (
            who.record(chat(name), thread="t"),
            who.record(chat("same"), thread=f"new {name}", title="Same"),
        )
    commit_all(root), commit_all(other.vault_root)
    git(other.vault_root, "pull", "-q", "--no-rebase", "--no-edit")
    assert (
        other.messages("t") == chat(*"abcd")
        and len(other.threads()) == 4
        and is_clean(other.vault_root)
    )


def test_the_commands(root, memory, clock):
    def command(*arguments, **options):
        return run_json("memory", *arguments, "--user", "ann", cwd=root, **options)

    clock.advance(days=-9000)
    first, _ = memory.record(chat("a", "b"), thread="t", at=clock() - timedelta(1))
    assert [(t["thread"], t["exchanges"]) for t in command("threads")] == [("t", 2)]
    assert command("messages", "t", "--last", "1") == chat("b")
    assert (
        "assistant: Answer a." in run("memory", "messages", "t", "--user", "ann", cwd=root).stdout
    )
    assert command("forget", "--turn", first, "--yes")["passages"] == [first]
    assert command("forget", "--thread", "t", "--yes")["removed"]
    assert not any("conversations" in path for path in read_files(root))
