"""The routes of the scoring API, which accepts the same requests as the hosted endpoint."""

import asyncio
import json
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import FastAPI
from fastapi.routing import APIRoute
from prometheus_client import REGISTRY
from prometheus_client.exposition import choose_encoder
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Match, Route
from starlette.types import Scope

from fakenews.endpoint import ArticleResult, InferenceRequest, RequestParameters, get_service_info, score_articles
from fakenews.errors import InputError
from fakenews.server.context import ServerContext
from fakenews.server.limits import (
    MAX_BODY_BYTES,
    SMALL_BODY_BYTES,
    MemoryLimiter,
    MemoryReservation,
    estimate_value_count,
)
from fakenews.server.metrics import record_results
from fakenews.server.openapi import INFO_OPERATION, SCORING_OPERATION
from fakenews.server.responses import make_json_response
from fakenews.server.scheduler import Scheduler
from fakenews.server.security import accepts_html

_DISCONNECT_WATCH_DELAY_SECONDS = 0.2  # Most requests end sooner, and so never pay for a watcher task.
_PLAIN_SLICE_SIZE = 32
# The estimated memory of a parsed request is its text, an object per JSON value, and its results.
_BYTES_PER_VALUE, _RESULT_BYTES = 100, 2_000_000
_MAX_PARSED_BYTES_PER_REQUEST, _MAX_TOTAL_PARSED_BYTES = 200_000_000, 500_000_000


def _parse_body(request: Request, content: bytearray) -> Any:
    """Return the JSON in `content`. As on the hosted endpoint, the query string supplies missing parameters."""
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise InputError("Expected the header Content-Type: application/json.")
    try:
        body = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The request body is not valid JSON: {error}") from error
    if isinstance(body, dict) and "parameters" not in body and request.scope["query_string"]:
        body["parameters"] = {name: _parse_query_value(value) for name, value in request.query_params.items()} or None
    return body


def _parse_query_value(value: str) -> int | bool | str:
    return int(value) if value.isdecimal() and len(value) < 20 else {"true": True, "false": False}.get(value, value)


async def _wait_unless_disconnected[T](request: Request, future: asyncio.Future[T]) -> T:
    """Return the result of `future`, or cancel it and raise `ClientDisconnect` if the client disconnects first."""
    watchers: list[asyncio.Future[Any]] = []

    def start_watcher() -> None:
        # The body has been read, so the next ASGI message is the disconnect.
        watchers.append(asyncio.ensure_future(request.receive()))
        watchers[0].add_done_callback(lambda _: future.cancel())

    timer = future.get_loop().call_later(_DISCONNECT_WATCH_DELAY_SECONDS, start_watcher)
    try:
        return await future
    except asyncio.CancelledError:
        if watchers and watchers[0].done():
            raise ClientDisconnect from None
        raise
    finally:
        timer.cancel()
        for watcher in watchers:
            watcher.cancel()


class _ScoringService:
    """Parses scoring requests under a memory limit, and schedules them."""

    def __init__(self, context: ServerContext) -> None:
        self._context = context
        self._scheduler = Scheduler(self._score_articles)
        self._limiter = MemoryLimiter(_MAX_TOTAL_PARSED_BYTES)

    def _score_articles(self, articles: list[Any], parameters: RequestParameters) -> list[ArticleResult]:
        index = self._context.load_index() if parameters.details else None
        return score_articles(self._context.predictor, articles, parameters, index)

    def _get_min_slice_size(self, parameters: RequestParameters) -> int:
        is_slow = parameters.needs_evidence or (parameters.details and self._context.index is not None)
        return 1 if is_slow else _PLAIN_SLICE_SIZE

    async def _score_long_request(
        self, request: Request, content: bytearray
    ) -> tuple[InferenceRequest, list[ArticleResult]]:
        with MemoryReservation(self._limiter) as reservation:
            estimated_bytes = len(content) + _BYTES_PER_VALUE * estimate_value_count(content) + _RESULT_BYTES
            await reservation.acquire(min(estimated_bytes, _MAX_PARSED_BYTES_PER_REQUEST))
            job = InferenceRequest(self._context.predictor, _parse_body(request, content))
            content.clear()
            slice_size = self._get_min_slice_size(job.parameters)
            return job, await self._scheduler.submit(job.articles, job.parameters, slice_size, is_short=False)

    async def score_request(self, request: Request) -> Response:
        """Score an article, or a list of articles. In a list, an article that cannot be scored gets an error object."""
        content, job = bytearray(), None
        async for chunk in request.stream():
            content += chunk
        if len(content) <= SMALL_BODY_BYTES:
            job = InferenceRequest(self._context.predictor, _parse_body(request, content))
        if job and len(job.articles) <= (slice_size := self._get_min_slice_size(job.parameters)):
            future = self._scheduler.submit(job.articles, job.parameters, slice_size, is_short=True)
            results = await _wait_unless_disconnected(request, future)
        else:
            del job  # It is parsed again once its memory is reserved.
            task = asyncio.create_task(self._score_long_request(request, content))
            job, results = await _wait_unless_disconnected(request, task)
        record_results(results)
        return make_json_response(job.build_response(results))


class _RawRoute(APIRoute):
    """A route whose endpoint takes the request and returns a response, which saves resolving dependencies."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


class _NonBrowserRoute(Route):
    """A route that leaves browser navigations to later routes."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return (Match.NONE, {}) if accepts_html(Headers(scope=scope)) else super().matches(scope)


def add_api_routes(app: FastAPI, context: ServerContext, has_page: bool) -> None:
    """Add the API to `app`. With `has_page`, a browser's GET / is left to the web page."""
    service = _ScoringService(context)
    app.router.routes[:0] = [  # Routes are matched in order, and these are the most used.
        _RawRoute(path, service.score_request, methods=["POST"], **SCORING_OPERATION) for path in ("/", "/predict")
    ]

    @app.get("/health", response_class=PlainTextResponse, openapi_extra={"security": []})
    @app.head("/health", include_in_schema=False)
    async def get_health() -> Response:
        """Return `Ok`. No token is required."""
        return PlainTextResponse("Ok")

    @app.get("/info", **INFO_OPERATION)
    def get_info() -> Response:
        """Return the version, the models, the limits, and the size and date of the fact-check index."""
        info = get_service_info(context.predictor, context.load_index())
        info["limits"]["request_bytes"] = MAX_BODY_BYTES
        return make_json_response(info)

    @app.get("/metrics", response_class=PlainTextResponse)
    def get_metrics(request: Request) -> Response:
        """Return the Prometheus metrics. They contain no article text."""
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(REGISTRY), headers={"Content-Type": content_type})

    app.router.routes.append((_NonBrowserRoute if has_page else Route)("/", PlainTextResponse("Ok"), methods=["GET"]))
