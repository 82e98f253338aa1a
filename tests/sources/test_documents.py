import sys

import pytest
from hypothesis import given, strategies

from fakenews.errors import SourceError
from fakenews.sources.decoding import decode_text
from fakenews.sources.reader import read_article
from tests.helpers.documents import (
    BODY,
    HEADLINE,
    PARAGRAPHS,
    STORY,
    make_docx,
    make_html,
    make_mail,
    make_markdown,
    make_pdf,
    write_file,
)

PORTUGUESE = "A Câmara aprovou na terça-feira a ampliação da estação de tratamento de água da região."
RUSSIAN = "Городской совет во вторник одобрил ремонт моста, который закрыт с марта этого года."
GREEK = "Το δημοτικό συμβούλιο ενέκρινε την Τρίτη την επισκευή της γέφυρας του λιμανιού."


@pytest.fixture
def read_file(tmp_path):
    return lambda name, content: read_article(write_file(tmp_path / name, content), trusted=False)


def make_chunked_docx(name, content):
    relationships = (
        '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
        f'<Relationship Id="c1" Type="aFChunk" Target="{name}"/></Relationships>'
    )
    parts = {"word/_rels/document.xml.rels": relationships, f"word/{name.removeprefix('/word/')}": content}
    return make_docx([HEADLINE, PARAGRAPHS[0]], '<w:altChunk r:id="c1"/>', parts)


