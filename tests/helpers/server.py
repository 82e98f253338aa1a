"""Fixtures that run `fakenews serve` in a subprocess, and Chromium."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.helpers.processes import wait_until

TOKEN = "a-token-for-tests"
# These stop Chromium's background requests to Google's hosts.
CHROMIUM_ARGUMENTS = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def run_server(log_path, *arguments, prelude=""):
    """Yield the server's process, with `address` and `port` attributes. Its temporary files go beside `log_path`."""
    code = f"{prelude}\nfrom fakenews.cli.main import main\nraise SystemExit(main())"
    with log_path.open("w") as log_file:
        process = subprocess.Popen(
            [sys.executable, "-c", code, "serve", "--port", "0", *map(str, arguments)],
            stdout=log_file,
            stderr=log_file,
            env=os.environ | {"TMPDIR": str(log_path.parent)},
        )
    try:
        wait_until(lambda: "Serving on" in log_path.read_text() or process.poll() is not None)
        match = re.search(r"Serving on (http://127\.0\.0\.1:(\d+))", log_path.read_text())
        assert match, log_path.read_text()
        process.address, process.port = match[1], int(match[2])
        yield process
    finally:
        process.terminate()
        process.wait()


@pytest.fixture(scope="session")
def server_log(tmp_path_factory):
    return tmp_path_factory.mktemp("server") / "log"


@pytest.fixture(scope="session")
def server(server_log):
    """The URL of a server with the web page, no token and no fact-check index."""
    with run_server(server_log) as process:
        yield process.address


@pytest.fixture(scope="session")
def authenticated_server_url(server_log):
    with run_server(server_log.with_name("authenticated.log"), "--token", TOKEN) as process:
        yield process.address


def get_launch_options():
    """Return the Playwright launch options for the Chromium on PATH, or skip the test."""
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    return {"executable_path": executable or pytest.skip("Chromium is not installed"), "args": CHROMIUM_ARGUMENTS}


@pytest.fixture(scope="module")
def chromium():
    """Playwright's Chromium driver and its launch options."""
    from playwright.sync_api import sync_playwright

    options = get_launch_options()
    with sync_playwright() as playwright:
        yield playwright.chromium, options


@pytest.fixture(scope="module")
def browser(chromium):
    driver, options = chromium
    with driver.launch(**options) as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        yield page
