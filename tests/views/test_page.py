"""The page in real browsers. The tests share each browser and a few pages."""

import base64
import re

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

from tests.support import write_files
from tests.views.browser import needs_axe, page_of, place
from vault_tools import Vault

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
FILLER = "".join(f"Filler paragraph {number}.\n\n" for number in range(60))
MARKUP = "</script><!--<script><img src=x onerror=alert(1)>{{script}}"
KINDS = "note abstract info todo tip success question warning failure danger bug example quote"
NOTES = {
    "vault-tools.toml": "[types.pot]\npaths = ['pots']",
    "Home.md": (
        "[[Notes/Kiln#^floor|to the floor]] and [[Kiln#Care#Cooling|to cooling]]\n\n"
        f"[[Kiln#^item|to an item]] [[Kiln#^folded|to a fold]]\n\n{FILLER}[[Jug|last link]]"
    ),
    "Notes/Kiln.md": (
        "---\naliases: [Oven]\nmakes: ['[[Jug]]']\nsite: https://example.com/k\n---\n"
        f"# Cooling\n\n%% two\nlines #hushed [[Syntax]]\n\n# Whisper\n%%\n\n{FILLER}"
        f"The floor is cordierite. #clay/fired ^floor\n\n{FILLER}# Care\n\n## Cooling\n\n"
        "Slowly.\n\n"
        "# Parts\n\n- outer\n  - inner ^item\n\n> [!tip]- Shut\n> - hidden away ^folded\n\n"
        f"{FILLER}Made of [[Gone]], [[Gone]] and\n[[Gone]].\n\n| a |\n|---|\n| [[Home#Nope]] |\n"
    ),
    "pots/Jug.md": (
        "---\nlitres: 2\n---\nFired in the [kiln](../Notes/Kiln.md) | [[Kiln|kiln]] twice."
    ),
    "pots/Cup.md": "---\nlitres: 0.2\n---\nA cup beside the [[Jug]]. #small %% #hushed %%",
    "Long.md": ("word " * 200 + "\n\n") * 200 + "[[spot.png|The very end.]]",
    "Syntax.md": (
        "A claim[^a] and more^[In place].\n\nhttps://example.com/?a=1&copy=2 and "
        "[x](https://example.com/?a=1&copy=2)\n\nx ^2**bold**\n\n"
        f"{FILLER}[^a]: The source.\n\n"
        + "".join(f"> [!{kind}]\n> Text with a [[Jug]].\n\n" for kind in KINDS.split())
        + "> [!faq]- Shut\n> a\n\n> [!faq]+ Open\n> b\n\n- [x] done\n\n`%%` ==marked==\n"
    ),
    "Embeds.md": (
        "![[Jug]]\n\n![[Kiln#^floor]]\n\n![[Kiln#Care]]\n\n![[dot.png|A dot|40]] ![[huge.png]]\n\n"
        "![[Pots.base#Large]]\n\n![[Embeds]]\n\n```base\nfilters: litres < 1\n"
        "views: [{type: table, order: [file.name, file.tags]}]\n```\n"
    ),
    "Pots.base": (
        "filters: file.inFolder('pots')\nviews:\n- {type: table, name: All}\n"
        "- {type: table, name: Large, filters: litres > 1, order: [file.name, litres]}\n"
    ),
    "Markup.md": (
        f"---\nkey: '{MARKUP}'\n---\n{MARKUP}\n\ninline <b>bold</b> &lt;i&gt; "
        "[x](javascript:alert(1)) ![pixel](https://example.invalid/p.png)\n\n"
        '> [!"><img src=x>] <img src=x>\n\n```"><img src=x>\ncode\n```\n\n'
        "[[Markup|<img src=x>]] \ufdd099\ufdd1 &#xfdd0;9&#xfdd1;\n\n" + "> " * 500 + "deep"
    ),
    "Board.canvas": '{"nodes": [{"type": "text", "text": "A **card** on [[Cup]]"}]}',
    "dot.png": PNG + bytes(1_500_000),
    "spot.png": PNG + bytes(1_000_000),
    "huge.png": PNG + bytes(2_000_000),
}


@pytest.fixture(scope="module")
def pottery(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("page") / "pottery", NOTES)


@pytest.fixture(scope="module")
def page(pottery):
    """Compressed, for its large image. The other pages are plain."""
    return page_of(pottery, "whole")


