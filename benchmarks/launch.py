"""Start `fakenews serve` and Chromium for the benchmarks."""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

# These stop Chromium's background requests to Google's hosts.
CHROMIUM_ARGUMENTS = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Server(NamedTuple):
    """A server process that listens on 127.0.0.1."""

    port: int
    pid: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"


@contextmanager
def start_server(*arguments: object, prelude: str = "") -> Iterator[Server]:
    """Run `fakenews serve` with `arguments` on a free port, after the Python code in `prelude`.

    Raises:
        SystemExit: The server exited before it listened. The message is its output.
    """
    code = f"{prelude}\nfrom fakenews.cli.main import main\nraise SystemExit(main())"
    command = [sys.executable, "-c", code, "serve", "--port", "0", *map(str, arguments)]
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, cwd=Path(__file__).parent.parent, stdout=log, stderr=log) as process,
    ):
        try:
            while not (match := re.search(r"Serving on http://127\.0\.0\.1:(\d+)", Path(log.name).read_text())):
                if process.poll() is not None:
                    raise SystemExit(Path(log.name).read_text())
                time.sleep(0.05)
            yield Server(int(match[1]), process.pid)
        finally:
            process.terminate()


def get_chromium_options() -> dict[str, Any]:
    """Return the Playwright launch options for the Chromium on PATH, or exit if there is none."""
    if not (executable := shutil.which("chromium") or shutil.which("chromium-browser")):
        raise SystemExit("Expected chromium or chromium-browser on PATH. Install Chromium.")
    return {"executable_path": executable, "args": CHROMIUM_ARGUMENTS}


@contextmanager
def open_browser() -> Iterator[Any]:
    """Yield a Playwright `Browser` for headless Chromium."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(**get_chromium_options()) as browser:
        yield browser
