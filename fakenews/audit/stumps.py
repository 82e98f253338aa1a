"""One-feature classifiers (decision stumps), fitted on half of the rows and scored on the other half."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import hypergeom

from fakenews.evaluation.metrics import Floats

# A threshold stump is tested on all rows, so its limit corrects for the thousands of thresholds and phrases tried.
# A categorical stump can memorize its training rows, so it is tested on the holdout only.
_MAX_THRESHOLD_P_VALUE, _MAX_CATEGORY_P_VALUE = 1e-5, 5e-4


class StumpResult(NamedTuple):
    """A stump's holdout balanced accuracy, its significance, and the indices of rows that illustrate it."""

    score: float
    is_significant: bool
    example_indices: NDArray[np.intp]


def _compute_p_value(fake: NDArray[np.bool_], flagged: NDArray[np.bool_]) -> float:
    """Return the p-value of the one-sided Fisher exact test."""
    return float(hypergeom.sf((fake & flagged).sum() - 1, len(fake), fake.sum(), flagged.sum()))


class HoldoutStumpFitter:
    """Fits stumps on alternate rows of each label in `fake`, and scores them on the remaining rows."""

    def __init__(self, fake: NDArray[np.bool_]) -> None:
        self.fake = fake
        self.is_training = np.where(fake, fake.cumsum(), (~fake).cumsum()) % 2 == 1
        strata = 2 * self.is_training + fake
        self._signed_weights = np.where(fake, 1, -1) / np.bincount(strata)[strata]

    def _score_holdout(self, predictions: Floats) -> float:
        return round(0.5 + float((self._signed_weights * predictions)[~self.is_training].sum()) / 2, 4)

    def fit_categories(self, values: Sequence[str]) -> StumpResult:
        """Fit a stump that predicts the weighted majority label of each distinct element of `values`."""
        category_ids = {value: index for index, value in enumerate(dict.fromkeys(values))}
        codes, is_holdout = np.array([category_ids[value] for value in values]), ~self.is_training
        signs = np.sign(np.bincount(codes, self._signed_weights * self.is_training).round(12))[codes]
        p_value = min(_compute_p_value(self.fake[is_holdout], mask[is_holdout]) for mask in (signs > 0, signs >= 0))
        example_indices = np.flatnonzero(signs * self._signed_weights > 0)
        return StumpResult(self._score_holdout((signs + 1) / 2), p_value <= _MAX_CATEGORY_P_VALUE, example_indices)

    def fit_threshold(self, values: Floats) -> StumpResult:
        """Fit a stump that compares `values` with one threshold."""
        ranks = np.unique(values, return_inverse=True)[1]
        cumulative_weights = np.bincount(ranks, self._signed_weights * self.is_training).cumsum()
        split_rank = int(np.abs(cumulative_weights).argmax())
        flagged = (ranks > split_rank) == (cumulative_weights[split_rank] < 0)
        is_significant = _compute_p_value(self.fake, flagged) <= _MAX_THRESHOLD_P_VALUE
        example_indices = np.flatnonzero((ranks > split_rank) & (flagged == self.fake))
        return StumpResult(self._score_holdout(flagged.astype(float)), is_significant, example_indices)
