"""Train the teacher: tune an encoder's top layers, then fit its classifier. Each stage's result is cached."""

import hashlib
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from tokenizers import Tokenizer
from tqdm import tqdm

from fakenews.backends.checkpoints import (
    FROZEN_WEIGHTS_FILE,
    TOKENIZER_FILE,
    Checkpoint,
    EncoderConfig,
    dequantize_layer,
    download_checkpoint_file,
    ensure_encoder_cache,
    quantize_layer,
)
from fakenews.backends.encoder import FrozenEncoder
from fakenews.concurrency import map_in_threads
from fakenews.errors import ModelError
from fakenews.filesystem import write_atomically
from fakenews.training.corpus import Passages, TextKind, TrainingCorpus
from fakenews.training.debunks import Debunk
from fakenews.training.tuning import tune_top_layers
from fakenews.training.windows import WindowSample, sample_classifier_windows, sample_tuning_windows

logger = logging.getLogger(__name__)

type _Arrays = dict[str, NDArray[Any]]

_WINDOWS_PER_SHARD = 500
_DEPTH_FRACTION = 2 / 3  # 8 of 12 layers; higher layers specialize in the pretraining task
_DEFAULT_TUNED_LAYER_COUNT = 2
_LABEL_SMOOTHING = 0.03
_EVERYDAY_LOSS_WEIGHT = 0.3
_AUXILIARY_LOSS_WEIGHT = 0.5  # of the everyday and satire outputs
_TUNED_FRACTION = 0.5  # of the served layers; the pretrained weights have the remainder
_CLASSIFIER_L2_PENALTY = 300


class Teacher(NamedTuple):
    """A trained encoder. `arrays` are those of tuned.npz.

    `logits` has a row per window of `sample`, and the columns fake, not news and satire.
    """

    config: EncoderConfig
    arrays: _Arrays
    sample: WindowSample
    logits: NDArray[np.float32]


def compute_cache_key(*values: object) -> str:
    """Return a hash of JSON-serializable `values`. JSON, unlike `repr`, contains no class names."""
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:20]


def _load_hidden_states(
    encoder: FrozenEncoder, token_ids: Sequence[tuple[int, ...]], cache_directory: Path
) -> list[NDArray[np.float16]]:
    """Return each window's frozen hidden states, memory-mapped from shards. Missing shards are computed."""
    states: list[NDArray[np.float16]] = []
    for start in tqdm(range(0, len(token_ids), _WINDOWS_PER_SHARD), "Encoding", leave=False, disable=None):
        shard = token_ids[start : start + _WINDOWS_PER_SHARD]
        shard_path = cache_directory / f"states-{compute_cache_key(shard)}.npy"
        if not shard_path.exists():
            with write_atomically(shard_path) as temp_path, temp_path.open("wb") as file:
                np.save(file, np.concatenate(list(map_in_threads(encoder.compute_states, shard)), dtype=np.float16))
        offsets = np.cumsum([len(row) + 2 for row in shard[:-1]], dtype=int)  # with the two special tokens
        states += np.split(np.load(shard_path, mmap_mode="r"), offsets)
    return states


def resolve_encoder(reference: str, tuned_layer_count: int | None = None) -> EncoderConfig:
    """Return the configuration of `reference`, a directory, `NAME` or `NAME@COMMIT`, pinned to its current revision.

    Raises:
        ModelError: The encoder's config.json is unavailable or has no `num_hidden_layers`.
    """
    is_local = Path(reference).is_dir()
    name, _, revision = (str(Path(reference).absolute()), "", "") if is_local else reference.partition("@")
    config_path = download_checkpoint_file(name, revision or None, "config.json")
    try:
        depth = max(round(json.loads(config_path.read_bytes())["num_hidden_layers"] * _DEPTH_FRACTION), 1)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ModelError(
            f"{reference} is not a Transformers encoder: expected a config.json with num_hidden_layers."
        ) from error
    tuned_layers = min(_DEFAULT_TUNED_LAYER_COUNT if tuned_layer_count is None else tuned_layer_count, depth)
    # A Hub snapshot's directory is named after its commit. A local directory is versioned by modification time.
    directory = config_path.parent
    revision = str(max(path.stat().st_mtime_ns for path in directory.iterdir())) if is_local else directory.name
    return EncoderConfig(name, revision, depth - tuned_layers, tuned_layers)


def _load_or_compute(path: Path, compute_arrays: Callable[[], _Arrays]) -> _Arrays:
    if not path.exists():
        arrays: dict[str, Any] = compute_arrays()
        with write_atomically(path) as temp_path, temp_path.open("wb") as file:
            np.savez_compressed(file, **arrays)
    with np.load(path) as archive:
        return dict(archive)


