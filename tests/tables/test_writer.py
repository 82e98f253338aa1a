import csv
from datetime import date, datetime, timedelta

import openpyxl
import pyarrow.parquet
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from fakenews.errors import DataError
from fakenews.tables.reader import open_table
from fakenews.tables.types import ReadOptions, Row, Table
from fakenews.tables.writer import write_table


def make_table(*values):
    return Table("t", ["id", "text"], lambda: (Row({"id": "007", "text": value}) for value in values))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl", "jsonl.gz", "parquet", "xlsx"])
@settings(max_examples=30)
@given(values=st.lists(st.text(min_size=1) | st.sampled_from(["<r>a</r>", "_x0041_", "a\r\nb", " =1"]), min_size=1))
def test_text_round_trips(tmp_path, suffix, values):
    write_table(make_table(*values), tmp_path / f"out.{suffix}", escape_formulas=False)
    rows = open_table(tmp_path / f"out.{suffix}", ReadOptions(encoding="utf-8")).iter_rows()
    assert [row.cells for row in rows] == [{"id": "007", "text": value} for value in values]


def test_formulas_are_written_as_text(tmp_path):
    values = ["=1+1", "@SUM(A1)", "+cmd", "-2+3", "-2.5", "{=A1}", "a;=1"]
    write_table(make_table(*values), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        cells = [row["text"] for row in csv.DictReader(file)]
    assert cells == ["'=1+1", "'@SUM(A1)", "'+cmd", "'-2+3", "-2.5", "{=A1}", "a;=1"]
    write_table(make_table(*values, 3, datetime(2020, 1, 2)), tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["B"][1:]
    assert [cell.value for cell in cells] == [*values, 3, datetime(2020, 1, 2)]
    assert {cell.data_type for cell in cells[:-2]} == {"s"}


def test_text_too_long_for_a_workbook_is_refused_and_the_output_is_preserved(tmp_path):
    (tmp_path / "out.xlsx").write_text("earlier")
    with pytest.raises(DataError, match="32,767"):
        write_table(make_table("x" * 40_000), tmp_path / "out.xlsx")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.xlsx", "earlier")]


def test_workbook_keeps_number_formats_and_hyperlinks(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(1, 0, ["text", "zip", "share", "took", "link", "formula"])
        sheet.write(2, 0, "job_x0041_7\r\n")
        for column, (value, number_format) in enumerate([(7, "00000"), (0.25, "0%"), (1.5, "[h]:mm")], 1):
            sheet.write(2, column, value, workbook.add_format({"num_format": number_format}))
        sheet.write_url(2, 4, "https://example.org/a?b=1#c", string="source")
        sheet.write_formula(2, 5, '=HYPERLINK("https://example.org/d","more")', value="more")
    table = open_table(tmp_path / "in.xlsx", ReadOptions())
    assert next(table.iter_rows()).cells["text"] == "job_x0041_7\r\n"
    write_table(table, tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active[2][1:]
    assert [(cell.value, cell.number_format) for cell in cells[:3]] == [
        (7, "00000"),
        (0.25, "0%"),
        (timedelta(hours=36), "[h]:mm"),
    ]
    assert [(cell.value, cell.hyperlink.target, cell.hyperlink.location) for cell in cells[3:]] == [
        ("source", "https://example.org/a?b=1", "c"),
        ("more", "https://example.org/d", None),
    ]


def test_workbook_dates_before_1900_are_text(tmp_path):
    write_table(make_table(date(1835, 8, 25), date(1901, 1, 5)), tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["B"][1:]
    assert [cell.value for cell in cells] == ["1835-08-25", datetime(1901, 1, 5)]


@pytest.mark.parametrize(
    ("input_encoding", "output_encoding"),
    [("utf-8", "utf-8"), *((name, "utf-8-sig") for name in ("utf-8-sig", "utf-16", "cp1252"))],
)
def test_csv_from_excel_is_written_with_a_byte_order_mark(tmp_path, input_encoding, output_encoding):
    text = "text\nA população não está à espera\n"
    (tmp_path / "in.csv").write_bytes(text.encode(input_encoding))
    write_table(open_table(tmp_path / "in.csv", ReadOptions()), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == text.encode(output_encoding)


def test_long_rows_make_small_parquet_row_groups(tmp_path):
    write_table(make_table(*["x" * 200_000] * 100), tmp_path / "out.parquet")
    assert pyarrow.parquet.read_metadata(tmp_path / "out.parquet").num_row_groups == 3
