"""The demo vault. Its story: someone picks a kettle. The shops and products are made up.

It uses only the public writers, as a pipeline would.
"""

from datetime import datetime, timedelta
from pathlib import Path

from vault_tools.core.clock import system_clock
from vault_tools.core.errors import VaultError
from vault_tools.features.answers.agent_error import AgentError
from vault_tools.features.answers.asker import Asker
from vault_tools.features.investigations.investigation import Investigation
from vault_tools.features.memory.memory import Memory
from vault_tools.features.turns import models as m
from vault_tools.features.turns.context import ContextManager
from vault_tools.features.turns.manager import TurnManager
from vault_tools.features.turns.pages import WebpageCacheManager
from vault_tools.features.turns.research import ResearchManager
from vault_tools.links.formatter import LinkFormatter
from vault_tools.starter.layout import initialise
from vault_tools.vault.vault import Vault


class _StoryClock:
    """Starts a little while ago and moves on with each use, so that the turns have ages."""

    def __init__(self) -> None:
        self._now = system_clock() - timedelta(minutes=30)

    def __call__(self) -> datetime:
        self._now += timedelta(seconds=9)
        return self._now


def make_demo(folder: Path) -> Vault:
    if folder.exists() and not (folder.is_dir() and _is_empty(folder)):
        raise VaultError(f"{folder} is not an empty folder; name a new one for the demo")
    vault = Vault(folder, clock=_StoryClock())
    initialise(vault)
    _write_story(vault)
    return vault


def _is_empty(folder: Path) -> bool:
    return all(entry.name.startswith(".") for entry in folder.iterdir())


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


def _investigate(vault: Vault) -> str:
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


def _answer_error(vault: Vault) -> str:
    """Puts a tool's error to the vault itself, and gives the path of the answer."""
    vault.create_note("Runbook", _RUNBOOK)
    error = AgentError(
        message=TRACEBACK.rpartition("\n")[2], file="tools/web.py", line=41, stack_trace=TRACEBACK
    )
    return Asker(vault).ask(error).note


USER = "alice"
REVIEW = "https://reviews.example.com/kettles/gooseneck"

_PREFERENCES = {"budget": "under $60", "language": "en"}
_REVIEW_TEXT = """# Gooseneck kettles, tested

We boiled a litre in each kettle twenty times, and poured by hand.

The Heron Mini holds 0.6 litres and keeps within 2 °C of the set temperature.

The Crane Pro holds a full litre, and has the steadier pour.

[Next page](/kettles/gooseneck?page=2)
"""


def _write_story(vault: Vault) -> None:
    turns = TurnManager(USER, vault)
    fact = _compare_kettles(vault, turns)
    _follow_up(vault, turns, fact)
    memory = Memory(USER, vault)
    memory.remember("Drinks coffee in the morning", key="drink")
    memory.remember("Has given up coffee for green tea", key="drink")
    _brewing_guide(vault, turns, memory.gather("green tea", limit=2))


def _begin(turns: TurnManager, query: str, analysis: m.QueryAnalysis) -> tuple[int, ContextManager]:
    number, turn = turns.create_turn(query)
    turn.write_section_0(analysis)
    turn.write_section_1(
        m.ReflectionResult(
            decision="PROCEED",
            confidence=0.95,
            query_type=analysis.query_type,
            is_followup=analysis.query_type == "followup",
            reasoning="The request is clear.",
        )
    )
    return number, turn


def _new_topic(resolved: str) -> m.QueryAnalysis:
    return m.QueryAnalysis(
        resolved_query=resolved,
        query_type="new_topic",
        was_resolved=False,
        reasoning="The query stands alone.",
    )


def _approve(turn: ContextManager, quality: float) -> None:
    checks = [
        m.ValidationCheck(name=n, passed=True) for n in ("claims_supported", "query_addressed")
    ]
    turn.write_section_6(
        m.ValidationResult(
            decision="APPROVE", confidence=0.9, checks=checks, overall_quality=quality
        )
    )


