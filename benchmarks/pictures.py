"""Retake the screenshots of the web page and the extension, and render the icons: `python -m benchmarks.pictures`."""

import os
import tempfile
from pathlib import Path

from playwright.sync_api import BrowserContext, Page, sync_playwright

from benchmarks.launch import get_chromium_options, start_server
from benchmarks.tables import ROOT
from fakenews import FactCheckIndex

_IMAGE_DIRECTORY, _EXTENSION_DIRECTORY = ROOT / "docs/images", ROOT / "extension"
_ARTICLE = (ROOT / "docs/sample.txt").read_text(encoding="utf-8")


def _render_icons(page: Page) -> None:
    page.goto((_EXTENSION_DIRECTORY / "icons/icon.svg").as_uri())
    for size in (16, 32, 48, 128):
        page.set_viewport_size({"width": size, "height": size})
        page.screenshot(path=_EXTENSION_DIRECTORY / f"icons/{size}.png", omit_background=True)


def _capture_page(page: Page, server_url: str) -> None:
    page.set_viewport_size({"width": 900, "height": 600})
    page.goto(server_url)
    page.get_by_role("textbox", name="Article").fill(_ARTICLE)
    page.get_by_role("button", name="Check", exact=True).click()
    page.locator(".fact-check").first.wait_for()
    page.screenshot(path=_IMAGE_DIRECTORY / "page.png", full_page=True, animations="disabled")


def _capture_popup(context: BrowserContext, server_url: str) -> None:
    worker = context.service_workers[0] if context.service_workers else context.wait_for_event("serviceworker")
    page = context.new_page()
    page.set_viewport_size({"width": 440, "height": 300})
    page.goto(worker.url.replace("background.js", "options.html"))
    page.wait_for_function("() => document.querySelector('#address').value")
    page.fill("#address", server_url)
    page.click("button")
    page.locator("#message:not(:empty)").wait_for()
    page.goto(worker.url.replace("background.js", "popup.html"))
    page.fill("#text", _ARTICLE)
    page.click("#check")
    page.locator("#verdict").wait_for()
    page.screenshot(path=_IMAGE_DIRECTORY / "extension.png", full_page=True)


def main() -> None:
    """Write the images. The server uses an index of the invented fact-checks in docs/sample-factchecks.csv."""
    options = get_chromium_options()
    options["args"] = [*options["args"], f"--load-extension={_EXTENSION_DIRECTORY}"]
    with tempfile.TemporaryDirectory() as temp_directory, sync_playwright() as playwright:
        index_path = Path(temp_directory, "factchecks.sqlite")
        FactCheckIndex(index_path).add_source(os.fspath(ROOT / "docs/sample-factchecks.csv"))
        with (
            start_server("--factchecks", index_path) as server,
            playwright.chromium.launch_persistent_context(
                Path(temp_directory, "profile"), ignore_default_args=["--disable-extensions"], **options
            ) as context,
        ):
            _render_icons(context.new_page())
            _capture_page(context.new_page(), server.url)
            _capture_popup(context, server.url)


if __name__ == "__main__":
    main()
