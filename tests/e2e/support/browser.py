"""Headless Chromium, with a record of what its page requested and logged."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable
from typing import Any

from .case import require
from .process import wait_until

try:
    from selenium import webdriver
    from selenium.common import exceptions
    from selenium.webdriver.chrome.service import Service
except ImportError:
    webdriver = None

FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync")
POLL_S = 0.05


class Browser:
    """One tab in a fresh profile. Elements are named by CSS selectors."""

    def __init__(self) -> None:
        chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
        require(webdriver and chromium and chromedriver,
                "chromium, chromium-driver or python3-selenium is missing; see `make deps`")
        self._folder = tempfile.TemporaryDirectory(prefix="jitscope-browser-",
                                                   ignore_cleanup_errors=True)
        options = webdriver.ChromeOptions()
        options.binary_location = chromium
        for flag in (*FLAGS, f"--user-data-dir={self._folder.name}/profile",
                     *(["--no-sandbox"] if os.geteuid() == 0 else [])):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        options.ignore_local_proxy_environment_variables()
        service = Service(chromedriver, env={**os.environ, "TMPDIR": self._folder.name})
        self.driver = webdriver.Chrome(service=service, options=options)
        self.reset()

    def __enter__(self) -> "Browser":
        return self

    def __exit__(self, *_: object) -> None:
        self.driver.quit()
        self._folder.cleanup()

    def reset(self) -> None:
        """A blank page in a wide, light window, with empty records."""
        self.driver.get("about:blank")
        self.resize()
        self.prefer("light")
        self.take_requests()
        self.take_errors()

    def resize(self, width: int = 1280, height: int = 900) -> None:
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def prefer(self, scheme: str) -> None:
        """Sets the system's colour scheme: light or dark."""
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def forget(self, origin: str) -> None:
        """Removes what pages of that origin have stored."""
        self.driver.execute_cdp_cmd("Storage.clearDataForOrigin", {
            "origin": origin, "storageTypes": "local_storage"})

    def run(self, script: str, *arguments: object) -> Any:
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector: str) -> list[str]:
        """The text that each matching element shows."""
        return self.run("return [...document.querySelectorAll(arguments[0])]"
                        ".filter(e => e.checkVisibility()).map(e => e.innerText)", selector)

    def until(self, condition: Callable[[], Any], what: str) -> Any:
        return wait_until(condition, lambda: f"{what}; errors {self.take_errors()}; the page says "
                                             f"{''.join(self.texts('body'))[:3000]!a}", POLL_S)

    def await_text(self, selector: str, part: str = "") -> str:
        """The text of the first matching element that shows `part`, once there is one."""
        return self.until(lambda: [text for text in self.texts(selector) if part in text],
                          f"no {part!a} in {selector}")[0]

    def _act(self, selector: str, part: str, action: Callable[[Any], None]) -> None:
        def attempt() -> bool:
            element = self.run("return [...document.querySelectorAll(arguments[0])]"
                               ".find(e => e.innerText.includes(arguments[1]))", selector, part)
            try:
                if element:
                    action(element)
            except (exceptions.StaleElementReferenceException,
                    exceptions.ElementClickInterceptedException):
                return False  # A live page changed between the two steps.
            return bool(element)
        self.until(attempt, f"cannot use {part!a} in {selector}")

    def click(self, selector: str, part: str = "") -> None:
        self._act(selector, part, lambda element: element.click())

    def type(self, selector: str, keys: str) -> None:
        self._act(selector, "", lambda element: element.send_keys(keys))

    def scrolls_sideways(self) -> bool:
        return self.run("const page = document.documentElement;"
                        "return page.scrollWidth > page.clientWidth")

    def take_requests(self) -> list[str]:
        """The URLs requested since the last call."""
        events = (json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance"))
        return [event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"]

    def take_errors(self) -> list[str]:
        """The console's errors and warnings since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] in ("SEVERE", "WARNING")]
