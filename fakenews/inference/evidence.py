"""Find the passages that moved a score, by occlusion.

A passage is evidence only if its own score and the effect of removing it point the same way. Occlusion alone would
report a sensational sentence as evidence of honesty whenever the rest of its article is more sensational.
"""

import re
from itertools import pairwise

import numpy as np

from fakenews.backends.base import Backend, EncodedText, SupportsPassages
from fakenews.inference.model import Model
from fakenews.inference.types import Evidence
from fakenews.storage.calibration import compute_logit
from fakenews.text.language import find_sentence_spans
from fakenews.text.markup import FILLER, blank_markup
from fakenews.text.normalization import normalize_article

_MIN_SENTENCES = 3  # with fewer, the passages are words
_MAX_SENTENCE_SPANS, _MAX_WORD_SPANS = 300, 30  # beyond these counts, adjacent spans are merged
_MAX_SUPPORTING, _MAX_OPPOSING = 4, 2
_EXTRA_CANDIDATES = 1  # in each direction, because some candidates fail the occlusion test
_MIN_WEIGHT, _MIN_RELATIVE_WEIGHT = 0.02, 0.25
_WORD = re.compile(rf"[^\s{FILLER}]+")

Span = tuple[int, int]


def _split_passages(text: str, language: str | None) -> list[Span]:
    spans, max_count = find_sentence_spans(text, language), _MAX_SENTENCE_SPANS
    if len(spans) < _MIN_SENTENCES:
        spans, max_count = [word.span() for word in _WORD.finditer(text)], _MAX_WORD_SPANS
    boundaries = np.linspace(0, len(spans), min(len(spans), max_count) + 1).round().astype(int)
    return [(spans[first][0], spans[last - 1][1]) for first, last in pairwise(boundaries)]


def _occlude_passages(
    backend: Backend, text: str, encoded_text: EncodedText, passages: dict[Span, EncodedText]
) -> list[EncodedText]:
    """Return one encoding of `text` for each of `passages`, with that passage removed."""
    occluded = {}
    if isinstance(backend, SupportsPassages):
        occluded = {span: backend.remove_span(encoded_text, passage) for span, passage in passages.items()}
    remainders = (f"{text[:start]} {text[end:]}" for start, end in passages if not occluded.get((start, end)))
    reencoded = iter(backend.encode_texts(map(normalize_article, remainders)))
    return [occluded.get(span) or next(reencoded) for span in passages]


def _encode_passages(backend: Backend, passages: list[str]) -> list[EncodedText]:
    if isinstance(backend, SupportsPassages):
        return backend.encode_passages(passages)
    return backend.encode_texts(map(normalize_article, passages))


def find_evidence(model: Model, article: str, encoded_text: EncodedText, toward_fake: bool) -> tuple[Evidence, ...]:
    """Return the passages of `article` that most support the direction `toward_fake`, then those that oppose it.

    `encoded_text` is the encoding from which `model` scored the article.
    """
    text = blank_markup(article)
    text = text[: model.backend.get_character_limit(text)]  # otherwise a removal would expose unread words
    spans = _split_passages(text, model.config.language)
    sign, prior_logit = 1 if toward_fake else -1, compute_logit(model.config.base_rate)

    encoded_passages = _encode_passages(model.backend, [text[start:end] for start, end in spans])
    support = {
        (start, end): sign * (output.fake_logit - prior_logit) * (end - start) ** 0.5
        for (start, end), output in zip(spans, model.compute_outputs(encoded_passages), strict=True)
    }
    ranked = sorted(spans, key=support.__getitem__, reverse=True)
    candidates = [span for span in ranked[: _MAX_SUPPORTING + _EXTRA_CANDIDATES] if support[span] > 0]
    candidates += [span for span in ranked[-_MAX_OPPOSING - _EXTRA_CANDIDATES :] if support[span] < 0]

    passages = dict(zip(spans, encoded_passages, strict=True))
    occluded = _occlude_passages(model.backend, text, encoded_text, {span: passages[span] for span in candidates})
    full_output, *occluded_outputs = model.compute_outputs([encoded_text, *occluded])
    evidence = [
        Evidence(start, end, article[start:end], weight)
        for (start, end), output in zip(candidates, occluded_outputs, strict=True)
        if sign * (weight := full_output.logit - output.logit) * support[start, end] > 0
    ]
    evidence.sort(key=lambda passage: -abs(passage.weight))
    min_weight = max([_MIN_WEIGHT, *(_MIN_RELATIVE_WEIGHT * abs(passage.weight) for passage in evidence)])
    supporting = [passage for passage in evidence if sign * passage.weight >= min_weight]
    opposing = [passage for passage in evidence if -sign * passage.weight >= min_weight]
    return (*supporting[:_MAX_SUPPORTING], *opposing[:_MAX_OPPOSING])
