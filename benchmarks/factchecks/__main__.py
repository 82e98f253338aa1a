"""Measure fact-check matching, and fill the tables of docs/factcheck-results.md."""

import argparse
from collections.abc import Callable
from pathlib import Path

from benchmarks.factchecks import quality, speed
from benchmarks.factchecks.indexes import CACHE_DIRECTORY


def main() -> None:
    """Run the parts named on the command line."""
    parts: dict[str, Callable[[], None]] = {
        "ranking": lambda: quality.measure_ranking(arguments.cache),
        "small": lambda: quality.measure_small_indexes(arguments.cache),
        "unmatched": lambda: quality.measure_unmatched(arguments.cache),
        "languages": lambda: quality.measure_languages(arguments.cache),
        "stories": quality.measure_stories,
        "search": lambda: speed.measure_search(arguments.cache, arguments.sizes),
        "import": lambda: speed.measure_import(arguments.import_size),
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks.factchecks", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts, help="default: all")
    parser.add_argument("--cache", type=Path, default=CACHE_DIRECTORY, help="directory for the indexes")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000], help="index sizes for search")
    parser.add_argument("--import-size", type=int, default=10_000, help="records for import")
    arguments: argparse.Namespace = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
