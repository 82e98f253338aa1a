"""Add new articles to a review queue, and remember what has been fetched.

Scoring, searching and encoding happen outside the write lock, so that reviewers wait only for the inserts of one batch.
"""

import logging
import time
from collections import UserDict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

from fakenews.review.claims import ClaimLinker
from fakenews.review.identity import KeyGenerator, canonicalize_url, compute_key, compute_url_key, redact_message
from fakenews.review.items import create_story, load_text, refresh_stories, replace_item, write_item
from fakenews.review.store import ReviewQueue
from fakenews.review.types import StoryFilter
from fakenews.sources.types import CacheValidators, FetchHistory
from fakenews.triage.articles import ArticleRecord, ArticleScore, ArticleScorer, ArticleText, batch_articles
from fakenews.triage.copies import CopyIndex, Fingerprint, find_item_by_digest
from fakenews.triage.ranking import Ranking, build_ranking
from fakenews.triage.stories import TriageItem, is_short_claim

logger = logging.getLogger(__name__)

_ITEMS_PER_TRANSACTION = 128
_MAX_REMATCHED_STORIES = 200


class _KnownKey(NamedTuple):
    item_id: int | None  # None if the item has been pruned
    is_incomplete: bool


def _find_key(queue: ReviewQueue, key: bytes | None) -> _KnownKey | None:
    query = "SELECT id, is_incomplete FROM known_keys LEFT JOIN items ON id = item_id WHERE key = ?"
    row = queue.connection.execute(query, [key]).fetchone()
    return _KnownKey(row[0], bool(row[1])) if row else None


def _compute_link_key(url: str) -> bytes:
    return compute_key("link", canonicalize_url(url) or url)


@dataclass(frozen=True)
class _KnownUrls:
    """The links that need not be fetched, as a container."""

    queue: ReviewQueue

    def __contains__(self, url: object) -> bool:
        if _find_key(self.queue, _compute_link_key(str(url))):
            return True
        known_key = _find_key(self.queue, compute_url_key(str(url)))
        return known_key is not None and not known_key.is_incomplete


class _KnownValidators(UserDict[Any, CacheValidators]):
    """Validators that are stored under the hash of a URL, and looked up by the URL."""

    def __contains__(self, url: object) -> bool:
        return compute_key("feed", url) in self.data

    def __getitem__(self, url: str) -> CacheValidators:
        return self.data[compute_key("feed", url)]


@contextmanager
def record_fetches(queue: ReviewQueue) -> Iterator[FetchHistory]:
    """Yield the history under which no link in `queue` is fetched again, and its feeds are asked conditionally.

    What the block fetches is stored only if it completes, so that an interrupted run skips nothing the next time.
    """
    rows = queue.connection.execute("SELECT key, etag, last_modified FROM feeds")
    known_validators = _KnownValidators({key: CacheValidators(*validators) for key, *validators in rows})
    history = FetchHistory(known_urls=_KnownUrls(queue), known_validators=known_validators)
    yield history
    if history.skipped_count:
        logger.info("Did not fetch %d known links or unchanged feeds", history.skipped_count)
    with queue.open_transaction(write=True):
        link_keys = [[_compute_link_key(url)] for url in history.fetched_urls]
        queue.connection.executemany("INSERT OR IGNORE INTO known_keys VALUES (?, NULL)", link_keys)
        feeds = [(compute_key("feed", url), *validators) for url, validators in history.validators.items()]
        queue.connection.executemany("INSERT OR REPLACE INTO feeds VALUES (?, ?, ?)", feeds)


class _Candidate(NamedTuple):
    record: ArticleRecord
    fingerprint: Fingerprint
    keys: list[bytes]


