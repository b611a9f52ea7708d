import json
import re

import pytest

from tests.support import git, read_files, run, run_json, write_files
from tests.sync.machines import FACTS, Machine, cloned, copied, turn_path
from vault_tools import Scope, Vault, VaultError
from vault_tools.models import SynthesisResult

MARKS = (
    ".sync-conflict-20310509-130000-ABCDEF7",
    " (Ann's conflicted copy 2031-05-09)",
    " (conflicted copy 2031-05-09 130000)",
    " (Conflicted copy laptop 203105091300)",
)
WAYS = ("merge", "diff3", "rebase", "stash", "committed", *MARKS)


def second(a, way):
    return copied(a) if way in MARKS else cloned(a)


def bring(b, a, way, began):
    """Leave `b` with the conflicts that getting `a`'s work in that way gives."""
    if way in MARKS:
        mine, theirs = b.files(), a.files()
        for path in (p for p in {*began, *theirs} if theirs.get(p) != began.get(p)):
            if mine.get(path) not in (began.get(path), theirs.get(path), None):
                write_files(b.root, {re.sub(r"(?=\.\w+$)", way, path): mine[path]})
            if path in theirs:
                write_files(b.root, {path: theirs[path]})
            else:
                (b.root / path).unlink(missing_ok=True)
    elif way == "stash":
        git(b.root, "add", "-A")
        git(b.root, "stash")
        assert b.pull(a) and not b.git("stash", "pop")
    else:
        git(b.root, "config", "merge.conflictStyle", "diff3" if way == "diff3" else "merge")
        assert not b.pull(a, "--rebase" if way == "rebase" else "--no-rebase")
        if way == "committed":
            assert b.git("add", "-A") and b.git("commit", "-qm", "markers")


@pytest.mark.parametrize("way", WAYS)
def test_facts_of_both_sides_stay_and_the_later_supersedes(a, way, clock):
    b, began = second(a, way), a.files()
    porto = b.memory.remember("Lives in Porto", key="home")
    b.memory.remember("Likes tea")
    clock.advance(days=1)
    faro = a.memory.remember("Lives in Faro", key="Home")
    a.memory.remember("Has a dog")
    bring(b, a, way, began)
    before = b.files()
    assert "+- ~~Lives in Porto~~" in b.vault.resolve(dry_run=True).diff
    assert b.files() == before
    b.resolve()
    assert set(b.facts()) == {"Lives in Faro", "Likes tea", "Has a dog"}
    ends = re.findall(r"~~Lives in (\w+)~~.*(?:\n  .*)*?\n  - \*\*Until:\*\* (.*)", b.text(FACTS))
    assert ends == [("Lisbon", porto.at.isoformat()), ("Porto", faro.at.isoformat())]
    assert b.vault.resolve().changed == []
    b.vault.undo()
    assert b.files() == before


@pytest.mark.parametrize("way", WAYS)
def test_this_sides_turn_gets_a_new_number_and_its_links_follow(a, way, clock):
    b, began = second(a, way), a.files()
    for machine, name in ((a, "A"), (b, "B")):
        research = turn_path(1, "research.md")
        path = machine.turn(f"Asked on {name}", cites=[research], learns=f"Learnt on {name}.")
        machine.memory.remember(f"Known on {name}", source=path)
    pages = b.turns.get_turn(2).pages
    page = pages.create_cache("https://example.com/b", "Page of B")
    pages.save_page_content(page, "turn_number: 2")
    b.turns.get_turn(2).write_section_5(
        SynthesisResult(response_preview="R", citations=[str(page)])
    )
    bring(b, a, way, began)
    before = b.files()
    assert b.resolve().moved == {"users/ann/turns/turn_000002": "users/ann/turns/turn_000003"}
    assert b.queries() == {1: "Which kiln?", 2: "Asked on A", 3: "Asked on B"}
    for number, name in ((2, "A"), (3, "B")):
        assert b.facts()[f"Known on {name}"].source == turn_path(number)
        assert f"Learnt on {name}" in b.text(turn_path(number, "research.md"))
        assert f"Learnt on {name}" in b.text(turn_path(number, "research.json"))
        assert json.loads(b.text(turn_path(number, "metadata.json")))["turn_number"] == number
    after = b.files()
    moved = b"".join(data for path, data in after.items() if "turn_000003" in path).decode()
    assert "Page of B" in moved and not re.search(
        r"turn_000002|(?i:turn)(?:\W+|_number\": )2\b", moved
    )
    assert moved.count("turn_number: 2") == 1  # The page's own text.
    # Both sides added the same line there, so only git's commits tell that there were two.
    if way not in (*MARKS, "committed"):
        cited_by = json.loads(b.text(turn_path(1, "research.json")))["linked_from"]
        assert cited_by == [turn_path(1), turn_path(2), turn_path(3)]
        assert turn_path(3)[:-3] in b.text(turn_path(1, "research.md"))
    assert b.vault.resolve().changed == []
    b.vault.undo()
    assert b.files() == before


