"""Find phrases that are frequent under one label and rare under the other, such as a footer."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from fakenews.text.normalization import split_words

MIN_FREQUENCY_RATIO = 10  # between the labels, for an n-gram or symbol to be a marker
MIN_MARKER_FRACTION, MIN_MARKER_COUNT = 0.08, 3  # of the articles of the marker's label
_MAX_PHRASES_PER_LABEL = 12
_MIN_AGREEMENT = 0.8  # the fraction of a marker's articles that must share the next word for the phrase to extend
_MAX_GAP_WORDS = 8  # a footer may contain a name or a date that varies
_MAX_DISPLAYED_WORDS = 40
_GAP = "…"

type _Cursor = tuple[list[str], int]  # an article's words, and the index of the next word to compare


def delimit_words(text: str) -> str:
    """Return the lowercase words of `text`, with one space on each side of every word."""
    words = b" ".join(split_words(text, "()[]")).decode().split()  # `str.split` also splits at non-ASCII spaces
    return f" {' '.join(words)} "


@dataclass(frozen=True)
class Phrase:
    """Word sequences (`parts`) that occur together, and the marker n-grams that they contain."""

    parts: tuple[str, ...]
    markers: frozenset[str]

    def __str__(self) -> str:
        words, half = f" {_GAP} ".join(self.parts).split(), _MAX_DISPLAYED_WORDS // 2
        return " ".join(words if len(words) <= _MAX_DISPLAYED_WORDS else [*words[:half], _GAP, *words[-half:]])

    def occurs_in(self, delimited_text: str) -> bool:
        """Return whether `delimited_text`, a result of `delimit_words`, contains every part."""
        return all(f" {part} " in delimited_text for part in self.parts)


def _extract_ngrams(words: Sequence[str]) -> set[str]:
    bigrams, trigrams = pairwise(words), zip(words, words[1:], words[2:], strict=False)
    return {*words, *map(" ".join, bigrams), *map(" ".join, trigrams)}


def _find_shared_words(cursors: list[_Cursor], step: int, markers: Container[str]) -> list[str]:
    """Return the words that most `cursors` share in direction `step` (1 or -1), with `_GAP` for a varying span."""

    def index_bigrams_after_gap(words: list[str], index: int) -> dict[str, int]:
        starts = [start for start in range(index + _MAX_GAP_WORDS * step, index, -step) if 0 < start < len(words) - 1]
        return {" ".join(words[start : start + 2 * step or None : step][::step]): start for start in starts}

    shared_words: list[str] = []
    min_count = max(_MIN_AGREEMENT * len(cursors), MIN_MARKER_COUNT)
    while cursors := [(words, index) for words, index in cursors if 0 <= index < len(words)]:
        ((word, count),) = Counter(words[index] for words, index in cursors).most_common(1)
        if count >= min_count:
            shared_words.append(word)
            cursors = [(words, index + step) for words, index in cursors if words[index] == word]
            continue
        lookaheads = [(words, index_bigrams_after_gap(words, index)) for words, index in cursors]
        counts = Counter(bigram for _, starts in lookaheads for bigram in starts if bigram in markers)
        mean_offsets = {
            bigram: step * sum(starts.get(bigram, 0) for _, starts in lookaheads) / count
            for bigram, count in counts.items()
            if count >= min_count
        }
        if not mean_offsets:
            break
        nearest = min(mean_offsets, key=mean_offsets.__getitem__)
        shared_words.append(_GAP)
        cursors = [(words, starts[nearest]) for words, starts in lookaheads if nearest in starts]
    return shared_words[::step]


def _extend_marker(marker: str, texts: Sequence[str], markers: set[str]) -> Phrase:
    """Return the longest phrase around `marker` that most of `texts` share."""
    partitions = [text.partition(f" {marker} ") for text in texts]
    prefixes, suffixes = ([partition[side].split() for partition in partitions] for side in (0, 2))
    words = [
        *_find_shared_words([(words, len(words) - 1) for words in prefixes], -1, markers),
        *marker.split(),
        *_find_shared_words([(words, 0) for words in suffixes], 1, markers),
    ]
    return Phrase(tuple(" ".join(words).split(f" {_GAP} ")), frozenset(_extract_ngrams(words) & markers))


def _merge_markers(texts: list[str], counts: dict[str, int]) -> Iterator[Phrase]:
    markers, merged_markers, masked_texts = set(counts), set[str](), texts
    for marker in sorted(counts, key=lambda marker: (-counts[marker], -marker.count(" "), marker)):
        if marker in merged_markers:
            continue
        matching_texts = [text for text, masked in zip(texts, masked_texts, strict=True) if f" {marker} " in masked]
        if 2 * len(matching_texts) > counts[marker]:  # otherwise most occurrences overlap an earlier phrase
            yield (phrase := _extend_marker(marker, matching_texts, markers))
            merged_markers |= phrase.markers
            for part in phrase.parts:
                masked_texts = [text.replace(f" {part} ", " | ") for text in masked_texts]


def find_marker_phrases(fake_texts: list[str], real_texts: list[str]) -> Iterator[Phrase]:
    """Yield each label's most frequent marker phrases in texts from `delimit_words`. One footer is one phrase."""
    labels = [(texts, Counter[str]()) for texts in (fake_texts, real_texts)]
    for texts, counts in labels:
        for text in texts:
            counts.update(_extract_ngrams(text.split()))
    for (texts, counts), (other_texts, other_counts) in (labels, labels[::-1]):
        min_count = max(MIN_MARKER_COUNT, MIN_MARKER_FRACTION * len(texts))
        markers = {
            ngram: count
            for ngram, count in counts.items()
            if count >= min_count and count / len(texts) >= MIN_FREQUENCY_RATIO * other_counts[ngram] / len(other_texts)
        }
        yield from islice(_merge_markers(texts, markers), _MAX_PHRASES_PER_LABEL)
