import json
import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fakenews
from fakenews.endpoint import MAX_ARTICLES, get_service_info
from fakenews.errors import InputError
from fakenews.inference.inputs import MAX_PAGE_CHARACTERS
from fakenews.text.articles import MAX_CHARACTERS
from tests.helpers.articles import (
    CHECKED_CLAIM,
    FOREIGN_TEXTS,
    FRENCH_CLAIM,
    NEUTRAL_ARTICLE,
    PORTUGUESE_ARTICLE,
    SENSATIONAL_ARTICLE,
    format_article,
)
from tests.helpers.processes import ROOT
from tests.helpers.strategies import JSON_VALUES

PARAGRAPHS = "".join(f"<p>{paragraph}</p>" for paragraph in NEUTRAL_ARTICLE["text"].split("\n\n"))
PAGE = {
    "html": f"<!doctype html><html><body><nav>Home</nav><article><h1>{NEUTRAL_ARTICLE['title']}</h1>{PARAGRAPHS}"
    f"</article><div id=comments><p>{SENSATIONAL_ARTICLE['text']}</p></div>"
}
DETAILS = {"parameters": {"details": True}}
CODES = {"too_short", "unsupported_language", "too_long", "invalid_input"}


def test_single_article_returns_only_scores(handler):
    neutral, sensational = (
        handler({"inputs": NEUTRAL_ARTICLE}),
        handler({"inputs": SENSATIONAL_ARTICLE, "parameters": None}),
    )
    assert list(neutral) == ["fake", "real"]
    assert neutral["fake"] + neutral["real"] == pytest.approx(1)
    assert neutral["fake"] < 0.2
    assert sensational["fake"] > 0.8


@pytest.mark.parametrize(
    ("mapping", "string"),
    [
        (NEUTRAL_ARTICLE, format_article(NEUTRAL_ARTICLE)),
        (NEUTRAL_ARTICLE, f"{NEUTRAL_ARTICLE['title']}\n{NEUTRAL_ARTICLE['text']}"),
        ({"text": NEUTRAL_ARTICLE["text"]}, NEUTRAL_ARTICLE["text"]),
        ({"title": NEUTRAL_ARTICLE["title"], "text": None}, NEUTRAL_ARTICLE["title"]),
    ],
)
def test_mapping_and_string_forms_score_equally(handler, mapping, string):
    assert handler({"inputs": mapping}) == handler({"inputs": string})


def test_list_returns_results_and_errors_in_order(handler):
    inputs = [
        SENSATIONAL_ARTICLE,
        "the of and",
        None,
        {"title": 3},
        {"author": "x"},
        "x" * (MAX_CHARACTERS + 1),
        FOREIGN_TEXTS["French"],
        NEUTRAL_ARTICLE,
    ]
    response = handler({"inputs": inputs})
    assert [item.get("code") for item in response] == [
        *(None, "too_short", "invalid_input", "invalid_input", "invalid_input"),
        *("too_long", "unsupported_language", None),
    ]
    assert response[0]["fake"] > response[-1]["fake"]
    assert handler({"inputs": []}) == []
    assert handler({"inputs": [NEUTRAL_ARTICLE]}) == [handler({"inputs": NEUTRAL_ARTICLE})]
    assert handler({"inputs": ""})["code"] == "too_short"


def test_score_is_independent_of_batch(handler):
    words = (format_article(NEUTRAL_ARTICLE) + " " + format_article(SENSATIONAL_ARTICLE)).split() * 5
    articles = [PORTUGUESE_ARTICLE, *(" ".join(words[:count]) for count in range(9, 700, 4))]
    for article, result in zip(articles, handler({"inputs": articles}), strict=True):
        assert result == pytest.approx(handler({"inputs": article}), abs=1e-6)


