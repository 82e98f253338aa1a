import textwrap
from email.message import EmailMessage

import pytest

from fakenews.errors import SourceError
from fakenews.sources.reader import read_article
from tests.helpers.documents import (
    BODY,
    HEADLINE,
    PARAGRAPHS,
    draw_text,
    encode_image,
    make_docx,
    make_html,
    make_mail,
    make_message,
    make_zip,
    read_rows,
    select_cells,
    write_file,
)

FORWARD_HEADER = (
    f"---------- Forwarded message ---------\nFrom: Desk <desk@example.org>\nDate: Monday\nSubject: {HEADLINE}\n\n"
)
QUOTED_BODY = "\n>\n".join(textwrap.indent(textwrap.fill(paragraph), "> ") for paragraph in PARAGRAPHS)
HTML_BODY = "".join(f"<div>{paragraph}</div>" for paragraph in PARAGRAPHS)
SIGNATURE = "\n-- \nJohn Smith\nCity desk\n\n"
UNSUPPORTED = "was not read. The format is not supported. Save it as PDF, DOCX, HTML, plain text, PNG or JPEG."


def make_alternative(plain, html):
    message = make_message(plain)
    message.add_alternative(html, "html")
    return message


def make_multipart(subtype, *parts):
    message = EmailMessage()
    message["Subject"], message["Content-Type"] = HEADLINE, f"multipart/{subtype}"
    message.set_payload(list(parts))
    return message


def make_part(content, content_type, **parameters):
    part = EmailMessage()
    part.set_content(content, *content_type.split("/"), **parameters)
    return part


PAGE = make_part(make_html().encode(), "text/html", filename="story.html")
LOGO = make_part(encode_image(draw_text({}, (90, 30))), "image/png", disposition="inline", filename="logo.png")
MESSAGES = {
    "plain": make_message(),
    "html": make_message(HTML_BODY, "html"),
    "hidden preview": make_message(f'<div style="DISPLAY: none"><div>Preview</div> text</div>{HTML_BODY}', "html"),
    "quoted": make_message(f"On Mon, 4 Jan 2027, Bob <b@example.org> wrote:\n{QUOTED_BODY}\n> -- \n> Bob{SIGNATURE}"),
    "signature above forward": make_message(f"Is this true?{SIGNATURE}{FORWARD_HEADER}{BODY}{SIGNATURE}"),
    "signature above quote": make_message(f"{SIGNATURE}{QUOTED_BODY}"),
    "signature above pasted text": make_message(f"{SIGNATURE}{BODY}"),
    "outlook forward": make_message(f"FYI{SIGNATURE}{'_' * 32}\nDe: Bob\nEnviado: hoje\nPara: Ana\n\n{BODY}"),
    "french forward": make_message(f"{SIGNATURE}----- Message transféré -----\nSujet : Pont\nPour : Ana\n\n{BODY}"),
    "html forward": make_message(f"FYI<br>-- <br>John<p>{FORWARD_HEADER.replace('\n', '<br>')}{HTML_BODY}", "html"),
    "empty plain part": make_alternative("", HTML_BODY),
    "stub plain part": make_alternative("Your client cannot display this message.", HTML_BODY),
    "stub html part": make_alternative(BODY, "<p>Open in a browser</p>"),
    "different plain part": make_alternative(" ".join(f"word{index}" for index in range(70)), HTML_BODY),
    "split by image": make_multipart(
        "mixed", make_message(PARAGRAPHS[0]), LOGO, make_message("\n\n".join(PARAGRAPHS[1:]))
    ),
    "nested attachment": make_multipart(
        "alternative", make_message("Look"), make_multipart("mixed", make_message("Look", "html"), PAGE)
    ),
    "signed": make_multipart(
        "signed", make_multipart("mixed", make_message("Look"), PAGE), make_part(b"x", "application/pgp-signature")
    ),
    "attached docx": make_message("Is this true?", docx=make_docx()),
    "attached zip": make_message("Is this true?", zip=make_zip({"a/story.html": make_html()})),
    "attached file": make_message("See below.", eml=make_mail()),
    "attached message": make_multipart("mixed", make_message("See below."), EmailMessage()),
    "unnamed attachment": make_multipart("mixed", make_part(make_docx(), "application/octet-stream")),
}
MESSAGES["attached message"].get_payload()[1].set_content(make_message())


@pytest.mark.parametrize("name", MESSAGES)
def test_mail_gives_only_the_article(tmp_path, name):
    rows = read_rows(tmp_path / "a.eml", MESSAGES[name].as_bytes())
    assert select_cells(rows, "title", "text", "error", "is_partial") == [(HEADLINE, BODY, None, False)]


def test_covering_note_and_own_subject_are_reported(tmp_path):
    (row,) = read_rows(tmp_path / "a.eml", f"Subject: Look\n\nIs this true?\n\n{FORWARD_HEADER}{BODY}")
    assert (row["title"], row["text"], row["note"]) == (HEADLINE, BODY, "Covering note, not scored: Look Is this true?")


@pytest.mark.parametrize("charset", ["", "; charset=unknown-8bit", "; charset=us-ascii", "; charset=utf-8"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_accents_survive_missing_or_wrong_charset(tmp_path, charset, encoding):
    text = "A Câmara aprovou na terça-feira a ampliação da estação de água"
    content = f"Subject: {text}\r\nContent-Type: text/plain{charset}\r\n\r\n{text}".encode(encoding)
    assert select_cells(read_rows(tmp_path / "a.eml", content), "title", "text") == [(text, text)]


def test_each_unreadable_attachment_has_an_error_row(tmp_path):
    rows = read_rows(tmp_path / "a.eml", make_mail("Look at these", doc=b"\xd0\xcf\x11\xe0", rtf=rb"{\rtf1 Text}"))
    assert select_cells(rows, "text", "error") == [
        ("Look at these", None),
        (None, f"story.doc {UNSUPPORTED}"),
        (None, f"story.rtf {UNSUPPORTED}"),
    ]


def test_read_article_accounts_for_unreadable_attachment(tmp_path):
    article = read_article(write_file(tmp_path / "a.eml", make_mail(doc=b"x")), trusted=False)
    assert (article["text"], article["is_partial"], article["note"]) == (BODY, True, f"story.doc {UNSUPPORTED}")
    with pytest.raises(SourceError) as error:
        read_article(write_file(tmp_path / "a.eml", make_mail("Look at this", doc=b"x")), trusted=False)
    assert str(error.value) == f"story.doc {UNSUPPORTED}"


def test_truncated_mail_is_partial(tmp_path):
    (row,) = read_rows(tmp_path / "a.eml", MESSAGES["split by image"].as_bytes()[:-150])
    assert (row["is_partial"], row["note"]) == (True, "The message is truncated.")


def test_nesting_is_limited(tmp_path):
    content = make_mail()
    for _ in range(6):
        content = make_mail("", eml=content)
    assert read_rows(tmp_path / "a.eml", content)[-1]["error"] == (
        "story.eml was not read. The file is nested more than 5 levels deep. Save it separately."
    )
