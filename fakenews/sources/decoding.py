"""Decode text. Every file, download and MIME part is decoded with the encoding chosen here."""

import codecs

from w3lib.encoding import html_body_declared_encoding

from fakenews.errors import SourceError

_UNICODE_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_LEGACY_ENCODINGS = ("cp1252", "mac-roman", "cp850", "cp1250", "cp1251")
_MAX_STRAY_BYTES = 5  # a text may have this many invalid bytes, plus one in 100 characters


def detect_encoding(sample: bytes, declared_encoding: str | None = None) -> str:
    """Return the Python codec name for the text that `sample` is from.

    Args:
        sample: The text's bytes, or enough of them to include non-ASCII ones.
        declared_encoding: The codec that the text or its container names. It is used unless the bytes are evidently
            Unicode, since editors re-encode a file without changing its declaration.
    """
    is_legacy_declared = bool(declared_encoding and not declared_encoding.startswith("utf"))
    if b"\0" not in sample:
        # One invalid byte makes chardet rule out UTF-8, whose multibyte sequences rarely occur by chance.
        text = sample.decode("utf-8", "ignore")
        invalid_count = len(sample) - (valid_count := len(text.encode()))
        continuation_count = valid_count - len(text)
        if invalid_count < continuation_count if is_legacy_declared else invalid_count <= 4 * continuation_count:
            return "utf-8-sig" if sample.startswith(codecs.BOM_UTF8) else "utf-8"
        if declared_encoding and is_legacy_declared:
            return declared_encoding
    import chardet  # slow to import, and most text is UTF-8

    encoding = chardet.detect(sample, include_encodings=_UNICODE_ENCODINGS + _LEGACY_ENCODINGS)["encoding"]
    return codecs.lookup(encoding or "utf-8").name


def decode_text(
    content: bytes, charset: str | None = None, *, is_markup: bool = False, encoding: str | None = None
) -> str:
    """Decode `content`, replacing each invalid byte with U+FFFD.

    Args:
        content: The bytes.
        charset: The codec that an HTTP or MIME header names.
        is_markup: Look for a `meta` element or an XML declaration if there is no `charset`.
        encoding: The user's choice, which overrides declarations and detection.

    Raises:
        SourceError: More than a few stray bytes are invalid, so the encoding is wrong or `content` is binary.
    """
    declared_encoding = charset or (html_body_declared_encoding(content) if is_markup else None)
    encoding = encoding or detect_encoding(content, declared_encoding)
    text = content.decode(encoding, "replace").removeprefix("\ufeff")
    invalid_count = text.count("\ufffd") + text.count("\0")
    if invalid_count > _MAX_STRAY_BYTES + len(text) // 100 and content.count("\ufffd".encode()) < invalid_count / 2:
        raise SourceError(f"Expected {encoding} text, but {invalid_count:,} bytes are invalid. Save the file as UTF-8.")
    return text
