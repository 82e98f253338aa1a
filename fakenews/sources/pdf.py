"""Parse a PDF, rebuilding its title and paragraphs from printed lines. Scanned pages go through OCR."""

import re
import statistics
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import takewhile
from operator import attrgetter
from typing import Any, NamedTuple

from fakenews.errors import MissingExtraError, SourceError, require_extra
from fakenews.sources.types import (
    Document,
    SourceRecord,
    check_character_count,
    split_title_and_body,
    wrap_parser_errors,
)

MAX_SCANNED_PAGES = 20
_PDFIUM_LOCK = threading.Lock()  # PDFium is not thread-safe
_RENDER_PIXELS = 2000  # along the longer side of a scanned page
_MAX_SCAN_CHARACTERS = 200  # a scanned page may have a printed header or a scanner's stamp
_MIN_SCAN_COVERAGE = 0.25  # the fraction of the page's area that images cover
_EDGE_LINE_COUNT = 2  # at each end of a page, where running headers and page numbers are
_MIN_TITLE_SCALE, _MIN_DROP_CAP_SCALE = 1.15, 1.8  # times the height of the body text
_FULL_LINE_FRACTION = 0.8  # of the median line length
_SENTENCE_END = re.compile(r"[.!?:…][\"'”’)]?$")
_DROP_CAP = re.compile(r"[\"'“‘«¿¡]?[A-ZÀ-Þ]")
_DROP_CAP_CANDIDATE = re.compile(rf"(?<!\S)({_DROP_CAP.pattern}) *+(?=\S)")
# A browser prints the time and the title in the top margin, and the URL and the page number in the bottom one.
_MARGIN = re.compile(r"\d+[/.-]\d+[/.-]\d+,? \d+:\d\d\b.*|\S+:\S+ \d+/\d+|(?:Page |Página )?\d+(?:(?:/| of | de )\d+)?")


class _Line(NamedTuple):
    text: str
    height: int
    left: float = 0
    top: float = 0
    is_paragraph: bool = False  # it is a whole paragraph from OCR


def _iter_lines(page: Any) -> Iterator[_Line]:
    with closing(page.get_textpage()) as text_page:

        def make_line(text: str, offset: int) -> _Line:
            left, bottom, _, top = text_page.get_charbox(min(offset, text_page.count_chars() - 1), loose=True)
            # PDFium marks a hyphen at the end of a line, and joins the next line to it.
            return _Line(" ".join(re.sub("[\x02\ufffe]", "", text).split()), round(top - bottom), left, top)

        text = text_page.get_text_range()
        for match in re.finditer(r"\S[^\r\n]*", text):
            start, end = match.span()
            # PDFium may put a drop cap at the start of a line, or between two lines that it then joins.
            for letter in _DROP_CAP_CANDIDATE.finditer(text, start, end):
                cap, rest = make_line(letter[1], letter.start()), make_line("", letter.end())
                if cap.height >= _MIN_DROP_CAP_SCALE * rest.height > 0:
                    yield from filter(attrgetter("text"), [make_line(text[start : letter.start()], start), cap])
                    start = letter.end()
            yield make_line(text[start:end], start)


def _is_scanned(page: Any, lines: list[_Line]) -> bool:
    from pypdfium2 import PdfImage

    if sum(len(line.text) for line in lines) > _MAX_SCAN_CHARACTERS:
        return False
    bounds = [item.get_bounds() for item in page.get_objects() if isinstance(item, PdfImage)]
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(bounds) and (not lines or area >= _MIN_SCAN_COVERAGE * page.get_width() * page.get_height())


def _recognize_page(pdf: Any, index: int) -> list[str]:
    from fakenews.sources.images import recognize_paragraphs

    with (
        _PDFIUM_LOCK,
        closing(pdf[index]) as page,
        closing(page.render(scale=_RENDER_PIXELS / max(page.get_size()))) as bitmap,
    ):
        image = bitmap.to_pil().copy()
    return recognize_paragraphs(image)


def _join_drop_caps(lines: list[_Line], body_height: int, words: set[str]) -> list[_Line]:
    """Prefix each drop cap in `lines` to the highest line beside it. `words` are those of the whole document."""
    lines = list(lines)
    caps = [
        line for line in lines if line.height >= _MIN_DROP_CAP_SCALE * body_height and _DROP_CAP.fullmatch(line.text)
    ]
    for cap in caps[:100]:  # bounds the quadratic search
        adjacent_lines = [
            line
            for line in lines
            if cap.height >= _MIN_DROP_CAP_SCALE * line.height
            and 0 < line.left - cap.left < 1.5 * cap.height
            and -line.height < cap.top - line.top < cap.height
        ]
        if line := max(adjacent_lines, key=lambda line: line.top, default=None):
            first_word = re.split(r"\W", line.text)[0].lower()
            # "A" before "council" is a word, and before "fter" is not.
            is_word = (
                cap.text[-1] in "AEIOYÀÉ" and first_word in words and cap.text[-1].lower() + first_word not in words
            )
            lines[lines.index(line)] = line._replace(text=cap.text + " " * is_word + line.text)
            lines.remove(cap)
    return lines


