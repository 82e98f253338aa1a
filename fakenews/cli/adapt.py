"""Adapt a shipped model to your own labels."""

import argparse
from pathlib import Path
from typing import Any

from fakenews.cli.options import add_dataset_options, add_json_option, add_model_option, parse_probability, read_dataset
from fakenews.cli.terminal import print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_dataset_options(parser)
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="DIR", help="the model directory to write")
    add_model_option(parser)
    parser.add_argument("--language", metavar="CODE", help="the data's language (default: detected)")
    parser.add_argument(
        "--base-rate",
        type=parse_probability,
        metavar="FRACTION",
        help="the fraction of fake articles that scores assume (default: the data's)",
    )
    parser.add_argument("--seed", type=int, default=42, help="the seed of the cross-validation (default: 42)")
    add_json_option(parser)


def _print_report(report: dict[str, Any], output_directory: Path) -> None:
    print(f"Wrote {output_directory}. Cross-validated on your {report['data']['n_train']:,} articles:")
    print(f"{'':<18} before   after  95% interval")
    for name, after in report["metrics"].items():
        if after is not None and (before := report["before"][name]) is not None:
            lower, upper = report["intervals"][name]
            print(f"{name:<18} {before:6.3f}  {after:6.3f}  {lower:.3f} to {upper:.3f}")
    print(f"Its scores assume that {report['base_rate']:.0%} of what you send is fake.")


def run_command(arguments: argparse.Namespace) -> None:
    """Adapt the model to every row that is not marked as a test row."""
    from fakenews.training.adaptation import adapt_model

    examples = [example for example in read_dataset(arguments, arguments.data).examples if example.split != "test"]
    report = adapt_model(
        examples, arguments.model, arguments.out, arguments.seed, arguments.language, arguments.base_rate
    )
    if arguments.json:
        print_json(report)
    else:
        _print_report(report, arguments.out)
