"""Files from which a reader could lose rows or text without reporting it."""

import io
import json
import math

import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fakenews.errors import DataError
from fakenews.tables import json_stream
from fakenews.tables.columns import ArticleColumns
from fakenews.tables.reader import open_table
from fakenews.tables.types import ReadOptions, Row, batch_rows
from tests.helpers.tables import PROSE, format_csv, read_articles, read_rows, write_file, write_workbook

PORTUGUESE_TEXT = "O governo anunciou na terça-feira que a inflação não deverá subir e a população já está à espera."
THREE_ARTICLES = [{"title": f"Headline {number}", "text": f"{PROSE} {number}"} for number in range(3)]
QUOTING_ERROR = (
    "The row has invalid quoting. Enclose the whole cell in quotation marks, and double each quotation mark inside it."
)
CSV_CELLS = st.lists(
    st.sampled_from(["a", ",", ", ", ",b", '"', "\n", "\r\n", ";", "\t", "|", "1,000 ", ",” "]), min_size=1
).map(lambda fragments: "a" + "".join(fragments))


@settings(max_examples=200)
@given(rows=st.lists(st.lists(CSV_CELLS, min_size=2, max_size=2)), delimiter=st.sampled_from(",;\t|"))
def test_valid_csv_is_read_as_written(tmp_path, rows, delimiter):
    path = write_file(tmp_path / "a.csv", format_csv([["title", "text"], *rows], delimiter=delimiter))
    assert [(list(row.cells.values()), row.error_message) for row in read_rows(path)] == [(row, None) for row in rows]


def test_multiline_cell_whose_lines_resemble_rows_is_one_row(tmp_path):
    text = "Council approves bridge repairs\nTags: council,bridge budget"
    assert read_articles(write_file(tmp_path / "a.csv", f'id,text\n1,"{text}"\n')) == [{"title": "", "text": text}]


@settings(max_examples=200)
@given(lines=st.lists(st.text('x",', max_size=8)))
def test_arbitrary_quoting_loses_no_text(tmp_path, lines):
    rows = read_rows(write_file(tmp_path / "a.csv", "\n".join(["title,text", *lines])))
    assert sum(cell.count("x") for row in rows for cell in row.cells.values()) == "".join(lines).count("x")


@pytest.mark.parametrize("delimiter", ",;")
@pytest.mark.parametrize("title", ['"Never closed', '"No" she said', '"A "nested" quotation"'])
def test_invalid_quoting_fails_only_its_row(tmp_path, delimiter, title):
    lines = [["id", "title", "text"], *(["1", cell, PROSE] for cell in ["One", title, "Three", "Four"])]
    rows = read_rows(write_file(tmp_path / "a.csv", "".join(delimiter.join(cells) + "\n" for cells in lines)))
    assert [(row.cells["title"], row.error_message) for row in rows] == [
        ("One", None),
        (title, QUOTING_ERROR),
        ("Three", None),
        ("Four", None),
    ]


def test_fragments_of_an_invalid_multiline_cell_are_not_scored(tmp_path):
    text = f'title,text\nOne,"First paragraph\nThe "second" one\nThe last"\nTwo,{PROSE}\nThree\n'
    fragment_error = "The row seems to continue the row above it, which has invalid quoting."
    errors = [row.error_message for row in read_rows(write_file(tmp_path / "a.csv", text))]
    assert errors == [QUOTING_ERROR, fragment_error, fragment_error, None, None]


def test_row_with_extra_cells_has_an_error_and_its_spreadsheet_row_number(tmp_path):
    rows = read_rows(write_file(tmp_path / "a.csv", 'News\ntitle,text\na,"two\nlines"\n\nb,one,too many\n'))
    assert [(row.number, row.cells["text"], row.error_message) for row in rows] == [
        (3, "two\nlines", None),
        (5, "one,too many", "The row has 3 cells, but the table has 2 columns. Enclose its text in quotation marks."),
    ]


def test_tab_separated_txt_file_is_a_table(tmp_path):
    text = "Title\tText\r\n" + "".join("{title}\t{text}\r\n".format(**article) for article in THREE_ARTICLES)
    assert read_articles(write_file(tmp_path / "a.txt", text.encode("utf-16"))) == THREE_ARTICLES


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize("invalid_index", [0, 2])
def test_invalid_byte_fails_only_its_row(tmp_path, name, invalid_index):
    line = (PORTUGUESE_TEXT if name == "a.csv" else json.dumps({"text": PORTUGUESE_TEXT}, ensure_ascii=False)) + "\n"
    lines = [line.encode("cp1252" if index == invalid_index else "utf-8") for index in range(3)]
    rows = read_rows(write_file(tmp_path / name, b"text\n" * (name == "a.csv") + b"".join(lines)))
    invalid_row = rows.pop(invalid_index)
    assert "encoding" in invalid_row.error_message and r"ter\xe7a" in str(*invalid_row.cells.values())
    assert [(row.cells["text"], row.error_message) for row in rows] == [(PORTUGUESE_TEXT, None)] * 2


@pytest.mark.parametrize("encoding", ["mac-roman", "cp850", "cp1252"])
def test_legacy_encoding_is_read_and_reported(tmp_path, encoding):
    path = write_file(tmp_path / "a.csv", f"texto\n{PORTUGUESE_TEXT}\n".encode(encoding))
    assert read_articles(path)[0]["text"] == PORTUGUESE_TEXT
    assert encoding in open_table(path, ReadOptions()).notes[0]


