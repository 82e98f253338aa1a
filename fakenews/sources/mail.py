"""Parse e-mail: the text of the whole MIME tree without forwarding marks, and every attachment."""

import email
import email.policy
import html
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.errors import CloseBoundaryNotFoundDefect
from email.message import MIMEPart
from io import BytesIO
from itertools import groupby
from typing import cast

from w3lib.encoding import resolve_encoding

from fakenews.errors import SourceError
from fakenews.sources.decoding import decode_text
from fakenews.sources.types import (
    Document,
    SourceRecord,
    attach_links,
    count_words,
    extract_paragraphs,
    wrap_parser_errors,
)
from fakenews.sources.urls import find_urls, remove_urls

MAX_COVERING_NOTE_WORDS = 60
MAX_LINKED_MESSAGE_WORDS = 150  # a longer message is an article or a newsletter, whose links are not followed
_MAX_SIGNATURE_WORDS = 60
_MIN_INLINE_IMAGE_PIXELS = 30_000  # a smaller inline image is a logo, an icon or a tracking pixel
_MIN_PLAIN_COVERAGE = 0.8  # the fraction of the HTML alternative's distinct words that the plain one must have
_VERBATIM_POLICY = email.policy.default.clone(refold_source="none")
_SIGNATURE_TYPES = ("application/pgp-signature", "application/pkcs7-signature", "application/x-pkcs7-signature")
_SUBJECT_PREFIXES = re.compile(r"^(?:\s*(?:fwd?|re|enc|res|rv)\s*:)+\s*", re.IGNORECASE)
_QUOTE_MARKS = re.compile(r"^(?:> ?)+", re.MULTILINE)
_ATTRIBUTION = re.compile(r"^(?:On|Em|El) .{0,200}\d.{0,200}\n?.{0,100}(?:wrote|escreveu|escribió):$", re.MULTILINE)
_SIGNATURE_DELIMITER = re.compile(r"^-- ?$", re.MULTILINE)
# The separator that a mail client puts above a forwarded message, or that message's headers.
_FORWARDING = re.compile(
    r"^(?:-{3,20}[^\n-]{5,40}-{3,20}\n?(?:\n\w[\w -]{0,15}: .*){2,}"  # in any language
    r"|-{2,20} ?(?:forwarded message|original message|mensagem (?:encaminhada|original)"
    r"|mensaje (?:reenviado|original)) ?-{2,20}|begin forwarded message:|_{20,}"
    r"|(?:from|de): .*(?:\n+(?:to|cc|date|sent|subject|reply-to"
    r"|para|data|fecha|enviad[ao](?: e[ml])?|ass?unto): .*)+)$",
    re.IGNORECASE | re.MULTILINE,
)
_FORWARDED_SUBJECT = re.compile(r"^(?:subject|ass?unto): (.*)", re.IGNORECASE | re.MULTILINE)
_ANCHOR = re.compile(r"""<a\s[^<>]*?href=["']([^"'<>]++)["'][^<>]*+>(.{0,500}?)</a>""", re.IGNORECASE | re.DOTALL)
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_UNSUBSCRIBE = re.compile(r"unsub|opt-?out|descadastr|de.baja", re.IGNORECASE)


@dataclass
class _Content:
    """The body texts, hyperlinks and attachments under a MIME part. `anchors` holds pairs of URL and link text."""

    texts: list[str] = field(default_factory=list)
    anchors: list[tuple[str, str]] = field(default_factory=list)
    attachments: list[Document] = field(default_factory=list)


def _is_decorative(part: MIMEPart, content: bytes) -> bool:
    if part.get_content_maintype() != "image" or part.is_attachment():
        return False
    from PIL import Image

    with suppress(OSError, ValueError, Image.DecompressionBombError):
        image = Image.open(BytesIO(content), formats=["PNG", "JPEG", "WEBP", "GIF"])
        return image.width * image.height < _MIN_INLINE_IMAGE_PIXELS
    return len(content) < 200  # too short to encode any text