def _search_plan(reasoning: str, shop: str) -> m.TaskPlan:
    return m.TaskPlan(
        decision="EXECUTE",
        reasoning=reasoning,
        goals=[m.Goal(id="GOAL_1", description="Find prices at two shops", status="in_progress")],
        current_focus="GOAL_1",
        tool_requests=[
            m.ToolRequest(
                tool="web.search",
                args={"query": "gooseneck kettle", "site": shop},
                goal_id="GOAL_1",
            )
        ],
        route="coordinator",
    )


def _compare_kettles(vault: Vault, turns: TurnManager) -> str:
    """A first round fails, so the plan is retried. Gives a link to a lasting fact."""
    query = "What is the cheapest gooseneck kettle with temperature control?"
    number, turn = _begin(turns, query, _new_topic(query))
    links = LinkFormatter(vault)
    turn.write_section_2(
        m.GatheredContext(
            session_preferences=_PREFERENCES, sufficiency_assessment="Fresh research is needed."
        )
    )
    turn.write_section_3(_search_plan("Prices change, so ask the shops.", "shop.example.com"))
    crane = {"name": "Crane Pro", "price": "$54", "vendor": "Example Shop", "litres": 1.0}
    crane["url"] = "https://shop.example.com/crane-pro"
    (crane_claim,) = turn.append_section_4(
        m.ToolExecutionResult(
            iteration=1,
            action="TOOL_CALL",
            reasoning="Search the first shop, and open its second page.",
            tool_results=[
                m.ToolResult(tool="web.search", success=True, goal_id="GOAL_1", result=crane),
                m.ToolResult(tool="web.open", success=False, error=TRACEBACK),
            ],
            claims_extracted=[_price_claim(crane)],
            progress_summary="One price so far.",
        )
    )
    turn.write_section_5(m.SynthesisResult(response_preview="The Crane Pro costs $54."))
    turn.write_section_6(
        m.ValidationResult(
            decision="RETRY",
            confidence=0.85,
            checks=[m.ValidationCheck(name="query_addressed", passed=False)],
            goal_validations=[
                m.GoalValidation(goal_id="GOAL_1", addressed=False, quality=0.4, notes="One shop")
            ],
            issues=["One price cannot show which kettle is cheapest"],
            overall_quality=0.4,
        )
    )

    turn.write_section_3(_search_plan("Try a second shop, and a review.", "store.example.org"))
    heron = {"name": "Heron Mini", "price": "$29", "vendor": "Sample Store", "litres": 0.6}
    heron["url"] = "https://store.example.org/heron-mini"
    page = _capture_review(vault, turn)
    heron_claim, _ = turn.append_section_4(
        m.ToolExecutionResult(
            iteration=2,
            action="TOOL_CALL",
            reasoning="Search the second shop, and read a comparison.",
            tool_results=[m.ToolResult(tool="web.search", success=True, result=heron)],
            claims_extracted=[
                _price_claim(heron),
                m.Claim(claim="The Heron Mini keeps within 2 °C", confidence=0.8, source=page),
            ],
            progress_summary="Both shops answered.",
        )
    )

    research = ResearchManager(turn.turn_dir, vault=vault)
    research.create(query, USER, number, "commerce.kettle", "commerce")
    fact = research.append_evergreen("A gooseneck spout pours slowly, which suits coffee and tea.")
    research.append_time_sensitive("Sample Store ships the Heron Mini free this week.")
    research.add_findings([heron, crane])
    research.set_quality(0.85)

    turn.write_section_5(
        m.SynthesisResult(
            response_preview="The **Heron Mini** is cheapest at $29 [1]; the Crane Pro is $54 [2].",
            citations=[
                links.block_link(turn.context_path, heron_claim, "Heron Mini price"),
                links.block_link(turn.context_path, crane_claim, "Crane Pro price"),
            ],
            validation_checklist={"Claims match evidence": True, "Answers the query": True},
        )
    )
    _approve(turn, 0.9)
    turns.finalize_turn(number, topic="commerce.kettle", intent="commerce", quality=0.9)
    return links.block_link(research.research_path, fact, "Why a gooseneck")


def _price_claim(product: dict[str, object]) -> m.Claim:
    claim = f"The {product['name']} costs {product['price']} at {product['vendor']}"
    return m.Claim(claim=claim, confidence=0.9, source=str(product["url"]), ttl_hours=6)


