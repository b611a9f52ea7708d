"""The records of a turn's phases, its research and its captured pages."""

import json
import os
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PlainSerializer
from pydantic_core import to_jsonable_python

from vault_tools.core.errors import VaultError
from vault_tools.core.validation import Record

_DEEPEST = 200


class Intent(StrEnum):
    """The usual intents. Wherever one is taken, so is any other text."""

    COMMERCE = "commerce"
    INFORMATIONAL = "informational"
    RECALL = "recall"


class _Word(str):
    """One of a field's fixed words: a plain string that also answers as an enum's member does."""

    __slots__ = ()

    @property
    def value(self) -> str:
        return str(self)

    @property
    def name(self) -> str:
        return self.upper()


_AS_WORD, _AS_TEXT = AfterValidator(_Word), PlainSerializer(str, return_type=str)


def _require_shallow(value: object) -> None:
    level = [value]
    for _ in range(_DEEPEST + 1):
        nests = {id(v): v for v in level if isinstance(v, dict | list | tuple)}.values()
        if not nests:
            return
        level = [item for v in nests for item in (v.values() if isinstance(v, dict) else v)]
    # Not a ValueError, since pydantic would try to show the value.
    raise VaultError(
        f"the data cannot be stored as JSON: it holds itself, or is nested over the limit of "
        f"{_DEEPEST} levels; flatten it, or give it as text"
    )


def as_json(value: object) -> Any:
    """Tuples, dates and the like take their JSON form at once, which is how they read back."""
    _require_shallow(value)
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
    query_type: Annotated[
        Literal["specific_content", "general_question", "followup", "new_topic"], _AS_WORD, _AS_TEXT
    ]
    was_resolved: bool
    reasoning: str
    content_reference: ContentReference | None = None


class ReflectionResult(Record):
    decision: Annotated[Literal["PROCEED", "CLARIFY"], _AS_WORD, _AS_TEXT]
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
    status: Annotated[
        Literal["pending", "in_progress", "completed", "blocked", "failed"], _AS_WORD, _AS_TEXT
    ] = Field("pending", validate_default=True)
    dependencies: list[str] = []


class ToolRequest(Record):
    tool: str
    args: JsonDict = {}
    goal_id: str | None = None


class TaskPlan(Record):
    decision: Annotated[Literal["EXECUTE", "COMPLETE"], _AS_WORD, _AS_TEXT]
    reasoning: str
    goals: list[Goal] = []
    current_focus: str | None = None
    tool_requests: list[ToolRequest] = []
    route: Annotated[Literal["coordinator", "synthesis", "clarify"], _AS_WORD, _AS_TEXT] | None = (
        None
    )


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
    decision: Annotated[Literal["APPROVE", "REVISE", "RETRY", "FAIL"], _AS_WORD, _AS_TEXT]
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
