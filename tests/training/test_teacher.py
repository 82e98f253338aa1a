import json
import shutil

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from tokenizers import Tokenizer

import fakenews
from fakenews.backends.checkpoints import (
    FROZEN_WEIGHTS_FILE,
    TOKENIZER_FILE,
    Checkpoint,
    EncoderConfig,
    dequantize_layer,
)
from fakenews.backends.encoder import FrozenEncoder
from tests.helpers.articles import format_article, generate_labeled_rows

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from fakenews.training import teacher, torch_utils, tuning  # noqa: E402 (these import PyTorch)

pytestmark = pytest.mark.torch


@pytest.fixture
def model_directory(train_model):
    return train_model("thorough")


@pytest.fixture
def encoder_config(model_directory):
    return EncoderConfig(**json.loads((model_directory / "config.json").read_bytes())["encoder"])


def test_tuned_encoder_separates_labels_without_the_network(model_directory):
    backend, rows = fakenews.load(model_directory).default.backend, list(generate_labeled_rows(40, seed=1))
    logits = backend.compute_logits(backend.encode_texts(map(format_article, rows)))[:, 4]
    assert roc_auc_score([row["label"] == "fake" for row in rows], logits) > 0.85


def test_frozen_layers_agree_with_transformers(model_directory, encoder_config):
    with np.load(model_directory / FROZEN_WEIGHTS_FILE) as weights:
        encoder = FrozenEncoder(encoder_config, weights, Tokenizer.from_file(str(model_directory / TOKENIZER_FILE)))
    token_ids = list(range(5, 30))
    assert encoder_config.frozen_layers == 1
    model = transformers.AutoModel.from_pretrained(encoder_config.name, num_hidden_layers=1).eval()
    expected = model(torch.tensor([[2, *token_ids, 3]])).last_hidden_state[0].detach().numpy()
    np.testing.assert_allclose(encoder.compute_states(token_ids), expected, atol=0.02)


def test_model_directory_loads_without_the_pretrained_encoder(model_directory, tmp_path):
    copy_directory = shutil.copytree(model_directory, tmp_path / "m")
    config = json.loads((copy_directory / "config.json").read_bytes())
    config["encoder"]["name"] = str(tmp_path / "missing")
    (copy_directory / "config.json").write_text(json.dumps(config))
    article = format_article(next(generate_labeled_rows(1)))
    assert fakenews.load(copy_directory).predict(article) == fakenews.load(model_directory).predict(article)
    (copy_directory / FROZEN_WEIGHTS_FILE).write_bytes(b"PK")
    with pytest.raises(fakenews.ModelError, match=FROZEN_WEIGHTS_FILE):
        fakenews.load(copy_directory)


def test_second_run_uses_the_teacher_cache(model_directory, encoder_config, labeled_path, run_cli, monkeypatch):
    cache_root, everyday_path = model_directory.with_name("cache"), model_directory.with_name("everyday.jsonl")
    monkeypatch.setattr(tuning.TunedLayers, "forward", lambda *_: pytest.fail("the teacher was tuned again"))
    monkeypatch.setattr(teacher, "EncoderConfig", type("RenamedConfig", (EncoderConfig,), {}))
    options = ["--teacher", encoder_config.name, "--teacher-cache", cache_root, "--everyday", everyday_path]
    options += ["--word-vectors", encoder_config.name, "--epochs", 1]
    process = run_cli("train", labeled_path, "-o", "m", "--json", *options)
    assert json.loads(process.stdout)["history"]["val_accuracy"][0] > 0.85
    assert not any(b"council" in path.read_bytes() for path in cache_root.rglob("*.np?"))


def test_interrupted_tuning_resumes_to_the_same_weights(encoder_config, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    states = [rng.normal(size=(length, 128)).astype(np.float16) for length in rng.integers(3, 9, 30)]
    arguments = encoder_config, states, rng.random((30, 3)), np.ones((30, 3)), 0, tmp_path / "checkpoint"
    monkeypatch.setattr(torch_utils, "CHECKPOINT_INTERVAL_STEPS", 60)
    expected = tuning.tune_top_layers(*arguments)  # leaves the checkpoint of step 60 of 100
    calls, forward = [], tuning.TunedLayers.forward
    monkeypatch.setattr(tuning.TunedLayers, "forward", lambda *inputs: calls.append(1) or forward(*inputs))
    resumed = tuning.tune_top_layers(*arguments)
    assert len(calls) == 40
    np.testing.assert_allclose(resumed["head.weight"], expected["head.weight"], atol=1e-5)


@pytest.mark.parametrize("config_text", [None, "{}", "[]", "not JSON"])
def test_directory_without_an_encoder_is_rejected(tmp_path, config_text):
    if config_text:
        (tmp_path / "config.json").write_text(config_text)
    with pytest.raises(fakenews.ModelError, match="is not a Transformers encoder"):
        teacher.resolve_encoder(str(tmp_path))


def test_served_layers_are_the_mean_of_the_tuned_and_pretrained_ones(model_directory, encoder_config):
    (cached_path,) = model_directory.with_name("cache").rglob("?" * 20 + ".npz")
    index = encoder_config.tuned_indices[-1]
    with np.load(cached_path) as tuned_arrays, np.load(model_directory / "tuned.npz") as served_arrays:
        tuned, served = (dequantize_layer(arrays, index)["widen.weight"] for arrays in (tuned_arrays, served_arrays))
    pretrained = Checkpoint(encoder_config).read_layer(index)["widen.weight"]
    assert np.abs(served - (tuned + pretrained) / 2).mean() < np.abs(served - tuned).mean() / 1.5


def test_encoder_without_tuned_layers_stores_only_its_classifier(encoder_config, labeled_path, run_cli):
    options = ["--recipe", "thorough", "--teacher", encoder_config.name, "--tuned-layers", 0, "--epochs", 1]
    assert json.loads(run_cli("train", labeled_path, "-o", "m", "--json", *options).stdout)["metrics"]["roc_auc"] > 0.85
    with np.load("m/tuned.npz") as arrays:
        assert sorted(arrays) == ["head.bias", "head.weight"]
