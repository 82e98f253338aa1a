"""Resolve the links among records concurrently, keeping the records in order."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from fakenews.errors import SourceError
from fakenews.sources.downloader import HostRateLimiter, fetch_url
from fakenews.sources.reader import make_downloaded_document, read_document
from fakenews.sources.types import CacheValidators, FetchHistory, SourceRecord, count_words, make_link_record
from fakenews.sources.urls import Link, get_outlet, strip_credentials

KNOWN_LINK_MESSAGE = "The link was fetched in an earlier run."
_MAX_PENDING_RECORDS = 128  # enough that the links to one host do not delay those to others
_SIGNAL_CHECK_INTERVAL_SECONDS = 0.5
_MIN_SUMMARY_WORDS = 25  # for a feed's summary to replace an article that cannot be fetched


class _FetchResult(NamedTuple):
    records: list[SourceRecord]
    is_listing: bool = False  # the response is a feed or a list of links
    validators: CacheValidators | None = None
    is_download_error: bool = False


def _fetch_records(
    link: Link, validators: CacheValidators | None, rate_limiter: HostRateLimiter, allow_listing: bool
) -> _FetchResult:
    try:
        download = fetch_url(link, validators=validators, rate_limiter=rate_limiter)
    except SourceError as error:
        return _FetchResult([SourceRecord(error_message=str(error))], is_download_error=True)
    if not download.is_modified:
        return _FetchResult([], True, download.validators)
    document = make_downloaded_document(download)
    records = [replace(record, message_links=()) for record in read_document(document)]
    is_listing = document.format == "feed" or any(record.link for record in records)
    if is_listing and not allow_listing:
        message = "The link leads to another feed or list, which is not followed. Use its URL as a source."
        return _FetchResult([SourceRecord(error_message=message)])
    if is_listing and len(records) == 1 and records[0].error_message and not records[0].link:
        is_listing = False  # an unreadable feed is a failed link
    return _FetchResult(records, is_listing, download.validators)


def _apply_failure(record: SourceRecord, url: str, error_message: str) -> SourceRecord:
    """Return `record`, whose link failed, as a partial article if it has enough text of its own, or as an error."""
    record = replace(record, url=url, outlet=get_outlet(url), link=None)
    if count_words(record.text) >= _MIN_SUMMARY_WORDS:
        return record.add_note(f"{error_message} Only the feed's summary was read.", is_partial=True)
    if record.title and record.text is None and not record.error_message:
        return record.add_note(f"{error_message} Only the headline was read.", is_partial=True)
    return replace(record, error_message=error_message)


def _merge_records(record: SourceRecord, fetched: SourceRecord, url: str, is_listing: bool) -> SourceRecord:
    """Return `fetched` with the context of `record`, which linked to it. A feed's date overrides a page's."""
    merged = replace(
        fetched,
        file=url if is_listing else record.file,
        sent=record.sent or fetched.sent,
        author=record.author or fetched.author,
        extra_cells=record.extra_cells,
        origin=record.origin,
    )
    if is_listing:
        return merged
    merged = replace(merged, title=fetched.title or record.title, date=record.date or fetched.date)
    is_title_lost = record.error_message and record.title and record.title != merged.title
    return merged.add_note(f"Listed as: {record.title}") if is_title_lost else merged


def _apply_result(record: SourceRecord, url: str, result: _FetchResult, history: FetchHistory) -> list[SourceRecord]:
    """Return the records that replace `record`, whose link to `url` gave `result`, and update `history`."""
    if result.is_listing:
        history.skipped_count += not result.records
        if result.validators:
            history.validators[url] = result.validators
    elif all(fetched.error_message for fetched in result.records):
        history.failed_urls.add(url)
        if result.is_download_error:
            history.validators.pop(record.file or "", None)
        return [_apply_failure(record, url, str(result.records[0].error_message))]
    else:
        history.fetched_urls.update([url, *filter(None, (fetched.url for fetched in result.records))])
    return [_merge_records(record, fetched, url, result.is_listing) for fetched in result.records]


def _split_messages(records: Iterable[SourceRecord]) -> Iterator[SourceRecord]:
    """Yield `records`, each followed by a record for each link in its text."""
    for record in records:
        yield replace(record, message_links=()) if record.message_links else record
        for link in record.message_links:
            yield make_link_record(
                link, file=record.file, sent=record.sent, author=record.author, extra_cells=record.extra_cells
            )


def _resolve_level(
    records: Iterable[SourceRecord],
    executor: ThreadPoolExecutor,
    rate_limiter: HostRateLimiter,
    history: FetchHistory,
    allow_listing: bool,
) -> Iterator[SourceRecord]:
    pending: deque[tuple[SourceRecord, str, Future[_FetchResult] | None]] = deque()

    @lru_cache(4 * _MAX_PENDING_RECORDS)  # a repeated link is fetched once
    def submit_link(link: Link) -> Future[_FetchResult]:
        validators = history.known_validators.get(strip_credentials(link.url)) if allow_listing else None
        return executor.submit(_fetch_records, link, validators, rate_limiter, allow_listing)

    def pop_records() -> list[SourceRecord]:
        record, url, future = pending.popleft()
        # A signal that another thread receives does not wake an untimed wait, which would delay Ctrl-C.
        while future and not future.done():
            wait([future], _SIGNAL_CHECK_INTERVAL_SECONDS)
        return _apply_result(record, url, future.result(), history) if future else [record]

    for record in records:
        if not record.link:
            pending.append((record, "", None))
        elif (url := strip_credentials(record.link.url)) not in history.known_urls:
            pending.append((record, url, submit_link(record.link)))
        else:
            history.skipped_count += 1
            if record.sent:  # each time that a link is sent in a chat counts
                pending.append((replace(record, link=None, error_message=KNOWN_LINK_MESSAGE), "", None))
        if len(pending) > _MAX_PENDING_RECORDS:
            yield from pop_records()
    while pending:
        yield from pop_records()


def resolve_links(records: Iterable[SourceRecord], history: FetchHistory | None = None) -> Iterator[SourceRecord]:
    """Yield `records` with their links fetched. The links in a fetched feed or list are fetched too, but no others.

    Args:
        records: The records, of which some have `link` or `message_links`.
        history: Names the links to skip and the feeds to request conditionally, and receives this run's results.
    """
    history, rate_limiter = history or FetchHistory(), HostRateLimiter()
    executor = ThreadPoolExecutor(2 * _MAX_PENDING_RECORDS)
    try:
        records = _resolve_level(_split_messages(records), executor, rate_limiter, history, allow_listing=True)
        yield from _resolve_level(records, executor, rate_limiter, history, allow_listing=False)
    finally:
        rate_limiter.close()
        executor.shutdown(wait=False, cancel_futures=True)
