"""Downloads. Every site is the test's own, on the loopback interface."""

import gzip
import time
from email.utils import formatdate

import pytest

from fakenews.errors import SourceError
from fakenews.sources import downloader
from fakenews.sources.reader import read_article
from fakenews.sources.urls import Link
from tests.helpers.documents import BODY, STORY, make_html, make_rss, write_file
from tests.helpers.sites import make_redirect, make_response

PRIVATE_HOST = "The URL leads to a private or local host, so it was not fetched."
INVALID_URL = "Expected a valid URL that starts with http:// or https://."
MALFORMED_RESPONSE = "The site's response is malformed or truncated."


def make_refresh(target):
    return f'<html><head><META HTTP-EQUIV="Refresh" content="1; URL=\'{target}\'"></head><body>Redirecting'


def get_error_message(source, *, trusted=True):
    with pytest.raises(SourceError) as error:
        read_article(source, trusted=trusted)
    return str(error.value)


@pytest.mark.parametrize("redirect", [make_redirect, make_refresh])
def test_page_has_final_url_and_cannot_claim_another_outlet(site, redirect):
    head = '<link rel=canonical href="https://other.example/a"><meta name="date" content="2024-03-05">'
    site.pages |= {"/a": redirect("/b"), "/b": make_html(head=head).encode("cp1252")}
    expected_details = {"url": f"{site.url}/b", "outlet": "127.0.0.1", "date": "2024-03-05"}
    assert read_article(f" {site.url}/a\n", trusted=True) == STORY | expected_details


@pytest.mark.parametrize(
    "head",
    [
        '<meta http-equiv="refresh" content="600; url=/home">',
        '<meta http-equiv="refresh" content="5">',
        '<noscript><meta http-equiv="refresh" content="0; url=/home"></noscript>',
    ],
)
def test_page_reload_is_not_a_redirect(site, head):
    site.pages["/a"] = make_html(head=head)
    assert (read_article(f"{site.url}/a", trusted=True)["text"], site.requested_paths) == (BODY, ["/a"])


def test_http_charset_is_honored(site):
    text = "Городской совет во вторник одобрил ремонт моста."
    site.pages["/a"] = make_response(text.encode("koi8-r"), content_type='text/plain; charset="KOI8-R"')
    assert read_article(f"{site.url}/a", trusted=True)["text"] == text


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "user@127.0.0.1"])
def test_untrusted_url_cannot_reach_private_host(site, host):
    assert get_error_message(f"http://{host}:{site.server_port}/story", trusted=False) == PRIVATE_HOST
    assert site.requested_paths == []


@pytest.mark.parametrize("redirect", [make_redirect, make_refresh])
@pytest.mark.parametrize("trusted", [True, False])
def test_public_site_cannot_redirect_to_private_host(public_site, site, trusted, redirect):
    public_site.pages["/a"] = redirect(f"{site.url}/story")
    assert read_article(f"{public_site.url}/story", trusted=trusted)["text"] == BODY
    assert get_error_message(f"{public_site.url}/a", trusted=trusted) == PRIVATE_HOST
    assert site.requested_paths == []


def test_private_site_can_redirect_only_directly_to_itself(site, start_site, public_site):
    other_site = start_site()
    site.pages |= {"/other": make_redirect(f"{other_site.url}/story"), "/out": make_redirect(f"{public_site.url}/back")}
    public_site.pages["/back"] = make_redirect(f"{site.url}/story")
    assert [get_error_message(site.url + path) for path in ("/other", "/out")] == [PRIVATE_HOST] * 2
    assert (site.requested_paths, other_site.requested_paths) == (["/other", "/out"], [])


def test_read_article_rejects_untrusted_path(tmp_path):
    path = write_file(tmp_path / "a.txt", "Private notes")
    assert [get_error_message(source, trusted=False) for source in (str(path), path.as_uri())] == [INVALID_URL] * 2
    assert read_article(path, trusted=False) == read_article(str(path), trusted=True)


