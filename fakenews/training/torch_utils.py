"""The PyTorch training loop, and helpers for pretrained models. Needs the `transformers` extra."""

import logging
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from tqdm import tqdm

from fakenews.backends.base import run_in_batches
from fakenews.backends.transformer import torch, transformers
from fakenews.errors import ModelError
from fakenews.filesystem import write_atomically
from fakenews.training.batching import Batch

logger = logging.getLogger(__name__)

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CHECKPOINT_INTERVAL_STEPS = 200
_WORD_BATCH_SIZE = 512
_WORD_VECTOR_STANDARD_DEVIATION = 0.25

# cuDNN attention returns NaN gradients for some padded lengths on recent GPUs, and is slow when shapes vary.
torch.backends.cuda.enable_cudnn_sdp(False)


@cache
def _has_native_bfloat16() -> bool:
    cpu_info = Path("/proc/cpuinfo")  # PyTorch 2.10 has no public query for CPU features
    return DEVICE == "cuda" or (cpu_info.exists() and b"avx512_bf16" in cpu_info.read_bytes())


def use_mixed_precision() -> torch.autocast:
    """Return a context that computes in bfloat16 where the hardware supports it. Emulation is slower than float32."""
    return torch.autocast(DEVICE, torch.bfloat16, enabled=_has_native_bfloat16())


def run_training_loop(
    model: torch.nn.Module,
    parameter_groups: list[dict[str, Any]],
    batches: Sequence[Batch],
    compute_loss: Callable[[Batch], torch.Tensor],
    *,
    warmup_fraction: float,
    checkpoint_path: Path | None = None,
) -> float:
    """Train `model` in place with AdamW, mixed precision and gradient clipping.

    Args:
        model: The module to train. The caller sets its training mode.
        parameter_groups: AdamW parameter groups, each with its peak `lr`.
        batches: The row indices of each step.
        compute_loss: Returns the scalar loss of a batch.
        warmup_fraction: The fraction of steps in which the learning rate rises linearly. It then decays to zero.
        checkpoint_path: A file that is written periodically. Training resumes from it if it exists.

    Returns:
        The mean loss of all steps.
    """
    peak_learning_rates = [group["lr"] for group in parameter_groups]
    optimizer = torch.optim.AdamW(parameter_groups, fused=True)
    losses: list[float] = []
    if checkpoint_path and checkpoint_path.exists():
        checkpoint = torch.load(checkpoint_path, DEVICE, weights_only=True)
        model.load_state_dict(checkpoint["model"])
        optimizer.load_state_dict(checkpoint["optimizer"])
        losses = checkpoint["losses"]
        logger.info("Resuming at step %d of %d", len(losses), len(batches))
    for step in tqdm(range(len(losses) + 1, len(batches) + 1), "Training", leave=False, disable=None):
        progress = (step - 0.5) / len(batches)
        for group, peak_rate in zip(optimizer.param_groups, peak_learning_rates, strict=True):
            group["lr"] = peak_rate * min(progress / warmup_fraction, (1 - progress) / (1 - warmup_fraction))
        with use_mixed_precision():
            loss = compute_loss(batches[step - 1])
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, error_if_nonfinite=True)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        if step % CHECKPOINT_INTERVAL_STEPS == 0:
            logger.info("Step %d of %d: loss %.4f", step, len(batches), np.mean(losses[-CHECKPOINT_INTERVAL_STEPS:]))
            if checkpoint_path:
                checkpoint = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "losses": losses}
                with write_atomically(checkpoint_path) as temp_path:
                    torch.save(checkpoint, temp_path)
    return float(np.mean(losses))


def load_pretrained(auto_class: str, name: str, **options: Any) -> Any:
    """Return `transformers.<auto_class>.from_pretrained(name, **options)`, without running remote code.

    Raises:
        ModelError: `name` is neither a usable directory nor a downloadable repository.
    """
    transformers.logging.set_verbosity_error()  # hides the expected warning that the classifier head is new
    transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, auto_class).from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"The encoder {name} cannot be loaded. Check its name, or choose another. {cause}") from error


def compute_word_vectors(encoder_name: str, vocabulary: Sequence[str], dimension: int) -> NDArray[np.float32]:
    """Embed each token of `vocabulary` with `encoder_name`, and return `dimension` whitened principal components."""
    tokenizer = load_pretrained("AutoTokenizer", encoder_name)
    encoder = load_pretrained("AutoModel", encoder_name).eval()

    def embed_batch(token_ids: Sequence[list[int]]) -> NDArray[np.float32]:
        inputs = tokenizer.pad({"input_ids": token_ids}, return_tensors="pt")
        state_sums = (encoder(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1)
        return np.asarray(torch.nn.functional.normalize(state_sums).numpy())

    with torch.inference_mode():
        vectors = run_in_batches(embed_batch, tokenizer(list(vocabulary))["input_ids"], _WORD_BATCH_SIZE)
    components = PCA(min(dimension, *vectors.shape), whiten=True, svd_solver="full").fit_transform(vectors)
    padding = [(0, 0), (0, dimension - components.shape[1])]
    return np.pad(components * _WORD_VECTOR_STANDARD_DEVIATION, padding).astype(np.float32)
