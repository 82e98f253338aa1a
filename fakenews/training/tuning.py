"""Fine-tune an encoder's top layers on the cached hidden states of its frozen layers."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fakenews.backends.checkpoints import Checkpoint, EncoderConfig, quantize_layer
from fakenews.training.batching import Batch, sample_batches
from fakenews.training.torch_utils import DEVICE, run_training_loop, torch

_BATCH_SIZE = 24
_LAYER_LEARNING_RATE, _HEAD_LEARNING_RATE = 1e-4, 5e-4
_WARMUP_FRACTION = 0.06
_MIN_STEP_COUNT = 100  # a small data set gets several epochs
_WIDTH_MULTIPLE = 8  # limits the number of shapes, because CPU kernels are compiled for each
_TORCH_PREFIXES = {
    "attention.": "self_attn.in_proj_",
    "merge.": "self_attn.out_proj.",
    "first_norm.": "norm1.",
    "widen.": "linear1.",
    "narrow.": "linear2.",
    "second_norm.": "norm2.",
}
# Maps the array names of tuned.npz to the parameter names of TransformerEncoderLayer.
_TORCH_NAMES = {
    stored_prefix + suffix: torch_prefix + suffix
    for stored_prefix, torch_prefix in _TORCH_PREFIXES.items()
    for suffix in ("weight", "bias")
}


class TunedLayers(torch.nn.Module):
    """The trainable encoder layers, mean pooling, and a linear head with `output_count` logits."""

    def __init__(self, config: EncoderConfig, output_count: int) -> None:
        super().__init__()
        checkpoint = Checkpoint(config)
        self._layer_indices = config.tuned_indices
        self.layers = torch.nn.ModuleList()
        for index in self._layer_indices:
            layer = torch.nn.TransformerEncoderLayer(
                d_model=checkpoint.config["hidden_size"],
                nhead=checkpoint.config["num_attention_heads"],
                dim_feedforward=checkpoint.config["intermediate_size"],
                dropout=0.0,
                activation="gelu",
                layer_norm_eps=checkpoint.config["layer_norm_eps"],
                batch_first=True,
            )
            arrays = checkpoint.read_layer(index)
            layer.load_state_dict({_TORCH_NAMES[name]: torch.tensor(array) for name, array in arrays.items()})
            self.layers.append(layer)
        self.head = torch.nn.Linear(checkpoint.config["hidden_size"], output_count)

    def forward(self, states: torch.Tensor, padding_mask: torch.Tensor) -> torch.Tensor:
        for layer in self.layers:
            states = layer(states, src_key_padding_mask=padding_mask)
        token_mask = ~padding_mask[..., None]
        with torch.autocast(DEVICE, enabled=False):
            logits: torch.Tensor = self.head((states.float() * token_mask).sum(1) / token_mask.sum(1))
        return logits

    def export_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the quantized weights, under the array names of tuned.npz."""
        arrays = {f"head.{name}": tensor.cpu().numpy() for name, tensor in self.head.state_dict().items()}
        for index, layer in zip(self._layer_indices, self.layers, strict=True):
            state = layer.state_dict()
            layer_arrays = {name: state[torch_name].cpu().numpy() for name, torch_name in _TORCH_NAMES.items()}
            arrays |= quantize_layer(layer_arrays, index)
        return arrays


def _pad_states(rows: Sequence[NDArray[np.float16]]) -> tuple[torch.Tensor, torch.Tensor]:
    lengths = np.array([len(row) for row in rows])
    padding_mask = np.arange(math.ceil(lengths.max() / _WIDTH_MULTIPLE) * _WIDTH_MULTIPLE) >= lengths[:, None]
    states = np.zeros((*padding_mask.shape, rows[0].shape[1]), np.float16)
    states[~padding_mask] = np.concatenate(rows)
    return torch.from_numpy(states).to(DEVICE).float(), torch.from_numpy(padding_mask).to(DEVICE)


def tune_top_layers(
    config: EncoderConfig,
    states: Sequence[NDArray[np.float16]],
    targets: NDArray[np.float64],
    loss_weights: NDArray[np.float64],
    seed: int,
    checkpoint_path: Path,
) -> dict[str, NDArray[Any]]:
    """Train the top layers of an encoder with binary cross-entropy, on a GPU if there is one.

    Args:
        config: The encoder, and which of its layers to train.
        states: The output of the frozen layers for each window.
        targets: A row per window and a column per output.
        loss_weights: The weight of each element of `targets`.
        seed: Seeds the head's initialization and the batch order.
        checkpoint_path: The file from which an interrupted run resumes.

    Returns:
        The arrays of tuned.npz.
    """
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    model = TunedLayers(config, targets.shape[1]).to(DEVICE)
    batches: list[Batch] = []
    while len(batches) < _MIN_STEP_COUNT:
        batches += sample_batches(states, _BATCH_SIZE, rng)
    target_tensor, weight_tensor = (
        torch.tensor(array, dtype=torch.float32, device=DEVICE) for array in (targets, loss_weights)
    )

    def compute_loss(batch: Batch) -> torch.Tensor:
        logits = model(*_pad_states([states[index] for index in batch]))
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, target_tensor[batch], weight_tensor[batch])

    parameter_groups = [
        {"params": model.layers.parameters(), "lr": _LAYER_LEARNING_RATE},
        {"params": model.head.parameters(), "lr": _HEAD_LEARNING_RATE},
    ]
    run_training_loop(
        model,
        parameter_groups,
        batches,
        compute_loss,
        warmup_fraction=_WARMUP_FRACTION,
        checkpoint_path=checkpoint_path,
    )
    arrays: dict[str, NDArray[Any]] = model.export_arrays()
    return arrays
