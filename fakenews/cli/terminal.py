"""Print results to a terminal. Control codes in users' text are never interpreted."""

import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from fakenews.factchecks.messages import format_attribution, get_link
from fakenews.factchecks.types import FactCheckMatch
from fakenews.filesystem import CONTROL_CHARACTER_RANGES, format_json
from fakenews.inference.types import Evidence, format_excerpt, get_evidence_direction
from fakenews.text.markup import strip_markup

_CONTROL_CHARACTER = re.compile(f"[{CONTROL_CHARACTER_RANGES}]")
_ANSI_STYLES = {"bold": "1", "dim": "2", "fake": "30;48;5;216", "real": "30;48;5;153", "unsure": "30;48;5;229"}
_MAX_LINE_WIDTH = 100
_MAX_FIELD_CHARACTERS = 400


def sanitize_text(text: str) -> str:
    """Return `text` with a question mark for each character that would control a terminal."""
    return _CONTROL_CHARACTER.sub("?", text)


def colorize_text(text: str, style: str) -> str:
    """Return sanitized `text`, in the ANSI `style` if standard output is a terminal with color enabled."""
    has_color = not os.environ.get("NO_COLOR") and (sys.stdout.isatty() or os.environ.get("FORCE_COLOR"))
    return f"\x1b[{_ANSI_STYLES[style]}m{sanitize_text(text)}\x1b[0m" if has_color else sanitize_text(text)


def _wrap_text(text: str, margin: int) -> list[str]:
    width = max(min(shutil.get_terminal_size().columns, _MAX_LINE_WIDTH) - margin, 20)
    return textwrap.wrap(sanitize_text(" ".join(text.split())), width)


def print_evidence(passages: Iterable[Evidence]) -> None:
    """Print each of `passages` beside its weight."""
    for passage in passages:
        direction = get_evidence_direction(passage)
        for index, line in enumerate(_wrap_text(format_excerpt(passage), margin=24)):
            weight = "" if index else f"{passage.weight:+.2f} toward {direction}"
            print(f"  {weight:>18}  {colorize_text(line, direction)}")


def print_fact_checks(matches: Sequence[FactCheckMatch], article: str | None = None) -> None:
    """Print the claim, rating, publisher, date and link of each of `matches`, and its passage of `article`."""
    for index, match in enumerate(matches):
        fields = {
            "Claim" if match.claim else "Title": match.claim or match.title,
            "Finding": format_attribution(match),
            "Passage": article and strip_markup(article[match.start : match.end]),
        }
        if index:
            print()
        for name, value in fields.items():
            text = value or ""
            text = text if len(text) <= _MAX_FIELD_CHARACTERS else f"{text[:_MAX_FIELD_CHARACTERS]}..."
            for line_index, line in enumerate(_wrap_text(text, margin=13)):
                print(f"  {'' if line_index else name:<8} {colorize_text(line, 'bold') if name == 'Finding' else line}")
        if link := get_link(match):
            print(f"  {'Link':<8} {sanitize_text(link)}")


def print_json(document: Any) -> None:
    """Print `document` as indented JSON in ASCII."""
    print(format_json(document, indent=2, ensure_ascii=True))


def print_metrics(metrics: dict[str, float | None], intervals: dict[str, list[float]]) -> None:
    """Print each of `metrics` that has a value, with its confidence interval."""
    for name, value in metrics.items():
        if value is not None:
            interval = "  ({:.3f} to {:.3f})".format(*intervals[name]) if name in intervals else ""
            print(f"{name:<18} {value:.4f}{interval}")
