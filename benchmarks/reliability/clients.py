"""Clients that stall or abandon their requests to a loopback server, and measurements of the server's process."""

import json
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import httpx

from benchmarks.launch import Server

_HEADERS = b"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
# Requests that stop before the headers, inside them, inside a small body and inside a large body.
_PARTIAL_REQUESTS = (b"", _HEADERS[:30], _HEADERS % 1000 + b"{", _HEADERS % 99_000_000 + b" " * 70_000)
TABLE_ROW_COUNT = 2_000_000


def require_condition(condition: bool, message: str) -> None:
    """Exit with `message` unless `condition` holds."""
    if not condition:
        raise SystemExit(message)


def encode_request(articles: list[str], **parameters: object) -> bytes:
    """Return the body of a request to score `articles` with `parameters`."""
    return json.dumps({"inputs": articles, "parameters": parameters or None}).encode()


def start_request(server: Server, body: bytes | Iterator[bytes]) -> HTTPConnection:
    """POST `body`, chunked if it is an iterator, and return the connection without reading the response."""
    connection = HTTPConnection("127.0.0.1", server.port, timeout=300)
    with suppress(ConnectionError):  # The server closes the connection early on an oversized body.
        connection.request("POST", "/", body, {"Content-Type": "application/json"})
    return connection


def post_expecting_status(server: Server, body: bytes | Iterator[bytes], expected_status: int = 200) -> None:
    """POST `body`, and exit unless the response has `expected_status`."""
    connection = start_request(server, body)
    status = connection.getresponse().status
    connection.close()
    require_condition(status == expected_status, f"Expected status {expected_status}, got {status}.")


def open_stalled_connections(server: Server, count: int) -> list[socket.socket]:
    """Return `count` connections, each of which has sent part of a request."""
    connections = []
    for index in range(count):
        connections.append(socket.create_connection(("127.0.0.1", server.port), timeout=120))
        connections[-1].sendall(_PARTIAL_REQUESTS[index % len(_PARTIAL_REQUESTS)])
    return connections


@contextmanager
def start_table_job(server: Server) -> Iterator[None]:
    """Make the web page score `TABLE_ROW_COUNT` rows, as a browser does, and disconnect when the block exits."""
    upload = {"files": ("long.csv", b"text\n" + b"The council approved the new budget on Monday\n" * TABLE_ROW_COUNT)}
    with httpx.Client(base_url=server.url, timeout=120) as client:
        file_data = {"path": client.post("/gradio_api/upload", files=upload).json()[0]}
        file_data["meta"] = {"_type": "gradio.FileData"}
        event = next(event for event in client.get("/config").json()["dependencies"] if event["types"]["generator"])
        data = [file_data, *(None for _ in event["inputs"][1:])]
        client.post("/gradio_api/queue/join", json={"data": data, "fn_index": event["id"], "session_hash": "table"})
        with client.stream("GET", "/gradio_api/queue/data", params={"session_hash": "table"}) as response:
            progress_lines = (line for line in response.iter_lines() if re.search(r"[1-9][\d,]* rows so far", line))
            next(progress_lines)
            yield


def read_memory_megabytes(server: Server, field: str = "VmRSS") -> float:
    """Return a `field` of the server's /proc status: VmRSS is its resident memory, and VmHWM the peak of that."""
    return int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]) / 1024
