"""Benchmark inputs, and functions that measure time and memory."""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from benchmarks.corpus import load_examples
from benchmarks.tables import ROOT
from fakenews.tables.types import Row, Table
from fakenews.tables.writer import write_table

LONG_ARTICLE_CHARACTERS = 150_000
_OTHER_CORPORA = {"Portuguese": ["pt/outlets", "test"]}
_MAX_CELL_CHARACTERS = 32_000
# A child process inherits its parent's peak RSS, so a minimal launcher process starts the command.
_LAUNCHER_SCRIPT = """
import os, resource, subprocess, sys, time
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv.pop(1)), resource.RLIM_INFINITY))
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
elapsed, cpu_time = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
print(elapsed, usage.ru_maxrss / 1024, cpu_time, os.waitstatus_to_exitcode(status))
"""


@cache
def _load_distinct_articles(kind: str) -> list[str]:
    examples = load_examples(*_OTHER_CORPORA.get(kind, ["en/test"]))
    if kind == "headlines":
        return [example.title for example in examples if len(example.title.split()) > 5]
    if kind != "long":
        return [example.article for example in examples]
    text, size = "\n\n".join(_load_distinct_articles("typical")), LONG_ARTICLE_CHARACTERS
    return [text[start : start + size] for start in range(0, len(text) - size, size)]


def load_articles(kind: str, count: int) -> list[str]:
    """Return `count` corpus texts of `kind`, repeating them if necessary.

    `kind` is "headlines", "typical" or "long" for English, or "Portuguese".
    """
    return list(islice(cycle(_load_distinct_articles(kind)), count))


def write_article_table(kind: str, count: int, suffix: str) -> Path:
    """Write `count` articles of `kind` to a temporary table. In xlsx, articles are truncated to fit a cell."""
    path, max_length = get_temp_path(f"articles.{suffix}"), _MAX_CELL_CHARACTERS if suffix == "xlsx" else None
    texts = load_articles(kind, count)
    write_table(Table("", ["text"], lambda: (Row({"text": text[:max_length]}) for text in texts)), path)
    return path


def write_labeled_file(kind: str, count: int, copies: bool = False) -> Path:
    """Write `count` articles with shuffled words and alternating labels. With `copies`, every tenth is a duplicate."""
    rng, text, path = random.Random(0), "", get_temp_path("labeled.jsonl")
    with path.open("w") as file:
        for index, article in enumerate(load_articles(kind, count)):
            if not (copies and index % 10 == 9):
                text = " ".join(rng.sample(words := article.split(" "), len(words)))
            row = {"text": text, "label": ("real", "fake")[index % 2], "outlet": f"outlet{index % 60}.example"}
            file.write(json.dumps(row) + "\n")
    return path


def measure_seconds(function: Callable[[], object]) -> float:
    """Return the wall-clock duration of one call of `function`."""
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def make_loop(function: Callable[..., object], items: Iterable[object]) -> Callable[[], object]:
    """Return a function that calls `function` on each of `items`."""
    return lambda: [function(item) for item in items]


class ResourceUsage(NamedTuple):
    """Wall-clock time, peak RSS and CPU time of a process."""

    seconds: float
    megabytes: float
    cpu_seconds: float


def run_python(
    *arguments: object,
    expected_error: str = "",
    memory_limit: int = resource.RLIM_INFINITY,
    checkout: Path = ROOT,
) -> ResourceUsage:
    """Run Python in a new process with bytecode caching enabled, and return its resource usage.

    Args:
        arguments: The interpreter's arguments.
        expected_error: If not empty, the process must exit with status 1 and print this to standard error.
        memory_limit: `RLIMIT_DATA`, in bytes.
        checkout: The working directory, from which `fakenews` is imported.

    Raises:
        RuntimeError: The exit status or the error output is not the expected one.
    """
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPATH": str(checkout)}
    command = [sys.executable, "-c", _LAUNCHER_SCRIPT, str(memory_limit), sys.executable, *map(str, arguments)]
    result = subprocess.run(command, cwd=checkout, env=environment, capture_output=True, text=True, check=True)
    *usage, exit_status = map(float, result.stdout.split())
    if exit_status != bool(expected_error) or expected_error not in result.stderr:
        raise RuntimeError(f"Unexpected result, with exit status {exit_status:.0f}:\n{result.stderr}")
    return ResourceUsage(*usage)


@cache
def _get_temp_directory() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def get_temp_path(name: str) -> Path:
    """Return the path of `name` in a temporary directory that is deleted at exit."""
    return Path(_get_temp_directory().name, name)
