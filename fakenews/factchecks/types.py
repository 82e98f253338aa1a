"""The records and results of a fact-check index."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

# Called with the number of records embedded so far and the number to embed.
ProgressCallback = Callable[[int, int], None]


@dataclass(frozen=True)
class FactCheck:
    """One published review of one claim. Unknown fields are None, and at least one of `claim` and `title` is set.

    Attributes:
        claim: The claim that was reviewed.
        title: The review's headline.
        rating: The publisher's own words.
        rating_category: `false`, `misleading`, `unproven`, `satire` or `true`; None for any other wording.
        publisher: The publisher's name or host.
        url: The review's URL.
        date: The publication date, in ISO 8601 where it could be parsed.
        language: The review's language tag.
    """

    claim: str | None = None
    title: str | None = None
    rating: str | None = None
    rating_category: str | None = None
    publisher: str | None = None
    url: str | None = None
    date: str | None = None
    language: str | None = None


@dataclass(frozen=True, kw_only=True)
class FactCheckMatch(FactCheck):
    """A fact-check that matches a text.

    Attributes:
        score: The calibrated probability that the text contains the claim.
        start: The offset at which the matching passage starts, counted as for `Evidence`.
        end: The offset after the passage's last character.
    """

    score: float
    start: int
    end: int

    def as_dict(self) -> dict[str, Any]:
        """Return the JSON object of this match."""
        return asdict(self)


@dataclass(frozen=True)
class IndexSummary:
    """The number of distinct fact-checks in an index, and the UTC date (`YYYY-MM-DD`) of its latest import, if any."""

    count: int
    updated_at: str | None


@dataclass(frozen=True)
class SourceSummary:
    """A source's name, its record count, the UTC date of its latest import, and the options it was added with."""

    name: str
    count: int
    date: str
    options: dict[str, Any]

    def as_dict(self) -> dict[str, Any]:
        """Return the JSON object of this source."""
        return asdict(self)


@dataclass(frozen=True)
class ImportCounts:
    """How many of a source's records an import added, changed and removed, and how many the source has now."""

    added: int
    changed: int
    removed: int
    total: int
