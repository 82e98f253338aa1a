"""Compare the shipped English models with their components and a linear model: `python -m benchmarks.peers`."""

import argparse
from collections import defaultdict
from functools import partial

import numpy as np
from scipy.special import expit

from benchmarks.corpus import load_examples
from benchmarks.references import ensure_trained_model
from benchmarks.tables import format_table, publish_table
from fakenews.datasets.types import ExampleArrays
from fakenews.evaluation.metrics import Floats, bootstrap_intervals, compute_metrics
from fakenews.inference.model import Model
from fakenews.inference.predictor import load

_COMPONENT_LOGIT_COLUMNS = {
    "The BiLSTM of `fast` alone": 0,
    "The n-gram branch of `fast` alone": 2,
    "The encoder of `thorough` alone": 4,
}


def _compute_logits(model: Model, rows: ExampleArrays) -> Floats:
    return np.array([output.logit for output in model.compute_outputs(model.backend.encode_texts(rows.texts))])


def _compute_model_logits(rows: ExampleArrays, models: dict[str, Model]) -> dict[str, Floats]:
    """Return the logits of `rows` under each of `models`, and under each component of the first."""
    backend = next(iter(models.values())).backend
    component_logits = backend.compute_logits(backend.encode_texts(rows.texts)).astype(float)
    return {name: _compute_logits(model, rows) for name, model in models.items()} | {
        name: component_logits[:, column] for name, column in _COMPONENT_LOGIT_COLUMNS.items()
    }


def _format_cells(rows: ExampleArrays, logits: Floats) -> list[str]:
    metric_arguments = rows.fake, expit(logits), 0.5
    recall = np.mean(logits[rows.fake] > np.quantile(logits[~rows.fake], 0.95))
    low, high = bootstrap_intervals(*metric_arguments, rows.groups)["roc_auc"]
    return [f"{compute_metrics(*metric_arguments)['roc_auc']:.3f} ({low:.3f} to {high:.3f})", f"{recall:.1%}"]


def compare_models(split: str) -> str:
    """Return the comparison table for `split` of the English corpus, and for `en/transfer`."""
    models = {
        "`thorough`": load("thorough").default,
        "`fast`": load().default,
        "`ngram_logistic`": load(ensure_trained_model("ngram_logistic", "en")).default,
    }
    header, cells = ["Model"], defaultdict[str, list[str]](list)
    for corpus in (f"en/{split}", "en/transfer"):
        rows = ExampleArrays(load_examples(corpus))
        header += [f"`{corpus}`: ROC-AUC", "Recall at 5% false positives"]
        for name, logits in _compute_model_logits(rows, models).items():
            cells[name] += _format_cells(rows, logits)
    return format_table(header, [[name, *row] for name, row in cells.items()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["test", "validation"], default="test")
    split = parser.parse_args().split
    (partial(publish_table, "peers") if split == "test" else print)(compare_models(split))
