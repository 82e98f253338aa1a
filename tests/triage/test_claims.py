import pytest

from fakenews.triage.articles import ArticleText
from fakenews.triage.claims import encode_texts, match_claims
from tests.helpers.stories import FROZEN_ACCOUNTS, FROZEN_ACCOUNTS_TIPS


def match_pair(*pair):
    texts = [ArticleText("", text) for text in pair]
    return match_claims(encode_texts(texts), 1, texts.__getitem__) == [0]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        *[(FROZEN_ACCOUNTS, tip) for tip in FROZEN_ACCOUNTS_TIPS[3:]],
        ("Hot lemon water kills cancer cells", "Drinking hot water with lemon cures cancer"),
        ("Vacina da dengue causa infertilidade", "Vacina contra a dengue provoca infertilidade"),
        ("The mayor died in the hospital", "O prefeito morreu no hospital"),
    ],
)
def test_paraphrases_and_translations_match(first, second):
    assert match_pair(first, second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("The measles vaccine causes autism", "The measles vaccine causes infertility"),
        ("The measles vaccine causes infertility", "Vacina da dengue causa infertilidade"),
        ("The mayor is dead", "The mayor isn't dead"),
        ("The mayor is dead", "O prefeito não morreu"),
        ("Supermarkets will ration rice from Monday", "Supermarkets will ration milk from Monday"),
        (FROZEN_ACCOUNTS, "Banks will charge a fee on every account with under 5,000 from 1 February"),
        (FROZEN_ACCOUNTS, FROZEN_ACCOUNTS.replace("5,000", "80,000")),
    ],
)
def test_different_claims_on_one_topic_do_not_match(first, second):
    assert not match_pair(first, second)