def test_it_opens_at_home_without_laying_out_the_graph(reader, page):
    reader.load(page)
    assert reader.texts("#title") == ["Home"]
    assert reader.texts("#graph") == []
    reader.wait_for("document.querySelector('#local-graph.settled')")


@pytest.mark.parametrize(
    ("label", "address", "text"),
    [
        ("to the floor", "Notes/Kiln.md#^floor", "The floor is cordierite. #clay/fired"),
        ("to cooling", "Notes/Kiln.md#Care#Cooling", "Cooling"),
        ("to an item", "Notes/Kiln.md#^item", "inner"),
        ("to a fold", "Notes/Kiln.md#^folded", "hidden away"),
    ],
)
def test_a_link_leads_to_its_place(reader, page, label, address, text):
    reader.go(page, place("Home.md"))
    reader.click(label)
    assert (reader.fragment, reader.marked) == (place(address), text)
    assert reader.value("scrollY") > 1000


def test_back_forward_reload_and_a_copied_url(reader, page):
    reader.go(page, place("Home.md"))
    reader.click("last link")
    assert reader.texts("#title") == ["Jug"]
    reader.driver.back()
    reader.settle()
    assert reader.texts("#title") == ["Home"] and reader.value("scrollY") > 1000
    reader.driver.forward()
    reader.driver.refresh()
    reader.settle()
    assert reader.driver.title == "Jug · pottery"
    reader.load(page, "#/Notes%2FKiln.md%23%5Efloor")
    assert reader.marked.startswith("The floor")


def test_a_wrong_url_says_so(reader, page):
    reader.go(page, "#/100%")
    assert reader.texts("#title") == ["Not on this page"]
    reader.go(page, place("Home.md#^constructor"))
    assert "no place “^constructor”" in reader.texts(".notice")[0]


def test_a_long_note_is_whole(reader, page):
    reader.go(page, place("Long.md"))
    assert reader.each(".body", "[e.children.length, e.lastChild.textContent]") == [
        [201, "The very end."]
    ]


def test_findings_are_those_of_check_and_lead_to_their_lines(reader, page, pottery):
    reader.go(page, "#findings")
    findings, rows = Vault(pottery).check().findings, reader.texts("#finding-list > li")
    assert len(rows) == len(findings) == int(reader.texts("#count")[0]) >= 4
    for row, finding in zip(rows, findings, strict=True):
        assert row.startswith(f"{finding.path}:{finding.line} ") and finding.message in row
    reader.click(next(f"{f.path}:{f.line}" for f in findings if f.rule == "missing-heading"))
    assert reader.marked == "Home > Nope"


def test_outline_and_backlinks_with_their_lines(reader, page):
    reader.go(page, place("Notes/Kiln.md"))
    assert reader.texts("#outline a") == ["Cooling", "Care", "Cooling", "Parts"]
    assert "4 Fired in the kiln twice." in reader.texts("#backlinks .context")
    assert "1 to the floor and to cooling" in reader.texts("#backlinks .context")
    reader.value("document.querySelectorAll('#outline a')[2].click()")
    reader.settle()
    assert reader.each(".marked", "e.tagName") == ["H2"]
    reader.click("Fired in the kiln")
    assert reader.marked == "Fired in the kiln twice."


def test_at_390_pixels_the_note_has_the_width(reader, page):
    # No browser's window gets so narrow.
    frame = page.with_name("phone.html")
    source = page.name + place("Embeds.md")
    frame.write_text(
        f'<iframe src="{source}" width="390" height="700" frameborder="0"></iframe>', "utf-8"
    )
    reader.driver.get(frame.as_uri())
    reader.file = None
    reader.driver.switch_to.frame(0)
    reader.settle()
    assert reader.each("#note", "e.offsetWidth")[0] >= 345
    assert reader.value("document.documentElement.scrollWidth") <= 390


def test_the_keyboard_alone_gets_to_a_note_and_on(reader, page):
    reader.go(page, place("Home.md"))
    reader.press("/", "cup", Keys.ENTER)
    reader.wait_for("document.activeElement.textContent === 'Cup'")
    reader.press(Keys.TAB, Keys.TAB, Keys.TAB, Keys.ENTER)
    assert reader.value("[document.activeElement.id, document.activeElement.textContent]") == [
        "title",
        "Jug",
    ]


