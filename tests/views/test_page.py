import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

from tests.support import run
from tests.views.browser import CHROMIUM, DRIVER, start_browser, wait_for, wait_until_painted

pytestmark = pytest.mark.skipif(
    not (CHROMIUM and DRIVER), reason="chromium and chromedriver are not on the PATH"
)

NOTES = {
    "vault-tools.toml": "[types.pot]\npaths = ['pots']",
    "Home.md": "[[Kiln]] [[Gone]]",
    "Kiln.md": (
        "---\naliases: [Oven]\n---\n# Kiln\n**Hot** &#35;1, see [jug](./pots/Jug.md) | "
        "[[pots/Jug|jug]] ^id\n\n`%%` shown %% private\n\n[[Home]] %%\n\n"
        "> [!tip]- Care\n> Dry it.\n\n| a |\n|---|\n| [[Home#Nope\\|home]] |\n"
    ),
    "pots/Jug.md": "Fired in the [[Kiln]].",
}


@pytest.fixture(scope="module")
def browser():
    with start_browser() as driver:
        yield driver


@pytest.fixture
def open_page(browser, tmp_path):
    def open_for(root, *options):
        run("graph", "--vault", root, "--output", tmp_path / "graph.html", *options)
        browser.get((tmp_path / "graph.html").as_uri())
        wait_until_painted(browser)

    yield open_for
    # A script error would be logged, and so would a request that the page's policy refused.
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def texts(browser, selector):
    found = browser.find_elements("css selector", selector)
    return [element.get_attribute("textContent") for element in found]


def position(browser, title):
    script = "const n = nodes.find((n) => n.title === arguments[0]); return [n.px, n.py]"
    return browser.execute_script(script, title)


def colour(browser, x, y):
    script = "return [...drawing.canvas.getContext('2d').getImageData(...arguments, 1, 1).data]"
    return tuple(browser.execute_script(script, round(x), round(y))[:3])


def click_node(browser, title):
    canvas = browser.find_element("id", "graph")
    x, y = position(browser, title)
    offset = round(x - canvas.size["width"] / 2), round(y - canvas.size["height"] / 2)
    ActionChains(browser, 0).move_to_element_with_offset(canvas, *offset).click().perform()


def test_colours_pan_and_zoom(make_vault, browser, open_page):
    open_page(make_vault(NOTES))
    home, kiln, jug, gone = (
        colour(browser, *position(browser, title)) for title in ("Home", "Kiln", "Jug", "Gone")
    )
    assert home == kiln != jug
    assert gone[0] > 200 and max(gone[1:]) < 90
    assert texts(browser, "#summary .broken") == ["2 broken"]

    canvas = browser.find_element("id", "graph")
    x, y = position(browser, "Kiln")
    ActionChains(browser, 0).drag_and_drop_by_offset(canvas, 60, 30).perform()
    wait_until_painted(browser)
    assert position(browser, "Kiln") == pytest.approx([x + 60, y + 30], abs=1)
    scale = browser.execute_script("return drawing.transform.k")
    ActionChains(browser).scroll_from_origin(ScrollOrigin.from_element(canvas), 0, -200).perform()
    wait_for(browser, f"drawing.transform.k > {scale}")
    browser.find_element("id", "fit").click()
    wait_until_painted(browser)
    assert position(browser, "Kiln") == pytest.approx([x, y], abs=1)


def test_a_click_shows_backlinks_and_a_preview_whose_links_lead_on(make_vault, browser, open_page):
    open_page(make_vault(NOTES))
    click_node(browser, "Kiln")
    assert texts(browser, "#backlinks a") == ["Home", "Jug"]
    assert texts(browser, "#preview > p") == ["Hot #1, see jug", "%% shown"]
    assert texts(browser, "#preview strong, #preview details:not([open]) summary") == [
        "Hot",
        "Care",
    ]
    assert texts(browser, "#preview td a.broken") == ["home"]
    assert "private" not in browser.execute_script(
        "return JSON.stringify(nodes.map(n => n.preview))"
    )
    browser.find_element("css selector", "#preview a.internal").click()
    assert texts(browser, "#panel > h2") == ["Jug"]

    browser.find_element("id", "search").send_keys("oven", Keys.ENTER)
    assert texts(browser, "#found a") == texts(browser, "#panel > h2") == ["Kiln"]


def test_a_hidden_group_shows_once_a_search_goes_to_it(make_vault, browser, open_page):
    open_page(make_vault(NOTES))
    box = browser.find_element("name", "unlinked attachment")
    assert not box.is_selected()
    browser.find_element("id", "search").send_keys("toml", Keys.ENTER)
    wait_until_painted(browser)
    assert box.is_selected()
    assert colour(browser, *position(browser, "vault-tools.toml")) != (0, 0, 0)


def test_around_opens_on_its_note_and_keeps_all_its_backlinks(make_vault, browser, open_page):
    open_page(make_vault(NOTES), "--around", "Kiln", "--depth", "0")
    assert texts(browser, "#backlinks a") == ["Home.md", "pots/Jug.md"]


def test_a_notes_html_stays_text(make_vault, browser, open_page):
    markup = "</script><!--<script><img src=x onerror=alert(1)>{{script}}"
    body = (
        f"---\nkey: '{markup}'\n---\n{markup}\n\ninline <b>bold</b> &lt;i&gt; [[{markup}]] "
        f"[[A|{markup}]] [x](javascript:alert(1)) ![pixel](https://example.invalid/p.png)\n\n"
        f'> [!note] {markup}\n\n```"><img src=x>\ncode\n```\n\ufdd099\ufdd1\n\n'
        + "> " * 500
        + "deep"
    )
    open_page(make_vault({"A.md": body}), "--around", "A")
    assert markup in texts(browser, "#preview")[0]
    assert texts(browser, "#properties td") == [markup]
    assert texts(browser, "img, b, i, #panel script, [onerror], [href^=javascript]") == []
    assert texts(browser, "#preview a[href^=https]") == ["[image: pixel]"]


def test_an_empty_vault(root, browser, open_page):
    open_page(root)
    assert texts(browser, "#summary") == ["0 files, 0 connections"]


def test_a_real_vault(public_vault, browser, open_page):
    open_page(public_vault("help"))
    browser.find_element("id", "search").send_keys("internal links", Keys.ENTER)
    assert len(texts(browser, "#backlinks a")) > 10
    assert "Link to a heading" in " ".join(texts(browser, "#preview h2"))
