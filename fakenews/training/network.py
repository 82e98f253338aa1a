"""The architecture of the `robust` recipe: a BiLSTM branch beside a linear n-gram branch."""

from typing import Any, NamedTuple

from fakenews.training.keras_utils import keras

layers, ops = keras.layers, keras.ops

OUTPUT_COUNT = 2  # per branch: the logits of fake and of not news
_OPENING_TOKENS = 16  # about the length of a headline
OPENING_BUCKET_COUNT = 131_071
OPENING_VALUE = 0.04  # about the value of any other feature in an article of typical length
SLOT_COUNT = 65_521  # repeats within a text are counted by key modulo this, which exceeds every token id


class RobustNetwork(NamedTuple):
    """The complete model, and a view of the layers that gradient descent trains."""

    model: keras.Model
    bilstm_branch: keras.Model


def compute_ngram_keys(token_ids: Any, vocab_size: int, bucket_count: int, operations: Any) -> tuple[Any, Any]:
    """Return the table rows of all tokens and bigrams in a batch of `token_ids`, and separate rows for the opening's.

    Padding has row 0. `operations` is `numpy` for an array, and `keras.ops` for a tensor.
    """
    second_ids = token_ids[:, 1:]
    bigrams = (token_ids[:, :-1] * vocab_size + second_ids) % bucket_count + vocab_size
    bigrams *= operations.minimum(second_ids, 1)
    keys = operations.concatenate([token_ids, bigrams], axis=1)
    opening_keys = operations.concatenate([token_ids[:, :_OPENING_TOKENS], bigrams[:, : _OPENING_TOKENS - 1]], axis=1)
    opening_rows = opening_keys % OPENING_BUCKET_COUNT + (vocab_size + bucket_count)
    return keys, opening_rows * operations.minimum(opening_keys, 1)


def _build_ngram_branch(token_ids: Any, vocab_size: int, bucket_count: int) -> Any:
    keys, opening_keys = compute_ngram_keys(token_ids, vocab_size, bucket_count, ops)
    slots = keys % SLOT_COUNT
    counts = ops.take_along_axis(ops.bincount(slots, minlength=SLOT_COUNT), slots, axis=1)
    weights = ops.cast(ops.minimum(slots, 1), "float32") / ops.cast(counts, "float32")  # a total of 1 for each key
    weights /= ops.sqrt(ops.sum(weights, axis=1, keepdims=True) + 1.0)
    all_weights = ops.concatenate([weights, ops.cast(ops.minimum(opening_keys, 1), "float32") * OPENING_VALUE], axis=1)
    table = layers.Embedding(vocab_size + bucket_count + OPENING_BUCKET_COUNT, OUTPUT_COUNT, "zeros", name="ngrams")
    embeddings = table(ops.concatenate([keys, opening_keys], axis=1))
    return ops.sum(ops.matmul(ops.expand_dims(all_weights, 1), embeddings), axis=1)


def build_robust(
    vocab_size: int, buckets: int, embedding_dim: int, filters: int, pool: int, units: int, dropout: float
) -> RobustNetwork:
    """Return the untrained network. Its outputs are the two logits of the BiLSTM, then those of the n-gram branch.

    Padding cannot change an output, provided that the word vector of the padding id is zero: see `set_word_vectors`.
    Apart from `vocab_size`, the parameters are the keys of `model` in config.json.

    Args:
        vocab_size: The number of token ids.
        buckets: The number of hash buckets for bigrams.
        embedding_dim: The size of a word vector.
        filters: The number of convolution filters.
        pool: The number of tokens per LSTM step. Pooling is what makes the model fast.
        units: The LSTM state size per direction.
        dropout: The spatial dropout rate of the word vectors.
    """
    token_ids = keras.Input((None,), dtype="int32", name="ids")
    mask = ops.not_equal(token_ids, 0)
    channel_mask = ops.expand_dims(ops.cast(mask, "float32"), -1)
    length_feature = ops.log(ops.maximum(ops.sum(channel_mask, axis=1), 1.0)) * 0.25
    step_mask, step_count = mask[:, ::pool], ops.maximum(ops.sum(channel_mask[:, ::pool], axis=1), 1.0)
    convolution = layers.Conv1D(filters, 3, padding="same", activation="relu")
    bilstm = layers.Bidirectional(layers.LSTM(units, return_sequences=True))
    hidden_layer, output_layer = layers.Dense(64, "relu"), layers.Dense(OUTPUT_COUNT)

    def apply_bilstm(vectors: Any) -> Any:
        steps = layers.MaxPooling1D(pool)(layers.ZeroPadding1D((0, pool - 1))(convolution(vectors) * channel_mask))
        means = ops.sum(layers.Concatenate()([bilstm(steps, mask=step_mask), steps]), axis=1) / step_count
        return output_layer(hidden_layer(layers.Concatenate()([means, length_feature])))

    vectors = layers.Embedding(vocab_size, embedding_dim, name="words")(token_ids)
    logits = layers.Concatenate()([apply_bilstm(vectors), _build_ngram_branch(token_ids, vocab_size, buckets)])
    # Only training masks the vectors, which keeps gradients from the padding vector.
    training_logits = apply_bilstm(layers.SpatialDropout1D(dropout)(vectors * channel_mask))
    network = RobustNetwork(keras.Model(token_ids, logits), keras.Model(token_ids, training_logits))
    set_word_vectors(network.model, network.model.get_layer("words").get_weights()[0])
    return network


def set_word_vectors(model: keras.Model, vectors: Any) -> None:
    """Assign `vectors`, which has a row per token id, to `model`. The row of the padding id is set to zero."""
    vectors[0] = 0
    model.get_layer("words").set_weights([vectors])
