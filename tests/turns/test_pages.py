"""The page cache."""

import shutil

import pytest

from vault_tools import TurnManager, Vault, VaultError, WebpageCacheManager
from vault_tools.features.turns.page_index import page_slug

URL = "https://shop.example.com/kettles?page=1"
PAGE = (
    "# Best kettles\n\nWe tried two, see [next](/p2) and [[Gone]] #sale.\n\n"
    "## Warranty\n\nThe Heron is covered for two years.\n\nDelivery takes 3 days.\r\n"
)


@pytest.fixture
def new_turn(turns, clock):
    return lambda: WebpageCacheManager(turns.create_turn("q")[1].turn_dir, clock=clock)


@pytest.fixture
def pages(new_turn):
    pages = new_turn()
    page = pages.create_cache(URL, "Best kettles")
    pages.save_page_content(page, PAGE)
    pages.update_content_summary(page, {"page_info": "3 pages"})
    pages.update_content_summary(page, {"comment_count": 42})
    products = [
        {"name": "Heron Mini", "price": 29, "inStock": True},
        {"name": "Crane", "price": 54},
    ]
    pages.save_extracted_data(page, {"products": products, "comment_count": 7, "shipping_price": 5})
    pages.set_answerable_questions(page, ["What is the verdict?"])
    return pages


def test_a_capture_reads_back_and_is_inert(root, pages, tmp_path, retype):
    page = pages.get_cache(URL)
    retype(page / "page_content.md", "## Page Content\n", "## Page Content\nMy remark.\n")
    (tmp_path / "shot.PNG").write_bytes(b"image")
    for _ in range(2):
        assert pages.save_screenshot(page, tmp_path / "shot.PNG").read_bytes() == b"image"
    pages.save_page_content(page, PAGE + "```")
    assert pages.create_cache(URL, "Again") == page
    assert pages.get_page_content(page) == PAGE + "```"
    manifest = pages.get_manifest(page)
    assert (manifest.title, manifest.turn_number, all(manifest.captured.values())) == (
        "Best kettles", 1, True
    )  # fmt: skip
    vault = Vault(root)
    assert [row.target.rpartition("/")[2] for row in vault.links()] == [
        "context.md", "context.md", "screenshot.png"
    ]  # fmt: skip
    text = (page / "page_content.md").read_text(encoding="utf-8")
    assert all(part in text for part in (URL, "2031-05-09", "My remark."))
    assert vault.check().findings == []


@pytest.mark.parametrize(
    ("question", "source", "answer"),
    [
        ("How many comments did that page have?", "content_summary", "42"),
        ("How many comments does 'Best kettles' have?", "content_summary", "42"),
        ("how many pages", "content_summary", "3 pages"),
        ("How much does the Heron Mini cost?", "extracted_data", "29"),
        ("What are the prices?", "extracted_data", "Heron Mini: 29; Crane: 54"),
        ("Is the Heron Mini in stock?", "extracted_data", "true"),
        ("How many products are there?", "extracted_data", "2"),
        ("What is the Heron's warranty?", "page_content", "The Heron is covered for two years."),
        ("How many days does delivery take?", "page_content", "Delivery takes 3 days."),
        ("what's the verdict", "page_content", "We tried two, see [next](/p2) and [[Gone]] #sale."),
        ("What is the price of a toaster?", None, None),
        ("How many comments mention rust?", None, None),
        ("What are the comments?", None, None),
        ("Who is the author of that page?", None, None),
        ("What is it?", None, None),
    ],
)
def test_answers(pages, question, source, answer):
    found = pages.get_cached_answer(URL, question)
    assert (found and found.source, found and found.answer) == (source, answer)
    assert pages.can_answer_from_cache(URL, question) is (answer is not None)


def test_prices_and_stock_go_stale(pages, clock):
    clock.advance(hours=6)
    for question in ("How much is the Crane?", "Is the Heron Mini available?"):
        assert pages.get_cached_answer(URL, question) is None
    assert pages.can_answer_from_cache(URL, "how many pages")
    assert not pages.can_answer_from_cache(URL, "how many pages", max_age="5h")


