"""Hold encoded claims in memory, and score a query against all of them by BM25 and by cosine similarity."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fakenews.backends.graph import FLOAT, INPUT, GraphBuilder, create_session
from fakenews.factchecks.encoding import HEADER, IN_CLAIM, IN_TITLE, RARITY_UNIT, decode_headers, decode_terms

BLOCK_SIZE = 8192  # encodings per matrix; loading block by block bounds the peak memory

_PRIOR_DOCUMENT_COUNT = 1000  # the weight of a term's rarity in its IDF, which keeps the IDF sane in a small index
_MIN_QUERY_IDF = 1.0  # commoner terms have the longest postings lists and hardly change the ranking
_K1, _B, _MEAN_TERM_COUNT = 1.2, 0.75, 20
_TOP_BLOCK_SIZE = 64


def find_top_rows(scores: NDArray[Any], count: int) -> NDArray[np.intp]:
    """Return the indices of the `count` highest `scores`, highest first."""
    rows = np.arange(len(scores)) if len(scores) <= 4 * count * _TOP_BLOCK_SIZE else None
    if rows is None:  # The best scores are in the blocks with the best maxima, which are much faster to find.
        maxima = np.maximum.reduceat(scores, np.arange(0, len(scores), _TOP_BLOCK_SIZE))
        blocks = np.sort(np.argpartition(maxima, -count)[-count:])
        rows = (blocks[:, None] * _TOP_BLOCK_SIZE + np.arange(_TOP_BLOCK_SIZE)).ravel()
        rows = rows[rows < len(scores)]
    if len(rows) > count:
        rows = np.sort(rows[np.argpartition(-scores[rows], count)[:count]])
    return rows[np.argsort(-scores[rows], kind="stable")]


def _create_similarity_session(vectors: NDArray[np.int8], scales: NDArray[np.float32]) -> Any:
    graph = GraphBuilder(FLOAT)
    matrix, scale = graph.add_constant(vectors.T, "int8"), graph.add_constant(scales)
    return create_session(
        graph.serialize_model(graph.add_node("com.microsoft.DynamicQuantizeMatMul", INPUT, matrix, scale))
    )


class Collection:
    """An immutable set of encoded claims, addressed by row.

    Args:
        blocks: The encodings, in non-empty blocks of about `BLOCK_SIZE`. There is at least one block.
    """

    def __init__(self, blocks: Iterable[Sequence[bytes]]) -> None:
        self._sessions: list[list[Any]] = [[] for _ in range(HEADER["scales"].shape[0])]
        parts = []
        for encodings in blocks:
            headers = decode_headers(encodings)
            for index, sessions in enumerate(self._sessions):
                sessions.append(_create_similarity_session(headers["vectors"][:, index], headers["scales"][:, index]))
            parts.append((headers["language"].copy(), *decode_terms(encodings)))
        self.languages, self._terms, self.term_counts = map(np.concatenate, zip(*parts, strict=True))
        self._term_starts = np.cumsum(self.term_counts) - self.term_counts
        self._length_norms = (_K1 * (1 - _B + _B * self.term_counts / _MEAN_TERM_COUNT)).astype(np.float32)

        # The inverted index. Sorting packed integers is several times faster than an argsort.
        postings = np.empty((len(self._terms), 2), "<u4")
        postings[:, 0] = np.repeat(np.arange(len(self), dtype=np.uint32) << 1, self.term_counts)
        postings[:, 0] |= self._terms["flags"] & (IN_CLAIM | IN_TITLE) == IN_CLAIM | IN_TITLE
        postings[:, 1] = self._terms["hash"]
        postings.view("<u8").ravel().sort()
        hashes, self._postings = postings[:, 1], postings[:, 0].copy()
        starts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1])[: len(hashes)])
        # A final entry with no postings stands for every unknown term.
        self._vocabulary = np.append(hashes[starts].astype(np.int64), 2**32)
        self._posting_starts = np.append(starts, [len(hashes), len(hashes)])

    def __len__(self) -> int:
        return len(self.term_counts)

    def _find_postings(self, terms: NDArray[np.void]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        indices = np.searchsorted(self._vocabulary, terms["hash"].astype(np.int64))
        indices[self._vocabulary[indices] != terms["hash"]] = len(self._vocabulary) - 1
        return self._posting_starts[indices], self._posting_starts[indices + 1]

    def compute_idf(self, terms: NDArray[np.void]) -> NDArray[np.float64]:
        """Return the inverse document frequency of each of `terms`, smoothed toward its rarity."""
        starts, ends = self._find_postings(terms)
        prior_counts = _PRIOR_DOCUMENT_COUNT * np.exp(-RARITY_UNIT * terms["rarity"])
        return np.asarray(np.log((len(self) + _PRIOR_DOCUMENT_COUNT) / (ends - starts + prior_counts)))

    def compute_bm25(self, terms: NDArray[np.void]) -> NDArray[np.float32]:
        """Return each row's BM25 score for the query `terms`. A term in both claim and title counts twice."""
        scores = np.zeros(len(self), np.float32)
        for start, end, idf in zip(*self._find_postings(terms), self.compute_idf(terms).tolist(), strict=True):
            if idf >= _MIN_QUERY_IDF and end > start:
                postings = self._postings[start:end]
                rows, frequencies = (postings >> 1).astype(np.intp), (postings & 1).astype(np.float32) + 1
                scores[rows] += idf * (_K1 + 1) * frequencies / (frequencies + self._length_norms[rows])
        return scores

    def compute_similarities(self, headers: NDArray[np.void]) -> NDArray[np.float32]:
        """Return the cosine similarities of the query `headers`, indexed by encoder, query and row."""
        similarities = np.zeros((len(self._sessions), len(headers), len(self)), np.float32)
        for index, sessions in enumerate(self._sessions):
            vectors = headers["vectors"][:, index].astype(np.float32)
            if vectors.any():
                products = [session.run(None, {INPUT: vectors})[0] for session in sessions]
                np.concatenate(products, axis=1, out=similarities[index])
                similarities[index] *= headers["scales"][:, index, None]
        return similarities

    def get_terms(self, rows: NDArray[np.intp]) -> tuple[NDArray[np.void], NDArray[np.intp]]:
        """Return the terms of `rows`, concatenated, and for each term its position in `rows`."""
        counts = self.term_counts[rows]
        owners = np.repeat(np.arange(len(rows)), counts)
        offsets = self._term_starts[rows] - (np.cumsum(counts) - counts)
        return self._terms[np.arange(len(owners)) + offsets[owners]], owners
