"""Convert a saved Keras model to an ONNX graph, so that each network is defined only once."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fakenews.backends.graph import FLOAT, INPUT, INT32, GraphBuilder
from fakenews.backends.keras_file import KerasFile, LayerCall, Weights

_MAX_SLOTS = 1_000_000
_MAX_NARROW_COLUMNS = 4


class _Bincount(NamedTuple):
    """A Bincount, which is evaluated only where TakeAlongAxis indexes it. Every key is below `slots`."""

    keys: str
    slots: int
    weights: object


def _convert_key_counts(graph: GraphBuilder, call: LayerCall, counts: object, keys: str) -> str:
    """Convert `take_along_axis(bincount(keys), keys)`: the number of occurrences of each key in its row.

    Zeroing every slot for each row would be half the cost of a short text. Each key is therefore first mapped to one
    of its positions in the batch, so that a row needs only as many slots as the batch has positions.
    """
    if not isinstance(counts, _Bincount) or (counts.keys, counts.weights, call.config["axis"]) != (keys, None, 1):
        raise NotImplementedError("TakeAlongAxis of anything but its keys' counts")
    if not 0 < counts.slots <= _MAX_SLOTS:
        raise ValueError(f"expected a Bincount of 1 to {_MAX_SLOTS:,} slots, found {counts.slots}")
    zero, increment = graph.add_constant(0, "int32"), graph.add_constant(1, "int32")
    flat, shape = graph.add_node("Reshape", keys, graph.add_integers(-1)), graph.add_node("Shape", keys)
    positions = graph.add_node("Range", zero, graph.add_node("Cast", graph.add_node("Size", keys), to=INT32), increment)
    slot_by_key = graph.add_node(
        "ScatterElements", graph.add_constant(np.zeros(counts.slots), "int32"), flat, positions
    )
    compact_keys = graph.add_node("Reshape", graph.add_node("GatherElements", slot_by_key, flat), shape)
    slots = graph.add_node("Concat", graph.add_node("Shape", keys, end=1), graph.add_node("Shape", flat), axis=0)
    empty, ones = graph.add_node("Expand", zero, slots), graph.add_node("Expand", increment, shape)
    slot_counts = graph.add_node("ScatterElements", empty, compact_keys, ones, axis=1, reduction="add")
    return graph.add_node("GatherElements", slot_counts, compact_keys, axis=1)


# The ONNX operator, and the index of each of its gates in Keras's order.
_RECURRENT_OPERATORS = {"SimpleRNN": ("RNN", [0]), "GRU": ("GRU", [0, 1, 2]), "LSTM": ("LSTM", [0, 3, 1, 2])}
_SUPPORTED_RECURRENT_CONFIG = {
    "activation": "tanh",
    "recurrent_activation": "sigmoid",
    "reset_after": True,
    "go_backwards": False,
}


def _convert_direction_weights(weights: Weights, gates: list[int]) -> list[NDArray[np.float32]]:
    def reorder_gates(array: NDArray[np.float32]) -> NDArray[np.float32]:
        parts = np.split(array, len(gates), axis=-1)
        return np.concatenate([parts[gate] for gate in gates], axis=-1)

    kernel, recurrent_kernel, bias = map(reorder_gates, weights)
    # ONNX has an input bias and a recurrent one. In Keras, only the GRU has two.
    biases = bias if bias.ndim == 2 else np.stack([bias, np.zeros_like(bias)])
    return [kernel.T, recurrent_kernel.T, biases.ravel()]


def _convert_recurrent(graph: GraphBuilder, call: LayerCall, inputs: str, mask: str | None = None, **_: Any) -> str:
    """Convert a recurrent or bidirectional layer to a fused operator. Rows must be padded at the end."""
    is_bidirectional = call.kind == "Bidirectional"
    layer: Any = call.config["layer"] if is_bidirectional else {"class_name": call.kind, "config": call.config}
    config = layer["config"]
    is_unsupported = any(config.get(key, value) != value for key, value in _SUPPORTED_RECURRENT_CONFIG.items())
    if is_unsupported or mask is None or call.config.get("merge_mode", "concat") != "concat":
        raise NotImplementedError(f"{call.kind} without a mask, or with settings other than the defaults")
    operator, gates = _RECURRENT_OPERATORS[layer["class_name"]]
    cells = ["forward_layer/cell/vars", "backward_layer/cell/vars"] if is_bidirectional else ["cell/vars"]
    directions = [_convert_direction_weights(call.weights[cell], gates) for cell in cells]
    sequences = bool(config["return_sequences"])
    states = graph.add_node(
        operator,
        graph.add_node("Transpose", inputs, perm=[1, 0, 2]),
        *(graph.add_constant(np.stack(arrays)) for arrays in zip(*directions, strict=True)),
        graph.add_node("ReduceSum", graph.add_node("Cast", mask, to=INT32), graph.add_integers(1), keepdims=0),
        output=0 if sequences else 1,
        hidden_size=config["units"],
        direction="bidirectional" if is_bidirectional else "forward",
        **({"linear_before_reset": 1} if operator == "GRU" else {}),
    )
    order, shape = ([2, 0, 1, 3], (0, 0, -1)) if sequences else ([1, 0, 2], (0, -1))
    return graph.add_node("Reshape", graph.add_node("Transpose", states, perm=order), graph.add_integers(*shape))


Converter = Callable[..., Any]
_ACTIVATIONS = {"linear": "Identity", "relu": "Relu", "tanh": "Tanh", "sigmoid": "Sigmoid"}
_MASK_PRESERVING_LAYERS = {"BatchNormalization", "Dense", "Dropout", "SpatialDropout1D"}


def _require_config(call: LayerCall, **settings: object) -> None:
    for key, value in settings.items():
        if call.config.get(key, value) != value:
            raise NotImplementedError(f"{call.kind} with {key}={call.config[key]}")


def _convert_embedding(graph: GraphBuilder, call: LayerCall, ids: str) -> str:
    table = call.weights["vars"][0]
    if table.shape[1] > _MAX_NARROW_COLUMNS:
        return graph.add_node("Gather", graph.add_constant(table), ids)
    # Gather copies each row with a function call, which for a narrow table costs more than indexing its elements.
    flat_ids = graph.add_node("Reshape", ids, graph.add_integers(1, -1))
    indices = graph.add_node("Expand", flat_ids, graph.add_integers(table.shape[1], 1))
    columns = graph.add_node("GatherElements", graph.add_constant(table.T), indices, axis=1)
    shape = graph.add_node("Concat", graph.add_node("Shape", ids), graph.add_integers(table.shape[1]), axis=0)
    return graph.add_node("Reshape", graph.add_node("Transpose", columns, perm=[1, 0]), shape)


def _convert_dense(graph: GraphBuilder, call: LayerCall, inputs: str, **_: Any) -> str:
    kernel, bias = map(graph.add_constant, call.weights["vars"])
    summed = graph.add_node("Add", graph.add_node("MatMul", inputs, kernel), bias)
    return graph.add_node(_ACTIVATIONS[call.config["activation"]], summed)


def _convert_batch_normalization(graph: GraphBuilder, call: LayerCall, inputs: str, **_: Any) -> str:
    _require_config(call, axis=-1)
    gamma, beta, mean, variance = call.weights["vars"]
    scale = gamma / np.sqrt(variance + call.config["epsilon"])
    return graph.add_node(
        "Add", graph.add_node("Mul", inputs, graph.add_constant(scale)), graph.add_constant(beta - mean * scale)
    )


def _convert_convolution(graph: GraphBuilder, call: LayerCall, inputs: str) -> str:
    _require_config(call, padding="same", strides=[1], dilation_rate=[1], groups=1)
    kernel, bias = call.weights["vars"]
    # Computed on an image of height 1, because ONNX Runtime's fastest kernels are two-dimensional.
    image = graph.add_node("Transpose", graph.add_node("Unsqueeze", inputs, graph.add_integers(1)), perm=[0, 3, 1, 2])
    weights = graph.add_constant(kernel.T[:, :, None]), graph.add_constant(bias)
    summed = graph.add_node("Conv", image, *weights, auto_pad="SAME_UPPER")
    activated = graph.add_node(_ACTIVATIONS[call.config["activation"]], summed)
    return graph.add_node("Squeeze", graph.add_node("Transpose", activated, perm=[0, 2, 3, 1]), graph.add_integers(1))


def _convert_max_pooling(graph: GraphBuilder, call: LayerCall, inputs: str) -> str:
    _require_config(call, padding="valid")
    window = {"kernel_shape": call.config["pool_size"], "strides": call.config["strides"]}
    pooled = graph.add_node("MaxPool", graph.add_node("Transpose", inputs, perm=[0, 2, 1]), **window)
    return graph.add_node("Transpose", pooled, perm=[0, 2, 1])


def _convert_zero_padding(graph: GraphBuilder, call: LayerCall, inputs: str) -> str:
    before, after = call.config["padding"]
    return graph.add_node("Pad", inputs, graph.add_integers(0, before, 0, 0, after, 0))


def _convert_slice(graph: GraphBuilder, call: LayerCall, inputs: str, slices: list[slice]) -> str:
    columns = [(s.start or 0, 2**31 if s.stop is None else s.stop, axis, s.step or 1) for axis, s in enumerate(slices)]
    return graph.add_node("Slice", inputs, *(graph.add_integers(*column) for column in zip(*columns, strict=True)))


def _convert_cast(graph: GraphBuilder, call: LayerCall, inputs: str) -> str:
    _require_config(call, dtype="float32")
    return graph.add_node("Cast", inputs, to=FLOAT)


def _make_elementwise_converter(operator: str) -> Converter:
    def convert_operation(graph: GraphBuilder, call: LayerCall, *operands: str | float) -> str:
        dtype = next(arg["config"]["dtype"] for arg in call.args if isinstance(arg, dict))
        return graph.add_node(operator, *(x if isinstance(x, str) else graph.add_constant(x, dtype) for x in operands))

    return convert_operation


_CONVERTERS: dict[str, Converter] = {
    "InputLayer": lambda graph, call: INPUT,
    "Embedding": _convert_embedding,
    "Dense": _convert_dense,
    "Conv1D": _convert_convolution,
    "MaxPooling1D": _convert_max_pooling,
    "ZeroPadding1D": _convert_zero_padding,
    "BatchNormalization": _convert_batch_normalization,
    "Concatenate": lambda graph, call, inputs, **_: graph.add_node("Concat", *inputs, axis=call.config["axis"]),
    **dict.fromkeys(["Dropout", "SpatialDropout1D"], lambda graph, call, inputs, **_: inputs),
    **dict.fromkeys(["SimpleRNN", "LSTM", "GRU", "Bidirectional"], _convert_recurrent),
    "GetItem": _convert_slice,
    "Cast": _convert_cast,
    "Bincount": lambda graph, call, keys: _Bincount(keys, call.config["minlength"], call.config["weights"]),
    "TakeAlongAxis": _convert_key_counts,
    "ExpandDims": lambda graph, call, inputs: graph.add_node(
        "Unsqueeze", inputs, graph.add_integers(call.config["axis"])
    ),
    "Sum": lambda graph, call, inputs: graph.add_node(
        "ReduceSum", inputs, graph.add_integers(call.config["axis"]), keepdims=int(call.config["keepdims"])
    ),
    "Logsumexp": lambda graph, call, inputs: graph.add_node(
        "ReduceLogSumExp", inputs, axes=[call.config["axis"]], keepdims=int(call.config["keepdims"])
    ),
    "NotEqual": lambda graph, call, *operands: graph.add_node(
        "Not", _make_elementwise_converter("Equal")(graph, call, *operands)
    ),
    "Add": _make_elementwise_converter("Add"),
    "Matmul": _make_elementwise_converter("MatMul"),
    "Multiply": _make_elementwise_converter("Mul"),
    "TrueDivide": _make_elementwise_converter("Div"),
    "Mod": _make_elementwise_converter("Mod"),
    "Maximum": _make_elementwise_converter("Max"),
    "Minimum": _make_elementwise_converter("Min"),
    "Sqrt": _make_elementwise_converter("Sqrt"),
    "Log": _make_elementwise_converter("Log"),
}


def convert_model(model: KerasFile) -> bytes:
    """Return `model` as a serialized ONNX model that outputs log-odds, without any final sigmoid.

    Raises:
        NotImplementedError: `model` has an unsupported layer or operation.
    """
    graph = GraphBuilder()
    calls = {call.name: call for call in model.calls}
    values: dict[str, str] = {}

    def resolve_argument(argument: Any) -> Any:
        if isinstance(argument, list):
            return [resolve_argument(item) for item in argument]
        if not isinstance(argument, dict):
            return argument
        config = argument["config"]
        if argument["class_name"] == "__slice__":
            return slice(config["start"], config["stop"], config["step"])
        return resolve_argument(config["value"]) if "value" in config else values[config["keras_history"][0]]

    def find_implicit_mask(tensor: dict[str, Any]) -> str | None:
        """Return the mask of the embedding that `tensor` derives from. Keras 3.16 omits it from the file."""
        source = calls[tensor["config"]["keras_history"][0]]
        if source.kind == "Embedding" and source.config["mask_zero"]:
            return graph.add_node(
                "Not", graph.add_node("Equal", resolve_argument(source.args[0]), graph.add_constant(0, "int32"))
            )
        return find_implicit_mask(source.args[0]) if source.kind in _MASK_PRESERVING_LAYERS else None

    *body, last = model.calls
    if last.config.get("activation") == "sigmoid":
        last = replace(last, config={**last.config, "activation": "linear"})
    for call in [*body, last]:
        if call.kind not in _CONVERTERS:
            raise NotImplementedError(call.kind)
        keywords = {key: resolve_argument(value) for key, value in call.kwargs.items()}
        if _CONVERTERS[call.kind] is _convert_recurrent and "mask" not in keywords:
            keywords["mask"] = find_implicit_mask(call.args[0])
        values[call.name] = _CONVERTERS[call.kind](graph, call, *resolve_argument(call.args), **keywords)
    return graph.serialize_model(values[last.name])
