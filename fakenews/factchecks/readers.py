"""Detect the format of a fact-check source's file, and read its records."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from fakenews.errors import DataError, SourceError
from fakenews.factchecks.parsers import (
    COLUMN_NAMES,
    ParsedRecords,
    make_fact_check,
    parse_json_document,
    parse_page,
    parse_table,
)
from fakenews.factchecks.types import FactCheck
from fakenews.sources.decoding import decode_text
from fakenews.sources.detection import detect_format
from fakenews.sources.downloader import MAX_CONCURRENT_REQUESTS, Download, HostRateLimiter, fetch_url
from fakenews.sources.feeds import parse_feed
from fakenews.sources.types import MAX_DOCUMENT_BYTES, Document, SourceRecord
from fakenews.sources.urls import Link
from fakenews.tables.json_stream import JsonStream
from fakenews.tables.reader import open_table
from fakenews.tables.review_queue import is_queue_file, read_queue_fact_checks
from fakenews.tables.streams import detect_file_encoding, open_bytes, open_text
from fakenews.tables.types import ReadOptions, Row, Table

_TABLE_FORMATS = ("csv", "tsv", "xlsx", "parquet", "json", "jsonl")
_PREFIX_SIZE = 2**16
_MAX_JSON_VALUE_CHARACTERS = 2_000_000  # a larger array or object is streamed
# These distinguish ClaimReview objects and Google API responses from a table in JSON.
_STRUCTURED_JSON = re.compile(
    r'"(?:dataFeedElement|claimReview|reviewRating|ClaimReview)"'
    r'|\A\s*\{\s*(?:"error"\s*:\s*\{|"claims"\s*:\s*\[\s*]|}\s*\Z)'
)

FeedItems = dict[str, list[dict[str, Any]]]  # the fields of each item's records, by the item's URL


class SourceFile(NamedTuple):
    """A source's local file, its `name` in messages, and the `download` that it came from, if any."""

    path: Path
    name: str
    download: Download | None = None

    @property
    def url(self) -> str:
        """The URL after redirects, or an empty string for a local file."""
        return self.download.url if self.download else ""

    @property
    def charset(self) -> str | None:
        """The charset of the HTTP response."""
        return self.download.charset if self.download else None

    def read_bytes(self) -> bytes:
        """Return the whole content, or raise `DataError` if it exceeds `MAX_DOCUMENT_BYTES`."""
        with open_bytes(self.path) as file:
            if len(content := file.read(MAX_DOCUMENT_BYTES + 1)) > MAX_DOCUMENT_BYTES:
                raise DataError(
                    f"{self.name} exceeds the size limit of {MAX_DOCUMENT_BYTES:,} bytes for a page or feed."
                )
        return content


def detect_source_format(source: SourceFile) -> str:
    """Return `queue`, `feed`, `html` or a table format, or raise `DataError` if `source` has none of those."""
    if is_queue_file(source.path):
        return "queue"
    with open_bytes(source.path) as file:
        prefix = file.read(_PREFIX_SIZE)
    name = source.url.partition("?")[0] or source.name
    file_format = detect_format(name, prefix, source.download.content_type if source.download else "")
    if file_format not in ("feed", "json", "jsonl", "csv", "tsv") and re.match(rb'\W{0,4}?\s*\[?\s*\{\s*["}]', prefix):
        return "jsonl" if re.match(rb"\{.*}\s*\n\{", prefix) else "json"  # saved or served under another type
    if file_format not in (*_TABLE_FORMATS, "feed", "html"):
        raise DataError(
            f"The format of {source.name} is not supported. Expected a web page, a feed, a review queue, or one of: "
            f"{', '.join(_TABLE_FORMATS)}."
        )
    return file_format


def read_records(source: SourceFile, file_format: str, is_allowed: Callable[[FactCheck], bool]) -> ParsedRecords:
    """Stream the records of `source`, which is not a feed. `is_allowed` filters those of a Data Commons feed.

    Raises:
        DataError: `source` is malformed or truncated.
    """
    if file_format == "queue":
        yield from parse_table(read_queue_fact_checks(source.path))
    elif file_format == "html":
        yield from parse_page(decode_text(source.read_bytes(), source.charset, is_markup=True), source.url)
    elif file_format in ("json", "jsonl"):
        yield from _read_json(source, file_format, is_allowed)
    else:
        yield from parse_table(_open_complete_table(source, _make_read_options(file_format)))


