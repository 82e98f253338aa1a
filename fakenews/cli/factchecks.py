"""Build, update and search the index of published fact-checks."""

import argparse
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from fakenews.cli.options import add_factchecks_option, parse_positive_int
from fakenews.cli.terminal import print_fact_checks, print_json, sanitize_text
from fakenews.errors import DataError, SourceError
from fakenews.factchecks.location import find_index, get_index_path
from fakenews.factchecks.messages import MATCH_CAVEAT, format_no_match

if TYPE_CHECKING:
    from fakenews.factchecks.index import FactCheckIndex
    from fakenews.factchecks.ingestion import ImportReport, Stage, StageCallback

_LOGGER = logging.getLogger(__name__)
_PROGRESS_BARS = {
    "download": ("Downloading", "B"),
    "read": ("Reading", " records"),
    "fetch": ("Fetching pages", " pages"),
    "embed": ("Embedding", " records"),
}
_DATA_COMMONS_CREDIT = "The feed is compiled by Data Commons (datacommons.org), under CC BY 4.0."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the subcommands and their options to `parser`."""
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    commands = {}
    for name, function in {
        "add": _add_sources,
        "update": _update_sources,
        "search": _search_index,
        "list": _list_sources,
        "remove": _remove_source,
    }.items():
        commands[name] = subparsers.add_parser(name, help=function.__doc__, description=function.__doc__)
        commands[name].set_defaults(run_subcommand=function)
        commands[name].add_argument("--json", action="store_true", help="print JSON")
        add_factchecks_option(commands[name])
    commands["add"].add_argument("sources", nargs="+", metavar="SOURCE", help="a file, a URL, or datacommons")
    commands["add"].add_argument(
        "--publisher",
        action="append",
        default=[],
        metavar="HOST",
        help="keep this host's records from Data Commons too; may be repeated",
    )
    commands["add"].add_argument(
        "--all-publishers",
        action=argparse.BooleanOptionalAction,
        help="keep every record from Data Commons, including spam (default: known publishers only)",
    )
    commands["add"].add_argument(
        "--fetch",
        action=argparse.BooleanOptionalAction,
        help="read the claim and rating from each page that a feed links to (default: yes)",
    )
    commands["search"].add_argument("text", metavar="TEXT", help="a claim or article, or - for standard input")
    commands["search"].add_argument(
        "--top", type=parse_positive_int, default=3, metavar="N", help="the most matches to show (default: 3)"
    )
    commands["search"].add_argument("--all", action="store_true", help="include candidates below the threshold")
    commands["remove"].add_argument("source", metavar="SOURCE", help="a name from the list command")


def run_command(arguments: argparse.Namespace) -> None:
    """Run the subcommand in `arguments`."""
    arguments.run_subcommand(arguments)


def _require_index(arguments: argparse.Namespace) -> FactCheckIndex:
    if (index := find_index(arguments.factchecks)) is None:
        raise DataError("There is no fact-check index. To get one, run: fakenews factchecks add datacommons")
    return index


@contextmanager
def _show_progress() -> Iterator[StageCallback]:
    """Yield a callback that draws a bar for the current stage, if standard error is a terminal."""
    from tqdm import tqdm

    bars: dict[Stage, Any] = {}

    def close_bar() -> None:
        if bars:
            bars.popitem()[1].close()

    def update_bar(stage: Stage, done_count: int, total_count: int | None) -> None:
        if stage not in bars:
            close_bar()
            label, unit = _PROGRESS_BARS[stage]
            bars[stage] = tqdm(desc=label, unit=unit, unit_scale=unit == "B", leave=False, disable=None)
        bars[stage].total = total_count
        bars[stage].update(done_count - bars[stage].n)

    try:
        yield update_bar
    finally:
        close_bar()


def _format_report(report: ImportReport) -> Iterator[str]:
    yield (
        f"{report.source}: {report.added:,} added, {report.changed:,} changed, {report.removed:,} removed; "
        f"{report.total:,} in total."
    )
    if report.skipped:
        yield f"  Skipped as malformed, unpublished or without a claim: {report.skipped:,}."
    if report.left_out:
        hosts = ", ".join(f"{host} ({count:,})" for host, count in report.left_out_hosts.items())
        yield f"  Left out as from unknown publishers: {report.left_out:,}. The most frequent: {hosts}."
        yield "  To keep one, add the source again with --publisher HOST."
    if report.unfetched:
        yield f"  Linked pages that could not be fetched: {report.unfetched:,}. The next update tries them again."
    if report.source == "datacommons":
        yield f"  {_DATA_COMMONS_CREDIT}"


def _print_reports(reports: Sequence[ImportReport], as_json: bool) -> None:
    """Print `reports`, and then raise `DataError` if any source failed."""
    if as_json:
        print_json(list(map(asdict, reports)))
    else:
        for line in (line for report in reports if not report.error for line in _format_report(report)):
            print(sanitize_text(line))
    if errors := [report.error for report in reports if report.error]:
        for message in errors[:-1]:
            _LOGGER.error("Error: %s", message)
        raise DataError(errors[-1])


def _add_sources(arguments: argparse.Namespace) -> None:
    """Import files and URLs. The name datacommons stands for the Data Commons feed."""
    from fakenews.factchecks.index import FactCheckIndex
    from fakenews.factchecks.ingestion import ImportReport, add_source, get_source_name
    from fakenews.tables.reader import expand_paths

    path = get_index_path(arguments.factchecks)
    is_new, index, reports = not path.exists(), FactCheckIndex(path), []
    options = {"publishers": arguments.publisher, "all_publishers": arguments.all_publishers, "fetch": arguments.fetch}
    for source in expand_paths(arguments.sources):
        try:
            with _show_progress() as progress:
                reports.append(add_source(index, source, progress=progress, **options))
        except (DataError, SourceError, OSError) as error:
            reports.append(ImportReport(get_source_name(source), error=str(error)))
    if is_new and not index.list_sources():  # other commands would report searching an empty index
        path.unlink()
    _print_reports(reports, arguments.json)


def _update_sources(arguments: argparse.Namespace) -> None:
    """Read every source again, and apply what changed."""
    from fakenews.factchecks.ingestion import update_sources

    with _show_progress() as progress:
        reports = update_sources(_require_index(arguments), progress=progress)
    _print_reports(reports, arguments.json)


def _search_index(arguments: argparse.Namespace) -> None:
    """Show the fact-checks that match a text."""
    from fakenews.factchecks.reranker import load_reranker
    from fakenews.sources.decoding import decode_text

    index = _require_index(arguments)
    text = decode_text(sys.stdin.buffer.read()) if arguments.text == "-" else arguments.text
    matches = index.search(text, arguments.top, 0 if arguments.all else None)
    if arguments.json:
        print_json([match.as_dict() for match in matches])
        return
    threshold = load_reranker().match_threshold
    for match in matches:
        print(f"{'Match' if match.score >= threshold else 'Below the threshold'}, score {match.score:.2f}")
        print_fact_checks([match], text)
        print()
    print(MATCH_CAVEAT if matches and matches[0].score >= threshold else format_no_match(index.get_summary()))


def _list_sources(arguments: argparse.Namespace) -> None:
    """List the sources, with their counts and dates."""
    index = find_index(arguments.factchecks) if arguments.json else _require_index(arguments)
    sources = [] if index is None else index.list_sources()
    if index is None or arguments.json:
        print_json([source.as_dict() for source in sources])
        return
    for source in sources:
        print(sanitize_text(f"{source.count:>9,}  {source.date}  {source.name}"))
    print(sanitize_text(f"{index.get_summary().count:>9,}  distinct fact-checks in {index.path}"))


def _remove_source(arguments: argparse.Namespace) -> None:
    """Delete a source and its fact-checks."""
    from fakenews.factchecks.ingestion import get_source_name

    index = _require_index(arguments)
    is_exact_name = index.get_source_state(arguments.source) is not None
    name = arguments.source if is_exact_name else get_source_name(arguments.source)
    removed_count = index.remove_source(name)
    if arguments.json:
        print_json({"source": name, "removed": removed_count})
    else:
        print(sanitize_text(f"{name}: {removed_count:,} removed."))
