import json
import os
import posixpath
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import tomllib
from contextlib import suppress

import httpx
import pytest
from huggingface_hub import ModelCard
from huggingface_hub.utils import filter_repo_objects
from playwright.sync_api import expect

import fakenews
from fakenews.factchecks.index import FactCheckIndex
from fakenews.factchecks.types import FactCheck
from fakenews.hub import manifest
from fakenews.training.recipes import RECIPES
from tests.helpers import documents
from tests.helpers.articles import PORTUGUESE_ARTICLE, SENSATIONAL_ARTICLE, format_article, generate_labeled_rows
from tests.helpers.browser import check_article, choose_file, open_site
from tests.helpers.encoders import mark_torch_recipes
from tests.helpers.processes import ROOT, wait_until

ARTICLES = [SENSATIONAL_ARTICLE, PORTUGUESE_ARTICLE]
RECIPES_BY_KIND = {recipe.kind: name for name, recipe in RECIPES.items()}
CLAIM = "Drinking hot lemon water kills cancer cells"
# Loads handler.py by path, as the platform does, and checks that no module came from an installed copy.
HANDLER_SCRIPT = """
import json, runpy, sys
repository = sys.argv[1]
handler = runpy.run_path(repository + "/handler.py")["EndpointHandler"](repository)
print(json.dumps(handler(json.load(sys.stdin))))
assert all(module.__file__.startswith(repository) for name, module in sys.modules.items() if name[:8] == "fakenews")
"""


@pytest.fixture
def stage(run_cli, tmp_path):
    def stage_repository(*options, name="staged"):
        process = run_cli("publish", "someone/detector", "--stage", name, *options)
        assert process.returncode == 0, process.stderr
        return tmp_path / name, process.stdout.splitlines()

    return stage_repository


def call_handler(repository, inputs, parameters=None, **variables):
    body = json.dumps({"inputs": inputs} | ({"parameters": parameters} if parameters else {})).encode()
    command = [sys.executable, "-I", "-B", "-c", HANDLER_SCRIPT, repository]
    return json.loads(subprocess.check_output(command, input=body, cwd=repository.parent, env=os.environ | variables))


def filter_toolkit_downloads(names):
    """Apply the download filter of huggingface-inference-toolkit 0.5.6, with PyTorch installed."""
    patterns = ["*onnx*", "*openvino*", "tf*", "flax*", "rust*", "*tflite", "*mlmodel", "*tar.gz", "*ckpt"]
    patterns.append("pytorch*" if any(name.endswith("safetensors") for name in names) else "*safetensors")
    return list(filter_repo_objects(names, ignore_patterns=patterns))


def test_whole_project_serves_the_shipped_models(stage, predictor):
    repository, names = stage()
    assert {"README.md", "handler.py", "model.keras", "models/pt/model.keras", "requirements.txt"} <= set(names)
    assert [name for name in names if name.startswith((".git", ".venv", "tests")) or "__pycache__" in name] == []
    assert call_handler(repository, ARTICLES) == predictor.predict_many(ARTICLES)


def test_whole_project_has_every_file_that_the_manual_refers_to(stage):
    repository, names = stage()
    references = set()
    for page in (name for name in names if name.endswith(".md")):
        text = (repository / page).read_text("utf-8")
        references |= set(re.findall(r"(?<![\w/])docs/[\w/-]+\.\w+", text))
        for target in re.findall(r"\]\(([^):#]+)[)#]", text):
            references.add(posixpath.normpath(posixpath.join(posixpath.dirname(page), target)))
    assert "docs/morning.csv" in references
    assert sorted(name for name in references if (ROOT / name).exists() and not (repository / name).exists()) == []


