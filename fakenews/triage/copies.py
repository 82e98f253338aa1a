"""Find the earlier copy of a text, through a MinHash index in SQLite that grows one text at a time.

Review queues store the hashes, so they must be the same in every release. A MinHash library does not promise that.
"""

import hashlib
import json
import operator
import sqlite3
import struct
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import chain, groupby, pairwise

from fakenews.text.normalization import fold_text, normalize_article, split_words
from fakenews.triage.articles import ArticleText

PAGE_CACHE_KILOBYTES = 64_000  # inserts touch random pages of the hash indexes
COPY_INDEX_SCHEMA = """
CREATE TABLE fingerprints (item_id INTEGER PRIMARY KEY, digest BLOB NOT NULL, signature BLOB NOT NULL);
CREATE INDEX fingerprints_by_digest ON fingerprints (digest);
CREATE TABLE bands (key INTEGER, item_id INTEGER, PRIMARY KEY (key, item_id)) WITHOUT ROWID;
"""
# Only the first and the last text of each bucket are candidates: all of them would be quadratic in a story's copies.
_CANDIDATES_QUERY = """
WITH keys AS (SELECT value FROM json_each(?))
SELECT item_id, digest, signature FROM fingerprints WHERE item_id IN (
    SELECT (SELECT min(item_id) FROM bands WHERE key = value) FROM keys
    UNION ALL SELECT (SELECT max(item_id) FROM bands WHERE key = value) FROM keys
)
"""

_HASH_COUNT = 32  # two consecutive hashes make one band key
_MULTIPLIER_BYTES = hashlib.shake_128(b"minhash").digest(8 * (_HASH_COUNT + 3))
_MIN_EQUAL_HASHES = 5
_MAX_CANDIDATES = 8
_MAX_HASHED_WORDS = 300
_MAX_COMPARED_WORDS = 5000
_MIN_JACCARD_SIMILARITY = 0.5  # of word bigrams
_MAX_CLAIM_WORDS = 30
_MIN_BOILERPLATE_BIGRAMS = 25
_MIN_UNIQUE_FRACTION = 1 / 3  # as in two texts of equal length at _MIN_JACCARD_SIMILARITY
_MIN_UNIQUE_OPENING_BIGRAMS = 11
_MIN_UNIQUE_BIGRAMS = 8
_MIN_KEYWORD_LENGTH = 4

type _Bigram = tuple[bytes, bytes]


def _split_normalized(text: str) -> list[bytes]:
    return split_words(fold_text(normalize_article(text)))


@dataclass(frozen=True)
class Fingerprint:
    """The forms of `text` that are compared, each computed on first use."""

    text: ArticleText

    @cached_property
    def words(self) -> list[bytes]:
        """The words, without markup, case, accents or punctuation."""
        return _split_normalized(self.text.join())

    @cached_property
    def digest(self) -> bytes:
        """A hash that is equal for texts with the same `words`."""
        return hashlib.blake2b(b" ".join(self.words), digest_size=16).digest()

    @cached_property
    def signature(self) -> bytes:
        """The MinHash of the first word trigrams, as little-endian 32-bit integers."""
        import numpy as np  # a run that finds nothing new does not need it

        multipliers = np.frombuffer(_MULTIPLIER_BYTES, "<u8") | np.uint64(1)
        hashes = np.fromiter(map(zlib.crc32, [b"", b"", *self.words[:_MAX_HASHED_WORDS], b"", b""]), np.uint64)
        trigrams = hashes[:-2] * multipliers[0] + hashes[1:-1] * multipliers[1] + hashes[2:] * multipliers[2]
        minimums = np.outer(multipliers[3:], trigrams ^ (trigrams >> np.uint64(32))).min(axis=1)
        return np.asarray(minimums >> np.uint64(16)).astype("<u4").tobytes()

    @cached_property
    def band_keys(self) -> str:
        """The locality-sensitive hashes of `signature`, as a JSON array."""
        return json.dumps(struct.unpack(f"<{_HASH_COUNT // 2}q", self.signature))

    @cached_property
    def bigrams(self) -> frozenset[_Bigram]:
        """The pairs of consecutive words."""
        return frozenset(pairwise(self.words[:_MAX_COMPARED_WORDS]))

    @cached_property
    def headline_keywords(self) -> frozenset[bytes]:
        """The longer words of the headline."""
        return frozenset(word for word in _split_normalized(self.text.headline) if len(word) >= _MIN_KEYWORD_LENGTH)

    @cached_property
    def body_bigrams(self) -> list[_Bigram]:
        """The pairs of consecutive words after the headline, in order."""
        return list(pairwise(self.words[len(_split_normalized(self.text.headline)) : _MAX_COMPARED_WORDS]))


