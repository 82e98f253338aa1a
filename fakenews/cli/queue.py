"""List, decide, export or prune the stories of a review queue."""

import argparse
import logging
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from fakenews.cli.options import add_json_option, add_overwrite_option
from fakenews.cli.terminal import colorize_text, print_json, sanitize_text
from fakenews.cli.triage import print_story
from fakenews.filesystem import check_output_path
from fakenews.tables.review_queue import DECISIONS, query_queue

logger = logging.getLogger(__name__)

_EXPORT_QUERY = """
SELECT id, story, title, text, url, outlet, date, language, added_at, fake, decision, label, note, reviewer, decided_at
FROM queue_items ORDER BY id
"""


def _parse_time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a date such as 2027-01-31, received {text!r}") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _list_stories(arguments: argparse.Namespace) -> None:
    """Print the stories in priority order."""
    from fakenews.review.store import open_queue
    from fakenews.review.types import StoryFilter
    from fakenews.triage.report import list_notices

    with open_queue(arguments.path) as queue:
        stories, summary = queue.list_stories(StoryFilter(arguments.status)), queue.get_summary()
    if arguments.json:
        print_json([story.as_dict() for story in stories])
        return
    print(colorize_text(f"Stories: {summary.open_count:,} open, {summary.decided_count:,} decided.", "bold"))
    for story in stories:
        print_story(story, f"Story {story.id}", story.decision.describe() if story.decision else "Open")
    print("\n" + colorize_text("\n".join(list_notices(summary.index_summary, summary.groups_claims)), "dim"))


def _decide_story(arguments: argparse.Namespace) -> None:
    """Record a decision on a story."""
    from fakenews.review.store import open_queue

    with open_queue(arguments.path) as queue, queue.open_transaction(write=True):
        previous_decision = queue.get_story(arguments.id).decision
        story = queue.decide_story(arguments.id, arguments.decision, arguments.note, arguments.reviewer)
    if previous_decision:
        logger.warning(
            "This replaces an earlier decision, which stays in the history: %s", previous_decision.describe()
        )
    print(sanitize_text(f"Story {story.id} is decided as {arguments.decision}: {story.lead.article.title}"))


def _export_items(arguments: argparse.Namespace) -> None:
    """Write a table with a row for each item."""
    from fakenews.tables.writer import write_table

    table = query_queue(arguments.path, str(arguments.path), _EXPORT_QUERY)
    check_output_path(arguments.out, [arguments.path], overwrite=arguments.overwrite)
    write_table(replace(table, types={"id": "int64", "story": "int64", "fake": "double"}), arguments.out)
    logger.info("Wrote %s", arguments.out)


def _prune_items(arguments: argparse.Namespace) -> None:
    """Delete the undecided items that were added before a date."""
    from fakenews.review.store import open_queue

    with open_queue(arguments.path) as queue:
        item_count = queue.prune_items(arguments.before.timestamp())
    print(f"Deleted {item_count:,} undecided item{'s' * (item_count != 1)} added before {arguments.before}.")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's subcommands and their arguments to `parser`."""
    subparsers = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    actions = {"list": _list_stories, "decide": _decide_story, "export": _export_items, "prune": _prune_items}
    parsers = {}
    for name, action in actions.items():
        parsers[name] = subparsers.add_parser(name, help=action.__doc__, description=action.__doc__)
        parsers[name].add_argument("path", type=Path, metavar="PATH", help="the queue's file")
        parsers[name].set_defaults(run_action=action)
    parsers["list"].add_argument("--status", choices=("open", "decided"), help="list only these (default: both)")
    add_json_option(parsers["list"])
    parsers["decide"].add_argument("id", type=int, metavar="ID", help="the story's id, from `queue list`")
    parsers["decide"].add_argument("decision", choices=DECISIONS, metavar="DECISION", help="one of: %(choices)s")
    parsers["decide"].add_argument("--note", default="", metavar="TEXT", help="the reason or source")
    parsers["decide"].add_argument("--reviewer", default="", metavar="NAME", help="who decided")
    parsers["export"].add_argument(
        "-o",
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="a .csv, .tsv, .json, .jsonl, .xlsx or .parquet file",
    )
    add_overwrite_option(parsers["export"])
    parsers["prune"].add_argument(
        "--before", type=_parse_time, required=True, metavar="DATE", help="a date such as 2027-01-31, in UTC"
    )


def run_command(arguments: argparse.Namespace) -> None:
    """Run the action that `arguments` names."""
    arguments.run_action(arguments)
