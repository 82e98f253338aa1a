"""Synthesize fact-checks that quote a hoax.

The data has few, and a model that is trained without them flags a debunk for its quotation. The BiLSTM is not trained
on them, because they cost it 0.01 of validation ROC-AUC.
"""

import re
from typing import NamedTuple

import numpy as np

from fakenews.text.language import find_sentence_spans
from fakenews.text.normalization import fold_lines
from fakenews.training.corpus import SHORT_SIZE, Passages, TrainingCorpus

_DEBUNKS_PER_FACT_CHECK = 4
_MAX_SENTENCE_CHARACTERS = 220
_MAX_REFUTATIONS = 3
# English, then Portuguese without accents.
_SENSATIONAL_PATTERN = re.compile(r"!|\b[A-Z]{5,}\b|(?i:secret|cover.?up|mainstream|the truth|elites?\b|a verdade)")
_INTRODUCTION_PATTERN = re.compile(
    r"\b(posts?|video|article|meme|message|story|rumou?rs?|users)\b.{0,60}\b(claim|alleg|purport|circulat|suggest)"
    r"|\bviral\b|\b(circula|viraliz)",
    re.IGNORECASE,
)
# "Hoax" is no cue, because conspiracy theories use it as often as fact-checks do.
_REFUTATION_PATTERN = re.compile(
    r"\b(is|are|was|were|'s) (\w+ )?(false|fake|not true|untrue|fabricated|baseless|misleading|unfounded)\b"
    r"|no (\w+ )?(evidence|proof|truth|basis)|debunk|conspiracy theor|^No,"
    r"|\b(e|sao) (fals[oa]|fake|boato|enganos[oa])|nao (e verdade|procede|ha (provas|evidencia))",
    re.IGNORECASE,
)


class Debunk(NamedTuple):
    """A synthetic fact-check, and the corpus index of the fact-check that supplied its first refutation."""

    text: str
    article_index: int


def _find_sentences(
    corpus: TrainingCorpus, pattern: re.Pattern[str], language: str | None
) -> tuple[list[str], list[int]]:
    """Return the short sentences of the fact-checks in `corpus` that match `pattern`, and their article indices."""
    sentences, article_indices = [], []
    for index in np.flatnonzero(corpus.is_fact_check).tolist():
        text = fold_lines(corpus.texts[index])
        for start, end in find_sentence_spans(text, language):
            if end - start <= _MAX_SENTENCE_CHARACTERS and pattern.search(text[start:end]):
                sentences.append(text[start:end])
                article_indices.append(index)
    return sentences, article_indices


def make_debunks(corpus: TrainingCorpus, passages: Passages, language: str | None, seed: int) -> list[Debunk]:
    """Return texts that put a sensational passage of a fake article between an introduction and refutations.

    The introduction and the refutations are sentences of unrelated fact-checks, so that their topic carries no label.
    """
    introductions, _ = _find_sentences(corpus, _INTRODUCTION_PATTERN, language)
    refutations, refutation_articles = _find_sentences(corpus, _REFUTATION_PATTERN, language)
    hoaxes = [
        next(filter(_SENSATIONAL_PATTERN.search, article), "") if is_fake else ""
        for article, is_fake in zip(passages.group_by_article(SHORT_SIZE), corpus.fake, strict=True)
    ]
    weights = corpus.weights * np.array(list(map(bool, hoaxes)))
    if not (introductions and refutations and weights.any()):
        return []
    rng, debunks = np.random.default_rng(seed), []
    debunk_count = _DEBUNKS_PER_FACT_CHECK * corpus.is_fact_check.sum()
    for hoax_index in rng.choice(len(hoaxes), debunk_count, p=weights / weights.sum()):
        indices = rng.integers(len(refutations), size=rng.integers(2, _MAX_REFUTATIONS + 1))
        hoax = f'"{hoaxes[hoax_index]}"' if rng.integers(2) else hoaxes[hoax_index]
        parts = [introductions[rng.integers(len(introductions))], hoax, *(refutations[index] for index in indices)]
        debunks.append(Debunk(" ".join(parts), refutation_articles[indices[0]]))
    return debunks
