"""Header detection in CSV files and workbooks."""

import pytest

from fakenews.errors import DataError
from fakenews.tables.columns import NoArticlesError
from fakenews.tables.reader import open_table
from fakenews.tables.types import NO_HEADER, ReadOptions
from tests.helpers.tables import PROSE, format_csv, read_articles, write_file, write_workbook

UNUSUAL_HEADER = ["Ref #", "Heading (raw)", "what they wrote"]
DATA_ROWS = [[f"{number:03}", f"Headline {number}", f"On Monday, {PROSE}"] for number in range(12)]


@pytest.fixture(params=[",", ";", "\t", "xlsx"])
def write_grid(request, tmp_path):
    def write_rows(rows):
        if request.param == "xlsx":
            return write_workbook(tmp_path / "a.xlsx", data=rows)
        return write_file(tmp_path / "a.csv", format_csv(rows, delimiter=request.param))

    return write_rows


@pytest.mark.parametrize(
    ("text", "expected_titles"),
    [
        (f"title,text\nOne,{PROSE}\nTwo | News | Daily,{PROSE}\n", ["One", "Two | News | Daily"]),
        ("title\nOne | News | Daily\nTwo | Story | Daily\n", ["One | News | Daily", "Two | Story | Daily"]),
        (f"title\nOne, two\nThree, {PROSE}\n", ["One, two", f"Three, {PROSE}"]),
        ("headline,kind,section\nOne,Video,Sport\nTwo,Text,News\n\nThree,Photo,Article\n", ["One", "Two", "Three"]),
        (f"Title,Weekly export\nAuthor,Desk\nheadline,body\nOne,{PROSE}\n", ["One"]),
        (f"Title,Weekly export\n\nid,text\n1,{PROSE}\n", [""]),
        (f'"Weekly export\ntitle,text\nOne,{PROSE}\nTwo,{PROSE}\n', ["One", "Two"]),
        (f'id,noticia\n1,"{PROSE}\n\nTexto\n\n{PROSE}"\n2,{PROSE}\n', ["", ""]),
    ],
    ids=range(8),
)
def test_data_cell_is_not_taken_for_the_header(tmp_path, text, expected_titles):
    assert [article["title"] for article in read_articles(write_file(tmp_path / "a.csv", text))] == expected_titles


@pytest.mark.parametrize(
    "title_rows", [[], [["Export, January"], []], [["News"]], [["Exported", "Monday"], ["By", "Desk"], []]]
)
def test_header_without_usual_names_is_found_by_shape(write_grid, title_rows):
    path = write_grid([*title_rows, UNUSUAL_HEADER, *DATA_ROWS])
    table = open_table(path, ReadOptions())
    assert (table.columns, table.header_row) == (UNUSUAL_HEADER, len(title_rows) + 1)
    with pytest.raises(NoArticlesError) as error:
        read_articles(path)
    assert (error.value.columns, error.value.parameters) == (UNUSUAL_HEADER, ("text_column", "title_column"))
    assert len(read_articles(path, text_column=["what they wrote"])) == len(DATA_ROWS)


def test_row_with_a_side_note_is_not_the_header(write_grid):
    rows = [[*row, "check this" if index == 9 else None] for index, row in enumerate([UNUSUAL_HEADER, *DATA_ROWS])]
    table = open_table(write_grid(rows), ReadOptions())
    assert table.columns == [*UNUSUAL_HEADER, "column_4"]
    assert [row.number for row in table.iter_rows()] == list(range(2, 14))


@pytest.mark.parametrize(
    ("header", "key"), [(["id", "note", "note"], "note_2"), (["id", "note", ""], "column_3"), (["", "a", "b"], "b")]
)
def test_repeated_and_blank_headings_can_be_selected(write_grid, header, key):
    path = write_grid([["Export"], header, *DATA_ROWS])
    assert open_table(path, ReadOptions()).header == header
    assert [article["text"] for article in read_articles(path, text_column=[key])] == [row[2] for row in DATA_ROWS]


@pytest.mark.parametrize("header_row", [None, NO_HEADER])
def test_table_without_a_header_keeps_its_first_row(write_grid, header_row):
    table = open_table(write_grid(DATA_ROWS), ReadOptions(header_row=header_row))
    assert (table.header, table.header_row) == (["column_1", "column_2", "column_3"], NO_HEADER)
    assert [list(row.cells.values()) for row in table.iter_rows()] == DATA_ROWS


def test_header_row_option_overrides_detection(write_grid):
    path = write_grid([["title", "text", "x"], *[["filler"]] * 60, UNUSUAL_HEADER, *DATA_ROWS])
    table = open_table(path, ReadOptions(header_row=62))
    assert (table.columns, len(list(table.iter_rows()))) == (UNUSUAL_HEADER, len(DATA_ROWS))
    with pytest.raises(DataError, match="has 74 rows, so row 99 cannot be its header") as error:
        open_table(path, ReadOptions(header_row=99))
    assert error.value.parameters == ("header_row",)


@pytest.mark.parametrize("header", [[], ["words"]])
def test_single_column_with_unquoted_commas_stays_one_column(tmp_path, header):
    lines = [f"On Monday, {PROSE}", PROSE, f"First, second, {PROSE}", f"Later, {PROSE}"]
    table = open_table(write_file(tmp_path / "a.csv", "\n".join([*header, *lines])), ReadOptions())
    assert table.columns == (header or ["column_1"])
    assert [cell for row in table.iter_rows() for cell in row.cells.values()] == lines
