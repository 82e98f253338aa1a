"""Adapt each shipped model to 300 articles of another genre: `python -m benchmarks.adapting`."""

import argparse
from functools import partial

from benchmarks.corpus import load_examples
from benchmarks.quality.measurement import ModelUnderTest, sample_items
from benchmarks.speed.workload import get_temp_path
from benchmarks.tables import format_table, publish_table
from fakenews.training.adaptation import adapt_model

_TRAINING_ROW_COUNT = 300


def measure_adaptation(model_names: list[str], split: str) -> str:
    """Return a table of each model's ROC-AUC before and after adaptation, on gossip and on news in `split`."""
    gossip, news = sample_items(load_examples("classic/perez_celebrity"), 1000), load_examples(f"en/{split}")
    training_examples, held_out = gossip[:_TRAINING_ROW_COUNT], gossip[_TRAINING_ROW_COUNT:]
    rows, output_directory = [], get_temp_path("adapted")
    for name in model_names:
        adapt_model(training_examples, name, output_directory)
        models = ModelUnderTest(name), ModelUnderTest(str(output_directory))
        cells = (
            " → ".join(model.format_metric(examples, "roc_auc") for model in models) for examples in (held_out, news)
        )
        rows.append([f"`{name}`", *cells])
    columns = [f"ROC-AUC on {len(held_out)} held-out articles", f"ROC-AUC on {len(news):,} articles of unseen outlets"]
    return format_table(["Base model", *columns], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["test", "validation"], default="test")
    parser.add_argument("--model", action="append", help="measure only this model, and leave the docs unchanged")
    arguments = parser.parse_args()
    table = measure_adaptation(arguments.model or ["fast", "thorough"], arguments.split)
    (partial(publish_table, "adapting") if arguments.split == "test" and not arguments.model else print)(table)
