"""Download a pretrained encoder, quantize it, and cache the result."""

import hashlib
import json
import logging
import os
import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from fakenews.errors import ModelError

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # huggingface_hub reads it once, at import
logger = logging.getLogger(__name__)

Arrays = Mapping[str, NDArray[Any]]
Parsed = TypeVar("Parsed")

FROZEN_WEIGHTS_FILE, TOKENIZER_FILE = "frozen.npz", "tokenizer.json"
# The stored names of a layer's matrices. "attention" is the query, key and value projections, concatenated.
MATRIX_NAMES = ("attention", "merge", "widen", "narrow")
_MODEL_TYPES = ("bert", "roberta", "xlm-roberta")
_CHECKPOINT_NAMES = {
    "merge": "attention.output.dense",
    "first_norm": "attention.output.LayerNorm",
    "widen": "intermediate.dense",
    "narrow": "output.dense",
    "second_norm": "output.LayerNorm",
}
_MAX_MATMUL_VALUE = 63  # with one more bit, int8 matrix products overflow on processors without VNNI


@dataclass(frozen=True)
class EncoderConfig:
    """An encoder's Hub repository or directory, its commit, and how many of its layers are frozen and fine-tuned."""

    name: str
    revision: str | None
    frozen_layers: int
    tuned_layers: int

    @property
    def tuned_indices(self) -> range:
        """The indices of the fine-tuned layers."""
        return range(self.frozen_layers, self.frozen_layers + self.tuned_layers)


def download_checkpoint_file(name: str, revision: str | None, filename: str) -> Path:
    """Return the local path of `filename` in the Hub repository or directory `name`.

    Raises:
        ModelError: The file is not cached and cannot be downloaded.
    """
    if Path(name).is_dir():
        return Path(name, filename)
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, filename, revision=revision))
    except Exception as error:  # the client's exceptions have no narrower base class across its releases
        raise ModelError(
            f"The encoder {name} is not on this machine and cannot be downloaded from the Hugging Face Hub "
            f"({type(error).__name__}). Run once with a network connection. Scoring with the fast model needs no "
            "download."
        ) from error


def _parse_checkpoint_file(config: EncoderConfig, filename: str, parse: Callable[[str], Parsed]) -> Parsed:
    """Return `parse(path)` for one of an encoder's files. A download that fails to parse is deleted."""
    path = download_checkpoint_file(config.name, config.revision, filename)
    try:
        return parse(str(path))
    except Exception as error:  # tokenizers raises Exception itself
        remedy = "Replace it with a complete copy."
        if not Path(config.name).is_dir():
            path.resolve().unlink()
            path.unlink(missing_ok=True)  # the Hub cache's symbolic link
            remedy = "It was deleted: run the command again to download it."
        raise ModelError(
            f"The file {filename} of the encoder {config.name} is incomplete or damaged. {remedy}"
        ) from error


def copy_tokenizer_file(config: EncoderConfig, filename: str, parse: Callable[[str], Any], directory: Path) -> None:
    """Copy the file `filename` of the encoder `config` to `directory`, or raise `ModelError` if `parse` rejects it."""
    _parse_checkpoint_file(config, filename, parse)
    shutil.copyfile(download_checkpoint_file(config.name, config.revision, filename), directory / filename)


def quantize_rows(matrix: NDArray[Any], max_value: int = _MAX_MATMUL_VALUE) -> tuple[NDArray[np.int8], NDArray[Any]]:
    """Return `matrix` as integers from `-max_value` to `max_value`, and the scale of each row."""
    scales = np.abs(matrix).max(axis=1).clip(1e-12) / np.float32(max_value)
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales


def quantize_layer(layer: Arrays, layer_index: int) -> dict[str, NDArray[Any]]:
    """Return the arrays of `layer` under their stored keys, with each matrix quantized per output."""
    arrays = dict(layer)
    for name in MATRIX_NAMES:
        arrays[f"{name}.weight"], arrays[f"{name}.scale"] = quantize_rows(layer[f"{name}.weight"])
    return {f"{layer_index}.{name}": array for name, array in arrays.items()}


def dequantize_layer(arrays: Arrays, layer_index: int) -> dict[str, NDArray[Any]]:
    """Return the layer at `layer_index` of the stored `arrays`, in the form that `quantize_layer` takes."""
    prefix = f"{layer_index}."
    layer = {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}
    for name in MATRIX_NAMES:
        layer[f"{name}.weight"] = layer[f"{name}.weight"] * layer.pop(f"{name}.scale")[:, None]
    return layer


