"""Validate an article and convert its accepted forms to one string."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any

from fakenews.errors import ArticleError
from fakenews.text.normalization import fold_text

MAX_CHARACTERS = 1_000_000
# Key and column names in the form of `normalize_key`, in priority order.
TITLE_NAMES = "title headline heading header articletitle newstitle titulo manchete titlefake statement".split()
TEXT_NAMES = (
    "text body articletext articlebody bodytext fulltext maintext newstext content contenttext contenthtml"
    " articlecontent article story news texto noticia conteudo corpo inputs comment message"
).split()
_FALLBACK_TEXT_NAMES = ("comment", "message")  # beside a title or body, these are notes about the article
_MIN_PROSE_WORDS = 15
_MIN_BODY_TO_TEASER_RATIO = 2

Article = str | Mapping[str, Any]


@lru_cache(maxsize=4096)
def _normalize_name(name: str) -> str:
    return "".join(filter(str.isalnum, fold_text(name).casefold()))


def normalize_key(name: object) -> str:
    """Return `name`, a key, heading or label, without case, accents, spaces or punctuation."""
    return _normalize_name(str(name)[:200])


def find_matching_keys(keys: Iterable[Any], names: Sequence[str]) -> list[Any]:
    """Return the `keys` that normalize to one of `names`, in the order of `names`."""
    return sorted((key for key in keys if normalize_key(key) in names), key=lambda key: names.index(normalize_key(key)))


def select_text_keys(text_keys: Sequence[Any], title_keys: Sequence[Any]) -> list[Any]:
    """Return `text_keys` without "comment" and "message", unless nothing else in them or `title_keys` has text."""
    primary_keys = [key for key in text_keys if normalize_key(key) not in _FALLBACK_TEXT_NAMES]
    return primary_keys if primary_keys or title_keys else list(text_keys)


def is_missing(value: object) -> bool:
    """Return whether `value` is None, NaN, or pandas' NA or NaT."""
    if value is None or isinstance(value, str):
        return value is None
    return (isinstance(value, (float, Real)) and value != value) or type(value).__name__ in ("NAType", "NaTType")


def is_prose(value: object, depth: int = 3) -> bool:
    """Return whether `value` is a string of at least 15 words, or contains one within `depth` levels."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return depth > 0 and any(is_prose(item, depth - 1) for item in items)
    return isinstance(value, str) and len(value.split(None, _MIN_PROSE_WORDS)) >= _MIN_PROSE_WORDS


def get_first_nonblank(record: Mapping[Any, Any], keys: Iterable[Any]) -> Any:
    """Return the first value of `record` under `keys` that is not blank, or else the first blank string, or ""."""
    blank = ""
    for key in keys:
        value = record.get(key)
        if isinstance(value, str) and (not value or value.isspace()):
            blank = blank or value
        elif not is_missing(value):
            return value
    return blank


def select_body(record: Mapping[Any, Any], keys: Sequence[Any]) -> Any:
    """Return the first nonblank value under `keys`, unless it is a teaser: a later one has over twice its words."""
    body = get_first_nonblank(record, keys)
    for key in keys[1:]:
        candidate = record.get(key)
        is_longer = isinstance(candidate, str) and len(candidate) > len(str(body)) and is_prose(candidate)
        if is_longer and len(str(candidate).split()) > _MIN_BODY_TO_TEASER_RATIO * len(str(body).split()):
            body = candidate
    return body


def join_article(title: str | None, text: str | None) -> str:
    """Return `title` and `text` as one string, which evidence offsets refer to."""
    return f"{title or ''}\n\n{text or ''}"


def split_article(article: str) -> tuple[str, str]:
    """Return the first line of `article` and the remainder."""
    headline, _, body = article.strip().replace("\r", "\n").partition("\n")
    return headline.strip(), body.strip()


def _join_record(record: Mapping[Any, Any]) -> str:
    keys = {"title": find_matching_keys(record, TITLE_NAMES), "text": find_matching_keys(record, TEXT_NAMES)}
    keys["text"] = select_text_keys(keys["text"], keys["title"])
    if not keys["title"] and not keys["text"]:
        raise ArticleError('Expected an object with "title", "text" or both.', "invalid_input")
    if not keys["text"] and any(is_prose(record[key]) for key in record if key not in keys["title"]):
        raise ArticleError(
            'The object has a title, and long text under a key that is not read. Rename that key to "text", or add '
            '"text": null to score the headline alone.',
            "invalid_input",
        )
    parts = {"title": get_first_nonblank(record, keys["title"]), "text": select_body(record, keys["text"])}
    for part, value in parts.items():
        if not isinstance(value, str):
            received = type(value).__name__
            raise ArticleError(f'Expected "{part}" to be a string or null, not {received}.', "invalid_input")
    return join_article(**parts)


def get_article_text(article: Any) -> str:
    """Return `article`, a string or a mapping with a title and text, as one string.

    Raises:
        ArticleError: `article` has another type or no known key, or exceeds `MAX_CHARACTERS`.
    """
    if hasattr(article, "keys"):  # a mapping, or a row of a DataFrame
        article = _join_record(dict(article))
    if not isinstance(article, str):
        raise ArticleError(
            f'Expected a string or an object with "title" and "text", not {type(article).__name__}.', "invalid_input"
        )
    if len(article) > MAX_CHARACTERS:
        raise ArticleError(f"The article has {len(article):,} characters; the limit is {MAX_CHARACTERS:,}.", "too_long")
    return article


def iter_articles(articles: Any) -> Iterator[Article]:
    """Iterate over `articles`: any iterable, or the rows of a pandas, Polars or Arrow table.

    Raises:
        TypeError: `articles` is a single article.
    """
    if isinstance(articles, str | bytes | Mapping):
        raise TypeError("Expected a list of articles. For one article, call predict.")
    if hasattr(articles, "itertuples"):
        columns = list(articles.columns)
        return (dict(zip(columns, row, strict=True)) for row in articles.itertuples(index=False, name=None))
    if hasattr(articles, "iter_rows"):
        articles = articles.iter_rows(named=True)
    elif hasattr(articles, "to_pylist"):
        articles = articles.to_pylist()
    # Copied, because a generator may reuse one dictionary.
    return (dict(article) if isinstance(article, Mapping) else article for article in articles)
