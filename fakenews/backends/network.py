"""Run the Keras network in model.keras on ONNX Runtime."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fakenews.backends.base import EncodedText, Logits, run_in_batches
from fakenews.backends.graph import INPUT, create_session
from fakenews.backends.keras_converter import convert_model
from fakenews.backends.keras_file import KerasFile, read_keras_file
from fakenews.backends.vectorizer import Vectorizer, compute_vocabulary_checksum, pad_rows
from fakenews.errors import ModelError
from fakenews.storage.directory import ModelDirectory

_MAX_BATCH_ROWS, _MAX_BATCH_TOKENS = 64, 16_000  # a larger batch does not fit in the CPU cache
_MAX_PADDING_TOKENS = 1_000  # more take longer than the fixed cost of another batch


def _check_vocabulary(directory: ModelDirectory, model: KerasFile, vocabulary: list[str]) -> None:
    embedding_rows = min(call.config["input_dim"] for call in model.calls if call.kind == "Embedding")
    if len(vocabulary) > embedding_rows or not model.name.endswith(f"_{compute_vocabulary_checksum(vocabulary)}"):
        raise directory.make_mismatch_error("model.keras was trained with a different vocabulary from vocab.json")
    if len(vocabulary) != (vocab_size := directory.raw_config.get("vocab_size")):
        raise directory.make_mismatch_error(
            f"vocab_size is {vocab_size!r}, and vocab.json has {len(vocabulary)} tokens"
        )


class NetworkBackend(Vectorizer):
    """The backend of a Keras network."""

    def __init__(self, directory: ModelDirectory, device: str) -> None:
        config, vocabulary = directory.config, directory.read_strings("vocab.json")
        super().__init__(directory.make_cleaner(), vocabulary, config.sequence_length, config.drop_unknown)
        with directory.wrap_file_errors("model.keras") as path:
            model = read_keras_file(path)
            _check_vocabulary(directory, model, vocabulary)
            try:
                self._session = create_session(convert_model(model), device)
            except NotImplementedError as error:
                raise ModelError(f"{path} uses {error}, which this release cannot serve. Upgrade fakenews.") from error
            logits = self._run_batch(self.encode_ids(["", "", " ".join(vocabulary[:99])]))
            if len(logits) != 3 or not np.isfinite(logits).all():
                raise ValueError("expected one row of finite logits for each text")

    def compute_logits(self, texts: Sequence[EncodedText]) -> Logits:
        """Return the network's outputs for `texts`, as log-odds."""
        rows = [text.features for text in texts]
        return run_in_batches(self._run_batch, rows, _MAX_BATCH_ROWS, _MAX_BATCH_TOKENS, _MAX_PADDING_TOKENS)

    def remove_span(self, text: EncodedText, passage: EncodedText) -> EncodedText | None:
        """Return `text` without `passage`, or None unless the passage's tokens occur exactly once."""
        text_bytes, passage_bytes = text.features.tobytes(), passage.features.tobytes()
        start, cleaned_passage = text_bytes.find(passage_bytes), passage.cleaned_text.strip()
        is_unique = passage_bytes and start % text.features.itemsize == 0 and start == text_bytes.rfind(passage_bytes)
        if not is_unique or cleaned_passage not in text.cleaned_text:
            return None
        ids = np.frombuffer(text_bytes[:start] + text_bytes[start + len(passage_bytes) :], np.int32)
        cleaned_text = text.cleaned_text.replace(cleaned_passage, " ", 1)
        return text._replace(features=ids, token_count=len(ids), cleaned_text=cleaned_text)

    def _run_batch(self, rows: Sequence[NDArray[np.int32]]) -> Logits:
        logits: Logits = self._session.run(None, {INPUT: pad_rows(rows)})[0]
        return logits
