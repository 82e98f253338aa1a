"""Unicode normalization, accent folding and word splitting."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache, lru_cache

from fakenews.text.confusables import LATIN_CONFUSABLES
from fakenews.text.markup import strip_markup

_PRINTABLE_ASCII = bytes([10, *range(32, 127)])
_ASCII_LETTERS = bytes([*range(65, 91), *range(97, 123)])
_REPEATED_SPACES = re.compile(r"  +")
_MAX_SEQUENTIAL_REPLACEMENTS = 24  # up to this many `str.replace` calls are faster than one `str.translate`
_PUNCTUATION_REPLACEMENTS = {
    **dict.fromkeys("‘’‚‛′`´ʼ‹›", "'"),
    **dict.fromkeys("“”„‟″«»", '"'),
    **dict.fromkeys("‐‑‒–—―−", "-"),
    **dict.fromkeys("\r\u2028\u2029", "\n"),
    "©": "(c)",
}


@lru_cache(maxsize=8192)
def _normalize_character(character: str) -> str:
    """Return the NFKC form of `character`, or an empty string if it is invisible."""
    if unicodedata.category(character) == "Cf" or "\ufe00" <= character <= "\ufe0f":
        return ""
    # Truncated, because a few ligatures expand to whole phrases.
    return _PUNCTUATION_REPLACEMENTS.get(character) or unicodedata.normalize("NFKC", character)[:3]


def _map_confusable(letter: str) -> str:
    return LATIN_CONFUSABLES.get(letter, letter)


def _find_special_characters(text: str) -> str:
    """Return the characters that are neither printable ASCII nor a newline."""
    return text.encode(errors="surrogatepass").translate(None, _PRINTABLE_ASCII).decode(errors="surrogatepass")


def _replace_characters(text: str, get_replacement: Callable[[str], str], characters: Iterable[str]) -> str:
    replacements = {old: new for old in set(characters) if (new := get_replacement(old)) != old}
    if len(replacements) > _MAX_SEQUENTIAL_REPLACEMENTS:
        return text.translate(str.maketrans(replacements))
    for old, new in sorted(replacements.items()):
        text = text.replace(old, new)
    return text


def normalize_unicode(text: str) -> str:
    """Return `text` without styled or invisible characters and, if it is in Latin script, without confusables."""
    if text.isascii():
        return text
    text = _replace_characters(
        text,
        _normalize_character,
        (character for character in set(_find_special_characters(text)) if character > "\xff" or character == "\xad"),
    )
    if text.isascii():
        return text
    text = unicodedata.normalize("NFC", text)
    non_latin_letters = [
        character for character in _find_special_characters(text) if character > "\xff" and character.isalpha()
    ]
    if not non_latin_letters:
        return text
    encoded = text.encode("ascii", "ignore")
    latin_count = len(encoded) - len(encoded.translate(None, _ASCII_LETTERS))
    return (
        _replace_characters(text, _map_confusable, non_latin_letters)
        if len(non_latin_letters) < 2 * latin_count
        else text
    )


@lru_cache(maxsize=8192)
def _fold_character(character: str) -> str:
    if "\x80" <= character <= "\x9f":  # Windows-1252 punctuation that was decoded as Latin-1
        character = character.encode("latin-1").decode("cp1252", "ignore")
    folded = ""
    for part in unicodedata.normalize("NFD", character and _normalize_character(character)):
        if not "\u0300" <= part <= "\u036f":  # a combining accent
            category = unicodedata.category(part)
            is_readable = ord(part) in _PRINTABLE_ASCII if part.isascii() else category[0] in "LMN" or category == "Sc"
            folded += part if is_readable else " "
    return folded


def fold_lines(text: str) -> str:
    """Return `text` with straight quotes, plain hyphens, single spaces and newlines, and no accents."""
    text = _replace_characters(text, _fold_character, _find_special_characters(text)).replace("`", "'")
    text = _REPEATED_SPACES.sub(" ", text) if "  " in text else text
    return "\n".join(filter(None, map(str.strip, text.split("\n"))))


def fold_text(text: str) -> str:
    """Return `fold_lines(text)` on one line."""
    return fold_lines(text).replace("\n", " ")


def take_first_words(text: str, count: int) -> str:
    """Return the prefix of `text` that holds its first `count` words."""
    if len(text) < 2 * count:
        return text
    remainder = text.split(None, count)[count:]
    return text[: -len(remainder[0])].rstrip() if remainder else text


_MIN_HEADLINE_CHARACTERS, _MAX_HEADLINE_CHARACTERS = 16, 300
_PREFIX_WORDS = 120  # enough for two copies of a headline


def _remove_repeated_headline(text: str) -> str:
    """Remove a copy of the headline from the start of the body, ignoring case and whitespace."""
    prefix = " ".join(text.split(None, _PREFIX_WORDS)[:_PREFIX_WORDS]).lower()
    repeat_offset = prefix.find(prefix[:_MIN_HEADLINE_CHARACTERS], _MIN_HEADLINE_CHARACTERS, _MAX_HEADLINE_CHARACTERS)
    headline = prefix[:repeat_offset].rstrip()
    if repeat_offset < 0 or not prefix.startswith(headline, repeat_offset):
        return text
    headline_pattern = rf"(?:\s*+\S){{{len(headline.replace(' ', ''))}}}"
    if not (match := re.match(rf"({headline_pattern}\s*+){headline_pattern}(?:[^\S\r\n]|\.)*+", text)):
        return text
    remainder = text[match.end() :]
    continues_sentence = remainder[:1].islower() or remainder.startswith((",", "'s"))
    return text if continues_sentence else match[1] + remainder


def normalize_article(article: str) -> str:
    """Return `article` without markup, styled or confusable letters, or a repeated headline."""
    return _remove_repeated_headline(normalize_unicode(strip_markup(article)).strip())


@cache
def _build_translation_table(kept: str) -> bytes:
    return bytes(code if code > 127 or chr(code).isalnum() or chr(code) in kept else ord(" ") for code in range(256))


def split_words(text: str, kept: str = "") -> list[bytes]:
    """Return the lower-case words of `text` in UTF-8, without ASCII punctuation other than the marks in `kept`."""
    return text.lower().encode(errors="replace").translate(_build_translation_table(kept)).split()
