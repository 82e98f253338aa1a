"""Read and write Parquet, keeping the columns' types."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow
import pyarrow.parquet

from fakenews.errors import DataError
from fakenews.tables.columns import encode_utf8, format_cell
from fakenews.tables.types import MAX_RECORD_CHARACTERS, ReadOptions, Row, Table, batch_rows, make_record_size_error
from fakenews.text.articles import is_missing

_MAX_READ_BATCH_ROWS, _MAX_ROW_GROUP_ROWS = 256, 2048


@contextmanager
def _open_parquet(path: Path, name: str) -> Iterator[pyarrow.parquet.ParquetFile]:
    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            yield file
    except (pyarrow.ArrowException, ValueError) as error:
        raise DataError(f"{name} is not a readable Parquet file: {error}") from error


def read_parquet(path: Path, name: str, options: ReadOptions) -> Table:
    """Read the Parquet file at `path` in small batches. No field of `options` applies to this format.

    Raises:
        DataError: The file, called `name` in the message, is unreadable, or its rows exceed the size limit.
    """
    with _open_parquet(path, name) as file:
        types = {field.name: field.type for field in file.schema_arrow}
        row_groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    row_bytes = max((group.total_byte_size // max(group.num_rows, 1) for group in row_groups), default=0)
    if row_bytes > MAX_RECORD_CHARACTERS:
        raise make_record_size_error(name)
    batch_size = min(_MAX_READ_BATCH_ROWS, MAX_RECORD_CHARACTERS // (4 * row_bytes + 1) + 1)

    def iter_rows() -> Iterator[Row]:
        with _open_parquet(path, name) as file:
            for batch in file.iter_batches(batch_size, use_threads=False):
                yield from map(Row, batch.to_pylist())

    return Table(name, list(types), iter_rows, types=types)


def write_parquet(table: Table, file: IO[bytes]) -> None:
    """Write `table` to `file`. A column without a declared type is written as text."""

    def get_values(column: str, rows: list[Row]) -> list[Any]:
        cells = [row.cells.get(column) for row in rows]
        if column in table.types:
            return cells
        return [None if is_missing(cell) else encode_utf8(format_cell(cell)) for cell in cells]

    schema = pyarrow.schema([(encode_utf8(column), table.types.get(column, "string")) for column in table.columns])
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for rows in batch_rows(table.iter_rows(), _MAX_ROW_GROUP_ROWS):
            arrays = [get_values(column, rows) for column in table.columns]
            writer.write_table(pyarrow.Table.from_arrays(arrays, schema=schema))
