"""Open any supported file, directory, URL or standard input as a table."""

import glob
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

from fakenews.errors import DataError
from fakenews.sources.detection import (
    FORMAT_TABLE,
    PREFIX_BYTES,
    decode_prefix,
    detect_format,
    detect_format_by_name,
    load_reader,
)
from fakenews.sources.link_lists import has_links, is_url_list
from fakenews.sources.urls import parse_url
from fakenews.tables.columns import SAMPLE_ROWS, URL_NAMES, find_columns, format_cell, format_name_list
from fakenews.tables.documents import (
    add_linked_articles,
    open_document,
    read_directory,
    read_documents,
    read_urls,
)
from fakenews.tables.streams import open_bytes
from fakenews.tables.types import ReadOptions, Row, Table, get_natural_sort_key
from fakenews.text.articles import TEXT_NAMES, TITLE_NAMES, find_matching_keys, is_prose

FORMATS = tuple(name for name, entry in FORMAT_TABLE.items() if entry.suffixes)  # those that the user can name
DOCUMENT_FORMATS = tuple(name for name in FORMATS if not FORMAT_TABLE[name].is_table)


def get_file_format(path: Path) -> str | None:
    """Return the format that the suffix of `path` implies, or None."""
    return detect_format_by_name(path.name)


def parse_url_argument(source: str) -> str | None:
    """Return the URL that the argument `source` is, or None if it is not one or its first component exists on disk."""
    return None if os.path.lexists(source.partition("/")[0]) else parse_url(source)


def expand_paths(names: Iterable[str | Path]) -> list[str]:
    """Return `names` with ~ and wildcards expanded, which Windows shells leave to the program."""
    paths = []
    for name in map(str, names):
        pattern = os.path.expanduser(name).replace("[", "[[]")  # noqa: PTH111
        matches = [] if name == "-" or os.path.lexists(name) else glob.glob(pattern)  # noqa: PTH207
        paths += sorted(matches, key=lambda match: get_natural_sort_key(Path(match))) or [name]
    return paths


def _read_prefix(path: Path) -> bytes:
    try:
        with open_bytes(path) as file:
            return file.read(PREFIX_BYTES)
    except DataError, OSError:  # reported when the file is read
        return b""


def _detect_file_format(path: Path, name: str, options: ReadOptions, default_format: str | None = None) -> str:
    """Return the format in which to read `path`. Raise `DataError` if it is unknown, or contradicts a table suffix."""
    prefix, declared_format = _read_prefix(path), options.format or detect_format_by_name(name) or get_file_format(path)
    format_name = detect_format(name, prefix, declared_format=declared_format)
    if not (format_name := format_name or (default_format and detect_format(name, prefix, "", default_format))):
        raise DataError(
            f"The format of {name} is unknown. Expected one of: {', '.join(FORMATS)}.", parameters=["format"]
        )
    if declared_format and FORMAT_TABLE[declared_format].is_table and format_name != declared_format:
        if not FORMAT_TABLE[format_name].magic:
            return options.format or format_name
        if format_name != "queue":
            raise DataError(
                f"Expected {name} to be in {declared_format} format, but its content is in {format_name} format. "
                "Correct its extension, or export the table again."
            )
    if format_name in ("txt", "links"):  # Excel saves TSV with the suffix .txt
        headings = decode_prefix(prefix).partition("\n")[0].split("\t")
        if len(headings) > 1 and find_matching_keys(headings, TITLE_NAMES + TEXT_NAMES):
            return "tsv"
    return format_name


def _open_format(path: Path, name: str, options: ReadOptions, format_name: str, use_processes: bool = False) -> Table:
    options = replace(options, format=format_name)
    if not FORMAT_TABLE[format_name].is_table:
        return read_documents(name, [open_document(path, name, options)], options, use_processes)
    table: Table = load_reader(format_name)(path, name, options)
    return table


def open_table(path: Path, options: ReadOptions, name: str | None = None) -> Table:
    """Open a table, a document or a directory of documents. No process is started.

    Args:
        path: The file or directory.
        options: How to read it.
        name: Its name in messages, if that is not `path`.

    Raises:
        DataError: It does not exist, its format is unknown, or it is a malformed table.
    """
    name = name or str(path)
    if not path.exists():
        raise DataError(f"There is no file or directory {name}.")
    if path.is_dir():
        return read_directory(path, name, options)
    return _open_format(path, name, options, _detect_file_format(path, name, options))


