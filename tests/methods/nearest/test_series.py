"""The kernels against plain versions that read like the definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wonted.arrays import unnest
from wonted.methods.nearest import evidence, series
from wonted.methods.nearest.search import References
from wonted.methods.nearest.series import Nearest
from wonted.methods.nearest.views import FLAT, Views
from wonted.methods.protocol import Lesson


def plain_views(window):
    window = window.astype(float)
    steps = np.diff(window, prepend=window[0])
    sizes, points = np.abs(steps[1:]), min(len(window), 16)
    jitter = np.sqrt(np.mean(sizes**2))
    extremes = window.min(), window.max(), np.ptp(window)
    level = [window.mean(), window.std(), *extremes, jitter, sizes.mean(), sizes.max()]

    def pooled(values):
        return values.reshape(points, -1).mean(axis=1) / np.sqrt(points)

    def rms(values):
        return np.sqrt(np.mean(values**2))

    size, bends = len(window), np.diff(window, 2)
    lags = int(size**0.25), int(size**0.5), min(int(size**0.75), size // 2)
    texture = [window.std(), jitter, sizes.mean(), rms(bends), np.abs(bends).mean()]
    texture += [rms(window[lag:] - window[:-lag]) for lag in lags]
    shape = pooled((window - window.mean()) / (window.std() + FLAT))
    return np.array(level), np.array(texture), shape, pooled(steps / (jitter + FLAT))


def plain_distances(queries, rows, references, reference_rows, scaling, apart):
    distances = np.linalg.norm(queries[:, None].astype(float) - references, axis=2)
    distances = distances / scaling
    distances[np.abs(rows[:, None] - reference_rows) < apart] = np.inf
    return np.sort(distances)[:, :3].mean(axis=1)


def plain_evidence(state, channel, size):
    """Each row's weighted, damped excess at one size."""
    learned = {name: array[0] for name, array in unnest(str(size), state).items()}

    def views(signal, starts):
        each = (plain_views(signal[s : s + size]) for s in starts)
        level, texture, *shapes = map(np.array, zip(*each, strict=True))
        texture = np.log(texture + learned["metric/floor"]) @ learned["metric/whitening"]
        return [level * learned["metric/gain"], texture, *shapes]

    last = len(channel) - size
    starts = np.array(sorted({*range(0, last, size // 4), last}))
    references = state[f"references/{size}"]
    known, scaling = views(state["taught"][0], references), [1, 1, *learned["scaling"]]
    distances = [
        plain_distances(queries, starts, points, references, own, 0)
        for queries, points, own in zip(views(channel, starts), known, scaling, strict=True)
    ]
    mean, spread = learned["usual"]
    excess = (np.transpose(distances) - mean) / spread - 0.75
    by_row = [excess[(starts <= r) & (r < starts + size)].mean(0) for r in range(len(channel))]
    total = np.maximum(by_row, 0) @ evidence.VIEW_WEIGHTS
    return evidence.DAMPED_FROM * (np.sqrt(1 + 2 * total / evidence.DAMPED_FROM) - 1)


def around(reduce, values, reach):
    return np.array([reduce(values[max(r - reach, 0) : r + reach + 1]) for r in range(len(values))])


def plain_scores(state, channel):
    sizes = state["sizes"].tolist()
    each = [plain_evidence(state, channel, size) for size in sizes]
    lasting = around(max, around(min, each[0], 75), 75)
    return np.mean(each, axis=0) + 8 * lasting / (lasting + 6)


def wave(rows, seed, channels=1):
    noise = np.random.default_rng(seed).normal(0, 0.3, (rows, channels))
    return (np.sin(np.arange(rows) / 5)[:, None] + noise).astype(np.float32)


def scorer_of(taught):
    state = Nearest().learn([Lesson("a", [taught], first=True)]).state
    return state, Nearest().scorer(state)


@pytest.mark.parametrize("size", series.SIZES)
def test_views_match_their_definitions(size):
    channel, starts = wave(700, 0)[:, 0].copy(), np.array([0, 3, 700 - size])
    channel[:size] = 2
    plain = zip(*(plain_views(channel[s : s + size]) for s in starts), strict=True)
    for fast, slow in zip(Views.of(channel[None], starts, size), plain, strict=True):
        assert_allclose(fast[0].T, slow, atol=1e-4)


@pytest.mark.parametrize("apart", [0, 40])
@pytest.mark.parametrize(("count", "features"), [(1, 8), (257, 16), (700, 32)])
def test_search_matches_brute_force(count, features, apart):
    random = np.random.default_rng(0)
    queries, references = (random.normal(size=(n, features)).astype("f") for n in (count, 300))
    references[:3] = queries[0]
    known = references[:-1], 3 * np.arange(299), random.uniform(0.5, 2, 299)
    plain = plain_distances(queries, np.arange(count), *known, apart)
    searched = References.of(known[0].T[None], *known[1:])
    [fast] = searched.distances(queries.T[None], np.arange(count), apart)
    assert_allclose(fast, plain, rtol=1e-5)


def test_scores_match_the_plain_form():
    state, scorer = scorer_of(wave(600, 0))
    segment = wave(903, 1)
    segment[100] += 9
    segment[400:650] += 3
    expected = plain_scores(state, segment[:, 0])
    assert expected.max() > series.RESOLUTION > expected.min()
    assert_allclose(scorer(segment)[:, 0], expected, rtol=2e-3, atol=2e-3)


def test_a_held_out_window_does_not_find_itself():
    taught = wave(300, 0)
    learned = Nearest().learn([Lesson("a", [taught], first=True)])
    assert learned.held_out["a"][0].mean() > 3 * Nearest().scorer(learned.state)(taught).mean()


def test_threads_change_no_score(monkeypatch):
    _, scorer = scorer_of(wave(600, 0, channels=3))
    segment = wave(8000, 1, channels=3)
    threaded = scorer(segment)
    monkeypatch.setattr(series, "THREADED_CELLS", np.inf)
    assert_array_equal(scorer(segment), threaded)


def test_a_channel_scores_the_same_in_any_block_and_alone():
    taught, segment = wave(300, 0, channels=11), wave(200, 1, channels=11)
    together = scorer_of(taught)[1](segment)
    for c in (0, 7, 10):
        assert_allclose(scorer_of(taught[:, [c]])[1](segment[:, [c]])[:, 0], together[:, c], 1e-3)
