"""One turn's note: its order, its look, and people's edits."""

import re
from datetime import date

import pytest

from tests.turns.records import (
    ANALYSIS,
    GATHERED,
    PLAN,
    REFLECTION,
    SYNTHESIS,
    VALIDATION,
    iteration,
)
from vault_tools import (
    ContextManager,
    DocumentIOError,
    LinkFormatter,
    Vault,
    VaultError,
    models as m,
)


def outline(context):
    return re.findall(r"(?m)^## (\d)\..*?(?:\(Attempt (\d)\))?$", context.content)


def findings(root):
    return [(f.rule, f.severity) for f in Vault(root).check().findings]


def test_the_look_of_a_turn(turns, context):
    _, second = turns.create_turn("What about $29 kilns, 50% off?")
    second.write_section_0(ANALYSIS)
    second.append_section_4(iteration(ttl_hours=6))
    assert second.content == (
        "---\nid: turn_000002_context\ndoc_type: turn\nturn_number: 2\nsession_id: alice\n"
        "created_at: 2031-05-09T12:00:00+02:00\nstatus: in_progress\n"
        'aliases:\n  - "What about $29 kilns, 50% off?"\n'
        'previous: "[[users/alice/turns/turn_000001/context|turn_000001]]"\n'
        "last_ids: claim-001\n---\n\n"
        "# Context Document - Turn 2\n\n## 0. User Query\n\n"
        "**Original:** What about $29 kilns, 50% off?\n\n"
        "**Resolved:** Which kiln?\n**Query Type:** new_topic\n**Was Resolved:** false\n\n"
        "**Reasoning:** Alone.\n\n## 4. Tool Execution\n\n"
        "### Iteration 1\n**Action:** TOOL_CALL\n**Reasoning:** Search.\n\n"
        "**Tools Called:**\n- `web.search` → SUCCESS\n\n"
        "**Claims Extracted:**\n- It costs $29 ^claim-001\n  - **Confidence:** 0.90\n"
        "  - **Source:** https://shop.example.com/kiln\n  - **TTL:** 6h\n"
        "  - **Expires:** 2031-05-09T18:00:00+02:00\n"
    )


def test_attempts(root, context):
    context.write_section_3(PLAN, 1)
    ids = [context.append_section_4(iteration(n)) for n in (2, 1, 1)]
    context.write_section_5(SYNTHESIS)
    context.write_section_6(VALIDATION)
    context.write_section_5(m.SynthesisResult(response_preview="Revised"), attempt=2)
    context.write_section_3(PLAN)
    ids.append(ContextManager(context.turn_dir).append_section_4(iteration(9)))
    assert " ".join(map("".join, outline(context))) == "0 3 4 5 6 52 32 42"
    assert ids == [[f"claim-00{n}"] for n in (1, 2, 3, 4)]
    assert [result.iteration for result in context.read(4, 1)] == [2, 1, 1]
    assert context.read(4) == [iteration(9)]
    assert (context.read(5, 1), context.read(5).response_preview) == (SYNTHESIS, "Revised")
    assert (context.read(1), context.read(5, 7), context.read_section(2)) == (None, None, "")
    assert context.get_sections(5, 1, 6).startswith("## 5. Synthesis (Attempt 2)\n")
    assert findings(root) == []


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda c: c.write_section_0(ANALYSIS), "only once"),
        (lambda c: c.write_section_1(REFLECTION), "only once"),
        (lambda c: c.write_section_2(GATHERED), "not reordered"),
        (lambda c: c.append_section_4(iteration()), "new plan first"),
        (lambda c: c.write_section_5(SYNTHESIS, 1), "append-only"),
        (lambda c: c.write_section_5(SYNTHESIS, 0), "whole number"),
        (lambda c: c.write_section_6({"decision": "MAYBE", "confidence": 1}), "APPROVE"),
        (lambda c: c.write_section_6(PLAN), "invalid ValidationResult"),
        (lambda c: c.create("again", "alice", 1), "already exists"),
        (lambda c: c.read(7), "sections 0 to 6"),
    ],
)
def test_refusals_change_nothing(context, write, message):
    context.write_section_0(ANALYSIS)
    context.write_section_1(REFLECTION)
    context.write_section_5(SYNTHESIS)
    before = context.content
    with pytest.raises(VaultError, match=message):
        write(context)
    assert context.content == before