def test_hub_shape_returns_ranked_labels(handler):
    fake = handler({"inputs": SENSATIONAL_ARTICLE})["fake"]
    row = [{"label": "fake", "score": fake}, {"label": "real", "score": 1 - fake}]
    assert handler({"inputs": SENSATIONAL_ARTICLE, "parameters": {}}) == [row]
    assert handler({"inputs": SENSATIONAL_ARTICLE, "parameters": {"top_k": 1}}) == [row[:1]]
    assert handler({"inputs": SENSATIONAL_ARTICLE, "parameters": {"function_to_apply": "softmax"}}) == [row]
    assert handler({"inputs": SENSATIONAL_ARTICLE, "parameters": {"function_to_apply": "none"}})[0][0]["score"] > 1
    neutral, short = handler({"inputs": [NEUTRAL_ARTICLE, "no"], "parameters": {}})
    assert (neutral[0]["label"], short["code"]) == ("real", "too_short")
    with pytest.raises(ValueError, match="too short"):
        handler({"inputs": "no", "parameters": {}})


def test_details_include_verdict_and_evidence(handler):
    response = handler({"inputs": SENSATIONAL_ARTICLE, "parameters": {"details": True}})
    assert list(response) == [
        "fake",
        "real",
        "verdict",
        "reason",
        "language",
        "tokens",
        "truncated",
        "model",
        "evidence",
    ]
    assert (response["verdict"], response["language"], response["truncated"]) == ("fake", "en", False)
    assert response["fake"] == handler({"inputs": SENSATIONAL_ARTICLE})["fake"]
    assert response["evidence"][0]["weight"] > 0
    assert all(
        format_article(SENSATIONAL_ARTICLE)[passage["start"] : passage["end"]] == passage["text"]
        for passage in response["evidence"]
    )
    assert handler({"inputs": format_article(NEUTRAL_ARTICLE) * 300, "parameters": {"details": True}})["truncated"]
    assert list(handler({"inputs": SENSATIONAL_ARTICLE, "parameters": {"details": False}})) == ["fake", "real"]


def test_base_rate_multiplies_the_odds(handler):
    low, high = (
        handler({"inputs": NEUTRAL_ARTICLE["title"], "parameters": {"base_rate": rate}}) for rate in (0.1, "0.5")
    )
    assert high["fake"] / high["real"] == pytest.approx(9 * low["fake"] / low["real"])


@pytest.mark.parametrize("name", FOREIGN_TEXTS)
def test_unsupported_languages_and_noise_are_refused(handler, name):
    assert handler({"inputs": FOREIGN_TEXTS[name]})["code"] == "unsupported_language"


def test_language_routes_or_skips_detection(handler):
    assert handler({"inputs": PORTUGUESE_ARTICLE, "parameters": {"details": True}})["language"] == "pt"
    for tag, code in {"pt": "pt", "pt-BR": "pt", "EN_us": "en"}.items():
        assert (
            handler({"inputs": FOREIGN_TEXTS["Spanish"], "parameters": {"details": True, "language": tag}})["language"]
            == code
        )


@given(
    st.floats(0.001, 0.999),
    st.sampled_from([NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE]),
)
def test_threshold_decides_verdict_of_full_articles(handler, threshold, article):
    response = handler({"inputs": article, "parameters": {"details": True, "threshold": str(threshold)}})
    assert (response["verdict"] == "fake") == (response["fake"] >= threshold)
    assert (response["verdict"] == "unsure") == (response["reason"] is not None)
    assert response["fake"] == handler({"inputs": article})["fake"]


