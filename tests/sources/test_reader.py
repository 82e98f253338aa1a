"""Documents, archives, directories and standard input, through the commands."""

import gzip
import json
import os
import subprocess

import psutil
import pytest

from fakenews.errors import DataError
from tests.helpers.documents import (
    BODY,
    HEADLINE,
    STORY,
    make_docx,
    make_html,
    make_mail,
    make_markdown,
    make_warc,
    make_zip,
    read_rows,
    select_cells,
    write_file,
)
from tests.helpers.processes import make_command, wait_until
from tests.helpers.tables import write_workbook

URL = "https://www.harbour.example/bridge"
RESPONSE = (URL, "200 OK", "text/html; charset=utf-8", make_html())
DOCUMENTS = {
    "a.md": make_markdown(),
    "a.docx": make_docx(),
    "a.eml": make_mail(),
    "a.html": make_html(),
    "a.warc": make_warc(RESPONSE),
    "a.warc.gz": make_warc(RESPONSE, gzip=True),
    "whole.warc.gz": gzip.compress(make_warc(RESPONSE)),
    "a.zip": make_zip({"a.html": make_html()}),
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_every_command_gives_the_same_score(run_cli, tmp_path, predictor, name):
    write_file(tmp_path / name, DOCUMENTS[name])
    results = [
        json.loads(run_cli("check", name, "--json").stdout),
        *json.loads(run_cli("score", name, "--json").stdout),
        *json.loads(run_cli("triage", name, "--json").stdout)["articles"],
    ]
    assert select_cells(results, "fake") == [pytest.approx(predictor.predict(STORY)["fake"], abs=2e-6)] * 3


@pytest.mark.parametrize("name", ["a.docx", "a.warc", "a.xlsx"])
def test_standard_input_is_detected_by_content(tmp_path, name):
    content = DOCUMENTS.get(name) or write_workbook(tmp_path / name, data=[["text"], [BODY]]).read_bytes()
    assert select_cells(
        json.loads(subprocess.check_output(make_command("score", "--json"), input=content)), "text"
    ) == [BODY]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no unnamed temporary files")
def test_killed_command_leaves_no_copy_of_standard_input(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(make_command("score", "-"), stdin=subprocess.PIPE, env=environment) as process:
        process.stdin.write(b"text\n" + b"private words\n" * 100_000)  # returns once most of it has been spooled
        process.stdin.flush()
        process.kill()
    assert list(tmp_path.iterdir()) == []


def test_invalid_document_in_a_directory_gets_an_error_row(tmp_path):
    invalid_documents = {"b.pdf": b"%PDF-", "b.png": b"", "b.warc": b"text", "b.zip": b""}
    for name, content in (DOCUMENTS | invalid_documents | {"c.csv": "text\nOne"}).items():
        write_file(tmp_path / name, content)
    rows = read_rows(tmp_path)
    assert [row["file"] for row in rows if row["error"]] == [str(tmp_path / name) for name in invalid_documents]
    assert [row["title"] for row in rows if not row["error"]] == [HEADLINE] * len(DOCUMENTS)


def test_binary_file_with_a_table_suffix_is_refused(tmp_path):
    with pytest.raises(DataError) as error:
        read_rows(tmp_path / "a.csv", b"\x89PNG\r\n\x1a\n")
    assert str(error.value) == (
        f"Expected {tmp_path / 'a.csv'} to be in csv format, but its content is in image format. "
        "Correct its extension, or export the table again."
    )


def test_nested_zip_is_refused(tmp_path):
    assert select_cells(read_rows(tmp_path / "a.zip", make_zip({"b.zip": DOCUMENTS["a.zip"]})), "error") == [
        "b.zip was not read. A ZIP file inside another is not read. Extract it first."
    ]


@pytest.mark.parametrize("name", ["a.warc", "a.warc.gz"])
def test_truncated_warc_gives_its_pages_and_an_error(tmp_path, name):
    others = [("200 OK", "text/css"), ("200 OK", "text/plain"), ("301 Moved", "text/html"), ("404 No", "text/html")]
    content = make_warc(RESPONSE, *((f"{URL}/x", *other, "x") for other in others), RESPONSE, gzip=name.endswith("gz"))
    assert select_cells(read_rows(tmp_path / name, content[:-100]), "text", "url", "outlet", "error") == [
        (BODY, URL, "harbour.example", None),
        (None, f"{URL}/x", "harbour.example", "The site responded with 404 Not Found."),
        (None, None, None, "The archive is truncated. Only the records before the cut were read."),
    ]


def write_pages(directory, page_count):
    """Write numbered pages, of which the eighth is empty, and return their titles."""
    titles = [None if index == 7 else f"{HEADLINE} {index}" for index in range(page_count)]
    for index, title in enumerate(titles):
        write_file(directory / f"{index}.html", make_html(title) if title else "")
    return titles


def test_worker_processes_preserve_order(run_cli, tmp_path):
    expected_titles = write_pages(tmp_path, 100)
    assert [row.get("title") for row in json.loads(run_cli("score", "*.html", "--json").stdout)] == expected_titles


def test_open_table_starts_no_process(tmp_path, monkeypatch):
    monkeypatch.delattr("fakenews.sources.reader.open_process_pool")
    expected_titles = write_pages(tmp_path, 100)
    assert select_cells(read_rows(tmp_path), "title") == expected_titles


@pytest.mark.skipif(os.process_cpu_count() < 2, reason="one core needs no worker process")
def test_worker_processes_exit_when_the_command_is_killed(tmp_path):
    write_pages(tmp_path, 3000)
    process = psutil.Popen(make_command("score", tmp_path), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_until(lambda: len(process.children()) > 2)
    workers = process.children()
    process.kill()
    process.wait()
    wait_until(lambda: not any(worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE for worker in workers))
