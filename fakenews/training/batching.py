"""Build shuffled training batches in which rows have similar lengths."""

import math
from collections.abc import Sequence, Sized

import numpy as np
from numpy.typing import NDArray

from fakenews.backends.base import bucket_by_length

type Batch = NDArray[np.intp]  # row indices

_BATCHES_PER_POOL = 20  # rows are sorted only within a random pool, so that batches differ between epochs
_PADDED_WIDTHS = np.array([32, 48, 72, 112, 160, 256, 384, 448, 704])
_MAX_TOKENS_PER_BATCH = 16_384
_MIN_BATCH_COUNT = 100  # an epoch of a small data set has smaller batches, not fewer
_MIN_BATCH_SIZE = 4


def sample_batches(rows: Sequence[Sized], batch_size: int, rng: np.random.Generator) -> list[Batch]:
    """Return one epoch of shuffled batches of at most `batch_size` rows. Each index of `rows` occurs once."""
    batches = []
    for pool in np.array_split(rng.permutation(len(rows)), math.ceil(len(rows) / (batch_size * _BATCHES_PER_POOL))):
        balanced_size = math.ceil(len(pool) / math.ceil(len(pool) / batch_size))  # avoids a last batch of one row
        buckets = bucket_by_length({index: rows[index] for index in pool.tolist()}, balanced_size)
        batches += [np.array(list(bucket)) for bucket in buckets]
    return [batches[index] for index in rng.permutation(len(batches))]


def sample_fixed_shape_batches(lengths: NDArray[np.intp], rng: np.random.Generator) -> list[tuple[int, Batch]]:
    """Return one epoch of shuffled `(padded_width, batch)` pairs, for rows of the given `lengths`.

    Each width has one batch size, because some Keras backends compile each shape. An incomplete batch repeats its
    rows. The caller truncates rows that exceed the largest width.
    """
    widths = _PADDED_WIDTHS[np.searchsorted(_PADDED_WIDTHS[:-1], lengths)].tolist()
    max_tokens = max(min(_MAX_TOKENS_PER_BATCH, sum(widths) // _MIN_BATCH_COUNT), _MIN_BATCH_SIZE * max(widths))
    batches = []
    for bucket in bucket_by_length(dict(enumerate(map(range, widths))), len(widths), max_tokens):
        width = max(widths[index] for index in bucket)
        batches.append((width, np.resize(list(bucket), max_tokens // width)))
    return [batches[index] for index in rng.permutation(len(batches))]
