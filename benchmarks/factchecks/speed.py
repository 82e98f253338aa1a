"""Time imports and searches. Each measurement runs in a new process, so that its peak memory is its own."""

import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.factchecks.indexes import build_timing_index, get_corpus_directory, read_all_fact_checks
from benchmarks.tables import format_table, publish_table
from fakenews.backends.sentence_encoders import EMBEDDING_WIDTH, EnglishEncoder, MultilingualEncoder
from fakenews.factchecks.index import FactCheckIndex
from fakenews.training.reranker_data import TWEETS, read_queries, read_unmatched_texts, strip_signature

_QUERY_COUNT, _ARTICLE_COUNT, _START_COUNT = 100, 30, 3
_REFERENCE_RECORD_COUNT = 100_000


def _run_in_process[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def _format_peak_memory() -> str:
    unit = 1 if sys.platform == "darwin" else 1024
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6:,.0f} MB"


def _time_calls(function: Callable[[Any], object], inputs: Sequence[Any]) -> list[float]:
    function(inputs[0])
    durations = []
    for value in inputs:
        start = time.perf_counter()
        function(value)
        durations.append(time.perf_counter() - start)
    return durations


def _format_durations(durations: Sequence[float]) -> str:
    return f"{statistics.median(durations) * 1000:,.0f} ms ({np.quantile(durations, 0.9) * 1000:,.0f})"


def _time_searches(path: Path, queries: Sequence[str], articles: Sequence[str]) -> list[str]:
    index = FactCheckIndex(path)
    return [
        *(_format_durations(_time_calls(index.search, texts)) for texts in (queries, articles)),
        _format_peak_memory(),
    ]


def _time_sentence_transformers(record_count: int, queries: Sequence[str]) -> list[str]:
    """Time only the dense retrieval of the usual pipeline. Its exact search takes as long for random vectors."""
    import torch
    from sentence_transformers import SentenceTransformer, util

    configs = MultilingualEncoder.config, EnglishEncoder.config
    # The multilingual checkpoint is bfloat16, which is much slower on most CPUs.
    models = [SentenceTransformer(config.name, revision=config.revision, device="cpu").float() for config in configs]
    matrices = [util.normalize_embeddings(torch.randn(record_count, EMBEDDING_WIDTH)) for _ in models]

    def search(text: str) -> None:
        for model, matrix in zip(models, matrices, strict=True):
            embedding = model.encode(text, convert_to_tensor=True, normalize_embeddings=True)
            util.semantic_search(embedding, matrix, top_k=30, score_function=util.dot_score)

    return [_format_durations(_time_calls(search, queries)), "", _format_peak_memory(), ""]


def measure_search(directory: Path, record_counts: Sequence[int]) -> None:
    """Publish search latency, peak memory and start-up time for an index of each of `record_counts`."""
    corpus = get_corpus_directory()
    queries = [strip_signature(row["text"]) for row in read_queries(corpus, TWEETS, ["validation"])[:_QUERY_COUNT]]
    articles = read_unmatched_texts(corpus, "en", "news", is_test=False, count=_ARTICLE_COUNT)
    table_rows = []
    for record_count in record_counts:
        path = _run_in_process(build_timing_index, directory, record_count)
        command = [sys.executable, "-m", "fakenews", "check", queries[0], "--factchecks", str(path)]
        start_durations = _time_calls(
            lambda command: subprocess.run(command, capture_output=True, check=True), [command] * _START_COUNT
        )
        cells = _run_in_process(_time_searches, path, queries, articles)
        table_rows.append([f"This package, {record_count:,}", *cells, f"{statistics.median(start_durations):.2f} s"])
        if record_count <= _REFERENCE_RECORD_COUNT and find_spec("sentence_transformers"):
            cells = _run_in_process(_time_sentence_transformers, record_count, queries)
            table_rows.append([f"sentence-transformers, {record_count:,}", *cells])
    header = ["System and fact-checks", "Short query", "Article", "Peak memory", "`check` from process start"]
    publish_table("factcheck-search", format_table(header, table_rows))


def _time_imports(records: Sequence[Any]) -> list[str]:
    with TemporaryDirectory() as directory:
        index, cells = FactCheckIndex(Path(directory, "index.sqlite")), []
        for _ in range(2):
            start = time.perf_counter()
            index.import_records("timing", records)
            cells.append(time.perf_counter() - start)
        minutes = cells[0] / len(records) * _REFERENCE_RECORD_COUNT / 60
        size = index.path.stat().st_size / 1e6
    return [f"{cells[0]:,.0f} s", f"{minutes:.1f} min", f"{cells[1]:.1f} s", f"{size:,.0f} MB", _format_peak_memory()]


def measure_import(record_count: int) -> None:
    """Publish the time to import `record_count` records, evenly spaced among the corpus's fact-checks."""
    records = read_all_fact_checks()
    records = records[:: max(len(records) // record_count, 1)][:record_count]
    header = ["Records", "First import", "Per 100,000", "Unchanged import", "File", "Peak memory"]
    publish_table(
        "factcheck-import", format_table(header, [[f"{len(records):,}", *_run_in_process(_time_imports, records)]])
    )
