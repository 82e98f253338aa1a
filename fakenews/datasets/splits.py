"""Split a data set so that no outlet, near-duplicate or pair is in both training and held-out rows."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fakenews.datasets.deduplication import Links, find_clusters, find_duplicates, link_by_key
from fakenews.datasets.types import SPLITS, Dataset, Example, ExampleArrays
from fakenews.errors import DataError

logger = logging.getLogger(__name__)

type Parts = list[list[Example]]  # in the order of `SPLITS`
type _Ids = NDArray[np.intp]
type _Mask = NDArray[np.bool_]

_SPLIT_FRACTIONS = np.array([0.7225, 0.1275, 0.15])  # 15% for testing, then 15% of the rest for validation
_TRAIN, _VALIDATION, _TEST, _UNASSIGNED = range(4)
_MIN_FILL_RATIO = 0.25  # a split by outlet must give each split this fraction of its target count of each label


@dataclass(frozen=True)
class Splits:
    """The three splits, how they were made, and the rows dropped by reason. Only a predefined `test` can be empty."""

    train: ExampleArrays
    validation: ExampleArrays
    test: ExampleArrays
    method: str
    dropped: Counter[str]


def _assign_groups(group_ids: _Ids, fake: _Mask, fractions: NDArray[np.float64], rng: np.random.Generator) -> _Ids:
    """Return each row's split id. Each group, largest first, joins the split that most lacks its labels."""
    group_ids = np.unique(group_ids, return_inverse=True)[1]
    sizes = np.stack([np.bincount(group_ids, fake == label) for label in (False, True)], axis=1)
    target_counts = np.maximum(fractions[:, None] * sizes.sum(axis=0), 1e-9)
    counts = np.zeros_like(target_counts)
    order = rng.permutation(len(sizes))
    split_ids = np.zeros(len(sizes), np.intp)
    for group in order[np.argsort(-sizes[order].sum(axis=1), kind="stable")]:
        split_ids[group] = np.argmin(((counts + sizes[group] / 2) / target_counts) @ sizes[group])
        counts[split_ids[group]] += sizes[group]
    return split_ids[group_ids]


def _assign_remaining_rows(predefined_splits: _Ids, fake: _Mask, links: list[Links], seed: int) -> _Ids:
    """Return each row's split id. An unassigned row that is linked to an assigned one joins its split."""
    rng = np.random.default_rng(seed)
    group_ids = find_clusters(len(predefined_splits), *links)
    group_splits = np.full(group_ids.max() + 1, _UNASSIGNED)
    for split_id in (_TEST, _VALIDATION, _TRAIN):
        group_splits[group_ids[predefined_splits == split_id]] = split_id
    split_ids = np.where(predefined_splits == _UNASSIGNED, group_splits[group_ids], predefined_splits)
    if (is_unassigned := split_ids == _UNASSIGNED).any():
        split_ids[is_unassigned] = _assign_groups(group_ids[is_unassigned], fake[is_unassigned], _SPLIT_FRACTIONS, rng)
    lacks_validation = (predefined_splits != _UNASSIGNED).any() and not (split_ids == _VALIDATION).any()
    if lacks_validation and (is_train := split_ids == _TRAIN).any():
        fractions = _SPLIT_FRACTIONS[:2] / _SPLIT_FRACTIONS[:2].sum()
        split_ids[is_train] = _assign_groups(group_ids[is_train], fake[is_train], fractions, rng)
    return split_ids


def _is_balanced(split_ids: _Ids, fake: _Mask, checked_splits: list[int]) -> bool:
    return all(
        np.mean(split_ids[fake == label] == split_id) >= _MIN_FILL_RATIO * _SPLIT_FRACTIONS[split_id]
        for split_id in checked_splits
        for label in (False, True)
    )


def _mark_dropped(reasons: NDArray[np.object_], is_dropped: _Mask, reason: str) -> None:
    reasons[is_dropped & (reasons == "")] = reason


def _find_drop_reasons(
    split_ids: _Ids, fake: _Mask, exact_ids: _Ids, groupings: dict[str, _Ids]
) -> NDArray[np.object_]:
    """Return why each row is dropped, or "". A group that spans several splits keeps its rows in the last of them."""
    reasons = np.full(len(split_ids), "", object)
    fake_counts, copy_counts = np.bincount(exact_ids, fake)[exact_ids], np.bincount(exact_ids)[exact_ids]
    _mark_dropped(reasons, (fake_counts > 0) & (fake_counts < copy_counts), "duplicate with the other label")
    for name, group_ids in groupings.items():
        last_splits = np.zeros(group_ids.max() + 1, np.intp)
        np.maximum.at(last_splits, group_ids, split_ids)
        _mark_dropped(reasons, split_ids < last_splits[group_ids], f"{name} in another split")
    is_repeat = np.ones(len(split_ids), bool)
    is_repeat[np.unique(exact_ids * len(SPLITS) + split_ids, return_index=True)[1]] = False
    _mark_dropped(reasons, is_repeat, "duplicate")
    return reasons


def require_both_labels(
    fake: NDArray[np.bool_], subject: str = "The data", advice: str = "Add the file with the other label."
) -> None:
    """Raise a `DataError` that names `subject` and ends in `advice`, unless `fake` has both values."""
    if fake.all() or not fake.any():
        counts = f"{fake.sum():,} fake and {(~fake).sum():,} real articles"
        raise DataError(f"{subject} has {counts}, and needs both. {advice}")


