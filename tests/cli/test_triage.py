import json
from functools import partial
from statistics import fmean

import pytest

from fakenews.factchecks.messages import NO_INDEX_HINT
from fakenews.triage.stories import COPIES_ONLY_NOTICE
from tests.helpers.articles import FOREIGN_TEXTS, NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE
from tests.helpers.stories import (
    FOOTER,
    FROZEN_ACCOUNTS,
    FROZEN_ACCOUNTS_TIPS,
    MATCHED_TIPS,
    UNMATCHED_TIPS,
    create_tips_index,
    format_chat,
    generate_articles,
    run_triage,
    without_encoders,  # noqa: F401
)

PAGE_NAME = "fakenews-triage.html"


@pytest.fixture
def triage(run_cli, tmp_path):
    return partial(run_triage, run_cli, tmp_path)


def test_articles_are_ranked_with_evidence_for_the_top(triage, predictor):
    hoax = SENSATIONAL_ARTICLE | {"url": "https://www.a.example/1"}
    report = triage([NEUTRAL_ARTICLE, {"text": FOREIGN_TEXTS["Russian"]}, hoax], "--top", 1)
    (first, second), expected = report["articles"], predictor.explain(SENSATIONAL_ARTICLE).as_dict()
    assert first == {
        "title": hoax["title"],
        "url": hoax["url"],
        "outlet": "a.example",
        "date": None,
        "source": "rows.json, row 3",
        "fake": pytest.approx(expected["fake"], abs=2e-6),
        "verdict": "fake",
        "reason": None,
        "story": 1,
        "evidence": expected["evidence"],
    }
    assert (second["verdict"], second["story"], "evidence" in second) == ("real", 2, False)
    (skipped,) = report["skipped"]
    assert list(skipped) == ["source", "error"]
    assert skipped["source"] == "rows.json, row 2" and "language" in skipped["error"]


def test_copies_share_a_story(run_cli, triage):
    copies = [
        SENSATIONAL_ARTICLE,
        {"title": "They are poisoning the water", "text": f"{SENSATIONAL_ARTICLE['text']} Tell everyone."},
        {"title": SENSATIONAL_ARTICLE["title"].lower(), "text": f"<p class='lead'>{SENSATIONAL_ARTICLE['text']}</p>"},
    ]
    assert [article["story"] for article in triage([NEUTRAL_ARTICLE, *copies])["articles"]] == [1, 1, 1, 2]
    output = run_cli("triage", "rows.json", "--top", 2).stdout
    assert "3 copies" in output and NEUTRAL_ARTICLE["title"] in output and "toward real" in output
    assert output.count("only the writing was judged") == 2 and output.count(NO_INDEX_HINT) == 1


def test_articles_with_a_shared_footer_are_separate_stories(triage):
    rows = [row | {"text": f"{row['text']}\n\n{FOOTER}"} for row in generate_articles(12)]
    assert sorted(article["story"] for article in triage(rows)["articles"]) == list(range(1, 13))


def test_outlet_rating_is_the_mean_of_judged_stories(triage):
    names = ["WWW.a.example", "https://a.example/news", {"id": 1, "name": "a.example"}]
    rows = [row | {"outlet": names[number % 3]} for number, row in enumerate(generate_articles(6))]
    report = triage(rows, "--language", "en")
    (rating,) = report["outlets"]
    assert rating["articles"] == 6 and rating["low"] < rating["score"] < rating["high"]
    assert rating["score"] == pytest.approx(fmean(article["fake"] for article in report["articles"]), abs=1e-5)
    headlines = [{"title": f"Secret cure number {number} buried", "outlet": "a.example"} for number in range(10)]
    assert triage([*rows, *headlines], "--language", "en")["outlets"] == [rating]
    assert triage([*rows, *[rows[0]] * 9], "--language", "en")["outlets"] == [rating | {"articles": 15}]


def test_near_copies_and_headlines_earn_no_rating(triage):
    hoax = SENSATIONAL_ARTICLE | {"outlet": "Copy"}
    rows = [hoax | {"text": f"{hoax['text']} Update {number}."} for number in range(5)]
    rows += [{"title": f"Hidden tunnel {number} found beneath parliament", "outlet": "Brief"} for number in range(9)]
    assert [list(outlet.values()) for outlet in triage(rows)["outlets"]] == [
        ["Copy", 5, 5, None, None, None],
        ["Brief", 0, 0, None, None, None],
    ]


def test_feed_teasers_are_not_judged_or_rated(run_cli, tmp_path):
    entries = "".join(
        f"<item><title>{row['title']}</title><link>https://a.example/{number}</link>"
        f"<description>{row['text']} Read more...</description></item>"
        for number, row in enumerate(generate_articles(6))
    )
    (tmp_path / "feed.rss").write_text(f'<rss version="2.0"><channel>{entries}</channel></rss>')
    report = json.loads(run_cli("triage", "feed.rss", "--no-fetch", "--json").stdout)
    assert [article["reason"] for article in report["articles"]] == ["partly_read"] * 6
    assert [list(outlet.values()) for outlet in report["outlets"]] == [["a.example", 0, 0, None, None, None]]


