import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fakenews.errors import DataError
from fakenews.factchecks.parsers import parse_json_document, parse_page
from fakenews.factchecks.publishers import PublisherFilter, parse_publisher
from fakenews.factchecks.ratings import classify_rating
from fakenews.factchecks.types import FactCheck
from tests.helpers.claim_reviews import make_review, make_review_page

URL = "https://checks.example/bridge"
EXPECTED = FactCheck("The bridge was sold", None, "False", "false", "Example Checks", URL, "2026-05-04")


@pytest.mark.parametrize(
    ("category", "ratings"),
    {
        "false": ["FALSE", "Not True", "pants-fire", "Pants on Fire!", "Incorrect \r", "Falso.", "FALSO: É de 2019."],
        "misleading": ["Mostly false", "barely-true", "Half True", "não_é_bem_assim", "Engañoso", "Falta Contexto"],
        "unproven": ["No Evidence", "Insustentável", "Ainda é cedo para dizer", "Sin registro"],
        "satire": ["Originated as Satire", "Sátira"],
        "true": ["Mostly True", "Correct Attribution", "Verdadeiro, mas", "verdadero", "verified"],
        None: [None, "", "1", "Other", "Checamos", "Not false", "Not entirely true", "True, but not the whole story"],
    }.items(),
)
def test_classify_rating(category, ratings):
    assert {rating: classify_rating(rating) for rating in ratings} == dict.fromkeys(ratings, category)


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"@type": ["Review", "ClaimReview"]},
        {"claimReviewed": ["The bridge was sold"]},
        {"claimReviewed": {"@value": " The&#32;bridge\nwas sold"}},
        {"author": [{"@type": "Person", "name": "A Journalist"}], "publisher": {"name": "Example Checks"}},
        {"url": "checks.example/bridge"},
        {"url": "/bridge"},
        {"url": None},
        {"datePublished": "2026-05-04 20:02"},
        {"datePublished": "2026-05-04T10:46:13+0200"},
        {"datePublished": "Mon, 04 May 2026 10:00:00 GMT"},
    ],
    ids=str,
)
@pytest.mark.parametrize("wrap", [dict, lambda review: [review], lambda review: {"@graph": [{"name": "x"}, review]}])
def test_parse_page_normalizes_claim_review(wrap, overrides):
    assert list(parse_page(make_review_page(wrap(make_review(EXPECTED.claim, URL) | overrides)), URL)) == [EXPECTED]


def test_parse_page_uses_canonical_host_when_author_is_person():
    review = make_review("Claim", "/a") | {"author": {"@type": "Person", "name": "Ann"}, "datePublished": "04/05/2026"}
    (record,) = parse_page(f"<link rel=canonical href='{URL}'>{make_review_page(review)}")
    assert (record.publisher, record.url, record.date) == ("checks.example", "https://checks.example/a", "04/05/2026")


def test_parse_page_reports_malformed_block_and_continues():
    page = make_review_page(make_review(EXPECTED.claim, URL))
    assert list(parse_page(page.replace("}", "", 1) + page)) == [None, EXPECTED]


def test_parse_json_document_reads_each_google_review():
    reviews = [{"publisher": {"site": "checks.example"}, "url": URL, "textualRating": "Falso", "languageCode": "pt"}, 7]
    response = {"claims": [{"text": "Claim", "claimDate": "2020-01-01", "claimReview": reviews}, {"text": "Other"}]}
    expected = FactCheck("Claim", None, "Falso", "false", "checks.example", URL, None, "pt")
    assert list(parse_json_document(response, "a.json", bool)) == [expected, None, None]


JSON_KEYS = "@type @graph claimReviewed claimReview claims dataFeedElement item url author name datePublished".split()


@given(
    st.recursive(
        st.none() | st.integers() | st.text() | st.sampled_from(["ClaimReview", "http://[", "//a.bc/", "1 Jan 99999"]),
        lambda values: st.lists(values, max_size=3) | st.dictionaries(st.sampled_from(JSON_KEYS), values, max_size=5),
    )
)
def test_parsers_accept_any_json(value):
    review = make_review("Claim", URL) | (value if isinstance(value, dict) else {"url": value})
    records = [*parse_json_document(json.loads(json.dumps(value)), "a", bool), *parse_page(make_review_page(review))]
    assert all(record is None or record.claim or record.title for record in records)


@pytest.mark.parametrize(
    ("url", "expected"),
    {
        "https://www.politifact.com/a": True,
        "HTTP://checamos.AFP.com:443?a": True,
        "https://www.presseportal.de/pm/133833/1": True,
        "https://blog.checks.example/a": True,
        "https://www.presseportal.de/pm/1338339/1": False,
        "https://notpolitifact.com/a": False,
        "https://politifact.com.spam.example/a": False,
        "https://politifact.com@spam.example/a": False,
        "https://spam.example\\@politifact.com/a": False,
        "javascript://politifact.com/a": False,
        None: False,
    }.items(),
)
def test_publisher_filter_matches_host(url, expected):
    assert PublisherFilter([parse_publisher("https://www.Checks.example/")]).accepts(url) is expected


def test_parse_publisher_rejects_name():
    with pytest.raises(DataError, match=r"Expected a publisher's host, .* received 'Example Checks'"):
        parse_publisher("Example Checks")
