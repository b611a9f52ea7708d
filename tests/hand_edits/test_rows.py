"""Edits that were once lost in silence, each with its right result."""

import shutil
from datetime import timedelta

import pytest

from tests.hand_edits.notes import FIRST, NOW, PATHS, Typed
from tests.support import DATA, write_files
from tests.turns.records import REFLECTION, iteration
from vault_tools import (
    ContextManager,
    DocumentIOError,
    Investigation,
    LinkFormatter,
    ResearchManager,
    TurnManager,
    Vault,
    VaultError,
    link_formatter,
    models as m,
)
from vault_tools.features.turns.as_written import edited_phases, is_research
from vault_tools.markdown.scanner import parse

CONFLICT = "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> other\n"


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        ("turn", "| claims_supported | PASS |\n", "| claims_supported | PASS |\n\nI doubt it.\n\n"),
        ("turn", "in_progress | - |\n", "in_progress | - |\nAsk Bo first.\n"),
        ("turn", "- `web.open`", "\n### My notes\nSlow shop.\n\n- `web.open`"),
        ("turn", "^claim-001\n", "^claim-001\nSeems dear.\n"),
        ("turn", "→ SUCCESS (Goal", "-> SUCCESS (Goal"),
        ("turn", "**Overall Quality:** 0.40", "Overall Quality: 0.40"),
        ("turn", "**Confidence:** 0.95", "**Confidence:** 0,95"),
        ("turn", "**Confidence:** 0.95", "**Confidence:** 95% (a guess)"),
        ("turn", "**TTL:** 6h", "**TTL:** 6 hours"),
        ("turn", "PROCEED", "PROCEED."),
        ("turn", "- [1] [[", "- [ ] [["),
        ("research", "^fact-001\n", "^fact-001\nTrue of mine.\n"),
        ("research", "| Crane Pro", "\nSold out?\n\n| Crane Pro"),
        ("investigation", "^claim-001\n", "^claim-001\nReally?\n"),
        ("investigation", "**Status:** Confirmed", "Status: Confirmed"),
        ("answer", "- **[1]** [Run", "[1] [Run"),
    ],
)
def test_read_as_meant(root, kind, old, new):
    note = Typed(root, kind)
    intended = note.read()
    note.retype(old, new)
    assert note.read() == intended and note.errors() == []


@pytest.mark.parametrize("heading", ["", "### Open issues\n", "#### Problems\n"])
def test_a_list_that_lost_its_heading_is_reported(root, heading):
    note = Typed(root, "turn")
    note.retype("### Issues\n", heading)
    line = note.line_of("- One price cannot")
    with pytest.raises(DocumentIOError, match=f':{line}: .*"### Issues"'):
        note.read()
    assert [finding.line for finding in note.errors()] == [line]


def test_a_quote_runs_on_as_markdown_shows_it(root):
    note = Typed(root, "turn")
    note.retype("> The Crane Pro costs", "> The Crane Pro\ncosts")
    assert note.read()["5.1"]["response_preview"] == "The Crane Pro\ncosts $54."


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        ("turn", "- One price cannot", "One price cannot"),
        ("turn", "**Query Type:** new_topic\n**Is", "**Querry Type:** new_topic\n**Is"),
        ("turn", "**Overall Quality:** 0.40", "**Score:** 0.40"),
        ("turn", "**Confidence:** 0.95", "**Confidence:** high"),
        ("turn", "| Check | Result |", "| Test | Result |"),
        ("turn", "## 1. Reflection", CONFLICT + "## 1. Reflection"),
        ("turn", "2 °C ^claim-003", "3 °C ^claim-002"),
        ("research", "week. ^fact-002", "month. ^fact-001"),
        ("research", "**Expires:** 2026-12-25T12:56:06+00:00", "**Expires:** soon"),
        ("research", "**Expires:** 2026-12-25T12:55:48+00:00", "**Expires:** 2040-01-01"),
        ("research", "^listings-001\n", "- Sold out?\n^listings-001\n"),
        ("investigation", "- Tasters preferred", "Tasters preferred"),
        ("investigation", "75 °C ^claim-002", "70 °C ^claim-001"),
        ("answer", "- **[1]** [Run", "- [Run"),
    ],
)
def test_refused_by_read_and_by_check_with_the_line(root, kind, old, new):
    note = Typed(root, kind)
    note.retype(old, new)
    line = note.line_of(new)
    with pytest.raises(DocumentIOError, match=f":{line}: "):
        note.read()
    assert line in [finding.line for finding in note.errors()]
    if kind == "investigation":
        investigation = Investigation(note.file)
        for read in (investigation.report, lambda: investigation.claims("SQ-1")):
            with pytest.raises(DocumentIOError, match=f":{line}: "):
                read()
        assert len(investigation.claims("SQ-2")) == 2


