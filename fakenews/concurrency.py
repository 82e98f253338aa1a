"""Batching, thread pools and process pools. The endpoint handler imports this module, so it must run on Python 3.11."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")
Preprocessed = TypeVar("Preprocessed")
Result = TypeVar("Result")

# One thread preprocesses for all inference threads, and cannot keep more than three of them busy.
_INFERENCE_THREAD_COUNT = min(max((os.cpu_count() or 1) - 1, 1), 3)
_MAX_PENDING_CHUNKS = 4 * _INFERENCE_THREAD_COUNT


def batch_by_size(
    items: Iterable[Item], max_count: int, max_size: int, get_size: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """Yield `items` in order, in lists that end at `max_count` items or once their total size reaches `max_size`."""
    batch: list[Item] = []
    total_size = 0
    for item in items:
        batch.append(item)
        total_size += get_size(item)
        if len(batch) == max_count or total_size >= max_size:
            yield batch
            batch, total_size = [], 0
    if batch:
        yield batch


def map_in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order, using one thread per core. `function` should release the GIL."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from pool.map(function, items)


def run_pipeline(
    chunks: Iterable[Item], preprocess: Callable[[Item], Preprocessed], infer: Callable[[Preprocessed], None]
) -> None:
    """Call `infer(preprocess(chunk))` for each chunk, in any order.

    The calling thread runs `preprocess`, which holds the GIL, while a thread pool runs `infer`, which releases it.
    The calling thread also runs `infer` when the pool's queue is full, and after the last chunk.
    """
    pending: deque[tuple[Future[None], Preprocessed]] = deque()
    remaining_chunks, pool = iter(chunks), None
    with ExitStack() as stack:
        chunk = next(remaining_chunks, None)
        while chunk is not None:
            model_input, chunk = preprocess(chunk), next(remaining_chunks, None)
            while pending and pending[0][0].done():
                pending.popleft()[0].result()
            if chunk is None or len(pending) >= _MAX_PENDING_CHUNKS:
                infer(model_input)
            else:
                pool = pool or stack.enter_context(ThreadPoolExecutor(_INFERENCE_THREAD_COUNT))
                pending.append((pool.submit(infer, model_input), model_input))
        for future, model_input in reversed(pending):
            if future.cancel():
                infer(model_input)
            else:
                future.result()


def _block_interrupts() -> None:
    """Block SIGINT in the calling thread. A process that the thread starts inherits the signal mask."""
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


def _initialize_worker() -> None:
    """Leave SIGINT to the parent process, and exit when the parent does, even if it is killed."""

    def exit_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


@contextmanager
def open_process_pool(process_count: int) -> Iterator[ProcessPoolExecutor]:
    """Yield a pool of up to `process_count` processes, which start on demand. Pending tasks are cancelled on exit.

    Raises:
        ChildProcessError: A worker process died.
    """
    # `submit` starts the workers. It runs on a thread that blocks SIGINT, so that Ctrl-C interrupts neither the launch
    # nor a worker's imports, which precede its initializer. Either would print a traceback.
    launcher = ThreadPoolExecutor(1, initializer=_block_interrupts)

    class UninterruptedPool(ProcessPoolExecutor):
        def submit(self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
            return launcher.submit(super().submit, function, *args, **kwargs).result()

    # The parent has threads, so forking is unsafe.
    pool = UninterruptedPool(process_count, multiprocessing.get_context("spawn"), _initialize_worker)
    try:
        yield pool
    except BrokenExecutor as error:
        raise ChildProcessError("A worker process died. The machine may be out of memory.") from error
    finally:
        launcher.shutdown()
        pool.shutdown(cancel_futures=True)
