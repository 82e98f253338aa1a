"""URLs, lists, feeds and links in messages. Every site is the test's own, on the loopback interface."""

import json
import subprocess
import threading
import time

import pytest

from fakenews.sources import downloader
from fakenews.sources.links import KNOWN_LINK_MESSAGE
from fakenews.sources.types import NOT_FETCHED_MESSAGE, FetchHistory
from tests.helpers.documents import (
    BODY,
    HEADLINE,
    PARAGRAPHS,
    STORY,
    make_html,
    make_mail,
    make_rss,
    read_rows,
    select_cells,
    write_file,
)
from tests.helpers.processes import make_command, wait_until
from tests.helpers.sites import make_redirect, make_response

SUMMARY = " ".join(PARAGRAPHS[:2])
NOT_FOUND = "The site responded with 404 Not Found."
PRIVATE_HOST = "The URL leads to a private or local host, so it was not fetched."


@pytest.fixture(autouse=True)
def disable_request_interval(monkeypatch):
    monkeypatch.setattr(downloader, "MIN_REQUEST_INTERVAL_SECONDS", 0)


@pytest.fixture
def score_sources(run_cli):
    def run_score(*arguments):
        result = run_cli("score", *arguments, "--json")
        assert result.returncode == 0, result.stderr
        rows = json.loads(result.stdout)
        return [row | {"error": row["error"] and row["error"].removeprefix("invalid_input: ")} for row in rows]

    return run_score


def test_check_accepts_url_as_argument_or_in_file(run_cli, site, tmp_path, predictor):
    write_file(tmp_path / "link.txt", f"{site.url}/story\n")
    for source in (f"{site.url}/story", "link.txt"):
        assert json.loads(run_cli("check", source, "--json").stdout) == predictor.explain(STORY).as_dict()
    result = run_cli("check", f"{site.url}/gone")
    assert (result.returncode, result.stdout, NOT_FOUND in result.stderr) == (1, "", True)


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("links.txt", "# Monday\r\n- {}\r\n\r\n- {}\r\n"),
        ("links.txt", "{}, {}"),
        ("links.csv", "{}\n{}\n"),
        ("links.csv", "Links of the day\n\nid;URL;date\n1;{};x\n2;{};y\n"),
        ("links.jsonl", '{{"link": "{}"}}\n{{"link": "{}"}}\n'),
    ],
)
def test_bare_list_gives_a_row_for_each_link(score_sources, site, tmp_path, name, template):
    write_file(tmp_path / name, template.format(f"{site.url}/gone", f"{site.url}/story").encode("utf-16"))
    failed_row, row = score_sources(name)
    assert failed_row["error"] == NOT_FOUND and f"{site.url}/gone" in failed_row.values()
    assert row.items() >= (STORY | {"outlet": "127.0.0.1", "error": None}).items()


@pytest.mark.parametrize(
    ("name", "template", "expected_titles"),
    [
        ("a.txt", "Links to check this morning:\n{}\n{}\n", [None, None]),
        ("a.txt", "Bridge vote\n{}\n\nFerry delay\n{}\n", ["Bridge vote", "Ferry delay"]),
        ("a.txt", "1. Bridge vote - {}\n2. {} (Ferry delay)\n", ["Bridge vote", "Ferry delay"]),
        ("a.md", '# Monday\n\n- [Bridge vote]({})\n- [ ] [Ferry delay]({} "Tip")\n', ["Bridge vote", "Ferry delay"]),
        ("a.md", "---\ntitle: Monday\n---\n* <{}>\n* <{}>\n", [None, None]),
    ],
)
def test_titled_list_is_followed_as_untrusted(tmp_path, public_site, site, name, template, expected_titles):
    urls = [f"{public_site.url}/story", f"{site.url}/story"]
    rows = read_rows(tmp_path / name, template.format(*urls))
    assert select_cells(rows, "title", "url", "error") == [
        (title, url, NOT_FETCHED_MESSAGE) for title, url in zip(expected_titles, urls, strict=True)
    ]
    assert select_cells(read_rows(tmp_path / name, fetch=True), "text", "note", "error") == [
        (BODY, expected_titles[0] and "Listed as: Bridge vote", None),
        (None, None, PRIVATE_HOST),
    ]
    assert site.requested_paths == []