def _remove_margins(pages: list[list[_Line]], body_height: int) -> list[list[_Line]]:
    """Remove page numbers, and the lines that repeat at the edge of most pages in another size than the body."""

    def strip_numbers(line: _Line) -> tuple[str, int]:
        return re.sub(r"\d+", "", line.text), line.height

    def is_margin(line: _Line) -> bool:
        is_repeated = line.height != body_height and page_counts[strip_numbers(line)] > max(len(pages) / 2, 1)
        return is_repeated or bool(_MARGIN.fullmatch(line.text))

    edges = [{*page[:_EDGE_LINE_COUNT], *page[-_EDGE_LINE_COUNT:]} for page in pages]
    page_counts = Counter(strip_numbers(line) for edge in edges for line in edge)
    return [
        [line for line in page if not (line in edge and is_margin(line))]
        for page, edge in zip(pages, edges, strict=True)
    ]


def _join_paragraphs(lines: list[_Line]) -> list[str]:
    lengths = [len(line.text) for line in lines if not line.is_paragraph]
    full_length = _FULL_LINE_FRACTION * statistics.median_high(lengths or [0])

    def ends_paragraph(line: _Line) -> bool:
        return line.is_paragraph or len(line.text) < full_length * (1 if _SENTENCE_END.search(line.text) else 0.7)

    return "".join(line.text + ("\n" if ends_paragraph(line) else " ") for line in lines).strip().splitlines()


def _build_article(pages: list[list[_Line]], scans: dict[int, list[str]]) -> SourceRecord:
    """Return the article in `pages`, of which `scans` replaces some. Its title is the largest text on the first."""
    all_lines = [line for page in pages for line in page]
    body_height = statistics.mode([line.height for line in all_lines for _ in line.text] or [0])
    words = {word for line in all_lines for word in re.findall(r"\w+", line.text.lower())[1:]}
    pages = [
        [_Line(text, body_height, is_paragraph=True) for text in scans[index]]
        if scans.get(index)
        else _join_drop_caps(page, body_height, words)
        for index, page in enumerate(pages)
    ]
    pages = list(filter(None, _remove_margins(pages, body_height)))
    if not pages:
        raise SourceError("No text was found in the PDF.")
    lines = [line for page in pages for line in page]
    title_height = max((line.height for line in pages[0] if len(line.text) > 2), default=0)
    if title_height <= _MIN_TITLE_SCALE * body_height:
        return split_title_and_body(_join_paragraphs(lines))
    before_count = len(list(takewhile(lambda line: line.height != title_height, lines)))
    title_lines = list(takewhile(lambda line: line.height == title_height, lines[before_count:]))
    del lines[before_count : before_count + len(title_lines)]
    return SourceRecord(title=" ".join(line.text for line in title_lines), text="\n\n".join(_join_paragraphs(lines)))


def parse_pdf(document: Document) -> Iterator[SourceRecord]:
    """Yield the article in a PDF. It is marked as partial if only some pages can be read.

    Raises:
        SourceError: The file is malformed, exceeds a limit, or has no readable text.
    """
    with require_extra("sources"):
        import pypdfium2

    pages: list[list[_Line]] = []
    scanned_indices: list[int] = []
    scans: dict[int, list[str]] = {}
    character_count, unread_reason = 0, None
    with wrap_parser_errors("a PDF"), ExitStack() as stack:
        with _PDFIUM_LOCK:
            pdf = pypdfium2.PdfDocument(document.read_bytes())
            stack.callback(_close_pdf, pdf)
            for index in range(len(pdf)):
                with closing(pdf[index]) as page:
                    pages.append(list(_iter_lines(page)))
                    scanned_indices += [index] * _is_scanned(page, pages[-1])
                check_character_count(character_count := character_count + sum(len(line.text) for line in pages[-1]))
        if len(scanned_indices) > MAX_SCANNED_PAGES:
            unread_reason = f"The limit is {MAX_SCANNED_PAGES} scanned pages. Split the file."
        else:
            try:
                scans = {index: _recognize_page(pdf, index) for index in scanned_indices}
            except MissingExtraError as error:
                unread_reason = str(error)
    if not unread_reason:
        yield _build_article(pages, scans)
        return
    message = f"Scanned pages were not read ({len(scanned_indices):,} of {len(pages):,}). {unread_reason}"
    if sum(map(bool, pages)) == sum(bool(pages[index]) for index in scanned_indices):  # no other page has text
        raise SourceError(message)
    yield _build_article(pages, scans).add_note(message, is_partial=True)


def _close_pdf(pdf: Any) -> None:
    with _PDFIUM_LOCK:
        pdf.close()
