"""The input and output types of the document parsers, and the helpers that the parsers share."""

import gzip
import zlib
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from fakenews.errors import SourceError
from fakenews.sources.decoding import decode_text
from fakenews.sources.urls import HostPort, Link, find_urls, parse_url, remove_urls, strip_credentials
from fakenews.text.articles import MAX_CHARACTERS
from fakenews.text.markup import strip_markup

MAX_DOCUMENT_BYTES = 100_000_000  # after decompression
NOT_FETCHED_MESSAGE = "This is a link, and fetching is disabled."
NO_IMAGE_TEXT_MESSAGE = "No text was found in the image."
_MAX_HEADLINE_WORDS = 30


@dataclass(frozen=True, slots=True)
class SourceRecord:
    """An article, a link to one, or the error for a part of a source that could not be read.

    Attributes:
        file: The path or URL of the source.
        sent: A chat message's timestamp, as written.
        author: A chat message's sender.
        title: The headline. It is None for a format without one.
        text: The body. It is None for an error or an unresolved link.
        url: The article's URL.
        outlet: The article's outlet.
        date: The publication date.
        note: Describes text of the source that is in no record.
        error_message: Why there is no article.
        is_partial: `text` is only part of the article.
        link: The link to the full article, which replaces this record when links are fetched.
        message_links: The links within `text`, each of which adds records when links are fetched.
        extra_cells: Format-specific values, by column.
        origin: The caller's own value, which is copied to every record that this one leads to.
    """

    file: str | None = None
    sent: str | None = None
    author: str | None = None
    title: str | None = None
    text: str | None = None
    url: str | None = None
    outlet: str | None = None
    date: str | None = None
    note: str | None = None
    error_message: str | None = None
    is_partial: bool = False
    link: Link | None = None
    message_links: tuple[Link, ...] = ()
    extra_cells: dict[str, Any] | None = None
    origin: Any = None

    def add_note(self, note: str, *, is_partial: bool = False) -> SourceRecord:
        """Return a copy with `note` appended. `is_partial` means that the note describes unread text."""
        return replace(self, note=f"{self.note or ''} {note}".strip(), is_partial=self.is_partial or is_partial)


@dataclass(frozen=True, slots=True)
class Document:
    """A file, download, attachment or archive member to parse.

    Attributes:
        name: Its file name or URL, whose suffix may identify the format.
        content: Its bytes, its path, or the error from obtaining it.
        format: The name of its format, if that is known.
        content_type: The media type that an HTTP or MIME header declares.
        charset: The codec that the header declares.
        encoding: The codec that the user chose.
        url: The URL that it was downloaded from.
        is_user_supplied: The user named it, so a bare list of URLs in it may reach private hosts.
        allowed_private_host: The value for the `Link` of each URL in it.
        defaults: Supplies `file`, and the `sent`, `author` and `date` of the enclosing message, to its records.
        parent_formats: The formats of the documents that contain it, outermost first.
        open_sibling: Opens a file by its path relative to this one, for a chat attachment. None means absent.
    """

    name: str
    content: bytes | Path | SourceError
    format: str | None = None
    content_type: str = ""
    charset: str | None = None
    encoding: str | None = None
    url: str | None = None
    is_user_supplied: bool = False
    allowed_private_host: HostPort | None = None
    defaults: SourceRecord = field(default_factory=SourceRecord)
    parent_formats: tuple[str, ...] = ()
    open_sibling: Callable[[str], bytes | Path | SourceError | None] | None = None

    @contextmanager
    def open_stream(self) -> Iterator[IO[bytes]]:
        """Open the content, decompressing a .gz file. Raise `SourceError` if it cannot be read."""
        if isinstance(self.content, SourceError):
            raise self.content
        try:
            with BytesIO(self.content) if isinstance(self.content, bytes) else open_file(self.content) as stream:
                yield stream
        except GZIP_ERRORS as error:
            raise SourceError("The gzip file is damaged or truncated.") from error
        except OSError as error:
            raise SourceError(f"The file cannot be read: {error.strerror}.") from error

    def read_bytes(self) -> bytes:
        """Return the content. Raise `SourceError` if it cannot be read or exceeds `MAX_DOCUMENT_BYTES`."""
        with self.open_stream() as stream:
            content = stream.read(MAX_DOCUMENT_BYTES + 1)
        if len(content) > MAX_DOCUMENT_BYTES:
            raise make_size_error()
        return content

    def read_text(self, *, is_markup: bool = False) -> str:
        """Return the decoded content. With `is_markup`, an HTML or XML charset declaration applies."""
        return decode_text(self.read_bytes(), self.charset, is_markup=is_markup, encoding=self.encoding)