def _select_alternative(alternatives: list[_Content]) -> _Content:
    """Return the last alternative, which mail clients display, unless it is a stub or the first has the same text."""
    vocabularies = [set(re.findall(r"\w+", remove_urls(" ".join(content.texts)).lower())) for content in alternatives]
    min_size = max(map(len, vocabularies)) / 2
    index = max(index for index, vocabulary in enumerate(vocabularies) if len(vocabulary) >= min_size)
    is_covered = len(vocabularies[0] & vocabularies[index]) >= _MIN_PLAIN_COVERAGE * len(vocabularies[index])
    is_same_size = _MIN_PLAIN_COVERAGE * len(vocabularies[0]) <= len(vocabularies[index]) + 10
    return alternatives[0 if is_covered and is_same_size else index]


def _remove_hidden_elements(markup: str) -> str:
    """Return `markup` without the elements that an inline style hides, such as a newsletter's preview text."""
    import lxml.html

    parser = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True)
    root = lxml.html.document_fromstring(f"{markup}<p>".encode(), parser)
    for element in root.xpath("//body//*[@style]"):
        if _HIDDEN_STYLE.search(element.get("style")):
            element.drop_tree()
    return str(lxml.html.tostring(root, encoding="unicode"))


def _collect_content(part: MIMEPart) -> _Content:
    content_type = part.get_content_type()
    if part.get_content_maintype() == "multipart" and part.is_multipart():
        children = list(map(_collect_content, part.iter_parts()))
        bodies = [_select_alternative(children)] if content_type == "multipart/alternative" and children else children
        return _Content(
            [text for child in bodies for text in child.texts],
            [anchor for child in children for anchor in child.anchors],
            [attachment for child in children for attachment in child.attachments],
        )
    if part.is_multipart():  # an attached message
        content = cast(list[MIMEPart], part.get_payload())[0].as_bytes(policy=_VERBATIM_POLICY)
    else:
        content = cast(bytes, part.get_payload(decode=True) or b"")
    if content_type in _SIGNATURE_TYPES or _is_decorative(part, content):
        return _Content()
    charset, name = resolve_encoding(part.get_content_charset() or ""), part.get_filename()
    is_html = content_type == "text/html"
    is_text = is_html or content_type == "text/plain" or part.get_content_maintype() == "multipart"
    if not is_text or name or part.is_attachment():
        return _Content(attachments=[Document(name or content_type, content, None, content_type, charset)])
    text = "\n".join(decode_text(content, charset, is_markup=is_html).splitlines())
    if not is_html:
        return _Content([re.sub(r"(?<!^--) \n", "", text, flags=re.M) if part.get_param("delsp") == "yes" else text])
    text = _remove_hidden_elements(text) if _HIDDEN_STYLE.search(text) else text
    anchors = [(html.unescape(url), " ".join(extract_paragraphs(label))) for url, label in _ANCHOR.findall(text)]
    return _Content(["\n\n".join(extract_paragraphs(re.sub(r"(?is)<title>[^<]*</title>", "", text)))], anchors)


def _remove_signature(text: str) -> str:
    """Remove what follows the signature delimiter. If that is too long for a signature, keep all but its start."""
    body, *rest = _SIGNATURE_DELIMITER.split(text, maxsplit=1)
    if not rest or count_words(rest[0]) <= _MAX_SIGNATURE_WORDS // (1 if "\n-- \n" in f"\n{text}" else 3):
        return body
    signature, _, remainder = rest[0].strip().partition("\n\n")
    return f"{body}\n\n{remainder if count_words(signature) < 15 else rest[0]}"


def _clean_text(text: str) -> str:
    """Return the paragraphs of `text`, without signatures, quote marks and the attribution lines of replies."""
    blocks = ("\n".join(lines) for _, lines in groupby(text.split("\n"), lambda line: line.startswith(">")))
    text = "\n".join(_remove_signature(_QUOTE_MARKS.sub("", block) + "\n") for block in blocks)
    paragraphs = re.split(r"\n\s*\n", _ATTRIBUTION.sub("", text))
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs if paragraph.strip())


