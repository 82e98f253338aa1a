"""Parse text that mainly lists links: a bare list, a list with titles, or a short message with a link."""

import re
from collections.abc import Iterator
from itertools import pairwise

from fakenews.sources.documents import parse_markdown
from fakenews.sources.types import Document, SourceRecord, attach_links, count_words, make_link_record
from fakenews.sources.urls import Link, find_urls, parse_url_list, remove_urls, strip_list_marker

MAX_MESSAGE_WORDS = 60  # a longer text is an article, whose links are citations
_MAX_TITLE_WORDS = 30
_MARKDOWN_LINK = re.compile(r"(?<!!)\[([^\[\]]*+)]\((https?://(?:[^\s()]|\([^\s()]*+\))++)(?: \"[^\"]*+\")?\)")
_FRONT_MATTER = re.compile(r"\A---\r?\n\w+:.*?\n---\r?\n", re.DOTALL)
_TITLE_PADDING = " \t-–—:|,;*_<>()[]\"'"


def _split_line(line: str) -> tuple[list[str], str]:
    """Return the URLs on `line`, and its other words."""
    line = _MARKDOWN_LINK.sub(r"\1 \2 ", strip_list_marker(line)).removeprefix("[ ] ").removeprefix("[x] ")
    urls = find_urls(line) or (parse_url_list(line) if count_words(line) == 1 else [])
    return urls, " ".join(remove_urls(line).split()).strip(_TITLE_PADDING) if not parse_url_list(line) else ""


def _is_heading(line: str) -> bool:
    return line.startswith("#") or line.rstrip("*_").endswith(":") or not any(map(str.isalnum, line))


def _is_titled_list(text: str) -> bool:
    lines = [line for line in map(str.strip, text.splitlines()) if line]
    entries = [_split_line(line) for line in lines if not line.startswith("#")]
    link_count = sum(bool(urls) for urls, _ in entries)
    if not link_count or any(count_words(title) > _MAX_TITLE_WORDS for _, title in entries):
        return False
    # In prose, a link is followed by more of its sentence.
    if any(re.search(r"\w.*(?:://|www\.)\S++ +[a-z]++ ", line[:2000]) for line in lines):
        return False
    other_count = sum(not (_is_heading(line) or _split_line(line)[0]) for line in lines)
    if link_count == 1:  # one link among other words is a message
        return not other_count and any(
            _MARKDOWN_LINK.fullmatch(strip_list_marker(line)) or parse_url_list(line) for line in lines
        )
    # An article may end with a list of its sources: most of its lines are neither links nor their titles.
    other_word_count = sum(
        count_words(title)
        for (urls, title), (next_urls, _) in pairwise([*entries, ([], "")])
        if not urls and not next_urls
    )
    return other_count <= link_count + 2 and other_word_count <= _MAX_TITLE_WORDS


def is_url_list(prefix: str) -> bool:
    """Return whether `prefix`, the start of a text, has only URLs. Its last line may be truncated."""
    return bool(parse_url_list(prefix.rpartition("\n")[0]) or parse_url_list(prefix))


def has_links(prefix: str) -> bool:
    """Return whether the text that starts with `prefix` is a list of links, or a short message with one."""
    if (body := _FRONT_MATTER.sub("", prefix)) != prefix:  # whose own URL is no link to follow
        return _is_titled_list(body)
    if not find_urls(prefix):
        return bool(parse_url_list(prefix))
    return count_words(prefix) < MAX_MESSAGE_WORDS or bool(parse_url_list(prefix)) or _is_titled_list(prefix)


def parse_link_list(document: Document) -> Iterator[SourceRecord]:
    """Yield a record for each link, and one for any other text but headings.

    Only a bare list that the user named may reach private hosts. A list with other words may be anyone's.
    """
    text = document.read_text()
    if urls := parse_url_list(text):
        for url in urls:
            yield make_link_record(Link(url, document.is_user_supplied, document.allowed_private_host))
        return
    text = _FRONT_MATTER.sub("", text)
    if count_words(text) < MAX_MESSAGE_WORDS and not _is_titled_list(text):
        is_markdown = document.name.lower().endswith((".md", ".markdown"))  # a short article, not a message
        yield from parse_markdown(document) if is_markdown else [attach_links(SourceRecord(text=text))]
        return
    titles: dict[str, str] = {}
    other_lines: list[str] = []
    previous_title = ""
    for line in filter(None, map(str.strip, text.splitlines())):
        urls, title = ([], "") if re.match(r"#+\s*(?:\w+://|www\.)", line) else _split_line(line)
        if urls and not title and previous_title and count_words(previous_title) <= _MAX_TITLE_WORDS:
            title = other_lines.pop()
        for url in urls:
            titles[url] = titles.get(url) or title
        if previous_title := "" if urls or _is_heading(line) else title:
            other_lines.append(title)
    for url, title in titles.items():
        yield make_link_record(Link(url, False, document.allowed_private_host), title=title or None)
    if other_lines:
        yield SourceRecord(text="\n".join(other_lines))
