"""Find label leaks: features that predict the label on their own."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np

from fakenews.audit.features import (
    SymbolFeature,
    clean_example,
    compute_numeric_features,
    extract_symbol_features,
    get_model_input,
)
from fakenews.audit.phrases import MIN_FREQUENCY_RATIO, MIN_MARKER_FRACTION, Phrase, delimit_words, find_marker_phrases
from fakenews.audit.stumps import HoldoutStumpFitter, StumpResult
from fakenews.datasets.types import Example
from fakenews.evaluation.metrics import Floats
from fakenews.text.normalization import fold_text

logger = logging.getLogger(__name__)

_MIN_LEAK_SCORE, SERIOUS_LEAK_SCORE = 0.55, 0.7  # balanced accuracy; chance is 0.5
_AUDIT_SAMPLE_SIZE = 20_000  # gives scores within one percentage point
_WARNING_SAMPLE_SIZE = 4_000
_DETAILED_SAMPLE_SIZE = 1_000  # for phrase mining and for cleaning, which are slow
_MAX_WARNINGS = 3
_MAX_EXAMPLES = 3
_MAX_SYMBOL_CANDIDATES = 200
_MAX_SYMBOL_OVERLAP = 0.8  # the fraction of a feature's rows that a stronger symbol leak may also match
_CONTEXT_CHARACTERS = 40
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_LETTERS = re.compile(r"[^\W\d]+")
_DIGITS = re.compile(r"\d+")
_COLUMN_TRANSFORMS: dict[str, Callable[[str], str]] = {
    "its value": str,
    "the site in it": lambda value: value.partition("//")[2].partition("/")[0],
    "the year in it": lambda value: "".join(_YEAR.findall(value)[:1]),
    "its format": lambda value: _DIGITS.sub("0", _LETTERS.sub("a", value)),
}


@dataclass(frozen=True)
class Leak:
    """A feature that predicts the label. The fields are JSON keys of the audit.

    Attributes:
        score: The feature's holdout balanced accuracy.
        reaches_model: Whether it survives the default recipe's cleaning.
        examples: Rows that have the feature, each with its value or context.
    """

    kind: str
    name: str
    score: float
    detail: str
    reaches_model: bool
    examples: list[tuple[Example, str]]


def sample_examples(examples: Sequence[Example], size: int) -> list[Example]:
    """Return up to `size` of `examples` in a seeded random order, alternating labels while both remain."""
    order = np.random.default_rng(0).permutation(len(examples))
    fake = np.array([examples[index].fake for index in order], bool)
    rank = np.where(fake, fake.cumsum(), (~fake).cumsum())
    return [examples[index] for index in order[np.argsort(rank, kind="stable")[:size]]]


def _is_leak(stump: StumpResult) -> bool:
    return stump.is_significant and stump.score >= _MIN_LEAK_SCORE


def _is_binary(values: Floats) -> bool:
    return bool(np.isin(values, (0, 1)).all())


def _format_context(phrase: Phrase, delimited_text: str) -> str:
    before, match, after = delimited_text.partition(f" {phrase.parts[0]} ")
    return f"…{before[-_CONTEXT_CHARACTERS:]}{(match + after)[: 3 * _CONTEXT_CHARACTERS]}…"


def _format_ending(example: Example, feature: SymbolFeature) -> str:
    """Return the end of the text if the feature is there: the report shows only the start of an article."""
    return f"…{example.text.rstrip()[-_CONTEXT_CHARACTERS:]}" if feature.name.endswith("end of the text") else ""


class _LeakFinder:
    """Fits a stump to every feature of `examples`, which has at least two rows of each label."""

    def __init__(self, examples: list[Example]) -> None:
        self._examples = examples
        self._fitter = HoldoutStumpFitter(np.array([example.fake for example in examples]))
        self._cleaned_examples = list(map(clean_example, examples[:_DETAILED_SAMPLE_SIZE]))
        self._cleaned_fitter = HoldoutStumpFitter(self._fitter.fake[:_DETAILED_SAMPLE_SIZE])

    def _describe_values(self, values: Floats) -> str:
        fake_mean, real_mean = values[self._fitter.fake].mean(), values[~self._fitter.fake].mean()
        if _is_binary(values):
            return f"in {fake_mean:.1%} of fake and {real_mean:.1%} of real articles"
        return f"mean {fake_mean:.4g} in fake and {real_mean:.4g} in real articles"

    def _survives_cleaning(self, stump: StumpResult, cleaned_values: Sequence[float]) -> bool:
        """Return whether `cleaned_values` keep at least half of the margin of `stump` over chance."""
        cleaned_score = self._cleaned_fitter.fit_threshold(np.array(cleaned_values, float)).score
        return cleaned_score - 0.5 >= (stump.score - 0.5) / 2

    def _get_examples(self, stump: StumpResult) -> list[tuple[int, Example]]:
        return [(index, self._examples[index]) for index in stump.example_indices[:_MAX_EXAMPLES]]

    def find_numeric_leaks(self) -> Iterator[Leak]:
        matrix = np.array([list(compute_numeric_features(example).values()) for example in self._examples])
        cleaned_rows = list(map(compute_numeric_features, self._cleaned_examples))
        for (kind, name), values in zip(cleaned_rows[0], matrix.T, strict=True):
            if _is_leak(stump := self._fitter.fit_threshold(values)):
                examples = [
                    (example, "" if _is_binary(values) else f"{name}: {values[index]:.4g}")
                    for index, example in self._get_examples(stump)
                ]
                survives = self._survives_cleaning(stump, [features[kind, name] for features in cleaned_rows])
                yield Leak(kind, name, stump.score, self._describe_values(values), survives, examples)

    def _rank_symbol_features(self, rows: list[set[SymbolFeature]]) -> list[SymbolFeature]:
        """Order candidates by the difference between the labels' frequencies in the training half.

        Punctuation inside an article varies with its length and style, so there only a marker is a candidate.
        """
        masks = [self._fitter.is_training & (self._fitter.fake == label) for label in (True, False)]
        counters = [(Counter(chain.from_iterable(compress(rows, mask))), int(mask.sum())) for mask in masks]
        differences = {}
        for feature in counters[0][0] | counters[1][0]:
            low, high = sorted(counts[feature] / row_count for counts, row_count in counters)
            if high - low >= MIN_MARKER_FRACTION and (not feature.is_anywhere or high >= MIN_FREQUENCY_RATIO * low):
                differences[feature] = high - low
        return sorted(differences, key=lambda feature: (-differences[feature], feature))[:_MAX_SYMBOL_CANDIDATES]

    def find_symbol_leaks(self) -> Iterator[Leak]:
        rows = list(map(extract_symbol_features, self._examples))
        cleaned_rows = list(map(extract_symbol_features, self._cleaned_examples))
        reported: list[tuple[Floats, bool]] = []
        for feature in self._rank_symbol_features(rows):
            values = np.array([feature in features for features in rows], float)
            if not _is_leak(stump := self._fitter.fit_threshold(values)):
                continue
            survives = self._survives_cleaning(stump, [feature in features for features in cleaned_rows])
            # A leak that cleaning removes must not hide one that reaches the model.
            stronger = (other for other, other_survives in reported if other_survives or not survives)
            if all(values @ other <= _MAX_SYMBOL_OVERLAP * values.sum() for other in stronger):
                reported.append((values, survives))
                examples = [(example, _format_ending(example, feature)) for _, example in self._get_examples(stump)]
                yield Leak("marker", feature.name, stump.score, self._describe_values(values), survives, examples)

    def find_phrase_leaks(self) -> Iterator[Leak]:
        texts = [delimit_words(get_model_input(example.article)) for example in self._examples]
        cleaned_texts = [delimit_words(example.article) for example in self._cleaned_examples]
        indices = np.flatnonzero(self._fitter.is_training)[:_DETAILED_SAMPLE_SIZE]
        by_label = ([texts[index] for index in indices if self._fitter.fake[index] == fake] for fake in (True, False))
        for phrase in find_marker_phrases(*by_label):
            if not any(map(str.isalnum, str(phrase))):  # `find_symbol_leaks` reports it
                continue
            values = np.array(list(map(phrase.occurs_in, texts)), float)
            if _is_leak(stump := self._fitter.fit_threshold(values)):
                examples = [(row, _format_context(phrase, texts[index])) for index, row in self._get_examples(stump)]
                survives = any(
                    self._survives_cleaning(stump, [marker in text for text in cleaned_texts])
                    for marker in (f" {fold_text(marker)} " for marker in phrase.markers)
                )
                yield Leak(
                    "marker", f'phrase "{phrase}"', stump.score, self._describe_values(values), survives, examples
                )

    def _fit_column(self, values: list[str]) -> Iterator[tuple[StumpResult, str]]:
        for description, transform in _COLUMN_TRANSFORMS.items():
            yield self._fitter.fit_categories(list(map(transform, values))), f"the column, by {description}"
        with suppress(ValueError):  # the column is not numeric
            numbers = np.array(values, float)
            if np.isfinite(numbers).all():
                yield self._fitter.fit_threshold(numbers), self._describe_values(numbers)

    def find_metadata_leaks(self) -> Iterator[Leak]:
        for column in dict.fromkeys(name for example in self._examples for name in example.metadata):
            values = [example.metadata.get(column, "") for example in self._examples]
            if candidates := [(stump, detail) for stump, detail in self._fit_column(values) if _is_leak(stump)]:
                stump, detail = max(candidates, key=lambda candidate: candidate[0].score)
                examples = [
                    (row, f"{column}: {values[index] or '(empty)'}") for index, row in self._get_examples(stump)
                ]
                yield Leak("metadata", column, stump.score, detail, False, examples)


def find_leaks(examples: Sequence[Example], sample_size: int = _AUDIT_SAMPLE_SIZE) -> list[Leak]:
    """Return the significant leaks in a sample of up to `sample_size` of `examples`, strongest first."""
    examples = sample_examples(examples, sample_size)
    if not 2 <= sum(example.fake for example in examples) <= len(examples) - 2:
        return []
    finder = _LeakFinder(examples)
    leaks = chain(
        finder.find_numeric_leaks(),
        finder.find_symbol_leaks(),
        finder.find_phrase_leaks(),
        finder.find_metadata_leaks(),
    )
    return sorted(leaks, key=lambda leak: (-leak.score, leak.kind != "marker"))


def warn_of_leaks(examples: Sequence[Example]) -> None:
    """Log a warning for the strongest serious leaks in `examples` that survive the default recipe's cleaning."""
    leaks = find_leaks(examples, _WARNING_SAMPLE_SIZE)
    leaks = [leak for leak in leaks if leak.reaches_model and leak.score >= SERIOUS_LEAK_SCORE]
    for leak in leaks[:_MAX_WARNINGS]:
        logger.warning(
            "Possible leak: %s alone predicts %.0f%% of labels (%s).", leak.name, 100 * leak.score, leak.detail
        )
    if leaks:
        logger.warning("A model may learn that instead of the writing. `fakenews audit` lists every leak.")
