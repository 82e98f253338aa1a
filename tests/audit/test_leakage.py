"""The audit reports each inserted leak once, and no others."""

import json
import random
from dataclasses import replace

import pytest

from fakenews.audit.features import MAX_MODEL_WORDS
from fakenews.audit.leakage import find_leaks, warn_of_leaks
from fakenews.audit.report import audit_dataset
from fakenews.datasets.types import Dataset, Example
from fakenews.text.tokenization import WORDS_PER_TOKEN
from fakenews.training.recipes import RECIPES
from tests.helpers.articles import generate_labeled_rows
from tests.helpers.datasets import write_rows

MARKUP = "<script>alert(1)</script>"
WORDS = [first + second for first in "ba de ki lo mu na pe ri so tu".split() for second in "la me ni po ru sa".split()]


def generate_text(rng, word_count):
    return " ".join(rng.choice(WORDS) + rng.choice([""] * 9 + ["."]) for _ in range(word_count))


def generate_examples(count, insert_leak=lambda rng, text: text, seed=0, word_count=60):
    """Generate both labels from one distribution, and apply `insert_leak` to the fake texts."""
    rng = random.Random(seed)
    texts = [generate_text(rng, rng.randint(word_count, 2 * word_count)) for _ in range(count)]
    return [
        Example(
            generate_text(rng, 6),
            insert_leak(rng, text) if index % 2 else text,
            bool(index % 2),
            metadata={"desk": rng.choice("abcd")},
        )
        for index, text in enumerate(texts)
    ]


def find_phrase_names(rows):
    return [leak.name for leak in find_leaks(rows) if leak.name.startswith("phrase")]


def test_audit_word_limit_equals_training_limit():
    assert RECIPES["robust"].sequence_length * WORDS_PER_TOKEN == MAX_MODEL_WORDS


@pytest.mark.parametrize("word_index", [360, 4900])
def test_phrase_is_found_at_any_position_within_word_limit(word_index):
    def insert_leak(rng, text):
        return " ".join([*text.split()[:word_index], "<b>Purple</b> walrus &amp; friends", *text.split()[word_index:]])

    assert find_phrase_names(generate_examples(40, insert_leak, word_count=word_index + 300)) == [
        'phrase "purple walrus friends"'
    ]


def test_footer_is_one_leak_and_does_not_mask_others():
    footer = [f"term{letter}{other}" for letter in "abcdefgh" for other in "abcdefghij"]

    def insert_leak(rng, text):
        signed_footer = f"{' '.join(footer[:30])} {generate_text(rng, rng.randint(1, 3))} {' '.join(footer[30:])}"
        return f"{'Green heron says ' * (rng.random() < 0.5)}{text[:150]} odd otter {text[150:]} {signed_footer}"

    names = find_phrase_names(generate_examples(200, insert_leak))
    assert sorted(name[8:16] for name in names) == ["green he", "odd otte", "termaa t"]
    assert any(name.endswith('termhj"') for name in names)


@pytest.mark.parametrize("fragment_rate", [0.15, 0.6])
def test_footer_is_complete_when_fragment_also_occurs_alone(fragment_rate):
    footer = "first published by the otter an independent newsroom that needs your help"

    def insert_leak(rng, text):
        return (
            f"{text} {footer}" if rng.random() < 0.5 else f"{text}{' an independent' * (rng.random() < fragment_rate)}"
        )

    assert f'phrase "{footer}"' in find_phrase_names(generate_examples(300, insert_leak))


@pytest.mark.parametrize("count", [8, 30, 100])
def test_find_leaks_returns_nothing_for_random_labels(count):
    assert [leak.name for seed in range(15) for leak in find_leaks(generate_examples(count, seed=seed))] == []


def test_perfect_leak_is_found_in_thirty_rows():
    assert find_phrase_names(generate_examples(30, lambda rng, text: f"{text} odd otter")) == ['phrase "odd otter"']


@pytest.mark.parametrize(
    ("insert_leak", "expects_warning"),
    [
        (lambda text: text.replace(". ", ".  "), False),
        (lambda text: text.replace(". ", ".\n\n"), False),
        (str.title, False),
        (lambda text: f"LONDON (Reuters) - {text}", False),
        (lambda text: f"{text} All rights reserved.", False),
        (lambda text: f"{text} All rights reserved. Visit the otter shop.", True),
        (lambda text: text.replace(".", "!"), True),
    ],
)
def test_warning_covers_only_leaks_that_survive_cleaning(caplog, insert_leak, expects_warning):
    rows = generate_examples(120, lambda rng, text: insert_leak(text))
    assert find_leaks(rows)[0].score > 0.9
    warn_of_leaks(rows)
    assert ("Possible leak" in caplog.text) == expects_warning


def test_report_gives_row_numbers_of_leaks_and_duplicates(run_cli, tmp_path):
    examples = generate_examples(60, lambda rng, text: f"{text} odd otter")
    rows = [
        {"title": example.title, "text": example.text, "label": "fake" if example.fake else "real"}
        for example in examples
    ]
    rows += [rows[4] | {"label": "fake"}, rows[7] | {"text": rows[7]["text"] + " More."}]
    rows[0]["text"] = rows[0]["title"] = ""  # it is dropped, and the others keep their numbers
    result = run_cli("audit", write_rows(tmp_path / "d.jsonl", rows), "--trust-labels")
    report = json.loads((tmp_path / "fakenews-audit.json").read_bytes())

    def get_row_numbers(rows):
        return [int(row["place"].split()[1]) for row in rows]

    groups = [
        (get_row_numbers(group["rows"]), group["exact"], group["both_labels"]) for group in report["duplicate_groups"]
    ]
    assert groups == [([5, 61], True, True), ([8, 62], False, False)]
    (leak,) = (leak for leak in report["leaks"] if leak["kind"] == "marker")
    assert ["odd otter" in rows[number - 1]["text"] for number in get_row_numbers(leak["examples"])] == [True] * 3
    for output in (result.stdout, (tmp_path / "fakenews-audit.html").read_text("utf-8").replace("&#39;", "'")):
        assert leak["remedy"] in output and f"d.jsonl, {leak['examples'][0]['place']}" in output


