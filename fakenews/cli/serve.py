"""Serve the scoring API, the web page and the review queue."""

import argparse
import os
from pathlib import Path

from fakenews.cli.options import add_factchecks_option, add_model_option, parse_port
from fakenews.errors import InputError, require_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=parse_port, default=8000, help="the port to listen on (default: 8000)")
    parser.add_argument(
        "--token",
        default=os.environ.get("FAKENEWS_TOKEN"),
        help="the bearer token that clients must send. FAKENEWS_TOKEN sets it without showing it in the process list",
    )
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a host name to accept in the Host and Origin headers, such as a reverse proxy's. Can be repeated",
    )
    parser.add_argument("--no-page", action="store_true", help="omit the web page at /, which makes start-up faster")
    parser.add_argument("--queue", type=Path, metavar="PATH", help="a review queue to serve at /queue")
    add_model_option(parser)
    add_factchecks_option(parser)


def run_command(arguments: argparse.Namespace) -> None:
    """Serve until interrupted.

    Raises:
        InputError: The token is empty, or the model, the index or the queue cannot be opened.
    """
    from fakenews.inference.predictor import load

    if arguments.token is not None and not arguments.token.strip():
        raise InputError("The token is empty. Set one, or unset FAKENEWS_TOKEN to serve without a token.")
    with require_extra("app"):
        from fakenews.server.app import run_server
        from fakenews.server.context import ServerContext

        run_server(
            ServerContext(load(arguments.model or os.environ.get("FAKENEWS_MODEL")), arguments.factchecks),
            arguments.host,
            arguments.port,
            token=arguments.token,
            allowed_hosts=arguments.allow_host,
            has_page=not arguments.no_page,
            queue_path=arguments.queue and arguments.queue.expanduser(),
        )
