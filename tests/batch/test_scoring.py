import csv
import io
import json
import multiprocessing
import os
import time

import pytest

from fakenews.batch import workers
from fakenews.batch.scoring import build_scored_table
from fakenews.batch.workers import open_local_workers, open_thread_worker
from fakenews.factchecks.index import FactCheckIndex
from fakenews.tables.types import ReadOptions, Row, Table
from tests.helpers.articles import NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE
from tests.helpers.factcheck_index import ARCHIVE_RECORDS, LEMON, require_encoders
from tests.helpers.tables import read_rows


@pytest.mark.parametrize("details", [False, True])
def test_partial_row_is_never_real(predictor, details):
    rows = [Row(NEUTRAL_ARTICLE), Row(NEUTRAL_ARTICLE, is_partial=True), Row(SENSATIONAL_ARTICLE, is_partial=True)]
    table = Table("feed", ["title", "text"], lambda: iter(rows))
    with open_local_workers(predictor, details) as scorer:
        results = [row.cells for row in build_scored_table([table], ReadOptions(), scorer).iter_rows()]
    assert [cells["verdict"] for cells in results] == ["real", "unsure", "fake"]
    assert [cells.get("reason") for cells in results] == [None, "partly_read" if details else None, None]


@pytest.mark.parametrize("details", [False, True])
def test_long_job_continues_in_worker_processes_in_order(predictor, details, monkeypatch):
    chunks = [[({"text": f"{NEUTRAL_ARTICLE['text']} {'Wow! ' * count}"}, False)] for count in range(9)]

    def iter_slow_chunks():
        yield chunks[0]
        time.sleep(0.2)
        yield from chunks[1:]

    monkeypatch.setattr(workers, "IN_PROCESS_SECONDS", 0.1)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)
    with open_local_workers(predictor, details) as scorer, open_thread_worker(predictor, details) as thread_scorer:
        assert list(scorer.map_chunks(iter_slow_chunks())) == list(thread_scorer.map_chunks(chunks))
        assert multiprocessing.active_children()


def test_details_list_fact_checks_also_for_refused_rows(run_cli, tmp_path):
    require_encoders()
    FactCheckIndex(tmp_path / "index.sqlite").import_records("archive", ARCHIVE_RECORDS, state={}, drop_missing=True)
    texts = [LEMON.claim, "Boire de l'eau chaude avec du citron guérit le cancer", NEUTRAL_ARTICLE["text"], ["nested"]]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts) + "{broken")
    command = ["score", "in.jsonl", "--details", "--factchecks", "index.sqlite"]

    result = run_cli(*command, "--json")
    rows = json.loads(result.stdout)
    matches = [row["fact_checks"] for row in rows]
    assert rows[1]["error"].startswith("unsupported_language")
    assert [row_matches[0]["url"] for row_matches in matches[:2]] == [LEMON.url] * 2
    assert matches[2:] == [[], None, None]
    assert "2 of 5 rows match a fact-check. For the others: No fact-check found among 4" in result.stderr

    expected_text = f'Rated "False": {LEMON.claim} {LEMON.url}'
    cells = [row["fact_checks"] for row in csv.DictReader(io.StringIO(run_cli(*command).stdout))]
    assert cells == [expected_text, expected_text, "", "", ""]
    for name in ("out.xlsx", "out.parquet"):
        assert run_cli(*command, "-o", name).returncode == 0
        assert read_rows(tmp_path / name)[0].cells["fact_checks"] == expected_text


def test_factchecks_option_requires_details(run_cli):
    result = run_cli("score", "in.csv", "--factchecks", "index.sqlite")
    assert (result.returncode, result.stderr) == (
        1,
        "Error: The fact_checks column is one of the details. Use --details.\n",
    )
