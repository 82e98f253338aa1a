"""Run the stress tests and rewrite their tables in the docs."""

import argparse

from benchmarks.reliability.load import run_load_tests
from benchmarks.reliability.oversized import run_oversized_input_tests
from benchmarks.reliability.soak import run_soak_tests
from benchmarks.tables import publish_table

# Each part's table marker and function.
_PARTS = {
    "oversized": ("oversized", run_oversized_input_tests),
    "load": ("load", run_load_tests),
    "soak": ("reliability", run_soak_tests),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", choices=_PARTS, help="default: all")
for part in parser.parse_args().parts or _PARTS:
    marker, run_tests = _PARTS[part]
    publish_table(marker, run_tests())
