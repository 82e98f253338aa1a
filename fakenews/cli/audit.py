"""Find label leaks and duplicates in a labeled data set, and write a report."""

import argparse
import logging
from typing import Any

from fakenews.cli.options import add_dataset_options, add_json_option, add_report_options, get_report_path, read_dataset
from fakenews.cli.terminal import print_json, sanitize_text

logger = logging.getLogger(__name__)

_MAX_PRINTED_LEAKS, _MAX_PRINTED_GROUPS = 15, 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    add_dataset_options(parser)
    add_report_options(parser, "fakenews-audit.html")
    add_json_option(parser)


def _format_locations(rows: list[dict[str, str]]) -> str:
    return "; ".join("{source}, {place} ({label})".format(**row) for row in rows)


def _print_report(report: dict[str, Any]) -> None:
    print(report["summary"])
    print("{fake:,} fake and {real:,} real articles".format(**report["labels"]))
    print("{exact:,} duplicates and {near:,} near-duplicates".format(**report["duplicates"]))
    for group in report["duplicate_groups"][:_MAX_PRINTED_GROUPS]:
        print(sanitize_text(f"  {group['size']:,} copies: {_format_locations(group['rows'][:4])}"))
    if report["leaks"]:
        print("Features that predict the label alone (chance is 50%):")
    remedy_numbers: dict[str, int] = {}
    for leak in report["leaks"][:_MAX_PRINTED_LEAKS]:
        print(sanitize_text("{score:7.1%}  {kind:<10}  {name}: {detail}".format(**leak)))
        number = remedy_numbers.setdefault(leak["remedy"], len(remedy_numbers) + 1)
        print(sanitize_text(f"{'':21}remedy {number}; see {_format_locations(leak['examples'][:2])}"))
    for remedy, number in remedy_numbers.items():
        print(f"Remedy {number}: {remedy}")


def run_command(arguments: argparse.Namespace) -> None:
    """Run the command."""
    page_path = get_report_path(arguments)
    from fakenews.audit.leakage import SERIOUS_LEAK_SCORE
    from fakenews.audit.report import audit_dataset
    from fakenews.reports.rendering import write_report

    report = audit_dataset(read_dataset(arguments, arguments.data))
    write_report("audit", report, page_path, serious_leak_score=SERIOUS_LEAK_SCORE)
    logger.info("Wrote %s", page_path)
    if arguments.json:
        print_json(report)
    else:
        _print_report(report)
