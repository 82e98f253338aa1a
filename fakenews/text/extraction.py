"""Extract the article from the HTML of a web page. No network request is made."""

import re
import warnings
from collections.abc import Iterable
from copy import deepcopy
from itertools import chain, pairwise
from typing import NamedTuple

from lxml.html import HtmlElement, document_fromstring

from fakenews.errors import ArticleError
from fakenews.text.normalization import fold_text
from fakenews.text.page_structure import analyze_page
from fakenews.text.paragraphs import ParagraphGroups, get_path

with warnings.catch_warnings(action="ignore"):  # urllib3 warns about SOCKS proxies, which are not used
    import trafilatura
    from htmldate import find_date
    from trafilatura.metadata import extract_title, extract_url

_NO_ARTICLE_MESSAGE = "No article was found in the page. If your browser shows one, copy its text instead."
_MIN_ARTICLE_WORDS = 25
_MIN_ARTICLE_WORDS_WITH_NOTICE = 60
_MAX_NOTICE_WORDS = 120  # a longer paragraph that mentions cookies or JavaScript is about that subject
_MIN_RELIABLE_WORDS = 200
_MIN_SECTION_COVERAGE = 0.8
_MIN_SECTION_FRACTION = 1 / 3  # sections with less than this fraction of trafilatura's words are not the body
_META_XPATH = "normalize-space(//meta[@property='{}']/@content)"
_ERROR_TITLE = re.compile(
    r"(?:\W|[45]\d\d|oops|sorry|error|erro|http|th(?:e|at|is)|page|pagina|file|not found|can.{1,4}t be found"
    r"|nao encontrada|forbidden|access denied|acesso negado|unauthorized|bad gateway|gateway time-?out"
    r"|internal server|service|temporarily|unavailable"
    r"|too many requests|just a moment|um momento|attention required|are you a robot)++"
)
_NOTICE = re.compile(
    r"\b(?:we(?: and our [\w ]{0,20}partners)?|this (?:web)?site) uses? cookies|\b(?:usa|utiliza)(?:mos)? cookies"
    r"|\bby clicking \W?(?:i )?(?:accept|agree|allow)|\b(?:enable|turn on|requires|ative o|habilite o) javascript"
    r"|\bjavascript (?:is|must be) (?:disabled|required|enabled|not available)|\bchecking your browser"
    r"|\byou(?: are|'re) (?:a human|human|not a (?:ro)?bot)\b|\bvoce (?:e humano|nao e um robo)|\bunusual traffic from"
    r"|\bthe security of your connection|\bsecurity service to protect|\bray id\b"
    r"|\bpage (?:that )?you(?: are|'re| were)? (?:looking for|requested)|\bnothing was found at this"
    r"|\bpagina que (?:voce )?(?:procura|esta procurando)|\bsubscribe (?:now )?to (?:continue|keep) reading"
)
_NOTICE_SUBJECT = re.compile(r"cookie|consent|privacy|privacidade|browser|navegador|javascript|your (?:data|device)")


class ExtractedPage(NamedTuple):
    """The article of a page, with the URL, site name and publication date that the page declares."""

    title: str
    text: str
    url: str | None
    site: str
    date: str | None


def _normalize_text(text: str) -> str:
    return fold_text(text).casefold()


def _count_words(lines: Iterable[str]) -> int:
    return sum(len(line.split()) for line in lines)


def _get_text(element: HtmlElement) -> str:
    return " ".join(element.text_content().split())


def _find_headline(root: HtmlElement, titles: list[str]) -> HtmlElement | None:
    """Return the longest heading that one of `titles` contains. The first h1 may be the name of the site."""
    headings = {heading: _normalize_text(_get_text(heading)) for heading in root.iter("h1", "h2")}
    candidates = [
        heading
        for heading, text in headings.items()
        if any(text in title and 3 * len(text) > len(title) for title in titles)
    ]
    return max(candidates, key=lambda heading: len(headings[heading]), default=root.find(".//article//h1"))


def _run_trafilatura(root: HtmlElement, *, fast: bool) -> str:
    document = trafilatura.bare_extraction(root, fast=fast, include_comments=False)
    return (isinstance(document, trafilatura.settings.Document) and document.text) or ""


