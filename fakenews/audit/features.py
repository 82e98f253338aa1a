"""Numeric features and symbol features of an example, before and after the default recipe's cleaning."""

import re
import string
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from fakenews.datasets.types import Example
from fakenews.text.boilerplate import find_datelines, strip_boilerplate
from fakenews.text.normalization import fold_lines, normalize_article, take_first_words
from fakenews.text.stylometry import compute_style_features
from fakenews.text.tokenization import PUNCTUATION_MARKS, UPPERCASE_MARKER, mark_uppercase_words

MAX_MODEL_WORDS = 5_000
_UPPERCASE_WORD = re.compile(r"\b[A-Z]{4,30}\b")
_MISSING_SPACE = re.compile(r"\.(?<=[a-z]\.)[A-Z]")
_CONTROL_CHARACTER = re.compile("[\x80-\x9f]")
_MARKED_WORD = re.compile(rf"{re.escape(UPPERCASE_MARKER)}(\w+)")
_LAST_PERIOD = re.compile(r"\.(?!\.)")
_DISCARDED_PUNCTUATION = re.compile(
    f"[{re.escape(''.join(mark for mark in string.punctuation if mark not in PUNCTUATION_MARKS))}]"
)

# Keyed by the leak's kind and name.
_BINARY_FEATURES: dict[tuple[str, str], Callable[[str, str], object]] = {
    ("marker", "dateline at the start of the text"): lambda title, text: any(find_datelines(fold_lines(text[:500]))),
    ("typography", "shouting title: a word in capitals"): lambda title, text: _UPPERCASE_WORD.search(title),
    ("typography", "no title"): lambda title, text: not title.strip(),
    ("typography", "double spaces"): lambda title, text: "  " in text,
    ("typography", "double spaces after a full stop"): lambda title, text: ".  " in text,
    ("typography", "no space after a full stop"): lambda title, text: _MISSING_SPACE.search(text),
    ("typography", "curly double quotes"): lambda title, text: "“" in text or "“" in title,
    ("typography", "curly apostrophes"): lambda title, text: "’" in text or "’" in title,
    ("typography", "line breaks"): lambda title, text: "\n" in text.strip(),
    ("typography", "blank lines"): lambda title, text: "\n\n" in text,
    ("typography", "a space before a line break"): lambda title, text: " \n" in text,
    ("typography", "no-break spaces"): lambda title, text: "\xa0" in text,
    ("typography", "control characters"): lambda title, text: _CONTROL_CHARACTER.search(text),
    ("typography", "nothing but ASCII"): lambda title, text: text.isascii() and title.isascii(),
    ("typography", "no capitals"): lambda title, text: text.islower(),
}

_SYMBOL_SEQUENCE = re.compile(r"(?:[^\w\s]|_){1,20}")
_REPEATED_CHARACTER = re.compile(r"(.)\1*")
_NON_ALPHANUMERIC_PREFIX = re.compile(r"[\W_]{0,100}")
_MAX_SCANNED_CHARACTERS = 40_000
_NUMERIC_FEATURE_SYMBOLS = frozenset("“”‘’!?")  # `compute_numeric_features` already reports these


def compute_numeric_features(example: Example) -> dict[tuple[str, str], float]:
    """Return the typography, length and style features of `example`, keyed by leak kind and name."""
    features = {key: float(bool(test(example.title, example.text))) for key, test in _BINARY_FEATURES.items()}
    features["typography", "double spaces per character"] = example.text.count("  ") / max(len(example.text), 1)
    for name, value in compute_style_features(example.title, example.text).items():
        features["length" if name in ("text length", "title length") else "style", name] = value
    return features


class SymbolFeature(NamedTuple):
    """A symbol sequence, or a class of sequences, at a position. The more specific of two features sorts first."""

    is_class: bool
    is_anywhere: bool
    generality: int  # the negated length of a literal, or the index of a class
    name: str


@lru_cache(maxsize=10_000)
def _expand_sequence(sequence: str, position: str) -> frozenset[SymbolFeature]:
    """Return the features of `sequence`: the literal, its runs, its characters, and its classes."""
    is_anywhere = position == "anywhere"
    literals = {sequence, *sequence, *(run[0] for run in _REPEATED_CHARACTER.finditer(sequence))}
    features = set()
    for literal in literals - _NUMERIC_FEATURE_SYMBOLS if is_anywhere else literals:
        escaped = "".join(symbol if symbol.isprintable() else f"<U+{ord(symbol):04X}>" for symbol in literal)
        features.add(SymbolFeature(False, is_anywhere, -len(literal), f'"{escaped}" {position}'))
    categories = set(map(unicodedata.category, sequence))
    classes = {
        "an emoji or pictogram": "So" in categories,
        "a run of three or more symbols": len(sequence) >= 3,
        "a symbol other than sentence punctuation": sequence.strip(".,:;!?()-\"'“”‘’…"),
    }
    for index, (name, is_member) in enumerate(classes.items()):
        if is_member:
            features.add(SymbolFeature(True, is_anywhere, index, f"{name} {position}"))
    return frozenset(features)


def extract_symbol_features(example: Example) -> set[SymbolFeature]:
    """Return the punctuation, symbols and emoji at each end of the title and of the text, and anywhere in them."""
    segments = {"anywhere": example.article[:_MAX_SCANNED_CHARACTERS]}
    for field, value in {"title": example.title.strip(), "text": example.text.strip()}.items():
        segments[f"at the start of the {field}"] = _NON_ALPHANUMERIC_PREFIX.findall(value[:100])[0]
        segments[f"at the end of the {field}"] = _NON_ALPHANUMERIC_PREFIX.findall(value[:-101:-1])[0][::-1]
    return set[SymbolFeature]().union(
        *(
            _expand_sequence(sequence, position)
            for position, segment in segments.items()
            for sequence in set(_SYMBOL_SEQUENCE.findall(segment))
        )
    )


def get_model_input(text: str) -> str:
    """Return the first `MAX_MODEL_WORDS` words of `text`, without markup."""
    return take_first_words(normalize_article(text), MAX_MODEL_WORDS)


def clean_example(example: Example) -> Example:
    """Approximate the default recipe's cleaning of boilerplate, spacing, symbols and case (all-caps words stay)."""

    def clean_field(value: str, line_end: str) -> str:
        marked = mark_uppercase_words(strip_boilerplate(fold_lines(get_model_input(value))) + line_end).lower()
        cased = _MARKED_WORD.sub(lambda word: word[1].upper(), marked)
        return " ".join(_LAST_PERIOD.sub(". ", _DISCARDED_PUNCTUATION.sub(" ", cased)).split())

    return replace(example, title=clean_field(example.title, "\n"), text=clean_field(example.text, ""))
