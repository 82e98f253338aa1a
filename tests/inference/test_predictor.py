import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fakenews
from fakenews.storage.calibration import compute_logit
from tests.helpers.articles import NEUTRAL_ARTICLE, PORTUGUESE_ARTICLE, SENSATIONAL_ARTICLE, format_article

ARTICLES = [
    format_article(article)[:end] for end in range(60, 400, 5) for article in (NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE)
]


def test_predict_raises_picklable_error_with_code(predictor):
    with pytest.raises(ValueError, match="too short") as raised:
        predictor.predict("It is a cat")
    assert pickle.loads(pickle.dumps(raised.value)).code == "too_short"
    assert "fake" in predictor.predict("The council approved the budget")


def test_predict_many_takes_any_iterable_but_not_one_article(predictor):
    assert predictor.predict_many(iter([NEUTRAL_ARTICLE, ""])) == [
        predictor.predict(NEUTRAL_ARTICLE),
        {"error": str(predictor.assess_many([""])[0]), "code": "too_short"},
    ]
    with pytest.raises(TypeError, match="list of articles"):
        predictor.predict_many(format_article(NEUTRAL_ARTICLE))


def test_predict_many_copies_reused_mapping(predictor):
    row = {}
    reused = (row.update(article) or row for article in (NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE))
    assert predictor.predict_many(reused) == predictor.predict_many([NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE])


def test_clean_returns_network_tokens(predictor):
    cleaned = predictor.clean("OSLO (Reuters) - <b>The</b> council’s vote was NOT 7-2, Xqzzyv said.")
    assert cleaned == "the council s vote was ^ not 0 - 0 , xqzzyv said ."


def test_uppercase_markers_do_not_raise_known_fraction(predictor):
    plain, capitalized = predictor.models["en"].backend.encode_texts(["the qwfp zxcvk hjkll", "The QWFP Zxcvk HJKLL"])
    assert plain.known_fraction == capitalized.known_fraction < 0.5


@pytest.mark.parametrize(
    "text", ["<p></p><!-- shocking secret hoax -->", "Featured image via Getty Images. All rights reserved."]
)
def test_text_that_cleans_to_nothing_is_too_short(predictor, text):
    assert [predictor.predict_many([text], language=code)[0]["code"] for code in (None, "en")] == ["too_short"] * 2


def test_explain_reads_5000_words(predictor):
    words = ("the town council met and voted on the plan for a new park . " * 400).split()
    article = " ".join(words[:4900]) + "\n" + SENSATIONAL_ARTICLE["text"]
    explanation = predictor.explain(article, threshold=1e-9)
    assert not explanation.truncated and explanation.evidence[0].end > len(article) - len(SENSATIONAL_ARTICLE["text"])
    assert predictor.explain(" ".join(words[:5001])).truncated


def test_predict_many_preserves_order_across_languages_and_errors(predictor):
    articles = [item for article in ARTICLES for item in (article, PORTUGUESE_ARTICLE[: len(article) + 60], 7)]
    individual_results = [predictor.predict_many([article])[0] for article in articles]
    assert predictor.predict_many(articles) == [pytest.approx(result, abs=1e-5) for result in individual_results]


def test_explain_scores_at_most_twelve_times_the_tokens(predictor, monkeypatch):
    backend, tokens = predictor.models["en"].backend, []
    compute_logits = backend.compute_logits

    def count_tokens(texts):
        tokens.extend(text.token_count for text in texts)
        return compute_logits(texts)

    monkeypatch.setattr(backend, "compute_logits", count_tokens)
    explanation = predictor.explain(f"{format_article(NEUTRAL_ARTICLE)} {format_article(SENSATIONAL_ARTICLE)} " * 20)
    assert explanation.tokens < sum(tokens) <= 12 * explanation.tokens


def test_cuda_works_or_names_missing_package():
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        assert fakenews.load(device="cuda").predict(SENSATIONAL_ARTICLE)["fake"] > 0.5
    else:
        with pytest.raises(fakenews.ModelError, match="onnxruntime-gpu"):
            fakenews.load(device="cuda")
    with pytest.raises(ValueError, match='"cpu" or "cuda"'):
        fakenews.load(device="tpu")


@pytest.mark.parametrize(
    "article",
    [
        format_article(SENSATIONAL_ARTICLE),
        format_article(NEUTRAL_ARTICLE),
        SENSATIONAL_ARTICLE["title"],
        PORTUGUESE_ARTICLE,
    ],
)
def test_evidence_weight_equals_occlusion_effect(predictor, article):
    explanation = predictor.explain(article)
    assert explanation.evidence
    for passage in explanation.evidence:
        remainder = predictor.predict(
            article[: passage.start] + " " + article[passage.end :], language=explanation.language
        )
        assert compute_logit(explanation.fake) - compute_logit(remainder["fake"]) == pytest.approx(
            passage.weight, abs=1e-3
        )


@settings(max_examples=200)
@given(
    st.lists(
        st.text(st.characters(), max_size=12)
        | st.sampled_from([". ", "\r\n", "secret hoax ", "İ😀ﬁ", "<p>", "<!--", "-->"])
    )
)
def test_evidence_offsets_hold_for_any_text(predictor, parts):
    article = {"title": "".join(parts[::2]), "text": "".join(parts) + " council budget report"}
    evidence = sorted(predictor.explain(article, language="en").evidence, key=lambda passage: passage.start)
    assert all(format_article(article)[passage.start : passage.end] == passage.text != "" for passage in evidence)
    assert all(first.end <= second.start for first, second in pairwise(evidence))


def test_predictor_is_thread_safe(predictor):
    expected = [predictor.predict(article) for article in ARTICLES]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(predictor.predict, ARTICLES * 10)) == expected * 10


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_predictor_is_fork_safe(predictor):
    expected = predictor.predict_many(ARTICLES)
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(predictor.predict_many(ARTICLES)))
    child.start()
    assert results.get(timeout=60) == expected
    child.join()


def test_explain_many_returns_explanations_and_errors_in_order(predictor):
    short, explained = predictor.explain_many(iter(["no", SENSATIONAL_ARTICLE]))
    assert (short.code, explained) == ("too_short", predictor.explain(SENSATIONAL_ARTICLE))


def test_remove_span_requires_unique_occurrence(predictor):
    backend, once, twice = predictor.default.backend, "The vote is on Monday. ", "Share it now! "
    texts = [f"{twice}{once}{twice}", once, twice, twice * 2, "It is not there. "]
    full_text, single, repeated, rest, absent = backend.encode_texts(texts)
    remainder = backend.remove_span(full_text, single)
    assert (remainder.features.tolist(), remainder.cleaned_text.split()) == (
        rest.features.tolist(),
        rest.cleaned_text.split(),
    )
    assert backend.remove_span(full_text, repeated) is backend.remove_span(full_text, absent) is None


@pytest.mark.parametrize("headline", ["Dólar sobe e bolsa cai", "Lula visita China"])
def test_short_portuguese_headline_is_routed_to_portuguese(predictor, headline):
    explanation = predictor.explain(headline)
    assert (explanation.language, explanation.reason) == ("pt", "too_little_text")


def test_options_accept_numpy_scalars(predictor):
    options = {"threshold": np.float32(0.5), "base_rate": np.float32(0.25)}
    assert predictor.explain(NEUTRAL_ARTICLE, **options) == predictor.explain(NEUTRAL_ARTICLE, base_rate=0.25)