def _tune_layers(
    config: EncoderConfig,
    encoder: FrozenEncoder,
    corpus: TrainingCorpus,
    sample: WindowSample,
    seed: int,
    cache_directory: Path,
) -> _Arrays:
    """Return the quantized top layers: the mean of their tuned and pretrained weights (Wortsman and others, 2022)."""
    token_ids = [window.token_ids for window in sample.windows]
    labels = np.column_stack([corpus.fake, corpus.kinds == TextKind.EVERYDAY, corpus.kinds == TextKind.SATIRE])
    labels = labels[sample.article_indices]
    targets = labels * (1 - _LABEL_SMOOTHING) + _LABEL_SMOOTHING * labels.mean(axis=0)
    loss_weights = np.outer(sample.weights, [1, _AUXILIARY_LOSS_WEIGHT, _AUXILIARY_LOSS_WEIGHT])
    loss_weights[:, 0] *= corpus.get_fake_loss_weights(_EVERYDAY_LOSS_WEIGHT)[sample.article_indices]
    path = cache_directory / f"{compute_cache_key(token_ids, targets.tolist(), loss_weights.tolist(), seed)}.npz"
    checkpoint_path = path.with_suffix(".progress")

    def tune_layers() -> _Arrays:
        logger.info("Tuning %s on %d windows", config.name, len(token_ids))
        states = _load_hidden_states(encoder, token_ids, cache_directory)
        return tune_top_layers(config, states, targets, loss_weights, seed, checkpoint_path)

    tuned_arrays, checkpoint = _load_or_compute(path, tune_layers), Checkpoint(config)
    checkpoint_path.unlink(missing_ok=True)
    arrays: _Arrays = {}
    for index in config.tuned_indices:
        tuned, pretrained = dequantize_layer(tuned_arrays, index), checkpoint.read_layer(index)
        averaged = {name: _TUNED_FRACTION * tuned[name] + (1 - _TUNED_FRACTION) * pretrained[name] for name in tuned}
        arrays |= quantize_layer(averaged, index)
    return arrays


def _fit_classifier(features: NDArray[np.float32], corpus: TrainingCorpus, sample: WindowSample) -> _Arrays:
    """Return the weights of a logistic regression for each output. Those of an output without examples are zero."""
    scaler = StandardScaler().fit(features)
    targets = np.column_stack([corpus.fake, corpus.is_not_news, corpus.kinds == TextKind.SATIRE])[
        sample.article_indices
    ]
    fake_weights = corpus.compute_collection_factors(corpus.weights)
    fake_weights *= corpus.get_fake_loss_weights(_EVERYDAY_LOSS_WEIGHT)
    loss_weights = [sample.weights * fake_weights[sample.article_indices], sample.weights, sample.weights]
    weight, bias = np.zeros((targets.shape[1], features.shape[1]), np.float32), np.zeros(targets.shape[1], np.float32)
    for output in np.flatnonzero(targets.any(axis=0)):
        classifier = LogisticRegression(alpha=_CLASSIFIER_L2_PENALTY, solver="newton-cg")
        classifier.fit(scaler.transform(features), targets[:, output], loss_weights[output])
        weight[output] = classifier.coef_[0] / scaler.scale_
        bias[output] = classifier.intercept_[0] - weight[output] @ scaler.mean_
    return {"head.weight": weight, "head.bias": bias}


def train_teacher(
    config: EncoderConfig,
    corpus: TrainingCorpus,
    passages: Passages,
    debunks: Sequence[Debunk],
    seed: int,
    cache_root: Path,
) -> Teacher:
    """Train an encoder, and score the windows that its classifier was fitted on.

    Tuned layers fit the scrapers of the training data. They transfer better to other collections when they are averaged
    with the pretrained ones, under a new classifier that weights outlets and collections evenly.

    Args:
        config: The encoder, from `resolve_encoder`. Without tuned layers, only the classifier is trained.
        corpus: The labels and weights.
        passages: The passages of `corpus`.
        debunks: Additional real examples for the classifier.
        seed: Seeds the sampling and the training.
        cache_root: Stores hidden states, checkpoints, weights and features, each under a hash of its inputs.

    Raises:
        ModelError: The encoder cannot be downloaded, or its architecture is not supported.
    """
    encoder_directory, cache_directory = ensure_encoder_cache(config), cache_root / compute_cache_key(*astuple(config))
    with np.load(encoder_directory / FROZEN_WEIGHTS_FILE) as frozen_weights:
        encoder = FrozenEncoder(config, frozen_weights, Tokenizer.from_file(str(encoder_directory / TOKENIZER_FILE)))
    layers: _Arrays = {}
    if config.tuned_layers:
        tuning_sample = sample_tuning_windows(corpus, passages, encoder.split_text, np.random.default_rng(seed))
        layers = _tune_layers(config, encoder, corpus, tuning_sample, seed, cache_directory)
    sample = sample_classifier_windows(corpus, passages, debunks, encoder.split_text, np.random.default_rng(seed))
    token_ids = [window.token_ids for window in sample.windows]

    def compute_features() -> _Arrays:
        logger.info("Encoding %d windows with %s", len(token_ids), config.name)
        pool_states = encoder.build_pooler(layers)
        rows = map_in_threads(lambda window: pool_states(encoder.compute_states(window)), token_ids)
        return {"features": np.array(list(tqdm(rows, "Encoding", len(token_ids), leave=False, disable=None)))}

    layer_digests = [hashlib.sha256(array.tobytes()).hexdigest() for array in layers.values()]
    features_path = cache_directory / f"features-{compute_cache_key(token_ids, layer_digests)}.npz"
    features = _load_or_compute(features_path, compute_features)["features"]
    head = _fit_classifier(features, corpus, sample)
    return Teacher(config, layers | head, sample, features @ head["head.weight"].T + head["head.bias"])
