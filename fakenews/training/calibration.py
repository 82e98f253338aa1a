"""Fit a length-dependent calibration on the validation split."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.linear_model import LogisticRegression

from fakenews.backends.base import Backend
from fakenews.storage.calibration import Calibration, compute_logit
from fakenews.text.language import find_sentence_spans
from fakenews.text.normalization import take_first_words
from fakenews.training.corpus import TextKind, TrainingCorpus

_REAL, _FAKE, _NOT_NEWS = range(3)
# Texts alternate between these pairs of prefix lengths, in words. 0 selects the first sentence, usually the headline.
_PREFIX_WORD_COUNTS = ((0, 80), (30, 200))
_SAMPLES_PER_TEXT = 3  # the full text and two prefixes
_FULL_TEXT_WEIGHT = 3  # most callers send full articles
_KNOT_LENGTHS = (8, 16, 32, 64, 128, 256, 512, 1024, 2048)  # tokens
_FAKE_LOGIT_COLUMNS = (0, 2, 4)  # of the BiLSTM, the n-gram branch and the encoder
_LAST_BAND_TOKENS = 512
_MAX_FALSE_POSITIVE_RATE = 0.05
_SHORT_TEXT_TOKENS = 128
_CLAIM_TOKENS = 64
_MIN_CLAIM_COUNT = 200  # fewer short texts cannot estimate their false positive rate
_SHRINKAGE_STEP, _MAX_SHRINKAGE_STEPS = 0.95, 14  # to half, at most
_NOT_NEWS_PRIOR_ODDS = 0.1  # against real news
_MAX_NEUTRAL_SCORE = 0.25
_MAX_KNOWN_FRACTION_THRESHOLD = 0.6


class CalibrationSamples(NamedTuple):
    """Held-out texts and their prefixes, as parallel arrays."""

    logits: NDArray[np.float64]
    token_counts: NDArray[np.intp]
    class_ids: NDArray[np.intp]
    is_news: NDArray[np.bool_]
    is_full_text: NDArray[np.bool_]
    known_fractions: NDArray[np.float64]
    sources: NDArray[np.str_]


def _take_prefix(text: str, word_count: int, language: str | None) -> str:
    if word_count:
        return take_first_words(text, word_count)
    spans = find_sentence_spans(text[:2000], language)
    return text[: spans[0][1]] if spans else ""


def build_samples(backend: Backend, corpus: TrainingCorpus, language: str | None) -> CalibrationSamples:
    """Return the logits of `backend` for the texts of `corpus`, which it was not trained on, and for prefixes."""
    texts = [
        sample
        for index, text in enumerate(corpus.texts)
        for sample in (text, *(_take_prefix(text, count, language) for count in _PREFIX_WORD_COUNTS[index % 2]))
    ]
    encoded_texts = backend.encode_texts(texts)
    return CalibrationSamples(
        backend.compute_logits(encoded_texts).astype(float),
        np.array([encoded.token_count for encoded in encoded_texts]).clip(1),
        np.repeat(np.where(corpus.is_not_news, _NOT_NEWS, corpus.fake), _SAMPLES_PER_TEXT),
        np.repeat(corpus.kinds == TextKind.NEWS, _SAMPLES_PER_TEXT),
        np.arange(len(texts)) % _SAMPLES_PER_TEXT == 0,
        np.array([encoded.known_fraction for encoded in encoded_texts]),
        np.repeat(corpus.sources, _SAMPLES_PER_TEXT),
    )


def _compute_length_basis(token_counts: ArrayLike) -> NDArray[np.float64]:
    """Return each count's weights on the shortest and the longest knot, which are linear in its logarithm."""
    fractions = np.interp(np.log(token_counts), np.log([_KNOT_LENGTHS[0], _KNOT_LENGTHS[-1]]), [0, 1])
    return np.column_stack([1 - fractions, fractions])


def _fit_balanced_weights(samples: CalibrationSamples) -> list[NDArray[np.float64]]:
    """Return the coefficients at each knot for fake news and, if present, for non-news, both against real news."""
    weights = np.where(samples.is_full_text, _FULL_TEXT_WEIGHT, 1.0)
    # Balancing the classes within each length band prevents length itself from being evidence.
    band_ids = np.digitize(samples.token_counts.clip(max=_LAST_BAND_TOKENS), _KNOT_LENGTHS[1:])
    for is_in_band in (band_ids == band_id for band_id in np.unique(band_ids)):
        class_totals = np.bincount(samples.class_ids[is_in_band], weights[is_in_band])
        weights[is_in_band] *= class_totals[class_totals > 0].mean() / class_totals[samples.class_ids[is_in_band]]
    weights[samples.class_ids == _NOT_NEWS] *= _NOT_NEWS_PRIOR_ODDS
    inputs = np.column_stack([samples.logits, np.ones(len(weights))])
    features = _compute_length_basis(samples.token_counts)[:, :, None] * inputs[:, None, :]
    # A branch's logit of fake must never count toward real. One whose weight is negative is removed, at that end.
    is_fake_logit = np.isin(np.arange(inputs.shape[1]), _FAKE_LOGIT_COLUMNS)
    is_fake_logit[-1] = False  # the bias
    while True:
        classifier = LogisticRegression(solver="lbfgs", max_iter=2000, fit_intercept=False)
        classifier.fit(features.reshape(len(weights), -1), samples.class_ids, weights / weights.mean())
        rows = classifier.coef_ if len(classifier.coef_) == 1 else classifier.coef_[1:] - classifier.coef_[_REAL]
        coefficients = rows.reshape(-1, *features.shape[1:])
        if not (is_negative := is_fake_logit & (coefficients[0] < 0)).any():
            return list(_compute_length_basis(_KNOT_LENGTHS) @ coefficients)
        features[:, is_negative] = 0


