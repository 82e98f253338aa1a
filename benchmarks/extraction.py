"""Measure article extraction on https://github.com/scrapinghub/article-extraction-benchmark.

Run `python -m benchmarks.extraction DIRECTORY`, where DIRECTORY is a checkout of that repository. The metric is the
benchmark's own: precision and recall of 4-word shingles, averaged over pages. The rules were chosen on the development
half, which is every second page in order of id.
"""

import argparse
import gzip
import json
import re
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import harmonic_mean, mean
from typing import NamedTuple

from benchmarks.tables import format_table, publish_table
from fakenews.errors import ArticleError
from fakenews.text.extraction import extract_article

_SHINGLE_WORDS = 4


class PageResult(NamedTuple):
    """The shingle counts of one page, and the CPU time of its extraction."""

    correct_count: int
    extracted_count: int
    expected_count: int
    cpu_seconds: float


def count_shingles(text: str) -> Counter[tuple[str, ...]]:
    """Count each run of four words in `text`."""
    words = re.findall(r"\w+", text)
    start_indices = range(max(1, len(words) - _SHINGLE_WORDS + 1)) if words else ()
    return Counter(tuple(words[index : index + _SHINGLE_WORDS]) for index in start_indices)


def measure_page(path: Path, expected_text: str) -> PageResult:
    """Extract the gzipped page at `path` and compare its body with `expected_text`. A refused page has no shingles."""
    html = gzip.decompress(path.read_bytes()).decode()
    start_time = time.process_time()
    try:
        text = extract_article(html).text
    except ArticleError:
        text = ""
    cpu_seconds = time.process_time() - start_time
    extracted, expected = count_shingles(text), count_shingles(expected_text)
    return PageResult((extracted & expected).total(), extracted.total(), expected.total(), cpu_seconds)


def summarize_results(results: Sequence[PageResult]) -> list[object]:
    """Return the page count, F1, precision, recall and mean CPU time of `results`."""
    precision = mean(page.correct_count / page.extracted_count for page in results if page.extracted_count)
    recall = mean(page.correct_count / page.expected_count for page in results if page.expected_count)
    scores = [f"{score:.3f}" for score in (harmonic_mean([precision, recall]), precision, recall)]
    return [len(results), *scores, f"{1000 * mean(page.cpu_seconds for page in results):.0f} ms"]


def main() -> None:
    """Print the table and update it in the docs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="a checkout of the benchmark")
    directory = parser.parse_args().directory
    ground_truth = json.loads((directory / "ground-truth.json").read_bytes())
    results = [
        measure_page(directory / "html" / f"{page_id}.html.gz", ground_truth[page_id]["articleBody"])
        for page_id in sorted(ground_truth)
    ]
    subsets = {"All": results, "Development half": results[::2], "Held-out half": results[1::2]}
    rows = [[name, *summarize_results(subset)] for name, subset in subsets.items()]
    publish_table("extraction", format_table(["Pages", "Count", "F1", "Precision", "Recall", "CPU per page"], rows))


if __name__ == "__main__":
    main()
