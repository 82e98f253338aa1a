import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from distributed import Client

import fakenews
from fakenews.batch.cluster import open_cluster_workers
from fakenews.batch.scoring import build_scored_table
from fakenews.tables.types import ReadOptions, Row, Table
from tests.helpers.articles import NEUTRAL_ARTICLE, generate_labeled_rows, write_labeled_rows
from tests.helpers.processes import make_command, wait_until

LOOPBACK_ARGUMENTS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
WORKER_ARGUMENTS = ["worker", "--no-nanny", "--nthreads", "1"]
MISSING_PACKAGE_PRELUDE = "sys.modules['fakenews'] = None"


@pytest.fixture
def cluster(tmp_path):
    """A client of a real scheduler, which lacks the package, and a function that adds a worker. Each is a process."""
    file, processes = tmp_path / "scheduler.json", []

    def start_process(role, prelude):
        code = f"import sys; {prelude}; from dask.__main__ import main; main()"
        arguments = [sys.executable, "-c", code, *role, *LOOPBACK_ARGUMENTS, "--scheduler-file", file]
        processes.append(subprocess.Popen(arguments, stderr=subprocess.DEVNULL))

    def add_worker(prelude="pass"):
        start_process(WORKER_ARGUMENTS, prelude)
        client.wait_for_workers(len(processes) - 1, timeout=120)
        return processes[-1]

    try:
        start_process(["scheduler", "--port", "0"], MISSING_PACKAGE_PRELUDE)
        with Client(scheduler_file=str(file), timeout=120) as client:
            yield client, add_worker
    finally:
        for process in processes:
            process.kill()
            process.wait()


def count_finished_chunks(checkpoint_path):
    try:
        with closing(sqlite3.connect(f"file:{checkpoint_path}?mode=ro", uri=True)) as database:
            return database.execute("SELECT count(*) FROM chunks").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def test_no_row_is_lost_or_repeated_when_the_client_and_a_worker_die(cluster, run_cli, tmp_path):
    client, add_worker = cluster
    address, workers = client.scheduler.address, [add_worker(), add_worker()]
    files = [tmp_path / f"{number}.jsonl" for number in range(4)]
    for number, file in enumerate(files):
        rows = enumerate(generate_labeled_rows(4000, seed=number))
        file.write_text("".join(json.dumps({"id": f"{number}-{i}", **row}) + "\n" for i, row in rows))
    command, checkpoint_path = (
        make_command("score", *files, "--cluster", address, "-o", tmp_path / "out.csv"),
        tmp_path / "out.csv.progress",
    )

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as interrupted_run:
        wait_until(lambda: count_finished_chunks(checkpoint_path) >= 1)
        interrupted_run.terminate()
        stderr = interrupted_run.communicate(timeout=120)[1]
    assert interrupted_run.returncode == 130 and "Traceback" not in stderr, stderr

    chunk_count = count_finished_chunks(checkpoint_path)
    first_run = subprocess.Popen(command)
    wait_until(lambda: count_finished_chunks(checkpoint_path) >= chunk_count + 3)
    first_run.send_signal(signal.SIGKILL)
    first_run.wait()
    chunk_count = count_finished_chunks(checkpoint_path)
    assert not (tmp_path / "out.csv").exists()

    second_run = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: count_finished_chunks(checkpoint_path) >= chunk_count + 3)
    workers[0].kill()
    assert f"Resuming: {chunk_count} chunks" in second_run.communicate(timeout=300)[1]
    assert second_run.returncode == 0 and not checkpoint_path.exists()
    assert (tmp_path / "out.csv").read_text() == run_cli("score", *files).stdout


def test_workers_without_the_package_are_reported_and_skipped(cluster, run_cli, model_copy, tmp_path):
    client, add_worker = cluster
    write_labeled_rows(tmp_path / "in.jsonl", 3000)
    command = ["score", "in.jsonl", "--cluster", client.scheduler.address, "-o", "out.csv"]
    add_worker(MISSING_PACKAGE_PRELUDE)
    refused = run_cli(*command)
    assert refused.returncode == 1 and "Install fakenews" in refused.stderr and "Traceback" not in refused.stderr
    assert not list(tmp_path.glob("out.*"))

    add_worker("import fakenews; fakenews.__version__ = '0.0.1'")
    add_worker()
    result = run_cli(*command)
    assert result.returncode == 0 and "Scoring on 1 of 3 workers" in result.stderr, result.stderr
    assert (tmp_path / "out.csv").read_text() == run_cli("score", "in.jsonl").stdout

    write_labeled_rows(tmp_path / "in.jsonl", 70)
    assert run_cli(*command, "--details", "--overwrite").returncode == 0
    assert (tmp_path / "out.csv").read_text() == run_cli("score", "in.jsonl", "--details").stdout

    table = Table("feed", ["text"], lambda: iter([Row({"text": NEUTRAL_ARTICLE["text"]}, is_partial=True)]))
    predictor = fakenews.load(model_copy)  # not a shipped directory, so its files are sent
    with open_cluster_workers(client.scheduler.address, predictor, tmp_path / "progress", True) as scorer:
        (row,) = build_scored_table([table], ReadOptions(), scorer).iter_rows()
    assert (row.cells["verdict"], row.cells["reason"]) == ("unsure", "partly_read")