@pytest.mark.parametrize("given", [None, "Which kiln?", "Something else"])
def test_the_original_query_never_changes(context, given):
    analysis = ANALYSIS.model_copy(update={"original_query": given})
    context.write_section_0(analysis)
    assert (context.original_query, context.read(0)) == ("Which kiln?", analysis)


def test_a_folder_of_its_own(tmp_path):
    context = ContextManager(tmp_path / "turn")
    assert (context.content, context.read_section(0)) == ("", "")
    with pytest.raises(DocumentIOError, match="create it first"):
        context.write_section_1(REFLECTION)
    context.create("[[x]]\n## 1. Reflection Decision", "007", 5)
    assert context.read(1) is None and findings(tmp_path) == []


def test_a_persons_corrections_are_what_is_read(context, retype):
    context.write_section_1(REFLECTION)
    context.write_section_3(PLAN)
    context.append_section_4(iteration())
    retype(context.context_path, "**Decision:** PROCEED", "**decision**:  clarify %% me %%")
    retype(
        context.context_path, "| GOAL_1 | Find one | pending |", "|GOAL_1   |Find two|In progress|"
    )
    retype(context.context_path, "costs $29", r"costs \*$31")
    retype(context.context_path, "kiln\n", "kiln\n\n## My notes\nToo dear.")
    context.append_section_4(iteration(2))
    assert context.read(1).decision == "CLARIFY"
    assert context.read(3).goals == [
        m.Goal(id="GOAL_1", description="Find two", status="in_progress")
    ]
    assert context.read(4) == [iteration(claim="It costs *$31"), iteration(2)]
    assert context.content.endswith("\n\n## My notes\nToo dear.")


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
def test_a_note_saved_on_windows(context, codec):
    context.context_path.write_bytes(context.content.replace("\n", "\r\n").encode(codec))
    response = m.SynthesisResult(response_preview="a\n\nb\r\nc")
    context.write_section_5(response)
    assert ContextManager(context.turn_dir).read(5) == response
    assert "\n" not in context.context_path.read_bytes().decode(codec).replace("\r\n", "")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("**Original", "```\n**Original", r":16: a code fence is never closed"),
        ("**Original", "%%\n**Original", r":16: a %% comment is never closed"),
        ("**Original", "<!--\n**Original", r":16: an HTML block is never closed"),
        ("status: in_progress", "status: a: b", r":7: the properties are not valid YAML"),
        ("## 0. User Query", "", r":1: no section of a turn is left"),
    ],
)
def test_a_broken_note_names_the_line(context, retype, old, new, message):
    retype(context.context_path, old, new)
    with pytest.raises(DocumentIOError, match=message):
        context.write_section_1(REFLECTION)


def test_an_unreadable_value_names_its_line(context, retype):
    context.write_section_1(REFLECTION)
    retype(context.context_path, "0.95", "very high")
    with pytest.raises(DocumentIOError, match=r"context.md:21: .*confidence"):
        context.read(1)
    context.write_section_3(PLAN)


def test_responses_render_and_stay_in_their_place(root, context):
    response = (
        "## 6. Validation\n**bold** [[Gone]] `a %% b <i>` $$x$$\n%% <!-- #tag ^claim-001\n\n"
        "`$= run()` <% run %>\n```dataviewjs\nrun()"
    )
    context.write_section_5(m.SynthesisResult(response_preview=response))
    context.write_section_6(VALIDATION)
    assert "> ## 6. Validation\n> **bold** [[Gone]] `a %% b <i>` $$x$$\n" in context.content
    assert not re.search(r"`\$=|<%|<!--|```dataviewjs", context.content)
    assert (context.read(5).response_preview, context.read(6)) == (response, VALIDATION)
    assert findings(root) == [("missing-file", "warning")]


