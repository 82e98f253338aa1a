"""Time and memory of whole processes: startup, large files, and a comparison with another checkout."""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.speed.baselines import OriginalBiLSTM
from benchmarks.speed.workload import (
    get_temp_path,
    load_articles,
    make_loop,
    measure_seconds,
    run_python,
    write_article_table,
    write_labeled_file,
)
from benchmarks.tables import ROOT, format_table, publish_table
from handler import EndpointHandler

_RUN_COUNT = 5
_BATCH_SIZE = 512
_COMPARISON_ROW_COUNT = 2_000
_CORE_LIST_SIZE, _CORE_ROW_COUNT = 10_000, 50_000
_FIRST_SCORE_SCRIPT = "import handler, sys; handler.EndpointHandler()({'inputs': sys.argv[1]})"
_BATCH_SCRIPT = f"""
import handler, itertools, json, sys
score, lines = handler.EndpointHandler(), open(sys.argv[1])
while batch := list(map(json.loads, itertools.islice(lines, {_BATCH_SIZE}))):
    score({{"inputs": batch}})
"""


def _write_json_lines(kind: str, count: int) -> Path:
    path = get_temp_path(f"{kind}.jsonl")
    path.write_text("\n".join(map(json.dumps, load_articles(kind, count))))
    return path


def time_startup() -> None:
    """Publish the median time and peak memory of new processes."""
    (article,), model_path = load_articles("typical", 1), get_temp_path("original.keras")
    OriginalBiLSTM().model.save(model_path)
    commands = {
        "First score, handler": ("-c", _FIRST_SCORE_SCRIPT, article),
        "First score, original BiLSTM on TensorFlow": ("-m", "benchmarks.speed.baselines", model_path, article),
        "`fakenews check`": ("-m", "fakenews", "check", article),
        "`fakenews check --model thorough`": ("-m", "fakenews", "check", "--model", "thorough", article),
        "`fakenews --help`": ("-m", "fakenews", "--help"),
        "Handler, 10,000 articles in batches of 512": ("-c", _BATCH_SCRIPT, _write_json_lines("typical", 10_000)),
    }
    rows = []
    for label, command in commands.items():
        usage = sorted(run_python(*command) for _ in range(_RUN_COUNT))[_RUN_COUNT // 2]
        rows.append((label, f"{usage.seconds:.2f} s", f"{usage.megabytes:.0f} MB"))
    publish_table("startup", format_table(["Process", "Time", "Peak memory"], rows))


def time_large_files(max_row_count: int) -> None:
    """Publish the throughput and memory of `score` on CSV files of `max_row_count` rows and of a tenth as many."""
    handler, texts = EndpointHandler(), load_articles("typical", 20 * _BATCH_SIZE)
    requests = [{"inputs": texts[start : start + _BATCH_SIZE]} for start in range(0, len(texts), _BATCH_SIZE)]
    rows = []
    for row_count in (max_row_count // 10, max_row_count):
        path = write_article_table("typical", row_count, "csv")
        handler_rate = len(texts) / measure_seconds(make_loop(handler, requests))
        usage = run_python("-m", "fakenews", "score", path, "-o", get_temp_path("out.csv"), "--overwrite")
        rate = row_count / usage.seconds
        rows.append([f"{row_count:,}", f"{rate:,.0f}", f"{rate / handler_rate:.0%}", f"{usage.megabytes:.0f} MB"])
    publish_table(
        "large-files", format_table(["Rows", "Rows per second", "Relative to the handler", "Peak memory"], rows)
    )


def compare_core_counts() -> None:
    """Publish the time of large jobs on one core, and on all the cores of this process. Linux only."""
    all_cores, rows = os.sched_getaffinity(0), []
    texts, path = load_articles("typical", _CORE_LIST_SIZE), write_article_table("typical", _CORE_ROW_COUNT, "csv")
    jobs: dict[str, Callable[[], object]] = {
        f"Handler, a list of {len(texts):,}": partial(EndpointHandler(), {"inputs": texts}),
        f"`score`, {_CORE_ROW_COUNT:,} rows": partial(run_python, "-m", "fakenews", "score", path),
    }
    for name, job in jobs.items():
        times = []
        for cores in ({min(all_cores)}, all_cores):
            os.sched_setaffinity(0, cores)  # new threads and processes inherit it
            times.append(measure_seconds(job))
        rows.append([name, *(f"{seconds:.1f} s" for seconds in times), f"{times[0] / times[1]:.2f}x"])
    publish_table("cores", format_table(["Typical articles", "One core", f"{len(all_cores)} cores", "Speedup"], rows))


def compare_checkouts(other_checkout: Path) -> None:
    """Print the minimum CPU time of each command here and in `other_checkout`, from alternating runs."""
    if not (other_checkout / "handler.py").is_file():
        raise SystemExit(f"Expected a checkout of this project, but {other_checkout} has no handler.py.")
    count = _COMPARISON_ROW_COUNT
    commands: dict[str, tuple[object, ...]] = {
        "`check`, one article": ("-m", "fakenews", "check", *load_articles("typical", 1)),
        f"Handler, {count:,} articles": ("-c", _BATCH_SCRIPT, _write_json_lines("typical", count)),
        f"Handler, {5 * count:,} headlines": ("-c", _BATCH_SCRIPT, _write_json_lines("headlines", 5 * count)),
    }
    data_path = write_labeled_file("typical", count)
    for command, suffix in {"score": "csv", "triage": "html", "evaluate": "html", "audit": "html"}.items():
        arguments = (data_path, "-o", get_temp_path(f"{command}.{suffix}"), "--overwrite")
        commands[f"`{command}`, {count:,} articles"] = ("-m", "fakenews", command, *arguments)
    rows = []
    for label, python_arguments in commands.items():
        runs = [
            [run_python(*python_arguments, checkout=path).cpu_seconds for path in (ROOT, other_checkout)]
            for _ in range(_RUN_COUNT)
        ]
        this_seconds, other_seconds = map(min, zip(*runs, strict=True))
        rows.append([label, f"{this_seconds:.2f} s", f"{other_seconds:.2f} s", f"{this_seconds / other_seconds:.2f}"])
    print(format_table(["CPU time", "This checkout", other_checkout.name, "Ratio"], rows))
