"""Measure the review queue, or the named parts, for docs/queue.md: python -m benchmarks.queue [PART...]."""

import argparse
import gzip
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from html import escape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, islice
from math import comb
from pathlib import Path
from statistics import median
from typing import Any

import requests

import fakenews
from benchmarks.corpus import get_corpus_path, load_examples
from benchmarks.launch import open_browser, start_server
from benchmarks.speed.workload import get_temp_path, measure_seconds, run_python
from benchmarks.tables import ROOT, format_table, publish_table
from fakenews.factchecks.claims import ENCODING_VERSION, encode_claims
from fakenews.review.intake import add_articles
from fakenews.review.store import open_queue
from fakenews.triage.articles import ArticleRecord, ArticleScore, ArticleScorer, ArticleText
from fakenews.triage.stories import is_short_claim

_GROUPING_SETS = ("checkthat-2021-tweets", "checkthat-2022-tweets", "checkthat-2021-debates", "hoaxes-pt-titles")
_PAGE_QUERIES = {
    "The first page": "",
    "Search for a word in every item": "?search=the",
    "Search for two less common words": "?search=vaccine+study",
    "Filter by outlet": "?outlet=outlet7.example",
    "Filter by language and date, which every item passes": "?language=en&since=2000-01-01",
    "One story with its text": "/1",
}


class _RandomScorer(ArticleScorer):
    """Fills a large queue quickly, with scores that no model computed."""

    def score_articles(self, articles: Sequence[tuple[ArticleRecord, ArticleText]]) -> list[ArticleScore]:
        return [ArticleScore(random.random(), "real", None, "en", is_judged=True) for _ in articles]


@cache
def _load_sentences() -> list[str]:
    sentences = {sentence for example in load_examples("en/test") for sentence in example.text.split(". ")}
    return sorted(sentence for sentence in sentences if 60 < len(sentence) < 200 and "\n" not in sentence)


def _generate_rows(seed: int, sentence_count: int) -> Iterator[dict[str, str]]:
    """Yield articles made of random corpus sentences. Every tenth is a near-copy of the one before."""
    rng, text = random.Random(seed), ""
    for number in count():
        text = text if number % 10 == 9 else ". ".join(rng.sample(_load_sentences(), sentence_count))
        yield {"title": text[-60:], "text": text, "url": f"https://outlet{number % 200}.example/{seed}/{number}"}


