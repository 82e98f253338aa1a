import gzip
import json
import os
from pathlib import Path

import pytest

from fakenews.errors import DataError, InputError
from fakenews.factchecks import ingestion, readers
from fakenews.factchecks.index import FactCheckIndex
from fakenews.factchecks.ingestion import ImportReport
from tests.helpers.claim_reviews import make_data_feed, make_review, make_review_page, make_rss, serve_with_etag
from tests.helpers.factcheck_index import require_encoders

BRIDGE = make_review("The town hall sold the bridge", "https://www.politifact.com/bridge")
LEMON = make_review("Lemon water cures cancer", "https://fullfact.org/lemon")
UNKNOWN = make_review("Bicycles will be taxed", "https://checks.example/bicycles")


@pytest.fixture
def index(tmp_path):
    require_encoders()
    return FactCheckIndex(tmp_path / "factchecks.sqlite")


def list_records(index, *field_names):
    matches = index.search("Any text at all", top_k=100, min_score=0)
    return {tuple(getattr(match, name) for name in field_names) for match in matches}


def write_file(directory, name, content):
    path = directory / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize("max_record_characters", [1000, 10**6], ids=["streamed", "whole"])
def test_data_commons_import_and_updates(index, site, monkeypatch, max_record_characters):
    monkeypatch.setattr(readers, "_MAX_JSON_VALUE_CHARACTERS", max_record_characters)
    monkeypatch.setattr(ingestion, "DATA_COMMONS_URL", f"{site.url}/data.json")
    statuses, unusable = [], [None, [{"@type": "MediaReview"}], [BRIDGE | {"claimReviewed": " "}]]
    site.pages["/data.json"] = serve_with_etag(make_data_feed([BRIDGE], *unusable, [LEMON], [UNKNOWN]), statuses)
    expected = ImportReport("datacommons", 2, total=2, skipped=3, left_out=1, left_out_hosts={"checks.example": 1})
    assert index.add_source("datacommons") == expected
    assert index.update() == [ImportReport("datacommons", total=2)]
    assert index.add_source("datacommons", publishers=["checks.example"]).added == 1
    assert statuses == [200, 304, 200]

    corrected = make_review(BRIDGE["claimReviewed"], BRIDGE["url"], "Half True")
    site.pages["/data.json"] = serve_with_etag(make_data_feed([corrected], [UNKNOWN]), statuses)
    assert index.update() == [ImportReport("datacommons", changed=1, removed=1, total=2)]
    assert list_records(index, "url", "rating_category") == {(BRIDGE["url"], "misleading"), (UNKNOWN["url"], "false")}


def test_all_publishers_option_is_stored(index, tmp_path):
    path = write_file(tmp_path, "feed.json", make_data_feed([UNKNOWN]))
    assert index.add_source(path).total == 0
    assert index.add_source(path, all_publishers=True).total == index.add_source(path).total == 1
    assert index.add_source(path, all_publishers=False).total == 0


@pytest.mark.parametrize(
    ("page", "expected_message"),
    [
        (make_data_feed([BRIDGE], [LEMON])[:-300], "is not valid JSON, at line 1"),
        (lambda handler: handler.send_content(make_data_feed([BRIDGE]), content_length="99999"), "was not imported"),
        (lambda handler: handler.send_error(500), "was not imported: .*500"),
        (make_data_feed(), "has no fact-checks"),
        ("<!doctype html><title>Maintenance</title>", "has no fact-checks: expected a ClaimReview"),
        ('{"error": {"code": 400, "message": "API key not valid."}}', "is an error response.*400 API key not valid"),
        (make_rss({"": "A headline"})[:-10], "was not imported"),
    ],
    ids=["truncated", "short-body", "500", "empty", "html", "api-error", "truncated-rss"],
)
def test_failed_update_preserves_records_and_continues(index, site, tmp_path, page, expected_message):
    site.pages["/feed?key=SECRET"] = make_data_feed([BRIDGE], [LEMON])
    index.add_source(f"{site.url}/feed?key=SECRET")
    index.add_source(path := write_file(tmp_path, "own.csv", "claim,rating\nThe dam failed,False\n"))
    path.write_text("claim,rating\nThe dam failed,True\n")
    site.pages["/feed?key=SECRET"] = page
    with pytest.raises(InputError, match=expected_message) as error_info:
        index.add_source(f"{site.url}/feed?key=SECRET")
    failed = ImportReport(f"{site.url}/feed?key=...", total=2, error=str(error_info.value))
    assert index.update() == [failed, ImportReport(str(path), changed=1, total=1)]
    assert index.get_summary().count == 3
    assert "SECRET" not in failed.error


