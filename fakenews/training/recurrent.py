"""Build and fit the recurrent networks of the reference recipes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from fakenews.errors import InputError
from fakenews.training.batching import sample_batches
from fakenews.training.job import FitResult, History, TrainingJob
from fakenews.training.keras_utils import (
    build_data_parallel_model,
    fuse_lstms,
    get_device_name,
    keras,
    predict_in_batches,
    require_servable,
    save_network,
    split_batch,
)
from fakenews.training.recipes import ORIGINAL_VARIANTS, Recipe
from fakenews.training.vocabulary import make_vectorizer, rank_by_frequency

layers = keras.layers

BATCH_SIZE = 64
_EARLY_STOPPING_PATIENCE = 2


def _build_classifier(
    name: str, max_tokens: int, embedding_dim: int, hidden_layers: Sequence[Any], sequence_length: int | None = None
) -> keras.Model:
    token_ids = keras.Input((sequence_length,), dtype="int32", name="ids")
    mask = keras.ops.not_equal(token_ids, 0)  # explicit, because a recurrent layer does not propagate its mask
    values = layers.Embedding(max_tokens, embedding_dim, mask_zero=True)(token_ids)
    for layer in hidden_layers:
        values = layer(values, mask=mask) if isinstance(layer, layers.RNN | layers.Bidirectional) else layer(values)
    return keras.Model(token_ids, layers.Dense(1, "sigmoid")(values), name=name)


def build_original(
    variant: str,
    max_tokens: int = 20_000,
    sequence_length: int | None = None,
    embedding_dim: int = 100,
    units: int = 64,
    dense_units: int = 32,
    dropout: float = 0.3,
) -> keras.Model:
    """Return the untrained network of the original endpoint.

    Args:
        variant: `simple_rnn`, `lstm`, `gru` or `bilstm`.
        max_tokens: The vocabulary size.
        sequence_length: The input width. None accepts any width.
        embedding_dim: The size of a word vector.
        units: The recurrent state size.
        dense_units: The size of the hidden dense layer.
        dropout: The dropout rate after the recurrent layer.

    Raises:
        InputError: `variant` is unknown.
    """
    if variant not in ORIGINAL_VARIANTS:
        raise InputError(f"Expected variant to be one of {', '.join(ORIGINAL_VARIANTS)}; got {variant!r}.")
    recurrent_layer = {"simple_rnn": layers.SimpleRNN, "gru": layers.GRU}.get(variant, layers.LSTM)(units)
    hidden_layers = [
        layers.Bidirectional(recurrent_layer) if variant == "bilstm" else recurrent_layer,
        layers.Dropout(dropout),
        layers.Dense(dense_units, "relu"),
    ]
    return _build_classifier(variant, max_tokens, embedding_dim, hidden_layers, sequence_length)


def build_network(variant: str, max_tokens: int) -> keras.Model:
    """Return the untrained network of the recurrent recipe `variant`, for a vocabulary of `max_tokens`."""
    if variant == "title_lstm":
        return _build_classifier(variant, max_tokens, 40, [layers.LSTM(100)])
    if variant != "stacked_bilstm":
        return build_original(variant, max_tokens)
    regularizer = keras.regularizers.L2(0.01)
    hidden_layers = [
        layers.Bidirectional(layers.LSTM(64, return_sequences=True, kernel_regularizer=regularizer)),
        layers.Bidirectional(layers.LSTM(32, kernel_regularizer=regularizer)),
        layers.BatchNormalization(momentum=0.9),  # the default converges too slowly for a small data set
        layers.Dropout(0.5),
        layers.Dense(16, "relu"),
    ]
    return _build_classifier(variant, max_tokens, 20, hidden_layers)


def _apply_chrono_init(model: keras.Model, sequence_length: int, rng: np.random.Generator) -> None:
    """Initialize LSTM gate biases for time scales up to `sequence_length` (Tallec and Ollivier, 2018).

    With the default biases the state decays within a few tokens, and a small data set has too few steps to change that.
    """
    for variable in model.weights:
        if variable.path.endswith("lstm_cell/bias"):
            forget_bias = np.log(rng.uniform(1, sequence_length, variable.shape[0] // 4))
            variable.assign(np.concatenate([-forget_bias, forget_bias, np.zeros(2 * len(forget_bias))]))


def fit_recurrent(recipe: Recipe, job: TrainingJob) -> FitResult:
    """Train with Adam, and write the weights of the epoch with the lowest validation loss to `job.directory`."""
    keras.utils.set_random_seed(job.arguments.seed)
    rng = np.random.default_rng(job.arguments.seed)
    tokenized_texts = (job.cleaner.tokenize(text, recipe.sequence_length).words for text in job.train.texts)
    vectorizer = make_vectorizer(recipe, job, rank_by_frequency(tokenized_texts))
    train_ids, validation_ids = vectorizer.encode_ids(job.train.texts), vectorizer.encode_ids(job.validation.texts)
    model = build_network(recipe.model["variant"], recipe.max_tokens)
    require_servable(model)
    if recipe.uses_chrono_init:
        _apply_chrono_init(model, recipe.sequence_length, rng)
    fuse_lstms(model)
    parallel_model = build_data_parallel_model(model, "adam", "binary_crossentropy")
    labels, sample_weights = job.train.fake.astype(np.float32), job.train.weights.astype(np.float32)
    history = History()
    best_weights = model.get_weights()
    for epoch in range(job.arguments.epochs or recipe.epochs):
        losses = []
        for batch in tqdm(sample_batches(train_ids, BATCH_SIZE, rng), f"Epoch {epoch + 1}", leave=False, disable=None):
            parallel_model.reset_metrics()
            inputs = split_batch([train_ids[index] for index in batch])
            losses.append(parallel_model.train_on_batch(inputs, labels[batch], sample_weights[batch]))
        scores = predict_in_batches(model, validation_ids)[:, 0]
        epochs_since_best = history.record_epoch(float(np.mean(losses)), job.validation, scores)
        if epochs_since_best == 0:
            best_weights = model.get_weights()
        elif epochs_since_best >= _EARLY_STOPPING_PATIENCE:
            break
    model.set_weights(best_weights)
    save_network(model, model.name, vectorizer.vocabulary, job.directory)
    config = {"vocab_size": len(vectorizer.vocabulary)}
    return FitResult(model.count_params(), config, history, device=get_device_name())
