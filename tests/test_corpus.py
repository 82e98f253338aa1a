"""Checks on real articles, which run when FAKENEWS_CORPUS names the corpus."""

import json
import os
from pathlib import Path

import pytest

from tests.helpers.processes import ROOT

pytestmark = pytest.mark.skipif("FAKENEWS_CORPUS" not in os.environ, reason="FAKENEWS_CORPUS is not set")


def get_corpus_path(name):
    return Path(os.environ["FAKENEWS_CORPUS"], f"{name}.jsonl.gz")


def test_shipped_model_reproduces_published_metrics(run_cli):
    metrics = json.loads(run_cli("evaluate", get_corpus_path("en/test"), "--json").stdout)["metrics"]
    assert metrics == pytest.approx(json.loads((ROOT / "metrics.json").read_bytes())["metrics"], abs=0.003)


@pytest.mark.parametrize(
    ("corpus", "expected_names"),
    [
        ("classic/isot", ["raw_label", "dateline at the start of the text", "shouting title: a word in capitals"]),
        ("pt/fakebr", ["text length"]),
        ("pt/fakebr --text-column text_normalized", ["double spaces after a full stop"]),
        ("classic/ifnd", ['phrase "fact check"']),
    ],
)
def test_audit_finds_known_leaks(run_cli, corpus, expected_names):
    name, *options = corpus.split()
    leaks = json.loads(run_cli("audit", get_corpus_path(name), *options, "--json").stdout)["leaks"]
    assert set(expected_names) <= {leak["name"] for leak in leaks if leak["score"] > 0.65}
