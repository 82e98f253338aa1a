"""Prometheus metrics. Every label value comes from a fixed set, so no client data can appear in them."""

import time
from collections.abc import Iterable
from functools import cache

from prometheus_client import Counter, Gauge, Histogram, Info, disable_created_metrics
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fakenews.endpoint import ArticleResult
from fakenews.errors import ArticleError
from fakenews.inference.predictor import Predictor

_ROUTES = ("/", "/predict", "/health", "/info", "/metrics")
_CLIENT_CLOSED_STATUS = 499  # nginx's convention

disable_created_metrics()  # type: ignore[no-untyped-call]
_REQUESTS_IN_PROGRESS = Gauge("fakenews_requests_in_progress", "Requests being read, queued or processed")
_SCORES = Histogram("fakenews_score", "Scores returned by the API", buckets=[tenth / 10 for tenth in range(1, 11)])
_MODELS = Info("fakenews_model", "Loaded models", ["language"])
# `labels` validates its arguments and takes a lock on every call, so its results are cached.
_get_request_counter = cache(Counter("fakenews_requests", "Completed requests", ["route", "status"]).labels)
_get_article_counter = cache(Counter("fakenews_articles", "Articles scored by the API", ["verdict", "language"]).labels)
_get_error_counter = cache(Counter("fakenews_article_errors", "Articles rejected by the API", ["code"]).labels)
_get_duration_histogram = cache(
    Histogram(
        "fakenews_request_duration_seconds",
        "Time from the end of the request headers to the end of the response",
        ["route"],
        buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60),
    ).labels
)


def record_models(predictor: Predictor) -> None:
    """Record the model that `predictor` uses for each language."""
    for language, model in predictor.models.items():
        _MODELS.labels(language or "").info({"model": model.label})


def record_results(results: Iterable[ArticleResult]) -> None:
    """Record the score and verdict, or the error code, of each of `results`."""
    for result in (article_result.result for article_result in results):
        if isinstance(result, ArticleError):
            _get_error_counter(result.code).inc()
        else:
            _get_article_counter(result.verdict, result.language or "").inc()
            _SCORES.observe(result.fake)


class MetricsMiddleware:
    """Counts and times every request, including rejected ones."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        route = scope["path"] if scope["path"] in _ROUTES else "other"
        status_code, start_time = _CLIENT_CLOSED_STATUS, time.perf_counter()

        async def send_and_record_status(message: Message) -> None:
            nonlocal status_code
            status_code = message.get("status", status_code)
            await send(message)

        _REQUESTS_IN_PROGRESS.inc()
        try:
            await self._app(scope, receive, send_and_record_status)
        finally:
            _REQUESTS_IN_PROGRESS.dec()
            _get_request_counter(route, status_code).inc()
            _get_duration_histogram(route).observe(time.perf_counter() - start_time)
        return None
