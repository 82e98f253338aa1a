"""The page's text and document tabs, in Chromium."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from fakenews.factchecks.messages import NO_INDEX_HINT
from fakenews.inference.types import format_verdict_line
from tests.helpers import documents
from tests.helpers.articles import FOREIGN_TEXTS, NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE, format_article
from tests.helpers.browser import MARKUP, check_article, choose_file, open_site
from tests.helpers.server import TOKEN, run_server

# Makes the server's address filter treat one loopback port as a public site.
PUBLIC_PORT_PRELUDE = """
from requests_hardened import ip_filter
resolve = ip_filter.get_ip_address
ip_filter.get_ip_address = lambda host, port, allow_loopback: resolve(host, port, allow_loopback or port == {})
"""
FAKE_LINE = format_verdict_line("fake", None)


@pytest.fixture(scope="module")
def server_and_public_site(tmp_path_factory):
    log_path = tmp_path_factory.mktemp("fetching") / "log"
    with open_site() as site, run_server(log_path, prelude=PUBLIC_PORT_PRELUDE.format(site.server_port)) as process:
        site.page = documents.make_html()
        yield process.address, site


def check_document(page, path):
    choose_file(page, path)
    expect(page.locator(".verdict")).to_have_count(0)
    page.get_by_role("button", name="Check the document").click()
    return page.locator(".verdict")


def test_check_by_keyboard_at_phone_width_in_dark_mode(browser, server, predictor):
    page, requested_urls = browser.new_page(viewport={"width": 360, "height": 740}, color_scheme="dark"), []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.goto(server)
    text = f"{format_article(SENSATIONAL_ARTICLE)} 😀 {MARKUP}"
    page.get_by_role("textbox", name="Article").fill(text)
    page.keyboard.press("Tab")
    expect(page.locator(":focus")).to_have_css("outline", re.compile(r"rgb\(2\d\d, 2\d\d, 2\d\d\) solid 2px"))
    page.keyboard.press("Enter")
    explanation = predictor.explain(text)
    expect(page.locator(".verdict")).to_contain_text(f"{FAKE_LINE} Score {explanation.fake:.2f}")
    expect(page.locator(".fact-check-status")).to_have_text(NO_INDEX_HINT)
    assert page.locator(".article").text_content() == text
    assert set(page.locator(".article mark").all_text_contents()) == {passage.text for passage in explanation.evidence}
    assert page.locator(".article img, .article b, .hint").count() == 0
    assert page.evaluate("document.body.classList.contains('dark') && document.documentElement.scrollWidth <= 360")
    assert [url for url in requested_urls if not url.startswith((server, "data:", "blob:"))] == []


def test_sign_in_refusals_and_examples(browser, authenticated_server_url):
    page = browser.new_page(http_credentials={"username": "", "password": "wrong"})
    assert page.goto(authenticated_server_url).status == 401
    expect(page.get_by_role("alert")).to_contain_text("You are not signed in")
    page = browser.new_page(http_credentials={"username": "", "password": TOKEN})
    page.goto(authenticated_server_url)
    expect(check_article(page, "")).to_have_text("Paste an article or a link first.")
    expect(check_article(page, FOREIGN_TEXTS["German"])).to_have_text(
        "The text is not in a language that this model reads (English, Portuguese). "
        "Check a version in one of those languages."
    )
    expect(check_article(page, "Hello")).to_contain_text("Give the headline and the full text.")
    page.get_by_role("button", name="A council report").click()
    expect(page.locator(".verdict")).to_have_count(0)
    page.get_by_role("button", name="Check", exact=True).click()
    expect(page.locator(".verdict h2")).to_have_text(format_verdict_line("real", None))
    expect(page.locator(".verdict")).to_contain_text("check the story before you trust it")


def test_lone_surrogate_in_pasted_text_is_scored(page, server):
    page.goto(server)
    page.get_by_role("textbox", name="Article").evaluate(
        """(element, text) => {
            element.value = text + " \\ud83d";
            element.dispatchEvent(new Event("input", { bubbles: true }));
        }""",
        format_article(SENSATIONAL_ARTICLE),
    )
    page.get_by_role("button", name="Check", exact=True).click()
    expect(page.locator(".article")).to_have_text(f"{format_article(SENSATIONAL_ARTICLE)} \ufffd")


def test_link_is_fetched_unless_it_leads_to_a_private_address(page, server_and_public_site, predictor):
    server, public_site = server_and_public_site
    page.goto(server)
    expected_score = f"Score {predictor.predict(documents.STORY)['fake']:.2f}"
    expect(check_article(page, f" {public_site.url}/story\n")).to_contain_text(expected_score)
    assert page.locator(".article").text_content() == format_article(documents.STORY)
    with open_site() as private_site:
        public_site.redirects["/moved"] = private_site.url
        for url in (private_site.url, private_site.url.replace("127.0.0.1", "localhost"), f"{public_site.url}/moved"):
            expect(check_article(page, url)).to_contain_text(re.compile("private or local.*paste its text here"))
        assert private_site.gets == []
    expect(check_article(page, f"file://{__file__}")).to_contain_text(re.compile("http.*paste its text here"))


@pytest.mark.parametrize("template", ["Is this true? {}", "Look ({}), everyone in town is sharing it today"])
def test_link_among_words_gets_a_hint_and_is_not_fetched(page, server_and_public_site, template):
    server, public_site = server_and_public_site
    page.goto(server)
    check_article(page, template.format(f"{public_site.url}/unfetched"))
    expect(page.locator(".hint")).to_contain_text("paste that link by itself")
    assert "/unfetched" not in public_site.gets


def test_new_text_is_checked_while_a_link_loads(page, server_and_public_site):
    server, public_site = server_and_public_site
    public_site.response_event.clear()
    try:
        page.goto(server)
        check_article(page, f"{public_site.url}/slow")
        while "/slow" not in public_site.gets:
            page.wait_for_timeout(50)
        with page.expect_response("**/cancel"):
            page.get_by_role("textbox", name="Article").fill("Other text")
        page.wait_for_timeout(1000)
        assert page.locator(".result").all_inner_texts() == []
        expect(check_article(page, format_article(SENSATIONAL_ARTICLE))).to_contain_text(FAKE_LINE)
    finally:
        public_site.response_event.set()
    page.wait_for_timeout(1500)  # The link's late result must not replace the new one.
    assert page.locator(".article").text_content() == format_article(SENSATIONAL_ARTICLE)


def test_failed_request_leaves_a_message_and_a_working_page(page, server):
    page.goto(server)
    page.route("**/queue/join*", lambda route: route.fulfill(status=503, json={"detail": "Queue is full."}), times=1)
    expect(check_article(page, format_article(NEUTRAL_ARTICLE))).to_contain_text(
        re.compile("busy.*Try again or reload the page.")
    )
    expect(check_article(page, format_article(SENSATIONAL_ARTICLE))).to_contain_text(FAKE_LINE)


def test_thorough_model_serves_the_api_and_the_page(page, thorough, tmp_path, monkeypatch):
    monkeypatch.setenv("FAKENEWS_MODEL", "thorough")
    explanation = thorough.explain(NEUTRAL_ARTICLE)
    with run_server(tmp_path / "log") as process:
        body = {"inputs": NEUTRAL_ARTICLE, "parameters": {"details": True}}
        response = httpx.post(process.address, json=body, timeout=60).json()
        assert response == explanation.as_dict() and response["model"].startswith("thorough@")
        page.goto(process.address)
        expect(check_article(page, format_article(NEUTRAL_ARTICLE))).to_contain_text(f"Score {explanation.fake:.2f}")


def test_document_is_scored_or_refused_with_advice(page, server, predictor, tmp_path):
    page.goto(server)
    page.get_by_role("tab", name="Document").click()
    with (oversized_path := tmp_path / "large.pdf").open("wb") as file:
        file.truncate(100_000_001)
    page.get_by_role("tabpanel").locator("input[type=file]").set_input_files(oversized_path)
    expect(page.locator(".verdict")).to_contain_text(re.compile("large.pdf.*split it or use the command line."))
    for name, content, expected_text in [
        ("broken.docx", documents.make_docx()[:100], "You can also paste the article's text"),
        ("sound.mp3", bytes(range(256)), "You can also paste the article's text"),
        ("rows.csv", b"text\n", "rows.csv is a table. Upload it under “Table”."),
        ("story.docx", documents.make_docx(), f"Score {predictor.predict(documents.STORY)['fake']:.2f}"),
    ]:
        (tmp_path / name).write_bytes(content)
        expect(check_document(page, tmp_path / name)).to_contain_text(expected_text)
