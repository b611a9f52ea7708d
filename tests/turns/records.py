"""One small record of each phase, and strategies for awkward ones."""

from hypothesis import strategies as st

from vault_tools import models as m

ANALYSIS = m.QueryAnalysis(
    resolved_query="Which kiln?", query_type="new_topic", was_resolved=False, reasoning="Alone."
)
REFLECTION = m.ReflectionResult(decision="PROCEED", confidence=0.95, reasoning="Clear.")
GATHERED = m.GatheredContext(
    session_preferences={"budget": "under $60"}, sufficiency_assessment="No."
)
PLAN = m.TaskPlan(
    decision="EXECUTE", reasoning="Look.", goals=[m.Goal(id="GOAL_1", description="Find one")]
)
SYNTHESIS = m.SynthesisResult(
    response_preview="The small one.", validation_checklist={"Fits": True}
)
VALIDATION = m.ValidationResult(decision="APPROVE", confidence=0.9, overall_quality=0.9)


def iteration(number=1, claim="It costs $29", **claim_fields):
    fields = {"confidence": 0.9, "source": "https://shop.example.com/kiln", **claim_fields}
    return m.ToolExecutionResult(
        iteration=number,
        action="TOOL_CALL",
        reasoning="Search.",
        tool_results=[m.ToolResult(tool="web.search", success=True)],
        claims_extracted=[m.Claim(claim=claim, **fields)],
    )


PIECES = [
    *"\n\n\n\t\r\0\x0c\x85\u2028\u00a0\ud800\ufeff\u200b   ",
    *"`*_[]()|\\#^$%&<>=~-+:;,.!'\"/x1é和🍵→",
    *("\r\n", "```", "~~~", "    ", "%%", "$$", "<!--", "-->", "<div>", "<br>", "<%", "%>", "---"),
    *("[[x]]", "![[x.png]]", "[a](b.md)", "[^1]", "[^1]: ", "[a]: b", " #tag", " ^claim-001", "> "),
    *("## 6. Validation", "### Iteration 9", "**Decision:** FAIL", "**Citations:**", "- ", "1. "),
    *(
        "&amp;",
        "&#10;",
        "&#010;",
        "[!note]",
        "```dataviewjs\n",
        "`$= x`",
        "| a | b |\n|-|-|\n",
        '""',
    ),
    *("[x] ", " (Goal: a)", "https://example.org/a_b?c=1&d#e", "true", "null", "Home"),
]
text = st.lists(st.sampled_from(PIECES), max_size=7).map("".join) | st.text(max_size=12)
score = st.floats(0, 1)
data = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3),
    max_leaves=5,
)
number = st.none() | st.integers(-3, 10**6)


def optional(strategy):
    return st.none() | strategy


def few(strategy):
    return st.lists(strategy, max_size=3)


def mapping(values):
    return st.dictionaries(text, values, max_size=3)


def record(kind, **fields):
    return st.fixed_dictionaries(fields).map(lambda values: kind(**values))


analyses = record(
    m.QueryAnalysis,
    original_query=optional(text),
    resolved_query=text,
    query_type=st.sampled_from(["followup", "specific_content"]),
    was_resolved=st.booleans(),
    reasoning=text,
    content_reference=optional(
        record(
            m.ContentReference,
            title=text,
            content_type=text,
            site=optional(text),
            source_turn=number,
            source_url=optional(text),
            has_webpage_cache=optional(st.booleans()),
            webpage_cache_path=optional(text),
        )
    ),
)
reflections = record(
    m.ReflectionResult,
    decision=st.just("CLARIFY"),
    confidence=score,
    query_type=optional(text),
    is_followup=optional(st.booleans()),
    reasoning=text,
)
gathered = record(
    m.GatheredContext,
    session_preferences=mapping(data),
    relevant_turns=few(
        record(m.ContextSource, path=text, turn_number=number, relevance=score, summary=text)
    ),
    cached_research=optional(
        record(m.CachedResearch, topic=text, quality=optional(score), age=text, path=optional(text))
    ),
    sufficiency_assessment=text,
    source_references=few(text),
)
plans = record(
    m.TaskPlan,
    decision=st.just("COMPLETE"),
    reasoning=text,
    goals=few(
        record(
            m.Goal, id=text, description=text, status=st.just("in_progress"), dependencies=few(text)
        )
    ),
    current_focus=optional(text),
    tool_requests=few(record(m.ToolRequest, tool=text, args=mapping(data), goal_id=optional(text))),
    route=optional(st.just("clarify")),
)
iterations = record(
    m.ToolExecutionResult,
    iteration=st.integers(-1, 5),
    action=text,
    reasoning=text,
    tool_results=few(
        record(
            m.ToolResult,
            tool=text,
            success=st.booleans(),
            goal_id=optional(text),
            result=data | data.map(lambda value: [value] * 60),
            error=optional(text),
        )
    ),
    claims_extracted=few(
        record(
            m.Claim,
            claim=text,
            confidence=score,
            source=text,
            ttl_hours=optional(st.floats(0, 999)),
        )
    ),
    progress_summary=optional(text),
)
syntheses = record(
    m.SynthesisResult,
    response_preview=text,
    full_response=optional(st.lists(text, max_size=4).map("\n".join)),
    citations=few(text),
    validation_checklist=mapping(st.booleans()),
)
validations = record(
    m.ValidationResult,
    decision=st.just("RETRY"),
    confidence=score,
    checks=few(record(m.ValidationCheck, name=text, passed=st.booleans())),
    goal_validations=few(
        record(
            m.GoalValidation,
            goal_id=text,
            addressed=st.booleans(),
            quality=score,
            notes=optional(text),
        )
    ),
    issues=few(text),
    revision_hints=optional(text),
    overall_quality=optional(score),
)
