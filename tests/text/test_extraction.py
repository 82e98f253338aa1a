import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fakenews.errors import ArticleError
from fakenews.text.extraction import extract_article
from tests.helpers.processes import make_command

PAGES = Path(__file__).parent.parent / "helpers" / "pages"
HEADLINE = "Council approves bridge repairs after public hearing"
PARAGRAPHS = [
    "The city council voted on Tuesday to approve repairs to the Mill Street bridge, closed since March.",
    "Work will begin in September and is expected to last eight months, according to the public works department.",
    "Two members who voted against the plan said the cost had risen too quickly, and asked for a second estimate.",
    "The state will pay most of the bill. The rest will come from a reserve fund, officials said after the vote.",
]
H1 = f"<h1>{HEADLINE}</h1>"
P = [f"<p>{paragraph}</p>" for paragraph in PARAGRAPHS]
FIRST, REST, BODY, TOP, BOTTOM = P[0], "".join(P[1:]), "".join(P), "".join(P[:2]), "".join(P[2:])
RANT = "<p>WAKE UP! The elites are lying to you about this bridge and the media will never tell you. Share this!</p>"
SIDEBAR = "<div><p>The library will stay open until six on Sundays from next month, the county said today.</p></div>"
COOKIES = (
    "<p>We and our partners use cookies to store and access information on your device. By clicking Accept you agree "
    "to this use. You can change your choices at any time.</p><p>Some partners do not ask for your consent, and rely "
    "on their own interests. You may object to that in the settings, which are linked at the foot of each page.</p>"
)
SUMMARY = "<p>Stalls will stand outside hall number {0} until June while the market is rewired, the council said.</p>"
TEASER_TEMPLATES = {
    "cards": f"<div class=card><h2><a href=/s/{{0}}>Market traders move to square {{0}}</a></h2>{SUMMARY}</div>",
    "articles": f"<article><a href=/s/{{0}}><h3>Market traders move to square {{0}}</h3></a>{SUMMARY}</article>",
    "linked-cards": f"<a href=/s/{{0}}><h3>Market traders move to square {{0}}</h3>{SUMMARY}</a>",
    "list": f"<li><a href=/s/{{0}}>Market traders move to square {{0}}</a>{SUMMARY}</li>",
    "flat": f"<h2><a href=/s/{{0}}>Market traders move to square {{0}}</a></h2>{SUMMARY}",
}


def make_page(body, title=f"{HEADLINE} - Harbour Daily"):
    return f"<!doctype html><html><head><title>{title}</title></head><body>{body}</body></html>"


def repeat_template(template, count=6):
    return "".join(template.format(index) for index in range(count))


def assert_extracts_article(body):
    assert extract_article(make_page(body))[:2] == (HEADLINE, "\n\n".join(PARAGRAPHS))


@pytest.mark.parametrize(
    "body",
    [
        f"<header><h1>Harbour Daily</h1></header><article><h2>{HEADLINE}</h2>{BODY}</article>",
        f"<article>{H1}<p>{HEADLINE.upper()}</p>{BODY}</article>",
        f"{H1}<div class=story>{'<br><br>'.join(PARAGRAPHS)}</div><div class=comments>{RANT}</div>",
        f"<div id=consent>{COOKIES}</div><div class=consent-given>{H1}{BODY}</div>",
        f"<article>{H1}<p>This website uses cookies to count its readers.</p>{BODY}</article>",
        f"<article>{H1}{TOP}<div hidden>{RANT}</div>{BOTTOM}</article>",
        f"<article>{H1}<div><small>Sponsored</small>{BODY}</div><aside>{SIDEBAR * 6}</aside></article>",
    ],
    ids=["logo", "repeated-headline", "line-breaks", "consent-dialog", "notice", "hidden", "sponsored-article"],
)
def test_extract_article_returns_only_headline_and_body(body):
    assert_extracts_article(body)


