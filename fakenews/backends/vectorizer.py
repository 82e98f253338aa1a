"""Map cleaned tokens to the ids that a network takes, as Keras's TextVectorization does."""

import zlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate, islice, pairwise

import numpy as np
from numpy.typing import NDArray

from fakenews.backends.base import EncodedText
from fakenews.text.normalization import normalize_article
from fakenews.text.tokenization import Cleaner, Tokens

RESERVED_TOKENS = ("", "[UNK]")  # padding, then any out-of-vocabulary token
UNKNOWN_ID = 1
_LOOKUP_BATCH_SIZE = 64
_SEPARATOR_WORD = "zqxj"  # survives cleaning, and occurs in no language
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, so tokens of up to eight bytes never collide
_PREFIX_MASKS = np.array([256**byte_count - 1 for byte_count in range(9)], np.uint64)
_SLOT_BITS = 18


def _join_texts(texts: Sequence[str]) -> tuple[bytes, list[int]]:
    """Return `texts` as one buffer, with a space before each and eight after the last, and those spaces' offsets."""
    parts = [text.encode(errors="replace") for text in texts]
    return b" ".join([b"", *parts, b" " * 8]), list(accumulate((len(part) + 1 for part in parts), initial=0))


def _hash_tokens(
    buffer: bytes, space_offsets: NDArray[np.intp], lengths: NDArray[np.intp], max_length: int
) -> NDArray[np.uint64]:
    """Hash the token after each of `space_offsets`, eight bytes at a time, up to just beyond `max_length` bytes."""
    blocks = np.ndarray(len(buffer) - 8, "<u8", buffer, offset=1, strides=1)
    hashes: NDArray[np.uint64] = (blocks[space_offsets] & _PREFIX_MASKS.take(lengths, mode="clip")) * _HASH_MULTIPLIER
    offset, unfinished = 8, (lengths > 8).nonzero()[0]
    while len(unfinished) and offset <= max_length:
        remaining = lengths[unfinished] - offset
        block = blocks[space_offsets[unfinished] + offset] & _PREFIX_MASKS.take(remaining, mode="clip")
        # Multiplication propagates a difference only to higher bits, so the bytes are swapped and mixed again.
        hashes[unfinished] = ((hashes[unfinished].byteswap() * _HASH_MULTIPLIER) ^ block) * _HASH_MULTIPLIER
        offset, unfinished = offset + 8, unfinished[remaining > 8]
    return hashes


def _get_slots(hashes: NDArray[np.uint64]) -> NDArray[np.int64]:
    return (hashes >> np.uint64(64 - _SLOT_BITS)).view(np.int64)


class VocabularyIndex:
    """A vectorized hash table from token to id: sorted 64-bit hashes, and the first index for each hash prefix.

    It creates no Python string per token, and takes 30 µs per article. A dict takes 145 µs and `tokenizers` 700 µs.
    """

    def __init__(self, vocabulary: Sequence[str]) -> None:
        buffer, space_offsets = _join_texts(vocabulary)
        lengths = np.diff(space_offsets) - 1
        self._max_length = int(lengths.max())
        hashes = _hash_tokens(buffer, np.array(space_offsets[:-1]), lengths, self._max_length)
        order = np.argsort(hashes)
        self._hashes = np.append(hashes[order], ~np.uint64(0))
        self._ids = np.append(order, UNKNOWN_ID).astype(np.int32)
        slot_sizes = np.bincount(_get_slots(hashes), minlength=2**_SLOT_BITS)
        self._slot_starts = (slot_sizes.cumsum() - slot_sizes).astype(np.int32)

    def look_up_ids(self, texts: Sequence[str]) -> list[NDArray[np.int32]]:
        """Return the ids of the space-separated tokens in each of `texts`."""
        buffer, text_offsets = _join_texts(texts)
        is_space = np.frombuffer(buffer, np.uint8) == ord(" ")
        edges = (is_space[:-1] != is_space[1:]).nonzero()[0]
        space_offsets = edges[::2]
        hashes = _hash_tokens(buffer, space_offsets, edges[1::2] - space_offsets, self._max_length)
        indices = self._slot_starts.take(_get_slots(hashes)).astype(np.intp)
        collisions = (self._hashes.take(indices) < hashes).nonzero()[0]
        indices[collisions] = self._hashes.searchsorted(hashes[collisions])
        ids = np.where(self._hashes.take(indices) == hashes, self._ids.take(indices), np.int32(UNKNOWN_ID))
        return [ids[start:end] for start, end in pairwise(space_offsets.searchsorted(text_offsets).tolist())]


