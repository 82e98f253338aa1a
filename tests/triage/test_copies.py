import random
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fakenews.triage.articles import ArticleText
from fakenews.triage.copies import COPY_INDEX_SCHEMA, CopyIndex, Fingerprint
from tests.helpers.articles import NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE
from tests.helpers.stories import FOOTER, FROZEN_ACCOUNTS

HOAX = SENSATIONAL_ARTICLE["text"]
BRIEFS = [
    ("Ferry fares rise", "Ferry fares will rise by four percent in April, the operator told passengers on Monday."),
    ("Library opens Sundays", "The central library opens on Sundays from next month, after a petition by students."),
    ("Apple harvest shrinks", "Late frost has cut the apple harvest by a third, growers in the upper valley reported."),
]


def group_texts(texts):
    """Return, for each (headline, body) in `texts`, the index of the first text of its group."""
    articles, groups = [ArticleText(*text) for text in texts], []
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(COPY_INDEX_SCHEMA)
        index = CopyIndex(connection, articles.__getitem__)
        for item_id, fingerprint in enumerate(map(Fingerprint, articles)):
            copy_id = index.find_copy(fingerprint)
            groups.append(item_id if copy_id is None else groups[copy_id])
            index.add_text(item_id, fingerprint)
    return groups


@pytest.mark.parametrize(
    ("template", "has_headline"),
    [("{} FOOTER", True), ("{}\n\nFOOTER", False), ("FOOTER\n\n{}", True), ("FOOTER {} FOOTER", True)],
)
def test_shared_boilerplate_does_not_join_articles(template, has_headline):
    texts = [(headline * has_headline, template.replace("FOOTER", FOOTER).format(body)) for headline, body in BRIEFS]
    near_copy = (texts[1][0], f"{texts[1][1]} Updated at noon.")
    assert group_texts([*texts, near_copy]) == [0, 1, 2, 1]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("One headline", HOAX), ("Quite another title", f"<p>{HOAX.upper()}</p>")),
        (("", f"My aunt sent me this. {HOAX}"), ("", f"Please have a look: {HOAX}")),
        (("", f"{HOAX} {BRIEFS[0][1]}"), ("", f"{HOAX} {BRIEFS[1][1]}")),
        (("Globalist elites caught", f"{BRIEFS[0][1]} {HOAX}"), ("Elites exposed", f"{BRIEFS[1][1]} {HOAX}")),
        (("", FROZEN_ACCOUNTS), ("", f"{FROZEN_ACCOUNTS.upper()}!!! share")),
        (("", f"Fwd: {FROZEN_ACCOUNTS}"), (f"{FROZEN_ACCOUNTS}, they say", "")),
    ],
)
def test_near_copies_are_joined(first, second):
    assert group_texts([first, ("", NEUTRAL_ARTICLE["text"]), second]) == [0, 1, 0]


@pytest.mark.parametrize(
    ("old", "new"), [("freeze", "tax"), ("will", "will not"), ("February", "March"), ("Banks", "Police")]
)
def test_short_claims_that_differ_in_one_word_are_not_copies(old, new):
    assert group_texts([("", FROZEN_ACCOUNTS), ("", FROZEN_ACCOUNTS.replace(old, new))]) == [0, 1]


@given(st.integers())
def test_scattered_edits_leave_a_copy(seed):
    words = FOOTER.split()
    for position in random.Random(seed).sample(range(len(words)), len(words) // 20):
        words[position] = "changed"
    assert group_texts([("", FOOTER), ("", " ".join(words))]) == [0, 0]
