"""Drivers for the web page and the extension in Chromium, and a loopback site for them to call."""

import json
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import expect

from tests.helpers.processes import ROOT

MARKUP = "<img src=x onerror=\"document.title='broken'\"> ${6*7} {{value}} <b>bold</b>"
expect.set_options(timeout=30_000)


class _SiteHandler(BaseHTTPRequestHandler):
    def _send(self, status, content_type, content):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        if status == 302:
            self.send_header("Location", self.server.redirects[self.path])
        self.end_headers()
        self.wfile.write(content.encode())

    def do_GET(self):
        self.server.gets.append(self.path)
        self.server.response_event.wait()
        self._send(302 if self.path in self.server.redirects else 200, "text/html; charset=utf-8", self.server.page)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.headers, body))
        status, response = self.server.answer(body)
        self._send(status, "application/json", json.dumps(response))

    def log_message(self, *arguments):
        pass


@contextmanager
def open_site(tls=None):
    """Yield a server that returns `page` for a GET and `answer(body)` for a POST, and logs to `gets` and `posts`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _SiteHandler) as site:
        if tls:
            site.socket = tls.wrap_socket(site.socket, server_side=True)
        site.gets, site.posts, site.page, site.redirects = [], [], "", {}
        site.response_event = threading.Event()  # GET blocks while this is clear
        site.response_event.set()
        site.url = f"{'https' if tls else 'http'}://127.0.0.1:{site.server_port}"
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield site
        site.shutdown()


def check_article(page, text):
    page.get_by_role("textbox", name="Article").fill(text)
    page.get_by_role("button", name="Check", exact=True).click()
    return page.locator(".verdict")


def choose_file(page, path):
    """Upload a file on the open tab, replacing any previous one."""
    tab = page.get_by_role("tabpanel")
    if (clear_button := tab.get_by_role("button", name="Clear")).count():
        clear_button.click()
    tab.locator("input[type=file]").first.set_input_files(path)
    expect(tab.locator(f"a[download='{path.name}']")).to_be_visible()


class Extension:
    def __init__(self, context):
        self.context = context
        self.worker = context.service_workers[0] if context.service_workers else context.wait_for_event("serviceworker")

    def open(self, name):
        page = self.context.new_page()
        page.goto(self.worker.url.replace("background.js", name))
        return page

    def options(self):
        page = self.open("options.html")
        expect(page.locator("#address")).not_to_be_empty()
        return page

    def save(self, url, token=""):
        page = self.options()
        page.fill("#address", url)
        page.fill("#token", token)
        page.click("button")
        expect(page.locator("#message")).not_to_be_empty()
        return page.inner_text("#message")

    def check(self, text):
        page = self.open("popup.html")
        page.fill("#text", text)
        page.click("#check")
        return page

    def check_page(self, url, prepare_tab=lambda tab: None):
        popup, tab = self.open("popup.html"), self.context.new_page()
        tab.goto(url)
        prepare_tab(tab)
        tab.bring_to_front()
        popup.locator("#page").dispatch_event("click")
        expect(popup.locator("#message")).not_to_have_text("Checking…")
        return popup


@contextmanager
def install_extension(driver, options, temp_directory):
    """Load a copy of the extension that is granted loopback HTTPS: Playwright cannot click permission prompts."""
    directory = shutil.copytree(ROOT / "extension", temp_directory / "extension")
    manifest = json.loads((directory / "manifest.json").read_bytes())
    manifest["host_permissions"].append("https://127.0.0.1/*")
    (directory / "manifest.json").write_text(json.dumps(manifest))
    with driver.launch_persistent_context(
        temp_directory / "profile",
        executable_path=options["executable_path"],
        args=[*options["args"], f"--load-extension={directory}"],
        ignore_default_args=["--disable-extensions"],
        ignore_https_errors=True,
    ) as context:
        yield Extension(context)


PAGES = Path(__file__).parent / "pages"
STORY = (PAGES / "story-typical.html").read_text("utf-8")
