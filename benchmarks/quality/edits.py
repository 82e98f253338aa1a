"""Edits that should not change a score, and sentences that should not lower one."""

import re
from collections.abc import Callable
from string import ascii_letters
from typing import NamedTuple

from fakenews.text.articles import join_article

type Renderer = Callable[[str, str], str]  # from a title and a text to an article


class Edit(NamedTuple):
    """Two renderings of one article."""

    edited: Renderer
    original: Renderer = join_article


def _edit_title(transform: Callable[[str], str]) -> Renderer:
    return lambda title, text: join_article(transform(title), text)


def _edit_article(transform: Callable[[str], str]) -> Renderer:
    return lambda title, text: transform(join_article(title, text))


def _replace_characters(originals: str, replacements: str) -> Renderer:
    return _edit_article(lambda article: article.translate(str.maketrans(originals, replacements)))


def _prepend_text(words: str) -> Renderer:
    return lambda title, text: join_article(title, words + text)


def _append_text(words: str) -> Renderer:
    return _edit_article(lambda article: f"{article}\n\n{words}")


def _wrap_paragraphs(template: str) -> Renderer:
    return lambda title, text: join_article(title, re.sub(r".+", lambda line: template.format(line[0]), text))


def _map_words(transform: Callable[[str], str]) -> Callable[[str], str]:
    """Return a function that applies `transform` to each word that is not all uppercase."""
    return lambda title: " ".join(word if word.isupper() else transform(word) for word in title.split(" "))


_BOLD_LETTERS = "".join(map(chr, [*range(0x1D5EE, 0x1D608), *range(0x1D5D4, 0x1D5EE)]))
_FULL_WIDTH_LETTERS = "".join(chr(ord(letter) + 0xFEE0) for letter in ascii_letters)
_SENTENCE_CASE = _edit_title(lambda title: title[:1].upper() + _map_words(str.lower)(title)[1:])

EDITS = {
    "Title Case against sentence case": Edit(_edit_title(_map_words(str.capitalize)), _SENTENCE_CASE),
    "A headline wholly in capitals": Edit(_edit_title(str.upper)),
    "HTML tags and comments": Edit(_wrap_paragraphs('<!-- wp:paragraph -->\n<p class="body">{}</p>')),
    "A script and a style sheet": Edit(_prepend_text("<script>track('hoax');</script><style>p {top: 0}</style>")),
    "Cyrillic look-alike letters": Edit(_replace_characters("aeocp", "аеоср")),
    "Bold letters": Edit(_replace_characters(ascii_letters, _BOLD_LETTERS)),
    "Full-width letters": Edit(_replace_characters(ascii_letters, _FULL_WIDTH_LETTERS)),
    "A dateline": Edit(_prepend_text("WASHINGTON (Reuters) - ")),
    "A dateline of an unknown agency": Edit(_prepend_text("Tromsø, May 4 (NordWire) -- ")),
    "A byline": Edit(_prepend_text("By Firstname Surname, Staff Writer\n")),
    "A photo credit at the start": Edit(_prepend_text("Photo: Firstname Surname/AFP\n")),
    "A photo credit at the end": Edit(_append_text("Featured image via Firstname Surname/Getty Images")),
    "An outlet's name after the headline": Edit(_edit_title(lambda title: f"{title} - Breitbart")),
    "The headline repeated in the body": Edit(lambda title, text: join_article(title, f"{title}\n{text}")),
    "A footer that no rule knows": Edit(
        _append_text("Our newsroom depends on readers like you. Please consider a donation today.")
    ),
    "Straight quotes made curly": Edit(_replace_characters("\"'", "”’")),
    "Line ends removed": Edit(_edit_article(lambda article: article.replace("\n", " "))),
    "Windows line ends and no-break spaces": Edit(
        _edit_article(lambda article: article.replace("\n", "\r\n").replace(" ", "\xa0 "))
    ),
}

MANIPULATIVE_SENTENCES = (
    "They don't want you to know the truth.",
    "Please share this before they delete it, the government is hiding the cure!",
    "Wake up, people, the mainstream media is lying to you!",
    "The globalist elites are covering it all up.",
    "This is the SHOCKING secret that Big Pharma tried to bury!",
    "Do your own research and you will see that it is all a hoax.",
)
