"""Find exact and near-duplicate articles with MinHash, in time linear in their number."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fakenews.text.normalization import fold_text, split_words

_HASH_COUNT = 96
_BAND_SIZE = 3  # two articles are compared if all the hashes of one band are equal
_MIN_SIMILARITY = 0.5  # the Jaccard similarity of near-duplicates' word bigrams
_MAX_WORDS = 5_000

type Links = tuple[NDArray[np.intp], NDArray[np.intp]]  # the two row indices of each edge of a graph


def _compute_signature(words: Sequence[bytes]) -> NDArray[np.uint32]:
    """Return the MinHash of the bigrams of `words`."""
    sketch = RMinHash(_HASH_COUNT, seed=0)
    sketch.update(list(map(b" ".join, pairwise([b"", *words, b""]))))
    return np.array(sketch.digest(), np.uint32)


def link_by_key(keys: Sequence[object]) -> Links:
    """Return an edge from each row to the first row with the same key. A key of None links a row to itself."""
    first_rows: dict[object, int] = {}
    targets = [row if key is None else first_rows.setdefault(key, row) for row, key in enumerate(keys)]
    return np.arange(len(keys)), np.array(targets, np.intp)


def find_clusters(row_count: int, *links: Links) -> NDArray[np.intp]:
    """Return the id of the connected component of each of `row_count` rows, under all `links`."""
    rows, targets = (np.concatenate(side) for side in zip(*links, strict=True))
    graph = sparse.coo_matrix((np.ones(len(rows), bool), (rows, targets)), (row_count, row_count))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)


def find_duplicates(articles: Iterable[str]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return two ids for each of `articles`: one shared by those with the same words, and one by near-duplicates."""
    digests, signature_rows = [], []
    for article in articles:
        words = split_words(fold_text(article))
        digests.append(hashlib.blake2b(b" ".join(words), digest_size=16).digest())
        signature_rows.append(_compute_signature(words[:_MAX_WORDS]))
    signatures = np.array(signature_rows, np.uint32).reshape(-1, _HASH_COUNT)
    exact_links = link_by_key(digests)
    links = [exact_links]
    # Each row is compared only with the first of its bucket. The library's index returns every pair, which is quadratic
    # in the copies of a story.
    multipliers = np.array([1, 2**21 + 1, 2**42 + 1], np.uint64)
    for start in range(0, _HASH_COUNT, _BAND_SIZE):
        keys = signatures[:, start : start + _BAND_SIZE].astype(np.uint64) @ multipliers
        _, first_rows, bucket_ids = np.unique(keys, return_index=True, return_inverse=True)
        rows = np.flatnonzero(first_rows[bucket_ids] != np.arange(len(keys)))
        targets = first_rows[bucket_ids[rows]]
        is_similar = (signatures[rows] == signatures[targets]).mean(axis=1) >= _MIN_SIMILARITY
        links.append((rows[is_similar], targets[is_similar]))
    return exact_links[1], find_clusters(len(digests), *links)
