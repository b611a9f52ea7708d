"""The demo's investigation and answered error."""

from vault_tools import AgentError, Asker, Investigation, Vault

TRACEBACK = """Traceback (most recent call last):
  File "tools/web.py", line 41, in open_page
    response = session.get(url, timeout=5)
TimeoutError: the shop did not answer within the timeout"""

_RUNBOOK = """# Runbook

What to do when a tool fails. People keep this note, and agents ask it. Back to [[Home]].

## TimeoutError from a shop

When a shop did not answer within the timeout, wait ten seconds and retry once. After a second
TimeoutError, search another shop and say in the answer which one was left out.
"""

# Each question, with what two sources say about it.
_FINDINGS = {
    "How hot should the water be?": (
        "Green tea turns bitter above 80 °C",
        "Tasters preferred sencha brewed at 75 °C",
    ),
    "How long should it steep?": (
        "Most of the flavour is drawn out in two minutes",
        "Tasters found three minutes too astringent",
    ),
    "How much leaf is needed?": (
        "Three grams of leaf suit 150 ml of water",
        "Tasters could not tell three grams from four",
    ),
}
_SOURCES = (
    ("chemistry", "https://journal.example.org/tea-extraction", 1),
    ("taste", "https://reviews.example.com/green-tea", 2),
)


def investigate(vault: Vault) -> str:
    """Takes an investigation through its four phases, and gives the path of its report."""
    lead = Investigation.create(vault, "Brewing green tea")
    perspectives = [perspective for perspective, _, _ in _SOURCES]
    questions = [lead.add_question(text, perspectives=perspectives) for text in _FINDINGS]
    lead.advance()
    for question, statements in zip(questions, _FINDINGS.values(), strict=True):
        for (perspective, url, tier), statement in zip(_SOURCES, statements, strict=True):
            claim = {"statement": statement, "confidence": "M", "perspective": perspective}
            lead.record_source(question, url, "2025-03-01", tier, [claim])
        lead.set_status(question, "Confirmed")
    lead.advance()
    lead.advance()
    return str(lead.report())


def answer_error(vault: Vault) -> str:
    """Puts a tool's error to the vault itself, and gives the path of the answer."""
    vault.create_note("Runbook", _RUNBOOK)
    error = AgentError(
        message=TRACEBACK.rpartition("\n")[2], file="tools/web.py", line=41, stack_trace=TRACEBACK
    )
    return Asker(vault).ask(error).note
