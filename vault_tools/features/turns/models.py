"""The records of a turn's phases, its research and its captured pages."""

import json
import os
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field
from pydantic_core import to_jsonable_python

from vault_tools.extend import Record


def as_json(value: object) -> Any:
    """Tuples, dates and the like take their JSON form at once, which is how they read back."""
    try:
        return json.loads(json.dumps(value, default=to_jsonable_python, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"it cannot be stored as JSON ({error})") from None


def _path_text(value: object) -> object:
    return os.fspath(value).replace(os.sep, "/") if isinstance(value, os.PathLike) else value


Score = Annotated[float, Field(ge=0, le=1)]
JsonData = Annotated[Any, BeforeValidator(as_json)]
JsonDict = Annotated[dict[str, Any], BeforeValidator(as_json)]
_Hours = Annotated[float, Field(gt=0, le=1_000_000)]
PathText = Annotated[str, BeforeValidator(_path_text)]


class ContentReference(Record):
    title: str
    content_type: str
    site: str | None = None
    source_turn: int | None = None
    source_url: str | None = None
    has_webpage_cache: bool | None = None
    webpage_cache_path: PathText | None = None


class QueryAnalysis(Record):
    original_query: str | None = None
    resolved_query: str
    query_type: Literal["specific_content", "general_question", "followup", "new_topic"]
    was_resolved: bool
    reasoning: str
    content_reference: ContentReference | None = None


class ReflectionResult(Record):
    decision: Literal["PROCEED", "CLARIFY"]
    confidence: Score
    query_type: str | None = None
    is_followup: bool | None = None
    reasoning: str


class ContextSource(Record):
    path: PathText
    turn_number: int | None = None
    relevance: float
    summary: str


class CachedResearch(Record):
    """What `TurnManager.find_research` gives, and section 2 takes."""

    topic: str
    quality: Score | None
    age: str | int | float
    fresh: bool | None = None
    path: PathText | None = None


class GatheredContext(Record):
    session_preferences: JsonDict = {}
    relevant_turns: list[ContextSource] = []
    cached_research: CachedResearch | None = None
    sufficiency_assessment: str
    source_references: list[PathText] = []


class Goal(Record):
    id: str
    description: str
    status: Literal["pending", "in_progress", "completed", "blocked", "failed"] = "pending"
    dependencies: list[str] = []


class ToolRequest(Record):
    tool: str
    args: JsonDict = {}
    goal_id: str | None = None


class TaskPlan(Record):
    decision: Literal["EXECUTE", "COMPLETE"]
    reasoning: str
    goals: list[Goal] = []
    current_focus: str | None = None
    tool_requests: list[ToolRequest] = []
    route: Literal["coordinator", "synthesis", "clarify"] | None = None


class ToolResult(Record):
    tool: str
    success: bool
    goal_id: str | None = None
    result: JsonData = None
    error: str | None = None


class Claim(Record):
    claim: str
    confidence: Score
    source: PathText
    ttl_hours: Annotated[float, Field(ge=0, le=1_000_000)] | None = None


class ToolExecutionResult(Record):
    iteration: int
    action: str
    reasoning: str
    tool_results: list[ToolResult] = []
    claims_extracted: list[Claim] = []
    progress_summary: str | None = None


class SynthesisResult(Record):
    response_preview: str
    full_response: str | None = None
    citations: list[PathText] = []
    validation_checklist: dict[str, bool] = {}


class ValidationCheck(Record):
    name: str
    passed: bool


class GoalValidation(Record):
    goal_id: str
    addressed: bool
    quality: Score
    notes: str | None = None


class ValidationResult(Record):
    decision: Literal["APPROVE", "REVISE", "RETRY", "FAIL"]
    confidence: Score
    checks: list[ValidationCheck] = []
    goal_validations: list[GoalValidation] = []
    issues: list[str] = []
    revision_hints: str | None = None
    overall_quality: Score | None = None


class Labels(Record):
    """What a caller says of a turn or of its research."""

    topic: str | None = None
    intent: str | None = None
    quality: Annotated[float, Field(ge=0, le=1, strict=True)] | None = None


class TurnMetadata(Record):
    turn_number: int
    session_id: str
    timestamp: datetime | None
    topic: str | None
    intent: str | None
    quality: float | None
    status: str | None
    turn_dir: str  # from the vault's root


class Fact(Record):
    id: str | None  # the block id; a fact that a person typed may have none
    text: str
    expires_at: datetime | None = None
    expired: bool = False


class Listing(Record):
    """The findings of one call, which share a table, a block id and an expiry."""

    id: str | None
    findings: list[dict[str, Any]]
    expires_at: datetime | None = None
    expired: bool = False


class Research(Record):
    turn_number: int | None
    session_id: str | None
    query: str
    topic: str | None
    intent: str | None
    quality: float | None
    created_at: datetime | None
    expires_at: datetime | None  # the earliest of any fact or listing
    expired: bool  # whether that time has passed
    evergreen: list[Fact]
    time_sensitive: list[Fact]
    listings: list[Listing]
    linked_from: list[str]


class PageManifest(Record):
    model_config = ConfigDict(extra="allow")

    url: str
    url_slug: str
    title: str
    visited_at: datetime
    turn_number: int | None = None
    captured: dict[str, bool] = {}
    content_summary: dict[str, Any] = {}
    answerable_questions: list[str] = []


class CachedAnswer(Record):
    answer: str
    source: Literal["content_summary", "extracted_data", "page_content"]
    key: str | None  # where in the summary or data
    page: str  # the page's note, from the vault's root
    visited_at: datetime


class TurnSettings(Record):
    """The `[turns]` table of the settings file."""

    research_ttl_hours: _Hours = 6
    page_ttl_hours: _Hours = 6
