"""Train the fact-check reranker on a CPU: python -m fakenews.training.reranker CORPUS."""

import argparse
import logging
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import comb
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from fakenews.errors import require_extra
from fakenews.factchecks.claims import find_same_claims
from fakenews.factchecks.passages import clean_text
from fakenews.factchecks.reranker import CROSS_LANGUAGE, PARAMETERS_PATH, Reranker, load_reranker
from fakenews.filesystem import write_json
from fakenews.training.reranker_data import (
    MAX_PAIRS,
    TRAINING_SPLITS,
    EncodingCache,
    Example,
    iter_examples,
    read_story_items,
)

logger = logging.getLogger(__name__)

# Below the targets of 5% and 1%, to allow for sampling error.
MAX_WRONG_MATCH_RATE, MAX_UNMATCHED_RATE, MIN_STORY_PRECISION = 0.045, 0.008, 0.95

_FOLD_COUNT, _EPOCH_COUNT, _BATCH_SIZE, _HIDDEN_WIDTH = 3, 20, 256, 16
_LEARNING_RATE, _L2_PENALTY = 0.02, 2e-4
# The corpus has no cross-language pairs. Training simulates each mode by hiding the features that it lacks.
_MINIMUM_MODE_PROBABILITIES = (0.6, 0.2, 0.2)
# By `Example.kind`; 1 otherwise.
_WEIGHTS = {
    # Many debate sentences match only through their context, or repeat another claim.
    "debates": 0.5,
    **dict.fromkeys(("debates/removed", "debates/small", "debates/removed/small"), 0.25),
    # Another publisher has often reviewed the same hoax, which the labels count as a wrong match.
    **dict.fromkeys(("portuguese/removed", "portuguese/removed/small"), 0.3),
    # A tweet's date also favors other claims about the same event.
    "tweets/removed": 2,
}
_THRESHOLDS = np.arange(1, 100) / 100


class _Dataset(NamedTuple):
    """Examples as arrays, indexed by example and by pair. Padding has the row -1."""

    rows: NDArray[np.intp]
    features: NDArray[np.float32]
    modes: NDArray[np.intp]
    passage_indices: NDArray[np.intp]
    labels: NDArray[np.bool_]
    weights: NDArray[np.float32]

    def select(self, indices: Any) -> _Dataset:
        return _Dataset(*(array[indices] for array in self))


def _build_dataset(examples: Sequence[Example]) -> _Dataset:
    def pad(arrays: Sequence[NDArray[Any]], value: int) -> NDArray[Any]:
        padded = np.full((len(arrays), MAX_PAIRS, *arrays[0].shape[1:]), value, arrays[0].dtype)
        for target, array in zip(padded, arrays, strict=True):
            target[: len(array)] = array
        return padded

    columns = zip(
        *((*example.candidates, example.passage_indices, example.labels) for example in examples), strict=True
    )
    rows, features, modes, passage_indices, labels = map(pad, columns, (-1, 0, 0, -1, 0))
    weights = np.array([_WEIGHTS.get(example.kind, 1) for example in examples], np.float32)
    return _Dataset(rows, features, modes, passage_indices, labels, weights)


