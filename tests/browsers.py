"""Fixtures that run a test once in Chromium and once in Firefox, as the system has them installed.

Playwright drives a stock Firefox over WebDriver BiDi. There `emulate_media` and `pdf` do nothing, and a file or a
data URL raises no `request` event, so keep such checks to `browser.browser_type.name == "chromium"`.
"""

import shutil
from importlib.metadata import version

import pytest

from helpers import skip_outside_ci

PHONE = {"width": 380, "height": 800}
PROGRAMS = {"chromium": ["chromium", "chromium-browser"], "firefox": ["firefox-esr", "firefox"]}
# Neither browser can look up a name or use a proxy, so whatever they would send home stays here.
OPTIONS = {
    "chromium": {
        "args": [
            "--disable-background-networking",
            "--disable-component-update",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ]
    },
    "firefox": {
        "channel": "moz-firefox",
        "firefox_user_prefs": {
            "network.dns.disabled": True,
            "network.proxy.type": 0,
            "network.trr.mode": 5,
            "network.captive-portal-service.enabled": False,
            "network.connectivity-service.enabled": False,
            "app.normandy.enabled": False,
            "extensions.update.enabled": False,
            "datareporting.healthreport.uploadEnabled": False,
            "datareporting.policy.dataSubmissionEnabled": False,
            "toolkit.telemetry.unified": False,
            # Spare processes and their pages cost seconds on a small machine.
            "dom.ipc.processPrelaunch.enabled": False,
            "browser.newtab.preload": False,
        },
    },
}


@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request):
    """Not kept for longer than a module, since Playwright's event loop would be in the way of other tests."""
    name = request.param
    if not (program := next(filter(None, map(shutil.which, PROGRAMS[name])), None)):
        skip_outside_ci(f"needs {name.title()}")
    if name == "firefox" and tuple(map(int, version("playwright").split(".")[:2])) >= (1, 65):
        skip_outside_ci("needs Playwright before 1.65 to drive Firefox")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = getattr(playwright, name).launch(executable_path=program, **OPTIONS[name])
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """As wide as a phone. It must raise no error, run no script from a name, and never scroll sideways."""
    context, errors = browser.new_context(viewport=PHONE), []
    page = context.new_page()
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    hit, width = page.evaluate("[window.hit, document.documentElement.scrollWidth]")
    context.close()
    assert (errors, hit) == ([], None)
    assert width <= PHONE["width"]
