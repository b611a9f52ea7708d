import re
import shutil

import pytest

from tests.investigations.steps import edit, record, text_of
from vault_tools import DocumentIOError, Vault, VaultError


def test_a_correction_is_what_an_agent_reads_next(lead, ana):
    record(ana, "SQ-1", "It costs 900")
    edit(lead, "It costs 900", "It costs 950")
    edit(lead, "**Confidence:** M", "**confidence**: Low (a guess)")
    edit(lead, "1 (primary)", "Tier 3")
    edit(lead, "**Owner:** ana", "**Owner:** Bo %% ana is away %%")
    edit(lead, "**Perspectives:** maker, user", "**Perspectives:**\n\t- maker\n\t- potter; shop")
    [claim] = ana.claims("SQ-1")
    assert (claim.statement, claim.confidence, claim.tier) == ("It costs 950", "L", 3)
    assert ana.state().questions[0].perspectives == ["maker", "potter", "shop"]
    with pytest.raises(VaultError, match='"Bo" owns'):
        record(ana, "SQ-1", "More")
    lead.update_question("SQ-1", owner="cy", perspectives=["a", "b"])
    assert "**Owner:** cy %% ana is away %%" in text_of(lead)
    assert ana.state().questions[0].perspectives == ["a", "b"]


def test_a_typed_question_and_claim_count_and_remarks_stay(root, lead):
    typed = (
        "### sq 7 - Who sells it?\n\n%%\n\n- Hidden ^claim-050\n\n**Status:** Confirmed\n%%\n\n"
        "- A remark\n- Two shops do\n\t- **Confidence:** M\n\t- **Source:** https://x.example/a\n"
    )
    edit(lead, "## Conflicts", typed + "\n## Conflicts")
    assert record(lead, "SQ-7", "A third does") == "claim-051"
    question = lead.state().questions[-1]
    assert (question.text, question.status) == ("Who sells it?", "Investigating")
    assert [(c.statement, c.url) for c in question.claims] == [
        ("Two shops do", "https://x.example/a"),
        ("A third does", "https://a.example/"),
    ]
    assert typed.partition("\n\n")[2] in text_of(lead)
    assert lead.add_question("Next") == "SQ-8"
    assert "Two shops do [[" in lead.report().read_text("utf-8")
    assert Vault(root).check().findings == []


def test_properties_count_in_any_letter_case(root, lead):
    edit(lead, "doc_type: investigation", "doc_type: Investigation")
    edit(lead, "phase: Planning", "Phase: planning")
    assert lead.advance() == "Investigation"
    assert lead.state().phase == "Investigation"
    assert Vault(root).check().findings == []


def test_a_comment_among_replaced_bullets_stays(lead):
    edit(lead, "**Perspectives:** maker, user", "**Perspectives:**\n  - maker %% ask Bo %%\n  - x")
    lead.update_question("SQ-1", perspectives=["a", "b"])
    assert "- **Perspectives:** a, b %% ask Bo %%\n- **Primary tool:**" in text_of(lead)


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "tabs": lambda text: text.replace("\n  - ", "\n\t- ").encode(),
    "stars": lambda text: re.sub(r"(?m)^( *)- ", r"\1* ", text).encode(),
    "trailing spaces": lambda text: text.replace("\n", " \n").replace("--- ", "---").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "no blank lines": lambda text: text.replace("\n\n", "\n").encode(),
    "headings": lambda text: text.replace("## Source Log", "##  source LOG").encode(),
    "realigned": lambda text: text.replace(" | ", "     | ").encode(),
    "text after the log": lambda text: (text + "\nA remark.\n\n| a |\n|---|\n| b |\n").encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_an_untidy_note_behaves_as_a_clean_one(root, lead, save):
    def go_on():
        record(lead, ["SQ-1", "SQ-3"], "Dear")
        lead.set_confidence("claim-001", "U")
        lead.set_status("SQ-1", "Insufficient", ["price"])
        lead.resolve_conflict("conflict-001", "Both hold", prefer="claim-001")
        lead.add_gap("Used prices")
        lead.advance()
        return lead.state()

    lead.record_conflict(record(lead, "SQ-1", "Café"), record(lead, "SQ-2", "Safe"))
    clean = text_of(lead)
    expected = go_on()
    lead.path.write_bytes(save(clean))
    shutil.rmtree(root / ".vault-tools/ids")  # or the second run would get new ids
    assert go_on() == expected
    assert lead.path.read_bytes()[:4] == save(clean)[:4]
    assert Vault(root).check().findings == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("**Status:** Pending", "**Status:** Done", "SQ-2: the status cannot be 'Done'"),
        ("**Confidence:** M", "**Confidence:** maybe", "claim-001: the confidence cannot be"),
        ("1 (primary)", "top", "source-001: the tier cannot be 'top'"),
        ("phase: Planning", "phase: Thinking", "the phase cannot be 'Thinking'"),
        ("### SQ-3:", "### SQ-2:", "SQ-2 stands twice"),
        ("### SQ-3:", "###\u00a0SQ-3:", "SQ-3 is not a heading"),
        ("### SQ-3:", "###", '"How big?" has no id'),
    ],
)
def test_an_unreadable_value_is_named_and_shuts_the_gate(root, lead, old, new, message):
    record(lead, "SQ-1", "Cheap")
    edit(lead, old, new)
    finding = Vault(root).check().errors[0]
    assert finding.rule == "investigation-state"
    assert message in finding.message
    assert lead.gate()[0] == f"line {finding.line}: {finding.message}"
    with pytest.raises(VaultError, match=re.escape(message)):
        lead.advance()
    assert record(lead, "SQ-1", "Work goes on") == "claim-002"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("## Source Log\n", "", 'put "## Source Log" back'),
        ("## Sub-Questions\n", "", 'put "## Sub-Questions" back'),
        ("## Gaps\n", "## Gaps\n```\n", "never closed"),
        ("lead: lead", "lead: [", "not valid YAML"),
        ("### SQ-2:", "### SQ-1:", "stands twice"),
    ],
)
def test_a_damaged_note_refuses_the_write(lead, old, new, message):
    edit(lead, old, new)
    before = text_of(lead)
    with pytest.raises(DocumentIOError, match=message):
        record(lead, "SQ-1", "Cheap")
    assert text_of(lead) == before
