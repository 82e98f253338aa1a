import os
import shutil
import subprocess

import pytest
from hypothesis import HealthCheck, settings

from tests.helpers.articles import CHECKED_CLAIM, write_everyday_rows, write_labeled_rows
from tests.helpers.encoders import make_tiny_encoder
from tests.helpers.processes import ROOT

pytest_plugins = ["tests.helpers.server", "tests.helpers.sites"]

os.environ["PYTHONPATH"] = str(ROOT)
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolate_data_directory(tmp_path_factory):
    """Hide the developer's own fact-check index."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("FAKENEWS_FACTCHECKS", raising=False)
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("user-data")))
        yield


@pytest.fixture(scope="session")
def factcheck_index(tmp_path_factory):
    """An index of two invented fact-checks. Tests must not modify it."""
    from fakenews.factchecks.index import FactCheckIndex
    from fakenews.factchecks.types import FactCheck

    index = FactCheckIndex(tmp_path_factory.mktemp("index") / "factchecks.sqlite")
    records = [
        FactCheck(
            CHECKED_CLAIM, None, "False", "false", "Example Checks", "https://checks.example/lemon", "2026-05-04"
        ),
        FactCheck("The harbor festival was canceled because of sharks", rating="Satire"),
    ]
    index.import_records("sample", records, state={}, drop_missing=True)
    return index


@pytest.fixture(scope="session")
def handler():
    from handler import EndpointHandler

    return EndpointHandler(str(ROOT))


@pytest.fixture(scope="session")
def predictor(handler):
    return handler.predictor


@pytest.fixture(scope="session")
def thorough():
    """The thorough model, whose encoder is downloaded on first use."""
    import fakenews

    try:
        return fakenews.load("thorough")
    except fakenews.ModelError as error:
        if os.environ.get("CI") or "cannot be downloaded" not in str(error):
            raise
        pytest.skip(str(error))


@pytest.fixture
def model_copy(tmp_path):
    """A copy of the English model directory that a test may modify."""
    from fakenews.inference.registry import list_directory_files

    directory = tmp_path / "model"
    directory.mkdir()
    for name, path in list_directory_files(ROOT).items():
        shutil.copyfile(path, directory / name)
    return directory


@pytest.fixture
def run_cli(capfd, tmp_path, monkeypatch):
    """Run a command in this process, in a temporary directory, and return its status, output and error output."""
    from fakenews.cli.main import main

    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        return subprocess.CompletedProcess(arguments, status, *capfd.readouterr())

    return run_command


@pytest.fixture(scope="session")
def labeled_path(tmp_path_factory):
    return write_labeled_rows(tmp_path_factory.mktemp("data") / "articles.jsonl", 480)


@pytest.fixture(scope="session")
def train_model(labeled_path, tmp_path_factory):
    """A function that returns the directory of a recipe trained on `labeled_path`, training it on first use."""
    from fakenews.cli.main import main

    root = tmp_path_factory.mktemp("models")

    def get_model_directory(recipe):
        if not (root / recipe).exists():
            command = ["train", labeled_path, "--recipe", recipe, "--out", root / recipe]
            if recipe == "transformer":
                command += [
                    "--epochs",
                    8,
                    "--encoder",
                    make_tiny_encoder(root / "shallow", labeled_path, 2),
                    "--tuned-layers",
                    1,
                ]
            if recipe == "thorough":
                command += [
                    "--teacher",
                    make_tiny_encoder(root / "deep", labeled_path, 4),
                    "--teacher-cache",
                    root / "cache",
                ]
            if recipe in ("robust", "thorough"):
                command += ["--epochs", 1, "--everyday", write_everyday_rows(root / "everyday.jsonl", 120)]
            assert main(list(map(str, command))) == 0
        return root / recipe

    return get_model_directory