def test_other_text_in_a_list_gets_its_own_row(tmp_path):
    rows = read_rows(tmp_path / "a.txt", f"https://a.example/1\nhttps://a.example/2\n{PARAGRAPHS[0]}")
    assert select_cells(rows, "text") == [None, None, PARAGRAPHS[0]]


def test_article_with_citations_is_not_a_list(tmp_path):
    text = f"{BODY}\n\nSources:\nhttps://a.example/1\nhttps://a.example/2\nhttps://a.example/3"
    assert select_cells(read_rows(tmp_path / "a.txt", text), "text", "error") == [(text, None)]


def test_short_markdown_with_a_link_is_an_article(tmp_path):
    rows = read_rows(tmp_path / "a.md", "# Bridge\n\nThe [council](https://a.example/1) voted on Tuesday.")
    assert select_cells(rows, "title", "text") == [("Bridge", "The council voted on Tuesday.")]


def test_list_on_standard_input(site):
    output = subprocess.check_output(make_command("score", "--json"), input=f"{site.url}/story\n".encode())
    assert select_cells(json.loads(output), "title") == [HEADLINE]
    content = f"Links, for Monday:\n{site.url}/1\n{site.url}/2".encode()
    output = subprocess.check_output(make_command("score", "--json", "--no-fetch"), input=content)
    assert select_cells(json.loads(output), "url") == [f"{site.url}/1", f"{site.url}/2"]


def test_titled_table_is_followed_with_headline_as_fallback(score_sources, public_site, site, tmp_path):
    write_file(
        tmp_path / "a.csv", f"title,url\nBridge,{public_site.url}/story\n{HEADLINE},{site.url}/story\n{HEADLINE},"
    )
    assert select_cells(score_sources("a.csv"), "input_title", "title", "text", "note", "error") == [
        ("Bridge", HEADLINE, BODY, None, None),
        (HEADLINE, HEADLINE, None, f"{PRIVATE_HOST} Only the headline was read.", None),
        (HEADLINE, HEADLINE, None, None, None),
    ]
    for options in (["--no-fetch"], ["--text-column", "title"]):
        assert list(score_sources("a.csv", *options)[0]) == ["title", "url", "fake", "verdict", "error"]
    assert (public_site.requested_paths, site.requested_paths) == (["/story"], [])


def test_table_with_text_is_not_fetched(run_cli, public_site, tmp_path):
    write_file(tmp_path / "a.csv", f"text,url\n{HEADLINE},{public_site.url}/story\n")
    write_file(tmp_path / "b.csv", f'remarks,url\n"{SUMMARY}",{public_site.url}/story\n')
    assert run_cli("score", "a.csv").returncode == 0
    assert "--text-column" in run_cli("score", "b.csv").stderr
    assert public_site.requested_paths == []


def test_chat_links_are_followed_and_words_are_kept(tmp_path, public_site, site):
    url = f"{public_site.url}/story"
    messages = {"Ana": url, "Rui": f"True? {url}!", "Eva": f"{site.url}/story"}
    chat = "".join(f"04/01/2027, 07:01 - {author}: {text}\n" for author, text in messages.items())
    assert select_cells(read_rows(tmp_path / "a.txt", chat, fetch=True), "author", "text", "error") == [
        ("Ana", BODY, None),
        ("Rui", messages["Rui"], None),
        ("Rui", BODY, None),
        ("Eva", None, PRIVATE_HOST),
    ]
    rows = read_rows(tmp_path / "a.txt", fetch=True, fetch_history=FetchHistory({url}))
    assert select_cells(rows, "error") == [KNOWN_LINK_MESSAGE, None, KNOWN_LINK_MESSAGE, PRIVATE_HOST]
    assert (public_site.requested_paths, site.requested_paths) == (["/story"], [])


