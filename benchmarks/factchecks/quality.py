"""Measure ranking, thresholds, calibration and story grouping on the test splits, through the public API."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.factchecks.indexes import build_full_index, build_set_index, convert_rows, get_corpus_directory
from benchmarks.tables import format_table, publish_table
from fakenews.factchecks.claims import encode_claims, find_same_claims
from fakenews.factchecks.index import FactCheckIndex
from fakenews.factchecks.reranker import load_reranker
from fakenews.factchecks.types import FactCheck
from fakenews.training.reranker import compute_average_precision, compute_pairwise_scores
from fakenews.training.reranker_data import (
    DEBATES,
    PORTUGUESE,
    TWEETS,
    Row,
    read_fact_checks,
    read_queries,
    read_story_items,
    read_unmatched_texts,
    strip_signature,
)

# Label: the set of the queries, the set of the fact-checks, and whether tweets keep their ending.
_QUERY_SETS = {
    "2021 tweets": ("checkthat-2021-tweets", TWEETS, True),
    "2022 tweets": (TWEETS, TWEETS, True),
    "2021 tweets, without their ending": ("checkthat-2021-tweets", TWEETS, False),
    "2022 tweets, without their ending": (TWEETS, TWEETS, False),
    "2021 debates": (DEBATES, DEBATES, True),
    "Portuguese messages": (PORTUGUESE, PORTUGUESE, True),
}
_UNMATCHED_COUNTS = {"en": 200, "pt": 100, "es": 50}
_SCORE_BIN_EDGES = (0, 0.2, 0.4, 0.6, 0.8, 0.95, 1)
# A query's matches are removed in one of this many rounds, so that the index need not be rewritten for each query.
_REMOVAL_ROUND_COUNT = 2


def _search_without_matches(directory: Path, set_name: str, queries: Sequence[Row]) -> list[float]:
    """Return the best score of each query, in an order of their own, in an index that lacks its matches."""
    scores = []
    for round_index in range(_REMOVAL_ROUND_COUNT):
        batch = queries[round_index::_REMOVAL_ROUND_COUNT]
        index = build_set_index(directory, set_name, {match_id for query in batch for match_id in query["matches"]})
        scores += [max((match.score for match in index.search(query["text"], 1, 0)), default=0) for query in batch]
    return scores


def measure_ranking(directory: Path) -> None:
    """Publish MAP@5, the rates at the shipped threshold, and the calibration of the best match's score."""
    threshold, table_rows = load_reranker().match_threshold, []
    best_matches: list[tuple[float, bool]] = []
    for label, (query_set, set_name, keeps_signature) in _QUERY_SETS.items():
        queries = read_queries(get_corpus_directory(), query_set, ["test"])
        queries = [query if keeps_signature else query | {"text": strip_signature(query["text"])} for query in queries]
        removed_scores = _search_without_matches(directory, set_name, queries)
        index, outcomes = build_set_index(directory, set_name), []
        for query in queries:
            matches = index.search(query["text"], 5, 0)
            is_match = np.array([match.url in query["matches"] for match in matches], bool)
            is_shown = np.array([match.score >= threshold for match in matches[:3]], bool)
            shown_labels = is_match[:3][is_shown]
            precision = compute_average_precision(is_match, len(query["matches"]))
            outcomes.append((precision, shown_labels.any(), not shown_labels[:1].all()))
            if keeps_signature and matches:
                best_matches.append((matches[0].score, is_match[0]))
        if keeps_signature:
            best_matches += [(score, False) for score in removed_scores]
        mean_precision, *rates = np.mean(outcomes, axis=0)
        rates.append(np.mean(np.array(removed_scores) >= threshold))
        standard_error = np.std([outcome[0] for outcome in outcomes]) / np.sqrt(len(queries))
        cells = [f"{mean_precision:.3f} ± {standard_error:.3f}", *(f"{rate:.1%}" for rate in rates)]
        table_rows.append([label, len(queries), *cells])
    header = ["Test set", "Queries", "MAP@5", "Match shown", "Another shown first", "Any shown, match removed"]
    publish_table("factcheck-ranking", format_table(header, table_rows))

    scores, labels = np.array(best_matches).T
    bins = np.digitize(scores, _SCORE_BIN_EDGES[1:-1])
    bin_rows = [
        [f"{low} to {high}", mask.sum(), f"{scores[mask].mean():.2f}", f"{labels[mask].mean():.2f}"]
        for number, (low, high) in enumerate(pairwise(_SCORE_BIN_EDGES))
        if (mask := bins == number).any()
    ]
    header = ["Best score", "Searches", "Mean score", "Fraction that are the labeled match"]
    publish_table("factcheck-calibration", format_table(header, bin_rows))


