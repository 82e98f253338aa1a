"""Threshold outcomes, and recommendations that hold on new data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from fakenews.evaluation.thresholds import ThresholdConstraints, ThresholdTable, compute_upper_bound

SCORE_LISTS = st.lists(st.integers(0, 100).map(lambda percent: percent / 100), min_size=1, max_size=30)


def build_table(fake_scores, real_scores):
    scores = np.concatenate([fake_scores, real_scores])
    return ThresholdTable(np.arange(len(scores)) < len(fake_scores), scores, np.arange(len(scores)))


@given(SCORE_LISTS, SCORE_LISTS, st.integers(1, 99))
def test_outcome_counts_scores_at_or_above_threshold(fake_scores, real_scores, percent):
    outcome = build_table(fake_scores, real_scores).get_outcome(percent / 100)
    expected = [sum(score >= percent / 100 for score in scores) for scores in (fake_scores, real_scores)]
    assert [outcome["caught"], outcome["false_alarms"]] == expected


@pytest.mark.parametrize("flagged_count", [0, 7, 100])
def test_upper_bound_of_independent_rows_is_clopper_pearson(flagged_count):
    expected = binomtest(flagged_count, 100, alternative="less").proportion_ci().high
    assert compute_upper_bound(np.arange(100) < flagged_count, np.arange(100)) == pytest.approx(expected)


def test_upper_bound_counts_fully_correlated_outlet_as_one_row():
    expected = binomtest(2, 20, alternative="less").proportion_ci().high
    assert compute_upper_bound(np.arange(1000) < 100, np.arange(1000) // 50) == pytest.approx(expected)


@pytest.mark.parametrize(("limit", "min_rows"), [(0.01, 299), (0.02, 149), (0.05, 59)])
def test_recommendation_needs_minimum_real_row_count(limit, min_rows):
    for real_count in (min_rows - 1, min_rows):
        table = build_table([0.9] * 50, [0.1] * real_count)
        recommendation = table.recommend_thresholds(ThresholdConstraints(limit))["false_alarms"]
        assert recommendation["min_rows"] == min_rows
        assert (recommendation["best"] is not None) == (real_count == min_rows)


@given(SCORE_LISTS, SCORE_LISTS, st.floats(0.01, 0.99))
def test_recommendation_maximizes_recall_within_bound(fake_scores, real_scores, limit):
    recommendations = build_table(fake_scores, real_scores).recommend_thresholds(ThresholdConstraints(limit, limit))
    for name, scores in {"false_alarms": real_scores, "review_budget": fake_scores + real_scores}.items():
        allowed = [
            threshold
            for threshold in {min(max(score, 0.001), 0.999) for score in fake_scores}
            if compute_upper_bound(np.array(scores) >= threshold, np.arange(len(scores))) <= limit
        ]
        best = recommendations[name]["best"] or {"caught": 0, "upper_bound": 0}
        assert best["caught"] == sum(score >= min(allowed, default=2) for score in fake_scores)
        assert best["upper_bound"] <= limit + 1e-6


@pytest.mark.parametrize("real_count", [160, 600])
def test_recommended_threshold_meets_limit_on_population(real_count):
    rng = np.random.default_rng(0)
    tables = (build_table(rng.beta(5, 1, 200), rng.uniform(size=real_count)) for _ in range(200))
    outcomes = [
        table.recommend_thresholds(ThresholdConstraints(0.02, 1e-3))["false_alarms"]["best"] for table in tables
    ]
    false_positive_rates = [1 - outcome["threshold"] for outcome in outcomes if outcome]  # real scores are uniform
    assert len(false_positive_rates) > 100
    assert sum(rate > 0.02 for rate in false_positive_rates) <= 0.05 * 200
