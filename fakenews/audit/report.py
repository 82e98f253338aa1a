"""Build the audit report: leaks, duplicates and data set statistics."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from textwrap import shorten
from typing import Any

import numpy as np

from fakenews.audit.leakage import SERIOUS_LEAK_SCORE, Leak, find_leaks, sample_examples
from fakenews.datasets.deduplication import find_duplicates
from fakenews.datasets.splits import require_both_labels
from fakenews.datasets.types import Dataset, Example
from fakenews.evaluation.metrics import MIN_RELIABLE_ROWS
from fakenews.text.language import detect_main_language, load_stopwords
from fakenews.text.tokenization import CleaningConfig, ContentCleaner

_PREVIEW_CHARACTERS = 100
_MAX_GROUPS, _MAX_ROWS_PER_GROUP = 1000, 20
_CLEANED_LEAK_REMEDY = (
    "Nothing, for the default recipe: its cleaning removes this. Before you train anything else, put both labels "
    "through the same cleaning."
)
_REMEDIES = {
    "metadata": (
        "No model here reads this column; keep it out of any other. The labels were probably collected separately, so "
        "add articles of both labels for the same sources and dates, and test on sources that were not trained on."
    ),
    "marker": (
        "If it is a footer, a credit, a symbol or a site's name, delete it from every article. If it is a topic or "
        "part of the writing, add articles of the other label that have it too."
    ),
    "length": "Cut both labels to the same length, or collect long and short articles of each.",
    "typography": "Collect and clean both labels in the same way, or add articles of the other label that have it too.",
    "style": (
        "Read the examples. If it is how such articles are written, keep it. If it comes from how they were collected, "
        "clean both labels in the same way."
    ),
}


def _identify_example(example: Example) -> dict[str, str]:
    """Return the file, row, label and first words that identify `example`."""
    return {
        "source": example.source,
        "place": f"row {example.row}",
        "label": "fake" if example.fake else "real",
        "opening": shorten(example.article[: 4 * _PREVIEW_CHARACTERS], _PREVIEW_CHARACTERS, placeholder="…"),
    }


def _serialize_leak(leak: Leak) -> dict[str, Any]:
    """Return `leak` as JSON data, with its remedy."""
    return vars(leak) | {
        "remedy": _REMEDIES[leak.kind] if leak.reaches_model or leak.kind == "metadata" else _CLEANED_LEAK_REMEDY,
        "examples": [_identify_example(example) | {"shows": context} for example, context in leak.examples],
    }


def _list_duplicate_groups(
    examples: Sequence[Example], exact_ids: list[int], near_ids: list[int]
) -> list[dict[str, Any]]:
    """Return the duplicate groups: those with both labels, then those in several splits, then the largest."""
    members = defaultdict(list)
    for row, group_id in enumerate(near_ids):
        members[group_id].append(row)
    groups: list[dict[str, Any]] = [
        {
            "both_labels": len({examples[row].fake for row in rows}) > 1,
            "across_splits": len({examples[row].split for row in rows} - {None}) > 1,
            "size": len(rows),
            "exact": len({exact_ids[row] for row in rows}) == 1,
            "rows": rows[:_MAX_ROWS_PER_GROUP],
        }
        for rows in members.values()
        if len(rows) > 1
    ]
    groups.sort(key=lambda group: (group["both_labels"], group["across_splits"], group["size"]), reverse=True)
    return [
        group | {"rows": [_identify_example(examples[row]) for row in group["rows"]]} for group in groups[:_MAX_GROUPS]
    ]


_WORD_SAMPLE_SIZE = 10_000
_FREQUENT_WORD_COUNT = 20
_LENGTH_BIN_EDGES = [0, *(2**power for power in range(2, 15))]


def _summarize_lengths(examples: Sequence[Example]) -> dict[str, Any]:
    word_counts = np.array([len(example.title.split()) + len(example.text.split()) for example in examples])
    quantiles = np.quantile(word_counts, [0, 0.25, 0.5, 0.75, 1]).tolist()
    counts = np.bincount(np.digitize(word_counts, _LENGTH_BIN_EDGES) - 1, minlength=len(_LENGTH_BIN_EDGES)).tolist()
    return {
        **dict(zip(("min", "q1", "median", "q3", "max"), quantiles, strict=True)),
        "mean": round(float(word_counts.mean()), 1),
        "histogram": dict(zip(map(str, _LENGTH_BIN_EDGES), counts, strict=True)),
    }


def _count_frequent_words(examples: Sequence[Example], language: str | None) -> dict[str, int]:
    cleaner = ContentCleaner(CleaningConfig(strip_reuters=False, any_alphabet=True), load_stopwords(language))
    counts: Counter[str] = Counter()
    for example in sample_examples(examples, _WORD_SAMPLE_SIZE):
        counts.update(cleaner.tokenize(example.article, 1000).words)
    return dict(counts.most_common(_FREQUENT_WORD_COUNT))


def _describe_columns(examples: Sequence[Example]) -> dict[str, dict[str, Any]]:
    def describe_column(values: list[str]) -> dict[str, Any]:
        distinct_values = {value for value in values if value and not value.isspace()}
        is_numeric = all(value.lstrip("-").replace(".", "", 1).isdigit() for value in distinct_values)
        return {
            "type": "empty" if not distinct_values else "number" if is_numeric else "text",
            "missing": sum(value not in distinct_values for value in values),
            "distinct": len(distinct_values),
        }

    metadata_columns = dict.fromkeys(name for example in examples for name in example.metadata)
    return {
        **{
            name: describe_column([example.metadata.get(name, "") for example in examples]) for name in metadata_columns
        },
        "title": describe_column([example.title for example in examples]),
        "text": describe_column([example.text for example in examples]),
    }


def _count_duplicates(examples: Sequence[Example], exact_ids: list[int], near_ids: list[int]) -> dict[str, int]:
    distinct, cluster_count = len(set(exact_ids)), len(set(near_ids))
    labeled_groups = {(group, example.fake) for group, example in zip(exact_ids, examples, strict=True)}
    split_groups = {(group, example.split) for group, example in zip(near_ids, examples, strict=True) if example.split}
    return {
        "exact": len(examples) - distinct,
        "near": distinct - cluster_count,
        "with_both_labels": len(labeled_groups) - distinct,
        "across_splits": len(split_groups) - len({group for group, _ in split_groups}),
    }


def _summarize_leaks(leaks: list[Leak], minority_count: int) -> str:
    """Return the report's headline for `leaks`, strongest first. `minority_count` is the size of the rarer label."""
    is_small = minority_count < MIN_RELIABLE_ROWS
    if not leaks:
        if is_small:
            return f"Too few articles to rule out leaks: one label has {minority_count}. None was detected."
        return "No leaks were found."
    serious_leaks = [leak for leak in leaks if leak.score >= SERIOUS_LEAK_SCORE]
    learnable_leaks = [leak for leak in serious_leaks if leak.reaches_model]
    text_leaks = [leak for leak in serious_leaks if leak.kind != "metadata"]
    leak = (learnable_leaks or text_leaks or leaks)[0]
    name = f"the column {leak.name}" if leak.kind == "metadata" else leak.name
    evidence = f"One feature alone predicts {leak.score:.0%} of labels: {name}."
    if learnable_leaks:
        advice = f"The default recipe would learn {len(learnable_leaks)} of them. Fix the data before you train."
    elif text_leaks:
        advice = "The default recipe's cleaning removes it, but other models would learn it."
    else:
        advice = "No recipe reads that column, but the labels may come from different sources."
    if serious_leaks:
        headline = f"Serious leaks: {len(serious_leaks)}. {evidence} {advice}"
    else:
        headline = f"Weak leaks: {len(leaks)}. {evidence}"
    return headline + is_small * f" One label has only {minority_count} articles, so other leaks may be undetected."


