"""Limits on the size of one request body, and on the total size of the bodies in memory."""

import asyncio
from typing import NamedTuple, Self

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fakenews.endpoint import MAX_ARTICLES
from fakenews.server.responses import make_error_response

MAX_BODY_BYTES = 100_000_000
SMALL_BODY_BYTES = 64_000  # A body up to this size needs no memory reservation.
_MAX_TOTAL_BODY_BYTES = 250_000_000


class MemoryLimiter:
    """A semaphore counted in bytes, for one event loop. A small reservation does not wait behind a large one."""

    def __init__(self, capacity_bytes: int) -> None:
        self.available_bytes = capacity_bytes
        self.released = asyncio.Event()


class MemoryReservation:
    """The bytes that one request holds in a `MemoryLimiter`, until its `with` block exits."""

    def __init__(self, limiter: MemoryLimiter) -> None:
        self._limiter = limiter
        self.byte_count = 0

    async def acquire(self, byte_count: int) -> None:
        """Wait until `byte_count` bytes are available. Call it once: two growing reservations could deadlock."""
        while byte_count > self._limiter.available_bytes:
            self._limiter.released.clear()
            await self._limiter.released.wait()
        self._limiter.available_bytes -= byte_count
        self.byte_count = byte_count

    def shrink_to(self, byte_count: int) -> None:
        """Release everything above `byte_count` bytes."""
        if byte_count < self.byte_count:
            self._limiter.available_bytes += self.byte_count - byte_count
            self._limiter.released.set()
            self.byte_count = byte_count

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shrink_to(0)


def estimate_value_count(content: bytes | bytearray) -> int:
    """Return an upper bound on the number of JSON values in `content`."""
    return sum(map(content.count, (b",", b"[", b"{")))


class _BodyLimit(NamedTuple):
    max_bytes: int
    max_values: int | None

    def check(self, byte_count: int, value_count: int) -> None:
        if byte_count > self.max_bytes:
            message = f"The request body exceeds the limit of {self.max_bytes:,} bytes. Send less at a time."
            raise HTTPException(413, message, {"Connection": "close"})
        if self.max_values and value_count > self.max_values:
            message = f"The request body has too many JSON values. Expected at most {MAX_ARTICLES:,} articles."
            raise HTTPException(400, message)


# Each JSON value becomes a Python object. Prose of `max_bytes` has fewer than `max_values / 2` commas.
_SCORING_LIMIT = _BodyLimit(MAX_BODY_BYTES, 2_500_000)
_DEFAULT_LIMIT = _BodyLimit(8_000_000, 200_000)  # Gradio queues an event's data after its request has ended.
_LIMITS = {"/": _SCORING_LIMIT, "/predict": _SCORING_LIMIT, "/gradio_api/upload": _BodyLimit(MAX_BODY_BYTES, None)}


class BodyLimitMiddleware:
    """Rejects an oversized body, and delays reading a large one until memory is available for it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._limiter = MemoryLimiter(_MAX_TOTAL_BODY_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        limit = _LIMITS.get(scope["path"], _DEFAULT_LIMIT)
        content_length = int(Headers(scope=scope).get("content-length", 0))  # 0 for a chunked body
        byte_count = value_count = 0

        async def receive_within_limit() -> Message:
            nonlocal byte_count, value_count
            message = await receive()
            byte_count += len(chunk := message.get("body", b""))
            if byte_count > SMALL_BODY_BYTES and chunk:
                value_count += estimate_value_count(chunk)
                limit.check(byte_count, value_count)
                if not reservation.byte_count:
                    await reservation.acquire(content_length or limit.max_bytes)
            if not message.get("more_body"):
                reservation.shrink_to(byte_count)
            return message

        with MemoryReservation(self._limiter) as reservation:
            try:
                limit.check(content_length, 0)
                await self._app(scope, receive_within_limit, send)
            except HTTPException as error:
                await make_error_response(error.detail, error.status_code, error.headers)(scope, receive, send)
        return None
