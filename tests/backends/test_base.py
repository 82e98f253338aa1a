import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fakenews.backends.base import run_in_batches
from fakenews.concurrency import run_pipeline


@given(st.lists(st.integers(0, 40), min_size=1), st.integers(1, 5), st.integers(1, 60), st.integers(0, 30))
def test_run_in_batches_respects_limits_and_order(lengths, max_rows, max_cells, max_padding):
    def run_batch(batch):
        assert len(batch) == 1 or (len(batch) <= max_rows and len(batch) * max(map(len, batch)) <= max_cells)
        assert len(batch) * max(map(len, batch)) - sum(map(len, batch)) <= max_padding
        return np.array([len(row) for row in batch])

    rows = ["x" * length for length in lengths]
    assert run_in_batches(run_batch, rows, max_rows, max_cells, max_padding).tolist() == lengths


@pytest.mark.parametrize("count", [0, 1, 2, 100])
def test_pipeline_scores_each_chunk_once_while_workers_block(count):
    scored, last_chunk_reached, caller = [], threading.Event(), threading.current_thread()

    def score_chunk(number):
        if number == count:
            last_chunk_reached.set()
        assert threading.current_thread() is caller or last_chunk_reached.wait(60)
        scored.append(number)

    run_pipeline(range(count), lambda number: number + 1, score_chunk)
    assert sorted(scored) == list(range(1, count + 1))


def test_pipeline_propagates_worker_exception():
    with pytest.raises(ZeroDivisionError):
        run_pipeline(range(50), int, lambda number: 1 / number)