@pytest.mark.parametrize(
    "comments",
    [
        f"<div id=comments>{RANT * 20}</div>",
        f"<section class=x1><h2>Comments (2)</h2>{RANT * 20}</section>",
        f"<h3>12 Responses to “{HEADLINE}”</h3>{RANT * 3}",
        f"<div><div><span>Comentários</span></div>{RANT * 3}</div>",
        f"<div itemprop=comment>{RANT}</div>",
        "<div class=talk>" + repeat_template(f"<div class=x2><b>reader{{0}}</b>{RANT * 2}</div>") + "</div>",
        "<h2>What you think</h2><ol>" + repeat_template(f"<li>{RANT}<cite>— Ann {{0}}</cite></li>", 2) + "</ol>",
        repeat_template(f"<article><header><a href=/u>user{{0}}</a> <time>9:00</time></header>{RANT}</article>"),
        "<div>" + repeat_template(RANT.replace("<p>", "<p><b>reader{0}:</b> ")) + "</div>",
    ],
    ids=["id", "heading", "flat", "label", "microdata", "records", "signatures", "articles", "inline-names"],
)
@pytest.mark.parametrize("wrapper", ["main", "article", "div"])
def test_extract_article_omits_comments(wrapper, comments):
    assert_extracts_article(f"<{wrapper}>{H1}<div class=txt>{BODY}</div>{comments}</{wrapper}>")


def test_extract_article_omits_comments_inside_body_container():
    comments = repeat_template(f"<div class=x><b>reader{{0}}</b>{RANT}<a href=/r>Reply</a></div>")
    assert_extracts_article(f"<article>{H1}{BODY}{comments}</article>")


@pytest.mark.parametrize(
    "advertisement",
    [
        f"<div class='ad advertisement'>{RANT}</div>",
        f"<div class=mid_ad_unit>{RANT}</div>",
        f"<div class=x1><small>Sponsored content</small>{RANT * 2}</div>",
        f"<section><div><span>PUBLICIDADE</span></div><div>{RANT}</div></section>",
        f"<div>Advertisement{RANT}</div>",
        f"<div>{RANT}<small>Anúncio</small></div>",
        f"<div aria-label=Advertisement>{RANT}</div>",
        "<p>Advertisement</p>",
        "<div><b>Ad</b> Doctors hate this one weird trick, and it is about to be banned.</div>",
        RANT.replace("<p>", "<p><b>Sponsored:</b> "),
        f"<div>{RANT}<a rel='nofollow sponsored' href=/x>Learn more</a></div>",
    ],
)
@pytest.mark.parametrize("index", [0, 2, 4])
def test_extract_article_omits_advertisements(advertisement, index):
    body = "".join([*P[:index], advertisement, *P[index:]])
    assert_extracts_article(f"<article>{H1}<div class=entry-content>{body}</div></article>")


def test_extract_article_keeps_interview_in_second_section():
    turns = "".join(f"<p><b>{name}:</b> {PARAGRAPHS[0]} {index}</p>" for index, name in enumerate(["Ann", "Bo"] * 2))
    text = extract_article(
        make_page(f"<article>{H1}<div class=a>{BODY}</div><div class=b>{turns}</div></article>")
    ).text
    assert text.count("Ann:") == text.count("Bo:") == 2


def test_extract_article_keeps_text_after_empty_advertisement_slot():
    slot = "<div><span>Advertisement</span><div id=slot-1></div></div>"
    assert_extracts_article(f"<article>{H1}<div class=part>{TOP}</div><div class=part>{slot}{BOTTOM}</div></article>")


@pytest.mark.parametrize(
    "name", "ad-free ads-enabled sponsored-post comments-open gdpr-ok has-sidebar social-embed premium widget".split()
)
@pytest.mark.parametrize(
    "template",
    [
        f"<article>{H1}<div class='article-body {{0}}'>{BODY}</div></article><aside>{SIDEBAR}</aside>",
        f"{H1}<div id={{0}}><div>{BODY}</div></div><aside>{SIDEBAR}</aside>",
        f"<article>{H1}<div class='part {{0}}'>{TOP}</div><hr><div class='part {{0}}'>{BOTTOM}</div></article>",
        f"<article>{H1}{''.join(f'<div class={{0}}>{paragraph}</div>' for paragraph in P)}</article>",
    ],
    ids=["class", "id", "sections", "paragraphs"],
)
def test_extract_article_never_drops_body_for_its_name(template, name):
    assert_extracts_article(template.format(name))


@pytest.mark.parametrize(
    "sections",
    [
        f"<div><div class=article-body>{TOP}</div></div><hr><div><div class=article-body>{BOTTOM}</div></div>",
        f"<div class=entry-content>{TOP}</div><div class=premium-related>{BOTTOM}</div>",
        f"<div class=teaser-share>{TOP}</div><div class=entry-content>{BOTTOM}</div>",
        f"<div><div class=post-body>{''.join(P[:3])}</div></div><div><div class=post-body>{P[3]}</div></div>",
        f"<div class=article-body>{TOP}</div>{BOTTOM}",
    ],
    ids=["repeated", "different-second", "different-first", "one-paragraph", "unwrapped"],
)
@pytest.mark.parametrize("wrapper", ["main", "article"])
def test_extract_article_reads_all_sections(wrapper, sections):
    assert_extracts_article(f"<{wrapper}>{H1}{sections}</{wrapper}>")


