"""Add fake, verdict and error columns to every row of some files, feeds or links."""

import argparse
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from fakenews.cli.options import (
    add_factchecks_option,
    add_overwrite_option,
    add_scoring_options,
    add_source_options,
    get_read_options,
    get_scoring_options,
)
from fakenews.cli.terminal import print_json
from fakenews.errors import DataError, require_extra
from fakenews.filesystem import check_output_path
from fakenews.tables.reader import expand_paths, open_sources
from fakenews.tables.types import Row

if TYPE_CHECKING:
    from fakenews.batch.workers import ChunkScorer

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_source_options(parser)
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        help="a .csv, .tsv, .xlsx, .json, .jsonl or .parquet file (default: CSV on standard output)",
    )
    parser.add_argument(
        "--verbatim",
        action="store_true",
        help="in CSV and TSV, put no apostrophe before text that would run as a formula",
    )
    parser.add_argument(
        "--details",
        action="store_true",
        help="add the columns reason, language, truncated, model and evidence, and with an index fact_checks; "
        "this takes several times as long",
    )
    add_factchecks_option(parser)
    add_overwrite_option(parser)
    parser.add_argument("--cluster", metavar="ADDRESS", help="score on the Dask cluster with this scheduler")
    add_scoring_options(parser)


def _check_arguments(arguments: argparse.Namespace, sources: list[str]) -> None:
    from fakenews.tables.writer import get_output_format

    if arguments.factchecks and not arguments.details:
        raise DataError("The fact_checks column is one of the details.", parameters=["details"])
    if arguments.cluster and not arguments.out:
        raise DataError("A cluster job saves its progress beside an output file.", parameters=["out"])
    if arguments.out:
        # The only file in a source directory that can be both read and written is JSON, such as a chat export.
        is_json = get_output_format(arguments.out) == "json"
        inputs = [source for source in sources if is_json or not Path(source).is_dir()]
        check_output_path(arguments.out, inputs, overwrite=arguments.overwrite)


def _open_scorer(arguments: argparse.Namespace) -> AbstractContextManager[ChunkScorer]:
    from fakenews.batch.workers import open_local_workers
    from fakenews.inference.predictor import load

    options = get_scoring_options(arguments)
    predictor = load(arguments.model)
    predictor.check_options(**options)
    if not arguments.cluster:
        return open_local_workers(predictor, arguments.details, **options)
    with require_extra("cluster"):
        from fakenews.batch.cluster import open_cluster_workers
    checkpoint_path = arguments.out.with_name(f"{arguments.out.name}.progress")
    return open_cluster_workers(arguments.cluster, predictor, checkpoint_path, arguments.details, **options)


def run_command(arguments: argparse.Namespace) -> None:
    """Score the sources that `arguments` names, and write the table and a summary."""
    from tqdm import tqdm

    from fakenews.batch.scoring import FACT_CHECKS_COLUMN, build_scored_table, count_verdicts
    from fakenews.factchecks.location import find_index
    from fakenews.factchecks.messages import NO_INDEX_HINT, format_no_match
    from fakenews.tables.writer import print_table, write_table

    sources = expand_paths(arguments.sources)
    _check_arguments(arguments, sources)
    options = get_read_options(arguments)
    index = find_index(arguments.factchecks) if arguments.details else None
    verdict_counts: Counter[str] = Counter()
    matched_count = 0
    with open_sources(sources, options) as tables, _open_scorer(arguments) as scorer:
        scored_table = build_scored_table(tables, options, scorer, index)
        for note in scored_table.notes:
            logger.info("%s", note)

        def iter_rows() -> Iterator[Row]:
            nonlocal matched_count
            rows = tqdm(scored_table.iter_rows(), "Scoring", unit=" rows", delay=1, mininterval=1, leave=False)
            for row in count_verdicts(rows, verdict_counts):
                matched_count += bool(row.cells.get(FACT_CHECKS_COLUMN))
                yield row

        output_table = replace(scored_table, iter_rows=iter_rows)
        if arguments.out:
            write_table(output_table, arguments.out, not arguments.verbatim)
        else:
            print_table(output_table, "json" if arguments.json else "csv", not arguments.verbatim)
    row_count, counts = (
        verdict_counts.total(),
        {key: verdict_counts[key] for key in ("fake", "unsure", "real", "error")},
    )
    logger.info("%d rows: %s", row_count, ", ".join(f"{count} {key}" for key, count in counts.items()))
    if index is not None:
        remainder = f" For the others: {format_no_match(index.get_summary())}" if matched_count < row_count else ""
        logger.info("%d of %d rows match a fact-check.%s", matched_count, row_count, remainder)
    elif arguments.details:
        logger.info("%s", NO_INDEX_HINT)
    if arguments.out and arguments.json:
        print_json({"out": str(arguments.out), "rows": row_count, **counts})
