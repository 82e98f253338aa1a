import json
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import jsonschema
import pytest
from huggingface_hub import InferenceClient
from prometheus_client.parser import text_string_to_metric_families

import fakenews
from fakenews.server.responses import INTERNAL_ERROR_MESSAGE
from tests.helpers.articles import NEUTRAL_ARTICLE, PORTUGUESE_ARTICLE, SENSATIONAL_ARTICLE, format_article
from tests.helpers.browser import STORY
from tests.helpers.server import TOKEN, run_server

JSON_HEADERS = {"Content-Type": "application/json"}
HEADLINE = "Council approves bridge repairs after public hearing"
# Makes scoring raise a plain ValueError that quotes the article.
FAILING_PRELUDE = """
from fakenews import Predictor
score_articles = Predictor._score_articles
def assess_or_fail(self, articles, *arguments):
    if "zebra" in repr(articles := list(articles)):
        raise ValueError(repr(articles))
    return score_articles(self, iter(articles), *arguments)
Predictor._score_articles = assess_or_fail
"""


def call_gradio_route(url, article):
    route = f"{url}/gradio_api/call/predict"
    response = httpx.post(route, content=json.dumps({"data": [article]}), headers=JSON_HEADERS, timeout=60)
    last_line = httpx.get(f"{route}/{response.json()['event_id']}", timeout=60).text.strip().splitlines()[-1]
    return json.loads(last_line.removeprefix("data: "))[0]


@pytest.mark.parametrize("route", ["/", "/predict"])
@pytest.mark.parametrize(
    "body",
    [
        {"inputs": NEUTRAL_ARTICLE},
        {"inputs": []},
        {"inputs": [SENSATIONAL_ARTICLE, "no", PORTUGUESE_ARTICLE], "parameters": {"details": True}},
        {"inputs": [NEUTRAL_ARTICLE | {"id": 7}, {"id": "b"}], "parameters": {"details": True, "evidence": False}},
        {"inputs": [NEUTRAL_ARTICLE] * 99},
        {"inputs": [HEADLINE, "Great news for everyone in town \ud83d"]},
        {"inputs": {"text": f"\udc00 {SENSATIONAL_ARTICLE['text']}", "id": "\ud83d"}, "parameters": {"details": True}},
        {"inputs": [{"title": float("nan"), "text": HEADLINE}, {"title": float("inf"), "text": HEADLINE}]},
    ],
    ids=["object", "empty", "details", "ids", "long", "surrogate", "surrogate-details", "nan"],
)
def test_response_equals_the_handlers(server, handler, route, body):
    response = httpx.post(server + route, content=json.dumps(body), headers=JSON_HEADERS, timeout=60)
    assert (response.status_code, response.json()) == (200, handler(body))


def test_inference_client(server, predictor):
    labels = InferenceClient(server, token="unused").text_classification(format_article(SENSATIONAL_ARTICLE))
    assert [(entry.label, entry.score) for entry in labels] == list(predictor.predict(SENSATIONAL_ARTICLE).items())


def test_query_string_supplies_parameters(server, handler):
    response = httpx.post(f"{server}/?top_k=1&base_rate=0.1", json={"inputs": NEUTRAL_ARTICLE})
    assert response.json() == handler({"inputs": NEUTRAL_ARTICLE, "parameters": {"top_k": 1, "base_rate": 0.1}})


def test_health_with_and_without_the_page(server, tmp_path):
    with run_server(tmp_path / "log", "--no-page") as process:
        for url in (server, process.address):
            assert httpx.get(f"{url}/health").text == httpx.get(url).text == "Ok"
            assert httpx.head(f"{url}/health").status_code == httpx.head(url).status_code == 200
        assert httpx.get(process.address, headers={"Accept": "text/html"}).text == "Ok"
        assert httpx.get(f"{process.address}/queue").json() == {"error": "Not Found"}


def test_info(server, predictor):
    info = httpx.get(f"{server}/info").json()
    assert (info["version"], info["fact_check_index"]) == (fakenews.__version__, None)
    assert {model["language"]: (model["model"], model["threshold"]) for model in info["models"]} == {
        language: (model.label, model.config.threshold) for language, model in predictor.models.items()
    }
    assert info["limits"] == {
        "articles_per_request": 10_000,
        "article_characters": 1_000_000,
        "page_characters": 5_000_000,
        "request_bytes": 100_000_000,
    }


