"""Rate outlets by the mean style score of their judged articles."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import NamedTuple

from fakenews.evaluation.intervals import compute_mean_interval
from fakenews.triage.stories import TriageItem

MIN_RATED_STORIES = 5


class OutletRating(NamedTuple):
    """An outlet's counts of judged and flagged articles, and its mean score with a 95% interval, or three Nones."""

    outlet: str
    articles: int
    flagged: int
    score: float | None = None
    low: float | None = None
    high: float | None = None


def _select_judged(items: Iterable[TriageItem]) -> list[TriageItem]:
    return [item for item in items if item.score.is_judged and not item.article.is_partial]


def collect_story_scores(items: Iterable[TriageItem], story_ids: Mapping[int, int]) -> list[float]:
    """Return the mean score of each story in `story_ids` among those of `items` that are judged and complete."""
    story_scores = defaultdict(list)
    for item in _select_judged(items):
        story_scores[story_ids[item.id]].append(item.score.fake or 0)
    return list(map(fmean, story_scores.values()))


def _rate_outlet(items: list[TriageItem], story_ids: Mapping[int, int]) -> OutletRating:
    verdicts = [item.score.verdict for item in _select_judged(items)]
    counts = str(items[0].article.outlet), len(verdicts), verdicts.count("fake")
    if len(scores := collect_story_scores(items, story_ids)) < MIN_RATED_STORIES:
        return OutletRating(*counts)
    low, high = compute_mean_interval(scores, len(scores))
    return OutletRating(*counts, round(fmean(scores), 6), round(low, 6), round(high, 6))


def rate_outlets(items: Iterable[TriageItem], story_ids: Mapping[int, int]) -> list[OutletRating]:
    """Return the outlets of `items`, by descending score and with the unrated ones last.

    Items that were not judged, and teasers, do not count. Those with one value in `story_ids`, which is keyed by item
    id, count once.
    """
    outlet_items = defaultdict(list)
    for item in items:
        if item.article.outlet:
            outlet_items[item.article.outlet.casefold()].append(item)
    return sorted(
        (_rate_outlet(members, story_ids) for members in outlet_items.values()),
        key=lambda rating: (rating.score is None, -(rating.score or 0), -rating.flagged, -rating.articles),
    )