def _split_forwarded(text: str) -> tuple[list[str], str | None]:
    """Return the texts of a message and of each one forwarded within it, and the innermost forwarded subject."""
    lines, unquoted = text.split("\n"), _QUOTE_MARKS.sub("", text)
    sections, subject, line_index, offset = [], None, 0, 0
    for match in _FORWARDING.finditer(unquoted):
        start_index = line_index + unquoted.count("\n", offset, match.start())
        sections.append("\n".join(lines[line_index:start_index]))
        lines[line_index := start_index + match[0].count("\n")] = ""
        offset = match.end()
        subject = next(iter(_FORWARDED_SUBJECT.findall(match[0])), subject)
    return list(map(_clean_text, [*sections, "\n".join(lines[line_index:])])), subject


def _parse_message(content: bytes) -> MIMEPart:
    return email.message_from_bytes(content.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=email.policy.default)


def _get_subject(message: MIMEPart) -> str:
    """Return the Subject header, which may hold raw 8-bit text as well as encoded words."""
    raw_subject = next((value for name, value in message.raw_items() if name.lower() == "subject"), "")
    charset = resolve_encoding(message.get_content_charset() or "")
    subject = decode_text(raw_subject.encode("ascii", "surrogateescape"), charset)
    return str(email.policy.default.header_factory("subject", " ".join(subject.split())))


def extract_mime_text(content: bytes) -> str:
    """Return the body text of the MIME document `content`, such as an MHTML file."""
    return "\n\n".join(_collect_content(_parse_message(content)).texts)


def is_covering_note(text: str | None, enclosed_text: str | None) -> bool:
    """Return whether `text` only introduces `enclosed_text`: it is short, and the shorter of the two."""
    return count_words(text) < min(MAX_COVERING_NOTE_WORDS, count_words(enclosed_text))


def add_covering_note(record: SourceRecord, text: str | None) -> SourceRecord:
    """Return `record` with a note that quotes `text`, a covering note that is not scored."""
    return record.add_note(f"Covering note, not scored: {' '.join(text.split())}") if text else record


def parse_mail(document: Document) -> Iterator[SourceRecord | Document]:
    """Yield the message, and then each attachment. Raise `SourceError` if the file is not an e-mail."""
    with wrap_parser_errors("an e-mail"):
        message = _parse_message(document.read_bytes())
        if not message.keys():
            raise SourceError("Expected an e-mail, but the file has no headers.")
        content = _collect_content(message)
        subject = _get_subject(message)
        sent_time = getattr(message["date"], "datetime", None)
        unsubscribe_urls = find_urls(str(message["list-unsubscribe"] or ""))
    sections: list[str] = []
    for text in content.texts:
        (first, *forwarded), forwarded_subject = _split_forwarded(text)
        sections[-1:] = ["\n\n".join(filter(None, [*sections[-1:], first])), *forwarded]
        is_own_subject = not _SUBJECT_PREFIXES.match(subject) and subject != forwarded_subject
        if forwarded_subject and is_own_subject and is_covering_note(first, "\n".join(forwarded)):
            sections[0], subject = f"{subject}\n\n{sections[0]}".strip(), forwarded_subject
    covering_note = sections.pop(0) if sections and is_covering_note(sections[0], " ".join(sections[1:])) else None
    text = "\n\n".join(filter(None, sections))
    date = sent_time and sent_time.date().isoformat()
    record = SourceRecord(title=_SUBJECT_PREFIXES.sub("", subject), text=text, date=date)
    if count_words(remove_urls(text)) < MAX_LINKED_MESSAGE_WORDS:
        unsubscribe_urls += [url for url, label in content.anchors if _UNSUBSCRIBE.search(label)]
        record = attach_links(record, [url for url, label in content.anchors if label and label in text])
        links = (link for link in record.message_links if link.url not in unsubscribe_urls)
        record = replace(record, message_links=tuple(link for link in links if not _UNSUBSCRIBE.search(link.url)))
    if any(isinstance(defect, CloseBoundaryNotFoundDefect) for defect in message.defects):
        record = record.add_note("The message is truncated.", is_partial=True)
    yield add_covering_note(record, covering_note)
    for attachment in content.attachments:
        yield replace(attachment, defaults=SourceRecord(date=date))
