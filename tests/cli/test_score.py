import csv
import io
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from fakenews.tables.reader import open_table
from fakenews.tables.types import ReadOptions
from tests.helpers.articles import NEUTRAL_ARTICLE, PORTUGUESE_ARTICLE, SENSATIONAL_ARTICLE
from tests.helpers.processes import make_command

ROWS = [
    {"id": "007", **NEUTRAL_ARTICLE},
    {"id": "1.50", "title": "", "text": "no"},
    {"id": "NA", "title": "", "text": PORTUGUESE_ARTICLE},
]


@pytest.fixture
def input_path(tmp_path):
    with (tmp_path / "in.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ROWS[0])
        writer.writeheader()
        writer.writerows(ROWS)
    return tmp_path / "in.csv"


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "json", "jsonl", "parquet"])
def test_every_row_is_kept_as_typed_with_the_predictors_score(run_cli, input_path, predictor, suffix):
    assert run_cli("score", input_path, "-o", f"out.{suffix}").returncode == 0
    scored = open_table(input_path.with_name(f"out.{suffix}"), ReadOptions())
    rows = [row.cells for row in scored.iter_rows()]
    assert scored.columns == ["id", "title", "text", "fake", "verdict", "error"]
    assert [{key: row.get(key) or "" for key in ROWS[0]} for row in rows] == ROWS
    for position in (0, 2):
        assert float(rows[position]["fake"]) == pytest.approx(predictor.predict(ROWS[position])["fake"], abs=2e-6)
    assert (rows[0]["verdict"], rows[1]["error"][:9], rows[1].get("fake") or None) == ("real", "too_short", None)


def test_standard_input_gives_the_same_output_as_a_file(run_cli, input_path):
    expected = run_cli("score", input_path).stdout
    for piped in (input_path.read_bytes(), json.dumps(ROWS).encode()):
        assert subprocess.check_output(make_command("score"), input=piped).decode() == expected
    assert [row["id"] for row in json.loads(run_cli("score", input_path, "--json").stdout)] == ["007", "1.50", "NA"]


def test_files_merge_and_malformed_rows_lose_nothing(run_cli, tmp_path):
    (tmp_path / "a.csv").write_text(
        f"text,fake,note,note\n{SENSATIONAL_ARTICLE['title']},1,a,b\nsplit,in,too,many,places\n"
    )
    (tmp_path / "b.jsonl").write_text(json.dumps({"text": NEUTRAL_ARTICLE["title"], "extra": {"k": 1}}) + "\n{broken\n")
    header, *rows = csv.reader(io.StringIO(run_cli("score", "a.csv", "b.jsonl").stdout))
    assert header == ["text", "input_fake", "note", "note", "extra", "unparsed", "fake", "verdict", "error"]
    assert [row[:6] for row in rows] == [
        [SENSATIONAL_ARTICLE["title"], "1", "a", "b", "", ""],
        ["split", "in", "too", "many,places", "", ""],
        [NEUTRAL_ARTICLE["title"], "", "", "", '{"k": 1}', ""],
        ["", "", "", "", "", "{broken"],
    ]
    assert [row[-1][:13] for row in rows] == ["", "invalid_input", "", "invalid_input"]


def test_parquet_keeps_its_types(run_cli, tmp_path):
    columns = {"text": [NEUTRAL_ARTICLE["text"]] * 2, "n": pyarrow.array([1, None], "int8"), "tags": [["a"], []]}
    source = pyarrow.table(columns | {"at": pyarrow.array([0, 5000], pyarrow.timestamp("ms", "UTC"))})
    pyarrow.parquet.write_table(source, tmp_path / "in.parquet")
    run_cli("score", "in.parquet", "-o", "out.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet", columns=source.column_names).equals(source)


def test_the_input_is_never_overwritten(run_cli, input_path):
    before = input_path.read_bytes()
    input_path.with_name("link.csv").symlink_to(input_path)
    assert all("is also an input" in run_cli("score", input_path, "-o", name).stderr for name in ("in.csv", "link.csv"))
    with input_path.open() as file:
        assert (
            subprocess.run(make_command("score", "-", "-o", input_path), stdin=file, capture_output=True).returncode
            == 1
        )
    assert input_path.read_bytes() == before


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "xlsx", "json", "jsonl", "parquet"])
def test_existing_table_is_replaced_only_with_overwrite(run_cli, input_path, suffix):
    output_path = input_path.with_name(f"out.{suffix}")
    output_path.touch()
    assert run_cli("score", input_path, "-o", output_path).returncode == 0
    original = output_path.read_bytes()
    result = run_cli("score", input_path, "-o", output_path, "--base-rate", 0.1)
    assert result.stderr == f"Error: {output_path} already exists, and was left unchanged. Use --out or --overwrite.\n"
    assert (result.returncode, output_path.read_bytes()) == (1, original)
    assert run_cli("score", input_path, "-o", output_path, "--base-rate", 0.1, "--overwrite").returncode == 0
    assert output_path.read_bytes() != original


