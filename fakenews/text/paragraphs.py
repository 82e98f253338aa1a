"""Count the words in every element of an HTML tree, and identify its paragraphs and their containers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from lxml.html import HtmlElement

HEADING_TAGS = ("h1", "h2", "h3", "h4", "h5", "h6")
INLINE_TAGS = frozenset("a abbr b br cite code em font i mark q s small span strong sub sup u".split())
MAX_LABEL_WORDS = 5
_MIN_PARAGRAPH_WORDS = 10
_MIN_LINK_FRACTION = 0.7
ParagraphGroups = dict[HtmlElement, list[HtmlElement]]  # by container, in document order


def get_path(element: HtmlElement | None) -> list[HtmlElement]:
    """Return `element` and its ancestors, innermost first."""
    return [] if element is None else [element, *element.iterancestors()]


def get_signature(element: HtmlElement) -> tuple[object, str]:
    """Return the tag and first class, which the repetitions of one template share."""
    return element.tag, next(iter(element.get("class", "").split()), "")


class MeasuredPage:
    """The word count of every element, computed in one pass, and the paragraphs that those counts identify."""

    def __init__(self, root: HtmlElement, headline: HtmlElement | None) -> None:
        self.root, self.headline_path = root, set(get_path(headline))
        self.positions = {element: index for index, element in enumerate(root.iter())}
        self.headline_position = 0 if headline is None else self.positions[headline]
        self.word_counts: Counter[HtmlElement] = Counter()
        self.paragraphs: dict[HtmlElement, int] = {}  # the number of words outside child blocks
        self.labels: list[HtmlElement] = []  # the elements that open with a few words of their own
        self._link_counts: Counter[HtmlElement] = Counter()
        block_counts: Counter[HtmlElement] = Counter()
        for element in list(self.positions)[:0:-1]:
            parent, tag, text, tail = element.getparent(), element.tag, element.text, element.tail
            if tail and not tail.isspace():
                self.word_counts[parent] += len(tail.split())
            child_count = self.word_counts.get(element, 0)
            if tag == "script" or not (word_count := child_count + len((text or "").split())):
                continue
            self.word_counts[element] = word_count
            self.word_counts[parent] += word_count
            if tag == "a" and not re.match(r"#.", element.get("href", "#anchor")):
                self._link_counts[element] = word_count
            self._link_counts[parent] += self._link_counts.get(element, 0)
            if 0 < word_count - child_count <= MAX_LABEL_WORDS and not self.is_link(element):
                self.labels.append(element)
            block_count = block_counts.get(element, 0)
            block_counts[parent] += block_count if tag in INLINE_TAGS else word_count
            is_text_block = tag not in INLINE_TAGS and tag not in HEADING_TAGS
            if is_text_block and word_count - block_count >= _MIN_PARAGRAPH_WORDS and not self.is_link(element):
                self.paragraphs[element] = word_count - block_count
        self.paragraphs = dict(reversed(self.paragraphs.items()))
        self.containers = {paragraph: self._find_container(paragraph) for paragraph in self.paragraphs}
        # The parent of a single paragraph is a container too, if its template holds several elsewhere.
        signatures = {get_signature(container) for container in self.containers.values() if container.get("class")}
        for paragraph, container in self.containers.items():
            if container is not paragraph and get_signature(paragraph.getparent()) in signatures:
                self.containers[paragraph] = paragraph.getparent()

    def is_link(self, element: HtmlElement) -> bool:
        """Return whether most words of `element` are in links to other pages."""
        return self._link_counts.get(element, 0) > _MIN_LINK_FRACTION * self.word_counts[element]

    def count_words(self, elements: Iterable[HtmlElement]) -> int:
        """Return the number of words in `elements`. A paragraph's child blocks are not counted."""
        return sum(self.paragraphs.get(element) or self.word_counts[element] for element in elements)

    def get_wrapper(self, element: HtmlElement) -> HtmlElement:
        """Return the outermost element below the root that has the text of `element` and no other."""
        while (parent := element.getparent()) is not self.root and self.word_counts[parent] == self.word_counts[
            element
        ]:
            element = parent
        return element

    def _find_container(self, paragraph: HtmlElement) -> HtmlElement:
        """Return the element that holds `paragraph` and its neighbors, which is itself if `<br>` divides it."""
        if paragraph.tag != "p" and paragraph.find("br") is not None:
            return paragraph
        container = self.get_wrapper(paragraph).getparent()
        is_list_item = container.tag in ("ul", "ol") and paragraph.tag == "li"
        return container.getparent() if is_list_item else container

    def group_paragraphs(self, excluded: Iterable[HtmlElement]) -> ParagraphGroups:
        """Group the paragraphs that follow the headline and are outside the `excluded` elements."""
        excluded_set, groups = set(excluded) - self.headline_path, defaultdict(list)
        for paragraph in self.paragraphs:
            follows_headline = self.positions[paragraph] >= self.headline_position or paragraph in self.headline_path
            if follows_headline and excluded_set.isdisjoint(get_path(paragraph)):
                groups[self.containers[paragraph]].append(paragraph)
        return dict(groups)
