import json

import numpy as np
import pytest

from fakenews.storage.calibration import Calibration
from fakenews.training.calibration import CalibrationSamples, fit_calibration


def make_samples(source, row_count, token_count, real_mean=-1.5):
    class_ids, is_true = np.arange(row_count) % 2, np.ones(row_count, bool)
    logits = np.random.default_rng(row_count).normal(np.where(class_ids, 1.5, real_mean))[:, None]
    token_counts, ones = np.full(row_count, token_count), np.ones(row_count)
    is_full_text = np.arange(row_count) >= 2
    return CalibrationSamples(logits, token_counts, class_ids, is_true, is_full_text, ones, np.full(row_count, source))


def compute_flag_rate(config, samples, class_id):
    calibration, token_count = Calibration(**config["calibration"]), int(samples.token_counts[0])
    rows = samples.logits[samples.class_ids == class_id].tolist()
    return np.mean([calibration.calibrate_logits(row, token_count).logit >= 0 for row in rows])


def test_base_rate_limits_false_positives_in_each_source():
    usual, shifted = make_samples("usual", 4000, 500), make_samples("shifted", 600, 500, real_mean=-0.5)
    assert compute_flag_rate(fit_calibration([usual], None), shifted, 0) > 0.1
    config = fit_calibration([usual, shifted], None)
    assert 0.02 < compute_flag_rate(config, shifted, 0) < 0.05
    assert compute_flag_rate(config, usual, 1) > 0.5


def test_logit_of_fake_never_gets_a_negative_weight():
    samples = make_samples("articles", 2000, 500)
    noise = np.random.default_rng(0).normal(size=(2000, 1))
    logits = np.hstack([noise, np.zeros((2000, 1)), samples.logits + noise])  # subtracting the first would help
    weights = np.array(fit_calibration([samples._replace(logits=logits)], 0.3)["calibration"]["fake"])
    assert not weights[:, 0].any() and weights[:, 2].min() > 0


def test_short_texts_shrink_until_they_meet_the_limit():
    articles, claims = make_samples("articles", 8000, 500), make_samples("claims", 1000, 24, real_mean=0.4)
    config = fit_calibration([articles, claims], 0.3)
    assert compute_flag_rate(config, claims, 0) <= 0.05
    assert compute_flag_rate(config, articles, 1) > 0.85


def test_folds_add_every_training_row_to_the_calibration(labeled_path, run_cli, monkeypatch):
    from fakenews.training import trainer

    row_counts = []

    def count_rows(sample_sets, base_rate):
        row_counts.extend(int(samples.is_full_text.sum()) for samples in sample_sets)
        return fit_calibration(sample_sets, base_rate)

    monkeypatch.setattr(trainer, "fit_calibration", count_rows)
    report = json.loads(run_cli("train", labeled_path, "-o", "m", "--folds", 2, "--epochs", 1, "--json").stdout)
    assert [sum(row_counts[:2]), *row_counts[2:]] == [report["data"]["n_train"], report["data"]["n_val"]]
    assert report["metrics"]["roc_auc"] > 0.75


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--folds", 1], "Expected at least 2 folds"),
        (["--tuned-layers", 0], "--tuned-layers does nothing without --teacher"),
        (["--recipe", "naive_bayes", "--folds", 2], "--folds does nothing for naive_bayes"),
    ],
)
def test_invalid_options_are_rejected(labeled_path, run_cli, options, message):
    process = run_cli("train", labeled_path, "-o", "m", *options)
    assert process.returncode == 1 and message in process.stderr
