"""Find the headline, body and other columns of a table by their usual names."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

from fakenews.errors import DataError
from fakenews.filesystem import format_json
from fakenews.inference.types import RESULT_COLUMNS
from fakenews.tables.types import ReadOptions, Row, Table
from fakenews.text.articles import (
    TEXT_NAMES,
    TITLE_NAMES,
    get_first_nonblank,
    is_missing,
    is_prose,
    normalize_key,
    select_body,
    select_text_keys,
)

OUTLET_NAMES = "outlet publisher publication source site website domain web veiculo fonte".split()
URL_NAMES = "url link articleurl newsurl".split()
DATE_NAMES = "date published publishedat publishdate pubdate sent data".split()
SAMPLE_ROWS = 200
_MAX_LISTED_NAMES = 20
_UNREAD_RATIO = 4  # a body is a teaser if a column without a usual name has this many times its characters


def format_cell(value: Any) -> str:
    """Return a cell of any type as text. A missing value is the empty string."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict | list):
        return format_json(value)
    return "" if is_missing(value) else str(value)


def encode_utf8(text: str) -> bytes:
    """Return `text` as UTF-8, with lone surrogates as backslash escapes."""
    return text.encode("utf-8", "backslashreplace")


def format_name_list(names: Iterable[Any]) -> str:
    """Return the first 20 `names`, quoted and shortened, for a message."""
    quoted_names = [repr(format_cell(name)[:40]) for name in islice(names, _MAX_LISTED_NAMES + 1)]
    suffix = " and more" if len(quoted_names) > _MAX_LISTED_NAMES else ""
    return ", ".join(quoted_names[:_MAX_LISTED_NAMES]) + suffix or "none"


def find_columns(
    table: Table, usual_names: Sequence[str], requested_names: Sequence[str] = (), parameter: str = ""
) -> list[str]:
    """Return the keys of matching columns. Case, accents, spaces and punctuation are ignored.

    Args:
        table: The table to search.
        usual_names: Without `requested_names`, every column with one of these names is returned, in this order.
        requested_names: The user's names, of which only the first that the table has is returned.
        parameter: The option that selects this column. With it, an ambiguous best match is an error.

    Raises:
        DataError: The table has none of `requested_names`, or the best match is ambiguous.
    """
    parameters = [parameter] if parameter else []
    columns: list[str] = []
    for name in requested_names or usual_names:
        if requested_names and name in table.columns:
            return [name]
        matches = [key for key in table.columns if normalize_key(table.headings.get(key, key)) == normalize_key(name)]
        if len(matches) > 1 and parameter and not columns:
            raise DataError(
                f"{table.name} has several columns named {name!r}: {format_name_list(matches)}. Select one.",
                parameters=parameters,
            )
        if matches and requested_names:
            return matches
        columns += matches
    if requested_names:
        raise DataError(
            f"{table.name} has no column {format_name_list(requested_names)}. "
            f"Its columns: {format_name_list(table.columns)}.",
            parameters=parameters,
        )
    return columns


def has_result_columns(table: Table) -> bool:
    """Return whether `table` has the columns that scoring adds."""
    return set(RESULT_COLUMNS) <= set(table.columns)


class NoArticlesError(DataError):
    """No column of a table is known to hold articles. `columns` lists the keys that the user can select."""

    columns: Sequence[str] = ()

    @classmethod
    def from_columns(cls, name: str, columns: Sequence[str]) -> Self:
        """Return the error for the file `name`, which has `columns`."""
        error = cls(
            f"{name} has no column with a usual name, such as title or text. Its columns: {format_name_list(columns)}.",
            parameters=["text_column", "title_column"],
        )
        error.columns = columns
        return error


@dataclass(frozen=True)
class ArticleColumns:
    """The columns that hold a table's articles.

    Attributes:
        title: The headline's columns, in priority order. Each row uses the first that is not blank.
        text: The same for the body, except that a teaser yields to a much longer text in a later column.
        is_user_selected: The user named the body's column, so long text in other columns is no error.
    """

    title: Sequence[str]
    text: Sequence[str]
    is_user_selected: bool

    @classmethod
    def detect(cls, table: Table, options: ReadOptions) -> Self:
        """Return the article columns of `table`: those that `options` names, or else those with usual names.

        Raises:
            NoArticlesError: No column has a usual name.
            DataError: A name is absent or ambiguous, or the articles seem to be in a column that would not be read.
        """
        title = find_columns(table, TITLE_NAMES, options.title_column, "title_column")
        text = find_columns(table, TEXT_NAMES, options.text_column, "text_column")
        if not title and not text:
            raise NoArticlesError.from_columns(table.name, table.columns)
        if options.title_column:
            text = [key for key in text if key not in title]
        if not options.text_column:
            text = select_text_keys(text, title)
        columns = cls([key for key in title if key not in text], text, bool(options.text_column))
        if not columns.is_user_selected and not table.has_documents and (unread := columns._find_unread_columns(table)):
            raise DataError(
                f"{table.name} has long text in {format_name_list(unread)}, which would not be read. Select the "
                f"body's column; to leave that text out, select {[*text, *title][0]!r}.",
                parameters=["text_column"],
            )
        return columns

    def _find_prose_columns(self, row: Row) -> list[str]:
        article_keys = {*self.title, *self.text}
        return [key for key, value in row.cells.items() if key not in article_keys and is_prose(value)]

    def _find_unread_columns(self, table: Table) -> list[str]:
        """Return the other columns that hold prose in the first rows, if the body holds none or far less."""
        ignored_keys = ("error", "evidence", "fact_checks") if has_result_columns(table) else ()
        prose_lengths: Counter[str] = Counter()
        body_length, has_prose_body = 0, False
        for row in islice(table.iter_rows(), SAMPLE_ROWS):
            body = select_body(row.cells, self.text)
            body_length += len(format_cell(body))
            has_prose_body = has_prose_body or is_prose(body)
            for key in [] if row.error_message else self._find_prose_columns(row):
                prose_lengths[key] += len(cell) if isinstance(cell := row.cells[key], str) else 0
        min_length = _UNREAD_RATIO * body_length if has_prose_body else 0
        return [key for key, length in prose_lengths.items() if length >= min_length and key not in ignored_keys]

    def get_notes(self, table: Table) -> list[str]:
        """Return the messages that tell the user which columns of `table` are read, and what is skipped."""
        parts = {"the headline": self.title, "the body": self.text}
        summary = " and ".join(f"{part} from {' or '.join(map(repr, keys))}" for part, keys in parts.items() if keys)
        notes = table.notes if table.has_documents else [*table.notes, f"read {summary}"]
        return [f"{table.name}: {note}" for note in notes]

    def get_row_error(self, row: Row) -> str | None:
        """Return why `row` cannot be scored, or None."""
        if row.error_message or self.is_user_selected or any(key in row.cells for key in self.text):
            return row.error_message
        if unread := self._find_prose_columns(row):
            return f"The long text in {format_name_list(unread)} would not be read. Select it as the body's column."
        return None

    def get_article(self, row: Row) -> dict[str, Any]:
        """Return the `title` and `text` of `row`. Numbers and dates become text; nested values stay, to be refused."""
        values = {"title": get_first_nonblank(row.cells, self.title), "text": select_body(row.cells, self.text)}
        return {
            part: value if isinstance(value, dict | list | bytes) else "" if value in ("NaN", "nan") else str(value)
            for part, value in values.items()
        }