def audit_dataset(dataset: Dataset) -> dict[str, Any]:
    """Return the audit of `dataset` as JSON data, or raise `DataError` if it lacks a label."""
    examples = dataset.examples
    require_both_labels(np.array([example.fake for example in examples]))
    by_label = {label: [row for row in examples if row.fake == (label == "fake")] for label in ("fake", "real")}
    language = detect_main_language([example.article for example in examples])
    leaks = find_leaks(examples)
    exact_ids, near_ids = (ids.tolist() for ids in find_duplicates(example.article for example in examples))
    return {
        "summary": _summarize_leaks(leaks, min(map(len, by_label.values()))),
        "sources": dataset.sources,
        "rows": len(examples),
        "dropped": dict(dataset.dropped),
        "labels": {label: len(rows) for label, rows in by_label.items()},
        "language": language,
        "outlets": {label: len({example.outlet for example in rows} - {None}) for label, rows in by_label.items()},
        "columns": _describe_columns(examples),
        "duplicates": _count_duplicates(examples, exact_ids, near_ids),
        "duplicate_groups": _list_duplicate_groups(examples, exact_ids, near_ids),
        "lengths": {label: _summarize_lengths(rows) for label, rows in by_label.items()},
        "frequent_words": {label: _count_frequent_words(rows, language) for label, rows in by_label.items()},
        "leaks": [_serialize_leak(leak) for leak in leaks],
    }
