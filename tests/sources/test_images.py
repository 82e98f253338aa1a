import socket
import sys
from io import BytesIO

import pypdfium2
import pytest
from PIL import Image

from fakenews.sources import images
from tests.helpers.documents import draw_text, encode_image, make_mail, make_pdf, make_zip, read_rows, select_cells

ENGLISH = "Banks will freeze every account in February"
PORTUGUESE = "Atenção: o governo vai taxar você amanhã"
SPANISH = "El niño enfermó después de la vacunación"
IMAGE = draw_text({30: ENGLISH}, (700, 100))


@pytest.fixture
def without_ocr(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    images.load_engine.cache_clear()


def append_scans(content, page_count=1):
    pdf = pypdfium2.PdfDocument(content) if content else pypdfium2.PdfDocument.new()
    for _ in range(page_count):
        pdf.import_pages(pypdfium2.PdfDocument(encode_image(IMAGE, "PDF", quality=95)))
    pdf.save(buffer := BytesIO())
    return buffer.getvalue()


def test_three_languages_are_read_without_network_access(tmp_path, monkeypatch):
    images.load_engine.cache_clear()
    monkeypatch.delattr(socket.socket, "__init__")
    monkeypatch.delattr(socket, "getaddrinfo")
    image = draw_text({20: ENGLISH, 52: "from next year.", 130: PORTUGUESE, 210: SPANISH}, (700, 270))
    rows = read_rows(tmp_path / "a.webp", encode_image(image, "WEBP"))
    assert select_cells(rows, "text") == [f"{ENGLISH} from next year.\n\n{PORTUGUESE}\n\n{SPANISH}"]


def make_rotated_jpeg():
    (exif := Image.Exif())[0x0112] = 6
    return encode_image(IMAGE.rotate(90, expand=True), "JPEG", exif=exif)


SOURCES = {
    "rotated.jpg": make_rotated_jpeg(),
    "transparent.png": encode_image(draw_text({30: ENGLISH}, (700, 100), "RGBA", (0, 0, 0, 0))),
    "scan.pdf": append_scans(None),
    "mail.eml": make_mail("True?", png=encode_image(IMAGE)),
    "chat.zip": make_zip({"a.txt": "02/01/2027, 08:01 - Ana: a.png (file attached)", "a.png": encode_image(IMAGE)}),
}


@pytest.mark.parametrize("name", SOURCES)
def test_image_is_read_in_every_container(tmp_path, name):
    assert select_cells(read_rows(tmp_path / name, SOURCES[name]), "text", "error") == [(ENGLISH, None)]


def test_tall_screenshot_gives_each_line_once(tmp_path):
    lines = {offset: f"Message number {offset} of the day" for offset in (20, 1790, 1885, 1985, 2300)}
    (row,) = read_rows(
        tmp_path / "a.png", encode_image(draw_text(lines, (700, 2400), background="black", color="white"))
    )
    assert row["text"].split("\n\n") == list(lines.values())


def test_pdf_with_text_and_scanned_pages(tmp_path):
    (row,) = read_rows(tmp_path / "a.pdf", append_scans(make_pdf((11, 60, 700, "The scan follows."))))
    assert (row["text"].split(), row["is_partial"]) == (f"The scan follows. {ENGLISH}".split(), False)


def test_blank_image_is_an_error(tmp_path):
    rows = read_rows(tmp_path / "a.png", encode_image(draw_text({})))
    assert select_cells(rows, "error") == ["No text was found in the image."]


@pytest.mark.parametrize("size", [(7100, 7100), (15_000, 15_000), (10, 500)])
def test_oversized_image_is_refused(tmp_path, size):
    assert select_cells(read_rows(tmp_path / "a.png", encode_image(Image.new("1", size))), "error") == [
        "The image exceeds the limit of 50 megapixels or an aspect ratio of 40 to 1. Crop it or scale it down."
    ]


def test_scanned_pages_are_limited(tmp_path):
    assert select_cells(read_rows(tmp_path / "a.pdf", append_scans(None, 21)), "error") == [
        "Scanned pages were not read (21 of 21). The limit is 20 scanned pages. Split the file."
    ]


@pytest.mark.usefixtures("without_ocr")
def test_missing_extra_is_reported(tmp_path):
    for name, content in SOURCES.items():
        assert "Install the ocr extra" in read_rows(tmp_path / name, content)[-1]["error"]
    (row,) = read_rows(tmp_path / "a.pdf", append_scans(make_pdf((11, 60, 700, "The scan follows."))))
    assert (row["text"], row["is_partial"]) == ("The scan follows.", True)
    assert row["note"].startswith("Scanned pages were not read (1 of 2). The package rapidocr is not installed.")
