import csv
import gzip
import json
import zipfile

import pyarrow
import pyarrow.parquet
import pytest

from fakenews.errors import DataError
from fakenews.tables.reader import open_table
from fakenews.tables.types import ReadOptions, Row, Table
from fakenews.tables.writer import write_table
from tests.helpers.tables import ARTICLES, ROWS, format_csv, read_articles, write_workbook


def format_articles(header=("id", "title", "text"), title_rows=(), blank_rows=(), **dialect):
    return format_csv([*title_rows, header, ROWS[0], *blank_rows, ROWS[1], *blank_rows], **dialect)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        format_articles(),
        *(format_articles(delimiter=delimiter) for delimiter in ";\t|"),
        format_articles(lineterminator="\r", quoting=csv.QUOTE_ALL),
        format_articles(header=["ID", " HEADLINE ", "Article Text"]),
        format_articles(header=["", "Título", "Notícia"], delimiter=";"),
        format_articles(
            title_rows=[["News"], [], ["Exported on Monday", "", ""]], blank_rows=[[], ["", "", ""], [" "]]
        ),
        "sep=;\n" + format_articles(delimiter=";"),
    ],
)
def test_csv_dialects_and_encodings_give_the_same_articles(tmp_path, text, encoding):
    (tmp_path / "IN.CSV").write_bytes(text.encode(encoding))
    assert read_articles(tmp_path / "IN.CSV") == ARTICLES


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps(ARTICLES, indent=2).encode()),
        ("a.json", json.dumps({"count": 2, "articles": ARTICLES}).encode()),
        ("a.json", json.dumps({"inputs": ARTICLES}, ensure_ascii=False).encode("utf-16")),
        ("a.json", "\n".join(map(json.dumps, ARTICLES)).encode()),
        ("a.jsonl", "\r\n\r\n".join(map(json.dumps, ARTICLES)).encode("utf-8-sig")),
        ("a.jsonl", json.dumps(ARTICLES, indent=2).encode()),
        ("a.jsonl", ",\n".join(map(json.dumps, ARTICLES)).encode()),
        ("a.jsonl.gz", gzip.compress("\n".join(map(json.dumps, ARTICLES)).encode(), mtime=0)),
        ("a.csv.gz", gzip.compress(format_articles().encode("cp1252"), mtime=0)),
    ],
    ids=range(9),
)
def test_json_and_gzip_variants_give_the_same_articles(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_articles(tmp_path / name) == ARTICLES


def test_records_whose_keys_differ_in_case_are_all_read(tmp_path):
    records = [ARTICLES[0], {key.upper(): value for key, value in ARTICLES[1].items()}]
    (tmp_path / "a.json").write_text(json.dumps(records))
    assert read_articles(tmp_path / "a.json") == ARTICLES


def test_workbook_and_parquet_give_the_same_articles(tmp_path):
    rows = [["Articles to check"], [], ["id", "Title", "Body"], ROWS[0], [], ROWS[1]]
    assert read_articles(write_workbook(tmp_path / "a.xlsx", notes=[["nothing here"]], data=rows)) == ARTICLES
    ambiguous_path = write_workbook(tmp_path / "b.xlsx", one=rows, two=rows[:4])
    with pytest.raises(DataError, match="--sheet"):
        read_articles(ambiguous_path)
    assert read_articles(ambiguous_path, sheet="Two") == ARTICLES[:1]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ARTICLES), tmp_path / "a.parquet")
    assert read_articles(tmp_path / "a.parquet") == ARTICLES


def test_encoding_is_detected_late_in_a_large_file(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"text\n" + b"plain row\n" * 50_000 + "café\n".encode("cp1252"))
    assert read_articles(tmp_path / "a.csv")[-1]["text"] == "café"


def test_a_single_column_keeps_its_commas_and_tsv_its_quotes(tmp_path):
    (tmp_path / "a.tsv").write_text('id\ttext\n1\t"Never," she said\n2\t"Unclosed\n')
    assert [row["text"] for row in read_articles(tmp_path / "a.tsv")] == ['"Never," she said', '"Unclosed']
    (tmp_path / "a.csv").write_text('text\nOne, two and three\n"Four, five"\n')
    rows = list(open_table(tmp_path / "a.csv", ReadOptions()).iter_rows())
    assert [(row.cells["text"], row.error_message) for row in rows] == [
        ("One, two and three", None),
        ("Four, five", None),
    ]


def test_columns_can_be_named(tmp_path):
    (tmp_path / "a.csv").write_text(format_articles(header=["id", "kop", "tekst"], delimiter=";"), "utf-8", newline="")
    with pytest.raises(DataError, match=r"'kop', 'tekst'.*--text-column"):
        read_articles(tmp_path / "a.csv")
    assert read_articles(tmp_path / "a.csv", text_column=["absent", "Tekst"], title_column=["kop"]) == ARTICLES


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"id,section,description\n1,Health,Short\n2,News,\n3,Text,Short\n", "'description'"),
        ("a.csv", b"text,Text\na,b\n", "several columns"),
        ("a.json", b'[{"text": ', "not valid JSON"),
        ("a.xlsx", b"not a workbook", "not a readable"),
        ("a.parquet", b"not parquet", "not a readable"),
        ("a.csv.gz", gzip.compress(b"text\nrow\n" * 99, mtime=0)[:-9], "a.csv.gz"),
        ("a.doc", b"x", "--format"),
        ("a.jsonl.gz", gzip.compress(b"x" * 33_000_000, 1, mtime=0), "limit"),
        ("a.json.gz", gzip.compress(b'[{"text": "' + b"x" * 70_000_000, 1, mtime=0), "limit"),
        ("a.json.gz", gzip.compress(b'[{"text": [' + b'"%b",' % (b"x" * 999) * 33_000, 1, mtime=0), "limit"),
    ],
    ids=range(11),
)
def test_invalid_file_error_names_the_cause(tmp_path, name, content, expected_message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match=expected_message):
        read_articles(tmp_path / name)


def test_workbook_over_the_uncompressed_limit_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as archive:
        archive.writestr("xl/sharedStrings.xml", "x")
        archive.filelist[0].file_size = 3 * 10**9
    with pytest.raises(DataError, match="3,000,000,000 bytes uncompressed"):
        read_articles(tmp_path / "a.xlsx")


def test_a_parquet_cell_beyond_the_limit_is_refused(tmp_path):
    write_table(Table("", ["text"], lambda: iter([Row({"text": "x" * 33_000_000})])), tmp_path / "a.parquet")
    with pytest.raises(DataError, match="limit"):
        read_articles(tmp_path / "a.parquet")


def test_json_size_limit_applies_per_record(tmp_path):
    records = [{"text": "x" * 100_000}] * 330
    (tmp_path / "a.json").write_text(json.dumps({"rows": records, "other": records}))
    assert len(read_articles(tmp_path / "a.json")) == 660


def test_workbook_with_a_wrong_dimension_and_an_uncalculated_formula_loses_nothing(tmp_path):
    source_path = write_workbook(tmp_path / "source.xlsx", data=[["title", "text"], ["One", '="a"&"b"'], ["Two", "c"]])
    with zipfile.ZipFile(source_path) as source, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as target:
        assert b'ref="A1:B3"' in source.read("xl/worksheets/sheet2.xml")
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b'ref="A1:B3"', b'ref="A1:A1"'))
    assert read_articles(tmp_path / "a.xlsx") == [{"title": "One", "text": '="a"&"b"'}, {"title": "Two", "text": "c"}]
