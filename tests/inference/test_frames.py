import pandas
import pyarrow
import pytest

from fakenews.text.articles import get_article_text, iter_articles
from tests.helpers.articles import NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE, format_article


def test_iter_articles_yields_table_rows():
    rows = [
        {"id": 1, "Headline": SENSATIONAL_ARTICLE["title"], "body": SENSATIONAL_ARTICLE["text"]},
        {"id": 2, "body": NEUTRAL_ARTICLE["text"]},
    ]
    expected = [format_article(SENSATIONAL_ARTICLE), "\n\n" + NEUTRAL_ARTICLE["text"]]
    frame = pandas.DataFrame(rows, index=[7, 7])
    for table in (rows, frame, frame.convert_dtypes(), pyarrow.Table.from_pylist(rows)):
        assert list(map(get_article_text, iter_articles(table))) == expected
    assert list(frame.apply(get_article_text, axis=1)) == expected
    assert list(iter_articles(frame["body"])) == [SENSATIONAL_ARTICLE["text"], NEUTRAL_ARTICLE["text"]]


def test_pandas_na_falls_through_to_next_alias():
    assert get_article_text({"title": pandas.NA, "text": pandas.NA, "body": "Words"}) == "\n\nWords"


def test_score_frame_keeps_index_and_reports_errors(predictor):
    frame = pandas.DataFrame([SENSATIONAL_ARTICLE, {"text": "no"}, NEUTRAL_ARTICLE], index=["b", "a", "a"])
    scored = predictor.score_frame(frame)
    assert list(scored.columns) == ["fake", "verdict", "error", "reason", "language", "truncated", "model"]
    assert scored.index.equals(frame.index)
    assert scored["verdict"].fillna("").tolist() == ["fake", "", "real"]
    assert scored["error"].iloc[1].startswith("too_short: ")
    assert scored["fake"].iloc[0] == pytest.approx(predictor.predict(SENSATIONAL_ARTICLE)["fake"], abs=1e-6)
    assert predictor.score_frame(frame.iloc[:0]).shape == (0, 7)


def test_score_frame_reads_named_columns(predictor):
    frame = pandas.DataFrame([NEUTRAL_ARTICLE])
    renamed = frame.rename(columns={"title": "h", "text": 0}).assign(text=SENSATIONAL_ARTICLE["text"])
    assert predictor.score_frame(renamed, "h", 0).equals(predictor.score_frame(frame))
    with pytest.raises(ValueError, match=r"Expected text_column to be one of .*received 'body'"):
        predictor.score_frame(frame, text_column="body")
    with pytest.raises(ValueError, match="Pass text_column"):
        predictor.score_frame(renamed[["h", 0]])
