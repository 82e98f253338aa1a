"""Token, Host and Origin checks, which run before a request body is read."""

import base64
import hmac
import re
from collections.abc import Iterable

from starlette.datastructures import Headers
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from fakenews.server.rendering import render_template
from fakenews.server.responses import make_error_response

# localhost and IP literals cannot be the target of DNS rebinding.
_LOCAL_HOST = re.compile(r"(.+\.)?localhost|[\d.]*|\[[\da-f:.]+\]")
_SCHEME_AND_PORT = re.compile(r"^\w+://|\.?(:\d*)?/?$")
_HOST_MESSAGE = "The Host header is not allowed. Use 127.0.0.1, or start the server with --allow-host."
_ORIGIN_MESSAGE = "Requests from pages on other origins are not allowed. To trust one, start with --allow-host."
_TOKEN_MESSAGE = "Send the token as Authorization: Bearer <token>."
_SIGN_IN_MESSAGE = (
    "You are not signed in. The password is this server's token, with any user name. "
    "If you do not have the token, ask the server's administrator."
)


def accepts_html(headers: Headers) -> bool:
    """Return whether `headers` are those of a browser navigation."""
    return "text/html" in headers.get("accept", "")


def _make_rejection(headers: Headers, message: str, status_code: int, challenge: str = "") -> Response:
    response_headers = {"WWW-Authenticate": challenge} if challenge else None
    if accepts_html(headers):
        return HTMLResponse(render_template("rejection.html", message=message), status_code, response_headers)
    return make_error_response(message, status_code, response_headers)


def _parse_token(headers: Headers) -> bytes:
    """Return the Bearer token or, since a browser cannot send one, the Basic password."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip().encode("latin-1")
    try:
        return base64.b64decode(credentials).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""


def _parse_host_name(host_or_origin: str) -> str:
    return _SCHEME_AND_PORT.sub("", host_or_origin.lower())


class AccessControlMiddleware:
    """Rejects a request whose Host, Origin or token is not allowed.

    Args:
        app: The application to protect.
        token: The token that every route except /health requires, or None.
        allowed_hosts: Names accepted in Host and Origin. Host may also be localhost or an IP address.
        allow_any_host: Skip the Host check. The Origin check still applies.
    """

    def __init__(self, app: ASGIApp, token: str | None, allowed_hosts: Iterable[str], allow_any_host: bool) -> None:
        self._app = app
        self._token = token.strip().encode() if token else None
        self._allowed_hosts = set(map(_parse_host_name, allowed_hosts))
        self._allow_any_host = allow_any_host

    def _is_host_allowed(self, headers: Headers) -> bool:
        name = _parse_host_name(headers.get("host", ""))
        return self._allow_any_host or name in self._allowed_hosts or bool(_LOCAL_HOST.fullmatch(name))

    def _is_origin_allowed(self, headers: Headers) -> bool:
        origin = headers.get("origin")
        return (
            origin is None
            or origin.startswith("chrome-extension://")
            or origin.partition("://")[2] == headers.get("host")
            or headers.get("sec-fetch-site") == "same-origin"  # Set by the browser; a proxy may rewrite Host.
            or _parse_host_name(origin) in self._allowed_hosts
        )

    def _check_request(self, scope: Scope) -> Response | None:
        """Return the rejection of the request, or None if it is allowed."""
        headers = Headers(scope=scope)
        if not self._is_host_allowed(headers):
            return _make_rejection(headers, _HOST_MESSAGE, 400)
        if not self._is_origin_allowed(headers):
            return _make_rejection(headers, _ORIGIN_MESSAGE, 403)
        if not self._token or scope["path"] == "/health" or hmac.compare_digest(_parse_token(headers), self._token):
            return None
        if accepts_html(headers):
            return _make_rejection(headers, _SIGN_IN_MESSAGE, 401, 'Basic realm="The password is the token"')
        return _make_rejection(headers, _TOKEN_MESSAGE, 401, "Bearer")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        rejection = None if scope["type"] == "lifespan" else self._check_request(scope)
        await (rejection or self._app)(scope, receive, send)
