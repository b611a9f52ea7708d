"""The demo vault. Its story: someone picks a kettle. The shops and products are made up.

It uses only the public writers, as a pipeline would.
"""

from datetime import timedelta
from itertools import count
from pathlib import Path
from typing import Any

from vault_tools.core.clock import system_clock
from vault_tools.core.errors import VaultError
from vault_tools.features.answers.agent_error import AgentError
from vault_tools.features.answers.asker import Asker
from vault_tools.features.investigations.investigation import Investigation
from vault_tools.features.memory.memory import Memory
from vault_tools.features.turns import models as m
from vault_tools.features.turns.context import ContextManager
from vault_tools.features.turns.manager import TurnManager
from vault_tools.links.formatter import LinkFormatter
from vault_tools.vault.layout import initialise
from vault_tools.vault.vault import Vault


def make_demo(folder: Path) -> Vault:
    """Make a vault with the story in a new folder, or in one that holds only hidden files."""
    is_empty = folder.is_dir() and all(entry.name.startswith(".") for entry in folder.iterdir())
    if folder.exists() and not is_empty:
        raise VaultError(f"{folder} is not an empty folder; name a new one for the demo")
    # The clock starts a little while ago and moves on with each use, so that the turns have ages.
    start, seconds = system_clock() - timedelta(minutes=30), count(9, 9)
    vault = Vault(folder, clock=lambda: start + timedelta(seconds=next(seconds)))
    initialise(vault)
    turns, links = TurnManager(USER, vault), LinkFormatter(vault)
    _follow_up(turns, links, _compare_kettles(turns, links))
    memory = Memory(USER, vault)
    _talk_about_tea(memory)
    _brewing_guide(vault, turns, links, memory.gather("green tea", limit=2))
    return vault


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


def _begin(
    turn: ContextManager, resolved: str, reference: m.ContentReference | None = None
) -> None:
    """Analyse the query and decide to proceed. With a `reference`, the query is a follow-up."""
    kind: Any
    kind, reasoning = "new_topic", "The query stands alone."
    if reference:
        kind, reasoning = "followup", "'That page' is the review from the last turn."
    analysis = m.QueryAnalysis(
        resolved_query=resolved,
        query_type=kind,
        was_resolved=bool(reference),
        reasoning=reasoning,
        content_reference=reference,
    )
    turn.write_section_0(analysis)
    reflection = m.ReflectionResult(
        decision="PROCEED",
        confidence=0.95,
        query_type=kind,
        is_followup=bool(reference),
        reasoning="The request is clear.",
    )
    turn.write_section_1(reflection)


def _plan_search(turn: ContextManager, reasoning: str, shop: str) -> None:
    arguments = {"query": "gooseneck kettle", "site": shop}
    plan = m.TaskPlan(
        decision="EXECUTE",
        reasoning=reasoning,
        goals=[m.Goal(id="GOAL_1", description="Find prices at two shops", status="in_progress")],
        current_focus="GOAL_1",
        tool_requests=[m.ToolRequest(tool="web.search", args=arguments, goal_id="GOAL_1")],
        route="coordinator",
    )
    turn.write_section_3(plan)


def _execute(turn: ContextManager, iteration: int, reasoning: str, **fields: Any) -> list[str]:
    fields |= {"iteration": iteration, "action": "TOOL_CALL", "reasoning": reasoning}
    return turn.append_section_4(m.ToolExecutionResult(**fields))


def _respond(turn: ContextManager, preview: str, **fields: Any) -> None:
    turn.write_section_5(m.SynthesisResult(response_preview=preview, **fields))


def _judge(turn: ContextManager, decision: str, quality: float, **fields: Any) -> None:
    fields = {"decision": decision, "confidence": 0.9, "overall_quality": quality, **fields}
    turn.write_section_6(m.ValidationResult(**fields))


def _approve(turn: ContextManager, topic: str, intent: str, quality: float) -> None:
    checks = [{"name": name, "passed": True} for name in ("claims_supported", "query_addressed")]
    _judge(turn, "APPROVE", quality, checks=checks)
    turn.finalize(topic, intent, quality)


