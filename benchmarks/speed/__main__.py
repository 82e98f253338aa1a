"""Run all parts, or the named parts, and rewrite their tables in the docs. Use an idle machine."""

import argparse
from collections.abc import Callable
from pathlib import Path

from benchmarks.speed import encoder, engines, features, interfaces, load, processes, sources, training

arguments: argparse.Namespace
parts: dict[str, Callable[[], None]] = {
    "engines": engines.compare_engines,
    "explanations": engines.time_explanations,
    "startup": processes.time_startup,
    "encoder": encoder.compare_encoders,
    "interfaces": lambda: interfaces.time_interfaces("fast", arguments.interface),
    "thorough-interfaces": lambda: interfaces.time_interfaces("thorough", arguments.interface),
    "index-interfaces": features.time_fact_checks,
    "screenshots": features.time_screenshots,
    "sources": sources.time_formats,
    "saved-pages": sources.time_saved_pages,
    "servers": lambda: load.compare_servers(arguments.toolkit_port),
    "large-files": lambda: processes.time_large_files(arguments.score_rows),
    "cores": processes.compare_core_counts,
    "audit": training.time_audit,
    "recurrent": lambda: training.time_recurrent_recipes(arguments.recipes),
}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", choices=list(parts), metavar="PART", help=f"any of: {', '.join(parts)}")
parser.add_argument("--toolkit-port", type=int, help="a loopback port where huggingface-inference-toolkit is running")
parser.add_argument("--interface", default="", help="time only the interfaces whose name contains this")
parser.add_argument("--score-rows", type=int, default=100_000, help="the row count for large-files")
parser.add_argument("--recipes", nargs="+", default=["bilstm"], help="the recipes for recurrent")
parser.add_argument("--compare", type=Path, metavar="CHECKOUT", help="instead, compare CPU time with another checkout")
arguments = parser.parse_args()
if arguments.compare:
    processes.compare_checkouts(arguments.compare.resolve())
else:
    for part in arguments.parts or parts:
        parts[part]()