def test_feed_uses_linked_claim_reviews_and_keeps_earlier_items(index, site):
    first, second, third = (f"{site.url}/{number}" for number in (1, 2, 3))
    site.pages["/1"] = make_review_page(make_review("The dam failed", "/1"))
    site.pages["/rss"] = make_rss({first: "No, the dam did not fail", second: "No tax on bicycles"})
    assert index.add_source(f"{site.url}/rss") == ImportReport(f"{site.url}/rss", 2, total=2, unfetched=1)
    dam = ("The dam failed", "No, the dam did not fail", "False", first, "2026-05-04")
    fields = ("claim", "title", "rating", "url", "date")
    assert list_records(index, *fields) == {dam, (None, "No tax on bicycles", None, second, "2026-05-05")}

    site.pages["/2"] = make_review_page(make_review("Bicycles will be taxed", second))
    site.pages["/3"] = "<p>A page without markup</p>"
    site.pages["/rss"] = make_rss({second: "No tax on bicycles", third: "Lemons cure nothing"})
    index.update()
    del site.pages["/2"]
    assert index.update()[0].unfetched == 1
    assert list_records(index, "claim", "url") == {(dam[0], first), ("Bicycles will be taxed", second), (None, third)}


@pytest.mark.parametrize("fetch", [False, True])
def test_saved_feed_never_requests_private_host(index, site, tmp_path, fetch):
    site.pages["/1"] = make_review_page(BRIDGE)
    report = index.add_source(write_file(tmp_path, "a.xml", make_rss({f"{site.url}/1": "Headline"})), fetch=fetch)
    assert (report.unfetched, list_records(index, "claim", "title")) == (fetch, {(None, "Headline")})


CLAIM = "A vacina não foi testada"
FLAT_RECORD = {"claim": CLAIM, "rating": "Falso", "url": "https://a.example/1"}
REVIEW_LINES = f"{json.dumps(make_review(CLAIM, FLAT_RECORD['url'], 'Falso'))}\n{{broken\n"
SOURCES = {
    "plain.csv": (f"claim,rating,url\n{CLAIM},Falso,https://a.example/1\n,Falso,https://a.example/2\n", 1),
    "excel.csv": (f"Arquivo\r\n\r\nAlegação;Veredito;Link\r\n{CLAIM};Falso;a.example/1\r\n".encode("cp1252"), 0),
    "flat.json": (json.dumps({"reviews": [FLAT_RECORD]}), 0),
    "flat.jsonl": (f"{json.dumps(FLAT_RECORD)}\n{{broken\n", 1),
    "reviews.jsonl": (REVIEW_LINES, 1),
    "dump.txt.gz": (gzip.compress(REVIEW_LINES.encode(), mtime=0), 1),
    "reviews.json": ("\ufeff" + json.dumps([make_review(CLAIM, FLAT_RECORD["url"], "Falso")], indent=2), 0),
    "page.html": (make_review_page(make_review(CLAIM, FLAT_RECORD["url"], "Falso")), 0),
    "check-items.csv": (
        f"Claim,Item page URL,Status\n{CLAIM},https://a.example/1,Falso\nOther,https://a.example/2,in_progress\n",
        1,
    ),
}


