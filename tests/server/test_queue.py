import sqlite3
from contextlib import closing

import pytest
import requests
from playwright.sync_api import expect

from fakenews.factchecks.index import FactCheckIndex
from tests.helpers.articles import NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE
from tests.helpers.queues import add_rows, list_stories
from tests.helpers.server import TOKEN, run_server
from tests.helpers.stories import FROZEN_ACCOUNTS, create_tips_index, generate_articles

MARKUP = "\"'><b id=mark>" + "w" * 150
HEADERS = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def template_path(tmp_path_factory, predictor):
    """A queue whose first stories are 1 (a matched tip, with a variant), 2 (a hoax) and then 31 others."""
    directory = tmp_path_factory.mktemp("queue")
    hoax = SENSATIONAL_ARTICLE | {"title": f"Secret cabal {MARKUP}", "outlet": MARKUP, "url": "javascript://a.example/"}
    rows = [FROZEN_ACCOUNTS, f"{FROZEN_ACCOUNTS} next year", hoax, NEUTRAL_ARTICLE | {"outlet": "Courier"}]
    index = FactCheckIndex(create_tips_index(directory / "index.sqlite"))
    add_rows(directory / "template.sqlite", predictor, rows, index)
    add_rows(directory / "template.sqlite", predictor, generate_articles(30))
    return directory / "template.sqlite"


@pytest.fixture(scope="module")
def url(template_path):
    arguments = "--no-page", "--token", TOKEN, "--queue", str(template_path.with_name("queue.sqlite"))
    with run_server(template_path.with_name("log"), *arguments) as server:
        yield f"http://127.0.0.1:{server.port}/queue"


@pytest.fixture(autouse=True)
def path(url, template_path):
    """The served queue, reset to the template."""
    queue_path = template_path.with_name("queue.sqlite")
    with closing(sqlite3.connect(template_path)) as source, closing(sqlite3.connect(queue_path)) as destination:
        source.backup(destination)
    return queue_path


@pytest.fixture
def page(browser, url):
    with browser.new_context(http_credentials={"username": "any", "password": TOKEN}) as context:
        page = context.new_page()
        page.goto(url)
        yield page


def post(url, route, **body):
    return requests.post(f"{url}/stories/{route}", json=body, headers=HEADERS, timeout=60)


def get(url, route, **parameters):
    return requests.get(f"{url}{route}", parameters, headers=HEADERS, timeout=60)


def test_routes_need_the_token_and_refuse_other_origins(url, path):
    assert [requests.get(url + route, timeout=60).status_code for route in ("", "/1", "/stories")] == [401] * 3
    headers = HEADERS | {"Origin": "https://other.example"}
    assert (
        requests.post(f"{url}/stories/1/decide", json={"decision": "true"}, headers=headers, timeout=60).status_code
        == 403
    )
    assert get(url, "").headers["X-Frame-Options"] == "DENY"
    assert list_stories(path, status="decided") == []


def test_bad_requests_get_an_error(url):
    responses = [
        post(url, "1/decide", decision="maybe"),
        post(url, "1/decide", decision="true", reviewer="x" * 101),
        post(url, "1/undo"),
        post(url, "1/split", item_ids=[10**30]),
        get(url, "/stories", cursor="nan_1"),
        get(url, "/stories", since="yesterday"),
        get(url, "/stories/1", offset=-1),
        get(url, "/stories/1", offset=10**30),
        post(url, "99/decide", decision="true"),
        get(url, f"/{10**30}"),
    ]
    assert [(response.status_code, "error" in response.json()) for response in responses] == [(400, True)] * 8 + [
        (404, True)
    ] * 2


def test_next_page_skips_nothing_after_decisions(url, path):
    expected_ids = [story.id for story in list_stories(path)]
    first_page = get(url, "/stories").json()
    assert post(url, "1/decide", decision="false", revision=0).json()["revision"] == 1
    second_page = get(url, "/stories", cursor=first_page["cursor"]).json()
    assert [story["id"] for story in first_page["stories"] + second_page["stories"]] == expected_ids
    assert (len(first_page["stories"]), second_page["cursor"]) == (25, None)
    story = get(url, "/stories/1").json()
    assert ([item["id"] for item in story["items"]], story["history"][0]["decision"]) == ([1, 2], "false")


def test_keyboard_decides_with_a_note_and_undoes(page, path):
    page.get_by_label("Your name").fill("Ana")
    page.reload()
    page.keyboard.type("jnNo such rule, 2 banks say\n12")
    expect(page.locator("#story-1")).to_contain_text("Decided false (Ana")
    expect(page.locator("#story-2")).to_contain_text("Decided misleading (Ana")
    expect(page.get_by_role("link", name="Decided (2)")).to_be_visible()
    assert [story.decision.note for story in list_stories(path, status="decided")] == ["No such rule, 2 banks say", ""]
    page.keyboard.press("u")
    expect(page.locator("#story-2")).to_contain_text("Undid misleading (Ana")
    assert [story.id for story in list_stories(path, status="decided")] == [1]


def test_second_reviewer_is_told_and_can_decide_again(page, url, path):
    post(url, "1/decide", decision="false", reviewer="Ben")
    story = page.locator("#story-1")
    story.get_by_label("Note").fill("My note")
    story.get_by_role("button", name="Unproven").click()
    expect(story.get_by_role("alert")).to_contain_text("Someone changed this story first: Decided false (Ben")
    expect(story.get_by_role("button", name="False")).to_have_attribute("aria-pressed", "true")
    story.get_by_role("button", name="Unproven").click()
    expect(story.get_by_role("button", name="Unproven")).to_have_attribute("aria-pressed", "true")
    history = [(entry.action, entry.note) for entry in list_stories(path)[0].history]
    assert history == [("decide", ""), ("conflict", "My note"), ("decide", "My note")]


def test_split_filter_and_next_page(page):
    page.get_by_text("1 more copy").click()
    page.get_by_label("Select: Banks").check()
    page.get_by_role("button", name="Split").click()
    expect(page.locator("#story-34 h3")).to_contain_text("next year")
    page.get_by_role("link", name="Next page").click()
    expect(page.locator(".story")).to_have_count(9)
    page.get_by_label("Search").fill("cast-iron")
    page.get_by_label("Outlet").fill("courier")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator(".story h3")).to_have_text([NEUTRAL_ARTICLE["title"]])
    page.get_by_role("link", name="full text").click()
    expect(page.locator(".text")).to_contain_text("declined to comment")


def test_page_escapes_text_fits_a_phone_and_loads_nothing_else(page, url):
    post(url, "2/decide", decision="false", note=MARKUP, reviewer=MARKUP[:100])
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    urls = [f"{url}/2", f"{url}?status=decided&search=cabal%22%3E%3Cb%20id=mark%3E", url]
    for page_url in urls:
        page.goto(page_url)
        assert not page.locator("#mark, a[href^=javascript]").count()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    text = page.inner_text("#story-1")
    assert text.index('Rated "False" by Example Checks') < text.index("the facts were not judged")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(26, 26, 26)"
    assert requested_urls == urls
