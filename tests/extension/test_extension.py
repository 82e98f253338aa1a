import json
import ssl
import subprocess
import threading

import pytest
from playwright.sync_api import expect

from fakenews.endpoint import handle_request
from fakenews.factchecks.index import FactCheckIndex
from fakenews.factchecks.messages import MATCH_CAVEAT, MATCH_HEADING, NO_INDEX_HINT, format_no_match
from fakenews.factchecks.types import FactCheck
from fakenews.inference.types import PHRASES, format_verdict_line
from tests.helpers.articles import FOREIGN_TEXTS, NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE, format_article
from tests.helpers.browser import MARKUP, PAGES, STORY, install_extension, open_site
from tests.helpers.factcheck_index import require_encoders
from tests.helpers.processes import ROOT
from tests.helpers.server import TOKEN

FACT_CHECK = FactCheck(
    claim="Drinking hot lemon water kills cancer cells",
    rating="Pants on Fire",
    publisher="Example Checks",
    url="https://checks.example/lemon",
    date="2026-05-04",
)


def format_verdict(response):
    return f"{format_verdict_line(response['verdict'], response['reason'])} Score {response['fake']:.2f}"


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    require_encoders()
    index = FactCheckIndex(tmp_path_factory.mktemp("index") / "factchecks.sqlite")
    index.import_records("invented", [FACT_CHECK])
    return index


@pytest.fixture
def site(handler):
    with open_site() as site:
        site.answer = lambda body: (200, handler(body))
        yield site


@pytest.fixture(scope="module")
def installed_extension(chromium, tmp_path_factory):
    with install_extension(*chromium, tmp_path_factory.mktemp("chromium")) as extension:
        yield extension


@pytest.fixture
def extension(installed_extension):
    yield installed_extension
    installed_extension.worker.evaluate("chrome.storage.local.clear()")
    for page in installed_extension.context.pages[1:]:
        page.close()


def test_pasted_text_is_checked_with_token(extension, authenticated_server_url, predictor):
    text = f"😀😀 {format_article(SENSATIONAL_ARTICLE)} {MARKUP}"
    assert extension.save(authenticated_server_url) == "Saved."
    expect(extension.check(text).locator("#message")).to_contain_text("needs a token, and none is set")
    extension.save(authenticated_server_url, "incorrect")
    expect(extension.check(text).locator("#message")).to_contain_text("refused the token")
    assert extension.save(authenticated_server_url, f" “{TOKEN}”\u200b") == "Saved."
    page, explanation = extension.check(text), predictor.explain(text)
    expect(page.locator("#verdict")).to_contain_text(format_verdict(explanation.as_dict()))
    expect(page.locator("#search-note")).to_have_text(NO_INDEX_HINT)
    assert page.locator("#article").text_content() == text
    assert set(page.locator("#article mark").all_text_contents()) == {passage.text for passage in explanation.evidence}
    assert page.locator("#article img, #article b").count() == 0
    page.fill("#text", NEUTRAL_ARTICLE["text"])
    expect(page.locator("#verdict")).to_be_hidden()


@pytest.mark.parametrize("path", sorted(PAGES.iterdir()), ids=lambda path: path.name)
def test_open_page_verdict_matches_cli(extension, server, site, run_cli, path):
    extension.save(server)
    site.page = path.read_text("utf-8")
    popup, result = extension.check_page(site.url), run_cli("check", path, "--json")
    if result.returncode:
        assert "No article was found" in result.stderr
        expect(popup.locator("#message")).to_contain_text("No article was found")
    else:
        response = json.loads(result.stdout)
        expect(popup.locator("#verdict")).to_contain_text(format_verdict(response))
        assert set(popup.locator("#article mark").all_text_contents()) == {
            passage["text"] for passage in response["evidence"]
        }


