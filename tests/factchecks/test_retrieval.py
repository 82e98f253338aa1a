import itertools
import math
from dataclasses import asdict, replace
from datetime import date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fakenews.errors import ArticleError, InputError
from fakenews.factchecks.claims import encode_claims, find_same_claims
from fakenews.factchecks.collection import Collection, find_top_rows
from fakenews.factchecks.encoding import decode_headers, extract_terms, load_encoders
from fakenews.factchecks.index import FactCheckIndex
from fakenews.factchecks.passages import MAX_ENCODED_LENGTH, Passage, clean_text, find_day_number, split_passages
from fakenews.text.articles import get_article_text
from tests.helpers.factcheck_index import ARCHIVE_RECORDS, BANKS, DENGUE, LEMON, PIX, require_encoders

TIPS = {
    "Hi, is this true?": None,
    "Banks will freeze every account with over 5,000 from 1 February": BANKS,
    "banks will FREEZE every account with over 5,000 from 1 february!!! share": BANKS,
    "From Feb 1st any savings above 5k get frozen by your bank": BANKS,
    "Bancos vão bloquear toda conta com mais de 5 mil a partir de 1º de fevereiro": BANKS,
    "Los bancos congelarán todas las cuentas con más de 5.000 a partir del 1 de febrero": BANKS,
    "Is this screenshot real? My aunt sent it": None,
    "Hot lemon water kills cancer cells": LEMON,
    "Governo vai taxar Pix acima de R$ 200 a partir de segunda": PIX,
    "Vacina da dengue causa infertilidade": DENGUE,
    "La vacuna del sarampión causa autismo": None,
    "El gobierno va a eliminar las pensiones en marzo, compartan antes de que lo borren": None,
    "The mayor is dead": None,
    "Bom dia pessoal, Deus abençoe a semana de todos vocês!!! Compartilhe com quem você ama": None,
    "Thanks for your message, we will look into it and get back to you shortly.": None,
    "Polling stations will close at 3pm on Sunday, not 8pm": None,
}
VARIATIONS = {
    "El agua caliente con limón cura el cáncer": LEMON,
    "Beber água quente com limão cura o câncer": LEMON,
    "The dengue vaccine makes you infertile": DENGUE,
    "HOT WATER WITH LEMON CURES CANCER!!! https://example.org/x #ShareThis": LEMON,
    'lemon AND "hot water" cures cancer* NEAR(': LEMON,
    "The bank is closed on Monday for the holiday": None,
    "Add lemon juice to the hot water and stir in the honey": None,
    "Te mando o dinheiro por Pix amanhã": None,
    "Casos de dengue sobem em janeiro": None,
    "": None,
    "🙂 12345 https://example.org": None,
}
NEUTRAL_SENTENCES = [
    f"The {group} discussed the {topic} on {day} and agreed to publish a report later this year."
    for group, topic, day in itertools.product(
        ["council", "committee", "school board", "tenants' association"],
        ["harbor wall", "library roof", "bus timetable", "summer festival", "new playground"],
        ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"],
    )
]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    require_encoders()
    index = FactCheckIndex(tmp_path_factory.mktemp("index") / "index.sqlite")
    index.import_records("archive", ARCHIVE_RECORDS)
    return index


@pytest.mark.parametrize(("text", "expected"), (TIPS | VARIATIONS).items())
def test_search_matches_only_the_same_claim(index, text, expected):
    assert [match.url for match in index.search(text)] == ([expected.url] if expected else [])


def test_match_has_the_record_a_score_and_the_passage(index):
    (match,) = index.search(f"  {BANKS.claim}\n")
    assert match.as_dict() == asdict(BANKS) | {
        "score": pytest.approx(1, abs=0.05),
        "start": 2,
        "end": 2 + len(BANKS.claim),
    }


@pytest.mark.parametrize("sentence_count", [5, 50])
def test_search_finds_each_claim_in_a_long_page(index, sentence_count):
    claims = {
        LEMON.url: "Drinking <b>hot water</b> with lemon cures cancer, the leaflet says.",
        BANKS.url: "All banks will freeze accounts with over 5,000 from 1&nbsp;February.",
    }
    paragraphs = [" ".join(NEUTRAL_SENTENCES[start:][:sentence_count]) for start in (0, 50)]
    assert index.search({"title": "Town news", "text": "\n".join(paragraphs)}) == []
    body = "".join(f"<p>{paragraph} {claim}</p>" for paragraph, claim in zip(paragraphs, claims.values(), strict=True))
    article = {"title": "Town news", "text": f"<script>{DENGUE.claim}</script>{body}"}
    assert {match.url: get_article_text(article)[match.start : match.end] for match in index.search(article)} == claims