def test_mail_links_are_followed_except_in_signatures_and_newsletters(tmp_path, public_site):
    url = public_site.url
    mails = [
        make_mail(f"True? {url}/story\n{url}/unsubscribe\n-- \n{url}/signature"),
        make_mail(f'<p>Is <a href="{url}/story">this</a> true?</p><a href="{url}/u">Unsubscribe</a>', "html"),
        make_mail(f"{BODY * 3} {url}/citation"),
    ]
    rows = [read_rows(tmp_path / "a.eml", mail, fetch=True) for mail in mails]
    assert [select_cells(mail_rows[1:], "text") for mail_rows in rows] == [[BODY], [BODY], []]
    assert public_site.requested_paths == ["/story"] * 2


def test_feed_teasers_are_fetched(score_sources, site, start_site):
    other_site, full_text = start_site(), " ".join(PARAGRAPHS * 3)
    site.pages["/feed"] = make_rss(
        ("/story", "The city council voted…"),
        (f"{site.url}/full", full_text),
        (f"{site.url}/gone", " ".join(PARAGRAPHS)),
        (f"{site.url}/lost", ""),
        (f"{site.url}/feed", ""),
        (f"{other_site.url}/story", ""),
        (f"{site.url}/story", ""),
    )
    rows = score_sources(site.url.replace("//", "//reader:secret@") + "/feed", "--details")
    assert select_cells(rows, "text", "error") == [
        (BODY, None),
        (full_text, None),
        (" ".join(PARAGRAPHS), None),
        ("", NOT_FOUND),
        ("", "The link leads to another feed or list, which is not followed. Use its URL as a source."),
        ("", PRIVATE_HOST),
        (BODY, None),
    ]
    assert (rows[0]["verdict"], rows[2]["verdict"], rows[2]["reason"]) == ("real", "unsure", "partly_read")
    assert rows[2]["note"] == f"{NOT_FOUND} Only the feed's summary was read."
    assert set(select_cells(rows, "file", "date")) == {(f"{site.url}/feed", "2026-03-03")}
    assert "secret" not in json.dumps(rows)
    assert (sorted(site.requested_paths), other_site.requested_paths) == (
        ["/feed", "/feed", "/gone", "/lost", "/story"],
        [],
    )


def test_list_of_feeds(score_sources, site, tmp_path):
    json_feed = {"version": "https://jsonfeed.org/version/1", "items": [{"url": "/story", "summary": "Bridge"}]}
    site.pages |= {
        "/atom": '<feed xmlns="http://www.w3.org/2005/Atom">'
        '<entry><title>One</title><link href="/story"/></entry></feed>',
        "/rss": make_rss(("/story", "")),
        "/json": make_response(json.dumps(json_feed), content_type="application/json"),
    }
    write_file(tmp_path / "feeds.txt", f"{site.url}/atom\n{site.url}/rss\n{site.url}/json")
    assert select_cells(score_sources("feeds.txt"), "url", "title") == [(f"{site.url}/story", HEADLINE)] * 3


def test_history_skips_known_links_and_retries_failed_ones(tmp_path, site):
    def send_feed(handler):
        is_current = handler.headers["If-None-Match"] == "1"
        handler.send_content(
            "" if is_current else make_rss(("/a", ""), ("/b", "")), 304 if is_current else 200, etag="1"
        )

    def read_feed(known_urls, known_validators):
        history = FetchHistory(known_urls, known_validators)
        site.requested_paths.clear()
        rows = read_rows(tmp_path / "a.txt", f"{site.url}/feed", fetch=True, fetch_history=history)
        return history, (select_cells(rows, "error"), sorted(site.requested_paths), history.skipped_count)

    site.pages |= {"/feed": send_feed, "/a": make_redirect("/story")}
    first, outcome = read_feed(set(), {})
    assert outcome == ([None, NOT_FOUND], ["/a", "/b", "/feed", "/story"], 0)
    assert (first.fetched_urls, first.failed_urls) == ({f"{site.url}/a", f"{site.url}/story"}, {f"{site.url}/b"})
    site.pages["/b"] = make_html()
    second, outcome = read_feed(first.fetched_urls, first.validators)
    assert outcome == ([None], ["/b", "/feed"], 1)
    assert read_feed(set(), second.validators)[1] == ([], ["/feed"], 1)


