"""Score chunks on a Dask cluster. Only the client reads and writes files, so workers need no shared disk."""

import hashlib
import json
import logging
import pickle
import sqlite3
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import dask
from distributed import Client

from fakenews import __version__
from fakenews.batch.workers import Chunk, ChunkScorer, ResultCells
from fakenews.errors import DataError
from fakenews.inference.predictor import Predictor

logger = logging.getLogger(__name__)

_CONNECT_TIMEOUT_SECONDS, _WORKER_TIMEOUT_SECONDS = 10, 60
_CHUNKS_PER_WORKER = 3


def _make_worker_functions(details: bool, options: dict[str, Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Return the function that checks a worker's installation, and the one that scores a JSON chunk there.

    Local functions are pickled with their code, so that a scheduler or worker without this package can unpickle them.
    For the same reason, their annotations name no type of this package.
    """

    def find_installation_error() -> str | None:
        try:
            import fakenews.batch.workers
        except ImportError as error:
            return str(error)
        return None if fakenews.__version__ == __version__ else f"it has version {fakenews.__version__}"

    def score_payload(pickled_predictor: bytes, payload: str) -> list[Any]:
        if error_message := find_installation_error():
            raise ImportError(error_message)
        from fakenews.batch.workers import score_chunk_in_worker

        return score_chunk_in_worker(pickled_predictor, details, options, json.loads(payload))

    return find_installation_error, score_payload


@contextmanager
def _connect_client(address: str) -> Iterator[Client]:
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DataError(f"No Dask scheduler answers at {address}. Start one with `dask scheduler`.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise DataError(f"The scheduler at {address} has no workers. Start them with `dask worker`.") from error
        expected_python = "{}.{}".format(*sys.version_info)  # pickled code runs only on the Python that compiled it
        versions: Any = client.get_versions()
        for node in [versions["scheduler"], *versions["workers"].values()]:
            if not (python := node["host"]["python"]).startswith(f"{expected_python}."):
                raise DataError(f"The cluster runs Python {python}; expected {expected_python}, as on this machine.")
        yield client


def _check_workers(client: Client, find_installation_error: Callable[[], str | None]) -> tuple[list[str], list[str]]:
    """Return the addresses of the workers that can score, and a message for each of the others.

    Raises:
        DataError: No worker can score.
    """
    errors = client.run(find_installation_error)
    error_messages = [
        f"The worker at {address} cannot score ({error}). Install fakenews {__version__} there."
        for address, error in errors.items()
        if error
    ]
    if error_messages and len(error_messages) == len(errors):
        raise DataError(error_messages[0])
    return [address for address, error in errors.items() if not error], error_messages


@contextmanager
def _open_checkpoint(
    path: Path, job_key: bytes, score_payload: Callable[[str], Sequence[ResultCells]]
) -> Iterator[Callable[[Chunk], Sequence[ResultCells]]]:
    """Yield a thread-safe function that scores a chunk, unless the checkpoint at `path` has its results."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = threading.Lock()
    with closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as database:
        try:
            database.execute("CREATE TABLE IF NOT EXISTS chunks (key TEXT PRIMARY KEY, outcomes TEXT)")
        except sqlite3.DatabaseError as error:
            raise DataError(f"{path} is not a usable progress file ({error}). Move or delete it.") from error
        if chunk_count := database.execute("SELECT count(*) FROM chunks").fetchone()[0]:
            logger.info("Resuming: %d chunks were scored before", chunk_count)

        def score_chunk(chunk: Chunk) -> Sequence[ResultCells]:
            payload = json.dumps(chunk, default=lambda _: [])  # bytes become a list, which is refused just the same
            key = hashlib.sha256(job_key + payload.encode()).hexdigest()
            with lock:
                stored = database.execute("SELECT outcomes FROM chunks WHERE key = ?", [key]).fetchone()
            results: Sequence[ResultCells] = json.loads(stored[0]) if stored else score_payload(payload)
            if not stored:
                with lock:
                    database.execute("INSERT OR REPLACE INTO chunks VALUES (?, ?)", [key, json.dumps(results)])
            return results

        yield score_chunk


@contextmanager
def open_cluster_workers(
    address: str, predictor: Predictor, checkpoint_path: Path, details: bool, **options: Any
) -> Iterator[ChunkScorer]:
    """Yield a scorer that runs on a Dask cluster, and resumes an interrupted job.

    Args:
        address: The scheduler's address.
        predictor: The model, which is pickled and sent to each worker.
        checkpoint_path: Stores each chunk's results under a hash of its articles, the model and the options. It holds
            no text but evidence, and is deleted when the block ends without an exception.
        details: Compute the detail columns.
        **options: `language`, `base_rate` and `threshold`.

    Raises:
        DataError: The cluster is unreachable, or has no worker with this Python and this version of the package.
    """
    pickled_predictor = pickle.dumps(predictor)
    job_key = hashlib.sha256(
        pickled_predictor + repr((__version__, details, sorted(options.items()))).encode()
    ).digest()
    find_installation_error, score_payload = _make_worker_functions(details, options)
    with ExitStack() as stack:
        client = stack.enter_context(_connect_client(address))
        workers, error_messages = _check_workers(client, find_installation_error)
        if error_messages:
            total_count = len(workers) + len(error_messages)
            logger.warning("Scoring on %d of %d workers. %s", len(workers), total_count, error_messages[0])
        # Unlike scattered data, a task's result can be recomputed if the workers that hold it die.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
            model_future = client.submit(bytes, pickled_predictor, pure=False)

        def score_on_cluster(payload: str) -> Sequence[ResultCells]:
            preferred_workers = workers if error_messages else None  # a strict restriction would hang if they died
            while True:
                placement = {"workers": preferred_workers, "allow_other_workers": bool(preferred_workers)}
                future = client.submit(score_payload, model_future, payload, pure=False, retries=2, **placement)
                try:
                    return list(future.result())
                except ImportError:  # an idle worker without the package took the task
                    preferred_workers, _ = _check_workers(client, find_installation_error)

        score_chunk = stack.enter_context(_open_checkpoint(checkpoint_path, job_key, score_on_cluster))
        chunk_count = _CHUNKS_PER_WORKER * len(workers)
        pool = stack.enter_context(ThreadPoolExecutor(chunk_count))
        stack.callback(client.close)  # first, so that no thread of the pool keeps waiting for a result
        yield ChunkScorer(partial(pool.map, score_chunk, buffersize=chunk_count), details)
    checkpoint_path.unlink()
