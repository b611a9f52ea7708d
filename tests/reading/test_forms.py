"""Spans of elements, forms, statements and the property reader."""

import random
import subprocess
import sys
from datetime import UTC, date, datetime

import pytest
from pydantic import BaseModel

from vault_tools import VaultError, extend
from vault_tools.documents.form import CELL, FLAG, NUMBER, TIME, Bullets, Form, Line, Prose, Rows
from vault_tools.documents.ids import giving_ids
from vault_tools.documents.statements import statements_in
from vault_tools.markdown.elements import Field, Items, Table, read_elements
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.markdown.scanner import parse
from vault_tools.markdown.spans import masked
from vault_tools.markdown.splices import apply_splices
from vault_tools.storage.store import Store

LINES = [
    *("", "", "", "text", "**A:** one", "**B**: two %% why %%", "%% why %% **C:** x", "**D:**"),
    *("- item", "- **E:** five", "  - **F:** six", "\t- tab", "-", "- - deep", "1. first", "  on"),
    *("| a | b |\n|---|---|", "| 1 | 2 |", "^id", "> quote", "```", "~~~", "    code", "---"),
    *("### Head", "<!-- c -->", "<div>", "  ```", "===", "- > inner", "- # head"),
]


def walk(elements):
    for element in elements:
        yield element
        for item in element.items if isinstance(element, Items) else ():
            yield item
            yield from item.fields
            yield from walk(item.children)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("hide", [False, True])
def test_every_span_is_where_its_element_stands(newline, hide):
    chance, head, seen = random.Random(7), f"# Title{newline}", 0
    for _ in range(700):
        text = head + "\n".join(chance.choices(LINES, k=9)).replace("\n", newline)
        for found in walk(read_elements(masked(text, 0) if hide else text, len(head))):
            start, end, line = found.span
            assert line == text.count("\n", 0, start) + 1, text
            if isinstance(found, Field):
                seen += 1
                assert text.startswith(f"**{found.label}", start), text
                shown = text[found.value_span.start : found.value_span.end]
                assert shown.strip() == {"A": "one", "B": "two", "C": "x", "D": ""}.get(
                    found.label, found.value.partition("\n")[0]
                ), text
            elif isinstance(found, Items):
                assert all(text[item.span.start] in "-1" for item in found.items), text
            elif isinstance(found, Table):
                assert text.startswith("| a | b |", start), text
                assert end == (found.row_spans[-1].end if found.rows else end)
    assert seen > 500


class Check(BaseModel):
    name: str
    passed: bool


class Review(BaseModel):
    verdict: str
    score: float
    due: datetime | None = None
    checks: list[Check] = []
    issues: list[str] = []
    hints: str | None = None


REVIEW = Form(
    Review,
    [Line("Verdict"), Line("Score", NUMBER), Line("Due", TIME)],
    Rows("### Checks", "checks", Line("Name"), Line("Passed", FLAG), known_by=["Name"]),
    Bullets("Issues", CELL),
    Prose("### Hints"),
)
RECORD = Review(
    verdict="**Score:** 9\n# no",
    score=0.5,
    checks=[Check(name="a|b", passed=True), Check(name="c", passed=False)],
    issues=["", "- x"],
    hints="[[Try]] again",
)


def test_a_form_reads_what_it_wrote():
    read = REVIEW.read(REVIEW.write(RECORD))
    assert (read.value, read.problems) == (RECORD, [])


def test_a_plugin_declares_a_form_with_plain_types():
    line = extend.Line
    form = extend.Form(
        dict,
        [line("Dish"), line("Serves", int), line("Vegan", bool), line("Steps tried", date)],
        extend.Rows("Ingredients", "ingredients", line("Name"), line("Grams", float)),
        extend.Bullets("Steps"),
        extend.Prose("Tips"),
    )
    recipe = {"dish": "Dal", "serves": 4, "vegan": True, "steps_tried": date(2031, 5, 9)}
    recipe["ingredients"] = [{"name": "Lentils", "grams": 250.5}, {"name": "Salt", "grams": None}]
    for steps in ([], ["Rinse", "Boil"]):
        recipe |= {"steps": steps, "tips": "Soak [[first]]"}
        text = form.write(recipe)
        assert form.read(text)[:2] == (recipe, [])
    remarked = text.replace("** 4", "** 4 (or 5)")
    assert "** 6 (or 5)" in apply_splices(remarked, form.update(form.read(remarked), serves=6))
    [problem] = form.read(text.replace("** 4", "** many")).problems
    assert problem.line == 2 and "Serves" in problem.message and "many" in problem.message
    with pytest.raises(VaultError, match="give one of str, int"):
        line("Tags", list)


