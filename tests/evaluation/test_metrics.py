"""Metrics and confidence intervals."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from fakenews.evaluation.intervals import compute_mean_interval, compute_wilson_interval
from fakenews.evaluation.metrics import bootstrap_intervals, compute_metrics, find_unsure_threshold


def test_compute_metrics_matches_worked_example():
    fake = np.array([True, True, True, False, False])
    expected = {
        "accuracy": 3 / 5,
        "precision": 2 / 3,
        "recall": 2 / 3,
        "f1": 2 / 3,
        "false_alarms": 1 / 2,
        "roc_auc": 4 / 6,
        "balanced_accuracy": 7 / 12,
        "calibration_error": 2 / 5,
    }
    assert compute_metrics(fake, np.array([0.95, 0.5, 0.25, 0.65, 0.05]), 0.6) == pytest.approx(expected, abs=1e-6)


def test_compute_metrics_counts_verdicts_but_ranks_scores():
    metrics = compute_metrics(np.array([True, False]), np.array([0.9, 0.8]), 0.5, flagged=np.array([False, False]))
    assert [metrics[name] for name in ("recall", "false_alarms", "precision", "roc_auc")] == [0, 0, None, 1]


def test_bootstrap_intervals_widen_when_errors_cluster_by_outlet():
    fake, outlet_ids = np.arange(400) % 2 == 0, np.arange(400) // 40
    scores = np.where(outlet_ids < 3, ~fake, fake) * 0.8 + 0.1
    by_row, by_outlet = (
        bootstrap_intervals(fake, scores, 0.5, ids)["accuracy"] for ids in (np.arange(400), outlet_ids)
    )
    assert by_outlet[0] < by_row[0] < 0.7 < by_row[1] < by_outlet[1]


def test_bootstrap_intervals_include_wilson_interval_for_small_sample():
    fake = np.arange(8) % 2 == 0
    intervals = bootstrap_intervals(fake, fake * 0.8 + 0.1, 0.5, np.arange(8))
    assert intervals["accuracy"] == pytest.approx(binomtest(8, 8).proportion_ci(method="wilson"), abs=1e-4)
    assert all(high - low > 0.3 for low, high in intervals.values())


def test_wilson_interval_matches_scipy():
    assert compute_wilson_interval(0.3, 10) == pytest.approx(binomtest(3, 10).proportion_ci(method="wilson"), abs=1e-4)


def test_find_unsure_threshold_returns_lowest_score_with_frequent_fakes():
    fake = np.array([False] * 10 + [True, False] * 5 + [True] * 10)
    assert find_unsure_threshold(fake, np.repeat([0.1, 0.3, 0.9], 10), 0.5) == 0.3


@given(st.lists(st.floats(0, 1), min_size=5), st.integers(1, 5))
def test_mean_interval_contains_sample_mean_and_has_positive_width(scores, independent_count):
    low, high = compute_mean_interval(scores, independent_count)
    assert 0 <= low <= sum(scores) / len(scores) + 1e-9 <= high + 2e-9
    assert low + 0.1 < high <= 1


@pytest.mark.parametrize("count", [5, 20])
@pytest.mark.parametrize("shape", [(0.2, 2), (0.3, 0.3), (4, 1)])
def test_mean_interval_covers_population_mean(count, shape):
    rng = random.Random(0)
    intervals = [compute_mean_interval([rng.betavariate(*shape) for _ in range(count)], count) for _ in range(400)]
    assert sum(low <= shape[0] / sum(shape) <= high for low, high in intervals) >= 0.92 * 400
