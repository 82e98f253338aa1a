"""Fit one or more recipes, select the best on the validation split, and write its model directory."""

import logging
import pkgutil
import platform
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

import fakenews
from fakenews.audit.leakage import warn_of_leaks
from fakenews.backends.base import Backend
from fakenews.datasets.splits import Splits, make_splits, split_everyday, split_folds
from fakenews.datasets.types import Dataset, Example, ExampleArrays
from fakenews.evaluation.evaluator import LabeledPredictions
from fakenews.evaluation.metrics import DEFAULT_THRESHOLD, compute_metrics, find_unsure_threshold
from fakenews.filesystem import write_atomically, write_json
from fakenews.inference.model import Model
from fakenews.inference.predictor import Predictor
from fakenews.inference.registry import load_backend
from fakenews.storage.calibration import compute_sigmoid
from fakenews.storage.directory import ModelDirectory
from fakenews.storage.migration import FORMAT_VERSION
from fakenews.text.language import STEMMERS, detect_main_language, load_stopwords, parse_language_tag
from fakenews.text.normalization import take_first_words
from fakenews.text.tokenization import CleaningConfig, make_cleaner
from fakenews.training.calibration import CalibrationSamples, build_samples, fit_calibration
from fakenews.training.corpus import build_corpus
from fakenews.training.job import FitResult, TrainingArguments, TrainingJob
from fakenews.training.output import check_output_directory
from fakenews.training.recipes import RECIPES

logger = logging.getLogger(__name__)

_SMALL_DATASET_ROWS = 5_000
_MIN_WORDS_FOR_REAL_VERDICT = 60
_VERSIONED_LIBRARIES = ("numpy", "sklearn", "keras", "tensorflow", "jax", "torch", "transformers")


@dataclass(frozen=True)
class _TrainingData:
    """The inputs that all recipes of a run share. Models are calibrated and compared on `validation_sample`."""

    splits: Splits
    validation_sample: ExampleArrays
    everyday_train: Sequence[Example]
    everyday_validation: Sequence[Example]
    source_names: list[str]
    language: str | None


@dataclass(frozen=True)
class _Candidate:
    """A fitted recipe. `metrics` and `predictions` are for the test split, or for validation if there is none."""

    name: str
    directory: Path
    result: FitResult
    fit_seconds: float
    validation_metrics: dict[str, float | None]
    metrics: dict[str, float | None]
    predictions: LabeledPredictions


def _get_versions() -> dict[str, str]:
    versions = {name: str(sys.modules[name].__version__) for name in _VERSIONED_LIBRARIES if name in sys.modules}
    return {"python": platform.python_version(), "fakenews": fakenews.__version__, **versions}


def _build_config(name: str, job: TrainingJob, cleaning: CleaningConfig, source_names: list[str]) -> dict[str, Any]:
    recipe = RECIPES[name]
    return {
        "format_version": FORMAT_VERSION,
        "variant": name,
        "architecture": recipe.description,
        "kind": recipe.kind,
        "language": job.language,
        "labels": {"0": "real", "1": "fake"},
        "output": "probability of fake",
        "threshold": DEFAULT_THRESHOLD,
        "base_rate": round(float(np.average(job.train.fake, weights=job.train.weights)), 6),
        "unsure_from": DEFAULT_THRESHOLD,
        "least_tokens": 0,
        "min_known_share": 0,
        "drop_unknown": False,
        "max_tokens": recipe.max_tokens,
        "sequence_length": recipe.sequence_length,
        "model": recipe.model,
        "cleaning": asdict(cleaning),
        "calibration": {},
        "dataset_source": source_names,
        "versions": _get_versions(),
    }