def test_audit_command_reports_only_inserted_leaks(run_cli, tmp_path):
    rows = list(generate_labeled_rows(400))
    for number, row in enumerate(rows):
        fake = row["label"] == "fake"
        row |= {"id": f"x{number * 7919 % 1009}y", "color": "abc"[number % 3], MARKUP: "desk" if fake else "wire"}
        row["text"] = row["text"].replace(". ", ".  ").replace("! ", ".  ") if fake else f"OSLO (Wire) - {row['text']}"
        row["title"] = f"WATCH {row['title']} spot check" if fake else row["title"]
    rows += [rows[0], {**rows[1], "text": rows[1]["text"] + " More."}, {**rows[2], "title": "", "text": "Another"}]
    report = json.loads(run_cli("audit", write_rows(tmp_path / "d.jsonl", rows), "--json", "-o", "audit.html").stdout)
    assert report["labels"] == {"fake": 201, "real": 202}
    assert (report["duplicates"]["exact"], report["columns"]["title"]["missing"]) == (1, 1)
    assert report["duplicates"]["near"] >= 1  # with so few words, other rows resemble each other too
    scores = {leak["name"]: leak["score"] for leak in report["leaks"]}
    assert list(scores.values()) == sorted(scores.values(), reverse=True)
    expected_names = [
        MARKUP,
        "dateline at the start of the text",
        "shouting title: a word in capitals",
        'phrase "spot check"',
    ]
    assert all(scores[name] > 0.97 for name in [*expected_names, "double spaces"])
    assert all(scores.get(name, 0.5) < 0.6 for name in ("id", "color"))
    assert json.loads((tmp_path / "audit.json").read_bytes()) == report
    page = (tmp_path / "audit.html").read_text("utf-8")
    assert MARKUP not in page and "&lt;script&gt;" in page and "http" not in page.replace("http-equiv", "")
    assert "Possible leak" in run_cli("train", "d.jsonl", "--recipe", "naive_bayes", "--out", "m").stderr


@pytest.mark.parametrize(
    ("insert_leak", "expected_name", "reaches_model"),
    [
        (lambda rng, text: f"{text} ***", '"***" at the end of the text', True),
        (lambda rng, text: f"{text}***\n", '"***" at the end of the text', True),
        (lambda rng, text: f"{text} {'~' * rng.randint(1, 9)}", '"~" at the end of the text', True),
        (lambda rng, text: f">> {text}", '">>" at the start of the text', False),
        (lambda rng, text: f"{text} _+_", '"_+_" at the end of the text', False),
        (lambda rng, text: f"{text} ...", '"..." at the end of the text', True),
        (lambda rng, text: f"🚨 {text}", '"🚨" at the start of the text', False),
        (lambda rng, text: f"{text} {rng.choice('🔥🚨😱👇★♥')}", "an emoji or pictogram at the end of the text", False),
        (lambda rng, text: f"{text[:99]} ### {text[99:]}", '"###" anywhere', True),
        (lambda rng, text: f"{text} \u200b", '"<U+200B>" at the end of the text', False),
    ],
)
def test_symbol_marker_is_one_leak(insert_leak, expected_name, reaches_model):
    markers = [
        leak for leak in find_leaks(generate_examples(80, insert_leak)) if leak.kind == "marker" and leak.score > 0.9
    ]
    assert [(leak.name, leak.score, leak.reaches_model) for leak in markers] == [(expected_name, 1, reaches_model)]


def test_symbol_marker_is_found_in_titles_of_real_articles():
    rows = [row if row.fake else replace(row, title=f"{row.title} |") for row in generate_examples(80)]
    assert (find_leaks(rows)[0].name, find_leaks(rows)[0].score) == ('"|" at the end of the title', 1)


def test_symbol_position_is_leak_when_both_labels_contain_symbol():
    rows = [replace(row, text=f"{row.text} ***" if row.fake else f"a *** {row.text}") for row in generate_examples(80)]
    assert '"***" at the end of the text' in [leak.name for leak in find_leaks(rows)]


@pytest.mark.parametrize(
    ("row_count", "insert_leak", "expected_parts"),
    [
        (80, lambda rng, text: text, ["No leaks were found."]),
        (8, lambda rng, text: f"{text} ***", ["Too few articles to rule out leaks: one label has 4."]),
        (80, lambda rng, text: f"{text} ***", ["Serious leaks", '100% of labels: "***" at the end', "Fix the data"]),
        (
            80,
            lambda rng, text: f"LONDON (Reuters) - {text}",
            ["Serious leaks", "100% of labels: dateline at the start", "other models would learn it"],
        ),
        (400, lambda rng, text: text + " ***" * (rng.random() < 0.25), ["Weak leaks", '"***" at the end']),
    ],
)
def test_summary_names_strongest_leak(row_count, insert_leak, expected_parts):
    summary = audit_dataset(Dataset(generate_examples(row_count, insert_leak)))["summary"]
    assert summary.startswith(expected_parts[0]) and all(part in summary for part in expected_parts), summary


def test_summary_reports_leaking_column_as_serious():
    rows = [replace(row, metadata={"desk": "ab"[row.fake]}) for row in generate_examples(80)]
    assert audit_dataset(Dataset(rows))["summary"].startswith(
        "Serious leaks: 1. One feature alone predicts 100% of labels: the column desk."
    )