def test_sources_in_the_vault_are_live(root, turns, context):
    (claim,) = context.append_section_4(iteration())
    _, second = turns.create_turn("Again")
    links, first = LinkFormatter(root), "users/alice/turns/turn_000001/context.md"
    references = [
        links.source_reference(second.context_path, first, 7, 'a "b" | c'),
        links.dual_link(second.context_path, first, "one"),
        links.markdown_link(second.context_path, first, "one"),
        links.block_link(first, claim, "claim"),
        first,
        "see [[Gone|this]]",
    ]
    sources = [
        m.ContextSource(path=path, turn_number=1, relevance=0.5, summary="a | b\nc")
        for path in (first, "turn_000001", "elsewhere")
    ]
    gathered = m.GatheredContext(
        relevant_turns=sources, source_references=references, sufficiency_assessment=""
    )
    second.write_section_2(gathered)
    second.append_section_4(result := iteration(source=references[3]))
    second.write_section_5(
        synthesis := m.SynthesisResult(response_preview="", citations=references)
    )
    assert [second.read(n) for n in (2, 4, 5)] == [gathered, [result], synthesis]
    assert (
        Vault(root).graph().number_of_edges(second.context_path.relative_to(root).as_posix(), first)
        == 15
    )
    assert findings(root) == []


def test_an_absolute_path_is_stored_from_the_root(root, turns, context):
    _, second = turns.create_turn("Again")
    second.append_section_4(iteration(source=context.context_path))
    assert str(root) not in second.content and root.as_posix() not in second.content
    assert second.read(4)[0].claims_extracted[0].source.startswith("users/alice/")


def test_bulky_output_folds_away_and_is_outside_the_word_budget(root, context):
    calls = [m.ToolResult(tool="t", success=True, result={"text": "word " * 4000, "on": date.min})]
    result = m.ToolExecutionResult(iteration=1, action="a", reasoning="r", tool_results=calls)
    context.append_section_4(result)
    assert "\n> [!tool-result]- Result\n> ```json\n" in context.content
    assert context.read(4) == [result] and findings(root) == []
    context.write_section_5(m.SynthesisResult(response_preview="word " * 2001))
    assert findings(root) == [("word-budget", "warning")]


def test_remarks_and_additions_hide_nothing(context, retype, caplog):
    context.write_section_3(PLAN)
    claims = [iteration(claim=name).claims_extracted[0] for name in "ABC"]
    context.append_section_4(iteration().model_copy(update={"claims_extracted": claims}))
    context.write_section_6(
        VALIDATION.model_copy(update={"issues": ["x"], "revision_hints": "hint"})
    )
    remark = "**Note:** I doubt this.\n\n"
    retype(context.context_path, "### Goals Identified\n", "### Goals\n" + remark)
    retype(context.context_path, "- B ", f"\n{remark}- My own\n- B ")
    retype(context.context_path, "### Issues\n", "### Issues\n" + remark)
    retype(context.context_path, "hint\n", "hint\n\nAlso:\n- shorter\n- in EUR\n")
    assert (context.read(3), context.read(4)[0].claims_extracted) == (PLAN, claims)
    assert '"My own" in iteration 1 is not read as a claim' in caplog.text
    assert context.read(6).issues == ["x"]
    assert context.read(6).revision_hints == "hint\n\nAlso:\n\n- shorter\n- in EUR"


def test_a_deleted_claims_id_is_not_given_again(context):
    context.append_section_4(iteration())
    before = context.context_path.read_bytes()
    assert context.append_section_4(iteration()) == ["claim-002"]
    context.context_path.write_bytes(before)
    assert ContextManager(context.turn_dir).append_section_4(iteration()) == ["claim-003"]


def test_each_write_mends_the_export(context, retype):
    export = context.turn_dir / "metadata.json"
    retype(context.context_path, "status: in_progress", "status: paused")
    for number, damage in enumerate((str, export.unlink, lambda: export.write_bytes(b"{}"))):
        damage()
        context.append_section_4({"iteration": number, "action": "a", "reasoning": "r"})
        assert b'"status": "paused"' in export.read_bytes()
