"""The thorough model through each interface, and its download."""

import json
import os
import subprocess
import sys

import pytest

from fakenews.inference.registry import list_directory_files
from tests.helpers.articles import NEUTRAL_ARTICLE, PORTUGUESE_ARTICLE, SENSATIONAL_ARTICLE, format_article
from tests.helpers.processes import ROOT, make_command

SCORE_SCRIPT = "import handler, sys; print(handler.EndpointHandler(sys.argv[1])({'inputs': sys.argv[2]})['fake'])"
ASSERT_NO_FRAMEWORKS = "; assert not {'torch', 'tensorflow', 'transformers'} & set(sys.modules)"


def test_score_is_independent_of_batch_and_portuguese_uses_fast_model(thorough, predictor):
    articles = [
        format_article(NEUTRAL_ARTICLE),
        PORTUGUESE_ARTICLE,
        format_article(SENSATIONAL_ARTICLE) * 9,
        SENSATIONAL_ARTICLE["title"],
    ]
    batch_results = thorough.predict_many(articles)
    thorough.default.backend.get_window_logits.cache_clear()
    assert batch_results == [pytest.approx(thorough.predict(article), abs=1e-6) for article in articles]
    assert thorough.explain(PORTUGUESE_ARTICLE) == predictor.explain(PORTUGUESE_ARTICLE)
    assert thorough.explain(NEUTRAL_ARTICLE).model.startswith("thorough@")


def test_model_name_works_in_cli_and_handler(thorough, run_cli):
    expected = thorough.explain(format_article(SENSATIONAL_ARTICLE))
    assert (
        json.loads(run_cli("check", "--model", "thorough", "--json", format_article(SENSATIONAL_ARTICLE)).stdout)
        == expected.as_dict()
    )
    environment = os.environ | {"FAKENEWS_MODEL": "thorough"}
    output = subprocess.check_output(
        [sys.executable, "-c", SCORE_SCRIPT + ASSERT_NO_FRAMEWORKS, ROOT, format_article(SENSATIONAL_ARTICLE)],
        env=environment,
    )
    assert float(output) == pytest.approx(expected.fake)


def test_offline_without_cache_reports_download_error(tmp_path):
    environment = os.environ | {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    result = subprocess.run(
        make_command("check", "--model", "thorough", format_article(SENSATIONAL_ARTICLE)),
        env=environment,
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stdout) == (1, "")
    assert "cannot be downloaded" in result.stderr and "Traceback" not in result.stderr


def test_cache_tolerates_interruption_and_concurrent_processes(thorough, tmp_path):
    environment = os.environ | {"HF_ASSETS_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    crash_prelude = "import numpy, os; numpy.savez = lambda path, **_: (path.write_bytes(b'PK'), os._exit(9)); "
    arguments = ["thorough", format_article(SENSATIONAL_ARTICLE)]
    assert (
        subprocess.run([sys.executable, "-c", crash_prelude + SCORE_SCRIPT, *arguments], env=environment).returncode
        == 9
    )
    processes = [
        subprocess.Popen([sys.executable, "-c", SCORE_SCRIPT, *arguments], env=environment, stdout=subprocess.PIPE)
        for _ in range(2)
    ]
    assert [float(process.communicate()[0]) for process in processes] == pytest.approx(
        [thorough.predict(SENSATIONAL_ARTICLE)["fake"]] * 2
    )


def test_staged_repository_works_offline(thorough, run_cli, tmp_path):
    assert run_cli("publish", "name/repo", "--model", "thorough", "--stage", "staged").returncode == 0
    environment = os.environ | {"HF_HOME": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1", "PYTHONPATH": ""}
    for article in (format_article(SENSATIONAL_ARTICLE), PORTUGUESE_ARTICLE):
        output = subprocess.check_output(
            [sys.executable, "-c", SCORE_SCRIPT, ".", article], cwd="staged", env=environment
        )
        assert float(output) == pytest.approx(thorough.predict(article)["fake"])


def test_repository_excludes_pretrained_weights():
    assert sum(path.stat().st_size for path in list_directory_files(ROOT / "models/thorough").values()) < 30_000_000
