from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from wonted import Detector
from wonted.errors import WontedError
from wonted.methods.dcdetector import DCdetector, training
from wonted.methods.dcdetector.batches import Windows
from wonted.methods.dcdetector.method import DCdetectorMethod
from wonted.methods.dcdetector.scoring import window_features
from wonted.methods.device import choose_device
from wonted.methods.protocol import Lesson

SMALL = DCdetectorMethod(window=24, width=16, device="cpu")
FAULT = slice(600, 680)


def waves(rows, seed):
    clean = 1.4 * np.sin(np.arange(rows)[:, None] / [5.0, 8.0])
    return (clean + np.random.default_rng(seed).normal(0, 0.1, clean.shape)).astype(np.float32)


def learn(method, *segments):
    return method.learn([Lesson("task", segments)])


@pytest.fixture(scope="module")
def scorer():
    method = DCdetectorMethod(device="cpu")
    return method.scorer(learn(method, waves(1500, seed=0)).state)


@pytest.fixture(scope="module")
def small():
    return learn(SMALL, waves(600, seed=0))


@pytest.mark.parametrize(
    "fault",
    [lambda x: x + 3, lambda x: x[::-1] * (-1) ** np.arange(len(x)), lambda x: x * 1e30],
    ids=["step", "another rhythm, in range", "absurd values"],
)
def test_a_fault_stands_out_in_its_own_channel(scorer, fault):
    segment = waves(1200, seed=1)
    healthy = scorer(segment)
    segment[FAULT, 1] = fault(segment[FAULT, 1])
    scores = scorer(segment)
    assert scores[FAULT, 1].min() > 2 * healthy.max()
    assert_allclose(scores[:, 0], healthy[:, 0], atol=1e-5)


def test_a_piece_with_its_context_scores_as_the_whole_does(scorer):
    segment, context = waves(1500, seed=1), scorer.context
    start, stop = 13 * context.stride, 1001
    piece = scorer(segment[start:stop])[context.before : -context.after]
    assert_allclose(
        piece, scorer(segment)[start + context.before : stop - context.after], atol=1e-5
    )


def test_a_row_scores_the_mean_squared_distance_of_the_windows_that_cover_it(scorer):
    member, segment = scorer.members[0], waves(100, seed=1)
    window = member.model.window
    starts = np.array([*range(0, 100 - window, member.stride), 100 - window])
    features = window_features(member.model, Windows(segment, starts, window))
    squares = member.taught.squared_distances(features).T
    expected = [squares[(starts <= r) & (r < starts + window)].mean(axis=0) for r in range(100)]
    assert_allclose(member.over(segment.T, np.array([[0, 100]])).T, expected, rtol=1e-5)


def test_many_segments_at_once_score_as_each_does_alone(scorer):
    rows, segments = waves(500, seed=1), np.array([[0, 10], [10, 60], [65, 165], [165, 500]])
    expected = np.full(rows.shape, np.nan)
    for start, stop in segments:
        expected[start:stop] = scorer(rows[start:stop])
    assert_allclose(scorer.over(rows.T, segments).T, expected, rtol=1e-5)


def test_a_short_segment_is_scored_by_the_windows_that_fit(scorer):
    assert np.isfinite(scorer(waves(24, seed=1))).all()
    assert np.isnan(scorer(waves(23, seed=1))).all()
    assert scorer.illustrate(waves(23, seed=1)[:, 0], 5) == {}


def test_a_faulty_window_is_drawn_further_from_uniform_than_a_normal_one(scorer):
    channel = waves(1200, seed=1)[:, 0]
    channel[FAULT] += 5 * (-1) ** np.arange(80)
    normal, faulty = scorer.illustrate(channel, 0), scorer.illustrate(channel, 640)
    assert list(normal) == ["Patch-wise attention", "In-patch attention"]
    for title, picture in normal.items():
        assert_allclose(picture.sum(axis=1), np.ones(72), rtol=1e-5)
        assert faulty[title].std() > 3 * picture.std()


def test_the_seed_alone_decides_the_state_and_global_generators_are_left_alone(small):
    before = torch.get_rng_state(), np.random.get_state()[1:3]
    with torch.no_grad():
        again = learn(SMALL, waves(600, seed=0))
    SMALL.scorer(again.state)
    assert torch.equal(torch.get_rng_state(), before[0])
    np.testing.assert_equal(np.random.get_state()[1:3], before[1])
    np.testing.assert_equal(again.state, small.state)
    other = learn(replace(SMALL, seed=1), waves(600, seed=0))
    assert not np.array_equal(other.state["24/usual/mean"], small.state["24/usual/mean"])


def test_held_out_rows_are_scored_before_they_are_trained_on(small):
    taught = waves(600, seed=0)
    held = ~np.isnan(small.held_out["task"][0][:, 0])
    assert held.mean() == pytest.approx(0.2)
    taught[held] += 3
    shifted = learn(SMALL, taught)
    assert np.nanmedian(shifted.held_out["task"][0]) > 3 * np.nanmedian(small.held_out["task"][0])


