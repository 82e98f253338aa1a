"""Strip HTML from a page, a feed fragment, or plain text that may contain an unmatched angle bracket."""

import html
import re
from html.parser import HTMLParser

FILLER = "\0"  # replaces markup to preserve offsets; later steps ignore it
_ENTITY = re.compile(r"&(?:amp;)?(#?\w{1,8};)")
# A tag with attributes must contain "=". Otherwise "<b and c>" in "a <b and c> d" would be removed.
_MARKUP_START = re.compile(
    r"""<(?:(?P<comment>!--)|(?:!doctype|\?xml)\b[^<>]*+>|/[a-z][\w:-]*+\s*+>"""
    r"""|(?P<name>[a-z][\w:-]*+)(?:\s*+/?|(?:\s++[\w:-]++){1,9}\s*+=(?:"[^"]{0,20000}+"|[^<>])*+)>)?""",
    re.IGNORECASE,
)
_INVISIBLE_TAGS = frozenset({"script", "style", "noscript", "template", "svg", "iframe"})
_INLINE_TAGS = frozenset("a abbr b cite code del em font i ins mark q s small span strong sub sup time u wbr".split())


class _MarkupBlanker(HTMLParser):
    """Copies visible text, and replaces everything else with `FILLER`."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text
        self._invisible_tag: str | None = None
        self.parts: list[str] = []
        self._length = 0

    def _append_part(self, part: str) -> None:
        start = self.getpos()[1]
        self.parts += [FILLER * (start - self._length), part]
        self._length = start + len(part)

    def _append_line_break(self, name: str) -> None:
        if name not in _INLINE_TAGS and name not in _INVISIBLE_TAGS and not self._invisible_tag:
            self._append_part("\n")

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._append_line_break(tag)
        self._invisible_tag = self._invisible_tag or (tag if tag in _INVISIBLE_TAGS else None)

    def handle_endtag(self, tag: str) -> None:
        self._append_line_break(tag)
        self._invisible_tag = None if tag == self._invisible_tag else self._invisible_tag

    def handle_data(self, data: str) -> None:
        if not self._invisible_tag:
            start = self.getpos()[1]
            self._append_part(self._text[start : start + len(data)])


def blank_markup(text: str) -> str:
    """Return `text` at the same length, with `FILLER` or a newline replacing tags, comments and scripts.

    A comment or script that is never closed is not markup, so it cannot hide the rest of `text`.
    """
    if "<" not in text:
        return text
    last_closer_offsets = {
        match[1].lower(): match.start() for match in re.finditer(r"(-->|(?<=</)[A-Za-z]++(?=\s*+>))", text)
    }

    def blank_unless_markup(match: re.Match[str]) -> str:
        name = (match["name"] or "").lower()
        closer = "-->" if match["comment"] else name if name in _INVISIBLE_TAGS else None
        is_closed = closer is None or last_closer_offsets.get(closer, -1) >= match.end()
        return match[0] if is_closed and match[0] != "<" else " " * len(match[0])

    text = _MARKUP_START.sub(blank_unless_markup, text)
    parser = _MarkupBlanker(text)
    # On one line and without entities, the parser's columns are offsets in the text.
    parser.feed(text.replace("\n", " ").replace("&", "+"))
    parser.close()
    return "".join(parser.parts).ljust(len(text), FILLER)


def strip_markup(text: str) -> str:
    """Return `text` without tags, comments and scripts, and with entities decoded, including doubly escaped ones."""
    text = blank_markup(text)
    if "&" in text:
        text = blank_markup(_ENTITY.sub(lambda entity: html.unescape(f"&{entity[1]}"), text))
    return text.replace(FILLER, "")
