"""Recognize public data sets in the layouts in which they are published."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from fakenews.datasets.labels import parse_label_word
from fakenews.errors import DataError
from fakenews.tables.columns import format_name_list
from fakenews.tables.documents import list_files, read_text
from fakenews.tables.types import ReadOptions, Row, Table
from fakenews.text.articles import normalize_key


@dataclass(frozen=True)
class Layout:
    """A published table.

    Attributes:
        name: The data set's name.
        headings: Its headings as `normalize_key` spells them, separated by spaces.
        fake_label: The label that means fake, if it has a label column.
        path_hints: The name of its file or directory must contain one of these. Other data sets have the headings of
            WELFake and Kaggle 2018, with inverted labels.
    """

    name: str
    headings: str
    fake_label: str | None = None
    path_hints: tuple[str, ...] = ("",)


_FAKETRUE = Layout("FakeTrue.Br", "titlefake fake linkf true linkt")
_LAYOUTS = (
    Layout("ISOT", "title text subject date"),
    Layout("WELFake", "title text label", "1", ("welfake",)),
    Layout("Kaggle 2018", "id title author text label", "1", ("train.csv", "kaggle")),
    Layout("IFND", "id statement image web category date label", "fake"),
    Layout("FakeRecogna", "titulo subtitulo noticia categoria data autor url classe", "0"),
    _FAKETRUE,
)
_FAKEBR_DIRECTORIES = ("full_texts", "size_normalized_texts")
_FAKEBR_METADATA = ("author", "url", "category", "date")  # the first lines of an article's metadata file


def _split_pairs(table: Table) -> Table:
    """Return FakeTrue.Br with one row for each hoax and each true story. Only hoaxes have titles, so none is kept."""
    columns = {normalize_key(column): column for column in table.columns}

    def iter_rows() -> Iterator[Row]:
        for index, row in enumerate(table.iter_rows()):
            for label, url_name in (("fake", "linkf"), ("true", "linkt")):
                text, url = row.cells.get(columns[label]), row.cells.get(columns[url_name])
                yield Row({"text": text, "label": label, "url": url, "pair": index}, row.error_message)

    return replace(table, columns=["text", "label", "url", "pair"], iter_rows=iter_rows)


def recognize_layout(path: Path, table: Table) -> tuple[Layout | None, Table]:
    """Return the layout of `table`, which was read from `path`, or None; and the table with one article per row."""
    headings = set(map(normalize_key, table.header)) - {"", "unnamed0"}
    path_suffix = "/".join(path.absolute().parts[-2:]).lower()
    for layout in _LAYOUTS:
        if headings == set(layout.headings.split()) and any(hint in path_suffix for hint in layout.path_hints):
            return layout, _split_pairs(table) if layout is _FAKETRUE else table
    return None, table


def read_label_directories(directory: Path, options: ReadOptions) -> tuple[str, Table] | None:
    """Return the layout's name and the table of a `directory` with .txt files under fake/ and true/ or real/.

    The result is None for any other directory. Of `options`, only the encoding applies.
    """
    directory = next((directory / name for name in _FAKEBR_DIRECTORIES if (directory / name).is_dir()), directory)
    path_parts = {path: path.relative_to(directory).parts for path in list_files(directory)}
    labels = {
        path: parts[0]
        for path, parts in path_parts.items()
        if len(parts) > 1 and parse_label_word(parts[0]) is not None and path.suffix.lower() == ".txt"
    }
    if not labels:
        return None
    is_fakebr = directory.absolute().name in _FAKEBR_DIRECTORIES

    def read_metadata(path: Path, label: str) -> dict[str, str]:
        metadata_path = directory / ".." / _FAKEBR_DIRECTORIES[0] / f"{label}-meta-information/{path.stem}-meta.txt"
        lines = read_text(metadata_path, str(metadata_path), options).splitlines() if metadata_path.is_file() else []
        return {"pair": path.stem, **dict(zip(_FAKEBR_METADATA, lines, strict=False))}

    def iter_rows() -> Iterator[Row]:
        for path, label in labels.items():
            try:
                text = read_text(path, str(path), options)
            except DataError as error:
                yield Row({}, str(error))
                continue
            cells = {"text": text, "label": "fake" if parse_label_word(label) else "real"}
            yield Row(cells | read_metadata(path, label) if is_fakebr else cells)

    columns = ["text", "label", *(["pair", *_FAKEBR_METADATA] if is_fakebr else [])]
    notes = []
    if skipped := ["/".join(parts) for path, parts in path_parts.items() if path not in labels and not is_fakebr]:
        notes.append(f"skipped {len(skipped):,} files that are not .txt under a label: {format_name_list(skipped)}")
    table = Table(str(directory), columns, iter_rows, notes=notes, has_documents=True)
    return "Fake.br" if is_fakebr else "folders of text", table
