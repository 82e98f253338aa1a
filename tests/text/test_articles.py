import math

import pytest

from fakenews.errors import ArticleError
from fakenews.text.articles import get_article_text, iter_articles
from tests.helpers.articles import SENSATIONAL_ARTICLE


@pytest.mark.parametrize("keys", [("title", "content"), ("Headline", "Body"), ("Título", "article_text")])
def test_handler_accepts_column_aliases(handler, keys):
    renamed = dict(zip(keys, (SENSATIONAL_ARTICLE["title"], SENSATIONAL_ARTICLE["text"]), strict=True))
    details = {"details": True}
    assert handler({"inputs": renamed, "parameters": details}) == handler(
        {"inputs": SENSATIONAL_ARTICLE, "parameters": details}
    )


@pytest.mark.parametrize("missing", [None, math.nan, ""])
def test_missing_value_falls_back_to_next_alias(missing):
    assert get_article_text({"title": missing, "text": missing, "body": "Words"}) == "\n\nWords"


@pytest.mark.parametrize(
    "description", [SENSATIONAL_ARTICLE["text"], {"body": SENSATIONAL_ARTICLE["text"]}], ids=["flat", "nested"]
)
def test_prose_under_unknown_key_is_rejected(description):
    with pytest.raises(ArticleError, match="not read"):
        get_article_text({"title": "Headline", "description": description})
    assert get_article_text({"title": "Headline", "text": None, "description": description}) == "Headline\n\n"
    assert get_article_text({"title": "Headline", "url": "https://example.org/" + "a-" * 99}) == "Headline\n\n"


def test_iter_articles_copies_mappings_and_rejects_single_article():
    record = {}
    assert list(iter_articles(record.update(text=text) or record for text in "ab")) == [{"text": "a"}, {"text": "b"}]
    for single_article in ("text", b"text", SENSATIONAL_ARTICLE):
        with pytest.raises(TypeError, match="call predict"):
            iter_articles(single_article)


def test_full_text_is_preferred_to_teaser():
    body = SENSATIONAL_ARTICLE["text"]
    assert get_article_text({"text": "Read the story.", "full_text": body}) == f"\n\n{body}"
    assert get_article_text({"text": body, "full_text": f"{body} More."}) == f"\n\n{body}"


@pytest.mark.parametrize("key", ["comment", "Message"])
def test_comment_or_message_is_read_only_without_other_text(key):
    assert get_article_text({"id": 1, key: "Words"}) == "\n\nWords"
    assert get_article_text({"title": "Headline", key: "Checked by Ann"}) == "Headline\n\n"
    assert get_article_text({"text": "Words", key: SENSATIONAL_ARTICLE["text"]}) == "\n\nWords"
