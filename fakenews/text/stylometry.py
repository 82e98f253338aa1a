"""Character-level style features, which do not depend on an article's vocabulary."""

import re

import numpy as np

from fakenews.text.articles import split_article
from fakenews.text.boilerplate import strip_boilerplate
from fakenews.text.normalization import fold_lines, fold_text

_LETTER_PAIRS = ("th", "he", "in", "er", "an", "re", "ed", "nd", "on", "en")
_SENTENCE_END = re.compile(r"[.!?]+")
_MISSING_SENTENCE_SPACE = re.compile(r"(?<=[a-z][.!?])(?=[A-Z])")
# These predict ISOT's labels through collection artifacts, not through style.
_LEAKING_FEATURES = (
    "exclamation marks",
    "question marks",
    "share of white space",
    "title share of capitals",
    "title length",
)


def split_style_parts(article: str, normalize: bool) -> tuple[str, str]:
    """Return the headline and body of `article`; with `normalize`, without boilerplate, apostrophes or odd spacing."""
    title, text = split_article(article)
    if normalize:
        title, text = (
            fold_text(_MISSING_SENTENCE_SPACE.sub(" ", strip_boilerplate(fold_lines(part))).replace("'", " "))
            for part in (title, text)
        )
    return title, text


def compute_style_features(title: str, text: str, without_leaks: bool = False) -> dict[str, float]:
    """Return the features of `title` and `text` by name, in a fixed order. `without_leaks` omits the leaking ones."""
    code_points, counts = np.unique(np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32), return_counts=True)
    length = max(len(text), 1)
    character_counts = dict(zip(map(chr, code_points.tolist()), counts.tolist(), strict=True))
    lowercase_text = text.lower()
    features = {
        "text length": len(text),
        "title length": len(title),
        "share of capitals": sum(count for character, count in character_counts.items() if character.isupper())
        / length,
        "share of digits": sum(count for character, count in character_counts.items() if character.isdigit()) / length,
        "share of punctuation": sum(
            count for character, count in character_counts.items() if not (character.isalnum() or character.isspace())
        )
        / length,
        "share of white space": sum(count for character, count in character_counts.items() if character.isspace())
        / length,
        "exclamation marks": character_counts.get("!", 0),
        "question marks": character_counts.get("?", 0),
        "title share of capitals": sum(map(str.isupper, title)) / max(len(title), 1),
        "title has !": "!" in title,
        "title has ?": "?" in title,
        **{f"frequency of {pair}": lowercase_text.count(pair) / length for pair in _LETTER_PAIRS},
        "character entropy": -(counts / length * np.log2(counts / length)).sum(),
        "distinct characters": len(code_points),
        "mean sentence length": len(text) / (len(_SENTENCE_END.findall(text)) or 1),
    }
    return {name: float(value) for name, value in features.items() if not (without_leaks and name in _LEAKING_FEATURES)}
