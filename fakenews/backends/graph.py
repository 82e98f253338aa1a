"""Build ONNX graphs with protobuf alone, and run them on ONNX Runtime.

The `onnx` package is not used: its import would slow `fakenews check`, and it constrains the version of protobuf,
which the hosted endpoint supplies.
"""

import os
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from numpy.typing import ArrayLike, NDArray

from fakenews.errors import ModelError

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, at import
import onnxruntime

INPUT = "input"
FLOAT, INT32, INT64 = 1, 6, 7
_DATA_TYPES = {"float32": FLOAT, "int32": INT32, "int64": INT64, "int8": 3}
_IR_VERSION = 8
_OPSETS = [{"version": 17}, {"domain": "com.microsoft", "version": 1}, {"domain": "ai.onnx.ml", "version": 1}]

# The fields of onnx.proto that are used here, as name: (number, type). A star marks a repeated field.
_SCHEMA = {
    "Model": {"ir_version": (1, "int64"), "graph": (7, "Graph"), "opset_import": (8, "*Opset")},
    "Opset": {"domain": (1, "string"), "version": (2, "int64")},
    "Graph": {
        "node": (1, "*Node"),
        "name": (2, "string"),
        "initializer": (5, "*Tensor"),
        "input": (11, "*Value"),
        "output": (12, "*Value"),
    },
    "Node": {
        "input": (1, "*string"),
        "output": (2, "*string"),
        "op_type": (4, "string"),
        "attribute": (5, "*Attr"),
        "domain": (7, "string"),
    },
    "Attr": {
        "name": (1, "string"),
        "f": (2, "float"),
        "i": (3, "int64"),
        "s": (4, "string"),
        "floats": (7, "*float"),
        "ints": (8, "*int64"),
        "strings": (9, "*string"),
        "type": (20, "int32"),
    },
    "Tensor": {"dims": (1, "*int64"), "data_type": (2, "int32"), "name": (8, "string"), "raw_data": (9, "bytes")},
    "Value": {"name": (1, "string"), "type": (2, "Type")},
    "Type": {"tensor_type": (1, "TensorType")},
    "TensorType": {"elem_type": (1, "int32"), "shape": (2, "Shape")},
    "Shape": {"dim": (1, "*Dimension")},
    "Dimension": {"dim_param": (2, "string")},
}
_ATTRIBUTE_FIELDS = {float: ("f", 1), int: ("i", 2), str: ("s", 3)}
_LIST_FIELDS = {float: ("floats", 6), int: ("ints", 7), str: ("strings", 8)}


def _build_model_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="onnx_subset.proto")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for name, (number, type_spec) in fields.items():
            kind = type_spec.lstrip("*")
            type_arguments = {"type_name": kind} if kind in _SCHEMA else {"type": f"TYPE_{kind.upper()}"}
            label = "LABEL_OPTIONAL" if kind == type_spec else "LABEL_REPEATED"
            message.field.add(name=name, number=number, label=label, **type_arguments)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))


_Model = _build_model_class()


def _describe_matrix(name: str, element_type: int, columns: str) -> dict[str, Any]:
    shape = {"dim": [{"dim_param": "rows"}, {"dim_param": columns}]}
    return {"name": name, "type": {"tensor_type": {"elem_type": element_type, "shape": shape}}}


class GraphBuilder:
    """A graph from one matrix, by default of token ids, to one of floats. Values are referred to by name."""

    def __init__(self, element_type: int = INT32) -> None:
        self._model = _Model(ir_version=_IR_VERSION, opset_import=_OPSETS)
        self._graph = self._model.graph
        self._graph.name = "network"
        self._graph.input.add(**_describe_matrix(INPUT, element_type, "inputs"))

    def add_constant(self, value: ArrayLike, dtype: str = "float32") -> str:
        """Add the constant `value`, and return its name."""
        array: NDArray[Any] = np.asarray(value, np.dtype(dtype).newbyteorder("<"))
        name = f"constant{len(self._graph.initializer)}"
        self._graph.initializer.add(name=name, dims=array.shape, data_type=_DATA_TYPES[dtype], raw_data=array.tobytes())
        return name

    def add_integers(self, *values: int) -> str:
        """Add an int64 vector of axes, sizes or indices, and return its name."""
        return self.add_constant(values, "int64")

    def add_node(self, operator: str, *inputs: str, output: int = 0, **attributes: float | str | list[Any]) -> str:
        """Add `operator`, which may have a domain prefix, and return the name of its output at index `output`."""
        domain, _, operator = operator.rpartition(".")
        name = f"{operator}{len(self._graph.node)}"
        node = self._graph.node.add(op_type=operator, domain=domain, input=inputs, output=[""] * output + [name])
        for key, value in attributes.items():
            field, code = _LIST_FIELDS[type(value[0])] if isinstance(value, list) else _ATTRIBUTE_FIELDS[type(value)]
            node.attribute.add(name=key, type=code, **{field: value})
        return name

    def serialize_model(self, output: str) -> bytes:
        """Return the serialized model whose output is the value `output`."""
        self._graph.output.add(**_describe_matrix(output, FLOAT, "outputs"))
        return bytes(self._model.SerializeToString())


_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}


def create_session(graph: bytes, device: str = "cpu") -> onnxruntime.InferenceSession:
    """Return a session for the serialized `graph` that runs on its caller's thread, or raise ModelError."""
    options = onnxruntime.SessionOptions()
    # Batches run concurrently instead, which is faster, and a session without threads is fork-safe.
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every shape of batch
    options.log_severity_level = 4  # failures arrive as exceptions
    provider = _PROVIDERS[device]
    if provider in onnxruntime.get_available_providers():
        session = onnxruntime.InferenceSession(graph, options, providers=[provider])
        if provider in session.get_providers():
            return session
    raise ModelError('device="cuda" needs an NVIDIA GPU, and onnxruntime-gpu installed in place of onnxruntime.')
