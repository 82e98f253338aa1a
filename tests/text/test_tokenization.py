import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fakenews.text.language import find_sentence_spans
from fakenews.text.markup import blank_markup
from fakenews.text.normalization import normalize_article
from fakenews.text.tokenization import CleaningConfig, ContentCleaner, ProseCleaner
from tests.helpers.articles import NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE, format_article

CONTENT_CLEANER = ContentCleaner(CleaningConfig(), ["the", "of", "in"])
PROSE_CLEANER = ProseCleaner()


def tokenize_prose(text):
    return PROSE_CLEANER.tokenize(normalize_article(text), 700).words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The U.S. vote of 2016, in short", "vote short"),
        ("Big news\n\nWASHINGTON (Reuters) - Talks end, Reuters said", "big news talks end said"),
        ("NEW YORK/LONDON (Reuters) — Oil fell", "oil fell"),
        ("PARIS (AFP) - Another agency stays", "paris afp another agency stays"),
        ("See https://example.org/a-b or www.example.org today", "see or today"),
    ],
)
def test_content_cleaner_matches_original_preprocessing(text, expected):
    assert " ".join(CONTENT_CLEANER.tokenize(text, 300).words) == expected


@given(
    st.lists(st.sampled_from(["vote", "the", "http://a.b/c", "x", "Ünï", " ", "\n", "a-b", "long" * 9]), max_size=200)
)
def test_token_limit_yields_prefix_of_all_tokens(parts):
    text = " ".join(parts)
    all_words = CONTENT_CLEANER.tokenize(text, 10_000).words
    first = CONTENT_CLEANER.tokenize(text, 5)
    assert (first.words, first.has_unread_text) == (all_words[:5], len(all_words) > 5)
    assert CONTENT_CLEANER.tokenize(text[: CONTENT_CLEANER.get_character_limit(text, 5)], 5).words == all_words[:5]


@pytest.mark.parametrize(
    "prefix",
    [
        *("WASHINGTON (Reuters) - ", "NEW YORK (AP) — ", "PARIS (AFP) – ", "(Bloomberg) -- ", "(CNN) "),
        *("Washington (CNN) — ", "SPRINGFIELD, Ill. (AP) — ", "NAIROBI, Jan 5 (Xinhua) -- ", "LONDON — "),
        *("OSLO/ROME (Unheard Of Wire) - ", "New Delhi, Mar 3 (PTI) ", "SÃO PAULO (Reuters) - ", "KYIV, Ukraine — "),
        *("By Firstname Surname\n", "By Firstname Surname and Other Name, Staff Writers\n", "ADVERTISEMENT\n"),
        *("(AP Photo/Firstname Surname)\n", "Updated March 3, 2021\n", "Photo: Firstname Surname/AFP\n"),
        *("Tromsø, May 4 (NordWire) -- ", "BY FIRSTNAME SURNAME\n", "Por Nome de Sobrenome\n", "Photo: Reuters "),
    ],
)
@pytest.mark.parametrize("article", [NEUTRAL_ARTICLE, SENSATIONAL_ARTICLE])
def test_datelines_and_bylines_are_removed(article, prefix):
    assert tokenize_prose(format_article({**article, "text": prefix + article["text"]})) == tokenize_prose(
        format_article(article)
    )


@pytest.mark.parametrize(
    "suffix",
    [
        *("Featured image via Getty Images", "Photo: Firstname Surname/AFP via Getty Images", "Image credit: Flickr"),
        *("Photo by Firstname Surname on Unsplash", "Firstname Surname/Reuters", "© 2021 Daily Example."),
        *("(Reporting by Firstname Surname; Editing by Other Name)", "Follow us on Twitter and Facebook."),
        *(
            "The Associated Press contributed to this report.",
            "All rights reserved.",
            "https://example.org/story",
            "www.example.com pic.twitter.com/a1 desk@example.com",
        ),
    ],
)
def test_credits_and_footers_are_removed(suffix):
    assert tokenize_prose(f"{format_article(NEUTRAL_ARTICLE)}\n\n{suffix}") == tokenize_prose(
        format_article(NEUTRAL_ARTICLE)
    )