def measure_small_indexes(directory: Path) -> None:
    """Publish the rates at the shipped threshold for tweets without their ending, in indexes of a few fact-checks."""
    corpus, table_rows = get_corpus_directory(), []
    queries = [*read_queries(corpus, "checkthat-2021-tweets", ["test"]), *read_queries(corpus, TWEETS, ["test"])]
    rows = {row["id"]: row | {"url": row["id"]} for row in read_fact_checks(corpus, TWEETS)}
    index = FactCheckIndex(directory / "small.sqlite")
    for size in (4, 100):
        is_shown = defaultdict(list)
        for start in range(0, min(25 * size, len(queries) - 2 * size), size):
            present, absent = queries[start : start + size], queries[start + size : start + 2 * size]
            kept_ids = {match_id for query in present for match_id in query["matches"]}
            index.import_records("small", convert_rows(rows[match_id] for match_id in sorted(kept_ids)))
            for query in [*present, *absent]:
                urls = {match.url for match in index.search(strip_signature(query["text"]))}
                has_match = not kept_ids.isdisjoint(query["matches"])
                is_shown[has_match].append(bool(urls.intersection(query["matches"]) if has_match else urls))
        table_rows.append([size, *(f"{np.mean(is_shown[key]):.1%} of {len(is_shown[key])}" for key in (True, False))])
    header = ["Fact-checks in the index", "Match shown", "Any shown, match absent"]
    publish_table("factcheck-small", format_table(header, table_rows))


def measure_unmatched(directory: Path) -> None:
    """Publish how often everyday text and real news get a match."""
    full_index = build_full_index(directory)
    table_rows = []
    for language, count in _UNMATCHED_COUNTS.items():
        indexes = build_set_index(directory, TWEETS if language == "en" else PORTUGUESE), full_index
        for genre in ("everyday", "news"):
            texts = read_unmatched_texts(get_corpus_directory(), language, genre, is_test=True, count=count)
            rates = [np.mean([bool(matches) for matches in index.search_many(texts)]) for index in indexes]
            table_rows.append([f"{language}, {genre}", len(texts), *(f"{rate:.1%}" for rate in rates)])
    header = ["Texts", "Count", "One set's index", f"All {full_index.get_summary().count:,} fact-checks"]
    publish_table("factcheck-unmatched", format_table(header, table_rows))


def measure_stories() -> None:
    """Publish the pairwise precision and recall of grouping short texts by claim."""
    texts, story_ids = zip(*read_story_items(get_corpus_directory(), ["test"]), strict=True)
    precision, recall = compute_pairwise_scores(story_ids, find_same_claims(encode_claims(texts)), 0)
    row = [len(texts), len(set(story_ids)), f"{precision:.1%}", f"{recall:.1%}"]
    publish_table(
        "factcheck-stories", format_table(["Texts", "Stories", "Pairwise precision", "Pairwise recall"], [row])
    )


def measure_languages(directory: Path) -> None:
    """Publish the matches within and across languages for invented claims, their paraphrases and related claims."""
    with Path(__file__).with_name("invented-claims.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    claims, paraphrases, others = (
        [row for row in rows if row["role"] == role] for role in ("claim", "paraphrase", "other")
    )
    languages, table_rows = list(_UNMATCHED_COUNTS), []
    index = FactCheckIndex(directory / "small.sqlite")
    for index_language in languages:
        index.import_records("small", [FactCheck(claim=row[index_language], url=row["group"]) for row in claims])
        cells = []
        for language in languages:
            match_count = sum(
                row["group"] in {match.url for match in index.search(row[language])} for row in paraphrases
            )
            cells.append(f"{match_count} / {sum(bool(index.search(row[language])) for row in others)}")
        table_rows.append([index_language, *cells])
    header = [f"Language of the {len(claims)} fact-checks", *(f"Text in {language}" for language in languages)]
    publish_table("factcheck-languages", format_table(header, table_rows))
