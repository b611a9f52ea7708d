import random
import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from vault_tools import Asker, Memory, NotFoundError, Vault, VaultError
from vault_tools.features.memory import fact_note
from vault_tools.markdown.scanner import parse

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


@pytest.mark.parametrize("slip", [("**Key", "**Kye"), ("- Lives", "Lives"), ("- Lives", "\nLives")])
def test_a_slip_stops_only_the_remember_that_it_concerns(root, memory, slip):
    memory.remember("Likes tea"), memory.remember("Lives in Porto", key="home")
    retype(root, *slip)
    with pytest.raises(VaultError, match="cannot be read"):
        memory.remember("Lives in Braga", key="home")
    assert memory.remember("Has a cat", key="pet").ended == []


def held(memory, as_of):
    return [fact.text for fact in memory.facts(as_of=as_of)]


def findings(root):
    return Vault(root).check().findings


def test_a_fact_that_is_dated_back_takes_its_place_in_the_history(root, memory):
    lisbon = memory.remember("Lisbon", key="home", at="2030-02-01")
    porto = memory.remember("Porto", key="home", at="2030-06-01")
    berlin = memory.remember("Berlin", key="home", at="2024")
    assert (porto.ended, berlin.ended, berlin.until) == ([lisbon], [], lisbon.at)
    assert memory.remember("Faro", key="home", at="2030-04").ended == [lisbon]
    times = "2023", "2025", "2030-03-15", "2030-05", None
    assert [held(memory, time) for time in times] == [
        [], ["Berlin"], ["Lisbon"], ["Faro"], ["Porto"]
    ]  # fmt: skip
    before = (root / FACTS).read_bytes()
    assert memory.remember("Berlin", key="home", at="2024") == berlin
    assert (root / FACTS).read_bytes() == before and findings(root) == []
    with pytest.raises(VaultError, match="lies ahead"):
        memory.remember("Mars", key="home", at="2099-01-01")


@pytest.mark.parametrize("seed", range(4))
def test_facts_in_any_order_of_time_equal_a_plain_model(root, seed):
    rng, first, told = random.Random(seed), datetime(2030, 1, 1, tzinfo=UTC), []
    memory = Memory("ann", root, lambda: first + timedelta(days=21))
    for number in range(30):
        key, day = rng.choice(["home", "job", None]), rng.randrange(22)
        text = f"{key} {rng.choice('abc') if key else number}"
        days = rng.choice([None, None, 1, 6])
        memory.remember(text, key, ttl=days and f"{days}d", at=first + timedelta(days=day))
        told.append((day, number, key or text, text, day + (days or 999)))
    for day in range(-1, 30):
        latest = {key: (text, end) for start, _, key, text, end in sorted(told) if start <= day}
        expected = sorted(text for text, end in latest.values() if day < end)
        assert sorted(held(memory, first + timedelta(days=day))) == expected, day
        assert day != 21 or sorted(texts(memory)) == expected
    assert findings(root) == []


def test_a_fact_replaces_one_without_a_key_and_none_is_guessed_to(root, memory):
    stripe = memory.remember("The user works at Stripe", at="2029")
    memory.remember("The user likes tea")
    google = memory.remember("The user is working at Google")
    assert (google.ended, google.similar, len(texts(memory))) == ([], [stripe], 3)
    again = memory.remember("The user is working at Google", replaces=stripe.address)
    assert (again, again.ended, again.similar) == (google, [stripe], [])
    assert memory.remember("Likes coffee", replaces="the user likes tea.").ended[0].text
    assert texts(memory) == [google.text, "Likes coffee"] and held(memory, "2030") == [stripe.text]
    with pytest.raises(NotFoundError):
        memory.remember("Is retired", replaces=stripe)
    assert len(texts(memory)) == 2 and findings(root) == []


def test_a_repeat_is_one_fact_with_the_new_expiry_or_key(root, memory):
    memory.remember("Works at Google", key="job")
    first = memory.remember("Works at Stripe")
    assert memory.remember("works at  stripe.") == first
    for ttl in ("1d", "2w"):
        last = memory.remember("Works at Stripe", ttl=ttl)
    assert memory.facts()[1:] == [last] and last.expires_at - first.at >= timedelta(weeks=2)
    keyed = memory.remember("Works at Stripe", key="job", source="her CV")
    assert memory.facts() == [keyed] == [first._replace(key="job", source="her CV")]
    assert [fact.text for fact in keyed.ended] == ["Works at Google"]
    assert (root / FACTS).read_text("utf-8").count("Stripe") == 1 and findings(root) == []


