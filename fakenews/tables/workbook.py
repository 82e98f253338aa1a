"""Read Excel workbooks with openpyxl's read-only mode, and the hyperlinks that this mode omits from the sheet's XML."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import openpyxl
from lxml import etree
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.utils import coordinate_to_tuple
from openpyxl.xml.constants import ARC_ROOT_RELS, REL_NS

from fakenews.errors import DataError
from fakenews.tables.columns import format_name_list
from fakenews.tables.grid import (
    GridRow,
    HeaderEvidence,
    build_grid_table,
    count_filled_cells,
    count_sample_rows,
    find_header,
)
from fakenews.tables.types import CellFormat, ReadOptions, Table

MAX_UNCOMPRESSED_BYTES = 1_000_000_000  # a workbook's text is held in memory, unlike that of the other formats
MAX_ROWS = 1_048_576
_LINK_FORMULA = re.compile(r'HYPERLINK\("([^"]+)"[,)]', re.IGNORECASE)
# Excel escapes control characters and the escape itself. openpyxl's `unescape` would also alter a literal "_x0041_".
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")
_RELATIONSHIP_ID = f"{{{REL_NS}}}id"

type _Coordinate = tuple[int, int]  # row and column, counted from 1


@dataclass
class _SheetDetails:
    """What read-only mode does not report. `formulas` holds only those that no spreadsheet has calculated."""

    width: int = 0
    links: dict[_Coordinate, str] = field(default_factory=dict)
    formulas: dict[_Coordinate, str] = field(default_factory=dict)


@contextmanager
def _wrap_workbook_errors(name: str) -> Iterator[None]:
    warnings.filterwarnings("ignore", module="openpyxl")  # they concern styles and extensions, which are not read
    try:
        yield
    except DataError:
        raise
    except Exception as error:  # ZIP, XML and openpyxl errors share no narrower class
        raise DataError(
            f'{name} is not a readable .xlsx workbook. Save it as "Excel Workbook": not Strict, and with no password.'
        ) from error


def _read_relationships(archive: ZipFile, part_name: str) -> dict[str, str]:
    """Return the target of each relationship of a part, by id."""
    relationships = get_dependents(archive, get_rels_path(part_name))
    return {relationship.id: relationship.target for relationship in relationships}


def _find_sheet_part(archive: ZipFile, title: str) -> str:
    workbook_part = next(get_dependents(archive, ARC_ROOT_RELS).find(f"{REL_NS}/officeDocument")).target
    sheets = etree.fromstring(archive.read(workbook_part)).iter("{*}sheet")
    sheet_id = next(sheet.get(_RELATIONSHIP_ID) for sheet in sheets if sheet.get("name") == title)
    return _read_relationships(archive, workbook_part)[sheet_id]


def _read_sheet_details(path: Path, title: str, header_row: int) -> _SheetDetails:
    details, row_number = _SheetDetails(), 0
    link_targets: dict[str, str] = {}
    with ZipFile(path) as archive, archive.open(part_name := _find_sheet_part(archive, title)) as part:
        for _, element in etree.iterparse(part, tag=["{*}row", "{*}hyperlink"]):
            if link_id := element.get(_RELATIONSHIP_ID):
                link_targets = link_targets or _read_relationships(archive, part_name)
                fragment = f"#{element.get('location')}" if element.get("location") else ""
                details.links[coordinate_to_tuple(element.get("ref").split(":")[0])] = link_targets[link_id] + fragment
            elif element.tag.endswith("row"):
                row_number, column = int(element.get("r", row_number + 1)), 0
                for cell in element:
                    column = coordinate_to_tuple(reference)[1] if (reference := cell.get("r")) else column + 1
                    if len(cell) and row_number >= header_row:
                        details.width = max(details.width, column)
                    if formula := cell.findtext("{*}f"):
                        if link := _LINK_FORMULA.match(formula):
                            details.links[row_number, column] = link[1]
                        if not cell.findtext("{*}v") and cell.get("t") != "str":
                            details.formulas[row_number, column] = f"={formula}"
            element.clear()
    return details


def _iter_sheet_rows(sheet: Any, name: str, details: _SheetDetails) -> Iterator[GridRow]:
    with _wrap_workbook_errors(name):
        for row_number, cells in enumerate(sheet.iter_rows(), 1):
            if row_number > MAX_ROWS:
                raise DataError(f"{name} exceeds the limit of {MAX_ROWS:,} rows for a workbook.")
            values, formats = [], {}
            for index, cell in enumerate(cells):
                coordinate = row_number, index + 1
                value = details.formulas.get(coordinate, cell.value)
                if isinstance(value, str):
                    value = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value)
                values.append(value)
                if value is not None:
                    number_format = None if cell.number_format == "General" else cell.number_format
                    if any(cell_format := CellFormat(number_format, details.links.get(coordinate))):
                        formats[index] = cell_format
            while values and values[-1] is None:
                values.pop()
            yield GridRow(values, None, formats)


def open_sheets(path: Path, name: str) -> dict[str, Any]:
    """Return the read-only sheets of the workbook at `path`, by title.

    Raises:
        DataError: The file, called `name` in the message, is not a readable workbook or exceeds the size limit.
    """
    with path.open("rb") as file, _wrap_workbook_errors(name):
        with ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_UNCOMPRESSED_BYTES:
            raise DataError(
                f"{name} has {size:,} bytes uncompressed; the limit is {MAX_UNCOMPRESSED_BYTES:,}. Save it as CSV."
            )
        # Read from memory, so that no file stays open.
        workbook = openpyxl.load_workbook(BytesIO(path.read_bytes()), read_only=True, data_only=True, keep_links=False)
        if not workbook.worksheets:
            raise ValueError("openpyxl finds no sheets in a Strict workbook")
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # some programs declare too small a range, which would hide cells
    return {sheet.title: sheet for sheet in workbook.worksheets}


def read_workbook(path: Path, name: str, options: ReadOptions) -> Table:
    """Read one sheet of the workbook at `path`: `options.sheet`, else the one with article columns, else the fullest.

    Raises:
        DataError: The file, called `name` in the message, is unreadable or empty, or the sheet is absent or ambiguous.
    """
    sheets = open_sheets(path, name)
    samples = {
        title: [row.cells for row in islice(_iter_sheet_rows(sheet, name, _SheetDetails()), count_sample_rows(options))]
        for title, sheet in sheets.items()
    }
    titles = [title for title in sheets if (options.sheet or title).casefold() == title.casefold()]
    if not titles:
        raise DataError(
            f"{name} has no sheet {options.sheet!r}. Its sheets: {format_name_list(sheets)}.", parameters=["sheet"]
        )
    headers = {title: header for title in titles if (header := find_header(samples[title], options))}
    if not headers:
        raise DataError(f"The sheet {options.sheet!r} of {name} is empty." if options.sheet else f"{name} is empty.")
    named_titles = [
        title for title in headers if headers[title].evidence in (HeaderEvidence.NAMES, HeaderEvidence.WEAK_NAME)
    ]
    if len(named_titles) > 1:
        raise DataError(
            f"{name} has articles on several sheets: {format_name_list(named_titles)}. Select one.",
            parameters=["sheet"],
        )
    title = max(named_titles or headers, key=lambda title: sum(map(count_filled_cells, samples[title])))
    skipped_titles = [other for other in sheets if other != title and any(samples[other])]
    with _wrap_workbook_errors(name):
        details = _read_sheet_details(path, title, headers[title].row_number)
    return build_grid_table(
        name,
        lambda: _iter_sheet_rows(sheets[title], name, details),
        headers[title].row_number,
        [f"read the sheet {title!r}, and skipped {format_name_list(skipped_titles)}"] if skipped_titles else [],
        from_spreadsheet=True,
        min_width=details.width,
    )
