"""95% confidence bounds of proportions and means, valid for small samples."""

import math
from collections.abc import Sequence
from statistics import fmean

_Z_SCORE = 1.96


def compute_wilson_interval(proportion: float, row_count: float) -> tuple[float, float]:
    """Return the 95% Wilson interval of a `proportion` observed in `row_count` rows."""
    center = proportion * row_count + _Z_SCORE**2 / 2
    margin = _Z_SCORE * math.sqrt(proportion * (1 - proportion) * row_count + _Z_SCORE**2 / 4)
    denominator = row_count + _Z_SCORE**2
    return max((center - margin) / denominator, 0), min((center + margin) / denominator, 1)


def compute_mean_interval(scores: Sequence[float], independent_count: int) -> tuple[float, float]:
    """Return the 95% interval of the mean of `scores`, of which `independent_count` are independent.

    A few scores can agree by chance, so pseudo-observations of 0 and 1 are added, as in the Agresti-Coull interval.
    """
    mean, mean_square, count = fmean(scores), fmean(score**2 for score in scores), independent_count + 2
    center = (independent_count * mean + 1) / count
    margin = _Z_SCORE * math.sqrt(((independent_count * mean_square + 1) / count - center**2) / (count - 1))
    return max(min(center - margin, mean), 0), min(max(center + margin, mean), 1)
