"""Encode a claim or a passage as the bytes that matching needs: two embeddings, a language and hashed terms."""

import re
import threading
import zlib
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from fakenews.backends.checkpoints import quantize_rows
from fakenews.backends.sentence_encoders import EMBEDDING_WIDTH, EnglishEncoder, MultilingualEncoder, SentenceEncoder
from fakenews.concurrency import map_in_threads
from fakenews.text.language import detect_language
from fakenews.text.normalization import fold_text

# Increase it when stored encodings stop being comparable with new ones: a new encoder, layout or term rule.
ENCODING_VERSION = 1
# An encoding is one HEADER followed by a TERM for each distinct term. Index 0 of `vectors` and `scales` is the
# multilingual embedding, and index 1 the English one, which is zero for a text in another language.
HEADER = np.dtype([("vectors", "i1", (2, EMBEDDING_WIDTH)), ("scales", "<f4", (2,)), ("language", "S3")])
TERM = np.dtype([("hash", "<u4"), ("rarity", "u1"), ("flags", "u1")])
IN_CLAIM, IN_TITLE, IS_NUMBER, IS_NAME = 1, 2, 4, 8
RARITY_UNIT = 0.05  # of `rarity`, an estimate of the inverse document frequency that needs no index

_EXPECTED_LANGUAGES = ("en", "pt", "es")
_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+")
_NUMBER_FORMATTING = re.compile(r"(?:[.,]?000)+$|[.,]")  # so that "5,000", "5.000", "5k" and "5 mil" share a term
_STEM_LENGTH = 5  # truncation needs no language, and conflates cognates
_COMMON_WORD_LOG_PROBABILITY = -8.0
_MIN_RARITY, _MAX_RARITY = 0.3, 9.0
_load_lock = threading.Lock()


@cache
def _create_encoders() -> tuple[MultilingualEncoder, EnglishEncoder]:
    return MultilingualEncoder(), EnglishEncoder()


def load_encoders() -> tuple[MultilingualEncoder, EnglishEncoder]:
    """Return this process's encoders, or raise `ModelError` if they are neither cached nor downloadable."""
    with _load_lock:
        return _create_encoders()


@lru_cache(maxsize=2**16)
def _analyze_word(word: str) -> tuple[int, int]:
    """Return the term hash and the stored rarity of a lowercase `word`."""
    stem = fold_text(word) or word
    if word[0].isdigit():
        stem = _NUMBER_FORMATTING.sub("", stem)
    else:
        stem = (stem.removesuffix("s") if len(stem) > 3 else stem)[:_STEM_LENGTH]
    log_probability = max(map(load_encoders()[0].compute_log_probability, (word, word.title())))
    rarity = min(max(_COMMON_WORD_LOG_PROBABILITY - log_probability, _MIN_RARITY), _MAX_RARITY)
    return zlib.crc32(stem.encode()), round(rarity / RARITY_UNIT)


def extract_terms(claim: str, title: str = "") -> NDArray[np.void]:
    """Return the distinct terms of a cleaned `claim` and `title`. If one is empty, the other counts as both."""
    terms: dict[int, tuple[int, int, int]] = {}
    fields = [(claim, IN_CLAIM), (title, IN_TITLE)] if claim and title else [(claim or title, IN_CLAIM | IN_TITLE)]
    for text, field_flags in fields:
        for position, word in enumerate(_WORD.findall(text)):
            term_hash, rarity = _analyze_word(word.lower())
            is_name = field_flags & IN_CLAIM and position > 0 and word[0].isupper()
            flags = field_flags | (IS_NUMBER if word[0].isdigit() else IS_NAME if is_name else 0)
            _, first_rarity, previous_flags = terms.get(term_hash, (term_hash, rarity, 0))
            terms[term_hash] = term_hash, first_rarity, previous_flags | flags
    return np.array(list(terms.values()), TERM)


def encode_texts(texts: Sequence[tuple[str, str]]) -> list[bytes]:
    """Return the encoding of each cleaned (claim, title) pair in `texts`, using every core.

    Raises:
        ModelError: The encoders are neither cached nor downloadable.
    """
    encoders: tuple[SentenceEncoder, ...] = load_encoders()
    joined_texts = [f"{title} {claim}".strip() for claim, title in texts]
    languages = [detect_language(text, _EXPECTED_LANGUAGES) or "" for text in joined_texts]
    tasks = [(row, 0) for row in range(len(texts))]
    tasks += [(row, 1) for row, language in enumerate(languages) if language in ("en", "")]
    tasks.sort()
    embeddings = np.zeros((len(texts), len(encoders), EMBEDDING_WIDTH), np.float32)
    results = map_in_threads(lambda task: encoders[task[1]].embed_text(joined_texts[task[0]]), tasks)
    for task, embedding in zip(tasks, results, strict=True):
        embeddings[task] = embedding
    vectors, scales = quantize_rows(embeddings.reshape(-1, EMBEDDING_WIDTH))
    headers = np.zeros(len(texts), HEADER)
    headers["vectors"], headers["scales"] = vectors.reshape(embeddings.shape), scales.reshape(-1, len(encoders))
    headers["language"] = languages
    return [header.tobytes() + extract_terms(*text).tobytes() for header, text in zip(headers, texts, strict=True)]


def decode_headers(encodings: Sequence[bytes]) -> NDArray[np.void]:
    """Return the `HEADER` of each of `encodings`."""
    size = HEADER.itemsize
    return np.frombuffer(b"".join([encoding[:size] for encoding in encodings]), HEADER)


def decode_terms(encodings: Sequence[bytes]) -> tuple[NDArray[np.void], NDArray[np.int64]]:
    """Return the terms of all `encodings`, concatenated, and the number of terms in each."""
    size = HEADER.itemsize
    parts = [encoding[size:] for encoding in encodings]
    return np.frombuffer(b"".join(parts), TERM), np.fromiter(map(len, parts), np.int64, len(parts)) // TERM.itemsize
