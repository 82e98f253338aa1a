"""Fact-check matches in the API and in every tab of the page."""

import httpx
import pytest
from playwright.sync_api import expect

from fakenews.factchecks.index import FactCheckIndex
from fakenews.factchecks.messages import format_no_match
from fakenews.factchecks.types import FactCheck
from tests.helpers.articles import NEUTRAL_ARTICLE, format_article
from tests.helpers.browser import check_article, choose_file
from tests.helpers.server import run_server

LEMON_CHECK = FactCheck(
    claim="Hot lemon water kills cancer cells",
    title="No, lemon water does not cure cancer",
    rating="Pants on fire",
    publisher="Example Checks",
    url="https://checks.example/lemon",
    date="2026-05-04",
)
BANK_CHECK = FactCheck(
    claim="The government will freeze all bank accounts at midnight",
    rating="<img src=x> Falso",
    publisher="<i>Other</i>",
    url="javascript:alert(1)",
)
LEMON_TEXT = "Doctors confirm that hot lemon water kills cancer cells"
FRENCH_TEXT = (
    "Le gouvernement va geler tous les comptes bancaires à minuit. The government will freeze all bank accounts"
)


def import_fact_checks(path, *records):
    FactCheckIndex(path).import_records("test", records, state={}, drop_missing=False)


@pytest.fixture(scope="module")
def index_path(tmp_path_factory):
    import_fact_checks(path := tmp_path_factory.mktemp("index") / "factchecks.sqlite", LEMON_CHECK, BANK_CHECK)
    return path


@pytest.fixture(scope="module")
def indexed_server_url(index_path):
    with run_server(index_path.with_name("log"), "--factchecks", index_path) as process:
        yield process.address


def assert_lemon_check_is_first(page):
    panel = page.get_by_role("tabpanel")
    expect(panel.locator(".fact-check").first.locator("p")).to_contain_text(
        [
            f"Checked claim: {LEMON_CHECK.claim}",
            'Rated "Pants on fire" by Example Checks, 2026-05-04',
            LEMON_CHECK.title,
            f"Matched passage: {LEMON_TEXT}",
        ]
    )
    expect(panel.locator(".fact-check a")).to_have_attribute("href", LEMON_CHECK.url)
    assert panel.locator(".fact-check").first.bounding_box()["y"] < panel.locator(".verdict").bounding_box()["y"]


def test_text_tab_shows_matches_or_the_no_match_line(page, indexed_server_url, index_path):
    page.goto(indexed_server_url)
    check_article(page, f"\n {LEMON_TEXT}")
    assert_lemon_check_is_first(page)
    expect(check_article(page, FRENCH_TEXT)).to_contain_text("not in a language that this model reads")
    expect(page.locator(".fact-check .rating")).to_have_text('Rated "<img src=x> Falso" by <i>Other</i>')
    assert page.locator(".fact-check :is(a, img, i)").count() == 0
    check_article(page, format_article(NEUTRAL_ARTICLE))
    expect(page.locator(".fact-check-status")).to_have_text(format_no_match(FactCheckIndex(index_path).get_summary()))
    assert page.locator(".fact-check").count() == 0


@pytest.mark.parametrize("name", ["tip.txt", "screenshot.png"])
def test_document_tab_shows_matches(page, indexed_server_url, tmp_path, name):
    if (path := tmp_path / name).suffix == ".txt":
        path.write_text(LEMON_TEXT)
    else:
        pytest.importorskip("rapidocr")
        page.set_content(f'<p style="font: 32px sans-serif; padding: 40px">{LEMON_TEXT}</p>')
        page.locator("p").screenshot(path=path)
    page.goto(indexed_server_url)
    page.get_by_role("tab", name="Document").click()
    choose_file(page, path)
    page.get_by_role("button", name="Check the document").click()
    assert_lemon_check_is_first(page)


def test_table_tab_lists_each_fact_check_once_with_its_rows(page, indexed_server_url, tmp_path):
    rows = ["text", LEMON_TEXT, NEUTRAL_ARTICLE["title"], FRENCH_TEXT, LEMON_TEXT, LEMON_CHECK.claim]
    (path := tmp_path / "tips.tsv").write_text("\n".join(rows), "utf-8")
    page.goto(indexed_server_url)
    page.get_by_role("tab", name="Table").click()
    choose_file(page, path)
    page.get_by_role("button", name="Score the table").click()
    assert_lemon_check_is_first(page)
    expect(page.locator(".fact-check .note")).to_contain_text(["Rows 2, 5, 6", "Row 4"])


def test_index_that_is_created_and_updated_while_serving_is_used(tmp_path, monkeypatch):
    def get_claims(text):
        response = client.post("/", json={"inputs": text, "parameters": {"details": True, "evidence": False}}).json()
        return [match["claim"] for match in response["fact_checks"]] if "fact_checks" in response else None

    path = tmp_path / "fakenews/factchecks.sqlite"
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with (
        run_server(tmp_path / "log", "--no-page") as process,
        httpx.Client(base_url=process.address, timeout=120) as client,
    ):
        assert get_claims(LEMON_TEXT) is None
        plain_response = client.post("/", json={"inputs": LEMON_TEXT}).json()
        import_fact_checks(path, LEMON_CHECK)
        assert (get_claims(LEMON_TEXT), get_claims(FRENCH_TEXT)) == ([LEMON_CHECK.claim], [])
        import_fact_checks(path, BANK_CHECK)
        assert get_claims(FRENCH_TEXT) == [BANK_CHECK.claim]
        assert client.get("/info").json()["fact_check_index"]["count"] == 2
        assert client.post("/", json={"inputs": LEMON_TEXT}).json() == plain_response


def test_missing_index_file_stops_the_command(run_cli):
    result = run_cli("serve", "--port", "0", "--factchecks", "absent.sqlite")
    assert result.returncode == 1 and "The fact-check index absent.sqlite does not exist." in result.stderr
