"""Time auditing and training."""

import json

from benchmarks.corpus import get_corpus_path
from benchmarks.speed.workload import get_temp_path, run_python, write_labeled_file
from benchmarks.tables import format_table, publish_table


def time_audit() -> None:
    """Publish the time and memory of `audit`."""
    rows = []
    for kind, count in (("typical", 2_000), ("typical", 20_000), ("headlines", 20_000), ("headlines", 200_000)):
        usage = run_python(
            "-m", "fakenews", "audit", write_labeled_file(kind, count), "-o", get_temp_path("audit.html")
        )
        rows.append([f"{count:,} {kind}", f"{usage.seconds:.0f} s", f"{usage.megabytes:,.0f} MB"])
    publish_table("audit", format_table(["Articles", "Time", "Peak memory"], rows))


def time_recurrent_recipes(recipes: list[str]) -> None:
    """Publish the time of three epochs of each of `recipes` on ISOT, with `fakenews train` and with `model.fit`."""
    rows = []
    for recipe in recipes:
        model_directory, data_path = get_temp_path(recipe), get_corpus_path("classic/isot")
        run_python("-m", "fakenews", "train", data_path, "--recipe", recipe, "--epochs", 3, "-o", model_directory)
        run_python("-m", "benchmarks.speed.baseline_fit", model_directory, get_temp_path("baseline.json"))
        record, baseline = (
            json.loads(path.read_bytes()) for path in (model_directory / "metrics.json", get_temp_path("baseline.json"))
        )
        rows.append(
            [
                f"`{recipe}`",
                f"{record['train_time_s']:.0f} s, {record['metrics']['accuracy']:.3f}",
                f"{baseline['seconds']:.0f} s, {baseline['accuracy']:.3f}",
                f"{baseline['seconds'] / record['train_time_s']:.1f}x",
            ]
        )
    publish_table(
        "recurrent",
        format_table(["Recipe", "`fakenews train`: time, test accuracy", "Keras `model.fit`", "Speedup"], rows),
    )
