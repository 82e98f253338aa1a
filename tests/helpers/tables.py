"""Small tables, and functions that write and read them."""

import csv
import io

import openpyxl

from fakenews.tables.columns import ArticleColumns
from fakenews.tables.reader import open_table
from fakenews.tables.types import ReadOptions

ARTICLES = [
    {"title": "Café “opens”, at last", "text": 'First line; with "quotes"\nand a second line.'},
    {"title": "", "text": "A body alone, não é?"},
]
ROWS = [[index, *article.values()] for index, article in enumerate(ARTICLES)]
PROSE = "The council voted on Tuesday to repair the harbour bridge and work will begin in September officials said."


def read_articles(path, **options):
    table = open_table(path, ReadOptions(**options))
    return list(map(ArticleColumns.detect(table, ReadOptions(**options)).get_article, table.iter_rows()))


def read_rows(path, **options):
    return list(open_table(path, ReadOptions(**options)).iter_rows())


def format_csv(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)
    return buffer.getvalue()


def write_file(path, content):
    """Write bytes, or text as UTF-8 with its line endings unchanged."""
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path