def test_three_machines_that_each_made_turn_2(a):
    path = a.turn("Asked on A")
    for name, mark in zip("BC", MARKS, strict=False):
        write_files(a.root, {f"{path[:-3]}{mark}.md": a.text(path).replace("on A", f"on {name}")})
    a.resolve()
    assert sorted(a.queries().values()) == [*(f"Asked on {name}" for name in "ABC"), "Which kiln?"]


def test_links_follow_in_files_that_git_merged_and_edits_since_survive(a):
    write_files(a.root, {"Plan.md": "# Plan\n\nOne\n\nTwo\n\nThree\n"})
    b = cloned(a)
    for machine, word in ((a, "One"), (b, "Three")):
        machine.edit("Plan.md", word, f"{word} [[{machine.turn(f'Turn of {word}')}]]")
    b.turn("A further one", gather="Three", learns="Only this side has research.")
    assert not b.pull(a)
    b.edit("Plan.md", "Two", "Typed since")
    index = (b.root / ".git/index").read_bytes()
    assert b.resolve().next_steps == ["git add -A && git commit"]
    assert b.text("Plan.md").endswith(
        f"2/context.md]]\n\nTyped since\n\nThree [[{turn_path(4)}]]\n"
    )
    assert "turn_000002" not in b.text(turn_path(3)) and "\n| 4 | " in b.text(turn_path(3))
    assert (b.root / ".git/index").read_bytes() == index


def test_a_rebase_of_several_commits_keeps_their_citations_or_is_refused(a):
    b = cloned(a)
    a.turn("Of A")
    first = b.turn("First of B")
    assert b.git("add", "-A") and b.git("commit", "-qm", "one")
    b.turn("Second of B", cites=[first])
    assert not b.pull(a, "--rebase")
    for is_last in (False, True):
        b.resolve()
        assert b.git("add", "-A") and b.git("rebase", "--continue") == is_last
    assert b.queries() == {1: "Which kiln?", 2: "Of A", 3: "First of B", 4: "Second of B"}
    assert "turn_000003" in b.text(turn_path(4)) and "turn_000002" not in b.text(turn_path(4))

    assert a.pull(b)
    a.turn("Fifth of A")
    fifth = b.turn("Fifth of B")
    assert b.git("add", "-A") and b.git("commit", "-qm", "five")
    b.memory.remember("Asked a fifth", source=fifth)
    assert not b.pull(a, "--rebase")
    with pytest.raises(VaultError, match="git pull --no-rebase"):
        b.vault.resolve()


@pytest.mark.parametrize("way", ["merge", "rebase", MARKS[0]])
def test_old_fact_ids_that_collide_are_parted(a, way):
    b, began = second(a, way), a.files()
    for machine, text in ((a, "Has a dog"), (b, "Has a cat")):
        write_files(machine.root, {FACTS: f"{machine.text(FACTS)}- {text} ^fact-002\n"})
    write_files(b.root, {"Cat.md": "[[facts#^fact-002]]\n"})
    bring(b, a, way, began)
    result = b.resolve()
    assert b.facts()["Has a dog"].address == f"{FACTS}#^fact-002"
    cat = b.facts()["Has a cat"].address.partition("#")[2]
    if way in MARKS:  # Nothing tells whose a note is that did not conflict.
        assert "Cat.md" in result.next_steps[0] and cat in result.next_steps[0]
    else:
        assert b.text("Cat.md") == f"[[facts#{cat}]]\n"


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize("way", ["merge", "rebase", "committed", MARKS[0]])
@pytest.mark.parametrize("change", ["first", "last", "thread", "everything", "rename", "edit"])
def test_a_conversation_changed_on_one_side_and_appended_to_on_the_other(a, change, way, swap):
    if change == "everything" and way not in ("merge", "rebase"):
        pytest.skip("it leaves no list, so only git's commits tell of it")
    said = ["Zorblat is my doctor", "Which glaze?", "Quux is my cat"]
    (path,) = {a.say(each).partition("#")[0] for each in said}
    b, began = second(a, way), a.files()
    new = a.say("Which clay?")
    if change == "rename":
        b.vault.move(path, "users/ann/Pots.md")
        b.edit("users/ann/Pots.md", "exchanges: 3", "exchanges: 3\ntags: [pots]")
    elif change == "edit":
        b.edit(path, "> Which glaze?", "> Which green glaze?")
        write_files(b.root, {path: b.text(path) + "\nMy remark.\n"})
        said[1] = "Which green glaze?"
    else:
        what = {"first": {"text": "zorblat"}, "last": {"text": "quux"}, "thread": {"thread": "t"}}
        b.memory.forget(**what.get(change, {"everything": True}))
        said = {"first": said[1:], "last": said[:2]}.get(change, [])
    one, other = (a, b) if swap else (b, a)
    bring(one, other, way, began)
    one.resolve()
    assert one.resolve().changed == []
    assert one.questions() == [*said, "Which clay?"]
    notes = [
        text
        for text in read_files(one.root / "users").values()
        if b"Which glaze" in text or new[-9:].encode() in text
    ]
    assert len(notes) == 1
    for word in {"zorblat", "quux"} - {each.split()[0].lower() for each in said}:
        assert one.traces(word) == []
    assert change != "edit" or "My remark." in one.text(path)
    assert change != "rename" or "Which clay?" in one.text("users/ann/Pots.md")


