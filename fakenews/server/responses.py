"""JSON responses, the conversion of exceptions to error responses, and the X-Request-ID header."""

import logging
import re
import traceback
from collections.abc import Mapping
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fakenews.errors import InputError
from fakenews.filesystem import format_json

logger = logging.getLogger(__name__)

INTERNAL_ERROR_MESSAGE = "The server failed with an internal error. Try again, and report the error in its log."
_REQUEST_ID = re.compile(r"[ -~]{1,200}")


def make_json_response(content: Any, status_code: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Return a response whose body is `content` as JSON."""
    return Response(format_json(content), status_code, headers, "application/json")


def make_error_response(message: str, status_code: int, headers: Mapping[str, str] | None = None) -> Response:
    """Return `{"error": message}`, which is the hosted endpoint's error format."""
    return make_json_response({"error": message}, status_code, headers)


def log_internal_error(error: Exception, request_id: str | None = None) -> None:
    """Log the type and stack trace of `error`. Its message is omitted, because it may quote an article."""
    suffix = f" in request {request_id}" if request_id else ""
    stack_trace = "".join(traceback.format_tb(error.__traceback__))
    logger.error("Internal error%s: %s\n%s", suffix, type(error).__name__, stack_trace)


async def _handle_client_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return make_error_response(error.detail, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        messages = (f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}." for detail in error.errors())
        return make_error_response(" ".join(messages), 400)
    return make_error_response(str(error), 400)


EXCEPTION_HANDLERS: dict[Any, Any] = dict.fromkeys(
    (InputError, HTTPException, RequestValidationError), _handle_client_error
)


class ResponseMiddleware:
    """Echoes a printable X-Request-ID on every response, and converts an unhandled exception to a logged 500."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        match = _REQUEST_ID.fullmatch(Headers(scope=scope).get("x-request-id", ""))
        request_id, has_started = match[0] if match else None, False

        async def send_with_request_id(message: Message) -> None:
            nonlocal has_started
            if request_id and not has_started:
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id.encode())]
            has_started = True
            await send(message)

        try:
            await self._app(scope, receive, send_with_request_id)
        except ClientDisconnect:
            pass
        except Exception as error:
            log_internal_error(error, request_id)
            if not has_started:
                await make_error_response(INTERNAL_ERROR_MESSAGE, 500)(scope, receive, send_with_request_id)
        return None
