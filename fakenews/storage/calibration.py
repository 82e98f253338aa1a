"""Map a backend's logits to a calibrated score. All parameters are stored in config.json."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from operator import mul
from typing import NamedTuple

_MAX_LOGIT = 35.0  # above this, a probability rounds to 1
_MAX_WEIGHT = 1e6
_WEIGHT_CACHE_SIZE = 2048  # token counts


def compute_logit(probability: float) -> float:
    """Return the log-odds of `probability`."""
    return math.log(probability / (1 - probability))


def compute_sigmoid(logit: float) -> float:
    """Return the probability whose log-odds are `logit`."""
    return 1 / (1 + math.exp(min(-logit, 700)))


def _apply_weights(weights: Sequence[float], logits: Sequence[float], offset: float = 0.0) -> float:
    """Return the weighted sum of `logits`, plus `offset` and the last of `weights`, clipped to a finite range."""
    return min(max(sum(map(mul, weights, logits), weights[-1] + offset), -_MAX_LOGIT), _MAX_LOGIT)


class CalibratedOutput(NamedTuple):
    """The calibrated output for one text.

    Attributes:
        logit: The log-odds of the score.
        fake_logit: The log-odds of fake news against real news.
        not_news_probability: The probability that the text is neither.
    """

    logit: float
    fake_logit: float
    not_news_probability: float


@dataclass(frozen=True)
class Calibration:
    """A logistic regression whose weights depend on the token count. The defaults pass one logit through.

    Attributes:
        lengths: Increasing token counts. Weights are interpolated between them by the logarithm of the count.
        fake: For each length, one weight per backend logit and then a bias, for fake news against real news.
        not_news: The same for text that is not news. Empty if the model was trained without such text.
        neutral: The score of text that is not news.

    Raises:
        ValueError: The fields are inconsistent or out of range.
    """

    lengths: Sequence[float] = (1,)
    fake: Sequence[Sequence[float]] = ((1, 0),)
    not_news: Sequence[Sequence[float]] = ()
    neutral: float = 0.25

    def __post_init__(self) -> None:
        if not self.lengths or list(self.lengths) != sorted({length for length in self.lengths if 1 <= length < 1e9}):
            raise ValueError(f"expected calibration.lengths to be increasing token counts, received {self.lengths}")
        for name, rows in (("fake", self.fake), ("not_news", self.not_news or self.fake)):
            if len(rows) != len(self.lengths):
                raise ValueError(f"expected {len(self.lengths)} rows in calibration.{name}, received {len(rows)}")
            if any(len(row) != len(self.fake[0]) for row in rows):
                raise ValueError(f"expected {len(self.fake[0])} weights in every row of calibration.{name}")
            if not all(abs(weight) < _MAX_WEIGHT for row in rows for weight in row):
                raise ValueError(f"expected weights of magnitude below {_MAX_WEIGHT:g} in calibration.{name}")
        if not 0 < self.neutral < 1:
            raise ValueError(f"expected calibration.neutral to be above 0 and below 1, received {self.neutral}")

    @property
    def input_count(self) -> int:
        """The number of backend logits per text."""
        return len(self.fake[0]) - 1

    def calibrate_logits(self, logits: Sequence[float], token_count: int, offset: float = 0.0) -> CalibratedOutput:
        """Return the output for one text's backend `logits`, with `offset` added to its log-odds of fake."""
        fake_weights, not_news_weights = self._get_weights(token_count)
        fake_logit = _apply_weights(fake_weights, logits, offset)
        if not not_news_weights:
            return CalibratedOutput(fake_logit, fake_logit, 0.0)
        fake_odds, not_news_odds = math.exp(fake_logit), math.exp(_apply_weights(not_news_weights, logits))
        logit = math.log((fake_odds + self.neutral * not_news_odds) / (1 + (1 - self.neutral) * not_news_odds))
        return CalibratedOutput(logit, fake_logit, not_news_odds / (1 + fake_odds + not_news_odds))

    @cached_property
    def _get_weights(self) -> Callable[[int], list[list[float]]]:
        return lru_cache(maxsize=_WEIGHT_CACHE_SIZE)(self._interpolate_weights)

    def _interpolate_weights(self, token_count: int) -> list[list[float]]:
        """Return the rows of `fake` and of `not_news` for `token_count`. The second is empty if `not_news` is."""
        lower, upper, fraction = self._find_interpolation_interval(token_count)
        return [
            [(1 - fraction) * low + fraction * high for low, high in zip(rows[lower], rows[upper], strict=True)]
            if rows
            else []
            for rows in (self.fake, self.not_news)
        ]

    def _find_interpolation_interval(self, token_count: int) -> tuple[int, int, float]:
        """Return the indices of the lengths around `token_count`, and the weight of the upper one."""
        index = bisect_right(self.lengths, token_count)
        lower, upper = max(index - 1, 0), min(index, len(self.lengths) - 1)
        if lower == upper:
            return lower, upper, 0.0
        return (
            lower,
            upper,
            math.log(token_count / self.lengths[lower]) / math.log(self.lengths[upper] / self.lengths[lower]),
        )
