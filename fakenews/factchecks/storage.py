"""The SQLite file of a fact-check index.

It uses a rollback journal, not WAL, so that it is one complete file between writes and can be read from a read-only
directory. An import commits encodings as it computes them, which no search sees, and all its records at the end.
"""

import hashlib
import json
import sqlite3
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fakenews.errors import DataError
from fakenews.factchecks.passages import find_day_number
from fakenews.factchecks.types import FactCheck, ImportCounts, ProgressCallback

Encode = Callable[[Sequence[tuple[str, str]]], list[bytes]]  # from (claim, title) pairs to encodings

SCHEMA_VERSION = 1  # increase it with ENCODING_VERSION
FIELD_NAMES = [field.name for field in fields(FactCheck)]

_APPLICATION_ID = int.from_bytes(b"FNfc")
_BUSY_TIMEOUT_SECONDS = 120
_ENCODING_BATCH_SIZE = 256
_FIELDS = ", ".join(FIELD_NAMES)
_SCHEMA = [
    # One row. `revision` is random, so that a replaced file never has the revision that a reader has cached.
    "CREATE TABLE summary (revision TEXT NOT NULL, count INTEGER NOT NULL)",
    "INSERT INTO summary VALUES ('', 0)",
    "CREATE TABLE sources (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, date TEXT NOT NULL, state TEXT NOT NULL)",
    "CREATE TABLE encodings (id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, encoding BLOB NOT NULL)",
    f"""CREATE TABLE records (
        id INTEGER PRIMARY KEY, source_id INTEGER NOT NULL, identity BLOB NOT NULL, encoding_id INTEGER NOT NULL,
        day_number INTEGER NOT NULL, {", ".join(f"{name} TEXT" for name in FIELD_NAMES)},
        UNIQUE (source_id, identity))""",
    "CREATE INDEX records_by_encoding ON records (encoding_id)",
    # The records that a search sees: one for each identity, preferring one with a rating.
    "CREATE TABLE distinct_records (id INTEGER PRIMARY KEY, encoding_id INTEGER NOT NULL, day_number INTEGER NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
]


@contextmanager
def connect(path: Path, mode: str = "rw") -> Iterator[sqlite3.Connection]:
    """Open `path` in autocommit mode, with SQLite's URI `mode`. A write-protected file opens read-only.

    Raises:
        DataError: The file is missing, damaged, locked or not writable, or the disk is full.
    """
    try:
        uri = f"{path.as_uri()}?mode={mode}"
        with closing(sqlite3.connect(uri, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None, uri=True)) as connection:
            yield connection
    except sqlite3.DatabaseError as error:
        if type(error) is sqlite3.DatabaseError:  # SQLITE_CORRUPT or SQLITE_NOTADB
            raise DataError(
                f"{path} is damaged or is not a fact-check index ({error}). Use another path, or delete the file and "
                "add its sources again."
            ) from error
        if isinstance(error, sqlite3.OperationalError):
            raise DataError(f"The fact-check index {path} cannot be used: {error}.") from error
        raise


def check_schema(connection: sqlite3.Connection, path: Path) -> None:
    """Raise `DataError` unless `connection`, to `path`, is to a fact-check index of this schema version."""
    if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise DataError(f"{path} is an SQLite file, but not a fact-check index. Use another path.")
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version != SCHEMA_VERSION:
        raise DataError(
            f"The fact-check index {path} has schema version {version}, but this release reads version "
            f"{SCHEMA_VERSION}. Upgrade fakenews, or add the sources to a new index."
        )


def initialize_file(path: Path) -> None:
    """Create an empty index at `path` if the file is absent or empty, and check its schema."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DataError(f"The directory of the fact-check index {path} cannot be created: {error.strerror}.") from error
    with connect(path, "rwc") as connection:

        def is_empty() -> bool:
            return not connection.execute("SELECT 1 FROM sqlite_master").fetchall()

        if is_empty():
            connection.execute("PRAGMA page_size = 16384")  # a 4 KB page wastes a quarter on 1 KB encodings
            connection.execute("BEGIN IMMEDIATE")
            if is_empty():  # another process may have had the lock first
                for statement in _SCHEMA:
                    connection.execute(statement)
            connection.commit()
        check_schema(connection, path)


def _compute_digest(*values: str | None) -> bytes:
    return hashlib.blake2b(json.dumps(values).encode(), digest_size=16).digest()


def _build_staged_row(record: FactCheck) -> tuple[Any, ...]:
    # SQLite cannot store a lone surrogate, which JSON can contain.
    values = [
        value and value.encode(errors="replace").decode() for value in (getattr(record, name) for name in FIELD_NAMES)
    ]
    if not (record.claim or record.title):
        raise ValueError("Expected a FactCheck with a claim or a title, got neither.")
    identity = _compute_digest(record.url or record.publisher, record.claim or record.title)
    return identity, _compute_digest(record.claim, record.title), find_day_number(record.date or ""), *values


def _store_missing_encodings(connection: sqlite3.Connection, encode: Encode, progress: ProgressCallback | None) -> None:
    """Encode the staged texts that have no encoding. Outside a transaction, each batch is committed."""
    query = (
        "SELECT min(rowid) FROM staged WHERE digest NOT IN (SELECT digest FROM encodings) GROUP BY digest ORDER BY 1"
    )
    row_ids = [row_id for (row_id,) in connection.execute(query)]
    for start in range(0, len(row_ids), _ENCODING_BATCH_SIZE):
        if progress:
            progress(start, len(row_ids))
        batch = row_ids[start : start + _ENCODING_BATCH_SIZE]
        query = f"SELECT digest, claim, title FROM staged WHERE rowid IN ({', '.join('?' * len(batch))})"
        rows = connection.execute(query, batch).fetchall()
        encodings = encode([(claim or "", title or "") for _, claim, title in rows])
        connection.execute("SAVEPOINT batch")
        connection.executemany(
            "INSERT OR IGNORE INTO encodings (digest, encoding) VALUES (?, ?)",
            zip((row[0] for row in rows), encodings, strict=True),
        )
        connection.execute("RELEASE batch")
    if progress and row_ids:
        progress(len(row_ids), len(row_ids))


def _delete_records(connection: sqlite3.Connection, condition: str, source_id: int) -> int:
    """Delete a source's records that meet the SQL `condition`, and note their encodings for `_publish_records`."""
    selection = f"FROM records WHERE source_id = ? AND {condition}"
    connection.execute(f"CREATE TEMP TABLE released AS SELECT encoding_id {selection}", (source_id,))
    return connection.execute(f"DELETE {selection}", (source_id,)).rowcount


