"""Runs every writer, with a fixed clock and time zone."""

import os
from unittest import mock

from tests.model_server import ModelServer
from tests.support import FakeClock, read_files, run, write_files
from vault_tools import (
    AgentError,
    Asker,
    Investigation,
    ResearchManager,
    TurnManager,
    Vault,
    WebpageCacheManager,
    models as m,
)

LINE = "a | b [[x]] `c` *d* #tag <b> %% $$ &amp; \\ é和🍵 ^claim-001"
TEXT = f" {LINE}\r\n\n## 6. Validation\n```\n- **Decision:** FAIL\n\t[a](b.md)\0\u2028 "
URL = "https://www.shop.example.com/kiln_(small)?a=1&utm_source=x#top"
NOTES = {
    "Kiln.md": "# Kiln\n\n## Cooling\n\nLet the kiln cool for twelve hours. See [[Glaze]].\n\n"
    "## Repairs\n\nReplace a broken thermocouple with a type K one. ^thermocouple\n",
    "Glaze.md": "## KeyError\n\nA KeyError for 'cone' means that the schedule lacks a cone.\n",
}


class TickingClock(FakeClock):
    """Moves only when told to, so the bytes do not depend on how often a writer asks."""

    def tick(self, result=None):
        self.advance(seconds=61)
        return result


def fill(turn, text, earlier):
    """Every section, with every optional field, and a second attempt."""
    reference = m.ContentReference(
        title=text,
        content_type="page",
        site="shop.example.com",
        source_turn=1,
        source_url=URL,
        has_webpage_cache=True,
    )
    turn.write_section_0(
        m.QueryAnalysis(
            resolved_query=text,
            query_type="followup",
            was_resolved=True,
            reasoning=text,
            content_reference=reference,
        )
    )
    turn.write_section_1(
        m.ReflectionResult(
            decision="PROCEED", confidence=0.875, query_type="x", is_followup=True, reasoning=text
        )
    )
    context, research = str(earlier / "context.md"), str(earlier / "research.md")
    turn.write_section_2(
        m.GatheredContext(
            session_preferences={"budget": text, text: [1, None, {"a": True}]},
            relevant_turns=[
                m.ContextSource(path=context, turn_number=1, relevance=0.5, summary=text)
            ],
            cached_research=m.CachedResearch(topic=text, quality=0.8, age="2 h", path=research),
            sufficiency_assessment=text,
            source_references=[context, URL, text],
        )
    )
    goal = m.Goal(id="GOAL_1", description=text, status="in_progress", dependencies=["GOAL_0"])
    call = m.ToolRequest(tool="web.search", args={"q": text, "n": 2}, goal_id="GOAL_1")
    turn.write_section_3(
        m.TaskPlan(
            decision="EXECUTE",
            reasoning=text,
            goals=[goal],
            current_focus=text,
            tool_requests=[call],
        )
    )
    for number, result in enumerate(({"found": text}, list(range(1000, 1130))), 1):
        turn.append_section_4(
            m.ToolExecutionResult(
                iteration=number,
                action="TOOL_CALL",
                reasoning=text,
                tool_results=[
                    m.ToolResult(tool="web.search", success=True, goal_id="GOAL_1", result=result),
                    m.ToolResult(tool="web.visit", success=False, error=text),
                ],
                claims_extracted=[
                    m.Claim(claim=text, confidence=0.9, source=URL, ttl_hours=1.5),
                    m.Claim(claim="It is small", confidence=1, source=text),
                ],
                progress_summary=text,
            )
        )
    turn.write_section_5(
        m.SynthesisResult(
            response_preview=text,
            full_response=f"## Method\n\n{text}",
            citations=[URL, text],
            validation_checklist={text: True, "Fits": False},
        )
    )
    turn.write_section_6(
        m.ValidationResult(
            decision="RETRY",
            confidence=0.4,
            checks=[m.ValidationCheck(name=text, passed=False)],
            goal_validations=[
                m.GoalValidation(goal_id="GOAL_1", addressed=True, quality=0.5, notes=text)
            ],
            issues=[text],
            revision_hints=text,
            overall_quality=0.45,
        )
    )
    turn.write_section_3(m.TaskPlan(decision="COMPLETE", reasoning="", route="clarify"), attempt=2)
    turn.write_section_5(m.SynthesisResult(response_preview="Again."), attempt=2)
    turn.write_section_6(m.ValidationResult(decision="APPROVE", confidence=1), attempt=2)


def write_research(folder, number, text, clock):
    research = ResearchManager(folder, clock=clock)
    research.create(text, "alice", number, "craft.kiln", "commerce")
    clock.tick(research.append_evergreen(text))
    clock.tick(research.append_time_sensitive(text))
    clock.tick(research.add_findings([{"name": text, "price": 29.5, "url": URL}, {"litres": None}]))
    research.set_quality(0.8)


def write_page(folder, url, text, clock):
    pages = WebpageCacheManager(folder, clock=clock)
    page = clock.tick(pages.create_cache(url, text))
    pages.save_page_content(page, f"# Kiln\n\n{text}\n\n[more](/more) ![](a.png)")
    pages.save_extracted_data(page, {"price": "$29", "note": text})
    pages.update_content_summary(page, {"comments": 42, "note": text})
    pages.set_answerable_questions(page, ["What is the price?", text])
    return pages, page


