import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]


def make_command(*arguments):
    """Return the argument list that runs the command line in a subprocess."""
    return [sys.executable, "-m", "fakenews", *map(str, arguments)]


def wait_until(condition, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
