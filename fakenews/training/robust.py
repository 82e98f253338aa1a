"""Fit the `robust` and `thorough` recipes: the vocabulary, the teacher, then the network's two branches."""

import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from fakenews.backends.checkpoints import ensure_encoder_cache
from fakenews.backends.ensemble import TUNED_WEIGHTS_FILE
from fakenews.training.corpus import MEDIUM_SIZE, build_corpus, split_passages
from fakenews.training.debunks import make_debunks
from fakenews.training.distillation import append_footers, build_distillation_samples, fit_bilstm_branch
from fakenews.training.job import FitResult, TrainingJob
from fakenews.training.keras_utils import get_device_name, keras, require_servable, save_network
from fakenews.training.network import build_robust, set_word_vectors
from fakenews.training.ngrams import fit_ngram_branch
from fakenews.training.recipes import Recipe
from fakenews.training.vocabulary import make_vectorizer, rank_by_group_frequency

_EPOCH_SAMPLES_PER_ARTICLE = 5
_MAX_FOOTER_TOKENS = 40


def fit_robust(recipe: Recipe, job: TrainingJob) -> FitResult:
    """Write the network, and for `thorough` the teacher, to `job.directory`.

    The two branches are trained separately, so that their errors differ. Calibration combines them afterward.
    """
    arguments = job.arguments
    corpus = build_corpus(job.train, job.everyday)
    passages = split_passages(corpus.texts, job.language)
    texts = list(map(" ".join, passages.group_by_article(MEDIUM_SIZE)))  # without boilerplate
    tokenized_texts = (job.cleaner.tokenize(text, recipe.sequence_length).words for text in texts)
    vectorizer = make_vectorizer(recipe, job, rank_by_group_frequency(tokenized_texts, corpus.groups))
    vocab_size = len(vectorizer.vocabulary)
    keras.utils.set_random_seed(arguments.seed)
    model, bilstm_branch = build_robust(vocab_size, **recipe.model)
    require_servable(model)

    teacher, debunks = None, make_debunks(corpus, passages, job.language, arguments.seed)
    config: dict[str, Any] = {"vocab_size": vocab_size}
    if encoder_name := arguments.teacher or recipe.teacher:
        from fakenews.training.teacher import resolve_encoder, train_teacher  # imports PyTorch

        with tempfile.TemporaryDirectory(dir=job.directory.parent, ignore_cleanup_errors=True) as temp_directory:
            cache_directory = arguments.teacher_cache or Path(temp_directory)
            encoder_config = resolve_encoder(encoder_name, arguments.tuned_layers)
            teacher = train_teacher(encoder_config, corpus, passages, debunks, arguments.seed, cache_directory)
        if recipe.kind == "thorough":
            tuned_arrays: dict[str, Any] = teacher.arrays
            np.savez_compressed(job.directory / TUNED_WEIGHTS_FILE, **tuned_arrays)
            shutil.copytree(ensure_encoder_cache(teacher.config), job.directory, dirs_exist_ok=True)
            config["encoder"] = asdict(teacher.config)
    if arguments.word_vectors:
        from fakenews.training.torch_utils import compute_word_vectors

        vectors = compute_word_vectors(arguments.word_vectors, vectorizer.vocabulary, recipe.model["embedding_dim"])
        set_word_vectors(model, vectors)

    rng = np.random.default_rng(arguments.seed)
    footers = [row[:_MAX_FOOTER_TOKENS] for row in vectorizer.encode_ids(passages.footers)]
    ngram_weights = fit_ngram_branch(
        corpus,
        [append_footers(row, footers, rng) for row in vectorizer.encode_ids(texts)],
        debunk_ids=vectorizer.encode_ids(debunk.text for debunk in debunks),
        vocab_size=vocab_size,
        bucket_count=recipe.model["buckets"],
        has_many_outlets=job.train.has_many_outlets,
        rng=rng,
    )
    model.get_layer("ngrams").set_weights([ngram_weights])
    history = fit_bilstm_branch(
        bilstm_branch,
        build_distillation_samples(corpus, passages, teacher, vectorizer),
        footers=footers,
        validation=job.validation,
        validation_ids=vectorizer.encode_ids(job.validation.texts),
        epoch_count=arguments.epochs or recipe.epochs,
        samples_per_epoch=_EPOCH_SAMPLES_PER_ARTICLE * len(corpus),
        rng=rng,
    )
    save_network(model, "robust", vectorizer.vocabulary, job.directory)
    return FitResult(model.count_params(), config, history, device=get_device_name())
