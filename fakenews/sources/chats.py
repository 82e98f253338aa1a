"""Parse WhatsApp and Telegram exports into messages and attachments, without the apps' own notices."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

from fakenews.errors import SourceError
from fakenews.sources.types import (
    Document,
    SourceRecord,
    attach_links,
    count_words,
    extract_paragraphs,
    wrap_parser_errors,
)

_DIRECTION_MARKS = "\u200e\u200f\u202a\u202b\u202c\u2066\u2067\u2068\u2069\ufeff"
_MAX_NOTICE_WORDS = 45
_MAX_PREAMBLE_CHARACTERS = 500
_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)  # so that timestamps share cache entries
_TIME = re.compile(r"(?<![\d:./])\d{1,2}[:.h]\d\d(?:[:.]\d\d)?(?![\d/])")
# A timestamp is any short text with a time and a date, in any locale. Android ends it with a dash, iOS and the web
# client put it in brackets, and early iOS versions end it with a colon.
_MESSAGE_HEADER = re.compile(
    rf"^[{_DIRECTION_MARKS}]*+(?:\[(?P<bracketed>[^\[\]\n]{{8,45}})\] |(?P<dashed>[^\[\]\n]{{8,45}}?) [-–] "
    r"|(?P<plain>[\d/.-]{6,10},? [\d:.]{7,8}(?:\s[AP]M)?): )(?:(?P<author>[^:\n]{1,80}):(?: |$))?",
    re.MULTILINE,
)
_NOTICE_VERB = re.compile(
    r'["“”]|\b(?:changed|created|pinned|mudou|alterou|criou|cambió|creó) (?:the|this|a|o|el|la|group) '
)
_FILE_NAME = r"[^\n<>:/\\]{1,200}?\.[A-Za-z0-9]{2,5}"
_ATTACHED_WORD = r"(?:atta|anex|adjun|ange|joint|alleg|bijge|lampir|ekli|добав|مرفق|संलग्न)"  # "attached", localized
_ATTACHMENT = re.compile(
    rf"<[^\W\d][\w ]{{1,25}}: ?(?P<ios>{_FILE_NAME})>"
    rf"|^(?P<android>{_FILE_NAME}) \([^()\n]{{0,15}}{_ATTACHED_WORD}[^()\n]{{0,15}}\)$",
    re.MULTILINE,
)
# Android writes "<Media omitted>" in the user's language. iOS writes "image omitted" after a direction mark.
_OMITTED_MEDIA = re.compile(
    r"\A(?:<[^\W\d]+(?: [^\W\d]+){1,4}>|null)$"
    r"|(?:\u200e(?:\w+ ){1,3}|\A(?:image[mn]?|v[ií]deo|[aá]udio|sticker|figurinha|gif|documento?) )"
    r"(?:omitted|ocultad[ao]|omitid[ao])$",
    re.MULTILINE | re.IGNORECASE,
)
_EDIT_MARK = re.compile(r"\s?<(?:This message was edited|Mensagem editada|Se editó este mensaje\.?)>$")
_PLACEHOLDER = re.compile(
    r"(?:this message was deleted(?: by admin.{0,40})?|you deleted this message"
    r"|(?:essa |esta )?mensagem (?:foi )?apagada"
    r"|você apagou es[st]a mensagem|se eliminó este mensaje|este mensaje fue eliminado|eliminaste este mensaje"
    r"|waiting for this message.{0,40}|missed (?:group )?(?:voice|video) call|(?:chamada|ligação) de \w+ perdida"
    r"|(?:video)?llamada perdida|(?:messages and calls are end-to-end|as mensagens e (?:as )?(?:chamadas|ligações) são"
    r"|los mensajes y las llamadas están cifrados).{0,200})\.?",
    re.IGNORECASE,
)
_NOT_EXPORTED = "The export does not include it. Export the chat with its media."
_TELEGRAM_MEDIA_KEYS = ("photo", "file")


def _iter_message_parts(
    document: Document, message: SourceRecord, attachment_names: Sequence[str], hidden_urls: Sequence[str] = ()
) -> Iterator[SourceRecord | Document]:
    """Yield `message` if it has text, and its attachments. An empty name stands for media that was omitted."""
    if message.text:
        yield attach_links(message, hidden_urls)
    for name in attachment_names:
        content = document.open_sibling(name) if name and document.open_sibling else None
        yield Document(
            name, SourceError(_NOT_EXPORTED) if content is None else content, defaults=replace(message, text=None)
        )


def _get_timestamp(header: re.Match[str]) -> str:
    return header["bracketed"] or header["dashed"] or header["plain"]


def _get_author(header: re.Match[str]) -> str:
    """Return the sender, or "" for a notice. A notice that quotes a group's name may contain a colon."""
    author = header["author"] or ""
    return "" if count_words(author) > 3 and _NOTICE_VERB.search(author) else author.strip(_DIRECTION_MARKS)


@lru_cache(256)
def _get_layout(timestamp: str) -> str | None:
    """Return the sequence of numbers and separators in `timestamp`, or None if it is not a date with a time."""
    number_count, word_count = len(re.findall(r"\d+", timestamp)), len(re.findall(r"[^\W\d]{3,}", timestamp))
    is_timestamp = _TIME.search(timestamp) and number_count >= 3 and word_count <= 2
    return re.sub(r"[^0/:,-]", "", re.sub(r"\d+", "0", timestamp)) if is_timestamp else None


