"""Uploads are private, expire, and are deleted when the server exits."""

import os
import signal
import time
from pathlib import Path

import httpx
import psutil

from fakenews.server.uploads import remove_expired_uploads
from tests.helpers.processes import wait_until
from tests.helpers.server import run_server


def upload_table(server):
    (path,) = httpx.post(f"{server.address}/gradio_api/upload", files={"files": ("a.csv", "text\n")}, timeout=60).json()
    assert httpx.get(f"{server.address}/gradio_api/file={path}").status_code == 200
    return Path(path)


def test_uploads_are_private_and_deleted_after_sigkill(tmp_path):
    with run_server(tmp_path / "log") as first_server:
        orphaned_path = upload_table(first_server)
        for process in [*psutil.Process(first_server.pid).children(), first_server]:  # simulates a power failure
            process.send_signal(signal.SIGKILL)
    assert orphaned_path.exists()
    with run_server(tmp_path / "log") as second_server:
        assert not orphaned_path.exists()
        path = upload_table(second_server)
        with run_server(tmp_path / "other log") as third_server:
            assert httpx.get(f"{third_server.address}/gradio_api/file={path}", timeout=60).status_code == 403
        assert path.exists()
        assert {entry.stat().st_mode & 0o077 for entry in tmp_path.glob("fakenews-*/**/*")} == {0}
        second_server.kill()
        wait_until(lambda: not list(tmp_path.glob("fakenews-*")))


def test_complete_and_aborted_uploads_expire(tmp_path):
    for name in ("old/in.csv", "old/copy/in-scored.csv", "tmp-aborted", "new/in.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    future_time = time.time() + 3700
    os.utime(tmp_path / "new", (future_time - 60, future_time - 60))
    remove_expired_uploads(tmp_path, future_time)
    assert [path.name for path in tmp_path.iterdir()] == ["new"]
