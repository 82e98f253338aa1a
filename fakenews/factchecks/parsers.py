"""Convert ClaimReview objects, Google API responses and table rows to `FactCheck` records.

Each parser yields None for a record that is unusable, so that the caller can count it.
"""

import html
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urljoin

import lxml.html
from lxml import etree

from fakenews.errors import DataError
from fakenews.factchecks.ratings import classify_rating
from fakenews.factchecks.types import FactCheck
from fakenews.sources.urls import get_outlet
from fakenews.tables.columns import find_columns, format_cell, format_name_list
from fakenews.tables.types import Table
from fakenews.text.articles import TEXT_NAMES, get_first_nonblank, normalize_key

# Column names in the form of `normalize_key`, in priority order. They include those of Meedan Check's exports.
COLUMN_NAMES = {
    "claim": "claim claimreviewed claimtext statement alegacao afirmacao afirmacion".split(),
    "title": "title factchecktitle headline titulo titular".split(),
    "rating": "rating textualrating verdict classificacao veredito calificacion veredicto".split(),
    "publisher": "publisher factchecker workspace organization agencia".split(),
    "url": "url factcheckurl reviewurl link itempageurl".split(),
    "date": "date datepublished reviewdate published reportpublishedat updatedat data fecha".split(),
    "language": "language languagecode lang idioma".split(),
}
_UNDECIDED_STATUSES = ("", "undetermined", "unstarted", "inprogress", "notapplicable", "outofscope")
_SCHEMELESS_URL = re.compile(r"(?://)?((?:[\w-]+\.)+[a-z]{2,}/.*)", re.IGNORECASE)
_MAX_JSON_DEPTH = 20

ParsedRecords = Iterator[FactCheck | None]


def _normalize_date(date: str) -> str:
    """Return the `YYYY-MM-DD` of an ISO 8601 or RFC 2822 `date`. Other forms can be ambiguous, and stay as they are."""
    if match := re.match(r"\d{4}-\d\d-\d\d(?!\d)", date):
        return match[0]
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(date).date().isoformat()
    return date


def _resolve_url(url: str, base_url: str) -> str:
    if match := _SCHEMELESS_URL.fullmatch(url):
        return f"https://{match[1]}"
    with suppress(ValueError):
        return urljoin(base_url, url)
    return url


def make_fact_check(base_url: str = "", **fields: str | None) -> FactCheck | None:
    """Return the record with `fields`, or None if they have no claim or title. `base_url` completes a relative URL."""
    values = {name: text for name, value in fields.items() if (text := " ".join((value or "").split()))}
    if not any(map(str.isalnum, values.get("claim", "") + values.get("title", ""))):
        return None
    url = _resolve_url(values.pop("url", ""), base_url) or None
    return FactCheck(
        url=url,
        date=_normalize_date(values.pop("date", "")) or None,
        publisher=values.pop("publisher", None) or get_outlet(url),
        rating_category=classify_rating(values.get("rating")),
        **values,
    )


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _get_string(value: Any, *keys: str) -> str:
    """Return the first string under the path `keys`. In JSON-LD, any value may be a list or a `@value` object."""
    for item in _as_list(value):
        if isinstance(item, dict):
            if text := _get_string(item.get(keys[0] if keys else "@value"), *keys[1:]):
                return text
        elif isinstance(item, str) and not keys and item.strip():
            return item
    return ""


def _has_type(node: Mapping[str, Any], name: str) -> bool:
    return any(isinstance(type_name, str) and type_name.endswith(name) for type_name in _as_list(node.get("@type")))


def _parse_claim_review(review: dict[str, Any], base_url: str, language: str) -> FactCheck | None:
    # The author may be a journalist. `itemReviewed.author` made the claim, and `sdPublisher` is the markup tool.
    organizations = [
        node
        for node in _as_list(review.get("author")) + _as_list(review.get("publisher"))
        if isinstance(node, dict) and not _has_type(node, "Person")
    ]
    texts = {
        "claim": _get_string(review, "claimReviewed"),
        "title": _get_string(review, "name") or _get_string(review, "headline"),
        "rating": _get_string(review, "reviewRating", "alternateName") or _get_string(review, "reviewRating", "name"),
        "publisher": _get_string(organizations, "name"),
    }
    return make_fact_check(
        base_url,
        url=_get_string(review, "url"),
        date=_get_string(review, "datePublished"),
        language=_get_string(review, "inLanguage") or language,
        **{name: html.unescape(text) for name, text in texts.items()},
    )


def _parse_google_claim(claim: dict[str, Any]) -> ParsedRecords:
    for review in _as_list(claim["claimReview"]):
        yield make_fact_check(
            claim=_get_string(claim, "text") if isinstance(review, dict) else None,
            title=_get_string(review, "title"),
            rating=_get_string(review, "textualRating"),
            publisher=_get_string(review, "publisher", "name") or _get_string(review, "publisher", "site"),
            url=_get_string(review, "url"),
            date=_get_string(review, "reviewDate"),
            language=_get_string(review, "languageCode"),
        )


