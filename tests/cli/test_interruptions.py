"""A full disk, a closed pipe, Ctrl-C and a kill lose nothing that existed before."""

import resource
import shutil
import signal
import subprocess

import pytest

from tests.helpers.articles import write_labeled_rows
from tests.helpers.processes import make_command, wait_until


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def large_table_path(tmp_path_factory):
    return write_labeled_rows(tmp_path_factory.mktemp("large") / "large.jsonl", 40_000)


@pytest.fixture(params=["score", "train"])
def command(request, large_table_path, labeled_path, train_model, tmp_path):
    """A long command that would replace what is in tmp_path."""
    if request.param == "score":
        (tmp_path / "out.csv").write_text("text,fake,verdict,error\nearlier,,,\n")
        return make_command("score", large_table_path, "-o", tmp_path / "out.csv", "--overwrite")
    shutil.copytree(train_model("stylometry_raw"), tmp_path / "model")
    return make_command("train", labeled_path, "--recipe", "naive_bayes,ngram_logistic,gru", "-o", tmp_path / "model")


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signal_preserves_existing_output(command, tmp_path, signal_number):
    before = read_files(tmp_path)
    process = subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    wait_until(lambda: any(path.name in ("output", "naive_bayes") for path in tmp_path.glob(".*partial*/*")))
    process.send_signal(signal_number)
    stderr = process.communicate()[1]
    assert process.returncode != 0 and "Traceback" not in stderr
    after = read_files(tmp_path)
    assert before.items() <= after.items() if signal_number == signal.SIGKILL else before == after


def test_file_size_limit_preserves_existing_output(command, tmp_path):
    before = read_files(tmp_path)
    result = subprocess.run(
        command,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)),
    )
    assert result.returncode == 1 and "File too large" in result.stderr and "Traceback" not in result.stderr
    assert read_files(tmp_path) == before


def test_full_disk_preserves_existing_output(command, tmp_path, tmp_path_factory):
    """The command runs on a copy of tmp_path, in a small file system that only it sees."""
    unshare_command = ["unshare", "--map-root-user", "--mount"]
    if (
        not shutil.which("unshare")
        or subprocess.run([*unshare_command, "mount", "-t", "tmpfs", "none", tmp_path]).returncode
    ):
        pytest.skip("this system allows no private mounts")
    before = shutil.copytree(tmp_path, tmp_path_factory.mktemp("copies") / "before")
    script = """
        disk=$1 before=$2; shift 2
        mount -t tmpfs -o size=1m none "$disk" && cp -r "$before/." "$disk"
        cat /dev/zero >"$disk/filler" 2>/dev/null
        "$@"; echo "status $?"
        diff -r -x filler "$before" "$disk"
    """
    result = subprocess.run(
        [*unshare_command, "sh", "-c", script, "sh", tmp_path, before, *command], capture_output=True, text=True
    )
    assert (result.returncode, result.stdout) == (0, "status 1\n")
    assert "No space left" in result.stderr and "Traceback" not in result.stderr


def test_closed_pipe_exits_quietly(large_table_path):
    with subprocess.Popen(
        make_command("score", large_table_path), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline().startswith(b"title,text")
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 141