def test_snapshot_omits_form_values_scripts_and_urls(extension, site):
    private_markup = """<meta name=csrf content=SECRET><script>const key = "SECRET"</script><!-- SECRET -->
        <style>p::after { content: "SECRET" }</style><template>SECRET</template><img src="/SECRET.png">
        <a href="/?key=SECRET" onclick="SECRET()" data-user=SECRET style="background: url(SECRET)">Account</a>
        <form action=/SECRET><input type=hidden value=SECRET><input id=typed><textarea>SECRET</textarea>
        <select><option>SECRET</select><output>SECRET</output><button name=getAttributeNames value=SECRET></button>
        <div contenteditable><p>SECRET</p></div><iframe srcdoc=SECRET></iframe><svg><script>"SECRET"</script></svg>"""
    site.page = STORY.replace("<body>", f"<body>{private_markup}")  # all of it in a form, as on some sites
    assert site.page != STORY
    extension.save(site.url)
    popup = extension.check_page(site.url, lambda tab: tab.fill("#typed", "SECRET"))
    expect(popup.locator("#article")).to_contain_text("The city council voted")
    ((_, body),) = site.posts
    assert "SECRET" not in json.dumps(body)
    assert site.gets.count("/SECRET.png") == 1


def test_context_menu_checks_selection(extension, server, predictor):
    extension.save(server)
    with extension.context.expect_page() as page_event:  # no driver can click the browser's own menu
        extension.worker.evaluate(
            "text => chrome.contextMenus.onClicked.dispatch({selectionText: text})", SENSATIONAL_ARTICLE["text"]
        )
    expect(page_event.value.locator("#phrase")).to_have_text(predictor.explain(SENSATIONAL_ARTICLE["text"]).phrase)


def test_https_endpoint_reports_503_and_then_succeeds(extension, site, handler, tmp_path):
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key.pem -out certificate.pem"
    subprocess.run(request.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "certificate.pem", tmp_path / "key.pem")
    site.page = STORY
    with open_site(tls) as endpoint:
        assert extension.save(endpoint.url, TOKEN) == "Saved."
        extension.open("popup.html").fill("#text", "Nothing is sent unasked")
        endpoint.answer = lambda body: (503, {"error": "503 Service Unavailable"})
        expect(extension.check_page(site.url).locator("#message")).to_contain_text("waking up")
        endpoint.answer = site.answer
        popup = extension.check_page(site.url)
        expect(popup.locator("#score")).to_have_text(f"{handler({'inputs': {'html': STORY}})['fake']:.2f}")
    sent_headers = [
        (headers["Authorization"], headers["Accept"], headers["Content-Type"]) for headers, _ in endpoint.posts
    ]
    assert sent_headers == [(f"Bearer {TOKEN}", "application/json", "application/json")] * 2
    expect(extension.check(NEUTRAL_ARTICLE["text"]).locator("#message")).to_contain_text("No server answers")


def test_each_request_failure_has_specific_message(extension, site):
    extension.save(site.url)
    message = extension.check(FOREIGN_TEXTS["German"]).locator("#message")
    expect(message).to_have_text("The writing was not judged: the model does not read this language.")
    for status, expected_message in {
        429: "too many requests",
        500: "had an error (500)",
        504: "timed out",
        200: "is not a",
    }.items():
        site.answer = lambda body, status=status: (status, "Internal")
        expect(extension.check(NEUTRAL_ARTICLE["text"]).locator("#message")).to_contain_text(expected_message)
    release_event = threading.Event()
    site.answer = lambda body: (release_event.wait(), (200, {}))[1]
    popup = extension.open("popup.html")
    popup.evaluate("() => { const timeout = AbortSignal.timeout; AbortSignal.timeout = () => timeout(50) }")
    popup.click("#check")
    expect(popup.locator("#message")).to_contain_text("timed out: it gave no answer")
    release_event.set()


@pytest.mark.parametrize("reason", [name for name in PHRASES if name not in ("fake", "real")])
def test_unsure_verdict_fits_narrow_viewport(extension, site, handler, reason):
    site.answer = lambda body: (200, handler(body) | {"verdict": "unsure", "reason": reason, "evidence": []})
    extension.save(site.url)
    popup = extension.check(NEUTRAL_ARTICLE["text"])
    popup.set_viewport_size({"width": 360, "height": 740})
    expect(popup.locator("#verdict h2")).to_have_text(format_verdict_line("unsure", reason))
    expect(popup.locator("#legend")).to_be_hidden()
    assert popup.evaluate("document.documentElement.scrollWidth") <= 360


def test_token_is_cleared_when_origin_changes(extension):
    extension.save("http://127.0.0.1:1/", TOKEN)
    page = extension.options()
    for url, token in [
        ("http://127.0.0.1:1/predict", TOKEN),
        ("http://127.0.0.1:12", ""),
        ("http://127.0.0.1:1", TOKEN),
    ]:
        page.fill("#address", url)
        expect(page.locator("#token")).to_have_value(token)
    assert "Use https://" in extension.save("http://server.invalid", TOKEN)


