"""The rules that turn a score into a verdict."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers.articles import NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE, format_article
from tests.helpers.processes import ROOT

NEUTRAL, SENSATIONAL = map(format_article, (NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE))
COMMENT = "Great article, thanks for sharing this with us"
RECIPE = (ROOT / "tests/behaviour/texts/long-recipe.txt").read_text("utf-8")
TEXTS = st.sampled_from([NEUTRAL, SENSATIONAL, f"{NEUTRAL}\n{SENSATIONAL[:250]}", SENSATIONAL[:200], COMMENT, RECIPE])
OPTIONS = st.fixed_dictionaries(
    {}, optional={"base_rate": st.floats(1e-6, 0.999), "threshold": st.floats(1e-6, 0.9999)}
)


@given(TEXTS, OPTIONS)
def test_options_never_create_real_verdict_or_flag_from_prior(predictor, text, options):
    (default,), (result,) = predictor.assess_many([text]), predictor.assess_many([text], **options)
    assert result.verdict != "real" or default.verdict == "real"
    assert result.verdict != "fake" or default.reason not in ("too_little_text", "not_news")
    assert (result.verdict == "fake") == (result.can_flag and result.fake >= options.get("threshold", 0.5))
    assert (result.verdict == "unsure") == (result.reason is not None)


@pytest.mark.parametrize(
    ("text", "options", "verdict", "reason"),
    [
        (SENSATIONAL, {"base_rate": 1e-5}, "unsure", "mixed_signs"),
        (NEUTRAL, {"base_rate": 1e-5}, "real", None),
        (NEUTRAL, {"threshold": 1e-5}, "fake", None),
        (COMMENT, {"threshold": 0.05}, "unsure", "too_little_text"),
        (RECIPE, {"base_rate": 0.95}, "unsure", "not_news"),
        (SENSATIONAL[:200], {"threshold": 0.25}, "fake", None),
    ],
)
def test_verdict_under_options(predictor, text, options, verdict, reason):
    (result,) = predictor.assess_many([text], **options)
    assert (result.verdict, result.reason) == (verdict, reason)


def test_truncated_text_is_never_real(predictor):
    neutral_first, sensational_first = predictor.assess_many(
        [f"{NEUTRAL}\n" * 150 + SENSATIONAL, f"{SENSATIONAL}\n" * 150]
    )
    assert (neutral_first.verdict, neutral_first.reason, neutral_first.truncated) == ("unsure", "partly_read", True)
    assert (sensational_first.verdict, sensational_first.reason, sensational_first.truncated) == ("fake", None, True)
