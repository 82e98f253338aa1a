"""Score articles in one pass, group them into stories, and order the stories by priority."""

import pickle
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import batched
from operator import itemgetter
from typing import TYPE_CHECKING, Unpack

from fakenews.inference.types import ScoringKwargs
from fakenews.triage.articles import ArticleRecord, ArticleScore, ArticleScorer, ArticleText, batch_articles
from fakenews.triage.copies import COPY_INDEX_SCHEMA, PAGE_CACHE_KILOBYTES, CopyIndex, Fingerprint
from fakenews.triage.outlets import OutletRating, rate_outlets
from fakenews.triage.stories import Story, TriageItem, compute_weight, is_short_claim, merge_fact_checks

if TYPE_CHECKING:
    from fakenews.factchecks.index import FactCheckIndex
    from fakenews.inference.predictor import Predictor

_FINGERPRINT_BATCH_SIZE = 64


@dataclass(frozen=True)
class Ranking:
    """The result of a triage.

    Attributes:
        items: Every item, in input order.
        story_ids: The story of each item that has a text, by item id.
        stories: The stories to read, by descending priority. Their first `top` leads have evidence.
        top: How many `articles` and `stories` have evidence.
    """

    items: list[TriageItem]
    story_ids: dict[int, int]
    stories: list[Story]
    top: int

    @property
    def articles(self) -> list[TriageItem]:
        """The items that have a score, highest first."""
        return sort_by_score(item for item in self.items if item.score.fake is not None)

    @property
    def skipped(self) -> list[TriageItem]:
        """The items that have an error, in input order."""
        return [item for item in self.items if item.error_message]

    def rate_outlets(self) -> list[OutletRating]:
        """Return the outlets of `articles`, by descending score."""
        return rate_outlets(self.articles, self.story_ids)


def sort_by_score(items: Iterable[TriageItem]) -> list[TriageItem]:
    """Return `items` by descending score, with the unscored ones last and ties in their original order."""
    return sorted(items, key=lambda item: 1 if item.score.fake is None else -item.score.fake)


def _put_lead_first(items: list[TriageItem]) -> list[TriageItem]:
    return sorted(items, key=lambda item: -(item.score.fake or 0) if item.score.is_judged else 1)


def _build_story(story_id: int, items: list[TriageItem]) -> Story:
    fact_checks = merge_fact_checks(hit for item in items for hit in item.score.fact_checks or ())
    story = Story(story_id, _put_lead_first(items), len(items), fact_checks, 0)
    return replace(story, priority=len(items) * compute_weight(story.fake, fact_checks))


def build_ranking(
    items: list[TriageItem],
    story_ids: dict[int, int],
    stories: Mapping[int, Story],
    top: int,
    scorer: ArticleScorer,
    load_text: Callable[[int], ArticleText],
) -> Ranking:
    """Order `stories`, which are keyed by id, and add evidence to the first `top` articles and story leads.

    Each story is given those of `items` that `story_ids` assigns to it. `load_text` returns the text of an item id.
    """
    members = defaultdict(list)
    for item in items:
        members[story_ids.get(item.id)].append(item)
    ordered_stories = sorted(stories.values(), key=lambda story: -story.priority)
    leads = [_put_lead_first(members[story.id])[0] for story in ordered_stories[:top]]
    explained_items = {
        item.id: item._replace(score=scorer.add_evidence(item.score, load_text(item.id)))
        for item in {item.id: item for item in (*sort_by_score(items)[:top], *leads)}.values()
        if item.score.fake is not None
    }

    def substitute_explained(originals: list[TriageItem]) -> list[TriageItem]:
        return [explained_items.get(item.id, item) for item in originals]

    return Ranking(
        substitute_explained(items),
        story_ids,
        [replace(story, items=substitute_explained(_put_lead_first(members[story.id]))) for story in ordered_stories],
        top,
    )


