"""Search a collection for the claims that a text contains."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fakenews.factchecks.collection import Collection, find_top_rows
from fakenews.factchecks.encoding import encode_texts, extract_terms
from fakenews.factchecks.passages import MAX_CLAIM_LENGTH, Passage, find_day_number
from fakenews.factchecks.reranker import CANDIDATE_COUNT, Query, iter_candidates, load_reranker

MAX_PASSAGES = 48
_LEADING_PASSAGE_COUNT = 16


class Hit(NamedTuple):
    """A collection row, the probability that a text contains its claim, and the passage that matches best."""

    row: int
    score: float
    passage: Passage


def select_passages(collection: Collection, passages: Sequence[Passage]) -> list[Passage]:
    """Return at most `MAX_PASSAGES` of `passages` to embed: the first ones, then those with the best BM25 hit."""
    if len(passages) <= MAX_PASSAGES:
        return list(passages)
    later_passages = list({passage.text: passage for passage in reversed(passages[_LEADING_PASSAGE_COUNT:])}.values())
    scores = np.empty(len(later_passages))
    for index, passage in enumerate(later_passages):
        terms = extract_terms(passage.text)
        # Without the divisor, the longest sentences would always be selected.
        scores[index] = collection.compute_bm25(terms).max() / np.sqrt(collection.compute_idf(terms).sum() + 1)
    best_indices = find_top_rows(scores, MAX_PASSAGES - _LEADING_PASSAGE_COUNT)
    return [*passages[:_LEADING_PASSAGE_COUNT], *(later_passages[index] for index in best_indices)]


def build_query(passages: Sequence[Passage], passage_count: int) -> Query:
    """Encode the selected `passages` of a text that has `passage_count` in all."""
    encodings = encode_texts([(passage.text, "") for passage in passages])
    return Query(encodings, [find_day_number(passage.text) for passage in passages], passage_count)


def _merge_hits(hits: Sequence[Hit]) -> Hit:
    """Return the best score of one row's `hits`, with a sentence rather than the long first passage if one is close."""
    best = max(hits, key=lambda hit: hit.score)
    sentence_hits = [hit for hit in hits if len(hit.passage.text) <= MAX_CLAIM_LENGTH and hit.score >= best.score / 2]
    return best._replace(passage=max(sentence_hits, key=lambda hit: hit.score, default=best).passage)


def search_collection(
    collection: Collection, day_numbers: NDArray[np.int64], passages: Sequence[Passage], top_k: int
) -> list[Hit]:
    """Return the `top_k` best hits for a text's non-empty `passages`, given each row's date in `day_numbers`."""
    selected_passages, reranker = select_passages(collection, passages), load_reranker()
    query = build_query(selected_passages, len(passages))
    all_candidates = iter_candidates(collection, query, day_numbers, candidate_count=max(top_k, CANDIDATE_COUNT))
    hits_by_row: dict[int, list[Hit]] = defaultdict(list)
    for passage, candidates in zip(selected_passages, all_candidates, strict=True):
        probabilities = reranker.compute_probabilities(candidates)
        for row, score in zip(candidates.rows.tolist(), probabilities.tolist(), strict=True):
            hits_by_row[row].append(Hit(row, score, passage))
    return sorted(map(_merge_hits, hits_by_row.values()), key=lambda hit: -hit.score)[:top_k]
