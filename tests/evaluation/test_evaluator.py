"""The `evaluate` command: metrics, conclusions, warnings and recommendations."""

import json
import subprocess
import sys

import pytest

from tests.helpers.articles import generate_labeled_rows
from tests.helpers.datasets import write_rows

MARKUP = "<script>alert(1)</script>"


def reverse_labels(rows):
    return [row | {"label": "real" if row["label"] == "fake" else "fake"} for row in rows]


def get_codes(report):
    return report["summary"]["conclusion"], [warning["code"] for warning in report["warnings"]]


@pytest.fixture
def evaluate_rows(run_cli, tmp_path, train_model):
    def run_evaluate(rows, *options, model=None):
        data_path = write_rows(tmp_path / "d.jsonl", rows)
        result = run_cli("evaluate", data_path, "--model", model or train_model("ngram_logistic"), *options)
        report = json.loads((tmp_path / "fakenews-evaluation.json").read_bytes())
        assert result.stdout.startswith(report["summary"]["headline"])
        assert all(line in result.stdout for line in report["summary"]["thresholds"])
        assert all(warning["message"] in result.stderr for warning in report["warnings"])
        return report

    return run_evaluate


def test_evaluate_scores_test_split_and_lists_mistakes(evaluate_rows, tmp_path):
    rows = [
        row | {"split": "test" if index < 40 else "train"}
        for index, row in enumerate(generate_labeled_rows(80, seed=2))
    ]
    rows[0] |= {"label": "fake", "title": MARKUP}
    rows[2] |= {"title": "", "text": "no"}
    report = evaluate_rows(rows)
    assert report["confusion_matrix"] == {"tn": 18, "fp": 0, "fn": 1, "tp": 20}
    assert report["metrics"]["accuracy"] == pytest.approx(38 / 39, abs=1e-6)
    assert report["refused"] == {"too_short": 1}
    assert (report["by_outlet"][0]["outlet"], report["worst_mistakes"][0]["title"]) == ("outlet0", MARKUP)
    html = (tmp_path / "fakenews-evaluation.html").read_text("utf-8")
    assert MARKUP not in html and "&lt;script&gt;" in html and "Feature importances" in html


def test_recommended_threshold_gives_reported_counts(evaluate_rows):
    rows = list(generate_labeled_rows(120, seed=2))
    report = evaluate_rows(rows, "--review-budget", 0.3)
    assert get_codes(report) == ("good_enough", [])
    assert report["baseline"]["accuracy"] == 0.5
    best = report["recommended"]["review_budget"]["best"]
    assert best["share_flagged"] < best["upper_bound"] <= 0.3
    rerun = evaluate_rows(rows, "--threshold", best["threshold"])
    assert 0 < rerun["confusion_matrix"]["tp"] == best["caught"]
    assert rerun["summary"]["conclusion"] == "move_threshold"
    assert sum(sum(counts.values()) for counts in rerun["unsure"].values()) == rerun["verdicts"]["unsure"] > 0


@pytest.mark.parametrize("options", [["--threshold", 0.1], ["--base-rate", 0.9]])
def test_report_counts_match_verdicts_of_short_text(evaluate_rows, predictor, options):
    short_texts = [
        f"Great article, thanks for sharing this with us, reader {name}" for name in "Ann Bob Eve Joe".split()
    ]
    rows = [*generate_labeled_rows(60, seed=2), *({"title": "", "text": text, "label": "real"} for text in short_texts)]
    report = evaluate_rows(rows, *options, model="fast")
    real_articles = [{"title": row["title"], "text": row["text"]} for row in rows if row["label"] == "real"]

    def assess_real_articles(threshold):
        return predictor.assess_many(real_articles, threshold=threshold, base_rate=report["base_rate"])

    results = assess_real_articles(report["threshold"])
    assert all(result.fake >= report["threshold"] and result.verdict == "unsure" for result in results[-4:])
    assert report["confusion_matrix"]["fp"] == sum(result.verdict == "fake" for result in results)
    for outcome in report["thresholds"]:
        results = assess_real_articles(outcome["threshold"])
        assert outcome["false_alarms"] == sum(result.verdict == "fake" for result in results)


def test_small_sample_gets_no_threshold(evaluate_rows):
    report = evaluate_rows(generate_labeled_rows(40, seed=2), "--false-alarms", 0.02, "--threshold", 0.999999)
    assert report["summary"]["thresholds"][0] == (
        "Too few rows to recommend a threshold that flags at most 2% of real articles: 95% confidence needs at least "
        "149 real articles, and the data has 20."
    )
    assert report["summary"]["conclusion"] == "too_few_rows"


def test_weak_model_gets_advice_to_adapt(evaluate_rows):
    rows = generate_labeled_rows(120, seed=2)
    report = evaluate_rows([row | {"label": ("fake", "real")[index // 2 % 2]} for index, row in enumerate(rows)])
    assert get_codes(report) == ("not_good_enough", [])
    assert "fakenews adapt" in report["summary"]["next_step"]


def test_each_warning_code(evaluate_rows):
    rows = list(generate_labeled_rows(400, seed=2))
    assert get_codes(evaluate_rows(rows[:8])) == ("too_few_rows", ["too_few_rows"])
    assert get_codes(evaluate_rows(reverse_labels(rows[:8]))) == ("check_labels", ["reversed_labels", "too_few_rows"])
    assert get_codes(evaluate_rows(reverse_labels(rows[:80]))) == ("check_labels", ["reversed_labels"])
    imbalanced_rows = rows[:60] + rows[60::2]
    assert get_codes(evaluate_rows(imbalanced_rows))[1] == ["base_rate"]
    assert get_codes(evaluate_rows(imbalanced_rows, "--base-rate", 0.13))[1] == []


def test_reversed_label_warning_names_only_reversed_files(run_cli, tmp_path, train_model):
    rows = list(generate_labeled_rows(240, seed=2))
    files = {"good": rows[:160], "bad": reverse_labels(rows[160:200])}
    files |= {"first": reverse_labels(rows[200::2]), "second": reverse_labels(rows[201::2])}
    paths = [write_rows(tmp_path / f"{name}.jsonl", file_rows) for name, file_rows in files.items()]
    result = run_cli("evaluate", *paths, "--model", train_model("ngram_logistic"))
    assert result.returncode == 0
    assert "The labels of bad.jsonl, first.jsonl, second.jsonl look reversed" in result.stderr


def test_evaluate_does_not_import_tensorflow(labeled_path, tmp_path):
    code = "import sys; from fakenews.cli.main import main; main(); assert not {'tensorflow', 'keras'} & {*sys.modules}"
    subprocess.run(
        [sys.executable, "-c", code, "evaluate", labeled_path], cwd=tmp_path, check=True, capture_output=True
    )
    assert (tmp_path / "fakenews-evaluation.html").is_file()
