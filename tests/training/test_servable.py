import pytest

import fakenews
from fakenews.training import recurrent
from fakenews.training.keras_utils import keras, require_servable

layers = keras.layers


def build_sequential(*hidden_layers, mask_zero=True):
    keras.utils.set_random_seed(0)
    token_ids = values = keras.Input((None,), dtype="int32")
    for layer in [layers.Embedding(9, 4, "ones", mask_zero=mask_zero), *hidden_layers, layers.Dense(1, "sigmoid")]:
        values = layer(values)
    return keras.Model(token_ids, values)


@pytest.mark.parametrize("layer_class", [layers.SimpleRNN, layers.GRU, layers.LSTM])
def test_implicit_embedding_mask_is_servable(layer_class):
    require_servable(build_sequential(layer_class(3)))
    require_servable(
        build_sequential(layers.SpatialDropout1D(0.1), layers.Dense(4), layers.Bidirectional(layer_class(3)))
    )


@pytest.mark.parametrize(
    ("hidden_layers", "cause"),
    [
        ([layers.GlobalMaxPooling1D()], "uses GlobalMaxPooling1D"),
        ([layers.LSTM(3)], "without a mask"),
        ([layers.Dense(3, "gelu"), lambda values: keras.ops.sum(values, axis=1)], "gelu"),
        ([lambda values: keras.ops.sum(values * 0.01, axis=1)], "change with padding"),
    ],
)
def test_unservable_network_error_names_the_cause(hidden_layers, cause):
    with pytest.raises(fakenews.ModelError, match=cause):
        require_servable(build_sequential(*hidden_layers, mask_zero=False))


def test_unservable_network_is_rejected_before_training(run_cli, labeled_path, monkeypatch, tmp_path):
    monkeypatch.setattr(recurrent, "build_network", lambda *_: build_sequential(layers.LSTM(3, activation="relu")))
    monkeypatch.setattr(recurrent, "build_data_parallel_model", lambda *_: pytest.fail("training began"))
    process = run_cli("train", labeled_path, "--recipe", "lstm", "--out", "m")
    assert process.returncode == 1 and "cannot be served" in process.stderr
    assert not (tmp_path / "m").exists()
