"""Weight and group training rows so that no outlet, and neither label, dominates."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

_MAX_OUTLET_WEIGHT = 40  # the total weight of an outlet's rows with one label, unless `_MIN_ROW_WEIGHT` raises it
_MIN_ROW_WEIGHT = 0.02
_FACT_CHECKED_WEIGHT = 3  # for a label that describes the article itself, rather than its outlet
_MIN_OUTLET_FREQUENCY = 5


def assign_outlet_groups(outlets: Sequence[str | None]) -> NDArray[np.intp]:
    """Return a group id for each of `outlets`. A row without an outlet is a group of its own."""
    keys = [outlet or f"\0{row}" for row, outlet in enumerate(outlets)]
    group_ids = {key: group_id for group_id, key in enumerate(dict.fromkeys(keys))}
    return np.array([group_ids[key] for key in keys], np.intp)


def balance_weights(
    weights: NDArray[np.float64], fake: NDArray[np.bool_], base_rate: float = 0.5
) -> NDArray[np.float64]:
    """Return `weights` rescaled to a mean of 1, with the fraction `base_rate` of their total on the `fake` rows."""
    scale = np.where(fake, base_rate / weights[fake].sum(), (1 - base_rate) / weights[~fake].sum())
    return np.asarray(weights * scale * len(weights))


def compute_outlet_weights(
    outlets: Sequence[str | None], fake: NDArray[np.bool_], is_fact_checked: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Return a class-balanced weight for each row. Rows without an outlet count together as one outlet."""
    keys = list(zip(outlets, fake.tolist(), strict=True))
    counts = Counter(keys)
    weights = np.clip([_MAX_OUTLET_WEIGHT / counts[key] for key in keys], _MIN_ROW_WEIGHT, 1)
    return balance_weights(np.where(is_fact_checked, _FACT_CHECKED_WEIGHT, 1) * weights, fake)


def sample_evenly(groups: NDArray[np.intp], row_count: int, seed: int) -> NDArray[np.intp]:
    """Return the sorted indices of at most `row_count` random rows, taken from each of `groups` in turn."""
    turns: Counter[int] = Counter()
    order = np.random.default_rng(seed).permutation(len(groups))
    ranks = []
    for group in groups[order].tolist():
        ranks.append(turns[group])
        turns[group] += 1
    return np.sort(order[np.argsort(ranks, kind="stable")[:row_count]])


def count_group_frequency(counts: sparse.csr_matrix, groups: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return, for each column of `counts`, the number of `groups` that have a row with a nonzero count."""
    membership = sparse.csr_matrix((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))
    return np.bincount((membership @ counts).indices, minlength=counts.shape[1])


def get_min_group_frequency(group_frequency: NDArray[np.intp], has_many_outlets: bool) -> int:
    """Return the `group_frequency` below which a term is taken to be specific to its outlets."""
    return min(_MIN_OUTLET_FREQUENCY if has_many_outlets else 2, int(group_frequency.max()))
