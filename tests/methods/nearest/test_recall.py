import numpy as np
from numpy.testing import assert_allclose

from wonted.methods.nearest import scale
from wonted.methods.nearest.series import Nearest
from wonted.methods.protocol import Lesson

SIGNAL = np.random.default_rng(0).normal(size=(3000, 2)).round().astype(np.float32)
METHOD = Nearest(window=64)


def scorer():
    return METHOD.scorer(METHOD.learn([Lesson("", [SIGNAL[:600]], first=True)]).state)


def test_a_follower_scores_any_segments_as_the_plain_scorer_does():
    plain, random = scorer(), np.random.default_rng(1)
    follower, start = plain.following(), 600
    for _ in range(60):
        start += random.choice([0, 16, 64, 5, -16])
        segment = SIGNAL[start : start + random.choice([5, 20, 300, 300, 303, 400])].copy()
        segment[random.integers(len(segment))] += random.choice([0, 5])
        assert_allclose(follower(segment), plain(segment), atol=1e-4)


def test_a_follower_searches_only_for_the_new_windows(monkeypatch):
    follower, searched, excess = scorer().following(), [], scale.Scale.excess
    signal = SIGNAL + np.linspace(0, 0.1, len(SIGNAL), dtype=np.float32)[:, None]
    follower(signal[640:1280])
    monkeypatch.setattr(scale.Scale, "excess", lambda *a: searched.append(len(a[2])) or excess(*a))
    follower(signal[704:1344])
    assert searched == [32, 16, 8, 4]
