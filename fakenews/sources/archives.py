"""List the documents in a directory, a ZIP file or a web archive (WARC)."""

import posixpath
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

from w3lib.encoding import http_content_type_encoding

from fakenews.errors import SourceError, require_extra
from fakenews.sources.detection import (
    CHAT_FORMATS,
    PREFIX_BYTES,
    detect_format,
    identify_document,
    load_reader,
)
from fakenews.sources.types import (
    MAX_DOCUMENT_BYTES,
    Document,
    SourceRecord,
    make_size_error,
    make_status_error,
    wrap_parser_errors,
)

MAX_ZIP_BYTES = 2_000_000_000  # after decompression
_TRUNCATED_MESSAGE = "The archive is truncated. Only the records before the cut were read."
# What Telegram saves beside an export: thumbnails, icons and profile pictures, besides the attachments themselves.
_TELEGRAM_DIRECTORIES = {"css", "js", "images", "photos", "stickers", "video_files", "profile_pictures", "lists"}


def open_sibling_file(path: Path, name: str) -> Path | None:
    """Return the file `name` relative to the file `path`, or None if it is absent or outside that directory."""
    with suppress(OSError, ValueError):
        directory = path.parent.resolve()
        if (sibling := (directory / name).resolve()).is_relative_to(directory) and sibling.is_file():
            return sibling
    return None


def find_chat_files(documents: Iterable[Document], paths: Sequence[PurePath]) -> set[PurePath]:
    """Return those of `paths` that belong to a chat among `documents`, and so are not read as documents themselves."""
    attachments: set[PurePath] = set()
    asset_directories: set[PurePath] = set()
    for document in documents:
        if document.format not in CHAT_FORMATS:
            continue
        directory = PurePath(document.name).parent

        with suppress(SourceError):  # reported when the chat is read
            parts = load_reader(document.format)(replace(document, open_sibling=None))
            attachments.update(directory / part.name for part in parts if isinstance(part, Document))
        if document.format != "whatsapp":
            asset_directories.update(directory / name for name in _TELEGRAM_DIRECTORIES)
    return {path for path in paths if path in attachments or path.parent in asset_directories}


def parse_zip(document: Document) -> Iterator[Document]:
    """Yield each file in a ZIP file, except hidden files and the attachments that a chat in it yields.

    Raises:
        SourceError: The file is malformed, is inside another ZIP file, or exceeds a limit.
    """
    if "zip" in document.parent_formats:
        raise SourceError("A ZIP file inside another is not read. Extract it first.")
    with ExitStack() as stack:
        stream = stack.enter_context(document.open_stream())
        with wrap_parser_errors("a ZIP file"):
            archive = stack.enter_context(zipfile.ZipFile(stream))
        members = {
            member.filename: member
            for member in archive.infolist()
            if not member.is_dir()
            and not any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(member.filename).parts)
        }
        if sum(member.file_size for member in members.values()) > MAX_ZIP_BYTES:
            raise make_size_error(MAX_ZIP_BYTES)

        def read_member(directory: str, name: str) -> bytes | SourceError | None:
            if not (member := members.get(posixpath.normpath(posixpath.join(directory, name)))):
                return None
            try:
                with wrap_parser_errors("a ZIP file"):
                    return archive.read(member) if member.file_size <= MAX_DOCUMENT_BYTES else make_size_error()
            except SourceError as error:
                return error

        def open_member(name: str) -> Document:
            open_sibling = partial(read_member, posixpath.dirname(name))
            return identify_document(Document(name, read_member("", name) or b"", open_sibling=open_sibling))

        chats = map(open_member, (name for name in members if name.lower().endswith((".txt", ".json", ".html"))))
        chat_files = find_chat_files(chats, list(map(PurePath, members)))
        yield from (open_member(name) for name in members if PurePath(name) not in chat_files)


class _TruncationAwareStream:
    """Returns all the data before a gzip stream's truncation, then raises. warcio treats EOFError as the end."""

    def __init__(self, stream: Any) -> None:
        self._stream, self.tell = stream, stream.tell

    def read(self, size: int = -1) -> Any:
        try:
            return self._stream.read1(size)
        except EOFError as error:
            raise SourceError(_TRUNCATED_MESSAGE) from error


def _read_warc_record(record: Any) -> Document | None:
    """Return the document in `record`, or None for an image, a script, a redirect or the crawler's metadata."""
    url = record.rec_headers.get_header("WARC-Target-URI", "").strip("<>")
    if record.rec_type not in ("response", "resource", "conversion") or not url.startswith("http"):
        return None
    headers, stream = record.http_headers, record.content_stream()
    status = int(headers.get_statuscode()) if headers else 200
    content_type = (headers.get_header("Content-Type") if headers else record.content_type) or "text/html"
    prefix = stream.read(PREFIX_BYTES)
    is_extract = record.rec_type == "conversion"  # other plain text is robots.txt or similar
    format_name = "txt" if is_extract else detect_format(url, prefix, content_type)
    if 300 <= status < 400 or not (is_extract or format_name in ("html", "pdf", "docx")):
        return None
    content = make_status_error(status) if status >= 400 else prefix + stream.read(MAX_DOCUMENT_BYTES)
    return Document(url, content, format_name, charset=http_content_type_encoding(content_type), url=url)


def parse_warc(document: Document) -> Iterator[SourceRecord | Document]:
    """Yield the pages, PDFs and Word documents in a WARC file, as a stream.

    Raises:
        SourceError: The rest of the file is malformed or truncated.
    """
    with require_extra("sources"):
        from warcio.archiveiterator import ArchiveIterator

    with document.open_stream() as stream, wrap_parser_errors("a web archive"):
        for record in (records := ArchiveIterator(_TruncationAwareStream(stream))):
            member = _read_warc_record(record)
            records.read_to_end()
            if record.raw_stream.limit:
                raise SourceError(_TRUNCATED_MESSAGE)
            if member:
                yield member
