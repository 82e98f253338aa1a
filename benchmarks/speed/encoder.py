"""Time per article of `thorough`, and of roberta-base on PyTorch with the same token windows."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import Any

from benchmarks.speed.workload import load_articles, make_loop, measure_seconds
from benchmarks.tables import format_table, publish_table
from fakenews.inference.predictor import load
from fakenews.text.normalization import normalize_article

_ARTICLE_COUNT, _ROUND_COUNT = 12, 3


def compare_encoders() -> None:
    """Publish the comparison. The window cache of `thorough` is cleared before each measurement."""
    from fakenews.training.torch_utils import load_pretrained, torch  # no other part needs PyTorch

    predictor, texts = load("thorough"), load_articles("typical", _ARTICLE_COUNT)
    backend: Any = predictor.default.backend
    baseline = load_pretrained("AutoModelForSequenceClassification", "FacebookAI/roberta-base").eval()
    windows = [
        [[0, *memoryview(window).cast("I"), 2] for window in backend.select_windows(normalize_article(text))]
        for text in texts
    ]

    def run_baseline(use_bfloat16: bool, article: Sequence[list[int]]) -> object:
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=use_bfloat16):
            return [baseline(torch.tensor([token_ids])) for token_ids in article]

    jobs: dict[str, Callable[[], object]] = {
        "`thorough`, one at a time": make_loop(predictor.predict, texts),
        "`thorough`, in one batch": partial(predictor.predict_many, texts),
        "`thorough`, with evidence": make_loop(predictor.explain, texts),
        "roberta-base on PyTorch": make_loop(partial(run_baseline, False), windows),
        "roberta-base on PyTorch, bfloat16": make_loop(partial(run_baseline, True), windows),
    }

    def measure_milliseconds(job: Callable[[], object]) -> float:
        backend.get_window_logits.cache_clear()
        return 1000 * measure_seconds(job) / _ARTICLE_COUNT

    rounds = [[measure_milliseconds(job) for job in jobs.values()] for _ in range(_ROUND_COUNT)]
    times = list(map(median, zip(*rounds, strict=True)))
    mean_token_count = sum(len(window) for article in windows for window in article) / _ARTICLE_COUNT
    rows = [(name, f"{time:,.0f} ms", f"{time / times[0]:.1f}x") for name, time in zip(jobs, times, strict=True)]
    publish_table(
        "encoder",
        format_table(
            [f"Model, on a mean of {mean_token_count:,.0f} subwords", "Per article", "Relative to the first row"], rows
        ),
    )
