"""Socket-level HTTP clients, for requests that stall or are abandoned."""

import json
import socket

_HEADERS = b"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
PARTIAL_REQUESTS = {
    "empty": b"",
    "headers": _HEADERS[:30],
    "small body": _HEADERS % 1000 + b'{"inputs": ',
    "large body": _HEADERS % 99_000_000 + b" " * 70_000,
}


def send_bytes(port, content):
    """Return an open loopback connection to `port` on which `content` has been sent."""
    connection = socket.create_connection(("127.0.0.1", port), timeout=120)
    connection.sendall(content)
    return connection


def send_request(port, body):
    """POST `body`, bytes or a JSON value, and return the connection without reading the response."""
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    connection = send_bytes(port, _HEADERS % len(content))
    connection.sendall(content)
    return connection


def read_status_code(connection):
    """Return the response's status code, or None if the server disconnects without one. Closes `connection`."""
    with connection:
        try:
            status_line = connection.recv(12)
        except ConnectionError:
            return None
    return int(status_line[9:]) if status_line else None