@pytest.mark.parametrize(
    "document",
    [
        {"title": "A feed", "description": PROSE, "items": THREE_ARTICLES},
        {"header": {"status": "ok"}, "sources": [{"name": "a"}], "data": {"content": THREE_ARTICLES}},
        {"real": THREE_ARTICLES[:1], "fake": THREE_ARTICLES[1:]},
        {"message": "OK", "warnings": [{"message": "Slow"}], "docs": THREE_ARTICLES},
        {"text": "Results", "docs": THREE_ARTICLES},
        dict(zip("abc", THREE_ARTICLES, strict=True)),
        pandas.DataFrame(THREE_ARTICLES).to_dict("list"),
        pandas.DataFrame(THREE_ARTICLES).to_dict(),
        [
            {**THREE_ARTICLES[0], "id": 10**30, "x": math.nan},
            {"Headline": "Headline 1", "body": THREE_ARTICLES[1]["text"]},
            THREE_ARTICLES[2],
        ],
    ],
    ids=range(9),
)
def test_json_wrapper_loses_no_article(tmp_path, document):
    assert read_articles(write_file(tmp_path / "a.json", json.dumps(document))) == THREE_ARTICLES


def test_json_article_with_comments_is_one_row(tmp_path):
    path = write_file(tmp_path / "a.json", json.dumps({**THREE_ARTICLES[0], "comments": THREE_ARTICLES}))
    assert read_articles(path) == THREE_ARTICLES[:1]


def test_rows_of_several_json_lists_name_their_list(tmp_path):
    document = {"a": THREE_ARTICLES[:1], "b": THREE_ARTICLES[1:], "tags": ["x"]}
    table = open_table(write_file(tmp_path / "a.json", json.dumps(document)), ReadOptions())
    assert [row.cells["found_under"] for row in table.iter_rows()] == ["a", "b", "b"]
    assert table.notes == ["read the articles under 'a', 'b'", "skipped 'tags'"]


def test_json_columns_too_large_to_transpose_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_RECORD_CHARACTERS", 300)
    with pytest.raises(DataError, match="exceeds the limit"):
        read_articles(write_file(tmp_path / "a.json", json.dumps(pandas.DataFrame(THREE_ARTICLES).to_dict("list"))))
    document = {"title": "A feed", "data": {"items": THREE_ARTICLES}}
    assert read_articles(write_file(tmp_path / "a.json", json.dumps(document))) == THREE_ARTICLES


JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda members: st.lists(members) | st.dictionaries(st.text(), members),
)


@settings(max_examples=60)
@given(values=st.lists(JSON_VALUES), block_size=st.integers(1, 9))
def test_json_stream_is_independent_of_block_size(monkeypatch, values, block_size):
    monkeypatch.setattr(json_stream, "_BLOCK_CHARACTERS", block_size)
    stream = json_stream.JsonStream(io.StringIO(json.dumps(values, indent=1)), "a.json")
    assert [value for array in stream for _, value in array] == values


@pytest.mark.parametrize("header", ["title,description,id", "title,summary,article", "news,description,id"])
def test_prose_in_an_unread_column_is_an_error(tmp_path, header):
    path = write_file(tmp_path / "a.csv", f"{header}\nHeadline,{PROSE},7\n")
    first_column, unread_column, _ = header.split(",")
    with pytest.raises(DataError, match=f"long text in '{unread_column}'") as error:
        read_articles(path)
    assert error.value.parameters == ("text_column",)
    assert read_articles(path, text_column=[unread_column])[0]["text"] == PROSE
    assert read_articles(path, text_column=[first_column]) == [{"title": "", "text": "Headline"}]


@pytest.mark.parametrize("columns", [("text", "full_text"), ("body", "content"), ("full_text", "text")])
def test_each_row_prefers_its_full_text_to_a_teaser(tmp_path, columns):
    full_text = f"{PROSE} " * 3
    rows = [["Read the story.", full_text], [PROSE, full_text], [full_text, ""], ["", PROSE]]
    path = write_file(tmp_path / "a.csv", format_csv([columns, *rows]))
    assert [article["text"] for article in read_articles(path)] == [full_text, full_text, full_text, PROSE]
    assert read_articles(path, text_column=[columns[0]])[0]["text"] == "Read the story."


def test_teaser_beside_a_full_text_with_an_unusual_name_is_an_error(tmp_path):
    with pytest.raises(DataError, match="long text in 'whole'"):
        read_articles(write_file(tmp_path / "a.csv", format_csv([["text", "whole"], [PROSE, PROSE * 5]])))
    path = write_file(tmp_path / "a.csv", format_csv([["text", "translation"], [PROSE, PROSE * 2]]))
    assert read_articles(path) == [{"title": "", "text": PROSE}]


def test_record_with_its_body_under_another_key_is_not_scored_by_its_headline(tmp_path):
    records = [THREE_ARTICLES[0], {"title": "B", "summary": PROSE}, {"title": "C"}, {"title": math.nan, "text": PROSE}]
    table = open_table(write_file(tmp_path / "a.jsonl", "\n".join(map(json.dumps, records))), ReadOptions())
    columns, rows = ArticleColumns.detect(table, ReadOptions()), list(table.iter_rows())
    expected_error = "The long text in 'summary' would not be read. Select it as the body's column."
    assert list(map(columns.get_row_error, rows)) == [None, expected_error, None, None]
    assert columns.get_article(rows[3]) == {"title": "", "text": PROSE}


def test_skipped_sheets_and_rows_are_reported(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", Jan=[["Export"], ["title", "text"], ["a", PROSE]], Feb=[["b", PROSE]])
    assert open_table(path, ReadOptions()).notes == [
        "read the sheet 'Jan', and skipped 'Feb'",
        "the header is row 2; skipped the rows above it",
    ]


def test_batch_rows_limits_the_size_of_a_batch():
    rows = [Row({"text": "x" * 1_000_000, "nested": [{"a": "x" * 1_000_000}]})] * 9
    assert list(map(len, batch_rows(rows, 5))) == [4, 4, 1]
