"""Operations on shared research state."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from vault_tools import TextViewport
from vault_tools.core.validation import Record
from vault_tools.features.investigations.investigation import Investigation
from vault_tools.features.investigations.models import SourceClaim, SourceReceipt
from vault_tools.vault.operations import Start
from vault_tools.vault.receipts import Receipt, Write
from vault_tools.vault.vault import Vault


class Create(Record):
    action: Literal["create"]


class AddQuestion(Record):
    action: Literal["add_question"]
    text: str
    owner: str | None = None
    perspectives: list[str] = []
    primary_tool: str | None = None
    fallback_tool: str | None = None


class UpdateQuestion(Record):
    action: Literal["update_question"]
    question: str
    owner: str | None = None
    perspectives: list[str] | None = None
    primary_tool: str | None = None
    fallback_tool: str | None = None


class SetStatus(Record):
    action: Literal["set_status"]
    question: str
    status: Literal["Pending", "Investigating", "Confirmed", "Insufficient"]
    searches: list[str] = Field([], description="Those tried; Insufficient needs them")


class RecordSource(Record):
    action: Literal["record_source"]
    question: str | list[str] = Field(description="An id such as SQ-1, or several")
    url: str
    date: str | None = Field(None, description="YYYY-MM-DD")
    tier: int = Field(description="1 primary, 2 authoritative, 3 community")
    claims: list[SourceClaim] = Field(description="3 to 10; confidence is H, M, L, U or I")


class SetConfidence(Record):
    action: Literal["set_confidence"]
    claim: str
    confidence: Literal["H", "M", "L", "U", "I"]


class RecordConflict(Record):
    action: Literal["record_conflict"]
    claim_a: str
    claim_b: str
    description: str | None = None


class ResolveConflict(Record):
    action: Literal["resolve_conflict"]
    conflict: str
    resolution: str
    prefer: str | None = Field(None, description="The id of the claim that stands")


class AddGap(Record):
    action: Literal["add_gap"]
    text: str
    question: str | None = None


class Checkpoint(Record):
    action: Literal["checkpoint"]
    summary: str


class Advance(Record):
    action: Literal["advance"]
    override: str | None = Field(None, description="The reason for passing an unmet gate")


class Report(Record):
    action: Literal["report"]


Action = Annotated[
    Create
    | AddQuestion
    | UpdateQuestion
    | SetStatus
    | RecordSource
    | SetConfidence
    | RecordConflict
    | ResolveConflict
    | AddGap
    | Checkpoint
    | Advance
    | Report,
    Field(discriminator="action"),
]


Agent = Annotated[str | None, Field(description="Your name, if you are not the lead")]


class Briefing(NamedTuple):
    path: str
    text: str
    next_start: int | None
    checkpoint_due: str | None


def read_investigation(
    vault: Vault,
    name: Annotated[str, Field(description="Its path, or its folder in investigations/")],
    question: Annotated[str | None, Field(description="An id such as SQ-1")] = None,
    brief_for: Annotated[str | None, Field(description="A sub-agent's name")] = None,
    agent: Agent = None,
    start: Start = 0,
) -> Briefing:
    """Resume an investigation: its phase, open questions, conflicts, what the next phase
    still needs, and the last checkpoint. With question, read only that question's claims; with
    brief_for, get that sub-agent's instructions. list_files with investigations/** finds them.
    """
    investigation = Investigation(name, agent, vault=vault)
    if question is not None:
        text = investigation.read_question(question)
    else:
        text = investigation.resume() if brief_for is None else investigation.brief(brief_for)
    page = TextViewport(start, column_width=None).page(text)
    path = investigation.path.relative_to(vault.root).as_posix()
    return Briefing(path, page.text, page.next_start, investigation.checkpoint_due())


def write_investigation(
    vault: Vault,
    name: Annotated[str, Field(description="Its path or folder; for create, the topic")],
    change: Action,
    agent: Agent = None,
) -> Receipt:
    """Create an investigation, or make one change to it. Plan 3 to 7 questions with two
    perspectives each, advance, record each source's claims as soon as you have read it, advance
    through cross-validation, then report. A sub-agent may write only to its own questions. ids
    are those of the new question, claims or conflict."""
    write = Write(vault)
    if isinstance(change, Create):
        return write.receipt(Investigation.create(vault, name, agent).path, "Created.")
    investigation = Investigation(name, agent, vault=vault)
    result = getattr(investigation, change.action)(**change.model_dump(exclude={"action"}))
    path = result if isinstance(result, Path) else investigation.path
    if isinstance(result, SourceReceipt):
        return write.receipt(path, " ".join(["Recorded.", *result.advice]), ids=result.claims)
    if isinstance(change, Advance):
        return write.receipt(path, f"The phase is now {result}.")
    return write.receipt(path, "Written.", ids=[result] if isinstance(result, str) else None)
