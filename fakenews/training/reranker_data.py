"""Build the fact-check reranker's training examples from the corpus."""

import gzip
import json
import random
import re
import shelve
from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from fakenews.factchecks.collection import BLOCK_SIZE, Collection
from fakenews.factchecks.encoding import ENCODING_VERSION, encode_texts
from fakenews.factchecks.passages import MAX_CLAIM_LENGTH, clean_text, find_day_number, split_passages
from fakenews.factchecks.reranker import FEATURE_NAMES, Candidates, Query, iter_candidates
from fakenews.factchecks.search import MAX_PASSAGES
from fakenews.text.articles import join_article

type Row = dict[str, Any]

TWEETS, DEBATES, PORTUGUESE = "checkthat-2022-tweets", "checkthat-2021-debates", "hoaxes-pt-titles"
TRAINING_SPLITS = ("train", "validation")
MAX_PAIRS = 32  # per example

_TWEET_SIGNATURE = re.compile(r"\s*—[^—]*\(@\w+\)\s*\w+ \d+, \d{4}\s*$")
# These counts bound the training time, which is mostly spent embedding the sentences of long texts.
_FIELD_ROW_COUNT, _FIELD_QUERY_COUNT, _INSERTED_QUERY_COUNT, _PORTUGUESE_QUERY_COUNT = 3000, 600, 150, 600
_UNMATCHED_COUNTS = {"en": 300, "pt": 150, "es": 40}  # for each genre
_SMALL_INDEX_SIZES = (3, 3, 30, 300)
# A rough score that selects the pairs worth training on.
_SELECTION_WEIGHTS = {"multilingual_margin": 10, "bm25_margin": 1, "claim_coverage": 2, "date_proximity": 0.5}


class Example(NamedTuple):
    """The best (passage, claim) pairs of one search.

    Attributes:
        kind: The query set, followed by "/removed" if its matches were removed and "/small" for a small index.
        group: Equal for the variants of one query, which must stay in one fold.
        candidates: The pairs.
        passage_indices: The passage of each pair.
        labels: Whether each pair's claim is a match.
        match_count: The number of matches in the index, which may not all be candidates.
    """

    kind: str
    group: str
    candidates: Candidates
    passage_indices: NDArray[np.intp]
    labels: NDArray[np.bool_]
    match_count: int


