"""Assemble the API, the review queue and the web page into one application, and run it."""

import ipaddress
import logging
import socket
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.middleware import Middleware

from fakenews.server.api import add_api_routes
from fakenews.server.connections import SHUTDOWN_GRACE_SECONDS, TimeoutProtocol, raise_file_limit
from fakenews.server.context import ServerContext
from fakenews.server.limits import BodyLimitMiddleware
from fakenews.server.metrics import MetricsMiddleware, record_models
from fakenews.server.openapi import build_openapi_document
from fakenews.server.responses import EXCEPTION_HANDLERS, ResponseMiddleware
from fakenews.server.security import AccessControlMiddleware
from fakenews.server.uploads import use_private_upload_directory

logger = logging.getLogger(__name__)

_SECURITY_HEADERS = [
    ("Content-Security-Policy", "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:"),
    ("X-Content-Type-Options", "nosniff"),
]


def create_app(context: ServerContext, access_control: Middleware, has_page: bool, queue_path: Path | None) -> FastAPI:
    """Return the application, with the web page if `has_page` and the review queue if `queue_path` is set."""
    app = FastAPIOffline(
        title="Fake News Detector",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        # OpenTelemetry would record exception messages, which may quote an article.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=EXCEPTION_HANDLERS,
        middleware=[
            Middleware(MetricsMiddleware),
            Middleware(ResponseMiddleware),
            Middleware(BodyLimitMiddleware),
            access_control,
        ],
    )
    add_api_routes(app, context, has_page)
    if queue_path:
        from fakenews.server.queue import create_queue_router

        app.include_router(create_queue_router(queue_path))
    if has_page:
        from fakenews.server.ui import mount_page

        mount_page(app, context, has_queue=queue_path is not None)
    app.openapi = cache(partial(build_openapi_document, app, context))  # type: ignore[method-assign]
    return app


def run_server(
    context: ServerContext,
    host: str,
    port: int,
    *,
    token: str | None = None,
    allowed_hosts: Sequence[str] = (),
    has_page: bool = True,
    queue_path: Path | None = None,
) -> None:
    """Serve until interrupted. Requests are not logged.

    Args:
        context: The model and the fact-check index.
        host: The address to listen on.
        port: The port to listen on; 0 selects a free one.
        token: The token that clients must send, or None.
        allowed_hosts: Additional names to accept in the Host and Origin headers.
        has_page: Serve the web page as well as the API.
        queue_path: The review queue to serve at /queue, or None.

    Raises:
        OSError: The address cannot be bound.
        InputError: The review queue cannot be opened.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with (
        socket.create_server((host, port), family=family, backlog=2048) as listener,
        use_private_upload_directory() if has_page else nullcontext(),
    ):
        address, port = listener.getsockname()[:2]
        access_control = Middleware(
            AccessControlMiddleware,
            token,
            [*allowed_hosts, *([] if host in (address, "localhost") else [host])],
            # On a network the server's names are unknown, and with a token DNS rebinding gains nothing.
            allow_any_host=bool(token) or not ipaddress.ip_address(address).is_loopback,
        )
        record_models(context.predictor)
        TimeoutProtocol.max_connections = raise_file_limit()
        config = uvicorn.Config(
            create_app(context, access_control, has_page, queue_path),
            http=TimeoutProtocol,
            access_log=False,
            log_level="warning",
            ws="none",
            headers=_SECURITY_HEADERS,
            timeout_graceful_shutdown=SHUTDOWN_GRACE_SECONDS + 1,
        )
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        logger.info("Serving on %s%s", url, f"\nReview queue: {url}/queue" if queue_path else "")
        uvicorn.Server(config).run([listener])