def _get_predefined_splits(examples: Sequence[Example]) -> _Ids:
    """Return each row's split id. Data that defines only a training split counts as unassigned."""
    split_ids = np.array([SPLITS.index(row.split) if row.split else _UNASSIGNED for row in examples], np.intp)
    return np.full_like(split_ids, _UNASSIGNED) if set(split_ids.tolist()) <= {_TRAIN} else split_ids


def _assign_splits(examples: Sequence[Example], sites: list[str | None], near_ids: _Ids, seed: int) -> tuple[_Ids, str]:
    """Return each row's split id, and a description of the method."""
    fake, predefined_splits = np.array([example.fake for example in examples]), _get_predefined_splits(examples)
    pair_links = link_by_key([example.pair for example in examples])
    # Syndication links most outlets, so a near-duplicate in another outlet is dropped later instead of linked here.
    copy_links = link_by_key(
        [None if site else near_id for site, near_id in zip(sites, near_ids.tolist(), strict=True)]
    )
    split_ids = _assign_remaining_rows(predefined_splits, fake, [pair_links, link_by_key(sites), copy_links], seed)
    method, has_unassigned = "by outlet", _UNASSIGNED in predefined_splits
    new_splits = [
        split_id
        for split_id in (_TRAIN, _VALIDATION, _TEST)
        if split_id not in predefined_splits and (split_id != _TEST or has_unassigned)
    ]
    if not any(sites) or not _is_balanced(split_ids, fake, new_splits):
        split_ids = _assign_remaining_rows(predefined_splits, fake, [pair_links, link_by_key(near_ids.tolist())], seed)
        method = "at random"
        if any(sites):
            logger.warning("The outlets cannot be split evenly, so rows are. The metrics will be too optimistic.")
    if (predefined_splits != _UNASSIGNED).any():
        method = f"as given, the rest {method}" if new_splits or has_unassigned else "as given"
    return split_ids, method


def make_splits(dataset: Dataset, seed: int) -> Splits:
    """Split `dataset`, keeping its predefined splits. Other rows are split by outlet if possible, or else at random.

    `dataset.added` joins the training rows afterwards, except for rows from an outlet that is held out.

    Raises:
        DataError: The data, or one of its splits, lacks one of the labels.
    """
    own_count, examples = len(dataset.examples), [*dataset.examples, *dataset.added]
    fake, sites = np.array([example.fake for example in examples]), [example.site for example in examples]
    require_both_labels(fake[:own_count])
    exact_ids, near_ids = find_duplicates(example.article for example in examples)
    split_ids, method = _assign_splits(dataset.examples, sites[:own_count], near_ids[:own_count], seed)
    held_out_sites = set(sites[:own_count]) - {sites[row] for row in np.flatnonzero(split_ids == _TRAIN)} - {None}
    split_ids = np.append(split_ids, np.full(len(dataset.added), _TRAIN))
    pair_ids = find_clusters(len(examples), link_by_key([example.pair for example in examples]))
    reasons = _find_drop_reasons(split_ids, fake, exact_ids, {"near-duplicate": near_ids, "partner": pair_ids})
    is_held_out = np.array([site in held_out_sites for site in sites])
    _mark_dropped(reasons, is_held_out & (split_ids == _TRAIN), "outlet in another split")
    train, validation, test = parts = [
        ExampleArrays([examples[row] for row in np.flatnonzero((split_ids == split_id) & (reasons == ""))])
        for split_id in range(len(SPLITS))
    ]
    for name, part in zip(SPLITS, parts, strict=True):
        if len(part) or name != "test":
            require_both_labels(part.fake, f"The {name} split", "Add articles that are not copies of each other.")
    return Splits(train, validation, test, method, dataset.dropped + Counter(filter(None, reasons.tolist())))


def split_folds(rows: ExampleArrays, fold_count: int, seed: int) -> list[tuple[ExampleArrays, ExampleArrays]]:
    """Return the training and held-out rows of each of `fold_count` folds. No outlet or pair is on both sides.

    Raises:
        DataError: A fold, or its training rows, lack one of the labels.
    """
    links = link_by_key(rows.groups.tolist()), link_by_key([example.pair for example in rows.examples])
    fractions = np.full(fold_count, 1 / fold_count)
    fold_ids = _assign_groups(find_clusters(len(rows), *links), rows.fake, fractions, np.random.default_rng(seed))
    masks = [fold_ids == fold_id for fold_id in np.unique(fold_ids)]
    for mask in masks:
        for subject, fake in {"The training part of a fold": rows.fake[~mask], "A fold": rows.fake[mask]}.items():
            require_both_labels(fake, subject, "Expected at least 2 folds, and outlets of both labels for each.")
    return [(rows.select_rows(np.flatnonzero(~mask)), rows.select_rows(np.flatnonzero(mask))) for mask in masks]


def split_everyday(examples: Sequence[Example], seed: int) -> Parts:
    """Return the training, validation and test rows of `examples` that are not news, split by outlet under `seed`."""
    if not examples:
        return [[], [], []]
    predefined_splits = _get_predefined_splits(examples)
    sites = [
        example.site if split_id == _UNASSIGNED else None
        for example, split_id in zip(examples, predefined_splits, strict=True)
    ]
    fake = np.array([example.fake for example in examples])
    split_ids = _assign_remaining_rows(predefined_splits, fake, [link_by_key(sites)], seed)
    return [
        [examples[row] for row in np.flatnonzero(split_ids == split_id).tolist()] for split_id in range(len(SPLITS))
    ]