def _capture_review(vault: Vault, turn: ContextManager) -> str:
    pages = WebpageCacheManager(turn.turn_dir, vault=vault)
    page = pages.create_cache(REVIEW, "Gooseneck kettles, tested")
    pages.save_page_content(page, _REVIEW_TEXT)
    pages.save_extracted_data(page, {"kettles_tested": ["Heron Mini", "Crane Pro"]})
    pages.update_content_summary(page, {"page_info": "3 pages", "comment_count": 42})
    return LinkFormatter(vault).dual_link(turn.context_path, page / "page_content.md", "review")


def _follow_up(vault: Vault, turns: TurnManager, fact: str) -> None:
    """Answered from the first turn's page and research, with no tool call."""
    query = "How many comments did that page have?"
    number, turn = _begin(
        turns,
        query,
        m.QueryAnalysis(
            resolved_query="How many comments does 'Gooseneck kettles, tested' have?",
            query_type="followup",
            was_resolved=True,
            reasoning="'That page' is the review from the last turn.",
            content_reference=m.ContentReference(
                title="Gooseneck kettles, tested",
                content_type="article",
                source_turn=1,
                source_url=REVIEW,
                has_webpage_cache=True,
            ),
        ),
    )
    cached = WebpageCacheManager(turn.turn_dir, vault=vault).get_cached_answer(REVIEW, query)
    assert cached is not None
    links = LinkFormatter(vault)
    turn.write_section_2(
        m.GatheredContext(
            session_preferences=_PREFERENCES,
            relevant_turns=[
                m.ContextSource(
                    path=f"users/{USER}/turns/turn_000001/context.md",
                    turn_number=1,
                    relevance=0.95,
                    summary="Compared two kettles, and read a review",
                )
            ],
            cached_research=turns.find_research("commerce")[0],
            sufficiency_assessment="The captured page has the answer.",
            source_references=[links.source_reference(turn.context_path, cached.page, 1, "Review")],
        )
    )
    turn.write_section_3(
        m.TaskPlan(decision="COMPLETE", reasoning="No visit is needed.", route="synthesis")
    )
    turn.write_section_5(
        m.SynthesisResult(
            response_preview=f"It had {cached.answer} comments [1]. Both kettles pour slowly [2].",
            citations=[links.dual_link(turn.context_path, cached.page, "review"), fact],
        )
    )
    _approve(turn, 0.95)
    turns.finalize_turn(number, topic="commerce.kettle", intent="recall", quality=0.95)


def _brewing_guide(vault: Vault, turns: TurnManager, gathered: m.GatheredContext) -> None:
    """A first draft is revised. It draws on memory, an investigation and an answered error."""
    query = "How should I brew green tea with it?"
    number, turn = _begin(turns, query, _new_topic("How should I brew green tea?"))
    links = LinkFormatter(vault)
    sources = {
        "Investigation of brewing": _investigate(vault),
        "Why the first shop timed out": _answer_error(vault),
    }
    for description, path in sources.items():
        index = len(gathered.source_references) + 1
        gathered.source_references.append(
            links.source_reference(turn.context_path, path, index, description)
        )
    turn.write_section_2(gathered)
    turn.write_section_5(m.SynthesisResult(response_preview="Use water that is not too hot."))
    turn.write_section_6(
        m.ValidationResult(
            decision="REVISE",
            confidence=0.9,
            issues=["The answer is too vague to act on"],
            revision_hints="Give the temperature and the time.",
            overall_quality=0.5,
        )
    )
    turn.write_section_5(
        m.SynthesisResult(
            response_preview="Steep at 75 °C for two minutes.",
            full_response=(
                "## Method\n\n1. Set the kettle to **75 °C**.\n2. Pour over 3 g of leaves.\n"
                "3. Steep for two minutes.\n\n## If it tastes bitter\n\nGo down by 5 °C."
            ),
        )
    )
    _approve(turn, 0.65)
    turns.finalize_turn(number, topic="cooking.tea", intent="informational", quality=0.65)
