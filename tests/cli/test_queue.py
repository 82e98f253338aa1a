import json
from functools import partial

import pytest

from fakenews.datasets.loader import load_dataset
from fakenews.tables.reader import open_table
from fakenews.tables.types import ReadOptions
from tests.helpers.articles import NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE
from tests.helpers.queues import read_queue_bytes
from tests.helpers.stories import FROZEN_ACCOUNTS, FROZEN_ACCOUNTS_TIPS, format_chat, generate_articles, run_triage

QUEUE = "desk.sqlite"


@pytest.fixture
def add(run_cli, tmp_path):
    return lambda source, *options: run_triage(run_cli, tmp_path, source, "--queue", QUEUE, *options)


@pytest.fixture
def list_stories(run_cli):
    return lambda *options: json.loads(run_cli("queue", "list", QUEUE, "--json", *options).stdout)


def render_page(article):
    return (
        f"<html><title>{article['title']}</title><article><h1>{article['title']}</h1><p>{article['text']}</p></article>"
    )


def serve_feed(site, path, link_paths, summary=""):
    """Serve a feed of `link_paths` that honors If-None-Match, and return the list of the statuses that it sends."""
    entries = "".join(
        f"<item><title>Item {link}</title><link>{site.url}{link}</link><description>{summary}</description></item>"
        for link in link_paths
    )
    statuses = []

    def respond(handler):
        statuses.append(304 if handler.headers["If-None-Match"] == '"1"' else 200)
        content = f'<rss version="2.0"><channel>{entries}</channel></rss>' * (statuses[-1] == 200)
        handler.send_content(content, statuses[-1], content_type="application/rss+xml", etag='"1"')

    site.pages[path] = respond
    return statuses


def test_second_run_reports_only_new_items(add, list_stories):
    assert len(add([NEUTRAL_ARTICLE])["articles"]) == 1
    report = add([NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE])
    assert [(row["title"], row["story"]) for row in report["articles"]] == [(SENSATIONAL_ARTICLE["title"], 2)]
    assert add([NEUTRAL_ARTICLE]) == {"articles": [], "outlets": [], "skipped": [], "stories": []}
    expected = {"id": 2, "item_count": 1, "fake": report["articles"][0]["fake"], "fact_checks": [], "decision": None}
    assert list_stories()[0].items() >= expected.items()


def test_decide_moves_a_story_and_warns_when_it_replaces_a_decision(add, list_stories, run_cli):
    add([NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE | {"title": "Secret \x1b[2J cabal"}])
    decide = partial(run_cli, "queue", "decide", QUEUE)
    result = decide(2, "unproven", "--reviewer", "Ana\x1b[2J")
    assert (result.stdout, result.stderr) == ("Story 2 is decided as unproven: Secret ?[2J cabal\n", "")
    assert (
        "replaces an earlier decision, which stays in the history: Decided unproven (Ana" in decide(2, "false").stderr
    )
    assert [story["id"] for story in list_stories("--status", "open")] == [1]
    assert [story["decision"] for story in list_stories("--status", "decided")] == ["false"]
    output = run_cli("queue", "list", QUEUE).stdout
    assert "Story 2 | Decided false" in output and "Story 1 | Open" in output and "\x1b" not in output
    for story_id in (3, 10**30):
        assert f"has no story with id {story_id}." in decide(story_id, "true").stderr
    assert "at most 10,000 characters, received 10,001" in decide(1, "true", "--note", "x" * 10_001).stderr


def test_missing_queue_is_not_created(run_cli, tmp_path):
    result = run_cli("queue", "list", QUEUE)
    assert result.returncode == 1 and f"There is no review queue {QUEUE}" in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx", "parquet"])
def test_export_has_a_row_for_each_item(add, run_cli, tmp_path, suffix):
    articles = [SENSATIONAL_ARTICLE | {"url": f"https://{name}.example/1"} for name in "ab"]
    add([*articles, NEUTRAL_ARTICLE])
    run_cli("queue", "decide", QUEUE, 1, "false")
    assert run_cli("queue", "export", QUEUE, "-o", f"out.{suffix}").returncode == 0
    rows = [row.cells for row in open_table(tmp_path / f"out.{suffix}", ReadOptions()).iter_rows()]
    assert [{name: row[name] for name in articles[0]} for row in rows[:2]] == articles
    assert [row.get("decision") or None for row in rows] == ["false", "false", None]
    assert "--overwrite" in run_cli("queue", "export", QUEUE, "-o", f"out.{suffix}").stderr