def _make_read_options(file_format: str) -> ReadOptions:
    """Return options whose column names let the table readers find the header."""
    return ReadOptions(text_column=COLUMN_NAMES["claim"], title_column=COLUMN_NAMES["title"], format=file_format)


def _open_complete_table(source: SourceFile, options: ReadOptions) -> Table:
    """Open `source` as a table whose rows end with a `DataError` if its last record is cut off."""
    table = open_table(source.path, options, source.name)

    def iter_rows() -> Iterator[Row]:
        row = None
        for row in table.iter_rows():
            yield row
        if row and row.error_message and options.format in ("csv", "tsv", "jsonl"):
            with open_bytes(source.path) as file:
                if not deque(file, maxlen=1)[0].endswith(b"\n"):
                    raise DataError(f"{source.name} is truncated: it ends in the middle of a record.")

    return replace(table, iter_rows=iter_rows)


def _read_json(source: SourceFile, file_format: str, is_allowed: Callable[[FactCheck], bool]) -> ParsedRecords:
    options = _make_read_options(file_format)
    encoding = detect_file_encoding(source.path, options)
    with open_text(source.path, source.name, encoding) as file:
        is_structured = _STRUCTURED_JSON.search(file.read(_PREFIX_SIZE))
    if is_structured and file_format == "json":
        with open_text(source.path, source.name, encoding) as file:
            for value in JsonStream(file, source.name, _MAX_JSON_VALUE_CHARACTERS):
                yield from parse_json_document(value, source.name, is_allowed)
        return
    table = _open_complete_table(source, options)
    if not is_structured:
        yield from parse_table(table)
        return
    for row in table.iter_rows():
        yield from [None] if row.error_message else parse_json_document(row.cells, source.name, is_allowed)


def _fetch_claim_reviews(source: SourceFile, limiter: HostRateLimiter, item: SourceRecord) -> list[FactCheck] | None:
    """Return the ClaimReview records of the page that `item` links to, or None if it cannot be fetched."""
    if not item.url:
        return []
    link = Link(item.url, allowed_private_host=source.download.allowed_private_host if source.download else None)
    try:
        page = fetch_url(link, rate_limiter=limiter)
        page_html = decode_text(page.content, page.charset, is_markup=True)
    except SourceError:
        return None
    return list(filter(None, parse_page(page_html, page.url)))


class FeedResult(NamedTuple):
    """A feed's current and earlier `items`, and how many were unusable or had a page that could not be fetched."""

    items: FeedItems
    skipped_count: int
    unfetched_count: int


def read_feed(
    source: SourceFile, previous_items: FeedItems, fetch: bool, on_progress: Callable[[int, int], None]
) -> FeedResult:
    """Merge the items of the RSS or Atom feed `source` into `previous_items`.

    With `fetch`, an item's records are the ClaimReview objects of its page. Without any, its record is its headline.

    Raises:
        DataError: The feed is malformed or truncated.
    """
    entries = list(parse_feed(Document(source.name, source.read_bytes(), url=source.url, charset=source.charset)))
    if message := next((entry.error_message for entry in entries if entry.error_message), None):
        raise DataError(f"{source.name} was not imported: {message}")
    items, skipped_count, unfetched_count = dict(previous_items), 0, 0
    with ThreadPoolExecutor(MAX_CONCURRENT_REQUESTS) as pool, closing(HostRateLimiter()) as limiter:
        pages: Iterable[list[FactCheck] | None] = [None] * len(entries)
        if fetch:
            pages = pool.map(partial(_fetch_claim_reviews, source, limiter), entries)
        for index, (entry, reviews) in enumerate(zip(entries, pages, strict=True)):
            on_progress(index + 1, len(entries))
            key = entry.url or entry.title or ""
            unfetched_count += fetch and reviews is None
            if reviews is None and any(record["claim"] for record in items.get(key, ())):
                continue  # an earlier import read the page
            fallbacks = {"title": entry.title, "url": entry.url, "date": entry.date}
            headline = make_fact_check("", **fallbacks)
            records = reviews or ([headline] if headline else [])
            skipped_count += not records
            if records:
                items[key] = [
                    {name: value or fallbacks.get(name) or None for name, value in asdict(record).items()}
                    for record in records
                ]
    return FeedResult(items, skipped_count, unfetched_count)