def _estimate_min_tokens(model: Model, examples: ExampleArrays) -> int:
    """Return the median token count of 60 words, or of half a text if the texts have fewer than 120."""
    texts = [take_first_words(text, 2 * _MIN_WORDS_FOR_REAL_VERDICT) for text in examples.texts]
    halves = [take_first_words(text, len(text.split()) // 2) for text in texts]
    return int(np.median([encoded.token_count for encoded in model.backend.encode_texts(halves)]))


def _fit_backend(
    name: str, data: _TrainingData, arguments: TrainingArguments, directory: Path
) -> tuple[FitResult, dict[str, Any], Backend]:
    """Fit the recipe `name` into the new `directory`. Return the result, config.json and the uncalibrated backend."""
    recipe, language, splits = RECIPES[name], data.language, data.splits
    stemmer = STEMMERS.get(language or "en") if recipe.cleaning.stemming else None
    cleaning = replace(recipe.cleaning, any_alphabet=language != "en", stemmer=stemmer)
    stopwords = load_stopwords(language)
    cleaner = make_cleaner(cleaning, stopwords, language)
    directory.mkdir()
    job = TrainingJob(splits.train, splits.validation, data.everyday_train, language, cleaner, arguments, directory)
    result: FitResult = pkgutil.resolve_name(f"fakenews.training.{recipe.fit_function}")(recipe, job)
    config = _build_config(name, job, cleaning, data.source_names) | result.config
    write_json(directory / "stopwords.json", stopwords, indent=0)
    write_json(directory / "config.json", config)
    return result, config, load_backend(ModelDirectory(directory), _get_device(result))


def _get_device(result: FitResult) -> str:
    return "cuda" if result.device == "cuda" else "cpu"


def _build_fold_samples(
    name: str, data: _TrainingData, arguments: TrainingArguments, directory: Path
) -> Iterator[CalibrationSamples]:
    """Yield the samples of each fold of the training split, from a model that is fitted on the other folds."""
    folds = split_folds(data.splits.train, arguments.folds, arguments.seed) if arguments.folds else []
    for fold_index, (train, held_out) in enumerate(folds, 1):
        logger.info("Training %s without fold %d of %d", name, fold_index, arguments.folds)
        fold_data = replace(data, splits=replace(data.splits, train=train))
        *_, backend = _fit_backend(name, fold_data, arguments, directory)
        yield build_samples(backend, build_corpus(held_out, []), data.language)
        shutil.rmtree(directory)


def _fit_candidate(name: str, data: _TrainingData, arguments: TrainingArguments, directory: Path) -> _Candidate:
    recipe, validation = RECIPES[name], data.validation_sample
    sample_sets = list(_build_fold_samples(name, data, arguments, directory)) if recipe.is_calibrated else []
    logger.info("Training %s", name)
    start_time = time.perf_counter()
    result, config, backend = _fit_backend(name, data, arguments, directory)
    fit_seconds, device = time.perf_counter() - start_time, _get_device(result)

    # Each of the following stages loads the directory as the previous stage wrote it.
    if recipe.is_calibrated:
        sample_sets.append(build_samples(backend, build_corpus(validation, data.everyday_validation), data.language))
        config |= fit_calibration(sample_sets, arguments.base_rate)
        write_json(directory / "config.json", config)
    model = Model(directory, device, backend)
    # Rows that are too short for a verdict are scored too, so that all recipes are compared on the same rows.
    outputs = model.compute_outputs(backend.encode_texts(validation.texts))
    scores = np.array([compute_sigmoid(output.logit) for output in outputs])
    config["unsure_from"] = find_unsure_threshold(validation.fake, scores, model.config.base_rate)
    config["least_tokens"] = _estimate_min_tokens(model, validation)
    write_json(directory / "config.json", config)

    # Calibration error cannot be measured on the split that the calibration was fitted on.
    omitted_metrics = {"calibration_error": None} if recipe.is_calibrated else {}
    validation_metrics = compute_metrics(validation.fake, scores, model.config.base_rate) | omitted_metrics
    accuracy, roc_auc = validation_metrics["accuracy"], validation_metrics["roc_auc"]
    logger.info("%s on validation: accuracy %.4f, ROC-AUC %.4f", name, accuracy, roc_auc)
    predictor = Predictor([Model(directory, device, backend).load()])
    predictions = LabeledPredictions(
        predictor, (data.splits.test or data.splits.validation).examples, language=arguments.language
    )
    metrics = predictions.compute_metrics() | ({} if data.splits.test else omitted_metrics)
    return _Candidate(name, directory, result, fit_seconds, validation_metrics, metrics, predictions)


def _build_report(candidates: list[_Candidate], best: _Candidate, data: _TrainingData) -> dict[str, Any]:
    splits, summary = data.splits, best.predictions.compute_summary()
    omitted_metrics = {name: None for name, value in best.metrics.items() if value is None}
    example_sources = np.array([example.source for example in best.predictions.rows.examples])
    return {
        "model": best.name,
        "task": "text-classification",
        "dataset": ", ".join(data.source_names),
        "split": "test" if splits.test else "validation",
        "primary_metric": {"name": "roc_auc", "value": best.metrics["roc_auc"]},
        **summary,
        "metrics": best.metrics,
        "intervals": {name: bounds for name, bounds in summary["intervals"].items() if name not in omitted_metrics},
        "by_source": {
            source: best.predictions.compute_metrics(example_sources == source) | omitted_metrics
            for source in data.source_names
            if source in example_sources
        },
        "selection": {"rule": "highest validation ROC-AUC, then accuracy", "val": best.validation_metrics},
        "comparison": {
            candidate.name: {
                "params": candidate.result.parameter_count,
                "epochs": len(candidate.result.history.get("loss", [])),
                "train_time_s": round(candidate.fit_seconds, 1),
                "val_accuracy": candidate.validation_metrics["accuracy"],
                "val_roc_auc": candidate.validation_metrics["roc_auc"],
                **candidate.metrics,
            }
            for candidate in candidates
        },
        "data": {
            "n_train": len(splits.train),
            "n_val": len(splits.validation),
            "n_test": len(splits.test),
            "n_fake_test": int(splits.test.fake.sum()),
            "n_classes": 2,
            "split_method": splits.method,
            "dropped": dict(splits.dropped),
        },
        "params": best.result.parameter_count,
        "history": best.result.history,
        "importances": best.result.importances,
        "train_time_s": round(best.fit_seconds, 1),
        "device": best.result.device,
        "smoke": False,
        "source": "fakenews train",
        "versions": _get_versions(),
        "trained_at": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def _get_selection_key(candidate: _Candidate) -> tuple[float, float]:
    return candidate.validation_metrics["roc_auc"] or 0, candidate.validation_metrics["accuracy"] or 0


def train_model(
    dataset: Dataset,
    recipe_names: Sequence[str],
    output_directory: Path,
    arguments: TrainingArguments,
    everyday: Sequence[Example] = (),
) -> dict[str, Any]:
    """Fit each recipe, and atomically write the one with the highest validation ROC-AUC.

    Args:
        dataset: The labeled articles, with or without predefined splits.
        recipe_names: Keys of `RECIPES`.
        output_directory: A new or empty directory, or an earlier model, which is replaced.
        arguments: The training options.
        everyday: Non-news text and satire, for `robust` and `thorough`.

    Returns:
        The contents of the model's metrics.json.

    Raises:
        DataError: `dataset` cannot be split or yields no vocabulary, or `output_directory` contains other files.
        ModelError: A pretrained encoder cannot be loaded, or the network cannot be served.
        MissingExtraError: A recipe needs an extra that is not installed.
    """
    check_output_directory(output_directory)
    splits = make_splits(dataset, arguments.seed)
    row_counts = len(splits.train), len(splits.validation), len(splits.test)
    logger.info("Split %s: %d rows to train on, %d to validate, %d to test", splits.method, *row_counts)
    for reason, count in (splits.dropped - dataset.dropped).items():
        logger.info("Dropped %d: %s", count, reason)
    if len(splits.train) < _SMALL_DATASET_ROWS:
        logger.warning(
            "A model trained on %d articles generalizes poorly. `fakenews adapt` fits a shipped model to your labels "
            "instead, and keeps what that model has learned.",
            len(splits.train),
        )
    warn_of_leaks(splits.train.examples)
    arguments = replace(arguments, language=parse_language_tag(arguments.language or "") or None)
    language = arguments.language or detect_main_language(splits.train.articles)
    source_names = list(dict.fromkeys(example.source for example in (*dataset.examples, *dataset.added, *everyday)))
    everyday_train, everyday_validation, _ = split_everyday(everyday, arguments.seed)
    row_count = min(RECIPES[name].max_validation_rows for name in recipe_names)
    validation_sample = splits.validation.take_sample(row_count, arguments.seed)
    everyday_sample = ExampleArrays(everyday_validation).take_sample(row_count // 4, arguments.seed).examples
    data = _TrainingData(splits, validation_sample, everyday_train, everyday_sample, source_names, language)
    with write_atomically(output_directory) as temp_path:
        candidates = [
            _fit_candidate(name, data, arguments, temp_path.with_name(name)) for name in dict.fromkeys(recipe_names)
        ]
        best = max(candidates, key=_get_selection_key)
        report = _build_report(candidates, best, data)
        write_json(best.directory / "metrics.json", report)
        check_output_directory(output_directory)  # files may have been added during training
        best.directory.rename(temp_path)
    return report
