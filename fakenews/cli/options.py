"""Options that several commands share."""

import argparse
import codecs
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fakenews.errors import DataError, ModelError
from fakenews.filesystem import check_output_path
from fakenews.inference.types import ScoringKwargs
from fakenews.tables.reader import FORMATS, expand_paths
from fakenews.tables.types import ReadOptions

if TYPE_CHECKING:
    from fakenews.datasets.types import Dataset

logger = logging.getLogger(__name__)


def _make_argument_parser(
    convert: Callable[[str], Any], is_valid: Callable[[Any], object], expected: str
) -> Callable[[str], Any]:
    def parse_argument(text: str) -> Any:
        try:
            if is_valid(value := convert(text)):
                return value
        except ValueError, LookupError:
            pass
        raise argparse.ArgumentTypeError(f"expected {expected}, received {text!r}")

    return parse_argument


parse_probability = _make_argument_parser(float, lambda value: 0 < value < 1, "a number above 0 and below 1")
parse_positive_int = _make_argument_parser(int, lambda value: value > 0, "an integer above 0")
parse_port = _make_argument_parser(int, lambda value: 0 <= value < 65536, "a port number")
_parse_row_number = _make_argument_parser(int, lambda value: value >= 0, "a row number, or 0")
_parse_encoding = _make_argument_parser(str, codecs.lookup, "an encoding such as utf-8 or cp1252")


def add_model_option(parser: argparse.ArgumentParser) -> None:
    """Add --model to `parser`."""
    parser.add_argument("--model", metavar="NAME|DIR", help="fast (the default), thorough, or a model directory")


def add_json_option(parser: argparse.ArgumentParser) -> None:
    """Add --json to `parser`."""
    parser.add_argument("--json", action="store_true", help="print one JSON document")


def add_overwrite_option(parser: argparse.ArgumentParser) -> None:
    """Add --overwrite to `parser`."""
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output file")


def add_factchecks_option(parser: argparse.ArgumentParser) -> None:
    """Add --factchecks to `parser`. Pass its value to `find_index` or `get_index_path`."""
    parser.add_argument(
        "--factchecks",
        type=Path,
        metavar="PATH",
        help="the fact-check index (default: FAKENEWS_FACTCHECKS, or else the one in your data directory)",
    )


def add_scoring_options(parser: argparse.ArgumentParser) -> None:
    """Add --model, --json and the fields of `ScoringOptions` to `parser`."""
    add_model_option(parser)
    add_json_option(parser)
    parser.add_argument("--language", metavar="CODE", help="skip language detection: a code or tag, such as pt-BR")
    parser.add_argument(
        "--base-rate", type=parse_probability, metavar="FRACTION", help="the fraction of fake articles that you expect"
    )
    parser.add_argument(
        "--threshold",
        type=parse_probability,
        metavar="SCORE",
        help="the lowest score with the verdict fake (default: the model's)",
    )


def get_scoring_options(arguments: argparse.Namespace) -> ScoringKwargs:
    """Return the values of the options from `add_scoring_options`, as keyword arguments for a Predictor."""
    return {"language": arguments.language, "base_rate": arguments.base_rate, "threshold": arguments.threshold}


def add_reading_options(parser: argparse.ArgumentParser) -> Any:
    """Add the fields of `ReadOptions` to `parser`, and return their argument group."""
    group = parser.add_argument_group("reading files")
    group.add_argument("--text-column", action="append", default=[], metavar="NAME", help="the body's column")
    group.add_argument("--title-column", action="append", default=[], metavar="NAME", help="the headline's column")
    group.add_argument(
        "--header-row", type=_parse_row_number, metavar="N", help="the header's row number, or 0 if there is none"
    )
    group.add_argument("--format", choices=FORMATS, help="the input's format (default: from its extension)")
    group.add_argument("--encoding", type=_parse_encoding, help="the input's encoding (default: detected)")
    group.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")
    return group


