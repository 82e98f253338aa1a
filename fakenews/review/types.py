"""The stories, history entries and filters of a review queue."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Literal, NamedTuple

from fakenews.errors import DataError
from fakenews.tables.review_queue import Decision
from fakenews.triage.stories import Story

type Status = Literal["open", "decided"]

MAX_NOTE_LENGTH = 10_000
MAX_REVIEWER_LENGTH = 100


def format_time(timestamp: float) -> str:
    """Return a Unix `timestamp` to the minute, in UTC."""
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M} UTC"


class HistoryEntry(NamedTuple):
    """One action on a story. A `conflict` is a decision that was recorded but not applied, since it came second."""

    id: int
    action: Literal["decide", "conflict", "undo", "split"]
    decision: Decision | None
    note: str
    reviewer: str
    created_at: float

    def describe(self) -> str:
        """Return the action, its reviewer and its time in a reader's words."""
        action = {
            "decide": f"Decided {self.decision}",
            "conflict": f"Not applied, since it came second: {self.decision}",
            "undo": f"Undid {self.decision}",
            "split": "Split",
        }[self.action]
        return f"{action} ({', '.join(filter(None, (self.reviewer, format_time(self.created_at))))})"


@dataclass(frozen=True)
class QueueStory(Story):
    """A story in a queue.

    Attributes:
        sort_key: Orders stories as `priority` does, but does not change with time.
        last_added_at: When its latest item arrived, in Unix seconds.
        revision: The number of decisions, undos and splits so far.
        history: Its actions, oldest first.
        decision: The entry of `history` that is in force; None while the story is open.
    """

    sort_key: float
    last_added_at: float
    revision: int
    history: list[HistoryEntry]
    decision: HistoryEntry | None

    def describe_arrivals(self) -> str:
        """Return how often and how recently the story arrived."""
        return f"{super().describe_arrivals()} (last on {format_time(self.last_added_at)})"

    def as_dict(self) -> dict[str, object]:
        """Return the JSON object of this story."""
        return super().as_dict() | {
            "url": self.lead.article.url,
            "decision": self.decision and self.decision.decision,
            "note": self.decision and self.decision.note,
            "reviewer": self.decision and self.decision.reviewer,
            "revision": self.revision,
        }


@dataclass(frozen=True)
class StoryFilter:
    """Selects the stories with `status` of which one item meets all other conditions. Empty values select everything.

    Attributes:
        search: Words that must all occur in the item's text.
        since: The earliest publication date or, where that is unknown, date of arrival.
        until: The latest one.
    """

    status: Status | None = None
    search: str = ""
    outlet: str = ""
    language: str = ""
    since: date | None = None
    until: date | None = None


class UnknownStoryError(DataError):
    """No story has the requested id."""


class ConflictError(DataError):
    """Another reviewer changed the story after the caller read it."""
