"""What `write_investigation` takes. Each action is the `Investigation` method of that name."""

from typing import Annotated, Literal

from pydantic import Field

from vault_tools.core.validation import Record
from vault_tools.features.investigations.models import SourceClaim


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
