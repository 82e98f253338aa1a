import logging

import pytest

from fakenews.factchecks.index import FactCheckIndex
from fakenews.review.identity import canonicalize_url
from fakenews.review.store import open_queue
from fakenews.triage.stories import COPIES_ONLY_NOTICE
from tests.helpers.articles import NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE
from tests.helpers.queues import list_stories, read_queue_bytes
from tests.helpers.stories import (
    FROZEN_ACCOUNTS,
    FROZEN_ACCOUNTS_TIPS,
    MATCHED_TIPS,
    UNMATCHED_TIPS,
    create_tips_index,
    generate_articles,
)

URL = "https://news.example/a/story?id=1&page=2"


def count_items(path):
    return [story.item_count for story in list_stories(path)]


@pytest.mark.parametrize(
    "url",
    [
        "HTTP://WWW.News.example:80/a/story/?page=2&id=1#comments",
        "https://user:secret@m.news.example/a/st%6Fry?id=1&utm_source=feed&page=2&fbclid=x",
        "news.example/a/story?id=1&page=2",
    ],
)
def test_equivalent_urls_have_one_canonical_form(url):
    assert canonicalize_url(url) == canonicalize_url(URL) == "news.example/a/story?id=1&page=2#"


def test_different_pages_have_different_canonical_forms():
    urls = [URL, URL.replace("id=1", "id=2"), URL.replace("story", "Story"), f"{URL}#/2", URL.replace("e/", "e:81/")]
    assert len(set(map(canonicalize_url, urls))) == len(urls)
    assert set(
        map(canonicalize_url, [None, "n/a", "https://news.example/", "https://[x/", "https://a.example:x/1"])
    ) == {None}


def test_known_url_or_content_is_not_added_again(add, path):
    article = SENSATIONAL_ARTICLE | {"url": URL}
    edited = article | {"url": f"{URL}&utm_medium=rss", "text": f"{article['text']} Updated."}
    assert len(add([article, edited]).articles) == 1
    assert add([edited, article | {"url": "https://news.example/moved"}], name="other").items == []
    (syndicated,) = add([article | {"url": "https://other.example/1"}]).stories
    assert (syndicated.id, syndicated.item_count, len(syndicated.items)) == (1, 2, 1)


@pytest.mark.parametrize("url", ["https://news.example/", "https://news.example/live", "none"])
def test_different_articles_under_one_url_are_all_added(add, url):
    rows = [row | {"url": url} for row in generate_articles(3)]
    assert (len(add(rows).articles), add(rows).articles) == (3, [])


@pytest.mark.usefixtures("without_encoders")
def test_repeated_messages_count_once_each_across_overlapping_exports(add, path):
    messages = [{"text": FROZEN_ACCOUNTS, "sent": f"04/01/2027, 07:0{minute}"} for minute in (1, 1, 2, 3)]
    add(messages[:3], name="monday")
    assert len(add(messages, name="tuesday").articles) == 1
    assert count_items(path) == [4]


def test_new_item_of_a_decided_story_takes_its_decision(add, path):
    add([SENSATIONAL_ARTICLE])
    with open_queue(path) as queue:
        queue.decide_story(1, "false")
    ranking = add([SENSATIONAL_ARTICLE | {"title": "Another headline"}])
    assert (len(ranking.articles), ranking.stories, list_stories(path, status="open")) == (1, [], [])
    assert [(story.id, story.item_count, story.decision.decision) for story in list_stories(path)] == [(1, 2, "false")]


def test_same_claim_joins_a_story_across_runs_and_languages(add, path):
    for tip in [*FROZEN_ACCOUNTS_TIPS[1:], *MATCHED_TIPS, *UNMATCHED_TIPS]:
        add([tip])
    assert count_items(path) == [5, 1, 1, 1, 1, 1, 1]
    assert list_stories(path)[0].id == 1


def test_without_encoders_only_copies_join_until_they_are_available(add, path, request, monkeypatch, caplog):
    request.getfixturevalue("without_encoders")
    monkeypatch.setattr(logging.getLogger("fakenews.review.claims"), "handlers", [caplog.handler])
    add([*FROZEN_ACCOUNTS_TIPS[:3], *MATCHED_TIPS])
    assert COPIES_ONLY_NOTICE in caplog.text and count_items(path) == [3, 1, 1, 1]
    with open_queue(path) as queue:
        assert not queue.get_summary().groups_claims
        monkeypatch.undo()
        add(FROZEN_ACCOUNTS_TIPS[4:5])
        assert queue.get_summary().groups_claims and count_items(path) == [4, 1, 1, 1]


def test_open_stories_are_matched_again_when_the_index_changes(add, path, tmp_path):
    add([SENSATIONAL_ARTICLE, FROZEN_ACCOUNTS])
    assert [story.id for story in list_stories(path)] == [1, 2]
    add([], FactCheckIndex(create_tips_index(tmp_path / "index.sqlite")))
    story = list_stories(path)[0]
    assert [(hit.match.claim, hit.passage) for hit in story.fact_checks] == [(FROZEN_ACCOUNTS, FROZEN_ACCOUNTS)]
    assert story.explain_priority().endswith("writing not judged, matches a fact-check")
    assert story.priority == pytest.approx(2.25, abs=0.01)


@pytest.mark.usefixtures("without_encoders")
def test_sender_data_in_a_message_is_removed(add, path):
    text = "Ask @5511987654321 or @\u2068Quentin Vale\u2069 about the 5,000 limit, call +44 7700 900123. Zelda Quill"
    add([{"text": text, "sent": "04/01/2027, 07:01", "author": "Zelda Quill"}], name="Chat with Zelda Quill")
    expected = "Ask [removed] or [removed] about the 5,000 limit, call [removed]. [removed]"
    assert list_stories(path)[0].lead.article.title == expected
    assert not any(word in read_queue_bytes(path) for word in (b"zelda", b"quentin", b"98765", b"900123"))


def test_text_with_surrogates_and_nul_is_stored(add, path):
    add([{name: f"{value} \ud83d\0" for name, value in (NEUTRAL_ARTICLE | {"outlet": "A B", "url": URL}).items()}])
    assert list_stories(path, search="utility \ud83d\0")[0].lead.article.outlet == "A B ?\0"
