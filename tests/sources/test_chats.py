import json

import pytest

from tests.helpers.documents import BODY, HEADLINE, make_docx, make_zip, read_rows, select_cells, write_file

NOT_EXPORTED = "was not read. The export does not include it. Export the chat with its media."


@pytest.mark.parametrize(
    "header",
    [
        "02/01/2027, 08:01 - ",
        "1/2/27, 8:01\u202fAM - ",
        "02/01/2027 8:01 da manhã - ",
        "2/1/27, 8:01 p. m. - ",
        "02.01.27, 08.01 – ",
        "2027. 1. 2. 오후 8:01 - ",
        "٥\u200f/١\u200f/٢٠٢٧، ٩:٠٠ م - ",
        "5 Jan 2015, 09:00 - ",
        "9:00AM, Jan 5 - ",
        "\u200e[02/01/2027, 08:01:15] ",
        "[08:01, 02/01/2027] ",
        "[05/01, 08:01] ",
        "05/01/15 09:00:01: ",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_whatsapp_gives_a_row_for_each_message(tmp_path, header, encoding):
    chat = f"{header}Ana joined\r\n{header}Member 1: Note: one\n\n7 May 10:30 - rally\n{header}+1 55: ok"
    rows = read_rows(tmp_path / "chat.txt", chat.encode(encoding))
    assert select_cells(rows, "author", "text") == [("Member 1", "Note: one\n\n7 May 10:30 - rally"), ("+1 55", "ok")]
    assert set(select_cells(rows, "sent")) == {header.strip("\u200e[]-–: ")}


def test_live_blog_is_not_a_chat(tmp_path):
    text = f"5 Jan, 09:00 - The vote begins.\n5 Jan, 09:30 - The vote ends.\n{BODY}"
    assert select_cells(read_rows(tmp_path / "a.txt", text), "text") == [text]


@pytest.mark.parametrize(
    ("header", "line", "expected_rows"),
    [
        ("02/01/2027, 08:01 - ", 'Ana changed the subject to "Tips: today"', []),
        ("02/01/2027, 08:01 - ", "Ana: This message was deleted", []),
        ("02/01/2027, 08:01 - ", "Ana: Mensagem apagada", []),
        ("02/01/2027, 08:01 - ", "Ana: It is true <This message was edited>", [("It is true", None)]),
        ("02/01/2027, 08:01 - ", "Ana: <Mídia oculta>", [(None, f"An attachment {NOT_EXPORTED}")]),
        (
            "02/01/2027, 08:01 - ",
            "Ana: a.jpg (archivo adjunto)\nReal?",
            [("Real?", None), (None, f"a.jpg {NOT_EXPORTED}")],
        ),
        (
            "02/01/2027, 08:01 - ",
            "Ana: Read it on bbc.com (not my words)",
            [("Read it on bbc.com (not my words)", None)],
        ),
        ("02/01/2027, 08:01 - ", "Ana: Key facts omitted", [("Key facts omitted", None)]),
        ("[02/01/2027, 08:01:15] ", "Tips: \u200eAna added you", []),
        ("[02/01/2027, 08:01:15] ", "Ana: \u200eimage omitted", [(None, f"An attachment {NOT_EXPORTED}")]),
        (
            "[02/01/2027, 08:01:15] ",
            "Ana: Real? \u200eimage omitted",
            [("Real?", None), (None, f"An attachment {NOT_EXPORTED}")],
        ),
        ("[02/01/2027, 08:01:15] ", "Ana: \u200e<attached: 01-A.opus>", [(None, f"01-A.opus {NOT_EXPORTED}")]),
    ],
)
def test_whatsapp_skips_notices_and_reports_attachments(tmp_path, header, line, expected_rows):
    rows = read_rows(tmp_path / "chat.txt", f"{header}Rui: Hello\n{header}{line}\n")
    assert select_cells(rows, "text", "error") == [("Hello", None), *expected_rows]


TELEGRAM_MESSAGES = [
    {"id": 1, "type": "service", "date": "08:00", "action": "create_group", "text": ""},
    {"id": 2, "type": "message", "date": "08:01", "from": "Ana", "text": [{"type": "bold", "text": "Lo"}, "ok"]},
    {"id": 3, "type": "message", "date": "08:01", "from": "Ana", "file": "files/a.docx", "text": ""},
]
TELEGRAM_CHAT = {"name": "Tips", "type": "private_group", "id": 1, "messages": TELEGRAM_MESSAGES}
TELEGRAM_BLOCK = (
    '<div class="message default clearfix"><div class="body"><div class="pull_right date details" title="08:01"></div>'
    "{}</div></div>"
)
EXPORTS = {
    "android": {
        "chat.txt": "02/01/2027, 08:01 - Ana: \u200ea.docx (file attached)\nLook",
        "a.docx": make_docx(),
    },
    "ios": {
        "Tips/_chat.txt": "[02/01/2027, 08:01] Ana: Look\n\u200e[02/01/2027, 08:01] Ana: \u200e<attached: a.docx>",
        "Tips/a.docx": make_docx(),
        "__MACOSX/._a.docx": "",
    },
    "telegram chat": {"result.json": json.dumps(TELEGRAM_CHAT), "files/a.docx": make_docx(), "photos/a_thumb.jpg": ""},
    "telegram account": {
        "result.json": json.dumps({"about": "Your data", "chats": {"list": [TELEGRAM_CHAT]}}),
        "files/a.docx": make_docx(),
    },
    "telegram html": {
        "messages.html": "<!DOCTYPE html><html><head><title>Exported Data</title></head><body>"
        + TELEGRAM_BLOCK.format('<div class="from_name">\nAna\n</div><div class="text"><b>Lo</b>ok</div>')
        + TELEGRAM_BLOCK.format('<div class="media_wrap clearfix"><a class="media" href="files/a.docx"></a></div>'),
        "files/a.docx": make_docx(),
        "images/back.png": "",
    },
}


@pytest.mark.parametrize("name", EXPORTS)
def test_export_reads_each_attachment_once_with_its_sender(tmp_path, name):
    for relative_path, content in EXPORTS[name].items():
        write_file(tmp_path / "export" / relative_path, content)
    chat_path = tmp_path / "export" / next(iter(EXPORTS[name]))
    for path in (tmp_path / "export", chat_path, write_file(tmp_path / "a.zip", make_zip(EXPORTS[name]))):
        rows = read_rows(path)
        assert select_cells(rows, "author", "title", "text") == [("Ana", None, "Look"), ("Ana", HEADLINE, BODY)]
        assert [row["sent"][-5:] for row in rows] == ["08:01"] * 2


@pytest.mark.parametrize("name", ["../private.txt", "symlink.txt"])
def test_attachment_outside_the_export_is_not_read(tmp_path, name):
    message = {"type": "message", "file": name, "text": ""}
    path = write_file(tmp_path / "export/result.json", json.dumps({"messages": [message]}))
    (tmp_path / "export/symlink.txt").symlink_to(write_file(tmp_path / "private.txt", "Private notes"))
    assert select_cells(read_rows(path), "text", "error") == [(None, f"{name.removeprefix('../')} {NOT_EXPORTED}")]
