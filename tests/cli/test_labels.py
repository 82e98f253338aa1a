import json

import pytest

from tests.helpers.articles import FOREIGN_TEXTS, NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE

COMMANDS = [["audit"], ["adapt", "--out", "m"], ["train", "--out", "m"]]  # evaluate warns instead


def write_dataset(path, fake, real, count=12):
    rows = [
        {"text": f"{text} {index}", "label": label} for index in range(count) for text, label in ((fake, 1), (real, 0))
    ]
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


@pytest.mark.parametrize("command", COMMANDS)
def test_reversed_labels_stop_a_command(run_cli, tmp_path, command):
    result = run_cli(
        *command,
        write_dataset(tmp_path / "d.jsonl", SENSATIONAL_ARTICLE["text"], NEUTRAL_ARTICLE["text"]),
        "--fake-label",
        "0",
    )
    assert (result.returncode, "look reversed" in result.stderr) == (1, True)
    assert "took '0' as fake (12), '1' as real (12)" in result.stderr


def test_one_reversed_file_among_others_is_named(run_cli, tmp_path):
    write_dataset(tmp_path / "a.jsonl", SENSATIONAL_ARTICLE["text"], NEUTRAL_ARTICLE["text"], 40)
    write_dataset(tmp_path / "b.jsonl", NEUTRAL_ARTICLE["text"], SENSATIONAL_ARTICLE["text"])
    assert "labels of b.jsonl look reversed" in run_cli("audit", "*.jsonl", "--fake-label", "1").stderr
    assert run_cli("audit", "*.jsonl", "--fake-label", "1", "--trust-labels").returncode == 0


@pytest.mark.parametrize(
    ("fake", "real", "count"),
    [
        (NEUTRAL_ARTICLE["text"], NEUTRAL_ARTICLE["text"], 12),
        (FOREIGN_TEXTS["French"], FOREIGN_TEXTS["German"], 12),
        (NEUTRAL_ARTICLE["text"], SENSATIONAL_ARTICLE["text"], 3),
    ],
    ids=["alike", "foreign", "few"],
)
def test_data_that_the_model_cannot_judge_is_accepted(run_cli, tmp_path, fake, real, count):
    assert run_cli("audit", write_dataset(tmp_path / "d.jsonl", fake, real, count), "--fake-label", "1").returncode == 0


def test_skipped_files_of_a_directory_are_named(run_cli, tmp_path):
    write_dataset(tmp_path / "d.jsonl", SENSATIONAL_ARTICLE["text"], NEUTRAL_ARTICLE["text"])
    (tmp_path / "notes.pdf").touch()
    assert "skipped 1 of 2 files: 'notes.pdf'" in run_cli("audit", ".", "--fake-label", "1").stderr
    assert run_cli("audit", ".", "--fake-label", "1").returncode == 0  # its own report is not read as data


def test_real_label_option_resolves_numeric_labels(run_cli, tmp_path):
    write_dataset(tmp_path / "d.jsonl", SENSATIONAL_ARTICLE["text"], NEUTRAL_ARTICLE["text"])
    result = run_cli("audit", "d.jsonl", "--real-label", "0")
    assert result.returncode == 0 and "took '0' as real (12), '1' as fake (12)" in result.stderr
    assert "d.jsonl: table" not in result.stderr
