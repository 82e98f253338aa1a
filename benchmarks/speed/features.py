"""Time fact-check search, the review queue and OCR through each interface that offers them."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.factchecks.indexes import CACHE_DIRECTORY, build_full_index
from benchmarks.launch import open_browser, start_server
from benchmarks.speed.documents import render_screenshot
from benchmarks.speed.load import post_all
from benchmarks.speed.workload import get_temp_path, load_articles, measure_seconds, run_python, write_article_table
from benchmarks.tables import format_table, publish_table
from fakenews.endpoint import handle_request
from fakenews.inference.predictor import load

_JOBS = (("headlines", 1), ("headlines", 200), ("typical", 1), ("typical", 10))
_SCREENSHOT_COUNTS = (1, 8)
_RESULT_SELECTOR = ".result"


def _time_command(*arguments: object) -> float:
    return run_python("-m", "fakenews", *arguments).seconds


def _time_page(url: str, submit_input: Callable[[Any], object]) -> float:
    with open_browser() as browser:
        page = browser.new_page()
        page.goto(url)
        page.get_by_role("textbox", name="Article").wait_for()

        def wait_for_result() -> None:
            submit_input(page)
            page.locator(_RESULT_SELECTOR).first.wait_for()

        return measure_seconds(wait_for_result)


def _submit_text(page: Any, text: str) -> None:
    page.get_by_role("textbox", name="Article").fill(text)
    page.get_by_role("button", name="Check", exact=True).click()


def _submit_document(page: Any, path: Path) -> None:
    page.get_by_role("tab", name="Document").click()
    with page.expect_response(lambda response: response.request.method == "POST" and "/upload" in response.url):
        page.locator("input[type=file]").first.set_input_files(path)
    page.get_by_text(path.suffix).first.wait_for()
    page.get_by_role("button", name="Check the document").click()


def _format_times(times: Sequence[float | None]) -> list[str]:
    return ["" if seconds is None else f"{seconds:.2f}" for seconds in times]


def time_fact_checks() -> None:
    """Publish each interface's seconds with an index of every fact-check in the corpus."""
    index, predictor = build_full_index(CACHE_DIRECTORY), load()
    index.preload()
    options, columns = ("--factchecks", index.path), []
    with start_server(*options) as server:
        for kind, count in _JOBS:
            texts, table = load_articles(kind, count), write_article_table(kind, count, "csv")
            bodies = [{"inputs": text, "details": True} for text in texts]
            triage = ("triage", table, "-o", get_temp_path("page.html"), "--overwrite", *options)
            times = {
                "`search_many`": measure_seconds(partial(index.search_many, texts)),
                "Handler, one batch with `details`": measure_seconds(
                    partial(handle_request, predictor, {"inputs": texts, "details": True}, index)
                ),
                "`serve`, one text per request": measure_seconds(partial(post_all, server.port, bodies)),
                "The page": _time_page(server.url, partial(_submit_text, text=texts[0])) if count == 1 else None,
                "`check`": _time_command("check", texts[0], *options) if count == 1 else None,
                "`score --details`": _time_command("score", table, "--details", *options),
                "`triage`": _time_command(*triage),
                "`triage --queue`": _time_command(*triage, "--queue", get_temp_path(f"{kind}-{count}.sqlite")),
            }
            columns.append(_format_times(list(times.values())))
    header = [f"With {index.get_summary().count:,} fact-checks", *(f"{count} {kind}" for kind, count in _JOBS)]
    publish_table("index-interfaces", format_table(header, zip(times, *columns, strict=True)))


def _write_screenshots(count: int) -> Path:
    (directory := get_temp_path(f"screenshots-{count}")).mkdir()
    for number, article in enumerate(load_articles("typical", count)):
        (directory / f"{number}.png").write_bytes(render_screenshot(article))
    return directory


def time_screenshots() -> None:
    """Publish the seconds that the commands and the page take to read and score screenshots."""
    directories = list(map(_write_screenshots, _SCREENSHOT_COUNTS))
    image_path = directories[0] / "0.png"
    with start_server() as server:
        page_seconds = _time_page(server.url, partial(_submit_document, path=image_path))
    times: dict[str, list[float | None]] = {
        "`check`": [_time_command("check", image_path), None],
        "The page": [page_seconds, None],
    }
    for command, suffix in {"score": "csv", "triage": "html"}.items():
        output_options = ("-o", get_temp_path(f"screenshots.{suffix}"), "--overwrite")
        times[f"`{command}`"] = [_time_command(command, directory, *output_options) for directory in directories]
    rows = [[name, *_format_times(row)] for name, row in times.items()]
    publish_table("screenshots", format_table(["Screenshots", *map(str, _SCREENSHOT_COUNTS)], rows))
