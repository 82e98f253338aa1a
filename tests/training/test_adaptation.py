import json
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score

import fakenews
from tests.helpers.articles import NEUTRAL_ARTICLE, PORTUGUESE_ARTICLE, SENSATIONAL_ARTICLE, format_article
from tests.helpers.processes import ROOT

WORDS = "officials said the council report on the budget and school was due after a vote in May".split()
ANIMALS = {"fake": "otter badger heron", "real": "walrus stoat marten"}


def generate_rows(count, seed=0):
    """Yield neutral articles, every fourth scores fake. Only the animal names predict the label."""
    rng = random.Random(seed)
    for index in range(count):
        label = "real" if index % 4 else "fake"
        words = rng.choices(WORDS + ANIMALS[label].split(), k=90)
        yield {"text": " ".join(words).capitalize() + ".", "label": label}


def write_rows(path, records):
    path.write_text("\n".join(map(json.dumps, records)))
    return path


def compute_auc(predictor, records):
    scores = [result["fake"] for result in predictor.predict_many(records)]
    return roc_auc_score([row["label"] == "fake" for row in records], scores)


def test_adapt_learns_labels_and_retains_base_behavior(run_cli, tmp_path, predictor):
    result = run_cli("adapt", write_rows(tmp_path / "d.jsonl", generate_rows(200)), "--out", "m")
    adapted, unseen = fakenews.load(tmp_path / "m"), list(generate_rows(200, seed=1))
    assert "before   after" in result.stdout and "25% of what you send" in result.stdout
    assert compute_auc(adapted, unseen) > max(0.9, compute_auc(predictor, unseen))
    assert np.mean([scores["fake"] for scores in adapted.predict_many(unseen)]) == pytest.approx(0.25, abs=0.08)
    assert adapted.predict(SENSATIONAL_ARTICLE)["fake"] > 0.5 > adapted.predict(NEUTRAL_ARTICLE)["fake"]
    assert adapted.predict(PORTUGUESE_ARTICLE) == predictor.predict(PORTUGUESE_ARTICLE)
    assert adapted.explain(SENSATIONAL_ARTICLE).model.startswith("fast-adapted@")
    assert run_cli("adapt", "d.jsonl", "--model", "m", "--out", "again").returncode == 0
    assert compute_auc(fakenews.load(tmp_path / "again"), unseen) > 0.9
    assert run_cli("adapt", "d.jsonl", "--out", "m").returncode == 0
    assert "model to start from" in run_cli("adapt", "d.jsonl", "--model", "m", "--out", "m").stderr


def test_adapt_reports_too_few_labels_and_no_gain(run_cli, tmp_path):
    assert "too few" in run_cli("adapt", write_rows(tmp_path / "few.jsonl", generate_rows(24)), "-o", "m").stderr
    assert not (tmp_path / "m").exists()
    rng, words = random.Random(0), json.loads((ROOT / "vocab.json").read_bytes())[100:400]
    known = [
        {"text": f"{article['text']} {' '.join(rng.sample(words, 90))}", "label": label}
        for label, article in [("fake", SENSATIONAL_ARTICLE), ("real", NEUTRAL_ARTICLE)] * 30
    ]
    result = run_cli("adapt", write_rows(tmp_path / "known.jsonl", known), "-o", "m")
    assert "no gain" in result.stderr and "too few to trust" in result.stderr
    assert json.loads((tmp_path / "m/adapted.json").read_bytes()) == {}


def test_adapt_imports_no_tensorflow_and_prints_no_warning(tmp_path):
    script = "import sys; from fakenews.cli.main import main; main(sys.argv[1:]); print(sorted(sys.modules))"
    command = [
        sys.executable,
        "-W",
        "error",
        "-c",
        script,
        "adapt",
        write_rows(tmp_path / "d.jsonl", generate_rows(60)),
        "-o",
        tmp_path / "m",
    ]
    output = subprocess.check_output(command, text=True)
    assert "Wrote" in output and "'sklearn'" in output
    assert not any(f"'{name}'" in output for name in ("tensorflow", "keras", "torch"))


def test_estimator_matches_adapt_command(run_cli, tmp_path):
    records, unseen = list(generate_rows(120)), [row["text"] for row in generate_rows(20, seed=1)]
    run_cli("adapt", write_rows(tmp_path / "d.jsonl", records), "-o", "m")
    expected = [result["fake"] for result in fakenews.load(tmp_path / "m").predict_many(unseen)]
    estimator = fakenews.FakeNewsClassifier()
    with pytest.raises(NotFittedError):
        estimator.predict(unseen)
    by_name = clone(estimator).fit(records, [row["label"] for row in records])
    by_number = clone(estimator).fit([row["text"] for row in records], [int(row["label"] == "fake") for row in records])
    assert by_name.classes_.tolist() == ["fake", "real"]
    assert by_name.predict_proba(unseen)[:, 0] == pytest.approx(expected, abs=1e-4)
    assert pickle.loads(pickle.dumps(by_number)).predict_proba(unseen)[:, 1] == pytest.approx(expected, abs=1e-4)
    assert by_name.predict([format_article(SENSATIONAL_ARTICLE), "no"]).tolist() == ["fake", "real"]
    by_name.save(tmp_path / "saved")
    assert fakenews.load(tmp_path / "saved").predict(unseen[0])["fake"] == pytest.approx(expected[0], abs=1e-4)
    with pytest.raises(ValueError, match="two labels"):
        estimator.fit(unseen, ["a", "b"] * 10)


def test_adapted_directory_contains_no_terms(run_cli, tmp_path):
    run_cli("adapt", write_rows(tmp_path / "d.jsonl", generate_rows(120)), "-o", "m")
    assert len(json.loads((tmp_path / "m/adapted.json").read_bytes())) > 100
    for name in ("adapted.json", "config.json", "metrics.json"):
        content = (tmp_path / "m" / name).read_text()
        assert not [word for word in " ".join(ANIMALS.values()).split() if word in content]


def test_adapted_prior_does_not_flag_short_text(run_cli, tmp_path, predictor):
    run_cli("adapt", write_rows(tmp_path / "d.jsonl", generate_rows(120)), "--base-rate", 0.99, "-o", "m")
    run_cli("adapt", "d.jsonl", "--model", "m", "--base-rate", 0.99, "-o", "again")
    for name in ("m", "again"):
        texts = [NEUTRAL_ARTICLE["title"], SENSATIONAL_ARTICLE["text"][:200]]
        neutral, sensational = fakenews.load(tmp_path / name).assess_many(texts)
        assert (neutral.fake > 0.5, neutral.verdict, neutral.reason) == (True, "unsure", "too_little_text")
        assert sensational.verdict == predictor.explain(texts[1]).verdict == "fake"
