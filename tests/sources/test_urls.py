import pytest
from hypothesis import given, strategies

from fakenews.sources.urls import find_urls, get_outlet, parse_url_list, remove_urls


@pytest.mark.parametrize(
    ("url", "expected_outlet"),
    [
        ("HTTP://WWW.Harbour.example:80/a", "harbour.example"),
        ("m.harbour.example/a", "harbour.example"),
        ("https://web.archive.org/web/2020/harbour.example/", "harbour.example"),
        ("http://web.archive.org/web/20200101000000id_/https:/www.harbour.example/a", "harbour.example"),
        ("web.archive.org/web/*/harbour.example", "harbour.example"),
        ("https://archive.org/details/a", "archive.org"),
        ("https://a.blogs.example", "a.blogs.example"),
        ("http://[", None),
        ("Harbour Daily", None),
    ],
)
def test_get_outlet(url, expected_outlet):
    assert get_outlet(url) == expected_outlet


@pytest.mark.parametrize(
    "text",
    [
        "# Monday\r\n- www.a.example/1\r\n\r\n2. <http://b.example>\nwww.a.example/1",
        "https://www.a.example/1, http://b.example.",
        "https://www.a.example/1;http://b.example",
        '"https://www.a.example/1",\n"http://b.example"',
    ],
)
def test_parse_url_list_ignores_separators(text):
    assert parse_url_list(text) == ["https://www.a.example/1", "http://b.example"]


def test_parse_url_list_rejects_other_words():
    assert parse_url_list("Look at this\nhttps://a.example/1") == []


@pytest.mark.parametrize(
    ("text", "expected_urls"),
    [
        ("True?https://a.example/1?x=1,2!!", ["https://a.example/1?x=1,2"]),
        ("(see https://a.example/A_(b)).", ["https://a.example/A_(b)"]),
        ("[https://a.example/1](https://a.example/2)", ["https://a.example/1", "https://a.example/2"]),
        ("*www.a.example*, bit.example/x😱", ["https://www.a.example", "https://bit.example/x"]),
        ("Node.js/Python, and/or Character.ai, ana@a.example/1", []),
    ],
)
def test_find_urls(text, expected_urls):
    assert find_urls(text) == expected_urls


@given(strategies.text("abc ,.\n"), strategies.sampled_from(["", ".", ")", "?!", "”"]))
def test_remove_urls_keeps_surrounding_text(text, punctuation):
    assert remove_urls(f"{text} https://a.example/1{punctuation} {text}") == f"{text} {punctuation} {text}"
