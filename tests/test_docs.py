"""The manual's examples work, and its links, options and figures are current.

`sh` and `python` blocks are run, and a `text` block directly after one is its expected output, in which `...` matches
anything. `console` and `py` blocks need a network, and are not run.
"""

import doctest
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import ModelCard

from tests.helpers.articles import write_labeled_rows
from tests.helpers.processes import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"```(sh|python)\n(?!make )([^`]*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
OUTPUT_PATH = re.compile(r"(?:-o|--out|--stage|--queue) ([\w./-]+)")


def list_anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples_produce_documented_output(page, tmp_path):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    for name in ("articles.jsonl", "other-articles.jsonl"):
        write_labeled_rows(tmp_path / name, 200)
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "XDG_DATA_HOME": str(tmp_path / "user-data"),
        "COLUMNS": "100",
    }
    for language, code, expected in EXAMPLE.findall(page.read_text("utf-8")):
        runner = ["sh", "-ec"] if language == "sh" else [sys.executable, "-c"]
        result = subprocess.run([*runner, code], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        assert not re.search(r"Traceback|\wWarning:|^Error", result.stderr, re.MULTILINE), result.stderr
        output_paths = [tmp_path / name for name in OUTPUT_PATH.findall(code)]
        assert all(path.stat().st_size for path in output_paths)
        assert output_paths or result.stdout.strip(), f"This example has no result: {code}"
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert not expected or doctest.OutputChecker().check_output(expected, result.stdout, flags), result.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_and_tables_are_filled(page):
    text = page.read_text("utf-8")
    for target, anchor in re.findall(r'(?:\]\(|src=")([\w/.-]*)(?:#([\w-]+))?[)"]', text):
        path = page.parent / target if target else page
        assert path.exists()
        assert not anchor or anchor in list_anchors(path), f"{target}#{anchor}"
    assert "-->\n<!-- end" not in text


def test_documented_commands_use_existing_options(run_cli, capfd):
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    pattern = r"(?:^|`|\$ )fakenews ((?:factchecks |queue )?[a-z]+) ([^`\n#|]*)"
    examples = re.findall(pattern, text, re.MULTILINE)
    assert len(examples) > 20
    for command, arguments in examples:
        with pytest.raises(SystemExit, match="0"):
            run_cli(*command.split(), "--help")
        assert set(re.findall(r"--[a-z-]+", arguments)) <= set(re.findall(r"--[a-z-]+", capfd.readouterr().out)), (
            command
        )


def test_model_card_metrics_equal_metrics_json():
    card, metrics = ModelCard.load(ROOT / "README.md"), json.loads((ROOT / "metrics.json").read_bytes())["metrics"]
    assert card.data.pipeline_tag == "text-classification"
    assert len(card.data.eval_results) == 4
    assert all(result.metric_value == metrics[result.metric_type] for result in card.data.eval_results)
    published = re.search(r"\| ROC-AUC \| [\d,]+ \| ([\d.]+)", card.text)[1]
    assert float(published) == pytest.approx(metrics["roc_auc"], abs=0.002)
