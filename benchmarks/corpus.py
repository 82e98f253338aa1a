"""Find and read the corpora, which are not part of the project. docs/training.md gives their layout."""

import os
from functools import cache
from pathlib import Path

from fakenews.datasets.loader import load_dataset
from fakenews.datasets.types import Example
from fakenews.tables.types import ReadOptions

# Fake.br's full texts leak the label through their length.
_LENGTH_NORMALIZED_COLUMNS = ("text_normalized", "text")


def get_corpus_path(name: str) -> Path:
    """Return the path of the corpus `name`, such as "en/test"."""
    if not os.environ.get("FAKENEWS_CORPUS"):
        raise SystemExit("Set FAKENEWS_CORPUS to the directory that contains en/, pt/ and classic/.")
    return Path(os.environ["FAKENEWS_CORPUS"], f"{name}.jsonl.gz")


@cache
def load_examples(name: str, split: str | None = None, normalized: bool = True) -> list[Example]:
    """Return the rows of corpus `name`, or of one `split`. Satire is fake; `normalized` selects equal-length texts."""
    fake_labels = ["satire"] if name == "en/satire" else []
    dataset = load_dataset(
        [get_corpus_path(name)], ReadOptions(text_column=_LENGTH_NORMALIZED_COLUMNS if normalized else ()), fake_labels
    )
    return [example for example in dataset.examples if split in (None, example.split)]
