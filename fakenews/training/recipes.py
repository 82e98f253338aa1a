"""Declare the training recipes. This module imports no numerical library."""

from dataclasses import dataclass, field, replace
from typing import Any

from fakenews.text.tokenization import CleaningConfig

DEFAULT_RECIPE = "robust"
ORIGINAL_VARIANTS = ("simple_rnn", "lstm", "gru", "bilstm")


@dataclass(frozen=True)
class Recipe:
    """The specification of one trainable model.

    Attributes:
        description: The `architecture` entry of config.json.
        fit_function: `module:function` under `fakenews.training`. It is imported on use, as it may need an extra.
        kind: The backend that serves the model.
        cleaning: The text preprocessing.
        sequence_length: The maximum number of tokens per text.
        max_tokens: The maximum vocabulary size.
        epochs: The default number of epochs.
        model: Hyperparameters for `fit_function`, stored as `model` in config.json.
        options: The recipe-specific options of `fakenews train` that apply.
        teacher: The default encoder to fine-tune.
        max_validation_rows: The number of validation rows on which the model is calibrated and compared.
        uses_chrono_init: Whether LSTM gate biases are initialized for long time scales.
    """

    description: str
    fit_function: str
    kind: str
    cleaning: CleaningConfig = field(default_factory=CleaningConfig)
    sequence_length: int = 300
    max_tokens: int = 20_000
    epochs: int = 4
    model: dict[str, Any] = field(default_factory=dict)
    options: tuple[str, ...] = ()
    teacher: str | None = None
    max_validation_rows: int = 100_000
    uses_chrono_init: bool = True

    @property
    def is_calibrated(self) -> bool:
        """Whether a calibration is fitted on the validation split."""
        return "base_rate" in self.options


def _make_recurrent_recipe(description: str, variant: str, **overrides: Any) -> Recipe:
    return Recipe(
        description, "recurrent:fit_recurrent", "network", model={"variant": variant}, options=("epochs",), **overrides
    )


_ROBUST = Recipe(
    "A BiLSTM with an n-gram branch, which reads prose without its boilerplate; calibrated by length",
    "robust:fit_robust",
    "network",
    CleaningConfig("prose"),
    sequence_length=6_250,
    max_tokens=30_000,
    epochs=3,
    model={"buckets": 1_048_573, "embedding_dim": 24, "filters": 32, "pool": 16, "units": 24, "dropout": 0.2},
    options=("epochs", "everyday", "teacher", "teacher_cache", "tuned_layers", "word_vectors", "base_rate", "folds"),
)

RECIPES = {
    **{
        variant: _make_recurrent_recipe(f"The original network, as {variant}", variant) for variant in ORIGINAL_VARIANTS
    },
    "stacked_bilstm": _make_recurrent_recipe(
        "Two BiLSTM layers over lemmas",
        "stacked_bilstm",
        cleaning=CleaningConfig(strip_reuters=False, lemmatising=True),
        sequence_length=200,
        max_tokens=10_000,
        epochs=5,
        uses_chrono_init=False,  # it lowers this network's validation accuracy by a tenth
    ),
    "title_lstm": _make_recurrent_recipe(
        "An LSTM over the headline alone",
        "title_lstm",
        cleaning=CleaningConfig(strip_reuters=False, headline_only=True),
        sequence_length=20,
        max_tokens=5_000,
    ),
    "naive_bayes": Recipe(
        "Multinomial Naive Bayes over the TF-IDF of stems",
        "baselines:fit_linear",
        "linear",
        CleaningConfig(strip_reuters=False, keep_stopwords=True, stemming=True),
        sequence_length=2_000,
        max_tokens=100_000,
        model={"classifier": "naive_bayes", "bigrams": False},
    ),
    "ngram_logistic": Recipe(
        "Logistic regression over the TF-IDF of words, punctuation and their pairs",
        "baselines:fit_linear",
        "linear",
        CleaningConfig("prose"),
        sequence_length=880,
        max_tokens=400_000,
        model={"classifier": "logistic", "bigrams": True},
    ),
    "stylometry_raw": Recipe("A random forest over character statistics", "baselines:fit_forest", "forest"),
    "stylometry_clean": Recipe(
        "The same forest, without boilerplate or the features that leak",
        "baselines:fit_forest",
        "forest",
        CleaningConfig("prose"),
    ),
    "transformer": Recipe(
        "A fine-tuned Transformers encoder",
        "transformer:fit_transformer",
        "transformer",
        sequence_length=256,
        epochs=2,
        options=("epochs", "encoder", "tuned_layers"),
    ),
    "robust": _ROBUST,
    "thorough": replace(
        _ROBUST,
        description="The robust network, and a pretrained encoder whose top layers are tuned",
        kind="thorough",
        teacher="FacebookAI/roberta-base@e2da8e2f811d1448a5b465c236feacd80ffbac7b",
        max_validation_rows=1_600,  # scoring with the encoder is slow
    ),
}
