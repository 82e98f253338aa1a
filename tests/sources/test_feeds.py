import json

import pytest

from tests.helpers.documents import BODY, HEADLINE, PARAGRAPHS, make_rss, read_rows, select_cells

HTML_BODY = "".join(f"<p>{paragraph}</p>" for paragraph in PARAGRAPHS)
LONG_BODY = " ".join(PARAGRAPHS * 3)
ITEM = f"<item><title>{HEADLINE}</title><description><![CDATA[{HTML_BODY}]]></description></item>"
RSS = f'<rss version="2.0"><channel><title>Daily</title>{ITEM}</channel></rss>'
JSON_FEED = {"version": "https://jsonfeed.org/version/1.1", "title": "Daily"}
FEEDS = {
    "a.rdf": f'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/">{ITEM}</rdf:RDF>',
    "stray-byte.rss": f'<?xml version="1.0" encoding="UTF-8"?>{RSS}'.encode().replace(b"Daily", b"Di\xe1rio"),
    "declared.xml": f'<?xml version="1.0" encoding="macintosh"?>{RSS}'.encode("mac-roman"),
    "utf16.xml": f'<?xml version="1.0" encoding="UTF-16"?>{RSS}'.encode("utf-16"),
    "misnamed.html": f"<!-- a > b -->\n{RSS}",
    "html.json": json.dumps(JSON_FEED | {"items": [{"id": 1, "title": HEADLINE, "content_html": HTML_BODY}]}),
    "text.json": json.dumps(JSON_FEED | {"items": [{"title": HEADLINE, "summary": "Bridge", "content_text": BODY}]}),
}


@pytest.mark.parametrize("name", FEEDS)
def test_feed_gives_its_item(tmp_path, name):
    rows = read_rows(tmp_path / name, FEEDS[name])
    assert select_cells(rows, "title", "text", "error", "is_partial") == [(HEADLINE, BODY, None, False)]


@pytest.mark.parametrize(
    ("url", "text", "expected_is_partial"),
    [
        ("https://a.example/1", BODY, True),
        ("https://a.example/1", LONG_BODY, False),
        ("https://a.example/1", f"{LONG_BODY} Well… that is all, he said.", False),
        ("https://a.example/1", f"{LONG_BODY} [&#8230;] The post Bridge appeared first on Daily.", True),
        ("", f"{BODY} Then...", True),
        ("", f'{BODY} <a href="/a">Leia mais</a>', True),
        ("", BODY, False),
    ],
    ids=range(7),
)
def test_teaser_is_partial(tmp_path, url, text, expected_is_partial):
    assert select_cells(read_rows(tmp_path / "a.rss", make_rss((url, text))), "is_partial") == [expected_is_partial]


def test_only_a_truncated_feed_has_an_error_row(tmp_path):
    feed = make_rss(("", BODY), ("", BODY)).replace("Item 0", "Roads & bridges")
    assert select_cells(read_rows(tmp_path / "a.rss", feed), "error") == [None, None]
    assert read_rows(tmp_path / "a.rss", feed[:-200])[-1]["error"] == (
        "The feed is truncated. Only the items before the cut were read."
    )