@pytest.mark.parametrize(
    ("path", "body", "headers", "expected_status"),
    [
        ("/", {"inputs": HEADLINE}, {}, 200),
        ("/", {}, {}, 400),
        ("/", {}, {"Authorization": "Bearer wrong"}, 401),
        ("/", {}, {"Origin": "https://news.example"}, 403),
        ("/gradio_api/call/predict", {"data": ["a" * 8_000_000]}, {}, 413),
    ],
    ids=["200", "400", "401", "403", "413"],
)
def test_request_id_is_echoed(authenticated_server_url, path, body, headers, expected_status):
    headers = {"X-Request-ID": "job 7/a=b", "Authorization": f"Bearer {TOKEN}"} | headers
    response = httpx.post(authenticated_server_url + path, json=body, headers=headers, timeout=60)
    assert (response.status_code, response.headers.get_list("x-request-id")) == (expected_status, ["job 7/a=b"])


@pytest.mark.parametrize("request_id", [b"", b"a" * 201, b"caf\xe9", b"a\tb"])
def test_unsafe_request_id_is_not_echoed(server, request_id):
    response = httpx.get(f"{server}/health", headers={"X-Request-ID": request_id})
    assert (response.text, response.headers.get("x-request-id")) == ("Ok", None)


def test_internal_error_is_a_logged_500_without_article_text(tmp_path):
    with run_server(tmp_path / "log", prelude=FAILING_PRELUDE) as process:
        for inputs in ("zebra", ["zebra"] * 100):
            response = httpx.post(process.address, json={"inputs": inputs}, headers={"X-Request-ID": "r-1"}, timeout=60)
            assert (response.status_code, response.json()) == (500, {"error": INTERNAL_ERROR_MESSAGE})
            assert response.headers["x-request-id"] == "r-1"
        assert call_gradio_route(process.address, "zebra") == {"error": INTERNAL_ERROR_MESSAGE}
        assert httpx.post(process.address, json={"inputs": HEADLINE}).status_code == 200
        assert 'fakenews_requests_total{route="/",status="500"} 2.0' in httpx.get(f"{process.address}/metrics").text
    log = (tmp_path / "log").read_text()
    assert (log.count("Internal error in request r-1: ValueError"), log.count("in assess_or_fail")) == (2, 3)
    assert "zebra" not in log


def test_openapi_examples_are_true_and_match_their_schemas(server):
    assert "swagger" in (docs := httpx.get(f"{server}/docs").text) and "https://" not in docs
    document = httpx.get(f"{server}/openapi.json", timeout=60).json()
    assert set(document["paths"]) == {"/", "/predict", "/health", "/info", "/metrics"}
    operation, schemas = document["paths"]["/predict"]["post"], document["components"]["schemas"]
    request, success, failure, info = (
        part["content"]["application/json"]
        for part in (
            operation["requestBody"],
            operation["responses"]["200"],
            operation["responses"]["4XX"],
            document["paths"]["/info"]["get"]["responses"]["200"],
        )
    )

    def is_valid(value, content):
        schema = content["schema"] | {"components": document["components"]}
        return jsonschema.Draft202012Validator(schema).is_valid(value)

    assert len(request["examples"]) == 6
    for name, example in request["examples"].items():
        response = httpx.post(server, json=example["value"], timeout=60).json()
        assert response == success["examples"][name]["value"]
        assert "error" not in response and is_valid(example["value"], request) and is_valid(response, success)
    body = {"inputs": {"html": STORY, "id": 1}, "parameters": {"details": True}}
    details = httpx.post(server, json=body, timeout=60).json()
    assert set(schemas["Details"]["properties"]) == {*details, "fact_checks", "fact_check_index"}
    assert is_valid(httpx.get(f"{server}/info").json(), info)
    assert httpx.post(server, json={}).json() == failure["example"]
    for parameters in ({"threshold": 1}, {"top_k": 0}, {"function_to_apply": "tanh"}, {"evidence": "no"}):
        body = {"inputs": NEUTRAL_ARTICLE, "parameters": parameters}
        assert not is_valid(body, request) and is_valid(httpx.post(server, json=body).json(), failure)


