"""The fact-check index: import published fact-checks, and search for those that match a text."""

from __future__ import annotations

import json
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fakenews.errors import DataError, InputError
from fakenews.factchecks import storage
from fakenews.factchecks.collection import BLOCK_SIZE, Collection
from fakenews.factchecks.encoding import encode_texts, load_encoders
from fakenews.factchecks.passages import clean_text, split_passages
from fakenews.factchecks.reranker import load_reranker
from fakenews.factchecks.search import search_collection
from fakenews.factchecks.types import (
    FactCheck,
    FactCheckMatch,
    ImportCounts,
    IndexSummary,
    ProgressCallback,
    SourceSummary,
)
from fakenews.text.articles import Article, get_article_text, iter_articles

if TYPE_CHECKING:
    from fakenews.factchecks.ingestion import ImportReport

_MAX_FIELD_LENGTH = 20_000  # characters of a claim or title that are cleaned for encoding


class _Snapshot(NamedTuple):
    """One revision of the index in memory. `collection` is None if it has no records."""

    revision: str
    collection: Collection | None
    record_ids: NDArray[np.int64]
    day_numbers: NDArray[np.int64]


def encode_records(texts: Sequence[tuple[str, str]]) -> list[bytes]:
    """Return the encoding of each (claim, title) pair in `texts`, as published."""
    return encode_texts(
        [(clean_text(claim[:_MAX_FIELD_LENGTH]), clean_text(title[:_MAX_FIELD_LENGTH])) for claim, title in texts]
    )


def _read_summary_row(connection: sqlite3.Connection) -> tuple[str, int]:
    revision, count = connection.execute("SELECT revision, count FROM summary").fetchone()
    return revision, count


def _read_snapshot(connection: sqlite3.Connection) -> _Snapshot:
    revision, count = _read_summary_row(connection)
    rows = connection.execute("SELECT id, day_number FROM distinct_records ORDER BY id").fetchall()
    record_ids, day_numbers = np.array(rows, np.int64).reshape(-1, 2).T
    cursor = connection.execute(
        "SELECT encoding FROM distinct_records JOIN encodings ON encodings.id = encoding_id "
        "ORDER BY distinct_records.id"
    )
    blocks = iter(lambda: [encoding for (encoding,) in cursor.fetchmany(BLOCK_SIZE)], [])
    return _Snapshot(revision, Collection(blocks) if count else None, record_ids, day_numbers)


def _check_search_options(top_k: object, min_score: object) -> None:
    if isinstance(top_k, bool) or not isinstance(top_k, Integral) or int(top_k) < 1:
        raise InputError(f"Expected top_k to be a positive integer, got {top_k!r}.")
    if min_score is not None and not (isinstance(min_score, Real) and 0 <= float(min_score) <= 1):
        raise InputError(f"Expected min_score to be None or a number from 0 to 1, got {min_score!r}.")


