"""Add the result columns to the rows of tables, as a stream."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from fakenews.batch.workers import Chunk, ChunkScorer
from fakenews.errors import ArticleError
from fakenews.factchecks.messages import format_attribution, get_link
from fakenews.factchecks.types import FactCheckMatch
from fakenews.inference.types import DETAIL_COLUMNS, RESULT_COLUMNS
from fakenews.tables.columns import ArticleColumns
from fakenews.tables.types import ReadOptions, Row, Table, batch_rows, make_unique_name
from fakenews.text.articles import get_article_text

if TYPE_CHECKING:
    from fakenews.factchecks.index import FactCheckIndex

FACT_CHECKS_COLUMN = "fact_checks"
_CHUNK_ROWS, _DETAILED_CHUNK_ROWS = 512, 32

type _Matches = list[dict[str, Any]]


def _format_match(match: FactCheckMatch) -> str:
    line = f"{format_attribution(match)}: {match.claim or match.title} {get_link(match) or ''}"
    return " ".join(line.split())


def _format_matches(matches: _Matches | None) -> str | None:
    """Return one line per match, for the formats whose cells are text."""
    return "\n".join(_format_match(FactCheckMatch(**match)) for match in matches or []) or None


def _search_fact_checks(index: FactCheckIndex, rows: Sequence[Row], chunk: Chunk) -> list[_Matches | None]:
    """Return each row's matches, from one search. A row whose text could not be read is not searched, and has None."""
    texts = {}
    for position, (row, (article, _)) in enumerate(zip(rows, chunk, strict=True)):
        if not row.error_message:
            with suppress(ArticleError):
                texts[position] = get_article_text(article)
    matches = dict(zip(texts, index.search_many(list(texts.values())), strict=True))
    return [
        [match.as_dict() for match in matches[position]] if position in matches else None
        for position in range(len(rows))
    ]


def _merge_column_types(tables: Sequence[Table]) -> dict[str, Any]:
    """Return the type of each column on which all the tables that have it agree."""
    types = {column: arrow_type for table in tables for column, arrow_type in table.types.items()}
    for table in tables:
        for column in table.columns:
            if column in types and table.types.get(column) != types[column]:
                del types[column]
    return types


def build_scored_table(
    tables: Sequence[Table], options: ReadOptions, scorer: ChunkScorer, index: FactCheckIndex | None = None
) -> Table:
    """Return the rows of `tables` in order, with the result columns. They are scored as they are iterated.

    An input column with the name of a result column gets the prefix `input_`. The notes say how each table is read.

    Args:
        tables: The inputs.
        options: Selects their article columns.
        scorer: Scores the chunks.
        index: Adds the column `fact_checks`, also for the articles that the model refuses.

    Raises:
        DataError: A table's article columns cannot be determined.
    """
    sources = [(table, ArticleColumns.detect(table, options)) for table in tables]
    input_columns = list(dict.fromkeys(column for table in tables for column in table.columns))
    result_columns = RESULT_COLUMNS + (*DETAIL_COLUMNS, "evidence") * scorer.has_details
    added_columns = result_columns + (FACT_CHECKS_COLUMN,) * (index is not None)
    new_names = {key: make_unique_name(f"input_{key}", input_columns) for key in added_columns if key in input_columns}

    def rename_keys[Value](values: Mapping[str, Value]) -> Mapping[str, Value]:
        return {new_names.get(key, key): value for key, value in values.items()} if new_names else values

    def iter_input_rows(articles: deque[dict[str, Any]]) -> Iterator[Row]:
        for table, columns in sources:
            for row in table.iter_rows():
                articles.append(columns.get_article(row))
                yield Row(row.cells, columns.get_row_error(row), row.cell_formats, row.number, row.is_partial)

    def iter_chunks(pending: deque[tuple[list[Row], Chunk]]) -> Iterator[Chunk]:
        articles: deque[dict[str, Any]] = deque()
        for rows in batch_rows(iter_input_rows(articles), _DETAILED_CHUNK_ROWS if scorer.has_details else _CHUNK_ROWS):
            chunk = [(articles.popleft(), row.is_partial) for row in rows]
            pending.append((rows, chunk))
            yield chunk

    def iter_rows() -> Iterator[Row]:
        pending: deque[tuple[list[Row], Chunk]] = deque()  # submitted, and not yet yielded
        for results in scorer.map_chunks(iter_chunks(pending)):
            rows, chunk = pending.popleft()
            matches = [] if index is None else _search_fact_checks(index, rows, chunk)
            for position, (row, result) in enumerate(zip(rows, results, strict=True)):
                values = {"error": f"invalid_input: {row.error_message}"} if row.error_message else result
                cells = {**rename_keys(row.cells), **{key: values.get(key) for key in result_columns}}
                if matches:
                    cells[FACT_CHECKS_COLUMN] = matches[position]
                yield Row(cells, None, rename_keys(row.cell_formats), row.number, row.is_partial)

    result_types = {"fake": "double"} | ({"truncated": "bool"} if scorer.has_details else {})
    return Table(
        "scores",
        [*(new_names.get(column, column) for column in input_columns), *added_columns],
        iter_rows,
        headings={key: heading for table in tables for key, heading in table.headings.items()},
        types={**rename_keys(_merge_column_types(tables)), **result_types},
        notes=[note for table, columns in sources for note in columns.get_notes(table)],
        from_spreadsheet=any(table.from_spreadsheet for table in tables),
        formatters={} if index is None else {FACT_CHECKS_COLUMN: _format_matches},
    )


def count_verdicts(rows: Iterable[Row], verdict_counts: Counter[str]) -> Iterator[Row]:
    """Yield scored `rows` unchanged, adding each to `verdict_counts` under its verdict or under "error"."""
    for row in rows:
        verdict_counts[row.cells["verdict"] or "error"] += 1
        yield row
