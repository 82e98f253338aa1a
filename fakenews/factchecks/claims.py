"""Find short texts that make the same claim, in other words or in another language."""

from collections.abc import Iterable, Sequence

from fakenews.factchecks.collection import BLOCK_SIZE, Collection
from fakenews.factchecks.encoding import ENCODING_VERSION, HEADER, decode_headers, encode_texts
from fakenews.factchecks.passages import MAX_CLAIM_LENGTH, clean_text
from fakenews.factchecks.reranker import Query, Reranker, iter_candidates, load_reranker

__all__ = ["ENCODING_VERSION", "MAX_CLAIM_LENGTH", "encode_claims", "find_same_claims"]

_QUERY_BATCH_SIZE = 32  # one pass over the stored embeddings serves this many texts


def encode_claims(texts: Iterable[str]) -> list[bytes]:
    """Return an encoding of each of `texts`, which can be stored for as long as `ENCODING_VERSION` is unchanged.

    Raises:
        ModelError: The encoders are neither cached nor downloadable.
    """
    return encode_texts([(clean_text(text), "") for text in texts])


def find_same_claims(
    encodings: Sequence[bytes], start: int = 0, reranker: Reranker | None = None
) -> list[list[tuple[int, float]]]:
    """Compare each of `encodings[start:]` with all encodings before it.

    Args:
        encodings: Results of `encode_claims`: the stored ones, then the new ones.
        start: The index of the first new encoding.
        reranker: The model to use instead of the shipped one, whose threshold is chosen for 95% pairwise precision.

    Returns:
        For each new encoding, the (index, probability) of earlier ones that make the same claim, best first.
    """
    if start >= len(encodings):
        return []
    reranker = reranker or load_reranker()
    threshold = reranker.same_claim_threshold
    collection = Collection(encodings[offset : offset + BLOCK_SIZE] for offset in range(0, len(encodings), BLOCK_SIZE))
    results: list[list[tuple[int, float]]] = []
    for index in range(start, len(encodings)):
        if (offset := (index - start) % _QUERY_BATCH_SIZE) == 0:
            similarities = collection.compute_similarities(decode_headers(encodings[index : index + _QUERY_BATCH_SIZE]))
        (candidates,) = iter_candidates(
            collection,
            Query([encodings[index]], [0], 1),
            excluded_rows=slice(index, None),
            similarities=similarities[:, offset : offset + 1],
        )
        pairs = zip(candidates.rows.tolist(), reranker.compute_probabilities(candidates).tolist(), strict=True)
        has_words = len(encodings[index]) > HEADER.itemsize  # two bare links or emoji have equal embeddings
        results.append(
            sorted((pair for pair in pairs if has_words and pair[1] >= threshold), key=lambda pair: -pair[1])
        )
    return results