class _StoryGrouper:
    """Groups texts by item id, and keeps them in `connection` so that memory does not grow with their length."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        connection.executescript(f"{COPY_INDEX_SCHEMA} CREATE TABLE texts (item_id INTEGER PRIMARY KEY, text BLOB);")
        connection.execute(f"PRAGMA cache_size = -{PAGE_CACHE_KILOBYTES}")
        self._connection = connection
        self._copy_index = CopyIndex(connection, self.load_text)
        self.first_ids: dict[int, int] = {}  # the id of the first item of each item's story
        self.claim_ids: list[int] = []  # short items that are not copies

    def load_text(self, item_id: int) -> ArticleText:
        (content,) = self._connection.execute("SELECT text FROM texts WHERE item_id = ?", [item_id]).fetchone()
        return ArticleText(*pickle.loads(content))

    def add_texts(self, texts: Mapping[int, ArticleText]) -> None:
        # Each step runs for many texts in a row, which keeps its code and tables in the CPU cache.
        for item_ids in batched(texts, _FINGERPRINT_BATCH_SIZE, strict=False):
            fingerprints = [Fingerprint(texts[item_id]) for item_id in item_ids]
            for name in ("digest", "band_keys"):
                for fingerprint in fingerprints:
                    getattr(fingerprint, name)
            for item_id, fingerprint in zip(item_ids, fingerprints, strict=True):
                self._add_fingerprint(item_id, fingerprint)

    def _add_fingerprint(self, item_id: int, fingerprint: Fingerprint) -> None:
        text = fingerprint.text
        # Pickled, since a text may hold a lone surrogate, which SQLite's TEXT refuses.
        self._connection.execute("INSERT INTO texts VALUES (?, ?)", (item_id, pickle.dumps(tuple(text))))
        copy_id = self._copy_index.find_copy(fingerprint)
        self._copy_index.add_text(item_id, fingerprint)
        self.first_ids[item_id] = item_id if copy_id is None else self.first_ids[copy_id]
        if copy_id is None and is_short_claim(text):
            self.claim_ids.append(item_id)

    def join_same_claims(self) -> None:
        from fakenews.triage.claims import encode_texts, match_claims

        texts = list(map(self.load_text, self.claim_ids))
        for item_id, index in zip(self.claim_ids, match_claims(encode_texts(texts), 0, texts.__getitem__), strict=True):
            if index is not None:
                self.first_ids[item_id] = self.first_ids[self.claim_ids[index]]
        self.first_ids = {item_id: self.first_ids[first_id] for item_id, first_id in self.first_ids.items()}


def _score_and_group(
    articles: Iterable[tuple[ArticleRecord, ArticleText | None]], scorer: ArticleScorer, grouper: _StoryGrouper
) -> list[TriageItem]:
    """Return an item for each of `articles`, with its index as id. A batch is grouped while the last one is scored."""
    records: list[ArticleRecord] = []

    def iter_readable() -> Iterator[tuple[int, ArticleText]]:
        for item_id, (record, text) in enumerate(articles):
            records.append(record)
            if text is not None:
                yield item_id, text

    def iter_grouped_batches() -> Iterator[list[tuple[ArticleRecord, ArticleText]]]:
        for batch in batch_articles(iter_readable(), itemgetter(1)):
            grouper.add_texts(dict(batch))
            yield [(records[item_id], text) for item_id, text in batch]

    with ThreadPoolExecutor(1) as pool:
        batches = pool.map(scorer.score_articles, iter_grouped_batches(), buffersize=1)
        all_scores = [score for batch in batches for score in batch]
    scores = dict(zip(grouper.first_ids, all_scores, strict=True))
    return [TriageItem(item_id, record, scores.get(item_id, ArticleScore())) for item_id, record in enumerate(records)]


def rank_stories(
    articles: Iterable[tuple[ArticleRecord, ArticleText | None]],
    predictor: Predictor,
    top: int,
    index: FactCheckIndex | None = None,
    **options: Unpack[ScoringKwargs],
) -> Ranking:
    """Rank what `read_articles` yields.

    Args:
        articles: Each record with its text, or with None if that is unreadable.
        predictor: The style model.
        top: How many articles, and how many stories, get evidence.
        index: The fact-checks to search. With it, its encoders also join short items that make the same claim.
        options: `language`, `base_rate` and `threshold`.

    Returns:
        The ranking. Its stories are those with a judged article, a short claim or a fact-check match, and they are
        numbered from 1 by their highest score.
    """
    scorer = ArticleScorer(lambda: predictor, index, options)
    with closing(sqlite3.connect("")) as connection:  # an unnamed file, which not even a killed process leaves behind
        grouper = _StoryGrouper(connection)
        items = _score_and_group(articles, scorer, grouper)
        if index is not None and len(grouper.claim_ids) > 1:
            grouper.join_same_claims()
        members = defaultdict(list)
        for item in sort_by_score(items[item_id] for item_id in grouper.first_ids):
            members[grouper.first_ids[item.id]].append(item)
        claim_ids, stories = set(grouper.claim_ids), {}
        story_ids: dict[int, int] = {}
        for story_id, story_items in enumerate(members.values(), 1):
            story_ids |= {item.id: story_id for item in story_items}
            if any(item.score.is_judged or item.score.fact_checks or item.id in claim_ids for item in story_items):
                stories[story_id] = _build_story(story_id, story_items)
        return build_ranking(items, story_ids, stories, top, scorer, grouper.load_text)
