import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fakenews.backends.vectorizer import UNKNOWN_ID, VocabularyIndex, pad_rows
from fakenews.text.normalization import normalize_article

# Few letters and long runs, so that words differ in one byte, anywhere, or only in length.
WORDS = st.lists(st.sampled_from(["a", "b", "é", "語", "aaaaaaa", "aaaaaaaa"]), min_size=1, max_size=6).map("".join)


@settings(max_examples=300)
@given(st.lists(WORDS, unique=True), st.lists(st.lists(WORDS | st.just(""))))
def test_lookup_matches_dict(words, texts):
    vocabulary = ["", "[UNK]", *words]
    ids_by_word = {word: index for index, word in enumerate(vocabulary)}
    texts = [" ".join(text) for text in [*texts, words]]
    expected = [[ids_by_word.get(word, UNKNOWN_ID) for word in text.split()] for text in texts]
    assert [ids.tolist() for ids in VocabularyIndex(vocabulary).look_up_ids(texts)] == expected


def test_lookup_handles_more_tokens_than_slots():
    vocabulary = ["", "[UNK]", *(f"word{index}" for index in range(400_000))]
    known_ids, unknown_ids = VocabularyIndex(vocabulary).look_up_ids(
        [" ".join(vocabulary[2:]), "word400000 " + "word1" * 100_000]
    )
    assert (known_ids.tolist(), unknown_ids.tolist()) == (list(range(2, len(vocabulary))), [UNKNOWN_ID, UNKNOWN_ID])


def test_pad_rows_casts_integers_and_rejects_overlong_row():
    assert pad_rows([np.array([5, 6], np.int64), np.array([7], np.int32)], 3).tolist() == [[5, 6, 0], [7, 0, 0]]
    with pytest.raises(ValueError, match="reshape"):
        pad_rows([np.arange(4, dtype=np.int32)], 2)


SENTENCES = ["Wake UP now!", "", "<b>Costs</b> rose 12%.", "“Café” – shut", "zqxj", "See https://a.example/b", "(AP)"]


@given(st.lists(st.sampled_from(SENTENCES), max_size=6))
def test_passages_are_encoded_as_they_are_separately(predictor, passages):
    backend = predictor.default.backend
    expected = backend.encode_ids(map(normalize_article, passages))
    assert [text.features.tolist() for text in backend.encode_passages(passages)] == [ids.tolist() for ids in expected]
