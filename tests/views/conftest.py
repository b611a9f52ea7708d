import pytest

from tests.support import run


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def session(request):
    from tests.views import browser

    if request.param == "chromium" and not (browser.CHROMIUM and browser.DRIVER):
        pytest.skip("chromium and chromedriver are not on the PATH")
    if request.param == "firefox" and not (browser.FIREFOX and browser.GECKODRIVER):
        pytest.skip("firefox and geckodriver are not on the PATH")
    with getattr(browser, f"start_{request.param}")() as driver:
        yield browser.Reader(driver)


@pytest.fixture
def reader(session):
    yield session
    # A script error would be logged, and so would a request that the page's policy refused.
    if session.driver.name == "chrome":
        assert [e for e in session.driver.get_log("browser") if e["level"] == "SEVERE"] == []


@pytest.fixture(scope="session")
def demo_page(_demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo-page")
    run(
        "graph",
        "--vault",
        _demo,
        "-o",
        folder / "demo.html",
        env={"VAULT_TOOLS_CACHE": str(folder)},
    )
    return folder / "demo.html"
