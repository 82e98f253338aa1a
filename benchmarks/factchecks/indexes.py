"""Build the indexes that the benchmarks search. Building one again embeds nothing."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from itertools import chain, cycle
from pathlib import Path

from benchmarks.corpus import get_corpus_path
from benchmarks.tables import ROOT
from fakenews.factchecks.index import FactCheckIndex
from fakenews.factchecks.storage import FIELD_NAMES
from fakenews.factchecks.types import FactCheck
from fakenews.training.reranker_data import DEBATES, PORTUGUESE, TWEETS, Row, read_fact_checks, read_rows

CACHE_DIRECTORY = ROOT / "build/factchecks"


def get_corpus_directory() -> Path:
    """Return the directory that `FAKENEWS_CORPUS` names."""
    return get_corpus_path("factchecks").parent


def convert_rows(rows: Iterable[Row]) -> Iterator[FactCheck]:
    """Yield the corpus `rows` that have a claim or a title as records."""
    return (FactCheck(**{name: row.get(name) for name in FIELD_NAMES}) for row in rows if row["claim"] or row["title"])


def build_set_index(directory: Path, set_name: str, excluded_ids: Set[str] = frozenset()) -> FactCheckIndex:
    """Return an index in `directory` of the fact-checks of `set_name` but `excluded_ids`, with their ids as URLs."""
    index = FactCheckIndex(directory / f"{set_name}.sqlite")
    rows = [row | {"url": row["id"]} for row in read_fact_checks(get_corpus_directory(), set_name)]
    if not index.get_summary().count:
        index.import_records(set_name, convert_rows(rows))
    if excluded_ids:  # in a copy, so that the embeddings of the excluded rows are not lost
        index = FactCheckIndex(index.path.copy(directory / "subset.sqlite"))
        index.import_records(set_name, convert_rows(row for row in rows if row["id"] not in excluded_ids))
    return index


def read_all_fact_checks() -> list[FactCheck]:
    """Return every fact-check in the corpus, once for each distinct claim and title."""
    corpus = get_corpus_directory()
    names = [f"factchecks/{set_name}/factchecks" for set_name in (TWEETS, DEBATES, PORTUGUESE)]
    names += sorted(
        f"factchecks/collections/{path.name.split('.')[0]}" for path in corpus.glob("factchecks/collections/*")
    )
    records = convert_rows(chain.from_iterable(read_rows(corpus, name) for name in names))
    return list({(record.claim, record.title): record for record in records}.values())


def iter_timing_records(count: int) -> Iterator[FactCheck]:
    """Yield `count` records with distinct URLs, repeating the corpus's fact-checks as often as necessary."""
    for number, record in zip(range(count), cycle(read_all_fact_checks())):
        yield replace(record, url=f"https://example.org/{number}")


def build_full_index(directory: Path) -> FactCheckIndex:
    """Return an index in `directory` of every fact-check in the corpus."""
    index = FactCheckIndex(directory / "all.sqlite")
    if not index.get_summary().count:
        index.import_records("all", read_all_fact_checks())
    return index


def build_timing_index(directory: Path, count: int) -> Path:
    """Return the path of an index in `directory` that has `count` timing records."""
    path = directory / f"timing-{count}.sqlite"
    if not path.exists():
        index = FactCheckIndex(build_full_index(directory).path.copy(directory / "subset.sqlite"))
        index.import_records("all", iter_timing_records(count))
        index.path.rename(path)
    return path