@pytest.mark.parametrize("source", ["format-1", "legacy-vault"])
def test_an_expiry_set_by_hand_holds_and_keeps_its_remark(root, source):
    note = Typed(root, "research", source)
    old = next(line for line in note.text.split("\n") if line.startswith("- **Expires"))
    note.retype(old, "- **Expires:** 2020-01-02 (prices changed)")
    research = ResearchManager(note.file.parent, vault=note.vault)
    for _ in range(3):
        read = research.read()
        assert read.expired and read.expires_at.year == 2020 and read.listings[0].expired
        research.append_evergreen("More")
    assert note.line_of("(prices changed)") and note.errors() == []


def test_merge_conflicts(root):
    diff3 = CONFLICT.replace("=======", "||||||| base\nold\n=======")
    texts = {
        "Two.md": f"# A\n{CONFLICT}\n# B\n{diff3}".replace("\n", "\r\n"),
        "Code.md": f"```\n{CONFLICT}```\n",
        "Partial.md": "=======\n<<<<<<< HEAD\n>>>>>>> other\n",
    }
    write_files(root, texts)
    vault = Vault(root)
    found = [(f.rule, f.path, f.line) for f in vault.check().errors]
    assert found == [("merge-conflict", "Two.md", 2), ("merge-conflict", "Two.md", 9)]
    write_files(root, {"One.md": f"# A\n\n## B\n\n{CONFLICT.replace('ours', '')}"})
    with pytest.raises(DocumentIOError, match=r"One.md:5: .*merge conflict"):
        vault.set_property("One", "a", 1)
    vault.replace_section("One", "A", "Settled")
    with pytest.raises(DocumentIOError, match="merge-conflict"):
        vault.append_section("One", "A", CONFLICT)


def test_a_deleted_id_stays_used_in_a_clone(root):
    note = Typed(root, "research")
    research = ResearchManager(note.file.parent)
    assert [research.append_evergreen(text) for text in "AB"] == ["fact-003", "fact-004"]
    note.save(note.file.read_text("utf-8").replace("- A ^fact-003\n- B ^fact-004\n", ""))
    shutil.rmtree(root / ".vault-tools")
    assert research.append_evergreen("C") == "fact-005"


def test_what_writers_leave_needs_no_reading():
    for kind, path in PATHS.items():
        text = (DATA / "format-1" / path).read_text("utf-8")
        if kind == "research":
            assert is_research(text, parse(text))
        elif path.endswith("context.md"):
            assert edited_phases(text, parse(text)) == []


def test_a_turns_handle(root, clock, tmp_path, monkeypatch):
    turns = TurnManager("alice", root, clock=clock)
    _, turn = turns.create_turn("Which kiln?")
    turn.research.create("Which kiln?", "alice", 1, "kiln", m.Intent.COMMERCE)
    assert turn.research.read().created_at == clock() and turn.pages.turn_dir == turn.turn_dir
    monkeypatch.chdir(tmp_path)
    with pytest.raises(VaultError, match="no turn"):
        ContextManager(f"elsewhere/{FIRST}").read_section(0)
    monkeypatch.setenv("VAULT_TOOLS_VAULT", str(root))
    assert "Which kiln?" in ContextManager(FIRST).read_section(0)
    assert link_formatter.wikilink(turn.context_path) == f"[[{FIRST}/context|context]]"

    shutil.rmtree(turn.turn_dir)
    with pytest.raises(VaultError, match="deleted"):
        turn.write_section_1(REFLECTION)
    ContextManager(turn.turn_dir, clock=lambda: NOW + timedelta(1)).create("Other", "alice", 1)
    with pytest.raises(VaultError, match="another turn"):
        turn.write_section_1(REFLECTION)


def test_citations_show_their_number(root):
    _, turn = TurnManager("alice", root).create_turn("Which kiln?")
    turn.append_section_4(iteration(claim="[1] is cheap"))
    reference = LinkFormatter(root).source_reference(turn.context_path, turn.context_path, 7, "It")
    turn.write_section_5({"response_preview": "A", "citations": ["a shop", reference]})
    assert "\n- **[1]** a shop\n- **[7]** [turn" in turn.content and "- [1]" not in turn.content
    assert reference.startswith("- [7] ") and turn.read(5).citations == ["a shop", reference]


def test_fixed_words_have_a_value_and_stay_strings():
    assert REFLECTION.decision.value == REFLECTION.decision == "PROCEED"
    assert m.Goal(id="a", description="b").status.value == "pending"
    assert type(REFLECTION.model_dump()["decision"]) is str


def test_limits(root):
    deep = []
    for _ in range(3000):
        deep = [deep]
    with pytest.raises(VaultError, match="limit of 200 levels"):
        m.ToolResult(tool="a", success=True, result=deep)
    research = ResearchManager(Typed(root, "research").file.parent)
    with pytest.raises(VaultError, match="limit of 500,000 cells"):
        research.add_findings({f"key {n}": n} for n in range(2000))
