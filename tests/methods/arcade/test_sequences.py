import numpy as np
import pytest
from numpy.testing import assert_array_equal

from wonted.errors import WontedError
from wonted.methods.arcade import Classes, draw_sequence
from wonted.methods.arcade.series_tasks import Machines, generate_channels, with_faults

# Each example is its class and its own number.
NUMBERED = Classes([np.array([[of, index] for index in range(20)]) for of in range(23)])


def test_tasks_share_no_class_and_are_tested_on_examples_they_were_not_taught():
    sequence = draw_sequence(NUMBERED, np.random.default_rng(0), tasks=5, shots=10, queries=8)
    assert sequence.support_labels.tolist() == [0] * 10
    assert sequence.labels.tolist() == [0] * 8 + [1] * 8
    seen = set()
    for support, queries in zip(sequence.support.numpy(), sequence.queries.numpy(), strict=True):
        normal = np.concatenate([support, queries[:8]])
        (usual,), others = set(normal[:, 0]), set(queries[8:, 0])
        assert len(set(normal[:, 1])) == 18
        assert usual not in others
        assert not seen & {usual, *others}
        seen |= {usual, *others}


def test_seqfomaml_is_taught_both_classes():
    sequence = draw_sequence(NUMBERED, np.random.default_rng(0), 3, 10, 4, both_classes=True)
    unusual = sequence.support[:, :, 0] != sequence.queries[:, :1, 0]
    assert sequence.support_labels.sum() == 5
    assert (unusual == sequence.support_labels).all()


def test_a_turned_class_keeps_one_pose_within_a_task():
    pictures = np.broadcast_to(np.arange(4).reshape(2, 2, 1), (100, 5, 2, 2, 1))
    drawn = Classes(pictures, turn=True).draw(np.random.default_rng(0), 50, 5, 1)[:, :5]
    assert (drawn == drawn[:, :1]).all()
    assert len(np.unique(drawn[:, 0], axis=0)) == 8


def test_a_shift_moves_a_picture_by_no_more_than_was_asked():
    pictures = np.zeros((2, 200, 9, 9, 1))
    pictures[:, :, 4, 4] = 1
    drawn = Classes(pictures, shift=2).draw(np.random.default_rng(0), 1, 200, 1)
    assert_array_equal(drawn[0].any(0)[..., 0], np.pad(np.ones((5, 5)), 2))


@pytest.mark.parametrize(("tasks", "shots", "cause"), [(12, 5, "24 classes"), (2, 15, "25 exam")])
def test_too_little_data_is_refused(tasks, shots, cause):
    with pytest.raises(WontedError, match=cause):
        draw_sequence(NUMBERED, np.random.default_rng(0), tasks, shots, queries=10)


def test_no_window_spans_a_gap():
    channel = np.concatenate([np.zeros(20), [np.nan], np.ones(16)])
    windows = Machines([channel], 16).draw(np.random.default_rng(0), 1, 100, 1)[0, :100]
    assert (np.ptp(windows, axis=1) == 0).all()
    assert len(np.unique(windows)) == 2


def test_every_fault_changes_its_window():
    healthy = np.concatenate([*generate_channels(20, seed=0), np.zeros(6400)]).reshape(-1, 64)
    change = abs(with_faults(healthy, np.random.default_rng(0)) - healthy).max(1)
    assert change.min() >= 0.5
