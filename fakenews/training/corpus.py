"""Build the weighted corpus of the `robust` and `thorough` recipes, and split its texts into passages."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from fakenews.datasets.types import Example, ExampleArrays
from fakenews.text.boilerplate import strip_boilerplate
from fakenews.text.language import find_sentence_spans
from fakenews.text.normalization import fold_lines


class TextKind(IntEnum):
    """The origin of a training text. All but NEWS come from `--everyday` files."""

    NEWS = 0
    JOURNALISM = 1  # genres that count as real news
    EVERYDAY = 2
    SATIRE = 3


_JOURNALISM_GENRES = ("fact_check", "press_release", "science", "sport")
# Each kind's total weight, as a fraction of the total weight of NEWS.
_WEIGHT_FRACTIONS = {TextKind.JOURNALISM: 0.05, TextKind.EVERYDAY: 0.15, TextKind.SATIRE: 0.07}
# A genre, or a satirical outlet, has at most the weight of this many rows.
_MAX_GROUP_ROWS = {TextKind.JOURNALISM: 400, TextKind.EVERYDAY: 200, TextKind.SATIRE: 40}

# Minimum word counts of passages. 0 selects the first sentence, usually the headline.
PASSAGE_SIZES = HEADLINE_SIZE, SHORT_SIZE, MEDIUM_SIZE, LONG_SIZE = 0, 25, 90, 330
_MAX_WORDS_PER_ARTICLE = 1800
_MAX_SENTENCE_CHARACTERS = 2000
_MIN_BOILERPLATE_ARTICLES = 4  # a sentence that occurs in this many articles is a footer or an advertisement
_FOOTER_SENTENCE_COUNT = 8


@dataclass(frozen=True)
class TrainingCorpus:
    """Texts as parallel arrays, news first.

    Attributes:
        groups: Identifies each text's outlet, or its outlet and genre.
        sources: The name of each text's file.
        collections: Identifies the collection of each news text. It has no entries for the other texts.
    """

    texts: list[str]
    kinds: NDArray[np.intp]
    fake: NDArray[np.bool_]
    weights: NDArray[np.float64]
    groups: NDArray[np.intp]
    is_fact_check: NDArray[np.bool_]
    sources: NDArray[np.str_]
    collections: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def is_not_news(self) -> NDArray[np.bool_]:
        """Whether each text is everyday text or satire."""
        return self.kinds >= TextKind.EVERYDAY

    def get_fake_loss_weights(self, everyday_weight: float) -> NDArray[np.float64]:
        """Return each text's weight in the fake loss. That of satire is 0, because many hoaxes resemble it."""
        return np.select([self.kinds == TextKind.SATIRE, self.kinds == TextKind.EVERYDAY], [0, everyday_weight], 1)

    def compute_collection_factors(self, weights: NDArray[np.float64], exponent: float = 0.75) -> NDArray[np.float64]:
        """Return factors for `weights` that discount each label's large collections, and keep its total weight.

        A collection's scraper, years and topics would otherwise be evidence of its predominant label. An `exponent`
        of 1 gives every large collection the median weight.
        """
        news_count = len(self.collections)
        labels, weights = self.fake[:news_count].astype(int), weights[:news_count]
        cell_ids = 2 * self.collections + labels
        cell_totals = np.bincount(cell_ids, weights)
        factors = np.minimum(np.median(cell_totals[cell_totals > 0]) / cell_totals[cell_ids], 1) ** exponent
        factors *= (np.bincount(labels, weights) / np.bincount(labels, weights * factors))[labels]
        return np.append(factors, np.ones(len(self) - news_count))


def _get_text_kind(example: Example) -> TextKind:
    if example.fake:
        return TextKind.SATIRE
    return TextKind.JOURNALISM if example.metadata.get("genre") in _JOURNALISM_GENRES else TextKind.EVERYDAY


