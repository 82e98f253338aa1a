import json
from pathlib import Path

import pytest

from tests.helpers.claim_reviews import make_data_feed, make_review
from tests.helpers.factcheck_index import require_encoders
from tests.helpers.processes import ROOT

SAMPLE_PATH = ROOT / "docs" / "sample-factchecks.csv"
QUERY = "Hot lemon water kills cancer cells"


@pytest.fixture
def run_factchecks(run_cli):
    require_encoders()
    return lambda *arguments: run_cli("factchecks", *arguments, "--factchecks", "index.sqlite")


def test_add_search_list_update_and_remove(run_factchecks):
    assert run_factchecks("add", SAMPLE_PATH).stdout == f"{SAMPLE_PATH}: 6 added, 0 changed, 0 removed; 6 in total.\n"
    (match,) = json.loads(run_factchecks("search", QUERY, "--json").stdout)
    assert (match["url"], match["rating_category"]) == ("https://checks.example/lemon-water", "false")
    assert len(json.loads(run_factchecks("search", QUERY, "--all", "--top", 5, "--json").stdout)) == 5
    output = run_factchecks("search", "My cat sleeps all day", "--all", "--top", 1).stdout
    assert output.startswith("Below the threshold")
    assert "No fact-check found among 6, last updated" in output
    (source,) = json.loads(run_factchecks("list", "--json").stdout)
    assert run_factchecks("list").stdout.split()[:3] == ["6", source["date"], str(SAMPLE_PATH)]
    assert [(report["added"], report["total"]) for report in json.loads(run_factchecks("update", "--json").stdout)] == [
        (0, 6)
    ]
    assert run_factchecks("remove", SAMPLE_PATH.relative_to(Path.cwd(), walk_up=True)).stdout.endswith("6 removed.\n")
    assert json.loads(run_factchecks("list", "--json").stdout) == []


def test_add_reports_unknown_publishers_and_sanitizes_output(run_factchecks):
    Path("\x1b[2J.json").write_text(make_data_feed([make_review(f"{QUERY}\x1b[2J", "https://a.example/\x1b", "\x9bF")]))
    output = run_factchecks("add", "*.json").stdout
    assert "Left out as from unknown publishers: 1. The most frequent: a.example (1)." in output
    for arguments in (["add", "*.json", "--publisher", "a.example"], ["list"], ["search", QUERY]):
        output += run_factchecks(*arguments).stdout
    assert 'Rated "?F" by Example Checks' in output
    assert not {"\x1b", "\x9b"} & set(output)


def test_failed_source_does_not_stop_others_or_leave_empty_index(run_factchecks):
    result = run_factchecks("add", "missing.csv")
    assert (result.returncode, result.stderr) == (1, f"Error: There is no file {Path('missing.csv').resolve()}.\n")
    assert not Path("index.sqlite").exists()
    result = run_factchecks("add", "missing.csv", SAMPLE_PATH, "--json")
    assert (result.returncode, [report["total"] for report in json.loads(result.stdout)]) == (1, [0, 6])


@pytest.mark.parametrize("arguments", [["search", QUERY], ["update"], ["list"], ["remove", "a.csv"]])
def test_missing_index_error_says_how_to_create_one(run_factchecks, arguments):
    result = run_factchecks(*arguments)
    assert result.returncode == 1
    assert "fakenews factchecks add" in result.stderr


def test_add_reads_decisions_of_review_queue(run_cli, run_factchecks):
    Path("tips.csv").write_text(f"title\n{QUERY}\nThe harbour bridge has been sold to a bank\n")
    assert run_cli("triage", "tips.csv", "--queue", "queue.sqlite").returncode == 0
    assert run_factchecks("add", "queue.sqlite").stdout.endswith("0 in total.\n")
    for story in json.loads(run_cli("queue", "list", "queue.sqlite", "--json").stdout):
        run_cli("queue", "decide", "queue.sqlite", story["id"], "false" if story["title"] == QUERY else "ignore")
    run_factchecks("update")
    (match,) = json.loads(run_factchecks("search", QUERY, "--all", "--json").stdout)
    assert (match["claim"], match["rating_category"], match["url"]) == (QUERY, "false", None)