def test_claim_reviewed_by_many_publishers_still_matches(index, tmp_path):
    crowded_index = FactCheckIndex(tmp_path / "index.sqlite")
    crowded_index.import_records("all", [replace(LEMON, url=f"https://example.org/{number}") for number in range(40)])
    assert len(crowded_index.search("Hot lemon water kills cancer cells")) == 3


def test_search_many_equals_search_and_honors_the_options(index):
    results = index.search_many(iter(TIPS), top_k=4, min_score=0)
    assert results == [index.search(text, 4, 0) for text in TIPS]
    for matches in results:
        scores = [match.score for match in matches]
        assert (len(scores), scores) == (4, sorted(scores, reverse=True))


@pytest.mark.parametrize("options", [{"top_k": 0}, {"top_k": 1.5}, {"min_score": 2}, {"min_score": math.nan}])
def test_search_rejects_invalid_options(index, options):
    with pytest.raises(InputError, match=f"Expected {next(iter(options))} to be"):
        index.search("text", **options)


def test_search_rejects_values_that_are_not_articles(index):
    with pytest.raises(ArticleError):
        index.search(5)
    with pytest.raises(TypeError, match="For one text, call search"):
        index.search_many("text")


@settings(max_examples=40)
@given(st.text(st.characters(), max_size=80))
def test_search_accepts_any_text(index, text):
    assert all(0 <= match.score <= 1 and match.end <= len(text) for match in index.search(text, min_score=0))


def test_find_same_claims_joins_only_the_tips_with_one_claim(index):
    encodings = encode_claims([*TIPS, "https://example.org/a", "https://example.org/b"])
    results = find_same_claims(encodings)
    assert [position for position, pairs in enumerate(results) if pairs] == [2, 3, 4, 5]
    assert all(1 <= earlier < position for position, pairs in enumerate(results) for earlier, _ in pairs)
    assert find_same_claims(encodings, 4) == results[4:]
    assert find_same_claims(encodings, len(encodings)) == find_same_claims([]) == []


def test_collection_similarities_equal_cosines_across_blocks(index):
    texts = NEUTRAL_SENTENCES[::20]
    encodings = encode_claims(texts)
    similarities = Collection([encodings[:2], encodings[2:]]).compute_similarities(decode_headers(encodings))
    for encoder, actual in zip(load_encoders(), similarities, strict=True):
        embeddings = np.array([encoder.embed_text(text) for text in texts])
        np.testing.assert_allclose(actual, embeddings @ embeddings.T, atol=0.02)


def test_bm25_conflates_accents_plurals_and_number_formats(index):
    collection = Collection([encode_claims(["vacinações", "730,000", "cats", "50", "!"])])
    for query, expected_rows in {"VACINACAO": [0], "730 mil": [1], "730.000": [1], "cat": [2], "zebra": []}.items():
        assert np.flatnonzero(collection.compute_bm25(extract_terms(query))).tolist() == expected_rows


@given(st.integers(0, 20_000), st.integers(1, 40), st.integers(2, 10**6))
def test_find_top_rows_equals_a_full_sort(size, count, distinct_count):
    scores = np.random.default_rng(size).integers(0, distinct_count, size).astype(np.float32)
    rows = find_top_rows(scores, count)
    assert scores[rows].tolist() == np.sort(scores)[::-1][:count].tolist()
    assert len(set(rows)) == len(rows)


def test_clean_text_removes_markup_and_links():
    text = "<p>URGENT NEWS: @CityHall &amp; NASA\nsay #StopTheFreeze2027 https://t.co/x pic.twitter.com/y</p>"
    assert clean_text(text) == "urgent news: City Hall & NASA say Stop The Freeze 2027"


@pytest.mark.parametrize(
    "text",
    ["— A (@a) March 5, 2021", "5 Mar. 2021", "5 de março de 2021", "5 de marzo de 2021", "2021-03-05T10:00:00Z"],
)
def test_find_day_number_reads_three_languages(text):
    assert find_day_number(text) == date(2021, 3, 5).toordinal()


def test_find_day_number_ignores_partial_and_impossible_dates():
    assert find_day_number("March 2021, 5 March, February 31, 2021, 2021-00-01") == 0


def test_short_text_is_one_passage():
    assert split_passages(" Look!\nIt is true. ") == [Passage("Look! It is true.", 1, 18)]


@given(st.lists(st.sampled_from(["word ", "End. ", "\n", "<p>", "</p>", "\0", "é" * 450, "long " * 99]), max_size=25))
def test_passages_are_bounded_and_cover_every_word(parts):
    text = "".join(parts)
    passages = split_passages(text)
    covered_offsets = {offset for passage in passages for offset in range(passage.start, passage.end)}
    assert {offset for offset, character in enumerate(text) if character in "wEég"} <= covered_offsets
    assert all(len(passage.text) <= MAX_ENCODED_LENGTH and passage.end <= len(text) for passage in passages)
