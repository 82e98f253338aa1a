"""Time the commands on each document format."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median

from benchmarks.speed import documents
from benchmarks.speed.workload import get_temp_path, load_articles, run_python
from benchmarks.tables import format_table, publish_table

_ARTICLE_COUNTS = (20, 400)
_MAX_DISTINCT_DOCUMENTS = 200
_SAVED_PAGE_COUNT = 1_000
_SEQUENTIAL_BASELINE_SCRIPT = """
import pathlib, sys, fakenews, trafilatura
options = dict(with_metadata=True, include_comments=False, date_extraction_params={"extensive_search": False})
files = pathlib.Path(sys.argv[1]).iterdir()
pages = (trafilatura.bare_extraction(file.read_text("utf-8"), **options) for file in files)
fakenews.load().predict_many({"title": page.title, "text": page.text} for page in pages if page)
"""


def _write_directory(suffix: str, render: Callable[[str], bytes], count: int) -> Path:
    """Write `count` documents, and return their directory, or the document itself if `count` is 1."""
    (directory := get_temp_path(f"{suffix}-{count}")).mkdir(exist_ok=True)
    contents = cycle(map(render, load_articles("typical", min(count, _MAX_DISTINCT_DOCUMENTS))))
    for index in range(count):
        (directory / f"{index}.{suffix}").write_bytes(next(contents))
    return directory if count > 1 else directory / f"0.{suffix}"


def _write_container(suffix: str, render: Callable[[Sequence[str]], bytes], count: int) -> Path:
    """Write one file that contains `count` articles, and return its path."""
    (path := get_temp_path(f"{count}.{suffix}")).write_bytes(render(load_articles("typical", count)))
    return path


_WRITERS = {
    "Text files": partial(_write_directory, "txt", str.encode),
    "Saved pages": partial(_write_directory, "html", documents.render_page),
    "Markdown": partial(_write_directory, "md", str.encode),
    "PDF": partial(_write_directory, "pdf", documents.render_pdf),
    "Word": partial(_write_directory, "docx", documents.render_docx),
    "E-mail": partial(_write_directory, "eml", documents.render_mail),
    "Web archive": partial(_write_container, "warc.gz", documents.render_web_archive),
    "RSS feed": partial(_write_container, "rss", documents.render_feed),
    "WhatsApp export": partial(_write_container, "txt", documents.render_chat),
}


def _time_command(command: str, source: Path) -> float:
    output_path = get_temp_path("out.csv" if command == "score" else "out.html")
    options = [] if command == "check" else ["-o", output_path, "--overwrite", "--no-fetch"]
    return run_python("-m", "fakenews", command, source, *options).seconds


def time_formats() -> None:
    """Publish the seconds that `check`, `score` and `triage` take on each format, from process start."""
    rows = []
    for label, write_source in _WRITERS.items():
        times = [median(_time_command("check", write_source(1)) for _ in range(3))]
        for source in map(write_source, _ARTICLE_COUNTS):
            times += [_time_command("score", source), _time_command("triage", source)]
        rows.append([label, *(f"{time:.2f}" for time in times)])
    columns = [f"`{command}`, {count:,}" for count in _ARTICLE_COUNTS for command in ("score", "triage")]
    publish_table("sources", format_table(["Format", "`check`, 1", *columns], rows))


def time_saved_pages() -> None:
    """Publish the throughput of `score` on saved pages, and that of a sequential loop with the same extractor."""
    directory = _WRITERS["Saved pages"](count := _SAVED_PAGE_COUNT)
    score_rate = count / _time_command("score", directory)
    baseline_rate = count / run_python("-c", _SEQUENTIAL_BASELINE_SCRIPT, directory).seconds
    header = ["Saved pages", "`score`, pages per second", "Sequential loop, pages per second", "Speedup"]
    row = [f"{count:,}", f"{score_rate:.0f}", f"{baseline_rate:.0f}", f"{score_rate / baseline_rate:.1f}x"]
    publish_table("saved-pages", format_table(header, [row]))