def test_csv_output_inside_a_source_directory_can_be_overwritten(run_cli, tmp_path):
    (tmp_path / "a.txt").write_text(NEUTRAL_ARTICLE["text"])
    assert [run_cli("score", ".", "-o", "out.csv", "--overwrite").returncode for _ in range(2)] == [0, 0]


def test_wildcards_are_expanded_and_the_columns_are_named(run_cli, input_path):
    input_path.with_name("in[2].csv").write_bytes(input_path.read_bytes())
    result = run_cli("score", "*.csv", "--json")
    assert len(json.loads(result.stdout)) == 6
    assert "in[2].csv: read the headline from 'title' and the body from 'text'" in result.stderr
    assert "is also an input" in run_cli("score", "*.csv", "-o", input_path, "--overwrite").stderr


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="open files cannot be listed")
def test_no_open_file_is_deleted_or_replaced_as_windows_forbids(run_cli, input_path, monkeypatch):
    def wrap_call(call):
        def check_and_call(*paths, **options):
            open_names = {link.resolve().name for link in Path("/proc/self/fd").iterdir()}
            still_open.extend(open_names & {Path(path).name for path in paths})
            return call(*paths, **options)

        return check_and_call

    still_open = []
    monkeypatch.setattr(os, "unlink", wrap_call(os.unlink))
    monkeypatch.setattr(os, "replace", wrap_call(os.replace))
    valid, too_long = input_path.read_bytes(), b"text\n" + b"long " * 9000 + b"\nshort" * 3000
    runs = [(valid, ["score", "--overwrite", "-o", f"out.{suffix}"], 0) for suffix in ("xlsx", "parquet", "csv") * 2]
    for piped, arguments, status in [
        *runs,
        (too_long, ["score", "-o", "new.xlsx"], 1),
        (valid, ["check", "--format", "csv"], 1),
    ]:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
        assert run_cli(*arguments).returncode == status
    assert not still_open


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
def test_details_adds_five_columns(run_cli, tmp_path, predictor, suffix):
    (tmp_path / "in.json").write_text(json.dumps([SENSATIONAL_ARTICLE | {"language": "mine"}, {"text": "no"}]))
    assert run_cli("score", "in.json", "--details", "-o", f"out.{suffix}").returncode == 0
    scored = open_table(tmp_path / f"out.{suffix}", ReadOptions())
    assert scored.columns[2:] == "input_language fake verdict error reason language truncated model evidence".split()
    (row, refused), expected = (row.cells for row in scored.iter_rows()), predictor.explain(SENSATIONAL_ARTICLE)
    assert (row["language"], str(row["truncated"]), row["model"]) == ("en", "False", expected.model)
    assert [line.partition(": ")[2] for line in row["evidence"].split("\n")] == [
        item.text for item in expected.evidence
    ]
    assert refused["error"].startswith("too_short") and not refused.get("evidence")


def test_details_of_many_rows_keep_their_order_and_options(run_cli, tmp_path, predictor):
    texts = [
        f"{article['title']}\n{article['text'][:end]}"
        for end in range(100, 300)
        for article in (SENSATIONAL_ARTICLE, NEUTRAL_ARTICLE)
    ]
    (tmp_path / "in.json").write_text(json.dumps([{"text": text} for text in texts]))
    rows = json.loads(run_cli("score", "in.json", "--details", "--json", "--base-rate", 0.6).stdout)
    expected = predictor.explain_many(({"text": text} for text in texts), base_rate=0.6)
    assert [row["fake"] for row in rows] == pytest.approx([item.fake for item in expected], abs=1e-5)
    assert [len((row["evidence"] or "").splitlines()) for row in rows] == [len(item.evidence) for item in expected]


def test_json_output_has_no_nan_and_escapes_lone_surrogates(run_cli, tmp_path):
    (tmp_path / "in.jsonl").write_text(r'{"text": "no \ud83d", "a": NaN, "b": {"c": [Infinity, NaN]}}')
    output = run_cli("score", "in.jsonl", "--json").stdout
    assert r'{"text": "no \ud83d", "a": null, "b": {"c": [null, null]}, "fake": null' in output


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_control_codes_are_escaped_in_a_terminal(tmp_path, options):
    (tmp_path / "in.json").write_text(json.dumps({"title": "Hello \x1b]0;x\x07\x9b2J\r\u202e world", "text": "no"}))
    controller, terminal = pty.openpty()
    with os.fdopen(controller, "rb", buffering=0) as screen, os.fdopen(terminal, "wb") as stdout:
        subprocess.run(make_command("score", tmp_path / "in.json", *options), stdout=stdout, check=True)
        output = screen.read(4096).decode()
    assert r"Hello \u001b]0;x\u0007\u009b2J" in output and output.replace("\r\n", "").isprintable()


def test_header_row_zero_scores_the_first_row(run_cli, tmp_path):
    (tmp_path / "in.csv").write_text(f"1,{NEUTRAL_ARTICLE['title']}\n2,{SENSATIONAL_ARTICLE['title']}\n")
    result = run_cli("score", "in.csv", "--header-row", 0, "--text-column", "column_2", "--json")
    assert [(row["column_1"], row["error"]) for row in json.loads(result.stdout)] == [("1", None), ("2", None)]
