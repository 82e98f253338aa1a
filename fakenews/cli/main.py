"""Parse the command line, run a command, and convert expected errors into one line and an exit status."""

import argparse
import atexit
import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence

import fakenews
from fakenews.cli import adapt, audit, check, evaluate, factchecks, publish, queue, score, serve, train, triage
from fakenews.cli.terminal import sanitize_text
from fakenews.errors import InputError, MissingExtraError

_COMMANDS = (check, triage, queue, score, factchecks, serve, adapt, train, evaluate, audit, publish)


class _SanitizingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return sanitize_text(("Warning: " if record.levelno == logging.WARNING else "") + super().format(record))


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fakenews", description=fakenews.__doc__, suggest_on_error=True)
    parser.add_argument("--version", action="version", version=fakenews.__version__)
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMANDS:
        name = module.__name__.rpartition(".")[2]
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(subparser)
        subparser.set_defaults(run_command=module.run_command)
    return parser


def _configure_logging() -> logging.Logger:
    handler = logging.StreamHandler()
    handler.setFormatter(_SanitizingFormatter())
    logger = logging.getLogger("fakenews")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
    return logger


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv` and return its exit status. An unexpected exception propagates, as a bug."""
    arguments = _build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = _configure_logging()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that temporary files are removed, as on Ctrl-C
    atexit.register(gc.freeze)  # the final garbage collection would take an eighth of the time of `check`
    try:
        arguments.run_command(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # otherwise the flush at exit fails again
        return 141
    except KeyboardInterrupt:
        logger.error("Interrupted.")
        return 130
    except (InputError, MissingExtraError, OSError) as error:
        logger.error("Error: %s", error)
        return 1
    return 0