def _publish_records(connection: sqlite3.Connection) -> None:
    """Delete the encodings that lost their last record, select the distinct records, and start a new revision."""
    connection.execute("DELETE FROM encodings WHERE id IN released AND id NOT IN (SELECT encoding_id FROM records)")
    connection.execute("DELETE FROM distinct_records")
    count = connection.execute(
        """INSERT INTO distinct_records SELECT id, encoding_id, day_number FROM (
            SELECT id, encoding_id, day_number,
                row_number() OVER (PARTITION BY identity ORDER BY rating IS NULL, id DESC) AS position
            FROM records NOT INDEXED)
        WHERE position = 1 ORDER BY id"""
    ).rowcount
    connection.execute("UPDATE summary SET revision = ?, count = ?", (uuid.uuid4().hex, count))


def write_source(
    connection: sqlite3.Connection,
    name: str,
    records: Iterable[FactCheck],
    state: dict[str, Any],
    drop_missing: bool,
    encode: Encode,
    progress: ProgressCallback | None,
) -> ImportCounts:
    """Import `records` as the source `name`; see `FactCheckIndex.import_records`."""
    connection.execute(f"CREATE TEMP TABLE staged (identity BLOB UNIQUE, digest BLOB, day_number INTEGER, {_FIELDS})")
    connection.execute("BEGIN")  # it touches only the temporary database, so the index stays unlocked
    statement = f"INSERT OR IGNORE INTO staged VALUES (?, ?, ?{', ?' * len(FIELD_NAMES)})"
    connection.executemany(statement, map(_build_staged_row, records))
    connection.commit()
    _store_missing_encodings(connection, encode, progress)

    connection.execute("BEGIN IMMEDIATE")
    _store_missing_encodings(connection, encode, None)  # another writer may have deleted some in the meantime
    connection.execute(
        "INSERT INTO sources (name, date, state) VALUES (?, ?, ?) "
        "ON CONFLICT (name) DO UPDATE SET date = excluded.date, state = excluded.state",
        (name, datetime.now(UTC).date().isoformat(), json.dumps(state)),
    )
    (source_id,) = connection.execute("SELECT id FROM sources WHERE name = ?", (name,)).fetchone()
    is_staged = "identity IN (SELECT identity FROM staged)"
    is_equal = " AND ".join(f"staged.{column} IS records.{column}" for column in ["identity", *FIELD_NAMES])
    is_outdated = f"NOT EXISTS (SELECT 1 FROM staged WHERE {is_equal})"
    query = f"SELECT count(*) FROM records WHERE source_id = ? AND {is_staged} AND {is_outdated}"
    (changed_count,) = connection.execute(query, (source_id,)).fetchone()
    deleted_count = _delete_records(
        connection, is_outdated if drop_missing else f"{is_staged} AND {is_outdated}", source_id
    )
    inserted_count = connection.execute(
        f"""INSERT OR IGNORE INTO records (source_id, identity, encoding_id, day_number, {_FIELDS})
        SELECT ?, identity, encodings.id, day_number, {_FIELDS} FROM staged JOIN encodings USING (digest)
        ORDER BY staged.rowid""",
        (source_id,),
    ).rowcount
    if inserted_count or deleted_count:
        _publish_records(connection)
    (total,) = connection.execute("SELECT count(*) FROM records WHERE source_id = ?", (source_id,)).fetchone()
    connection.commit()
    return ImportCounts(inserted_count - changed_count, changed_count, deleted_count - changed_count, total)


def delete_source(connection: sqlite3.Connection, name: str) -> int | None:
    """Delete the source `name` and return its record count, or None if there is no such source."""
    connection.execute("PRAGMA secure_delete = ON")  # the file may be published later
    connection.execute("BEGIN IMMEDIATE")
    row = connection.execute("SELECT id FROM sources WHERE name = ?", (name,)).fetchone()
    if row is None:
        return None
    connection.execute("DELETE FROM sources WHERE id = ?", row)
    deleted_count = _delete_records(connection, "1", row[0])
    _publish_records(connection)
    connection.commit()
    return deleted_count
