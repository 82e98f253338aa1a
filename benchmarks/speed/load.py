"""Load test of HTTP servers on the loopback interface."""

import asyncio
import json
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from statistics import median
from typing import Any

from benchmarks.speed.workload import load_articles, measure_seconds
from benchmarks.tables import ROOT, format_table, publish_table

CLIENT_COUNT = 32
SERVE_COMMAND = ("-m", "fakenews", "serve", "--port")
_BASELINE_COMMAND = ("-m", "benchmarks.speed.baseline_server")
_REQUEST_HEADER = b"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
_REQUEST_COUNT, _ROUND_COUNT = 2900, 3


@contextmanager
def start_server(command: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Run Python with `command` and a free port as its last argument. Yield the port and the process id."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([sys.executable, *command, str(port)], cwd=ROOT, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(ConnectionError):
                    post_all(port, [{"inputs": []}])
                    break
                time.sleep(0.1)
            else:
                raise RuntimeError(f"python {' '.join(command)} {port} exited with status {process.returncode}.")
            yield port, process.pid
        finally:
            process.terminate()


def post_all(port: int, bodies: Sequence[Any]) -> list[bytes]:
    """Post each of `bodies` as JSON over keep-alive connections, and return the response bodies in order.

    The client shares the CPU with the server, so it uses raw streams: an HTTP library would dominate the measurement.
    """
    responses = [b""] * len(bodies)
    pending_bodies = enumerate(bodies)

    async def run_client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for index, body in pending_bodies:
            content = json.dumps(body).encode()
            writer.write(_REQUEST_HEADER % len(content) + content)
            (length,) = re.findall(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
            responses[index] = await reader.readexactly(int(length))
        writer.close()

    async def run_clients() -> None:
        await asyncio.gather(*(run_client() for _ in range(CLIENT_COUNT)))

    asyncio.run(run_clients())
    return responses


def _measure_request_rate(port: int, texts: Sequence[str]) -> float:
    bodies = [{"inputs": text} for text in texts]
    return len(bodies) / measure_seconds(lambda: post_all(port, bodies))


def compare_servers(toolkit_port: int | None) -> None:
    """Publish the request rates of `fakenews serve`, a baseline server, and the server at `toolkit_port`, if any."""
    texts = load_articles("typical", _REQUEST_COUNT)
    with start_server(SERVE_COMMAND) as (serve_port, _), start_server(_BASELINE_COMMAND) as (baseline_port, _):
        ports = {"`fakenews serve`": serve_port, "Starlette, one handler call at a time": baseline_port}
        ports |= {"huggingface-inference-toolkit, running `handler.py`": toolkit_port} if toolkit_port else {}
        rounds = [[_measure_request_rate(port, texts) for port in ports.values()] for _ in range(_ROUND_COUNT)]
    rates = list(map(median, zip(*rounds, strict=True)))
    rows = [(name, f"{rate:,.0f}", f"{rates[0] / rate:.1f}x") for name, rate in zip(ports, rates, strict=True)]
    publish_table("servers", format_table(["Server", "Requests per second", "Speedup of `fakenews serve`"], rows))
