"""Sample the windows on which an encoder's top layers are tuned, and those on which its classifier is fitted."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fakenews.backends.encoder import Window
from fakenews.training.corpus import HEADLINE_SIZE, MEDIUM_SIZE, Passages, TextKind, TrainingCorpus
from fakenews.training.debunks import Debunk

type TextSplitter = Callable[[str], list[Window]]  # returns the windows of a text, the first one first

_TUNING_WINDOW_COUNT = 80_000
_MAX_BODY_WINDOWS = 4  # per article, after its first window
# Fractions of an article's weight. Its body windows share the remainder.
_HEADLINE_FRACTION, _FIRST_WINDOW_FRACTION = 0.1, 0.36
_MAX_RELATIVE_WEIGHT = 3

_CLASSIFIER_WINDOW_COUNT = 17_000
_MAX_WINDOWS_PER_ARTICLE = 3
_FIRST_WINDOW_PROBABILITY = 0.3
_HEADLINE_PROBABILITY = 0.25
_FOOTER_PROBABILITY = 0.15
_DEBUNK_FRACTION = 0.03
_MAX_FOOTER_CHARACTERS = 200


class WindowSample(NamedTuple):
    """Sampled windows, the corpus index of each window's article, and their loss weights."""

    windows: list[Window]
    article_indices: NDArray[np.intp]
    weights: NDArray[np.float64]


def sample_tuning_windows(
    corpus: TrainingCorpus, passages: Passages, split_text: TextSplitter, rng: np.random.Generator
) -> WindowSample:
    """Draw windows in proportion to their weights. An expected count above 1 becomes a loss weight."""
    headlines, bodies = passages.group_by_article(HEADLINE_SIZE), passages.group_by_article(MEDIUM_SIZE)
    body_fraction = 1 - _HEADLINE_FRACTION - _FIRST_WINDOW_FRACTION
    windows, article_indices, window_weights = [], [], []
    for article_index, article_weight in enumerate(corpus.weights):
        first_window, *body_windows = split_text(" ".join(bodies[article_index]))[: 1 + _MAX_BODY_WINDOWS]
        for window, fraction in [
            (split_text(" ".join(headlines[article_index]))[0], _HEADLINE_FRACTION),
            (first_window, _FIRST_WINDOW_FRACTION + (0 if body_windows else body_fraction)),
            *((window, body_fraction / len(body_windows)) for window in body_windows),
        ]:
            windows.append(window)
            article_indices.append(article_index)
            window_weights.append(article_weight * fraction)
    expected_counts = np.array(window_weights) * _TUNING_WINDOW_COUNT / sum(window_weights)
    indices = np.flatnonzero(rng.random(len(expected_counts)) < expected_counts)
    weights = expected_counts[indices].clip(1, _MAX_RELATIVE_WEIGHT * max(expected_counts.mean(), 1))
    sampled_windows = [windows[index] for index in indices]
    return WindowSample(sampled_windows, np.array(article_indices)[indices], weights / weights.mean())


def _compute_even_weights(corpus: TrainingCorpus) -> NDArray[np.float64]:
    """Return weights under which an outlet's total is the square root of its total in `corpus`, for each label."""
    weights = corpus.weights.copy()
    for label in (False, True):
        is_selected = (corpus.kinds == TextKind.NEWS) & (corpus.fake == label)
        groups, label_weights = corpus.groups[is_selected], weights[is_selected]
        even_weights = label_weights / np.sqrt(np.bincount(groups, label_weights)[groups])
        weights[is_selected] = even_weights * label_weights.sum() / even_weights.sum()
    return weights


def sample_classifier_windows(
    corpus: TrainingCorpus,
    passages: Passages,
    debunks: Sequence[Debunk],
    split_text: TextSplitter,
    rng: np.random.Generator,
) -> WindowSample:
    """Draw body windows, headlines and `debunks`, evenly by outlet. Their weights are proportional to their lengths.

    Some bodies get a random footer, so that footers carry no label.

    Args:
        corpus: The labels and weights.
        passages: The passages of `corpus`.
        debunks: Synthetic fact-checks, each of which counts as a window of the fact-check that it was made from.
        split_text: Splits a text into windows.
        rng: Draws the sample.
    """
    headlines, bodies = passages.group_by_article(HEADLINE_SIZE), passages.group_by_article(MEDIUM_SIZE)
    footers = [footer for footer in passages.footers if len(footer) <= _MAX_FOOTER_CHARACTERS]
    weights = _compute_even_weights(corpus)
    is_news = corpus.kinds == TextKind.NEWS
    window_count = min(_CLASSIFIER_WINDOW_COUNT, _MAX_WINDOWS_PER_ARTICLE * is_news.sum())
    counts = (weights * window_count / weights.sum() + rng.random(len(corpus))).astype(int)
    counts[is_news] = counts[is_news].clip(min=window_count // is_news.sum())  # a small corpus needs every article
    windows, article_indices = [], []
    for index in np.flatnonzero(counts).tolist():
        candidates = split_text(" ".join(bodies[index]))
        order = rng.permutation(len(candidates))
        order = np.roll(order, -order.argmin()) if rng.random() < _FIRST_WINDOW_PROBABILITY else order
        selected = [candidates[position] for position in order[: min(counts[index], _MAX_WINDOWS_PER_ARTICLE)]]
        if footers and rng.random() < _FOOTER_PROBABILITY:
            selected[0] = split_text(f"{selected[0].text} {footers[rng.integers(len(footers))]}")[0]
        if rng.random() < _HEADLINE_PROBABILITY:
            selected.append(split_text(" ".join(headlines[index]))[0])
        windows += selected
        article_indices += [index] * len(selected)
    for position in rng.permutation(len(debunks))[: round(_DEBUNK_FRACTION * len(windows))]:
        windows.append(split_text(debunks[position].text)[0])
        article_indices.append(debunks[position].article_index)
    lengths = np.array([len(window.token_ids) + 1 for window in windows])
    return WindowSample(windows, np.array(article_indices, np.intp), lengths / lengths.mean())