def test_untrusted_links_cannot_reach_private_host(score_sources, public_site, site, tmp_path):
    feed = make_rss((f"{site.url}/story", ""), (f"{public_site.url}/away", ""))
    public_site.pages |= {
        "/feed": feed,
        "/away": make_redirect(f"{site.url}/story"),
        "/list": make_response(f"{site.url}/story", content_type="text/plain"),
    }
    write_file(tmp_path / "saved.rss", feed)
    write_file(tmp_path / "inbox/forwarded.txt", f"{site.url}/story")
    write_file(tmp_path / "a.eml", make_mail(txt=f"{site.url}/story".encode()))
    rows = score_sources(f"{public_site.url}/feed", f"{public_site.url}/list", "saved.rss", "inbox", "a.eml")
    assert select_cells(rows, "error") == [*[PRIVATE_HOST] * 6, None, PRIVATE_HOST]
    assert site.requested_paths == []


def test_no_fetch_sends_no_request(score_sources, public_site, tmp_path):
    write_file(tmp_path / "a.rss", make_rss((f"{public_site.url}/story", SUMMARY)))
    write_file(tmp_path / "a.txt", f"{public_site.url}/story")
    rows = score_sources("a.rss", "a.txt", "--no-fetch")
    assert select_cells(rows, "text", "error") == [(SUMMARY, None), (None, NOT_FETCHED_MESSAGE)]
    assert public_site.requested_paths == []


def test_hosts_are_requested_concurrently_with_two_requests_each(score_sources, start_site):
    servers, barrier = [start_site(), start_site()], threading.Barrier(4, timeout=15)
    active_servers, concurrent_counts = [], []

    def send_page(handler):
        active_servers.append(handler.server)
        barrier.wait()
        concurrent_counts.append(active_servers.count(handler.server))
        barrier.wait()
        active_servers.remove(handler.server)
        handler.send_content(make_html())

    for server in servers:
        server.pages = {f"/{index}": send_page for index in range(6)}
    urls = [server.url + path for server in servers for path in server.pages]
    assert select_cells(score_sources(*urls), "url", "error") == [(url, None) for url in urls]
    assert max(concurrent_counts) == 2


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_loses_no_link(score_sources, site, status):
    request_times = []

    def send_page(handler):
        request_times.append(time.monotonic())
        is_limited = request_times[-1] < request_times[0] + 1
        handler.send_content(make_html(), status if is_limited else 200, retry_after="1")

    site.pages = {f"/{index}": send_page for index in range(30)}
    assert select_cells(score_sources(*(site.url + path for path in site.pages)), "error") == [None] * 30
    assert len(site.requested_paths) <= 32


def test_circuit_breaker_stops_requests_to_a_busy_host(score_sources, site):
    site.pages = {f"/{index}": make_response("", 429, retry_after="0") for index in range(30)}
    rows = score_sources(*(site.url + path for path in site.pages))
    assert rows[-1]["error"] == "The site is too busy, so the URL was not requested. Try again later."
    assert len(rows) == 30 and len(site.requested_paths) <= downloader.MAX_CONSECUTIVE_FAILURES + 1


def test_interrupt_does_not_wait_for_unresponsive_site(site):
    release = threading.Event()
    site.pages = {f"/{index}": lambda handler: release.wait(60) for index in range(10)}
    command = make_command("score", *(site.url + path for path in site.pages))
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: site.requested_paths)
    process.terminate()
    error_output = process.communicate(timeout=downloader.TIMEOUT_SECONDS * 0.75)[1]
    release.set()
    assert process.returncode == 130 and "Traceback" not in error_output