@pytest.mark.parametrize(
    ("html", "visible_text"),
    [
        ('<p class="lead">Tom&#39;s <b>b</b>ig&nbsp;day<br/>ends</p>', "Tom's big day ends"),
        ("<!-- wp:paragraph -->One<!-- <p> --> two", "One two"),
        ('One <SCRIPT async src="a.js">if (a<b) say("<p>hoax</p>")</SCRIPT><style>p { top: 0 }</style>two', "One two"),
        (f'<img alt="a > b" srcset="{"x.jpg 1w, " * 200}"/>One<td nowrap width=3>two', "One two"),
        ('<!DOCTYPE html><div\n  data-x="1"\n  hidden>One</div>', "One"),
        ("&lt;p&gt;Tom&amp;#39;s day&lt;/p&gt;", "Tom's day"),
    ],
)
def test_markup_is_removed(html, visible_text):
    assert tokenize_prose(html) == tokenize_prose(visible_text)


@pytest.mark.parametrize("fragment", ["<b and c>", "<!--", "<script>", "<y", "<they hide the cure>", "<<"])
def test_unmatched_bracket_preserves_following_text(fragment):
    assert tokenize_prose(f"one {fragment} two three")[-2:] == ["two", "three"]
    assert tokenize_prose("a <b and c> d") == ["a", "b", "and", "c", "d"]


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(
            [*"<>/&;\n\r\"' =a", "<p>", "</p>", "<!--", "-->", "<script>", "</script>", "<a b=", "<![", "<?"]
        )
    )
)
def test_blank_markup_preserves_offsets(parts):
    text = "".join(parts)
    assert all(after in (before, "\0", "\n", " ") for before, after in zip(text, blank_markup(text), strict=True))


@pytest.mark.parametrize(
    "obfuscated",
    [
        "𝗦𝗲𝗰𝗿𝗲𝘁 𝗽𝗹𝗼𝘁 𝗘𝗫𝗣𝗢𝗦𝗘𝗗",
        "Ｓｅｃｒｅｔ　ｐｌｏｔ　ＥＸＰＯＳＥＤ",
        "Sеcrеt рlοt ЕXPОSED",
        "Se\u200bcret pl\xadot EXPOSED",
    ],
)
def test_confusable_letters_are_mapped_to_latin(obfuscated):
    assert tokenize_prose(obfuscated) == tokenize_prose("Secret plot EXPOSED")


def test_cyrillic_text_is_not_mapped_to_latin():
    assert normalize_article("Совет одобрил ремонт моста, BBC") == "Совет одобрил ремонт моста, BBC"


def test_outlet_suffix_is_removed_from_headline():
    titles = [
        NEUTRAL_ARTICLE["title"] + suffix
        for suffix in ("", " - The New York Times", " | CNN", " - Breitbart", " - cnn")
    ]
    assert len({tuple(tokenize_prose(format_article({**NEUTRAL_ARTICLE, "title": title}))) for title in titles}) == 1


@pytest.mark.parametrize(
    "text",
    [
        "By then the photo from the party was gone. Apple shares (and bonds) fell. Follow the money.",
        "Please share this before they delete it, the government is hiding the cure!",
        "By Defying Congress, Governor Risks A Crisis\nIt began in May.",
        "Driver Stopped By Armed Officers\nIt began in May.",
        "BREAKING - Dam fails",
        "Dam fails\nWARNING - leave now. WATCH (VIDEO) - it breaks",
        "Photo: Dog Saves Boy\nIt began in May.",
        "Source: Minister Will Resign After Vote",
        "Sign up for the army or go to jail, they said. Join our fight! Click here to see the proof.",
        "Share this on Facebook before it is banned. Follow them on Twitter and you will see the lies.",
        "Read more books, teachers say. Support our troops. Get the latest vaccine, doctors say.",
        "CNN lied about Amazon.com, she told the Washington Post.",
        "Advertisement spending fell (photos show empty boards).",
    ],
)
def test_writing_that_resembles_boilerplate_is_kept(text):
    assert [token for token in tokenize_prose(text) if token.isalpha()] == re.findall(r"[a-z]+", text.lower())


