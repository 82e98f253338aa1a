"""Adapt a model to a user's labels, measure the gain by cross-validation, and write the model directory."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, logit

from fakenews.backends.base import EncodedText
from fakenews.datasets.deduplication import find_clusters, find_duplicates, link_by_key
from fakenews.datasets.splits import require_both_labels
from fakenews.datasets.types import Example, ExampleArrays
from fakenews.errors import DataError
from fakenews.evaluation.metrics import Floats, bootstrap_intervals, compute_metrics, find_unsure_threshold
from fakenews.filesystem import write_atomically, write_json
from fakenews.inference.model import Model
from fakenews.inference.predictor import Predictor, load
from fakenews.inference.registry import ModelName, copy_model_files, find_model
from fakenews.inference.types import Assessment
from fakenews.storage.adaptation import ADAPTED_WEIGHTS_FILE, hash_term
from fakenews.storage.calibration import Calibration
from fakenews.storage.directory import BaseModelConfig
from fakenews.training.blending import Blend, BlendData, cross_validate_blend, fit_blend, fit_terms
from fakenews.training.output import check_output_directory

logger = logging.getLogger(__name__)

_MIN_GROUPS_PER_LABEL = 10
_MIN_RELIABLE_ROWS = 50  # per label
_MIN_AUC_GAIN = 0.005
_MAX_TERMS = 200_000
_TOKEN_ID_BITS = 32
_MAX_NOT_NEWS_RATE = 0.02  # of the user's rows, which define what is news for the adapted model


class Adaptation(NamedTuple):
    """The contents of the adapted model's config.json, adapted.json and metrics.json."""

    config: dict[str, Any]
    weights: dict[str, float]
    report: dict[str, Any]


def _assign_fold_groups(rows: ExampleArrays) -> NDArray[np.intp]:
    """Group near-duplicates and pairs, and each outlet's articles too if enough groups remain."""
    links = [link_by_key(find_duplicates(rows.texts)[1].tolist()), link_by_key([row.pair for row in rows.examples])]
    for extra_links in ([link_by_key(rows.groups.tolist())], []):
        groups = find_clusters(len(rows), *links, *extra_links)
        group_count = min(len(set(groups[rows.fake == label])) for label in (False, True))
        if group_count >= _MIN_GROUPS_PER_LABEL:
            return groups
    raise DataError(
        f"The labels are too few: expected {_MIN_GROUPS_PER_LABEL} distinct articles of each label, and one label "
        f"has {group_count}."
    )


def _build_term_matrix(texts: Sequence[EncodedText]) -> tuple[list[str], sparse.csr_matrix]:
    """Return the most frequent terms that occur in two or more `texts`, and their scaled indicators.

    The terms are those of `extract_terms`. They are counted as integers, which is several times as fast.
    """
    token_ids: defaultdict[str, int] = defaultdict(count(1).__next__)
    rows = []
    for text in texts:
        ids = np.fromiter(map(token_ids.__getitem__, text.cleaned_text.lower().split()), np.int64)
        rows.append(np.unique_values(np.append(ids, ids[:-1] << _TOKEN_ID_BITS | ids[1:])))
    keys, columns, row_counts = np.unique(np.concatenate(rows), return_inverse=True, return_counts=True)
    selected = np.sort(np.argsort(-row_counts, kind="stable")[: min(_MAX_TERMS, np.count_nonzero(row_counts > 1))])
    term_counts = np.array(list(map(len, rows)))
    values = np.repeat(term_counts.clip(1) ** -0.5, term_counts)
    matrix = sparse.csr_matrix((values, columns, np.append(0, term_counts.cumsum())), (len(rows), len(keys)))
    tokens = ["", *token_ids]
    id_pairs = (divmod(key, 1 << _TOKEN_ID_BITS) for key in keys[selected].tolist())
    return [f"{tokens[first]} {tokens[second]}".lstrip() for first, second in id_pairs], matrix[:, selected]


def _adjust_calibration(calibration: Calibration, blend: Blend, not_news_probabilities: Floats) -> Calibration:
    """Apply `blend`, and lower the not-news bias until few of the user's rows count as not news."""
    fake, not_news = np.array(calibration.fake) * blend.model_weight, np.array(calibration.not_news, ndmin=2)
    fake[:, -1] += blend.bias
    not_news[:, -1:] -= max(np.quantile(logit(not_news_probabilities.clip(1e-9, 1 - 1e-9)), 1 - _MAX_NOT_NEWS_RATE), 0)
    not_news_rows = not_news.round(5).tolist() if calibration.not_news else ()
    return replace(calibration, fake=fake.round(5).tolist(), not_news=not_news_rows)