def compute_vocabulary_checksum(vocabulary: Sequence[str]) -> int:
    """Return the checksum that is stored with weights to identify the `vocabulary` they were trained with."""
    return zlib.crc32("\0".join(vocabulary).encode(errors="replace"))


def pad_rows(rows: Sequence[NDArray[np.int32]], width: int | None = None) -> NDArray[np.int32]:
    """Stack `rows` of ids, zero-padded to `width` or to the longest row. A longer row raises ValueError."""
    width = width or max(2, *map(len, rows))
    # Padded as bytes, because NumPy would release and reacquire the GIL for each row.
    padded = [row.astype(np.int32, copy=False).tobytes().ljust(4 * width, b"\0") for row in rows]
    return np.frombuffer(bytearray().join(padded), np.int32).reshape(len(rows), width)


class Vectorizer:
    """Cleans texts and looks up their first `max_tokens` tokens. `drop_unknown` skips out-of-vocabulary tokens."""

    def __init__(self, cleaner: Cleaner, vocabulary: Sequence[str], max_tokens: int, drop_unknown: bool) -> None:
        self.vocabulary = vocabulary
        self._cleaner = cleaner
        self._max_tokens = max_tokens
        self._drop_unknown = drop_unknown

    @cached_property
    def _index(self) -> VocabularyIndex:
        return VocabularyIndex(self.vocabulary)

    def clean_text(self, text: str) -> str:
        """Return the tokens of `text` that are read, joined by spaces."""
        if self._drop_unknown:
            return " ".join(self.vocabulary[token_id] for token_id in self.encode_ids([text])[0])
        return " ".join(self._cleaner.tokenize(text, self._max_tokens).words)

    def get_character_limit(self, text: str) -> int:
        """Return an upper bound on the number of characters of `text` that are read."""
        return self._cleaner.get_character_limit(text, self._max_tokens)

    def encode_texts(self, texts: Iterable[str]) -> list[EncodedText]:
        """Return each of `texts` with its token ids as the features."""
        encoded_texts: list[EncodedText] = []
        tokenized = (self._cleaner.tokenize(text, self._max_tokens) for text in texts)
        while batch := list(islice(tokenized, _LOOKUP_BATCH_SIZE)):
            ids = self._index.look_up_ids([tokens.text for tokens in batch])
            encoded_texts += map(self._build_encoded_text, batch, ids)
        return encoded_texts

    def encode_passages(self, passages: Sequence[str]) -> list[EncodedText]:
        """Return each of `passages` with its token ids. They are normalized and cleaned together, as lines of one text.

        They are cleaned separately if that changes the number of separators, as stemming or a length limit may.
        """
        joined = normalize_article(f"\n{_SEPARATOR_WORD}\n".join(passages))
        tokens = self._cleaner.tokenize(joined, 2 * self._max_tokens)
        parts = tokens.text.split(_SEPARATOR_WORD)
        if len(parts) != len(passages) or self._drop_unknown:
            return self.encode_texts(map(normalize_article, passages))
        return [
            EncodedText(ids, len(ids), False, part)
            for part, ids in zip(parts, self._index.look_up_ids(parts), strict=True)
        ]

    def encode_ids(self, texts: Iterable[str]) -> list[NDArray[np.int32]]:
        """Return the token ids of each of `texts`."""
        return [encoded_text.features for encoded_text in self.encode_texts(texts)]

    def _build_encoded_text(self, tokens: Tokens, all_ids: NDArray[np.int32]) -> EncodedText:
        ids = all_ids[: tokens.limit]
        is_known = ids != UNKNOWN_ID
        known_count, word_count = int(np.count_nonzero(is_known)) - tokens.marker_count, len(ids) - tokens.marker_count
        known_fraction = max(known_count, 0) / max(word_count, 1)
        ids = ids[is_known] if self._drop_unknown else ids
        return EncodedText(ids, len(ids), tokens.is_truncated(len(all_ids)), tokens.text, known_fraction)