def get_read_options(arguments: argparse.Namespace) -> ReadOptions:
    """Return the values of the options from `add_reading_options`."""
    return ReadOptions(
        text_column=arguments.text_column,
        title_column=arguments.title_column,
        label_column=getattr(arguments, "label_column", []),
        format=arguments.format,
        encoding=arguments.encoding,
        sheet=arguments.sheet,
        fetch=getattr(arguments, "fetch", False),
        header_row=arguments.header_row,
    )


def add_source_options(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that name the articles to score to `parser`."""
    parser.add_argument(
        "sources",
        nargs="*",
        default=["-"],
        metavar="SOURCE",
        help="tables, URLs or lists of them, feeds, saved pages, web archives, documents, images, chat exports, "
        "directories of documents, or - for standard input (the default)",
    )
    add_reading_options(parser).add_argument(
        "--no-fetch", dest="fetch", action="store_false", help="follow no link; score a saved feed's own text"
    )


def add_dataset_options(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that name labeled data to `parser`."""
    parser.add_argument("data", nargs="+", type=Path, metavar="DATA", help="labeled tables, or data set directories")
    group = add_reading_options(parser)
    group.add_argument("--label-column", action="append", default=[], metavar="NAME", help="the label's column")
    for label in ("fake", "real"):
        group.add_argument(
            f"--{label}-label", action="append", default=[], metavar="VALUE", help=f"a label that means {label}"
        )
    group.add_argument("--trust-labels", action="store_true", help="continue even if the labels look reversed")


def read_dataset(arguments: argparse.Namespace, sources: list[Path]) -> Dataset:
    """Return the labeled data in `sources`, and log what was read and dropped.

    Raises:
        DataError: The data is unreadable, or its labels look reversed and --trust-labels is not set.
    """
    from fakenews.datasets.loader import load_dataset
    from fakenews.evaluation.diagnostics import check_label_orientation
    from fakenews.inference.predictor import load

    paths, is_only_dataset = list(map(Path, expand_paths(sources))), not getattr(arguments, "also_train", None)
    dataset = load_dataset(
        paths, get_read_options(arguments), arguments.fake_label, is_only_dataset, real_labels=arguments.real_label
    )
    fake_count = sum(example.fake for example in dataset.examples)
    logger.info("Read %d fake and %d real articles", fake_count, len(dataset.examples) - fake_count)
    for reason, count in dataset.dropped.items():
        logger.info("Dropped %d: %s", count, reason)
    if not arguments.trust_labels:
        try:
            check_label_orientation(dataset.examples, load())
        except ModelError as error:  # the bundled model may be the one that is being trained
            logger.warning("The labels were not checked. %s", error)
    return dataset


def add_report_options(parser: argparse.ArgumentParser, default: str) -> None:
    """Add --out, with the file name `default`, and --overwrite to `parser`."""
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        default=Path(default),
        metavar="PAGE",
        help=f"the HTML report; its JSON is written beside it (default: {default})",
    )
    add_overwrite_option(parser)


def get_page_path(arguments: argparse.Namespace, sources: list[str], *other_suffixes: str) -> Path:
    """Return the path of an HTML report.

    Raises:
        DataError: Writing it, or the same name with one of `other_suffixes`, would replace one of `sources` or a
            file that is not a report.
    """
    from fakenews.reports.rendering import is_report

    path: Path = arguments.out
    if path.suffix.lower() not in (".html", ".htm"):
        raise DataError(f"Expected --out to end in .html, because the report is a web page, received {path}.")
    for output_path in (path, *map(path.with_suffix, other_suffixes)):
        check_output_path(output_path, sources, is_report, arguments.overwrite)
    return path


def get_report_path(arguments: argparse.Namespace) -> Path:
    """Return the path of an HTML report on labeled data, whose JSON is written beside it."""
    return get_page_path(arguments, expand_paths(arguments.data), ".json")
