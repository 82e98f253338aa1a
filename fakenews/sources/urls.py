"""Parse URLs, find them in text, and derive an outlet's name from one."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlsplit

_WHOLE_URL = re.compile(
    r"[<(\"']?((?:\w+://|www\.|(?:[\w-]+\.)+(?:[a-z]{2,}/|(?:com|org|net|gov|br|pt|uk)$))\S*?)[>\"']?", re.IGNORECASE
)
# Among words, a host without a scheme or "www." needs lowercase letters and a path, so that "Node.js/Python" is no URL.
_EMBEDDED_URL = re.compile(
    r"(?:(?i:https?://)|(?<![\w@./-])(?:(?i:www\.)|(?:[a-z0-9-]{1,63}\.){1,5}[a-z]{2,10}/))"
    r"(?:(?![,;|](?i:https?://))[^\s<>\"“”«»`\u200b-\u200f\u202a-\u202e\U0001f000-\U0001faff\u2600-\u27bf])++"
)
_URL_HINT = re.compile(r"[./](?:(?<=:/)/|(?<=[wW]{3}\.)|(?<=\.)[a-z]{2,10}/)")  # a much faster necessary condition
_UP_TO_UNBALANCED_BRACKET = re.compile(r"(?:[^()\[\]]|\([^()]*+\)|\[[^\[\]]*+\])*+")
_TRAILING_PUNCTUATION = ".,;:!?…'’*~|"
_LIST_MARKER = re.compile(r"^\s*(?:[-*+•–]|\d+[.)])\s")
_URL_SEPARATOR = re.compile(r"[,;]{0,9}+$|[,;](?=https?://)")
_WAYBACK_PREFIX = re.compile(r"^(?:(?:https?://)?(?:(?:web|wayback|www)\.)?archive\.org(?::\d+)?/web/[\d*]\w*/)+", re.I)
_EDITION_PREFIX = re.compile(r"^(?:www\d?|m|mobile|amp)\.(?=.+\.)")

type HostPort = tuple[str | None, int | None]


class Link(NamedTuple):
    """A URL, and the private hosts that a request for it may reach.

    Attributes:
        url: The URL.
        is_user_supplied: The local user supplied it, so its host may be private.
        allowed_private_host: The user-supplied private host on which it was found, and the only one it may reach.
    """

    url: str
    is_user_supplied: bool = False
    allowed_private_host: HostPort | None = None


def strip_credentials(url: str) -> str:
    """Return `url` without its user name and password."""
    return re.sub(r"^(\w+://)[^/?#]*@", r"\1", url)


def strip_list_marker(line: str) -> str:
    """Return `line` without its leading bullet or number."""
    return _LIST_MARKER.sub("", line)


def _add_scheme(url: str) -> str:
    return url if re.match(r"\w+://", url) else f"https://{url}"


def parse_url(text: str) -> str | None:
    """Return the URL, with a scheme, if it is the whole of `text`; otherwise None."""
    match = _WHOLE_URL.fullmatch(text.strip())
    return match and _add_scheme(match[1])


def parse_url_list(text: str) -> list[str]:
    """Return the distinct URLs in `text`, or [] if it has anything but URLs, separators, bullets and # comments."""
    urls = []
    for line in text.splitlines():
        if line.lstrip().startswith("#"):
            continue
        words = strip_list_marker(line).split()
        for token in filter(None, (token for word in words for token in _URL_SEPARATOR.split(word))):
            if not (url := parse_url(token.removesuffix("."))):
                return []
            urls.append(url)
    return list(dict.fromkeys(urls))


def _iter_url_spans(text: str) -> Iterator[tuple[int, int]]:
    if not _URL_HINT.search(text):
        return
    offset = 0
    while match := _EMBEDDED_URL.search(text, offset):
        balanced = _UP_TO_UNBALANCED_BRACKET.match(match[0])
        assert balanced
        offset = match.start() + len(balanced[0].rstrip(_TRAILING_PUNCTUATION))
        if re.search(r"//[\w[]|\.\w", text[match.start() : offset]):  # "https://..." has no host
            yield match.start(), offset
        offset = max(offset, match.end() - 2048)  # "[URL](URL)" holds a second URL; the bound limits rescanning


def find_urls(text: str) -> list[str]:
    """Return the distinct URLs among the words of `text`, with a scheme and without surrounding punctuation."""
    return list(dict.fromkeys(_add_scheme(text[start:end]) for start, end in _iter_url_spans(text)))


def remove_urls(text: str) -> str:
    """Return `text` without the URLs that `find_urls` finds in it."""
    offsets = [0, *(offset for span in _iter_url_spans(text) for offset in span), len(text)]
    return "".join(text[start:end] for start, end in zip(offsets[::2], offsets[1::2], strict=True))


def get_outlet(url: str | None) -> str | None:
    """Return the host of `url` without a prefix such as "www.", or None if it is not a URL.

    A Wayback Machine URL gives the archived site's host. Subdomains are kept, since they may have different owners.
    """
    if not (url := (url or "").strip()):
        return None
    if (archived_url := _WAYBACK_PREFIX.sub("", url)) != url:
        url = _add_scheme(re.sub(r"^(https?):/+", r"\1://", archived_url))
    try:
        host = urlsplit(parse_url(url) or "").hostname
    except ValueError:
        return None
    return host and _EDITION_PREFIX.sub("", host.rstrip("."))