def test_longer_times_to_live(memory):
    for ttl, days in {"6mo": 180, "2w": 14, "1y": 365, "3 Months": 90, "1440m": 1}.items():
        fact = memory.remember(ttl, ttl=ttl)
        assert fact.expires_at - fact.at == timedelta(days=days)
    for ttl, cause in {"6M": "ambiguous", "5ms": "not a duration", "0w": "not a"}.items():
        with pytest.raises(VaultError, match=cause):
            memory.remember("x", ttl=ttl)


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("- Allergies\n  - penicillin\n  - nuts\n", "Allergies: penicillin, nuts"),
        ("1. Allergies:\n\t- nuts\n\t\t- **Severity:** high\n", "Allergies: nuts (Severity: high)"),
        ("-\xa0Plays chess\n\xa0\xa0-\xa0**Key:** game\n", "Plays chess"),
        ("– Plays chess\n", "Plays chess"),
        ("- Is a member\n  - **Until:** 2099-06-01\n", "Is a member"),
    ],
)
def test_a_typed_fact_is_read_as_meant_and_can_be_ended(root, memory, typed, text):
    memory.remember("Likes tea")
    (root / FACTS).write_bytes((root / FACTS).read_bytes() + typed.encode())
    memory.remember("Has a cat")
    assert texts(memory) == ["Likes tea", text, "Has a cat"] and findings(root) == []
    assert memory.recall(text)[0].text == text
    assert (text in held(memory, "2099-06-02")) == ("Until" not in typed)
    memory.retract(text)
    assert texts(memory) == ["Likes tea", "Has a cat"] and findings(root) == []


def test_a_strike_that_is_removed_without_its_until_is_reported(root, memory):
    memory.retract(memory.remember("Likes tea"))
    retype(root, "~~", "")
    assert [(f.rule, f.line) for f in findings(root)] == [("unstruck-fact", 8)]


def test_a_fact_that_is_struck_before_its_typed_end_is_ended(root, memory):
    memory.remember("Is a member")
    retype(root, "Is a member", "~~Is a member~~")
    retype(root, "  - **Since", "  - **Until:** 2999-06-01\n  - **Since")
    assert memory.facts() == memory.recall("member") == []


def test_a_stale_save_is_reported_with_the_changes_that_have_the_facts(root, memory):
    memory.remember("Likes tea"), memory.remember("Plays chess")
    stale = (root / FACTS).read_text("utf-8")
    memory.remember("Has a cat"), memory.remember("Has a dog")
    dog, cat = (change.id for change in Vault(root).history(2))
    (root / FACTS).write_text(stale.replace("tea", "green tea"), "utf-8")
    for _ in range(2):
        found = findings(root)
        assert {f.rule for f in found} == {"lost-fact"} and len(found) == 2
        assert all(change in str(found) for change in (cat, dog))
        memory.remember("Rides a bike")
    entry = next(f.hint for f in found if cat in f.message).split()[3].rstrip(";")
    assert b"Has a cat" in (root / entry).read_bytes()
    memory.remember("Has a cat")
    assert len(findings(root)) == 1
    memory.forget("Has a dog")
    assert findings(root) == []


def test_other_ways_for_a_fact_to_go_are_no_stale_save(root, memory):
    vault = Vault(root)
    facts = [memory.remember(text) for text in ("Tea", "Chess", "Cat", "Dog", "Bike")]
    items = [f"- {x.text} {x.address[-15:]}\n  - **Since:** {x.at.isoformat()}\n" for x in facts]
    vault.undo(vault.history(1)[0].id)
    vault.replace_text(FACTS, items[3], "")
    retype(root, items[0], "")
    assert findings(root) == []
    memory.forget("Cat")
    assert findings(root) == [] and texts(memory) == ["Chess"]


def test_an_exchange_is_cited_by_a_short_link(root, memory):
    (said,) = memory.record([{"role": "user", "content": "My phone (work) is 555 0100"}])
    fact = memory.remember("Has a work phone", source=said)
    assert f"[[{said}|exchange]]" in (root / FACTS).read_text("utf-8")
    wrong = memory.remember("Has a desk", source=said + "x")
    assert memory.facts() == [fact, wrong] and fact.source == said and findings(root) == []
    assert [hit.address for hit in memory.recall(thread=memory.threads()[0].thread)] == [said]


