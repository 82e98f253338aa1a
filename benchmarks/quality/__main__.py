"""Measure the shipped models. With the default split and models, the tables in the docs are rewritten."""

import argparse

from benchmarks.quality import accuracy, out_of_domain, robustness
from benchmarks.quality.measurement import ModelUnderTest
from benchmarks.tables import format_table, publish_table

_TABLES = {
    "headline": accuracy.build_headline_rows,
    "english": accuracy.build_english_rows,
    "transfer": accuracy.build_transfer_rows,
    "portuguese": accuracy.build_portuguese_rows,
    "verdicts": accuracy.build_verdict_rows,
    "groups": accuracy.build_group_rows,
    "lengths": accuracy.build_length_rows,
    "refusals": accuracy.build_refusal_rows,
    "outside": accuracy.build_external_rows,
    "everyday": out_of_domain.build_everyday_rows,
    "limits": out_of_domain.build_limit_rows,
    "edits": robustness.build_edit_rows,
    "faithfulness": robustness.build_faithfulness_rows,
}
_TEST_ONLY_TABLES = ("headline", "outside", "limits")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("tables", nargs="*", choices=list(_TABLES), metavar="TABLE", help=f"any of: {', '.join(_TABLES)}")
parser.add_argument(
    "--split", choices=["test", "validation"], default="test", help="use validation for model selection"
)
parser.add_argument("--model", action="append", help="a model name or directory to measure instead")
arguments = parser.parse_args()
models = {name: ModelUnderTest(name) for name in arguments.model or ("fast", "thorough")}
for table_name in arguments.tables or _TABLES:
    if arguments.split != "test" and table_name in _TEST_ONLY_TABLES:
        continue
    # `fast` and `thorough` share one Portuguese model.
    model_names = list(models)[:1] if table_name == "portuguese" else list(models)
    rows = [
        (row.label, f"{row.text_count:,}", *(row.compute_cell(models[name]) for name in model_names))
        for row in _TABLES[table_name](arguments.split)
    ]
    table = format_table(["Measure", "Texts", *(f"`{name}`" for name in model_names)], rows)
    if arguments.split == "test" and not arguments.model:
        publish_table(table_name, table)
    else:
        print(f"\n{table}", flush=True)
