"""Read the layers and weights of a .keras file as plain data."""

import io
import json
import re
import zipfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from fakenews.storage.directory import check_finite, check_uncompressed_size

Weights = list[NDArray[np.float32]]


@dataclass(frozen=True)
class LayerCall:
    """One layer or operation of a functional model, with the arguments that it is called with."""

    kind: str
    name: str
    config: dict[str, Any]
    args: list[Any]
    kwargs: dict[str, Any]
    weights: dict[str, Weights]  # by path inside the layer, such as "vars" or "cell/vars"


@dataclass(frozen=True)
class KerasFile:
    """A functional model with one input and one output; its calls are in topological order."""

    name: str
    calls: list[LayerCall]


def _read_layer_weights(layer: h5py.Group) -> dict[str, Weights]:
    weights_by_path: dict[str, Weights] = {}

    def collect_variables(path: str, item: h5py.HLObject) -> None:
        if path.endswith("vars") and len(item):
            variables = [item[str(index)] for index in range(len(item))]
            if any(variable.external or variable.is_virtual for variable in variables):
                raise ValueError("expected weights stored in the file, found a reference to another file")
            if any(variable.nbytes > variable.id.get_storage_size() for variable in variables):
                raise ValueError("expected uncompressed weights, found a variable larger than its storage")
            weights_by_path[path] = [np.asarray(variable[()], np.float32) for variable in variables]
            for array in weights_by_path[path]:
                check_finite(array)

    layer.visititems(collect_variables)
    return weights_by_path


def read_keras_file(path: Path) -> KerasFile:
    """Return the model in the .keras file at `path`. The archive's checksums detect corruption."""
    with zipfile.ZipFile(path) as archive:
        check_uncompressed_size(archive)
        model = json.loads(archive.read("config.json"))["config"]
        weights_file = io.BytesIO(archive.read("model.weights.h5"))
    calls = []
    class_counts: Counter[str] = Counter()
    with h5py.File(weights_file) as weights:
        for layer in model["layers"]:
            kind, layer_weights = layer["class_name"], {}
            if layer["module"] == "keras.layers":
                # Keras stores weights under the class name in snake case, numbered in order of appearance.
                key = re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", kind).lower()
                layer_weights = _read_layer_weights(
                    weights["layers"][f"{key}_{class_counts[key]}" if class_counts[key] else key]
                )
                class_counts[key] += 1
            (node,) = layer["inbound_nodes"] or [{"args": [], "kwargs": {}}]
            calls.append(LayerCall(kind, layer["name"], layer["config"], node["args"], node["kwargs"], layer_weights))
    return KerasFile(model["name"], calls)
