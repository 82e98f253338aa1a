"""Present documents, URLs and tables of links as tables of articles."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from fakenews.errors import DataError, SourceError
from fakenews.sources.archives import find_chat_files, open_sibling_file
from fakenews.sources.detection import FORMAT_TABLE, detect_format_by_name, identify_document
from fakenews.sources.reader import read_document, read_documents_in_processes
from fakenews.sources.types import Document, SourceRecord, make_link_record
from fakenews.sources.urls import Link, parse_url, strip_credentials
from fakenews.tables.columns import find_columns, format_cell, format_name_list
from fakenews.tables.types import ReadOptions, Row, Table, get_natural_sort_key, make_unique_name
from fakenews.text.articles import TITLE_NAMES, get_first_nonblank

_COLUMNS = ("file", "sent", "author", "title", "text", "url", "outlet", "date", "note")
_FETCHED_COLUMNS = ("title", "text", "outlet", "date", "note")
_CHEAP_FORMATS = {"txt", "links", "whatsapp", "telegram_json", "telegram_html"}  # not worth a worker process


def read_text(path: Path, name: str, options: ReadOptions) -> str:
    """Return the contents of the text file `path`. Raise `DataError`, naming `name`, if it cannot be read."""
    try:
        return Document(name, path, encoding=options.encoding).read_text()
    except SourceError as error:
        raise DataError(f"{name}: {error}") from error


def list_files(directory: Path) -> list[Path]:
    """List the files under `directory` in natural order, without hidden ones or the assets of saved pages."""

    def is_visible(path: Path) -> bool:
        stem = path.name.removesuffix("_files")
        is_asset = stem != path.name and any(path.with_name(stem + suffix).exists() for suffix in (".html", ".htm"))
        return not is_asset and not path.name.startswith((".", "~$"))

    paths = sorted(filter(is_visible, directory.iterdir()), key=get_natural_sort_key)
    nested = (list_files(path) if path.is_dir() and not path.is_symlink() else [path] for path in paths)
    return [path for path in chain.from_iterable(nested) if path.is_file()]


def open_document(path: Path, name: str, options: ReadOptions, *, is_user_supplied: bool = True) -> Document:
    """Return the file `path` as a document called `name`, with its format detected."""
    document = Document(
        name,
        path,
        options.format,
        encoding=options.encoding,
        is_user_supplied=is_user_supplied,
        defaults=SourceRecord(file=name),
        open_sibling=partial(open_sibling_file, path),
    )
    return identify_document(document)


def _resolve_links(records: Iterable[SourceRecord], options: ReadOptions) -> Iterator[SourceRecord]:
    """Yield `records`, with their links fetched if `options.fetch` is set."""
    for record in (remaining := iter(records)):
        if options.fetch and (record.link or record.message_links):
            from fakenews.sources.links import resolve_links  # imports requests

            yield from resolve_links(chain([record], remaining), options.fetch_history)
        else:
            yield record.add_note("The links in the text were not fetched.") if record.message_links else record


def _build_table(
    name: str, format_names: Iterable[str], iter_records: Callable[[], Iterable[SourceRecord]], options: ReadOptions
) -> Table:
    """Return a table of the records from `iter_records`, with the columns that `format_names` can fill."""
    names = {"file", "title", "text", *(column for name in format_names for column in FORMAT_TABLE[name].columns)}
    columns, extra_columns = [column for column in _COLUMNS if column in names], sorted(names.difference(_COLUMNS))

    def iter_rows() -> Iterator[Row]:
        for record in _resolve_links(iter_records(), options):
            cells = {column: getattr(record, column) for column in columns} | (record.extra_cells or {})
            cells = {column: cell for column, cell in cells.items() if cell is not None and column in names}
            yield Row(cells, record.error_message, is_partial=record.is_partial)

    return Table(name, columns + extra_columns, iter_rows, has_documents=True)


def read_documents(
    name: str, documents: Sequence[Document], options: ReadOptions, use_processes: bool = False
) -> Table:
    """Return the table `name` of the articles in `documents`. With `use_processes`, many are parsed in parallel."""
    format_names = {document.format for document in documents if document.format}
    is_worthwhile = not format_names <= _CHEAP_FORMATS and (len(documents) > 1 or "warc" in format_names)

    def iter_records() -> Iterator[SourceRecord]:
        if use_processes and is_worthwhile:
            return read_documents_in_processes(documents)
        return chain.from_iterable(map(read_document, documents))

    return _build_table(name, format_names, iter_records, options)


def read_directory(directory: Path, name: str, options: ReadOptions, use_processes: bool = False) -> Table:
    """Return the table `name` of the documents under `directory`. Their links are untrusted.

    Raises:
        DataError: The directory holds no documents.
    """
    paths = list_files(directory)
    documents = {
        path: open_document(path, str(path), options, is_user_supplied=False)
        for path in paths
        if detect_format_by_name(path.name)
    }
    documents = {path: item for path, item in documents.items() if not FORMAT_TABLE[str(item.format)].is_table}
    chat_files = find_chat_files(documents.values(), paths)
    if not documents:
        raise DataError(f"{name} holds no texts, pages or other documents. To score tables, name each file.")
    skipped_names = [
        str(path.relative_to(directory)) for path in paths if not (path in documents or path in chat_files)
    ]
    note = f"read {len(paths) - len(skipped_names):,} of {len(paths):,} files"
    if skipped_names:
        note += f", and skipped those that are not documents: {format_name_list(skipped_names)}"
    standalone_documents = [document for path, document in documents.items() if path not in chat_files]
    return replace(read_documents(name, standalone_documents, options, use_processes), notes=[note])


def read_urls(urls: Sequence[str], options: ReadOptions) -> Table:
    """Return the table of the articles at `urls`, which the user supplied."""
    records = [make_link_record(Link(url, is_user_supplied=True), file=strip_credentials(url)) for url in urls]
    return _build_table(format_name_list(record.file for record in records), ["links"], lambda: records, options)


def add_linked_articles(table: Table, url_column: str, options: ReadOptions) -> Table:
    """Return `table` with the articles that `url_column` links to. A feed's row is repeated for each item.

    In a table with headlines the links are untrusted, and a row whose link fails keeps its headline as its article.
    """
    title_columns = find_columns(table, TITLE_NAMES)
    clashing = {key for name in _FETCHED_COLUMNS for key in find_columns(table, [name])}
    keys = {key: make_unique_name(f"input_{key}", table.columns) if key in clashing else key for key in table.columns}

    def make_record(row: Row) -> SourceRecord:
        url = parse_url(format_cell(row.cells.get(url_column)))
        title = format_cell(get_first_nonblank(row.cells, title_columns)).strip()
        if row.error_message or not (url or title):
            return SourceRecord(error_message=row.error_message or f"Expected a URL in {url_column!r}.", origin=row)
        if title or not url:
            return SourceRecord(title=title, link=Link(url) if url else None, origin=row)
        return make_link_record(Link(url, is_user_supplied=not title_columns), origin=row)

    def iter_rows() -> Iterator[Row]:
        for record in _resolve_links(map(make_record, table.iter_rows()), options):
            row: Row = record.origin
            cells = {keys[key]: cell for key, cell in row.cells.items()}
            cells |= {column: getattr(record, column) for column in _FETCHED_COLUMNS}
            cell_formats = {keys[key]: cell_format for key, cell_format in row.cell_formats.items()}
            yield Row(cells, record.error_message, cell_formats, row.number, record.is_partial)

    return replace(
        table,
        columns=[*keys.values(), *_FETCHED_COLUMNS],
        iter_rows=iter_rows,
        headings={key: heading for key, heading in table.headings.items() if key not in clashing},
        types={keys[key]: column_type for key, column_type in table.types.items()},
        notes=[*table.notes, f"read the links in {url_column!r}"],
        has_documents=True,
    )
