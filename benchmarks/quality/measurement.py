"""Score texts with the handler's default settings, and define the rows of the quality tables."""

from collections.abc import Callable, Sequence
from itertools import batched
from typing import Any, NamedTuple

import numpy as np

from fakenews.datasets.types import Example
from fakenews.endpoint import MAX_ARTICLES
from fakenews.errors import ArticleError
from fakenews.evaluation.evaluator import LabeledPredictions
from fakenews.evaluation.metrics import Floats
from handler import EndpointHandler


def sample_items[Item](items: Sequence[Item], count: int) -> list[Item]:
    """Return a seeded random sample of at most `count` of `items`."""
    return [items[index] for index in np.random.default_rng(0).permutation(len(items))[:count]]


def get_articles(examples: Sequence[Example]) -> list[str]:
    """Return the title and text of each of `examples` as one string."""
    return [example.article for example in examples]


def filter_by_label(examples: Sequence[Example], *, fake: bool) -> list[Example]:
    """Return the `examples` whose label is `fake`."""
    return [example for example in examples if example.fake == fake]


def filter_by_column(examples: Sequence[Example], column: str, *values: str) -> list[Example]:
    """Return the `examples` whose metadata `column` has one of `values`."""
    return [example for example in examples if example.metadata.get(column) in values]


class ModelUnderTest:
    """The handler of `model`, a model name or directory."""

    def __init__(self, model: str) -> None:
        self.handler = EndpointHandler(model)
        self._outcomes: dict[str, tuple[str | None, ...]] = {}

    def get_responses(self, texts: Sequence[str], **parameters: Any) -> list[dict[str, Any]]:
        """Return the handler's response for each of `texts`, under the request `parameters`."""
        requests = (
            {"inputs": list(batch), "parameters": parameters or None}
            for batch in batched(texts, MAX_ARTICLES, strict=False)
        )
        return [response for request in requests for response in self.handler(request)]

    def compute_scores(self, texts: Sequence[str]) -> Floats:
        """Return the score of each of `texts`, or NaN where it is refused."""
        return np.array([response.get("fake", np.nan) for response in self.get_responses(texts)])

    def compute_rate(self, texts: Sequence[str], outcome: str) -> float:
        """Return the fraction of `texts` whose verdict, reason or error code is `outcome`."""
        new_texts = [text for text in texts if text not in self._outcomes]
        for text, result in zip(new_texts, self.handler.predictor.assess_many(new_texts), strict=True):
            self._outcomes[text] = (
                (result.code,) if isinstance(result, ArticleError) else (result.verdict, result.reason)
            )
        return sum(outcome in self._outcomes[text] for text in texts) / len(texts)

    def format_metric(self, examples: Sequence[Example], metric: str, *, with_interval: bool = False) -> str:
        """Return `metric` over the `examples` that can be scored, optionally with its 95% interval."""
        predictions = LabeledPredictions(self.handler.predictor, examples)
        format_spec = ".1%" if metric in ("recall", "false_alarms") else ".3f"
        value = format(predictions.compute_metrics()[metric], format_spec)
        if not with_interval:
            return value
        low, high = predictions.compute_summary()["intervals"][metric]
        return f"{value} ({low:{format_spec}} to {high:{format_spec}})"


class TableRow(NamedTuple):
    """A row's label, its sample size, and the function that computes its cell for a model."""

    label: str
    text_count: int
    compute_cell: Callable[[ModelUnderTest], str]


def make_rate_row(label: str, examples: Sequence[Example], outcome: str = "fake") -> TableRow:
    """Return a row for the fraction of `examples` with `outcome`."""
    return TableRow(label, len(examples), lambda model: f"{model.compute_rate(get_articles(examples), outcome):.1%}")


def make_flag_rate_rows(group: str, examples: Sequence[Example]) -> list[TableRow]:
    """Return rows for the recall and the false positive rate on `examples`, with labels that start with `group`."""
    return [
        make_rate_row(f"{group}: fake flagged", filter_by_label(examples, fake=True)),
        make_rate_row(f"{group}: real flagged", filter_by_label(examples, fake=False)),
    ]


def make_metric_row(
    label: str, examples: Sequence[Example], metric: str = "roc_auc", *, with_interval: bool = False
) -> TableRow:
    """Return a row for `metric`, a key of `compute_metrics`, on `examples`."""
    return TableRow(
        label, len(examples), lambda model: model.format_metric(examples, metric, with_interval=with_interval)
    )