def test_prune_takes_a_date(add, list_stories, run_cli):
    add([NEUTRAL_ARTICLE | {"date": "2001-01-01"}])
    assert run_cli("queue", "prune", QUEUE, "--before", "2020-01-01").stdout.startswith("Deleted 0 undecided items")
    assert run_cli("queue", "prune", QUEUE, "--before", "9999-01-01").stdout.startswith("Deleted 1 undecided item ")
    assert list_stories() == []


def test_chat_senders_and_file_name_are_not_stored(run_cli, list_stories, tmp_path):
    chat = format_chat(FROZEN_ACCOUNTS_TIPS[:3], "Zelda Quill") + format_chat(
        FROZEN_ACCOUNTS_TIPS[:1], "+44 7700 900123"
    )
    (tmp_path / "WhatsApp Chat with Zelda Quill.txt").write_text(chat)
    for _ in range(2):
        run_cli("triage", "WhatsApp Chat with Zelda Quill.txt", "--queue", QUEUE)
    assert [story["item_count"] for story in list_stories()] == [4]
    assert not any(word in read_queue_bytes(tmp_path / QUEUE) for word in (b"zelda", b"quill", b"900123"))


def test_known_links_are_not_fetched_and_failed_links_are_retried(run_cli, site, list_stories):
    site.pages |= {"/1": render_page(NEUTRAL_ARTICLE)}
    statuses = (
        serve_feed(site, "/a.rss", ["/1"]),
        serve_feed(site, "/b.rss", ["/1?utm_source=b", "/2"], generate_articles(1)[0]["text"]),
    )
    site.pages["/1?utm_source=b"] = site.pages["/1"]

    def list_requests():
        site.requested_paths.clear()
        assert run_cli("triage", f"{site.url}/a.rss", f"{site.url}/b.rss", "--queue", QUEUE).returncode == 0
        return sorted(site.requested_paths)

    list_requests()
    assert {story["title"]: story["fake"] for story in list_stories()}["Item /2"] is None
    site.pages["/2"] = render_page(SENSATIONAL_ARTICLE)
    assert list_requests() == ["/2", "/a.rss", "/b.rss"]
    assert list_requests() == ["/a.rss", "/b.rss"]
    assert statuses == ([200, 304, 304], [200, 200, 304])
    assert [(story["title"], story["item_count"]) for story in list_stories()] == [
        (SENSATIONAL_ARTICLE["title"], 1),
        (NEUTRAL_ARTICLE["title"], 1),
    ]


def test_link_sent_in_again_is_counted_without_a_fetch(run_cli, public_site, list_stories, tmp_path):
    public_site.pages["/1"] = render_page(SENSATIONAL_ARTICLE)
    for count in (1, 3, 3):
        (tmp_path / "chat.txt").write_text(format_chat([f"{public_site.url}/1"] * count))
        assert run_cli("triage", "chat.txt", "--queue", QUEUE).returncode == 0
        assert [story["item_count"] for story in list_stories()] == [count]
    assert public_site.requested_paths == ["/1"]


def test_decisions_become_labels_grouped_by_story(add, run_cli, tmp_path):
    add([SENSATIONAL_ARTICLE, SENSATIONAL_ARTICLE | {"title": "A copy"}, *generate_articles(6)])
    for story_id, decision in enumerate(["false", "misleading", "true", "unproven", "satire", "ignore"], 1):
        run_cli("queue", "decide", QUEUE, story_id, decision)
    examples = load_dataset([(tmp_path / QUEUE).rename(tmp_path / "desk")], ReadOptions()).examples
    assert [(example.fake, example.pair.rpartition(":")[2]) for example in examples] == [
        (True, "1"),
        (True, "1"),
        (True, "2"),
        (False, "3"),
    ]


def test_decisions_become_fact_checks(add, run_cli):
    add([{"text": FROZEN_ACCOUNTS, "url": "https://hoax.example/1"}, NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE])
    run_cli("queue", "decide", QUEUE, 1, "false")
    run_cli("queue", "decide", QUEUE, 2, "ignore")
    index_option = "--factchecks", "index.sqlite"
    assert run_cli("factchecks", "add", QUEUE, *index_option).returncode == 0
    (match,) = add([{"text": FROZEN_ACCOUNTS_TIPS[4]}], *index_option)["articles"][0]["fact_checks"]
    assert (match["claim"], match["rating_category"], match["url"]) == (FROZEN_ACCOUNTS, "false", None)
    assert "among 1," in run_cli("queue", "list", QUEUE).stdout
