"""Each function by its documented meaning, and the limits."""

# ruff: noqa: E501

import json
import time
from datetime import datetime

import pytest

from tests.support import write_files
from vault_tools import Vault, VaultError
from vault_tools.bases.syntax import parse

NOTE = """---
price: 12.5
Unit price: 3
due: 2031-05-09
code: 2031-05-09
count: "7"
when: 2031-05-09
author: "[[Ada]]"
size: {w: 2, h: 3}
tags: Book/Old
---
[[Ada#Life]] ![[cover.png]] #read
"""
TYPES = {"types": {"code": "text", "Count": "number", "when": "datetime"}}


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    files = {"Shelf/Row.md": NOTE, "Ada.md": "# Life\n[[Row]]", "cover.png": ""}
    root = write_files(tmp_path_factory.mktemp("v"), files)
    write_files(root, {".obsidian/types.json": json.dumps(TYPES)})
    return Vault(root, clock=lambda: datetime(2031, 5, 12, 15, 4, 5), use_cache=False)


def value_of(vault, expression):
    return vault.query(where='file.name == "Row"', select=expression, this="Ada").rows[0].values[0]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1 + 2 * 3 - -4 / 2", 9),
        ("-7 % 3", -1),
        ("8 / 2 / 2", 2),
        ("(1 / 0).toString()", "Infinity"),
        ('[0.1 + 0.2, 1e21, 1e-7, 0.00001].join(" ")', "0.30000000000000004 1e+21 1e-7 0.00001"),
        ("[true && 0, false || 'a', !price, false && nope()]", [False, True, False, False]),
        ('note["unit price"] + PRICE', 15.5),
        ("[missing + 1, missing.lower(), missing.isEmpty(), missing > 0]", [None, None, True, False]),
        ('"a" + 1 + true', "a1true"),
        (r'"a\tb\u00e9\""', 'a\tbé"'),
        ('escapeHTML("<a & \\"b\\">")', "&lt;a &amp; &quot;b&quot;&gt;"),
        ('[list("a"), list(missing), [1, 2][-1], [1][5]]', [["a"], [], 2, None]),
        ("[(2.5).round(), (-2.5).round(), (1.005).toFixed(2), (2.5).toFixed(0)]", [3, -2, "1.00", "3"]),
        ('["hello".reverse(), "hello".slice(-3, -1), "😀".length]', ["olleh", "ll", 2]),
        ('["hello".contains("ell"), "hello".containsAny("x", "y")]', [True, False]),
        ('"a:b:c".replace(/:/, "-")', "a-b:c"),
        (r'"John Smith".replace(/(\w+) (\w+)/, "$2, $1 $$ $&")', "Smith, John $ John Smith"),
        (r'[/^A\d$/i.matches("a1"), /a$/.matches("a\n"), /\w/.matches("é")]', [True, False, False]),
        ('["abc".split(""), "a1b".split(/(\\d)/), "a/b".split(/[/]/)]', [[*"abc"], [*"a1b"], [*"ab"]]),
        ("[[1, 2], [3]].map(value.map(value * 2).reduce(acc + value, index))", [6, 7]),
        ('["b", "a10", "A2", 3].sort()', [3, "A2", "a10", "b"]),
        ("[[1, 2, 6].mean(), [1, 2, 6, 8].median(), [2, 4].stddev()]", [3, 4, 1]),
        ("[size.w, size['h'], size.keys(), size.values()]", [2, 3, ["w", "h"], [2, 3]]),
        ("{}.isEmpty()", None),
        ('[due.isType("date"), code.isType("string"), count + 1, when]', [True, True, 8, "2031-05-09T00:00:00"]),
        ('date("2024-12-01") + "1M" + "4h" + "3m"', "2025-01-01T04:03:00"),
        ('[date("2031-01-31") + "1 month", due - "2 weeks"]', ["2031-02-28", "2031-04-25"]),
        ("[today() - due, (today() - due).days, due.relative()]", ["3 days", 3, "4 days ago"]),
        ('[number((now() + "1h") - now()), now() + duration("1d") * 2]', [3600000, "2031-05-14T15:04:05"]),
        ('[duration("1y"), duration("90m"), duration("10s")]', ["a year", "2 hours", "a few seconds"]),
        ('[due < now(), due == "2031-05-09", due > "2031-06-01"]', [True, True, False]),
        ('now().format("dddd, MMMM Do YY [at] h:mm a, [Q]Q [W]WW DDDD")', "Monday, May 12th 31 at 3:04 pm, Q2 W20 132"),
        ("[author == this, list(author).contains(this), author.linksTo(file)]", [True] * 3),
        ('[file.tags, file.hasTag("#book"), file.hasTag("boo")]', [["#Book/Old", "#read"], True, False]),
        ("[file.links, file.embeds, file.backlinks]", [["Ada", "Ada#Life", "cover.png"], ["cover.png"], ["Ada.md"]]),
        ('[file.inFolder("Shelf/"), file.inFolder("She"), this.file.name]', [True, False, "Ada"]),
        ('[file(link("[[Ada]]")), file("cover.png").name, link("Ada", icon("x")).toString()]', ["Ada.md", "cover.png", "[[Ada|x]]"]),
    ],
)  # fmt: skip
def test_value(vault, expression, expected):
    assert json.dumps(value_of(vault, expression)) == json.dumps(expected)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ('number("x")', "as a number"),
        ('date("soon")', "as a date"),
        ('2 * duration("1h")', "duration on the left"),
        ("price.rond()", 'did you mean "round"'),
        ("file.nme", 'did you mean "name"'),
        ('"a".lower(1)', "takes 0 arguments"),
        ('due + "99999y"', "out of range"),
        ("/(/.matches('a')", "Invalid regular expression"),
        ('"ab".repeat(1e12)', "1,000,000 characters"),
        ('"a".repeat(9999).replace(/a/g, "$`")', "1,000,000 characters"),
        ('"a".repeat(99).split("").reduce(acc + acc, "a")', "1,000,000"),
        ('"a".repeat(99).split("").reduce([acc, acc], 1)', "steps"),
        ('/^(a|aa)+$/.matches("a".repeat(99) + "b")', "0.25 seconds"),
        ('"a".repeat(400).split("").reduce([acc], 1)', "limit of 100"),
        ('duration("1d") / 0', "out of range"),
        ("/((a{999}){999}){999}/.matches('a')", "counted repeats"),
    ],
)
def test_a_value_fails_alone_and_says_why(vault, expression, cause):
    assert cause in value_of(vault, expression)["error"]


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("price = 1", "column 7; compare with =="),
        ("price > 1 and due", "column 11; write &&"),
        ('file.hasTga("a"', 'ends too early.*did you mean "hasTag"'),
        ("price == “a”", "straight quotes"),
        ("!" * 5000 + "1", "limit of 200"),
        ("1" * 10_001, "10,000 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_a_syntax_error_has_its_place(vault, expression, said):
    with pytest.raises(VaultError, match=said):
        vault.query(where=expression)


def test_formulas_cannot_loop_or_explode(make_vault):
    formulas = {"a": "formula.b", "b": "formula.a", "f0": "1", "bad": "1 +"}
    formulas |= {f"f{n}": f"formula.f{n - 1} + formula.f{n - 1}" for n in range(1, 60)}
    vault = Vault(make_vault({"A.base": json.dumps({"formulas": formulas})}))
    select = ["formula.f59", "formula.a", "formula.bad", "formula.f40"]
    deep, ring, bad, doubled = vault.query("A.base", select=select).rows[0].values
    assert "limit of 50" in deep["error"]
    assert "a -> b -> a" in ring["error"]
    assert "syntax error" in bad["error"]
    assert doubled == 2**40


def test_many_costly_rows_are_refused(make_vault):
    vault = Vault(make_vault({f"{n}.md": "" for n in range(100)}))
    with pytest.raises(VaultError, match="passes its limit"):
        vault.query(select='"a".repeat(999999)')


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the time zone cannot be set")
def test_dates_are_local(vault, monkeypatch):
    expression = """[date("2031-03-29T11:00:00Z"), date("2031-03-29 12:00") + "1d",
        date("2031-03-29 12:00") + "24h", date("2031-07-01").format("Z")]"""
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "Europe/Berlin")
            time.tzset()
            values = value_of(vault, expression)
    finally:
        time.tzset()
    assert values == ["2031-03-29T12:00:00", "2031-03-30T12:00:00", "2031-03-30T13:00:00", "+02:00"]


@pytest.mark.parametrize("name", ["price", "file.name", "note.größe", "true", "null.x", "a.true"])
def test_a_bare_name_reads_as_the_grammar_reads_it(name):
    assert parse(name) == parse(name + " ")
