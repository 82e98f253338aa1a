"""Migrate the configuration of an older model directory in memory. Its files are never changed."""

from typing import Any

from fakenews.storage.calibration import compute_logit
from fakenews.text.tokenization import PUNCTUATION_MARKS, UPPERCASE_MARKER, PreTokenizer, ProseCleaner

FORMAT_VERSION = 3
FIRST_HASHED_VERSION = 3  # before it, the keys of adapted.json were the terms themselves
_SHIPPED_BASE_RATE = 0.22  # of the `fast` model that format 2 directories were adapted from
_CASED_TOKEN_COUNT = 14
_TITLE_CASE_EXCEPTIONS = frozenset("a an and as at by for from in of on or the to with".split())


def _migrate_format_1(config: dict[str, Any]) -> dict[str, Any]:
    """Return the format 2 equivalent. A format 1 network contains its own calibration."""
    method = config["cleaning"]["method"]
    cleaning = config["cleaning"] | {"method": {"prose": "prose_1", "styled": "styled_1"}.get(method, method)}
    cleaning["stemmer"] = "portuguese" if config["language"] == "pt" else "english"  # format 1 had only these two
    return config | {"format_version": 2, "cleaning": cleaning, "calibration": {}, "least_tokens": 0}


def _migrate_format_2(config: dict[str, Any]) -> dict[str, Any]:
    """Return the format 3 equivalent, in which an adapted model records the model that it started from.

    Format 2 did not store that model. Its calibration is approximated by resetting the prior, which is the bias at the
    shortest length, to the shipped base rate.
    """
    config = config | {"format_version": 3}
    if config.get("adapted"):
        rows = config["calibration"]["fake"]
        shift = compute_logit(_SHIPPED_BASE_RATE) - rows[0][-1]
        calibration = config["calibration"] | {"fake": [[*row[:-1], row[-1] + shift] for row in rows]}
        config["base_model"] = {"calibration": calibration, "threshold": config["threshold"]}
    return config


def migrate_config(config: dict[str, Any]) -> dict[str, Any]:
    """Return `config` in the current format. A configuration of an unknown version is returned unchanged."""
    for version, migrate in enumerate((_migrate_format_1, _migrate_format_2), 1):
        if config.get("format_version") == version:
            config = migrate(config)
    return config


def _get_case_style_token(text: str) -> str:
    """Return the format 1 token that names the letter case of the first words of `text`."""
    first_words = text.split(None, 12)[:12]
    words = [word for word in first_words[1:8] if word[0].isalpha()]
    is_capitalized = [word[0].isupper() for word in words if word.lower() not in _TITLE_CASE_EXCEPTIONS]
    if 2 * sum(is_capitalized) <= len(is_capitalized):
        style = "sentence"
    elif not all(is_capitalized):
        style = "mixed"
    else:
        style = "every" if sum(word[0].isupper() for word in words) > len(is_capitalized) else "title"
    return f"<{style}+caps>" if any(len(word) > 3 and word.isupper() for word in first_words) else f"<{style}>"


class _Format1Cleaner(ProseCleaner):
    """The current cleaning, with the letter-case tokens that a format 1 model was trained on."""

    def __init__(self, marks_case: bool) -> None:
        self._marks_case = marks_case
        self._pre_tokenizer = PreTokenizer(PUNCTUATION_MARKS if marks_case else '.,!?:;"()$%-')

    def _pre_tokenize(self, text: str) -> tuple[str, int]:
        tokens = self._pre_tokenizer.separate_tokens(text).split(None, _CASED_TOKEN_COUNT)
        cased_indices = [
            index for index, token in enumerate(tokens[:_CASED_TOKEN_COUNT]) if self._marks_case and token[0].isupper()
        ]
        for index in cased_indices:
            token = tokens[index]
            tokens[index] = f"{UPPERCASE_MARKER * (1 + (len(token) > 1 and token.isupper()))} {token}"
        return " ".join([_get_case_style_token(text), *tokens]), len(cased_indices)


FORMAT_1_CLEANERS = {"prose_1": _Format1Cleaner(marks_case=False), "styled_1": _Format1Cleaner(marks_case=True)}