def test_slugs(new_turn):
    pages = new_turn()
    tails = ["a/b", "a?b", "A/b", "x" * 500 + "1", "x" * 500 + "2", "和" * 300, "../..", "a/b/"]
    folders = [pages.create_cache(f"https://example.org/{tail}", "t") for tail in tails]
    assert len({folder.name.lower() for folder in folders}) == len(tails)
    assert all(len(f.name) <= 100 and len(f.name.encode()) <= 255 for f in folders)
    assert folders[0].name.startswith("example_org_a_b")
    assert pages.get_cache("https://EXAMPLE.org:443/a/b?utm_source=x&gclid=1#top") == folders[0]


@pytest.mark.parametrize("route", ["#/item/", "#!/item/", "#!", "#item/", "#/list?page=", "#id="])
def test_a_route_is_part_of_a_pages_identity(new_turn, route):
    url, pages = f"https://shop.example/{route}", new_turn()
    first = pages.create_cache(f"{url}1", "One")
    assert pages.get_cache(f"{url}2") is pages.get_cache("https://shop.example/") is None
    second = pages.create_cache(f"{url}2", "Two")
    # The name of a folder from when fragments did not count.
    first = first.rename(first.with_name(page_slug("https://shop.example/")))
    plain = pages.create_cache("https://shop.example/", "Home")
    later = [new_turn() for _ in range(5)][-1]
    found = [
        later.get_cache(each) for each in (f"{url}1", f"{url}2", f"{url}3", "http://shop.example")
    ]
    assert found == [first, second, None, plain]
    assert [later.get_manifest(page).title for page in (first, plain)] == ["One", "Home"]


def test_a_place_in_a_page_is_not(new_turn):
    pages = new_turn()
    page, paper = (pages.create_cache(f"https://a.example/{name}", "t") for name in ("", "b.pdf"))
    for fragment in ("", "top", "/", "!/", ":~:text=a/b", "utm_source=x"):
        assert pages.get_cache(f"https://a.example/#{fragment}") == page, fragment
    assert pages.get_cache("https://a.example/b.pdf#page=2") == paper


def test_lookup_covers_only_this_users_earlier_turns(root, pages, new_turn):
    later = [new_turn() for _ in range(9)]
    first = pages.get_cache(URL)
    assert later[-1].get_cache(URL) == first and later[-1].get_cache(URL + "0") is None
    newer = later[1].create_cache(URL, "Captured late, in an old turn")
    assert (later[-1].get_cache(URL), later[0].get_cache(URL)) == (newer, first)
    shutil.rmtree(newer)
    assert later[-1].get_cache(URL) == first

    bob = WebpageCacheManager(TurnManager("bob", root).create_turn("q")[1].turn_dir)
    assert bob.get_cache(URL) is None
    with pytest.raises(VaultError, match="not one of this user's pages"):
        bob.get_page_content(first)


def test_a_page_that_came_by_a_pull(pages, new_turn):
    last = [new_turn() for _ in range(8)][-1]
    away = shutil.move(pages.turn_dir, pages.turn_dir.parents[3] / ".away")
    assert last.get_cache(URL) is None
    shutil.move(away, pages.turn_dir)
    assert last.get_cache(URL) == pages.get_cache(URL) is not None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda pages, page: pages.create_cache(" ", "t"), "not a URL"),
        (lambda pages, page: pages.save_screenshot(page, "nope.png"), "cannot read the screenshot"),
        (lambda pages, page: pages.save_extracted_data(page, object()), "JSON"),
        (
            lambda pages, page: pages.save_page_content(page.with_name("x"), ""),
            "create_cache first",
        ),
        (lambda pages, page: pages.get_manifest(None), "a path is needed"),
        (lambda pages, page: pages.save_screenshot(page, b"image"), "by its path"),
        (lambda pages, page: pages.get_cache(URL, max_age=5), "timedelta"),
    ],
)
def test_bad_calls(pages, call, message):
    with pytest.raises(VaultError, match=message):
        call(pages, pages.get_cache(URL))


SPECS = {
    "battery_life": "11 hours",
    "weight_kg": 1.2,
    "publish_date": "2025-01-01",
    "in_stock": True,
    "shipping": "free",
    "page_info": "3 pages",
}
SHOP = {
    "product": {"name": "Wren 14", "cost_usd": 699},
    "related": [{"name": "Mouse", "price": 19}],
}
MENU = "Home | Deals | Price match | Warranty | Reviews\n\nFree shipping on orders over $50.\n\n"


def ask(pages, captured, question):
    page = pages.create_cache(URL, "Wren 14")
    save = pages.save_page_content if isinstance(captured, str) else pages.save_extracted_data
    save(page, captured)
    found = pages.get_cached_answer(URL, question)
    return found and found.answer


