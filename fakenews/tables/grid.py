"""Find the header in a grid of cells, and build a table from the rows below it. CSV and XLSX share this."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import IntEnum
from itertools import islice
from statistics import multimode
from typing import Any, NamedTuple

from fakenews.errors import DataError
from fakenews.tables.columns import format_cell
from fakenews.tables.types import MAX_COLUMNS, NO_HEADER, CellFormat, ReadOptions, Row, Table, make_unique_name
from fakenews.text.articles import TEXT_NAMES, TITLE_NAMES, is_prose, normalize_key, select_text_keys

HEADER_SEARCH_ROWS = 50
# The evidence that a cell is a heading. Some usual names are also common values of a section or kind column.
_BODY_NAMES = select_text_keys(TEXT_NAMES, TITLE_NAMES)
_NAME_WEIGHTS = dict.fromkeys(TITLE_NAMES + _BODY_NAMES, 2) | dict.fromkeys(["news", "article", "story", "noticia"], 1)
_DECISIVE_WEIGHT = 4


class GridRow(NamedTuple):
    """A row as a spreadsheet shows it, with `cell_formats` by column index."""

    cells: Sequence[Any]
    error_message: str | None = None
    cell_formats: Mapping[int, CellFormat] = {}


class HeaderEvidence(IntEnum):
    """What identifies a header, from the weakest to the strongest."""

    SHAPE = 0  # it is the first row that is as wide as most rows
    WEAK_NAME = 1  # it has a usual name, as a title such as "News" or a row of data may
    REGULAR_SHAPE = 2  # it is above rows of its own width that hold prose
    NAMES = 3


class Header(NamedTuple):
    """A candidate header. Of two candidates, the greater is the likelier.

    Attributes:
        evidence: What identifies it.
        rank: Orders candidates that have the same `evidence`.
        row_number: Counted from 1, or `NO_HEADER`.
    """

    evidence: HeaderEvidence
    rank: tuple[int, ...]
    row_number: int


def count_filled_cells(cells: Sequence[Any]) -> int:
    """Return the number of `cells` up to the last that is not blank."""
    count = len(cells)
    while count and not format_cell(cells[count - 1]).strip():
        count -= 1
    return count


def _get_width(cells: Sequence[Any]) -> int:
    """Return `count_filled_cells`, or 0 for a comment line."""
    return 0 if cells and format_cell(cells[0]).startswith("# ") else count_filled_cells(cells)


def _iter_named_headers(rows: Sequence[Sequence[Any]], options: ReadOptions) -> Iterator[Header]:
    """Yield the rows that name two article columns, or one that the user requested.

    One usual name suffices in the first row, and in a row without prose that is wider than the rows directly above it.
    """
    requested_names = map(normalize_key, [*options.text_column, *options.title_column])
    weights = _NAME_WEIGHTS | dict.fromkeys(filter(None, requested_names), _DECISIVE_WEIGHT)
    width_above = 0
    for index, cells in enumerate(rows):
        width = _get_width(cells)
        names = {normalize_key(cell) for cell in cells[:width] if isinstance(cell, str) and len(cell) < 100}
        weight = sum(weights.get(name, 0) for name in names)
        is_decisive = weight >= _DECISIVE_WEIGHT
        if is_decisive or (weight and width > width_above and not (index and any(map(is_prose, cells)))):
            names_body = any(weights[name] > 1 for name in names.intersection(_BODY_NAMES))
            is_strong = is_decisive or (width > 1 and (weight > 1 or not index))
            evidence = HeaderEvidence.NAMES if is_strong else HeaderEvidence.WEAK_NAME
            yield Header(evidence, (weight + (width > 1), names_body, -index, width), index + 1)
        width_above = width and max(width_above, width)


def _rate_shape(rows: Sequence[Sequence[Any]], row_number: int) -> Header:
    """Return the candidate at `row_number`, ranked by how well the rows below it fit its width."""
    header = rows[row_number - 1] if 0 < row_number <= len(rows) else []
    data_rows = list(filter(count_filled_cells, rows[row_number:]))
    width = len(header) or max(multimode(map(len, data_rows)), default=0)
    fits = width > 1 and sum(count_filled_cells(cells) > width for cells in data_rows) <= len(data_rows) / 10
    is_regular = (
        fits
        and count_filled_cells(header) > 1
        and not any(format_cell(cell).startswith(" ") for cell in header)  # as after the comma in a sentence
        and any(is_prose(list(cells)) for cells in data_rows)
    )
    evidence = HeaderEvidence.REGULAR_SHAPE if is_regular else HeaderEvidence.SHAPE
    return Header(evidence, (bool(header), fits, width if fits else -width), row_number)


def _guess_header_row(rows: Sequence[Sequence[Any]]) -> int:
    """Return the number of the first row that is as wide as most rows, unless it holds prose and so is data."""
    widths = list(map(_get_width, rows))
    usual_width = max(multimode(filter(None, widths)), default=0)
    index = next(index for index, width in enumerate(widths) if width >= usual_width)
    if not is_prose(list(rows[index])):
        return index + 1
    # A header whose last headings are blank is narrower than its data.
    return next((above + 1 for above in reversed(range(index)) if widths[above] > 1), NO_HEADER)


def find_header(rows: Sequence[Sequence[Any]], options: ReadOptions) -> Header | None:
    """Return the header that `options` specifies, or the likeliest of the first `rows`; None if all are blank."""
    if not any(map(count_filled_cells, rows)):
        return None
    candidates = list(_iter_named_headers(rows, options))
    if options.header_row is not None:
        candidates = [header for header in candidates if header.row_number == options.header_row]
        return max([*candidates, _rate_shape(rows, options.header_row)])
    guess = _rate_shape(rows, _guess_header_row(rows))
    return max([*candidates, guess])


def count_sample_rows(options: ReadOptions) -> int:
    """Return how many rows `find_header` needs under `options`."""
    return HEADER_SEARCH_ROWS + (options.header_row or 0)


def build_grid_table(
    name: str,
    iter_grid: Callable[[], Iterator[GridRow]],
    header_row: int,
    notes: Sequence[str],
    *,
    from_spreadsheet: bool,
    min_width: int = 0,
) -> Table:
    """Return the table of the rows below a header, without the blank ones.

    Args:
        name: The file's name in messages.
        iter_grid: Starts a pass over all rows of the file.
        header_row: The header's row number, or `NO_HEADER`.
        notes: Messages on how the file was read.
        from_spreadsheet: See `Table`.
        min_width: The header is padded with blank headings to this many columns.

    Raises:
        DataError: The file has no row `header_row`, or too many columns.
    """
    top_rows = [row.cells for row in islice(iter_grid(), header_row)]
    if len(top_rows) < header_row:
        raise DataError(
            f"{name} has {len(top_rows):,} rows, so row {header_row:,} cannot be its header.", parameters=["header_row"]
        )
    header = list(map(format_cell, top_rows.pop() if top_rows else []))
    header += [""] * (min_width - len(header))
    if len(header) > MAX_COLUMNS:
        raise DataError(f"{name} has {len(header):,} columns; the limit is {MAX_COLUMNS:,}.")
    if header_row == NO_HEADER:
        notes = [*notes, "there is no header, so every row is data"]
    elif any(map(count_filled_cells, top_rows)):
        notes = [*notes, f"the header is row {header_row}; skipped the rows above it"]
    columns: list[str] = []
    for column_number, heading in enumerate(header, 1):
        columns.append(make_unique_name(heading if heading.strip() else f"column_{column_number}", columns))

    def iter_rows() -> Iterator[Row]:
        for number, row in enumerate(islice(iter_grid(), header_row, None), header_row + 1):
            if count_filled_cells(row.cells):
                formats = {columns[index]: value for index, value in row.cell_formats.items() if index < len(columns)}
                yield Row(dict(zip(columns, row.cells, strict=False)), row.error_message, formats, number)

    headings = {key: heading for key, heading in zip(columns, header, strict=True) if key != heading and header_row}
    return Table(
        name, columns, iter_rows, headings, notes=notes, from_spreadsheet=from_spreadsheet, header_row=header_row
    )
