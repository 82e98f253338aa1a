"""Reproduce the reference systems: `python -m benchmarks.references`.

Models are kept under build/references and reused; delete that directory to train them again.
"""

import json
import logging
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.corpus import get_corpus_path, load_examples
from benchmarks.tables import ROOT, format_table, publish_table
from fakenews.datasets.loader import load_dataset
from fakenews.datasets.types import Dataset
from fakenews.evaluation.evaluator import evaluate_model
from fakenews.tables.types import ReadOptions
from fakenews.training.job import TrainingArguments
from fakenews.training.trainer import train_model

_MODELS_DIRECTORY = ROOT / "build/references"
# The published system tunes all of BERTimbau, which is the recipe's default. These settings fit a two-core machine.
_TRANSFORMER_ARGUMENTS = TrainingArguments(encoder="google-bert/bert-base-multilingual-cased", tuned_layers=3, epochs=1)
_CORPUS_LABELS = {
    "classic/isot": "ISOT sample",
    "classic/ifnd": "IFND",
    "pt/fakebr": "Fake.br, truncated to equal lengths",
    "pt/fakebr-half": "Half of Fake.br, truncated to equal lengths",
    "pt/fakebr-full": "Fake.br, full texts",
    "pt/fakeonline": "FakeOnline",
    "en/test": "English test set",
}


class Experiment(NamedTuple):
    """A recipe, its published accuracy, its training corpus, and a corpus from other sources."""

    recipe: str
    published: str
    corpus: str
    transfer_corpus: str = "en/test"


_EXPERIMENTS = [
    Experiment("bilstm", "0.9850, ISOT", "classic/isot"),
    Experiment("lstm", "0.9747, ISOT", "classic/isot"),
    Experiment("simple_rnn", "0.9667, ISOT", "classic/isot"),
    Experiment("gru", "0.9580, ISOT", "classic/isot"),
    Experiment("stacked_bilstm", "0.9598, WELFake", "classic/isot"),
    Experiment("title_lstm", "0.9118, Kaggle 2018", "classic/isot"),
    Experiment("title_lstm", "0.9187, IFND", "classic/ifnd"),
    Experiment("naive_bayes", "0.8969, Kaggle 2018", "classic/isot"),
    Experiment("naive_bayes", "0.9322, IFND", "classic/ifnd"),
    Experiment("stylometry_raw", "0.9910, ISOT", "classic/isot"),
    Experiment("stylometry_clean", "0.7921, ISOT", "classic/isot"),
    Experiment("lstm", "about 0.97, three Brazilian corpora", "pt/fakebr-full", "pt/fakeonline"),
    Experiment("transformer", "not reported", "pt/fakebr-half", "pt/fakeonline"),
    Experiment("robust", "not applicable", "pt/fakebr", "pt/fakeonline"),
    Experiment("robust", "not applicable", "pt/fakeonline", "pt/fakebr"),
]


def _load_corpus(name: str) -> Dataset:
    if name == "en":
        return load_dataset([get_corpus_path("en/train").parent], ReadOptions())
    corpus, _, variant = name.partition("-")
    rows = load_examples(corpus, normalized=variant != "full")
    excluded_pairs = set(
        list(dict.fromkeys(row.pair for row in rows if row.split != "test"))[::2] if variant == "half" else ()
    )
    return Dataset([row for row in rows if row.pair not in excluded_pairs])


def ensure_trained_model(recipe: str, corpus: str) -> Path:
    """Return the directory of `recipe` trained on `corpus`, and train it if the directory does not exist."""
    model_directory = _MODELS_DIRECTORY / f"{recipe}-{Path(corpus).name}"
    if not model_directory.exists():
        train_model(
            _load_corpus(corpus),
            [recipe],
            model_directory,
            _TRANSFORMER_ARGUMENTS if recipe == "transformer" else TrainingArguments(),
        )
    return model_directory


def _build_row(experiment: Experiment) -> list[Any]:
    model_directory = ensure_trained_model(experiment.recipe, experiment.corpus)
    record = json.loads((model_directory / "metrics.json").read_bytes())
    transfer_metrics = evaluate_model(
        _load_corpus(experiment.transfer_corpus), model_directory, language=experiment.transfer_corpus[:2]
    )["metrics"]
    return [
        f"`{experiment.recipe}`",
        experiment.published,
        f"{_CORPUS_LABELS[experiment.corpus]} ({record['data']['n_train']:,} / {record['data']['n_test']:,})",
        f"{record['metrics']['accuracy']:.4f}",
        _CORPUS_LABELS[experiment.transfer_corpus],
        f"{transfer_metrics['balanced_accuracy']:.3f}",
        f"{transfer_metrics['roc_auc']:.3f}",
    ]


def main() -> None:
    """Train the missing models, and rewrite the table."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("fakenews").setLevel(logging.INFO)
    header = ["Recipe", "Published accuracy", "Data (train / test rows)", "Accuracy", "Transfer data"]
    publish_table(
        "references",
        format_table(
            [*header, "Transfer balanced accuracy", "Transfer ROC-AUC"],
            [_build_row(experiment) for experiment in _EXPERIMENTS],
        ),
    )


if __name__ == "__main__":
    main()
