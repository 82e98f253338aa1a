"""Rank articles and messages by what to read first, group them into stories, and write them as one page."""

import argparse
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from fakenews.cli.options import (
    add_factchecks_option,
    add_overwrite_option,
    add_scoring_options,
    add_source_options,
    get_page_path,
    get_read_options,
    get_scoring_options,
    parse_positive_int,
)
from fakenews.cli.terminal import colorize_text, print_evidence, print_fact_checks, print_json, sanitize_text
from fakenews.errors import DataError
from fakenews.factchecks.location import find_index
from fakenews.tables.columns import ArticleColumns
from fakenews.tables.reader import expand_paths, open_sources
from fakenews.tables.types import ReadOptions

if TYPE_CHECKING:
    from fakenews.inference.predictor import Predictor
    from fakenews.triage.articles import ArticleRecord, ArticleText
    from fakenews.triage.outlets import OutletRating
    from fakenews.triage.ranking import Ranking
    from fakenews.triage.stories import Story

logger = logging.getLogger(__name__)

_MAX_PRINTED_LINES = 10  # of outlets, and of skipped items


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_source_options(parser)
    parser.add_argument(
        "-o", "--out", type=Path, default="fakenews-triage.html", metavar="PAGE", help="the page (default: %(default)s)"
    )
    parser.add_argument(
        "--top",
        type=parse_positive_int,
        default=20,
        metavar="N",
        help="how many stories to show with evidence (default: %(default)s)",
    )
    parser.add_argument(
        "--queue", type=Path, metavar="PATH", help="add to this review queue, and report only the items that are new"
    )
    add_overwrite_option(parser)
    add_scoring_options(parser)
    add_factchecks_option(parser)


def print_story(story: Story, *details: str) -> None:
    """Print the title, priority, fact-check matches and verdict of `story`, with further `details` under the title."""
    from fakenews.triage.report import format_style_line

    _, article, score = story.lead
    print("\n" + colorize_text(article.title or article.source, "bold"))
    origins = [article.url] if article.url else [article.outlet, article.source]
    copies = f"{story.item_count:,} copies" if story.item_count > 1 else None
    for line in (" | ".join(filter(None, [*details, *origins, copies])), story.explain_priority()):
        if line:
            print("  " + colorize_text(" ".join(line.split()), "dim"))
    for match, passage in story.fact_checks:
        print_fact_checks([replace(match, start=0, end=len(passage))], passage)
    badge = "" if story.fake is None else colorize_text(f"{story.fake:.2f}", str(score.verdict)) + "  "
    print(f"  {badge}{sanitize_text(format_style_line(score))}")
    print_evidence(score.evidence[:1] if score.is_judged else ())


def _print_ranking(ranking: Ranking, outlets: list[OutletRating], notices: list[str]) -> None:
    from fakenews.triage.report import format_summary

    print(colorize_text(format_summary(ranking), "bold"))
    for story in ranking.stories[: ranking.top]:
        print_story(story)
    if rated_outlets := [outlet for outlet in outlets if outlet.score is not None]:
        print("\n" + colorize_text("Outlets, by their writing and not their truthfulness", "bold"))
    for name, article_count, flagged_count, score, low, high in rated_outlets[:_MAX_PRINTED_LINES]:
        print(
            sanitize_text(
                f"{score:.2f}  ({low:.2f} to {high:.2f})  {name}: {flagged_count:,} of {article_count:,} flagged"
            )
        )
    if skipped_items := ranking.skipped:
        print("\n" + colorize_text("Skipped", "bold"))
    for item in skipped_items[:_MAX_PRINTED_LINES]:
        print(sanitize_text(" ".join(f"{item.article.source}: {item.error_message}".split())))
    if len(skipped_items) > _MAX_PRINTED_LINES:
        print(f"And {len(skipped_items) - _MAX_PRINTED_LINES:,} more.")
    print("\n" + colorize_text("\n".join(notices), "dim"))


def _load_predictor(arguments: argparse.Namespace) -> Predictor:
    from fakenews.inference.predictor import load

    predictor = load(arguments.model)
    predictor.check_options(**get_scoring_options(arguments))
    return predictor


@contextmanager
def _open_articles(
    sources: list[str], options: ReadOptions
) -> Iterator[Iterable[tuple[ArticleRecord, ArticleText | None]]]:
    from fakenews.triage.articles import read_articles

    with open_sources(sources, options) as tables:
        columns = [ArticleColumns.detect(table, options) for table in tables]
        for note in chain.from_iterable(map(ArticleColumns.get_notes, columns, tables)):
            logger.info("%s", note)
        articles = chain.from_iterable(map(read_articles, tables, columns))
        if not sys.stderr.isatty():  # even a disabled progress bar starts a helper process
            yield articles
            return
        from tqdm import tqdm

        yield tqdm(articles, "Reading", unit=" articles", delay=1, mininterval=1, leave=False)


def run_command(arguments: argparse.Namespace) -> None:
    """Rank the sources in `arguments`, write the page, and print the ranking."""
    from fakenews.triage.articles import ArticleScorer
    from fakenews.triage.ranking import rank_stories
    from fakenews.triage.report import build_json_report, list_notices, write_page

    sources, read_options = expand_paths(arguments.sources), get_read_options(arguments)
    page_path = get_page_path(arguments, sources)
    index, scoring_options = find_index(arguments.factchecks), get_scoring_options(arguments)
    get_predictor = cache(partial(_load_predictor, arguments))
    if arguments.queue:
        from fakenews.review.intake import add_articles, record_fetches
        from fakenews.review.store import open_queue

        if arguments.queue.resolve() in {Path(name).resolve() for name in (str(page_path), *sources)}:
            raise DataError(f"The queue {arguments.queue} is also a source or the page. Give it a file of its own.")
        with (
            open_queue(arguments.queue, create=True) as queue,
            record_fetches(queue) as fetch_history,
            _open_articles(sources, replace(read_options, fetch_history=fetch_history)) as articles,
        ):
            ranking = add_articles(queue, articles, ArticleScorer(get_predictor, index, scoring_options), arguments.top)
            groups_claims = queue.get_summary().groups_claims
    else:
        with _open_articles(sources, read_options) as articles:
            ranking = rank_stories(articles, get_predictor(), arguments.top, index, **scoring_options)
        groups_claims = index is not None or sum(story.fake is None for story in ranking.stories) < 2
    outlets, notices = ranking.rate_outlets(), list_notices(index.get_summary() if index else None, groups_claims)
    write_page(ranking, outlets, notices, get_predictor().default.label if ranking.story_ids else None, page_path)
    if arguments.json:
        print_json(build_json_report(ranking, outlets))
    else:
        _print_ranking(ranking, outlets, notices)
    logger.info("Scored %d, skipped %d. Wrote %s", len(ranking.articles), len(ranking.skipped), page_path)
