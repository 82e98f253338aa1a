"""Clean a text for matching, and split a long one into passages."""

import re
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from fakenews.text.language import find_sentence_spans
from fakenews.text.markup import FILLER, blank_markup, strip_markup
from fakenews.text.normalization import normalize_unicode

MAX_CLAIM_LENGTH = 400  # characters; a text up to this length is one passage
MAX_ENCODED_LENGTH = 2000
_MIN_PASSAGE_LENGTH = 50
_LINK = re.compile(r"(?:https?://|www\.|pic\.twitter\.com/)\S+")
_HASHTAG_OR_MENTION = re.compile(r"[#@](\w+)")
_WORD_BOUNDARY_IN_TAG = re.compile(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z])(?=[A-Z][a-z])|_")
_UPPERCASE_RUN = re.compile(r"\b[A-ZÀ-Þ][A-ZÀ-Þ ,!]{4,}[A-ZÀ-Þ]\b")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\ud800-\udfff]")
_CHUNK = re.compile(rf"(?s)\S.{{0,{MAX_CLAIM_LENGTH - 1}}}(?<=\S)(?!\S)|\S{{1,{MAX_CLAIM_LENGTH}}}")
# The first three letters of each month's name in English, Portuguese and Spanish.
_MONTH_PREFIXES = "jan,ene feb,fev mar apr,abr may,mai jun jul aug,ago sep,set oct,out nov dec,dez,dic"
_MONTHS = {prefix: month for month, group in enumerate(_MONTH_PREFIXES.split(), 1) for prefix in group.split(",")}
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-zç]{{0,7}}\.?"
_DATE_PATTERNS = [
    re.compile(rf"\b{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})\b"),
    re.compile(rf"\b(?P<day>\d\d?)º? (?:de )?{_MONTH},? (?:de )?(?P<year>\d{{4}})\b"),
    re.compile(r"\b(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)"),
]


class Passage(NamedTuple):
    """The cleaned text of a span, and the span's offsets in the original."""

    text: str
    start: int
    end: int


def clean_text(text: str) -> str:
    """Return `text` on one line, without markup and links, with hashtags as words and all-caps runs in lower case."""
    text = _LINK.sub(" ", normalize_unicode(_UNPRINTABLE.sub(" ", strip_markup(text))))
    text = _HASHTAG_OR_MENTION.sub(lambda tag: _WORD_BOUNDARY_IN_TAG.sub(" ", tag[1]), text)
    return _UPPERCASE_RUN.sub(lambda run: run[0].lower(), " ".join(text.split())[:MAX_ENCODED_LENGTH])


def find_day_number(text: str) -> int:
    """Return the proleptic Gregorian ordinal of a complete date in `text`, or 0 if it has none."""
    lowercase_text = text.lower()
    for pattern in _DATE_PATTERNS:
        for match in reversed(list(pattern.finditer(lowercase_text))):
            try:
                month = _MONTHS.get(match["month"]) or int(match["month"])
                return date(int(match["year"]), month, int(match["day"])).toordinal()
            except ValueError:  # such as 31 February
                continue
    return 0


def _iter_chunk_spans(blanked_text: str, language: str | None) -> Iterator[tuple[int, int]]:
    """Yield the span of each sentence, split at white space where it exceeds `MAX_CLAIM_LENGTH`."""
    spaced_text = blanked_text.replace(FILLER, " ")
    for start, end in find_sentence_spans(blanked_text, language):
        if end - start - blanked_text.count(FILLER, start, end) <= MAX_CLAIM_LENGTH:
            yield start, end
        else:
            yield from (chunk.span() for chunk in _CHUNK.finditer(spaced_text, start, end))


def split_passages(text: str) -> list[Passage]:
    """Return the passages of `text` to search for, omitting those without a letter.

    The first passage is the start of the text, up to `MAX_ENCODED_LENGTH` characters, because a message often makes
    its claim as a whole. A text longer than `MAX_CLAIM_LENGTH` has a further passage for each sentence. A very short
    sentence is joined to the next one on its line.
    """
    blanked_text = blank_markup(text)
    sentences: list[Passage] = []
    for start, end in _iter_chunk_spans(blanked_text, None):
        previous = sentences[-1] if sentences else None
        if previous and len(previous.text) < _MIN_PASSAGE_LENGTH and "\n" not in blanked_text[previous.end : start]:
            sentences.append(
                Passage(f"{sentences.pop().text} {clean_text(blanked_text[start:end])}", previous.start, end)
            )
        elif sentence_text := clean_text(blanked_text[start:end]):
            sentences.append(Passage(sentence_text, start, end))
    if not sentences:
        return []
    lead = sentences[0]
    for sentence in sentences[1:]:
        if len(lead.text) + len(sentence.text) >= MAX_ENCODED_LENGTH:
            break
        lead = Passage(f"{lead.text} {sentence.text}", lead.start, sentence.end)
    passages = [lead] if len(lead.text) <= MAX_CLAIM_LENGTH else [lead, *sentences]
    return [passage for passage in passages if any(map(str.isalpha, passage.text))]
