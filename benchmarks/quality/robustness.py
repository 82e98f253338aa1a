"""Invariance of scores under edits, and faithfulness of the evidence."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import cycle
from typing import NamedTuple

import numpy as np

from benchmarks.corpus import load_examples
from benchmarks.quality.edits import EDITS, MANIPULATIVE_SENTENCES
from benchmarks.quality.measurement import ModelUnderTest, TableRow, filter_by_label, get_articles, sample_items
from fakenews.text.language import find_sentence_spans
from fakenews.text.normalization import take_first_words

_EDIT_SAMPLE_SIZE, _EVIDENCE_SAMPLE_SIZE = 100, 60
_MAX_ARTICLE_WORDS = 3000  # so that no edited article is truncated
_PADDING_WORDS = 600
_PASSAGE_COUNT = 3

type Spans = list[tuple[int, int]]


class _ExplainedText(NamedTuple):
    text: str
    score: float
    span_sets: tuple[Spans, Spans]  # the top evidence passages, and random spans of the same lengths


def _make_score_change_row(label: str, original_texts: Sequence[str], edited_texts: Sequence[str]) -> TableRow:
    def compute_cell(model: ModelUnderTest) -> str:
        return f"{np.nanmean(np.abs(model.compute_scores(original_texts) - model.compute_scores(edited_texts))):.4f}"

    return TableRow(label, len(original_texts), compute_cell)


def build_edit_rows(split: str) -> Iterator[TableRow]:
    """Yield the mean absolute score change under each edit, on articles in `split`."""
    examples = load_examples(f"en/{split}")
    candidates = [row for row in examples if row.title.strip() and len(row.article.split()) < _MAX_ARTICLE_WORDS]
    sample = sample_items(candidates, _EDIT_SAMPLE_SIZE)
    for label, edit in EDITS.items():
        versions = ([render(row.title, row.text) for row in sample] for render in (edit.original, edit.edited))
        yield _make_score_change_row(label, *versions)

    long_real = [row.article for row in examples if not row.fake and len(row.article.split()) > _PADDING_WORDS]
    paddings = [take_first_words(article, _PADDING_WORDS) for article in sample_items(long_real, _EDIT_SAMPLE_SIZE)]
    fake_texts = get_articles(sample_items(filter_by_label(examples, fake=True), _EDIT_SAMPLE_SIZE))
    pairs = list(zip(fake_texts, paddings, strict=False))
    yield _make_score_change_row(
        f"A fake article moved from before to after {_PADDING_WORDS} words of real news",
        [f"{fake}\n\n{real}" for fake, real in pairs],
        [f"{real}\n\n{fake}" for fake, real in pairs],
    )

    texts = get_articles(sample)
    extended_texts = [f"{text}\n\n{sentence}" for text, sentence in zip(texts, cycle(MANIPULATIVE_SENTENCES))]
    yield TableRow(
        "A manipulative sentence added: scores that fall by over 0.01",
        len(texts),
        lambda model: f"{np.mean(model.compute_scores(extended_texts) < model.compute_scores(texts) - 0.01):.1%}",
    )


def _keep_spans(text: str, spans: Spans) -> str:
    return " ".join(text[start:end] for start, end in sorted(spans))


def _delete_spans(text: str, spans: Spans) -> str:
    characters = list(text)
    for start, end in spans:
        characters[start:end] = " " * len(characters[start:end])
    return "".join(characters)


def build_faithfulness_rows(split: str) -> Iterator[TableRow]:
    """Yield comparisons, in `split`, of the top evidence passages with random spans that start at a sentence."""
    texts = get_articles(sample_items(load_examples(f"en/{split}"), _EVIDENCE_SAMPLE_SIZE))

    @cache
    def explain_texts(model: ModelUnderTest) -> list[_ExplainedText]:
        rng, cases = np.random.default_rng(0), []
        for text, response in zip(texts, model.get_responses(texts, details=True), strict=True):
            sign = -1 if response.get("verdict") == "real" else 1
            passages = [passage for passage in response.get("evidence", []) if sign * passage["weight"] > 0]
            top_spans = [(passage["start"], passage["end"]) for passage in passages[:_PASSAGE_COUNT]]
            offsets = rng.permutation([start for start, _ in find_sentence_spans(text, "en")])
            random_spans = [
                (offset, offset + end - start) for offset, (start, end) in zip(offsets, top_spans, strict=False)
            ]
            if top_spans:
                cases.append(_ExplainedText(text, response["fake"], (top_spans, random_spans)))
        return cases

    def measure_coverage(model: ModelUnderTest) -> str:
        return f"{len(explain_texts(model)) / len(texts):.0%}"

    def measure_deletion(model: ModelUnderTest) -> str:
        cases = explain_texts(model)
        scores = model.compute_scores([_delete_spans(case.text, spans) for case in cases for spans in case.span_sets])
        top_change, random_change = np.nanmean(np.abs(scores.reshape(-1, 2) - [[case.score] for case in cases]), axis=0)
        return f"{top_change:.3f} against {random_change:.3f} ({top_change / random_change:.1f}x)"

    def measure_sufficiency(model: ModelUnderTest) -> str:
        cases = [case for case in explain_texts(model) if case.score >= 0.5]
        top_rate, random_rate = (
            model.compute_rate([_keep_spans(case.text, case.span_sets[index]) for case in cases], "fake")
            for index in (0, 1)
        )
        return f"{top_rate:.0%} against {random_rate:.0%}, of {len(cases)}"

    yield TableRow("Articles with evidence", len(texts), measure_coverage)
    yield TableRow("Mean score change when the passages are deleted", len(texts), measure_deletion)
    yield TableRow("Flagged articles still flagged when only the passages are kept", len(texts), measure_sufficiency)
