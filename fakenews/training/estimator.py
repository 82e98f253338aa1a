"""A scikit-learn estimator for `fakenews adapt`."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fakenews.datasets.labels import parse_label_word
from fakenews.datasets.types import Example
from fakenews.errors import ArticleError, InputError
from fakenews.inference.inputs import parse_article
from fakenews.inference.predictor import load
from fakenews.inference.registry import ModelName
from fakenews.text.articles import iter_articles
from fakenews.training.adaptation import adapt_model


def _find_fake_class_index(classes: NDArray[Any]) -> int:
    meanings = [
        parse_label_word(label) if isinstance(label, str) else {0: False, 1: True}.get(label)
        for label in classes.tolist()
    ]
    if sorted(meanings, key=str) != [False, True]:
        raise InputError(
            f'Expected two labels, "fake" and "real" or 1 for fake and 0 for real, received {classes[:5]}.'
        )
    return meanings.index(True)


class FakeNewsClassifier(ClassifierMixin, BaseEstimator):
    """Adapts a model to labels. `X` holds strings or mappings with a title and a body, or is a DataFrame of those.

    Args:
        model: "fast", "thorough" or a model directory, to start from.
        language: Skips language detection.
        base_rate: The fraction of fakes that scores assume. By default, that of the labels.
        random_state: Seeds the cross-validation.

    Attributes:
        predictor_: The adapted model.
        report_: The metrics before and after, as in metrics.json.
    """

    def __init__(
        self,
        model: ModelName = "fast",
        language: str | None = None,
        base_rate: float | None = None,
        random_state: int = 42,
    ) -> None:
        self.model, self.language, self.base_rate, self.random_state = model, language, base_rate, random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Adapt the model to the articles `X` and their labels `y`, and return self."""
        labels, texts = np.asarray(y), [parse_article(article).text for article in iter_articles(X)]
        if labels.shape != (len(texts),):
            raise InputError(
                f"Expected one label for each of {len(texts):,} articles, received the shape {labels.shape}."
            )
        self.classes_ = np.unique(labels)
        fake = (labels == self.classes_[_find_fake_class_index(self.classes_)]).tolist()
        temp_directory = tempfile.TemporaryDirectory()
        examples, path = (
            [Example("", *row) for row in zip(texts, fake, strict=True)],
            Path(temp_directory.name, "model"),
        )
        self.report_ = adapt_model(examples, self.model, path, self.random_state, self.language, self.base_rate)
        self.predictor_ = load(path)
        weakref.finalize(self.predictor_.default, temp_directory.cleanup)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return one column per class for `X`. Text that is too short or in another language gets the base rate."""
        check_is_fitted(self)
        results = self.predictor_.assess_many(X, language=self.language)
        for result in results:
            if isinstance(result, ArticleError) and result.code in ("invalid_input", "too_long"):
                raise result
        fake = np.array([getattr(result, "fake", self.report_["base_rate"]) for result in results])
        return np.column_stack([1 - fake, fake] if _find_fake_class_index(self.classes_) else [fake, 1 - fake])

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the more probable label for each article in `X`."""
        class_indices = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[class_indices])

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the adapted model to the new directory `folder`, which `fakenews.load` and `--model` open."""
        check_is_fitted(self)
        shutil.copytree(self.predictor_.default.path, folder)