def test_metrics_count_requests_and_articles_without_client_data(authenticated_server_url, predictor):
    def read_samples():
        text = client.get("/metrics").text
        assert "zebra" not in text
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        return Counter({(sample.name, *sorted(sample.labels.values())): sample.value for sample in samples})

    articles, headers = [f"{format_article(SENSATIONAL_ARTICLE)} zebra", "zebra"], {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=authenticated_server_url, headers=headers, timeout=60) as client:
        before = read_samples()
        for count in (1, 40):  # a short job and a long one
            client.post("/predict", json={"inputs": articles * count})
        client.post("/predict", json={"inputs": NEUTRAL_ARTICLE, "parameters": {"language": "zebra"}})
        client.get("/zebra?zebra")
        httpx.post(f"{authenticated_server_url}/predict", json={})
        after = read_samples()
    added = after - before
    assert [added["fakenews_requests_total", "/predict", status] for status in ("200", "400", "401")] == [2, 1, 1]
    assert added["fakenews_request_duration_seconds_count", "/predict"] == 4
    assert added["fakenews_articles_total", "en", "fake"] == added["fakenews_article_errors_total", "too_short"] == 41
    assert added["fakenews_score_sum",] == pytest.approx(41 * predictor.predict(articles[0])["fake"], abs=1e-3)
    assert after["fakenews_model_info", "en", predictor.default.label] == 1


@pytest.mark.parametrize(
    ("content", "headers", "expected_prefix"),
    [
        (b'{"inputs": "a"}', {}, "Expected the header Content-Type: application/json."),
        (b'{"inputs": ', JSON_HEADERS, "The request body is not valid JSON"),
        (b"[" * 500_000, JSON_HEADERS, "The request body is not valid JSON"),
        (b'{"inputs": "caf\xe9"}', JSON_HEADERS, "The request body is not valid JSON"),
        (b'{"inputs": %b}' % (b"9" * 5000), JSON_HEADERS, "The request body is not valid JSON"),
        (b"{}", JSON_HEADERS, 'Expected a JSON object whose "inputs"'),
        (b'{"inputs": [%b[]]}' % (b"[]," * 2_000_000), JSON_HEADERS, "The request body has too many JSON values."),
    ],
    ids=["content-type", "truncated", "nested", "latin-1", "long-integer", "no-inputs", "many-values"],
)
def test_invalid_request_is_a_400(server, content, headers, expected_prefix):
    response = httpx.post(server, content=content, headers=headers, timeout=60)
    assert (response.status_code, response.json()["error"][: len(expected_prefix)]) == (400, expected_prefix)


@pytest.mark.parametrize("route", ["/", "/gradio_api/call/predict", "/gradio_api/upload"])
def test_oversized_content_length_is_rejected_before_the_body(server, route):
    with socket.create_connection(("127.0.0.1", httpx.URL(server).port), timeout=30) as connection:
        connection.sendall(f"POST {route} HTTP/1.1\r\nHost: x\r\nContent-Length: 9000000000\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_oversized_chunked_body_is_rejected(server):
    chunks = iter([b" " * 10**6] * 100 + [b" "])
    assert httpx.post(server, content=chunks, headers=JSON_HEADERS, timeout=60).status_code == 413


@pytest.mark.parametrize(("suffix", "expected_suffix"), [("", ""), (" \ud83d", " \ufffd")], ids=["plain", "surrogate"])
def test_gradio_route_returns_the_details(server, predictor, suffix, expected_suffix):
    text = format_article(SENSATIONAL_ARTICLE)
    assert call_gradio_route(server, text + suffix) == predictor.explain(text + expected_suffix).as_dict()


def test_concurrent_clients_get_their_own_responses_and_nothing_is_logged(server, server_log, handler):
    bodies = [
        {"inputs": [format_article(NEUTRAL_ARTICLE)[:end]] if end % 3 else format_article(SENSATIONAL_ARTICLE)[:end]}
        for end in range(60, 380)
    ]
    bodies[::5] = [body | {"parameters": {"base_rate": 0.9}} for body in bodies[::5]]
    with httpx.Client(timeout=60) as client, ThreadPoolExecutor(32) as pool:
        responses = list(pool.map(lambda body: client.post(server, json=body).json(), bodies))
    for response, expected in zip(responses, map(handler, bodies), strict=True):
        assert response == (
            [pytest.approx(expected[0], abs=1e-6)] if isinstance(expected, list) else pytest.approx(expected, abs=1e-6)
        )
    assert server_log.read_text() == f"Serving on {server}\n"
