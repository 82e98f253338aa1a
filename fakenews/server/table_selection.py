"""Open an uploaded table with the sheet, header row and columns that the user selected on the web page."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fakenews.errors import DataError
from fakenews.server.rendering import replace_surrogates
from fakenews.tables.columns import ArticleColumns, find_columns
from fakenews.tables.reader import get_file_format, open_table
from fakenews.tables.types import NO_HEADER, ReadOptions, Table
from fakenews.tables.workbook import open_sheets
from fakenews.text.articles import TITLE_NAMES

AUTOMATIC, NONE = "(automatic)", "(none)"
TABLE_FORMATS = ("csv", "tsv", "xlsx", "json", "jsonl", "parquet")
_GRID_FORMATS = ("csv", "tsv", "xlsx")


class TableSelection(NamedTuple):
    """The value of each picker: a name or row number, `AUTOMATIC` or, except for `sheet`, `NONE`."""

    sheet: str = AUTOMATIC
    header_row: str = AUTOMATIC
    title_column: str = AUTOMATIC
    text_column: str = AUTOMATIC


class TableInspection(NamedTuple):
    """The choices for the pickers, with notes on how the table would be read or the error that prevents that."""

    sheets: list[str]
    has_header_row: bool
    columns: list[str]
    notes: list[str]
    error: DataError | None


def _parse_header_row(value: str) -> int | None:
    if value in (AUTOMATIC, NONE):
        return None if value == AUTOMATIC else NO_HEADER
    if not (value.isdecimal() and len(value) < 5):
        message = f"Expected a header row from 1 to 9999, or {NONE}, received {value[:40]!r}."
        raise DataError(message, parameters=["header_row"])
    return int(value)


def _open_upload(upload: Path, selection: TableSelection) -> Table:
    """Open `upload` regardless of the selected columns, so that selecting one never moves the header."""
    if get_file_format(upload) not in TABLE_FORMATS:
        raise DataError(f"{upload.name} is not a table. Expected one of: .{', .'.join(TABLE_FORMATS)}.")
    sheet = None if selection.sheet == AUTOMATIC else selection.sheet
    return open_table(upload, ReadOptions(sheet=sheet, header_row=_parse_header_row(selection.header_row)), upload.name)


def _select_columns(table: Table, selection: TableSelection) -> tuple[Table, ReadOptions]:
    """Return the table and the options with which `ArticleColumns.detect` finds only the selected columns."""
    values = selection.title_column, selection.text_column
    if selection.title_column == selection.text_column != AUTOMATIC:
        message = "Expected different columns for the headline and the body."
        raise DataError(message, parameters=["title_column", "text_column"])
    keys = {replace_surrogates(key): key for key in table.columns}
    title_names, text_names = ([] if value in (AUTOMATIC, NONE) else [keys.get(value, value)] for value in values)
    if selection.text_column == NONE:  # The headline is then the whole text.
        title_names, text_names = [], title_names or list(TITLE_NAMES)
    if NONE in values:
        text_keys = find_columns(table, (), text_names, "text_column")
        hidden_keys = [key for key in find_columns(table, TITLE_NAMES) if key not in text_keys]
        table = replace(table, headings=table.headings | dict.fromkeys(hidden_keys, ""))
    return table, ReadOptions(text_column=text_names, title_column=title_names)


def open_selection(upload: Path, selection: TableSelection) -> tuple[Table, ReadOptions, dict[str, str]]:
    """Return the table in `upload`, the options that select its article columns, and its original headings.

    Raises:
        DataError: The file is unreadable, or `selection` does not fit it.
    """
    table = _open_upload(upload, selection)
    return *_select_columns(table, selection), table.headings


def inspect_upload(upload: Path, selection: TableSelection) -> TableInspection:
    """Return what the pickers offer for `upload` under `selection`. An unreadable file is reported in `error`."""
    file_format, sheets, columns = get_file_format(upload), [], []
    with suppress(DataError):  # `_open_upload` raises the same error.
        sheets = list(open_sheets(upload, upload.name)) if file_format == "xlsx" else []
    try:
        table = _open_upload(upload, selection)
        columns = list(map(replace_surrogates, table.columns))
        table, options = _select_columns(table, selection)
        notes, error = ArticleColumns.detect(table, options).get_notes(table), None
    except DataError as data_error:
        notes, error = [], data_error
    has_header_row = file_format in _GRID_FORMATS and (bool(columns) or selection.header_row != AUTOMATIC)
    return TableInspection(sheets, has_header_row, columns, notes, error)
