"""A fast path must give the same `Note` as the full one."""

import re
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings, strategies as st

from tests.turns.records import PIECES
from vault_tools.markdown import front_matter, inline, scanner

STARTS = [
    *("", "a", "a", "- a", "- a", "# a", "###### ", "####### a", "- ", "-", "**a", "*a", "[[A]]"),
    *("-  a", "-    a", "-     a", "* a", "  - a", "_a", "___", "`a", "```", "[a](https:", "%a"),
    *(
        "<!--",
        "-->",
        "<!-- a -->",
        '<span a="b">',
        "<span>a",
        "%%",
        "%% a %%",
        "%% a %%",
        "$$",
        " ",
        "  a",
        "é",
        "[a](b)",
        "[a]: ",
        "[[a]]: ",
        "[^a]: ",
        "[a",
        "#a",
        "<!-->",
    ),
]
KEYS = ["a:", "b:", "c-1:", "é:", "1:", "-", "-", "  -", " -", "", " "]
VALUES = [
    "",
    "",
    " ",
    " a",
    "  a b ",
    " a - b",
    " 1",
    " 1e3",
    " true",
    " null",
    "a",
    " a: b",
    " a #b",
]
ends = st.lists(st.sampled_from([*PIECES, " ^id", "[a](https://a.org)"]), max_size=2).map("".join)
lines = st.tuples(st.sampled_from(STARTS), st.just("") | ends).map("".join)
EVERY_TOKEN = re.compile(inline._TOKEN.pattern.replace(inline._UNEVENTFUL, "(?!)"))
BULLETS = [
    "- a",
    "* a",
    "+ _a",
    "-   `a`",
    "  - a",
    "   - a",
    "    - a",
    "\t- a",
    "      * a",
    "a",
    "",
]


def assert_same(text):
    fast = scanner.parse(text)
    with (
        mock.patch.object(scanner, "read_simple_structure", lambda *_: None),
        mock.patch.object(front_matter, "_load_simple", lambda _: None),
        mock.patch.object(inline, "_TOKEN", EVERY_TOKEN),
    ):
        assert repr(fast) == repr(scanner.parse(text))


@pytest.mark.parametrize(
    ("module", "name"), [(scanner, "read_simple_structure"), (front_matter, "_load_simple")]
)
def test_a_plain_note_takes_the_fast_path(module, name):
    """Otherwise the tests below would compare the full path with itself."""
    fast, results = getattr(module, name), []

    def watched(*arguments):
        results.append(fast(*arguments))
        return results[-1]

    with mock.patch.object(module, name, watched):
        scanner.parse("---\na: b\n---\n# A\n\nSome words.\n")
    assert results and None not in results


def test_a_comment_that_a_later_one_closes():
    text = "%% open\n\n%% closed and opened again %%\n\n[[A]] %%\n\n[[B]]"
    assert [link.commented for link in scanner.parse(text).links] == [True, False]


@settings(max_examples=1000)
@given(st.lists(lines, max_size=6).map("\n".join))
def test_any_text(text):
    assert_same(text)


@settings(max_examples=500)
@given(st.lists(st.tuples(st.sampled_from(BULLETS), ends).map("".join), max_size=6))
def test_any_list(lines):
    assert_same("\n".join(lines) + " [[A]]")


def test_patterns_suit_python_before_3_11_5():
    """There, a possessive group keeps what its failed round took, unless it ends in `(?!)`."""
    unguarded = re.compile(r"(?<![\\(])(?<!\(\?!\))\)(?:[*+?]|{+[\d,]+}+)\+")
    sources = (file.read_text("utf-8") for file in Path(scanner.__file__).parents[1].rglob("*.py"))
    lines = [line for text in sources for line in text.splitlines()]
    assert lines and not [x for x in lines if unguarded.search(x) and "`(?:pattern)*+`" not in x]


@settings(max_examples=1000)
@given(st.lists(st.tuples(st.sampled_from(KEYS), st.sampled_from(VALUES)).map("".join), max_size=5))
def test_any_properties(lines):
    assert_same("---\n" + "\n".join(lines) + "\n---\n")


@pytest.mark.parametrize("name", ["help", "hub", "kepano", "tasks"])
def test_public_vaults(name, public_vault):
    for file in public_vault(name).rglob("*.md"):
        assert_same(file.read_bytes().decode())


ITEMS = [
    "- a ^fact-100",
    "- [[A]] #b ^fact-150",
    "- a ^fact-101",
    "  - **Key:** a",
    "- a | b ^x50",
]
BETWEEN = [
    "^id",
    "|-|-|",
    "a | b",
    "```",
    "<div>",
    "<pre>",
    "<a href=A>",
    "`= [[A]]`",
    "---",
    "> a",
]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(ITEMS) | st.sampled_from(BETWEEN) | lines, max_size=8))
def test_a_list_in_pieces(parts):
    for newline in ("\n", "\r\n"):
        text = newline.join([*parts[:4], ITEMS[0], *parts[4:], ITEMS[1], *parts[:1]])
        with mock.patch.object(scanner, "_LONG_NOTE", 0):
            in_pieces = scanner.parse(text)
        assert repr(in_pieces) == repr(scanner.parse(text))


def test_one_more_item_in_a_long_list_costs_one_piece():
    text = "".join(f"- Pot {n} ^fact-{n}\n  - **Key:** pot {n}\n" for n in range(1000))
    scanner.parse(text)
    with mock.patch.object(scanner, "_parse", wraps=scanner._parse) as scans:
        assert len(scanner.parse(text.replace("Pot 7 ", "~~Pot 7~~ ")).blocks) == 1000
    assert [len(call.args[0]) < len(text) / 10 for call in scans.mock_calls] == [True]