CHUNK_HTML = "<title>Untitled</title>" + "".join(f"<p>{paragraph}</p>" for paragraph in PARAGRAPHS[1:])
DOCUMENTS = {
    "plain.md": make_markdown(),
    "front-matter.markdown": f"---\r\ntags: [a]\r\ntitle: >-\r\n  {HEADLINE}\r\n---\r\n{BODY}".encode("utf-16"),
    "upper-case.DOCX": make_docx(),
    "misnamed.pdf": make_docx(),
    "html-chunk.docx": make_chunked_docx("a.html", CHUNK_HTML),
    "text-chunk.docx": make_chunked_docx("/word/a.txt", "\r\n".join(PARAGRAPHS[1:]).encode("cp1252")),
    "mhtml-chunk.docx": make_chunked_docx("a.mht", make_mail(CHUNK_HTML, "html")),
    "stray-byte.html": make_html(head="<meta charset=utf-8>").encode() + b"</article><footer>\xa9 2027</footer>",
    "stale-utf8-declaration.html": make_html(head="<meta charset=utf-8>").encode("cp1252"),
    "stale-latin1-declaration.html": make_html(head="<meta charset=iso-8859-1>"),
    "no-suffix": make_html(),
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_read_article_returns_title_and_body(read_file, name):
    assert read_file(name, DOCUMENTS[name]) == STORY


@pytest.mark.parametrize("front_matter", ["Officials denied it.", "title: [unclosed"])
def test_invalid_front_matter_is_text(read_file, front_matter):
    assert front_matter in "".join(read_file("a.md", f"---\n{front_matter}\n\n---\n{BODY}").values())


@pytest.mark.parametrize(
    ("text", "encoding"), [(RUSSIAN, "koi8-r"), (GREEK, "iso-8859-7"), ("市議会は修理を承認した", "shift_jis")]
)
def test_decode_text_honors_declarations(text, encoding):
    assert decode_text(text.encode(encoding), encoding) == text
    for markup in (f'<meta charset="{encoding}">{text}', f'<?xml version="1.0" encoding="{encoding}"?>{text}'):
        assert decode_text(markup.encode(encoding), is_markup=True) == markup


@given(
    strategies.integers(0, len(PORTUGUESE)), strategies.integers(0x80, 0xFF), strategies.sampled_from([None, "utf-8"])
)
def test_one_invalid_byte_replaces_one_character(offset, byte, charset):
    before, after = PORTUGUESE[:offset], PORTUGUESE[offset:]
    assert decode_text(before.encode() + bytes([byte]) + after.encode(), charset) == f"{before}\ufffd{after}"


def test_decode_text_rejects_wrong_encoding():
    with pytest.raises(SourceError) as error:
        decode_text(PORTUGUESE.encode("cp1252"), encoding="utf-8")
    assert str(error.value) == "Expected utf-8 text, but 8 bytes are invalid. Save the file as UTF-8."


def test_printed_pdf_has_no_margins(read_file, page):
    title = f"{HEADLINE} that ran late into the night"
    for copy_count in (1, 12):
        page.set_content(make_html(title, PARAGRAPHS * copy_count))
        content = page.pdf(format="A5", display_header_footer=True, margin={"top": "2cm", "bottom": "2cm"})
        article = read_file("a.pdf", content)
        assert (article["title"], article["text"].split()) == (title, BODY.split() * copy_count)


@pytest.mark.parametrize("style", ["float: left; font-size: 3.4em; line-height: 0.9", "font-size: 3em"])
def test_printed_pdf_joins_drop_cap(read_file, page, style):
    page.set_content(make_html(head=f"<style>p:first-of-type::first-letter {{ {style} }}</style>"))
    article = read_file("a.pdf", page.pdf(format="A5"))
    assert (article["title"], article["text"].split()) == (HEADLINE, BODY.split())


@pytest.mark.parametrize("cap_index", [0, 1, 3])
@pytest.mark.parametrize(
    ("cap", "rest", "expected_start"), [("T", "he", "The"), ("A", "fter", "After"), ("A", "council", "A council")]
)
def test_pdf_joins_drop_cap_in_any_drawing_order(read_file, cap_index, cap, rest, expected_start):
    first, second = "vote on Monday delayed the opening of the ferry terminal until", "April, the council said."
    lines = [(20, 60, 730, HEADLINE), (11, 98, 690, f"{rest} {first}"), (11, 98, 676, second)]
    lines.insert(cap_index, (50, 60, 662, cap))
    assert read_file("a.pdf", make_pdf(*lines)) == {"title": HEADLINE, "text": f"{expected_start} {first} {second}"}


DAMAGED = "The file cannot be read as {}. It may be damaged or encrypted."
INVALID_DOCUMENTS = {
    "empty.pdf": (b"", DAMAGED.format("a PDF")),
    "blank.pdf": (make_pdf(), "No text was found in the PDF."),
    "truncated.docx": (make_docx()[:-40], DAMAGED.format("a Word document")),
    "truncated.zip": (b"PK\x03\x04\xff", DAMAGED.format("a ZIP file")),
    "truncated.png": (b"\x89PNG\r\n", DAMAGED.format("a PNG, JPEG or WebP image")),
    "damaged.txt.gz": (b"text", "The gzip file is damaged or truncated."),
    "other.xml": ("<catalog/>", "Expected an RSS, Atom or JSON feed, but the file is not one."),
    "empty.rss": ('<rss version="2.0"><channel/></rss>', "The feed has no items."),
    "prose.eml": (BODY, "Expected an e-mail, but the file has no headers."),
    "table.csv": ("text\nOne", "Expected a document, received a table. Save the table as a file, and score that file."),
    "link.txt": ("https://a.example/1", "Expected an article, but the file holds only a link. Check the link itself."),
    "old.doc": (
        b"\xd0\xcf\x11\xe0",
        "The format is not supported. Save it as PDF, DOCX, HTML, plain text, PNG or JPEG.",
    ),
    "report.html": (
        make_html(head='<meta name="generator" content="fakenews">'),
        "The page is a report of this program, not an article.",
    ),
    "rtf-chunk.docx": (
        make_chunked_docx("a.rtf", r"{\rtf1 Text}"),
        "The Word document embeds a.rtf as an altChunk, which cannot be read. "
        "Open the document in Word and save it again.",
    ),
}


@pytest.mark.parametrize("name", INVALID_DOCUMENTS)
def test_invalid_document_raises_exact_message(read_file, name):
    content, expected_message = INVALID_DOCUMENTS[name]
    with pytest.raises(SourceError) as error:
        read_file(name, content)
    assert str(error.value) == expected_message


@pytest.mark.parametrize(
    ("paragraph", "count", "expected_message"),
    [
        ("word " * 200, 1001, "The document exceeds the limit of 1,000,000 characters."),
        (
            "",
            100_001,
            "The Word document exceeds the limit of 300,000 XML elements or 20 MB of XML. "
            "Split it, or save it as plain text.",
        ),
    ],
    ids=["characters", "elements"],
)
def test_oversized_docx_is_refused_before_parsing(read_file, monkeypatch, paragraph, count, expected_message):
    monkeypatch.delattr("mammoth.convert_to_html")
    with pytest.raises(SourceError) as error:
        read_file("a.docx", make_docx([paragraph] * count))
    assert str(error.value) == expected_message


def test_missing_parser_names_its_extra(read_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "mammoth", None)
    with pytest.raises(SourceError, match=r"^The package mammoth is not installed\. Install the sources extra"):
        read_file("a.docx", make_docx())


@pytest.mark.parametrize(
    "head",
    ['<link rel="canonical" href="{}">', '<meta property="og:url" content="{}">', "<!-- saved from url=(0031){} -->"],
)
def test_saved_page_has_url_and_outlet(read_file, head):
    url = "https://www.harbour.example/a/b"
    assert read_file("a.html", make_html(head=head.format(url))) == STORY | {"url": url, "outlet": "harbour.example"}