def _iter_headers(text: str) -> Iterator[re.Match[str]]:
    """Yield each message's header. A line without a sender must have the same timestamp layout as the first."""
    first_layout = None
    for header in _MESSAGE_HEADER.finditer(text):
        layout = bool(header["bracketed"]), _get_layout(_get_timestamp(header).translate(_DIGITS_TO_ZERO))
        if not layout[1]:
            continue
        first_layout = first_layout or layout
        if layout == first_layout or (header["author"] and layout[0] == first_layout[0]):
            yield header


def is_whatsapp_export(prefix: str) -> bool:
    """Return whether the text that starts with `prefix` is an exported or copied WhatsApp chat."""
    if not any(_iter_headers(prefix[:_MAX_PREAMBLE_CHARACTERS])):
        return False
    headers = list(islice(_iter_headers(prefix), 50))
    preamble, message_count = prefix[: headers[0].start()], sum(map(bool, map(_get_author, headers)))
    if preamble.strip():
        return count_words(preamble) <= _MAX_NOTICE_WORDS and message_count >= max(2, len(headers) / 2)
    return message_count >= len(headers) / 2 or (message_count > 0 and "/" in _get_timestamp(headers[0]))


def parse_whatsapp(document: Document) -> Iterator[SourceRecord | Document]:
    """Yield each message and attachment of a WhatsApp chat, with the timestamp as written."""
    text = document.read_text().replace("\r\n", "\n").replace("\r", "\n")
    headers = list(_iter_headers(text))
    ends = [*(header.start() for header in headers), len(text)]
    if preamble := text[: ends[0]].strip():
        yield SourceRecord(text=preamble)
    for header, end in zip(headers, ends[1:], strict=True):
        raw_body, author = text[header.end() : end].strip(), _get_author(header)
        body, omitted_count = _OMITTED_MEDIA.subn("", raw_body)
        body = _EDIT_MARK.sub("", body.replace("\u200e", "").strip(_DIRECTION_MARKS))
        names = [(match["ios"] or match["android"]).strip() for match in _ATTACHMENT.finditer(body)]
        body, names = _ATTACHMENT.sub("", body).strip(), names + [""] * omitted_count
        # iOS gives its notices a sender, and starts their text with a direction mark.
        is_notice = not author or (header["bracketed"] and raw_body.startswith("\u200e") and not names)
        if not (is_notice and count_words(body) <= _MAX_NOTICE_WORDS) and not _PLACEHOLDER.fullmatch(body):
            message = SourceRecord(sent=_get_timestamp(header), author=author, text=body.strip())
            yield from _iter_message_parts(document, message, names)


def normalize_telegram_message(record: dict[str, Any]) -> dict[str, Any]:
    """Return `record`, with its `text` as one string if it is a Telegram message with links or emphasis."""
    spans = record.get("text")
    if not isinstance(spans, list) or record.get("type") not in ("message", "service"):
        return record
    return record | {"text": "".join(str(span.get("text", "") if isinstance(span, dict) else span) for span in spans)}


def parse_telegram_json(document: Document) -> Iterator[SourceRecord | Document]:
    """Yield each message and attachment in the JSON export of one Telegram chat or of a whole account."""
    with wrap_parser_errors("a Telegram export"):
        export = json.loads(document.read_text())
        chats = [export, *(chat for key in ("chats", "left_chats") for chat in export.get(key, {}).get("list", []))]
        for fields in (fields for chat in chats for fields in chat.get("messages", [])):
            if fields.get("type") == "service":
                continue
            poll = fields.get("poll", {})
            texts = [normalize_telegram_message(fields).get("text"), poll.get("question")]
            texts += [poll_option.get("text") for poll_option in poll.get("answers", [])]
            message = SourceRecord(
                sent=fields.get("date"),
                date=fields.get("date"),
                author=fields.get("from"),
                text="\n".join(map(str, filter(None, texts))).strip(),
                extra_cells={key: fields.get(key) for key in ("id", "from", "forwarded_from")},
            )
            # Without media, the path is "(File not included. Change data exporting settings to download.)".
            names = [
                "" if fields[key].startswith("(") else fields[key] for key in _TELEGRAM_MEDIA_KEYS if key in fields
            ]
            urls = [span["href"] for span in fields.get("text") or () if isinstance(span, dict) and "href" in span]
            yield from _iter_message_parts(document, message, names, urls)


def parse_telegram_html(document: Document) -> Iterator[SourceRecord | Document]:
    """Yield each message and attachment in a page of a Telegram export."""
    import lxml.html

    author = ""
    with wrap_parser_errors("a Telegram export"):
        page = lxml.html.fromstring(document.read_text(is_markup=True))
        for body in page.xpath("//div[contains(@class, 'message default')]/div[@class='body']"):
            # Consecutive messages from one sender name the sender once.
            author = str(body.xpath("normalize-space(div[@class='from_name']/text())")) or author
            elements = body.xpath(".//div[@class='text' or @class='media_poll']")
            html = "".join(lxml.html.tostring(element, encoding="unicode") for element in elements)
            sent = str(body.xpath("string(div[contains(@class, 'date')]/@title)"))
            names = [
                media.get("href", "")
                for media in body.xpath(".//div[contains(@class, 'media_wrap')]/*[not(@class='media_poll')]")
            ]
            urls = list(map(str, body.xpath(".//div[@class='text']//a/@href")))
            message = SourceRecord(sent=sent, author=author, text="\n".join(extract_paragraphs(html)))
            yield from _iter_message_parts(document, message, names, urls)
