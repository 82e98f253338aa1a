"""Write a table as CSV, TSV, JSON, JSON Lines, XLSX or Parquet, to a file or to standard output."""

import codecs
import gzip
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

from fakenews.errors import DataError
from fakenews.filesystem import escape_unsafe_characters, format_json, write_atomically
from fakenews.tables.columns import encode_utf8, format_cell
from fakenews.tables.reader import get_file_format
from fakenews.tables.types import Row, Table

_OUTPUT_FORMATS = ("csv", "tsv", "json", "jsonl", "xlsx", "parquet")
_DELIMITERS = {"csv": ",", "tsv": "\t"}
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?(?:\d[\d.,]{0,40}(?:[eE][+-]?\d{1,4})?%?|\.\d{1,40})?")


def _write_delimited(table: Table, file: IO[bytes], delimiter: str, escape_formulas: bool) -> None:
    # csv.writer takes six times as long and leaves a semicolon unquoted. PyArrow quotes every verdict, which `cut` and
    # `awk` would then miss.
    def quote_cell(value: Any) -> str:
        text = format_cell(value)
        if escape_formulas and text.startswith(_FORMULA_PREFIXES) and not _NUMBER.fullmatch(text):
            text = f"'{text}"
        # Where the semicolon is the locale's list separator, a spreadsheet would start a new cell at an unquoted one.
        needs_quotes = '"' in text or "," in text or "\n" in text or ";" in text or "\t" in text or "\r" in text
        return '"' + text.replace('"', '""') + '"' if needs_quotes else text

    # Without a byte-order mark, Excel assumes a legacy encoding. Programs that read a pipe expect no mark.
    if table.from_spreadsheet and file.seekable() and file.tell() == 0:
        file.write(codecs.BOM_UTF8)
    is_terminal = file.isatty()
    for values in chain([table.header], (map(row.cells.get, table.columns) for row in table.iter_rows())):
        line = delimiter.join(map(quote_cell, values)) + "\n"
        file.write(encode_utf8(escape_unsafe_characters(line) if is_terminal else line))


def _iter_json_records(table: Table) -> Iterator[bytes]:
    for row in table.iter_rows():
        yield format_json({column: row.cells[column] for column in table.columns if column in row.cells}).encode()


def _apply_formatters(table: Table) -> Table:
    """Return `table` with the structured cells that have a formatter converted to text."""

    def format_row(row: Row) -> Row:
        texts = {key: formatter(row.cells.get(key)) for key, formatter in table.formatters.items()}
        return row._replace(cells=row.cells | texts)

    return replace(table, iter_rows=lambda: map(format_row, table.iter_rows())) if table.formatters else table


def _write_rows(table: Table, file: IO[bytes], output_format: str, escape_formulas: bool) -> None:
    match output_format:
        case "json":
            file.write(b"[")
            records = enumerate(_iter_json_records(table))
            file.writelines((b",\n" if index else b"\n") + record for index, record in records)
            file.write(b"\n]\n")
        case "jsonl":
            file.writelines(record + b"\n" for record in _iter_json_records(table))
        case "xlsx":
            from fakenews.tables.workbook_writer import write_workbook

            write_workbook(_apply_formatters(table), file)
        case "parquet":
            from fakenews.tables.parquet import write_parquet

            write_parquet(_apply_formatters(table), file)
        case _:
            _write_delimited(_apply_formatters(table), file, _DELIMITERS[output_format], escape_formulas)


def get_output_format(path: Path) -> str:
    """Return the output format that the suffix of `path` implies.

    Raises:
        DataError: `path` is a directory or a wildcard, or its format cannot be written.
    """
    output_format = get_file_format(path)
    if output_format is None or output_format not in _OUTPUT_FORMATS or path.is_dir() or "*" in path.name:
        raise DataError(f"Cannot write {path}. Expected a file name that ends in .{', .'.join(_OUTPUT_FORMATS)}.")
    return output_format


def get_first_row_number(path: Path) -> int:
    """Return the number of the first data row in the output at `path`: 2 below a header row, and otherwise 1."""
    return 2 if get_output_format(path) in (*_DELIMITERS, "xlsx") else 1


def write_table(table: Table, path: Path, escape_formulas: bool = True) -> None:
    """Write `table` atomically, replacing any file at `path`.

    Args:
        table: The rows to write.
        path: The output, whose suffix selects the format. A final `.gz` compresses it.
        escape_formulas: In CSV and TSV, put an apostrophe before text that a spreadsheet would run as a formula.

    Raises:
        DataError: The format is unknown, or the table does not fit in a workbook.
    """
    output_format = get_output_format(path)
    open_file: Any = partial(gzip.open, compresslevel=1) if path.suffix.lower() == ".gz" else open
    with write_atomically(path) as temp_path, open_file(temp_path, "wb") as file:
        _write_rows(table, file, output_format, escape_formulas)


def print_table(table: Table, output_format: str, escape_formulas: bool = True) -> None:
    """Write `table` to standard output as `write_table` would. In a terminal, control codes are escaped."""
    _write_rows(table, sys.stdout.buffer, output_format, escape_formulas)
    sys.stdout.buffer.flush()