def parse_json_value(value: Any, base_url: str = "", language: str = "", depth: int = 0) -> ParsedRecords:
    """Yield each ClaimReview and each review of a Google API claim in `value`, at any depth.

    `base_url` and `language` apply to a ClaimReview that lacks them.
    """
    if isinstance(value, dict) and _has_type(value, "MediaReview"):
        return
    if isinstance(value, dict) and (_has_type(value, "ClaimReview") or "claimReviewed" in value):
        yield _parse_claim_review(value, base_url, language)
    elif isinstance(value, dict) and "claimReview" in value and "@type" not in value:
        yield from _parse_google_claim(value)
    elif isinstance(value, dict | list) and depth < _MAX_JSON_DEPTH:
        for member in value.values() if isinstance(value, dict) else value:
            yield from parse_json_value(member, base_url, language, depth + 1)


def _parse_list_item(item: Any) -> ParsedRecords:
    return iter(list(parse_json_value(item, _get_string(item, "url"))) or [None])


def parse_json_document(value: Any, name: str, is_allowed: Callable[[FactCheck], bool]) -> ParsedRecords:
    """Yield the records of `value`, a result of `JsonStream`, in bounded memory.

    Args:
        value: A Data Commons feed, a Google API response, ClaimReview objects, or a list of those.
        name: The source's name in messages.
        is_allowed: Filters the records of a Data Commons feed.

    Raises:
        DataError: `value` is an error response of Google's API.
    """
    if isinstance(value, dict) and isinstance(error := value.get("error"), dict):
        details = " ".join(str(error[key])[:300] for key in ("code", "status", "message") if key in error)
        raise DataError(f"{name} is an error response, not a list of fact-checks: {details}")
    if isinstance(value, dict) and not {"dataFeedElement", "claims"} & value.keys():
        yield from parse_json_value(value)
        return
    for key, member in _iter_members(value):
        if key == "dataFeedElement":
            records = (record for _, item in _iter_members(member) for record in _parse_list_item(item))
            yield from (record for record in records if record is None or is_allowed(record))
        elif key == "claims":
            yield from (record for _, item in _iter_members(member) for record in _parse_list_item(item))
        else:
            yield from parse_json_document(member, name, is_allowed)


def _iter_members(value: Any) -> Iterator[tuple[str | None, Any]]:
    """Iterate over the keys and values of a container, in the form that `JsonStream` gives a large one."""
    if isinstance(value, Iterator):
        return value
    if isinstance(value, dict):
        return iter(value.items())
    return ((None, item) for item in (value if isinstance(value, list) else ()))


def parse_page(page_html: str, url: str = "") -> ParsedRecords:
    """Yield each ClaimReview in the JSON-LD of `page_html`. Without `url`, the page's canonical URL is the base."""
    try:
        root = lxml.html.document_fromstring(page_html.encode(errors="replace"), lxml.html.HTMLParser(encoding="utf-8"))
    except etree.ParserError:
        return
    base_url = url or str(root.xpath("string(//link[@rel='canonical']/@href | //meta[@property='og:url']/@content)"))
    for script in root.iter("script"):
        if "ld+json" in script.get("type", "").lower() and "ClaimReview" in (source := script.text or ""):
            try:
                value = json.loads(source, strict=False)  # publishers leave raw newlines in strings
            except (ValueError, RecursionError):
                yield None
            else:
                yield from parse_json_value(value, base_url, root.get("lang", ""))


def parse_table(table: Table) -> ParsedRecords:
    """Yield a record for each row of `table`, or raise `DataError` if it has no claim or title column."""
    columns = {field: find_columns(table, names) for field, names in COLUMN_NAMES.items()}
    if not columns["claim"] and not columns["title"] and columns["rating"]:
        columns["claim"] = find_columns(table, TEXT_NAMES)  # beside a claim or title, this would be the review's body
    if not columns["claim"] and not columns["title"]:
        raise DataError(
            f"Expected a claim or title column in {table.name}. Its columns: {format_name_list(table.columns)}."
        )
    # In Meedan Check's exports, "Report Status" is the state of publication and "Status" is an item's rating.
    publication_columns = find_columns(table, ["reportstatus"])
    status_columns = find_columns(table, ["status"]) if find_columns(table, ["itempageurl"]) else []
    columns["rating"] += status_columns
    for row in table.iter_rows():
        fields = {field: format_cell(get_first_nonblank(row.cells, keys)) for field, keys in columns.items()}
        is_unpublished = any(normalize_key(row.cells.get(key)) != "published" for key in publication_columns)
        is_undecided = bool(status_columns) and normalize_key(fields["rating"]) in _UNDECIDED_STATUSES
        yield None if row.error_message or is_unpublished or is_undecided else make_fact_check("", **fields)
