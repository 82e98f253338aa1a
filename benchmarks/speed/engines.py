"""Time per article of the handler and of the baselines, interleaved in one process."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from statistics import median

from benchmarks.references import ensure_trained_model
from benchmarks.speed.baselines import MiniLM, OriginalBiLSTM
from benchmarks.speed.workload import load_articles, make_loop, measure_seconds
from benchmarks.tables import format_table, publish_table
from fakenews import load
from handler import EndpointHandler

type Engines = dict[str, tuple[Callable[[Sequence[str]], object], int]]  # a scoring function and its article count

_ROUND_COUNT = 9


def _measure_milliseconds(engines: Engines, kind: str, batch_size: int) -> dict[str, float]:
    """Return the median time per article of each of `engines`, on articles of `kind` in batches of `batch_size`."""
    jobs = {}
    for name, (score_batch, count) in engines.items():
        texts = load_articles(kind, count)
        jobs[name] = make_loop(
            score_batch, [texts[start : start + batch_size] for start in range(0, count, batch_size)]
        )
        jobs[name]()  # warm-up, which includes compilation
    rounds = [{name: measure_seconds(job) for name, job in jobs.items()} for _ in range(_ROUND_COUNT)]
    return {name: 1000 * median(times[name] for times in rounds) / count for name, (_, count) in engines.items()}


def compare_engines() -> None:
    """Publish the time per article of `fast` and of each baseline."""
    handler, original, minilm = EndpointHandler(), OriginalBiLSTM(), MiniLM()
    linear = load(ensure_trained_model("ngram_logistic", "en"))

    def call_handler(texts: Sequence[str]) -> object:
        return handler({"inputs": list(texts) if len(texts) > 1 else texts[0]})

    rows = [["", "*Input limit*", "*5,000 words*", "*300 tokens*", "*700 words*", "*300 tokens*", "*256 subwords*"]]
    for kind, batch_size in product(("typical", "headlines", "long"), (1, 512)):
        is_single = batch_size == 1
        count = (32 if is_single else 64) if kind == "long" else (200 if is_single else 1024)
        engines: Engines = {
            "fast": (call_handler, count),
            "linear": (linear.predict_many, count),
            "keras": (original.predict_with_keras, 6 if is_single else min(count, 512)),
            "minilm": (minilm.predict, 12),
        }
        for size in (1,) if is_single else (64, 256):
            engines[f"xla{size}"] = partial(original.predict_with_xla, batch_size=size), count
        times = _measure_milliseconds(engines, kind, batch_size)
        times["xla"] = min(time for name, time in times.items() if name.startswith("xla"))
        cells = [
            f"{times[name]:.2f} ms ({times[name] / times['fast']:.1f}x)"
            for name in ("xla", "linear", "keras", "minilm")
        ]
        rows.append([kind.capitalize(), str(batch_size), f"{times['fast']:.3f} ms", *cells])
    header = ["Articles", "Batch size", "`fast`", "Original on XLA", "`ngram_logistic`", "Original on Keras", "MiniLM"]
    publish_table("engines", format_table(header, rows))
    publish_table("speed-headline", format_table(header[:5], [row[:5] for row in rows[:3]]))


def time_explanations() -> None:
    """Publish the time of an explanation and of a prediction."""
    predictor, rows = load(), []
    for kind, count in {"typical": 200, "headlines": 200, "long": 16}.items():
        engines: Engines = {"predict": (predictor.predict_many, count), "explain": (predictor.explain_many, count)}
        predict_ms, explain_ms = _measure_milliseconds(engines, kind, 1).values()
        rows.append(
            [f"{count} {kind}", f"{predict_ms:.2f} ms", f"{explain_ms:.2f} ms", f"{explain_ms / predict_ms:.1f}x"]
        )
    publish_table("explanations", format_table(["Articles, one at a time", "`predict`", "`explain`", "Ratio"], rows))