class Checkpoint:
    """The weights of a pretrained BERT-family encoder, under this package's names."""

    def __init__(self, encoder_config: EncoderConfig) -> None:
        import ml_dtypes  # noqa: F401  (registers bfloat16 with NumPy)
        from safetensors import safe_open

        self._frozen_layer_count = encoder_config.frozen_layers
        self.config = _parse_checkpoint_file(
            encoder_config, "config.json", lambda path: json.loads(Path(path).read_bytes())
        )
        model_type, activation = self.config.get("model_type"), self.config.get("hidden_act")
        if model_type not in _MODEL_TYPES or activation != "gelu":
            raise ModelError(
                f"{encoder_config.name} is not a supported encoder: expected a model_type of "
                f"{', '.join(_MODEL_TYPES)} with hidden_act gelu, got {model_type} with {activation}."
            )
        self._file: Any = _parse_checkpoint_file(
            encoder_config, "model.safetensors", lambda path: safe_open(path, "numpy")
        )
        self._keys = {
            re.sub(r"^(ro)?berta?\.", "", key).replace(".gamma", ".weight").replace(".beta", ".bias"): key
            for key in self._file.keys()  # noqa: SIM118
        }

    def _read_array(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self._file.get_tensor(self._keys[name]), np.float32)

    def read_layer(self, layer_index: int) -> dict[str, NDArray[np.float32]]:
        """Return the unquantized weights of the layer at `layer_index`."""
        prefix = f"encoder.layer.{layer_index}"
        arrays: dict[str, NDArray[np.float32]] = {}
        for kind in ("weight", "bias"):
            for stored_name, checkpoint_name in _CHECKPOINT_NAMES.items():
                arrays[f"{stored_name}.{kind}"] = self._read_array(f"{prefix}.{checkpoint_name}.{kind}")
            parts = [self._read_array(f"{prefix}.attention.self.{part}.{kind}") for part in ("query", "key", "value")]
            arrays[f"attention.{kind}"] = np.concatenate(parts)
        return arrays

    def read_token_embeddings(self) -> NDArray[Any]:
        """Return the token embedding matrix in the checkpoint's own data type."""
        return np.asarray(self._file.get_tensor(self._keys["embeddings.word_embeddings.weight"]))

    def read_frozen_arrays(self) -> dict[str, Any]:
        """Return the position embeddings, their normalization and the quantized frozen layers, under stored keys."""
        first_position = 0 if self.config["model_type"] == "bert" else self.config["pad_token_id"] + 1
        positions = self._read_array("embeddings.position_embeddings.weight")[first_position:]
        arrays = {
            "positions": positions + self._read_array("embeddings.token_type_embeddings.weight")[0],
            "norm": np.stack([self._read_array(f"embeddings.LayerNorm.{kind}") for kind in ("weight", "bias")]),
            "heads": np.array(self.config["num_attention_heads"]),
            "epsilon": np.array(self.config["layer_norm_eps"]),
        }
        for layer_index in range(self._frozen_layer_count):
            arrays |= quantize_layer(self.read_layer(layer_index), layer_index)
        return arrays


def export_frozen_layers(config: EncoderConfig, output_directory: Path) -> None:
    """Write the frozen weights and the tokenizer of the encoder `config` to `output_directory`."""
    checkpoint = Checkpoint(config)
    token_embeddings = checkpoint.read_token_embeddings().astype(np.float16)
    np.savez(output_directory / FROZEN_WEIGHTS_FILE, pieces=token_embeddings, **checkpoint.read_frozen_arrays())
    copy_tokenizer_file(config, TOKENIZER_FILE, Tokenizer.from_file, output_directory)


def ensure_encoder_cache(
    config: EncoderConfig,
    export: Callable[[EncoderConfig, Path], None] = export_frozen_layers,
    cache_name: str = "encoders",
) -> Path:
    """Return the cache directory of `config`, which one process fills atomically with `export` on first use."""
    from huggingface_hub import cached_assets_path

    key = hashlib.sha256(json.dumps(astuple(config)).encode()).hexdigest()[:16]
    directory = Path(cached_assets_path("fakenews", cache_name, "1"), key)
    if not directory.is_dir():
        from filelock import FileLock

        with FileLock(directory.with_suffix(".lock")):
            if not directory.is_dir():
                logger.info("Preparing %s, which is needed only once", config.name)
                temp_directory = directory.with_suffix(".draft")
                temp_directory.mkdir(exist_ok=True)
                export(config, temp_directory)
                temp_directory.rename(directory)
    return directory