class FactCheckIndex:
    """Published fact-checks in one SQLite file.

    An instance is thread-safe, pickles as its path, holds no open file, and sees changes that other processes make.
    Any method raises `DataError` if the file cannot be used. Importing and searching raise `ModelError` if the
    encoders are neither cached nor downloadable.

    Args:
        path: The file, which is created if it does not exist.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self._snapshot: _Snapshot | None = None
        self._snapshot_lock = threading.Lock()
        storage.initialize_file(self.path)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)

    def __repr__(self) -> str:
        return f"FactCheckIndex({str(self.path)!r})"

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        with storage.connect(self.path) as connection:
            storage.check_schema(connection, self.path)  # the file may have been replaced
            yield connection

    def _load_snapshot(self) -> _Snapshot:
        with self._snapshot_lock, self._connect() as connection:
            connection.execute("BEGIN")
            revision, count = _read_summary_row(connection)
            if self._snapshot is None or self._snapshot.revision != revision:
                self._snapshot = None  # free the old revision first
                with ThreadPoolExecutor(1) as pool:
                    if count:
                        pool.submit(load_encoders)  # if it fails, the next call raises the error
                    self._snapshot = _read_snapshot(connection)
                    connection.rollback()  # a download must not block writers
            return self._snapshot

    def preload(self) -> None:
        """Load the records and the encoders now, instead of in the first search."""
        if self._load_snapshot().collection:
            load_encoders()

    def search(self, text: Article, top_k: int = 3, min_score: float | None = None) -> list[FactCheckMatch]:
        """Return the fact-checks whose claim `text` contains, best first.

        Args:
            text: A string, or a mapping with `title` and `text`.
            top_k: The maximum number of matches.
            min_score: The lowest `score` to return. None is the shipped threshold.

        Raises:
            ArticleError: `text` is not an article, or is too long.
            InputError: `top_k` or `min_score` is out of range.
        """
        _check_search_options(top_k, min_score)
        passages = split_passages(get_article_text(text))
        threshold = load_reranker().match_threshold if min_score is None else min_score
        # No lock is held during the search, so that it never delays a writer. It is repeated if one committed.
        while passages and (snapshot := self._load_snapshot()).collection:
            hits = search_collection(snapshot.collection, snapshot.day_numbers, passages, top_k)
            with self._connect() as connection:
                connection.execute("BEGIN")
                if _read_summary_row(connection)[0] == snapshot.revision:
                    query = f"SELECT {', '.join(storage.FIELD_NAMES)} FROM records WHERE id = ?"
                    return [
                        FactCheckMatch(
                            *connection.execute(query, (int(snapshot.record_ids[row]),)).fetchone(),
                            score=score,
                            start=passage.start,
                            end=passage.end,
                        )
                        for row, score, passage in hits
                        if score >= threshold
                    ]
        return []

    def search_many(
        self, texts: Iterable[Article], top_k: int = 3, min_score: float | None = None
    ) -> list[list[FactCheckMatch]]:
        """Return the result of `search` for each of `texts`, which may also be a DataFrame."""
        _check_search_options(top_k, min_score)
        if isinstance(texts, str):
            raise TypeError("Expected a list of texts. For one text, call search.")
        return [self.search(text, top_k, min_score) for text in iter_articles(texts)]

    def get_summary(self) -> IndexSummary:
        """Return the number of distinct fact-checks and the date of the latest import."""
        with self._connect() as connection:
            query = "SELECT count, (SELECT max(date) FROM sources) FROM summary"
            return IndexSummary(*connection.execute(query).fetchone())

    def list_sources(self) -> list[SourceSummary]:
        """Return the sources, in the order they were first added."""
        query = """SELECT name, (SELECT count(*) FROM records WHERE source_id = sources.id), date, state
            FROM sources ORDER BY id"""
        with self._connect() as connection:
            return [
                SourceSummary(name, count, date, json.loads(state).get("options", {}))
                for name, count, date, state in connection.execute(query)
            ]

    def get_source_state(self, name: str) -> dict[str, Any] | None:
        """Return the `state` of the latest import of the source `name`, or None if there is no such source."""
        with self._connect() as connection:
            row = connection.execute("SELECT state FROM sources WHERE name = ?", (name,)).fetchone()
        return None if row is None else dict(json.loads(row[0]))

    def import_records(
        self,
        source_name: str,
        records: Iterable[FactCheck],
        *,
        state: dict[str, Any] | None = None,
        drop_missing: bool = True,
        progress: ProgressCallback | None = None,
    ) -> ImportCounts:
        """Add or update a source atomically. An interrupted import keeps only its embeddings, for the next attempt.

        Args:
            source_name: The source's unique name.
            records: Its fact-checks, which are streamed. A record is identified by its URL (or, without one, its
                publisher) and its claim (or title). Of several with one identity, the first is kept.
            state: JSON data to store with the source. It is read after `records` is exhausted.
            drop_missing: Whether to delete the source's records that `records` no longer has.
            progress: Called while new texts are embedded.
        """
        with self._connect() as connection:
            state = {} if state is None else state
            return storage.write_source(connection, source_name, records, state, drop_missing, encode_records, progress)

    def add_source(self, source: str | os.PathLike[str], **options: Any) -> ImportReport:
        """Import a file, a URL or `datacommons`; see `ingestion.add_source` for `options` and the result."""
        from fakenews.factchecks import ingestion

        return ingestion.add_source(self, source, **options)

    def update(self, **options: Any) -> list[ImportReport]:
        """Read every source again and apply what changed; see `ingestion.update_sources`."""
        from fakenews.factchecks import ingestion

        return ingestion.update_sources(self, **options)

    def remove_source(self, name: str) -> int:
        """Delete the source `name` and return its record count, or raise `DataError` if there is no such source."""
        with self._connect() as connection:
            deleted_count = storage.delete_source(connection, name)
        if deleted_count is None:
            raise DataError(f"{self.path} has no source named {name}. List them with: fakenews factchecks list")
        return deleted_count

    def copy_to(self, path: str | os.PathLike[str]) -> None:
        """Write a compact copy for publishing to the new file `path`.

        The copy has numbered sources without their state, since names and options can hold local paths and API keys.
        """
        target_path = Path(path).absolute()
        if target_path.exists():
            raise DataError(f"The index cannot be copied to {target_path}, which already exists.")
        with self._connect() as connection, storage.connect(target_path, "rwc") as target:
            connection.backup(target)
            target.executescript(
                """UPDATE sources SET name = CAST(id AS BLOB), state = '{}';
                UPDATE sources SET name = 'source ' || id;
                DELETE FROM encodings WHERE id NOT IN (SELECT encoding_id FROM records);
                VACUUM;"""
            )
