import asyncio
import random
import threading

import pytest

from fakenews.server.scheduler import Scheduler


def make_scheduler(fail_on=None):
    """Return a scheduler whose result for an article is (article, parameters), its batches, and its start event."""
    batches, start_event = [], threading.Event()

    def score(articles, parameters):
        start_event.wait()
        batches.append(articles)
        if fail_on in articles:
            raise KeyError(fail_on)
        return [(article, parameters) for article in articles]

    return Scheduler(score), batches, start_event


@pytest.mark.parametrize("seed", range(10))
def test_every_job_gets_its_own_results_in_order(seed):
    rng = random.Random(seed)
    lengths = rng.choices([0, 1, 2, 4, 5, 300], k=60)
    jobs = [([(index, offset) for offset in range(length)], rng.choice("aab")) for index, length in enumerate(lengths)]
    scheduler, _, start_event = make_scheduler()

    async def run_jobs():
        futures = [scheduler.submit(articles, parameters, 4, len(articles) <= 4) for articles, parameters in jobs]
        start_event.set()
        return await asyncio.gather(*futures)

    expected = [[(article, parameters) for article in articles] for articles, parameters in jobs]
    assert asyncio.run(run_jobs()) == expected


def test_queued_short_jobs_are_batched_and_cancelled_ones_are_skipped():
    scheduler, batches, start_event = make_scheduler()

    async def run_jobs():
        futures = [scheduler.submit([index], None, 2, True) for index in range(40)]
        await asyncio.sleep(0)  # Both threads start a batch.
        for future in futures[4:-3]:
            future.cancel()
        start_event.set()
        await asyncio.gather(*futures, return_exceptions=True)

    asyncio.run(run_jobs())
    assert sorted(batches) == [[0, 1], [2, 3], [37, 38], [39]]


def test_an_exception_fails_its_job_and_later_jobs_run():
    scheduler, _, start_event = make_scheduler(fail_on="bad")
    start_event.set()

    async def run_jobs():
        for _ in range(5):
            with pytest.raises(KeyError):
                await scheduler.submit(["good", "bad"], None, 1, False)
        return await scheduler.submit(["good"], None, 1, False)

    assert asyncio.run(run_jobs()) == [("good", None)]