@pytest.mark.parametrize(
    ("captured", "question", "answer"),
    [
        (SPECS, "How long is the battery life?", "11 hours"),
        (SPECS, "How much does it weigh?", "1.2"),
        (SPECS, "When was it published?", "2025-01-01"),
        (SPECS, "Is it still in stock?", "true"),
        (SPECS, "Is shipping free?", "free"),
        (SPECS, "How many pages long is the thread?", "3 pages"),
        (SPECS, "What is the page count?", "3 pages"),
        (SPECS, "What is the title?", "Wren 14"),
        (SPECS, "What is this page about?", None),
        (SHOP, "How much is the Wren 14?", "699"),
        (SHOP, "What is the price?", "699"),
        (SHOP, "What does the mouse cost?", "19"),
        ({"page_number": 2}, "how many pages", None),
        ({"comments": [{"author": "bob"}]}, "Who is the author of the article?", None),
        (MENU + "Now $699", "What is the price?", "Now $699"),
        (MENU, "What is the price?", None),
        (MENU, "What is the warranty?", None),
        ("Was $799\n\nNow $699", "What is the price?", None),
        ("I need a scraper for my 75 gallon tank.", "How many scrapers?", None),
        ("Comments (42)", "How many comments?", "Comments (42)"),
    ],
)
def test_the_right_answer_or_none(new_turn, captured, question, answer):
    assert ask(new_turn(), captured, question) == answer


@pytest.mark.parametrize(
    ("question", "goes_stale"),
    [
        ("What does it sell for?", True),
        ("How many are left?", True),
        ("Does it offer an API?", False),
    ],
)
def test_what_goes_stale_is_judged_by_the_answer_too(new_turn, clock, question, goes_stale):
    pages, text = new_turn(), "It sells for $699.\n\nOnly 3 left.\n\nWe offer an API."
    assert ask(pages, text, question)
    clock.advance(days=30)
    assert (ask(pages, text, question) is None) is goes_stale


def test_a_page_is_found_under_each_of_its_addresses(pages, new_turn):
    folder = pages.create_cache("https://www.example.org/kiln/", "Kiln")
    assert folder.name.startswith("www_example_org_kiln_")
    later = [new_turn() for _ in range(6)]
    for cache in (pages, later[0], later[-1]):
        assert cache.get_cache("http://example.org/kiln") == folder
        assert cache.get_cache("http://example.org/Kiln") is None
    other = pages.create_cache("http://example.org/kiln", "Kiln")
    for cache in (pages, later[-1]):
        assert cache.get_cache("http://example.org/kiln") == other != folder
        assert cache.get_cache("https://www.example.org/kiln/") == folder


def test_a_page_that_ends_in_odd_spaces_is_replaced_whole(pages):
    folder = pages.create_cache("https://example.org/spaces", "Spaces")
    for text in ("old\n\u00a0\n\u3000", "new"):
        pages.save_page_content(folder, text)
    assert (folder / "page_content.md").read_bytes().endswith(b"\n\n```text\nnew\n```\n")


def test_a_declared_question_needs_no_saved_text(new_turn, clock):
    pages, question = new_turn(), "Is it worth buying?"
    page = pages.create_cache(URL, "Best kettles")
    assert not pages.can_answer_from_cache(URL, question)
    pages.set_answerable_questions(page, [question])
    assert pages.can_answer_from_cache(URL, question)
    assert not pages.can_answer_from_cache(URL, "Who is the author?")
    pages.update_content_summary(page, {"verdict": "Yes"})
    assert '"verdict": "Yes"' in pages.get_cached_answer(URL, question).answer
    clock.advance(days=1)
    assert pages.can_answer_from_cache(URL, question)
    pages.save_extracted_data(page, {"price": 29})
    assert not pages.can_answer_from_cache(URL, question)


def test_a_long_address_gets_a_short_folder_and_a_long_folder_is_still_found(root, new_turn):
    pages, url = new_turn(), "https://shop.example.com/" + "stainless-steel-kettle/" * 9
    page = pages.create_cache(url, "Kettle")
    assert len(str(page.relative_to(root) / "extracted_data.json")) < 120
    long = page.rename(page.with_name("shop_example_com_" + "x" * 68))
    assert new_turn().get_cache(url) == pages.create_cache(url, "Kettle") == long
