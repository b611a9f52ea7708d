import shutil
from datetime import timedelta

import pytest

from vault_tools import Asker, Memory, NotFoundError, Vault, VaultError

FACTS = "users/ann/facts.md"


@pytest.fixture
def memory(root, clock):
    return Memory("ann", root, clock)


def texts(memory):
    return [fact.text for fact in memory.facts()]


def test_a_key_supersedes_and_the_old_citation_resolves(root, memory):
    old = memory.remember("Lives in Lisbon", key="home")
    Vault(root).create_note("Cites", f"[[{old.address}]]\n")
    new = memory.remember("Lives in Porto", key="Home", source="Cites.md")
    assert memory.facts() == [new]
    assert f"- ~~Lives in Lisbon~~ {old.address[-15:]}\n" in (
        text := (root / FACTS).read_text("utf-8")
    )
    assert "**Until:**" in text and "[[Cites.md]]" in text
    assert Vault(root).check().findings == []


def test_two_copies_give_different_ids_and_leave_the_head_alone(root, memory):
    memory.remember("Likes tea")
    before, added = (root / FACTS).read_bytes(), set()
    for _ in range(2):
        shutil.rmtree(root / ".vault-tools")
        (root / FACTS).write_bytes(before)
        added.add(memory.remember("Has a cat").address)
        assert (root / FACTS).read_bytes().startswith(before)
    assert len(added) == 2


def test_a_fact_in_a_comment_is_neither_current_nor_changed(root, memory):
    memory.remember("Likes tea")
    hidden = "\n%%\n- Lives in Faro\n  - **Key:** home\n%%\n"
    (root / FACTS).write_bytes((root / FACTS).read_bytes() + hidden.encode())
    for town in ("Lisbon", "Braga", "Porto"):
        memory.remember(town, key="home")
    assert texts(memory) == ["Likes tea", "Porto"] and hidden in (root / FACTS).read_text("utf-8")


def test_an_id_that_differs_only_in_case_is_refused(root, memory):
    memory.remember("Likes tea")
    with pytest.raises(VaultError, match="only in case"):
        Memory("Ann", root).remember("Likes coffee")


def test_the_same_fact_again_is_not_added(memory):
    assert memory.remember("Likes tea") == memory.remember("Likes tea")
    assert texts(memory) == ["Likes tea"]


@pytest.mark.parametrize("text", ["#tag [[x]] ^id", "two\nlines", "~~no~~", "**Key:** x", "a~"])
def test_text_stays_text(root, memory, text):
    assert memory.facts() == []
    fact = memory.remember(text, key=text, source=text)
    assert memory.facts() == [fact] == memory.retract(text)
    assert memory.facts() == Vault(root).check().findings == []


@pytest.mark.parametrize("ttl", [timedelta(hours=2), "2h", 2])
def test_a_fact_expires(root, memory, clock, ttl):
    memory.remember("Is travelling", ttl=ttl)
    for hours, expected in ((1, ["Is travelling"]), (2, [])):
        moment = clock() + timedelta(hours=hours)
        assert texts(Memory("ann", root, lambda moment=moment: moment)) == expected


def test_retract_by_key_address_or_fact(memory):
    facts = [memory.remember(text, key=text.lower()) for text in "ABCD"]
    for name in ("a", facts[1].address, facts[2]):
        memory.retract(name)
    assert texts(memory) == ["D"]
    with pytest.raises(NotFoundError, match="no current fact"):
        memory.retract("a")


def test_a_note_that_a_person_made_keeps_its_text(make_vault, memory):
    own = b"# Mine\r\n\r\n- buy milk\r\n"
    root = make_vault({"users/ann/Facts.md": own})
    memory.remember("Lives in Lisbon", key="home")
    memory.remember("Lives in Porto", key="home")
    data = (root / "users/ann/Facts.md").read_bytes()
    assert data.startswith(own) and b"\n" not in data.replace(b"\r\n", b"")
    assert texts(memory) == ["Lives in Porto"]


