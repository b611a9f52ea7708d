"""What is written reads back equal, whatever the text, and leaves the vault without errors."""

import re
import tempfile

import pytest
from hypothesis import given, settings

from tests.turns import records as r
from vault_tools import Memory, ResearchManager, TurnManager, Vault, WebpageCacheManager, models
from vault_tools.features.turns.doc_types import TURN
from vault_tools.features.turns.models import as_json
from vault_tools.markdown.scanner import parse

RUNNABLE = r"\*\*\n> ```dataviewjs"


def assert_inert(root):
    vault = Vault(root, use_cache=False)
    assert vault.check().errors == []
    for path, note in vault.view().notes():
        assert note.tags == () and note.unclosed is None, path
        text = vault.store.read(path).text
        assert "<%" not in text and "\0" not in text and not re.search(RUNNABLE, text)


@settings(max_examples=40)
@given(
    r.text, r.analyses, r.reflections, r.gathered, r.plans, r.few(r.iterations), r.syntheses,
    r.validations, r.text,
)  # fmt: skip
def test_turn(
    query, analysis, reflection, gathered, plan, iterations, synthesis, validation, topic
):
    with tempfile.TemporaryDirectory() as root:
        turns = TurnManager("alice", root)
        turns.create_turn("an earlier turn")
        number, context = turns.create_turn(query)
        context.write_section_0(analysis)
        context.write_section_1(reflection)
        context.write_section_2(gathered)
        context.write_section_3(plan)
        ids = [claim for result in iterations for claim in context.append_section_4(result)]
        context.write_section_5(synthesis)
        context.write_section_6(validation)
        note = parse(context.content)
        assert turns._vault.document(context._path, TURN).note == note
        turns.finalize_turn(number, topic=topic)

        fresh = turns.get_turn(number)
        written = [analysis, reflection, gathered, plan, iterations, synthesis, validation]
        for phase, record in enumerate(written):
            assert fresh.read(phase) == record
        assert fresh.original_query == query
        assert turns.get_recent_turns(1)[0].topic == topic.replace("\ud800", "\ufffd")
        assert [block.id for block in note.blocks] == ids
        assert [h.text[0] for h in note.headings if h.level == 2] == list(
            "0123456" if iterations else "012356"
        )
        # Text that happens to name a file in the vault becomes a dual link; no other does.
        assert all(link.dual or link.quoted or link.property for link in note.links)
        assert_inert(root)


@pytest.mark.parametrize("code", ["```\n{}\n```", "- a\n  ~~~\n  {}\n  ~~~", "a\n\n    {}"])
@pytest.mark.parametrize("line", ["x ^fact-001", "^claim-001", "- y ^claim-002\n[!note]"])
def test_code_in_a_reply_may_look_like_a_record(root, code, line):
    reply = code.format(line)
    written = models.SynthesisResult(response_preview=reply, full_response=f"Kilns:\n\n{reply}")
    _, context = TurnManager("alice", root).create_turn("q")
    context.write_section_5(written)
    assert context.read(5) == written
    assert reply in Memory("alice", root).recall("kilns")[0].text
    assert_inert(root)


@settings(max_examples=30)
@given(r.text, r.text, r.few(r.text.filter(str.strip)), r.few(r.mapping(r.data)), r.text)
def test_research_and_pages(query, title, facts, findings, page):
    title = title.replace("\ud800", "")
    with tempfile.TemporaryDirectory() as root:
        _, context = TurnManager("alice", root).create_turn("q")
        research = ResearchManager(context.turn_dir)
        research.create(query, "alice", 1, title, title)
        table = research.add_findings(findings)
        evergreen = [(research.append_evergreen(fact), fact) for fact in facts]
        timed = [(research.append_time_sensitive(fact), fact) for fact in facts]
        read = research.read()
        assert (read.query, read.topic, read.intent) == (query, title, title)
        assert [(fact.id, fact.text) for fact in read.evergreen] == evergreen
        assert [(fact.id, fact.text) for fact in read.time_sensitive] == timed
        expected = [(table, as_json(findings))] if findings else []
        assert [(listing.id, listing.findings) for listing in read.listings] == expected

        pages = WebpageCacheManager(context.turn_dir)
        folder = pages.create_cache("https://example.org/" + title, title)
        pages.save_page_content(folder, "the first capture")
        pages.save_page_content(folder, page)
        assert pages.get_page_content(folder) == page
        assert {row.target.rpartition("/")[2] for row in Vault(root, use_cache=False).links()} == {
            "context.md",
            "research.md",
        }
        assert_inert(root)
