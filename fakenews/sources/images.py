"""Recognize the text in PNG, JPEG and WebP images, with the models in the RapidOCR wheel."""

import statistics
import threading
import warnings
from collections.abc import Iterator
from functools import cache
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image, ImageOps

from fakenews.errors import SourceError, require_extra
from fakenews.sources.types import NO_IMAGE_TEXT_MESSAGE, Document, SourceRecord, wrap_parser_errors

MAX_PIXELS = 50_000_000
MAX_ASPECT_RATIO = 40
_TILE_SIZE = 2000  # RapidOCR shrinks a larger image, which makes the text of a scrolling screenshot illegible
_TILE_OVERLAP = 200
_MAX_UNTILED_RATIO = 2.5  # of height to width, which admits any single phone screen
_BACKGROUND = (160, 160, 160)  # under transparency, so that both black and white text remain legible
_PARAGRAPH_SPACING = 1.4  # times the usual distance between lines
_MODEL_FILES = {
    "Det": "PP-OCRv6_det_small.onnx",
    "Cls": "ch_ppocr_mobile_v2.0_cls_mobile.onnx",
    "Rec": "PP-OCRv6_rec_small.onnx",
}
_ENGINE_LOCK = threading.Lock()  # the engine keeps state between the stages of a call


class _TextBox(NamedTuple):
    text: str
    center: float
    height: float


@cache
def load_engine() -> Any:
    """Return the OCR engine. Raise `MissingExtraError` without the `ocr` extra."""
    with require_extra("ocr"):
        import rapidocr

    # With explicit paths, RapidOCR never downloads a model.
    directory = Path(rapidocr.__file__).with_name("models")
    paths = {f"{stage}.model_path": str(directory / name) for stage, name in _MODEL_FILES.items()}
    # The orientation classifier is for Chinese, and turns some upright Latin lines upside down.
    return rapidocr.RapidOCR(params={"Global.log_level": "critical", "Global.use_cls": False, **paths})


def open_image(content: bytes) -> Image.Image:
    """Return the image in `content` without decoding its pixels.

    Raises:
        SourceError: It is not a PNG, JPEG or WebP image, or it exceeds a limit.
    """
    with wrap_parser_errors("a PNG, JPEG or WebP image"), warnings.catch_warnings(action="ignore"):
        try:
            image = Image.open(BytesIO(content), formats=["PNG", "JPEG", "WEBP"])
        except Image.DecompressionBombError:
            image = None
    if not image or image.width * image.height > MAX_PIXELS or max(image.size) > MAX_ASPECT_RATIO * min(image.size):
        raise SourceError(
            f"The image exceeds the limit of {MAX_PIXELS // 10**6} megapixels or an aspect ratio of "
            f"{MAX_ASPECT_RATIO} to 1. Crop it or scale it down."
        )
    return image


def _iter_text_boxes(image: Image.Image) -> Iterator[_TextBox]:
    """Yield the text boxes of `image` in reading order, from overlapping tiles if it is tall."""
    for top in range(0, max(image.height - _TILE_OVERLAP, 1), _TILE_SIZE - _TILE_OVERLAP):
        height = min(_TILE_SIZE, image.height - top)
        # The engine scales the shorter side up to 736 pixels, so a narrow tile is padded.
        tile = Image.new("RGB", (max(image.width, height // 3), max(height, image.width // 3)), image.getpixel((0, 0)))
        tile.paste(image, (0, -top))
        with _ENGINE_LOCK:
            result = load_engine()(tile)
        min_center = _TILE_OVERLAP / 2 if top else 0
        max_center = _TILE_SIZE - _TILE_OVERLAP / 2 if top + height < image.height else _TILE_SIZE
        for index, text in enumerate(getattr(result, "txts", None) or ()):
            rows = result.boxes[index][:, 1]
            if min_center <= rows.mean() < max_center:
                yield _TextBox(text.strip(), top + float(rows.mean()), float(rows[2:].mean() - rows[:2].mean()))


def recognize_paragraphs(image: Image.Image) -> list[str]:
    """Return the paragraphs of text in `image`. Raise `MissingExtraError` without the `ocr` extra."""
    load_engine()
    with wrap_parser_errors("a PNG, JPEG or WebP image"):
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # 16-bit gray, which `convert` would clip
            image = image.point(lambda value: value / 256)
        image = image.convert("RGBA")
        image.thumbnail((_TILE_SIZE, image.height if image.height > _MAX_UNTILED_RATIO * image.width else _TILE_SIZE))
        flattened = Image.new("RGB", image.size, _BACKGROUND)
        flattened.paste(image, mask=image)
    boxes = list(_iter_text_boxes(flattened))
    if not boxes:
        return []
    distances = [box.center - previous.center for previous, box in pairwise(boxes)]
    height = statistics.median(box.height for box in boxes)
    line_distance = min([2 * height, *(distance for distance in distances if distance > 0.8 * height)])
    separators = ["\n" if distance > _PARAGRAPH_SPACING * line_distance else " " for distance in distances]
    return "".join(box.text + separator for box, separator in zip(boxes, [*separators, ""], strict=True)).splitlines()


def parse_image(document: Document) -> Iterator[SourceRecord]:
    """Yield the text of an image as one article.

    Raises:
        SourceError: The image is malformed, exceeds a limit, or has no text.
        MissingExtraError: The `ocr` extra is not installed.
    """
    if not (paragraphs := recognize_paragraphs(open_image(document.read_bytes()))):
        raise SourceError(NO_IMAGE_TEXT_MESSAGE)
    yield SourceRecord(text="\n\n".join(paragraphs))
