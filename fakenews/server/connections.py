"""Timeouts for stalled clients, and the connection limit. Uvicorn times a connection out only between requests."""

import asyncio
import math
import sys
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

SHUTDOWN_GRACE_SECONDS = 2
_MAX_CONNECTIONS = 2000
_RESERVED_FILE_DESCRIPTORS = 128  # for uploads, databases and libraries
_MAX_HEADER_BYTES = 100_000
_MIN_BODY_BYTES_PER_INTERVAL = 1000


def raise_file_limit() -> int:
    """Raise the soft limit on open files as far as needed and allowed, and return how many connections fit in it."""
    if sys.platform == "win32":
        return _MAX_CONNECTIONS
    import resource

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    required = _MAX_CONNECTIONS + _RESERVED_FILE_DESCRIPTORS
    soft, hard = (required if limit == resource.RLIM_INFINITY else min(limit, required) for limit in limits)
    if soft < hard:
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, limits[1]))
    return max(hard - _RESERVED_FILE_DESCRIPTORS, hard // 2)


class TimeoutProtocol(HttpToolsProtocol):
    """An HTTP connection that is aborted when its client makes no progress for a full `stall_timeout_seconds`.

    Progress is completing the headers, sending more of the body, or reading more of the response. Time spent
    waiting for the server does not count. Above `max_connections`, the longest-idle connection is aborted.
    """

    stall_timeout_seconds: float = 15
    max_connections = _MAX_CONNECTIONS

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._progress_bytes: float = 0  # in this interval; infinite once headers or a response have been completed
        self._header_bytes = self._unsent_bytes = 0
        self._last_receive_time = self.loop.time()
        self._timer: asyncio.TimerHandle = self.loop.call_later(self.stall_timeout_seconds, self._check_progress)
        if len(self.connections) > self.max_connections:
            idle = (peer for peer in self.connections if isinstance(peer, TimeoutProtocol) and peer._is_receiving())
            min(idle, key=lambda peer: peer._last_receive_time, default=self).transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: Any) -> None:
        self._last_receive_time = self.loop.time()
        self._header_bytes += len(data)  # `on_headers_complete` and `on_body` reset it during the next call.
        super().data_received(data)
        if self._header_bytes > _MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The request headers exceed the limit of {_MAX_HEADER_BYTES:,} bytes.")

    def on_headers_complete(self) -> None:
        self._header_bytes, self._progress_bytes = 0, math.inf
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        self._progress_bytes += len(body)
        super().on_body(body)

    def on_response_complete(self) -> None:
        self._progress_bytes = math.inf
        super().on_response_complete()

    def shutdown(self) -> None:
        super().shutdown()
        self.loop.call_later(SHUTDOWN_GRACE_SECONDS, self.transport.abort)  # The disconnect cancels the request.

    def _is_receiving(self) -> bool:
        """Return whether the server is waiting for data from the client."""
        cycle = self.cycle
        is_reading = cycle is None or cycle.response_complete or (cycle.more_body and not self.flow.read_paused)
        return is_reading and not self.transport.is_closing()

    def _check_progress(self) -> None:
        if unsent_bytes := self.transport.get_write_buffer_size():
            is_stalled = 0 < self._unsent_bytes <= unsent_bytes and self._progress_bytes != math.inf
        else:
            is_stalled = self._is_receiving() and self._progress_bytes < _MIN_BODY_BYTES_PER_INTERVAL
        if is_stalled:
            self.transport.abort()
            return
        # If reading resumes during the next interval, that partial interval must not count as a stall.
        self._progress_bytes = 0 if self._is_receiving() else _MIN_BODY_BYTES_PER_INTERVAL
        self._unsent_bytes = unsent_bytes
        self._timer = self.loop.call_later(self.stall_timeout_seconds, self._check_progress)
