"""Fit the `transformer` recipe: a pretrained encoder under its standard classification head."""

import json
from typing import Any

import numpy as np
from scipy.special import expit

from fakenews.backends.transformer import compute_batch_logits, predict_logits, prepare_tokenizer_input
from fakenews.training.batching import Batch, sample_batches
from fakenews.training.job import FitResult, History, TrainingJob
from fakenews.training.recipes import Recipe
from fakenews.training.torch_utils import DEVICE, load_pretrained, run_training_loop, torch, use_mixed_precision

_DEFAULT_ENCODERS: dict[str | None, str] = {
    "pt": "neuralmind/bert-base-portuguese-cased",
    "en": "FacebookAI/roberta-base",
}
_MULTILINGUAL_ENCODER = "FacebookAI/xlm-roberta-base"
_BATCH_SIZE = 32
_LEARNING_RATE = 5e-5
_WARMUP_FRACTION = 1 / 12


def _freeze_lower_layers(model: Any, tuned_layer_count: int | None) -> torch.nn.ModuleList:
    """Freeze and return the embeddings and all but the top `tuned_layer_count` layers. None freezes nothing."""
    if tuned_layer_count is None:
        return torch.nn.ModuleList()
    layers = next(module for module in model.base_model.modules() if isinstance(module, torch.nn.ModuleList))
    frozen_layers = layers[: max(len(layers) - tuned_layer_count, 0)]
    return torch.nn.ModuleList([model.base_model.embeddings, *frozen_layers]).requires_grad_(False)


def fit_transformer(recipe: Recipe, job: TrainingJob) -> FitResult:
    """Fine-tune the encoder, and write the epoch with the lowest validation loss in the Transformers format."""
    encoder_name = job.arguments.encoder or _DEFAULT_ENCODERS.get(job.language, _MULTILINGUAL_ENCODER)
    tokenizer = load_pretrained("AutoTokenizer", encoder_name)

    def encode_texts(texts: list[str]) -> list[list[int]]:
        inputs = [prepare_tokenizer_input(text, recipe.sequence_length) for text in texts]
        return list(tokenizer(inputs, truncation=True, max_length=recipe.sequence_length)["input_ids"])

    train_ids, validation_ids = encode_texts(job.train.texts), encode_texts(job.validation.texts)
    torch.manual_seed(job.arguments.seed)
    rng = np.random.default_rng(job.arguments.seed)
    model = load_pretrained(
        "AutoModelForSequenceClassification",
        encoder_name,
        dtype=torch.float32,
        ignore_mismatched_sizes=True,
        id2label={0: "real", 1: "fake"},
        label2id={"real": 0, "fake": 1},
    ).to(DEVICE)
    frozen_modules = _freeze_lower_layers(model, job.arguments.tuned_layers)
    targets = torch.tensor(job.train.fake, dtype=torch.float32, device=DEVICE)

    def compute_loss(batch: Batch) -> torch.Tensor:
        logits = compute_batch_logits(model, [train_ids[index] for index in batch])
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, targets[batch])

    # Systematic sampling in proportion to the row weights. With equal weights, each row occurs once.
    indices = np.searchsorted(np.cumsum(job.train.weights), np.arange(len(train_ids)) + 0.5)
    history = History()
    for epoch in range(1, (job.arguments.epochs or recipe.epochs) + 1):
        batches = [indices[batch] for batch in sample_batches([train_ids[i] for i in indices], _BATCH_SIZE, rng)]
        model.train()
        frozen_modules.eval()  # dropout in frozen layers would only cost time
        parameter_groups = [{"params": model.parameters(), "lr": _LEARNING_RATE / epoch}]
        loss = run_training_loop(model, parameter_groups, batches, compute_loss, warmup_fraction=_WARMUP_FRACTION)
        with use_mixed_precision():
            scores = expit(predict_logits(model.eval(), validation_ids))
        if history.record_epoch(loss, job.validation, scores) == 0:
            model.save_pretrained(job.directory)
    tokenizer.save_pretrained(job.directory)
    # Transformers and this package share one config.json, and each ignores the other's entries.
    config = json.loads((job.directory / "config.json").read_bytes()) | {"model": {"encoder": encoder_name}}
    return FitResult(model.num_parameters(), config, history, device=DEVICE)
