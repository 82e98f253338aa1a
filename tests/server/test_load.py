"""The server stays responsive when clients disconnect, stall or send large requests."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import psutil
import pytest

from tests.helpers.articles import NEUTRAL_ARTICLE
from tests.helpers.processes import wait_until
from tests.helpers.raw_http import PARTIAL_REQUESTS, read_status_code, send_bytes, send_request
from tests.helpers.server import run_server

LARGE_DETAILS_BODY = {"inputs": [NEUTRAL_ARTICLE] * 10_000, "parameters": {"details": True}}
SMALL_DETAILS_BODY = {"inputs": ["big red bus"] * 3000, "parameters": {"details": True}}
TIMEOUT_PRELUDE = "from fakenews.server.connections import TimeoutProtocol; TimeoutProtocol.stall_timeout_seconds = {}"
# Each explanation takes 50 ms of CPU time, so a job that is not cancelled outlasts the test.
SLOW_EXPLAIN_PRELUDE = """
import time
from fakenews.inference import predictor
find_evidence = predictor.find_evidence
def find_evidence_slowly(*arguments, **options):
    deadline = time.thread_time() + 0.05
    while time.thread_time() < deadline: pass
    return find_evidence(*arguments, **options)
predictor.find_evidence = find_evidence_slowly
"""


def assert_no_response(connection):
    connection.setblocking(False)
    with pytest.raises(BlockingIOError):
        connection.recv(1)


def wait_until_idle(server):
    wait_until(lambda: psutil.Process(server.pid).cpu_percent(0.5) < 3, 30)


@contextmanager
def start_table_job(server):
    """Start scoring two million rows through Gradio's protocol, and disconnect when the block exits."""
    table = b"text\n" + b"The council approved the budget for the bridge\n" * 2_000_000
    with httpx.Client(base_url=server.address, timeout=120) as client:
        (path,) = client.post("/gradio_api/upload", files={"files": ("long.csv", table)}).json()
        (event,) = (event for event in client.get("/config").json()["dependencies"] if event["types"]["generator"])
        data = [{"path": path, "meta": {"_type": "gradio.FileData"}}, *[None] * (len(event["inputs"]) - 1)]
        client.post("/gradio_api/queue/join", json={"data": data, "fn_index": event["id"], "session_hash": "table"})
        with client.stream("GET", "/gradio_api/queue/data?session_hash=table") as response:
            lines = response.iter_lines()
            next(line for line in lines if re.search(r"[1-9][\d,]* rows so far", line))
            yield


def test_long_jobs_do_not_block_others_and_stop_on_disconnect(tmp_path, handler):
    with run_server(tmp_path / "log", "--no-page", prelude=SLOW_EXPLAIN_PRELUDE) as server:
        with ExitStack() as stack:
            bodies = [LARGE_DETAILS_BODY, SMALL_DETAILS_BODY] * 2
            connections = [stack.enter_context(send_request(server.port, body)) for body in bodies]
            for body in ({"inputs": NEUTRAL_ARTICLE}, {"inputs": [NEUTRAL_ARTICLE] * 200}):
                assert httpx.post(server.address, json=body, timeout=60).json() == handler(body)
            for connection in connections:
                assert_no_response(connection)
        wait_until_idle(server)
        assert 'fakenews_requests_total{route="/",status="499"} 4.0' in httpx.get(f"{server.address}/metrics").text
    assert (tmp_path / "log").read_text() == f"Serving on {server.address}\nInterrupted.\n"


def test_table_job_stops_on_disconnect_and_server_exits_on_sigterm(tmp_path):
    with run_server(tmp_path / "log", prelude=SLOW_EXPLAIN_PRELUDE) as server:
        with start_table_job(server):
            pass
        wait_until_idle(server)
        assert not list(tmp_path.rglob("*-scored*"))
        with send_request(server.port, LARGE_DETAILS_BODY), start_table_job(server):
            server.terminate()
            server.wait(20)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["log"]
    assert not re.search("Traceback|Internal error", (tmp_path / "log").read_text())


def test_peak_memory_is_bounded_with_many_large_bodies(tmp_path):
    body = b'{"inputs": "%b"}' % (b"a" * 99_000_000)
    with run_server(tmp_path / "log", "--no-page") as server, ThreadPoolExecutor(12) as pool:
        assert set(pool.map(lambda _: read_status_code(send_request(server.port, body)), range(12))) == {200}
        peak_kilobytes = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]
    assert int(peak_kilobytes) < 900 * 1024


def test_stalled_clients_time_out_but_waiting_clients_do_not(tmp_path):
    with run_server(
        tmp_path / "log", "--no-page", prelude=TIMEOUT_PRELUDE.format(0.5) + SLOW_EXPLAIN_PRELUDE
    ) as server:
        waiting = send_request(server.port, {"inputs": [NEUTRAL_ARTICLE] * 40, "parameters": {"details": True}})
        stalled = [send_bytes(server.port, content) for content in [*PARTIAL_REQUESTS.values()] * 3]
        assert set(map(read_status_code, stalled)) == {None}
        assert read_status_code(waiting) == 200
        assert httpx.post(server.address, json={"inputs": [NEUTRAL_ARTICLE] * 200}, timeout=60).status_code == 200
    assert (tmp_path / "log").read_text() == f"Serving on {server.address}\nInterrupted.\n"


def test_slow_sender_and_non_reading_client_time_out(tmp_path):
    def is_disconnected(connection):
        try:
            connection.sendall(b"a")
        except ConnectionError:
            return True
        return False

    with run_server(tmp_path / "log", "--no-page", prelude=TIMEOUT_PRELUDE.format(0.5)) as server:
        for prefix in (b"GET / HTTP/1.1\r\nSlow: ", PARTIAL_REQUESTS["large body"]):
            with send_bytes(server.port, prefix) as connection:
                wait_until(lambda: is_disconnected(connection), 20)
        request = b"GET /static-offline-docs/swagger-ui-bundle.js HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"
        with send_bytes(server.port, request * 20) as non_reading_client:
            assert non_reading_client.recv(12) == b"HTTP/1.1 200"
            wait_until(lambda: not any(entry.raddr for entry in psutil.Process(server.pid).net_connections()), 20)


def test_idle_connections_are_evicted_at_the_file_limit(tmp_path):
    prelude = f"import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)); {TIMEOUT_PRELUDE.format(600)}"
    with run_server(tmp_path / "log", "--no-page", prelude=prelude) as server, ExitStack() as stack:
        for _ in range(150):
            stack.enter_context(send_bytes(server.port, b""))
        assert httpx.get(f"{server.address}/health", timeout=60).text == "Ok"


def test_oversized_headers_are_rejected(server):
    assert read_status_code(send_bytes(httpx.URL(server).port, b"GET / HTTP/1.1\r\nLong: " + b"a" * 110_000)) == 400


@pytest.mark.parametrize(
    ("data", "expected_status"), [(["a" * 8_000_000], 413), ([[]] * 300_000, 400)], ids=["size", "values"]
)
def test_gradio_calls_have_a_smaller_body_limit(server, data, expected_status):
    assert httpx.post(f"{server}/gradio_api/call/predict", json={"data": data}).status_code == expected_status
