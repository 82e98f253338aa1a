"""Render results and errors as HTML for the web page. The templates escape all text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fakenews.errors import ArticleError, InputError
from fakenews.factchecks.messages import (
    MATCH_CAVEAT,
    MATCH_HEADING,
    NO_INDEX_HINT,
    format_attribution,
    format_no_match,
    get_link,
)
from fakenews.factchecks.types import FactCheckMatch, IndexSummary
from fakenews.inference.types import (
    CAVEAT,
    PHRASES,
    Evidence,
    Explanation,
    format_excerpt,
    format_verdict_line,
    get_evidence_direction,
)
from fakenews.server.responses import INTERNAL_ERROR_MESSAGE, log_internal_error

if TYPE_CHECKING:
    from jinja2 import Environment

    from fakenews.server.table_scoring import RowNumbers, TableResult

TEMPLATE_DIRECTORY = Path(__file__).parent / "templates"
# The label of the control that sets each parameter of an `InputError`.
CONTROL_LABELS = {
    "sheet": "Sheet",
    "header_row": "Header row",
    "title_column": "Headline column",
    "text_column": "Body column",
}
_ARTICLE_ADVICE = {
    "too_short": "Give the headline and the full text.",
    "too_long": "Check one part of it at a time.",
    "unsupported_language": "Check a version in one of those languages.",
}
_VERDICT_NAMES = {"fake": PHRASES["fake"], "real": PHRASES["real"], "unsure": "Unsure", "error": "Could not be scored"}
_MAX_DISPLAYED_CHARACTERS = 8000
_SURROGATE = re.compile("[\ud800-\udfff]")


def replace_surrogates(text: str) -> str:
    """Return `text` with U+FFFD for each lone surrogate. One surrogate in an event breaks Gradio's event stream."""
    return _SURROGATE.sub("\ufffd", text)


def _format_rows(rows: RowNumbers) -> str:
    more = f" and {rows.total - len(rows.first):,} more" if rows.total > len(rows.first) else ""
    return f"{'Row' if rows.total == 1 else 'Rows'} {', '.join(map(str, rows.first))}{more}"


@cache
def _get_environment() -> Environment:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    loader = FileSystemLoader(TEMPLATE_DIRECTORY)
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, auto_reload=False)
    functions = (format_attribution, format_excerpt, format_verdict_line, get_evidence_direction, get_link)
    environment.globals |= {function.__name__: function for function in functions} | {"format_rows": _format_rows}
    environment.globals |= {"CAVEAT": CAVEAT, "MATCH_CAVEAT": MATCH_CAVEAT, "MATCH_HEADING": MATCH_HEADING}
    return environment


def render_template(name: str, **variables: Any) -> str:
    """Return the template `name` rendered with `variables`, without lone surrogates."""
    return replace_surrogates(_get_environment().get_template(name).render(variables))


def render_message(message: str | None = None, notes: Sequence[str] = ()) -> str:
    """Return an alert with `message`, followed by `notes` in small print."""
    return render_template("message.html", message=message, notes=notes)


def format_error(error: InputError, default_advice: str = "") -> str:
    """Return the message of `error` and the next step: the controls for its parameters, or else `default_advice`."""
    labels = " or ".join(f"“{CONTROL_LABELS[name]}”" for name in error.parameters if name in CONTROL_LABELS)
    if isinstance(error, ArticleError):
        default_advice = _ARTICLE_ADVICE.get(error.code, default_advice)
    return f"{error.message} {f'Use {labels} above.' if labels else default_advice}".strip()


def render_exception(error: Exception, default_advice: str) -> str:
    """Return an alert with `format_error` for an `InputError`. Any other `error` is logged as an internal one."""
    if isinstance(error, InputError):
        return render_message(format_error(error, default_advice))
    log_internal_error(error)
    return render_message(INTERNAL_ERROR_MESSAGE)


def _format_fact_check_status(has_matches: bool, index_summary: IndexSummary | None) -> str | None:
    if index_summary is None:
        return NO_INDEX_HINT
    return None if has_matches else format_no_match(index_summary)


def _split_at_evidence(text: str, evidence: Sequence[Evidence]) -> Iterator[tuple[str, Evidence | None]]:
    """Yield consecutive segments of `text`, each with its evidence or None. A long unmarked end is cut."""
    offset = 0
    for passage in sorted(evidence, key=lambda passage: passage.start):
        yield from ((text[offset : passage.start], None), (passage.text, passage))
        offset = passage.end
    end = max(offset, _MAX_DISPLAYED_CHARACTERS)
    yield text[offset:end] + (" …" if len(text) > end else ""), None


def render_article(
    text: str,
    result: Explanation | ArticleError,
    matches: Sequence[FactCheckMatch],
    index_summary: IndexSummary | None,
    *,
    source: str | None = None,
    hint: str | None = None,
) -> str:
    """Return the fact-checks, the verdict or refusal, and the article with its evidence highlighted.

    Args:
        text: The article, which the offsets in `result` and `matches` refer to.
        result: The model's explanation, or its refusal.
        matches: The fact-checks that match `text`.
        index_summary: The index that was searched, or None if there is none.
        source: The name of the file or outlet that `text` came from.
        hint: What was not read, shown above everything else.
    """
    explanation = result if isinstance(result, Explanation) else None
    return render_template(
        "article.html",
        text=text,
        explanation=explanation,
        message=format_error(result) if isinstance(result, ArticleError) else None,
        segments=_split_at_evidence(text, explanation.evidence if explanation else ()),
        matches=matches,
        fact_check_status=_format_fact_check_status(bool(matches), index_summary),
        source=source,
        hint=hint,
    )


def render_table(result: TableResult, verdict_counts: Counter[str]) -> str:
    """Return the fact-checks, the `verdict_counts`, the failed rows and the ranking of a scored table."""
    failures = defaultdict(list)
    for row_number, message in result.failures.items():
        failures[message].append(row_number)
    return render_template(
        "table.html",
        result=result,
        verdict_counts=verdict_counts,
        failures=failures,
        fact_check_status=_format_fact_check_status(bool(result.matches), result.index_summary),
        VERDICT_NAMES=_VERDICT_NAMES,
    )
