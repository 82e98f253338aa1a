"""Fit the n-gram branch of the `robust` network by logistic regression."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from fakenews.datasets.weighting import balance_weights, count_group_frequency, get_min_group_frequency
from fakenews.training.corpus import TrainingCorpus
from fakenews.training.keras_utils import TokenRows
from fakenews.training.network import OPENING_BUCKET_COUNT, OPENING_VALUE, OUTPUT_COUNT, SLOT_COUNT, compute_ngram_keys

L2_PENALTY = 1 / 50
_SOLVER_TOLERANCE = 1e-5
_EVERYDAY_LOSS_WEIGHT = 0.5
_DEBUNK_WEIGHT = 2
_COLLECTION_EXPONENT = 0.5
# Each row is also included truncated. Otherwise the logits of short texts would be biased toward one label.
_TRUNCATED_ROW_WEIGHT = 0.1
_TRUNCATED_LENGTH_RANGE = (16, 60)


def build_ngram_features(rows: TokenRows, vocab_size: int, bucket_count: int) -> sparse.csr_matrix:
    """Return the features of `rows`, with a column for each row of the network's n-gram table."""
    columns, values = [], []
    for token_ids in rows:
        (keys,), (opening_keys,) = compute_ngram_keys(token_ids[None], vocab_size, bucket_count, np)
        slots, slot_indices, counts = np.unique(keys % SLOT_COUNT, return_inverse=True, return_counts=True)
        weights = ((slots > 0) / counts)[slot_indices]
        columns.append(np.append(keys, opening_keys))
        opening_values = np.full(len(opening_keys), OPENING_VALUE)
        values.append(np.concatenate([weights / np.sqrt(weights.sum() + 1), opening_values], dtype=np.float32))
    csr_arrays = np.concatenate(values), np.concatenate(columns), np.cumsum([0, *map(len, columns)])
    features = sparse.csr_matrix(csr_arrays, (len(rows), vocab_size + bucket_count + OPENING_BUCKET_COUNT))
    features.sum_duplicates()
    return features


def fit_coefficients(
    features: sparse.csr_matrix, targets: NDArray[np.bool_], weights: NDArray[np.float64]
) -> NDArray[np.float32]:
    """Return the coefficients of a class-balanced logistic regression, or zeros if no target is true.

    A column's L2 penalty decreases with its absolute log-count ratio between the classes. The intercept is penalized
    like a feature of constant value 1, and then discarded, because calibration fits its own.
    """
    if not targets.any():
        return np.zeros(features.shape[1], np.float32)
    is_weighted = weights > 0
    features, targets, weights = features[is_weighted], targets[is_weighted], weights[is_weighted]
    weights = balance_weights(weights, targets) * weights.mean()
    positive_counts, negative_counts = (features.sign().T @ np.column_stack([weights * targets, weights * ~targets])).T
    scale = (0.5 + np.abs(np.log((positive_counts + 1) / (negative_counts + 1)))).astype(np.float32)
    features.data *= scale[features.indices]
    features = sparse.hstack([features, sparse.csr_matrix(np.ones((len(targets), 1), np.float32))], format="csr")
    classifier = LogisticRegression(alpha=L2_PENALTY, solver="newton-cg", tol=_SOLVER_TOLERANCE, fit_intercept=False)
    return np.asarray(scale * classifier.fit(features, targets, sample_weight=weights).coef_[0, :-1], np.float32)


def fit_ngram_branch(
    corpus: TrainingCorpus,
    token_ids: TokenRows,
    *,
    debunk_ids: TokenRows,
    vocab_size: int,
    bucket_count: int,
    has_many_outlets: bool,
    rng: np.random.Generator,
) -> NDArray[np.float32]:
    """Fit one logistic regression for fake and one for not news, over tokens and hashed bigrams.

    Args:
        corpus: The labels, weights and groups.
        token_ids: A row for each text of `corpus`.
        debunk_ids: Additional real examples, for the fake output only.
        vocab_size: The number of token ids.
        bucket_count: The number of hash buckets for bigrams.
        has_many_outlets: Whether `corpus.groups` are outlets, which raises the minimum group frequency of a feature.
        rng: Assigns the truncation lengths.

    Returns:
        The weights of the network's n-gram table.
    """
    lengths = rng.permutation(np.geomspace(*_TRUNCATED_LENGTH_RANGE, len(token_ids))).astype(int)
    truncated_ids = [row[:length] for row, length in zip(token_ids, lengths, strict=True)]
    features = build_ngram_features([*token_ids, *truncated_ids, *debunk_ids], vocab_size, bucket_count)
    corpus_row_count = 2 * len(token_ids)
    group_frequency = count_group_frequency(features[:corpus_row_count], np.tile(corpus.groups, 2))
    is_selected = group_frequency >= get_min_group_frequency(group_frequency, has_many_outlets)
    features = features[:, is_selected]
    weights = np.outer([1, _TRUNCATED_ROW_WEIGHT], np.sqrt(corpus.weights)).ravel()
    # A linear model benefits from every row of a large outlet, so the fake output discounts only collections.
    row_weights = corpus.compute_collection_factors(np.ones(len(corpus)), _COLLECTION_EXPONENT)
    row_weights *= corpus.get_fake_loss_weights(_EVERYDAY_LOSS_WEIGHT)
    fake_weights = np.outer([1, _TRUNCATED_ROW_WEIGHT], row_weights).ravel()
    coefficients = np.zeros((len(is_selected), OUTPUT_COUNT), np.float32)
    coefficients[is_selected, 0] = fit_coefficients(
        features,
        np.append(np.tile(corpus.fake, 2), np.zeros(len(debunk_ids), bool)),
        np.append(fake_weights, np.full(len(debunk_ids), _DEBUNK_WEIGHT)),
    )
    coefficients[is_selected, 1] = fit_coefficients(
        features[:corpus_row_count], np.tile(corpus.is_not_news, 2), weights
    )
    return coefficients
