"""The table and row types that every format is read into, and their limits."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

from fakenews.concurrency import batch_by_size
from fakenews.errors import DataError
from fakenews.sources.types import FetchHistory

MAX_COLUMNS = 2000
MAX_RECORD_CHARACTERS = 32_000_000
NO_HEADER = 0  # the `header_row` of a table whose first row is data
_MAX_BATCH_CHARACTERS = 8_000_000


def make_record_size_error(name: str, max_characters: int = MAX_RECORD_CHARACTERS) -> DataError:
    """Return the error for a line, row or document of the file `name` that exceeds `max_characters`."""
    return DataError(f"{name} has a record that exceeds the limit of {max_characters:,} characters.")


class CellFormat(NamedTuple):
    """The number format and hyperlink of a workbook cell."""

    number_format: str | None = None
    link: str | None = None


class Row(NamedTuple):
    """One row of a table.

    Attributes:
        cells: The values by column key. A column may be absent.
        error_message: Why the row cannot be scored, if it cannot. It names no row number and no command-line option.
        cell_formats: The formats of workbook cells, by column key.
        number: The row number that a spreadsheet shows for the source file, or the line number.
        is_partial: The text is only part of its article, such as a feed's teaser.
    """

    cells: dict[str, Any]
    error_message: str | None = None
    cell_formats: Mapping[str, CellFormat] = {}
    number: int | None = None
    is_partial: bool = False


@dataclass(frozen=True)
class Table:
    """A file's columns, and its rows as a stream.

    Attributes:
        name: The file's name in messages.
        columns: The unique keys of a row's cells. A blank heading has the key `column_3`, a repeated one `note_2`.
        iter_rows: Starts a new pass over the rows.
        headings: The original heading of each column whose key differs from it.
        types: The Arrow type, or its alias, of each column that the file declares as something other than text.
        notes: Messages for the user on how the file was read and what was skipped.
        from_spreadsheet: The file is a workbook, or text in an encoding that Excel writes.
        has_documents: The rows were extracted from documents, so the columns are not the user's.
        header_row: The header's row number or `NO_HEADER` for CSV, TSV and XLSX; None for other formats.
        formatters: Converts the structured cells of a column to text, for every output format but JSON.
    """

    name: str
    columns: list[str]
    iter_rows: Callable[[], Iterator[Row]]
    headings: dict[str, str] = field(default_factory=dict)
    types: dict[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    from_spreadsheet: bool = False
    has_documents: bool = False
    header_row: int | None = None
    formatters: Mapping[str, Callable[[Any], str | None]] = field(default_factory=dict)

    @property
    def header(self) -> list[str]:
        """The original headings, in order."""
        return [self.headings.get(column, column) for column in self.columns]


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. An empty or None value is detected.

    Attributes:
        text_column: Names for the body's column. Each file uses the first that it has.
        title_column: The same for the headline.
        label_column: The same for the label.
        format: The file format, instead of the one that the suffix implies.
        encoding: The text encoding.
        sheet: The title of a workbook's sheet.
        fetch: Follow links. Those that the user supplied may be private, so never set this for an upload.
        header_row: The header's row number in CSV, TSV or XLSX, counted from 1, or `NO_HEADER`.
        fetch_history: What earlier runs downloaded, so that unchanged URLs are not read again.
    """

    text_column: Sequence[str] = ()
    title_column: Sequence[str] = ()
    label_column: Sequence[str] = ()
    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    fetch: bool = False
    header_row: int | None = None
    fetch_history: FetchHistory | None = None


def _estimate_size(values: Iterable[Any]) -> int:
    size = 0
    for value in values:
        if isinstance(value, (str, bytes)):
            size += len(value)
        elif isinstance(value, (dict, list)):
            size += 8 * len(value) + _estimate_size(value.values() if isinstance(value, dict) else value)
    return size


def batch_rows(rows: Iterable[Row], max_count: int) -> Iterator[list[Row]]:
    """Yield lists of `max_count` rows, or of fewer if the rows are long."""
    return batch_by_size(rows, max_count, _MAX_BATCH_CHARACTERS, lambda row: _estimate_size(row.cells.values()))


def make_unique_name(name: str, existing_names: Iterable[str]) -> str:
    """Return `name`, with a numeric suffix if it is among `existing_names`."""
    used_names = set(existing_names)
    candidates = chain([name], (f"{name}_{suffix}" for suffix in count(2)))
    return next(candidate for candidate in candidates if candidate not in used_names)


def get_natural_sort_key(path: Path) -> list[str]:
    """Return a sort key for `path` under which 2.txt precedes 10.txt."""
    return [re.sub(r"\d+", lambda number: number[0].zfill(20), part.casefold()) for part in path.parts]