def _build_calibration(
    balanced_weights: list[NDArray[np.float64]], base_rate: float, shrinkage: NDArray[np.float64]
) -> Calibration:
    fake_weights = balanced_weights[0] * shrinkage[:, None]
    fake_weights[:, -1] += compute_logit(base_rate)
    not_news_weights = np.reshape(balanced_weights[1:], (-1, fake_weights.shape[1]))
    neutral_score = min(base_rate, _MAX_NEUTRAL_SCORE)
    return Calibration(_KNOT_LENGTHS, fake_weights.round(5).tolist(), not_news_weights.round(5).tolist(), neutral_score)


def _meets_false_positive_limit(
    calibration: Calibration, samples: CalibrationSamples, is_selected: NDArray[np.bool_]
) -> bool:
    """Return whether the false positive rate of the selected real articles is a standard error below the limit."""
    is_real = is_selected & samples.is_news & samples.is_full_text & (samples.class_ids == _REAL)
    outputs = map(
        calibration.calibrate_logits, samples.logits[is_real].tolist(), samples.token_counts[is_real].tolist()
    )
    is_flagged = np.array([output.logit >= 0 for output in outputs])
    if not is_flagged.any():
        return True
    return bool(is_flagged.mean() + is_flagged.std() / np.sqrt(len(is_flagged)) <= _MAX_FALSE_POSITIVE_RATE)


def _fit_shrinkage(
    balanced_weights: list[NDArray[np.float64]], base_rate: float, samples: CalibrationSamples
) -> NDArray[np.float64]:
    """Return the factor by which the evidence at each knot shrinks toward `base_rate`.

    Short inputs are usually claims and posts, not article prefixes, so they shrink unless the validation articles are
    equally short. They shrink further until the validation texts that are short themselves meet the limit.
    """
    typical_length = min(_SHORT_TEXT_TOKENS, np.median(samples.token_counts[samples.is_full_text & samples.is_news]))
    shrinkage: NDArray[np.float64] = np.sqrt(np.minimum(np.divide(_KNOT_LENGTHS, typical_length), 1))
    is_short_knot = np.array(_KNOT_LENGTHS) <= min(_CLAIM_TOKENS, typical_length / 2)
    is_short = samples.token_counts <= _CLAIM_TOKENS
    has_claims = np.sum(is_short & samples.is_full_text & samples.is_news) >= _MIN_CLAIM_COUNT
    for _ in range(_MAX_SHRINKAGE_STEPS if has_claims else 0):
        if _meets_false_positive_limit(_build_calibration(balanced_weights, base_rate, shrinkage), samples, is_short):
            break
        shrinkage[is_short_knot] *= _SHRINKAGE_STEP
    return shrinkage


def fit_calibration(sample_sets: Sequence[CalibrationSamples], base_rate: float | None) -> dict[str, Any]:
    """Fit the calibration of a model.

    Args:
        sample_sets: The samples of the validation split, and those of any cross-validation folds.
        base_rate: The prior probability of fake. None selects the highest, up to 0.5, that flags at most 5% of the
            real articles of each source.

    Returns:
        The config.json entries `base_rate`, `min_known_share` and `calibration`.
    """
    samples = CalibrationSamples(*map(np.concatenate, zip(*sample_sets, strict=True)))
    balanced_weights, sources = _fit_balanced_weights(samples), np.unique(samples.sources)
    for rate in [base_rate] if base_rate else [percent / 100 for percent in range(50, 5, -1)]:
        calibration = _build_calibration(balanced_weights, rate, _fit_shrinkage(balanced_weights, rate, samples))
        if all(_meets_false_positive_limit(calibration, samples, samples.sources == source) for source in sources):
            break
    # A small vocabulary misses more words of ordinary text, so it needs a lower threshold for noise.
    known_fraction = np.quantile(samples.known_fractions[samples.is_news & ~samples.is_full_text], 0.005)
    return {
        "base_rate": rate,
        "min_known_share": round(min(_MAX_KNOWN_FRACTION_THRESHOLD, float(known_fraction)), 3),
        "calibration": asdict(calibration),
    }
