"""Fixtures that serve web sites on the loopback interface."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.helpers.documents import make_html


class SiteHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        response = self.server.pages.get(self.path, lambda handler: handler.send_error(404))
        with suppress(OSError):  # the client has disconnected
            response(self) if callable(response) else self.send_content(response)

    def send_content(self, content, status=200, **headers):
        self.send_response(status)
        for name, value in ({"content_type": "text/html"} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(content.encode() if isinstance(content, str) else content)

    def log_message(self, *_):
        pass


def make_response(content, status=200, **headers):
    return lambda handler: handler.send_content(content, status, **headers)


def make_redirect(target):
    return make_response("", 302, location=target)


@pytest.fixture
def start_site(monkeypatch):
    """A function that starts a site. Its `pages` maps each path to content, or to a function of the handler."""
    monkeypatch.setenv("no_proxy", "*")
    servers = []

    def start_server():
        server = ThreadingHTTPServer(("127.0.0.1", 0), SiteHandler)
        server.url, server.requested_paths = f"http://127.0.0.1:{server.server_port}", []
        server.pages = {"/story": make_html()}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return server

    yield start_server
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def site(start_site):
    """A site on a private host."""
    return start_site()


@pytest.fixture
def public_site(start_site, monkeypatch):
    """A loopback site that the IP filter accepts as public."""
    from requests_hardened import ip_filter

    server, get_ip_address = start_site(), ip_filter.get_ip_address
    monkeypatch.setattr(
        ip_filter,
        "get_ip_address",
        lambda host, port, allow_loopback: get_ip_address(host, port, allow_loopback or port == server.server_port),
    )
    return server
