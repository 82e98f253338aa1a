"""Fit term weights to a small labeled set, and blend them with a model's own log-odds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold
from threadpoolctl import threadpool_limits

from fakenews.concurrency import map_in_threads
from fakenews.evaluation.metrics import Floats

type Folds = list[tuple[NDArray[np.intp], NDArray[np.intp]]]

_FOLD_COUNT = 5
_L2_PENALTY = 0.1
# The standard deviation of the term logits, relative to that of the model's. It is capped because the user's rows
# cannot measure what the model knows about other news.
_MAX_RELATIVE_SCALE = 1.0


class BlendData(NamedTuple):
    """The user's rows, as parallel arrays.

    Attributes:
        terms: Term indicators, scaled as `compute_logit_offset` scales them.
        model_logits: The log-odds of fake before adaptation.
        is_fake: The labels.
        groups: Rows with the same value share a fold.
    """

    terms: sparse.csr_matrix
    model_logits: Floats
    is_fake: NDArray[np.bool_]
    groups: NDArray[np.intp]

    def split_folds(self, seed: int) -> Folds:
        """Return the training and test indices of each cross-validation fold."""
        splitter = StratifiedGroupKFold(_FOLD_COUNT, shuffle=True, random_state=seed)
        return list(splitter.split(self.is_fake, self.is_fake, self.groups))


class Blend(NamedTuple):
    """The adapted log-odds: `model_weight` times the model's, plus `term_weight` times the terms', plus `bias`."""

    model_weight: float
    term_weight: float
    bias: float


def _fit_term_weights(terms: sparse.csr_matrix, is_fake: NDArray[np.bool_]) -> Floats:
    """Fit a logistic regression on the terms of two or more rows. Rare terms are penalized less than common ones."""
    row_counts = terms.getnnz(axis=0)
    scale = np.where(row_counts > 1, (np.log((1 + len(is_fake)) / (1 + row_counts)) + 1) / 4, 0)
    if not scale.any():
        return scale
    scaled_terms = sparse.csr_matrix((terms.data * scale[terms.indices], terms.indices, terms.indptr), terms.shape)
    classifier = LogisticRegression(alpha=_L2_PENALTY, class_weight="balanced", solver="newton-cg", tol=1e-5)
    return np.asarray(scale * classifier.fit(scaled_terms, is_fake).coef_[0])


def fit_terms(data: BlendData, folds: Folds) -> tuple[Floats, Floats]:
    """Return the term weights of all rows, and each row's term logit under the weights of the other `folds`."""
    row_sets = [np.arange(len(data.is_fake)), *(train_indices for train_indices, _ in folds)]
    with threadpool_limits(1):  # the fits already use every core
        weights, *fold_weights = map_in_threads(
            lambda indices: _fit_term_weights(data.terms[indices], data.is_fake[indices]), row_sets
        )
    term_logits = np.zeros(len(data.is_fake))
    for (_, test_indices), term_weights in zip(folds, fold_weights, strict=True):
        term_logits[test_indices] = data.terms[test_indices] @ term_weights
    return weights, term_logits


def fit_blend(model_logits: Floats, term_logits: Floats, is_fake: NDArray[np.bool_]) -> Blend:
    """Return the blend that minimizes the log loss. If `term_logits` are all zero, it only recalibrates the model."""
    term_scale = model_logits.std() / term_logits.std() if term_logits.any() else 0.0
    signs = np.where(is_fake, 1, -1)

    def compute_loss(parameters: Floats) -> float:
        model_weight, relative_scale, bias = parameters
        logits = model_weight * (model_logits + relative_scale * term_scale * term_logits) + bias
        return float(-log_expit(signs * logits).mean())

    bounds = [(0.1, 3), (0, _MAX_RELATIVE_SCALE), (None, None)]
    model_weight, relative_scale, bias = minimize(compute_loss, [1, 0.5, 0], bounds=bounds).x
    return Blend(float(model_weight), float(model_weight * relative_scale * term_scale), float(bias))


def cross_validate_blend(data: BlendData, term_logits: Floats, folds: Folds) -> Floats:
    """Return each row's score from its out-of-fold `term_logits`, under a blend that was fitted on the other folds."""
    scores = np.zeros(len(data.is_fake))
    for train, test in folds:
        blend = fit_blend(data.model_logits[train], term_logits[train], data.is_fake[train])
        logits = blend.model_weight * data.model_logits[test] + blend.term_weight * term_logits[test] + blend.bias
        scores[test] = expit(logits)
    return scores
