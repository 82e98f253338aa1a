"""Time every interface on each kind of article, with small and large inputs."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from statistics import median

from benchmarks.speed.load import SERVE_COMMAND, post_all, start_server
from benchmarks.speed.workload import (
    get_temp_path,
    load_articles,
    measure_seconds,
    run_python,
    write_article_table,
    write_labeled_file,
)
from benchmarks.tables import format_table, publish_table
from fakenews.errors import ArticleError
from handler import EndpointHandler

_ARTICLE_COUNTS: dict[str, dict[str, tuple[int, ...]]] = {
    "fast": {"headlines": (1_000, 10_000), "typical": (500, 5_000), "long": (40, 400), "Portuguese": (500,)},
    "thorough": {"headlines": (200,), "typical": (30,), "long": (6,)},
}
_TABLE_FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "xlsx")

type Timer = Callable[[str, int], float | None]  # seconds by article kind and count, or None if not applicable


def _time_command(*arguments: object) -> float:
    return run_python("-m", "fakenews", *arguments).seconds


def _call_per_text(function: Callable[[str], object], texts: list[str]) -> None:
    for text in texts:
        with suppress(ArticleError):  # a few headlines are too short
            function(text)


def _time_in_process(
    model: str, function: Callable[[EndpointHandler, list[str]], object], kind: str, count: int
) -> float:
    """Time `function` with a new handler, because `thorough` caches the windows that it has encoded."""
    return measure_seconds(partial(function, EndpointHandler(model), load_articles(kind, count)))


def _time_check(model: str, kind: str, count: int) -> float | None:
    get_temp_path("article.txt").write_text(load_articles(kind, 1)[0], encoding="utf-8")
    times = (_time_command("check", get_temp_path("article.txt"), "--model", model) for _ in range(5))
    return median(times) if count == _ARTICLE_COUNTS[model][kind][0] else None


def _time_score(model: str, suffix: str, options: list[str], kind: str, count: int) -> float | None:
    if (suffix, kind) == ("xlsx", "long"):  # too long for a cell
        return None
    return _time_command(
        "score",
        write_article_table(kind, count, suffix),
        "-o",
        get_temp_path(f"out.{suffix}"),
        "--overwrite",
        "--model",
        model,
        *options,
    )


def _time_labeled_command(command: str, output_name: str, options: list[str], kind: str, count: int) -> float | None:
    if command == "train" and kind != "typical":
        return None
    return _time_command(command, write_labeled_file(kind, count), "-o", get_temp_path(output_name), *options)


def _build_timers(model: str, port: int) -> dict[str, Timer]:
    calls: dict[str, Callable[[EndpointHandler, list[str]], object]] = {
        "Handler, one at a time": lambda handler, texts: _call_per_text(lambda text: handler({"inputs": text}), texts),
        "Handler, one batch": lambda handler, texts: handler({"inputs": texts}),
        "`predict`": lambda handler, texts: _call_per_text(handler.predictor.predict, texts),
        "`predict_many`": lambda handler, texts: handler.predictor.predict_many(texts),
        "`explain`": lambda handler, texts: _call_per_text(handler.predictor.explain, texts),
        "`serve`, one article per request": lambda _, texts: post_all(port, [{"inputs": text} for text in texts]),
    }
    timers: dict[str, Timer] = {name: partial(_time_in_process, model, function) for name, function in calls.items()}
    timers["`check`, one file"] = partial(_time_check, model)
    for suffix in _TABLE_FORMATS if model == "fast" else _TABLE_FORMATS[:1]:
        timers[f"`score`, {suffix} to {suffix}"] = partial(_time_score, model, suffix, [])
    timers["`score --details`"] = partial(_time_score, model, "csv", ["--details"])
    for command in ("triage", "evaluate"):
        timers[f"`{command}`"] = partial(_time_labeled_command, command, f"{command}.html", ["--model", model])
    if model == "fast":
        for command, output_name in {"audit": "audit.html", "adapt": "adapted", "train": "trained"}.items():
            timers[f"`{command}`"] = partial(_time_labeled_command, command, output_name, [])
    return timers


def time_interfaces(model: str, name_filter: str) -> None:
    """Publish each interface's seconds for `model`. With a `name_filter`, only print the interfaces that match it."""
    jobs = [(kind, count) for kind, counts in _ARTICLE_COUNTS[model].items() for count in counts]
    with start_server([*SERVE_COMMAND[:-1], "--model", model, SERVE_COMMAND[-1]]) as (port, _):
        times = {
            name: [timer(*job) for job in jobs]
            for name, timer in _build_timers(model, port).items()
            if name_filter in name
        }
    rows = [[name, *("" if time is None else f"{time:.2f}" for time in row)] for name, row in times.items()]
    table = format_table(["Interface", *(f"{count:,} {kind}" for kind, count in jobs)], rows)
    if name_filter:
        print(table)
    else:
        publish_table(f"{model}-interfaces", table)
