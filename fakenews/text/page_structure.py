"""Locate an article's body in an HTML tree, and the comments, advertisements and teasers around it.

The body is located from the position and amount of prose. Class names and ids are only weak evidence: they can remove
an element beside the body, but never the body.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from lxml.html import HtmlElement

from fakenews.text.normalization import fold_text
from fakenews.text.paragraphs import (
    HEADING_TAGS,
    INLINE_TAGS,
    MAX_LABEL_WORDS,
    MeasuredPage,
    ParagraphGroups,
    get_path,
    get_signature,
)

_PERIPHERAL_TAGS = ("head", "aside", "nav", "footer", "dialog", "figure", "noscript", "template", "select", "button")
_MIN_TITLE_WORDS = 3
_MAX_ADVERTISEMENT_WORDS = 80
_MAX_ADVERTISEMENT_PARAGRAPHS = 2  # a longer labeled block is a sponsored article
_MAX_TEASER_WORDS = 120
_MIN_TEASER_COUNT = 3
_MIN_BODY_WORDS_AMONG_TEASERS = 60
_SATURATION_WORDS = 150  # more prose than this makes a container no likelier to be the body
_DISTANCE_SCALE_WORDS = 100  # this much prose between the headline and a container quarters its score
_NOISE_NAME_WEIGHT = 0.7

_NOISE_NAME = re.compile(
    r"\b(?:(?P<advertisement>ads?|advert\w*|sponsored)|comments?)\b|consent|gdpr|onetrust"
    r"|cookie.?(?:ba|notice|law|pop|bot|wall)"
)
# Labels are matched against the whole text of an element, without case or accents.
_ADVERTISEMENT_LABEL = re.compile(
    r"\W*(?:ads?|advert(?:isement)?s?|(?:sponsored|promoted)(?: (?:content|links?|post|stories|by .+))?"
    r"|(?:paid|partner) (?:content|post)|publicidade?|anuncios?|(?:conteudo |contenido )?patrocinado)\W*"
)
_COMMENTS_LABEL = re.compile(
    r"\W*(?:(?:\d+ |(?:readers?|user|your|top|latest|all)\W{1,2})?(?:comments|comentarios)(?: d\w+ (?:los )?le\w+)?"
    r"|(?:\d+|one) (?:comment|comentario|responses?|repl(?:y|ies)|respostas?|respuestas?)(?: (?:on|to) \".+)?"
    r"|(?:\d+|one) thoughts? on \".+|leave a (?:comment|reply)|join the (?:discussion|conversation)|have your say"
    r"|de[ij]\w+ \w+ comentario)[\W\d]*"
)
_COMMENT_METADATA = re.compile(r"\W*(?:reply|responder|.*\b(?:ago|says|wrote|disse|dice)|(?:ha|hace) \d+ \w+)\W*")
_AUTHOR_NAME = re.compile(r"[-–— @]*[^\W\d][^?!]*")


class PageLayout(NamedTuple):
    """The parts of a page.

    Attributes:
        sections: The elements that hold the body, with their paragraphs. Empty if the page has no prose.
        noise: Comments, advertisements, teasers and consent dialogs.
        is_listing: Whether the page is a list of teasers, such as a front page.
    """

    sections: ParagraphGroups
    noise: set[HtmlElement]
    is_listing: bool


def _match_noise_name(element: HtmlElement) -> re.Match[str] | None:
    return _NOISE_NAME.search(f"{element.get('id', '')} {element.get('class', '')}".lower().replace("_", "-"))


def _matches_label(pattern: re.Pattern[str], text: str) -> bool:
    return len(text := text.strip()) < 200 and bool(pattern.fullmatch(fold_text(text).casefold()))


def _find_teasers(page: MeasuredPage) -> list[list[HtmlElement]]:
    """Return the elements of each teaser: a title that links to another page, and a short summary."""
    titles = {}
    for element in page.root.iter("a", *HEADING_TAGS):
        if (
            page.word_counts[element] >= _MIN_TITLE_WORDS
            and page.is_link(element)
            and element not in page.headline_path
        ):
            title = page.get_wrapper(element)
            has_heading = next(title.iter(*HEADING_TAGS), None) is not None
            if has_heading or (title.getnext() in page.paragraphs and title.getparent() not in page.paragraphs):
                titles[title] = has_heading
    title_counts, teasers = Counter(title.getparent() for title in titles), []
    for title, has_heading in titles.items():
        card = title.getparent()
        if title_counts[card] == 1 and card not in page.headline_path:
            elements = [card]
        elif has_heading and title_counts[card] > 1:
            elements = [title, *takewhile(lambda sibling: sibling not in titles, title.itersiblings())]
        else:
            continue
        if sum(page.word_counts[element] for element in elements) <= _MAX_TEASER_WORDS:
            teasers.append(elements)
    return teasers if len(teasers) > 1 else []


def _find_labeled_advertisements(page: MeasuredPage) -> Iterator[HtmlElement]:
    """Yield each short block that opens or closes with a label such as "Advertisement", or else the label alone."""
    labeled_elements = page.root.xpath("//body//*[@aria-label]")
    blocks = [
        element for element in labeled_elements if _matches_label(_ADVERTISEMENT_LABEL, element.get("aria-label"))
    ]
    blocks += page.root.xpath("//a[contains(@rel, 'sponsored')]/ancestor::div[1]")
    for label in page.labels:
        if _matches_label(_ADVERTISEMENT_LABEL, label.text):
            wrapper = page.get_wrapper(label)
            parent = wrapper.getparent()
            if label.text.strip() != label.text_content().strip():  # the label is the first text of its block
                blocks.append(label)
            elif parent not in page.paragraphs or wrapper.tag not in INLINE_TAGS:
                yield wrapper
                is_first = not (parent.text or "").strip() and wrapper.getprevious() not in page.word_counts
                is_last = wrapper.tag in INLINE_TAGS and wrapper.getnext() is None
                is_empty_slot = len(wrapper) > 1  # a script fills it, so the text after it is not its content
                if (is_first or is_last) and not is_empty_slot and parent is not page.root:
                    blocks.append(parent)
            elif not (parent.text or "").strip() and (
                parent.tag == "div" or ":" in label.text + (wrapper.tail or "")[:1]
            ):
                blocks.append(parent)
    for block in blocks:
        surrounding_count = page.word_counts[page.get_wrapper(block).getparent()] - page.word_counts[block]
        is_short = page.word_counts[block] <= min(surrounding_count, _MAX_ADVERTISEMENT_WORDS)
        if is_short and sum(element in page.paragraphs for element in block.iter()) <= _MAX_ADVERTISEMENT_PARAGRAPHS:
            yield block


def _find_labeled_comments(page: MeasuredPage, start: int) -> Iterator[HtmlElement]:
    """Yield each label such as "12 comments" after position `start`, and the elements that it introduces."""
    visited: set[HtmlElement] = set()
    for label in {*page.labels, *page.root.iter(*HEADING_TAGS)}:
        if page.positions[label] > start and _matches_label(_COMMENTS_LABEL, label.text_content()):
            wrapper = page.get_wrapper(label)
            if wrapper.getparent() in page.paragraphs:  # an emphasized word in a sentence
                continue
            yield wrapper
            is_heading = next(wrapper.iter(*HEADING_TAGS, "summary"), None) is not None
            is_first = wrapper.getprevious() not in page.word_counts and wrapper.getparent() not in page.headline_path
            if not page.is_link(wrapper) and (is_heading or is_first):
                siblings = list(takewhile(lambda sibling: sibling not in visited, wrapper.itersiblings()))
                visited.update(siblings)
                yield from siblings


def _get_author(page: MeasuredPage, record: HtmlElement) -> str | None:
    """Return the name that opens or closes `record`. A record with a heading or figure is a section and has none."""
    if next(record.iter("h1", "h2", "h3", "figure"), None) is None:
        children = [child for child in record if child in page.word_counts]
        for child in children[:1] + children[-1:]:
            name = next(filter(None, map(str.strip, child.itertext())))
            is_name = len(name.split()) < MAX_LABEL_WORDS and _AUTHOR_NAME.fullmatch(name) and name[-1] != "."
            # A paragraph of the body can open with an emphasized word too, but without a separator after it.
            is_separate = (
                record not in page.paragraphs
                or ":" in name[-1] + (child.tail or "")[:1]
                or child.tag not in INLINE_TAGS
            )
            if is_name and is_separate and child not in page.paragraphs and child.tag != "time":
                return name
    return None


def _find_comment_threads(page: MeasuredPage, body: HtmlElement, start: int) -> Iterator[HtmlElement]:
    """Yield the repeated blocks after position `start` that each hold a message and a different author's name."""
    threads = defaultdict(list)
    # A comment is a container of paragraphs, or one paragraph that opens with the name.
    signed_paragraphs = [item for item in page.paragraphs if item.tag != "li" and not (item.text or "").strip()]
    for record in dict.fromkeys([*page.containers.values(), *signed_paragraphs]):
        if page.positions[record] > start and record.tag not in ("blockquote", "tr"):
            threads[get_signature(record), record in page.paragraphs and record.getparent()].append(record)
    for records in threads.values():
        authors = {record: author for record in records if (author := _get_author(page, record))}
        if len(set(authors.values())) > max(2 if records[0] in page.paragraphs else 1, len(records) // 2):
            for record in authors:
                # Inside the body, the same structure may be a list or an interview, so more evidence is required.
                has_metadata = any(_matches_label(_COMMENT_METADATA, text) for text in record.itertext())
                is_inside_body = any(item is body or _is_repetition(item, body) for item in record.iterancestors())
                if has_metadata or not is_inside_body:
                    yield record


def _find_named_noise(page: MeasuredPage, body_paragraphs: list[HtmlElement]) -> Iterator[HtmlElement]:
    """Yield the elements that are hidden or have the class name or id of noise, unless most of the body has it too."""
    signatures = Counter(get_signature(page.get_wrapper(paragraph)) for paragraph in body_paragraphs)
    for element, word_count in page.word_counts.items():
        name = _match_noise_name(element)
        is_noise = name and (not name["advertisement"] or word_count <= _MAX_ADVERTISEMENT_WORDS)
        is_marked = element.get("hidden") is not None or element.get("itemprop") == "comment"
        if (is_noise or is_marked) and 2 * signatures[get_signature(element)] <= len(body_paragraphs):
            yield element


def _select_body(page: MeasuredPage, groups: ParagraphGroups) -> HtmlElement:
    """Return the container with the most prose, discounted by the prose between it and the headline."""
    scores, distance = {}, 0
    for container, paragraphs in groups.items():
        word_count = page.count_words(paragraphs)
        score = min(word_count, _SATURATION_WORDS) / (1 + distance / _DISTANCE_SCALE_WORDS) ** 2
        if len(paragraphs) == 1 and paragraphs[0] is not container:
            score /= 2
        if any(map(_match_noise_name, set(get_path(container)) - page.headline_path)):
            score *= _NOISE_NAME_WEIGHT
        scores[container] = score
        # Text in other elements is often a caption or a summary list, which precedes the body.
        distance += page.count_words(item for item in paragraphs if item.tag == "p" or item is container)
    return max(scores, key=scores.__getitem__)


def _select_sections(page: MeasuredPage, groups: ParagraphGroups, body: HtmlElement) -> ParagraphGroups:
    """Return the groups that continue `body`: repetitions of its template, and later prose in the same article."""
    article = next((element for element in get_path(body) if element.tag == "article"), None)
    scope = page.get_wrapper(body).getparent() if article is None and body is not page.root else article
    return {
        container: paragraphs
        for container, paragraphs in groups.items()
        if container is body
        or (_is_repetition(container, body) and (article is None or article in container.iterancestors()))
        or (
            sum(paragraph.tag == "p" for paragraph in paragraphs) > 1
            and page.positions[paragraphs[-1]] > page.positions[body]
            and scope in get_path(container)
            and next(container.iter("form", "input"), None) is None
        )
    }


def _is_repetition(element: HtmlElement, original: HtmlElement) -> bool:
    return bool(original.get("class")) and get_signature(element) == get_signature(original)


def analyze_page(root: HtmlElement, headline: HtmlElement | None) -> PageLayout:
    """Divide a page into its body and its noise.

    Args:
        root: The page, without styles and HTML comments. It is not modified.
        headline: The element that holds the headline, if one is known.
    """
    page = MeasuredPage(root, headline)
    teasers = _find_teasers(page)
    teaser_elements = [element for teaser in teasers for element in teaser]
    excluded = [*root.iter(*_PERIPHERAL_TAGS), *root.xpath("//*[@role='dialog']"), *teaser_elements]
    noise = set(_find_labeled_advertisements(page))
    if groups := page.group_paragraphs([*excluded, *noise]):
        noise.update(_find_labeled_comments(page, page.positions[next(iter(groups.values()))[0]]))
        groups = page.group_paragraphs([*excluded, *noise])
    has_teasers = len(teasers) >= _MIN_TEASER_COUNT
    if not groups:
        return PageLayout({}, {*noise, *_find_named_noise(page, [])} - page.headline_path - {root}, has_teasers)

    body = _select_body(page, groups)
    body_paragraphs, body_word_count = groups[body], page.count_words(groups[body])
    noise.update(_find_named_noise(page, body_paragraphs))
    noise.update(_find_comment_threads(page, body, page.positions[body_paragraphs[-1]]))
    # Teasers that are children of the body, or that outweigh it inside its article, are the items of a list article.
    is_mostly_teasers = page.count_words(teaser_elements) > 2 * body_word_count
    articles = {element for element in get_path(body) if element.tag == "article"}
    for element in teaser_elements:
        if element.getparent() is not body and not (is_mostly_teasers and articles.intersection(get_path(element))):
            noise.add(element)
    noise -= page.headline_path
    for container in [*groups, *noise]:
        if container is body or _is_repetition(container, body):
            noise.difference_update(get_path(container))

    is_article = bool(articles) or len(body_paragraphs) > 1 or body_word_count >= _MIN_BODY_WORDS_AMONG_TEASERS
    sections = _select_sections(page, page.group_paragraphs([*excluded, *noise]), body)
    return PageLayout(sections, noise, has_teasers and not is_article)
