"""Evaluate a model on labeled articles, counting the verdicts that its users get."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve
from tqdm import tqdm

from fakenews.datasets.splits import require_both_labels
from fakenews.datasets.types import Dataset, Example, ExampleArrays
from fakenews.datasets.weighting import balance_weights
from fakenews.errors import ArticleError, DataError
from fakenews.evaluation.diagnostics import build_diagnostics, compute_baseline
from fakenews.evaluation.metrics import (
    bootstrap_intervals,
    compute_calibration_bins,
    compute_confusion,
    compute_metrics,
)
from fakenews.evaluation.thresholds import ThresholdConstraints, ThresholdTable
from fakenews.inference.predictor import Predictor, load
from fakenews.inference.registry import ModelName
from fakenews.inference.types import Assessment, ScoringKwargs

_MAX_MISTAKES_PER_LABEL = 10
_MAX_EXCERPT_CHARACTERS = 300
_MIN_SOURCE_ROWS_PER_LABEL = 10
_MAX_CURVE_POINTS = 200


class LabeledPredictions:
    """The results of `predictor`, under the scoring `options`, for those of `examples` that it can score.

    Attributes:
        refused: The number of rows that could not be scored, by error code.
        flagged: Whether each row's verdict is `fake`.
        model: The model that scored the most rows.

    Raises:
        DataError: The scored rows lack a label.
    """

    def __init__(self, predictor: Predictor, examples: Sequence[Example], **options: Unpack[ScoringKwargs]) -> None:
        progress = tqdm(examples, "Scoring", leave=False, disable=None)
        results = predictor.assess_many((example.article for example in progress), **options)
        self.refused = dict(Counter(result.code for result in results if isinstance(result, ArticleError)))
        self.results = [result for result in results if isinstance(result, Assessment)]
        self.rows = ExampleArrays(
            [example for example, result in zip(examples, results, strict=True) if isinstance(result, Assessment)]
        )
        require_both_labels(self.rows.fake, "The data that could be scored", f"Refused: {self.refused}.")
        self.scores = np.array([result.fake for result in self.results])
        self.flagged = np.array([result.verdict == "fake" for result in self.results])
        ((language, _),) = Counter(result.language for result in self.results).most_common(1)
        self.model = predictor.models[language]
        self.base_rate = options.get("base_rate") or self.model.config.base_rate
        self.threshold = options.get("threshold") or self.model.config.threshold

    def compute_metrics(self, subset: Any = slice(None)) -> dict[str, float | None]:
        """Return each metric over the rows that `subset`, a NumPy index, selects. The default is all rows."""
        fake, scores, flagged = self.rows.fake[subset], self.scores[subset], self.flagged[subset]
        return compute_metrics(fake, scores, self.base_rate, flagged=flagged)

    def compute_summary(self) -> dict[str, Any]:
        """Return the metrics, their intervals and the confusion matrix, as JSON data."""
        rows = self.rows
        return {
            "refused": self.refused,
            "threshold": self.threshold,
            "base_rate": self.base_rate,
            "metrics": self.compute_metrics(),
            "intervals": bootstrap_intervals(rows.fake, self.scores, self.base_rate, rows.groups, self.flagged),
            "resampled": "outlets" if rows.has_many_outlets else "articles",
            "confusion_matrix": compute_confusion(rows.fake, self.flagged),
        }


def _summarize_outlets(predictions: LabeledPredictions) -> list[dict[str, Any]]:
    row_indices = defaultdict(list)
    for index, example in enumerate(predictions.rows.examples):
        if example.outlet:
            row_indices[example.outlet, example.fake].append(index)
    table = [
        {
            "outlet": outlet,
            "label": "fake" if fake else "real",
            "articles": len(indices),
            "mistakes": int((predictions.flagged[indices] != fake).sum()),
            "mean_score": round(float(predictions.scores[indices].mean()), 6),
        }
        for (outlet, fake), indices in row_indices.items()
    ]
    return sorted(table, key=lambda row: (row["mistakes"], row["articles"]), reverse=True)


def _compute_auc_by_source(predictions: LabeledPredictions) -> dict[str, float]:
    fake, row_indices = predictions.rows.fake, defaultdict(list)
    for index, example in enumerate(predictions.rows.examples):
        row_indices[example.source].append(index)
    return {
        source: round(float(roc_auc_score(fake[indices], predictions.scores[indices])), 6)
        for source, indices in row_indices.items()
        if np.bincount(fake[indices], minlength=2).min() >= _MIN_SOURCE_ROWS_PER_LABEL
    }


def _find_worst_mistakes(predictions: LabeledPredictions) -> list[dict[str, Any]]:
    rows, scores = predictions.rows, predictions.scores
    mistakes = np.flatnonzero(predictions.flagged != rows.fake)
    mistakes = mistakes[np.argsort(-np.abs(scores - rows.fake)[mistakes], kind="stable")]
    return [
        {
            "label": "fake" if fake else "real",
            "score": round(float(scores[index]), 6),
            "outlet": rows.outlets[index],
            "title": rows.examples[index].title[:_MAX_EXCERPT_CHARACTERS],
            "text": rows.examples[index].text[:_MAX_EXCERPT_CHARACTERS],
        }
        for fake in (False, True)
        for index in mistakes[rows.fake[mistakes] == fake][:_MAX_MISTAKES_PER_LABEL]
    ]


def _compute_curves(predictions: LabeledPredictions) -> dict[str, list[float]]:
    fake, scores = predictions.rows.fake, predictions.scores
    false_positive_rates, recalls, _ = roc_curve(fake, scores)
    indices = np.unique(np.linspace(0, len(recalls) - 1, _MAX_CURVE_POINTS).astype(int))
    weights = balance_weights(np.ones(len(fake)), fake, predictions.base_rate)
    _, mean_scores, fake_rates = compute_calibration_bins(fake, scores, weights)
    curves = {
        "false_alarms": false_positive_rates[indices],
        "caught": recalls[indices],
        "mean_score": mean_scores,
        "share_fake": fake_rates,
    }
    return {name: values.round(4).tolist() for name, values in curves.items()}


def _count_unsure_reasons(predictions: LabeledPredictions) -> dict[str, dict[str, int]]:
    reasons = (result.reason for result in predictions.results)
    counts = Counter(zip(reasons, predictions.rows.fake.tolist(), strict=True))
    return {reason: {"fake": counts[reason, True], "real": counts[reason, False]} for reason, _ in counts if reason}


def evaluate_model(
    dataset: Dataset,
    model: ModelName,
    constraints: ThresholdConstraints | None = None,
    **options: Unpack[ScoringKwargs],
) -> dict[str, Any]:
    """Return the evaluation of `model` on `dataset`, as JSON data.

    Args:
        dataset: The labeled articles. If it has splits, only the test split is scored.
        model: The name or directory of the model.
        constraints: The rate limits for the recommended thresholds.
        options: The scoring options.

    Raises:
        DataError: There are no rows to score, or they lack a label.
    """
    has_splits = any(example.split for example in dataset.examples)
    examples = [example for example in dataset.examples if not has_splits or example.split == "test"]
    if not examples:
        raise DataError("The data has splits, but no test rows. Remove its split column to score every row.")
    require_both_labels(
        ExampleArrays(examples).fake, "The data", "To score one label's articles, use `fakenews score`."
    )
    predictions = LabeledPredictions(load(model), examples, **options)
    rows, metrics_path = predictions.rows, predictions.model.path / "metrics.json"
    training_record = json.loads(metrics_path.read_bytes()) if metrics_path.is_file() else {}
    can_flag = np.array([result.can_flag for result in predictions.results])
    table = ThresholdTable(rows.fake, predictions.scores * can_flag, rows.groups)
    report = {
        "model": training_record.get("model", predictions.model.path.name),
        "model_label": predictions.model.label,
        "sources": dataset.sources,
        "split": "test" if has_splits else "all",
        "data": {"n_test": len(rows), "n_fake_test": table.fake_count},
        "dropped": dict(dataset.dropped),
        **predictions.compute_summary(),
        "verdicts": dict(Counter(result.verdict for result in predictions.results)),
        "unsure": _count_unsure_reasons(predictions),
        "baseline": compute_baseline(table),
        "thresholds": table.list_outcomes(predictions.threshold),
        "recommended": table.recommend_thresholds(constraints or ThresholdConstraints()),
        "roc_auc_by_source": _compute_auc_by_source(predictions),
        "by_outlet": _summarize_outlets(predictions),
        "curves": _compute_curves(predictions),
        "history": training_record.get("history", {}),
        "importances": training_record.get("importances", {}),
        "worst_mistakes": _find_worst_mistakes(predictions),
    }
    scored_examples = list(zip(rows.examples, predictions.scores.tolist(), strict=True))
    return build_diagnostics(report, table, scored_examples) | report