def _find_best_pairs(rows: NDArray[np.intp], logits: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the pair with the highest logit for each claim of each example."""
    is_beaten = (rows[:, :, None] == rows[:, None]) & (logits[:, :, None] < logits[:, None])
    return np.asarray((rows >= 0) & ~is_beaten.any(axis=2))


def _fit_network(dataset: _Dataset) -> Reranker:
    """Minimize the cross-entropy of a softmax over each example's claims and a "no match" option with the logit 0."""
    with require_extra("transformers"):
        import torch

    torch.manual_seed(0)
    generator = np.random.default_rng(0)
    features = dataset.features[dataset.rows >= 0]
    reranker = Reranker({"mean": features.mean(axis=0, dtype=float), "scale": features.std(axis=0, dtype=float)}, 0, 0)
    input_width = features.shape[1] + CROSS_LANGUAGE + 1
    shapes = {
        "hidden_weight": (input_width, _HIDDEN_WIDTH),
        "hidden_bias": (_HIDDEN_WIDTH,),
        "output_weight": (_HIDDEN_WIDTH,),
        "skip_weight": (input_width,),
    }
    weights = {name: (0.1 * torch.randn(shape)).requires_grad_() for name, shape in shapes.items()}
    batch_count = -(-len(dataset.rows) // _BATCH_SIZE)
    optimizer = torch.optim.Adam(weights.values())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, _EPOCH_COUNT * batch_count)
    for _ in range(_EPOCH_COUNT):
        for indices in np.array_split(generator.permutation(len(dataset.rows)), batch_count):
            batch = dataset.select(indices)
            modes = np.maximum(batch.modes, generator.choice(3, (len(indices), 1), p=_MINIMUM_MODE_PROBABILITIES))
            inputs = torch.from_numpy(reranker.build_inputs(batch.features, modes))
            hidden = torch.tanh(inputs @ weights["hidden_weight"] + weights["hidden_bias"])
            logits = hidden @ weights["output_weight"] + inputs @ weights["skip_weight"]
            is_best = _find_best_pairs(batch.rows, logits.detach().numpy())
            is_target = is_best & batch.labels
            logits = torch.nn.functional.pad(logits, (0, 1))
            all_scores, target_scores = (
                logits.masked_fill(~torch.from_numpy(np.column_stack(columns)), -torch.inf).logsumexp(dim=1)
                for columns in ((is_best, np.ones(len(indices), bool)), (is_target, ~is_target.any(axis=1)))
            )
            loss = ((all_scores - target_scores) * torch.from_numpy(batch.weights)).mean()
            loss += _L2_PENALTY * sum(weights[name].square().sum() for name in ("hidden_weight", "output_weight"))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    return replace(reranker, arrays=reranker.arrays | {name: value.detach().numpy() for name, value in weights.items()})


def _calibrate_logits(dataset: _Dataset, logits: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the calibration coefficients for out-of-fold `logits`, and each claim's probability at its best pair."""
    is_same_passage = dataset.passage_indices[:, :, None] == dataset.passage_indices[:, None]
    gaps = logits - np.where(is_same_passage, logits[:, None], -np.inf).max(axis=2)
    is_best = _find_best_pairs(dataset.rows, logits)
    inputs = np.stack([logits, gaps], axis=2)[is_best]
    model = LogisticRegression().fit(inputs, dataset.labels[is_best], dataset.weights[np.nonzero(is_best)[0]])
    probabilities = np.zeros(logits.shape)
    probabilities[is_best] = model.predict_proba(inputs)[:, 1]
    return np.append(model.coef_, model.intercept_), probabilities


def compute_average_precision(is_match: NDArray[np.bool_], match_count: Any) -> Any:
    """Return AP@5 for rankings along the last axis of `is_match`, as the CheckThat! scorer defines it."""
    top = is_match[..., :5]
    return (top * top.cumsum(axis=-1) / np.arange(1, top.shape[-1] + 1)).sum(axis=-1) / match_count


def _log_report(
    examples: Sequence[Example], labels: NDArray[np.bool_], probabilities: NDArray[Any], threshold: float
) -> None:
    kinds, match_counts = (
        np.array([example.kind for example in examples]),
        np.array([example.match_count for example in examples]),
    )
    ranked_labels = np.take_along_axis(labels, np.argsort(-probabilities, axis=1), axis=1)
    precisions = compute_average_precision(ranked_labels, match_counts.clip(1))
    is_shown = probabilities >= threshold
    logger.info(f"Out of fold, at the threshold {threshold}:\n{'':28}{'count':>6}{'MAP@5':>8}{'match':>8}{'other':>8}")
    for kind in sorted(set(kinds)):
        selected = kinds == kind
        rates = [(is_shown & mask)[selected].any(axis=1).mean() for mask in (labels, ~labels)]
        logger.info(f"{kind:28}{selected.sum():6}{precisions[selected].mean():8.3f}{rates[0]:8.1%}{rates[1]:8.1%}")


def fit_reranker(examples: Sequence[Example]) -> Reranker:
    """Fit the network to `examples`, and its calibration and match threshold to its cross-validated outputs."""
    dataset = _build_dataset(examples)
    folds = np.array([zlib.crc32(example.group.encode()) % _FOLD_COUNT for example in examples])
    logits = np.zeros(dataset.rows.shape)
    for fold in range(_FOLD_COUNT):
        is_held_out, reranker = folds == fold, _fit_network(dataset.select(folds != fold))
        logits[is_held_out] = reranker.compute_logits(dataset.features[is_held_out], dataset.modes[is_held_out])
    calibration, probabilities = _calibrate_logits(dataset, logits)

    kinds, best_probabilities = np.array([example.kind for example in examples]), probabilities.max(axis=1)
    limits = {
        "tweets/removed": MAX_WRONG_MATCH_RATE,
        "pasted/removed": MAX_WRONG_MATCH_RATE,
        "unmatched": MAX_UNMATCHED_RATE,
    }
    quantiles = [np.quantile(best_probabilities[kinds == kind], 1 - limit) for kind, limit in limits.items()]
    threshold = round(float(max(quantiles)), 2)
    _log_report(examples, dataset.labels, probabilities, threshold)
    return Reranker(_fit_network(dataset).arrays | {"calibration": calibration}, threshold, threshold)


def compute_pairwise_scores(
    story_ids: Sequence[str], neighbors: Sequence[Sequence[tuple[int, float]]], threshold: float
) -> tuple[float, float]:
    """Return the pairwise precision and recall of joining each item to its best neighbor above `threshold`.

    Args:
        story_ids: Each item's true story.
        neighbors: The result of `find_same_claims` for all items.
        threshold: The lowest probability at which an item joins a story.
    """
    clusters: list[int] = []
    for index, pairs in enumerate(neighbors):
        clusters.append(clusters[pairs[0][0]] if pairs and pairs[0][1] >= threshold else index)
    correct_count, predicted_count, true_count = (
        sum(comb(size, 2) for size in Counter(keys).values())
        for keys in (zip(story_ids, clusters, strict=True), clusters, story_ids)
    )
    return correct_count / predicted_count if predicted_count else 1.0, correct_count / true_count


def choose_same_claim_threshold(reranker: Reranker, items: Sequence[tuple[str, str]], cache: EncodingCache) -> float:
    """Return the lowest threshold at which the (text, story id) `items` are grouped with `MIN_STORY_PRECISION`."""
    encodings = cache.encode_texts([(clean_text(text), "") for text, _ in items])
    neighbors = find_same_claims(encodings, reranker=replace(reranker, same_claim_threshold=0))
    for threshold in _THRESHOLDS.tolist():
        precision, recall = compute_pairwise_scores([story_id for _, story_id in items], neighbors, threshold)
        if precision >= MIN_STORY_PRECISION:
            break
    logger.info(f"Stories of {len(items)} items at {threshold}: precision {precision:.1%}, recall {recall:.1%}")
    return float(threshold)


def save_reranker(reranker: Reranker, path: Path) -> None:
    """Write `reranker` to `path` as the JSON that `load_reranker` reads."""
    arrays = {name: array.astype(float).round(5).tolist() for name, array in reranker.arrays.items()}
    write_json(path, vars(reranker) | {"arrays": arrays}, indent=None)
    load_reranker.cache_clear()


def main() -> None:
    """Train on the corpus named on the command line, and write the parameters."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the corpus directory, which contains factchecks/")
    parser.add_argument("--cache", type=Path, default=Path("build/factchecks"), help="directory for embeddings")
    parser.add_argument("--out", type=Path, default=PARAMETERS_PATH, help="the JSON file to write")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    cache = EncodingCache(arguments.cache)
    reranker = fit_reranker(list(iter_examples(arguments.corpus, cache)))
    threshold = choose_same_claim_threshold(reranker, read_story_items(arguments.corpus, TRAINING_SPLITS), cache)
    save_reranker(replace(reranker, same_claim_threshold=threshold), arguments.out)


if __name__ == "__main__":
    main()
