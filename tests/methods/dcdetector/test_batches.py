import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wonted.methods.dcdetector import sizes
from wonted.methods.dcdetector.batches import Windows, hold_out


@pytest.mark.parametrize(
    ("lengths", "patch_sizes", "windows"),
    [
        ([10_000], (), [24, 72, 216]),
        ([500], (), [12, 36, 108]),
        ([32], (), [8]),
        ([50] * 200, (), [16, 48]),
        ([10_000], (3, 5), [30, 75, 225]),
    ],
)
def test_windows_follow_the_taught_data(lengths, patch_sizes, windows):
    assert sizes.choose_windows(lengths, patch_sizes) == windows


@pytest.mark.parametrize(("window", "expected"), [(72, (4, 12)), (100, (5, 20)), (97, (1,))])
def test_default_patch_sizes_divide_the_window(window, expected):
    assert sizes.choose_patch_sizes(window) == expected


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 1000), max_size=6), st.integers(32, 3000))
def test_training_windows_cross_no_seam_and_hold_no_held_out_row(others, rows):
    lengths = [*others[:3], rows, *others[3:]]
    window = sizes.choose_windows(lengths, ())[-1]
    segments = [np.arange(float(length))[:, None] for length in lengths]
    held = hold_out(segments, window)
    marked = [np.c_[segment, mask] for segment, mask in zip(segments, held, strict=True)]

    for windows, holds_one in zip(
        Windows.within(marked, window).split(np.concatenate(held)), (False, True), strict=True
    ):
        assert len(windows.starts)
        values = windows.take(np.arange(2 * len(windows.starts)))
        assert (np.diff(values[0::2]) == 1).all()
        assert (values[1::2].any(axis=1) == holds_one).all()
