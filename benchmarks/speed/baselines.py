"""Speed baselines: the original BiLSTM on Keras and on XLA, and a MiniLM encoder on ONNX Runtime.

Their speed does not depend on their weights, so the original network is left untrained.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.tables import ROOT
from fakenews.backends.vectorizer import pad_rows
from fakenews.text.tokenization import CleaningConfig, ContentCleaner

_SEQUENCE_LENGTH = 300


class OriginalBiLSTM:
    """The original system's cleaning and network, loaded from `model_path` if it is given."""

    def __init__(self, model_path: Path | None = None) -> None:
        import tensorflow

        from fakenews.training.recurrent import build_original, keras

        self.model = keras.saving.load_model(model_path) if model_path else build_original("bilstm")
        self._compiled = tensorflow.function(lambda ids: self.model(ids), jit_compile=True)
        self._cleaner = ContentCleaner(CleaningConfig(), json.loads((ROOT / "stopwords.json").read_bytes()))
        words = json.loads((ROOT / "vocab.json").read_bytes())[:20_000]
        self._token_ids = {word: index for index, word in enumerate(words)}

    def _encode_articles(self, articles: Sequence[str]) -> list[NDArray[np.int32]]:
        cleaned = (self._cleaner.tokenize(article, len(article)).words[:_SEQUENCE_LENGTH] for article in articles)
        return [np.array([self._token_ids.get(word, 1) for word in words], np.int32) for words in cleaned]

    def predict_with_keras(self, articles: Sequence[str]) -> Any:
        """Score `articles` with `model.predict`, as the original system does."""
        return self.model.predict(
            pad_rows(self._encode_articles(articles), _SEQUENCE_LENGTH), batch_size=128, verbose=0
        )

    def predict_with_xla(self, articles: Sequence[str], batch_size: int = 64) -> list[Any]:
        """Score `articles` with XLA, sorted by length and padded to a multiple of 50 tokens."""
        rows = sorted(self._encode_articles(articles), key=len)
        batches = (rows[start : start + batch_size] for start in range(0, len(rows), batch_size))
        return [self._compiled(pad_rows(rows, -(-max(len(rows[-1]), 1) // 50) * 50)).numpy() for rows in batches]


class MiniLM:
    """all-MiniLM-L6-v2 over 256 subwords."""

    def __init__(self) -> None:
        from huggingface_hub import hf_hub_download
        from tokenizers import Tokenizer

        from fakenews.backends.graph import onnxruntime

        name = "Xenova/all-MiniLM-L6-v2"
        self._tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(256)
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.force_spinning_stop", "1")  # spinning would slow the next engine
        self._session = onnxruntime.InferenceSession(hf_hub_download(name, "onnx/model.onnx"), options)

    def _predict_article(self, article: str) -> Any:
        ids = np.array([self._tokenizer.encode(article[:2000]).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return self._session.run(None, inputs)[0][0, 0]

    def predict(self, articles: Sequence[str]) -> list[Any]:
        """Score `articles` individually, which needs no padding."""
        return list(map(self._predict_article, articles))


if __name__ == "__main__":  # the time to the first score in a new process
    OriginalBiLSTM(Path(sys.argv[1])).predict_with_keras([sys.argv[2]])
