"""The HTML reports, and the rules for replacing them."""

import pytest

from tests.helpers.articles import generate_labeled_rows
from tests.helpers.datasets import write_rows

MARKUP = "<script>alert(1)</script>"


def test_report_never_replaces_input(run_cli, tmp_path):
    data_path = write_rows(tmp_path / "d.json", generate_labeled_rows(20))
    original_content = data_path.read_bytes()
    assert "is also an input" in run_cli("audit", data_path, "-o", "d.html").stderr
    assert (
        "d.json already exists"
        in run_cli("audit", write_rows(tmp_path / "e.jsonl", generate_labeled_rows(20)), "-o", "d.html").stderr
    )
    (tmp_path / "d.html").touch()
    assert "d.json already exists" in run_cli("audit", "e.jsonl", "-o", "d.html").stderr
    assert "is also an input" in run_cli("audit", ".", "-o", "d.html", "--overwrite").stderr
    assert data_path.read_bytes() == original_content


def test_report_replaces_only_earlier_report(run_cli, tmp_path):
    write_rows(tmp_path / "d.jsonl", generate_labeled_rows(20))
    (tmp_path / "r.html").write_text("<!doctype html><p>Mine</p>")
    runs = [["audit"], ["audit", "--overwrite"], ["evaluate"], ["audit"]]
    assert [run_cli(*run, "d.jsonl", "-o", "r.html").returncode for run in runs] == [1, 0, 0, 0]


@pytest.mark.parametrize("command", [["audit"], ["evaluate"], ["train", "--out", "m"]])
def test_single_label_data_is_rejected(run_cli, tmp_path, command):
    result = run_cli(*command, write_rows(tmp_path / "d.jsonl", list(generate_labeled_rows(20))[::2]))
    assert (result.returncode, "has 0 fake and 10 real articles" in result.stderr) == (1, True)


@pytest.mark.parametrize(("command", "expected_text"), [("audit", "Remedy:"), ("evaluate", "What to do:")])
def test_report_fits_narrow_viewport_and_makes_no_requests(run_cli, tmp_path, page, command, expected_text):
    long_word = "unbroken" * 12
    rows = [
        row | {long_word: row["label"], "title": f"{MARKUP} {long_word}", "outlet": long_word}
        for row in generate_labeled_rows(80)
    ]
    assert run_cli(
        command, write_rows(tmp_path / f"{long_word}.jsonl", rows + rows[:1]), "--trust-labels", "-o", "r.html"
    ).stdout
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto((tmp_path / "r.html").as_uri())
    assert expected_text in page.inner_text("body") and page.locator("script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("document.images.length && [...document.images].every(image => image.naturalWidth)")
    assert [url for url in requests if not url.startswith("data_path:")] == [page.url]
