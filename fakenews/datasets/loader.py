"""Load labeled articles from files and directories into one data set."""

import logging
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fakenews.datasets.labels import (
    LabelOptions,
    find_label_column,
    normalize_label,
    parse_label_word,
    resolve_label_meanings,
)
from fakenews.datasets.layouts import read_label_directories, recognize_layout
from fakenews.datasets.types import Dataset, Example
from fakenews.errors import ArticleError, DataError
from fakenews.sources.urls import get_outlet
from fakenews.tables.columns import (
    OUTLET_NAMES,
    URL_NAMES,
    ArticleColumns,
    NoArticlesError,
    find_columns,
    format_cell,
    format_name_list,
)
from fakenews.tables.documents import list_files
from fakenews.tables.reader import DOCUMENT_FORMATS, get_file_format, open_table
from fakenews.tables.types import ReadOptions, Row, Table
from fakenews.text.articles import get_article_text, normalize_key

logger = logging.getLogger(__name__)

_SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_MAX_METADATA_CHARACTERS = 200
_MAX_LOGGED_ROW_ERRORS = 5


class _NoLabelsError(DataError):
    """A table has no label column."""


class _TableDefaults(NamedTuple):
    """What a file's name implies for all its rows. A label or split column takes precedence."""

    is_fake: bool | None = None
    split: str | None = None


def _get_stem_key(path: Path) -> str:
    return normalize_key(path.name.split(".")[0])


def _get_cell_text(row: Row, column: str | None) -> str:
    return "" if column is None else format_cell(row.cells.get(column)).strip()


def _get_row_outlet(outlet_cell: str, url_cell: str) -> str | None:
    """Return the host in the outlet cell, else the name in it, else the host of the article's URL."""
    is_host = "." in outlet_cell and " " not in outlet_cell
    host = get_outlet(outlet_cell) or get_outlet(f"{outlet_cell}/") if is_host else None
    return host or outlet_cell.casefold() or get_outlet(url_cell) or get_outlet(f"{url_cell}/")


def _get_drop_reason(article: dict[str, object]) -> str | None:
    try:
        return None if get_article_text(article).strip() else "no text"
    except ArticleError as error:
        return error.code.replace("_", " ")


def _read_examples(
    dataset: Dataset, path: Path, table: Table, columns: ArticleColumns, label_column: str | None, split: str | None
) -> list[tuple[str, Example]]:
    """Return each usable row's normalized label, with an example whose `fake` is not yet set. Count the other rows."""
    outlet_column, url_column, split_column, pair_column = (
        next(iter(find_columns(table, names)), None)
        for names in (OUTLET_NAMES, URL_NAMES, ["split"], ["pair", "pairid"])
    )
    used_columns = {*columns.title, *columns.text, label_column, split_column}
    metadata_columns = [column for column in table.columns if column not in used_columns]
    labeled_examples = []
    for position, row in enumerate(table.iter_rows(), 1):
        row_number = row.number or position
        if error_message := columns.get_row_error(row):
            if dataset.dropped["malformed row"] < _MAX_LOGGED_ROW_ERRORS:
                logger.info("%s, row %d: %s", table.name, row_number, error_message)
            dataset.dropped["malformed row"] += 1
            continue
        article, split_name = columns.get_article(row), normalize_key(_get_cell_text(row, split_column))
        if split_name and split_name not in _SPLIT_NAMES:
            raise DataError(
                f"{table.name}, row {row_number}, has the split {split_name[:30]!r}. "
                "Expected train, validation or test."
            )
        if drop_reason := _get_drop_reason(article):
            dataset.dropped[drop_reason] += 1
            continue
        pair = _get_cell_text(row, pair_column)
        example = Example(
            **article,
            fake=False,
            source=path.name,
            outlet=_get_row_outlet(_get_cell_text(row, outlet_column), _get_cell_text(row, url_column)),
            split=_SPLIT_NAMES.get(split_name, split),
            pair=f"{path}:{pair}" if pair else None,
            row=row_number,
            metadata={key: sys.intern(_get_cell_text(row, key)[:_MAX_METADATA_CHARACTERS]) for key in metadata_columns},
        )
        labeled_examples.append((normalize_label(_get_cell_text(row, label_column)), example))
    return labeled_examples