def test_repeated_headline_is_removed():
    assert tokenize_prose(
        format_article({**NEUTRAL_ARTICLE, "text": f"{NEUTRAL_ARTICLE['title'].title()}\n{NEUTRAL_ARTICLE['text']}"})
    ) == tokenize_prose(format_article(NEUTRAL_ARTICLE))
    assert tokenize_prose("The council has voted\nThe council has voted to close it").count("council") == 2


def test_uppercase_emphasis_is_marked_but_headline_case_is_not():
    assert (
        " ".join(tokenize_prose("'Big' NEWS - it's a so-called [Video]"))
        == "` big ^ news ~ it s a so - called [ video ]"
    )
    for title in (NEUTRAL_ARTICLE["title"], "Dam fails"):
        cases = (title, title.title(), title.upper(), title.lower())
        assert (
            len(
                {
                    tuple(tokenize_prose(format_article({**NEUTRAL_ARTICLE, "title": cased_title})))
                    for cased_title in cases
                }
            )
            == 1
        )


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", ["A headline", "Prof. Ash met Sen. Oak in the U.S. capital.", "Why?"]),
        ("pt", ["Título", "A Sra. Lima saiu.", "Voltou."]),
    ],
)
def test_abbreviations_do_not_end_sentences(language, sentences):
    text = "{}\n{} {}".format(*sentences)
    assert [text[start:end] for start, end in find_sentence_spans(text, language)] == sentences


@given(st.data(), st.integers(1, 12))
def test_typography_never_changes_the_tokens(data, repeats):
    text = f"OSLO (AP) - {format_article(NEUTRAL_ARTICLE)} " * repeats
    spaces = data.draw(
        st.lists(st.sampled_from([" ", "  ", "\xa0", "\u2009", "\t", "\r\n", "\n\n", "\u200b "]), min_size=1)
    )
    retyped = "".join(word + spaces[i % len(spaces)] for i, word in enumerate(text.split()))
    for plain, others in {"'": "’‘`", '"': "“”„", "-": "–—"}.items():
        retyped = retyped.replace(plain, data.draw(st.sampled_from(others)))
    assert tokenize_prose("\ufeff" + retyped) == tokenize_prose(text)


@settings(max_examples=300)
@given(
    st.lists(st.text(st.characters()) | st.sampled_from(["(", "(AP)", " - ", "By ", "Photo: ", "@", "/", "Reuters"]))
)
def test_tokens_are_separated_only_by_ascii_spaces(parts):
    for cleaner in (CONTENT_CLEANER, PROSE_CLEANER):
        spaced = cleaner.tokenize("".join(parts), 50).text
        assert [word.decode() for word in spaced.encode().split(b" ") if word] == spaced.split()


@pytest.mark.parametrize(
    ("text", "tokens"),
    [("a - b -- c-d", "a ~ b ~ c - d"), ("a - - b", "a ~ - b"), ("a 'b' c's", "a ` b c s"), ("a. . b", "a . b")],
)
def test_punctuation_tokens_match_training(text, tokens):
    assert PROSE_CLEANER.tokenize(text, 50).words == tokens.split()


@pytest.mark.parametrize("space", [" ", "\xa0", "\t ", "  "])
def test_repeated_headline_detection_ignores_whitespace(space):
    headline, repetition = "Council approves bridge", space.join(["Council", "approves", "bridge", ""])
    assert normalize_article(f"{headline}\n{repetition}Work begins.") == f"{headline}\nWork begins."
    assert normalize_article(f"{headline}\n{repetition}repairs today.") == f"{headline}\n{repetition}repairs today."
