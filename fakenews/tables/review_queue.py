"""Open a review queue's SQLite file, and read its `queue_items` view as a table."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, get_args

from fakenews.errors import DataError
from fakenews.tables.types import ReadOptions, Row, Table

type Decision = Literal["false", "misleading", "unproven", "satire", "true", "ignore"]

DECISIONS: tuple[Decision, ...] = get_args(Decision.__value__)
APPLICATION_ID = int.from_bytes(b"FNRQ")
SCHEMA_VERSION = 1

_APPLICATION_ID_OFFSET = 68
_LOCK_TIMEOUT_SECONDS = 60
_MAX_CLAIM_LENGTH = 400

# `pair` keeps the items of a story in one split or fold.
_ARTICLES_QUERY = "SELECT title, text, url, outlet, date, language, decision, label, story AS pair FROM queue_items"
# The item's URL is left out: it leads to the claim, not to a review of it.
_FACT_CHECKS_QUERY = f"""
SELECT iif(trim(title) != '', title, substr(trim(text), 1, {_MAX_CLAIM_LENGTH})) AS claim, decision AS rating,
    'Review queue' AS publisher, date(decided_at) AS date, language
FROM queue_items WHERE is_lead AND decision != 'ignore'
"""


def is_queue_file(path: Path) -> bool:
    """Return whether `path` is a regular file with the header of a review queue."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(_APPLICATION_ID_OFFSET + 4)
    return header.startswith(b"SQLite format 3\0") and int.from_bytes(header[_APPLICATION_ID_OFFSET:]) == APPLICATION_ID


def _check_schema(connection: sqlite3.Connection, path: Path) -> None:
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise DataError(f"{path} is not a review queue. Expected a file that `fakenews triage --queue` wrote.")
    if (version := connection.execute("PRAGMA user_version").fetchone()[0]) != SCHEMA_VERSION:
        raise DataError(
            f"The review queue {path} has schema version {version}; this release reads version {SCHEMA_VERSION}. "
            "Upgrade fakenews to open it."
        )


@contextmanager
def connect_queue(path: Path, schema: str | None = None) -> Iterator[sqlite3.Connection]:
    """Yield an autocommit connection to the review queue at `path`.

    Args:
        path: The queue's file.
        schema: The SQL script that initializes the file if it is absent or empty. With None, it must exist.

    Raises:
        DataError: The file is missing, is not a queue, has a newer schema, or is damaged, locked or read-only.
    """
    if schema is None and not path.exists():
        raise DataError(f"There is no review queue {path}. Create it with `fakenews triage SOURCE --queue {path}`.")
    uri = f"{path.absolute().as_uri()}?mode={'rw' if schema is None else 'rwc'}"
    try:
        with closing(sqlite3.connect(uri, timeout=_LOCK_TIMEOUT_SECONDS, uri=True, autocommit=True)) as connection:
            if schema is not None and not connection.execute("PRAGMA page_count").fetchone()[0]:
                connection.execute("BEGIN IMMEDIATE")
                if not connection.execute("SELECT 1 FROM sqlite_schema").fetchone():  # another process may have won
                    connection.executescript(
                        f"{schema} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {SCHEMA_VERSION};"
                    )
                connection.execute("COMMIT")
            _check_schema(connection, path)
            yield connection
    except sqlite3.DatabaseError as error:
        if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
            raise
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            raise DataError(f"{path} is not a review queue. Expected an SQLite file.") from error
        raise DataError(f"The review queue {path} cannot be used: {error}.") from error


def query_queue(path: Path, name: str, query: str) -> Table:
    """Return the result of the SQL `query` on the queue at `path`, as a table called `name`."""
    with connect_queue(path) as connection:
        columns = [column[0] for column in connection.execute(f"{query} LIMIT 0").description]

    def iter_rows() -> Iterator[Row]:
        with connect_queue(path) as connection:
            for values in connection.execute(query):
                yield Row(dict(zip(columns, values, strict=True)))

    return Table(name, columns, iter_rows)


def read_queue(path: Path, name: str, options: ReadOptions) -> Table:
    """Return a row for each item of the queue at `path`, with the `label` that its story's decision implies."""
    return query_queue(path, name, _ARTICLES_QUERY)


def read_queue_fact_checks(path: Path) -> Table:
    """Return a fact-check for each story of the queue at `path` that has a decision other than `ignore`."""
    return query_queue(path, str(path), _FACT_CHECKS_QUERY)
