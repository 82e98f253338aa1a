"""The token, Host and Origin rules."""

import httpx
import pytest
from huggingface_hub import InferenceClient

from tests.helpers.articles import NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE, format_article
from tests.helpers.server import TOKEN, run_server


def get_status_codes(url, **headers):
    """Return the status codes of a scoring request, an upload and a GET."""
    return {
        httpx.post(url, json={"inputs": NEUTRAL_ARTICLE}, headers=headers, timeout=60).status_code,
        httpx.post(f"{url}/gradio_api/upload", files={"files": ("a.csv", "text\n")}, headers=headers).status_code,
        httpx.get(f"{url}/config", headers=headers, timeout=60).status_code,
    }


@pytest.mark.parametrize("host", ["news.example", "localhost.example:8000", "127.0.0.1.example", "notlocalhost"])
def test_unknown_host_is_rejected(server, host):
    assert get_status_codes(server, Host=host, Origin=f"http://{host}") == get_status_codes(server, Host=host) == {400}


@pytest.mark.parametrize("origin", ["https://news.example", "null", "", "http://127.0.0.1:1", "http://localhost"])
def test_other_origin_is_rejected(server, authenticated_server_url, origin):
    assert get_status_codes(server, Origin=origin) == {403}
    assert get_status_codes(authenticated_server_url, Origin=origin, Authorization=f"Bearer {TOKEN}") == {403}


@pytest.mark.parametrize("host", ["127.0.0.1:8000", "localhost:9", "LOCALHOST.", "[::1]:8000", "app.localhost"])
def test_local_hosts_and_extensions_are_allowed(server, host):
    assert get_status_codes(server, Host=host, Origin=f"http://{host}") == {200}
    assert get_status_codes(server, Host=host, Origin=f"chrome-extension://{'a' * 32}") == {200}


def test_reverse_proxy_is_allowed(server, authenticated_server_url, tmp_path):
    headers = {"Host": "news.example", "Origin": "https://news.example"}
    assert get_status_codes(authenticated_server_url, **headers, Authorization=f"Bearer {TOKEN}") == {200}
    assert get_status_codes(server, **{"Origin": "https://news.example", "Sec-Fetch-Site": "same-origin"}) == {200}
    with run_server(tmp_path / "log", "--no-page", "--allow-host", "News.example") as process:
        assert httpx.get(process.address, headers=headers).status_code == 200
        assert httpx.get(process.address, headers={"Host": "other.example"}).status_code == 400


@pytest.mark.parametrize("authorization", [None, "Bearer wrong", "Basic !", b"Bearer \xff"])
def test_every_route_except_health_requires_the_token(authenticated_server_url, authorization):
    headers = {"Authorization": authorization} if authorization else {}
    post_routes = ["/", "/predict", "/gradio_api/call/predict", "/gradio_api/queue/join", "/gradio_api/run/predict"]
    with httpx.Client(base_url=authenticated_server_url, headers=headers) as client:
        assert {client.post(route, json={}).status_code for route in post_routes} == {401}
        assert {client.get(route).status_code for route in ("/", "/info", "/metrics", "/openapi.json")} == {401}
        assert client.get("/health").text == "Ok"


def test_token_is_accepted_as_bearer_or_basic_password(authenticated_server_url):
    labels = InferenceClient(authenticated_server_url, token=TOKEN).text_classification(
        format_article(SENSATIONAL_ARTICLE)
    )
    assert labels[0].label == "fake"
    response = httpx.get(authenticated_server_url, auth=("", TOKEN), headers={"Accept": "text/html"}, timeout=60)
    assert (response.status_code, response.headers["content-type"]) == (200, "text/html; charset=utf-8")


@pytest.mark.parametrize("page_arguments", [[], ["--no-page"]])
def test_queue_routes_follow_the_same_rules(tmp_path, page_arguments):
    arguments = ["--queue", tmp_path / "queue.sqlite", "--token", TOKEN, *page_arguments]
    with run_server(tmp_path / "log", *arguments) as process, httpx.Client(base_url=process.address) as client:
        assert client.get("/queue").status_code == 401
        client.auth = ("", TOKEN)
        assert client.get("/queue", headers={"Origin": "https://news.example"}).status_code == 403
        assert client.get("/queue").headers["content-type"] == "text/html; charset=utf-8"
        assert ("Open the review queue" in client.get("/config", timeout=60).text) == (not page_arguments)
