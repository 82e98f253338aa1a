"""Parse plain text, HTML pages and Markdown."""

import re
from collections.abc import Iterator
from dataclasses import replace

from fakenews.errors import ArticleError, SourceError
from fakenews.sources.types import (
    Document,
    SourceRecord,
    check_character_count,
    extract_paragraphs,
    split_title_and_body,
)
from fakenews.sources.urls import get_outlet

_HEAD_CHARACTERS = 2000
_REPORT_MARKER = '<meta name="generator" content="fakenews">'
_SAVED_FROM_COMMENT = re.compile(r"<!--\s*(?:saved from url=\(\d+\)|Page saved with SingleFile\s+url: )(\S+)")


def parse_text(document: Document) -> Iterator[SourceRecord]:
    """Yield the whole text as one article, without a separate title."""
    yield SourceRecord(text=document.read_text())


def parse_html(document: Document) -> Iterator[SourceRecord]:
    """Yield the page's article. A saved page's URL is the one that the browser recorded, or else its canonical URL.

    Raises:
        SourceError: The page has no article, or is a report of this program.
    """
    from fakenews.text.extraction import extract_article  # imports trafilatura

    html = document.read_text(is_markup=True)
    if _REPORT_MARKER in html[:_HEAD_CHARACTERS]:  # a directory may hold the report of its previous run
        raise SourceError("The page is a report of this program, not an article.")
    try:
        page = extract_article(html)
    except ArticleError as error:
        raise SourceError(str(error)) from error
    urls = [document.url, *_SAVED_FROM_COMMENT.findall(html[:_HEAD_CHARACTERS]), page.url]
    url = next(filter(get_outlet, urls), None)
    yield SourceRecord(title=page.title, text=page.text, url=url, outlet=get_outlet(url) or page.site, date=page.date)


def _split_front_matter(text: str) -> tuple[dict[str, str], str]:
    """Return the scalar fields of the YAML front matter, and the rest of `text`. Invalid front matter is text."""
    import frontmatter
    import yaml

    handler = frontmatter.YAMLHandler()
    try:
        front_matter, body = handler.split(text) if handler.detect(text) else ("", text)
        fields = handler.load(front_matter, Loader=yaml.BaseLoader)  # which leaves dates and numbers as strings
    except ValueError, RecursionError, yaml.YAMLError:
        return {}, text
    if not isinstance(fields, dict):  # two thematic breaks enclose a paragraph
        return {}, text
    return {key.lower(): value for key, value in fields.items() if isinstance(value, str)}, body


def parse_markdown(document: Document) -> Iterator[SourceRecord]:
    """Yield the article, with the title, URL and date that a web clipper records in the front matter."""
    from markdown_it import MarkdownIt

    text = document.read_text()
    check_character_count(len(text))
    fields, body = _split_front_matter(text.lstrip())
    paragraphs = extract_paragraphs(MarkdownIt().enable(["table", "strikethrough"]).render(body))
    if title := fields.get("title"):
        article = SourceRecord(title=title, text="\n\n".join(filter(title.__ne__, paragraphs)))
    else:
        article = split_title_and_body(paragraphs)
    url = next(filter(get_outlet, map(fields.get, ("url", "source"))), None)
    yield replace(article, url=url, date=fields.get("date"))
