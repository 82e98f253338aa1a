"""Parse RSS, RDF, Atom and JSON feeds."""

import html
import json
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from typing import Any
from urllib.parse import urljoin

import feedparser

from fakenews.errors import SourceError
from fakenews.sources.types import Document, SourceRecord, count_words, extract_paragraphs, wrap_parser_errors
from fakenews.sources.urls import Link, get_outlet, strip_credentials

_MIN_FULL_TEXT_WORDS = 150
# An ellipsis in brackets may precede a footer. The other marks count only near the end of the text.
_TRUNCATION_MARK = re.compile(
    r"[\[(](?:\.\.\.|…)[\])].{0,300}$|(?:\.\.\.|…)\s*(?:$|\n.{0,300}$|The post )|(?:read (?:more|the (?:full|rest))"
    r"|(?:continue|keep) reading|leia mais|continue lendo|leer más|(?:seguir|sigue) leyendo).{0,200}$",
    re.IGNORECASE | re.DOTALL,
)


def _get_text(value: str, is_html: bool) -> str:
    return "\n\n".join(extract_paragraphs(value if is_html else html.escape(value).replace("\n\n", "<p>")))


def _make_item(document: Document, title: str, texts: list[str], url: str, date: str | None) -> SourceRecord:
    """Return the record for an item, with the longest of `texts`. A teaser is partial, and links to its article."""
    text, has_url = max(texts, key=len), "://" in url
    is_teaser = bool(_TRUNCATION_MARK.search(text[-400:])) or (has_url and count_words(text) < _MIN_FULL_TEXT_WORDS)
    return SourceRecord(
        title=title,
        text=text,
        url=strip_credentials(url) if has_url else None,
        outlet=get_outlet(url),
        date=date or None,
        is_partial=is_teaser,
        link=Link(url, False, document.allowed_private_host) if is_teaser and has_url else None,
    )


def _parse_json_feed(document: Document, text: str) -> Iterator[SourceRecord]:
    for item in json.loads(text)["items"]:
        fields = {key: value for key, value in item.items() if isinstance(value, str)}
        texts = [_get_text(fields.get(key, ""), "html" in key) for key in ("content_text", "content_html", "summary")]
        url = fields.get("url") or fields.get("external_url")
        date = fields.get("date_published") or fields.get("date_modified", "")
        record = _make_item(
            document,
            " ".join(fields.get("title", "").split()),
            texts,
            urljoin(document.url or "", url) if url else "",
            date[:10],
        )
        yield record if any(texts[:2]) else replace(record, is_partial=True)


def _parse_xml_feed(document: Document, text: str) -> Iterator[SourceRecord]:
    def get_detail_text(detail: Any) -> str:
        return _get_text(detail.get("value", ""), "html" in detail.get("type", ""))

    # The header overrides the XML declaration. feedparser would open anything but a stream as a URL or a path.
    headers = {"content-type": "application/xml; charset=utf-8", "content-location": document.url or ""}
    feed = feedparser.parse(BytesIO(text.encode()), response_headers=headers, sanitize_html=False)
    if not feed.entries and not feed.get("version"):
        raise SourceError("Expected an RSS, Atom or JSON feed, but the file is not one.")
    for entry in feed.entries:
        title = " ".join(get_detail_text(entry.get("title_detail", {})).split())
        texts = list(map(get_detail_text, [*entry.get("content", []), entry.get("summary_detail", {})]))
        published_time = entry.get("published_parsed") or dict(entry).get("updated_parsed")
        date = published_time and time.strftime("%Y-%m-%d", published_time)
        yield _make_item(document, title, texts, entry.get("link", ""), date)
    if feed.bozo and not re.search(r"</(?:rss|(?:\w+:)?feed|rdf:RDF)\s*>", text):
        yield SourceRecord(error_message="The feed is truncated. Only the items before the cut were read.")


def parse_feed(document: Document) -> Iterator[SourceRecord]:
    """Yield each item with the text that the feed gives. Nothing is fetched.

    Raises:
        SourceError: The document is not a feed, or has no items.
    """
    text = document.read_text(is_markup=True).lstrip()
    with wrap_parser_errors("a feed"):
        records = list((_parse_json_feed if text.startswith("{") else _parse_xml_feed)(document, text))
    if not records:
        raise SourceError("The feed has no items.")
    yield from records
