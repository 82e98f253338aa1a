"""Run the `thorough` model: the fast network and a fine-tuned encoder."""

from array import array
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from fakenews.backends.base import EncodedText, Logits
from fakenews.backends.checkpoints import FROZEN_WEIGHTS_FILE, TOKENIZER_FILE, EncoderConfig, ensure_encoder_cache
from fakenews.backends.encoder import FrozenEncoder
from fakenews.backends.network import NetworkBackend
from fakenews.concurrency import map_in_threads
from fakenews.storage.directory import ModelDirectory, check_finite

TUNED_WEIGHTS_FILE = "tuned.npz"
MAX_WINDOWS = 12  # per article: the first, and a sample of the others
_WINDOW_CACHE_SIZE = 50_000  # an explanation scores most of an article's windows several times


def _read_encoder_config(directory: ModelDirectory) -> EncoderConfig:
    with directory.wrap_file_errors("config.json"):
        return EncoderConfig(**directory.raw_config["encoder"])


def get_pretrained_files(directory: ModelDirectory) -> dict[str, Path]:
    """Return the pretrained encoder's files by name: those in `directory`, or else downloaded and cached ones."""
    has_own_files = (directory.path / FROZEN_WEIGHTS_FILE).exists()
    parent = directory.path if has_own_files else ensure_encoder_cache(_read_encoder_config(directory))
    return {name: (parent / name).absolute() for name in (FROZEN_WEIGHTS_FILE, TOKENIZER_FILE)}


class EnsembleBackend:
    """Returns the network's logits, then the encoder's, averaged over the windows in proportion to their length."""

    def __init__(self, directory: ModelDirectory, device: str) -> None:
        directory.require_cpu(device)
        self._network = NetworkBackend(directory, device)
        self.clean_text, self.get_character_limit = self._network.clean_text, self._network.get_character_limit
        files = get_pretrained_files(directory)
        with directory.wrap_file_errors(files[TOKENIZER_FILE]) as path:
            tokenizer = Tokenizer.from_file(str(path))
        with directory.open_archive(files[FROZEN_WEIGHTS_FILE]) as frozen_weights:
            self.encoder = FrozenEncoder(_read_encoder_config(directory), frozen_weights, tokenizer)
        with directory.open_archive(TUNED_WEIGHTS_FILE) as tuned_weights:
            self._run_tuned_layers = self.encoder.build_head(tuned_weights)
            check_finite(self._compute_window_logits(b""))
        self.get_window_logits = lru_cache(_WINDOW_CACHE_SIZE)(self._compute_window_logits)

    def select_windows(self, text: str) -> list[bytes]:
        """Return the token ids of each window of `text` that the encoder reads, packed as unsigned integers."""
        windows = self.encoder.split_text(text[: self.get_character_limit(text)])[:MAX_WINDOWS]
        return [array("I", window.token_ids).tobytes() for window in windows]

    def encode_texts(self, texts: Iterable[str]) -> list[EncodedText]:
        """Return each of `texts` with the network's encoding and the text itself as the features."""
        texts = list(texts)
        pairs = zip(self._network.encode_texts(texts), texts, strict=True)
        return [encoded_text._replace(features=(encoded_text, text)) for encoded_text, text in pairs]

    def compute_logits(self, texts: Sequence[EncodedText]) -> Logits:
        """Return the logits of `texts`. Distinct windows run on all cores, longest first."""
        network_inputs, encoder_inputs = zip(*(text.features for text in texts), strict=True)
        windows_by_text = list(map(self.select_windows, encoder_inputs))
        distinct_windows = sorted({window for windows in windows_by_text for window in windows}, key=len, reverse=True)
        logits = dict(zip(distinct_windows, map_in_threads(self.get_window_logits, distinct_windows), strict=True))
        means = [
            np.average([logits[window] for window in windows], 0, [len(window) + 1 for window in windows])
            for windows in windows_by_text
        ]
        return np.column_stack([self._network.compute_logits(network_inputs), means])

    def _compute_window_logits(self, packed_ids: bytes) -> Logits:
        return self._run_tuned_layers(self.encoder.compute_states(array("I", packed_ids)))
