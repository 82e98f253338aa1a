"""Show one article's verdict, score, evidence and matching fact-checks."""

import argparse
import logging
import os
import re
import sys
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fakenews.cli.options import (
    add_factchecks_option,
    add_reading_options,
    add_scoring_options,
    get_read_options,
    get_scoring_options,
)
from fakenews.cli.terminal import colorize_text, print_evidence, print_fact_checks, print_json
from fakenews.errors import ArticleError, DataError
from fakenews.factchecks.messages import MATCH_CAVEAT, MATCH_HEADING, NO_INDEX_HINT, format_no_match
from fakenews.inference.types import Assessment, Explanation, format_verdict_line
from fakenews.sources.types import NOT_FETCHED_MESSAGE
from fakenews.sources.urls import parse_url_list
from fakenews.tables.columns import URL_NAMES, ArticleColumns, find_columns, format_cell
from fakenews.tables.reader import expand_paths, get_file_format, open_source, parse_url_argument
from fakenews.tables.types import ReadOptions
from fakenews.text.articles import get_article_text

if TYPE_CHECKING:
    from fakenews.endpoint import ArticleResult

logger = logging.getLogger(__name__)

_MAX_PATH_CHARACTERS = 1000
_PATH_PREFIX = re.compile(r"[~.]{0,2}[/\\]|[A-Za-z]:[/\\]")


class _Input(NamedTuple):
    """The article to check. `is_partial` is true if its source had more text than could be read."""

    article: Any
    is_partial: bool = False


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument(
        "article",
        nargs="?",
        default="-",
        metavar="TEXT|FILE|URL|-",
        help="the text itself, a file or URL that contains one article, or - for standard input (the default)",
    )
    add_scoring_options(parser)
    add_factchecks_option(parser)
    add_reading_options(parser)


def _is_path(argument: str) -> bool:
    """Return whether `argument`, which names no existing file, is a path and so must not be scored as text."""
    if len(argument) > _MAX_PATH_CHARACTERS or "\n" in argument or "://" in argument:
        return False
    path = Path(argument.strip(" \"'"))
    is_in_directory = len(path.parts) > 1 and Path(path.parts[0]).is_dir()
    has_extension = bool(get_file_format(path) or (path.suffix[1:] and " " not in argument))
    return is_in_directory or has_extension or bool(_PATH_PREFIX.match(argument))


def _read_document(source: str | Path) -> _Input:
    from fakenews.sources.reader import read_article

    article = read_article(source, trusted=True)
    if note := article.get("note"):
        logger.info("%s", note)
    return _Input({"title": article["title"], "text": article["text"]}, bool(article.get("is_partial")))


def _read_file(source: str, options: ReadOptions) -> _Input:
    if source == "-" and sys.stdin.isatty():
        print(f"Paste the article, then press {'Ctrl-Z and Enter' if os.name == 'nt' else 'Ctrl-D'}.", file=sys.stderr)
    with open_source(source, options, "txt") as table:
        rows = list(islice(table.iter_rows(), 2))
        if len(rows) > 1 and table.has_documents and Path(source).is_file():
            return _read_document(Path(source))  # the other rows may be unreadable attachments of one article
        if len(rows) != 1:
            raise DataError(f"{table.name} has {'several articles' if rows else 'no article'}. Use `fakenews score`.")
        (row,) = rows
        if row.error_message == NOT_FETCHED_MESSAGE:
            return _read_document(format_cell(row.cells[find_columns(table, URL_NAMES)[0]]))
        if row.error_message:
            raise DataError(row.error_message)
        columns = ArticleColumns.detect(table, options)
        for note in filter(None, [*columns.get_notes(table), table.has_documents and row.cells.get("note")]):
            logger.info("%s", note)
        article = columns.get_article(row)
        return _Input(article if "title" in row.cells or article["title"] else article["text"], row.is_partial)


def _read_input(argument: str, options: ReadOptions) -> _Input:
    if argument == "-" or os.path.exists(argument):  # noqa: PTH110
        return _read_file(argument, options)
    if len(argument.split()) > 1 and parse_url_list(argument):
        raise DataError("Expected one article, received several URLs. Use `fakenews score`.")
    if url := parse_url_argument(argument):
        return _read_document(url)
    if not _is_path(argument):
        return _Input(argument)
    path, *other_paths = expand_paths([argument])
    if other_paths:
        raise DataError(f"{argument} matches several files. Use `fakenews score`.")
    if not Path(path).exists():
        raise DataError(f"There is no file {path}. If that is the article itself, give it on standard input.")
    return _read_file(path, options)


def _print_result(article_result: ArticleResult, article: Any) -> None:
    result, matches, summary = article_result.result, article_result.fact_checks, article_result.index_summary
    if matches:
        print(colorize_text(MATCH_HEADING, "bold"))
        print_fact_checks(matches, get_article_text(article))
        print(colorize_text(MATCH_CAVEAT, "dim") + "\n")
    elif summary:
        print(format_no_match(summary) + "\n")
    if isinstance(result, Explanation):
        print(colorize_text(format_verdict_line(result.verdict, result.reason), result.verdict))
        print(f"Score {result.fake:.2f} of 1")
        if result.evidence:
            print("\nWhat moved the score:")
        print_evidence(result.evidence)
        print("\n" + colorize_text(result.caveat, "dim"))
        if not summary:
            print(colorize_text(NO_INDEX_HINT, "dim"))


def run_command(arguments: argparse.Namespace) -> None:
    """Print the result. If the model refuses the article, print its fact-checks and raise the `ArticleError`."""
    from fakenews.endpoint import RequestParameters, score_articles
    from fakenews.factchecks.location import find_index
    from fakenews.inference.model import open_models
    from fakenews.inference.predictor import Predictor

    article, is_partial = _read_input(arguments.article, get_read_options(arguments))
    predictor = Predictor(open_models(arguments.model))  # loads only the model for the article's language
    parameters = RequestParameters(**get_scoring_options(arguments), details=True)
    (article_result,) = score_articles(predictor, [article], parameters, find_index(arguments.factchecks))
    if is_partial and isinstance(article_result.result, Assessment):
        article_result = article_result._replace(result=article_result.result.mark_partly_read())
    if arguments.json:
        print_json(article_result.as_dict())
    else:
        _print_result(article_result, article)
    if isinstance(article_result.result, ArticleError):
        raise article_result.result
