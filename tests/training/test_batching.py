import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fakenews.training.batching import sample_batches, sample_fixed_shape_batches


@given(st.integers(2, 3000), st.sampled_from([24, 32, 64]))
def test_sample_batches_yields_each_row_once_and_no_single_row_batch(row_count, batch_size):
    rng = np.random.default_rng(0)
    batches = sample_batches(list(map(range, rng.integers(0, 300, row_count))), batch_size, rng)
    assert sorted(np.concatenate(batches)) == list(range(row_count))
    assert all(2 <= len(batch) <= batch_size for batch in batches)


def test_sample_batches_limits_padding_and_differs_between_epochs():
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 300, 5000)
    first_epoch, second_epoch = (sample_batches(list(map(range, lengths)), 32, rng) for _ in range(2))
    assert sum(len(batch) * lengths[batch].max() for batch in first_epoch) < 1.1 * lengths.sum()
    assert set(map(frozenset, first_epoch)).isdisjoint(map(frozenset, second_epoch))


@given(st.integers(1, 20_000), st.integers(1, 2000))
def test_fixed_shape_batches_cover_all_rows_with_one_shape_per_width(row_count, max_length):
    rng = np.random.default_rng(0)
    lengths = rng.integers(0, max_length, row_count)
    batches = sample_fixed_shape_batches(lengths, rng)
    assert set(np.concatenate([batch for _, batch in batches])) == set(range(row_count))
    assert len({(width, len(batch)) for width, batch in batches}) == len({width for width, _ in batches})
    for width, batch in batches:
        assert min(lengths[batch].max(), 704) <= width
        assert 4 <= len(batch) <= 16_384 // width
