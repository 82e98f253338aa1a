import os
import signal
import subprocess
import sys
from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fakenews.concurrency import batch_by_size, open_process_pool
from tests.helpers.processes import wait_until

# A worker imports this script before its initializer runs, and stays in that state until the file "resume" exists.
SLOW_START_SCRIPT = """
import os, signal, time
from fakenews.concurrency import open_process_pool

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with open_process_pool(1) as pool:
            pool.submit(abs, -1).result()
    except KeyboardInterrupt:
        print("interrupted")
else:
    open("started", "w").close()
    while not os.path.exists("resume"):
        time.sleep(0.01)
"""


@given(sizes=st.lists(st.integers(0, 12)), max_count=st.integers(1, 5))
def test_batch_by_size_keeps_order_and_fills_each_batch_to_a_limit(sizes, max_count):
    batches = list(batch_by_size(sizes, max_count, 10, int))
    assert list(chain.from_iterable(batches)) == sizes
    assert all(0 < len(batch) <= max_count and sum(batch[:-1]) < 10 for batch in batches)
    assert all(len(batch) == max_count or sum(batch) >= 10 for batch in batches[:-1])


def test_process_pool_reports_a_dead_worker():
    with pytest.raises(ChildProcessError, match="worker process died"), open_process_pool(1) as pool:
        assert list(pool.map(abs, [-1, -2], buffersize=1)) == [1, 2]
        pool.submit(os._exit, 1).result()


def test_interrupt_while_a_worker_starts_prints_no_traceback(tmp_path):
    (tmp_path / "script.py").write_text(SLOW_START_SCRIPT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path, process_group=0, text=True, **pipes) as process:
        try:
            wait_until((tmp_path / "started").exists)
            os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        finally:
            (tmp_path / "resume").touch()
        assert process.communicate() == ("interrupted\n", "")
