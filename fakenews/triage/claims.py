"""Decide which short texts make the same claim.

The fact-check matcher proposes the pairs. It is calibrated on posts of a few sentences. In a one-sentence text it rates
a changed word above a translation, so such pairs get a lower threshold and further checks.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np

from fakenews.factchecks.claims import encode_claims, find_same_claims
from fakenews.factchecks.encoding import IS_NUMBER, decode_headers, extract_terms, load_encoders
from fakenews.factchecks.passages import clean_text
from fakenews.factchecks.reranker import load_reranker
from fakenews.triage.articles import ArticleText

_MAX_CANDIDATES = 3
_MAX_BRIEF_WORDS = 20
_MIN_BRIEF_PROBABILITY = 0.75
_MIN_BRIEF_COSINE = 0.87
_MIN_TEMPLATE_RATIO = 0.5  # of the words that two texts have in the same order
_MIN_SYNONYM_COSINE = 0.8
_WORD = re.compile(r"[^\W\d_]+")
_NEGATION = re.compile(r"\b(?:not|cannot|never|n[aã]o|nunca|jam[aá]s|jamais)\b|n['’]t\b", re.IGNORECASE)


def encode_texts(texts: Iterable[ArticleText]) -> list[bytes]:
    """Return the claim encoding of each of `texts`, or raise `ModelError` if the encoders are unavailable."""
    return encode_claims(text.join().strip() for text in texts)


def _is_negated(text: str, language: bytes) -> bool:
    # In Portuguese, "no" means "in the".
    return bool(_NEGATION.search(text)) or (language != b"pt" and "no" in _WORD.findall(text.lower()))


def _has_replaced_number(first: str, second: str) -> bool:
    first_numbers, second_numbers = (
        set(terms["hash"][terms["flags"] & IS_NUMBER > 0]) for terms in map(extract_terms, (first, second))
    )
    return bool(first_numbers - second_numbers and second_numbers - first_numbers)


def _has_replaced_words(first: str, second: str) -> bool:
    """Return whether two texts are one sentence in which some words are replaced, and not by synonyms."""
    first_words, second_words = (_WORD.findall(text.lower()) for text in (first, second))
    if SequenceMatcher(None, first_words, second_words).ratio() < _MIN_TEMPLATE_RATIO:
        return False
    differences = [
        " ".join(word for word in words if len(word) > 2 and word not in other_words)
        for words, other_words in ((first_words, second_words), (second_words, first_words))
    ]
    if not all(differences):
        return False
    first_embedding, second_embedding = map(load_encoders()[0].embed_text, differences)
    return bool(first_embedding @ second_embedding < _MIN_SYNONYM_COSINE)


def _is_same_brief_claim(texts: Sequence[str], encodings: Sequence[bytes]) -> bool:
    headers = decode_headers(encodings)
    first_vector, second_vector = headers["vectors"][:, 0].astype(np.float32) * headers["scales"][:, :1]
    return bool(
        first_vector @ second_vector >= _MIN_BRIEF_COSINE
        and len(set(map(_is_negated, texts, headers["language"]))) == 1
        and not _has_replaced_number(*texts)
        and not _has_replaced_words(*texts)
    )


def match_claims(encodings: Sequence[bytes], start: int, load_text: Callable[[int], ArticleText]) -> list[int | None]:
    """Return, for each of `encodings[start:]`, the index of the best earlier one with the same claim, or None.

    Args:
        encodings: Results of `encode_texts`: the known ones, then the new ones.
        start: The index of the first new one.
        load_text: Returns the text at an index of `encodings`.
    """
    threshold = load_reranker().same_claim_threshold

    def is_same_claim(pair: tuple[int, int], probability: float) -> bool:
        texts = [clean_text(load_text(index).join()) for index in pair]
        if max(len(text.split()) for text in texts) > _MAX_BRIEF_WORDS:
            return probability >= threshold
        return _is_same_brief_claim(texts, [encodings[index] for index in pair])

    reranker = replace(load_reranker(), same_claim_threshold=_MIN_BRIEF_PROBABILITY)
    return [
        next((other for other, score in matches[:_MAX_CANDIDATES] if is_same_claim((index, other), score)), None)
        for index, matches in enumerate(find_same_claims(encodings, start, reranker), start)
    ]
