"""Open a table file as a stream of bytes or text."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import IO, TextIO

from fakenews.errors import DataError
from fakenews.sources.decoding import detect_encoding
from fakenews.sources.types import GZIP_ERRORS, open_file
from fakenews.tables.types import MAX_RECORD_CHARACTERS, ReadOptions, make_record_size_error

_BLOCK_BYTES = 2**16
_MAX_SCANNED_BLOCKS = 1000
_SAMPLE_BLOCKS = 3


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open `path`, decompressing a .gz file. Raise `DataError` if that is damaged."""
    try:
        with open_file(path) as file:
            yield file
    except GZIP_ERRORS as error:
        raise DataError(f"{path.name} is a damaged or truncated gzip file: {error}") from error


def detect_file_encoding(path: Path, options: ReadOptions) -> str:
    """Return `options.encoding`, or else the encoding of the first non-ASCII blocks of `path`."""
    if options.encoding:
        return codecs.lookup(options.encoding).name
    with open_bytes(path) as file:
        blocks = islice(iter(lambda: file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES), b""), _MAX_SCANNED_BLOCKS)
        sample = b"".join(islice((block for block in blocks if not block.isascii() or b"\0" in block), _SAMPLE_BLOCKS))
    return detect_encoding(sample)


def get_encoding_notes(encoding: str) -> list[str]:
    """Return a note for the user if `encoding` is a legacy one, which detection cannot prove."""
    return [] if encoding.startswith("utf") else [f"read as {encoding} text; if accents are wrong, save it as UTF-8"]


@contextmanager
def open_text(path: Path, name: str, encoding: str, strict: bool = False) -> Iterator[TextIO]:
    """Open `path` as text, with its line endings unchanged.

    Args:
        path: The file, which may be gzipped.
        name: Its name in messages.
        encoding: Its codec.
        strict: Refuse an invalid byte. Otherwise it becomes a lone surrogate, for `describe_invalid_bytes`.

    Raises:
        DataError: The file cannot be decoded.
    """
    errors = "strict" if strict else "surrogateescape"
    try:
        with open_bytes(path) as stream, TextIOWrapper(stream, encoding, errors, newline="") as file:
            yield file
    except UnicodeError as error:
        message = f"{name} cannot be read as {encoding} text. Save it as UTF-8, or specify its encoding."
        raise DataError(message, parameters=["encoding"]) from error


def describe_invalid_bytes(text: str, subject: str) -> str | None:
    """Return an error message about `subject`, such as "The row", if `text` has bytes that were not decoded."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return f"{subject} has bytes that are invalid in the file's encoding. Save the file as UTF-8."
    return None


def escape_invalid_bytes(text: str) -> str:
    r"""Return `text` with each undecoded byte written as an escape, such as \xe9."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def iter_bounded_lines(file: TextIO, name: str) -> Iterator[str]:
    """Yield the lines of `file`. Raise `DataError`, naming `name`, before an overlong one exhausts memory."""
    for line in iter(partial(file.readline, MAX_RECORD_CHARACTERS), ""):
        if len(line) == MAX_RECORD_CHARACTERS:
            raise make_record_size_error(name)
        yield line