@pytest.mark.parametrize("way", ["merge", "rebase", "stash", MARKS[0]])
def test_a_forgotten_turn_or_fact_that_the_other_side_changed_stays_gone(a, way):
    a.turns.create_turn("About Zorblat")
    a.memory.remember("Sees Zorblat", key="doctor")
    b, began = second(a, way), a.files()
    b.turns.get_turn(2).research.create("About Zorblat", "ann", 2, "health", "recall")
    b.turns.finalize_turn(2, topic="health")
    b.memory.remember("Sees Moss", key="doctor", source=turn_path(2))
    a.memory.forget("zorblat")
    bring(b, a, way, began)
    b.resolve()
    assert b.traces("zorblat") == [] and b.queries() == {1: "Which kiln?"}
    assert set(b.facts()) == {"Lives in Lisbon", "Sees Moss"}


def test_a_title_that_one_side_took_from_what_the_other_forgot(a):
    for each in ("Zorblat is my doctor", "Quux is my cat", "Which glaze?"):
        a.say(each)
    b = cloned(a)
    a.memory.forget("zorblat")
    b.memory.forget("quux")
    assert not b.pull(a)
    b.resolve()
    assert b.questions() == ["Which glaze?"] and b.traces("quux") == b.traces("zorblat") == []


@pytest.mark.parametrize("way", ["merge", MARKS[1]])
def test_the_command_lists_what_it_leaves_alone(a, way):
    write_files(a.root, {"Plan.md": "A plan\n"})
    a.turns.create_turn("Unanswered")
    b, began = second(a, way), a.files()
    for machine, name in ((a, "A"), (b, "B")):
        write_files(machine.root, {"Plan.md": f"The plan of {name}\n"})
        machine.turns.get_turn(2).write_section_5(SynthesisResult(response_preview=name))
        machine.memory.remember(f"Known on {name}")
    bring(b, a, way, began)
    assert any("vault-tools resolve" in (each.hint or "") for each in b.vault.check().findings)
    before = b.files()
    assert run("resolve", "--dry-run", "--vault", b.root, code=1).stdout.startswith("--- a/users")
    said = run("resolve", "--vault", b.root, code=1).stdout
    assert "Left alone" in said and "both sides wrote" in said and "Plan" in said
    assert len(b.facts()) == 3
    assert {p for p, data in before.items() if b.files().get(p) != data} <= {
        path for path in before if "facts" in path
    }
    assert len(run_json("resolve", "--vault", b.root, code=1)["unresolved"]) == 2
    assert run("resolve", "--vault", a.root).stdout == "Nothing to merge\n"
    with pytest.raises(VaultError, match="no scope"):
        Vault(b.root, scope=Scope(user="ann")).resolve()


def test_a_vault_below_the_top_of_a_repository_with_crlf(a, tmp_path, clock):
    top = Machine(tmp_path / "top", clock)
    top.root.mkdir()
    a.root.rename(top.root / "notes")
    write_files(top.root, {".gitattributes": "* text eol=crlf\n"})
    clone = cloned(top)
    one, two = (Machine(each.root / "notes", clock) for each in (top, clone))
    for machine, name in ((one, "A"), (two, "B")):
        machine.memory.remember(f"Known on {name}", source=machine.turn(f"Asked on {name}"))
    assert not clone.pull(top)
    two.resolve()
    assert two.facts()["Known on B"].source == turn_path(3) and two.queries()[3] == "Asked on B"
    assert b"\n" not in (two.root / FACTS).read_bytes().replace(b"\r\n", b"")