@pytest.mark.parametrize(
    "body",
    [
        *(["inputs"], "inputs", {}, {"instances": ["a"]}, {"inputs": None}, {"inputs": 3}, {"inputs": b"audio"}),
        {"inputs": [""] * (MAX_ARTICLES + 1)},
        *(
            {"inputs": NEUTRAL_ARTICLE, "parameters": parameters}
            for parameters in (
                *(
                    [],
                    "x",
                    0,
                    {"color": 1},
                    {"evidence": True},
                    {"details": True, "evidence": 0},
                    {"details": "yes"},
                    {"details": 1},
                    {"top_k": 0},
                    {"top_k": True},
                ),
                *({"base_rate": 1}, {"base_rate": "high"}, {"base_rate": "nan"}, {"base_rate": True}),
                *(
                    {"threshold": 0},
                    {"threshold": "high"},
                    {"language": "es"},
                    {"language": []},
                    {"function_to_apply": "relu"},
                ),
            )
        ),
    ],
)
def test_invalid_request_error_states_expectation(handler, body):
    with pytest.raises(InputError, match="Expected"):
        handler(body)


PARAMETERS = st.fixed_dictionaries(
    {},
    optional={
        "details": st.booleans() | JSON_VALUES,
        "language": st.sampled_from(["en", "pt"]) | JSON_VALUES,
        "base_rate": st.floats(0, 1) | JSON_VALUES,
        "threshold": st.floats(0, 1) | JSON_VALUES,
        "top_k": st.integers(0, 3),
        "function_to_apply": st.just("none") | JSON_VALUES,
    },
)


@settings(max_examples=600)
@given(JSON_VALUES | st.fixed_dictionaries({"inputs": JSON_VALUES}, optional={"parameters": PARAMETERS | JSON_VALUES}))
def test_any_body_returns_documented_response_or_input_error(handler, body):
    try:
        response = handler(body)
    except InputError as error:
        assert "Expected" in str(error) or error.code in CODES
        return
    json.dumps(response, allow_nan=False)
    for item in response if isinstance(response, list) else [response]:
        if isinstance(item, list):
            assert {entry["label"] for entry in item} <= {"fake", "real"}
        else:
            assert item["code"] in CODES if "error" in item else 0 <= item["fake"] <= 1


def test_page_is_scored_as_its_article(handler, predictor):
    expected = handler({"inputs": NEUTRAL_ARTICLE, **DETAILS}) | {"article": format_article(NEUTRAL_ARTICLE)}
    assert handler({"inputs": PAGE, **DETAILS}) == predictor.explain(PAGE).as_dict() == expected
    assert predictor.predict(PAGE) == predictor.predict(NEUTRAL_ARTICLE)
    mixed = handler({"inputs": [SENSATIONAL_ARTICLE, PAGE, "no", PAGE | SENSATIONAL_ARTICLE]})
    plain = handler({"inputs": [SENSATIONAL_ARTICLE, NEUTRAL_ARTICLE, "no", SENSATIONAL_ARTICLE]})
    assert mixed == [pytest.approx(result, abs=1e-6) for result in plain]


@pytest.mark.parametrize("details", [False, True])
def test_invalid_pages_return_error_codes(handler, details):
    pages = ["", "http://127.0.0.1:1/", "<html><body><h1>404</h1>", None, " " * (MAX_PAGE_CHARACTERS + 1)]
    responses = handler({"inputs": [{"html": html} for html in pages], "parameters": {"details": details}})
    assert [response["code"] for response in responses] == ["too_short"] * 3 + ["invalid_input", "too_long"]


@pytest.mark.parametrize("article", [SENSATIONAL_ARTICLE, PAGE])
def test_evidence_false_returns_every_other_detail(handler, article):
    expected = handler({"inputs": article, **DETAILS})
    del expected["evidence"]
    assert handler({"inputs": article, "parameters": {"details": True, "evidence": False}}) == expected


def test_id_is_echoed_in_results_and_errors(handler):
    inputs = [NEUTRAL_ARTICLE | {"id": 0}, {"id": "b", "text": "no"}, PAGE | {"id": "c"}, {"id": 4}, NEUTRAL_ARTICLE]
    for parameters in (None, {"details": True}):
        responses = handler({"inputs": inputs, "parameters": parameters})
        assert [response.get("id") for response in responses] == [0, "b", "c", 4, None]
        assert ["fake" in response for response in responses] == [True, False, True, False, True]
    assert handler({"inputs": inputs[0], "parameters": {}})[0][0]["id"] == 0


