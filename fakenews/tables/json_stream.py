"""Parse a JSON file of any size incrementally, with the standard library's decoder."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from fakenews.errors import DataError
from fakenews.tables.types import MAX_RECORD_CHARACTERS, make_record_size_error

_DECODER = json.JSONDecoder(strict=False)
_NON_WHITESPACE = re.compile(r"\S")
_BLOCK_CHARACTERS, _MAX_DEPTH = 2**18, 6
_MAX_NUMBER_CHARACTERS = 64  # a number that ends this close to the end of the buffer may continue in the next block


class JsonStream:
    """Iterates over the top-level values of `file`, which is called `name` in errors.

    A top-level array, and any array or object that exceeds `max_value_characters`, is an iterator of (key, value)
    pairs. The keys of an array are None. The default limit is `MAX_RECORD_CHARACTERS`.
    """

    def __init__(self, file: TextIO, name: str, max_value_characters: int | None = None) -> None:
        self._max_characters = max_value_characters or MAX_RECORD_CHARACTERS
        self._file, self._name = file, name
        self._buffer, self._offset, self._first_line_number = "", 0, 1

    def __iter__(self) -> Iterator[Any]:
        while character := self._peek_character():
            yield self._iter_members(0) if character == "[" else self._parse_value(0)
            self._consume_character(",")

    def _extend_buffer(self) -> bool:
        """Read another block, and return whether there was one."""
        unread_count = len(self._buffer) - self._offset
        block_size = min(max(_BLOCK_CHARACTERS, 3 * unread_count), self._max_characters - unread_count)
        if not (block := self._file.read(block_size)):
            return False
        self._first_line_number += self._buffer.count("\n", 0, self._offset)
        self._buffer, self._offset = self._buffer[self._offset :] + block, 0
        return True

    def _peek_character(self) -> str:
        """Skip white space and return the next character, or "" at the end of the file."""
        while not (match := _NON_WHITESPACE.search(self._buffer, self._offset)):
            self._offset = len(self._buffer)
            if not self._extend_buffer():
                return ""
        self._offset = match.start()
        return match[0]

    def _consume_character(self, character: str) -> bool:
        is_next = self._peek_character() == character
        self._offset += is_next
        return is_next

    def _make_syntax_error(self, offset: int) -> DataError:
        line_number = self._first_line_number + self._buffer.count("\n", 0, offset)
        return DataError(f"{self._name} is not valid JSON, at line {line_number:,}.")

    def _parse_value(self, depth: int) -> Any:
        first_character = self._peek_character()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._offset)
                if end + _MAX_NUMBER_CHARACTERS < len(self._buffer) or not self._extend_buffer():
                    self._offset = end
                    return value
            except (ValueError, RecursionError) as error:
                if self._extend_buffer():
                    continue
                if len(self._buffer) - self._offset < self._max_characters:
                    raise self._make_syntax_error(getattr(error, "pos", self._offset)) from error
                if first_character not in "[{" or depth > _MAX_DEPTH:
                    raise make_record_size_error(self._name, self._max_characters) from error
                return self._iter_members(depth)

    def _iter_members(self, depth: int) -> Iterator[tuple[str | None, Any]]:
        terminator = "]" if self._consume_character("[") or not self._consume_character("{") else "}"
        while not self._consume_character(terminator):
            key = self._parse_value(_MAX_DEPTH + 1) if terminator == "}" else None
            if terminator == "}" and not (isinstance(key, str) and self._consume_character(":")):
                raise self._make_syntax_error(self._offset)
            yield key, self._parse_value(depth + 1)
            if not self._consume_character(",") and self._peek_character() != terminator:
                raise self._make_syntax_error(self._offset)
