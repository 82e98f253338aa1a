"""Build one invented article in every document format, and read documents as rows."""

import zipfile
from email.message import EmailMessage
from io import BytesIO
from xml.sax.saxutils import escape

from fakenews.tables.reader import open_table
from fakenews.tables.types import ReadOptions

HEADLINE = "Council approves bridge repairs after public hearing"
PARAGRAPHS = [
    "The city council voted on Tuesday to approve repairs to the Mill Street bridge, closed since March.",
    "Work will begin in September and is expected to last eight months, according to the public works department.",
    "Two members who voted against the plan said the cost had risen too quickly, and asked for a second estimate.",
    "The state will pay most of the bill. The rest will come from a reserve fund, a café’s owner was told on Friday.",
]
BODY = "\n\n".join(PARAGRAPHS)
STORY = {"title": HEADLINE, "text": BODY}
WORD_NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"'
)


def make_html(title=HEADLINE, paragraphs=PARAGRAPHS, head=""):
    body = "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)
    return f"<!doctype html><html><head><title>{title}</title>{head}</head><body><article><h1>{title}</h1>{body}"


def make_markdown():
    return f"# {HEADLINE}\n\n" + BODY.replace("city council", "[city\n**council**](https://x.example/a)")


def make_zip(members):
    with zipfile.ZipFile(buffer := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_docx(paragraphs=(HEADLINE, *PARAGRAPHS), extra_xml="", extra_parts=None):
    body = "".join(f"<w:p><w:r><w:t>{escape(text)}</w:t></w:r></w:p>" for text in paragraphs) + extra_xml
    xml = f"<w:document {WORD_NAMESPACES}><w:body>{body}</w:body></w:document>"
    return make_zip({"word/document.xml": xml, **(extra_parts or {})})


def make_message(text=BODY, subtype="plain", **attachments):
    """Return an e-mail with an attachment named story.KEY for each keyword argument."""
    message = EmailMessage()
    message["Subject"], message["Date"] = f"Fwd: FW: {HEADLINE}", "Tue, 03 Mar 2026 08:01:00 +0000"
    message.set_content(text, subtype, "cp1252")
    for suffix, content in attachments.items():
        message.add_attachment(content, "application", "octet-stream", filename=f"story.{suffix}")
    return message


def make_mail(text=BODY, subtype="plain", **attachments):
    return make_message(text, subtype, **attachments).as_bytes()


def make_rss(*items):
    """Return a feed whose `items` are pairs of link and description."""
    entries = "".join(
        f"<item><title>Item {index}</title><link>{escape(link)}</link><description>{escape(text)}</description>"
        "<pubDate>Tue, 03 Mar 2026 08:01:00 GMT</pubDate></item>"
        for index, (link, text) in enumerate(items)
    )
    return f'<?xml version="1.0"?><rss version="2.0"><channel><title>Harbour Daily</title>{entries}</channel></rss>'


def make_warc(*responses, gzip=False):
    """Return a web archive whose `responses` are tuples of URL, status, content type and body."""
    from warcio import StatusAndHeaders, WARCWriter

    writer = WARCWriter(buffer := BytesIO(), gzip=gzip)
    writer.write_record(writer.create_warcinfo_record("sample", {}))
    for url, status, content_type, body in responses:
        headers = StatusAndHeaders(status, [("Content-Type", content_type)], "HTTP/1.1")
        content = body if isinstance(body, bytes) else body.encode()
        writer.write_record(
            writer.create_warc_record(url, "response", BytesIO(content), len(content), http_headers=headers)
        )
    return buffer.getvalue()


def make_pdf(*lines):
    """Return a one-page PDF whose `lines` are tuples of font size, x, y and text, drawn in that order."""
    stream = "\n".join(f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET" for size, x, y, text in lines)
    return (
        "%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        "3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>>>endobj\n"
        f"4 0 obj<</Length {len(stream)}>>stream\n{stream}\nendstream endobj\n"
        "5 0 obj<</Type/Font/Subtype/Type1/BaseFont/Times-Roman>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF"
    ).encode()


def draw_text(lines, size=(800, 200), mode="RGB", background="white", color="black"):
    """Return a Pillow image of `lines`, which maps each vertical offset to its text."""
    from matplotlib import get_data_path
    from PIL import Image, ImageDraw, ImageFont

    image = Image.new(mode, size, background)
    font = ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf", 24)
    for offset, text in lines.items():
        ImageDraw.Draw(image).text((20, offset), text, color, font)
    return image


def encode_image(image, image_format="PNG", **parameters):
    image.save(buffer := BytesIO(), image_format, **parameters)
    return buffer.getvalue()


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read_rows(path, content=None, **options):
    """Write any `content` to `path`, and return its rows as dictionaries, with `error` and `is_partial` keys."""
    table = open_table(path if content is None else write_file(path, content), ReadOptions(**options))
    return [
        dict.fromkeys(table.columns) | row.cells | {"error": row.error_message, "is_partial": row.is_partial}
        for row in table.iter_rows()
    ]


def select_cells(rows, *columns):
    """Return the values of one column, or tuples of the values of several."""
    return [tuple(map(row.get, columns)) if len(columns) > 1 else row[columns[0]] for row in rows]
