"""The inputs and results of a recipe's fit function."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import log_loss

from fakenews.datasets.types import Example, ExampleArrays
from fakenews.text.tokenization import Cleaner

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingArguments:
    """The options of `fakenews train` that have the same names. docs/training.md describes them."""

    seed: int = 42
    epochs: int | None = None
    language: str | None = None
    encoder: str | None = None
    tuned_layers: int | None = None
    teacher: str | None = None
    teacher_cache: Path | None = None
    word_vectors: str | None = None
    base_rate: float | None = None
    folds: int | None = None


@dataclass(frozen=True)
class TrainingJob:
    """The data for one fit, which excludes the test split, and the `directory` that receives the model's files."""

    train: ExampleArrays
    validation: ExampleArrays
    everyday: Sequence[Example]  # the training split of the non-news and satire examples
    language: str | None
    cleaner: Cleaner
    arguments: TrainingArguments
    directory: Path


@dataclass(frozen=True)
class FitResult:
    """The metadata of a fitted model.

    Attributes:
        parameter_count: The number of weights, or of tree nodes.
        config: Entries for config.json, which override the defaults.
        history: Each metric's value per epoch.
        importances: The most important features, with their weights.
        device: The device that trained the model.
    """

    parameter_count: int
    config: dict[str, Any] = field(default_factory=dict)
    history: dict[str, list[float]] = field(default_factory=dict)
    importances: dict[str, float] = field(default_factory=dict)
    device: str = "cpu"


class History(dict[str, list[float]]):
    """Each metric's value per epoch."""

    def record_epoch(self, loss: float, validation: ExampleArrays, scores: NDArray[np.floating[Any]]) -> int:
        """Append `loss` and the metrics of `scores`. Return the number of epochs since the lowest validation loss."""
        metrics = {
            "loss": loss,
            "val_loss": log_loss(validation.fake, scores, sample_weight=validation.weights),
            "val_accuracy": np.mean((scores >= 0.5) == validation.fake),
        }
        for name, value in metrics.items():
            self.setdefault(name, []).append(round(float(value), 6))
        epoch_count = len(self["loss"])
        logger.info("Epoch %d: %s", epoch_count, ", ".join(f"{name} {value:.4f}" for name, value in metrics.items()))
        return epoch_count - 1 - int(np.argmin(self["val_loss"]))
