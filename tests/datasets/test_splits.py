import random
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fakenews.datasets.splits import make_splits, split_folds
from fakenews.datasets.types import Dataset, Example, ExampleArrays
from fakenews.errors import DataError


def make_examples(count, **fields):
    rng = random.Random(0)
    return [
        Example(
            f"story {number}",
            " ".join(f"w{rng.randrange(5000)}" for _ in range(60)),
            bool(number % 2),
            **{name: value(number) for name, value in fields.items()},
        )
        for number in range(count)
    ]


def get_parts(splits):
    return [rows.examples for rows in (splits.train, splits.validation, splits.test)]


def spans_splits(splits, key):
    key_sets = [{key(example) for example in rows} for rows in get_parts(splits)]
    return sum(map(len, key_sets)) > len(set().union(*key_sets))


@settings(max_examples=15)
@given(st.integers(0, 1000), st.booleans())
def test_copies_pairs_and_outlets_never_cross_splits(seed, with_outlets):
    rows = make_examples(
        300, pair=lambda index: str(index // 2), outlet=lambda index: f"site{index // 6}" if with_outlets else None
    )
    copy_fields = {"pair": None, "outlet": "copycat" if with_outlets else None}
    edited = [replace(row, text=row.text[:-20] + " and a new ending", **copy_fields) for row in rows[:20]]
    retyped = [replace(row, text=row.text.upper().replace(" ", "  "), **copy_fields) for row in rows[20:30]]
    splits = make_splits(Dataset(rows + edited + retyped), seed)
    assert splits.method == ("by outlet" if with_outlets else "at random")
    assert not spans_splits(splits, lambda example: example.title)
    assert not spans_splits(splits, lambda example: example.pair or example.title)
    assert not spans_splits(splits, lambda example: example.outlet or example.title)
    assert sum(map(len, get_parts(splits))) + splits.dropped.total() == 330
    assert splits.dropped.total() >= 10
    assert 25 < len(splits.test) < 70


def test_predefined_splits_are_kept_and_training_copies_of_test_rows_are_dropped():
    rows = make_examples(60, split=lambda index: ("train", "validation", "test")[index // 20])
    splits = make_splits(Dataset([*rows, replace(rows[-1], split="train")]), 0)
    assert get_parts(splits) == [rows[:20], rows[20:40], rows[40:]]
    assert (splits.method, splits.dropped) == ("as given", {"near-duplicate in another split": 1})


def test_a_missing_validation_split_comes_out_of_the_training_rows():
    rows = make_examples(100, split=lambda index: "train" if index < 80 else "test")
    splits = make_splits(Dataset(rows), 0)
    assert (len(splits.train), len(splits.validation), splits.test.examples) == (68, 12, rows[80:])


def test_two_outlets_are_split_at_random():
    assert make_splits(Dataset(make_examples(100, outlet=lambda index: f"site{index % 2}")), 0).method == "at random"


def test_an_article_with_both_labels_is_dropped():
    rows = make_examples(60)
    splits = make_splits(Dataset([*rows, replace(rows[0], fake=True)]), 0)
    assert splits.dropped == {"duplicate with the other label": 2}


@pytest.mark.parametrize("rows", [make_examples(40)[::2], make_examples(3)])
def test_one_class_and_tiny_data_get_a_clear_error(rows):
    with pytest.raises(DataError, match="needs both"):
        make_splits(Dataset(rows), 0)


@pytest.mark.parametrize(
    "get_split", [lambda index: None, lambda index: "train", lambda index: "train" if index < 160 else "test"]
)
def test_rows_added_for_training_reach_no_other_split(get_split):
    rows = make_examples(600, outlet=lambda index: f"site{index // 4 % 100}")
    own_rows = [replace(row, split=get_split(number)) for number, row in enumerate(rows[:200])]
    dataset = Dataset(list(own_rows))
    dataset.add_training_rows(Dataset([*rows[200:], *(replace(row, outlet=None) for row in rows[:200])]))
    splits = make_splits(dataset, 0)
    assert get_parts(splits)[1:] == get_parts(make_splits(Dataset(own_rows), 0))[1:]
    assert len(splits.train) > 400
    assert not spans_splits(splits, lambda example: example.outlet or example.title)
    assert not spans_splits(splits, lambda example: example.title)


def test_subdomains_of_one_site_stay_in_one_split():
    splits = make_splits(Dataset(make_examples(300, outlet=lambda index: f"s{index % 3}.site{index // 6}.co.uk")), 0)
    assert splits.method == "by outlet"
    assert not spans_splits(splits, lambda example: example.outlet.partition(".")[2])


def test_added_validation_rows_are_never_trained_on():
    examples = make_examples(260, outlet=lambda number: f"outlet{number % 40}" if number < 200 else "other")
    dataset = Dataset(examples[:200])
    dataset.add_validation_rows(Dataset([replace(example, split="train") for example in examples[200:]]))
    train, validation, test = ([example.outlet for example in part] for part in get_parts(make_splits(dataset, 0)))
    assert (train.count("other"), validation.count("other"), test.count("other")) == (0, 60, 0)
    assert len(test) > 20 and len(validation) > 80


def test_sample_takes_rows_from_each_outlet_in_turn():
    rows = ExampleArrays(make_examples(400, outlet=lambda number: f"outlet{number % 40}" if number < 120 else "large"))
    counts = Counter((example.outlet, example.fake) for example in rows.take_sample(42 * 3, seed=0).examples)
    assert (len(counts), set(counts.values())) == (42, {3})


@given(st.integers(2, 6), st.integers(0, 100))
def test_folds_partition_the_rows_by_outlet(fold_count, seed):
    rows = ExampleArrays(make_examples(120, outlet=lambda number: f"outlet{number % 40}"))
    folds = split_folds(rows, fold_count, seed)
    assert sorted(title for _, held_out in folds for title in held_out.articles) == sorted(rows.articles)
    assert all(set(train.outlets).isdisjoint(held_out.outlets) for train, held_out in folds)
    assert [len(train) + len(held_out) for train, held_out in folds] == [120] * fold_count
