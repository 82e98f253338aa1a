"""Render an article in each document format."""

import html
import textwrap
import zipfile
from collections.abc import Sequence
from email.message import EmailMessage
from io import BytesIO

from matplotlib import rc_context
from matplotlib.figure import Figure
from PIL import Image, ImageDraw
from warcio import StatusAndHeaders, WARCWriter


def _escape_paragraphs(article: str) -> list[str]:
    return [html.escape("".join(filter(str.isprintable, line))) for line in article.splitlines() if line.strip()]


def render_page(article: str) -> bytes:
    """Return `article` as an HTML page of about 100 kB, with the menus, scripts and teasers of a news site."""
    title, *paragraphs = _escape_paragraphs(article)
    menu = "".join(f'<li class="menu-item item-{n}"><a href="/topic/{n}">Topic {n}</a></li>' for n in range(150))
    teasers = "".join(
        f'<div class="card teaser"><a href="/{n}"><img src="/{n}.jpg"><h3>Another story of the day, number {n}</h3></a>'
        '<span class="byline">Staff</span></div>'
        for n in range(40)
    )
    return (
        f'<!doctype html><html><head><title>{title} | Daily</title><meta name="date" content="2024-03-05">'
        f'<link rel="canonical" href="https://daily.example/a"><script>{"count(1);" * 7000}</script></head><body>'
        f"<nav><ul>{menu}</ul></nav><main><article><h1>{title}</h1><p>{'</p><p>'.join(paragraphs)}</p></article>"
        f"<aside>{teasers}</aside></main><footer><ul>{menu}</ul></footer></body></html>"
    ).encode()


def render_screenshot(article: str) -> bytes:
    """Return the first 20 lines of `article` as a PNG image with the width of a phone's screen."""
    lines = textwrap.wrap(article.encode("ascii", "ignore").decode(), 44)[:20]
    image, file = Image.new("RGB", (1080, 1400), "white"), BytesIO()
    ImageDraw.Draw(image).multiline_text((40, 40), "\n".join(lines), "black", font_size=44, spacing=18)
    image.save(file, "PNG")
    return file.getvalue()


def render_pdf(article: str) -> bytes:
    """Return `article` as a one-page PDF."""
    lines = textwrap.wrap(article.encode("ascii", "ignore").decode(), 100)
    figure = Figure((8.3, 1 + len(lines) / 6))
    with rc_context({"pdf.use14corefonts": True, "font.family": "Helvetica", "font.weight": "medium"}):
        figure.text(0.05, 0.99, "\n".join(lines), va="top", parse_math=False)
        figure.savefig(file := BytesIO(), format="pdf")
    return file.getvalue()


def render_docx(article: str) -> bytes:
    """Return `article` as a minimal Word document."""
    body = "".join(f"<w:p><w:r><w:t>{paragraph}</w:t></w:r></w:p>" for paragraph in _escape_paragraphs(article))
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(file := BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", f'<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>')
    return file.getvalue()


def render_mail(article: str) -> bytes:
    """Return `article` as a plain-text e-mail."""
    message = EmailMessage()
    message["Subject"], message["Date"] = "Fwd: An article", "Tue, 03 Mar 2026 08:01:00 +0000"
    message.set_content(article)
    return message.as_bytes()


def render_web_archive(articles: Sequence[str]) -> bytes:
    """Return a compressed WARC file with a page for each of `articles`."""
    writer = WARCWriter(file := BytesIO(), gzip=True)
    for index, page in enumerate(map(render_page, articles)):
        headers = StatusAndHeaders("200 OK", [("Content-Type", "text/html")], "HTTP/1.1")
        url = f"https://daily.example/{index}"
        writer.write_record(writer.create_warc_record(url, "response", BytesIO(page), len(page), http_headers=headers))
    return file.getvalue()


def render_feed(articles: Sequence[str]) -> bytes:
    """Return an RSS feed with the full text of each of `articles`, and no links."""
    items = "".join(
        f"<item><title>Item {index}</title>"
        f"<description>{html.escape('<p>'.join(_escape_paragraphs(article)))}</description></item>"
        for index, article in enumerate(articles)
    )
    return f'<?xml version="1.0"?><rss version="2.0"><channel><title>Daily</title>{items}</channel></rss>'.encode()


def render_chat(articles: Sequence[str]) -> bytes:
    """Return a WhatsApp export with a message for each of `articles`."""
    return "".join(f"02/01/2027, 08:01 - A: {article}\n" for article in articles).encode()
