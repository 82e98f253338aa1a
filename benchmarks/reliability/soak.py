"""Test for superlinear regular expressions, wrong responses under load, and memory growth."""

import json
import random
import string
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.launch import start_server
from benchmarks.reliability.clients import read_memory_megabytes, require_condition
from benchmarks.speed.load import CLIENT_COUNT, post_all
from benchmarks.speed.workload import get_temp_path, load_articles, measure_seconds, run_python
from benchmarks.tables import ROOT, format_table
from fakenews.errors import InputError
from fakenews.text.language import detect_language, find_sentence_spans
from fakenews.text.normalization import normalize_article
from fakenews.text.stylometry import compute_style_features, split_style_parts
from fakenews.text.tokenization import CleaningConfig, ContentCleaner, ProseCleaner
from handler import EndpointHandler

_REQUEST_COUNT = 100_000
_TEXT_LENGTH, _MAX_TIME_RATIO = 500_000, 24
_ROW_COUNT, _ROW_BYTES, _MAX_FILE_MEGABYTES = 2100, 200_000, 600
_PHRASES = [
    *string.punctuation,
    *"aA0 \n\r\t\0é“—\u200b\u0301😀ﷺ",
    *("(Reuters) ", "(A", "A - ", "By Aa ", "Photo: Aa/", "Follow ", "www.", "Aa, ", "AP/", "a.A", "Mr. ", "(c) 2020 "),
    *("Click here ", "@a.", "Source: ", "NEW ", "Reporting by Aa Aa, ", "(Photo ", "<a ", "&#1", " '", "BBC NewsAP"),
]


def _test_text_scaling() -> tuple[str, str]:
    """Run all text processing on whole texts, although serving applies most of it to a prefix only."""
    content_cleaner, prose_cleaner = ContentCleaner(CleaningConfig(), []), ProseCleaner()

    def process_text(text: str) -> None:
        normalize_article(text)
        prose_cleaner.tokenize(text, len(text))
        content_cleaner.tokenize(text, len(text))
        find_sentence_spans(text, "en")
        detect_language(text)
        compute_style_features(*split_style_parts(text, False))

    def measure_phrase(phrase: str, length: int) -> float:
        return min(measure_seconds(partial(process_text, phrase * (length // len(phrase)))) for _ in range(2))

    long_seconds = {phrase: measure_phrase(phrase, _TEXT_LENGTH) for phrase in _PHRASES}
    ratio, phrase = max(
        (long_seconds[phrase] / measure_phrase(phrase, _TEXT_LENGTH // 8), phrase) for phrase in _PHRASES
    )
    require_condition(
        ratio < _MAX_TIME_RATIO, f"Expected linear time for {phrase!r}, got {ratio:.0f}x for 8x the text."
    )
    return (
        f"{_TEXT_LENGTH:,} characters of each of {len(_PHRASES)} repeated characters and phrases",
        f"At most {max(long_seconds.values()):.2f} s, and {ratio:.0f}x the time for an eighth of the text",
    )


def _is_json_close(actual: Any, expected: Any) -> bool:
    """Compare JSON values, with a tolerance for the rounding that depends on batch composition."""
    if isinstance(expected, dict):
        return list(actual) == list(expected) and _is_json_close(list(actual.values()), list(expected.values()))
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(_is_json_close, actual, expected))
    return bool(abs(actual - expected) < 1e-5 if isinstance(expected, float) else actual == expected)


def _test_mixed_requests() -> tuple[str, str]:
    rng, handler, articles = random.Random(0), EndpointHandler(), load_articles("typical", 600)
    texts = [*articles, *load_articles("headlines", 600), *load_articles("long", 5), "", "¿Dónde está la biblioteca?"]
    bodies: list[dict[str, Any]] = [
        *({"inputs": text} for text in texts),
        *({"inputs": rng.sample(articles, 4), "parameters": {}} for _ in range(50)),
        *({"inputs": {"text": text}, "parameters": {"details": True}} for text in articles[:20]),
        *({"inputs": number} for number in range(20)),
    ]

    def call_handler(body: object) -> object:
        try:
            return handler(body)
        except InputError as error:
            return {"error": str(error)}

    expected, mismatch_count, megabytes = list(map(call_handler, bodies)), 0, []
    with start_server() as server:
        for _ in range(10):
            indices = rng.choices(range(len(bodies)), k=_REQUEST_COUNT // 10)
            for index, response in zip(indices, post_all(server.port, [bodies[i] for i in indices]), strict=True):
                mismatch_count += not _is_json_close(json.loads(response), expected[index])
            megabytes.append(read_memory_megabytes(server))
    require_condition(mismatch_count == 0, f"Expected the handler's responses, got {mismatch_count} others.")
    require_condition(megabytes[-1] < 1.2 * megabytes[0], f"Expected constant memory, got {megabytes} MB.")
    return (
        f"{_REQUEST_COUNT:,} mixed requests from {CLIENT_COUNT} clients",
        f"No wrong response; {megabytes[0]:.0f} MB after the first tenth, {megabytes[-1]:.0f} MB at the end",
    )


def _test_long_rows() -> Iterator[tuple[str, str]]:
    article = (ROOT / "docs/sample.txt").read_text(encoding="utf-8")
    text = article * (_ROW_BYTES // len(article))
    jsonl_path, parquet_path, output_path = map(get_temp_path, ("long.jsonl", "long.parquet", "output.parquet"))
    with jsonl_path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps({"text": f"{index} {text}"}) + "\n" for index in range(_ROW_COUNT))
    for source, destination in ((jsonl_path, parquet_path), (parquet_path, output_path)):
        peak = run_python("-m", "fakenews", "score", source, "-o", destination).megabytes
        require_condition(peak <= _MAX_FILE_MEGABYTES, f"Expected at most {_MAX_FILE_MEGABYTES} MB, got {peak:.0f}.")
        name = f"{_ROW_COUNT:,} rows of {_ROW_BYTES // 1000} KB, from {source.suffix} to .parquet"
        yield name, f"Peak memory {peak:.0f} MB"


def run_soak_tests() -> str:
    """Return the results as a Markdown table, or exit if a test fails."""
    return format_table(["Test", "Result"], [_test_text_scaling(), _test_mixed_requests(), *_test_long_rows()])
