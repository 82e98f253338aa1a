"""Train the best Spanish candidate, and measure it against the bar for shipping: `python -m benchmarks.spanish`.

It needs the `transformers` extra. The model is kept in build/references; delete it to train it again.
"""

from dataclasses import replace

from benchmarks.corpus import get_corpus_path, load_examples
from benchmarks.quality.measurement import ModelUnderTest, make_flag_rate_rows, make_metric_row
from benchmarks.tables import ROOT, format_table, publish_table
from fakenews.cli.main import main
from fakenews.text.normalization import take_first_words

_MODEL_DIRECTORY = ROOT / "build/references/thorough-es"
_ENCODER = "FacebookAI/xlm-roberta-base@e73636d4f797dec63c3081bb6ed5c7b0bb3f2089"
_WORD_COUNT = 150  # length alone separates the labels of whole bodies


def train_candidate() -> None:
    """Train the model. The Portuguese everyday texts supply the genres that the Spanish ones lack."""
    arguments = ["train", get_corpus_path("es/news"), "--recipe", "thorough", "--out", _MODEL_DIRECTORY]
    arguments += ["--everyday", get_corpus_path("everyday/es"), "--everyday", get_corpus_path("everyday/pt")]
    arguments += ["--teacher", _ENCODER, "--tuned-layers", "0", "--folds", "5", "--trust-labels"]
    if status := main(list(map(str, arguments))):
        raise SystemExit(status)


def measure_candidate() -> str:
    """Return the table for the test bodies, whole and truncated to one length."""
    model, rows = ModelUnderTest(str(_MODEL_DIRECTORY)), []
    bodies = [replace(example, title="") for example in load_examples("es/news", "test")]
    truncated_bodies = [
        replace(example, text=take_first_words(example.text, _WORD_COUNT))
        for example in bodies
        if len(example.text.split()) >= _WORD_COUNT
    ]
    for label, examples in {"Bodies": bodies, f"First {_WORD_COUNT} words": truncated_bodies}.items():
        rows += [make_metric_row(f"{label}: ROC-AUC", examples), *make_flag_rate_rows(label, examples)]
    cells = ((row.label, row.text_count, row.compute_cell(model)) for row in rows)
    return format_table(["Measure", "Texts", "Candidate"], cells)


if __name__ == "__main__":
    if not _MODEL_DIRECTORY.exists():
        train_candidate()
    publish_table("spanish", measure_candidate())
