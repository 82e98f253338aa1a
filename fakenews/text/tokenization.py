"""Tokenize articles. Training and inference share this code, configured by the model's `config.json`."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Protocol

from fakenews.errors import require_extra
from fakenews.text.articles import split_article
from fakenews.text.boilerplate import find_datelines, strip_boilerplate
from fakenews.text.normalization import fold_lines, take_first_words


class Tokens(NamedTuple):
    """The tokens at the start of a text. Only the first `limit` are used."""

    text: str  # the tokens, separated by spaces
    limit: int
    has_unread_text: bool  # whether the source text continues after them
    marker_count: int = 0  # how many are markers for the case of the next word

    @property
    def words(self) -> list[str]:
        """The first `limit` tokens."""
        return self.text.split()[: self.limit]

    def is_truncated(self, count: int) -> bool:
        """Return whether part of the source text is unused, given the `count` of tokens in `text`."""
        return self.has_unread_text or count > self.limit


UPPERCASE_MARKER, DASH, OPENING_QUOTE = "^", "~", "`"
PUNCTUATION_MARKS = f'.,!?:;"()$%-[]/&*#{DASH}{OPENING_QUOTE}'
WORDS_PER_TOKEN = 0.8  # an upper estimate; the other tokens are punctuation
_CASE_TABLE = bytes(ord("A" if 65 <= code <= 90 else "a" if 97 <= code <= 122 else " ") for code in range(256))
_UPPERCASE_WORD_START = re.compile(r"\b(?=[A-Z]{3,}\b)")
_UPPERCASE_WORD = re.compile(r"\b[A-Z]+\b")
# Each pattern starts with its rarest character, which makes it twice as fast as `bytes.replace`.
_DOUBLE_HYPHEN, _DOUBLE_PERIOD = re.compile(rb"--"), re.compile(rb"\. \.")
_SPACED_HYPHEN, _QUOTE_AFTER_SPACE = re.compile(rb"-(?<= -) (- |)"), re.compile(rb"'(?<= ')")
_MIN_TYPOGRAPHIC_WORDS = 4  # this many consecutive uppercase words are typography, not emphasis


def _replace_with_dash(hyphens: re.Match[bytes]) -> bytes:
    return DASH.encode() + hyphens[1]  # of two in a row, only the first is a dash


def mark_uppercase_words(prose: str) -> str:
    """Insert `UPPERCASE_MARKER` before each uppercase word of `prose` that is emphasis, not typography."""
    prose = prose.replace(UPPERCASE_MARKER, " ")
    cases = prose.encode("ascii", "replace").translate(_CASE_TABLE)  # faster to search than with a regex
    parts, position = [], 0
    while (word_offset := cases.find(b"AAA", position)) >= 0:
        start = cases.find(b"AA", max(cases.rfind(b"a", position, word_offset), position))
        end = cases.find(b"a", word_offset)
        run = prose[start : end if end > 0 else None]
        is_short_headline = start == 0 and "\n" in run and " " in run.partition("\n")[0]
        is_typographic = is_short_headline or len(_UPPERCASE_WORD.findall(run)) >= _MIN_TYPOGRAPHIC_WORDS
        parts += [prose[position:start], run if is_typographic else _UPPERCASE_WORD_START.sub(UPPERCASE_MARKER, run)]
        position = start + len(run)
    return "".join([*parts, prose[position:]])


class PreTokenizer:
    """Separates the punctuation in `marks` with spaces, removes all other punctuation, and replaces digits with 0."""

    def __init__(self, marks: str) -> None:
        self._spaced_marks = [(mark.encode(), f" {mark} ".encode()) for mark in marks]
        self._translation_table = bytes(
            code
            if code > 127
            else ord("0" if character.isdigit() else character if character.isalpha() or character in marks else " ")
            for code, character in enumerate(map(chr, range(256)))
        )
        self._marks_dashes_and_quotes = DASH in marks

    def separate_tokens(self, prose: str) -> str:
        """Return `prose` with spaces between its tokens."""
        separated = _DOUBLE_HYPHEN.sub(b"-", b" " + prose.encode().replace(b"\n", b" "))
        if self._marks_dashes_and_quotes:
            separated = _QUOTE_AFTER_SPACE.sub(
                OPENING_QUOTE.encode(), _SPACED_HYPHEN.sub(_replace_with_dash, separated)
            )
        separated = _DOUBLE_PERIOD.sub(b".", separated.translate(self._translation_table))
        for mark, spaced_mark in self._spaced_marks:
            separated = separated.replace(mark, spaced_mark)
        return separated.decode()


class ProseCleaner:
    """Produces lower-case tokens, with `UPPERCASE_MARKER` before each emphasized word.

    Title Case, a line in capitals, and the style of quotes and dashes never change the result.
    """

    _pre_tokenizer = PreTokenizer(PUNCTUATION_MARKS + UPPERCASE_MARKER)

    def tokenize(self, text: str, limit: int) -> Tokens:
        """Return about `limit` tokens from the start of `text`."""
        end = self.get_character_limit(text, limit)
        separated, marker_count = self._pre_tokenize(strip_boilerplate(fold_lines(text[:end])))
        return Tokens(separated.lower(), limit, end < len(text), marker_count)

    def get_character_limit(self, text: str, limit: int) -> int:
        """Return an upper bound on the characters of `text` that its first `limit` tokens come from."""
        return len(take_first_words(text, int(limit * WORDS_PER_TOKEN)))

    def _pre_tokenize(self, prose: str) -> tuple[str, int]:
        """Return the space-separated tokens of `prose`, and the number of case markers among them."""
        marked = mark_uppercase_words(prose)
        return self._pre_tokenizer.separate_tokens(marked), marked.count(UPPERCASE_MARKER)


@dataclass(frozen=True)
class CleaningConfig:
    """The `cleaning` section of `config.json`. The defaults are those of the original BiLSTM.

    Attributes:
        method: `content` keeps words that are not stopwords. `prose` keeps all words and punctuation, without
            the boilerplate; the other settings do not apply to it.
        headline_only: Read the first line alone.
        strip_reuters: Remove a leading Reuters dateline and the word itself.
        keep_stopwords: Keep stopwords.
        any_alphabet: Keep letters beyond a to z.
        stemming: Reduce words to their Snowball stems.
        stemmer: Snowball's name for the language. Without one, words are not stemmed.
        lemmatising: Reduce words to their dictionary forms.
    """

    method: str = "content"
    headline_only: bool = False
    strip_reuters: bool = True
    keep_stopwords: bool = False
    any_alphabet: bool = False
    stemming: bool = False
    stemmer: str | None = None
    lemmatising: bool = False


class Cleaner(Protocol):
    """Tokenizes only the prefix that is needed, so the cost does not grow with the length of the text."""

    def tokenize(self, text: str, limit: int) -> Tokens:
        """Return about `limit` tokens from the start of `text`."""

    def get_character_limit(self, text: str, limit: int) -> int:
        """Return an upper bound on the characters of `text` that its first `limit` tokens come from."""


_REUTERS = "(Reuters)"
_URL = re.compile(r"(?:https?://|www\.)\S+")
_SPACE = re.compile(r"\s")
_ASCII_WORD = re.compile(r"[a-z]{2,}")
_UNICODE_WORD = re.compile(r"[^\W\d_]{2,}")


def _remove_reuters_dateline(text: str) -> str:
    """Remove a Reuters dateline. The original preprocessing keeps those of other agencies."""
    if (agency_offset := text.find(_REUTERS, 0, 1000)) < 0:
        return text
    end = agency_offset + len(_REUTERS)
    starts = [start for start, stop in find_datelines(text[:end]) if stop == end]
    return text[: min(starts)] + text[end:] if starts else text


def _make_word_reducer(config: CleaningConfig, language: str | None) -> Callable[[str], str] | None:
    if config.stemming and config.stemmer:
        with require_extra("train"):
            import snowballstemmer
        # A stemmer is stateful, so threads must not share one.
        return lru_cache(maxsize=200_000)(lambda word: str(snowballstemmer.stemmer(config.stemmer).stemWord(word)))
    if config.lemmatising:
        with require_extra("train"):
            import simplemma
        return lru_cache(maxsize=200_000)(lambda word: str(simplemma.lemmatize(word, language or "en")).lower())
    return None


class ContentCleaner:
    """The original cleaning: lower-case words of two or more letters, without URLs or stopwords."""

    def __init__(self, config: CleaningConfig, stopwords: Collection[str], language: str | None = None) -> None:
        self._config = config
        self._excluded_words = frozenset(() if config.keep_stopwords else stopwords) | (
            {"reuters"} if config.strip_reuters else set()
        )
        self._word_pattern = _UNICODE_WORD if config.any_alphabet else _ASCII_WORD
        self._reduce_word = _make_word_reducer(config, language)

    def tokenize(self, text: str, limit: int) -> Tokens:
        """Return about `limit` tokens from the start of `text`."""
        if self._config.headline_only:
            text, body = split_article(text)
            headline = self._tokenize_prefix(text, limit)
            return headline._replace(has_unread_text=True) if body else headline
        return self._tokenize_prefix(_remove_reuters_dateline(text) if self._config.strip_reuters else text, limit)

    def get_character_limit(self, text: str, limit: int) -> int:
        """Return an upper bound on the characters of `text` that its first `limit` tokens come from."""
        end = 10 * limit
        while end < len(text) and not self.tokenize(text[:end], limit).has_unread_text:
            end += end // 2
        return min(end, len(text))

    def _tokenize_prefix(self, text: str, limit: int) -> Tokens:
        words: list[str] = []
        start, step = 0, 12 * (limit + 1)
        while start < len(text) and len(words) <= limit:
            space = _SPACE.search(text, start + step)
            end = space.start() if space else len(text)
            matches = self._word_pattern.findall(_URL.sub(" ", text[start:end].lower()))
            words += [word for word in matches if word not in self._excluded_words]
            start, step = end, 2 * step
        first_words = words[:limit]
        return Tokens(
            " ".join(map(self._reduce_word, first_words) if self._reduce_word else first_words),
            limit,
            len(words) > limit,
        )


def make_cleaner(config: CleaningConfig, stopwords: Collection[str], language: str | None) -> Cleaner:
    """Return the cleaner for `config`, which removes `stopwords` and lemmatizes in `language` if so configured.

    Raises:
        ValueError: `config.method` is unknown.
    """
    if config.method not in ("content", "prose"):
        raise ValueError(f'Expected cleaning.method to be "content" or "prose", not {config.method!r}.')
    return ContentCleaner(config, stopwords, language) if config.method == "content" else ProseCleaner()
