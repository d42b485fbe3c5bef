"""The system's Firefox, driven by Mozilla's Marionette client, and kept off the network.

Playwright drives only its own builds of Firefox: over WebDriver BiDi it sends commands that ESR lacks.
"""

import os
import shutil

from marionette_driver import By, Wait
from marionette_driver.marionette import Marionette

from tests.network import free_port

PATIENCE_SECONDS = 60
_OFFLINE = {
    "network.dns.disabled": True,  # the viewer is at 127.0.0.1, which needs no look-up
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "toolkit.telemetry.unified": False,
}
_ERRORS_OF_PAGES = """return Services.console.getMessageArray()
    .filter((one) => one instanceof Ci.nsIScriptError && one.flags === one.errorFlag)
    .filter((one) => one.sourceName.startsWith("http") || one.category.startsWith("CSP"))
    .map((one) => one.errorMessage)"""
_SETTLED = """const done = arguments[0], root = document.documentElement;
    const look = () => (root.hasAttribute("data-busy") ? setTimeout(look, 20) : done());
    requestAnimationFrame(() => setTimeout(look));"""


class Firefox:
    """One window. It finds elements by CSS selectors, and waits for them to be visible."""

    def __init__(self, folder, monkeypatch):
        program = os.environ.get("FIREFOX") or shutil.which("firefox-esr") or shutil.which("firefox")
        assert program, "Install Firefox, or name it in $FIREFOX."
        monkeypatch.setenv("MOZ_DISABLE_NONLOCAL_CONNECTIONS", "1")  # it stops rather than connect elsewhere
        self._log = folder / "firefox.log"
        self.driver = Marionette(
            port=free_port(),
            app="fxdesktop",
            bin=program,
            headless=True,
            prefs=_OFFLINE
            | {"devtools.console.stdout.content": True, "devtools.console.stdout.chrome": False},
            workspace=str(folder),
            gecko_log=str(self._log),
        )
        self.driver.start_session()
        self.driver.timeout.script = PATIENCE_SECONDS

    def close(self):
        self.driver.cleanup()

    def run(self, script):
        """Run the body of a function in the page, and return its result."""
        return self.driver.execute_script(script, sandbox=None)

    def settle(self):
        """Wait until the page has drawn its address, and all that it asked for."""
        self.driver.execute_async_script(_SETTLED)

    def until(self, condition, message):
        return Wait(self.driver, PATIENCE_SECONDS).until(lambda _: condition(), message=message)

    def find(self, selector, text=""):
        """Return the first visible element that matches a selector and has a text."""
        script = """return [...document.querySelectorAll(arguments[0])].find((one) =>
            one.checkVisibility({ visibilityProperty: true }) && one.textContent.includes(arguments[1]))"""
        return self.until(lambda: self.driver.execute_script(script, [selector, text]), f"{selector}: {text}")

    def click(self, selector, text=""):
        self.find(selector, text).click()
        self.settle()

    def texts(self, selector):
        """Return the texts of all that match a selector, visible or not."""
        found = self.driver.find_elements(By.CSS_SELECTOR, selector)
        return [element.get_property("textContent") for element in found]

    def errors(self):
        """Return what pages have thrown or logged as an error, and what their security policy refused."""
        with self.driver.using_context("chrome"):
            thrown = self.driver.execute_script(_ERRORS_OF_PAGES)
        lines = self._log.read_text(errors="replace").splitlines()
        return thrown + [line for line in lines if line.startswith("console.error")]
