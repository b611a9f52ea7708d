"""The page shows the right text, keeps the reader's place, and finds what `search` finds."""

import json
import os
import re
from datetime import UTC, datetime
from urllib.parse import quote, unquote

import pytest
from selenium.webdriver import ActionChains, Keys

from tests.benchmarks.search import take_descriptions
from tests.support import run, unpack_public_vault, write_files
from tests.views.browser import needs_axe, page_of, place
from tests.views.test_contents import data_of
from tests.views.test_page import FILLER, PNG
from vault_tools import Memory, Vault, export_graph
from vault_tools.index.terms import stems

THOROUGH = bool(os.environ.get("THOROUGH_PAGE"))
CARDS = [
    {"id": name, "type": "text", "text": f"{name} [[{to}]]", "y": y}
    for y, (name, to) in enumerate([("first", "Typed"), ("second", "Blocks")])
]
NOTES = {
    "Home.md": "![[Blocks#^one]]\n\n![[Blocks#^parent]]\n\n![[Blocks#^step]]\n\n[[Gone]] [[Lost]]",
    "Blocks.md": (
        "Old is 10.\n\n%% checked %%\nNew is 20. ^one\n\n"
        "- parent [[Typed]] ^parent\n\t- child\n\t\t- grandchild [[Html]] ^deep\n\t- last\n\n"
        "1. Unpack\n2. Rinse\n3. Plug it in ^step\n"
    ),
    "Typed.md": (
        '---\nzip: 01234\nwho: ["Smith, John", "Doe, Jane"]\n---\na ~b~ c\n\n- [?] Eggs\n\n'
        "%% [[Html]] [[Html]] %%"
    ),
    "Html.md": (
        "<h1>Big</h1>\n\n<kbd>Ctrl</kbd> H<sub>2</sub>O <span class='x marked'>plain</span> "
        "$e^{i\\pi}$\n\n<details>\n<summary>More</summary>\n\n**Inside**\n\n</details>\n\n"
        '<img src="dot.png" alt="A dot" width="30">\n\n```mermaid\ngraph TD\n```\n\n'
        "<style>body { display: none }</style>\n\n"
        '<iframe src="https://example.invalid/"></iframe>\n\n'
        '<div id="main" style="position: fixed" onclick="alert(1)">last</div></div></article>\n'
    ),
    "Long.md": (
        f"> [!tip]- Shut\n> {'word ' * 400}\n\n"
        + "".join(f"## Part {n}\n\nSee [[Typed|link {n}]].\n\n" for n in range(120))
    ),
    "Claims.md": (
        "- Dear ^claim-001\n  - **Expires:** 2031-03-01T00:00:00+00:00\n- Hot ^claim-002"
    ),
    "Shop.md": f"Our shop is small.\n\n{FILLER}The refund policy is kind.",
    "Colours.md": "Rosé Pine is a theme. ![a picture](https://example.invalid/a.png)",
    "Code.md": "```c\n#include <stdio.h>\n```\n\nC++ and 東京都",
    "Pots.base": (
        "views:\n- type: table\n  name: Zips\n  filters: zip\n  order: [who]\n"
        "- type: table\n  name: Bad\n  filters: file.hasLink('Nowhere') &&\n"
    ),
    "Board.canvas": json.dumps({"nodes": CARDS}),
    **{f"People/{name}.md": "" for name in ("Zoe", "adam", "Émile", "no 10", "no 9")},
    **{f"Rows/{number}.md": "row" for number in range(10, 31)},
    "dot.png": PNG,
}
FOUND = "all('#found a[title]').map((a) => a.title)"
NOT_SHOWN = re.compile(r"\[!system.*(?:\n>.*)*|\[\[.*?\]\]|\]\(.*?\)|\[!.*?\]|\^[\w-]+|<.*?>|```.*")
MADE = datetime(2031, 3, 9, 12, 30, tzinfo=UTC)


