"""Parse Word documents (.docx)."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from io import BytesIO

from lxml import etree

from fakenews.errors import SourceError, require_extra
from fakenews.sources.decoding import decode_text
from fakenews.sources.mail import extract_mime_text
from fakenews.sources.types import (
    MAX_DOCUMENT_BYTES,
    Document,
    SourceRecord,
    check_character_count,
    extract_paragraphs,
    make_size_error,
    split_title_and_body,
    wrap_parser_errors,
)

MAX_XML_BYTES = 20_000_000
MAX_XML_ELEMENTS = 300_000  # mammoth builds two trees in Python, at about 1 kB for each element
_XML_START = re.compile(rb"[\xef\xbb\xbf\xff\xfe\0\s]*<")
_TEXT_ELEMENT = re.compile(r"<(?:\w+:)?t(?: [^<>]*+)?>([^<]*+)")
_RELATIONSHIP_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


def _read_parts(content: bytes) -> dict[str, bytes]:
    """Return the parts of the package by name, after checking the limits that bound the cost of parsing them."""
    with zipfile.ZipFile(BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_DOCUMENT_BYTES:
            raise make_size_error()
        parts = {name: archive.read(name) for name in dict.fromkeys(archive.namelist())}
    xml_parts = [part for part in parts.values() if _XML_START.match(part)]
    if sum(map(len, xml_parts)) > MAX_XML_BYTES or (
        sum(part.count(b"<") - part.count(b"</") for part in xml_parts) > MAX_XML_ELEMENTS
    ):
        raise SourceError(
            f"The Word document exceeds the limit of {MAX_XML_ELEMENTS:,} XML elements or "
            f"{MAX_XML_BYTES // 10**6} MB of XML. Split it, or save it as plain text."
        )
    texts = (text for part in xml_parts for text in _TEXT_ELEMENT.findall(part.decode(errors="ignore")))
    check_character_count(sum(map(len, texts)))
    return parts


def _read_chunk(name: str, content: bytes) -> list[str]:
    """Return the paragraphs of the embedded file `name`."""
    match posixpath.splitext(name)[1].lower():
        case ".html" | ".htm" | ".xhtml":
            return extract_paragraphs(re.sub(r"(?is)<title>[^<]*</title>", "", decode_text(content, is_markup=True)))
        case ".mht" | ".mhtml":
            return extract_mime_text(content).split("\n\n")
        case ".txt":
            return decode_text(content).splitlines()
    raise SourceError(
        f"The Word document embeds {posixpath.basename(name)} as an altChunk, which cannot be read. "
        "Open the document in Word and save it again."
    )


def _inline_chunks(parts: dict[str, bytes]) -> None:
    """Replace each `altChunk` element in `parts`, which mammoth would drop, with the paragraphs of its file."""
    parser = etree.XMLParser(resolve_entities=False)
    character_count = 0
    for name, part in parts.items():
        directory, file_name = posixpath.split(name)
        relationships = parts.get(f"{directory}/_rels/{file_name}.rels")
        if not relationships or b"altChunk" not in part:
            continue
        targets = {element.get("Id"): element.get("Target", "") for element in etree.fromstring(relationships, parser)}
        root = etree.fromstring(part, parser)
        for chunk in list(root.iter("{*}altChunk")):
            target = posixpath.normpath(posixpath.join("/", directory, targets[chunk.get(_RELATIONSHIP_ID)]))[1:]
            check_character_count(character_count := character_count + len(parts[target]) // 20)  # repeated chunks
            namespace = chunk.tag.removesuffix("altChunk")
            for text in _read_chunk(target, parts[target]):
                check_character_count(character_count := character_count + len(text) + 10)
                chunk.addprevious(paragraph := etree.Element(f"{namespace}p"))
                run = etree.SubElement(paragraph, f"{namespace}r")
                etree.SubElement(run, f"{namespace}t").text = re.sub(r"[\0-\x1f]", " ", text)
        parts[name] = etree.tostring(root)


def parse_docx(document: Document) -> Iterator[SourceRecord]:
    """Yield the article in a Word document.

    Raises:
        SourceError: The file is malformed, exceeds a limit, or embeds a file in an unsupported format.
    """
    with require_extra("sources"):
        import mammoth

    with wrap_parser_errors("a Word document"):
        parts = _read_parts(document.read_bytes())
        _inline_chunks(parts)
        with zipfile.ZipFile(package := BytesIO(), "w") as archive:
            for name, part in parts.items():
                archive.writestr(name, part)
        html = mammoth.convert_to_html(package, convert_image=lambda image: []).value
    yield split_title_and_body(extract_paragraphs(html))
