"""The one read path: turn any document, and the documents inside it, into records."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from fakenews.concurrency import batch_by_size, open_process_pool
from fakenews.errors import MissingExtraError, SourceError
from fakenews.sources.detection import FORMAT_TABLE, identify_document, load_reader
from fakenews.sources.link_lists import MAX_MESSAGE_WORDS
from fakenews.sources.types import NO_IMAGE_TEXT_MESSAGE, Document, SourceRecord, count_words, wrap_parser_errors
from fakenews.sources.urls import Link, get_outlet, parse_url

if TYPE_CHECKING:
    from fakenews.sources.downloader import Download

MAX_NESTING_DEPTH = 6
_BATCH_DOCUMENTS, _BATCH_BYTES = 16, 500_000
_MAX_SERIAL_BATCHES = 4  # these finish before a worker process could start
_MAX_PROCESSES = 16  # more would only wait for scoring
_INHERITED_FIELDS = ("file", "sent", "author", "date", "extra_cells")


def _inherit_fields(record: SourceRecord, defaults: SourceRecord) -> SourceRecord:
    values = {name: value for name in _INHERITED_FIELDS if (value := getattr(defaults, name))}
    return replace(record, **{name: value for name, value in values.items() if not getattr(record, name)})


def _parse_document(document: Document) -> Iterator[SourceRecord | Document]:
    if isinstance(document.content, SourceError):
        raise document.content
    if len(document.parent_formats) >= MAX_NESTING_DEPTH:
        raise SourceError(f"The file is nested more than {MAX_NESTING_DEPTH - 1} levels deep. Save it separately.")
    if not document.format:
        raise SourceError("The format is not supported. Save it as PDF, DOCX, HTML, plain text, PNG or JPEG.")
    if FORMAT_TABLE[document.format].is_table:
        raise SourceError("Expected a document, received a table. Save the table as a file, and score that file.")
    with wrap_parser_errors("a document"):
        parts = iter(load_reader(document.format)(document))
        if (first_part := next(parts, None)) is None:
            raise SourceError("The file holds no articles or messages.")
        yield from chain([first_part], parts)


def _iter_parts(document: Document) -> Iterator[SourceRecord | Document]:
    """Yield the records of `document` and the documents directly inside it. An error becomes the last record."""

    def complete_record(record: SourceRecord) -> SourceRecord:
        if url := record.url or (document.url if document.format != "feed" else None):  # an item has its own URL
            record = replace(record, url=url, outlet=record.outlet or get_outlet(url))
        return _inherit_fields(record, document.defaults)

    try:
        for part in _parse_document(document):
            if isinstance(part, SourceRecord):
                yield complete_record(part)
            else:
                parent_formats = (*document.parent_formats, str(document.format))
                defaults = _inherit_fields(part.defaults, document.defaults)
                yield identify_document(replace(part, defaults=defaults, parent_formats=parent_formats))
    except (SourceError, MissingExtraError) as error:
        message = str(error)
        if document.parent_formats and not document.url:
            message = f"{PurePath(document.name).name or 'An attachment'} was not read. {message}"
        yield complete_record(SourceRecord(error_message=message))


def _merge_covering_note(message: SourceRecord, attached: list[SourceRecord]) -> list[SourceRecord]:
    """Return the records of an e-mail. A message that only introduces an attachment becomes a note on it."""
    from fakenews.sources.mail import add_covering_note, is_covering_note

    longest = max(attached, key=lambda record: count_words(record.text), default=None)
    if message.link or message.is_partial or not longest or not is_covering_note(message.text, longest.text):
        return [message, *attached]
    annotated = add_covering_note(longest, f"{message.title or ''} {message.text or ''}".strip())
    annotated = replace(annotated, message_links=annotated.message_links + message.message_links)
    return [annotated if record is longest else record for record in attached]


def read_document(document: Document) -> Iterator[SourceRecord]:
    """Yield at least one record for `document`, whose format is identified. Errors are records; nothing is fetched."""
    records = chain.from_iterable(
        read_document(part) if isinstance(part, Document) else [part] for part in _iter_parts(document)
    )
    yield from _merge_covering_note(next(records), list(records)) if document.format == "eml" else records


def _flatten_containers(parts: Iterable[SourceRecord | Document]) -> Iterator[SourceRecord | Document]:
    """Replace each container in `parts` with its contents, and load the other documents so that they can be pickled."""
    for part in parts:
        if isinstance(part, SourceRecord):
            yield part
        elif part.format and FORMAT_TABLE[part.format].is_container:
            yield from _flatten_containers(_iter_parts(part))
        else:
            try:
                content: bytes | SourceError = part.read_bytes() if part.format else b""
            except SourceError as error:
                content = error
            is_error = isinstance(part.content, SourceError)
            yield replace(part, content=part.content if is_error else content, open_sibling=None)


def _read_batch(parts: list[SourceRecord | Document]) -> list[SourceRecord]:
    return [record for part in parts for record in (read_document(part) if isinstance(part, Document) else [part])]


def read_documents_in_processes(documents: Iterable[Document]) -> Iterator[SourceRecord]:
    """Yield the records of `documents` in order, parsing them in worker processes if there are many."""

    def get_size(part: SourceRecord | Document) -> int:
        return len(part.content) if isinstance(part, Document) and isinstance(part.content, bytes) else 0

    batches = batch_by_size(_flatten_containers(documents), _BATCH_DOCUMENTS, _BATCH_BYTES, get_size)
    first_batches = list(islice(batches, _MAX_SERIAL_BATCHES + 1))
    process_count = min(os.process_cpu_count() or 1, _MAX_PROCESSES)
    if process_count == 1 or len(first_batches) <= _MAX_SERIAL_BATCHES:
        yield from chain.from_iterable(map(_read_batch, chain(first_batches, batches)))
        return
    with open_process_pool(process_count) as pool:
        yield from chain.from_iterable(
            pool.map(_read_batch, chain(first_batches, batches), buffersize=8 * process_count)
        )


def make_downloaded_document(download: Download) -> Document:
    """Return the identified document in `download`."""
    document = identify_document(
        Document(
            download.url,
            download.content,
            content_type=download.content_type or "text/html",
            charset=download.charset,
            url=download.url,
            allowed_private_host=download.allowed_private_host,
        )
    )
    # Tables are not downloaded, and a JSON Feed may have its version after the prefix that detection reads.
    return replace(document, format="feed") if document.format == "json" else document


def _select_article(records: Iterable[SourceRecord]) -> SourceRecord:
    """Return the only article among `records`. If other records are errors, it is marked as partial.

    Raises:
        SourceError: There is no article, there are several, or the only one merely introduces an unread attachment.
    """
    articles: list[SourceRecord] = []
    error_messages: list[str] = []
    for record in records:
        if record.error_message and not record.link:
            error_messages.append(record.error_message)
            continue
        articles.append(record)
        if len(articles) > 1:
            raise SourceError("Expected one article, but the source has several. Use `fakenews triage` for it.")
    if articles:  # a photograph beside the article leaves no text unread
        error_messages = [message for message in error_messages if not message.endswith(NO_IMAGE_TEXT_MESSAGE)]
    if error_messages and (not articles or count_words(articles[0].text) < MAX_MESSAGE_WORDS):
        raise SourceError(error_messages[0])
    return articles[0].add_note(" ".join(error_messages[:5]), is_partial=True) if error_messages else articles[0]


def read_article(source: str | Path, *, trusted: bool) -> dict[str, Any]:
    """Read one article. No process is started, and no link within the article is followed.

    Args:
        source: A URL, or the path of a document.
        trusted: The local user supplied `source`. Otherwise a URL may not reach a private host, and only a `Path`,
            never a string, is opened as a file.

    Returns:
        `title` and `text`; `url`, `outlet`, `date` and `note` if known; and `is_partial` if some text was not read.

    Raises:
        SourceError: The source cannot be read, or does not hold exactly one article.
    """
    if isinstance(source, str) and (url := parse_url(source)):
        from fakenews.sources.downloader import fetch_url  # imports requests

        document = make_downloaded_document(fetch_url(Link(url, is_user_supplied=trusted)))
        if document.format == "feed":
            raise SourceError("Expected an article, received a feed. Use the URL of one of its items.")
    elif isinstance(source, Path) or trusted:
        document = identify_document(Document(str(source), Path(source)))
    else:
        raise SourceError("Expected a valid URL that starts with http:// or https://.")
    article = _select_article(read_document(document))
    if article.text is None:
        raise SourceError("Expected an article, but the file holds only a link. Check the link itself.")
    details = {name: getattr(article, name) for name in ("url", "outlet", "date", "note", "is_partial")}
    return {
        "title": article.title or "",
        "text": article.text,
        **{key: value for key, value in details.items() if value},
    }
