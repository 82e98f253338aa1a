"""Evaluate a model on labeled articles, and write a report."""

import argparse
import logging
from typing import Any

from fakenews.cli.options import (
    add_dataset_options,
    add_report_options,
    add_scoring_options,
    get_report_path,
    get_scoring_options,
    parse_probability,
    read_dataset,
)
from fakenews.cli.terminal import print_json, print_metrics

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    add_dataset_options(parser)
    parser.set_defaults(trust_labels=True)  # the report warns of reversed labels, and nothing is trained on them
    add_report_options(parser, "fakenews-evaluation.html")
    add_scoring_options(parser)
    group = parser.add_argument_group("recommending a threshold")
    for option, help_text in [
        ("--false-alarms", "the maximum fraction of real articles flagged (default: 0.05)"),
        ("--review-budget", "the maximum fraction of all articles flagged (default: 0.1)"),
    ]:
        group.add_argument(option, type=parse_probability, metavar="RATE", help=help_text)


def _print_report(report: dict[str, Any]) -> None:
    summary = report["summary"]
    print(summary["headline"], *summary["findings"], summary["next_step"], "", sep="\n")
    print_metrics(report["metrics"], report["intervals"])
    print(f"\n{'threshold':>9} {'fakes caught':>16} {'false alarms':>16} {'all flagged':>12}")
    row_format = "{threshold:9} {caught:9,} {share_caught:6.1%} {false_alarms:9,} {share_false_alarms:6.1%}"
    for outcome in report["thresholds"]:
        print(row_format.format(**outcome), f"{outcome['share_flagged']:12.1%}")
    print("", *summary["thresholds"], sep="\n")


def run_command(arguments: argparse.Namespace) -> None:
    """Run the command."""
    page_path = get_report_path(arguments)
    from fakenews.evaluation.evaluator import evaluate_model
    from fakenews.evaluation.thresholds import ThresholdConstraints
    from fakenews.reports.rendering import write_report

    constraints = ThresholdConstraints(
        arguments.false_alarms or ThresholdConstraints.false_alarms,
        arguments.review_budget or ThresholdConstraints.review_budget,
    )
    report = evaluate_model(
        read_dataset(arguments, arguments.data), arguments.model, constraints, **get_scoring_options(arguments)
    )
    write_report("evaluation", report, page_path)
    logger.info("Scored %d, refused %d. Wrote %s", report["data"]["n_test"], sum(report["refused"].values()), page_path)
    for warning in report["warnings"]:
        logger.warning("%s", warning["message"])
    if arguments.json:
        print_json(report)
    else:
        _print_report(report)