def test_the_fast_path_reads_what_the_parser_reads(root, memory, monkeypatch):
    for town in ("Faro", "1. Braga", "Porto: **old** town"):
        memory.remember(town, key="home", source="a | b", ttl="1y"), memory.remember(f"In {town}")
    rng, written = random.Random(1), (root / FACTS).read_text("utf-8")
    pieces = ["\n", "\n\n", " ", "- ", "~~", "%%", "x", "\n  - y", "\n- z\n", "\t", "<!--", "```"]
    edited = []
    for _ in range(250):
        text = written
        for _ in range(2):
            at = rng.choice([found.start() for found in re.finditer(r"(?m)^|$| ", text)][8:])
            text = text[:at] + rng.choice(pieces) + text[at + rng.randrange(2) :]
        edited.append(text.replace("\n", rng.choice(["\n", "\r\n"])))

    def read(text):
        listed, problems = fact_note.listing(FACTS, text, parse(text))
        return bool(problems) or [(x.span, x.stated, x.until, x.is_ended) for x in listed]

    fast = [*map(read, edited)]
    monkeypatch.setattr(fact_note, "_AS_WRITTEN", re.compile("(?!)"))
    fact_note._listing.cache_clear()
    for text, expected in zip(edited, fast, strict=True):
        assert read(text) == expected, text


def typed(root, items, newline="\n"):
    (root / FACTS).parent.mkdir(parents=True, exist_ok=True)
    (root / FACTS).write_text(f"---\ndoc_type: facts\n---\n{items}\n", "utf-8", newline=newline)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("item", "text"),
    [
        (" - Likes tea", "Likes tea"),
        ("-   Likes tea", "Likes tea"),
        ("•\tLikes tea", "Likes tea"),
        ("1. 1 cat", "1 cat"),
        ("- Likes tea\nand jam", "Likes tea\nand jam"),
        ("- Likes tea\n  and jam", "Likes tea\nand jam"),
        ("- Likes %%which tea?%% tea", "Likes tea"),
        ("- Allergies\n\n  penicillin", "Allergies: penicillin"),
        ("- Allergic to nuts ^fact-007 and cats\n  - **Key:** food", "Allergic to nuts: and cats"),
    ],
)
def test_a_typed_fact_is_read_whole_and_ends_cleanly(root, memory, item, text, newline):
    typed(root, item, newline)
    assert texts(memory) == [text]
    memory.retract(text)
    memory.remember("Has a bike")
    assert texts(memory) == ["Has a bike"] and Vault(root).check().findings == []


@pytest.mark.parametrize(
    ("spelt", "day"),
    [
        *((x, "2019-06-03") for x in ("3 June 2019", "Jun 3rd, 2019")),
        *((x, "2019-06-01") for x in ("June 2019", "2019-06")),
        ("23.06.2019", "2019-06-23"),
        ("2019", "2019-01-01"),
        *((x, None) for x in ("03/06/2019", "3 June", "31 June 2019", "2019 June 3", "2019-00")),
    ],
)
def test_a_typed_date_is_read_unless_it_is_ambiguous(root, memory, spelt, day):
    typed(root, f"- Likes tea\n  - Since: {spelt}")
    if day:
        assert str(memory.facts()[0].at.date()) == day
    else:
        with pytest.raises(VaultError, match="is no time"):
            memory.facts()


def test_an_end_needs_its_day(root, memory):
    typed(root, "- Is on leave\n  - Until: 3 June 2099")
    assert str(memory.facts()[0].until.date()) == "2099-06-03"
    typed(root, "- Is on leave\n  - Until: June 2099")
    with pytest.raises(VaultError, match="is no time"):
        memory.facts()


def test_a_curly_apostrophe_makes_no_other_fact(root, memory):
    typed(root, "- Doesn’t eat meat")
    memory.remember("Doesn't eat meat")
    assert len(memory.retract("doesn't eat meat")) == 1 and texts(memory) == []


def test_retracting_by_the_notes_path_says_to_give_the_text(root, memory):
    typed(root, "- Likes tea")
    with pytest.raises(NotFoundError, match="give its text"):
        memory.retract(memory.facts()[0].address)


def test_small_words_of_the_users_language_make_no_facts_similar(root):
    memory = Memory("ann", root, language="de")
    memory.remember("Der Hund ist alt")
    assert memory.remember("Der Chef ist nett").similar == []
    assert [x.text for x in memory.remember("Hat zwei Hunde").similar] == ["Der Hund ist alt"]
