"""A private directory for uploads and their scored copies, which is deleted however the server exits."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_DIRECTORY_PREFIX = "fakenews-uploads-"
_RETENTION_SECONDS = 3600
_CLEANUP_INTERVAL_SECONDS = 60
# The child's standard input reaches EOF when the server exits, even on SIGKILL.
_CLEANUP_SCRIPT = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


def _remove_orphaned_directories(parent: Path) -> None:
    """Remove the directories of servers that died with their cleanup processes. A running server holds its lock."""
    for upload_directory in parent.glob(f"{_DIRECTORY_PREFIX}*/files"):
        if not (root := upload_directory.parent).is_symlink():
            with suppress(OSError):
                FileLock(root / "lock", timeout=0).acquire().lock.release()
                shutil.rmtree(root)


def remove_expired_uploads(upload_directory: Path, current_time: float) -> None:
    """Remove the entries of `upload_directory` older than an hour. Gradio's `delete_cache` misses aborted uploads."""
    for path in upload_directory.glob("*"):
        with suppress(OSError):  # Windows cannot delete an open file; the next pass retries.
            if current_time - path.stat().st_mtime > _RETENTION_SECONDS:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


@contextmanager
def use_private_upload_directory() -> Iterator[None]:
    """Make Gradio store and serve files in a new private directory. Sets the process's umask and GRADIO_TEMP_DIR."""
    os.umask(0o077)
    parent = Path(os.environ.get("GRADIO_TEMP_DIR") or tempfile.gettempdir()).resolve()
    parent.mkdir(parents=True, exist_ok=True)
    _remove_orphaned_directories(parent)
    root = Path(tempfile.mkdtemp(prefix=_DIRECTORY_PREFIX, dir=parent))
    upload_directory, stop_event = root / "files", threading.Event()

    def run_cleanup_loop() -> None:
        while not stop_event.wait(_CLEANUP_INTERVAL_SECONDS):
            remove_expired_uploads(upload_directory, time.time())

    # A separate session (a process group on Windows) keeps Ctrl-C from reaching the child.
    cleanup_process = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _CLEANUP_SCRIPT, root],
        stdin=subprocess.PIPE,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
    try:
        with FileLock(root / "lock"):
            upload_directory.mkdir()  # after locking, so that no other server takes the directory for an orphan
            os.environ["GRADIO_TEMP_DIR"] = str(upload_directory)
            threading.Thread(target=run_cleanup_loop, daemon=True).start()
            yield
    finally:
        stop_event.set()
        cleanup_process.communicate()
