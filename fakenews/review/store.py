"""List, decide, split and prune the stories of a review queue."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from fakenews.errors import DataError
from fakenews.factchecks.types import IndexSummary
from fakenews.review.items import (
    HALF_LIFE_SECONDS,
    create_story,
    load_fact_checks,
    load_item,
    refresh_stories,
    replace_surrogates,
)
from fakenews.review.types import (
    MAX_NOTE_LENGTH,
    MAX_REVIEWER_LENGTH,
    ConflictError,
    HistoryEntry,
    QueueStory,
    StoryFilter,
    UnknownStoryError,
)
from fakenews.tables.review_queue import Decision, connect_queue
from fakenews.triage.copies import COPY_INDEX_SCHEMA, PAGE_CACHE_KILOBYTES

_MAX_ROW_ID = 2**63 - 1
_STATUS_CONDITIONS = {None: "1", "open": "decision_id IS NULL", "decided": "decision_id IS NOT NULL"}


class QueueSummary(NamedTuple):
    """A queue's story counts and filter values, and what its latest addition used.

    Attributes:
        index_summary: The fact-check index that was searched, or None.
        groups_claims: False if the encoders were needed and unavailable.
    """

    open_count: int
    decided_count: int
    outlets: list[str]
    languages: list[str]
    index_summary: IndexSummary | None
    groups_claims: bool


def _build_item_conditions(story_filter: StoryFilter) -> dict[str, str]:
    """Return the SQL conditions on `items` that `story_filter` sets, each with its parameter."""
    words = replace_surrogates(story_filter.search).replace('"', " ").replace("\0", " ").split()
    conditions = {
        "search MATCH ?": " ".join(f'"{word}"' for word in words),
        "outlet = ?": story_filter.outlet.strip(),
        "language = ?": story_filter.language,
        "day >= ?": story_filter.since,
        "day <= ?": story_filter.until,
    }
    return {condition: str(value) for condition, value in conditions.items() if value}


class ReviewQueue:
    """The operations on one `connection` to a queue. Use one instance for each thread."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    @contextmanager
    def open_transaction(self, *, write: bool) -> Iterator[None]:
        """Run a block on one snapshot and, with `write`, under the write lock. A nested block joins the outer one."""
        if self.connection.in_transaction:
            yield
            return
        self.connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            yield
            self.connection.execute("COMMIT")
        finally:
            if self.connection.in_transaction:
                self.connection.execute("ROLLBACK")

    def _select_column(self, query: str, *parameters: object) -> list[Any]:
        return [value for (value,) in self.connection.execute(query, parameters)]

    def get_setting(self, name: str) -> Any:
        """Return the JSON value stored under `name`, or None."""
        return next(map(json.loads, self._select_column("SELECT value FROM settings WHERE name = ?", name)), None)

    def set_setting(self, name: str, value: object) -> None:
        """Store the JSON `value` under `name`."""
        self.connection.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, json.dumps(value)))

    def get_summary(self, max_outlets: int = 500) -> QueueSummary:
        """Return the summary, with the first `max_outlets` outlets in alphabetical order."""

        def list_values(column: str) -> list[str]:  # seeks through the index, where DISTINCT may scan all of it
            return self._select_column(
                f"WITH RECURSIVE seek (value) AS (SELECT min({column}) FROM items UNION ALL "
                f"SELECT (SELECT min({column}) FROM items WHERE {column} > value) FROM seek WHERE value IS NOT NULL "
                "LIMIT ?) SELECT value FROM seek WHERE value IS NOT NULL",
                max_outlets,
            )

        with self.open_transaction(write=False):
            (story_count,) = self._select_column("SELECT count(*) FROM stories")
            (decided_count,) = self._select_column("SELECT count(*) FROM stories WHERE decision_id IS NOT NULL")
            index = self.get_setting("index")
            return QueueSummary(
                story_count - decided_count,
                decided_count,
                list_values("outlet"),
                list_values("language"),
                index and IndexSummary(*index),
                self.get_setting("groups_claims") is not False,
            )

    def get_story(self, story_id: int, item_limit: int = 1, item_offset: int = 0) -> QueueStory:
        """Return the story `story_id` with its lead, and `item_limit` - 1 other items from `item_offset` on.

        Raises:
            UnknownStoryError: There is no such story.
        """
        with self.open_transaction(write=False):
            row = self.connection.execute(
                "SELECT decision_id, revision, lead_id, item_count, last_added_at, sort_key FROM stories WHERE id = ?",
                [story_id if 0 < story_id <= _MAX_ROW_ID else 0],
            ).fetchone()
            if row is None:
                raise UnknownStoryError(f"The queue has no story with id {story_id}. It may have been pruned.")
            decision_id, revision, lead_id, item_count, last_added_at, sort_key = row
            item_ids = self._select_column(
                "SELECT id FROM items WHERE story_id = ? AND id != ? ORDER BY judged_score DESC, id LIMIT ? OFFSET ?",
                *(story_id, lead_id, item_limit - 1, item_offset),
            )
            entries = self.connection.execute(
                "SELECT id, action, decision, note, reviewer, created_at FROM history WHERE story_id = ? ORDER BY id",
                [story_id],
            )
            history = list(map(HistoryEntry._make, entries))
            return QueueStory(
                id=story_id,
                items=[load_item(self.connection, item_id) for item_id in (lead_id, *item_ids)],
                item_count=item_count,
                fact_checks=load_fact_checks(self.connection, story_id),
                priority=2 ** (sort_key - max(time.time(), last_added_at) / HALF_LIFE_SECONDS),
                sort_key=sort_key,
                last_added_at=last_added_at,
                revision=revision,
                history=history,
                decision=next((entry for entry in history if entry.id == decision_id), None),
            )

    def get_stories(self, story_ids: Iterable[int]) -> list[QueueStory]:
        """Return those of the stories `story_ids` that exist."""
        query = "SELECT id FROM stories WHERE id IN (SELECT value FROM json_each(?))"
        with self.open_transaction(write=False):
            return list(map(self.get_story, self._select_column(query, json.dumps(list(story_ids)))))

    def list_stories(
        self, story_filter: StoryFilter, limit: int = -1, after: tuple[float, int] | None = None, item_limit: int = 1
    ) -> list[QueueStory]:
        """Return the stories that pass `story_filter`, by descending priority.

        Args:
            story_filter: The conditions.
            limit: The maximum number of stories, or -1 for all.
            after: The `sort_key` and `id` of the last story of the previous page.
            item_limit: As for `get_story`.
        """
        conditions = [_STATUS_CONDITIONS[story_filter.status]]
        parameters: list[object] = []
        if item_conditions := _build_item_conditions(story_filter):
            tables = "search JOIN items ON id = search.rowid" if "search MATCH ?" in item_conditions else "items"
            conditions.append(f"id IN (SELECT story_id FROM {tables} WHERE {' AND '.join(item_conditions)})")
            parameters += item_conditions.values()
        if after:
            conditions.append("(sort_key, id) < (?, ?)")
            parameters += after
        query = f"SELECT id FROM stories WHERE {' AND '.join(conditions)} ORDER BY sort_key DESC, id DESC LIMIT ?"
        with self.open_transaction(write=False):
            return [self.get_story(story_id, item_limit) for story_id in self._select_column(query, *parameters, limit)]

    def _append_history(self, story: QueueStory, action: str, decision: str | None, note: str, reviewer: str) -> int:
        for name, value, limit in (("note", note, MAX_NOTE_LENGTH), ("reviewer", reviewer, MAX_REVIEWER_LENGTH)):
            if len(value) > limit:
                raise DataError(f"Expected a {name} of at most {limit:,} characters, received {len(value):,}.")
        texts = (replace_surrogates(text).strip() for text in (note, reviewer))
        (entry_id,) = self._select_column(
            "INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
            *(story.id, action, decision, *texts, time.time(), story.decision and story.decision.id),
        )
        return int(entry_id)

    def _advance_revision(self, story_id: int, decision_id: int | None) -> QueueStory:
        self.connection.execute(
            "UPDATE stories SET decision_id = ?, revision = revision + 1 WHERE id = ?", (decision_id, story_id)
        )
        return self.get_story(story_id)

    @staticmethod
    def _check_revision(story: QueueStory, revision: int | None, outcome: str = "Nothing was changed.") -> None:
        if revision not in (None, story.revision):
            change = next((entry.describe() for entry in reversed(story.history) if entry.action != "conflict"), None)
            raise ConflictError(f"Someone changed this story first{f': {change}' if change else ''}. {outcome}")

    def decide_story(
        self, story_id: int, decision: Decision, note: str = "", reviewer: str = "", revision: int | None = None
    ) -> QueueStory:
        """Record `decision`, with a `note` and the `reviewer`'s name, and return the story. It is on disk on return.

        Raises:
            ConflictError: `revision` is given and is not the story's. The decision is in the history, not in force.
            DataError: There is no story `story_id`, or `note` or `reviewer` is too long.
        """
        with self.open_transaction(write=True):
            story = self.get_story(story_id)
            if revision in (None, story.revision):
                story = self._advance_revision(
                    story_id, self._append_history(story, "decide", decision, note, reviewer)
                )
                revision = None
            else:
                self._append_history(story, "conflict", decision, note, reviewer)
        self._check_revision(story, revision, "Your decision and note are in its history. Decide again to apply them.")
        return story

    def undo_decision(self, story_id: int, reviewer: str = "", revision: int | None = None) -> QueueStory:
        """Restore the decision, or the open state, that preceded the one in force, and return the story.

        Raises:
            ConflictError: `revision` is given and is not the story's.
            DataError: There is no story `story_id`, or it is open.
        """
        with self.open_transaction(write=True):
            story = self.get_story(story_id)
            self._check_revision(story, revision)
            if story.decision is None:
                raise DataError(f"Story {story_id} is open: it has no decision to undo.")
            self._append_history(story, "undo", story.decision.decision, "", reviewer)
            (previous_id,) = self._select_column("SELECT previous_id FROM history WHERE id = ?", story.decision.id)
            return self._advance_revision(story_id, previous_id)

    def split_story(
        self, story_id: int, item_ids: Sequence[int], reviewer: str = "", revision: int | None = None
    ) -> QueueStory:
        """Move `item_ids`, and the items with the very same words, to a new open story, and return that.

        Raises:
            ConflictError: `revision` is given and is not the story's.
            DataError: There is no story `story_id`, an item is not in it, or either story would be empty.
        """
        with self.open_transaction(write=True):
            story = self.get_story(story_id)
            self._check_revision(story, revision)
            query = "SELECT id, digest FROM items JOIN fingerprints ON item_id = id WHERE story_id = ?"
            digests = dict(self.connection.execute(query, [story_id]))
            if not item_ids or not digests.keys() >= set(item_ids):
                raise DataError(f"Select one or more items of story {story_id} to split off.")
            moved_digests = {digests[item_id] for item_id in item_ids}
            moved_ids = [item_id for item_id, digest in digests.items() if digest in moved_digests]
            if len(moved_ids) == len(digests):
                raise DataError("A split must leave an item in the story. Items with the same words move together.")
            new_id = create_story(self.connection)
            self.connection.executemany(
                "UPDATE items SET story_id = ? WHERE id = ?", [(new_id, item_id) for item_id in moved_ids]
            )
            refresh_stories(self.connection, (story_id, new_id))
            self._append_history(story, "split", None, f"Moved {len(moved_ids):,} to story {new_id}", reviewer)
            self._advance_revision(story_id, story.decision and story.decision.id)
            return self.get_story(new_id)

    def prune_items(self, before: float) -> int:
        """Delete the items of open stories that were added `before` a Unix time, and return their number.

        Raises:
            DataError: A reader keeps the old pages in the write-ahead log.
        """
        with self.open_transaction(write=True):
            story_ids = self._select_column(
                "DELETE FROM items WHERE added_at < ? "
                "AND story_id IN (SELECT id FROM stories WHERE decision_id IS NULL) RETURNING story_id",
                before,
            )
            for table in ("contents", "fingerprints", "bands"):
                self.connection.execute(f"DELETE FROM {table} WHERE item_id NOT IN (SELECT id FROM items)")
            self.connection.execute("DELETE FROM claims WHERE digest NOT IN (SELECT digest FROM fingerprints)")
            refresh_stories(self.connection, set(story_ids))
            # A deletion only adds tombstones to the full-text index: merging its segments removes the words.
            self.connection.execute("INSERT INTO search (search) VALUES ('optimize')")
        self.connection.execute("VACUUM")
        if self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise DataError(
                f"Deleted {len(story_ids):,} items, but their text is still on disk, because another program is "
                "reading the queue. Close it, and prune again."
            )
        return len(story_ids)


@contextmanager
def open_queue(path: Path, *, create: bool = False) -> Iterator[ReviewQueue]:
    """Yield the queue at `path`. With `create`, a missing file is initialized.

    Raises:
        DataError: The file is missing, is not a queue, has a newer schema, or is damaged, locked or read-only.
    """
    schema = Path(__file__).with_name("schema.sql").read_text("utf-8") + COPY_INDEX_SCHEMA if create else None
    with connect_queue(path, schema) as connection:
        # Set after the schema exists, so that the file's own header identifies it.
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute(f"PRAGMA cache_size = -{PAGE_CACHE_KILOBYTES}")
        yield ReviewQueue(connection)