def test_hand_edits_count(root, memory):
    memory.remember("Likes tea")
    memory.remember("Has a cat")
    note = root / FACTS
    text = (
        note.read_text("utf-8").replace("Likes tea", "~~Likes tea~~").replace("a cat", "two cats")
    )
    note.write_text(text + "* Lives in Faro\n\t* **key**: home\n- Plays chess", "utf-8")
    assert texts(memory) == ["Has two cats", "Lives in Faro", "Plays chess"]
    memory.remember("Lives in Porto", key="home")
    memory.retract(memory.facts()[1])
    assert texts(memory) == ["Has two cats", "Lives in Porto"]


@pytest.mark.parametrize("call", [{"text": " "}, {"text": 3}, {"text": "x", "ttl": -1}])
def test_bad_facts_are_refused(memory, call):
    with pytest.raises(VaultError):
        memory.remember(**call)


def retype(root, old, new):
    text = (root / FACTS).read_text("utf-8")
    assert old in text
    (root / FACTS).write_text(text.replace(old, new), "utf-8")


def test_a_new_facts_note_captures_no_link(make_vault, memory):
    root = make_vault({"Science/facts.md": "x\n", "users/ann/Plan.md": "[[facts]]\n"})
    memory.remember("Likes tea")
    assert (root / "users/ann/Plan.md").read_text("utf-8") == "[[Science/facts]]\n"


def test_details_count_without_their_bold(root, memory):
    memory.remember("Lives in Lisbon", key="home", ttl="2h")
    before = memory.facts()
    retype(root, "**", "")
    retype(root, "\n  - Expires", " (or so)\n  - Expires")
    assert memory.facts() == before
    memory.remember("Lives in Porto", key="home")
    assert texts(memory) == ["Lives in Porto"] and Vault(root).check().findings == []


def test_a_struck_fact_with_a_remark_is_ended(root, memory):
    memory.remember("Likes tea")
    retype(root, "Likes tea", "~~Likes tea~~ (gave it up)")
    assert memory.facts() == []
    assert not Asker(root, user="ann").ask("Likes tea?").citations


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("**Key:**", "**Kye:**", 11),
        ("**Expires:**", "**Expries:**", 13),
        ("**Expires:** ", "**Expires:** soon after ", 13),
        ("- Lives", "Lives", 10),
        ("- Lives", "\nLives", 11),
        ("  - **Expires", "- **Expires", 13),
        ("- Lives", "\n```\n- Lives", 11),
        ("- Lives", "- Lives in Faro ^fact-002\n- Lives", 11),
    ],
)
def test_what_is_not_understood_is_reported_with_its_line(root, memory, caplog, old, new, line):
    memory.remember("Likes tea")
    porto = memory.remember("Lives in Porto", key="home", ttl="2h")
    retype(root, porto.address[-15:], "^fact-002")
    retype(root, old, new)
    for read in (memory.facts, lambda: memory.retract("fact-002")):
        with pytest.raises(VaultError, match=f"facts.md:{line}:"):
            read()
    assert [(f.severity, f.line) for f in Vault(root).check().findings] == [("error", line)]
    assert [hit.text for hit in memory.recall("tea Porto Faro")] == ["Likes tea"]
    assert f"facts.md:{line}:" in caplog.text


@pytest.mark.parametrize(
    "added",
    [
        "- Lives in Faro ^fact-002\n- Lives in Braga ^fact-002\n",
        "<<<<<<< HEAD\n- Lives in Faro\n=======\n- Lives in Braga\n>>>>>>> theirs\n",
    ],
)
def test_ask_picks_no_side_of_a_merge(root, memory, added):
    memory.remember("Likes tea")
    (root / FACTS).write_text((root / FACTS).read_text("utf-8") + added, "utf-8")
    assert not Asker(root, user="ann").ask("Lives in Braga?").citations
    assert "Faro" not in Asker(root, user="ann").ask("Likes tea?").answer
