"""Read CSV and TSV with the csv module, detecting the delimiter."""

import csv
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from fakenews.errors import DataError
from fakenews.tables.grid import GridRow, build_grid_table, count_filled_cells, count_sample_rows, find_header
from fakenews.tables.streams import (
    describe_invalid_bytes,
    detect_file_encoding,
    escape_invalid_bytes,
    get_encoding_notes,
    iter_bounded_lines,
    open_text,
)
from fakenews.tables.types import MAX_RECORD_CHARACTERS, NO_HEADER, ReadOptions, Table

_DELIMITERS = ",;\t|"
_MAX_FREE_RETRY_LINES = 100  # of one invalid record; the rest count toward the limit that keeps parsing linear
_QUOTING_ERROR = (
    "The row has invalid quoting. Enclose the whole cell in quotation marks, and double each quotation mark inside it."
)
_FRAGMENT_ERROR = "The row seems to continue the row above it, which has invalid quoting."
csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))


def _parse_records(
    lines: Iterator[str], name: str, delimiter: str, is_padded: bool
) -> Iterator[tuple[list[str], bool]]:
    """Yield each record's cells, and whether its quoting is valid.

    An invalid record yields only its first line, with the quotation marks as text. Parsing resumes at its second line,
    so that an unclosed quotation mark does not consume the rows after it.
    """
    record_lines: list[str] = []
    retry_lines: deque[str] = deque()
    retried_characters = 0

    def iter_lines() -> Iterator[str]:
        while line := retry_lines.popleft() if retry_lines else next(lines, ""):
            record_lines.append(line)
            yield line

    while True:
        try:
            for cells in csv.reader(iter_lines(), delimiter=delimiter, skipinitialspace=is_padded, strict=True):
                yield cells, True
                record_lines.clear()
            return
        except csv.Error:
            retried_characters += sum(map(len, record_lines[_MAX_FREE_RETRY_LINES:]))
            if retried_characters > 2 * MAX_RECORD_CHARACTERS:
                raise DataError(f"{name} has too many unclosed quotation marks. Save it again as CSV.") from None
            yield record_lines[0].rstrip("\r\n").split(delimiter), False
            retry_lines.extendleft(reversed(record_lines[1:]))
            record_lines.clear()


def _check_records(records: Iterator[tuple[list[str], bool]], delimiter: str, width: int) -> Iterator[GridRow]:
    """Yield each record as a row of at most `width` cells, with an error if it is malformed. No text is dropped."""
    follows_invalid_record = False
    for cells, is_valid in records:
        if error_message := describe_invalid_bytes("".join(cells), "The row"):
            cells = list(map(escape_invalid_bytes, cells))
        # TSV need not quote at all, so there a complete line may start a cell with a literal quotation mark.
        if not is_valid and not (delimiter == "\t" and len(cells) == width > 1):
            error_message, follows_invalid_record = _QUOTING_ERROR, True
        elif len(cells) == width:
            follows_invalid_record = False
        elif follows_invalid_record and width > 1:
            error_message = _FRAGMENT_ERROR
        if len(cells) > width and (cell_count := count_filled_cells(cells)) > width:
            cells[width - 1 :] = [delimiter.join(cells[width - 1 : cell_count])]
            if width > 1 and not error_message:  # with one column, the delimiters can only be text
                error_message = (
                    f"The row has {cell_count} cells, but the table has {width} columns. "
                    "Enclose its text in quotation marks."
                )
        yield GridRow(cells, error_message)


def read_delimited(path: Path, name: str, options: ReadOptions) -> Table:
    """Read the CSV or TSV file at `path`, with the delimiter that gives the likeliest header.

    Raises:
        DataError: The file, called `name` in the message, is empty, exceeds a limit, or contradicts `options`.
    """
    encoding = detect_file_encoding(path, options)

    def iter_records(delimiter: str, is_padded: bool = False) -> Iterator[tuple[list[str], bool]]:
        with open_text(path, name, encoding) as file:
            yield from _parse_records(iter_bounded_lines(file, name), name, delimiter, is_padded)

    # The delimiter that the suffix implies wins a tie, which a table with one column always is.
    delimiters = sorted(_DELIMITERS, key=lambda delimiter: (delimiter == "\t") != (".tsv" in name.lower()))
    samples = {
        delimiter: [cells for cells, _ in islice(iter_records(delimiter), count_sample_rows(options))]
        for delimiter in delimiters
    }
    headers = {delimiter: header for delimiter in delimiters if (header := find_header(samples[delimiter], options))}
    if not headers:
        raise DataError(f"{name} is empty.")
    delimiter = max(headers, key=lambda delimiter: (headers[delimiter].evidence, headers[delimiter].rank))
    header_row, sample = headers[delimiter].row_number, samples[delimiter]
    headings = [] if header_row == NO_HEADER or header_row > len(sample) else sample[header_row - 1]
    width = len(headings) or max(map(len, sample))
    is_padded = len(headings) > 1 and all(cell.startswith(" ") for cell in headings[1:])
    return build_grid_table(
        name,
        lambda: _check_records(iter_records(delimiter, is_padded), delimiter, width),
        header_row,
        get_encoding_notes(encoding),
        from_spreadsheet=encoding not in ("utf-8", "ascii"),
        min_width=width,
    )
