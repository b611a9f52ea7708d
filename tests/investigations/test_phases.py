import pytest

from tests.investigations.steps import edit, record, text_of
from tests.support import write_files
from vault_tools import Investigation, Vault, VaultError


def in_phase(investigation, phase):
    edit(investigation, "phase: Planning", f"phase: {phase}")


def test_planning_gate(root):
    lead = Investigation.create(root, "Plan")
    lead.add_question("One", perspectives=["maker", "Maker"])
    assert lead.gate() == [
        "the plan has 1 question, and needs 3 to 7",
        "SQ-1 has 1 perspective, and needs 2",
    ]
    with pytest.raises(VaultError, match="SQ-1 has 1 perspective"):
        lead.advance()
    lead.update_question("SQ-1", perspectives=["maker", "user"])
    for number in range(2, 9):
        lead.add_question("More", perspectives=["maker", "user"])
        assert (lead.gate() == []) == (3 <= number <= 7)
    write_files(root, {"vault-tools.toml": "[investigations]\nmax_questions = 8\n"})
    assert lead.advance() == lead.state().phase == "Investigation"
    write_files(root, {"vault-tools.toml": "[investigations]\nmin_questions = 9\n"})
    with pytest.raises(VaultError, match="min_questions is above max_questions"):
        lead.gate()


def test_investigation_gate(lead):
    lead.advance()
    record(lead, ["SQ-1", "SQ-2"], "a", perspective="maker")
    record(lead, "SQ-1", "b", perspective="user")
    record(lead, "SQ-2", "c", perspective="MAKER")
    assert [need[:36] for need in lead.gate()] == [
        "SQ-2 has claims from 1 perspective, ",
        "SQ-3 has claims from 0 perspectives,",
    ]
    record(lead, "SQ-2", "d", perspective="critic")
    with pytest.raises(VaultError, match="searches tried"):
        lead.set_status("SQ-3", "Insufficient")
    edit(lead, "Pending", "Insufficient")
    assert lead.gate() == ["SQ-3 is Insufficient, and needs the searches tried"]
    lead.set_status("SQ-3", "insufficient", ["kiln size"])
    assert lead.advance() == "Cross-Validation"


@pytest.mark.parametrize(
    ("first", "second", "independent"),
    [
        ("www.a.org", "docs.A.org:8080/x", False),
        ("a.co.uk", "news.a.co.uk", False),
        ("a.co.uk", "b.co.uk", True),
        ("a.github.io", "b.github.io", True),
        ("192.0.2.1", "198.51.2.1", True),
    ],
)
def test_a_confirmed_question_needs_two_sites(lead, first, second, independent):
    in_phase(lead, "cross validation")
    record(lead, "SQ-1", "a", first)
    record(lead, "SQ-1", "b", second)
    lead.set_status("SQ-1", "Confirmed")
    unmet = ["SQ-1 is Confirmed by 1 independent source, and needs 2 (different sites)"]
    assert lead.gate() == ([] if independent else unmet)


def test_a_high_claim_needs_three_good_sites(lead):
    in_phase(lead, "Cross-Validation")
    high = record(lead, "SQ-1", "It is hot", confidence="H")
    record(lead, "SQ-1", "Very warm", "b.example", 2, supports=high)
    record(lead, "SQ-1", "So warm", "forum.example", 3, supports=high)
    record(lead, "SQ-1", "Warm too", "www.b.example", 1, supports=high)
    record(lead, "SQ-1", "Unrelated", "d.example", 1)
    [need] = lead.gate()
    assert need.startswith("claim-001 is H with 2 independent sources")
    lead.set_confidence(high, "M")
    assert lead.gate() == []
    lead.set_confidence(high, "H")
    third = record(lead, "SQ-2", "It is hot.", "c.example", 1)
    assert lead.gate() == []
    cold = record(lead, "SQ-2", "It is cold", "e.example")
    lead.resolve_conflict(lead.record_conflict(third, cold), "Misprint", prefer=cold)
    assert lead.gate() == [need]