def fit_adaptation(model: Model, rows: ExampleArrays, seed: int, base_rate: float | None = None) -> Adaptation:
    """Adapt `model` to `rows`. The scores then assume `base_rate`, or by default the fraction of fakes in `rows`."""
    groups, texts = _assign_fold_groups(rows), model.backend.encode_texts(rows.texts)
    score_logits, fake_logits, not_news_probabilities = np.array(model.compute_outputs(texts)).T
    terms, term_matrix = _build_term_matrix(texts)
    data, fake_fraction = BlendData(term_matrix, fake_logits, rows.fake, groups), float(rows.fake.mean())

    metrics_before: Any = compute_metrics(rows.fake, expit(score_logits), fake_fraction)
    folds = data.split_folds(seed)
    term_weights, term_logits = fit_terms(data, folds)
    scores = cross_validate_blend(data, term_logits, folds)
    auc_gain = (compute_metrics(rows.fake, scores, fake_fraction)["roc_auc"] or 0) - metrics_before["roc_auc"]
    if not (learn_terms := auc_gain >= _MIN_AUC_GAIN):
        logger.warning("The labels bring no gain in ROC-AUC, so the model is only recalibrated to them.")
        term_logits = np.zeros_like(term_logits)
        scores = cross_validate_blend(data, term_logits, folds)
    if (minority_count := min(rows.fake.sum(), (~rows.fake).sum())) < _MIN_RELIABLE_ROWS:
        logger.warning(
            "One label has %d articles, too few to trust these figures. Aim for 150 of each.", minority_count
        )

    base_rate = base_rate or round(fake_fraction, 4)
    prior_shift = float(logit(base_rate) - logit(fake_fraction))
    blend = fit_blend(fake_logits, term_logits, rows.fake)
    blend = blend._replace(bias=blend.bias + prior_shift)
    weights = {key: blend.model_weight * weight for key, weight in model.adapted_weights.items()}
    for key, weight in zip(map(hash_term, terms), (blend.term_weight * term_weights).tolist(), strict=True):
        weights[key] = weights.get(key, 0) + weight

    base_model = model.directory.base_model or BaseModelConfig(model.calibration, model.config.threshold)
    config = model.directory.raw_config | {
        "adapted": True,
        "base_rate": base_rate,
        "threshold": 0.5,
        "unsure_from": find_unsure_threshold(rows.fake, expit(logit(scores) + prior_shift), base_rate),
        "least_tokens": min(model.config.least_tokens, int(np.median([text.token_count for text in texts]) / 2)),
        "calibration": asdict(_adjust_calibration(model.calibration, blend, not_news_probabilities)),
        "base_model": {"calibration": asdict(base_model.calibration), "threshold": base_model.threshold},
    }
    report = {
        "model": f"{config.get('variant')}, adapted",
        "dataset": ", ".join(dict.fromkeys(example.source for example in rows.examples)),
        "adapted_from": model.label,
        "split": "cross-validation",
        "base_rate": base_rate,
        "learned_words": bool(learn_terms),
        "before": metrics_before,
        "metrics": compute_metrics(rows.fake, scores, fake_fraction),
        "intervals": bootstrap_intervals(rows.fake, scores, fake_fraction, groups),
        "data": {"n_train": len(rows), "n_val": len(rows), "n_test": 0, "n_fake": int(rows.fake.sum())},
    }
    # Sorted by hash, because the alphabetical order of the terms would help to guess them.
    nonzero_weights = {key: rounded for key in sorted(weights) if (rounded := round(weights[key], 5))}
    return Adaptation(config, nonzero_weights, report)


def _select_main_language(
    predictor: Predictor, examples: Sequence[Example], language: str | None
) -> tuple[Model, ExampleArrays]:
    """Return the model that scores most of `examples`, and those examples."""
    results = predictor.assess_many([example.article for example in examples], language=language)
    languages = {index: result.language for index, result in enumerate(results) if isinstance(result, Assessment)}
    if not languages:
        raise DataError(f"None of the articles can be scored. {results[0] if results else ''}")
    ((main_language, _),) = Counter(languages.values()).most_common(1)
    selected = [examples[index] for index, code in languages.items() if code == main_language]
    if skipped_count := len(examples) - len(selected):
        logger.info("Skipped %d articles that are too short or in another language", skipped_count)
    return predictor.models[main_language], ExampleArrays(selected)


def adapt_model(
    examples: Sequence[Example],
    model_name: ModelName,
    output_directory: Path,
    seed: int = 42,
    language: str | None = None,
    base_rate: float | None = None,
) -> dict[str, Any]:
    """Adapt the model for the main language of `examples`, and copy those for other languages unchanged.

    Args:
        examples: The user's labeled articles.
        model_name: The model to start from.
        output_directory: A new or empty directory, or an earlier model, which is replaced atomically.
        seed: The seed of the cross-validation.
        language: The language of `examples`. By default it is detected.
        base_rate: The fraction of fakes that the scores assume. By default, that of `examples`.

    Returns:
        The contents of metrics.json.

    Raises:
        DataError: The labels are too few, or `output_directory` cannot be replaced.
    """
    root, predictor = find_model(model_name), load(model_name)
    was_adapted = any(any(output_directory.glob(parent + ADAPTED_WEIGHTS_FILE)) for parent in ("", "models/*/"))
    check_output_directory(output_directory, was_adapted)
    if output_directory.exists() and output_directory.samefile(root):
        raise DataError(f"{output_directory} is the model to start from. Choose another output directory.")
    model, rows = _select_main_language(predictor, examples, language)
    require_both_labels(rows.fake)
    adaptation = fit_adaptation(model, rows, seed, base_rate)

    with write_atomically(output_directory) as temp_directory:
        copy_model_files(root, temp_directory)
        target = temp_directory if model.path.samefile(root) else temp_directory / "models" / model.path.name
        write_json(target / "config.json", adaptation.config)
        write_json(target / ADAPTED_WEIGHTS_FILE, adaptation.weights, indent=0)
        write_json(target / "metrics.json", adaptation.report)
        check_output_directory(output_directory, was_adapted)  # files may have been added during the fit
    return adaptation.report