def _has_own_story(article: Fingerprint, other: Fingerprint) -> bool:
    """Return whether the long passages that `article` shares with `other` are boilerplate around a different story.

    The story is where the headline's words are. If the headline does not tell, it precedes the first such passage.
    """
    segments: list[list[_Bigram]] = [[]]  # what lies between the shared passages
    shared_words: set[bytes] = set()
    for is_shared, group in groupby(article.body_bigrams, other.bigrams.__contains__):
        if len(run := list(group)) >= _MIN_BOILERPLATE_BIGRAMS and is_shared:
            shared_words.update(chain.from_iterable(run))
            segments.append([])
        else:
            segments[-1] += run

    def is_different(bigrams: list[_Bigram], min_count: int) -> bool:
        unique_count = sum(bigram not in other.bigrams for bigram in bigrams)
        return unique_count >= max(min_count, len(bigrams) * _MIN_UNIQUE_FRACTION)

    remainder = list(chain.from_iterable(segments))
    if not shared_words or not is_different(remainder, _MIN_UNIQUE_BIGRAMS):
        return False
    for words, is_own in ((set(chain.from_iterable(remainder)) - shared_words, True), (shared_words, False)):
        if len(article.headline_keywords & words) >= max(2, len(article.headline_keywords) / 2):
            return is_own
    return is_different(segments[0], _MIN_UNIQUE_OPENING_BIGRAMS)


def _differ_only_by_affixes(first: Sequence[bytes], second: Sequence[bytes]) -> bool:
    """Return whether two word lists are one run of words, with additions before or after it but no replacement."""
    first_start, second_start, length = SequenceMatcher(None, first, second, autojunk=False).find_longest_match()
    return 0 in (first_start, second_start) and length in (len(first) - first_start, len(second) - second_start)


def is_copy(first: Fingerprint, second: Fingerprint) -> bool:
    """Return whether `first` and `second` are copies or near-copies of one text."""
    shared_count = len(first.bigrams & second.bigrams)
    if not shared_count or shared_count < _MIN_JACCARD_SIMILARITY * len(first.bigrams | second.bigrams):
        return False
    if min(len(first.words), len(second.words)) <= _MAX_CLAIM_WORDS:  # one replaced word can make another claim
        return _differ_only_by_affixes(first.words, second.words)
    return not (_has_own_story(first, second) and _has_own_story(second, first))


def find_item_by_digest(connection: sqlite3.Connection, digest: bytes | None) -> int | None:
    """Return the id of the latest item in the copy index of `connection` whose text has `digest`, or None."""
    row = connection.execute("SELECT item_id FROM fingerprints WHERE digest = ? ORDER BY 1 DESC", [digest]).fetchone()
    return row[0] if row else None


class CopyIndex:
    """An index of texts by item id.

    Args:
        connection: A database that has the tables of `COPY_INDEX_SCHEMA`. The caller manages transactions.
        load_text: Returns the text of an item that was added.
    """

    def __init__(self, connection: sqlite3.Connection, load_text: Callable[[int], ArticleText]) -> None:
        self._connection = connection
        # The digest is part of the cache key, since an item's text can be replaced.
        self._load_fingerprint = lru_cache(64)(lambda item_id, _digest: Fingerprint(load_text(item_id)))

    def add_text(self, item_id: int, fingerprint: Fingerprint) -> None:
        """Index `fingerprint` under `item_id`."""
        row = item_id, fingerprint.digest, fingerprint.signature
        self._connection.execute("INSERT OR REPLACE INTO fingerprints VALUES (?, ?, ?)", row)
        query = "INSERT OR IGNORE INTO bands SELECT value, ? FROM json_each(?)"
        self._connection.execute(query, (item_id, fingerprint.band_keys))

    def find_copy(self, fingerprint: Fingerprint) -> int | None:
        """Return the id of a copy or near-copy of `fingerprint` in the index, or None."""
        if (exact_id := find_item_by_digest(self._connection, fingerprint.digest)) is not None:
            return exact_id
        hashes = memoryview(fingerprint.signature).cast("I")
        candidates = [
            (sum(map(operator.eq, memoryview(signature).cast("I"), hashes)), int(item_id), digest)
            for item_id, digest, signature in self._connection.execute(_CANDIDATES_QUERY, [fingerprint.band_keys])
        ]
        for equal_count, item_id, digest in sorted(candidates, reverse=True)[:_MAX_CANDIDATES]:
            if equal_count >= _MIN_EQUAL_HASHES and is_copy(fingerprint, self._load_fingerprint(item_id, digest)):
                return item_id
        return None