@pytest.mark.parametrize(
    ("response", "expected_message"),
    [
        (make_response("", 404), "The site responded with 404 Not Found."),
        (make_response("", 304), "The site responded with 304 Not Modified."),
        (make_redirect("/a"), "The URL redirects more than 5 times."),
        (make_redirect("file:///story.html"), INVALID_URL),
        (make_redirect("http://[broken/"), MALFORMED_RESPONSE),
        (
            make_response(gzip.compress(bytes(10**7)) * 3, content_encoding="gzip"),
            "The content exceeds the limit of 20 MB.",
        ),
        (make_response("<p>Text", content_length="900"), MALFORMED_RESPONSE),
        (make_rss(("", "One")), "Expected an article, received a feed. Use the URL of one of its items."),
    ],
    ids=range(8),
)
def test_failed_download_raises_exact_message(site, response, expected_message):
    site.pages["/a"] = response
    assert get_error_message(f"{site.url}/a") == expected_message


@pytest.mark.parametrize("prefix", [b"HTTP/1.1 200 OK\r\nSlow: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_fetch_times_out_on_slow_response(site, monkeypatch, prefix):
    def send_slowly(handler):
        handler.wfile.write(prefix)
        for _ in range(60):
            handler.wfile.write(b"x")
            time.sleep(0.05)

    monkeypatch.setattr(downloader, "TIMEOUT_SECONDS", 0.3)
    site.pages["/a"] = send_slowly
    assert get_error_message(f"{site.url}/a") == "The site did not respond in full within 0.3 seconds."


@pytest.mark.parametrize(
    ("retry_after", "expected_request_count"),
    [("0", 3), ("soon", 3), (formatdate(0, usegmt=True), 3), ("3600", 1), (formatdate(2**33, usegmt=True), 1)],
)
def test_retries_are_bounded(site, monkeypatch, retry_after, expected_request_count):
    monkeypatch.setattr(downloader, "DEFAULT_RETRY_DELAY_SECONDS", 0)
    site.pages["/a"] = make_response("", 503, retry_after=retry_after)
    assert get_error_message(f"{site.url}/a") == "The site responded with 503 Service Unavailable. Try again later."
    assert len(site.requested_paths) == expected_request_count


def test_netrc_is_ignored_and_credentials_are_not_returned(site, tmp_path, monkeypatch):
    monkeypatch.setenv("NETRC", str(write_file(tmp_path / "netrc", "default login reader password secret")))
    site.pages["/a"] = lambda handler: handler.send_content(str(handler.headers["Authorization"]))
    assert downloader.fetch_url(Link(f"{site.url}/a", True)).content == b"None"
    download = downloader.fetch_url(Link(site.url.replace("//", "//a:b@") + "/a", True))
    assert (download.url, download.content) == (f"{site.url}/a", b"Basic YTpi")


def test_download_file_streams_and_revalidates(site, tmp_path, monkeypatch):
    def send_conditionally(handler):
        is_current = (handler.headers["If-None-Match"], handler.headers["If-Modified-Since"]) == ('"1"', "Monday")
        handler.send_content(
            b"" if is_current else content, 304 if is_current else 200, etag='"1"', last_modified="Monday"
        )

    monkeypatch.setattr(downloader, "MAX_FETCHED_BYTES", 10)
    content, block_sizes, link = bytes(range(256)) * 1000, [], Link(f"{site.url}/a", True)
    site.pages["/a"] = send_conditionally
    with (tmp_path / "a").open("wb") as file:
        first = downloader.download_file(link, file, on_progress=block_sizes.append)
        second = downloader.download_file(link, file, validators=first.validators)
    assert (first.is_modified, second.is_modified, second.validators) == (True, False, ('"1"', "Monday"))
    assert ((tmp_path / "a").read_bytes(), sum(block_sizes)) == (content, len(content))