@pytest.mark.parametrize(
    "template",
    [
        f"<div class=update><time>10:0{{0}}</time>{SUMMARY}</div>",
        f"<section><h2>Part {{0}}</h2>{SUMMARY}</section>",
        f"<div class=item><strong>Market hall {{0}}</strong>{SUMMARY}</div>",
        f"<h2><a href=#part-{{0}}>Market traders move to square {{0}}</a></h2>{SUMMARY}",
        TEASER_TEMPLATES["flat"],
    ],
    ids=["live-blog", "sections", "list-article", "anchors", "linked-headings"],
)
def test_extract_article_keeps_repeated_blocks_of_body(template):
    text = extract_article(make_page(f"<article>{H1}{TOP}{repeat_template(template)}</article>")).text
    assert text.count("Stalls will stand") == 6


@pytest.mark.parametrize("template", TEASER_TEMPLATES.values(), ids=TEASER_TEMPLATES)
def test_extract_article_omits_teasers_after_article(template):
    assert_extracts_article(f"<main>{H1}<div>{BODY}</div><div>{repeat_template(template)}</div></main>")


@pytest.mark.parametrize("template", TEASER_TEMPLATES.values(), ids=TEASER_TEMPLATES)
@pytest.mark.parametrize("introduction", ["", FIRST], ids=["bare", "introduction"])
def test_extract_article_rejects_front_page(template, introduction):
    html = make_page(f"<h1>Harbour Daily</h1><main>{introduction}{repeat_template(template)}</main>", "Harbour Daily")
    with pytest.raises(ArticleError, match="No article was found"):
        extract_article(html)


@pytest.mark.parametrize(
    "html",
    [
        "",
        make_page(f"<div>{COOKIES}</div><script>render({FIRST!r})</script>"),
        make_page("<noscript>You need to enable JavaScript to run this app.</noscript><div id=root></div>"),
        make_page(f"<h1>example.org</h1><p>Verify you are human by completing the action below.</p>{FIRST}{RANT}"),
        make_page(f"<h1>Oops! That page can’t be found.</h1>{BODY}"),
        make_page(f"<h1>Harbour Daily</h1>{BODY}", "503 Service Unavailable | Harbour Daily"),
        make_page(f"<h1>Erro 404: página não encontrada</h1>{BODY}"),
        (PAGES / "front-page.html").read_text("utf-8"),
    ],
    ids=["empty", "consent", "javascript", "bot-check", "404", "503", "404-pt", "front-page"],
)
def test_extract_article_rejects_page_without_article(html):
    with pytest.raises(ArticleError, match="No article was found"):
        extract_article(html)


@pytest.mark.parametrize(
    ("name", "paragraph_count", "ending"),
    [
        ("sections", 10, "with it this time!"),
        ("comments", 4, "a spokeswoman said."),
        ("adverts", 4, "a spokeswoman said."),
        ("ad-free-class", 3, "finally coming out."),
    ],
)
def test_extract_article_on_saved_pages(name, paragraph_count, ending):
    text = extract_article((PAGES / f"{name}.html").read_text("utf-8")).text
    assert (len(text.split("\n\n")), text[-len(ending) :]) == (paragraph_count, ending)


@given(
    st.lists(
        st.sampled_from(
            [
                *"<div> </div> <ul> <li> <br> <article> </article> <b> <h2> </h2> </a> </body> Comments Ad".split(),
                *("<div class=ad>", "<html class=comments hidden>", "<a href=/x>", H1, FIRST, PARAGRAPHS[1]),
            ]
        ),
        max_size=30,
    )
)
def test_extract_article_raises_only_article_error_on_malformed_html(fragments):
    try:
        assert len(extract_article(f"<html>{''.join(fragments)}").text.split()) >= 25
    except ArticleError as error:
        assert error.code == "too_short"


def test_check_prints_no_warning_for_saved_page(tmp_path):
    (tmp_path / "a.html").write_text(make_page(f"<article>{H1}{BODY}</article>"))
    result = subprocess.run(make_command("check", tmp_path / "a.html"), capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