@pytest.mark.usefixtures("without_encoders")
def test_repeated_short_claim_ranks_first_without_encoders(run_cli, triage):
    report = triage(
        [SENSATIONAL_ARTICLE, NEUTRAL_ARTICLE, {"text": UNMATCHED_TIPS[2]}, *[{"text": FROZEN_ACCOUNTS}] * 8]
    )
    assert [story["title"] for story in report["stories"]] == [
        FROZEN_ACCOUNTS,
        SENSATIONAL_ARTICLE["title"],
        UNMATCHED_TIPS[2],
        NEUTRAL_ARTICLE["title"],
    ]
    assert report["stories"][0]["priority_reason"] == "Priority 2.00: arrived 8 times, writing not judged"
    assert run_cli("triage", "rows.json").stdout.count(COPIES_ONLY_NOTICE) == 1


def test_fact_checks_are_matched_and_shown_above_the_style_score(run_cli, triage, tmp_path):
    options = "--factchecks", create_tips_index(tmp_path / "index.sqlite")
    chat = format_chat([*FROZEN_ACCOUNTS_TIPS, *MATCHED_TIPS, *UNMATCHED_TIPS])
    report, plain_report = triage(chat, *options), triage(chat)
    claims = {story["title"]: [match["claim"] for match in story["fact_checks"]] for story in report["stories"]}
    assert report["stories"][0]["item_count"] == 6
    assert claims.pop(report["stories"][0]["title"]) == [FROZEN_ACCOUNTS]
    assert claims == {tip: [claim] for tip, claim in MATCHED_TIPS.items()} | {tip: [] for tip in UNMATCHED_TIPS}
    assert [row["fake"] for row in report["articles"]] == [row["fake"] for row in plain_report["articles"]]
    refused_text = "Die Banken frieren ab dem 1. Februar jedes Konto mit über 5.000 ein"
    (refused_item,) = triage([{"text": refused_text}], *options)["skipped"]
    assert refused_item["fact_checks"][0]["claim"] == FROZEN_ACCOUNTS
    for output in (run_cli("triage", "chat.txt", *options).stdout, (tmp_path / PAGE_NAME).read_text("utf-8")):
        assert output.index("by Example Checks, 2027-01-03") < output.index("the facts were not judged")
        assert output.count("No fact-check found among 4,") == 1 and NO_INDEX_HINT not in output


def test_unreadable_rows_give_an_empty_ranking(triage):
    report = triage([{"text": ["a"]}])
    assert (report["articles"], report["stories"], len(report["skipped"])) == ([], [], 1)


def test_only_an_earlier_page_is_replaced(run_cli, triage, tmp_path):
    assert triage([NEUTRAL_ARTICLE]) == triage([NEUTRAL_ARTICLE])
    (tmp_path / "mine.html").write_text("Mine")
    assert "--overwrite" in run_cli("triage", "rows.json", "-o", "mine.html").stderr
    assert "is also an input" in run_cli("triage", "mine.html", "-o", "mine.html", "--overwrite").stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == [PAGE_NAME, "mine.html", "rows.json"]


def test_page_escapes_text_and_fits_a_phone(run_cli, triage, tmp_path, page):
    markup = "<b id=mark>\x1b]0;title\x07\x1b[2J\ud83d" + "w" * 200
    fields = {"title": f"Water {markup}", "outlet": markup, "date": markup, "url": "javascript://a.example/"}
    copies = [NEUTRAL_ARTICLE | {"url": f'https://a.example/{number}"><b>'} for number in range(3)]
    triage([*[SENSATIONAL_ARTICLE | fields] * 2, *copies, {"text": markup}])
    assert not {"\x1b", "\x07"} & set(run_cli("triage", "rows.json", "--top", 1).stdout)
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(url := (tmp_path / PAGE_NAME).as_uri())
    page.get_by_role("link", name="Outlets").click()
    assert page.locator("#outlets").bounding_box()["y"] < 700
    page.evaluate("document.querySelectorAll('details').forEach((details) => { details.open = true; })")
    text = page.inner_text("body")
    assert "<b id=mark>" in text and "1 more copy" in text and "a sober lie would pass" in text
    assert page.locator("details .story li a").count() == 2  # a story below --top keeps its copies
    assert not page.locator("#mark, a[href^=javascript]").count() and requested_urls == [url]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_earlier_page_in_a_directory_is_not_an_article(run_cli, tmp_path):
    (tmp_path / "a.txt").write_text(SENSATIONAL_ARTICLE["text"])
    first, second = (json.loads(run_cli("triage", ".", "--json").stdout) for _ in range(2))
    assert first["articles"] == second["articles"] and "report" in second["skipped"][0]["error"]