@pytest.mark.parametrize("name", SOURCES)
def test_each_format_gives_same_record(index, tmp_path, name):
    content, skipped_count = SOURCES[name]
    path = write_file(tmp_path, name, content)
    assert index.add_source(path) == ImportReport(str(path), 1, total=1, skipped=skipped_count)
    assert list_records(index, "claim", "rating", "url") == {tuple(FLAT_RECORD.values())}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "ID,Title,Summary,URL,Language,Report Status,Imported?\n1,No sale,S,https://a.example/1,en,published,false\n"
            "2,A draft,S,https://a.example/2,en,unpublished,false\n3,An explainer,S,https://a.example/3,en\n",
            ("No sale", None, "a.example", None),
        ),
        (
            "Fact-check title,Fact-check summary,Fact-check URL,Tags,Workspace,Updated at,Rating\n"
            "No sale,S,https://a.example/1,,Desk,2026-05-04 10:00:00 UTC,false\n",
            ("No sale", "false", "Desk", "2026-05-04"),
        ),
    ],
    ids=["articles", "shared-feed"],
)
def test_meedan_check_export(index, tmp_path, content, expected):
    index.add_source(write_file(tmp_path, "export.csv", content))
    assert list_records(index, "title", "rating", "publisher", "date") == {expected}


def test_rated_text_column_is_the_claim(index, tmp_path):
    index.add_source(write_file(tmp_path, "archive.csv", "text,rating\nThe dam failed,False\n"))
    assert list_records(index, "claim", "rating") == {("The dam failed", "False")}


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("a.csv", "id,rating\n1,False\n", "Expected a claim or title column in .*a.csv. Its columns: 'id', 'rating'"),
        ("a.png", b"\x89PNG\r\n", "The format of .*a.png is not supported"),
        ("a.json", "{}", "a.json has no fact-checks"),
        ("a.jsonl.gz", gzip.compress(REVIEW_LINES.encode() * 999)[:-20], "a.jsonl.gz"),
        ("a.jsonl", f"{json.dumps(FLAT_RECORD)}\n{json.dumps(FLAT_RECORD)[:30]}", "a.jsonl is truncated"),
        ("a.csv", 'claim,rating\nThe dam failed,False\n"The bridge, they', "a.csv is truncated"),
        ("missing.csv", None, "There is no file .*missing.csv"),
        (".", None, "is a directory"),
    ],
    ids=[
        "columns",
        "format",
        "no-results",
        "truncated-gzip",
        "truncated-jsonl",
        "truncated-csv",
        "missing",
        "directory",
    ],
)
def test_unusable_file_is_rejected(index, tmp_path, name, content, expected_message):
    with pytest.raises(DataError, match=expected_message):
        index.add_source(tmp_path / name if content is None else write_file(tmp_path, name, content))
    assert index.list_sources() == []


@pytest.mark.skipif(not os.environ.get("FAKENEWS_FORMATS"), reason="FAKENEWS_FORMATS is not set")
def test_publishers_sample_files(index):
    directory = Path(os.environ["FAKENEWS_FORMATS"], "factchecks")
    with pytest.raises(DataError, match="400 INVALID_ARGUMENT"):
        index.add_source(directory / "google-error-invalid-key.json")
    paths = [path for path in directory.iterdir() if "error" not in path.name]
    totals = {path.stem: index.add_source(path, fetch=False).total for path in paths}
    expected = {"datacommons-feed": 4, "google-claims-search": 3, "rss-aosfatos": 2, "rss-maldita": 2}
    assert totals == dict.fromkeys(totals, 1) | expected
    assert list_records(index, "publisher", "rating_category", "date") >= {
        ("Checamos", "false", "2020-06-23"),
        ("Africa Check", "false", "2020-07-06"),
        ("Aos Fatos", "misleading", "2022-08-11"),
        ("Comprova", "false", "2022-05-30"),
        ("PolitiFact", "false", None),
        ("leadstories.com", None, "2026-11-14"),
        (None, "false", None),
    }
