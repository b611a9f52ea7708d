"""What the scan finds in one note."""

import json

import pytest
from hypothesis import given, strategies as st

from tests.turns.records import text as awkward_text
from vault_tools.index.scans import pack, unpack
from vault_tools.markdown.canvas import parse_canvas
from vault_tools.markdown.front_matter import load_properties
from vault_tools.markdown.scanner import parse


def test_a_note_of_properties_alone():
    note = parse("---\nstage: bisque\n---\n")
    assert (note.properties, note.body_start) == ({"stage": "bisque"}, note.length)


@pytest.mark.parametrize(
    ("text", "tags"),
    [
        ("~~~\nink: #ab34ef\n~~~\nhttps://example.org/#top #glaze", ["glaze"]),
        ("a#t (#t) #123 #1a #x/y-z_ #和 `#c` $#m$", ["1a", "x/y-z_", "和"]),
        ("**#bold** _#it_ https://x.org/a_#b", ["bold", "it"]),
        ("# Title #h\n#start", ["h", "start"]),
        ("---\ntags: [a, '#b', 12, two words]\n---\n#c", ["a", "b", "c"]),
    ],
)
def test_tags(text, tags):
    assert [tag.name for tag in parse(text).tags] == tags


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("$5 for [[A]] and $6", ["A"]),
        ("$$\n\n[[A]]\n\n$$\n[[B]]", ["B"]),
        ("[[A]](b)", ["A"]),
        ("![alt [[A]]](p.png)", ["p.png"]),
        ("[![alt](p.png)](A.md)", ["A.md", "p.png"]),
        ('[t](A_(b).md "title") [`]`](B.md)', ["A_(b).md", "B.md"]),
        ('<b>[[A]]</b> <a href="[[B]]">x</a> [r][ref]\n\n[ref]: C.md', ["A"]),
        ("[[a [b] c]]", ["a [b] c"]),
        ("text[^1]\n\n[^1]: [[A]]\n\n    [[B]]", ["A", "B"]),
        ("| a | b |\n|-|-|\n| [[A|x]] | [[B]] |", ["B"]),
        ("> ```\n> [[A]]\n\n[[B]]", ["B"]),
        ("- `a\n- [[A]] `", ["A"]),
        ("- \\[[A]] [[B]]", ["B"]),
        ("<é>\n[[A]]", ["A"]),
    ],
)
def test_where_links_count(text, paths):
    assert [link.path for link in parse(text).links] == paths


@pytest.mark.parametrize(
    ("text", "commented"),
    [
        ("`%%` then [[A]]", [False]),
        ("%% [[A]] %% [[B]]", [True, False]),
        ("%%\n\n[[A]]\n\n<div>\n%%\n\n[[B]]", [True, False]),
        ("100%% sure of [[A]]", [False]),
        ("%% never closed\n\n[[A]]", [True]),
        ("> %% [[A]]\n\n[[B]] %% c %%", [True, False]),
    ],
)
def test_comments(text, commented):
    assert [link.commented for link in parse(text).links] == commented


def test_positions_count_characters():
    note = parse("é🍵 [[A]] #t\r\n\r\nTitle\r\n===\r\n- x ![b](p.png) ^id\r\n")
    assert [(link.line, link.column) for link in note.links] == [(1, 4), (5, 5)]
    assert note.tags == (("t", 1, 10),)
    assert [(h.level, h.text, h.line) for h in note.headings] == [(1, "Title", 3)]
    assert [(block.id, block.line, block.column) for block in note.blocks] == [("id", 5, 17)]


@pytest.mark.parametrize(
    ("text", "block"),
    [
        ("a\n\nb\nc ^x\n\nd", "b\nc ^x"),
        ("- a ^x\n  - b\n- c", "- a ^x\n  - b"),
        ("> a\n>\n> b\n\n^x\n", "> a\n>\n> b"),
        ("|a|\n|-|\n|b|\n^x\n", "|a|\n|-|\n|b|\n^x"),
        ("![[p.png]]^x", "![[p.png]]^x"),
        ("**bold**^x", "**bold**^x"),
        ("|a|\n|-|\n|b ^x|\n", None),
        ("```\na ^x\n```", None),
    ],
)
def test_what_a_block_id_names(text, block):
    assert [text[b.start : b.end] for b in parse(text).blocks] == ([block] if block else [])


def test_properties_are_yaml_1_2():
    text = (
        "---\ncontent: a\nhandler: b\n1: c\nd: 2024-13-45\ne: no\nf: 12:30\ng: 1_000\n"
        "h: 0x1F\ni: 1e3\nj: ~\nk: &k [true]\nl: *k\n---"
    )
    expected = {"content": "a", "handler": "b", "1": "c", "d": "2024-13-45", "e": "no"}
    expected |= {"f": "12:30", "g": "1_000", "h": 31, "i": 1000.0, "j": None}
    assert parse(text).properties == load_properties(text) == expected | {"k": [True], "l": [True]}


def test_bom_crlf_and_a_closing_line_without_a_break():
    text = "\ufeff---\r\naliases: [Oven]\r\n---"
    assert parse(text).aliases == ("Oven",)
    assert load_properties(text) == {"aliases": ["Oven"]}


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("yaml", "line", "reason"),
    [
        ("- a\n", 2, "name: value"),
        ("a: 1\ntitle: Glaze: a test\n", 3, "mapping values"),
        ("a: 1\na: 2\n", 3, "twice"),
        ("a: 1\nb: [1, 2\n", 3, "expected"),
        ("a: &a [*a]\n", 2, "anchor"),
        ("a: 1\nb: \x01\n", 3, "control character"),
        pytest.param("a: " + "[" * 65 + "]" * 65 + "\n", 2, "deeper than 64", id="deep"),
        pytest.param(LAUGHS, 16, "more than 100,000 values", id="laughs"),
    ],
)
def test_invalid_properties(yaml, line, reason):
    note = parse(f"---\n{yaml}---\n[[A]]")
    assert (note.properties, note.invalid_properties.line, len(note.links)) == ({}, line, 1)
    assert reason in note.invalid_properties.message


def test_canvas_links_have_their_place_in_the_json():
    nodes = [
        {"type": "text", "text": 'é\n"🍵" [[A#B]] `[[no]]`'},
        {"type": "file", "file": "x/A.md", "subpath": "#^id"},
        {"type": "group", "background": "p.png"},
        {"type": "link", "url": "https://example.org"},
    ]
    text = json.dumps({"nodes": nodes}, indent=1)
    assert [(text[k.start : k.end], k.fragment, k.line) for k in parse_canvas(text).links] == [
        ("[[A#B]]", "B", 5),
        ("x/A.md", "^id", 9),
        ("p.png", "", 14),
    ]


@given(st.lists(awkward_text, max_size=6).map("\n".join))
def test_any_text_scans_with_true_spans(text):
    note = parse(text)
    assert unpack(pack(note)) == note
    for link in (link for link in note.links if link.property is None):
        assert text[link.start : link.end] == link.raw
        assert text.split("\n")[link.line - 1][link.column - 1] == link.raw[0]


@pytest.mark.parametrize("remark", ["b", "`b`", "#b"])
def test_a_comment_in_a_label_leaves_the_link_in_force(remark):
    assert [link.commented for link in parse(f"[a %% {remark} %%](A.md)").links] == [False]
