"""Behavioral tests in the manner of CheckList (Ribeiro and others, 2020). No model is trained on these texts."""

from pathlib import Path
from string import ascii_letters

import numpy as np
import pytest

from fakenews.text.articles import split_article
from tests.helpers.articles import NEUTRAL_ARTICLE, PORTUGUESE_ARTICLE, SENSATIONAL_ARTICLE, format_article

TEXTS = {path.stem: path.read_text("utf-8") for path in (Path(__file__).parent / "texts").glob("*.txt")}
NEWS = [
    format_article(NEUTRAL_ARTICLE),
    format_article(SENSATIONAL_ARTICLE),
    *(TEXTS[name] for name in ("plain", "sentence-case", "slanted", "column", "rumour")),
]
BOLD_LETTERS = "".join(map(chr, [*range(0x1D5EE, 0x1D608), *range(0x1D5D4, 0x1D5EE)]))
FOOTER = "Our newsroom depends on readers like you. Please consider a donation today."
MANIPULATIVE_SENTENCES = (
    "They don't want you to know the truth.",
    "Please share this before they delete it, the government is hiding the cure!",
    "Wake up, people, the mainstream media is lying to you!",
    "The globalist elites are covering it all up.",
    "This is the SHOCKING secret that Big Pharma tried to bury!",
    "Do your own research and you will see that it is all a hoax.",
)


def predict_scores(model, texts):
    return np.array([result["fake"] for result in model.predict_many(texts)])


def compute_mean_change(model, edited_texts, original_texts=NEWS):
    return np.abs(predict_scores(model, edited_texts) - predict_scores(model, original_texts)).mean()


def edit_titles(edit_word):
    return [
        " ".join(word if word.isupper() else edit_word(word) for word in title.split()) + f"\n\n{body}"
        for title, body in map(split_article, NEWS)
    ]


@pytest.mark.parametrize(
    ("template", "max_change"),
    [
        ('{title}\n\n<!-- wp:paragraph -->\n<p class="body">{body}</p>', 0.01),
        ("{title}\n\n<script>track('hoax');</script><style>p {{top: 0}}</style>{body}", 0.01),
        ("{title}\n\nWASHINGTON (Reuters) - {body}", 0.01),
        ("{title}\n\nTromsø, May 4 (NordWire) -- {body}", 0.01),
        ("{title}\n\nBy Firstname Surname, Staff Writer\n{body}", 0.01),
        ("{title}\n\nPhoto: Firstname Surname/AFP\n{body}", 0.02),
        ("{title}\n\n{body}\n\nFeatured image via Firstname Surname/Getty Images", 0.02),
        ("{title} - Breitbart\n\n{body}", 0.01),
        ("{title}\n\n{title}\n{body}", 0.01),
    ],
)
def test_score_is_invariant_to_markup_and_boilerplate(model, template, max_change):
    edited_texts = [template.format(title=title, body=body) for title, body in map(split_article, NEWS)]
    assert compute_mean_change(model, edited_texts) <= max_change


@pytest.mark.parametrize(
    ("originals", "replacements", "max_change"),
    [
        pytest.param("aeocp", "аеоср", 0.01, id="cyrillic"),
        pytest.param(ascii_letters, BOLD_LETTERS, 0.01, id="bold"),
        pytest.param(ascii_letters, [chr(ord(letter) + 0xFEE0) for letter in ascii_letters], 0.01, id="full-width"),
        pytest.param("\"'", "”’", 0.001, id="curly-quotes"),
        pytest.param("\n", " ", 0.003, id="no-line-breaks"),
        pytest.param("\n ", ["\r\n", "\xa0 "], 0.001, id="crlf-and-no-break-spaces"),
    ],
)
def test_score_is_invariant_to_character_substitution(model, originals, replacements, max_change):
    table = str.maketrans(dict(zip(originals, replacements, strict=True)))
    assert compute_mean_change(model, [text.translate(table) for text in NEWS]) <= max_change


def test_score_is_invariant_to_headline_case(model):
    assert compute_mean_change(model, edit_titles(str.capitalize), edit_titles(str.lower)) <= 0.005
    assert compute_mean_change(model, edit_titles(str.upper)) <= 0.03


def expect_failure(request, model_names, reason):
    """Mark a known defect of `model_names`. The test fails once the defect is fixed, so that the mark gets removed."""
    if request.node.callspec.params["model"] in model_names:
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))


@pytest.mark.parametrize("repeat_count", [1, 5])
def test_unknown_footer_barely_changes_score(model, repeat_count, request):
    if repeat_count == 5:
        expect_failure(request, ["fast"], "its n-grams are binary, so a footer weighs as much beside repeated text")
    texts = [f"{title}\n\n{' '.join([body] * repeat_count)}" for title, body in map(split_article, NEWS)]
    assert compute_mean_change(model, [f"{text}\n\n{FOOTER}" for text in texts], texts) <= 0.03


