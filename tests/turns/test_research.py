"""Research documents, and finding and citing them from later turns."""

import json
from datetime import datetime, timedelta, timezone, tzinfo
from unittest import mock

import pytest

from tests.turns.records import iteration
from vault_tools import LinkFormatter, ResearchManager, TurnManager, Vault, VaultError, models as m


@pytest.fixture
def research(context, clock):
    manager = ResearchManager(context.turn_dir, clock=clock)
    manager.create("Which kiln?", "alice", 1, "commerce.kiln", "commerce")
    return manager


def exported(research):
    return json.loads((research.turn_dir / "research.json").read_bytes())


def test_the_look_of_a_research_document(root, research, clock):
    finding = {"name": "Mini", "price": "$29", "url": "https://example.org/m", "watts": 900}
    assert research.add_findings([finding]) == "listings-001"
    clock.advance(hours=1)
    assert research.append_time_sensitive("On sale") == "fact-001"
    assert research.append_evergreen("Kilns get hot") == "fact-002"
    research.set_quality(0.5)
    research.set_quality(0.0)
    text = research.research_path.read_text(encoding="utf-8")
    assert "quality: 0.0\n" in text and "expires_at: 2031-05-09T18:00:00+02:00\n" in text
    assert text.endswith(
        "- **Quality:** 0.00\n\n"
        "## Evergreen Knowledge\n*Facts that don't expire:*\n\n- Kilns get hot ^fact-002\n\n"
        "## Time-Sensitive Data\n*Each addition shows when it expires:*\n\n"
        "- On sale ^fact-001\n  - **Expires:** 2031-05-09T19:00:00+02:00\n\n"
        "### Current Listings\n\n**Expires:** 2031-05-09T18:00:00+02:00\n\n"
        "| Product | Price | Vendor | URL | watts |\n|---------|-------|--------|-----|-------|\n"
        "| Mini | $29 |  | [link](https://example.org/m) | `900` |\n\n^listings-001\n\n"
        "## Linked From\n"
        "- [turn_000001](./context.md) | [[users/alice/turns/turn_000001/context|turn_000001]]\n"
    )
    export = exported(research)
    assert (export["quality"], export["expires_at"]) == (0.0, "2031-05-09T18:00:00+02:00")
    assert export["listings"][0]["findings"] == [finding]
    assert Vault(root).orphans() == [] and Vault(root).check().findings == []


class FallsBack(tzinfo):
    """Clocks go back an hour at 14:00 UTC."""

    def utcoffset(self, moment):
        return timedelta(hours=2 if moment.hour < 15 else 1)

    def dst(self, moment):
        return timedelta(0)

    def fromutc(self, moment):
        return moment + timedelta(hours=2 if moment.hour < 13 else 1)


def test_expiry_across_a_change_of_time_zone(research, clock):
    clock.now = datetime(2031, 5, 9, 12, tzinfo=FallsBack())
    research.append_evergreen("Always")
    research.append_time_sensitive("For now")
    assert exported(research)["expires_at"] == "2031-05-09T17:00:00+01:00"
    clock.now = datetime(2031, 5, 10, 0, 59, tzinfo=timezone(timedelta(hours=9)))
    assert not research.read().expired
    clock.advance(minutes=1)
    research.append_time_sensitive("Newer")
    read = research.read()
    assert read.expired and not read.evergreen[0].expired
    assert [fact.expired for fact in read.time_sensitive] == [True, False]


def test_the_time_to_live_is_configurable(make_vault, research, clock):
    make_vault({"vault-tools.toml": "[turns]\nresearch_ttl_hours = 24"})
    research.append_time_sensitive("a")
    ResearchManager(research.turn_dir, clock=clock, ttl_hours=0.5).append_time_sensitive("b")
    lifetimes = [fact.expires_at - clock() for fact in research.read().time_sensitive]
    assert lifetimes == [timedelta(hours=24), timedelta(minutes=30)]


def test_a_second_create_never_wipes_the_first(research):
    research.append_evergreen("Kept")
    research.create("Which kiln?", "alice", 1, "commerce.kiln", "commerce")
    with pytest.raises(VaultError, match="already exists"):
        research.create("Other", "alice", 1, "other", "commerce")
    assert research.read().evergreen[0].text == "Kept"


def test_a_removed_section_is_an_error(research, retype):
    retype(research.research_path, "## Evergreen Knowledge\n", "")
    with pytest.raises(VaultError, match='put "## Evergreen Knowledge" back'):
        research.append_evergreen("Lost?")
    research.append_time_sensitive("Other sections still take writes")


@pytest.mark.parametrize("place", ["topic: ", "**Topic:** "])
def test_a_person_may_correct_either_copy_of_a_label(research, retype, place):
    retype(research.research_path, place + "commerce.kiln", place + "pottery")
    assert research.read().topic == "pottery"
    research.append_evergreen("x")
    assert "commerce.kiln" not in research.research_path.read_text(encoding="utf-8")
    assert exported(research)["topic"] == "pottery"


