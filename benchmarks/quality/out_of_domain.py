"""Results on text other than ordinary news articles."""

from collections import Counter
from collections.abc import Iterator, Sequence

from benchmarks.corpus import load_examples
from benchmarks.quality.measurement import (
    ModelUnderTest,
    TableRow,
    filter_by_column,
    filter_by_label,
    get_articles,
    make_flag_rate_rows,
    make_metric_row,
    make_rate_row,
    sample_items,
)
from fakenews.datasets.splits import split_everyday
from fakenews.datasets.types import SPLITS, Example
from fakenews.training.job import TrainingArguments

_LANGUAGES = {"en": "English", "pt": "Portuguese"}
_MIN_GENRE_SIZE = 30
_SAMPLE_SIZE = 200


def _make_worst_genre_row(label: str, examples: Sequence[Example]) -> TableRow:
    counts = Counter(example.metadata["genre"] for example in examples)
    genre_texts = {
        genre: get_articles(filter_by_column(examples, "genre", genre))
        for genre, count in counts.items()
        if count >= _MIN_GENRE_SIZE
    }

    def compute_cell(model: ModelUnderTest) -> str:
        rates = {genre: model.compute_rate(texts, "fake") for genre, texts in genre_texts.items()}
        genre = max(rates, key=rates.__getitem__)
        return f"{rates[genre]:.1%} ({genre.replace('_', '-')}, {counts[genre]} texts)" if rates[genre] else "none"

    return TableRow(label, sum(map(len, genre_texts.values())), compute_cell)


def build_everyday_rows(split: str) -> Iterator[TableRow]:
    """Yield the flag rates of non-news text, fact-checks and satire in `split`."""
    for code, language in _LANGUAGES.items():
        examples = load_examples(f"everyday/{code}", split)
        yield make_rate_row(f"Everyday {language} flagged", examples)
        yield _make_worst_genre_row(f"Everyday {language}: the most flagged genre", examples)
        yield make_rate_row(
            f"{language} recipes: `not_news`", filter_by_column(examples, "genre", "recipe"), "not_news"
        )
        yield make_rate_row(f"{language} fact-checks flagged", filter_by_column(examples, "genre", "fact_check"))
    splits = split_everyday(load_examples("everyday/en") + load_examples("en/satire"), TrainingArguments.seed)
    yield make_rate_row("Satire from unseen outlets flagged", filter_by_label(splits[SPLITS.index(split)], fake=True))


def build_limit_rows(split: str) -> Iterator[TableRow]:
    """Yield the results on collections where style is uninformative or misleading. They have no `split`."""
    for code, language in _LANGUAGES.items():
        claims, label = load_examples(f"limits/claims-{code}"), f"{language} claims and posts"
        yield make_rate_row(f"{label}: false ones called `real`", filter_by_label(claims, fake=True), "real")
        yield make_rate_row(f"{label}: true ones flagged", filter_by_label(claims, fake=False))
    for corpus, label in {"generated": "Machine-generated articles", "restyled": "Style-swapped articles"}.items():
        examples = sample_items(load_examples(f"limits/{corpus}"), _SAMPLE_SIZE)
        yield make_metric_row(f"{label}: ROC-AUC", examples)
        yield from make_flag_rate_rows(label, examples)
    crowd_fakes = filter_by_label(load_examples("classic/perez_amt"), fake=True)
    yield make_rate_row("Neutral-style fakes by crowd workers flagged", crowd_fakes)
    disputed_examples = sample_items(load_examples("en/disputed"), _SAMPLE_SIZE)
    yield make_rate_row("Articles of disputed, partisan outlets flagged", disputed_examples)