def test_footnotes_addresses_and_carets(reader, page):
    reader.go(page, place("Syntax.md"))
    assert reader.each(".body a[target]", "e.href") == ["https://example.com/?a=1&copy=2"] * 2
    assert reader.texts(".body > p")[:3] == [
        "A claim[1] and more[2].",
        "https://example.com/?a=1&copy=2 and x",
        "x ^2bold",
    ]
    assert reader.texts(".body strong, .body mark") == ["bold", "marked"]
    assert reader.texts(".footnotes p") == ["The source.", "In place"]
    reader.click("[1]")
    assert reader.marked.startswith("The source.")


def test_callouts_differ_and_fold(reader, page):
    reader.go(page, place("Syntax.md"))
    colours = reader.each("div.callout", "getComputedStyle(e).backgroundColor")
    assert len(set(colours)) == len(KINDS.split())
    assert reader.each("details.callout", "[e.firstChild.textContent, e.open]") == [
        ["Shut", False],
        ["Open", True],
    ]


def test_embeds_show_their_content(reader, page):
    reader.go(page, place("Embeds.md"))
    assert reader.texts(".embed:not(.base) > .embedded") == [
        "Fired in the kiln twice.",
        "The floor is cordierite. #clay/fired",
        "CareCoolingSlowly.",
    ]
    assert reader.each(".body img", "[e.alt, e.width, e.naturalWidth]") == [["A dot", 40, 1]]
    assert reader.texts(".base td") == ["Jug", "2", "Cup", "#small"]
    assert reader.texts(".embed:not(.filled)") == [
        "huge.png (left out: it is larger than 2 MB)",
        "Embeds (not repeated: it embeds itself)",
    ]
    reader.click("What this page holds")
    assert reader.texts("#left-out li") == ["huge.png: it is larger than 2 MB"]


def test_a_base_and_a_canvas_can_be_read(reader, page):
    reader.go(page, place("Pots.base#Large"))
    assert (reader.marked, reader.texts("td")) == ("Large", ["Cup", "Jug", "Jug", "2"])
    reader.go(page, place("Board.canvas"))
    assert reader.texts(".card") == ["A card on Cup"]


def test_links_in_properties_are_live(reader, page):
    reader.go(page, place("Notes/Kiln.md"))
    assert reader.each(".properties a", "e.getAttribute('href')") == [
        place("pots/Jug.md"),
        "https://example.com/k",
    ]


def test_search_finds_text_aliases_and_tags(reader, page):
    reader.go(page, place("Home.md"))
    reader.type("CORDIERITE")
    assert reader.texts("#found li > a:first-child, #found mark") == ["Kiln", "cordierite"]
    reader.click("The floor is")
    assert reader.marked.startswith("The floor is cordierite.")
    queries = {"oven": ["Kiln"], "tag:clay": ["Kiln"], "tag:cla": [], "hushed": []}
    filters = {"[litres:>1]": ["Jug"], "[litres:0.2]": ["Cup"], "path:pots -tag:small": ["Jug"]}
    for query, found in (queries | filters).items():
        reader.go(page, f"#search/{query}")
        assert reader.texts("#found li > a:first-child") == found


def test_a_notes_html_runs_and_loads_nothing(reader, page):
    reader.go(page, place("Markup.md"))
    assert reader.texts(".body > *")[1].endswith("<script>[image, not fetched: x]{{script}}")
    assert reader.texts(".properties td") == [MARKUP]
    assert reader.texts("img, i, main script, [onerror], [href^=javascript]") == []
    assert reader.texts(".body a[href^=https]") == ["[image, not fetched: pixel]"]


