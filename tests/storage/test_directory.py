import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fakenews
from fakenews.inference.registry import list_model_files
from tests.helpers.articles import NEUTRAL_ARTICLE, PORTUGUESE_ARTICLE, format_article
from tests.helpers.processes import ROOT
from tests.helpers.strategies import JSON_VALUES

FILES = ["model.keras", "vocab.json", "stopwords.json", "config.json"]
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12\n"


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "is missing. Download"),
        (lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]), "is truncated.*Download"),
        (lambda path: path.write_bytes(POINTER), "is a Git LFS pointer.*git lfs pull"),
    ],
)
def test_damaged_file_error_names_cause_and_remedy(model_copy, name, damage, message):
    damage(model_copy / name)
    with pytest.raises(fakenews.ModelError, match=f"{name} {message}"):
        fakenews.load(model_copy)


def test_reordered_vocabulary_is_mismatch(model_copy):
    words = json.loads((model_copy / "vocab.json").read_bytes())
    words[5], words[6] = words[6], words[5]
    (model_copy / "vocab.json").write_text(json.dumps(words))
    with pytest.raises(fakenews.ModelError, match="do not match"):
        fakenews.load(model_copy)


def test_newer_format_version_requests_upgrade(model_copy):
    (model_copy / "config.json").write_text('{"format_version": 99}')
    with pytest.raises(fakenews.ModelError, match=r"format version 99.*Upgrade"):
        fakenews.load(model_copy)


def test_threshold_option_overrides_config(model_copy, predictor):
    score = predictor.predict(NEUTRAL_ARTICLE)["fake"]
    config = json.loads((model_copy / "config.json").read_bytes())
    (model_copy / "config.json").write_text(json.dumps(config | {"threshold": score}))
    strict = fakenews.load(model_copy)
    assert (
        strict.explain(NEUTRAL_ARTICLE).verdict,
        strict.explain(NEUTRAL_ARTICLE, threshold=score * 1.01).verdict,
    ) == ("fake", "unsure")
    assert strict.explain(NEUTRAL_ARTICLE).model != predictor.explain(NEUTRAL_ARTICLE).model


def test_directory_takes_precedence_over_model_name(model_copy, monkeypatch):
    monkeypatch.chdir(model_copy.parent)
    assert fakenews.load("fast").languages == ["en", "pt"]
    model_copy.rename("fast")
    assert fakenews.load("fast").languages == ["en"]
    with pytest.raises(fakenews.ModelError, match="no model directory"):
        fakenews.load("quick")


def test_pickled_predictor_contains_custom_model_files(model_copy, predictor):
    assert len(pickle.dumps(predictor)) < 1000
    assert pickle.loads(pickle.dumps(predictor)).explain(PORTUGUESE_ARTICLE) == predictor.explain(PORTUGUESE_ARTICLE)
    pickled = pickle.dumps(fakenews.load(model_copy))
    shutil.rmtree(model_copy)
    assert pickle.loads(pickle.dumps(pickle.loads(pickled))).explain(NEUTRAL_ARTICLE) == predictor.explain(
        NEUTRAL_ARTICLE
    )


def test_oversized_archive_is_refused(model_copy):
    with zipfile.ZipFile(model_copy / "model.keras", "w") as archive:
        archive.writestr("config.json", "{}")
        archive.filelist[0].file_size = 3 * 10**9
    with pytest.raises(fakenews.ModelError, match="uncompressed bytes, found 3,000,000,000"):
        fakenews.load(model_copy)


def is_scored_or_refused(directory):
    try:
        result = fakenews.load(directory).predict_many([NEUTRAL_ARTICLE])[0]
    except fakenews.ModelError as error:
        return str(directory) in str(error)
    return "code" in result or 0 <= result["fake"] <= 1