def _compare_kettles(turns: TurnManager, links: LinkFormatter) -> str:
    """A first round fails, so the plan is retried. Gives a link to a lasting fact."""
    query = "What is the cheapest gooseneck kettle with temperature control?"
    number, turn = turns.create_turn(query)
    _begin(turn, query)
    gathered = m.GatheredContext(
        session_preferences=_PREFERENCES, sufficiency_assessment="Fresh research is needed."
    )
    turn.write_section_2(gathered)
    _plan_search(turn, "Prices change, so ask the shops.", "shop.example.com")
    crane = {"name": "Crane Pro", "price": "$54", "vendor": "Example Shop", "litres": 1.0}
    crane["url"] = "https://shop.example.com/crane-pro"
    (crane_claim,) = _execute(
        turn,
        1,
        "Search the first shop, and open its second page.",
        tool_results=[
            m.ToolResult(tool="web.search", success=True, goal_id="GOAL_1", result=crane),
            m.ToolResult(tool="web.open", success=False, error=TRACEBACK),
        ],
        claims_extracted=[_price_claim(crane)],
        progress_summary="One price so far.",
    )
    _respond(turn, "The Crane Pro costs $54.")
    checks = [m.ValidationCheck(name="query_addressed", passed=False)]
    goals = [m.GoalValidation(goal_id="GOAL_1", addressed=False, quality=0.4, notes="One shop")]
    issues = ["One price cannot show which kettle is cheapest"]
    _judge(
        turn, "RETRY", 0.4, confidence=0.85, checks=checks, goal_validations=goals, issues=issues
    )

    _plan_search(turn, "Try a second shop, and a review.", "store.example.org")
    heron = {"name": "Heron Mini", "price": "$29", "vendor": "Sample Store", "litres": 0.6}
    heron["url"] = "https://store.example.org/heron-mini"
    page = turn.pages.create_cache(REVIEW, "Gooseneck kettles, tested")
    turn.pages.save_page_content(page, _REVIEW_TEXT)
    turn.pages.save_extracted_data(page, {"kettles_tested": ["Heron Mini", "Crane Pro"]})
    turn.pages.update_content_summary(page, {"page_info": "3 pages", "comment_count": 42})
    review = links.dual_link(turn.context_path, page / "page_content.md", "review")
    tested = m.Claim(claim="The Heron Mini keeps within 2 °C", confidence=0.8, source=review)
    heron_claim, _ = _execute(
        turn,
        2,
        "Search the second shop, and read a comparison.",
        tool_results=[m.ToolResult(tool="web.search", success=True, result=heron)],
        claims_extracted=[_price_claim(heron), tested],
        progress_summary="Both shops answered.",
    )

    research = turn.research
    research.create(query, USER, number, "commerce.kettle", "commerce")
    fact = research.append_evergreen("A gooseneck spout pours slowly, which suits coffee and tea.")
    research.append_time_sensitive("Sample Store ships the Heron Mini free this week.")
    research.add_findings([heron, crane])
    research.set_quality(0.85)

    response = "The **Heron Mini** is cheapest at $29 [1]; the Crane Pro is $54 [2]."
    citations = [
        links.block_link(turn.context_path, heron_claim, "Heron Mini price"),
        links.block_link(turn.context_path, crane_claim, "Crane Pro price"),
    ]
    checklist = {"Claims match evidence": True, "Answers the query": True}
    _respond(turn, response, citations=citations, validation_checklist=checklist)
    _approve(turn, "commerce.kettle", "commerce", 0.9)
    return links.block_link(research.research_path, fact, "Why a gooseneck")


def _price_claim(product: dict[str, object]) -> m.Claim:
    claim = f"The {product['name']} costs {product['price']} at {product['vendor']}"
    return m.Claim(claim=claim, confidence=0.9, source=str(product["url"]), ttl_hours=6)