def test_top_level_parameters_are_applied(handler):
    nested = handler({"inputs": NEUTRAL_ARTICLE, "parameters": {"details": True, "threshold": 0.001}})
    assert nested["verdict"] == "fake"
    assert handler({"inputs": NEUTRAL_ARTICLE, "threshold": 0.001, **DETAILS}) == nested
    with pytest.raises(InputError, match="one value of threshold"):
        handler({"inputs": NEUTRAL_ARTICLE, "threshold": 0.2, "parameters": {"threshold": 0.3}})


def test_article_options_are_applied_or_refused(handler):
    languages = ["pt-BR", "English", None, "und", "tlh", 7]
    inputs = [*(NEUTRAL_ARTICLE | {"language": tag} for tag in languages), NEUTRAL_ARTICLE | {"threshold": 0.9}]
    outcomes = [response.get("language") or response["code"] for response in handler({"inputs": inputs, **DETAILS})]
    assert outcomes == ["pt", "en", "en", "en", "unsupported_language", "invalid_input", "invalid_input"]


def test_index_adds_fact_checks_without_changing_scores(handler, factcheck_index, monkeypatch):
    monkeypatch.setenv("FAKENEWS_FACTCHECKS", str(factcheck_index.path))
    indexed_handler = fakenews.EndpointHandler()
    inputs = [f"{format_article(NEUTRAL_ARTICLE)}\n\n{CHECKED_CLAIM}.", NEUTRAL_ARTICLE, FRENCH_CLAIM, 7]
    matched, unmatched, refused, invalid = responses = indexed_handler({"inputs": inputs, **DETAILS})
    (match,) = matched["fact_checks"]
    assert (match["claim"], match["rating"]) == (CHECKED_CLAIM, "False")
    assert "lemon water" in inputs[0][match["start"] : match["end"]]
    assert (unmatched["fact_checks"], unmatched["fact_check_index"]["count"]) == ([], 2)
    assert (refused["code"], refused["fact_checks"][0]["claim"]) == ("unsupported_language", CHECKED_CLAIM)
    assert "fact_checks" not in invalid
    without_matches = [{key: value for key, value in item.items() if "fact_check" not in key} for item in responses]
    assert without_matches == handler({"inputs": inputs, **DETAILS})
    assert indexed_handler({"inputs": inputs}) == handler({"inputs": inputs})


def test_handler_finds_index_in_its_directory(factcheck_index, model_copy):
    factcheck_index.copy_to(model_copy / "factchecks.sqlite")
    response = fakenews.EndpointHandler(str(model_copy))({"inputs": CHECKED_CLAIM, **DETAILS})
    assert response["fact_checks"][0]["claim"] == CHECKED_CLAIM


def test_service_info_names_models_and_limits(predictor):
    info = get_service_info(predictor)
    english = next(model for model in info["models"] if model["language"] == "en")
    assert (english["model"], english["threshold"]) == (predictor.explain(NEUTRAL_ARTICLE).model, 0.5)
    assert (info["version"], info["fact_check_index"]) == (fakenews.__version__, None)
    assert info["limits"]["articles_per_request"] == MAX_ARTICLES


def test_handler_loads_without_its_directory_on_sys_path(handler, tmp_path):
    script = """
import runpy, sys
handler = runpy.run_path(sys.argv[1] + "/handler.py")["EndpointHandler"](sys.argv[1])
print(handler({"inputs": sys.argv[2]})["fake"], sys.modules["fakenews"].__file__)
"""
    command = [sys.executable, "-c", script, ROOT, format_article(NEUTRAL_ARTICLE)]
    output = subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": ""}, text=True)
    assert output == f"{handler({'inputs': NEUTRAL_ARTICLE})['fake']} {ROOT / 'fakenews/__init__.py'}\n"
