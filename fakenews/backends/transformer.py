"""Run a fine-tuned Transformers sequence classifier on PyTorch."""

import os
import threading
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fakenews.backends.base import EncodedText, Logits, run_in_batches
from fakenews.errors import ModelError, require_extra
from fakenews.storage.directory import ModelDirectory

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

with require_extra("transformers"):
    import torch
    import transformers

_MAX_BATCH_ROWS = 8
_MAX_CHARACTERS_PER_TOKEN = 12  # high enough that truncating before tokenization loses no token that is read


def prepare_tokenizer_input(text: str, max_tokens: int) -> str:
    """Return enough of the start of `text` for `max_tokens` tokens, as valid Unicode on one line."""
    return " ".join(text[: max_tokens * _MAX_CHARACTERS_PER_TOKEN].split()).encode(errors="replace").decode()


def compute_batch_logits(model: Any, rows: Sequence[list[int]]) -> torch.Tensor:
    """Return `model`'s log-odds of fake for one batch of token id `rows`."""
    lengths = np.array([len(row) for row in rows])
    is_token = np.arange(lengths.max()) < lengths[:, None]
    ids = np.full(is_token.shape, model.config.pad_token_id)
    ids[is_token] = np.concatenate(rows)
    mask = torch.from_numpy(is_token).long().to(model.device)
    logits: torch.Tensor = model(torch.from_numpy(ids).to(model.device), attention_mask=mask).logits.float()
    return logits[:, 1] - logits[:, 0]


def predict_logits(model: Any, rows: Sequence[list[int]]) -> Logits:
    """Return `model`'s log-odds of fake for any number of token id `rows`, without gradients."""
    with torch.inference_mode():
        return run_in_batches(lambda batch: compute_batch_logits(model, batch).cpu().numpy(), rows, _MAX_BATCH_ROWS)


class TransformerBackend:
    """A directory that `AutoModelForSequenceClassification` loads, with safetensors weights and no custom code."""

    def __init__(self, directory: ModelDirectory, device: str) -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise ModelError('device="cuda" needs an NVIDIA GPU and a CUDA build of PyTorch.')
        transformers.logging.disable_progress_bar()
        load_options: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
        with directory.wrap_file_errors("tokenizer.json"):
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(directory.path, **load_options)
        with directory.wrap_file_errors("model.safetensors"):
            model, loading_info = transformers.AutoModelForSequenceClassification.from_pretrained(
                directory.path, use_safetensors=True, output_loading_info=True, **load_options
            )
        if loading_info["missing_keys"]:
            raise directory.make_mismatch_error("model.safetensors lacks weights that config.json requires")
        self._model = model.to(device).eval()
        self._max_tokens = directory.config.sequence_length
        self._tokenizer_lock = threading.Lock()  # the tokenizer mutates its own settings during a call

    def clean_text(self, text: str) -> str:
        """Return the part of `text` that is tokenized."""
        return prepare_tokenizer_input(text, self._max_tokens)

    def get_character_limit(self, text: str) -> int:
        """Return an upper bound on the number of characters of `text` that are read."""
        return min(len(text), self._max_tokens * _MAX_CHARACTERS_PER_TOKEN)

    def encode_texts(self, texts: Iterable[str]) -> list[EncodedText]:
        """Return each of `texts` with its token ids as the features."""
        return list(map(self._encode_text, texts))

    def compute_logits(self, texts: Sequence[EncodedText]) -> Logits:
        """Return the log-odds of fake for each of `texts`."""
        return predict_logits(self._model, [text.features for text in texts])[:, None]

    def _encode_text(self, text: str) -> EncodedText:
        cleaned_text = self.clean_text(text)
        with self._tokenizer_lock:
            encoding = self._tokenizer(cleaned_text, truncation=True, max_length=self._max_tokens)
        truncated = bool(encoding.encodings[0].overflowing) or bool(text[self.get_character_limit(text) :].strip())
        return EncodedText(encoding["input_ids"], len(encoding["input_ids"]), truncated, cleaned_text)
