"""Run scoring jobs on threads, with dynamic batching of short jobs and round-robin time slicing of long ones."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from fakenews.endpoint import ArticleResult, RequestParameters

_THREADS_PER_QUEUE = 2  # One batch is tokenized while the other runs in the network.
_TARGET_SLICE_SECONDS = 0.1  # The slice size doubles after a faster slice, and halves after a slower one.

type Results = list[ArticleResult]
type ScoreFunction = Callable[[list[Any], RequestParameters], Results]


@dataclass(eq=False, slots=True)
class _Job:
    articles: list[Any]
    parameters: RequestParameters
    min_slice_size: int
    slice_size: int
    future: asyncio.Future[Results]
    results: Results = field(default_factory=list)


@dataclass(slots=True)
class _JobQueue:
    jobs: deque[_Job] = field(default_factory=deque)
    idle_threads: int = _THREADS_PER_QUEUE

    def remove_cancelled_jobs(self) -> None:
        self.jobs = deque(job for job in self.jobs if not job.future.cancelled())

    def pop_batch(self) -> list[_Job]:
        """Remove and return the first job, and those right behind it with equal parameters, up to a full slice."""
        batch = [first_job := self.jobs.popleft()]
        free_count = first_job.min_slice_size - len(first_job.articles)
        while self.jobs and free_count > 0 and self.jobs[0].parameters == first_job.parameters:
            batch.append(self.jobs.popleft())
            free_count -= len(batch[-1].articles)
        return batch


class Scheduler:
    """Runs `score_function` on one slice of a job at a time, and requeues the job until it is complete.

    Short and long jobs have separate queues and threads, so a short job never waits for a long one. Long jobs whose
    minimum slice is one article have a third queue, because that article alone can exceed the target slice time. An
    instance belongs to one event loop.
    """

    def __init__(self, score_function: ScoreFunction) -> None:
        self._score_function = score_function
        self._short_queue, self._long_queue, self._slow_queue = _JobQueue(), _JobQueue(), _JobQueue()
        self._executor = ThreadPoolExecutor(3 * _THREADS_PER_QUEUE)

    def submit(
        self, articles: list[Any], parameters: RequestParameters, min_slice_size: int, is_short: bool
    ) -> asyncio.Future[Results]:
        """Queue a job.

        Args:
            articles: The articles to score.
            parameters: The request's parameters.
            min_slice_size: The initial and smallest slice size. Smaller jobs are batched until they reach it.
            is_short: The job fits in one slice, and uses the queue for short jobs.

        Returns:
            A future with one result per article. Cancelling it stops the job after the current slice.
        """
        long_queue = self._slow_queue if min_slice_size == 1 else self._long_queue
        queue = self._short_queue if is_short else long_queue
        future: asyncio.Future[Results] = asyncio.get_running_loop().create_future()
        future.add_done_callback(lambda _: queue.remove_cancelled_jobs() if future.cancelled() else None)
        queue.jobs.append(_Job(articles, parameters, min_slice_size, min_slice_size, future))
        if len(queue.jobs) == 1:  # Deferred, so that jobs from the same loop iteration share a batch.
            future.get_loop().call_soon(self._start_batches, queue)
        return future

    def _start_batches(self, queue: _JobQueue) -> None:
        while queue.jobs and queue.idle_threads:
            queue.idle_threads -= 1
            self._executor.submit(self._run_batch, asyncio.get_running_loop(), queue, queue.pop_batch())

    def _run_batch(self, loop: asyncio.AbstractEventLoop, queue: _JobQueue, batch: list[_Job]) -> None:
        """Score the next slice of each job. This is the only method that runs on a worker thread."""
        start_time, error = time.perf_counter(), None
        slices = [job.articles[len(job.results) : len(job.results) + job.slice_size] for job in batch]
        try:
            results, end = self._score_function([item for items in slices for item in items], batch[0].parameters), 0
            is_fast = time.perf_counter() - start_time < _TARGET_SLICE_SECONDS
            for job, articles in zip(batch, slices, strict=True):
                start, end = end, end + len(articles)
                job.results += results[start:end]
                job.slice_size = 2 * job.slice_size if is_fast else max(job.slice_size // 2, job.min_slice_size)
        except Exception as exception:
            error = exception
        loop.call_soon_threadsafe(self._finish_batch, queue, batch, error)

    def _finish_batch(self, queue: _JobQueue, batch: list[_Job], error: Exception | None) -> None:
        queue.idle_threads += 1
        for job in batch:
            if job.future.cancelled():
                continue
            if error:
                job.future.set_exception(error)
            elif len(job.results) < len(job.articles):
                queue.jobs.append(job)
            else:
                job.future.set_result(job.results)
        self._start_batches(queue)
