"""The page's table tab."""

import csv
import json
import random
import re

import openpyxl
import pytest
from playwright.sync_api import expect

from fakenews.inference.types import format_verdict_line
from fakenews.server.context import ServerContext
from fakenews.server.rendering import format_error, render_table
from fakenews.server.table_scoring import MAX_CANDIDATES, MAX_FAILURES, MAX_STORIES, TableProgress, score_upload
from fakenews.server.table_selection import AUTOMATIC, NONE, TableSelection, inspect_upload
from tests.helpers.articles import FOREIGN_TEXTS, NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE
from tests.helpers.browser import MARKUP, choose_file
from tests.helpers.processes import ROOT


def write_csv(path, *rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    return path


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(list(row))
    workbook.save(path)
    return path


def read_csv(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def select_option(page, label, choice):
    (picker := page.get_by_role("combobox", name=label)).click()
    page.locator(f"#{picker.get_attribute('aria-controls')}").get_by_role("option", name=choice, exact=True).click()


def click_score(page):
    page.get_by_role("button", name="Score the table").click()


@pytest.fixture
def table_tab(page, server):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(server)
    page.get_by_role("tab", name="Table").click()
    return page


@pytest.fixture
def score_table(predictor):
    return lambda path, **values: score_upload(
        ServerContext(predictor), path, TableSelection(**values), TableProgress()
    )


def test_ranking_and_failures_use_the_downloads_row_numbers(table_tab, server_log, predictor, tmp_path):
    article = SENSATIONAL_ARTICLE | {"title": f"{SENSATIONAL_ARTICLE['title']} {MARKUP}"}
    rows = [NEUTRAL_ARTICLE.values(), ["", "no"], [], article.values(), ["", FOREIGN_TEXTS["German"]]]
    choose_file(table_tab, write_csv(tmp_path / "in.csv", ["January export"], [], ["Headline", "Body"], *rows))
    expect(table_tab.locator(".note").last).to_have_text(
        "in.csv: read the headline from 'Headline' and the body from 'Body'"
    )
    click_score(table_tab)
    expect(table_tab.locator(".counts")).to_contain_text(re.compile("read: 4.*fake news: 1.*scored: 2", re.DOTALL))
    expect(table_tab.locator(".ranking > li > b")).to_have_text([article["title"], NEUTRAL_ARTICLE["title"]])
    first_entry, fake = table_tab.locator(".ranking > li").first, predictor.predict(article)["fake"]
    expect(first_entry).to_contain_text(f"{fake:.2f} · {format_verdict_line('fake', None)} Row 4")
    assert first_entry.locator("mark.fake").count() > 0 == table_tab.locator(".ranking img").count()
    expected_failures = [re.compile("^Row 3.*too short"), re.compile(r"^Row 5.*Portuguese\)\.$")]
    expect(table_tab.locator(".failures li")).to_have_text(expected_failures)
    assert table_tab.evaluate("document.documentElement.scrollWidth") <= 360
    with table_tab.expect_download() as download:
        table_tab.locator("a[download='in-scored.csv']").click()
    assert float(dict(enumerate(read_csv(download.value.path()), 2))[4]["fake"]) == pytest.approx(fake, abs=2e-6)
    assert {path.stat().st_mode & 0o777 for path in server_log.parent.rglob("in-scored.csv")} == {0o600}
    choose_file(table_tab, write_csv(tmp_path / "next.csv", ["text"], [NEUTRAL_ARTICLE["title"]]))
    expect(table_tab.locator(".counts, .ranking, a[download='in-scored.csv']")).to_have_count(0)


def test_sheet_header_and_columns_are_selected(table_tab, predictor, tmp_path):
    path = write_workbook(
        tmp_path / "week.xlsx",
        Monday=[NEUTRAL_ARTICLE, NEUTRAL_ARTICLE.values()],
        Tuesday=[SENSATIONAL_ARTICLE, SENSATIONAL_ARTICLE.values()],
        Other=[["a", "a"], SENSATIONAL_ARTICLE.values()],
    )
    choose_file(table_tab, path)
    expect(table_tab.locator(".verdict")).to_contain_text("Use “Sheet” above.")
    select_option(table_tab, "Sheet", "Other")
    expect(table_tab.locator(".verdict")).to_contain_text("Use “Body column” or “Headline column” above.")
    select_option(table_tab, "Headline column", "a")
    select_option(table_tab, "Body column", "a_2")
    click_score(table_tab)
    expect(table_tab.locator(".badge")).to_contain_text(f"{predictor.predict(SENSATIONAL_ARTICLE)['fake']:.2f}")
    select_option(table_tab, "Header row", NONE)
    expect(table_tab.locator(".verdict")).to_contain_text("'column_1', 'column_2'")
    select_option(table_tab, "Body column", "column_2")
    click_score(table_tab)
    expect(table_tab.locator(".counts h2")).to_have_text("Rows read: 2")
    select_option(table_tab, "Sheet", "Monday")
    expect(table_tab.locator(".counts")).to_have_count(0)
    expect(table_tab.get_by_label("Body column")).to_have_value(AUTOMATIC)
    expect(table_tab.get_by_label("Header row")).to_have_value(AUTOMATIC)
    click_score(table_tab)
    expect(table_tab.locator(".ranking > li > b")).to_have_text(NEUTRAL_ARTICLE["title"])
    choose_file(table_tab, write_csv(tmp_path / "next.csv", SENSATIONAL_ARTICLE, SENSATIONAL_ARTICLE.values()))
    expect(table_tab.get_by_role("combobox", name="Sheet")).to_be_hidden()
    click_score(table_tab)
    expect(table_tab.locator(".ranking > li > b")).to_have_text(SENSATIONAL_ARTICLE["title"])


def test_page_survives_unreadable_files_and_lone_surrogates(table_tab, tmp_path):
    for name in ("picture.csv", "picture.xlsx", "picture.json", "picture.parquet", "picture.png"):
        (tmp_path / name).write_bytes((ROOT / "extension/icons/128.png").read_bytes())
        choose_file(table_tab, tmp_path / name)
        expect(table_tab.locator(".verdict")).to_contain_text(re.compile(f"{name}.*Save the table as", re.DOTALL))
    click_score(table_tab)
    expect(table_tab.locator(".verdict")).to_contain_text("picture.png is not a table.")
    (tmp_path / "cut.json").write_text(
        json.dumps([{"title": "Wake up \ud83d", "k\udc00": SENSATIONAL_ARTICLE["text"]}])
    )
    choose_file(table_tab, tmp_path / "cut.json")
    select_option(table_tab, "Body column", "k\ufffd")
    click_score(table_tab)
    expect(table_tab.locator(".ranking > li > b")).to_have_text("Wake up \ufffd")


@pytest.mark.parametrize(
    ("title_column", "text_column", "expected_article"),
    [
        (AUTOMATIC, AUTOMATIC, NEUTRAL_ARTICLE),
        (AUTOMATIC, "error", {"title": NEUTRAL_ARTICLE["title"], "text": SENSATIONAL_ARTICLE["text"]}),
        (NONE, AUTOMATIC, {"text": NEUTRAL_ARTICLE["text"]}),
        (AUTOMATIC, NONE, {"title": NEUTRAL_ARTICLE["title"]}),
        ("error", NONE, {"text": SENSATIONAL_ARTICLE["text"]}),
    ],
)
def test_only_selected_columns_are_scored(
    score_table, predictor, tmp_path, title_column, text_column, expected_article
):
    rows = [["Title", "text", "error"], [*NEUTRAL_ARTICLE.values(), SENSATIONAL_ARTICLE["text"]]]
    result = score_table(write_csv(tmp_path / "in.csv", *rows), title_column=title_column, text_column=text_column)
    (row,), ((_, explanation, _),) = read_csv(result.output_path), result.stories
    assert row["Title"] == NEUTRAL_ARTICLE["title"]
    expected_score = predictor.predict(expected_article)["fake"]
    assert [float(row["fake"]), explanation.fake] == pytest.approx([expected_score] * 2, abs=2e-6)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("title_rows", [[], [["Moderation export, January"], []]])
def test_pickers_offer_the_header_despite_titles_and_side_notes(score_table, tmp_path, suffix, title_rows):
    rows = [[str(index), f"Item {index}", f"{index} {NEUTRAL_ARTICLE['text']}", "new", "x"] for index in range(24)]
    rows[10] += ["", "check these with the desk"] * (suffix == "xlsx")
    rows = [*title_rows, ["Ref #", "", "what they wrote", "status", "status"], *rows]
    path = write_csv(tmp_path / "in.csv", *rows) if suffix == "csv" else write_workbook(tmp_path / "in.xlsx", A=rows)
    expected_columns = ["Ref #", "column_2", "what they wrote", "status", "status_2"]
    assert inspect_upload(path, TableSelection()).columns[:5] == expected_columns
    result = score_table(path, title_column="column_2", text_column="what they wrote")
    assert [rows.total for *_, rows in result.stories] == [24]


def test_copies_take_one_entry_in_the_ranking(score_table, tmp_path):
    hoax = SENSATIONAL_ARTICLE["text"]
    texts = [*[hoax] * (MAX_CANDIDATES + 1), *(f"{hoax} Sent by user {index}." for index in range(30))]
    result = score_table(write_csv(tmp_path / "in.csv", ["text"], *zip([*texts, NEUTRAL_ARTICLE["text"]])))
    assert [rows for *_, rows in result.stories] == [(list(range(2, 12)), len(texts)), ([len(texts) + 2], 1)]


def test_teaser_in_a_json_feed_is_ranked_as_partly_read(score_table, tmp_path):
    item = {"id": "1", "url": "https://news.example/a", "summary": f"{NEUTRAL_ARTICLE['text']} […]"}
    (path := tmp_path / "feed.json").write_text(
        json.dumps({"version": "https://jsonfeed.org/version/1.1", "items": [item]})
    )
    ((_, explanation, _),) = score_table(path).stories
    assert (explanation.verdict, explanation.reason) == ("unsure", "partly_read")


def test_long_table_lists_its_highest_rows_and_first_failures(predictor, tmp_path):
    rng, words = random.Random(0), f"{NEUTRAL_ARTICLE['text']} {SENSATIONAL_ARTICLE['text']}".split()
    rows = [["no" if index % 5 == 0 else " ".join(rng.sample(words, 25))] for index in range(1200)]
    path, progress = write_csv(tmp_path / "in.csv", ["text"], *rows), TableProgress()
    result = score_upload(ServerContext(predictor), path, TableSelection(), progress)
    output = dict(enumerate(read_csv(result.output_path), 2))
    expected_scores = sorted((float(row["fake"]) for row in output.values() if row["fake"]), reverse=True)[:MAX_STORIES]
    scores = [float(output[rows.first[0]]["fake"]) for *_, rows in result.stories]
    assert scores == pytest.approx(expected_scores, abs=2e-6)
    assert list(result.failures) == [number for number, row in output.items() if row["error"]][:MAX_FAILURES]
    html = render_table(result, progress.verdict_counts)
    assert f"the first {MAX_FAILURES}." in html and f"Only {MAX_CANDIDATES} distinct rows" in html


@pytest.mark.parametrize(
    ("name", "content", "header_row", "expected_advice", "expected_columns"),
    [
        ("a.csv", b"it's,b\n1,2\n", AUTOMATIC, "Use “Body column” or “Headline column” above.", ["it's", "b"]),
        ("a.csv", f"title,b\nA,{'long ' * 20}\n".encode(), AUTOMATIC, "Use “Body column” above.", ["title", "b"]),
        ("a.csv", b"text,text\n1,2\n", AUTOMATIC, "Use “Body column” above.", ["text", "text_2"]),
        ("a.csv", b"title,title\n1,2\n", AUTOMATIC, "Use “Headline column” above.", ["title", "title_2"]),
        ("a.csv", b"text\n1\n", "9", "Use “Header row” above.", []),
        ("a.csv", b"text\n1\n", "first", "Use “Header row” above.", []),
        ("a.json", b'[{"a": 1}]', AUTOMATIC, "Use “Body column” or “Headline column” above.", ["a"]),
        ("a.xlsx", b"text", AUTOMATIC, "Save it again.", []),
        ("a.parquet", b"text", AUTOMATIC, "Save it again.", []),
    ],
)
def test_errors_name_the_pages_controls(tmp_path, name, content, header_row, expected_advice, expected_columns):
    (path := tmp_path / name).write_bytes(content)
    inspection = inspect_upload(path, TableSelection(header_row=header_row))
    message = format_error(inspection.error, "Save it again.")
    assert message.endswith(expected_advice) and not re.search("--|Error|BadZip", message)
    assert (inspection.columns, inspection.sheets) == (expected_columns, [])
