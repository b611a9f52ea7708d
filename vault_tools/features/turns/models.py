"""The records of a turn's phases, its research and its captured pages."""

import json
import os
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PlainSerializer
from pydantic_core import to_jsonable_python

from vault_tools.core.errors import VaultError
from vault_tools.core.validation import InvalidRecordError, Record

_DEEPEST = 200


class Intent(StrEnum):
    """The usual intents. Wherever one is taken, so is any other text."""

    COMMERCE = "commerce"
    INFORMATIONAL = "informational"
    RECALL = "recall"


class _Word(str):
    """One of a field's fixed words: a string that also has `value`, as an enum's member has."""

    __slots__ = ()

    @property
    def value(self) -> str:
        return str(self)


_T = TypeVar("_T")
_OneOf = Annotated[_T, AfterValidator(_Word), PlainSerializer(str, return_type=str)]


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
        raise InvalidRecordError(f"the data cannot be stored as JSON ({error})") from None


def _path_text(value: object) -> object:
    return os.fspath(value).replace(os.sep, "/") if isinstance(value, os.PathLike) else value


Score = Annotated[float, Field(ge=0, le=1)]
JsonData = Annotated[Any, BeforeValidator(as_json)]
JsonDict = Annotated[dict[str, Any], BeforeValidator(as_json)]
_Hours = Annotated[float, Field(gt=0, le=1_000_000)]
PathText = Annotated[str, BeforeValidator(_path_text)]


class ContentReference(Record):
    """The page or other content that a query refers to, and the turn that met it."""

    title: str
    content_type: str
    site: str | None = None
    source_turn: int | None = None
    source_url: str | None = None
    has_webpage_cache: bool | None = None
    webpage_cache_path: PathText | None = None


class QueryAnalysis(Record):
    """Section 0: the query with its references resolved, and its type."""

    original_query: str | None = None
    resolved_query: str
    query_type: _OneOf[Literal["specific_content", "general_question", "followup", "new_topic"]]
    was_resolved: bool
    reasoning: str
    content_reference: ContentReference | None = None


class ReflectionResult(Record):
    """Section 1: whether to proceed, or to ask the user what they mean."""

    decision: _OneOf[Literal["PROCEED", "CLARIFY"]]
    confidence: Score
    query_type: str | None = None
    is_followup: bool | None = None
    reasoning: str


class ContextSource(Record):
    """An earlier turn or a note that bears on the query."""

    path: PathText
    turn_number: int | None = None
    relevance: float
    summary: str


class CachedResearch(Record):
    """Earlier research on a topic, as `find_research` returns it and section 2 takes it."""

    topic: str
    quality: Score | None
    age: str | int | float
    fresh: bool | None = None
    path: PathText | None = None


class GatheredContext(Record):
    """Section 2: what was known before any tool was called, and whether it is enough."""

    session_preferences: JsonDict = {}
    relevant_turns: list[ContextSource] = []
    cached_research: CachedResearch | None = None
    sufficiency_assessment: str
    source_references: list[PathText] = []


class Goal(Record):
    """One goal of a plan. `dependencies` are the ids of other goals."""

    id: str
    description: str
    status: _OneOf[Literal["pending", "in_progress", "completed", "blocked", "failed"]] = Field(
        "pending", validate_default=True
    )
    dependencies: list[str] = []


class ToolRequest(Record):
    """A tool call that a plan asks for."""

    tool: str
    args: JsonDict = {}
    goal_id: str | None = None


class TaskPlan(Record):
    """Section 3: the goals, and the tools to call next."""

    decision: _OneOf[Literal["EXECUTE", "COMPLETE"]]
    reasoning: str
    goals: list[Goal] = []
    current_focus: str | None = None
    tool_requests: list[ToolRequest] = []
    route: _OneOf[Literal["coordinator", "synthesis", "clarify"]] | None = None


class ToolResult(Record):
    """The outcome of one tool call. `result` is any JSON."""

    tool: str
    success: bool
    goal_id: str | None = None
    result: JsonData = None
    error: str | None = None


class Claim(Record):
    """A statement taken from a source. It expires after `ttl_hours`, if that is given."""

    claim: str
    confidence: Score
    source: PathText
    ttl_hours: Annotated[float, Field(ge=0, le=1_000_000)] | None = None


class ToolExecutionResult(Record):
    """One iteration of section 4: the tools called, and the claims drawn from them."""

    iteration: int
    action: str
    reasoning: str
    tool_results: list[ToolResult] = []
    claims_extracted: list[Claim] = []
    progress_summary: str | None = None


class SynthesisResult(Record):
    """Section 5: the response to the user, and its citations."""

    response_preview: str
    full_response: str | None = None
    citations: list[PathText] = []
    validation_checklist: dict[str, bool] = {}


class ValidationCheck(Record):
    """One named check of a response."""

    name: str
    passed: bool


class GoalValidation(Record):
    """How well a response meets one goal of the plan."""

    goal_id: str
    addressed: bool
    quality: Score
    notes: str | None = None


class ValidationResult(Record):
    """Section 6: whether the response is approved, and what is wrong with it."""

    decision: _OneOf[Literal["APPROVE", "REVISE", "RETRY", "FAIL"]]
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
    """A turn's number, user, time of creation, labels and folder."""

    turn_number: int
    session_id: str
    timestamp: datetime | None
    topic: str | None
    intent: str | None
    quality: float | None
    status: str | None
    turn_dir: str  # from the vault's root


class Fact(Record):
    """One fact of a research document."""

    id: str | None  # the block id; a fact that a person typed may have none
    text: str
    expires_at: datetime | None = None
    expired: bool = False


class Listing(Record):
    """The findings of one `add_findings` call, which share a table, a block id and an expiry."""

    id: str | None
    findings: list[dict[str, Any]]
    expires_at: datetime | None = None
    expired: bool = False


class Research(Record):
    """A research document, as `ResearchManager.read` returns it."""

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
    """What is known of a cached page: its address, when it was visited, and what was kept."""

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
    """An answer found in a cached page, and where in it."""

    answer: str
    source: Literal["content_summary", "extracted_data", "page_content"]
    key: str | None  # where in the summary or data
    page: str  # the page's note, from the vault's root
    visited_at: datetime


class TurnSettings(Record):
    """The `[turns]` table of the settings file."""

    research_ttl_hours: _Hours = 6
    page_ttl_hours: _Hours = 6
