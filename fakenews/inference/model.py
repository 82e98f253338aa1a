"""One loaded model of any kind: from encoded texts to scores and verdicts."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

from fakenews.backends.base import Backend, EncodedText
from fakenews.errors import ArticleError
from fakenews.inference.registry import (
    ModelName,
    compute_model_label,
    find_language_directories,
    find_model,
    load_backend,
)
from fakenews.inference.types import Assessment, Reason, ScoringOptions, Verdict
from fakenews.storage.adaptation import compute_logit_offset
from fakenews.storage.calibration import CalibratedOutput, compute_logit, compute_sigmoid
from fakenews.storage.directory import ModelDirectory
from fakenews.text.tokenization import CleaningConfig, ContentCleaner

MIN_CONTENT_WORDS = 3


class Model:
    """A backend with the calibration and configuration that turn its logits into assessments.

    The weights are read by `load`, or otherwise on first use.
    """

    def __init__(self, path: Path, device: str, backend: Backend | None = None) -> None:
        self.path, self.device = path.absolute(), device
        self.directory, self._loaded_backend = ModelDirectory(path), backend
        self.config, self.calibration = self.directory.config, self.directory.calibration
        self.adapted_weights = self.directory.read_adapted_weights()
        content_cleaning = CleaningConfig(any_alphabet=self.config.language != "en")
        self._content_cleaner = ContentCleaner(content_cleaning, self.directory.stopwords)

    @cached_property
    def label(self) -> str:
        """The model's name and a short hash of its files."""
        return compute_model_label(self.directory)

    @cached_property
    def backend(self) -> Backend:
        """The backend that encodes texts and computes their logits."""
        backend = self._loaded_backend or load_backend(self.directory, self.device)
        shape = backend.compute_logits(backend.encode_texts([""])).shape
        if shape != (1, self.calibration.input_count):
            raise self.directory.make_mismatch_error(
                f"the calibration in config.json takes {self.calibration.input_count} logits, not {shape[-1]}"
            )
        return backend

    def load(self) -> Self:
        """Read every file now, so that errors are raised early and later changes to the files have no effect."""
        _ = self.label, self.backend
        return self

    def check_length(self, text: str) -> None:
        """Raise ArticleError if `text` has fewer than `MIN_CONTENT_WORDS` content words."""
        if len(self._content_cleaner.tokenize(text, MIN_CONTENT_WORDS).words) < MIN_CONTENT_WORDS:
            raise ArticleError(
                f"The article is too short: it needs at least {MIN_CONTENT_WORDS} words besides common ones such as "
                "'the', links and credits.",
                "too_short",
            )

    def compute_outputs(self, texts: Sequence[EncodedText]) -> list[CalibratedOutput]:
        """Return the calibrated output for each of `texts`, at the model's own base rate."""
        return list(map(self._calibrate_logits, self._compute_logits(texts), texts))

    def assess_texts(self, texts: Sequence[EncodedText], options: ScoringOptions) -> list[Assessment]:
        """Return a score and a verdict for each of `texts`."""
        rows = self._compute_logits(texts)
        return [self._assess_text(logits, text, options) for logits, text in zip(rows, texts, strict=True)]

    def _compute_logits(self, texts: Sequence[EncodedText]) -> list[list[float]]:
        rows: list[list[float]] = self.backend.compute_logits(texts).tolist() if texts else []
        return rows

    def _calibrate_logits(self, logits: Sequence[float], text: EncodedText) -> CalibratedOutput:
        offset = compute_logit_offset(self.adapted_weights, text.cleaned_text) if self.adapted_weights else 0.0
        return self.calibration.calibrate_logits(logits, text.token_count, offset)

    def _assess_text(self, logits: Sequence[float], text: EncodedText, options: ScoringOptions) -> Assessment:
        config, output = self.config, self._calibrate_logits(logits, text)
        score = default_score = compute_sigmoid(output.logit)
        if options.base_rate:
            score = compute_sigmoid(output.logit + (compute_logit(options.base_rate) - compute_logit(config.base_rate)))

        reason = self._get_unsure_reason(output.not_news_probability, text.token_count)
        can_flag = reason is None or self._is_flagged_by_default(default_score, logits, text.token_count)
        verdict: Verdict
        if can_flag and score >= (options.threshold or config.threshold):
            verdict, reason = "fake", None
        else:
            # Options cannot make a text `real` that is not `real` at the model's own settings.
            if score >= config.unsure_from or default_score >= min(config.unsure_from, config.threshold):
                reason = reason or "mixed_signs"
            reason = "partly_read" if text.truncated else reason
            verdict = "unsure" if reason else "real"
        return Assessment(
            score, verdict, reason, config.language, text.token_count, text.truncated, self.label, can_flag=can_flag
        )

    def _get_unsure_reason(self, not_news_probability: float, token_count: int) -> Reason | None:
        """Return why a text cannot be judged, or None if it can."""
        missing_fraction = max(1 - token_count / max(self.config.least_tokens, 1), 0)
        if not_news_probability >= (1 + missing_fraction) / 2:  # shorter text needs a higher probability
            return "not_news"
        return "too_little_text" if token_count < self.config.least_tokens else None

    def _is_flagged_by_default(self, default_score: float, logits: Sequence[float], token_count: int) -> bool:
        """Return whether a text is `fake` without any prior that options or adaptation introduced."""
        if not self.directory.base_model:
            return default_score >= self.config.threshold
        calibration, threshold = self.directory.base_model
        return compute_sigmoid(calibration.calibrate_logits(logits, token_count).logit) >= threshold


def open_models(name: ModelName, device: str = "cpu") -> list[Model]:
    """Return the model `name` and then the models for its other languages, without loading their weights."""
    root = find_model(name)
    return [Model(path, device) for path in [root, *find_language_directories(root)]]