def test_the_graph_has_colours_gestures_and_leads_to_notes(reader, page):
    def painted():
        reader.wait_for("graph.classList.contains('settled') && !drawings.whole.moving")
        reader.wait_for("!drawings.whole.pending")

    def position(title):
        return reader.value(f"(n => [n.px, n.py])({nodes}.find(n => n.title === '{title}'))")

    def colour(title):
        pixel = "[...graph.getContext('2d').getImageData(...arguments, 1, 1).data]"
        return reader.value(pixel, *map(round, position(title)))[:3]

    nodes = "drawings.whole.nodes"
    reader.go(page, "#graph")
    pixels = "e.getContext('2d').getImageData(0, 0, e.width, e.height).data"
    reader.wait_for(
        f"[...document.querySelectorAll('#graph.settled')].some(e => {pixels}.some(Boolean))"
    )
    if reader.driver.name != "chrome":
        return  # Firefox's driver cannot see the script's own names.
    painted()
    assert colour("Home") == colour("Kiln") != colour("Jug")
    assert colour("Gone") == [224, 36, 36]
    assert not reader.find("[name='unlinked attachment']").is_selected()

    canvas, (x, y) = reader.find("#graph"), position("Kiln")
    ActionChains(reader.driver, 0).drag_and_drop_by_offset(canvas, 60, 30).perform()
    painted()
    assert position("Kiln") == pytest.approx([x + 60, y + 30], abs=1)
    scale = reader.value("drawings.whole.transform.k")
    origin = ScrollOrigin.from_element(canvas)
    ActionChains(reader.driver).scroll_from_origin(origin, 0, -200).perform()
    reader.wait_for(f"drawings.whole.transform.k > {scale}")
    reader.find("#fit").click()
    painted()
    offset = round(x - canvas.size["width"] / 2), round(y - canvas.size["height"] / 2)
    ActionChains(reader.driver, 0).move_to_element_with_offset(canvas, *offset).click().perform()
    reader.settle()
    assert reader.texts("#title") == ["Kiln"]


@needs_axe
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_nothing_serious(reader, page, theme):
    fragments = place("Syntax.md#[^a]"), place("Embeds.md"), "#search/kiln", "#findings/1", "#graph"
    assert reader.serious_faults(page, fragments, theme) == []


def test_around_has_true_counts_and_says_what_it_left_out(reader, pottery):
    part = page_of(pottery, "part", around="Jug", depth=0)
    reader.load(part)
    assert reader.texts("#title, #backlinks h2") == ["Jug", "Backlinks (5)"]
    assert "Home.md (left out)" in reader.texts("#backlinks li")
    files, findings = len(NOTES), len(Vault(pottery).check().findings)
    summary = f"1 of {files} files, around pots/Jug.md; {files - 1} left out."
    assert reader.texts("#summary")[0].startswith(summary)
    assert reader.texts("#count") == [f"0 of {findings}"]


def test_comments_are_not_in_the_file(reader, pottery):
    part = page_of(pottery, "near", around="Jug")
    text = part.read_text("utf-8")
    assert "cordierite" in text and "hushed" not in text and "Whisper" not in text
    reader.load(part, place("Syntax.md"))
    assert reader.texts("#backlinks h2") == ["Backlinks (0)"]


def test_about_counts_what_is_withheld(reader, make_vault):
    settings = {".obsidian/app.json": '{"userIgnoreFilters": ["Old"]}'}
    root = make_vault({"A.md": "> [!system] Be brief", "Old/B.md": "", "Old/C.md": "", **settings})
    reader.load(page_of(root, "withheld"), "#about")
    assert reader.texts("#withheld") == [
        "Left out: 2 files that Obsidian excludes or git ignores, and 1 system prompt."
    ]


def test_a_title_stands_once(reader, demo_page):
    reader.go(demo_page, place("Home.md#Home"))
    assert reader.texts("#note h1") == [reader.marked] == ["Home"]


def test_the_latest_answer_leads_to_its_source(reader, demo_page):
    reader.go(demo_page, place("answers/latest.md"))
    assert not re.search(r"\[\[|<!--", reader.texts(".body")[0])
    reader.click("Runbook > TimeoutError")
    assert reader.marked == "TimeoutError from a shop"


def test_turns_are_listed_with_their_questions(reader, demo_page):
    question = "What is the cheapest gooseneck kettle with temperature control?"
    for fragment, selector in {
        place("Home.md"): ".base a",
        "#files": "#turns a",
        "#search/context": "#found a",
    }.items():
        reader.go(demo_page, fragment)
        assert question in reader.texts(selector)
    reader.go(demo_page, "#files/users/alice/turns")
    assert f"turn_000001 {question}" in reader.texts("summary")


def test_an_empty_vault(reader, root):
    reader.load(page_of(root, "empty"))
    assert reader.texts("#title") == ["Files"]
    assert reader.texts("#summary")[0].startswith("0 files.")