def test_a_conflict_needs_both_positions(lead):
    in_phase(lead, "Cross-Validation")
    a, b = record(lead, "SQ-1", "a"), record(lead, "SQ-2", "b")
    assert lead.record_conflict(a, b) == lead.record_conflict(b, a) == "conflict-001"
    assert lead.gate() == []
    edit(lead, "[[#^claim-002|claim-002]]", "I forget which")
    assert lead.gate() == ["conflict-001 needs both positions, each a link to a claim"]
    with pytest.raises(VaultError, match="cannot be ''"):
        lead.advance(override="")
    assert lead.advance(override="Out of time") == "Synthesis"
    assert "| Override | Out of time (unmet: conflict-001 needs both" in text_of(lead)
    with pytest.raises(VaultError, match="last phase"):
        lead.advance()


def test_each_trigger_of_a_checkpoint(lead, ana, bo):
    def due_then_cleared(agent):
        trigger = agent.checkpoint_due()
        agent.checkpoint("Noted")
        assert agent.checkpoint_due() is None
        return trigger

    assert (ana.checkpoint_due(799, 1000), ana.checkpoint_due(800, 1000)) == (None, "tokens")
    with pytest.raises(VaultError, match="give both"):
        ana.checkpoint_due(800)
    for number in range(3):
        assert ana.checkpoint_due() is None
        record(ana, "SQ-1", "a", f"s{number}.example")
    assert bo.checkpoint_due() is None
    assert due_then_cleared(ana) == due_then_cleared(lead) == "sources"
    ana.record_conflict("claim-001", "claim-002")
    assert due_then_cleared(ana) == due_then_cleared(lead) == "contradiction"
    lead.advance()
    assert due_then_cleared(ana) == due_then_cleared(lead) == "phase"
    record(lead, "SQ-1", "b")
    assert lead.checkpoint_due(question="SQ-1") is None
    assert lead.checkpoint_due(question="SQ-3") == "question-switch"
    record(lead, "SQ-3", "c")
    assert due_then_cleared(lead) == "question-switch"


def test_resume_and_brief(lead, ana, bo):
    lead.record_conflict(record(ana, "SQ-1", "Cheap"), record(bo, "SQ-2", "Dear"), "Prices differ")
    bo.set_status("SQ-2", "Confirmed")
    ana.checkpoint("Old")
    ana.checkpoint("Next: the forum\nthen shops")
    bo.checkpoint("Done")
    resumed = Investigation(lead.path, agent="ana").resume()
    for part in ("Phase: Planning", "SQ-1: What does", "Prices differ", "forum\n> then shops"):
        assert part in resumed
    assert not any(part in resumed for part in ("Is it safe", "Cheap", "Old"))
    assert lead.resume().endswith("> Done\n")
    brief = lead.brief("ana")
    for part in ("SQ-1", "web search", "forum", "which-kiln/research-state.md", "Stay within"):
        assert part in brief
    assert "SQ-2" not in brief
    with pytest.raises(VaultError, match="owners: ana, bo"):
        lead.brief("cy")


def test_the_report_cites_findings_and_spares_edits(root, lead):
    cheap, dear = record(lead, "SQ-1", "Cheap"), record(lead, "SQ-1", "Dear")
    lead.record_conflict(cheap, dear, "Prices differ")
    lead.add_gap("No used prices", "SQ-1")
    lead.set_status("SQ-3", "Insufficient", "kiln size")
    file = lead.report()
    assert "[!warning] Draft" in file.read_text("utf-8")
    assert file.read_text("utf-8").count("**disputed**") == 2

    lead.resolve_conflict("conflict-001", "A sale", prefer=cheap)
    in_phase(lead, "Synthesis")
    file.write_bytes(file.read_bytes().replace(b"---\n", b"---\nmine: kept\n", 1))
    assert lead.report() == file
    findings, _, rest = file.read_text("utf-8").partition("## Conflicts")
    conflicts, _, gaps = rest.partition("## Gaps")
    assert "- Cheap [[investigations/which-kiln/research-state#^claim-001|claim-001]]" in findings
    assert "mine: kept" in findings
    assert not any(word in findings for word in ("Dear", "Draft"))
    assert all(word in conflicts for word in ("Dear", "(overruled)", "A sale"))
    assert all(word in gaps for word in ("SQ-1: No used prices", "kiln size"))
    assert "status: complete" in text_of(lead)

    edited = file.read_bytes() + b"\nMy conclusion.\n"
    file.write_bytes(edited)
    assert lead.report().name == lead.report().name == "synthesis-2.md"
    assert file.read_bytes() == edited
    assert Vault(root).check().findings == Vault(root).orphans() == []