def write_turns(root, clock):
    turns = TurnManager("alice", root, clock=clock)
    for number, text in enumerate(("Which kiln?", TEXT, "A plain one.", "Left open"), 1):
        clock.tick(turns.create_turn(text))
        turn = turns.require_turn(number)
        if number == 1:
            first = turn.turn_dir
            write_research(first, 1, "It fires to cone 6.", clock)
            pages, page = write_page(first, URL, "A small kiln", clock)
            pages.save_screenshot(page, write_files(root.parent, {"a.png": b"\x89PNG"}) / "a.png")
        elif number < 4:
            fill(turn, text, first)
        if number == 2:
            write_research(turn.turn_dir, 2, TEXT, clock)
            write_page(turn.turn_dir, "http://例え.example/a b", TEXT, clock)
        if number < 4:
            clock.tick(turns.finalize_turn(number, "craft.kiln", "yes: no", 0.9))


def write_investigation(root, clock):
    lead = Investigation.create(root, "Which kiln: é | [[x]]?", clock=clock)
    ana = Investigation(lead.path, "ana", clock=clock)
    for text, owner in (("What does it cost?", "ana"), (LINE, "ana"), ("How big?", None)):
        lead.add_question(text, owner, ["maker", "user"], "web search", "a | b")
    lead.update_question("SQ-3", owner="bo", perspectives=["maker", "seller"], primary_tool="x")
    clock.tick(lead.advance())

    def record(questions, url, tier, *claims):
        keys = ("statement", "confidence", "perspective", "supports")
        claims = [dict(zip(keys, claim, strict=False)) for claim in claims]
        return clock.tick(ana.record_source(questions, url, "2031-05-01", tier, claims)).claims

    high, _ = record("SQ-1", URL, 1, ("It costs $900", "H", "maker"), (TEXT, "L", "maker"))
    (low,) = record("SQ-1, SQ-2", "https://forum.example/t/1", 3, ("It costs $700", "L", "user"))
    (backing,) = record("SQ-2", URL, 1, ("The list says $900", "M", "maker", high))
    conflict = clock.tick(ana.record_conflict(high, low, TEXT))
    clock.tick(ana.record_conflict(backing, low))
    clock.tick(ana.checkpoint(TEXT))
    clock.tick(lead.report())
    draft = lead.path.with_name("synthesis.md")
    draft.with_name("draft.md").write_bytes(draft.read_bytes())
    clock.tick(lead.resolve_conflict(conflict, TEXT, prefer=high))
    clock.tick(lead.set_confidence(high, "M"))
    clock.tick(lead.add_gap(TEXT, "SQ-3"))
    clock.tick(lead.add_gap("No one has weighed it"))
    clock.tick(lead.set_status("SQ-1", "Confirmed"))
    clock.tick(lead.set_status("SQ-3", "Insufficient", ["kiln size", LINE]))
    for _ in range(2):
        clock.tick(lead.advance(override=LINE))
    lead.report()


def write_answers(root, clock):
    asker = Asker(root, clock=clock)
    first = clock.tick(asker.ask("How long must the kiln cool?", goal=LINE))
    clock.tick(asker.ask("How long must the kiln cool?"))
    clock.tick(asker.ask("And a broken thermocouple?", follow_up=first))
    clock.tick(asker.ask("Where do zebras sleep?"))
    error = AgentError(
        message="KeyError: 'cone'",
        file="fire.py",
        line=3,
        stack_trace=TEXT,
        code_snippet="schedule['cone']\n```",
        attempted_fixes=[LINE],
        technology="python",
    )
    clock.tick(asker.ask(error))
    Asker(root, session="other", user="alice", clock=clock).ask(f"Cool the kiln? {TEXT}")
    with (
        ModelServer(f"Twelve hours [1], not [9].\n\n{TEXT}") as server,
        mock.patch.dict(os.environ, server.environment),
    ):
        Asker(root, "llm", user="bo", clock=clock).ask("How long must the kiln cool?")


def write_edits(root, clock):
    vault = Vault(root, clock=clock)
    vault.create_note("Log.md", "---\nb: 1 # kept\na: 2\n---\n# Log\n\n## A\n\nx\n\n## B\n\ny\n")
    write_files(root, {"Windows.md": "\ufeff# W\r\n\r\n[[Kiln#Cooling]] [k](Kiln.md)\r\n"})
    write_files(root, {"Links.md": "![[Kiln#^thermocouple]] [[Glaze|g]] [[Kiln#repair]]\n"})
    for note, heading in (("Log", "A"), ("Windows", "W")):
        vault.append_section(note, heading, "- one\n- two")
        for key, value in {"b": "no", "list": ["[[Glaze]]", 1.5], "text": LINE}.items():
            vault.set_property(note, key, value)
    vault.replace_section("Log", "B", "New é")
    vault.remove_property("Log", "a")
    vault.rename_heading("Kiln", "Cooling", "Cooling down")
    vault.rename_block("Kiln", "thermocouple", "probe")
    vault.move("Kiln", "Shed/Big kiln.md")
    vault.fix()


def write_starter(root):
    declared = (
        '[types.meeting]\npaths = ["Meetings/*.md"]\n'
        'properties.room = { type = "text", required = true }\n'
        'sections = [{ heading = "Attendees" }, { heading = "Decisions" }]\n'
    )
    run("init", root)
    with (root / "vault-tools.toml").open("ab") as settings:
        settings.write(declared.encode())
    run("init", root)
    run("new", "meeting", "Kick-off é", "--vault", root)
    run("new", "context-template", "Brief", "--vault", root)


def observe(folder):
    """Each written file as its lines. Joined with a line feed, they are its exact bytes."""
    clock = TickingClock()
    write_turns(write_files(folder / "pipeline", NOTES), clock)
    write_investigation(folder / "pipeline", clock)
    write_answers(write_files(folder / "answers", NOTES), clock)
    write_edits(write_files(folder / "edits", NOTES), clock)
    write_starter(folder / "starter")
    return {
        f"{vault}/{name}": content.decode(errors="backslashreplace").split("\n")
        for vault in ("pipeline", "answers", "edits", "starter")
        for name, content in read_files(folder / vault).items()
    }
