"""Time the rejection of oversized input by processes that run under a memory limit."""

import gzip
import resource
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import repeat
from pathlib import Path

import pyarrow
import pyarrow.parquet

from benchmarks.launch import start_server
from benchmarks.reliability.clients import encode_request, post_expecting_status, require_condition
from benchmarks.speed.workload import get_temp_path, measure_seconds, run_python
from benchmarks.tables import ROOT, format_table
from fakenews.inference.registry import copy_model_files

_MEMORY_LIMIT_BYTES = 800 * 2**20
_BLOCK, _BLOCK_COUNT = b"a" * 10**6, 1100
_MAX_SECONDS = 1
_HANDLER_SCRIPT = "import handler; handler.EndpointHandler()({'inputs': ['a'] * 3_000_000})"

type Timings = Iterator[tuple[str, float]]


def _write_zip(path: Path) -> Path:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive, archive.open("a", "w") as member:
        member.writelines(repeat(_BLOCK, _BLOCK_COUNT))
    return path


def _write_gzip(name: str, prefix: bytes) -> Path:
    with gzip.open(path := get_temp_path(name), "wb", compresslevel=1) as file:
        file.writelines([prefix, *repeat(_BLOCK, _BLOCK_COUNT)])
    return path


def _write_parquet() -> Path:
    table, path = pyarrow.table({"text": [_BLOCK.decode() * _BLOCK_COUNT]}), get_temp_path("cell.parquet")
    pyarrow.parquet.write_table(table, path, compression="zstd", write_statistics=False)
    return path


def _write_model() -> Path:
    copy_model_files(ROOT, directory := get_temp_path("model"))
    _write_zip(directory / "model.keras")
    return directory


def _time_commands() -> Timings:
    score, check = ("-m", "fakenews", "score"), ("-m", "fakenews", "check")
    cases = {
        "3 million articles, to the handler": (("-c", _HANDLER_SCRIPT), "at most"),
        "A workbook of 1.1 GB uncompressed": ((*score, _write_zip(get_temp_path("book.xlsx"))), "limit"),
        "A model.keras of 1.1 GB uncompressed": ((*score, "docs/sample.csv", "--model", _write_model()), "at most"),
        "A gzipped CSV file with a 1.1 GB cell": ((*score, _write_gzip("cell.csv.gz", b"text\n")), "limit"),
        "The same as JSON Lines": ((*score, _write_gzip("cell.jsonl.gz", b'{"text": "')), "limit"),
        "The same as JSON": ((*score, _write_gzip("cell.json.gz", b'[{"text": "')), "limit"),
        "The same as text": ((*check, _write_gzip("cell.txt.gz", b"")), "limit"),
        "The same as Parquet": ((*score, _write_parquet()), "limit"),
    }
    for name, (arguments, expected_error) in cases.items():
        run_command = partial(run_python, *arguments, expected_error=expected_error, memory_limit=_MEMORY_LIMIT_BYTES)
        yield name, min(run_command().seconds for _ in range(2))


def _time_requests() -> Timings:
    cases: dict[str, tuple[bytes | Iterator[bytes], int]] = {
        "A 1.1 GB body, to the server": (_BLOCK * _BLOCK_COUNT, 413),
        "The same with chunked encoding": (repeat(_BLOCK, _BLOCK_COUNT), 413),
        "30 million JSON values, to the server": (b'{"inputs": [%b0]}' % (b"[]," * 30_000_000), 400),
    }
    with start_server() as server:
        resource.prlimit(server.pid, resource.RLIMIT_DATA, (_MEMORY_LIMIT_BYTES, _MEMORY_LIMIT_BYTES))
        for name, (body, expected_status) in cases.items():
            yield name, measure_seconds(partial(post_expecting_status, server, body, expected_status))
        post_expecting_status(server, encode_request(["The council approved the budget"]))


def run_oversized_input_tests() -> str:
    """Return the time to each rejection as a Markdown table, or exit if one exceeds `_MAX_SECONDS`."""
    timings = dict([*_time_commands(), *_time_requests()])
    header = [f"Input, with memory limited to {_MEMORY_LIMIT_BYTES >> 20} MB", "Rejected in"]
    table = format_table(header, [(name, f"{seconds:.2f} s") for name, seconds in timings.items()])
    require_condition(max(timings.values()) <= _MAX_SECONDS, f"Expected each rejection in {_MAX_SECONDS} s.\n{table}")
    return table
