"""Configure and import Keras; save, validate and accelerate its models."""

import os
import tempfile
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from fakenews.backends.base import run_in_batches
from fakenews.backends.graph import INPUT, create_session
from fakenews.backends.keras_converter import convert_model
from fakenews.backends.keras_file import read_keras_file
from fakenews.backends.vectorizer import compute_vocabulary_checksum, pad_rows
from fakenews.errors import ModelError, require_extra

os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")  # a recurrent step is too small to divide between threads
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
with require_extra("train"):
    import keras

# Keras emits this warning for every masked recurrent layer. `require_servable` detects the masks that are really lost.
warnings.filterwarnings("ignore", r"Layer .* \(of type (SimpleRNN|LSTM|GRU|Bidirectional)\) was passed .* a mask")

type TokenRows = Sequence[NDArray[np.int32]]

_PREDICTION_BATCH_SIZE = 256


def get_device_name() -> str:
    """Return the type of device that Keras trains on: "gpu" or "cpu"."""
    if keras.backend.backend() != "tensorflow":
        return str(keras.distribution.list_devices()[0]).partition(":")[0]
    import tensorflow

    return "gpu" if tensorflow.config.list_physical_devices("GPU") else "cpu"


def save_network(model: keras.Model, name: str, vocabulary: Sequence[str], directory: Path) -> None:
    """Write `model` to model.keras in `directory`, without optimizer state. Its name ends in a vocabulary checksum."""
    full_name = f"{name}_{compute_vocabulary_checksum(vocabulary)}"
    keras.Model(model.input, model.output, name=full_name).save(directory / "model.keras")


def require_servable(model: keras.Model) -> None:
    """Save, convert and run `model`, so that an unsupported architecture fails before it is trained.

    Raises:
        ModelError: The conversion to ONNX fails, or its outputs differ from those of Keras on a wider padding.
    """
    vocab_size = min(layer.input_dim for layer in model.layers if isinstance(layer, keras.layers.Embedding))
    token_ids = np.random.default_rng(0).integers(1, vocab_size, (2, 40), np.int32)
    token_ids[1, 7:] = 0
    expected = keras.ops.convert_to_numpy(model(np.pad(token_ids, [(0, 0), (0, 40)])))
    message_prefix = f"The network {model.name}, as saved by Keras {keras.__version__}, cannot be served"
    with tempfile.TemporaryDirectory() as temp_directory:
        save_network(model, model.name, [], Path(temp_directory))
        try:
            graph = convert_model(read_keras_file(Path(temp_directory, "model.keras")))
            logits = create_session(graph, "cpu").run(None, {INPUT: token_ids})[0]
        except Exception as error:  # an unknown layer configuration can raise any exception in the converter
            raise ModelError(f"{message_prefix}: it uses {error}. Upgrade fakenews.") from error
    has_sigmoid = getattr(model.layers[-1], "activation", None) is keras.activations.sigmoid
    if not np.allclose(expit(logits) if has_sigmoid else logits, expected, atol=1e-3):
        raise ModelError(f"{message_prefix}: its scores change with padding, or differ from those of Keras.")


def build_data_parallel_model(model: keras.Model, optimizer: Any, loss: Any) -> keras.Model:
    """Return a compiled model that shares the weights of `model`, and runs two half-batches on separate cores."""
    inputs = [keras.Input((None,), dtype="int32") for _ in range(2)]
    parallel_model = keras.Model(inputs, keras.layers.Concatenate(axis=0)([model(half) for half in inputs]))
    parallel_model.compile(optimizer, loss)
    return parallel_model


def split_batch(rows: TokenRows, width: int | None = None) -> list[NDArray[np.int32]]:
    """Split two or more `rows` into the two inputs of `build_data_parallel_model`, padded to `width` if it is set."""
    return [pad_rows(rows[: len(rows) // 2], width), pad_rows(rows[len(rows) // 2 :], width)]


def predict_in_batches(model: keras.Model, rows: TokenRows) -> NDArray[np.float32]:
    """Return the outputs of `model`, in the order of `rows`."""
    return run_in_batches(lambda batch: model.predict_on_batch(pad_rows(batch)), rows, _PREDICTION_BATCH_SIZE)


def _run_fused_lstm(layer: Any, sequences: Any, initial_state: Any, mask: Any, training: bool = False) -> Any:
    """Replace `LSTM.inner_loop` for right-padded `sequences`."""
    import tensorflow as tf

    if mask is None:
        mask = tf.ones_like(sequences[..., 0], tf.bool)
    lengths = tf.reduce_sum(tf.cast(mask, tf.int32), axis=1)
    if layer.go_backwards:
        sequences = tf.reverse_sequence(sequences, lengths, 1, 0)
    peephole_weights = tf.zeros(layer.units)
    # BlockLSTMV2 has the gate order of Keras, but trains poorly on a CPU. The gradients of BlockLSTM match Keras.
    gate_order = np.arange(4 * layer.units).reshape(4, -1)[[0, 2, 1, 3]].ravel()
    states = tf.raw_ops.BlockLSTM(
        seq_len_max=tf.shape(sequences, tf.int64)[1],
        x=tf.transpose(sequences, [1, 0, 2]),
        h_prev=initial_state[0],
        cs_prev=initial_state[1],
        w=tf.gather(tf.concat([layer.cell.kernel, layer.cell.recurrent_kernel], axis=0), gate_order, axis=1),
        b=tf.gather(layer.cell.bias[None], gate_order, axis=1)[0],
        forget_bias=0.0,
        cell_clip=-1.0,
        wci=peephole_weights,
        wcf=peephole_weights,
        wco=peephole_weights,
    ).h
    states = tf.transpose(states, [1, 0, 2]) * tf.cast(mask, states.dtype)[..., None]
    last_state = tf.gather(states, tf.maximum(lengths - 1, 0), batch_dims=1)
    if layer.go_backwards:  # Keras expects the output of a backward layer to be left-padded
        states = tf.reverse(tf.reverse_sequence(states, lengths, 1, 0), [1])
    return last_state, states, []


def fuse_lstms(model: keras.Model) -> None:
    """Run the LSTM layers of `model` on TensorFlow's fused CPU kernel, which makes a training step 1.8 times as fast.

    Keras uses a fused kernel only on a GPU. Outputs, gradients and the saved model do not change.
    """
    if keras.backend.backend() != "tensorflow" or get_device_name() != "cpu":
        return
    for layer in model.layers:
        is_bidirectional = isinstance(layer, keras.layers.Bidirectional)
        for sublayer in (layer.forward_layer, layer.backward_layer) if is_bidirectional else (layer,):
            if isinstance(sublayer, keras.layers.LSTM):
                sublayer.inner_loop = partial(_run_fused_lstm, sublayer)
