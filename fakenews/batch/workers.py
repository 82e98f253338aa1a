"""Score chunks of articles in the background, on a thread or in a process pool."""

import os
import pickle
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from fakenews.concurrency import open_process_pool
from fakenews.errors import ArticleError
from fakenews.inference.predictor import Predictor, load
from fakenews.inference.types import (
    Assessment,
    Explanation,
    format_excerpt,
    format_result_cells,
    get_evidence_direction,
)
from fakenews.storage.directory import MODEL_KINDS

IN_PROCESS_SECONDS = 2.0  # a shorter job would not recover the time that worker processes need to start
_MAX_PROCESSES = 16  # each holds a copy of the model

type Chunk = Sequence[tuple[dict[str, Any], bool]]  # articles, each with `Row.is_partial`
type ResultCells = dict[str, Any]  # those of `format_result_cells`, and any `evidence`


class ChunkScorer(NamedTuple):
    """Scores a stream of chunks.

    Attributes:
        map_chunks: Yields each chunk's results in order, while it scores a bounded number of later chunks.
        has_details: The results include evidence, and the table gets the detail columns.
    """

    map_chunks: Callable[[Iterable[Chunk]], Iterator[Sequence[ResultCells]]]
    has_details: bool


def _get_result_cells(result: Assessment | ArticleError, is_partial: bool) -> ResultCells:
    cells = format_result_cells(result.mark_partly_read() if is_partial and isinstance(result, Assessment) else result)
    if isinstance(result, Explanation) and result.evidence:
        cells["evidence"] = "\n".join(
            f"toward {get_evidence_direction(passage)} {passage.weight:+.2f}: {format_excerpt(passage)}"
            for passage in result.evidence
        )
    return cells


def _score_chunk(predictor: Predictor, details: bool, options: dict[str, Any], chunk: Chunk) -> list[ResultCells]:
    score_articles = predictor.explain_many if details else predictor.assess_many
    results = score_articles([article for article, _ in chunk], **options)
    return [_get_result_cells(result, is_partial) for result, (_, is_partial) in zip(results, chunk, strict=True)]


@lru_cache(maxsize=1)
def _load_predictor(model: Path | bytes) -> Predictor:
    return pickle.loads(model) if isinstance(model, bytes) else load(model)


def score_chunk_in_worker(
    model: Path | bytes, details: bool, options: dict[str, Any], chunk: Chunk
) -> list[ResultCells]:
    """Return the results of `chunk`. `model` is a model directory or a pickled `Predictor`, loaded once per process."""
    return _score_chunk(_load_predictor(model), details, options, chunk)


def _take_until_timeout(chunks: Iterator[Chunk], timeout_seconds: float) -> Iterator[Chunk]:
    deadline = time.monotonic() + timeout_seconds
    while time.monotonic() < deadline and (chunk := next(chunks, None)) is not None:
        yield chunk


@contextmanager
def open_thread_worker(predictor: Predictor, details: bool = False, **options: Any) -> Iterator[ChunkScorer]:
    """Yield a scorer that runs on a thread of this process.

    Args:
        predictor: The model.
        details: Compute evidence.
        **options: `language`, `base_rate` and `threshold`.
    """
    with ThreadPoolExecutor(1) as pool:
        yield ChunkScorer(partial(pool.map, partial(_score_chunk, predictor, details, options), buffersize=2), details)


@contextmanager
def open_local_workers(predictor: Predictor, details: bool = False, **options: Any) -> Iterator[ChunkScorer]:
    """Yield a scorer like `open_thread_worker`'s. Cleaning holds the GIL, so it moves a long job to a process pool."""
    process_count = min(os.process_cpu_count() or 1, _MAX_PROCESSES)
    with open_thread_worker(predictor, details, **options) as thread_scorer:
        if process_count == 1 or MODEL_KINDS[predictor.default.config.kind].uses_all_cores:
            yield thread_scorer
            return
        with open_process_pool(process_count) as process_pool:
            score_in_worker = partial(score_chunk_in_worker, predictor.default.path, details, options)

            def map_chunks(chunks: Iterable[Chunk]) -> Iterator[Sequence[ResultCells]]:
                chunks = iter(chunks)
                yield from thread_scorer.map_chunks(_take_until_timeout(chunks, IN_PROCESS_SECONDS))
                yield from process_pool.map(score_in_worker, chunks, buffersize=2 * process_count)

            yield ChunkScorer(map_chunks, details)
