"""The table of input formats, and format detection by name, media type and content."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath
from pkgutil import resolve_name
from typing import Any, NamedTuple

from fakenews.errors import SourceError
from fakenews.sources.chats import is_whatsapp_export
from fakenews.sources.decoding import detect_encoding
from fakenews.sources.link_lists import has_links
from fakenews.sources.types import Document

PREFIX_BYTES = 8192  # the length of content that detection needs
_ARTICLE = ("url", "outlet", "date")
_LINKED = (*_ARTICLE, "note")
_CHAT = ("sent", "author", *_LINKED)


class Format(NamedTuple):
    """An input format.

    Attributes:
        reader: The function that reads it, as `module:name` under `fakenews`, imported on first use. A table's takes
            `(path, name, options)` and returns a `Table`. A document's takes a `Document`, and yields `SourceRecord`
            objects and the `Document` objects that it contains.
        suffixes: Its file name suffixes, separated by spaces.
        media_types: Its media types, separated by spaces.
        magic: A pattern for its first bytes. A match overrides a document's suffix and media type.
        signature: Tests the start of its decoded text, if the format is unknown or among `base_formats`.
        base_formats: The formats of which it is a special case.
        columns: The columns that its records can fill, besides `file`, `title` and `text`.
        is_container: Parsing it is cheap and yields documents, which other processes can then parse.
    """

    reader: str
    suffixes: str = ""
    media_types: str = ""
    magic: bytes | None = None
    signature: Callable[[str], object] | None = None
    base_formats: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    is_container: bool = False

    @property
    def is_table(self) -> bool:
        """Whether its rows have the user's own columns."""
        return self.reader.startswith("tables.")


# Patterns are tried in this order.
FORMAT_TABLE = {
    "csv": Format("tables.delimited:read_delimited", "csv", "text/csv"),
    "tsv": Format("tables.delimited:read_delimited", "tsv tab"),
    "docx": Format("sources.word:parse_docx", "docx", magic=rb"PK\x03\x04.*word/(?:document|_rels)", columns=_ARTICLE),
    "xlsx": Format("tables.workbook:read_workbook", "xlsx xlsm", magic=rb"PK\x03\x04.*(?:xl/|\[Content_Types])"),
    "zip": Format("sources.archives:parse_zip", "zip", magic=rb"PK\x03\x04", columns=_CHAT, is_container=True),
    "parquet": Format("tables.parquet:read_parquet", "parquet pq", magic=rb"PAR1\x15"),
    "queue": Format("tables.review_queue:read_queue", "sqlite sqlite3", magic=rb"SQLite format 3\0"),
    "pdf": Format("sources.pdf:parse_pdf", "pdf", "application/pdf", rb"%PDF-", columns=_LINKED),
    "image": Format(
        "sources.images:parse_image",
        "png jpg jpeg webp",
        "image/png image/jpeg image/webp",
        rb"\x89PNG|\xff\xd8\xff|RIFF....WEBP",
    ),
    "warc": Format("sources.archives:parse_warc", "warc wet", magic=rb"WARC/\d", columns=_LINKED, is_container=True),
    "eml": Format("sources.mail:parse_mail", "eml", "message/rfc822 message/global", columns=_LINKED),
    "feed": Format(
        "sources.feeds:parse_feed",
        "rss atom xml rdf",
        "application/rss+xml application/atom+xml application/rdf+xml application/feed+json",
        signature=re.compile(
            r"\s*+(?:(?:<!--.*?-->\s*+|<[?!](?!--)[^>]*+>\s*+)*+<(?:rss|(?:\w+:)?feed|rdf:RDF)\b"
            r'|\{.*"version"\s*:\s*"https?:[\\/]+jsonfeed\.org)',
            re.DOTALL,
        ).match,
        base_formats=("txt", "html", "json"),
        columns=_LINKED,
    ),
    "telegram_json": Format(
        "sources.chats:parse_telegram_json",
        signature=re.compile(
            r'\s*\{.*(?:"about"\s*:\s*"Here is the data you requested'
            r'|"messages"\s*:\s*\[\s*\{[^{}]*"type"\s*:\s*"(?:message|service)")',
            re.DOTALL,
        ).match,
        base_formats=("json",),
        columns=(*_CHAT, "id", "from", "forwarded_from"),
        is_container=True,
    ),
    "telegram_html": Format(
        "sources.chats:parse_telegram_html",
        signature=re.compile(r".{0,500}<title>Exported Data</title>", re.DOTALL).match,
        base_formats=("html",),
        columns=_CHAT,
        is_container=True,
    ),
    "whatsapp": Format(
        "sources.chats:parse_whatsapp",
        signature=is_whatsapp_export,
        base_formats=("txt",),
        columns=_CHAT,
        is_container=True,
    ),
    "json": Format(
        "tables.json_reader:read_json",
        "json",
        "application/json",
        signature=re.compile(r'\s*+(?:\[\s*+)?\{\s*"|\s*+\[\s*+(?:"[^"]*+(?:"\s*,|"\s*]\s*$|$)|]\s*$)').match,
    ),
    "jsonl": Format("tables.json_reader:read_json_lines", "jsonl ndjson"),
    "html": Format(
        "sources.documents:parse_html",
        "html htm xhtml",
        "text/html application/xhtml+xml",
        signature=re.compile(r"\s*+(?:<\?xml[^>]*>\s*)?<(?:!doctype\s+html|html|head|body|!--)", re.IGNORECASE).match,
        columns=_ARTICLE,
    ),
    "links": Format(
        "sources.link_lists:parse_link_list", signature=has_links, base_formats=("txt", "md"), columns=_LINKED
    ),
    "md": Format("sources.documents:parse_markdown", "md markdown", "text/markdown", columns=_ARTICLE),
    "txt": Format("sources.documents:parse_text", "txt text", "text/plain"),
}
_BY_SUFFIX = {suffix: name for name, entry in FORMAT_TABLE.items() for suffix in entry.suffixes.split()}
_BY_MEDIA_TYPE = {media_type: name for name, entry in FORMAT_TABLE.items() for media_type in entry.media_types.split()}
CHAT_FORMATS = ("whatsapp", "telegram_json", "telegram_html")
ARTICLE_SUFFIXES = [  # of the files that usually hold one article
    f".{suffix}" for suffix, name in _BY_SUFFIX.items() if name in ("docx", "pdf", "image", "eml", "html", "md", "txt")
]


