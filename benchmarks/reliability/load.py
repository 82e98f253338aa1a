"""Load the server with clients that disconnect, stall or send many large bodies at once."""

import os
import resource
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial

import httpx
import psutil

from benchmarks.launch import Server, start_server
from benchmarks.reliability.clients import (
    TABLE_ROW_COUNT,
    encode_request,
    open_stalled_connections,
    post_expecting_status,
    read_memory_megabytes,
    require_condition,
    start_request,
    start_table_job,
)
from benchmarks.speed.workload import get_temp_path, measure_seconds, run_python
from benchmarks.tables import ROOT, format_table
from fakenews import FactCheckIndex
from fakenews.server.examples import EXAMPLES

_MAX_STOP_SECONDS, _MAX_LATENCY_SECONDS, _MAX_STALL_SECONDS, _MAX_PEAK_MEGABYTES = 8, 2, 35, 1000
_LARGE_BODY_COUNT, _STALLED_CONNECTION_COUNT, _FILE_LIMIT = 16, 1100, 1024
_ARTICLE = next(iter(EXAMPLES.values())) * 6

type TableRows = Iterator[tuple[str, str]]


def _measure_wait(condition: Callable[[], object], description: str) -> float:
    start_time = time.perf_counter()
    while not condition():
        elapsed = time.perf_counter() - start_time
        require_condition(elapsed < _MAX_STOP_SECONDS, f"Expected {description} within {_MAX_STOP_SECONDS} s.")
        time.sleep(0.02)
    return time.perf_counter() - start_time


def _measure_max_latency(send_request: Callable[[], object]) -> float:
    latency = max(measure_seconds(send_request) for _ in range(10))
    require_condition(latency < _MAX_LATENCY_SECONDS, f"Expected under {_MAX_LATENCY_SECONDS} s, got {latency:.1f} s.")
    return latency


def _format_time_to_idle(server: Server) -> str:
    seconds = _measure_wait(lambda: psutil.Process(server.pid).cpu_percent(0.5) < 10, "an idle server")
    return f"Idle within {seconds:.1f} s"


def _test_long_jobs() -> TableRows:
    long_body = encode_request([_ARTICLE] * 10_000, details=True)
    index_path, queue_path = get_temp_path("index.sqlite"), get_temp_path("queue.sqlite")
    FactCheckIndex(index_path).add_source(ROOT / "docs/sample-factchecks.csv")
    run_python("-m", "fakenews", "triage", "docs/morning.csv", "--queue", queue_path, "-o", get_temp_path("page.html"))
    with start_server("--factchecks", index_path, "--queue", queue_path) as server:
        with ExitStack() as stack:
            for _ in range(4):
                stack.enter_context(closing(start_request(server, long_body)))
            time.sleep(1)  # until all four bodies are parsed
            latencies = [
                _measure_max_latency(partial(post_expecting_status, server, encode_request([_ARTICLE] * count)))
                for count in (1, 100)
            ]
            latencies.append(_measure_max_latency(lambda: httpx.get(f"{server.url}/queue").raise_for_status()))
            yield (
                "Four `details` requests of 10,000 articles are running, with an index and a queue",
                "At most {:.2f} s for one article, {:.2f} s for 100 and {:.2f} s for the queue".format(*latencies),
            )
        yield "Their clients disconnect", _format_time_to_idle(server)
        with start_table_job(server):
            pass
        yield f"The page is closed while it scores {TABLE_ROW_COUNT:,} rows", _format_time_to_idle(server)
        with closing(start_request(server, long_body)), start_table_job(server):
            os.kill(server.pid, signal.SIGTERM)
            has_exited = partial(os.waitid, os.P_PID, server.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            seconds = _measure_wait(has_exited, "the server to exit")
        yield "SIGTERM during one such request and one such table", f"Exits in {seconds:.1f} s"


def _test_large_bodies() -> TableRows:
    body = encode_request([(_ARTICLE * 300)[:980_000]] * 100)
    with start_server() as server, ThreadPoolExecutor(_LARGE_BODY_COUNT) as pool:
        list(pool.map(partial(post_expecting_status, server), [body] * _LARGE_BODY_COUNT))
        peak = read_memory_megabytes(server, "VmHWM")
    require_condition(peak < _MAX_PEAK_MEGABYTES, f"Expected a peak under {_MAX_PEAK_MEGABYTES} MB, got {peak:.0f}.")
    yield f"{_LARGE_BODY_COUNT} bodies of {len(body) / 1e6:.0f} MB at once", f"All succeed; peak memory {peak:.0f} MB"


def _test_stalled_connections() -> TableRows:
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    # The server's hard limit is lowered too, or it would raise its soft limit.
    prelude = f"import resource; resource.setrlimit(resource.RLIMIT_NOFILE, ({_FILE_LIMIT}, {_FILE_LIMIT}))"
    with start_server(prelude=prelude) as server, httpx.Client(headers={"Connection": "close"}) as client:
        start_time = time.perf_counter()
        connections = open_stalled_connections(server, _STALLED_CONNECTION_COUNT)
        latency = _measure_max_latency(lambda: client.get(f"{server.url}/health").raise_for_status())
        for connection in connections:
            with connection, suppress(ConnectionError):
                connection.recv(1)
        seconds = time.perf_counter() - start_time
    require_condition(seconds < _MAX_STALL_SECONDS, f"Expected timeouts in {_MAX_STALL_SECONDS} s, got {seconds:.0f}.")
    yield (
        f"{_STALLED_CONNECTION_COUNT:,} stalled connections, with a limit of {_FILE_LIMIT:,} open files",
        f"`/health` takes at most {latency:.2f} s; all are closed in {seconds:.0f} s",
    )


def run_load_tests() -> str:
    """Return the results as a Markdown table, or exit if a test fails."""
    return format_table(["Test", "Result"], [*_test_long_jobs(), *_test_large_bodies(), *_test_stalled_connections()])
