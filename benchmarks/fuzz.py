"""Coverage-guided fuzzing of this package's parsers: `python -m benchmarks.fuzz`. Requires atheris."""

import argparse
import json
import re
import subprocess
import sys
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["fakenews"]):
    import fakenews
    from fakenews.backends import network  # noqa: F401  # Loaded lazily, so imported here for instrumentation.
    from fakenews.endpoint import handle_request
    from fakenews.errors import DataError, InputError
    from fakenews.inference.predictor import load
    from fakenews.tables import delimited, json_reader  # noqa: F401
    from fakenews.tables.reader import open_table
    from fakenews.tables.types import ReadOptions

from benchmarks.speed.workload import get_temp_path
from benchmarks.tables import ROOT, format_table, publish_table

_ARTICLE = (ROOT / "docs/sample.txt").read_text(encoding="utf-8")
_BOILERPLATE = "BIG News\n\nOSLO (AP) - By Aa Bb, Staff Writer <b>It’s</b> &amp; www.a.com. Photo: Aa/Getty Images"
_PARAMETERS = {"details": True, "top_k": 1, "base_rate": 0.3, "language": "en", "function_to_apply": "none"}
_REQUEST = {"inputs": [_BOILERPLATE, {"title": _BOILERPLATE, "text": None, "id": 1}], "parameters": _PARAMETERS}

_get_predictor = cache(load)


def _fuzz_text(directory: Path, data: bytes) -> None:
    predictor, text = _get_predictor(), data.decode(errors="surrogateescape")
    prose = text.replace("<", "")  # Inside a tag, a no-break space is not whitespace.
    assert predictor.clean(prose) == predictor.clean(prose.replace(" ", "\xa0\t")), "whitespace changed the tokens"
    with suppress(fakenews.ArticleError):
        explanation = predictor.explain(text, language="en")
        assert 0 <= explanation.fake <= 1
        assert all(text[passage.start : passage.end] == passage.text for passage in explanation.evidence)


def _fuzz_request(directory: Path, data: bytes) -> None:
    try:
        body = json.loads(data)
    except ValueError:
        return
    with suppress(InputError):
        json.dumps(handle_request(_get_predictor(), body), allow_nan=False)


def _fuzz_table(directory: Path, data: bytes) -> None:
    (directory / "table").write_bytes(data)
    for file_format in ("csv", "jsonl", "json"):
        with suppress(DataError):
            list(open_table(directory / "table", ReadOptions(format=file_format)).iter_rows())


def _load_and_score(directory: Path) -> None:
    with suppress(fakenews.ModelError):
        json.dumps(load(directory).predict_many([_ARTICLE, "Council bridge repairs"]), allow_nan=False)


def _fuzz_model_config(directory: Path, data: bytes) -> None:
    (directory / "config.json").write_bytes(data)
    _load_and_score(directory)


def _fuzz_keras_config(directory: Path, data: bytes) -> None:
    with zipfile.ZipFile(directory / "model.keras", "w") as archive:
        archive.writestr("config.json", data)
        archive.write(directory / "model.weights.h5", "model.weights.h5")
    _load_and_score(directory)


# Each target's function, and the function that returns its seed input given the model directory.
_TARGETS: dict[str, tuple[Callable[[Path, bytes], None], Callable[[Path], bytes]]] = {
    "Tokenization and evidence": (_fuzz_text, lambda _: _BOILERPLATE.encode()),
    "Request bodies": (_fuzz_request, lambda _: json.dumps(_REQUEST).encode()),
    "CSV and JSON files": (_fuzz_table, lambda _: b'Title;text\n"a ""b""";c\n{"rows": [{"text": 1}]}'),
    "A model's config.json": (_fuzz_model_config, lambda directory: (directory / "config.json").read_bytes()),
    "The layers in model.keras": (
        _fuzz_keras_config,
        lambda directory: zipfile.Path(directory / "model.keras", "config.json").read_bytes(),
    ),
}


def _write_small_model(directory: Path) -> None:
    """Write the shipped architecture at a size that loads quickly, with its weights also extracted."""
    from fakenews.training.keras_utils import save_network
    from fakenews.training.network import build_robust

    vocabulary = json.loads((ROOT / "vocab.json").read_bytes())[:200]
    directory.mkdir()
    save_network(build_robust(len(vocabulary), 101, 4, 4, 8, 4, 0).model, "robust", vocabulary, directory)
    config = json.loads((ROOT / "config.json").read_bytes()) | {"vocab_size": len(vocabulary), "min_known_share": 0}
    for name, value in {"config.json": config, "vocab.json": vocabulary, "stopwords.json": ["the"]}.items():
        (directory / name).write_text(json.dumps(value), encoding="utf-8")
    with zipfile.ZipFile(directory / "model.keras") as archive:
        archive.extract("model.weights.h5", directory)


def _run_target(seed: int, name: str, seconds: int) -> tuple[str, str]:
    """Fuzz one target in a subprocess, since libFuzzer exits its process. A failing input is saved in build/."""
    model_directory, corpus_directory = get_temp_path(f"model{seed}"), get_temp_path(f"corpus{seed}")
    _write_small_model(model_directory)
    corpus_directory.mkdir()
    (corpus_directory / "seed").write_bytes(_TARGETS[name][1](model_directory))
    (ROOT / "build").mkdir(exist_ok=True)
    command = [sys.executable, "-m", "benchmarks.fuzz", "--target", name, str(model_directory), str(corpus_directory)]
    options = [f"-seed={seed}", f"-max_total_time={seconds}", "-timeout=5", "-artifact_prefix=build/"]
    result = subprocess.run([*command, *options], cwd=ROOT, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise SystemExit(f"{name}:\n{result.stdout[-3000:]}\n{result.stderr[-1500:]}")
    (run_count,) = re.findall(r"Done (\d+) runs", result.stderr)
    return name, f"{int(run_count):,}"


if __name__ == "__main__":
    if sys.argv[1:2] == ["--target"]:
        _get_predictor().explain(_ARTICLE)  # Loading must not count toward the first input's timeout.
        atheris.Setup(sys.argv[3:], partial(_TARGETS[sys.argv[2]][0], Path(sys.argv[3])))
        atheris.Fuzz()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60, help="time per target (default: 60)")
    arguments = parser.parse_args()
    rows = [_run_target(seed, name, arguments.seconds) for seed, name in enumerate(_TARGETS, 1)]
    publish_table("fuzz", format_table(["Target", "Inputs without a failure"], rows))
