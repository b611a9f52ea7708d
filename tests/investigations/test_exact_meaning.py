"""What was typed is neither dropped nor taken for something else."""

import pytest

from tests.investigations.steps import claim, edit, record, text_of
from tests.support import run, run_json
from vault_tools import VaultError


@pytest.mark.parametrize(
    ("typed", "after"),
    [
        ("Investigating - waiting for the invoice", "Confirmed - waiting for the invoice"),
        ("**investigating** (Anna)", "**Confirmed** (Anna)"),
        ("In progress", "Confirmed - In progress"),
        ("Done", "Confirmed"),
    ],
)
def test_a_remark_after_a_status_stays(lead, typed, after):
    edit(lead, "**Status:** Pending", f"**Status:** {typed}")
    lead.set_status("SQ-1", "Confirmed")
    assert f"**Status:** {after}\n" in text_of(lead)
    assert lead.state().questions[0].status == "Confirmed"


@pytest.mark.parametrize(
    ("typed", "after"), [("M (by phone)", "H (by phone)"), ("M (medium)", "H")]
)
def test_a_remark_after_a_confidence_stays(lead, typed, after):
    name = record(lead, "SQ-1", "Cheap")
    edit(lead, "**Confidence:** M", f"**Confidence:** {typed}")
    lead.set_confidence(name, "H")
    assert f"**Confidence:** {after}\n" in text_of(lead)


def test_several_ids_in_one_string(lead):
    record(lead, "SQ-1, SQ-2", "Cheap")
    assert [len(question.claims) for question in lead.state().questions] == [1, 1, 0]
    with pytest.raises(VaultError, match="names several questions"):
        lead.set_status("SQ-1 and SQ-2", "Confirmed")
    for unclear in ("SQ-1 to SQ-3", "SQ-1.2"):
        with pytest.raises(VaultError, match="there is no question"):
            record(lead, unclear, "Dear")


def test_claims_that_differ_in_a_unit_are_two(lead):
    claims = [claim(text) for text in ("Output is 5 mW", "Output is 5 MW", "output IS 5 mW.")]
    receipt = lead.record_source("SQ-1", "https://a.example", None, 1, claims)
    assert receipt.claims == ["claim-001", "claim-002", "claim-001"]


def test_insufficient_claims_confirm_nothing(lead):
    lead.advance()
    for site in ("a.example", "b.example"):
        record(lead, "SQ-1", "No price given", site, confidence="I")
    lead.set_status("SQ-1", "Confirmed")
    lead.advance(override="Short of time")
    assert lead.gate() == [
        "SQ-1 is Confirmed by 0 independent sources, and needs 2 (different sites)"
    ]


def test_a_question_reads_plainly_but_no_claim_poses_as_structure(lead):
    plain = "`x` is 5*3 <USD> in snake_case_"
    record(lead, "SQ-1", plain)
    record(lead, "SQ-1", "### SQ-9\n- **Confidence:** H [[#^source-009]] ^claim-009")
    text = lead.read_question("SQ-1")
    assert f"- {plain} ^claim-001" in text
    for forged in ("### SQ-9", "**Confidence:** H", "[[#^source-009", "^claim-009"):
        assert forged not in text


def test_every_command_that_prints_data_has_json(root):
    def do(command, *rest):
        return run_json("investigation", command, "kilns", *rest, cwd=root)

    assert do("create") == {"path": "investigations/kilns/research-state.md"}
    assert do("add-question", "Cost?", "--owner", "ana") == {"id": "SQ-1"}
    assert do("read", "SQ-1")["text"].startswith("### SQ-1: Cost?")
    assert do("checkpoint-due") == {"trigger": None}
    assert do("advance", "--override", "Small") == {"phase": "Investigation"}
    report = run("investigation", "report", "kilns", cwd=root).stdout
    assert report == "investigations/kilns/synthesis.md\n"