def detect_format_by_name(name: str) -> str | None:
    """Return the format that the suffix of the file name or URL `name` implies, ignoring a final .gz."""
    path = re.split(r"[?#]", name)[0] if "://" in name else name
    return _BY_SUFFIX.get(PurePath(path.lower().removesuffix(".gz")).suffix[1:])


def detect_binary_format(prefix: bytes) -> str | None:
    """Return the format whose magic number `prefix` starts with, if any."""
    matches = (name for name, entry in FORMAT_TABLE.items() if entry.magic and re.match(entry.magic, prefix, re.DOTALL))
    return next(matches, None)


def decode_prefix(prefix: bytes) -> str:
    """Decode the first bytes of a file, which may end within a character."""
    encoding = detect_encoding(prefix) if b"\0" in prefix else "utf-8"  # signatures need only ASCII and UTF-8
    return prefix.decode(encoding, "ignore").removeprefix("\ufeff")


def detect_format(name: str, prefix: bytes, content_type: str = "", declared_format: str | None = None) -> str | None:
    """Return the name of a file's format, or None if it is unknown.

    Args:
        name: Its file name or URL.
        prefix: Its first `PREFIX_BYTES` bytes.
        content_type: Its Content-Type header. Servers label many formats as plain text, so that yields to `name`.
        declared_format: Replaces what `name` and `content_type` imply.
    """
    by_media_type = _BY_MEDIA_TYPE.get(content_type.partition(";")[0].strip().lower())
    format_name = declared_format or (by_media_type != "txt" and by_media_type) or detect_format_by_name(name)
    format_name = format_name or by_media_type
    if binary_format := detect_binary_format(prefix):
        is_same_container = {format_name, binary_format} <= {"docx", "xlsx", "zip"}
        return format_name if is_same_container else binary_format
    candidates = {
        candidate: entry.signature
        for candidate, entry in FORMAT_TABLE.items()
        if entry.signature and (format_name in entry.base_formats or (not format_name and candidate != "links"))
    }
    text = decode_prefix(prefix[:PREFIX_BYTES]) if candidates else ""
    return next((candidate for candidate, signature in candidates.items() if signature(text)), format_name)


def identify_document(document: Document) -> Document:
    """Return `document` with its format detected. The format that it already has replaces the one of its suffix."""
    prefix = b""
    with suppress(SourceError), document.open_stream() as stream:  # reported when the document is parsed
        prefix = stream.read(PREFIX_BYTES)
    return replace(document, format=detect_format(document.name, prefix, document.content_type, document.format))


def load_reader(format_name: str) -> Callable[..., Any]:
    """Import and return the reader of the format `format_name`."""
    reader: Callable[..., Any] = resolve_name(f"fakenews.{FORMAT_TABLE[format_name].reader}")
    return reader