class EncodingCache:
    """Encodings stored in `directory`, so that a second run embeds nothing."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._path = directory / f"encodings-{ENCODING_VERSION}"

    def encode_texts(self, texts: Sequence[tuple[str, str]]) -> list[bytes]:
        """Return the encoding of each cleaned (claim, title) pair in `texts`."""
        with shelve.open(self._path) as shelf:
            missing_texts = [text for text in dict.fromkeys(texts) if "\n".join(text) not in shelf]
            for batch in tqdm(list(batched(missing_texts, 256, strict=False)), "Embedding", disable=None, leave=False):
                shelf.update(zip(map("\n".join, batch), encode_texts(batch), strict=True))
            return [shelf["\n".join(text)] for text in texts]

    def encode_queries(self, texts: Sequence[str]) -> list[Query]:
        """Return the query of each of `texts`, limited to its first `MAX_PASSAGES` passages."""
        all_passages = [[passage.text for passage in split_passages(text)] for text in texts]
        encodings = iter(self.encode_texts([(text, "") for row in all_passages for text in row[:MAX_PASSAGES]]))
        return [
            Query([next(encodings) for _ in row[:MAX_PASSAGES]], list(map(find_day_number, row)), len(row))
            for row in all_passages
        ]


def read_rows(corpus: Path, name: str) -> list[Row]:
    """Return the rows of the file `name`.jsonl.gz in the directory `corpus`."""
    with gzip.open(corpus / f"{name}.jsonl.gz") as file:
        return list(map(json.loads, file))


def read_fact_checks(corpus: Path, set_name: str) -> list[Row]:
    """Return the fact-checks of `set_name`. The small Portuguese set gets another collection as distractors."""
    distractors = read_rows(corpus, "factchecks/collections/lupa-aosfatos") if set_name == PORTUGUESE else []
    return read_rows(corpus, f"factchecks/{set_name}/factchecks") + distractors


def read_queries(corpus: Path, set_name: str, splits: Sequence[str]) -> list[Row]:
    """Return the queries of `set_name` that are in `splits`."""
    return [row for row in read_rows(corpus, f"factchecks/{set_name}/queries") if row["split"] in splits]


def strip_signature(tweet: str) -> str:
    """Return `tweet` without its "— Name (@account) date" ending, which pasted text lacks."""
    return _TWEET_SIGNATURE.sub("", tweet)


def read_unmatched_texts(corpus: Path, language: str, genre: str, is_test: bool, count: int) -> list[str]:
    """Return up to `count` texts in `language` that are assumed to match nothing; `genre` is everyday or news."""
    news_names = {"en": "en/test" if is_test else "en/validation", "pt": "pt/outlets", "es": "es/news"}
    rows = read_rows(corpus, news_names[language] if genre == "news" else f"everyday/{language}")
    texts = [
        join_article(row["title"], row["text"])
        for row in rows
        if row["label"] == "real"
        and row.get("genre") != "fact_check"
        and ("split" not in row or (row["split"] == "test") == is_test)
    ]
    return random.Random(0).sample(texts, len(texts))[:count]


def read_story_items(corpus: Path, splits: Sequence[str]) -> list[tuple[str, str]]:
    """Return shuffled (text, story id) items: short queries that have one match, and the claims that they match.

    The debates are left out: PolitiFact reviews one claim for each speaker, so equal claims have different labels.
    """
    items: dict[str, str] = {}
    for set_name in (TWEETS, PORTUGUESE):
        claims = {row["id"]: row["claim"] or row["title"] or "" for row in read_fact_checks(corpus, set_name)}
        for query in read_queries(corpus, set_name, splits):
            match_id, *other_ids = query["matches"]
            texts = [strip_signature(query["text"]), claims[match_id]]
            if not other_ids and all(texts) and max(map(len, texts)) <= MAX_CLAIM_LENGTH:
                items |= dict.fromkeys(texts, f"{set_name}/{match_id}")
    return random.Random(0).sample(list(items.items()), len(items))


class _SearchSet:
    """One collection of fact-checks, which turns labeled queries into examples."""

    def __init__(self, cache: EncodingCache, rows: Sequence[Row]) -> None:
        self._cache = cache
        self._row_by_id = {row["id"]: index for index, row in reversed(list(enumerate(rows)))}
        texts = [(clean_text(row["claim"] or ""), clean_text(row["title"] or "")) for row in rows]
        self._encodings = cache.encode_texts(texts)
        self._day_numbers = np.array([find_day_number(row["date"] or "") for row in rows])
        self._collection = Collection(batched(self._encodings, BLOCK_SIZE, strict=False))
        self._random = random.Random(0)

    def iter_examples(self, kind: str, queries: Sequence[Row], with_small_index: bool = True) -> Iterator[Example]:
        """Yield searches for each of `queries`: as it is, with its matches removed, and in a small index."""
        encoded_queries = self._cache.encode_queries([row["text"] for row in queries])
        for row, query in zip(tqdm(queries, kind, disable=None), encoded_queries, strict=True):
            if not query.encodings:
                continue
            matches = [self._row_by_id[match_id] for match_id in row["matches"]]
            results = list(iter_candidates(self._collection, query, self._day_numbers))
            yield _build_example(kind, row["id"], results, matches)
            if not matches:
                continue
            results = list(iter_candidates(self._collection, query, self._day_numbers, matches))
            example = _build_example(f"{kind}/removed", row["id"], results, [])
            yield example
            if with_small_index:
                yield self._search_small_index(kind, row["id"], query, matches, example.candidates.rows[:5].tolist())

    def _search_small_index(
        self, kind: str, group: str, query: Query, matches: list[int], similar: list[int]
    ) -> Example:
        """Search random claims and one similar claim, since a desk's own archive is on the topics of its tips."""
        rows = self._random.sample(range(len(self._encodings)), self._random.choice(_SMALL_INDEX_SIZES))
        rows = [row for row in dict.fromkeys([self._random.choice(similar), *rows]) if row not in matches]
        if self._random.random() < 0.5:
            kind, matches = f"{kind}/removed", []
        rows = [*matches, *rows]
        collection = Collection([[self._encodings[row] for row in rows]])
        results = list(iter_candidates(collection, query, self._day_numbers[rows]))
        return _build_example(f"{kind}/small", group, results, range(len(matches)))


