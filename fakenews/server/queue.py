"""The review queue's page and JSON routes."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field

from fakenews.review.items import load_text
from fakenews.review.store import ReviewQueue, open_queue
from fakenews.review.types import ConflictError, QueueStory, Status, StoryFilter, UnknownStoryError
from fakenews.tables.review_queue import DECISIONS, Decision
from fakenews.triage.report import list_notices, render_story_page

_STORIES_PER_PAGE = 25
_ITEMS_PER_LISTED_STORY = 6
_ITEMS_PER_STORY_PAGE = 200
_PAGE_HEADERS = {"X-Frame-Options": "DENY", "Cache-Control": "no-store"}  # a framed page could be clicked unawares

type _ItemOffset = Annotated[int, Field(ge=0, lt=2**31)]


class StoryQuery(BaseModel):
    """Filters, and the `cursor` of a page. An empty value, as a form sends it, sets no filter."""

    status: Status = "open"
    search: str = Field("", max_length=500)
    outlet: str = ""
    language: str = ""
    since: date | Literal[""] = ""
    until: date | Literal[""] = ""
    cursor: str = Field("", pattern=r"^(-?[0-9]{1,9}\.[0-9]{1,20}_[0-9]{1,18})?$")


class StoryChange(BaseModel):
    """Who changes a story, and the `revision` that they saw. With it, a concurrent change is answered with 409."""

    model_config = ConfigDict(extra="forbid")

    reviewer: str = ""
    revision: int | None = None


class StoryDecision(StoryChange):
    """A decision on a story."""

    decision: Decision
    note: str = ""


class StorySplit(StoryChange):
    """The items to move to a new story."""

    item_ids: list[int]


@contextmanager
def _open_for_request(path: Path) -> Iterator[ReviewQueue]:
    try:
        with open_queue(path) as queue:
            yield queue
    except UnknownStoryError as error:
        raise HTTPException(404, str(error)) from error
    except ConflictError as error:
        raise HTTPException(409, str(error)) from error


def _list_page(queue: ReviewQueue, query: StoryQuery, item_limit: int) -> tuple[list[QueueStory], str | None]:
    """Return a page of stories, and the next page's cursor. Unlike an offset, it skips nothing after decisions."""
    story_filter = StoryFilter(
        query.status, query.search, query.outlet, query.language, query.since or None, query.until or None
    )
    sort_key, _, story_id = query.cursor.partition("_")
    after = (float(sort_key), int(story_id)) if query.cursor else None
    stories = queue.list_stories(story_filter, _STORIES_PER_PAGE + 1, after, item_limit)
    page = stories[:_STORIES_PER_PAGE]
    return page, f"{page[-1].sort_key}_{page[-1].id}" if len(stories) > len(page) else None


def _render_page(queue: ReviewQueue, stories: list[QueueStory], **context: object) -> HTMLResponse:
    summary = queue.get_summary()
    notices = list_notices(summary.index_summary, summary.groups_claims)
    html = render_story_page(
        "queue.html", stories=stories, summary=summary, notices=notices, decisions=DECISIONS, **context
    )
    return HTMLResponse(html, headers=_PAGE_HEADERS)


def create_queue_router(path: Path) -> APIRouter:
    """Return the routes under /queue for the queue at `path`, which is created if it is absent.

    Raises:
        DataError: The file is not a usable queue.
    """
    with open_queue(path, create=True):
        router = APIRouter(prefix="/queue", tags=["queue"])

    @router.get("", include_in_schema=False)
    def render_queue(request: Request, query: Annotated[StoryQuery, Query()]) -> HTMLResponse:
        with _open_for_request(path) as queue:
            stories, cursor = _list_page(queue, query, _ITEMS_PER_LISTED_STORY)
            next_url = cursor and f"?{request.url.include_query_params(cursor=cursor).query}"
            return _render_page(queue, stories, query=query, next_url=next_url, load_text=None)

    @router.get("/{story_id:int}", include_in_schema=False)
    def render_story(story_id: int, offset: _ItemOffset = 0) -> HTMLResponse:
        with _open_for_request(path) as queue:
            story = queue.get_story(story_id, _ITEMS_PER_STORY_PAGE + 1, offset)
            next_offset = offset + _ITEMS_PER_STORY_PAGE
            next_url = f"?offset={next_offset}" if next_offset + 1 < story.item_count else None
            return _render_page(
                queue, [story], query=None, next_url=next_url, load_text=partial(load_text, queue.connection)
            )

    @router.get("/stories")
    def list_stories(query: Annotated[StoryQuery, Query()]) -> dict[str, Any]:
        """List 25 stories in priority order. Send `cursor` back for the next 25."""
        with _open_for_request(path) as queue:
            stories, cursor = _list_page(queue, query, 1)
        return {"stories": [story.as_dict() for story in stories], "cursor": cursor}

    @router.get("/stories/{story_id}")
    def get_story(story_id: int, offset: _ItemOffset = 0) -> dict[str, Any]:
        """Return a story with its history, its lead item, and 200 other items from `offset` on."""
        with _open_for_request(path) as queue:
            story = queue.get_story(story_id, _ITEMS_PER_STORY_PAGE + 1, offset)
        items = [
            {"id": item_id, "title": article.title, "url": article.url, "outlet": article.outlet, "fake": score.fake}
            for item_id, article, score in story.items
        ]
        return story.as_dict() | {"items": items, "history": [entry._asdict() for entry in story.history]}

    @router.post("/stories/{story_id}/decide")
    def decide_story(story_id: int, body: StoryDecision) -> dict[str, Any]:
        """Record a decision, and return the story. After a 409 the decision is in the history, but not in force."""
        with _open_for_request(path) as queue:
            return queue.decide_story(story_id, body.decision, body.note, body.reviewer, body.revision).as_dict()

    @router.post("/stories/{story_id}/undo")
    def undo_decision(story_id: int, body: StoryChange) -> dict[str, Any]:
        """Restore the previous decision or the open state, and return the story."""
        with _open_for_request(path) as queue:
            return queue.undo_decision(story_id, body.reviewer, body.revision).as_dict()

    @router.post("/stories/{story_id}/split")
    def split_story(story_id: int, body: StorySplit) -> dict[str, Any]:
        """Move items to a new open story, and return that."""
        with _open_for_request(path) as queue:
            return queue.split_story(story_id, body.item_ids, body.reviewer, body.revision).as_dict()

    return router
