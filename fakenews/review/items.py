"""Read and write the rows of items, and derive each story's row from them."""

import json
import math
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, date, datetime
from email.utils import parsedate_to_datetime

from fakenews.factchecks.types import FactCheckMatch
from fakenews.inference.types import Evidence
from fakenews.triage.articles import ArticleRecord, ArticleScore, ArticleText, FactCheckHit
from fakenews.triage.stories import TriageItem, compute_weight, merge_fact_checks

HALF_LIFE_SECONDS = 2 * 24 * 3600

# Not `source`, `file` or `sender`: a chat export's file is named after a person or a phone number.
_STORED_ARTICLE_FIELDS = ("title", "url", "outlet", "date", "is_partial", "sent")
_MAX_MATCHED_ITEMS = 10


def replace_surrogates(text: str) -> str:
    """Return `text` with `?` for each lone surrogate, which UTF-8 cannot encode."""
    return text.encode(errors="replace").decode()


def _dump_json(value: object) -> str:
    return replace_surrogates(json.dumps(value, ensure_ascii=False))


def _parse_day(text: str | None, added_at: float) -> str:
    """Return the ISO 8601 or RFC 2822 date in `text`, or else the date of `added_at`. 01/02/2027 is ambiguous."""
    with suppress(ValueError):
        return date.fromisoformat((text or "")[:10]).isoformat()
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(text or "").date().isoformat()
    return datetime.fromtimestamp(added_at, UTC).date().isoformat()


def write_item(
    connection: sqlite3.Connection, item: TriageItem, text: ArticleText, story_id: int, added_at: float
) -> int:
    """Store `item` and return its id. An `item.id` of 0 adds a row; any other replaces that row."""
    article, score = item.article, item.score
    (item_id,) = connection.execute(
        "INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
        (
            item.id or None,
            story_id,
            added_at,
            _parse_day(article.date or article.sent, added_at),
            article.outlet and replace_surrogates(article.outlet),
            score.language,
            score.fake if score.is_judged else None,
            max((hit.match.score for hit in score.fact_checks or ()), default=None),
            article.is_partial or not text.body.strip(),
        ),
    ).fetchone()
    connection.execute("DELETE FROM contents WHERE item_id = ?", [item_id])
    article_json = _dump_json({name: getattr(article, name) for name in _STORED_ARTICLE_FIELDS})
    connection.execute(
        "INSERT INTO contents VALUES (?, ?, ?, ?, ?)",
        (item_id, article_json, _dump_json(asdict(score)), *map(replace_surrogates, text)),
    )
    return int(item_id)


def replace_item(connection: sqlite3.Connection, item: TriageItem, text: ArticleText) -> int | None:
    """Store `item` over the row with its id, and return its story's id, or None if it has been pruned."""
    if row := connection.execute("SELECT story_id, added_at FROM items WHERE id = ?", [item.id]).fetchone():
        write_item(connection, item, text, *row)
    return row[0] if row else None


def load_item(connection: sqlite3.Connection, item_id: int) -> TriageItem:
    """Return the item `item_id`, which must exist."""
    row = connection.execute("SELECT article, score FROM contents WHERE item_id = ?", [item_id]).fetchone()
    article, score = map(json.loads, row)
    score["evidence"] = tuple(Evidence(**passage) for passage in score["evidence"])
    if (hits := score["fact_checks"]) is not None:
        score["fact_checks"] = tuple(FactCheckHit(FactCheckMatch(**match), passage) for match, passage in hits)
    return TriageItem(item_id, ArticleRecord(**article), ArticleScore(**score))


def load_text(connection: sqlite3.Connection, item_id: int) -> ArticleText:
    """Return the text of the item `item_id`, which is empty if it has been pruned."""
    row = connection.execute("SELECT headline, body FROM contents WHERE item_id = ?", [item_id]).fetchone()
    return ArticleText(*(row or ("", "")))


def load_fact_checks(connection: sqlite3.Connection, story_id: int) -> tuple[FactCheckHit, ...]:
    """Return the best fact-check matches of the items of `story_id`."""
    rows = connection.execute(
        "SELECT id FROM items WHERE story_id = ? AND match_score IS NOT NULL ORDER BY match_score DESC LIMIT ?",
        (story_id, _MAX_MATCHED_ITEMS),
    )
    return merge_fact_checks(
        hit for (item_id,) in rows for hit in load_item(connection, item_id).score.fact_checks or ()
    )


def create_story(connection: sqlite3.Connection) -> int:
    """Add an open story and return its id. The caller gives it items, and then calls `refresh_stories`."""
    return int(connection.execute("INSERT INTO stories DEFAULT VALUES RETURNING id").fetchone()[0])


def refresh_stories(connection: sqlite3.Connection, story_ids: Iterable[int]) -> None:
    """Recompute the lead, count and priority of each of `story_ids`, or delete it if it has no items.

    Each arrival adds the story's weight to its priority, and counts half as much after every `HALF_LIFE_SECONDS`.
    """
    for story_id in story_ids:
        rows = connection.execute(
            "SELECT id, judged_score, added_at FROM items WHERE story_id = ? ORDER BY judged_score DESC, id", [story_id]
        ).fetchall()
        if not rows:
            connection.execute("DELETE FROM stories WHERE id = ?", [story_id])
            connection.execute("DELETE FROM history WHERE story_id = ?", [story_id])
            continue
        lead_id, fake, _ = rows[0]
        last_added_at = max(added_at for *_, added_at in rows)
        arrivals = sum(2 ** ((added_at - last_added_at) / HALF_LIFE_SECONDS) for *_, added_at in rows)
        weight = compute_weight(fake, load_fact_checks(connection, story_id))
        sort_key = math.log2(arrivals * weight) + last_added_at / HALF_LIFE_SECONDS
        connection.execute(
            "UPDATE stories SET lead_id = ?, item_count = ?, last_added_at = ?, sort_key = ? WHERE id = ?",
            (lead_id, len(rows), last_added_at, sort_key, story_id),
        )