def _add_table(
    dataset: Dataset, path: Path, table: Table, options: ReadOptions, labels: LabelOptions, defaults: _TableDefaults
) -> None:
    label_column = find_label_column(table, options)
    if label_column is None and defaults.is_fake is None:
        remark = " The column 'fake' holds scores, not labels." if "fake" in table.columns else ""
        raise _NoLabelsError(
            f"{table.name} has no label column. Its columns: {format_name_list(table.columns)}.{remark}",
            parameters=["label_column"],
        )
    columns = ArticleColumns.detect(table, options)
    for note in columns.get_notes(table):
        logger.info("%s", note)
    labeled_examples = _read_examples(dataset, path, table, columns, label_column, defaults.split)
    counts = Counter(label for label, _ in labeled_examples)
    if label_column is None:
        meanings = {"": bool(defaults.is_fake)}
        logger.info("%s: took every row as %s, by the file's name", table.name, "fake" if defaults.is_fake else "real")
    else:
        meanings = resolve_label_meanings(table.name, label_column, counts, labels) if counts else {}
        summary = ", ".join(
            f"{label!r} as {'fake' if is_fake else 'real'} ({counts[label]:,})"
            for label, is_fake in sorted(meanings.items())
        )
        logger.info("%s: in column %r, took %s", table.name, label_column, summary or "nothing")
    for label, example in labeled_examples:
        if label in meanings:
            dataset.examples.append(replace(example, fake=meanings[label]))
        else:
            dataset.dropped[f"label {label[:30]!r} is neither fake nor real" if label else "no label"] += 1


def _list_tables(directory: Path) -> list[Path]:
    """Return the tables in `directory` or, if it has none, in its subdirectories. Log the files that are skipped."""
    depths = {path: len(path.relative_to(directory).parts) for path in list_files(directory)}
    paths = [path for path in depths if get_file_format(path) not in (None, *DOCUMENT_FORMATS) and depths[path] <= 2]
    if not paths:
        raise DataError(f"{directory} holds no tables, and no fake/ and real/ directories of .txt files.")
    paths = [path for path in paths if depths[path] == 1] or paths
    if any(_SPLIT_NAMES.get(_get_stem_key(path)) == "train" for path in paths):
        paths = [path for path in paths if _get_stem_key(path) in _SPLIT_NAMES]
    if skipped := sorted(str(path.relative_to(directory)) for path in depths.keys() - paths):
        logger.info("%s: skipped %d of %d files: %s", directory, len(skipped), len(depths), format_name_list(skipped))
    return paths


def _record_layout(dataset: Dataset, path: Path, layout_name: str | None) -> None:
    dataset.sources[str(path)] = layout_name or "table"
    if layout_name:
        logger.info("%s: recognized as %s", path, layout_name)


def load_dataset(
    sources: Sequence[Path],
    options: ReadOptions,
    fake_labels: Sequence[str] = (),
    is_only_dataset: bool = True,
    *,
    real_labels: Sequence[str] = (),
) -> Dataset:
    """Read and merge labeled sources. In a directory that has a train file, only files named for splits are read.

    Args:
        sources: Files and directories.
        options: How to read them.
        fake_labels: The labels that mean fake. Among several files, those with unambiguous labels keep their meaning.
        is_only_dataset: The same labels are not passed to another call.
        real_labels: The labels that mean real.

    Raises:
        DataError: A source is unreadable, has no labels or ambiguous ones, or no row is usable.
    """
    dataset = Dataset()
    is_required: dict[Path, bool] = {}  # a directory's other tables are skipped if they have no labels or articles
    for source in sources:
        if not source.is_dir():
            is_required[source] = True
        elif recognized := read_label_directories(source, options):
            layout_name, table = recognized
            _record_layout(dataset, source, layout_name)
            _add_table(dataset, source.absolute(), table, ReadOptions(), LabelOptions(), _TableDefaults())
        else:
            paths = _list_tables(source)
            is_required |= {path: len(paths) == 1 for path in paths if path not in is_required}
    user_labels = LabelOptions(fake_labels, real_labels, is_only_dataset and len(is_required) == 1)
    overrides_layout = user_labels.is_only_table and bool(fake_labels or real_labels)
    stems = list(map(_get_stem_key, is_required))
    are_named_for_splits = len(set(map(_SPLIT_NAMES.get, stems)) - {None}) > 1
    are_named_for_labels = {True, False} <= set(map(parse_label_word, stems))  # alone, "fake-news" is a topic
    for path, stem in zip(is_required, stems, strict=True):
        try:
            layout, table = recognize_layout(path, open_table(path, options))
            labels = user_labels
            if layout and layout.fake_label and not options.label_column and not overrides_layout:
                labels = LabelOptions([layout.fake_label], (), user_labels.is_only_table)
            defaults = _TableDefaults(
                parse_label_word(stem) if are_named_for_labels or layout else None,
                _SPLIT_NAMES.get(stem) if are_named_for_splits else None,
            )
            _add_table(dataset, path, table, options, labels, defaults)
            _record_layout(dataset, path, layout.name if layout else None)
        except (_NoLabelsError, NoArticlesError) as error:
            if is_required[path]:
                raise
            logger.info("Skipped: %s", error)
            dataset.sources[str(path)] = "skipped: no column of labels or articles"
    if not dataset.examples:
        reasons = ", ".join(f"{reason} ({count:,})" for reason, count in dataset.dropped.items())
        raise DataError(f"The data has no labeled articles. Rows dropped: {reasons or 'none'}.")
    return dataset
