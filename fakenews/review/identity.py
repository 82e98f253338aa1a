"""Derive the keys by which a queue recognizes an item, and remove what identifies a message's sender."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from dataclasses import replace
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from fakenews.sources.urls import parse_url
from fakenews.triage.articles import ArticleRecord, ArticleText
from fakenews.triage.copies import Fingerprint

_HOST_PREFIX = re.compile(r"^(?:www\d?|m|mobile|amp)\.(?=.+\.)")
_TRACKING_PARAMETER = re.compile(
    r"(?i)(?:utm|mc|at|pk|mtm|ns)_.*|(?:fb|g|d|ms|tw|tt|y)clid|[gw]braid|igsh(?:id)?|mkt_tok|_ga|cmpid|ocid|ref_src|amp"
)
# A WhatsApp mention of a contact or a number, or a phone number in international form.
_PERSONAL_DATA = re.compile(r"@\u2068[^\u2069\n]{1,80}\u2069|@\d{8,15}\b|(?<![\w+])\+\d(?:[ ()\xa0‑-]{0,2}\d){8,14}\b")
_MIN_NAME_LENGTH = 3
_REDACTION = "[removed]"


def canonicalize_url(url: str | None) -> str | None:
    """Return the form that all URLs of one page share, or None if `url` is no URL or names only a site.

    The scheme, credentials, `www.`, a default port, a trailing slash, tracking parameters, the order of the other
    parameters, and a fragment that is not a route make no difference.
    """
    try:
        parts = urlsplit(parse_url(url or "") or "")
        port = "" if parts.port in (None, 80, 443) else f":{parts.port}"
    except ValueError:
        return None
    parameters = parse_qsl(parts.query, keep_blank_values=True, encoding="latin-1")  # which loses no byte
    query = urlencode(
        sorted(pair for pair in parameters if not _TRACKING_PARAMETER.fullmatch(pair[0])), errors="replace"
    )
    route = parts.fragment if parts.fragment.startswith(("/", "!")) else ""
    path = unquote(parts.path, errors="backslashreplace").rstrip("/")
    if not parts.hostname or not (path or query or route):
        return None
    return f"{_HOST_PREFIX.sub('', parts.hostname.rstrip('.'))}{port}{path}?{query}#{route}"


def compute_key(*parts: object) -> bytes:
    """Return the hash of the JSON values `parts`. Queues store it, so it must not change between releases."""
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=16).digest()


def compute_url_key(url: str | None) -> bytes | None:
    """Return the key of the item at `url`, or None if `url` does not identify a page."""
    return compute_key("url", canonical_url) if (canonical_url := canonicalize_url(url)) else None


class KeyGenerator:
    """Gives keys to the records of one run, in order. An item is known if any of its keys is."""

    def __init__(self) -> None:
        self._occurrences: Counter[tuple[str, bytes]] = Counter()
        self._first_titles: defaultdict[str, dict[bytes, str]] = defaultdict(dict)

    def generate_keys(self, record: ArticleRecord, fingerprint: Fingerprint) -> list[bytes]:
        """Return the keys of `record`, whose text has `fingerprint`.

        An article is identified by its URL, and by its words at its outlet. A message, or a row without a URL, is
        identified by its words and time. Equal ones in one file are separate arrivals, and are numbered.
        """
        url_key, digest = compute_url_key(record.url), fingerprint.digest.hex()
        outlet = record.outlet and record.outlet.casefold()
        if url_key and not record.sent:
            content_key = compute_key("article", digest, outlet)
            # Different headlines under one URL, as in a live blog, are different articles.
            is_same_page = self._first_titles[record.file].setdefault(url_key, record.title) == record.title
            return [url_key, content_key] if is_same_page else [content_key]
        key = compute_key("arrival", url_key.hex() if url_key else digest, outlet, record.sent or record.date)
        self._occurrences[record.file, key] += 1
        return [compute_key(key.hex(), self._occurrences[record.file, key])]


def redact_message(record: ArticleRecord, text: ArticleText) -> tuple[ArticleRecord, ArticleText]:
    """Return a chat message without its sender's name, mentions or international phone numbers in its `text`.

    Any other `record`, and the page that a message links to, is returned as it is.
    """
    if not record.sent or record.url:
        return record, text
    text = ArticleText(*(_PERSONAL_DATA.sub(_REDACTION, part) for part in text))
    if len(sender := (record.sender or "").strip("~ \u202f\u200e\u202a\u202c")) >= _MIN_NAME_LENGTH:
        text = ArticleText(*(re.sub(rf"(?<!\w){re.escape(sender)}(?!\w)", _REDACTION, part) for part in text))
    return replace(record, title=text.format_title()), text