class _Intake:
    """The state of one run: the items that it added or could not read, and the number that were known."""

    def __init__(self, queue: ReviewQueue, scorer: ArticleScorer) -> None:
        self._queue, self._connection, self._scorer = queue, queue.connection, scorer
        self._copy_index = CopyIndex(queue.connection, partial(load_text, queue.connection))
        self._claim_linker = ClaimLinker(queue)
        self._key_generator = KeyGenerator()
        self.items: list[TriageItem] = []
        self.story_ids: dict[int, int] = {}
        self.known_count = 0

    def _find_target_id(self, candidate: _Candidate) -> int | None:
        """Return 0 if `candidate` is new, the id of the incomplete item that it replaces, or None if it is known."""
        known_keys = [known_key for key in candidate.keys if (known_key := _find_key(self._queue, key))]
        if not known_keys:
            return 0
        is_complete = not candidate.record.is_partial and candidate.fingerprint.text.body.strip()
        return known_keys[0].item_id if is_complete and all(key.is_incomplete for key in known_keys) else None

    def iter_candidates(self, articles: Iterable[tuple[ArticleRecord, ArticleText | None]]) -> Iterator[_Candidate]:
        """Yield those of `articles` that are readable and not known."""
        for record, text in articles:
            # A message's link that is known was not fetched, but sending it in again counts as an arrival.
            is_unfetched_link = text is None and record.sent and record.url in _KnownUrls(self._queue)
            if is_unfetched_link:
                known_key = _find_key(self._queue, compute_url_key(record.url))
                if not (known_key and known_key.item_id):
                    self.known_count += 1
                    continue
                text = load_text(self._connection, known_key.item_id)
                record = replace(record, title=text.format_title(), error_message=None)
            if text is None or not text.join().strip():
                error_message = record.error_message or "It has no text."
                self.items.append(TriageItem(0, replace(record, error_message=error_message), ArticleScore()))
                continue
            redacted_record, redacted_text = redact_message(record, text)
            fingerprint = Fingerprint(redacted_text)
            candidate = _Candidate(redacted_record, fingerprint, self._key_generator.generate_keys(record, fingerprint))
            if self._find_target_id(candidate) is None:
                self.known_count += 1
            else:
                yield candidate

    def _choose_story(self, fingerprint: Fingerprint, claim_digest: bytes | None) -> int:
        item_id = self._copy_index.find_copy(fingerprint) or find_item_by_digest(self._connection, claim_digest)
        if item_id is None:
            return create_story(self._connection)
        return int(self._connection.execute("SELECT story_id FROM items WHERE id = ?", [item_id]).fetchone()[0])

    def _store_candidate(self, candidate: _Candidate, score: ArticleScore, claim_digest: bytes | None) -> int | None:
        """Store `candidate` unless another row or another run has done so meanwhile, and return its story's id."""
        record, fingerprint, keys = candidate
        if (item_id := self._find_target_id(candidate)) is None:
            self.known_count += 1
            return None
        item = TriageItem(item_id, record, score)
        if item_id:
            self.known_count += 1
            story_id = replace_item(self._connection, item, fingerprint.text)
        else:
            story_id = self._choose_story(fingerprint, claim_digest)
            item_id = write_item(self._connection, item, fingerprint.text, story_id, time.time())
            self.items.append(item._replace(id=item_id))
            self.story_ids[item_id] = story_id
        self._copy_index.add_text(item_id, fingerprint)
        key_rows = [(key, item_id) for key in (*keys, compute_url_key(record.url)) if key]
        self._connection.executemany("INSERT OR IGNORE INTO known_keys VALUES (?, ?)", key_rows)
        return story_id

    def add_batch(self, candidates: Sequence[_Candidate]) -> None:
        """Score, group and store `candidates`."""
        fingerprints = [candidate.fingerprint for candidate in candidates]
        scores = self._scorer.score_articles([(record, fingerprint.text) for record, fingerprint, _ in candidates])
        scores = [
            self._scorer.add_evidence(score, fingerprint.text) if score.is_judged and score.verdict != "real" else score
            for score, fingerprint in zip(scores, fingerprints, strict=True)
        ]
        same_claims = self._claim_linker.link_claims(
            {
                fingerprint.digest: fingerprint.text
                for fingerprint in fingerprints
                if is_short_claim(fingerprint.text) and not find_item_by_digest(self._connection, fingerprint.digest)
            }
        )
        for pairs in batched(zip(candidates, scores, strict=True), _ITEMS_PER_TRANSACTION, strict=False):
            with self._queue.open_transaction(write=True):
                story_ids = {
                    self._store_candidate(candidate, score, same_claims.get(candidate.fingerprint.digest))
                    for candidate, score in pairs
                }
                refresh_stories(self._connection, filter(None, story_ids))


def _match_open_stories(queue: ReviewQueue, scorer: ArticleScorer) -> None:
    """Search the index again for the first open stories, if it has changed since the last run."""
    if scorer.index is None or queue.get_setting("index") == (summary := list(astuple(scorer.index.get_summary()))):
        return
    stories = queue.list_stories(StoryFilter("open"), _MAX_REMATCHED_STORIES)
    texts = [load_text(queue.connection, story.lead.id) for story in stories]
    scores = scorer.add_fact_checks([story.lead.score for story in stories], texts)
    with queue.open_transaction(write=True):
        for story, score, text in zip(stories, scores, texts, strict=True):
            if story_id := replace_item(queue.connection, story.lead._replace(score=score), text):
                refresh_stories(queue.connection, [story_id])
        queue.set_setting("index", summary)


def add_articles(
    queue: ReviewQueue, articles: Iterable[tuple[ArticleRecord, ArticleText | None]], scorer: ArticleScorer, top: int
) -> Ranking:
    """Add those of `articles` that `queue` does not know, scored by `scorer`. An interrupted run keeps what it added.

    Returns:
        The ranking of the new and the unreadable items, with evidence for the first `top`. Its stories are the open
        ones that gained an item, with the ids, counts and priorities that they have in the queue.
    """
    _match_open_stories(queue, scorer)
    intake = _Intake(queue, scorer)
    for candidates in batch_articles(intake.iter_candidates(articles), lambda candidate: candidate.fingerprint.text):
        intake.add_batch(candidates)
    open_stories = {
        story.id: story for story in queue.get_stories(set(intake.story_ids.values())) if story.decision is None
    }
    decided_count = sum(story_id not in open_stories for story_id in intake.story_ids.values())
    logger.info(
        "Queue: %d new items, of which %d joined decided stories; %d already known",
        *(len(intake.story_ids), decided_count, intake.known_count),
    )
    return build_ranking(
        intake.items, intake.story_ids, open_stories, top, scorer, partial(load_text, queue.connection)
    )
