"""Train a model on labeled articles, and write its directory."""

import argparse
from dataclasses import fields
from pathlib import Path

from fakenews.cli.options import (
    add_dataset_options,
    add_json_option,
    parse_positive_int,
    parse_probability,
    read_dataset,
)
from fakenews.cli.terminal import print_json, print_metrics
from fakenews.errors import InputError, require_extra
from fakenews.tables.types import ReadOptions
from fakenews.training.recipes import DEFAULT_RECIPE, RECIPES

_MAX_SEED = 2**32 - 1  # the limit of NumPy's legacy generator, which Keras and scikit-learn use


def _parse_seed(text: str) -> int:
    if not text.isdecimal() or int(text) > _MAX_SEED:
        raise argparse.ArgumentTypeError(f"expected an integer from 0 to {_MAX_SEED}, not {text!r}")
    return int(text)


def _parse_layer_count(text: str) -> int:
    return 0 if text == "0" else parse_positive_int(text)


def _parse_recipe_names(text: str) -> list[str]:
    names = text.split(",")
    if not set(names) <= set(RECIPES):
        raise argparse.ArgumentTypeError(f"expected any of {', '.join(RECIPES)}, not {text!r}")
    return names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    add_dataset_options(parser)
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="DIR", help="the model directory to write")
    parser.add_argument(
        "--recipe",
        action="extend",
        nargs="+",
        type=_parse_recipe_names,
        metavar="NAME",
        help=f"{', '.join(RECIPES)} (default: {DEFAULT_RECIPE}). Of several, the best on validation is kept",
    )
    parser.add_argument(
        "--also-train",
        action="append",
        default=[],
        type=Path,
        metavar="DATA",
        help="more training data; its own validation and test rows are excluded",
    )
    parser.add_argument(
        "--also-validate",
        action="append",
        default=[],
        type=Path,
        metavar="DATA",
        help="more data for model selection and calibration, which is never trained on",
    )
    parser.add_argument("--seed", type=_parse_seed, default=42, help="for splitting and training (default: 42)")
    parser.add_argument(
        "--epochs", type=parse_positive_int, metavar="N", help="passes over the data (default: the recipe's)"
    )
    parser.add_argument(
        "--language", metavar="CODE", help="the data's language, such as pt or pt-BR (default: detected)"
    )
    parser.add_argument("--encoder", metavar="NAME", help="transformer: the pretrained encoder, on the Hub or on disk")
    parser.add_argument(
        "--tuned-layers",
        type=_parse_layer_count,
        metavar="N",
        help="tune only the encoder's top N layers, or with 0 only its classifier",
    )
    group = parser.add_argument_group("the robust and thorough recipes")
    group.add_argument(
        "--everyday",
        action="append",
        default=[],
        type=Path,
        metavar="DATA",
        help="text that is not news, labeled real or satire, from which the model learns the reason not_news",
    )
    group.add_argument("--teacher", metavar="NAME", help="a pretrained encoder to fine-tune and distill")
    group.add_argument(
        "--teacher-cache",
        type=Path,
        metavar="DIR",
        help="cache the teacher's results, so that an interrupted run resumes",
    )
    group.add_argument("--word-vectors", metavar="NAME", help="an encoder that initializes the word vectors")
    group.add_argument(
        "--base-rate", type=parse_probability, metavar="RATE", help="the prior probability of fake that scores assume"
    )
    group.add_argument(
        "--folds",
        type=parse_positive_int,
        metavar="N",
        help="also calibrate on N cross-validation folds, for a small data set; this trains N more times",
    )
    add_json_option(parser)


def _reject_unused_options(arguments: argparse.Namespace, recipes: list[str]) -> None:
    for option in dict.fromkeys(option for recipe in RECIPES.values() for option in recipe.options):
        supporting_recipes = [name for name, recipe in RECIPES.items() if option in recipe.options]
        if getattr(arguments, option) not in (None, []) and not set(supporting_recipes) & set(recipes):
            raise InputError(
                f"--{option.replace('_', '-')} does nothing for {', '.join(recipes)}. "
                f"It is for: {', '.join(supporting_recipes)}."
            )
    if not arguments.teacher and not any(RECIPES[name].teacher for name in recipes):
        if arguments.teacher_cache:
            raise InputError("--teacher-cache does nothing without --teacher.")
        if arguments.tuned_layers is not None and "transformer" not in recipes:
            raise InputError("--tuned-layers does nothing without --teacher.")


def run_command(arguments: argparse.Namespace) -> None:
    """Train the requested recipes, and print the metrics of the selected model."""
    recipes = [name for names in arguments.recipe or [[DEFAULT_RECIPE]] for name in names]
    _reject_unused_options(arguments, recipes)
    with require_extra("train"):
        from fakenews.datasets.loader import load_dataset
        from fakenews.training.job import TrainingArguments
        from fakenews.training.trainer import train_model
    training_arguments = TrainingArguments(
        **{field.name: getattr(arguments, field.name) for field in fields(TrainingArguments)}
    )
    dataset = read_dataset(arguments, arguments.data)
    if arguments.also_train:
        dataset.add_training_rows(read_dataset(arguments, arguments.also_train))
    if arguments.also_validate:
        dataset.add_validation_rows(read_dataset(arguments, arguments.also_validate))
    everyday = load_dataset(arguments.everyday, ReadOptions(), ["satire"]).examples if arguments.everyday else []
    report = train_model(dataset, recipes, arguments.out, training_arguments, everyday)
    if arguments.json:
        print_json(report)
        return
    if len(recipes) > 1:
        for name, row in report["comparison"].items():
            print(f"{name:<18} validation ROC-AUC {row['val_roc_auc']:.4f}, accuracy {row['val_accuracy']:.4f}")
    print(f"Wrote {report['model']} to {arguments.out}. On the {report['split']} rows:")
    print_metrics(report["metrics"], report["intervals"])
