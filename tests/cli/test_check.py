import json
import subprocess
import sys
from email.message import EmailMessage

import pytest

from tests.helpers.articles import (
    CHECKED_CLAIM,
    FRENCH_CLAIM,
    NEUTRAL_ARTICLE,
    PORTUGUESE_ARTICLE,
    SENSATIONAL_ARTICLE,
    format_article,
)
from tests.helpers.processes import make_command


def test_every_input_form_returns_handler_details(run_cli, handler, tmp_path):
    expected = handler({"inputs": SENSATIONAL_ARTICLE, "parameters": {"details": True}})
    (tmp_path / "a.txt").write_text(format_article(SENSATIONAL_ARTICLE), "utf-16")
    (tmp_path / "a.json").write_text(json.dumps(SENSATIONAL_ARTICLE))
    (tmp_path / "a.csv").write_text(f'Title;Body\n{SENSATIONAL_ARTICLE["title"]};"{SENSATIONAL_ARTICLE["text"]}"\n')
    for form in (format_article(SENSATIONAL_ARTICLE), "a.txt", "a.json", "a.csv"):
        assert json.loads(run_cli("check", "--json", form).stdout) == expected
    paragraphs = "".join(f"<p>{paragraph}</p>" for paragraph in SENSATIONAL_ARTICLE["text"].split("\n\n"))
    (tmp_path / "a.html").write_text(
        f"<html><body><article><h1>{SENSATIONAL_ARTICLE['title']}</h1>{paragraphs}</article></body></html>"
    )
    assert json.loads(run_cli("check", "--json", "a.html").stdout)["fake"] == expected["fake"]


@pytest.mark.parametrize(
    "text",
    [
        PORTUGUESE_ARTICLE,
        '["Watch"] ' + format_article(SENSATIONAL_ARTICLE),
        "<h1> is how it began. " + SENSATIONAL_ARTICLE["text"],
    ],
)
def test_standard_input_is_text(predictor, text):
    output = subprocess.check_output(make_command("check", "-", "--json"), input=text.encode())
    assert json.loads(output) == predictor.explain(text).as_dict()


def test_evidence_is_colored_and_control_codes_are_sanitized(run_cli, monkeypatch):
    text = format_article(SENSATIONAL_ARTICLE).replace(" the ", " \x1b]\x07\x9b the ")
    plain = run_cli("check", "--language", "en", text).stdout
    assert "Reads like fake news" in plain and "toward fake" in plain and "not the facts" in plain
    assert not set(plain) & set("\x1b\x07\x9b")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[30;48;5;216m" in run_cli("check", format_article(SENSATIONAL_ARTICLE)).stdout


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        *((name, "no file") for name in ("my saved article text.txt", "council bridge repairs story.DOCX")),
        *((name, "no file") for name in ("~/saved news/council bridge story", r"C:\My Documents\council bridge story")),
        ("harbour.example/news/council-bridge-vote HTTP://harbour.example/b", "several URLs"),
        ("hello", "too short"),
    ],
)
def test_invalid_argument_fails_with_message(run_cli, argument, message):
    result = run_cli("check", argument)
    assert (result.returncode, result.stdout, message in result.stderr) == (1, "", True)


@pytest.mark.parametrize(
    "text",
    [
        "Shoppers flock to the sale on Example.com",
        "Parents sue the chatbot maker Character.ai",
        "Council approves bridge repairs and/or tolls.",
    ],
)
def test_headline_is_not_mistaken_for_path(run_cli, text):
    assert run_cli("check", text, "--language", "en").returncode == 0


def test_help_imports_no_large_library():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", *make_command("--help")[1:]], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in process.stderr.splitlines()}
    assert "check" in process.stdout and "fakenews" in imported
    assert not imported & {"numpy", "onnxruntime", "h5py", "pyarrow", "keras", "sklearn", "gradio", "torch", "chardet"}


def test_verdict_line_says_that_facts_were_not_judged(run_cli):
    lines = run_cli("check", format_article(NEUTRAL_ARTICLE)).stdout.splitlines()
    assert lines[0] == "No warning signs in the writing (only the writing was judged, not the facts)"
    assert lines[-1] == "Fact-checks were not searched. To get an index, run: fakenews factchecks add datacommons"


def test_fact_check_precedes_verdict(run_cli, factcheck_index):
    output = run_cli("check", CHECKED_CLAIM, "--factchecks", factcheck_index.path).stdout
    assert output.splitlines()[1:5] == [
        f"  Claim    {CHECKED_CLAIM}",
        '  Finding  Rated "False" by Example Checks, 2026-05-04',
        f"  Passage  {CHECKED_CLAIM}",
        "  Link     https://checks.example/lemon",
    ]
    assert output.index("Link") < output.index("Score")
    output = run_cli("check", format_article(NEUTRAL_ARTICLE), "--factchecks", factcheck_index.path).stdout
    assert output.startswith("No fact-check found among 2, last updated 20")


def test_refused_text_still_shows_fact_checks(run_cli, factcheck_index):
    result = run_cli("check", FRENCH_CLAIM, "--json", "--factchecks", factcheck_index.path)
    response = json.loads(result.stdout)
    assert (result.returncode, response["code"]) == (1, "unsupported_language")
    assert response["fact_checks"][0]["claim"] == CHECKED_CLAIM


def test_mail_with_unreadable_attachment_is_partly_read(run_cli, tmp_path):
    message = EmailMessage()
    message["Subject"] = NEUTRAL_ARTICLE["title"]
    message.set_content(NEUTRAL_ARTICLE["text"])
    message.add_attachment(b"\0\1", "audio", "ogg", filename="note.ogg")
    (tmp_path / "tip.eml").write_bytes(message.as_bytes())
    result = run_cli("check", "tip.eml", "--json")
    assert json.loads(result.stdout)["reason"] == "partly_read"
    assert "note.ogg was not read" in result.stderr


def test_internal_value_error_is_not_reported_as_input_error(run_cli, monkeypatch):
    monkeypatch.setattr("fakenews.inference.predictor.normalize_article", int)
    with pytest.raises(ValueError, match="invalid literal"):
        run_cli("check", NEUTRAL_ARTICLE["title"])