def _build_example(kind: str, group: str, results: Sequence[Candidates], matches: Sequence[int]) -> Example:
    rows, features, modes = map(np.concatenate, zip(*results, strict=True))
    passage_indices = np.repeat(np.arange(len(results)), [len(candidates.rows) for candidates in results])
    scores = features @ np.array([_SELECTION_WEIGHTS.get(name, 0) for name in FEATURE_NAMES])
    # Within one claim, only its three best passages compete, so that a long text still has many distinct claims.
    order = np.argsort(-scores)
    passage_ranks = np.tril(rows[order, None] == rows[order], -1).sum(axis=1)
    selected = order[passage_ranks < 3][:MAX_PAIRS]
    candidates = Candidates(rows[selected], features[selected], modes[selected])
    return Example(kind, group, candidates, passage_indices[selected], np.isin(candidates.rows, matches), len(matches))


def _read_unmatched_queries(corpus: Path, language: str, genre: str) -> list[Row]:
    texts = read_unmatched_texts(corpus, language, genre, is_test=False, count=_UNMATCHED_COUNTS[language])
    return [{"id": f"{language}/{genre}/{index}", "text": text, "matches": []} for index, text in enumerate(texts)]


def _insert_query(query: Row, article: Row, generator: random.Random) -> Row:
    """Return `query` as a paragraph of `article`, at a random passage boundary."""
    text = article["text"]
    offset = generator.choice(split_passages(text)[1 : MAX_PASSAGES - 6] or split_passages(text)).end
    return query | {"text": f"{text[:offset]}\n{query['text']}\n{text[offset:]}"}


def iter_examples(corpus: Path, cache: EncodingCache) -> Iterator[Example]:
    """Yield all examples from the training and validation splits of `corpus`."""
    generator = random.Random(0)
    news, everyday = (_read_unmatched_queries(corpus, "en", genre) for genre in ("news", "everyday"))

    snopes_rows, tweets = read_fact_checks(corpus, TWEETS), read_queries(corpus, TWEETS, TRAINING_SPLITS)
    pasted_tweets = [row | {"text": strip_signature(row["text"])} for row in tweets]
    inserted_tweets = [
        _insert_query(tweet, article, generator)
        for tweet, article in zip(generator.sample(pasted_tweets, _INSERTED_QUERY_COUNT), news, strict=False)
    ]
    snopes = _SearchSet(cache, snopes_rows)
    yield from snopes.iter_examples("tweets", tweets, with_small_index=False)
    yield from snopes.iter_examples("pasted", pasted_tweets)
    yield from snopes.iter_examples("inserted", inserted_tweets, with_small_index=False)
    yield from snopes.iter_examples("unmatched", news + everyday)

    # A review's title against bare claims, and the reverse: these resemble typed tips and one-column archives.
    complete_rows = [row for row in snopes_rows if row["claim"] and len((row["title"] or "").split()) >= 5]
    complete_ids = {row["id"] for row in complete_rows}
    matched_tweets = [row for row in pasted_tweets if complete_ids.issuperset(row["matches"])]
    matched_tweets = generator.sample(matched_tweets, _FIELD_QUERY_COUNT // 2)
    field_ids = {row["id"] for row in generator.sample(complete_rows, _FIELD_ROW_COUNT)}
    field_ids.update(*(row["matches"] for row in matched_tweets))
    complete_rows = [row for row in complete_rows if row["id"] in field_ids]
    for query_field in ("title", "claim"):
        rows = generator.sample(complete_rows, _FIELD_QUERY_COUNT)
        queries = [{"id": row["id"], "text": row[query_field], "matches": [row["id"]]} for row in rows]
        search_set = _SearchSet(cache, [row | {query_field: None} for row in complete_rows])
        yield from search_set.iter_examples("fields", queries)
        yield from search_set.iter_examples("pasted_fields", matched_tweets)

    politifact = _SearchSet(cache, read_fact_checks(corpus, DEBATES))
    yield from politifact.iter_examples("debates", read_queries(corpus, DEBATES, TRAINING_SPLITS))
    yield from politifact.iter_examples("unmatched", news[::3] + everyday[::2])

    portuguese = _SearchSet(cache, read_fact_checks(corpus, PORTUGUESE))
    messages = generator.sample(read_queries(corpus, PORTUGUESE, TRAINING_SPLITS), _PORTUGUESE_QUERY_COUNT)
    yield from portuguese.iter_examples("portuguese", messages)
    for language in ("pt", "es"):
        for genre in ("news", "everyday"):
            yield from portuguese.iter_examples("unmatched", _read_unmatched_queries(corpus, language, genre))
