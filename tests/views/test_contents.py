"""What a page holds and withholds, read from its data without a browser."""

import base64
import gzip
import json
import os
import re
from html import unescape

import pytest

from tests.support import run
from vault_tools import Scope, Vault, VaultError, export_graph

NOT_PROSE = re.compile(
    r"(?s)\A---\n.*?\n---|```base.*?```|%%.*?%%|<!--.*?-->|\[\[.*?\]\]|\]\([^\n]*\)|\[![^\]]*\]"
    r"|\^[\w-]+|</?span[^>]*>|(?:```|~~~)[^\n]*|&\w+;|\n\[[^\]\n]*\]:[^\n]*"
)
TABLE = "views: [{type: table, order: [file.name, price, formula.far]}]\n"


def data_of(page):
    found = re.findall(r'<script class="data" type="application/(\w+)">(.*?)</script>', page)
    texts = (t if kind == "json" else gzip.decompress(base64.b64decode(t)) for kind, t in found)
    index, *bundles = map(json.loads, texts)
    return index, [record for bundle in bundles for record in bundle]


def shown(make_vault, text):
    _, records = data_of(export_graph(make_vault({"A.md": text}), "html"))
    return re.sub(r' (data-line|target|rel|tabindex)="[^"]*"', "", records[0]["html"])


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("$5-$10 and $2x$", '<p>$5-$10 and <code class="math">2x</code></p>'),
        ("==a **b**== a == b", "<p><mark>a <strong>b</strong></mark> a == b</p>"),
        ("&#61;=a&#61;=", "<p>==a==</p>"),
        ("> &#91;!tip] a", "<blockquote><p>[!tip] a</p></blockquote>"),
        ("a <!-- b --> `%%c%%` ^id", "<p>a  <code>%%c%%</code></p>"),
        ("(https://a.example/b_(c)).", '<a href="https://a.example/b_(c)">'),
        ("[*b*](A.md)", '<a class="internal" href="#/A.md"><em>b</em></a>'),
        ("| a |\n|---|\n| b | c |", "<td>b</td><td>c</td>"),
        ("```text escaped\n&#60;%\n```", "<code>&lt;%</code>"),
        ("---\na: [\n---\nb", "<pre>---\na: [\n---</pre><p>b</p>"),
        ("```base\nviews: 3\n```", "This base has no rows: "),
    ],
)
def test_markdown_is_read_as_obsidian_reads_it(make_vault, text, html):
    assert html in shown(make_vault, text)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_blocks_keep_their_lines_past_properties_and_comments(make_vault, line_end):
    text = "\ufeff---\na: 1\n---\né %% b\nc %%\nd\n\n%%\ne\n%%\n# F\n\n- g\n- h ^i\n"
    root = make_vault({"A.md": text.replace("\n", line_end).encode()})
    (record,) = data_of(export_graph(root, "html"))[1]
    lines = re.findall(r'<(\w+) data-line="(\d+)"', record["html"])
    assert " ".join(map("".join, lines)) == "tr2 p4 br6 h111 ul13 li13 li14"
    assert (record["headings"], record["blocks"]) == ([[11, 1, "F"]], {"i": [14, False]})


def test_a_users_page_has_nothing_of_another(make_vault):
    root = make_vault(
        {
            "Home.md": "![[All.base]] ![[diary]] ![[scan.svg]] [[Secrett plan]]",
            "All.base": "views: [{type: table, order: [file.name, price]}]",
            "users/alice/own.md": "---\nprice: cheap\n---\n[[Home]]",
            "users/bob/diary.md": "---\nprice: bobs-price\n---\nbobs-text [[Home]] [[bobs-link]]",
            "users/bob/Secret plan.md": "#bobs-tag",
            "users/bob/scan.svg": "<svg/>",
        }
    )
    traces = [
        "bobs-price",
        "bobs-text",
        "bobs-link",
        "bobs-tag",
        "Secret plan",
        "users/bob",
        "PHN2",
    ]
    whole = export_graph(root, "html", all_users=True)
    page = run("graph", "--vault", root, "--format", "html", "--user", "alice").stdout
    assert [trace for trace in traces if trace in whole] == traces
    assert [trace for trace in traces if trace in page] == []
    index, _ = data_of(page)
    assert index["whole"] == {"files": 3, "findings": 3} and "<td>cheap</td>" in page
    assert data_of(export_graph(root, "html", user="alice")) == data_of(page)
    assert "users/bob" not in export_graph(root, user="alice")


def test_a_user_cannot_widen_a_scope_and_an_unknown_one_is_pointed_out(make_vault):
    root = make_vault({"Home.md": ""})
    with pytest.raises(VaultError, match='limited to the user "alice"'):
        export_graph(Vault(root, scope=Scope("alice")), "html", user="bob")
    assert "there is no users/alcie" in run("graph", "--vault", root, "--user", "alcie").stderr


def test_a_part_has_no_text_from_outside(make_vault):
    root = make_vault(
        {
            "A.md": "![[All.base]] [[B]]",
            "B.md": "---\nprice: near\nsee: '[[C]]'\n---\n![[C]] [[C#Far-headin]] ![[c.svg]]",
            "C.md": "---\nprice: far-price\n---\n# Far-heading\nfar-text [[B]]",
            "All.base": "formulas: {far: 'see.asFile().properties.price'}\n" + TABLE,
            "c.svg": "<svg/>",
        }
    )
    traces = ["far-price", "Far-heading", "far-text", "PHN2"]
    whole, part = export_graph(root, "html"), export_graph(root, "html", around="A")
    assert [trace for trace in traces if trace in whole] == traces
    assert [trace for trace in traces if trace in part] == []
    assert "<td>near</td>" in part and "3 of 5 rows; 2 left out" in part


def test_images_end_with_the_budget_and_the_first_notes_come_first(make_vault):
    images = {f"{name}.png": bytes(1_900_000) for name in "abcd"}
    root = make_vault(
        {"A.md": "![[a.png]] ![[b.png]] ![[c.png]]", "Home.md": "![[d.png]]", **images}
    )
    index, _ = data_of(export_graph(root, "html"))
    assert index["imagesLeftOut"] == [["c.png", "the 6 MB for images are used up"]]


@pytest.mark.parametrize("name", ["help", "kepano", "hub"])
def test_every_word_of_a_real_vault_is_on_its_page(public_vault, name):
    if name == "hub" and not os.environ.get("THOROUGH_PAGE"):
        pytest.skip("set THOROUGH_PAGE=1")
    root = public_vault(name)
    page = export_graph(root, "html")
    assert len(page.encode()) < 15e6
    index, records = data_of(page)
    lost = {}
    for file, record in zip(index["files"], records, strict=False):
        if file["path"].endswith(".md"):
            html = unescape(record.get("html", ""))
            # One-line comments go first, since a `%%` in code would pair with them.
            text = re.sub(r"(?m)^%% .* %%$", "", (root / file["path"]).read_text("utf-8"))
            text = NOT_PROSE.sub(" ", text)
            if words := {word for word in re.findall("[A-Za-z]{4,}", text) if word not in html}:
                lost[file["path"]] = words
    assert lost == {}


def test_a_legacy_turn_has_its_question(legacy_vault):
    index, _ = data_of(export_graph(legacy_vault, "html", all_users=True))
    turns = [file for file in index["files"] if file["path"].endswith("/context.md")]
    assert turns
    for turn in turns:
        assert turn["question"] in (legacy_vault / turn["path"]).read_text("utf-8")
