"""Write Excel workbooks."""

import math
import tempfile
from contextlib import closing
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import IO, Any

import xlsxwriter

from fakenews.errors import DataError
from fakenews.tables.columns import encode_utf8, format_cell
from fakenews.tables.types import CellFormat, Table

_TIME_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
_LINK_SCHEMES = ("http://", "https://", "ftp://", "mailto:")
_DEFAULT_FORMAT = CellFormat()


def _write_value(sheet: Any, position: tuple[int, int], value: Any, style: Any) -> Any:
    """Write a cell, as text if a workbook has no type for `value`. The result is truthy if it does not fit."""
    if (isinstance(value, float) and math.isfinite(value)) or (isinstance(value, int) and abs(value) < 10**15):
        return sheet.write(*position, value, style)
    if type(value) in _TIME_FORMATS and getattr(value, "tzinfo", None) is None and getattr(value, "year", 1900) >= 1900:
        return sheet.write_datetime(*position, value, style)
    text = encode_utf8(format_cell(value)).decode()
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would treat it as its own rich-text markup
        return sheet.write_rich_string(*position, text[0], text[1], text[2:])
    return text and sheet.write_string(*position, text, style)


def write_workbook(table: Table, file: IO[bytes]) -> None:
    """Write `table` to `file`, with the number formats and hyperlinks of cells that came from a workbook.

    Raises:
        DataError: There are too many rows, or a cell is too long.
    """
    with tempfile.TemporaryDirectory() as temp_directory:
        workbook = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": temp_directory, "use_zip64": True})
        sheet = workbook.add_worksheet("scores")
        get_style = cache(lambda number_format: number_format and workbook.add_format({"num_format": number_format}))

        def write_cell(position: tuple[int, int], value: Any, cell_format: CellFormat) -> None:
            style = get_style(cell_format.number_format or _TIME_FORMATS.get(type(value)))
            if cell_format.link and cell_format.link.startswith(_LINK_SCHEMES):
                sheet.write_url(*position, cell_format.link)
                style = style or workbook.get_default_url_format()
            if _write_value(sheet, position, value, style):
                raise DataError(
                    f"Row {position[0] + 1:,} does not fit in a workbook, which holds 1,048,576 rows and "
                    "32,767 characters per cell. Write .csv, .jsonl or .parquet instead."
                )

        with closing(sheet.row_data_fh):  # also after an error, since Windows cannot delete an open file
            for column_index, heading in enumerate(table.header):
                write_cell((0, column_index), heading, _DEFAULT_FORMAT)
            for row_index, row in enumerate(table.iter_rows(), 1):
                for column_index, column in enumerate(table.columns):
                    cell_format = row.cell_formats.get(column, _DEFAULT_FORMAT)
                    write_cell((row_index, column_index), row.cells.get(column), cell_format)
            try:
                workbook.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None  # the original OSError
