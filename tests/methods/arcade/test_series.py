import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wonted import Detector
from wonted.errors import WontedError
from wonted.methods.arcade import Design, Prior, retained_accuracy
from wonted.methods.arcade.images import ImageArcade
from wonted.methods.arcade.series import SeriesArcade, Timeline, Window
from wonted.methods.arcade.series_tasks import Machines, generate_channels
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
    assert retained_accuracy(METHOD.learner, unseen, 10, sequences=10, shots=40).mean > 0.85


def test_tasks_of_any_width_share_one_state_of_one_size():
    pump = Lesson("pump", [wave(40)])
    fan = Lesson("fan", [np.hstack([wave(9), wave(17)])])
    one, both = METHOD.learn([pump]), METHOD.learn([pump, fan])
    assert {k: v.shape for k, v in one.state.items()} == {k: v.shape for k, v in both.state.items()}
    assert both.held_out["fan"][0].shape == (600, 2)
    unseen = wave(9, seed=1)
    assert METHOD.scorer(both.state)(unseen).max() < METHOD.scorer(one.state)(unseen).min() / 2


def test_a_rows_score_is_the_mean_of_the_windows_that_cover_it_at_each_scale():
    scorer, segment = scorer_of(Lesson("pump", [wave(40)])), wave(30, rows=149)
    ((fine, coarse),) = (each.values() for each in scorer.memories)

    def plain(memory, scale, starts):
        rows = 32 * scale
        windows = np.array([segment[at : at + rows].reshape(32, scale).mean(1) for at in starts])
        scores = dict(zip(starts, memory[0](windows), strict=True))
        return [np.mean([s for at, s in scores.items() if at <= r < at + rows]) for r in range(149)]

    expected = np.add(plain(fine, 1, [*range(0, 117, 8), 117]), plain(coarse, 4, [0, 16, 21])) / 2
    assert_allclose(scorer(segment)[:, 0], expected, rtol=1e-3)
    assert np.isfinite(scorer(segment[:32])).all()
    assert np.isnan(scorer(segment[:31])).all()


def test_many_segments_at_once_score_as_each_does_alone():
    scorer, rows = scorer_of(Lesson("pump", [wave(40)])), wave(30, rows=400)
    segments, expected = np.array([[0, 10], [10, 60], [65, 400]]), np.full(rows.shape, np.nan)
    for start, stop in segments:
        expected[start:stop] = scorer(rows[start:stop])
    assert_allclose(scorer.over(rows.T, segments).T, expected, rtol=1e-4)


def test_what_is_normal_for_one_channel_is_not_so_for_the_next():
    scorer = scorer_of(Lesson("fan", [np.hstack([wave(9), wave(40)])]))
    healthy = np.hstack([wave(9, seed=1), wave(40, seed=1)])
    assert scorer(healthy[:, ::-1]).min() > 3 * scorer(healthy).max()


def test_a_task_with_a_short_lesson_leaves_a_long_one_as_it_was():
    pump, fan = Lesson("pump", [wave(40)]), Lesson("fan", [wave(7, 128)])
    alone, both, unseen = scorer_of(pump), scorer_of(pump, fan), wave(40, seed=1)
    assert_array_equal(both(unseen), alone(unseen))
    assert_array_equal(both(wave(7, seed=1)), scorer_of(fan)(wave(7, seed=1)))


def test_a_lesson_of_128_rows_is_enough_to_find_a_change_of_rhythm():
    detector, today = Detector(), wave(16, 2000, seed=1)
    today[1000:1100] = wave(5, 100)
    detector.learn("pump", wave(16, 128), method="arcade")
    alarms = detector.check(today).alarms
    assert alarms[1020:1080].all()
    assert not alarms[:950].any()
    assert not alarms[1150:].any()


def test_scores_keep_growing_with_the_fault():
    scorer = scorer_of(Lesson("pump", [wave(40)]))
    scores = [scorer(wave(40, 64) + step).mean() for step in (0, 3, 30, 1e4, 1e30)]
    assert (np.diff(np.log(scores)) > 0.2).all()


def test_a_window_is_withheld_from_every_fold_that_it_shares_a_row_with():
    timeline = Timeline.of([wave(40, rows) for rows in (300, 20, 150)], Window(16, 4))
    starts = timeline.starts
    for start, bits in zip(starts, timeline.overlaps(starts), strict=True):
        assert all(bits >> fold & 1 for fold in timeline.fold(starts[abs(starts - start) < 64]))


def test_held_out_scores_show_a_fault_in_the_lesson_itself():
    rows = wave(40, 2000)
    rows[900:960] += 3
    learned = METHOD.learn([Lesson("pump", [rows])])
    assert learned.held_out["pump"][0][930] > 5 * METHOD.scorer(learned.state)(rows)[930]


@pytest.mark.parametrize("runs", [[79], [40, 39]])
def test_a_lesson_too_short_to_set_a_threshold_is_refused(runs):
    with pytest.raises(WontedError, match=r"needs 80 rows, .* has 79"):
        METHOD.learn([Lesson("pump", [wave(40, rows) for rows in runs])])


@pytest.mark.parametrize("runs", [[80], [105], [45, 50], [40, 28, 29]])
def test_what_is_left_of_128_rows_sets_a_threshold_like_theirs(runs):
    def highest(runs):
        lesson = Lesson("pump", [wave(16, rows, seed=rows) for rows in runs])
        return np.nanmax(np.concatenate(METHOD.learn([lesson]).held_out["pump"]))

    assert highest([128]) / 2 < highest(runs) < 3 * highest([128])


def test_a_prior_is_kept_by_its_content(tmp_path):
    (tmp_path / "copy").write_bytes(METHOD.prior)
    assert SeriesArcade(tmp_path / "copy").group == METHOD.group != ImageArcade().group
    with pytest.raises(WontedError, match="is not a file"):
        SeriesArcade(tmp_path)


def test_a_prior_for_photos_is_refused():
    with pytest.raises(WontedError, match="on images"):
        SeriesArcade(ImageArcade().prior).learn([Lesson("pump", [wave(40)])])


@pytest.mark.parametrize("variant", ["H", "M"])
def test_the_papers_variants_learn_and_check(variant):
    design, detector = Design("convolution", (32,), variant, rate=0.1), Detector()
    prior = Prior(design, design.build(), {}).to_bytes()
    method, unseen = SeriesArcade(prior), wave(40, seed=1)
    once = method.learn([Lesson("pump", [wave(40)])])
    twice = method.extend(once.state, [Lesson("twin", [wave(40, seed=2)])])
    assert (method.scorer(twice.state)(unseen) < method.scorer(once.state)(unseen)).all()
    detector.learn("pump", wave(40), method="arcade", prior=prior)
    assert not detector.check(unseen).incidents
