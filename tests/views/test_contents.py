"""What a page holds and withholds, read from its data without a browser."""

import base64
import gzip
import json
import os
import re
import subprocess
import sys
from html import unescape

import pytest

from tests.support import run
from vault_tools import Scope, Vault, VaultError, export_graph

NOT_PROSE = re.compile(
    r"(?s)\A---\n.*?\n---|```base.*?```|%%.*?%%|<!--.*?-->|\[\[.*?\]\]|\]\([^\n]*\)|\[![^\]]*\]"
    r"|\^[\w-]+|</?(?:span|div|p|img|a|button|h\d)\b[^>]*>|(?:```|~~~)[^\n]*|&\w+;|\n\[[^\]\n]*\]:[^\n]*"
)
TABLE = "views: [{type: table, order: [file.name, price, formula.far]}]\n"


def data_of(page):
    found = re.findall(r'<script class="data" type="application/(\w+)">(.*?)</script>', page)
    texts = (t if kind == "json" else gzip.decompress(base64.b64decode(t)) for kind, t in found)
    index, *bundles = map(json.loads, texts)
    return index, [record for bundle in bundles for record in bundle]


def shown(make_vault, text):
    _, records = data_of(export_graph(make_vault({"A.md": text}), "html"))
    return re.sub(r' (data-line|data-block|target|rel|tabindex)="[^"]*"', "", records[0]["html"])


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("$5-$10 and $2x$", '<p>$5-$10 and <span class="math" title="2x"><math'),
        (r"$\left( a$", r"is not drawn here: </span><code>\left( a</code>"),
        (r"$\def\a{b}\a$", "This formula is not drawn here"),
        (r"$\text{a<b & c}$", "<mtext>a&lt;b&nbsp;&amp;&nbsp;c</mtext>"),
        (
            r"$\style{color:red}{a}\href{https://a.example}{b}$",
            "<mrow><mrow><mi>a</mi></mrow><mrow>",
        ),
        ("a List<String> b", 'a List<span class="markup">&lt;String&gt;</span> b'),
        ("<b id=a class=marked data-line=1 style='top:0' onclick=a>b", "<p><b>b</b></p>"),
        ("<a href='javascript:a'>b</a> c", '<span title="javascript:a">b</span> c'),
        ("<a href='A.md'>b</a>", '<a class="internal" href="#/A.md">b</a>'),
        ("<div title='a\n\nb", "&lt;</span>div title='a"),
        ("~~a~~ ~b~", "<del>a</del> ~b~"),
        ("- \\[?] a\n- b [?] c", "<li>[?] a</li><li>b [?] c</li>"),
        (
            "---\nv: 1.10\nw: [0x1F]\n---",
            '1.10</td></tr><tr><th scope="row">w</th><td><span class="value">0x1F',
        ),
        ("==a **b**== a == b", "<p><mark>a <strong>b</strong></mark> a == b</p>"),
        ("&#61;=a&#61;=", "<p>==a==</p>"),
        ("> &#91;!tip] a", "<blockquote><p>[!tip] a</p></blockquote>"),
        ("a <!-- b --> `%%c%%` ^id", "<p>a  <code>%%c%%</code></p>"),
        ("(https://a.example/b_(c)).", '<a href="https://a.example/b_(c)">'),
        ("[b][c]\n\n[c]: <A.md> 'd'", '<p><a class="internal" href="#/A.md">b</a></p>'),
        ("[b]\n\n[b]: A.md", '<p><a class="internal" href="#/A.md">b</a></p>'),
        ("```Mermaid\na\n```", "This Mermaid diagram is not drawn here"),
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
    assert (record["headings"], record["blocks"]) == ([[11, 1, "F"]], {"i": 14})


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("é é\n\n%% é %%\nb ^x", ["p4"]),
        ("a^[é] [[é]]\n%% c %%\nb ^x", ["p1", "p3"]),
        ("a\n\n%% c %%\n\n^x\n\nb", []),
        ("- a ^x\n\t- b\n- c", ["li1"]),
        ("- a\n\t- b\n\t\t- c ^x\n\t- d", ["li3"]),
        ("> - a\n> \t- b ^x", ["li2"]),
        ("> - a\n>\n> b ^x", ["blockquote1"]),
        ("- a\n\t- b\n- c\n\n^x", ["li1", "li3"]),
        ("| a |\n|---|\n| b |\n^x", ["div1"]),
        ("a\n\n<center>b</center>\n\n^x", ["center3"]),
    ],
)
def test_an_id_names_the_elements_in_its_span(make_vault, text, named, line_end):
    root = make_vault({"A.md": text.replace("\n", line_end).encode()})
    (record,) = data_of(export_graph(root, "html"))[1]
    found = re.findall(r'<(\w+) data-line="(\d+)" data-block="x"', record["html"])
    assert [*map("".join, found)] == named


def test_the_search_index_has_no_word_of_any_kind_of_comment(make_vault):
    text = (
        "---\na: kept # hush\n---\n[//]: # (hush)\n\n%% hush %% <!-- hush -->\n\n> [!system] hush"
    )
    page = export_graph(make_vault({"A.md": text}), "html")
    assert "hush" not in page and '"terms":"a kept"' in page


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


@pytest.mark.skipif(sys.platform != "linux", reason="only there is the work shared with a fork")
def test_the_search_index_is_the_same_from_a_fork_and_after_one_that_died(make_vault):
    code = """if True:
        import os, sys
        from vault_tools.views import export, page
        parent, build = os.getpid(), page.search_index
        def watched(*arguments):
            print("here" if os.getpid() == parent else "fork", flush=True)
            if os.getpid() != parent and sys.argv[2] == "dies":
                os._exit(1)
            return build(*arguments)
        page.search_index = watched
        print(ascii(export.export_graph(sys.argv[1], "html").split('class="words"')[1][:9999]))
    """
    command = [sys.executable, "-c", code, make_vault({"A.md": "A kiln"})]
    lives, dies = (
        subprocess.check_output([*command, fate], text=True).splitlines()
        for fate in ("lives", "dies")
    )
    assert (lives[:-1], dies[:-1]) == (["fork"], ["fork", "here"])
    assert "kiln" in lives[-1]
    assert lives[-1] == dies[-1]
