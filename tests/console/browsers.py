"""The system's own Chromium and Firefox, set up to call nothing but the console on loopback."""

import shutil
from importlib.metadata import version

import pytest
from playwright.sync_api import expect

from flowvane.store import incidents

#: Runs a test in both browsers. Without it, `browser` and `tab` are Chromium's.
in_both_browsers = pytest.mark.parametrize("browser_name", ["chromium", "firefox-esr"])

_CHROMIUM_FLAGS = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
_FIREFOX_PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.enabled": False,
    "browser.region.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
    # One process for all pages, and none started in advance, keeps the tests quick.
    "dom.ipc.processPrelaunch.enabled": False,
    "dom.ipc.keepProcessesAlive.web": 1,
    "fission.autostart": False,
}


def launch(playwright, name):
    if not (program := shutil.which(name)):
        pytest.skip(f"there is no {name} on PATH")
    if name == "chromium":
        return playwright.chromium.launch(executable_path=program, args=_CHROMIUM_FLAGS)
    if tuple(map(int, version("playwright").split(".")[:2])) >= (1, 65):
        pytest.skip("Firefox ESR needs playwright<1.65, as pyproject.toml asks")
    # This channel speaks WebDriver BiDi, and so needs neither a patched Firefox nor a driver.
    return playwright.firefox.launch(
        channel="moz-firefox", executable_path=program, firefox_user_prefs=_FIREFOX_PREFERENCES
    )


def press(tab, keys):
    for key in keys:
        tab.keyboard.press(key)


def verdicts(state, listed):
    return [incidents.get(state, each.id).verdict for each in listed]


def expect_selected(tab, incident):
    expect(tab.locator(".selected")).to_have_attribute("data-incident", incident.id)