def _isolate_sections(sections: ParagraphGroups) -> HtmlElement:
    """Return a page that holds only `sections`, without attributes on the path to any of their paragraphs."""
    for paragraph in chain.from_iterable(sections.values()):
        for element in get_path(paragraph):
            element.attrib.clear()
    root = document_fromstring("<html><body><article></article></body></html>")
    for section in sections:
        if not any(ancestor in sections for ancestor in section.iterancestors()):
            section_copy = deepcopy(section)
            section_copy.tag, section_copy.tail = "div", None
            root.find("body/article").append(section_copy)
    return root


def _contains_sections(text: str, sections: ParagraphGroups) -> bool:
    word_pairs = set(pairwise(text.split()))
    for paragraphs in sections.values():
        expected_pairs = set(pairwise(" ".join(map(_get_text, paragraphs)).split()))
        if len(expected_pairs & word_pairs) < _MIN_SECTION_COVERAGE * len(expected_pairs):
            return False
    return True


def _extract_body(root: HtmlElement, sections: ParagraphGroups) -> str:
    """Return the body text.

    Trafilatura selects elements by class name, and pads a short result with any other text of the page. So if its
    result is short or omits a section, it is run again on `sections` alone.
    """
    text = _run_trafilatura(root, fast=True)
    is_long = (word_count := _count_words([text])) >= _MIN_RELIABLE_WORDS
    if is_long and _contains_sections(text, sections):
        return text
    section_text = _run_trafilatura(_isolate_sections(sections), fast=True) if sections else ""
    if _count_words([section_text]) >= max(_MIN_ARTICLE_WORDS, _MIN_SECTION_FRACTION * word_count):
        return section_text
    return text if is_long else _run_trafilatura(root, fast=False)


def _remove_notices(lines: list[str]) -> list[str]:
    """Return `lines` without cookie, bot-check and paywall notices, or nothing if too little else remains."""
    body = [
        line for line in lines if len(line.split()) > _MAX_NOTICE_WORDS or not _NOTICE.search(_normalize_text(line))
    ]
    if len(body) == len(lines):
        return body if _count_words(body) >= _MIN_ARTICLE_WORDS else []
    # The remaining lines may continue the notice.
    unrelated_lines = (line for line in body if not _NOTICE_SUBJECT.search(_normalize_text(line)))
    return body if _count_words(unrelated_lines) >= _MIN_ARTICLE_WORDS_WITH_NOTICE else []


def extract_article(html: str) -> ExtractedPage:
    """Return the article in `html`, without comments, advertisements and navigation.

    Raises:
        ArticleError: The page has no article: it is a front page, a cookie notice, a bot check or an error page.
    """
    if (root := trafilatura.load_html(html)) is None:
        raise ArticleError(_NO_ARTICLE_MESSAGE, "too_short")
    titles = list(map(_normalize_text, root.xpath("(//title)[1]/text() | //meta[@property='og:title']/@content")))
    # Separate lookups: trafilatura's full metadata search, which includes authors and tags, adds 50% to the time.
    url = root.xpath(_META_XPATH.format("og:url")) or extract_url(root)
    site = root.xpath(_META_XPATH.format("og:site_name"))
    for element in root.xpath("//script[not(contains(@type, 'json'))] | //style | //svg"):
        element.drop_tree()
    heading = _find_headline(root, titles)
    headline = "" if heading is None else _get_text(heading)
    headline = headline or root.xpath(_META_XPATH.format("og:title")).partition(" | ")[0] or extract_title(root) or ""
    layout = analyze_page(root, heading)
    for element in layout.noise:
        element.drop_tree()
    date = find_date(root, extensive_search=False, original_date=True, url=url)
    page_names = [_normalize_text(headline), *(re.split(r" [-|] ", title)[0] for title in titles)]
    if layout.is_listing or any(map(_ERROR_TITLE.fullmatch, page_names)):
        raise ArticleError(_NO_ARTICLE_MESSAGE, "too_short")
    lines = [
        line for line in _extract_body(root, layout.sections).split("\n") if _normalize_text(line) != page_names[0]
    ]
    if not (body := _remove_notices(lines)):
        raise ArticleError(_NO_ARTICLE_MESSAGE, "too_short")
    return ExtractedPage(str(headline), "\n\n".join(body), url and str(url), str(site), date)
