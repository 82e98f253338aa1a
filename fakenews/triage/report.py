"""Present a ranking as an HTML page and as JSON."""

from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fakenews.factchecks import messages
from fakenews.factchecks.types import IndexSummary
from fakenews.filesystem import write_atomically
from fakenews.inference.types import CAVEAT, PHRASES, format_excerpt, format_verdict_line, get_evidence_direction
from fakenews.reports.rendering import TEMPLATES
from fakenews.sources.urls import parse_url
from fakenews.text.markup import strip_markup
from fakenews.triage.articles import ArticleRecord, ArticleScore
from fakenews.triage.outlets import MIN_RATED_STORIES, OutletRating
from fakenews.triage.ranking import Ranking
from fakenews.triage.stories import COPIES_ONLY_NOTICE, TriageItem

_MAX_LIST_LENGTH = 1000


def _format_fact_checks(item: TriageItem) -> dict[str, Any]:
    hits = item.score.fact_checks
    return {} if hits is None else {"fact_checks": [hit.match.as_dict() for hit in hits]}


def build_json_report(ranking: Ranking, outlets: list[OutletRating]) -> dict[str, Any]:
    """Return every scored article, story and skipped item of `ranking`, and its `outlets`, as JSON data."""
    articles = [
        {name: getattr(item.article, name) for name in ("title", "url", "outlet", "date", "source")}
        | {name: getattr(item.score, name) for name in ("fake", "verdict", "reason")}
        | {"story": ranking.story_ids[item.id]}
        | ({"evidence": list(map(asdict, item.score.evidence))} if position < ranking.top else {})
        | _format_fact_checks(item)
        for position, item in enumerate(ranking.articles)
    ]
    return {
        "articles": articles,
        "outlets": [outlet._asdict() for outlet in outlets],
        "skipped": [
            {"source": item.article.source, "error": item.error_message} | _format_fact_checks(item)
            for item in ranking.skipped
        ],
        "stories": [story.as_dict() for story in ranking.stories],
    }


def format_style_line(score: ArticleScore) -> str:
    """Return the verdict line of `score`, or why the model refused the text."""
    return format_verdict_line(score.verdict, score.reason) if score.verdict else f"Not judged. {score.error_message}"


def format_summary(ranking: Ranking) -> str:
    """Return the number of items of `ranking` with each verdict, as a sentence."""
    verdict_counts = Counter(item.score.verdict for item in ranking.items if item.score.is_judged)
    total = len(ranking.items)
    counts = {
        f"read{'s' * (verdict_counts['fake'] == 1)} like fake news": verdict_counts["fake"],
        "with mixed signs": verdict_counts["unsure"],
        "with no warning signs in the writing": verdict_counts["real"],
        "not judged": total - verdict_counts.total(),
    }
    details = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    return f"{total:,} article{'s' * (total != 1)}: {details or 'nothing to read'}."


def list_notices(index_summary: IndexSummary | None, groups_claims: bool) -> list[str]:
    """Return the lines that qualify a whole list of stories.

    Args:
        index_summary: The fact-check index that was searched, or None.
        groups_claims: False if short claims were joined only where they are copies.
    """
    if index_summary is None:
        notices = [CAVEAT, messages.NO_INDEX_HINT]
    else:
        notices = [CAVEAT, messages.MATCH_CAVEAT, f"Where no match is shown: {messages.format_no_match(index_summary)}"]
    return notices if groups_claims else [*notices, COPIES_ONLY_NOTICE]


def _get_article_link(article: ArticleRecord) -> str | None:
    url = parse_url(article.url or "")
    return url if url and url.lower().startswith(("http://", "https://")) else None


def render_story_page(template_name: str, **context: object) -> str:
    """Return the template `template_name` rendered with `context` and the functions that the story macros call."""
    return TEMPLATES.get_template(template_name).render(
        context,
        format_attribution=messages.format_attribution,
        format_excerpt=format_excerpt,
        format_style_line=format_style_line,
        get_article_link=_get_article_link,
        get_evidence_direction=get_evidence_direction,
        get_match_link=messages.get_link,
        strip_markup=strip_markup,
    )


def write_page(
    ranking: Ranking, outlets: list[OutletRating], notices: list[str], model: str | None, path: Path
) -> None:
    """Write `ranking`, `outlets`, `notices` and the label of the `model` to `path`, as a self-contained page."""
    listed_story_ids = {story.id for story in ranking.stories}
    unjudged_items, skipped_items = defaultdict(list), defaultdict(list)
    for item in ranking.articles:
        if item.score.reason and not item.score.is_judged and ranking.story_ids[item.id] not in listed_story_ids:
            unjudged_items[PHRASES[item.score.reason]].append(item)
    for item in ranking.skipped:
        skipped_items[item.error_message].append(item)
    html = render_story_page(
        "triage.html",
        ranking=ranking,
        summary=format_summary(ranking),
        notices=notices,
        model=model,
        rated_outlets=[outlet for outlet in outlets if outlet.score is not None],
        unrated_outlets=[outlet for outlet in outlets if outlet.score is None and outlet.articles],
        min_rated_stories=MIN_RATED_STORIES,
        unjudged_items=unjudged_items,
        skipped_items=skipped_items,
        max_list_length=_MAX_LIST_LENGTH,
    )
    with write_atomically(path) as temp_path:
        temp_path.write_text(html, encoding="utf-8", errors="replace")