def said(question, answer):
    return [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    root = write_files(tmp_path_factory.mktemp("true") / "notes", NOTES)

    def memory(user, day):
        return Memory(user, Vault(root, clock=lambda: MADE.replace(day=day), use_cache=False))

    ann, prompt = memory("ann", 4), {"role": "system", "content": "Be brief.\n\nVery brief."}
    ann.record([prompt, *said("Which tram goes to Belém?", "The 15E.")], thread="trip")
    (turn,) = ann.record(said("And back?", "The same one."), thread="trip")
    ann.remember("Is in Lisbon", source=turn, ttl="2d")
    ann.remember("Likes trams", source=turn)
    memory("bob", 5).record(said("How long is an egg boiled?", "Six minutes."))
    return write_files(root, {"Cites.md": f"![[{turn}]]"})


@pytest.fixture(scope="module")
def page(notes):
    vault, file = Vault(notes, clock=lambda: MADE, use_cache=False), notes.with_name("true.html")
    file.write_text(export_graph(vault, "html", all_users=True), "utf-8")
    return file


def search(query):
    return "#search/" + quote(query, safe="!*'()")


def test_an_embed_or_citation_has_its_own_block(reader, page):
    reader.go(page, place("Home.md"))
    assert reader.texts(".embedded") == [
        "New is 20.",
        "parent Typedchildgrandchild Htmllast",
        "Plug it in",
    ]
    assert reader.each(".embedded ol", "e.start") == [3]
    for name, text in {"one": "New is 20.", "deep": "grandchild Html"}.items():
        reader.go(page, place(f"Blocks.md#^{name}"))
        assert reader.marked == text


def test_a_backlink_marks_the_item_or_card_that_holds_it(reader, page):
    reader.go(page, place("Typed.md"))
    reader.click("parent Typed")
    assert reader.marked.startswith("parent Typed")
    reader.go(page, place("Blocks.md"))
    reader.click("Board")
    assert reader.marked == "second Blocks"


def test_text_and_properties_are_as_written(reader, page):
    reader.go(page, place("Typed.md"))
    assert reader.texts(".properties td")[0] == "01234"
    assert reader.texts(".properties .value") == ["Smith, John", "Doe, Jane"]
    assert reader.texts(".body > p, del, li:has(> [type=checkbox])") == ["a ~b~ c", "? Eggs"]


def test_html_and_formulas_are_drawn_and_the_rest_says_that_it_is_not(reader, page):
    reader.go(page, place("Html.md"))
    drawn = ".body :is(h1, kbd, sub, msup, summary, details strong)"
    assert reader.texts(drawn) == ["Big", "Ctrl", "2", "eiπ", "More", "Inside"]
    assert reader.each(".body img", "[e.alt, e.width, e.naturalWidth]") == [["A dot", 30, 1]]
    kinds = ("Mermaid diagram", "HTML", "HTML")
    assert reader.texts(".undrawn") == [f"This {kind} is not drawn here:" for kind in kinds]
    assert reader.texts(".body :is(style, iframe, [style], [id], [onclick], .x, .marked)") == []
    assert "<span" not in reader.texts(".body")[0] and "last" in reader.texts(".body > *")


def test_conversations_are_listed_by_date_title_and_user(reader, page):
    reader.go(page, place("Home.md"))
    reader.click("Memory")
    assert reader.texts("#conversations li") == [
        "How long is an egg boiled? 2031-03-05 12:30 · bob",
        "Which tram goes to Belém? 2031-03-04 12:30 · ann",
    ]
    reader.click("Which tram")
    assert reader.each(".callout", "e.dataset.callout") == ["user", "assistant"] * 2
    assert reader.texts("#own-facts li") == [
        "EndedIs in Lisbonsource",
        "CurrentLikes tramssource",
    ]


def test_a_fact_is_current_or_ended_and_leads_to_its_whole_exchange(reader, page):
    reader.go(page, place("users/ann/facts.md"))
    assert reader.texts(".body .state") == ["Ended", "Current"]
    assert "Made 2031-03-09 12:30 UTC." in reader.texts("#summary")[0]
    reader.find("[data-state=current] a").click()
    reader.settle()
    exchange = "12:30 And back?UserAnd back?AssistantThe same one."
    assert reader.marked == exchange
    reader.go(page, place("Cites.md"))
    assert reader.texts(".embedded") == [exchange]


def test_an_expired_claim_is_ended(reader, page):
    reader.go(page, place("Claims.md"))
    assert reader.each(".body > ul > li", "e.dataset.state") == ["ended", None]


def test_back_keeps_what_show_more_showed(reader, page):
    reader.go(page, search("row"))
    reader.find(".sheet button").click()
    reader.press(Keys.ENTER)
    assert reader.texts("#title") == ["30"]
    reader.back()
    assert len(reader.texts("#found li")) == 21
    assert reader.value("document.activeElement.text") == "30"


def test_back_and_forward_return_to_what_was_on_the_screen(reader, page):
    screen = """[scrollY, document.querySelector('aside').scrollTop, document.activeElement.text,
        document.querySelector('.callout').open, document.querySelectorAll('#outline li').length]"""
    reader.go(page, place("Long.md"))
    reader.find(".callout summary").click()
    reader.value("document.querySelector('aside').scrollTo(0, 500)")
    link = reader.driver.find_element("link text", "link 40")
    reader.value("arguments[0].focus()", link)
    left = reader.value(screen)
    assert left[0] > 1000 and left[1:4] == [500, "link 40", True]
    reader.press(Keys.ENTER)
    assert reader.texts("#title") == ["Typed"]
    reader.back()
    assert reader.value(screen) == left
    reader.driver.forward()
    reader.settle()
    assert reader.texts("#title") == ["Typed"]


def test_back_keeps_open_folders_which_are_sorted_as_people_sort(reader, page):
    reader.go(page, "#files")
    reader.find(".tree summary").click()
    reader.wait_for("document.querySelector('details a')")
    reader.click("Zoe")
    reader.back()
    assert reader.texts("details[open] a") == ["adam", "Émile", "no 9", "no 10", "Zoe"]


def test_backlinks_are_one_step_away_and_a_heading_has_a_link(reader, page):
    reader.go(page, place("Long.md"))
    reader.press(Keys.TAB, Keys.ENTER)
    top = "document.activeElement.getBoundingClientRect().top"
    assert reader.value(f"[document.activeElement.id, {top} < innerHeight]") == ["backlinks", True]
    reader.value("document.querySelectorAll('h2 .anchor')[7].click()")
    reader.settle()
    assert (reader.fragment, reader.marked) == (place("Long.md#Part 7"), "Part 7")
    reader.press("b")
    assert reader.value("document.activeElement.id") == "backlinks"


def test_backlinks_are_one_tap_away_on_a_phone(reader, page):
    frame = page.with_name("phone.html")
    source = page.name + place("Long.md#Part 50")
    frame.write_text(f'<iframe src="{source}" width="390" height="600"></iframe>', "utf-8")
    reader.driver.get(frame.as_uri())
    reader.file = None
    reader.driver.switch_to.frame(0)
    reader.settle()
    top = "e.getBoundingClientRect().top"
    assert 0 < reader.each("#to-backlinks", top)[0] < 600 < reader.each("#backlinks", top)[0]
    reader.find("#to-backlinks").click()
    assert 0 <= reader.each("#backlinks", top)[0] < 600


def test_the_page_and_the_command_count_backlinks_in_comments(reader, page, notes):
    reader.go(page, place("Html.md"))
    assert reader.texts("#backlinks :is(h2, p)") == [
        "Backlinks (1)",
        "2 more links are in comments.",
    ]
    assert run("backlinks", "Html", cwd=notes).stderr == "2 of 3 are in comments.\n"
    assert [link.commented for link in Vault(notes).backlinks("Html")] == [False, True, True]


def test_a_row_leads_to_its_note_and_a_finding_to_its_view(reader, page):
    reader.go(page, place("Pots.base"))
    assert reader.each("td a", "e.getAttribute('href')") == [place("Typed.md")]
    reader.click("Pots.base:8")
    assert reader.marked == "Bad"
    reader.go(page, place("Pots.base#line=4"))
    assert reader.marked == "Zips"


def test_search_reads_words_as_the_command_does(reader, page, notes):
    wanted = {
        "refund policies": ["Shop.md"],
        "“refund policy”": ["Shop.md"],
        '"policy refund"': [],
        "what is a theme?": ["Colours.md"],
        "rose pine": ["Colours.md"],
        "#include": ["Code.md"],
        "c++": ["Code.md"],
        "東京": ["Code.md"],
        "fetched": [],
        "drawn": [],
    }
    reader.go(page, "#files")
    found = reader.visit_all([*map(search, wanted)], FOUND)
    assert dict(zip(wanted, found, strict=True)) == wanted
    assert {query: [hit.path for hit in Vault(notes).search(query)] for query in wanted} == wanted


def test_a_result_marks_whole_words_and_opens_at_the_block_with_most(reader, page):
    reader.go(page, search("a kind of shop with refunds"))
    assert reader.texts("#found mark") == ["refund", "kind"]
    reader.click("Shop")
    assert reader.marked == "The refund policy is kind."


def test_a_result_says_that_its_fact_has_ended(reader, page):
    reader.go(page, "#files")
    shown = "all('#found .context').map((a) => a.textContent)"
    found = reader.visit_all([search("Lisbon"), search("Lisbon likes")], shown)
    assert found == [["EndedIs in Lisbon"], ["Likes trams"]]


def test_a_conversation_is_ranked_by_what_was_said(reader, make_vault):
    root = make_vault({"Home.md": ""})
    talks = {
        "a": said("Any race today?", "None.") + said("And charity?", "None."),
        "b": said("Hello", "Hello") + said("What did I do?", "You ran a race for charity."),
    }
    for thread, messages in talks.items():
        Memory("ann", root).record(messages, thread=thread)
    Memory("ann", root).record(said("Hi", "Hi"), thread="journey", title="Tram notes")
    queries = ["charity race", "tram", "journey"]
    reader.load(page_of(root, "talks"))
    first = reader.visit_all([*map(search, queries)], f"{FOUND}[0]")
    assert first == [Vault(root).search(query)[0].path for query in queries]
    reader.go(reader.file, search("today"))
    assert reader.texts("#found .context")[0].endswith("Any race today?")


def test_a_long_query_counts_the_words_that_the_command_counts(reader, make_vault):
    rare = [f"w{number}" for number in range(12)]
    notes = {"Rare.md": " ".join(rare), "Twice.md": "clay", "Again.md": "clay"}
    root = make_vault({**notes, "Many.md": "# pot\n" * 10_001})
    queries = [" ".join(words) for words in ([*rare, "clay"], [*rare[:5], "pot"], ["w0", "pot"])]
    wanted = [["Rare.md"], ["Rare.md"], ["Rare.md", "Many.md"]]
    hits = (Vault(root).search(query, limit=3) for query in queries)
    assert [[*dict.fromkeys(hit.path for hit in each)] for each in hits] == wanted
    reader.load(page_of(root, "long"), "#files")
    assert reader.visit_all([*map(search, queries)], FOUND) == wanted


def test_a_vault_in_another_language_is_searched_by_its_stems(reader, make_vault):
    notes = {"vault-tools.toml": 'language = "german"', "A.md": "Die Häuser", "B.md": "Der Hut"}
    reader.load(page_of(make_vault(notes), "german"), search("Hauses"))
    assert reader.texts("#found mark") == ["Häuser"]


def click_label(reader, title):
    reader.wait_for("document.querySelector('#graph.settled')")
    reader.driver.execute_async_script("setTimeout(arguments[0], 400)")
    label = f"window.graph.drawing.labels.find((label) => label.node.title === '{title}')"
    x, y = reader.value(f"(({{x, y, half}}) => [x + half - 2, y + 10])({label})")
    canvas = reader.find("#graph")
    offset = round(x - canvas.size["width"] / 2), round(y - canvas.size["height"] / 2)
    ActionChains(reader.driver, 0).move_to_element_with_offset(canvas, *offset).click().perform()
    reader.settle()


def test_the_graph_has_a_search_and_labels_and_keeps_its_place(reader, page):
    reader.go(page, "#graph")
    reader.press("/", "bloc")
    assert (reader.fragment, reader.texts("#graph-found button")) == ("#graph", ["Blocks"])
    ActionChains(reader.driver, 0).drag_and_drop_by_offset(reader.find("#graph"), 20, 9).perform()
    look = "[window.graph.drawing.selected.title, String(window.graph.drawing.transform)]"
    left = reader.value(look)
    click_label(reader, "Blocks")
    assert reader.texts("#title") == ["Blocks"]
    reader.click("Graph")
    click_label(reader, "Lost")
    assert 'no file "Lost"' in reader.marked
    for _ in range(3):
        reader.back()
    assert reader.value(look) == left and left[0] == "Blocks"


@needs_axe
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_nothing_serious(reader, page, notes, theme):
    source = re.search(r"\[\[(.*)\]\]", (notes / "Cites.md").read_text("utf-8"))[1]
    places = map(place, (source, "users/ann/facts.md#line=9", "Html.md", "Typed.md"))
    assert reader.serious_faults(page, [*places, "#memory"], theme) == []


@pytest.fixture(scope="module")
def described(tmp_path_factory):
    """`help` without its notes' descriptions, which are the queries; and its page."""
    root = unpack_public_vault("help", tmp_path_factory.mktemp("described"))
    if root is None:
        pytest.skip("set VAULT_TOOLS_TEST_VAULTS to the folder of public vault archives")
    return root, take_descriptions(root), page_of(root, "help")


@pytest.fixture(params=["demo", "kepano", "help"])
def real(request, public_vault):
    if request.param == "demo":
        return request.getfixturevalue("demo_vault"), request.getfixturevalue("demo_page")
    if request.param == "help":
        return request.getfixturevalue("described")[::2]
    return public_vault("kepano"), page_of(public_vault("kepano"), "kepano")


def test_every_block_link_and_backlink_marks_what_holds_it(reader, real):
    root, page = real
    vault, (index, records) = Vault(root), data_of(page.read_text("utf-8"))
    edges = vault.graph().edges(data=True)
    blocks = {f"{to}#^{e['block']}" for _, to, e in edges if e["block"] and e["status"] == "ok"}
    reader.go(page, "#files")
    marked = reader.visit_all([*map(place, sorted(blocks))], "all('.marked')[0]?.textContent")
    for address, shown in zip(sorted(blocks), marked, strict=True):
        source = NOT_SHOWN.sub(" ", vault.read(address).text)
        assert [word for word in re.findall(r"[^\W_]+", source) if word not in shown] == [], address

    files = {file["path"] for file in index["files"]}
    targets = [f["path"] for f, r in zip(index["files"], records, strict=False) if "backlinks" in r]
    targets = targets if THOROUGH else targets[:: len(targets) // 8 + 1]
    listing = """(() => { let more; while (more = all('#backlinks button')[0]) more.click();
        return all('#backlinks .context').map((a) => a.getAttribute('href')); })()"""
    listed = reader.visit_all([*map(place, targets)], listing)
    backlinks = [(url, to) for to, urls in zip(targets, listed, strict=True) for url in urls]
    backlinks = sorted(backlinks if THOROUGH else backlinks[:: len(backlinks) // 25 + 1])
    # Not a link in a block inside it, which would have been the one to mark.
    own = """all('.marked a').filter((a) => a.closest('[data-line]').matches('.marked'))
        .map((a) => a.getAttribute('href'))"""
    held = reader.visit_all([url for url, _ in backlinks], own)
    wrong = [
        (unquote(url), to)
        for (url, to), links in zip(backlinks, held, strict=True)
        if not any(f"{link}%23".startswith(place(f"{to}#")) for link in links)
    ]
    print(f"{len(blocks)} blocks and {len(backlinks)} backlinks in {len(files)} files")
    assert len(backlinks) > 5 and wrong == []


def in_another_number(text, nouns):
    """Each word that `nouns` has in the singular and the plural, in the other one."""

    def other(word):
        singular = re.sub("ies$", "y", word[0]).removesuffix("s")
        plural = re.sub("(?<![aeiou])y$", "ie", singular) + "s"
        if len(singular) < 3 or not {singular.lower(), plural.lower()} <= nouns:
            return word[0]
        return plural if word[0] == singular else singular

    return re.sub("[A-Za-z]+", other, text)


def words_in(root):
    texts = (file.read_text("utf-8").lower() for file in root.rglob("*.md"))
    return {word for text in texts for word in re.findall("[a-z]+", text)}


@pytest.mark.parametrize("number", ["same", "other"])
def test_the_page_finds_a_described_note_as_often_as_the_command(reader, described, number):
    root, queries, page = described
    if number == "other":
        nouns = words_in(root)
        queries = {path: in_another_number(query, nouns) for path, query in queries.items()}
    queries = dict([*queries.items()][:: 1 if THOROUGH else 6])
    reader.go(page, "#files")
    on_page = reader.visit_all([*map(search, queries.values())], f"{FOUND}.slice(0, 5)")
    vault = Vault(root)
    by_command = [[hit.path for hit in vault.search(query, limit=5)] for query in queries.values()]
    ours, theirs = (
        sum(path in five for path, five in zip(queries, found, strict=True))
        for found in (on_page, by_command)
    )
    same = sum(a[0] == b[0] for a, b in zip(on_page, by_command, strict=True))
    print(f"page {ours}, command {theirs}, the same first note {same}, of {len(queries)}")
    assert abs(ours - theirs) <= 0.03 * len(queries) and same >= 0.9 * len(queries)


def test_queries_on_help_have_the_commands_first_note_and_their_block(reader, described):
    root, _, page = described
    queries = ["folding callouts", "what is a vault?", "“block reference”", "sync conflicts"]
    queries += ["embed a pdf", "foldable callouts"]
    reader.go(page, "#files")
    first = reader.visit_all([*map(search, queries)], "all('#found a')[0].title")
    assert first == [Vault(root).search(query)[0].path for query in queries]
    reader.click("Callouts")
    assert reader.marked == "Foldable callouts"


def test_the_page_reads_every_word_as_the_analyser_does(reader, described):
    root, _, page = described
    if reader.driver.name != "chrome":
        pytest.skip("Firefox's driver cannot see the script's own names")
    words = sorted(words_in(root))
    reader.go(page, "#files")
    script = f"""prepareSearch().then(([analyser]) => {{
        const terms = new Map([...analyser.letters].map((pair) => pair.reverse()));
        return {json.dumps(words)}.map((w) => terms.get(analyser.encode(w)) ?? porterStem(w));
    }})"""
    ours = reader.value(script)
    assert dict(zip(words, ours, strict=True)) == dict(zip(words, stems(words), strict=True))
