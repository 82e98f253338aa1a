"""Accuracy on unseen outlets: overall, by group, by length and on other collections."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.corpus import load_examples
from benchmarks.quality.measurement import (
    TableRow,
    filter_by_column,
    filter_by_label,
    make_flag_rate_rows,
    make_metric_row,
    make_rate_row,
    sample_items,
)
from fakenews.datasets.types import Example
from fakenews.text.normalization import take_first_words

_LENGTH_SAMPLE_SIZE, _COLLECTION_SAMPLE_SIZE = 600, 200
# Model-labeled: outlets based outside the United States, by top-level domain or by name.
_NON_US_SUFFIXES = (".uk", ".au", ".ca", ".ng", ".ph", ".eu")
_NON_US_OUTLETS = (
    "aljazeera.com dailynewsegypt.com edmontonsun.com forbesindia.com france24.com jpost.com koreaherald.com "
    "medicalnewstoday.com premiumtimesng.com punchng.com rappler.com sciencealert.com sky.com techradar.com "
    "theguardian.com thestar.com vanguardngr.com"
).split()
_PORTUGUESE_COLLECTIONS = {
    "fakebr": "Fake.br news, truncated to equal lengths",
    "outlets": "Unseen outlets",
    "fakeonline": "Hoax messages and newspaper articles",
    "messages": "Chat messages",
}
_EXTERNAL_COLLECTIONS = {
    "classic/horne_2017": "Horne and Adalı, political news",
    "classic/mcintire": "McIntire",
    "classic/kaggle2018": "Kaggle 2018",
    "classic/welfake": "WELFake",
    "classic/perez_celebrity": "Celebrity gossip",
    "classic/perez_amt": "Neutral-style fakes by crowd workers",
    "pt/fakenewsset": "FakeNewsSet, Portuguese sentences",
    "pt/factckbr": "FACTCK.BR, Portuguese sentences",
}


def _is_non_us(example: Example) -> bool:
    outlet = example.outlet or ""
    return outlet in _NON_US_OUTLETS or outlet.endswith(_NON_US_SUFFIXES)


def build_headline_rows(split: str) -> Iterator[TableRow]:
    """Yield the README's metrics for English news in `split`."""
    examples = load_examples(f"en/{split}")
    yield make_metric_row("ROC-AUC", examples, with_interval=True)
    yield make_metric_row("Fake articles flagged", examples, "recall", with_interval=True)
    yield make_metric_row("Real articles flagged", examples, "false_alarms", with_interval=True)


def build_english_rows(split: str) -> Iterator[TableRow]:
    """Yield all metrics for English news in `split`."""
    yield from build_headline_rows(split)
    examples = load_examples(f"en/{split}")
    yield make_metric_row("Calibration error", examples, "calibration_error")
    fact_checked = filter_by_column(examples, "label_basis", "fact_check")
    yield make_metric_row("ROC-AUC on fact-checked articles", fact_checked, with_interval=True)
    bodies = [replace(example, title="") for example in examples]
    yield make_metric_row("Without the headline: ROC-AUC", bodies)
    yield from make_flag_rate_rows("Without the headline", bodies)


def build_transfer_rows(split: str) -> Iterator[TableRow]:
    """Yield the metrics for English news from other collections. They are validation data under either `split`."""
    examples = load_examples("en/transfer")
    yield make_metric_row("ROC-AUC", examples, with_interval=True)
    yield from make_flag_rate_rows("Articles", examples)


def build_portuguese_rows(split: str) -> Iterator[TableRow]:
    """Yield the metrics for `split` of each Portuguese collection."""
    for corpus, label in _PORTUGUESE_COLLECTIONS.items():
        examples = load_examples(f"pt/{corpus}", split)
        yield make_metric_row(f"{label}: ROC-AUC", examples)
        yield from make_flag_rate_rows(label, examples)


def build_verdict_rows(split: str) -> Iterator[TableRow]:
    """Yield the rate of the verdict `real`, and of each reason for `unsure`, in `split`."""
    for label, fake in {"Real": False, "Fake": True}.items():
        examples = filter_by_label(load_examples(f"en/{split}"), fake=fake)
        for outcome in ("real", "mixed_signs", "not_news", "too_little_text", "partly_read"):
            yield make_rate_row(f"{label} articles: `{outcome}`", examples, outcome)


def build_group_rows(split: str) -> Iterator[TableRow]:
    """Yield the false positive rate in `split` by political orientation, country and subject."""
    examples = filter_by_label(load_examples(f"en/{split}"), fake=False)
    for orientation in ("left", "center", "right"):
        yield make_rate_row(
            f"{orientation.capitalize()} (AllSides)", filter_by_column(examples, "raw_label", orientation)
        )
    yield make_rate_row("United States", [example for example in examples if not _is_non_us(example)])
    yield make_rate_row("Other countries", list(filter(_is_non_us, examples)))
    yield make_rate_row("Health news", filter_by_column(examples, "collection", "healthstory", "chiron_2025"))


def build_length_rows(split: str) -> Iterator[TableRow]:
    """Yield the metrics for prefixes of the same articles in `split`."""
    examples = sample_items([row for row in load_examples(f"en/{split}") if row.title.strip()], _LENGTH_SAMPLE_SIZE)
    prefixes = {"Headline": [replace(example, text="") for example in examples]}
    for word_count in (50, 150):
        prefixes[f"First {word_count} words"] = [
            replace(example, title="", text=take_first_words(example.article, word_count)) for example in examples
        ]
    for label, truncated_examples in prefixes.items():
        yield make_metric_row(f"{label}: ROC-AUC", truncated_examples)
        yield make_metric_row(f"{label}: calibration error", truncated_examples, "calibration_error")
        yield from make_flag_rate_rows(label, truncated_examples)


def build_external_rows(split: str) -> Iterator[TableRow]:
    """Yield the ROC-AUC on collections unused in training and model selection. They have no `split`."""
    for corpus, label in _EXTERNAL_COLLECTIONS.items():
        yield make_metric_row(label, sample_items(load_examples(corpus), _COLLECTION_SAMPLE_SIZE))


def build_refusal_rows(split: str) -> Iterator[TableRow]:
    """Yield the rate of `unsupported_language` errors on English and Portuguese text in `split`."""
    english_examples = load_examples(f"en/{split}")
    for label, examples in {
        "Real English articles": filter_by_label(english_examples, fake=False),
        "English headlines": [replace(example, text="") for example in english_examples if example.title.strip()],
        "Portuguese articles": load_examples("pt/fakebr", split) + load_examples("pt/outlets", split),
        "Portuguese chat messages": load_examples("pt/messages", split),
    }.items():
        yield make_rate_row(label, examples, "unsupported_language")
