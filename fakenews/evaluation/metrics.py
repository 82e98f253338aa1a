"""Classification metrics and their bootstrap intervals. Fake is the positive class."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import confusion_matrix, roc_curve

from fakenews.datasets.weighting import balance_weights
from fakenews.evaluation.intervals import compute_wilson_interval

type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool_]

DEFAULT_THRESHOLD = 0.5
MIN_RELIABLE_ROWS = 30  # of the rarer label
_CALIBRATION_BIN_COUNT = 10
_RESAMPLE_COUNT = 300
_MAX_REAL_ERROR_RATE = 0.25


def _divide(numerator: float, denominator: float) -> float | None:
    return float(numerator / denominator) if denominator else None


def compute_confusion(fake: Mask, flagged: Mask, weights: Floats | None = None) -> dict[str, Any]:
    """Return `tn`, `fp`, `fn` and `tp` for the labels `fake` and the predictions `flagged`, summing any `weights`."""
    matrix = confusion_matrix(fake, flagged, labels=[False, True], sample_weight=weights)
    return dict(zip(("tn", "fp", "fn", "tp"), matrix.ravel().tolist(), strict=True))


def compute_calibration_bins(fake: Mask, scores: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the fraction of `weights`, the mean of `scores` and the rate of `fake` in each non-empty score bin."""
    bins = np.minimum((scores * _CALIBRATION_BIN_COUNT).astype(int), _CALIBRATION_BIN_COUNT - 1)
    sums = np.array([np.bincount(bins, weights * values) for values in (1, scores, fake)])
    totals, score_sums, fake_sums = sums[:, sums[0] > 0]
    return totals / totals.sum(), score_sums / totals, fake_sums / totals


def compute_metrics(
    fake: Mask, scores: Floats, base_rate: float, weights: Floats | None = None, flagged: Mask | None = None
) -> dict[str, float | None]:
    """Return each metric by name, or None where the rows do not define it.

    Args:
        fake: The labels.
        scores: The predicted probabilities, from which ROC-AUC and the calibration error are computed.
        base_rate: The prior that `scores` assume. The labels are reweighted to it for the calibration error.
        weights: The weight of each row. The default is 1.
        flagged: Whether each row's verdict is `fake`. The default is `scores >= DEFAULT_THRESHOLD`.
    """
    weights = np.ones(len(fake)) if weights is None else weights
    tn, fp, fn, tp = compute_confusion(
        fake, scores >= DEFAULT_THRESHOLD if flagged is None else flagged, weights
    ).values()
    metrics = {
        "accuracy": _divide(tp + tn, tp + tn + fp + fn),
        "f1": _divide(2 * tp, 2 * tp + fp + fn),
        "precision": _divide(tp, tp + fp),
        "recall": _divide(tp, tp + fn),
        "roc_auc": None,
        "false_alarms": _divide(fp, fp + tn),
        "balanced_accuracy": None,
        "calibration_error": None,
    }
    if tp + fn and tn + fp:
        balanced_weights = balance_weights(weights, fake, base_rate)
        bin_fractions, mean_scores, fake_rates = compute_calibration_bins(fake, scores, balanced_weights)
        false_positive_rates, recalls, _ = roc_curve(fake, scores, sample_weight=weights, drop_intermediate=False)
        metrics["roc_auc"] = float(np.trapezoid(recalls, false_positive_rates))  # `roc_auc_score` validates twice
        metrics["balanced_accuracy"] = (tp / (tp + fn) + tn / (tn + fp)) / 2
        metrics["calibration_error"] = float(bin_fractions @ np.abs(mean_scores - fake_rates))
    return {name: None if value is None else round(float(value), 6) for name, value in metrics.items()}


def _get_sample_sizes(tn: int, fp: int, fn: int, tp: int) -> dict[str, float]:
    """Return each metric's effective sample size. ROC-AUC varies no more than a proportion of the rarer label."""
    fake_count, real_count = tp + fn, tn + fp
    return {
        "accuracy": fake_count + real_count,
        "f1": tp + fp + fn,
        "precision": tp + fp,
        "recall": fake_count,
        "roc_auc": min(fake_count, real_count),
        "false_alarms": real_count,
        "balanced_accuracy": 4 * fake_count * real_count / (fake_count + real_count),
        "calibration_error": fake_count + real_count,
    }


def bootstrap_intervals(
    fake: Mask, scores: Floats, base_rate: float, groups: NDArray[np.intp], flagged: Mask | None = None
) -> dict[str, list[float]]:
    """Return the 95% interval of each result of `compute_metrics`, by resampling whole `groups` of rows.

    A bootstrap cannot produce an error that the sample lacks. So with few rows, or where all resamples agree, the
    interval is widened to include the Wilson interval.
    """
    flagged = scores >= DEFAULT_THRESHOLD if flagged is None else flagged
    order = np.argsort(scores)  # makes the sort inside each `roc_curve` call linear
    fake, scores, flagged = fake[order], scores[order], flagged[order]
    group_ids = np.unique(groups[order], return_inverse=True)[1]
    rng, group_count = np.random.default_rng(0), group_ids.max() + 1
    resamples = []
    for _ in range(_RESAMPLE_COUNT):
        group_weights = np.bincount(rng.integers(group_count, size=group_count), minlength=group_count)
        resamples.append(compute_metrics(fake, scores, base_rate, group_weights[group_ids].astype(float), flagged))
    sample_sizes = _get_sample_sizes(**compute_confusion(fake, flagged))
    intervals = {}
    for name, estimate in compute_metrics(fake, scores, base_rate, flagged=flagged).items():
        values = [value for resample in resamples if (value := resample[name]) is not None]
        if estimate is None or not values:
            continue
        # Resampling biases a small calibration error upward, so the interval is extended to contain the estimate.
        bounds = [*np.quantile(values, [0.025, 0.975]), estimate]
        if sample_sizes["roc_auc"] < MIN_RELIABLE_ROWS or min(bounds) == max(bounds):
            bounds += compute_wilson_interval(estimate, sample_sizes[name])
        intervals[name] = [round(float(min(bounds)), 6), round(float(max(bounds)), 6)]
    return intervals


def find_unsure_threshold(fake: Mask, scores: Floats, base_rate: float) -> float:
    """Return the lowest of `scores` at which 25% of rows are `fake` under `base_rate`, or `DEFAULT_THRESHOLD`."""
    weights = balance_weights(np.ones(len(fake)), fake, base_rate)
    fake_rates = IsotonicRegression().fit_transform(scores, fake, sample_weight=weights)
    return round(float(scores[fake_rates >= _MAX_REAL_ERROR_RATE].min(initial=DEFAULT_THRESHOLD)), 6)