def build_corpus(news: ExampleArrays, everyday: Sequence[Example]) -> TrainingCorpus:
    """Concatenate labeled `news` and `everyday` examples. In `everyday`, `fake` means satire."""
    kinds = np.array([_get_text_kind(example) for example in everyday], np.intp)
    genres = [example.outlet if example.fake else example.metadata.get("genre") for example in everyday]
    genre_counts = Counter(genres)
    weights = np.array(
        [min(_MAX_GROUP_ROWS[kind] / genre_counts[genre], 1.0) for kind, genre in zip(kinds, genres, strict=True)]
    )
    for kind in np.unique(kinds):
        weights[kinds == kind] *= _WEIGHT_FRACTIONS[kind] * len(news) / weights[kinds == kind].sum()
    group_names = [f"{example.outlet} {example.metadata.get('genre')}" for example in everyday]
    collections = [example.metadata.get("collection") or "" for example in news.examples]
    return TrainingCorpus(
        news.texts + ExampleArrays(everyday).texts,
        np.append(np.full(len(news), TextKind.NEWS), kinds),
        np.append(news.fake, np.zeros(len(everyday), bool)),
        np.append(news.weights, weights),
        np.append(news.groups, news.groups.max() + 1 + np.unique(group_names, return_inverse=True)[1]),
        np.array([False] * len(news) + [genre == "fact_check" for genre in genres]),
        np.array([example.source for example in (*news.examples, *everyday)]),
        np.unique(collections, return_inverse=True)[1],
    )


@dataclass(frozen=True)
class Passages:
    """Passages without boilerplate, as parallel arrays.

    Attributes:
        article_indices: The index of each passage's article in the corpus.
        size_indices: The index of each passage's size in `PASSAGE_SIZES`.
        article_count: The number of articles, including those without passages.
        footers: The boilerplate sentences that occur at the end of articles.
    """

    texts: list[str]
    article_indices: NDArray[np.intp]
    size_indices: NDArray[np.intp]
    article_count: int
    footers: list[str]

    def group_by_article(self, size: int) -> list[list[str]]:
        """Return each article's passages of `size`, a value of `PASSAGE_SIZES`."""
        groups: list[list[str]] = [[] for _ in range(self.article_count)]
        for index in np.flatnonzero(self.size_indices == PASSAGE_SIZES.index(size)).tolist():
            groups[self.article_indices[index]].append(self.texts[index])
        return groups

    def compute_probabilities(
        self, article_weights: NDArray[np.float64], size_fractions: Sequence[float]
    ) -> NDArray[np.float64]:
        """Return sampling probabilities: each article's weight is divided by `size_fractions`, then equally."""
        cell_ids = self.article_indices * len(PASSAGE_SIZES) + self.size_indices
        cell_weights = article_weights[self.article_indices] * np.asarray(size_fractions)[self.size_indices]
        weights = cell_weights / np.bincount(cell_ids)[cell_ids]
        return np.asarray(weights / weights.sum())


def _join_sentences(sentences: Sequence[str], size: int) -> Iterator[str]:
    if size == HEADLINE_SIZE:
        yield from sentences[:1]
        return
    pending_sentences: list[str] = []
    word_count = total_word_count = 0
    for sentence in sentences:
        pending_sentences.append(sentence)
        word_count += sentence.count(" ") + 1
        if word_count >= size:
            yield " ".join(pending_sentences)
            pending_sentences, word_count, total_word_count = [], 0, total_word_count + word_count
            if total_word_count >= _MAX_WORDS_PER_ARTICLE:
                return
    if pending_sentences and (total_word_count == 0 or word_count >= size / 3):
        yield " ".join(pending_sentences)


def split_passages(articles: Sequence[str], language: str | None) -> Passages:
    """Split each of `articles` into passages, once for each of `PASSAGE_SIZES`."""
    article_sentences = [
        [article[start:end][:_MAX_SENTENCE_CHARACTERS] for start, end in find_sentence_spans(article, language)]
        for article in (strip_boilerplate(fold_lines(article)) for article in articles)
    ]
    frequency = Counter(sentence for sentences in article_sentences for sentence in set(sentences))
    texts, article_indices, size_indices = [], [], []
    for article_index, sentences in enumerate(article_sentences):
        unique_sentences = list(dict.fromkeys(sentences))
        content = [sentence for sentence in unique_sentences if frequency[sentence] < _MIN_BOILERPLATE_ARTICLES]
        for size_index, size in enumerate(PASSAGE_SIZES):
            for text in _join_sentences(content or unique_sentences, size):
                texts.append(text)
                article_indices.append(article_index)
                size_indices.append(size_index)
    footer_frequency = Counter(
        sentence for sentences in article_sentences for sentence in set(sentences[-_FOOTER_SENTENCE_COUNT:])
    )
    footers = sorted(sentence for sentence, count in footer_frequency.items() if count >= _MIN_BOILERPLATE_ARTICLES)
    return Passages(texts, np.array(article_indices, np.intp), np.array(size_indices, np.intp), len(articles), footers)
