"""Deleting or rewording a line that others depend on."""

import pytest

from tests.hand_edits.notes import Typed
from vault_tools import DocumentIOError, TurnManager, Vault, models as m


@pytest.mark.parametrize("output", ["short", "two\nlines"])
@pytest.mark.parametrize(
    ("above", "deleted"),
    [({"result": "x"}, "error"), ({"error": "x"}, "result"), ({}, "result"), ({}, "error")],
)
def test_the_output_of_a_deleted_call_goes_to_no_other(root, above, deleted, output):
    calls = [
        m.ToolResult(tool="open", success=True, **above),
        m.ToolResult(tool="open", success=False, **{deleted: output}),
    ]
    _, turn = TurnManager("ann", root).create_turn("Which kiln?")
    turn.append_section_4(
        {"iteration": 1, "action": "TOOL_CALL", "reasoning": "", "tool_results": calls}
    )
    assert turn.read(4)[0].tool_results == calls and Vault(root).check().findings == []
    text = turn.content.replace("- `open` → FAILED\n", "")
    turn.context_path.write_bytes(text.encode())
    line = text.count("\n", 0, text.rindex(deleted.title())) + 1
    with pytest.raises(DocumentIOError, match=f":{line}: "):
        turn.read(4)
    assert Vault(root).check().errors[0].line == line


ISSUE, HINT = "- One price cannot", "Ask a second shop."
END = "\n\n**Overall Quality:** 0.40"


@pytest.mark.parametrize("is_last", [False, True])
@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        *(
            ("### Issues\n", new, ISSUE)
            for new in (
                *("### Shortcomings\n", "### Mängel\n\n", "## What is wrong\n", "Gaps:\n"),
                *("**Faults**\n", "### Findings\nSee below.\n\n", "### Notes on the issues\n"),
            )
        ),
        *(("### Revision Hints\n", new, HINT) for new in ("### Hints\n", "### How to mend it\n")),
        ("### Revision Hints\n", "**Hints:** ", HINT),
        ("### Current Focus\n", "### Now\n", "GOAL_1\n\n### Tool"),
        ("### Route To\n", "### Next\n", "coordinator"),
        ("### Route To\n", "", "coordinator"),
        ("### Sufficiency Assessment\n", "### Enough?\n", "Fresh research"),
        ("### Sufficiency Assessment\n", "", "Fresh research"),
    ],
)
def test_what_stands_under_a_reworded_heading_is_reported(root, old, new, lost, is_last):
    note = Typed(root, "turn")
    hints = f"\n\n### Revision Hints\n{HINT}" if lost == HINT else ""
    note.text = note.text.replace(END, hints + ("" if is_last else END)).replace("RETRY", "REVISE")
    note.retype(old, new)
    line = note.line_of(lost)
    with pytest.raises(DocumentIOError, match=f':{line}: .*"{old.strip()}"'):
        note.read()
    assert [finding.line for finding in note.errors()] == [line]


@pytest.mark.parametrize(
    ("above", "heading"),
    [
        *(("**Overall Quality:** 0.90", each) for each in ("My notes", "Bo's remarks", "TODO")),
        ("### Checks\n| Check | Result |\n|-------|--------|\n| claims", "Kettle shopping"),
        ("## 3. Task Plan (Attempt 2)", "Kettle shopping"),
        ("## 4. Tool Execution\n", "Kettle shopping"),
    ],
)
def test_a_heading_of_ones_own_is_harmless(root, above, heading):
    note = Typed(root, "turn")
    intended = note.read()
    note.retype(above, f"### {heading}\nAsk Bo.\n\n- Call the shop\n\n{above}")
    assert note.read() == intended and note.errors() == []


@pytest.mark.parametrize(
    ("above", "typed", "title"),
    [
        ("**Overall Quality:** 0.90", "### My issues with this shop\nSee:\n\n- Call Bo", "Issues"),
        ("**Overall Quality:** 0.90", "### TODO\n- Call Bo", "Issues"),
        ("**Overall Quality:** 0.90", "### Our hints\nCall Bo", "Revision Hints"),
        ("**Overall Quality:** 0.40", "### My thoughts\nCall Bo", "Revision Hints"),
    ],
)
def test_what_may_be_an_absent_part_is_reported_whatever_its_heading(root, above, typed, title):
    note = Typed(root, "turn")
    intended = note.read()
    note.retype(above, f"{typed}\n\n{above}")
    with pytest.raises(DocumentIOError, match=f':{note.line_of("Call Bo")}: .*"### {title}"'):
        note.read()
    assert [finding.line for finding in note.errors()] == [note.line_of("Call Bo")]
    note.retype(above, f"%%\n{typed}\n%%\n\n{above}")
    assert note.read() == intended and note.errors() == []


def test_a_heading_of_ones_own_may_end_an_approved_turn(root):
    note = Typed(root, "turn")
    note.retype("**Overall Quality:** 0.90", "### Kettle shopping\nAsk Bo.\n\n- Call the shop")
    assert note.read()["6.2"]["issues"] == [] and note.errors() == []


@pytest.mark.parametrize("heading", ["### My notes\n", "\n## My notes\n\nAsk Bo.\n\n"])
@pytest.mark.parametrize(
    ("kind", "detail"),
    [
        ("investigation", "  - **Source:** [[#^source-002|reviews.example.com]]\n\n### SQ-2"),
        ("investigation", "  - **Questions:** SQ-1, SQ-2, SQ-3\n\n## Phase"),
        ("research", "  - **Expires:** 2026-12-25T12:55:48+00:00\n\n### Current"),
    ],
)
def test_a_heading_takes_no_detail_from_its_statement(root, kind, detail, heading):
    note = Typed(root, kind)
    intended = note.read()
    note.retype(detail, heading + detail)
    if errors := note.errors():
        assert errors[0].line == note.line_of(detail)
        with pytest.raises(DocumentIOError, match="a heading parts this"):
            note.read()
    else:
        assert note.read() == intended and heading.startswith("###")


def test_a_bullet_does_not_take_the_expiry_of_a_table(root):
    note = Typed(root, "research")
    note.retype("\n**Expires:**", "\n- Both are in stock\n**Expires:**")
    with pytest.raises(DocumentIOError, match="blank line"):
        note.read()
    assert [each.line for each in note.errors()] == [note.line_of("- Both") + 1]


def test_a_bullet_does_not_take_the_line_of_ours_below_it(root):
    note = Typed(root, "guide")
    note.retype("**Overall Quality:** 0.50", "- And the dose\n**Overall Quality:** 0.50")
    read = note.read()["6.1"]
    assert read["revision_hints"].endswith("\n- And the dose") and read["overall_quality"] == 0.5
    note = Typed(root, "research")
    note.retype("*Facts that", "- Copper heats fast\n*Facts that")
    assert note.read()["evergreen"][0]["text"] == "Copper heats fast"


@pytest.mark.parametrize(
    ("kind", "line", "remark"),
    [
        ("research", "^listings-001\n", "**Note:** ask Bo\n"),
        ("guide", '"Investigation of brewing"\n', "  Ask Bo\n"),
        ("turn", "- [x] Answers the query\n", "  Ask Bo\n"),
        ("answer", "TimeoutError from a shop]]\n", "  Ask Bo\n"),
    ],
)
def test_a_remark_right_below_is_harmless(root, kind, line, remark):
    note = Typed(root, kind)
    intended = note.read()
    note.retype(line, line + remark)
    assert note.read() == intended and note.errors() == []