def test_whole_project_has_the_inputs_of_make_check(stage):
    repository, names = stage()
    pyproject = tomllib.loads((repository / "pyproject.toml").read_text("utf-8"))
    build_inputs = pyproject["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    assert [name for name in build_inputs if not (repository / name).exists()] == []
    assert {"Makefile", ".python-version"} <= set(names)
    command = [sys.executable, "-m", "fakenews", "check", "docs/sample.txt", "--json"]
    output = subprocess.check_output(command, cwd=repository, env=os.environ | {"PYTHONPATH": ""})
    assert json.loads(output)["model"].startswith("fast@")


def test_project_files_exclude_files_that_the_user_added(stage, monkeypatch):
    repository, _ = stage()
    expected = set(manifest.list_project_files())
    for name in ("docs/tips.csv", "docs/sample.scored.csv", "docs/.env", "models/pt/notes.txt", "factchecks.sqlite"):
        (repository / name).write_text("private")
    monkeypatch.setattr(manifest, "get_bundled_directory", lambda: repository)
    assert set(manifest.list_project_files()) == expected


def test_endpoint_files_are_limited_to_the_serving_packages():
    names = manifest.list_endpoint_files()
    assert {name.split("/")[1] for name in names} == {
        *("__init__.py", "concurrency.py", "endpoint.py", "errors.py", "py.typed"),
        *("backends", "factchecks", "inference", "storage", "text"),
    }
    assert "fakenews/factchecks/search.py" in names
    assert "fakenews/factchecks/ingestion.py" not in names


def test_thorough_is_served_from_the_whole_project_or_offline_from_its_own(stage, tmp_path, thorough):
    repository, names = stage(name="whole")
    assert "models/thorough/frozen.npz" not in names
    assert call_handler(repository, ARTICLES, FAKENEWS_MODEL="thorough") == thorough.predict_many(ARTICLES)
    repository, names = stage("--model", "thorough")
    assert filter_toolkit_downloads(names) == names
    offline = {"HF_HUB_OFFLINE": "1", **dict.fromkeys(["HF_HOME", "HF_HUB_CACHE"], str(tmp_path / "empty"))}
    assert call_handler(repository, ARTICLES, **offline) == thorough.predict_many(ARTICLES)
    assert "FacebookAI/roberta-base" in (repository / "README.md").read_text("utf-8")


def test_trained_model_has_own_card_and_requirements_and_no_adjacent_files(stage, tmp_path, train_model):
    model_directory = shutil.copytree(train_model("naive_bayes"), tmp_path / "model")
    for name in (".env", "articles.csv", "secrets.json", "helper.py"):
        (model_directory / name).write_text("private")
    repository, names = stage("--model", model_directory)
    assert {name for name in names if not name.startswith("fakenews/")} == {
        *("LICENSE", "README.md", "handler.py", "model.py", "requirements.txt"),
        *("config.json", "metrics.json", "stopwords.json", "vocab.json", "weights.npz"),
    }
    assert "snowballstemmer" in (repository / "requirements.txt").read_text()
    card = ModelCard.load(repository / "README.md")
    accuracy = json.loads((model_directory / "metrics.json").read_bytes())["metrics"]["accuracy"]
    assert card.data.pipeline_tag == "text-classification"
    assert f"| accuracy | {accuracy:.3f} |" in card.text
    assert call_handler(repository, ARTICLES[:1]) == fakenews.load(model_directory).predict_many(ARTICLES[:1])


def test_released_adapted_model_is_staged_without_readable_terms(stage, tmp_path):
    with tarfile.open(ROOT / "tests/storage/released/0.3.0.tar.xz") as archive:
        archive.extractall(tmp_path, [member for member in archive if member.name.startswith("./adapted")])
    original_bytes = (tmp_path / "adapted/adapted.json").read_bytes()
    terms = json.loads(original_bytes)
    assert ". museum" in terms
    repository, names = stage("--model", "adapted")
    staged_weights = json.loads((repository / "adapted.json").read_bytes())
    assert all(re.fullmatch("[0-9a-f]{16}", key) for key in staged_weights)
    assert sorted(staged_weights.values()) == sorted(terms.values())
    assert [name for name in names if b". museum" in (repository / name).read_bytes()] == []
    assert (tmp_path / "adapted/adapted.json").read_bytes() == original_bytes
    articles = list(map(format_article, generate_labeled_rows(5)))
    assert call_handler(repository, articles) == fakenews.load(tmp_path / "adapted").predict_many(articles)


def test_index_is_staged_without_source_paths_or_credentials(stage, tmp_path, model_copy):
    index = FactCheckIndex(tmp_path / "index.sqlite")
    for source_name in (str(tmp_path / "PRIVATE/checks.csv"), "https://user:PRIVATE@example.org/feed?key=PRIVATE"):
        record = FactCheck(claim=CLAIM, rating="False", url="https://example.org/lemon")
        index.import_records(source_name, [record], state={"options": {"url": source_name}})
    repository, names = stage("--model", model_copy, "--factchecks", index.path)
    assert [name for name in names if "sqlite" in name] == ["factchecks.sqlite"]
    assert b"PRIVATE" not in (repository / "factchecks.sqlite").read_bytes()
    assert len(index.list_sources()) == 2 and "PRIVATE" in index.list_sources()[0].name
    response = call_handler(repository, f"{CLAIM}, my aunt says.", {"details": True}, FAKENEWS_FACTCHECKS="")
    assert [match["claim"] for match in response["fact_checks"]] == [CLAIM]


def test_index_is_not_staged_without_the_option(stage, model_copy, monkeypatch):
    monkeypatch.setenv("FAKENEWS_FACTCHECKS", str(FactCheckIndex(model_copy / "factchecks.sqlite").path))
    _, names = stage("--model", model_copy)
    assert [name for name in names if "sqlite" in name] == []


@pytest.mark.parametrize("content", [None, b"", b"claim,rating\n" * 100])
def test_invalid_index_is_rejected_and_unchanged(run_cli, tmp_path, content):
    path = tmp_path / "index.sqlite"
    if content is not None:
        path.write_bytes(content)
    process = run_cli("publish", "someone/detector", "--stage", "staged", "--factchecks", path)
    assert process.returncode == 1 and str(path) in process.stderr
    assert (path.read_bytes() if path.exists() else None) == content
    assert not (tmp_path / "staged").exists()


def test_invalid_repository_name_is_rejected(run_cli):
    process = run_cli("publish", "a/b/c", "--dry-run")
    assert process.returncode == 1
    assert process.stderr.startswith("Error: Expected a repository name such as")


def exercise_tabs(page, url, predictor, temp_directory):
    document_path = temp_directory / "story.docx"
    document_path.write_bytes(documents.make_docx())
    page.goto(url)
    with open_site() as private_site:
        expect(check_article(page, private_site.url)).to_contain_text("private or local host")
        assert private_site.gets == []
    for tab, path, button, expected_text in [
        ("Document", document_path, "Check the document", f"{predictor.predict(documents.STORY)['fake']:.2f}"),
        ("Table", ROOT / "docs/sample.csv", "Score the table", "The highest scores"),
    ]:
        page.get_by_role("tab", name=tab).click()
        choose_file(page, path)
        page.get_by_role("button", name=button).click()
        expect(page.get_by_role("tabpanel")).to_contain_text(expected_text)


def test_staged_space_serves_the_page(stage, tmp_path, predictor, page):
    from gradio_client import Client

    repository, _ = stage("--space")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    variables = {"GRADIO_SERVER_NAME": "127.0.0.1", "GRADIO_SERVER_PORT": str(port), "TMPDIR": str(tmp_path)}

    def is_ready():
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/config").is_success

    environment = os.environ | variables | {"PYTHONPATH": ""}
    with subprocess.Popen([sys.executable, "app.py"], cwd=repository, env=environment) as process:
        try:
            wait_until(is_ready)
            response = Client(url, analytics_enabled=False).predict(PORTUGUESE_ARTICLE, api_name="/predict")
            assert response == predictor.explain(PORTUGUESE_ARTICLE).as_dict()
            assert httpx.post(f"{url}/gradio_api/call/predict", json={"data": [[]] * 300_000}).status_code == 400
            exercise_tabs(page, url, predictor, tmp_path)
            assert list(tmp_path.glob("fakenews-uploads-*"))
        finally:
            process.kill()
    wait_until(lambda: not list(tmp_path.glob("fakenews-uploads-*")))


def test_space_declares_python_version_and_all_requirements(stage):
    repository, _ = stage("--space")
    metadata = ModelCard.load(repository / "README.md").data
    assert (metadata["sdk"], metadata["python_version"]) == ("gradio", "3.14")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    requirements = set((repository / "requirements.txt").read_text().splitlines())
    assert requirements == {*project["dependencies"], *extras["app"], *extras["sources"]}


@pytest.mark.parametrize("recipe", mark_torch_recipes([None, *RECIPES_BY_KIND.values()]))
def test_toolkit_downloads_every_published_file(run_cli, train_model, recipe):
    options = ["--model", train_model(recipe)] if recipe else []
    names = run_cli("publish", "someone/detector", "--dry-run", *options).stdout.split()
    assert "handler.py" in names
    assert filter_toolkit_downloads([*names, "fakenews/backends/onnx_graph.py", "tfidf.json"]) == names
