"""Confusion counts by threshold, and thresholds that satisfy a rate limit with 95% confidence."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import beta
from sklearn.metrics import confusion_matrix_at_thresholds

from fakenews.evaluation.metrics import Floats, Mask

CONFIDENCE_LEVEL = 0.95
_CANDIDATE_THRESHOLDS = np.array([*np.arange(1, 1000) / 1000, 0.9999, 0.99999, 0.999999])  # short enough to retype
_TABLE_THRESHOLDS = np.arange(1, 10) / 10


@dataclass(frozen=True)
class ThresholdConstraints:
    """Rate limits for the recommended thresholds. The fields are JSON keys of the evaluation.

    Attributes:
        false_alarms: The maximum fraction of real articles flagged.
        review_budget: The maximum fraction of all articles flagged.
    """

    false_alarms: float = 0.05
    review_budget: float = 0.1


def compute_upper_bound(flagged: Mask, groups: NDArray[np.intp]) -> float:
    """Return the one-sided Clopper-Pearson upper bound of the rate of `flagged`, at `CONFIDENCE_LEVEL`.

    Rows with the same id in `groups` are correlated, so the sample size is divided by the design effect.
    """
    rate, row_count = float(flagged.mean()), float(len(flagged))
    if rate == 1:
        return 1
    if rate:
        design_effect = np.square(np.bincount(groups, flagged - rate)).sum() / (row_count * rate * (1 - rate))
        row_count /= max(design_effect, 1)
    return float(beta.ppf(CONFIDENCE_LEVEL, rate * row_count + 1, (1 - rate) * row_count))


class ThresholdTable:
    """The outcome of each threshold on labeled rows.

    Args:
        fake: The labels. Both must occur.
        decision_scores: The highest threshold at which each row's verdict is `fake`.
        groups: An id per row, shared by correlated rows such as those of one outlet.
    """

    def __init__(self, fake: Mask, decision_scores: Floats, groups: NDArray[np.intp]) -> None:
        self.fake_count, self.real_count = int(fake.sum()), int((~fake).sum())
        self._populations = {
            "false_alarms": (decision_scores[~fake], groups[~fake]),
            "review_budget": (decision_scores, groups),
        }
        _, false_positives, _, true_positives, self._descending_scores = confusion_matrix_at_thresholds(
            fake, decision_scores
        )
        self._counts = np.pad([true_positives, false_positives], [(0, 0), (1, 0)]).astype(int)

    def _count_flagged(self, thresholds: Floats | float) -> Any:
        """Return the true positives and the false positives at `thresholds`."""
        return self._counts[:, np.searchsorted(-self._descending_scores, -thresholds, "right")]

    def get_outcome(self, threshold: float) -> dict[str, Any]:
        """Return the counts and rates of flagged rows at `threshold`, as JSON data."""
        true_positives, false_positives = self._count_flagged(threshold).tolist()
        flagged_count = true_positives + false_positives
        return {
            "threshold": float(threshold),
            "caught": true_positives,
            "false_alarms": false_positives,
            "share_caught": round(true_positives / self.fake_count, 6),
            "share_false_alarms": round(false_positives / self.real_count, 6),
            "share_flagged": round(flagged_count / (self.fake_count + self.real_count), 6),
            "precision": round(true_positives / flagged_count, 6) if flagged_count else None,
        }

    def list_outcomes(self, current_threshold: float) -> list[dict[str, Any]]:
        """Return the outcome of each multiple of 0.1 and of `current_threshold`."""
        return [self.get_outcome(threshold) for threshold in sorted({*_TABLE_THRESHOLDS, current_threshold})]

    def _select_threshold(self, objective: Floats, is_allowed: Mask, constraint: str) -> dict[str, Any] | None:
        """Return the outcome that maximizes `objective`, with the upper bound of the rate that `constraint` limits."""
        if not is_allowed.any():
            return None
        ties = _CANDIDATE_THRESHOLDS[is_allowed & (objective == objective[is_allowed].max())]
        threshold = ties[len(ties) // 2]  # the farthest from any observed score
        scores, groups = self._populations[constraint]
        return self.get_outcome(threshold) | {"upper_bound": round(compute_upper_bound(scores >= threshold, groups), 6)}

    def _recommend_threshold(self, constraint: str, limit: float) -> dict[str, Any]:
        scores, groups = self._populations[constraint]
        # Fixed-sequence testing: stopping at the first failure keeps the confidence level across all candidates.
        is_allowed = np.zeros(len(_CANDIDATE_THRESHOLDS), bool)
        for index in reversed(range(len(is_allowed))):
            if compute_upper_bound(scores >= _CANDIDATE_THRESHOLDS[index], groups) > limit:
                break
            is_allowed[index] = True
        true_positives, false_positives = self._count_flagged(_CANDIDATE_THRESHOLDS)
        objective = true_positives - false_positives / (self.real_count + 1)
        return {
            "limit": limit,
            "best": self._select_threshold(objective, is_allowed & (true_positives > 0), constraint),
            "rows": len(scores),
            "min_rows": math.ceil(math.log1p(-CONFIDENCE_LEVEL) / math.log1p(-limit)),
        }

    def recommend_thresholds(self, constraints: ThresholdConstraints) -> dict[str, dict[str, Any]]:
        """Return a recommendation for each of `constraints`.

        `best` is the outcome with the most true positives, then the fewest false positives, among thresholds whose
        `upper_bound` is within `limit`. It is None if there is none, as always when `rows` is below `min_rows`.
        """
        return {name: self._recommend_threshold(name, limit) for name, limit in vars(constraints).items()}

    def find_most_balanced(self) -> dict[str, Any] | None:
        """Return the outcome with the best balanced accuracy among those more accurate than the majority baseline."""
        true_positives, false_positives = self._count_flagged(_CANDIDATE_THRESHOLDS)
        beats_baseline = true_positives + self.real_count - false_positives > max(self.fake_count, self.real_count)
        objective = true_positives / self.fake_count - false_positives / self.real_count
        return self._select_threshold(objective, beats_baseline, "false_alarms")
