"""Train the BiLSTM branch on passages, with soft targets from the teacher if there is one."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from tqdm import tqdm

from fakenews.backends.vectorizer import Vectorizer
from fakenews.datasets.types import ExampleArrays
from fakenews.training.batching import sample_fixed_shape_batches
from fakenews.training.corpus import Passages, TrainingCorpus
from fakenews.training.job import History
from fakenews.training.keras_utils import (
    TokenRows,
    build_data_parallel_model,
    fuse_lstms,
    keras,
    predict_in_batches,
    split_batch,
)

if TYPE_CHECKING:
    from fakenews.training.teacher import Teacher

_SIZE_FRACTIONS = (0.06, 0.2, 0.37, 0.37)  # of an article's sampling probability, for each of PASSAGE_SIZES
_TEACHER_WINDOW_FRACTION = 0.25  # of the total sampling probability
_HARD_LABEL_WEIGHT = 0.2  # in a target; the teacher's probability has the remainder
_UNSAMPLED_ARTICLE_LOGIT = 2.5  # replaces the teacher's logit for an article without a sampled window
_EVERYDAY_LOSS_WEIGHT = 0.3
_NOT_NEWS_LOSS_WEIGHT = 0.5
_MAX_FOOTERS = 3
_MIN_TOKENS_FOR_FOOTER = 61
_TOKEN_DROPOUT_RATE = 0.15
_LEARNING_RATE = 6e-3
_COLLECTION_EXPONENT = 0.5


class DistillationSamples(NamedTuple):
    """Parallel arrays. The columns of `targets` are P(fake), P(not news) and the weight of the fake loss."""

    token_ids: list[NDArray[np.int32]]
    targets: NDArray[np.float64]
    probabilities: NDArray[np.float64]


def append_footers(token_ids: NDArray[np.int32], footers: TokenRows, rng: np.random.Generator) -> NDArray[np.int32]:
    """Append up to three random `footers` to a long row, so that no footer correlates with the label."""
    if not footers or len(token_ids) < _MIN_TOKENS_FOR_FOOTER:
        return token_ids
    indices = rng.integers(len(footers), size=rng.integers(_MAX_FOOTERS + 1))
    return np.concatenate([token_ids, *(footers[index] for index in indices)])


def build_distillation_samples(
    corpus: TrainingCorpus, passages: Passages, teacher: Teacher | None, vectorizer: Vectorizer
) -> DistillationSamples:
    """Return token ids, targets and sampling probabilities for `passages` and the windows of `teacher`.

    Without a teacher, a passage's targets are its article's labels. With one, the fake target mixes the label with
    the teacher's probability: for a window its own, and for a passage that of its article.
    """
    texts, article_indices = passages.texts, passages.article_indices
    collection_factors = corpus.compute_collection_factors(corpus.weights, _COLLECTION_EXPONENT)
    probabilities = passages.compute_probabilities(corpus.weights * collection_factors, _SIZE_FRACTIONS)
    fake_targets = corpus.fake[article_indices].astype(float)
    if teacher:
        windows, window_articles, window_weights = teacher.sample
        window_weights = window_weights * collection_factors[window_articles]
        window_logits = teacher.logits[:, 0]
        lengths = np.array([len(window.token_ids) + 1 for window in windows])
        total_lengths = np.bincount(window_articles, lengths, len(corpus))
        mean_logits = np.bincount(window_articles, lengths * window_logits, len(corpus)) / total_lengths.clip(1)
        default_logits = np.where(corpus.fake, _UNSAMPLED_ARTICLE_LOGIT, -_UNSAMPLED_ARTICLE_LOGIT)
        article_logits = np.where(total_lengths > 0, mean_logits, default_logits)
        soft_targets = expit(np.append(article_logits[article_indices], window_logits))
        texts = [*texts, *(window.text for window in windows)]
        article_indices = np.append(article_indices, window_articles)
        fake_targets = _HARD_LABEL_WEIGHT * corpus.fake[article_indices] + (1 - _HARD_LABEL_WEIGHT) * soft_targets
        probabilities = np.append(
            (1 - _TEACHER_WINDOW_FRACTION) * probabilities,
            _TEACHER_WINDOW_FRACTION * window_weights / window_weights.sum(),
        )
    loss_weights = corpus.get_fake_loss_weights(_EVERYDAY_LOSS_WEIGHT)
    targets = np.column_stack([fake_targets, corpus.is_not_news[article_indices], loss_weights[article_indices]])
    return DistillationSamples(vectorizer.encode_ids(texts), targets, probabilities)


def _compute_loss(targets: Any, logits: Any) -> Any:
    losses = keras.ops.binary_crossentropy(targets[:, :2], logits, from_logits=True)
    fake_loss, not_news_loss = keras.ops.unstack(losses, 2, 1)
    return fake_loss * targets[:, 2] + not_news_loss * _NOT_NEWS_LOSS_WEIGHT


def _augment_tokens(token_ids: NDArray[np.int32], footers: TokenRows, rng: np.random.Generator) -> NDArray[np.int32]:
    return append_footers(token_ids[rng.random(len(token_ids)) >= _TOKEN_DROPOUT_RATE], footers, rng)


def fit_bilstm_branch(
    model: keras.Model,
    samples: DistillationSamples,
    *,
    footers: TokenRows,
    validation: ExampleArrays,
    validation_ids: TokenRows,
    epoch_count: int,
    samples_per_epoch: int,
    rng: np.random.Generator,
) -> History:
    """Train `model` in place with AdamW, a linear warm-up and cosine decay.

    Args:
        model: The BiLSTM branch.
        samples: Drawn with replacement, according to their probabilities.
        footers: Appended to samples at random.
        validation: The examples that are scored after each epoch.
        validation_ids: Their token ids.
        epoch_count: The number of epochs.
        samples_per_epoch: The number of draws in each epoch.
        rng: Draws, shuffles and augments the samples.

    Returns:
        The metrics of each epoch.
    """
    token_ids, targets, probabilities = samples
    lengths = np.array([len(row) for row in token_ids])
    epochs = [
        [(width, indices[batch]) for width, batch in sample_fixed_shape_batches(lengths[indices], rng)]
        for indices in rng.choice(len(token_ids), (epoch_count, samples_per_epoch), p=probabilities)
    ]
    step_count = sum(map(len, epochs))
    warmup_steps = step_count // 20
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, step_count - warmup_steps, warmup_target=_LEARNING_RATE, warmup_steps=warmup_steps
    )
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=0.01, global_clipnorm=1.0)
    fuse_lstms(model)
    parallel_model = build_data_parallel_model(model, optimizer, _compute_loss)
    history = History()
    for epoch, batches in enumerate(epochs, 1):
        parallel_model.reset_metrics()
        for width, batch in tqdm(batches, f"Epoch {epoch}", leave=False, disable=None):
            rows = [_augment_tokens(token_ids[index], footers, rng)[:width] for index in batch]
            loss = parallel_model.train_on_batch(split_batch(rows, width), targets[batch].astype(np.float32))
        history.record_epoch(float(loss), validation, expit(predict_in_batches(model, validation_ids)[:, 0]))
    return history
