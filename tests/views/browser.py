"""Headless Chromium and Firefox, from the PATH, and a reader's moves in them."""

import os
import re
import shutil
from pathlib import Path
from urllib.parse import quote

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

from vault_tools import Vault, export_graph

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
GECKODRIVER = shutil.which("geckodriver")
AXE = os.environ.get("AXE_CORE")
needs_axe = pytest.mark.skipif(not AXE, reason="set AXE_CORE to the path of axe-core's axe.min.js")
_FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking "
    "disable-ipc-flooding-protection "
    "disable-component-update disable-sync disable-dev-shm-usage window-size=1280,860"
)


def start_chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    for flag in _FLAGS.split():
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(DRIVER))


def start_firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    for flag in ("--headless", "--width=1280", "--height=860"):
        options.add_argument(flag)
    options.set_preference("network.dns.disabled", True)
    options.set_preference("dom.navigation.navigationRateLimit.count", 0)
    options.set_preference("dom.navigation.locationChangeRateLimit.count", 0)
    options.set_preference("dom.ipc.processPrelaunch.enabled", False)
    return webdriver.Firefox(options, webdriver.FirefoxService(GECKODRIVER))


def page_of(root, name, **options):
    file = root.with_name(f"{name}.html")
    file.write_text(export_graph(Vault(root, use_cache=False), "html", **options), "utf-8")
    return file


def place(address):
    return "#/" + quote(address, safe="!*'()")


class Reader:
    def __init__(self, driver):
        self.driver, self.file = driver, None

    def value(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def wait_for(self, expression):
        WebDriverWait(self.driver, 90, 0.03).until(lambda _: self.value(expression))

    def settle(self):
        """A change of the URL reaches the page in a later task."""
        self.driver.execute_async_script("setTimeout(arguments[0], 20)")
        self.wait_for("document.querySelector('main[aria-busy=false]')")

    def load(self, file, fragment=""):
        self.driver.get("about:blank")
        self.driver.get(file.as_uri() + fragment)
        self.file = file
        self.settle()

    def go(self, file, fragment):
        """Loads the file only if another is open."""
        if file != self.file:
            return self.load(file, fragment)
        self.driver.execute_script(
            "location.hash = '#about'; location.hash = arguments[0]", fragment
        )
        return self.settle()

    def back(self):
        self.driver.back()
        self.settle()

    def press(self, *keys):
        ActionChains(self.driver, 0).send_keys(*keys).perform()
        self.settle()

    def visit_all(self, fragments, expression):
        """The value of an expression at each fragment, without a round trip for each."""
        self.driver.set_script_timeout(110)
        script = """
            const [fragments, done] = arguments, values = [];
            const all = (selector) => [...document.querySelectorAll(selector)];
            const pause = () => new Promise((resume) => setTimeout(resume));
            (async () => {
              for (const fragment of fragments) {
                if (location.hash !== fragment) await new Promise((resume) => {
                  addEventListener("hashchange", resume, {once: true});
                  location.hash = fragment;
                });
                while (all("main[aria-busy=true]").length) await pause();
                values.push(EXPRESSION);
              }
              return values;
            })().then(done, (error) => done([String(error)]));
        """
        script, values = script.replace("EXPRESSION", expression), []
        for start in range(0, len(fragments), 10):
            values += self.driver.execute_async_script(script, fragments[start : start + 10])
        return values

    def serious_faults(self, file, fragments, theme):
        """What axe-core finds at these fragments."""
        if self.driver.name != "chrome":
            pytest.skip("one browser is enough for axe-core")
        self.go(file, "#files")
        self.driver.execute_script(Path(AXE).read_text("utf-8"))
        if self.value("document.documentElement.dataset.theme") != theme:
            self.find("#theme").click()
        lightness = int(re.search(r"\d+", self.find("body").value_of_css_property("color"))[0])
        assert (lightness > 128) == (theme == "dark")
        audits = self.visit_all(
            fragments, "(await axe.run({resultTypes: ['violations']})).violations"
        )
        serious = (f for faults in audits for f in faults if f["impact"] in ("serious", "critical"))
        return [(fault["id"], fault["nodes"][0]["html"]) for fault in serious]

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def click(self, label):
        link = self.driver.find_element("partial link text", label)
        self.value("arguments[0].scrollIntoView({block: 'center'})", link)
        link.click()
        self.settle()

    def type(self, *keys):
        self.find("#search").send_keys(*keys)
        self.settle()

    def each(self, selector, expression):
        every = "[...document.querySelectorAll(arguments[0])]"
        return self.value(f"{every}.map((e) => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "e.textContent.trim()")

    @property
    def fragment(self):
        return self.value("location.hash")

    @property
    def marked(self):
        """The text of the marked place, which must be in sight, uncovered and focused."""
        box = "e.getBoundingClientRect()"
        seen = f"e.contains(document.elementFromPoint({box}.left + 9, {box}.top + 9))"
        state = self.each(".marked", f"[{seen}, e === document.activeElement]")
        assert state == [[True, True]], state
        return self.texts(".marked")[0]