def _follow_up(turns: TurnManager, links: LinkFormatter, fact: str) -> None:
    """Answered from the first turn's page and research, with no tool call."""
    query, title = "How many comments did that page have?", "Gooseneck kettles, tested"
    _, turn = turns.create_turn(query)
    reference = m.ContentReference(
        title=title,
        content_type="article",
        source_turn=1,
        source_url=REVIEW,
        has_webpage_cache=True,
    )
    _begin(turn, f"How many comments does '{title}' have?", reference)
    cached = turn.pages.get_cached_answer(REVIEW, query)
    assert cached is not None
    path = f"users/{USER}/turns/turn_000001/context.md"
    summary = "Compared two kettles, and read a review"
    gathered = m.GatheredContext(
        session_preferences=_PREFERENCES,
        relevant_turns=[m.ContextSource(path=path, turn_number=1, relevance=0.95, summary=summary)],
        cached_research=turns.find_research("commerce")[0],
        sufficiency_assessment="The captured page has the answer.",
        source_references=[links.source_reference(turn.context_path, cached.page, 1, "Review")],
    )
    turn.write_section_2(gathered)
    plan = m.TaskPlan(decision="COMPLETE", reasoning="No visit is needed.", route="synthesis")
    turn.write_section_3(plan)
    response = f"It had {cached.answer} comments [1]. Both kettles pour slowly [2]."
    review = links.dual_link(turn.context_path, cached.page, "review")
    _respond(turn, response, citations=[review, fact])
    _approve(turn, "commerce.kettle", "recall", 0.95)


def _brewing_guide(
    vault: Vault, turns: TurnManager, links: LinkFormatter, gathered: m.GatheredContext
) -> None:
    """A first draft is revised. It draws on memory, an investigation and an answered error."""
    _, turn = turns.create_turn("How should I brew green tea with it?")
    _begin(turn, "How should I brew green tea?")
    references = gathered.source_references
    for path, about in (
        (_investigate(vault), "Investigation of brewing"),
        (_answer_error(vault), "Why the first shop timed out"),
    ):
        index = len(references) + 1
        references.append(links.source_reference(turn.context_path, path, index, about))
    turn.write_section_2(gathered)
    _respond(turn, "Use water that is not too hot.")
    issues = ["The answer is too vague to act on"]
    _judge(turn, "REVISE", 0.5, issues=issues, revision_hints="Give the temperature and the time.")
    method = (
        "## Method\n\n1. Set the kettle to **75 °C**.\n2. Pour over 3 g of leaves.\n"
        "3. Steep for two minutes.\n\n## If it tastes bitter\n\nGo down by 5 °C."
    )
    _respond(turn, "Steep at 75 °C for two minutes.", full_response=method)
    _approve(turn, "cooking.tea", "informational", 0.65)


def _talk_about_tea(memory: Memory) -> None:
    """Three exchanges, with a tool call and code. Two of them are the sources of facts."""
    call = {"id": "call_1", "function": {"name": "caffeine", "arguments": '{"drink": "sencha"}'}}
    timer = "Here is one:\n\n```python\nimport time\n\ntime.sleep(90)\nprint('Pour!')\n```"
    said: list[dict[str, object]] = [
        {"role": "system", "content": "You are a brief and friendly kitchen helper."},
        {"role": "user", "content": "I drink coffee every morning, and sleep badly. Any ideas?"},
        {"role": "assistant", "content": "Try **green tea** for a week. It has far less caffeine."},
        {"role": "user", "content": "Done, I have given up coffee. How much is in sencha?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": "30 mg in a cup of 240 ml"},
        {"role": "assistant", "content": "About **30 mg** a cup, a third of what coffee has."},
        {"role": "user", "content": "Write me a timer for steeping it."},
        {"role": "assistant", "content": timer},
    ]
    first, second, _ = memory.record(said, thread="tea", title="From coffee to tea")
    memory.remember("Drinks coffee in the morning", key="drink", source=first)
    memory.remember("Has given up coffee for green tea", key="drink", source=second)
