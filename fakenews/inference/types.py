"""The options that a Predictor takes, and the results that it returns."""

from dataclasses import asdict, dataclass, field, replace
from numbers import Real
from typing import Any, Literal, Self, TypedDict

from fakenews.errors import ArticleError, InputError
from fakenews.text.markup import strip_markup

Verdict = Literal["fake", "real", "unsure"]
Reason = Literal["too_little_text", "not_news", "mixed_signs", "partly_read"]

# Text for readers, keyed by the reason if there is one and otherwise by the verdict.
PHRASES: dict[Verdict | Reason, str] = {
    "fake": "Reads like fake news",
    "real": "No warning signs in the writing",
    "too_little_text": "Too little text to judge",
    "not_news": "This does not read like a news article",
    "mixed_signs": "Mixed signs in the writing",
    "partly_read": "Only part of the text was read",
}
CAVEAT = "This judges the writing, not the facts: a sober lie would pass."
RESULT_COLUMNS = ("fake", "verdict", "error")
DETAIL_COLUMNS = ("reason", "language", "truncated", "model")
_MAX_EXCERPT_CHARACTERS = 400


class ScoringKwargs(TypedDict, total=False):
    """The fields of `ScoringOptions`, as keyword arguments."""

    language: str | None
    base_rate: float | None
    threshold: float | None


@dataclass(frozen=True)
class ScoringOptions:
    """Validated scoring options. None selects the model's default.

    Attributes:
        language: A code or tag, such as `pt` or `pt-BR`. It skips language detection.
        base_rate: The fraction of fake articles that the caller expects.
        threshold: The lowest score with the verdict `fake`.

    Raises:
        InputError: `base_rate` or `threshold` is not a number above 0 and below 1.
    """

    # The metadata describes each field in the server's OpenAPI document.
    language: str | None = field(
        default=None, metadata={"description": "A code such as en or pt, or a tag such as pt-BR. It skips detection."}
    )
    base_rate: float | None = field(
        default=None, metadata={"description": "The fraction of fake articles that you expect.", "gt": 0, "lt": 1}
    )
    threshold: float | None = field(
        default=None, metadata={"description": "The lowest score with the verdict fake.", "gt": 0, "lt": 1}
    )

    def __post_init__(self) -> None:
        for name in ("base_rate", "threshold"):
            if (value := getattr(self, name)) is not None:
                is_number = isinstance(value, Real)
                if not (is_number and 0 < value < 1):
                    raise InputError(f"Expected {name} to be a number above 0 and below 1, received {value!a:.40}.")
                object.__setattr__(self, name, float(value))

    @property
    def scoring_kwargs(self) -> ScoringKwargs:
        """The keyword arguments for a Predictor's scoring methods."""
        return {"language": self.language, "base_rate": self.base_rate, "threshold": self.threshold}


@dataclass(frozen=True, slots=True)
class Assessment:
    """An article's score and verdict.

    Attributes:
        fake: How much the article reads like fake news, from 0 to 1.
        reason: Why the verdict is `unsure`.
        language: The language of the model, or None for a model that takes any language.
        tokens: The number of tokens that were read.
        truncated: Whether part of the article was not read.
        model: The model's name and a short hash of its files.
        can_flag: Whether a score at the threshold gives the verdict `fake`. It is false for short or non-news text
            without evidence of its own, whose score reflects only the prior.
    """

    fake: float
    verdict: Verdict
    reason: Reason | None
    language: str | None
    tokens: int
    truncated: bool
    model: str
    can_flag: bool = field(default=True, kw_only=True, repr=False)

    @property
    def real(self) -> float:
        """The complement of `fake`."""
        return 1 - self.fake

    @property
    def phrase(self) -> str:
        """The verdict in words for a reader."""
        return PHRASES[self.reason or self.verdict]

    @property
    def caveat(self) -> str:
        """The limitation to show beside the score."""
        return f"{CAVEAT} Only the start of this article was read." if self.truncated else CAVEAT

    def mark_partly_read(self) -> Self:
        """Return the result for a text that is only part of its article. Its verdict is never `real`."""
        if self.verdict == "fake":
            return replace(self, truncated=True)
        return replace(self, truncated=True, verdict="unsure", reason="partly_read")

    def get_scores(self) -> dict[str, float]:
        """Return `{"fake": p, "real": 1 - p}`."""
        return {"fake": self.fake, "real": self.real}

    def as_dict(self) -> dict[str, Any]:
        """Return the scores and details as JSON data."""
        names = ("fake", "real", "verdict", "reason", "language", "tokens", "truncated", "model")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True, slots=True)
class Evidence:
    """The passage `text[start:end]` of the caller's article. `weight` is the log-odds of fake that it adds."""

    start: int
    end: int
    text: str
    weight: float


@dataclass(frozen=True, slots=True)
class Explanation(Assessment):
    """An assessment with the passages that moved its score.

    Attributes:
        evidence: Non-overlapping passages, those that support the verdict first.
        article: For a web page, the extracted text, which the offsets of `evidence` refer to.
    """

    evidence: tuple[Evidence, ...]
    article: str | None = None

    def as_dict(self) -> dict[str, Any]:
        """Return the scores, details and evidence as JSON data."""
        details = Assessment.as_dict(self) | {"evidence": [asdict(passage) for passage in self.evidence]}
        return details if self.article is None else details | {"article": self.article}


def format_verdict_line(verdict: Verdict, reason: Reason | None) -> str:
    """Return the verdict as every interface shows it. It says that the facts were not judged."""
    phrase = PHRASES[reason or verdict]
    if reason in (None, "mixed_signs"):
        return f"{phrase} (only the writing was judged, not the facts)"
    return f"{phrase} (the facts were not judged)"


def format_result_cells(result: Assessment | ArticleError) -> dict[str, Any]:
    """Return the `RESULT_COLUMNS` and `DETAIL_COLUMNS` of a table row. Scores agree between machines to 6 decimals."""
    cells: dict[str, Any] = dict.fromkeys(RESULT_COLUMNS + DETAIL_COLUMNS)
    if isinstance(result, ArticleError):
        return cells | {"error": f"{result.code}: {result}"}
    details = {name: getattr(result, name) for name in DETAIL_COLUMNS}
    return cells | {"fake": round(result.fake, 6), "verdict": result.verdict, **details}


def format_excerpt(passage: Evidence) -> str:
    """Return the text of `passage` on one line, without markup, and shortened if it is long."""
    text = " ".join(strip_markup(passage.text).split())
    return text if len(text) <= _MAX_EXCERPT_CHARACTERS else f"{text[:_MAX_EXCERPT_CHARACTERS]}..."


def get_evidence_direction(passage: Evidence) -> str:
    """Return "fake" or "real": the label that `passage` moves the score toward."""
    return "fake" if passage.weight > 0 else "real"
