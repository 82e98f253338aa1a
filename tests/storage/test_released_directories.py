"""Model directories that each release trained on the generated test articles keep their recorded scores."""

import json
import shutil
from pathlib import Path

import pytest

import fakenews
from fakenews.inference.registry import copy_model_files
from tests.helpers.articles import NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE, format_article, generate_labeled_rows

ARTICLES = list(map(format_article, (NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE, *generate_labeled_rows(3, seed=1))))
RECIPES = {
    "0.1.0": "naive_bayes ngram_logistic robust stylometry_clean",
    "0.2.0": "robust",
    "0.3.0": "adapted naive_bayes ngram_logistic robust stylometry_clean thorough title_lstm",
}


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    root = tmp_path_factory.mktemp("releases")
    for release in RECIPES:
        shutil.unpack_archive(Path(__file__).parent / f"released/{release}.tar.xz", root / release, filter="data")
    return root


def predict_scores(directory):
    return [result["fake"] for result in fakenews.load(directory).predict_many(ARTICLES, language="en")]


@pytest.mark.parametrize(("release", "recipe"), [(key, name) for key in RECIPES for name in RECIPES[key].split()])
def test_released_directory_keeps_scores_and_files(releases, release, recipe):
    if recipe == "naive_bayes":
        pytest.importorskip("snowballstemmer", reason="its stemmer is in the train extra")
    directory, expected = releases / release / recipe, json.loads((releases / release / "scores.json").read_bytes())
    assert sorted(expected) == RECIPES[release].split()
    contents = {path: path.read_bytes() for path in directory.iterdir()}
    tolerance = 1e-2 if recipe == "thorough" else 1e-4  # int8 rounding differs between processors
    assert predict_scores(directory) == pytest.approx(expected[recipe], abs=tolerance, rel=0)
    assert contents == {path: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize(
    ("release", "expected"),
    [
        ("0.1.0", "<sentence> the council the budget !"),
        ("0.2.0", "<sentence> ^ the council ~ the budget !"),
        ("0.3.0", "the council ~ the budget !"),
    ],
)
def test_released_directory_keeps_its_tokens(releases, release, expected):
    assert fakenews.load(releases / release / "robust").clean("<!-- x -->The cоuncil - the budget!") == expected


def test_copy_of_format_2_adapted_directory_has_same_scores_and_no_terms(releases, tmp_path):
    original = releases / "0.3.0/adapted"
    copy_model_files(original, tmp_path)
    assert "museum park" in (original / "adapted.json").read_text()
    assert "museum" not in (tmp_path / "adapted.json").read_text()
    assert predict_scores(tmp_path) == predict_scores(original)


def test_format_2_adapted_directory_does_not_flag_from_prior(releases):
    (result,) = fakenews.load(releases / "0.3.0/adapted").assess_many(["The city school plan"], threshold=0.01)
    assert (result.verdict, result.can_flag) == ("unsure", False)
