"""The protocol that every backend implements, and length bucketing for their batches."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from itertools import chain
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Logits = NDArray[np.floating[Any]]  # one row per text
Row = TypeVar("Row", bound=Sized)


class EncodedText(NamedTuple):
    """One text as a backend's input.

    Attributes:
        features: Token ids or other features, in a form that only the backend interprets.
        token_count: The number of tokens that are read.
        truncated: Whether part of the text is not read.
        cleaned_text: The text after cleaning.
        known_fraction: The fraction of its tokens that are in the vocabulary.
    """

    features: Any
    token_count: int
    truncated: bool
    cleaned_text: str
    known_fraction: float = 1.0


class Backend(Protocol):
    """One loaded model. It takes normalized texts, including "", and is thread-safe."""

    def clean_text(self, text: str) -> str:
        """Return the string that the model reads for `text`."""

    def encode_texts(self, texts: Iterable[str]) -> list[EncodedText]:
        """Return the model's input for each of `texts`."""

    def get_character_limit(self, text: str) -> int:
        """Return an upper bound on the number of characters of `text` that the model reads."""

    def compute_logits(self, texts: Sequence[EncodedText]) -> Logits:
        """Return finite logits for one or more `texts`. Each row is independent of the others."""


@runtime_checkable
class SupportsPassages(Protocol):
    """A backend with faster ways to encode a text's passages, and the text without one, than `encode_texts`."""

    def encode_passages(self, passages: Sequence[str]) -> list[EncodedText]:
        """Return the model's input for each of `passages`, which need not be normalized."""

    def remove_span(self, text: EncodedText, passage: EncodedText) -> EncodedText | None:
        """Return `text` without `passage`, or None unless the passage's tokens occur exactly once."""


def bucket_by_length(
    rows: Mapping[int, Row], max_rows: int, max_cells: float = math.inf, max_padding: float = math.inf
) -> list[dict[int, Row]]:
    """Group indexed `rows` by length, shortest first.

    A bucket has at most `max_rows` rows and, unless it has one row, at most `max_cells` cells after padding, of which
    at most `max_padding` are padding.
    """
    buckets: list[dict[int, Row]] = []
    used_cells = 0
    for index, row in sorted(rows.items(), key=lambda item: len(item[1])):
        row_count, width = len(buckets[-1]) if buckets else max_rows, len(row)
        if row_count == max_rows or (row_count + 1) * width > max_cells or row_count * width - used_cells > max_padding:
            buckets.append({})
            used_cells = 0
        buckets[-1][index] = row
        used_cells += width
    return buckets


def run_in_batches(
    run_batch: Callable[[Sequence[Row]], NDArray[Any]],
    rows: Sequence[Row],
    max_rows: int,
    max_cells: float = math.inf,
    max_padding: float = math.inf,
) -> NDArray[Any]:
    """Apply `run_batch` to the buckets of `bucket_by_length`, and return its results in the order of `rows`."""
    buckets = bucket_by_length(dict(enumerate(rows)), max_rows, max_cells, max_padding) if len(rows) > 1 else []
    if len(buckets) <= 1:
        return run_batch(rows)
    results = np.concatenate([run_batch(list(bucket.values())) for bucket in buckets])
    return results[np.argsort(list(chain(*buckets)))]
