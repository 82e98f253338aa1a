"""Convert each accepted form of an article into its text and its own options."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fakenews.errors import ArticleError
from fakenews.text.articles import get_article_text, is_missing, join_article

MAX_PAGE_CHARACTERS = 5_000_000
_PAGE_KEYS = frozenset({"html", "id", "language"})
_CALL_OPTIONS = ("base_rate", "threshold")
# Values of an article's "language" that are not language tags. None requests detection.
_LANGUAGE_ALIASES = {
    "english": "en",
    **dict.fromkeys(["portuguese", "português", "portugues"], "pt"),
    **dict.fromkeys(["spanish", "español", "espanol"], "es"),
    **dict.fromkeys(["", "auto", "und", "unknown"]),
}


class ParsedArticle(NamedTuple):
    """A validated article.

    Attributes:
        text: The title and body as one string. Evidence offsets refer to it.
        language: The article's own language tag, which takes precedence over the call's.
        is_page: Whether `text` was extracted from `{"html": ...}`.
    """

    text: str
    language: str | None = None
    is_page: bool = False


def _extract_page_text(html: object) -> str:
    from fakenews.text.extraction import extract_article  # slow to import, and most callers send no pages

    if not isinstance(html, str):
        raise ArticleError(f'Expected "html" to be a string, received {type(html).__name__}.', "invalid_input")
    if len(html) > MAX_PAGE_CHARACTERS:
        raise ArticleError(f"The page has {len(html):,} characters; the limit is {MAX_PAGE_CHARACTERS:,}.", "too_long")
    page = extract_article(html)
    return join_article(page.title, page.text)


def _parse_language(value: object) -> str | None:
    if is_missing(value):
        return None
    if not isinstance(value, str):
        raise ArticleError(f'Expected "language" to be a string, received {type(value).__name__}.', "invalid_input")
    return _LANGUAGE_ALIASES.get(value.strip().lower(), value)


def parse_article(article: Any) -> ParsedArticle:
    """Return `article`, which is a string, a mapping with a title or body, or `{"html": ...}`, in validated form.

    Raises:
        ArticleError: It has another form, is too long, or is a page without an article.
    """
    if isinstance(article, ParsedArticle):
        return article
    if not hasattr(article, "keys"):
        return ParsedArticle(get_article_text(article))
    record: Mapping[Any, Any] = dict(article)
    for name in _CALL_OPTIONS:
        if not is_missing(record.get(name)):
            raise ArticleError(f'Expected "{name}" as a parameter of the call, not in an article.', "invalid_input")
    is_page = "html" in record and record.keys() <= _PAGE_KEYS
    text = get_article_text(_extract_page_text(record["html"]) if is_page else record)
    return ParsedArticle(text, _parse_language(record.get("language")), is_page)


def try_parse_article(article: Any) -> ParsedArticle | ArticleError:
    """Return the result of `parse_article`, or its error. An `ArticleError` is returned unchanged."""
    try:
        return article if isinstance(article, ArticleError) else parse_article(article)
    except ArticleError as error:
        return error.with_traceback(None)