def test_training_stops_once_held_out_windows_stop_gaining(monkeypatch):
    steps = []
    loss = DCdetector.loss
    monkeypatch.setattr(DCdetector, "loss", lambda *batch: steps.append(1) or loss(*batch))
    taught = Windows.within([waves(300, seed=0)], 24)

    def steps_against(held_out):
        steps.clear()
        training.Training(SMALL._model(24), np.random.default_rng(0)).run(taught, held_out)
        return len(steps)

    unlike = Windows.within([np.random.default_rng(0).normal(0, 100, (300, 2))], 24)
    assert steps_against(unlike) < steps_against(taught)


def test_instance_normalisation_ignores_level_and_spread():
    method = replace(SMALL, normalisation="instance")
    score, segment = method.scorer(learn(method, waves(600, seed=0)).state), waves(200, seed=1)
    assert_allclose(score(3 * segment + 10), score(segment), atol=0.01)


def test_the_fewest_rows_and_scraps_of_segments_can_be_learned():
    learned = learn(replace(SMALL, window=None), waves(3, 0), waves(96, 1), waves(1, 2))
    assert [np.isfinite(scores).any() for scores in learned.held_out["task"]] == [
        False,
        True,
        False,
    ]


def test_a_lesson_too_short_to_calibrate_is_refused_with_the_number_needed():
    with pytest.raises(WontedError, match=r"needs 100 rows.*has 99"):
        learn(DCdetectorMethod(), waves(99, seed=0))


def test_options_reach_the_network_and_survive_the_store(tmp_path):
    options = {"window": 30, "patch_sizes": (1, 5), "layers": 1, "heads": 2, "width": 8}
    detector = Detector(tmp_path / "plant.db")
    detector.learn("fan", waves(400, seed=0), method="dcdetector", **options)
    today = waves(300, seed=1)
    result = Detector(tmp_path / "plant.db").check(today)
    assert_array_equal(result.scores, detector.check(today).scores)
    assert result.parts[0].illustrate(result.channel_scores.columns[0], 50)["In-patch attention"][
        1
    ].shape == (30, 30)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 100, "patch_sizes": (3, 5)}, "90 or 105"),
        ({"window": 200}, "needs 800 unbroken rows.*has 600"),
        ({"window": 600, "patch_sizes": (1,)}, "600 patches of 1"),
        ({"window": 2.5}, "whole number from 2"),
        ({"patch_sizes": 3}, r"such as \(3, 5\)"),
        ({"patch_sizes": (0,)}, "whole number from 1"),
        ({"patch_sizes": (11, 13, 17)}, "smaller patches"),
        ({"layers": 0}, "layers is 0"),
        ({"width": 10**6}, "1 to 1,024"),
        ({"normalisation": "batch"}, "taught, instance"),
        ({"device": "abacus"}, "auto, cpu"),
    ],
)
def test_an_option_that_cannot_work_is_refused_with_a_remedy(options, message):
    with pytest.raises(WontedError, match=message):
        learn(DCdetectorMethod(**options), waves(600, seed=0))


def test_a_state_learned_on_a_missing_gpu_scores_on_the_cpu(small):
    segment = waves(200, seed=1)
    elsewhere = replace(SMALL, device="cuda:99").scorer(small.state)
    assert_array_equal(elsewhere(segment), SMALL.scorer(small.state)(segment))


@pytest.mark.skipif(choose_device("auto").type == "cpu", reason="needs a CUDA or MPS device")
def test_a_gpu_learns_repeatably_and_scores_as_the_cpu_does():
    method, segment = replace(SMALL, device="auto"), waves(200, seed=1)
    state = learn(method, waves(600, seed=0)).state
    np.testing.assert_equal(learn(method, waves(600, seed=0)).state, state)
    assert_allclose(method.scorer(state)(segment), SMALL.scorer(state)(segment), atol=1e-3)


def test_a_taught_step_up_excuses_no_step_down_and_trains_nothing(monkeypatch):
    def stepped(step, seed):
        rows = waves(1200, seed)
        rows[FAULT, 0] += step
        return rows

    detector = Detector()
    detector.learn("fan", waves(1500, seed=0), method="dcdetector", window=24, width=16)
    down = detector.check(stepped(-3, seed=2))
    assert detector.check(stepped(3, seed=2)).alarms[FAULT].all()

    monkeypatch.setattr(training.Training, "run", lambda *_: pytest.fail("It trained again."))
    detector.learn("fan", stepped(3, seed=1), rows=slice(560, 720))
    assert not detector.check(stepped(3, seed=2)).incidents
    after = detector.check(stepped(-3, seed=2))
    assert len(after.incidents) == len(down.incidents) == 1
    assert after.scores.max() == down.scores.max()
    assert after.alarms.tolist() == down.alarms.tolist()
