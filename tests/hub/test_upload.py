"""`publish`, through the real huggingface_hub client, against a mock Hub on loopback."""

import os
import socket
import subprocess
import threading

import pytest

from fakenews.factchecks.index import FactCheckIndex
from tests.helpers.mock_hub import TOKEN, MockHub
from tests.helpers.processes import make_command


@pytest.fixture
def hub():
    with MockHub() as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        yield hub
        hub.shutdown()


@pytest.fixture
def run_publish(hub, tmp_path):
    """Use a subprocess, because the client reads its environment at import. The mock supports LFS, not Xet."""
    variables = {"HF_ENDPOINT": hub.url, "HF_TOKEN": TOKEN, "HF_HOME": str(tmp_path), "HF_HUB_DISABLE_XET": "1"}

    def run_command(*arguments, **overrides):
        environment = os.environ | variables | overrides
        process = subprocess.run(
            make_command("publish", "someone/detector", *arguments), env=environment, capture_output=True, text=True
        )
        assert "Traceback" not in process.stderr
        return process

    return run_command


def read_staged_files(run_cli, directory, *arguments):
    files = run_cli("publish", "someone/detector", "--stage", directory, *arguments).stdout.split()
    return {name: (directory / name).read_bytes() for name in files}


def test_upload_replaces_model_in_one_commit_and_keeps_user_files(hub, run_publish, run_cli, train_model, tmp_path):
    assert run_publish().stdout == f"{hub.url}/someone/detector\n"
    assert hub.private and hub.files == read_staged_files(run_cli, tmp_path / "shipped")
    user_files = dict.fromkeys(
        [".gitattributes", "notes.md", "docs/mine.md", "models/ideas.txt", "old/model.keras"], b"a"
    )
    hub.files |= user_files | dict.fromkeys(["fakenews/gone.py", "model.safetensors", "models/es/weights.npz"], b"a")
    model = ["--model", train_model("stylometry_raw")]
    assert run_publish(*model).returncode == 0
    assert hub.files == read_staged_files(run_cli, tmp_path / "forest", *model) | user_files
    assert hub.commit_count == 2


def test_upload_without_factchecks_option_deletes_the_index(hub, run_publish, tmp_path):
    index_path = tmp_path / "index.sqlite"
    FactCheckIndex(index_path)
    assert run_publish("--factchecks", index_path).returncode == 0
    assert hub.files["factchecks.sqlite"].startswith(b"SQLite format 3")
    assert run_publish(FAKENEWS_FACTCHECKS=str(index_path)).returncode == 0
    assert not [name for name in hub.files if "sqlite" in name]


def test_existing_public_repository_requires_public_option(hub, run_publish):
    assert run_publish("--space", "--public").stdout == f"{hub.url}/spaces/someone/detector\n"
    assert (hub.private, hub.create_request["sdk"], "app.py" in hub.files) == (False, "gradio", True)
    assert "Pass --public" in run_publish("--space").stderr
    assert hub.commit_count == 1


@pytest.mark.parametrize(
    ("step", "status", "expected_hint"),
    [("create", 402, "paid plan"), ("commit", 403, "write access"), ("create", 503, "Try again")],
)
def test_error_status_has_matching_hint(hub, run_publish, step, status, expected_hint):
    hub.error_statuses[step] = status
    process = run_publish("--space")
    message = process.stderr.splitlines()[-1]
    assert (
        process.returncode == 1
        and expected_hint in message
        and "Server error message" in message
        and "Sign in" not in message
    )


def test_invalid_token_error_suggests_login(run_publish):
    assert "hf auth login" in run_publish(HF_TOKEN="hf_wrong").stderr


def test_connection_error_names_the_hub(hub, run_publish):
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused_socket.getsockname()[1]}"
        assert f"The Hub at {url} cannot be reached" in run_publish(HF_ENDPOINT=url).stderr
    hub.error_statuses["commit"] = None
    assert "cannot be reached" in run_publish().stderr
    assert hub.files == {}