def _is_headerless_link_list(prefix: bytes, allow_titles: bool) -> bool:
    """Return whether a presumed CSV file is a bare list of URLs or, with `allow_titles`, any list of links."""
    text = decode_prefix(prefix)
    cells = re.split(r"[,;|\t\r\n]", text)
    has_header = bool(find_matching_keys(cells, TITLE_NAMES + TEXT_NAMES + URL_NAMES))
    return is_url_list(text) or (allow_titles and not has_header and has_links(text))


def _open_articles(path: Path, name: str, options: ReadOptions, default_format: str | None = None) -> Table:
    """Open the file `path` like `open_table`, but read a table that has links and no bodies through its links."""
    format_name = _detect_file_format(path, name, options, default_format)
    has_selection = bool(options.text_column or options.title_column)
    if format_name in ("csv", "tsv") and not has_selection:
        is_guessed = bool(default_format and not options.format)
        format_name = "links" if _is_headerless_link_list(_read_prefix(path), is_guessed) else format_name
    table = _open_format(path, name, options, format_name, use_processes=True)
    url_columns = find_columns(table, URL_NAMES)
    if table.has_documents or has_selection or not url_columns or find_columns(table, TEXT_NAMES):
        return table
    title_columns = find_columns(table, TITLE_NAMES)
    if title_columns and not options.fetch:
        return table
    rows = list(islice(table.iter_rows(), SAMPLE_ROWS))
    has_prose = any(is_prose(cell) for row in rows for key, cell in row.cells.items() if key not in title_columns)
    has_urls = any(parse_url(format_cell(row.cells.get(url_columns[0]))) for row in rows)
    return add_linked_articles(table, url_columns[0], options) if has_urls and not has_prose else table


@contextmanager
def _spool_stream(source: str) -> Iterator[Path]:
    """Copy standard input or a named pipe to a temporary file, and yield a path that opens it."""
    # A file without a name leaves nothing behind, even if the process is killed. Windows cannot reopen one.
    is_windows = os.name == "nt"
    with tempfile.NamedTemporaryFile(delete_on_close=False) if is_windows else tempfile.TemporaryFile() as file:
        with sys.stdin.buffer if source == "-" else Path(source).open("rb") as stream:
            shutil.copyfileobj(stream, file)
        file.flush()
        yield Path(file.name if is_windows else f"/dev/fd/{file.fileno()}")


def _track_passes(table: Table, stack: ExitStack) -> Table:
    """Return `table` with each pass closed by `stack`, since an unfinished one holds files, threads and processes."""

    def iter_rows() -> Generator[Row]:
        yield from table.iter_rows()

    return replace(table, iter_rows=lambda: stack.enter_context(closing(iter_rows())))


@contextmanager
def open_source(source: str, options: ReadOptions, piped_format: str) -> Iterator[Table]:
    """Open one source of a command. Many documents are parsed in worker processes.

    Args:
        source: A path, or "-" for standard input. A stream is spooled to disk, since a table is read twice.
        options: How to read it.
        piped_format: The format of a stream whose content does not identify one.

    Raises:
        DataError: As for `open_table`.
    """
    path = Path(source)
    with ExitStack() as stack:
        if source == "-" or path.is_fifo():
            name = "standard input" if source == "-" else source
            table = _open_articles(stack.enter_context(_spool_stream(source)), name, options, piped_format)
        elif path.is_dir():
            table = read_directory(path, source, options, use_processes=True)
        else:
            table = _open_articles(path, source, options) if path.exists() else open_table(path, options)
        yield _track_passes(table, stack)


@contextmanager
def open_sources(sources: Iterable[str], options: ReadOptions) -> Iterator[list[Table]]:
    """Open the `sources` of a command. Adjacent URLs form one table, as do adjacent documents, to be read together."""

    def classify_source(source: str) -> str:
        if parse_url_argument(source):
            return "url"
        format_name = Path(source).is_file() and (options.format or get_file_format(Path(source)))
        return "document" if format_name in DOCUMENT_FORMATS and format_name != "txt" else "other"  # .txt may be TSV

    with ExitStack() as stack:
        tables = []
        for source_class, group in groupby(sources, classify_source):
            names = list(group)
            if source_class == "url":
                tables.append(_track_passes(read_urls(list(filter(None, map(parse_url, names))), options), stack))
            elif source_class == "document":
                documents = [open_document(Path(name), name, options) for name in names]
                table = read_documents(format_name_list(names), documents, options, use_processes=True)
                tables.append(_track_passes(table, stack))
            else:
                tables += [stack.enter_context(open_source(name, options, "csv")) for name in names]
        yield tables
