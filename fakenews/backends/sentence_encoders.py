"""Embed short texts with two pretrained sentence encoders: one multilingual, one English."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

from fakenews.backends.checkpoints import (
    FROZEN_WEIGHTS_FILE,
    TOKENIZER_FILE,
    Checkpoint,
    EncoderConfig,
    copy_tokenizer_file,
    ensure_encoder_cache,
    quantize_rows,
)
from fakenews.backends.encoder import EncoderLayers, InputEmbedding

EMBEDDING_WIDTH = 384
MAX_TOKENS = 256
_TOKEN_EMBEDDINGS_FILE = "token_embeddings.npy"
_EXPORT_BLOCK_COUNT = 16  # bounds the memory that the float32 copy of a 250,000-row matrix takes
_UNKNOWN_LOG_PROBABILITY = -20.0


class SentenceEncoder(ABC):
    """A thread-safe sentence encoder. The constructor raises `ModelError` if the weights cannot be downloaded."""

    config: EncoderConfig
    tokenizer_file: str
    uses_cls_pooling: bool

    def __init__(self) -> None:
        directory = ensure_encoder_cache(self.config, self._export_files, "sentence-encoders")
        self._tokenizer = self._load_tokenizer(str(directory / self.tokenizer_file))
        self._token_embeddings = np.asarray(np.load(directory / _TOKEN_EMBEDDINGS_FILE, mmap_mode="r"))
        with np.load(directory / FROZEN_WEIGHTS_FILE) as frozen:
            self._token_scales, self._input_embedding = frozen["token_scales"], InputEmbedding(frozen)
            self._layers = EncoderLayers(frozen, range(self.config.frozen_layers), frozen, self.uses_cls_pooling)

    def _export_files(self, config: EncoderConfig, output_directory: Path) -> None:
        copy_tokenizer_file(config, self.tokenizer_file, self._load_tokenizer, output_directory)
        checkpoint = Checkpoint(config)
        blocks = np.array_split(checkpoint.read_token_embeddings(), _EXPORT_BLOCK_COUNT)
        values, scales = zip(*(quantize_rows(block.astype(np.float32), 127) for block in blocks), strict=True)
        np.save(output_directory / _TOKEN_EMBEDDINGS_FILE, np.concatenate(values))
        arrays = checkpoint.read_frozen_arrays()
        np.savez(output_directory / FROZEN_WEIGHTS_FILE, token_scales=np.concatenate(scales), **arrays)

    @abstractmethod
    def _load_tokenizer(self, path: str) -> Any: ...

    @abstractmethod
    def tokenize(self, text: str) -> list[int]:
        """Return at most `MAX_TOKENS` token ids for `text`, including the start and end tokens."""

    def embed_text(self, text: str) -> NDArray[np.float32]:
        """Return the unit-length embedding of `text`."""
        token_ids = self.tokenize(text)
        inputs = self._input_embedding(self._token_embeddings[token_ids] * self._token_scales[token_ids, None])
        embedding = self._layers(inputs).mean(axis=0)
        return np.asarray(embedding / np.linalg.norm(embedding))


class MultilingualEncoder(SentenceEncoder):
    """Granite Embedding 107M. SentencePiece loads its vocabulary in half the time and a fifth of the memory."""

    config = EncoderConfig(
        "ibm-granite/granite-embedding-107m-multilingual", "d6cffd338414d6a1c1f5decfad5fec62eebc90d5", 6, 0
    )
    tokenizer_file = "sentencepiece.bpe.model"
    uses_cls_pooling = True

    def _load_tokenizer(self, path: str) -> Any:
        return SentencePieceProcessor(model_file=path)

    def tokenize(self, text: str) -> list[int]:
        # XLM-RoBERTa's ids are SentencePiece's plus 1, except <s> (0), </s> (2) and <unk> (3, for 0).
        return [0, *(piece_id + 1 if piece_id else 3 for piece_id in self._tokenizer.encode(text)[: MAX_TOKENS - 2]), 2]

    def compute_log_probability(self, word: str) -> float:
        """Return the log-probability of `word` under the tokenizer's unigram language model."""
        return float(
            sum(
                self._tokenizer.get_score(piece_id) if piece_id else _UNKNOWN_LOG_PROBABILITY
                for piece_id in self._tokenizer.encode(word)
            )
        )


class EnglishEncoder(SentenceEncoder):
    """all-MiniLM-L6-v2."""

    config = EncoderConfig("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41", 6, 0)
    tokenizer_file = TOKENIZER_FILE
    uses_cls_pooling = False

    def _load_tokenizer(self, path: str) -> Any:
        tokenizer = Tokenizer.from_file(path)
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)
        tokenizer.encode_special_tokens = True  # so that "[SEP]" in a text stays text
        return tokenizer

    def tokenize(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).ids)