class CacheValidators(NamedTuple):
    """The ETag and Last-Modified headers of a response, for a conditional request."""

    etag: str | None = None
    last_modified: str | None = None


@dataclass
class FetchHistory:
    """What earlier runs fetched, and what this run adds. Only the thread that iterates over the rows uses it.

    Attributes:
        known_urls: Links that are not fetched again.
        known_validators: The validators of feeds and link lists, by URL, to request them conditionally.
        fetched_urls: The links that gave an article in this run, both as listed and after redirects.
        validators: The validators to store. Those of a feed with a failed download are omitted, so that it is retried.
        failed_urls: The links that gave an error or a fallback summary.
        skipped_count: The number of known links and unmodified feeds.
    """

    known_urls: Container[str] = frozenset()
    known_validators: Mapping[str, CacheValidators] = field(default_factory=dict)
    fetched_urls: set[str] = field(default_factory=set)
    validators: dict[str, CacheValidators] = field(default_factory=dict)
    failed_urls: set[str] = field(default_factory=set)
    skipped_count: int = 0


GZIP_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error)


def open_file(path: Path) -> IO[bytes]:
    """Open `path` for reading from its start, decompressing it if its suffix is .gz."""
    file = cast(IO[bytes], gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb"))  # noqa: SIM115
    if file.seekable():
        file.seek(0)  # on macOS, every open of a /dev/fd path shares one offset
    return file


def make_status_error(status: int) -> SourceError:
    """Return the error for the HTTP `status`."""
    from http.client import responses  # imports ssl

    return SourceError(f"The site responded with {status} {responses.get(status, 'Error')}.")


def make_size_error(max_bytes: int = MAX_DOCUMENT_BYTES) -> SourceError:
    """Return the error for content larger than `max_bytes`."""
    return SourceError(f"The content exceeds the limit of {max_bytes // 10**6:,} MB.")


def check_character_count(character_count: int) -> None:
    """Raise `SourceError` if `character_count` exceeds the limit for one article."""
    if character_count > MAX_CHARACTERS:
        raise SourceError(f"The document exceeds the limit of {MAX_CHARACTERS:,} characters.")


@contextmanager
def wrap_parser_errors(description: str) -> Iterator[None]:
    """Convert what a parser raises on a malformed file to a `SourceError`. `description` is such as "a PDF"."""
    try:
        yield
    except SourceError, ImportError:
        raise
    except Exception as error:
        raise SourceError(f"The file cannot be read as {description}. It may be damaged or encrypted.") from error


def make_link_record(link: Link, **fields: Any) -> SourceRecord:
    """Return the record that represents `link` until it is fetched, with any other `fields`."""
    return SourceRecord(url=strip_credentials(link.url), link=link, error_message=NOT_FETCHED_MESSAGE, **fields)


def attach_links(message: SourceRecord, hidden_urls: Sequence[str] = ()) -> SourceRecord:
    """Return `message` with untrusted links for the URLs in its text, and for `hidden_urls` from its markup.

    A message that is only one URL becomes a link record.
    """
    text = message.text or ""
    urls = [*find_urls(text), *(url for url in hidden_urls if url.startswith("http") and parse_url(url))]
    links = tuple(map(Link, dict.fromkeys(urls)))
    if len(links) == 1 and not message.title and not any(map(str.isalnum, remove_urls(text))):
        return make_link_record(links[0], sent=message.sent, author=message.author, extra_cells=message.extra_cells)
    return replace(message, message_links=links) if links else message


def count_words(text: str | None) -> int:
    """Return the number of whitespace-separated words in `text`."""
    return len((text or "").split())


def extract_paragraphs(html: str) -> list[str]:
    """Return the text of each block element in `html`, a fragment that holds nothing but the article."""
    lines = strip_markup(" ".join(html.split())).split("\n")
    return [" ".join(words) for words in map(str.split, lines) if words]


def split_title_and_body(paragraphs: list[str]) -> SourceRecord:
    """Return the article in `paragraphs`. The first is its title if it is short and is not a sentence."""
    first, *rest = paragraphs or [""]
    if rest and count_words(first) <= _MAX_HEADLINE_WORDS and not first.endswith("."):
        return SourceRecord(title=first, text="\n\n".join(rest))
    return SourceRecord(title="", text="\n\n".join(paragraphs))
