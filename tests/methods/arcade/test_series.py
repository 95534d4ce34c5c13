import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wonted.errors import WontedError
from wonted.methods.arcade import Design, Prior, retained_accuracy
from wonted.methods.arcade.images import ImageArcade
from wonted.methods.arcade.machines import Machines, generate_channels
from wonted.methods.arcade.series import SeriesArcade, Timeline
from wonted.methods.protocol import Lesson

METHOD = SeriesArcade(device="cpu")


def wave(period, rows=600, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.1, (rows, 1))
    return (1.4 * np.sin(2 * np.pi * np.arange(rows) / period)[:, None] + noise).astype(np.float32)


def scorer_of(*lessons):
    return METHOD.scorer(METHOD.learn(lessons).state)


@pytest.mark.parametrize("method", [SeriesArcade, ImageArcade])
def test_a_shipped_prior_is_small(method):
    assert len(method().prior) < 2_000_000


def test_the_shipped_prior_retains_ten_machines_it_has_never_seen():
    unseen = Machines(generate_channels(100, seed=99))
    assert retained_accuracy(METHOD.learner, unseen, 10, sequences=10).mean > 0.85


def test_tasks_of_any_width_share_one_state_of_one_size():
    pump = Lesson("pump", [wave(40)], first=True)
    fan = Lesson("fan", [np.hstack([wave(9), wave(17)])], first=True)
    one, both = METHOD.learn([pump]), METHOD.learn([pump, fan])
    assert one.state["whitening"].shape == both.state["whitening"].shape
    assert both.held_out["fan"][0].shape == (600, 2)
    unseen = wave(9, seed=1)
    assert METHOD.scorer(both.state)(unseen).max() < METHOD.scorer(one.state)(unseen).min() / 2


def test_a_rows_score_is_the_mean_of_the_windows_that_cover_it():
    scorer, segment = scorer_of(Lesson("pump", [wave(40)], first=True)), wave(30, rows=85)
    scores = {start: scorer.head(segment[start : start + 64].T)[0] for start in (0, 8, 16, 21)}
    plain = [np.mean([s for at, s in scores.items() if at <= row < at + 64]) for row in range(85)]
    assert_allclose(scorer(segment)[:, 0], plain, rtol=1e-4)
    assert np.isnan(scorer(segment[:63])).all()


def test_scores_keep_growing_with_the_fault():
    scorer = scorer_of(Lesson("pump", [wave(40)], first=True))
    scores = [scorer(wave(40, 64) + step).mean() for step in (0, 3, 30, 1e4, 1e30)]
    assert (np.diff(np.log(scores)) > 0.2).all()


def test_a_window_is_withheld_from_every_fold_that_it_shares_a_row_with():
    timeline = Timeline.of(Lesson("pump", [wave(40, rows) for rows in (300, 20, 150)], True), 64)
    starts = timeline.starts
    for start, bits in zip(starts, timeline.overlaps(starts), strict=True):
        assert all(bits >> fold & 1 for fold in timeline.fold(starts[abs(starts - start) < 64]))


def test_held_out_scores_show_a_fault_in_the_lesson_itself():
    rows = wave(40, 2000)
    rows[900:960] += 3
    learned = METHOD.learn([Lesson("pump", [rows], first=True)])
    assert learned.held_out["pump"][0][930] > 5 * METHOD.scorer(learned.state)(rows)[930]


def test_a_short_later_lesson_stops_its_alarm_and_leaves_the_rest_alone():
    first, odd = Lesson("pump", [wave(40, 5000)], first=True), wave(7, 64)
    before, after = METHOD.learn([first]), METHOD.learn([first, Lesson("pump", [odd], False)])
    highest, scorer = before.held_out["pump"][0].max(), METHOD.scorer(after.state)
    assert_array_equal(after.held_out["pump"], before.held_out["pump"])
    assert scorer(odd).max() < highest < METHOD.scorer(before.state)(odd).min()
    assert scorer(wave(40) + 3).min() > 2 * highest


@pytest.mark.parametrize("runs", [[319], [65] * 10])
def test_a_lesson_too_short_to_set_a_threshold_is_refused(runs):
    with pytest.raises(WontedError, match=f"needs 320 rows .* {runs[0]} in the longest"):
        METHOD.learn([Lesson("pump", [wave(40, rows) for rows in runs], first=True)])


def test_a_prior_is_kept_by_its_content(tmp_path):
    (tmp_path / "copy").write_bytes(METHOD.prior)
    assert SeriesArcade(tmp_path / "copy").group == METHOD.group != ImageArcade().group
    with pytest.raises(WontedError, match="is not a file"):
        SeriesArcade(tmp_path)


@pytest.mark.parametrize(
    ("design", "cause"),
    [(Design("patches", (8,)), "on images"), (Design("convolution", (16,), "H"), "variant wide")],
)
def test_a_prior_that_does_not_suit_is_refused(design, cause):
    method = SeriesArcade(Prior(design, design.build(), {}).to_bytes())
    with pytest.raises(WontedError, match=cause):
        method.learn([Lesson("pump", [wave(40)], first=True)])