def test_problems_have_their_lines():
    text = "## R\n" + REVIEW.write(RECORD).replace("false", "maybe").replace(
        "0.50", "0.50\n**Due:** soon"
    )
    read, lines = REVIEW.read(text, 5), text.split("\n")
    assert read.value is None
    assert [lines[p.line - 1] for p in read.problems] == ["**Due:** soon", "| c | maybe |"]
    assert REVIEW.read("\n## R\n**Score:** 1", 6).problems[0].line == 2


@pytest.mark.parametrize(
    ("before", "values", "after"),
    [
        ("**score**: 1 %% mine %%\n", {"score": 2}, "**score**: 2.00 %% mine %%\n"),
        ("* **Score:** 1\n  - a\n\nEnd", {"verdict": "v"}, "* **Score:** 1\n  - a\n* **Verdict:** v\n\nEnd"),  # noqa: E501
        ("**Score:** 1\n**Due:** x\n", {"due": None, "verdict": "v"}, "**Score:** 1\n**Verdict:** v\n"),  # noqa: E501
        ("", {"score": 1}, "\n**Score:** 1.00\n"),
    ],
)  # fmt: skip
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_update_touches_only_its_fields(before, values, after, newline):
    text = f"## R\n{before}".replace("\n", newline)
    splices = REVIEW.update(REVIEW.read(text, 4 + len(newline)), **values)
    assert apply_splices(text, splices) == f"## R\n{after}".replace("\n", newline)


def test_the_statements_of_a_note():
    text = (
        "A paragraph ^para\n\n"
        "- Costs $29 ^claim-002\n"
        "  - **Expires:** 2031-05-09T18:00:00+00:00\n"
        "  - **Supersedes:** [[#^claim-001]], [[Old#^fact-001|it]]\n\n"
        "%%\n- Hidden ^claim-003\n%%\n\n"
        "**Expires:** 2032-01-01T00:00:00+00:00\n\n| a |\n|---|\n| 1 |\n\n^listing-001\n"
    )
    claim, table = statements_in("A.md", text, parse(text))
    assert (claim.address, claim.kind, claim.text) == ("A.md#^claim-002", "claim", "Costs $29")
    assert (claim.span.line, claim.expires_at) == (3, datetime(2031, 5, 9, 18, tzinfo=UTC))
    assert claim.supersedes == ("A.md#^claim-001", "Old#^fact-001")
    assert (table.id, table.expires_at.year) == ("listing-001", 2032)


def test_a_deleted_id_is_not_given_again_and_a_failed_write_uses_none(root):
    def give(text):
        with giving_ids(Store(root)) as ids:
            return next(ids.block_ids("A.md", "claim", text))

    assert give("[[#^claim-004]]") == "claim-005"
    with pytest.raises(KeyError), giving_ids(Store(root)) as ids:
        raise KeyError(next(ids.block_ids("A.md", "claim", "")))
    assert give("") == "claim-006"


def test_properties_are_read_as_people_leave_them():
    note = parse("---\nQuality: '0.9'\ntopic: [2031]\nAt: 2031-05-09T12:00Z\nx:\nn: .nan\n---\n")
    values = PropertyReader(note.properties)
    assert (values.number("quality"), values.number("quality", 0, 0.5)) == (0.9, None)
    assert (values.text("Topic"), values.texts("topic"), values.texts("x")) == (
        "2031",
        ["2031"],
        [],
    )
    assert values.time("at") == datetime(2031, 5, 9, 12, tzinfo=UTC)
    assert ("X" in values, "y" in values, values.number("n")) == (True, False, None)


def test_the_property_reader_and_the_block_id_load_no_parser():
    code = (
        "import sys, vault_tools.markdown.property_values, vault_tools.markdown.link_syntax;"
        "print({'yaml', 'pyromark', 'mistune'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