def _write_rows(name: str, rows: Iterable[dict[str, str]]) -> Path:
    get_temp_path(name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return get_temp_path(name)


def _get_triage_arguments(path: Path, *sources: object) -> list[str]:
    return list(map(str, ["-m", "fakenews", "triage", *sources, "--queue", path, "-o", get_temp_path("page.html")]))


def _fill_queue(path: Path, item_count: int) -> None:
    """Add `item_count` articles, and store a claim encoding for each, which is the worst case for new messages."""
    articles = (
        (
            ArticleRecord(row["title"], url=row["url"], outlet=row["url"].split("/")[2]),
            ArticleText(row["title"], row["text"]),
        )
        for row in islice(_generate_rows(0, 5), item_count)
    )
    encodings = encode_claims(_load_sentences()[::100][:100])
    with open_queue(path, create=True) as queue, queue.open_transaction(write=True):
        add_articles(queue, articles, _RandomScorer(fakenews.load, None, {}), 0)
        rows = ((number.to_bytes(16), ENCODING_VERSION, encodings[number % 100]) for number in range(item_count))
        queue.connection.executemany("INSERT INTO claims VALUES (?, ?, ?)", rows)


def _time_requests(send_request: Callable[[], requests.Response]) -> str:
    durations = [1000 * measure_seconds(lambda: send_request().raise_for_status()) for _ in range(21)][1:]
    return f"{median(durations):.0f} ms (slowest of 20: {max(durations):.0f} ms)"


def measure_scale(item_count: int) -> None:
    """Publish the time of pages, decisions and additions in a queue of `item_count` items."""
    path, story_ids = get_temp_path("large.sqlite"), count(1)
    _fill_queue(path, item_count)
    with start_server("--no-page", "--queue", path) as server, requests.Session() as session:
        url = f"{server.url}/queue"
        rows = [[name, _time_requests(partial(session.get, url + query))] for name, query in _PAGE_QUERIES.items()]
        decision = {"decision": "false"}
        rows.append(
            [
                "A decision",
                _time_requests(lambda: session.post(f"{url}/stories/{next(story_ids)}/decide", json=decision)),
            ]
        )
    sources = {
        "articles of 600 words": _write_rows("articles.jsonl", islice(_generate_rows(1, 28), 1000)),
        "short messages": _write_rows(
            "tips.jsonl", ({"text": text} for text in random.Random(0).sample(_load_sentences(), 1000))
        ),
    }
    for name, source in sources.items():
        empty, full = (run_python(*_get_triage_arguments(file, source)) for file in (get_temp_path(name), path))
        print(f"CPU time for {name}: {full.cpu_seconds:.1f} s, and {empty.cpu_seconds:.1f} s in an empty queue")
        rows.append(
            [f"Adding 1,000 {name}", f"{full.seconds:.1f} s, {full.seconds / empty.seconds:.2f}x an empty queue"]
        )
    publish_table("queue-scale", format_table([f"With {item_count:,} items", "Time"], rows))


def measure_second_run() -> None:
    """Publish the time of two runs over four overlapping feeds on a loopback server."""
    (directory := get_temp_path("site")).mkdir()
    requested_paths: list[str] = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            requested_paths.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        for number, row in enumerate(islice(_generate_rows(2, 28), 50)):
            page = f"<html><title>Story {number}</title><article><p>{escape(row['text'])}</p></article></html>"
            (directory / f"{number}.html").write_text(page, encoding="utf-8")
        for feed in range(4):
            links = "".join(
                f"<item><link>{url}/{number}.html</link></item>" for number in range(10 * feed, 10 * feed + 20)
            )
            (directory / f"{feed}.rss").write_text(f'<rss version="2.0"><channel>{links}</channel></rss>')
        arguments = _get_triage_arguments(get_temp_path("feeds.sqlite"), *(f"{url}/{feed}.rss" for feed in range(4)))
        rows = []
        for name in ("First", "Second"):
            requested_paths.clear()
            rows.append([name, f"{run_python(*arguments).seconds:.2f} s", len(requested_paths)])
        server.shutdown()
    publish_table("queue-feeds", format_table(["Run over 4 feeds with 80 links to 50 pages", "Time", "Requests"], rows))


def _decide_until_disconnected(url: str, reviewer: str, acknowledged_notes: list[str]) -> None:
    with suppress(requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
        for number in count():
            body = {"decision": "false", "note": f"{reviewer}-{number}"}
            requests.post(f"{url}/queue/stories/{1 + number % 20}/decide", json=body, timeout=60).raise_for_status()
            acknowledged_notes.append(body["note"])


def _count_items(path: Path) -> int:
    with open_queue(path) as queue:
        return int(queue.connection.execute("SELECT count(*) FROM items").fetchone()[0])


def _build_sample_index() -> Path:
    index = fakenews.FactCheckIndex(get_temp_path("index.sqlite"))
    index.add_source(ROOT / "docs/sample-factchecks.csv")
    return index.path


def run_kill_trials(trial_count: int) -> None:
    """Kill the server and a `triage` at random moments while three reviewers decide, and publish what was lost."""
    path, rng = get_temp_path("killed.sqlite"), random.Random(0)
    acknowledged_notes: list[str] = []
    run_python(*_get_triage_arguments(path, _write_rows("seed.jsonl", islice(_generate_rows(3, 7), 30))))
    intact_count, lost_notes, index_options = 0, set(), ("--factchecks", _build_sample_index())
    for trial in range(trial_count):
        source = _write_rows("trial.jsonl", islice(_generate_rows(10 + trial, 7), 5000))
        initial_count = _count_items(path)
        with start_server("--no-page", "--queue", path, *index_options) as server:
            triage = subprocess.Popen(
                [sys.executable, *_get_triage_arguments(path, source, *index_options)],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            reviewers = [
                threading.Thread(
                    target=_decide_until_disconnected, args=(server.url, f"{trial}{name}", acknowledged_notes)
                )
                for name in "abc"
            ]
            for reviewer in reviewers:
                reviewer.start()
            while _count_items(path) == initial_count and triage.poll() is None:
                time.sleep(0.05)
            time.sleep(rng.uniform(0, 1.5))
            for pid in rng.sample([server.pid, triage.pid], 2):
                os.kill(pid, signal.SIGKILL)
                time.sleep(rng.uniform(0, 0.3))
            triage.wait()
            for reviewer in reviewers:
                reviewer.join()
        with open_queue(path) as queue:
            execute = queue.connection.execute
            item_count, (story_item_count,) = (
                _count_items(path),
                execute("SELECT sum(item_count) FROM stories").fetchone(),
            )
            intact_count += execute("PRAGMA integrity_check").fetchall() == [("ok",)] and item_count == story_item_count
            lost_notes |= set(acknowledged_notes) - {note for (note,) in execute("SELECT note FROM history")}
    header = ["Kill trials", "File intact", "Items added", "Decisions acknowledged", "Decisions lost"]
    row = [trial_count, intact_count, f"{item_count:,}", f"{len(acknowledged_notes):,}", len(lost_notes)]
    publish_table("queue-kills", format_table(header, [row]))


def _count_pairs(labels: Iterable[object]) -> int:
    return sum(comb(size, 2) for size in Counter(labels).values())


def measure_grouping(splits: Sequence[str]) -> None:
    """Publish the pairwise precision and recall of the stories of the queries in `splits` that have one match."""
    rows: list[tuple[Any, ...]] = []
    scorer = _RandomScorer(fakenews.load, None, {})
    for name in _GROUPING_SETS:
        with gzip.open(get_corpus_path(f"factchecks/{name}/queries"), "rt", encoding="utf-8") as file:
            queries = [
                query for query in map(json.loads, file) if query["split"] in splits and len(query["matches"]) == 1
            ]
        random.Random(0).shuffle(queries)
        articles = [
            (ArticleRecord(query["matches"][0], sent=query["id"]), ArticleText("", query["text"])) for query in queries
        ]
        with open_queue(get_temp_path(f"{name}.sqlite"), create=True) as queue:
            ranking = add_articles(queue, articles, scorer, 0)
        expected = [query["matches"][0] for query in queries]
        actual = [ranking.story_ids[item.id] for item in ranking.items]
        short_count = sum(is_short_claim(text) for _, text in articles)
        counts = map(_count_pairs, (expected, actual, zip(expected, actual, strict=True)))
        rows.append((name, len(queries), short_count, *counts))
    rows.append(("All", *map(sum, list(zip(*rows, strict=True))[1:])))
    table = format_table(
        ["Set", "Texts (short)", "Pairs of one story", "Pairs joined", "Precision", "Recall"],
        [
            [
                name,
                f"{total:,} ({short:,})",
                expected,
                joined,
                *(f"{correct / n:.1%}" if n else "n/a" for n in (joined, expected)),
            ]
            for name, total, short, expected, joined, correct in rows
        ],
    )
    publish_table("queue-grouping" if list(splits) == ["test"] else "unpublished", table)


def capture_picture() -> None:
    """Save a screenshot of the queue for the manual's invented articles and tips. It needs Chromium."""
    path, index_path = get_temp_path("picture.sqlite"), _build_sample_index()
    run_python(*_get_triage_arguments(path, "docs/morning.csv", "docs/tips.txt", "--factchecks", index_path))
    with start_server("--no-page", "--queue", path) as server, open_browser() as browser:
        page = browser.new_page(viewport={"width": 1000, "height": 860})
        page.goto(f"{server.url}/queue")
        page.get_by_label("Your name").fill("Ana")
        page.locator(".story").first.get_by_role("button", name="False").click()
        page.get_by_role("button", name="Undo").wait_for()
        page.evaluate("scrollTo(0, 0)")
        page.screenshot(path=ROOT / "docs/images/queue.png")


def main() -> None:
    """Run the parts that the command line names, or all."""
    parts = {
        "scale": lambda: measure_scale(arguments.items),
        "feeds": measure_second_run,
        "kills": lambda: run_kill_trials(arguments.trials),
        "grouping": lambda: measure_grouping(arguments.splits),
        "picture": capture_picture,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(parts)}")
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--splits", nargs="+", choices=["train", "validation", "test"], default=["test"])
    arguments: argparse.Namespace = parser.parse_args()
    for part in arguments.parts or parts:
        parts[part]()


if __name__ == "__main__":
    main()
