import pytest

from fakenews.text.stylometry import compute_style_features, split_style_parts


def test_compute_style_features_counts_characters():
    features = compute_style_features("Why?", "The 2 THs!")
    expected = {"text length": 10, "share of capitals": 0.3, "frequency of th": 0.2, "title has ?": 1}
    assert {name: features[name] for name in expected} == pytest.approx(expected)
    assert len(features) - len(compute_style_features("", "", without_leaks=True)) == 5


def test_split_style_parts_normalizes_on_request():
    article = "Dam fails\n\nOSLO (AP) - It’s over.Rain fell."
    assert split_style_parts(article, normalize=False) == ("Dam fails", "OSLO (AP) - It’s over.Rain fell.")
    assert split_style_parts(article, normalize=True) == ("Dam fails", "It s over. Rain fell.")