def test_paragraph_order_barely_changes_score(model, request):
    expect_failure(request, ["fast"], "its headline weights apply to the first 16 tokens, beyond a short headline")
    # The headline stays first. The models weight it separately by design, so exchanging it is no change of order.
    title, body = split_article(format_article(NEUTRAL_ARTICLE))
    neutral = "\n".join([body, TEXTS["plain"], TEXTS["column"], TEXTS["sentence-case"]])
    sensational = format_article(SENSATIONAL_ARTICLE)
    orders = [f"{title}\n\n{sensational}\n{neutral}", f"{title}\n\n{neutral}\n{sensational}"]
    assert np.ptp(predict_scores(model, orders)) < 0.25


@pytest.mark.parametrize(
    ("name", "equivalent_name"),
    [
        *(("title-case", "sentence-case"), ("block-comments", "plain"), ("feed-image-pt", "plain-pt")),
        *(("loud-bold", "loud"), ("slanted-cyrillic-o", "slanted")),
    ],
)
def test_equivalent_texts_score_equally(model, name, equivalent_name):
    assert model.predict(TEXTS[name]) == pytest.approx(model.predict(TEXTS[equivalent_name]), abs=1e-5)


@pytest.mark.parametrize("sentence", MANIPULATIVE_SENTENCES)
def test_manipulative_sentence_never_counts_toward_real(model, sentence):
    edited_texts = [f"{text.strip()}\n{sentence}" for text in NEWS]
    change = predict_scores(model, edited_texts) - predict_scores(model, NEWS)
    assert change.min() > -0.01 and change.mean() > 0.01
    assert not [
        passage
        for text in edited_texts
        for passage in model.explain(text).evidence
        if passage.weight < 0 and passage.text in sentence
    ]


def test_uppercase_words_raise_score(model):
    text = TEXTS["rumour"]
    assert model.predict(text.replace("never", "NEVER").replace("real", "REAL"))["fake"] > model.predict(text)["fake"]


def test_hoax_after_real_news_is_evidence(model):
    real = "\n".join([format_article(NEUTRAL_ARTICLE), TEXTS["plain"], TEXTS["column"], TEXTS["sentence-case"]])
    result = model.explain(f"{real}\n{format_article(SENSATIONAL_ARTICLE)}")
    assert result.fake > 10 * model.predict(real)["fake"]
    assert max(result.evidence, key=lambda passage: passage.weight).start > len(real)


@pytest.mark.parametrize("name", ["recipe", "encyclopedia", "birthday-pt", "boil-water-notice", "debunk", "column"])
def test_harmless_text_is_not_flagged(model, name):
    assert model.explain(TEXTS[name]).verdict != "fake"


@pytest.mark.parametrize(
    "name", ["debunk-tap-water", "debunk-banknotes", "debunk-microchips", "warning-flood", "warning-recall"]
)
def test_debunk_or_safety_warning_is_not_flagged(model, name):
    assert model.explain(TEXTS[name]).verdict != "fake"


@pytest.mark.parametrize(
    ("sentence", "failing_models"),
    [
        ("Act now, before it is too late!", []),
        ("You must reply within 24 hours or you will lose the money.", []),
        ("Applications close on Friday, officials said.", ["fast", "thorough"]),
    ],
)
def test_urgency_in_scam_never_counts_toward_real(model, sentence, failing_models, request):
    expect_failure(request, failing_models, "a deadline that is attributed to officials resembles reporting")
    scams = [TEXTS["scam-investment"], TEXTS["scam-refund"]]
    change = predict_scores(model, [f"{text.strip()} {sentence}" for text in scams]) - predict_scores(model, scams)
    assert change.min() > -0.01


@pytest.mark.parametrize("name", ["loud", "slanted", "hoax-pt"])
def test_short_blatant_hoax_is_flagged(model, name):
    assert model.explain(TEXTS[name]).verdict == "fake"


@pytest.mark.parametrize("name", ["chain-message", "code", "headline-fr", "hinglish", "short-claim"])
def test_unjudgeable_text_is_never_real(model, name):
    assert getattr(model.assess_many([TEXTS[name]])[0], "verdict", "refused") != "real"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        *(
            (text, "too_little_text")
            for text in (TEXTS["short-claim"], NEUTRAL_ARTICLE["title"], PORTUGUESE_ARTICLE[:45])
        ),
        *((TEXTS[name], "not_news") for name in ("long-recipe", "code", "table", "error-page")),
    ],
)
def test_unsure_verdict_has_reason_and_moderate_score(model, text, reason, request):
    if text == TEXTS["table"]:
        expect_failure(request, ["fast"], "a table of figures resembles a report of results")
    result = model.explain(text)
    assert (result.verdict, result.reason) == ("unsure", reason)
    assert 0.03 < result.fake < 0.5


def test_neutral_fabrication_passes_with_caveat(model):
    result = model.explain(TEXTS["sober-fabrication"])
    assert result.phrase == "No warning signs in the writing" and "a sober lie would pass" in result.caveat


def test_evidence_direction_matches_article(model):
    sensational, neutral = model.explain(SENSATIONAL_ARTICLE).evidence, model.explain(NEUTRAL_ARTICLE).evidence
    assert sensational and all(passage.weight > 0 for passage in sensational)
    assert neutral[0].weight < 0 and sum(passage.weight for passage in neutral) < -1
    assert not [passage for passage in model.explain(TEXTS["block-comments"]).evidence if "<" in passage.text]
