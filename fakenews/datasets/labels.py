"""Find a table's label column and decide which of its values mean fake. Ambiguous labels are refused."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from fakenews.errors import DataError
from fakenews.tables.columns import SAMPLE_ROWS, find_columns, format_cell, format_name_list, has_result_columns
from fakenews.tables.types import ReadOptions, Table
from fakenews.text.articles import normalize_key

# Names and values as `normalize_key` spells them. Under "is_fake", 1 means fake; under "is_real", it means real.
_FAKE_FLAG_NAMES = ("isfake", "fake", "inputfake", "isfakenews", "unreliable")  # scoring renames "fake" to "input_fake"
_REAL_FLAG_NAMES = ("isreal", "real", "istrue", "reliable")
_FLAG_NAMES = _FAKE_FLAG_NAMES + _REAL_FLAG_NAMES
LABEL_NAMES = ("label", "labels", "class", "classe", "target", "rotulo", "veracity", *_FLAG_NAMES)
_FAKE_WORDS = frozenset({"fake", "fakenews", "false", "falso", "falsa", "unreliable", "hoax"})
_REAL_WORDS = frozenset({"real", "realnews", "true", "verdadeiro", "verdadeira", "reliable", "legit", "genuine"})
_TRUE_TO_FALSE = {"1": "0", "true": "false", "yes": "no", "y": "n", "verdadeiro": "falso", "sim": "nao"}
_NEGATIONS = _TRUE_TO_FALSE | {false: true for true, false in _TRUE_TO_FALSE.items()}


class LabelOptions(NamedTuple):
    """What the user said about the labels.

    Attributes:
        fake_labels: The values that mean fake.
        real_labels: The values that mean real.
        is_only_table: They apply to one table. Among several, a table with unambiguous labels keeps their meaning.
    """

    fake_labels: Sequence[str] = ()
    real_labels: Sequence[str] = ()
    is_only_table: bool = True


def normalize_label(value: str) -> str:
    """Return a spelling of `value` under which 1, 1.0 and "1,00" are equal, and so are TRUE and true."""
    try:
        return f"{float(value.replace(',', '.')):g}".replace("nan", "")
    except ValueError:
        return normalize_key(value)


def parse_label_word(word: str) -> bool | None:
    """Return True if `word` unambiguously means fake, False if it means real, and otherwise None."""
    key = normalize_key(word)
    return True if key in _FAKE_WORDS else False if key in _REAL_WORDS else None


def _holds_scores(table: Table, column: str) -> bool:
    """Return whether `column` is the score that this package wrote, even if the other result columns were deleted."""
    if column != "fake":
        return False
    labels = [normalize_label(format_cell(row.cells.get(column))) for row in islice(table.iter_rows(), SAMPLE_ROWS)]
    fraction_count = sum(label.startswith("0.") or "e-" in label for label in labels)
    return has_result_columns(table) or 2 * fraction_count > len(list(filter(None, labels)))


def find_label_column(table: Table, options: ReadOptions) -> str | None:
    """Return the column of `table` that `options` names, else the first with a usual name that holds no scores.

    Raises:
        DataError: The requested column is absent, or the name is ambiguous.
    """
    columns = find_columns(table, LABEL_NAMES, options.label_column, "label_column")
    return next((column for column in columns if options.label_column or not _holds_scores(table, column)), None)


def _infer_meanings(column: str, labels: set[str]) -> dict[str, bool]:
    """Return the meanings that the heading and values imply. Alone, "true" may mean "is true" or "is fake"."""
    meanings = {label: is_fake for label in labels if (is_fake := parse_label_word(label)) is not None}
    booleans = labels & _NEGATIONS.keys()
    if normalize_key(column) in _FLAG_NAMES:
        is_fake_flag = normalize_key(column) in _FAKE_FLAG_NAMES
        return meanings | {label: (label in _TRUE_TO_FALSE) == is_fake_flag for label in booleans}
    has_boolean_pair = any(_NEGATIONS[label] in labels for label in booleans)
    return meanings if meanings.keys() - booleans and not has_boolean_pair else {}


def _complete_meanings(name: str, labels: set[str], declared: set[str], is_fake: bool) -> dict[str, bool]:
    """Return the meanings that follow when the user declares the labels of one class; none if they do not occur."""
    negations = {_NEGATIONS.get(label) for label in declared}
    if labels.isdisjoint(declared | negations):
        return {}
    remaining = labels - declared
    opposite = {label for label in remaining if label in negations or parse_label_word(label) is (not is_fake)}
    if remaining and not opposite:
        # A single remaining label is the other class, unless it is a word beside 1 or yes, or "fake" beside "satire".
        label, is_inverted = min(remaining), (not is_fake) in map(parse_label_word, declared)
        is_doubtful = (any(negations) and label.isalpha()) or parse_label_word(label) is is_fake
        if len(remaining) > 1 or (is_doubtful and not is_inverted):
            missing_class = "real" if is_fake else "fake"
            raise DataError(
                f"{name}: none of the labels {format_name_list(sorted(remaining))} clearly means {missing_class}.",
                parameters=[f"{missing_class}_label"],
            )
        opposite = remaining
    return dict.fromkeys(labels & declared, is_fake) | dict.fromkeys(opposite, not is_fake)


def resolve_label_meanings(name: str, column: str, values: Iterable[str], options: LabelOptions) -> dict[str, bool]:
    """Return whether each usable label means fake. With both classes declared, no other label is usable.

    Args:
        name: The file's name in messages.
        column: The label column's heading.
        values: Its values, as `normalize_label` spells them.
        options: What the user declared.

    Raises:
        DataError: The column is empty, or the meanings are ambiguous or contradictory.
    """
    labels = set(values) - {""}
    if not labels:
        raise DataError(f"{name} has no labels: its column {column!r} is empty.")
    fake, real = set(map(normalize_label, options.fake_labels)), set(map(normalize_label, options.real_labels))
    if fake & real:
        raise DataError(f"The label {format_name_list(sorted(fake & real))} was declared as both fake and real.")
    declared = dict.fromkeys(labels & fake, True) | dict.fromkeys(labels & real, False)
    inferred = _infer_meanings(column, labels)
    if inferred and not options.is_only_table:
        meanings = {label: is_fake for label, is_fake in declared.items() if label not in _NEGATIONS} | inferred
    elif labels & fake and labels & real:
        meanings = declared
    else:
        from_fake = {} if labels & real else _complete_meanings(name, labels, fake, True)
        meanings = from_fake or _complete_meanings(name, labels, real, False) or inferred
    if not meanings:
        raise DataError(
            f"{name}: the labels in column {column!r} ({format_name_list(sorted(labels))}) do not say which one "
            "means fake.",
            parameters=["fake_label", "real_label"],
        )
    return meanings
