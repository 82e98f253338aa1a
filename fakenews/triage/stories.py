"""Define a story, and the priority by which stories are ordered."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fakenews.triage.articles import ArticleRecord, ArticleScore, ArticleText, FactCheckHit

COPIES_ONLY_NOTICE = "Stories join copies only, not the same claim in other words: that needs the fact-check encoders."

_MIN_CLAIM_WORDS = 3
_MAX_FACT_CHECKS = 3
_UNJUDGED_WEIGHT = 0.25
_MIN_STYLE_WEIGHT = 0.001
_FACT_CHECK_WEIGHT = 2.0
_TRUE_FACT_CHECK_WEIGHT = 0.5


class TriageItem(NamedTuple):
    """An article, its score, and an id that is unique within its ranking or queue."""

    id: int
    article: ArticleRecord
    score: ArticleScore

    @property
    def error_message(self) -> str | None:
        """Why the text, or part of it, was not read or not scored."""
        return self.score.error_message or self.article.error_message


def is_short_claim(text: ArticleText) -> bool:
    """Return whether `text` is long enough to state a claim, and short enough to be compared as one."""
    from fakenews.factchecks.passages import MAX_CLAIM_LENGTH  # it imports the language detector, which is slow

    content = text.join().strip()
    return len(content) <= MAX_CLAIM_LENGTH and len(content.split()) >= _MIN_CLAIM_WORDS


def compute_weight(fake: float | None, fact_checks: Sequence[FactCheckHit]) -> float:
    """Return the priority that each arrival adds to a story.

    Args:
        fake: The story's highest style score, or None if none of its items was judged.
        fact_checks: The story's matches, best first.
    """
    weight = _UNJUDGED_WEIGHT if fake is None else max(fake, _MIN_STYLE_WEIGHT)
    if not fact_checks:
        return weight
    return weight + (_TRUE_FACT_CHECK_WEIGHT if fact_checks[0].match.rating_category == "true" else _FACT_CHECK_WEIGHT)


def merge_fact_checks(hits: Iterable[FactCheckHit]) -> tuple[FactCheckHit, ...]:
    """Return the best of `hits`, best first, with each fact-check once."""
    best_hits: dict[object, FactCheckHit] = {}
    for hit in sorted(hits, key=lambda hit: -hit.match.score):
        best_hits.setdefault((hit.match.url, hit.match.publisher, hit.match.claim, hit.match.title), hit)
    return tuple(best_hits.values())[:_MAX_FACT_CHECKS]


@dataclass(frozen=True)
class Story:
    """Items that are copies of each other, or that make the same claim.

    Attributes:
        id: The story's number in its ranking or queue.
        items: The lead item, then others. The lead is the judged item with the highest score, or else the first.
        item_count: The number of items in the story, which `items` need not list in full.
        fact_checks: The best matches of any of its items.
        priority: Higher is read first.
    """

    id: int
    items: Sequence[TriageItem]
    item_count: int
    fact_checks: Sequence[FactCheckHit]
    priority: float

    @property
    def lead(self) -> TriageItem:
        """The item that represents the story."""
        return self.items[0]

    @property
    def fake(self) -> float | None:
        """The highest style score, or None if no item was judged."""
        return self.lead.score.fake if self.lead.score.is_judged else None

    def explain_priority(self) -> str:
        """Return the inputs of `priority` in a reader's words."""
        reasons = [self.describe_arrivals()]
        reasons.append("writing not judged" if self.fake is None else f"style score {self.fake:.2f}")
        if self.fact_checks:
            reasons.append("matches a fact-check")
        return f"Priority {self.priority:.2f}: {', '.join(reasons)}"

    def describe_arrivals(self) -> str:
        """Return how often the story arrived."""
        return "arrived once" if self.item_count == 1 else f"arrived {self.item_count:,} times"

    def as_dict(self) -> dict[str, object]:
        """Return the JSON object of this story."""
        return {
            "id": self.id,
            "title": self.lead.article.title,
            "item_count": self.item_count,
            "fake": self.fake,
            "fact_checks": [hit.match.as_dict() for hit in self.fact_checks],
            "priority": round(self.priority, 6),
            "priority_reason": self.explain_priority(),
        }