def test_token_with_invalid_characters_is_not_saved_or_sent(extension, site):
    assert extension.save(site.url, "it’s–secret").startswith("Not saved: the token has a character outside ASCII")
    assert extension.worker.evaluate("chrome.storage.local.get()") == {}
    extension.worker.evaluate("settings => chrome.storage.local.set(settings)", {"address": site.url, "token": "“a”"})
    expect(extension.check("Text").locator("#message")).to_contain_text("The saved token has invalid characters")


@pytest.mark.parametrize(
    "rule",
    [
        *("display: none", "visibility: hidden", "opacity: 0", "font-size: 0", "color: transparent"),
        *("position: absolute; left: -9999px", "height: 0; overflow: hidden", "text-indent: -9999px"),
        *("position: absolute; clip: rect(0, 0, 0, 0)", "content-visibility: hidden"),
    ],
)
def test_snapshot_omits_text_hidden_by_stylesheet(extension, site, rule):
    style = f"<style>.x1 {{ {rule} }} .x2 {{ opacity: 0; transition: opacity 1s }} .x3 {{ display: contents }}</style>"
    blocks = "<div class=x1><p>HIDDEN <b>HIDDEN</b></p></div><p class=x2>Fades in</p><p class=x3>Has no box</p>"
    site.page = STORY.replace("</h1>", f"</h1>{style}{blocks}")
    extension.save(site.url)
    expect(extension.check_page(site.url).locator("#article")).to_contain_text("Fades in Has no box The city council")
    assert "HIDDEN" not in json.dumps(site.posts[0][1])


@pytest.mark.parametrize("prefix", ["", f"😀 {NEUTRAL_ARTICLE['text']}\n\n"], ids=["claim", "article"])
def test_match_is_shown_above_verdict(extension, site, predictor, index, prefix):
    site.answer = lambda body: (200, handle_request(predictor, body, index))
    extension.save(site.url)
    text = f"{prefix}Hot lemon water kills cancer cells, doctors say."
    popup, (match,) = extension.check(text), index.search(text)
    expect(popup.locator("#fact-checks > h2, #fact-checks > p")).to_have_text([MATCH_HEADING, MATCH_CAVEAT])
    expect(popup.locator("#matches p")).to_have_text(
        [
            f"Claim: {FACT_CHECK.claim}",
            'Rated "Pants on Fire" by Example Checks, 2026-05-04',
            f"Matched passage: {text[match.start : match.end]}",
        ]
    )
    expect(popup.get_by_role("link")).to_have_attribute("href", FACT_CHECK.url)
    assert popup.locator("#matches").bounding_box()["y"] < popup.locator("#verdict").bounding_box()["y"]
    popup.fill("#text", NEUTRAL_ARTICLE["text"])
    expect(popup.locator("#fact-checks")).to_be_hidden()
    popup.click("#check")
    expect(popup.locator("#search-note")).to_have_text(format_no_match(index.get_summary()))


@pytest.mark.parametrize("url", ["javascript:alert(1)", "data:text/html,x", "//checks.example/a", None])
def test_match_for_refused_text_stays_text(extension, site, url):
    match = {"claim": None, "title": MARKUP, "rating": MARKUP, "publisher": MARKUP, "url": url, "start": 2, "end": 6}
    response = {"error": "Refused", "code": "unsupported_language", "fact_checks": [match]}
    site.answer = lambda body: (200, response | {"fact_check_index": {"count": 1, "updated_at": "2026-05-04"}})
    extension.save(site.url)
    popup = extension.check("😀 Kurz")
    expected = [f"Title: {MARKUP}", f'Rated "{MARKUP}" by {MARKUP}', "Matched passage: Kurz"]
    expect(popup.locator("#matches p")).to_have_text(expected)
    expect(popup.locator("#message")).to_have_text("The writing was not judged: the model does not read this language.")
    assert popup.locator("#matches a, #matches img, #matches b").count() == 0


def test_icons_match_manifest_sizes(extension):
    popup = extension.open("popup.html")
    for size, name in json.loads((ROOT / "extension/manifest.json").read_bytes())["icons"].items():
        width = "async name => (await createImageBitmap(await (await fetch(name)).blob())).width"
        assert popup.evaluate(width, name) == int(size)
