"""Read JSON and JSON Lines as tables."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from fakenews.errors import DataError
from fakenews.sources.chats import normalize_telegram_message
from fakenews.tables.columns import format_name_list
from fakenews.tables.json_stream import JsonStream
from fakenews.tables.streams import (
    describe_invalid_bytes,
    detect_file_encoding,
    escape_invalid_bytes,
    get_encoding_notes,
    iter_bounded_lines,
    open_text,
)
from fakenews.tables.types import MAX_COLUMNS, ReadOptions, Row, Table, make_record_size_error
from fakenews.text.articles import TEXT_NAMES, TITLE_NAMES, is_prose, normalize_key, select_text_keys

_ARROW_TYPES = {(bool,): "bool", (int,): "int64", (float,): "double", (float, int): "double"}


def _get_cells(record: Any) -> dict[str, Any]:
    return normalize_telegram_message(record) if isinstance(record, dict) else {"text": record}


def _build_table(name: str, iter_rows: Callable[[], Iterator[Row]], notes: list[str]) -> Table:
    """Return the table of some records, after a first pass that collects their keys and value types.

    Keys that differ only in case, such as "text" and "Text", are one column unless a record has both.
    """
    value_types: defaultdict[str, set[type]] = defaultdict(set)
    can_merge_keys = True
    for row in iter_rows():
        can_merge_keys = can_merge_keys and len(set(map(str.lower, row.cells))) == len(row.cells)
        for key, value in row.cells.items():
            value_types[key].add(str if type(value) is int and abs(value) > 2**53 else type(value))
        if len(value_types) > MAX_COLUMNS:
            raise DataError(f"{name} exceeds the limit of {MAX_COLUMNS:,} different keys.")
    if not value_types:
        raise DataError(f"{name} is empty.")
    first_spellings = {key.lower(): key for key in reversed(value_types)}

    def merge_keys(row: Row) -> Row:
        return row._replace(cells={first_spellings[key.lower()]: value for key, value in row.cells.items()})

    if can_merge_keys and len(first_spellings) < len(value_types):
        return _build_table(name, lambda: map(merge_keys, iter_rows()), notes)
    signatures = {key: tuple(sorted(types - {type(None)}, key=str)) for key, types in value_types.items()}
    arrow_types = {key: _ARROW_TYPES[signature] for key, signature in signatures.items() if signature in _ARROW_TYPES}
    return Table(name, list(value_types), iter_rows, types=arrow_types, notes=notes)


def read_json_lines(path: Path, name: str, options: ReadOptions) -> Table:
    """Read one record per line of `path`. An invalid line becomes a row with an error, in the column `unparsed`.

    Raises:
        DataError: The file, called `name` in the message, is empty or exceeds a limit.
    """
    encoding = detect_file_encoding(path, options)
    with open_text(path, name, encoding) as file:
        prefix = file.read(100).lstrip()
    if prefix.startswith(("[", "{\n", "{\r")):
        return read_json(path, name, options)

    def iter_rows() -> Iterator[Row]:
        with open_text(path, name, encoding) as file:
            for number, line in enumerate(iter_bounded_lines(file, name), 1):
                try:
                    if not line.isspace():
                        record = line.rstrip().removesuffix(",").encode()  # invalid bytes fail to encode
                        yield Row(_get_cells(json.loads(record)), number=number)
                except ValueError, RecursionError:
                    error_message = describe_invalid_bytes(line, "The line") or "The line is not valid JSON."
                    yield Row({"unparsed": escape_invalid_bytes(line.rstrip("\r\n"))}, error_message, number=number)

    return _build_table(name, iter_rows, get_encoding_notes(encoding))


class _RecordFinder:
    """Finds the records in a JSON value, at any depth."""

    def __init__(self, name: str, options: ReadOptions) -> None:
        self._name = name
        self._body_keys = {*select_text_keys(TEXT_NAMES, TITLE_NAMES), *map(normalize_key, options.text_column)}
        self._article_keys = {*self._body_keys, *TITLE_NAMES, *map(normalize_key, options.title_column)}

    def is_article(self, record: Any) -> bool:
        if isinstance(record, dict):
            return any(normalize_key(key) in self._article_keys for key in record)
        return is_prose(record)

    def _contains_article_list(self, value: Any) -> bool:
        if isinstance(value, dict):
            return any(map(self._contains_article_list, value.values()))
        return isinstance(value, list) and any(isinstance(item, dict) and self.is_article(item) for item in value)

    def _is_wrapper(self, value: dict[str, Any]) -> bool:
        """Distinguish a feed, which may have a title of its own, from an article, which may have a list of comments."""
        strings = {normalize_key(key): member for key, member in value.items() if isinstance(member, str)}
        if self._article_keys.isdisjoint(strings):
            return any(isinstance(member, dict | list) for member in value.values())
        article_lists = list(filter(self._contains_article_list, value.values()))
        bodies = [member for key, member in strings.items() if key in self._body_keys]
        return not is_prose(bodies) and is_prose(article_lists, depth=5) if bodies else bool(article_lists)

    def _transpose_columns(self, value: dict[str, Any]) -> list[dict[str, Any]]:
        """Return the records of an object that has one list per column, or one object by index, as pandas writes."""
        columns = {key: dict(enumerate(member)) for key, member in value.items() if isinstance(member, list)}
        if all(isinstance(member, dict) and not self.is_article(member) for member in value.values()):
            columns = value if len({frozenset(member) for member in value.values()}) == 1 else {}
        article_columns = [columns.get(key, {}) for key in value if normalize_key(key) in self._article_keys]
        if any(
            not column or any(isinstance(cell, dict | list) for cell in column.values()) for column in article_columns
        ):
            return []
        indices = {index: None for column in article_columns for index in column}
        return [{key: column.get(index) for key, column in columns.items()} for index in indices]

    def iter_records(self, value: Any, json_path: str = "") -> Iterator[tuple[str, Any]]:
        """Yield the items of every array, and every object that is no wrapper, each after its dotted path."""
        members: Iterable[tuple[str | None, Any]]
        if isinstance(value, Iterator):
            members = value
        elif isinstance(value, list):
            members = ((None, item) for item in value)
        elif isinstance(value, dict) and (records := self._transpose_columns(value)):
            members = ((None, record) for record in records)
        elif isinstance(value, dict) and self._is_wrapper(value):
            members = value.items()
        else:
            members = [(None, value)]
        # A record, or an object with one list per column, cannot be reassembled once it is large enough to be streamed.
        for key, member in members:
            if key is None:
                is_streamed_column = isinstance(value, Iterator) and normalize_key(json_path) in self._article_keys
                if isinstance(member, Iterator) or (is_streamed_column and not isinstance(member, dict)):
                    raise make_record_size_error(self._name)
                yield json_path, member
            elif isinstance(member, dict | list | Iterator):
                if isinstance(value, Iterator) and self._transpose_columns({key: member}):
                    raise make_record_size_error(self._name)
                yield from self.iter_records(member, f"{json_path}.{key}" if json_path else key)


def read_json(path: Path, name: str, options: ReadOptions) -> Table:
    """Read every list of articles in `path`. With several lists, the column `found_under` holds each row's path.

    Raises:
        DataError: The file, called `name` in the message, is invalid or empty, or exceeds a limit.
    """
    encoding, finder = detect_file_encoding(path, options), _RecordFinder(name, options)

    def iter_records() -> Iterator[tuple[str, Any]]:
        with open_text(path, name, encoding, strict=True) as file:
            for value in JsonStream(file, name):
                yield from finder.iter_records(value)

    has_articles: dict[str, bool] = {}
    for json_path, record in iter_records():
        has_articles[json_path] = has_articles.get(json_path) or not json_path or finder.is_article(record)
    selected_paths = dict.fromkeys(filter(has_articles.get, has_articles)) or dict.fromkeys(has_articles)
    notes = get_encoding_notes(encoding)
    if any(selected_paths):
        notes.append(f"read the articles under {format_name_list(filter(None, selected_paths))}")
    if skipped_paths := [json_path for json_path in has_articles if json_path not in selected_paths]:
        notes.append(f"skipped {format_name_list(skipped_paths)}")

    def iter_rows() -> Iterator[Row]:
        for json_path, record in iter_records():
            if json_path in selected_paths:
                cells = _get_cells(record)
                yield Row({"found_under": json_path, **cells} if len(selected_paths) > 1 else cells)

    return _build_table(name, iter_rows, notes)
