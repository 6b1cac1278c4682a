"""A small state folder, and a console and a browser on it."""

import re
import shutil
import socket
import threading
from contextlib import ExitStack
from functools import cache, partial

import pytest
import uvicorn
from console.browsers import launch
from console.site import TOKEN, everyday, port_scan, upload, write_log
from starlette.testclient import TestClient

import flowvane
from flowvane.console.app import create_app
from flowvane.store import State, incidents

_POLICY = re.compile("Security.Policy")


@pytest.fixture(scope="session")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    scans = [event for n in range(4) for event in port_scan(n, ports=900 - 200 * n)]
    write_log(folder, [*everyday(), *scans, *upload()])
    return folder


@pytest.fixture(scope="session")
def scanned(logs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scanned")
    flowvane.scan(logs, state=folder)
    return folder


@pytest.fixture
def folder(scanned, tmp_path):
    return shutil.copytree(scanned, tmp_path / "state")


@pytest.fixture
def state(folder):
    with State(folder) as opened:
        yield opened


@pytest.fixture
def listed(state):
    """The incidents that the queue starts with, the worst first."""
    found = [each for each in incidents.current(state) if not each.unlisted]
    assert len(found) == 5
    return found


@pytest.fixture
def app(folder):
    return create_app(folder, TOKEN, ["sensor.example"])


@pytest.fixture
def stranger(app):
    return TestClient(app, "http://127.0.0.1:8470")


@pytest.fixture
def client(app):
    return TestClient(app, "http://127.0.0.1:8470", headers={"Authorization": f"Bearer {TOKEN}"})


@pytest.fixture
def address(app):
    """Where the console is really being served."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def launched():
    """Gives a browser by its name, starting it when it is first asked for."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield cache(partial(launch, playwright))


@pytest.fixture
def browser_name():
    return "chromium"


@pytest.fixture
def browser(launched, browser_name):
    return launched(browser_name)


@pytest.fixture
def new_tab(browser, address):
    """Opens tabs that share nothing, as two analysts' would.

    It fails the test on a script error, or on anything that the security policy had to stop.
    """
    faults = []
    with ExitStack() as contexts:

        def opened():
            page = contexts.enter_context(browser.new_context(base_url=address)).new_page()
            page.on("pageerror", lambda error: faults.append(error))
            page.on("dialog", lambda dialog: faults.append(dialog))
            page.on("console", lambda said: _POLICY.search(said.text) and faults.append(said))
            return page

        yield opened
    assert not faults


@pytest.fixture
def tab(new_tab):
    return new_tab()


@pytest.fixture
def visit(tab):
    """Signs the tab in at a path."""
    return lambda path: tab.goto(f"{path}{'&' if '?' in path else '?'}token={TOKEN}")
