"""Headless Chromium, which can look up no host."""

import io
import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from PIL import Image
from selenium import webdriver
from selenium.webdriver.support.select import Select

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"

_UNTIL_DRAWN = """
const [done] = arguments;
const check = () => document.querySelector("main") && [...document.images].every(image => image.complete)
  ? setTimeout(done) : setTimeout(check, 10);
setTimeout(() => requestAnimationFrame(check));
"""

_RUN_AXE = """
axe.run({resultTypes: ["violations"], preload: false, rules: {"target-size": {enabled: true}}}).then(({violations}) =>
  arguments[0](violations.map(({id, nodes}) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)));
"""

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1280,1000",
]


def installed():
    """The browser and its driver, or None."""
    paths = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    return paths if all(paths) else None


@contextmanager
def chromium(*, logs=True):
    options = webdriver.ChromeOptions()
    options.binary_location, driver = installed()
    for flag in _FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):  # As root it will not start otherwise.
        options.add_argument(flag)
    if logs:
        options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
    # With the driver's path given, selenium downloads nothing.
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def requested_urls(browser):
    """Since the last call."""
    events = (json.loads(entry["message"])["message"] for entry in browser.get_log("performance"))
    return [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]


class Tab:
    """report.html as a person meets it. Each action waits until the page has drawn its result."""

    def __init__(self, browser):
        self.browser = browser

    def open(self, folder, **state):
        """Show a view. The page is loaded only if another is open, as when one edits the address."""
        self.browser.get(f"{(folder / 'report.html').as_uri()}#{urlencode(state)}")
        return self.settled()

    def reload(self):
        self.browser.refresh()
        return self.settled()

    def back(self):
        self.browser.back()
        return self.settled()

    def settled(self):
        self.browser.execute_async_script(_UNTIL_DRAWN)
        return self

    @property
    def state(self):
        return dict(parse_qsl(urlsplit(self.browser.current_url).fragment))

    def run(self, expression, *arguments):
        return self.browser.execute_script(f"return {expression}", *arguments)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def each(self, selector, expression):
        """The expression's value for each matching element, which it knows as `it`."""
        return self.run(f"[...document.querySelectorAll(arguments[0])].map(it => {expression})", selector)

    def texts(self, selector):
        """What each element shows, on one line."""
        return [" ".join(text.split()) for text in self.each(selector, "it.innerText")]

    def text(self, selector):
        (only,) = self.texts(selector)
        return only

    def box(self, selector):
        return self.each(selector, "it.getBoundingClientRect().toJSON()")[0]

    def click(self, selector, text=None):
        elements = self.browser.find_elements("css selector", selector)
        elements[0 if text is None else self.texts(selector).index(text)].click()
        return self.settled()

    def choose(self, name, value):
        Select(self.find(f"#{name}")).select_by_index(self.each(f"#{name} option", "it.value").index(value))
        return self.settled()

    def press(self, *keys):
        for key in keys:
            self.browser.switch_to.active_element.send_keys(key)
            self.settled()
        return self

    def resize(self, width=1280, height=900):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def screenshot(self):
        return Image.open(io.BytesIO(self.browser.get_screenshot_as_png())).convert("RGB")

    def violations(self):
        """What axe finds against WCAG's levels A and AA, or its own best practices."""
        if self.run("!window.axe"):
            self.browser.execute_script(AXE.read_text())
        return self.browser.execute_async_script(_RUN_AXE)