@settings(max_examples=60)
@given(st.data())
def test_any_config_value_loads_or_is_refused(model_copy, data):
    config = json.loads((ROOT / "config.json").read_bytes())
    target = data.draw(st.sampled_from([config, config, config["cleaning"], config["calibration"]]))
    target[data.draw(st.sampled_from(sorted(target)))] = data.draw(JSON_VALUES)
    (model_copy / "config.json").write_text(json.dumps(config))
    assert is_scored_or_refused(model_copy)


@settings(max_examples=40)
@given(st.data())
def test_any_layer_config_loads_or_is_refused(model_copy, data):
    with zipfile.ZipFile(ROOT / "model.keras") as source:
        saved, weights = json.loads(source.read("config.json")), source.read("model.weights.h5")
    layer = data.draw(st.sampled_from(saved["config"]["layers"]))
    target = data.draw(st.sampled_from([layer, layer["config"]]))
    target[data.draw(st.sampled_from(sorted(target)))] = data.draw(st.integers(-2, 9) | JSON_VALUES)
    with zipfile.ZipFile(model_copy / "model.keras", "w") as archive:
        archive.writestr("config.json", json.dumps(saved))
        archive.writestr("model.weights.h5", weights)
    assert is_scored_or_refused(model_copy)


def test_symlinked_snapshot_serves_in_c_locale(tmp_path, predictor):
    code = [ROOT / "handler.py", ROOT / "model.py", *ROOT.glob("fakenews/**/*.py"), *ROOT.glob("fakenews/**/*.json")]
    snapshot, blobs = tmp_path / "snapshot", tmp_path / "blobs"
    blobs.mkdir()
    for index, path in enumerate([*code, *list_model_files(ROOT).values()]):
        link = snapshot / path.relative_to(ROOT)
        link.parent.mkdir(parents=True, exist_ok=True)
        (blobs / str(index)).write_bytes(path.read_bytes())
        link.symlink_to(os.path.relpath(blobs / str(index), link.parent))
    articles = [format_article(NEUTRAL_ARTICLE), PORTUGUESE_ARTICLE]
    script = f"""
import json, sys
sys.path.insert(0, {str(snapshot)!r})
import fakenews, handler, model
assert fakenews.__file__.startswith(sys.path[0])
scores = model.load().predict_many({articles!a})
assert scores == handler.EndpointHandler(sys.path[0])({{"inputs": {articles!a}}})
assert not {{"tensorflow", "keras", "torch", "onnx"}} & set(sys.modules)
print(json.dumps(scores))
"""
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONPATH": ""}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=blobs, env=os.environ | locale)
    assert json.loads(output) == predictor.predict_many(articles)


def test_endpoint_requirements_are_package_dependencies():
    requirements = re.findall(r"^[\w-]+", (ROOT / "requirements.txt").read_text(), re.MULTILINE)
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert set(requirements) < {re.match(r"[\w-]+", dependency)[0] for dependency in dependencies}
    assert not {"huggingface_hub", "transformers", "starlette"} & set(requirements)


def test_model_files_are_small():
    assert all(path.stat().st_size < 25_000_000 for path in list_model_files(ROOT).values())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"threshold": 5}, "expected threshold to be above 0 and below 1, received 5"),
        ({"threshold": "0.5"}, "expected threshold to be of type float, received '0.5'"),
        ({"calibration": {"lengths": [8, 16]}}, "expected 2 rows in calibration.fake, received 1"),
    ],
)
def test_invalid_config_value_is_named(model_copy, change, message):
    path = model_copy / "config.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | change))
    with pytest.raises(fakenews.ModelError) as raised:
        fakenews.load(model_copy)
    assert str(raised.value) == f"{path} has an invalid value: {message}. Correct that value."


def test_library_failure_is_not_reported_as_damage(monkeypatch):
    monkeypatch.delattr("onnxruntime.SessionOptions")
    with pytest.raises(fakenews.ModelError, match=r"A library failed while loading .*AttributeError") as raised:
        fakenews.load()
    assert "damaged" not in str(raised.value)