def test_finding_and_citing_research(root, turns, research, clock):
    fact = research.append_time_sensitive("The Heron shelves are on sale")
    research.set_quality(0.85)
    clock.advance(minutes=5)
    (found,) = turns.find_research("Commerce")
    assert (found.topic, found.quality, found.age, found.fresh) == (
        "commerce.kiln", 0.85, "5 minutes", True
    )  # fmt: skip
    assert turns.find_research("a sale of heron kilns") == [found]
    assert turns.find_research("comm") == turns.find_research("commerce.laptop") == []
    assert TurnManager("bob", root).find_research("commerce") == []

    _, second = turns.create_turn("Again")
    second.write_section_2(m.GatheredContext(cached_research=found, sufficiency_assessment=""))
    _, third = turns.create_turn("And again")
    for _ in range(2):
        third.append_section_4(iteration(source=LinkFormatter(root).block_link(found.path, fact)))
    assert second.read(2).cached_research == found
    cited = [f"users/alice/turns/turn_00000{n}/context.md" for n in (1, 2, 3)]
    assert research.read().linked_from == exported(research)["linked_from"] == cited
    clock.advance(hours=6)
    assert not turns.find_research("commerce")[0].fresh
    assert Vault(root).check().findings == []


def test_a_broken_research_document_does_not_lose_the_citing_write(turns, research, retype, caplog):
    retype(research.research_path, "## Linked From", "")
    _, second = turns.create_turn("Again")
    second.append_section_4(result := iteration(source="users/alice/turns/turn_000001/research.md"))
    assert second.read(4) == [result] and "not added to Linked From" in caplog.text


def test_expired_citations(root, turns, context, research, clock):
    links = LinkFormatter(root)
    blocks = [research.append_evergreen("a"), research.append_time_sensitive("b")]
    blocks.append(research.add_findings([{"name": "c"}]))
    citations = [links.block_link(research.research_path, block) for block in blocks]
    (claim,) = context.append_section_4(iteration(ttl_hours=2))
    citations.append(links.block_link(context.context_path, claim))
    for hours in (1, 6):
        clock.advance(hours=hours)
        turns.create_turn("q")[1].write_section_5({"response_preview": "", "citations": citations})
    assert [
        (f.rule, f.path[-17:-11], f.message.split('"')[1]) for f in Vault(root).check().findings
    ] == [
        ("expired-citation", "000003", block)
        for block in ("^fact-002", "^listings-001", "^claim-001")
    ]


def test_a_deleted_facts_id_is_not_given_again(research, retype):
    research.append_evergreen("Wrong")
    retype(research.research_path, "- Wrong ^fact-001\n", "")
    assert research.append_evergreen("Right") == "fact-002"


def test_a_row_that_is_appended_by_section_joins_the_listing(root, research):
    research.add_findings([{"name": "A"}])
    Vault(root).append_section("research", "Current Listings", "| B | $2 | | |")
    (listing,) = research.read().listings
    assert (listing.id, listing.findings[1]) == ("listings-001", {"name": "B", "price": "$2"})


def test_words_are_stemmed_as_in_search(turns, research):
    research.append_evergreen("The fan keeps running")
    assert len(turns.find_research("run")) == len(turns.find_research("fans ran run")) + 1 == 1


def test_properties_are_read_in_any_case(turns, context, research, retype):
    research.set_quality(0.5)
    retype(research.research_path, "quality: 0.5", "Quality: 0.9")
    context.finalize(quality=0.5)
    retype(context.context_path, "quality: 0.5", "Quality: 0.9")
    assert research.read().quality == turns.get_recent_turns()[0].quality == 0.9


def test_a_live_vault_finds_the_same_research_and_reads_only_that(root, clock, retype, caplog):
    def add(user, topic, fact):
        number, context = TurnManager(user, root, clock=clock).create_turn("q")
        manager = ResearchManager(context.turn_dir, clock=clock)
        manager.create("q", user, number, topic, "look")
        manager.append_evergreen(fact)
        return manager.research_path

    def agreed():
        asked = ["clay", "Clay.Red", "clay.r", "shrinks", "red shrinking", "kiln", "glaze", "?"]
        found = [live.find_research(words, limit) for words in asked for limit in (None, 1)]
        assert found == [plain.find_research(words, n) for words in asked for n in (None, 1)]
        return [len(each) for each in found[::2]]

    first = add("alice", "clay.red", "It shrinks")
    second = add("alice", "kiln", "Clay is shrinking")
    add("bob", "clay", "It shrinks")
    with Vault(root, clock=clock, live=True) as vault:
        live, plain = TurnManager("alice", vault), TurnManager("alice", root, clock=clock)
        assert agreed() == [2, 1, 0, 2, 1, 1, 0, 0]
        retype(second, "**Topic:** kiln", "**Topic:** glaze.ash")
        first.unlink()
        third = add("alice", "clay.red.fine", "Smooth")
        assert agreed() == [2, 1, 0, 1, 0, 0, 1, 0]

        with mock.patch.object(vault, "document", wraps=vault.document) as document:
            assert live.find_research("porcelain") == [] and not document.called
            assert len(live.find_research("smooth")) == document.call_count == 1
        third.write_bytes(b"\xff\0\xfe\0\x81")
        assert live.find_research("smooth") == [] and "left out of the search" in caplog.text
