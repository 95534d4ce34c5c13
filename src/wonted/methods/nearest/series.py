"""`nearest` for series: each channel alone, at several window sizes, through three views.

The level and shape views, and adding a spike term to their mean over sizes, follow DualRefKNN.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numba
import numpy as np

from wonted.arrays import Arrays, Floats, Ints
from wonted.methods.nearest import spikes
from wonted.methods.nearest.evidence import Curve, combine
from wonted.methods.nearest.scale import STRIDES_PER_WINDOW, Scale, usual, window_starts
from wonted.methods.protocol import Context, Learned, Lesson

T = TypeVar("T")

SIZES = (8, 16, 32, 64, 128, 256)
WINDOWS_PER_SIZE = 4
REFERENCES_PER_ROW = 16
MOST_REFERENCES = 2048
LATER_REFERENCES = 1024
WEIGHTS = np.array([0.7, 1, 1], np.float32)
SPIKE_WEIGHT = 2
FOCUS = 8.0
WIDEN = 4
APART = 0.1
KNEE = 4.0
KQ = 1.3
RESOLUTION = 6.8
THREADED_FROM = 4096
GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Nearest:
    version: ClassVar[int] = 1

    window: int = SIZES[-1]

    def learn(self, lessons: Sequence[Lesson[Floats]]) -> Learned[Floats]:
        first, *later = lessons
        segments = [segment for lesson in lessons for segment in lesson.examples]
        taught = np.ascontiguousarray(np.concatenate(segments).T)
        edges = np.cumsum([0, *map(len, segments)])
        spans = np.column_stack([edges[:-1], edges[1:]])
        own, *trusted = np.split(spans, np.cumsum([len(x.examples) for x in lessons])[:-1])
        lengths = own[:, 1] - own[:, 0]
        sizes = [s for s in SIZES if (lengths // s).sum() >= WINDOWS_PER_SIZE and s <= self.window]
        references = {
            s: _spread(own, s, min(REFERENCES_PER_ROW * s, MOST_REFERENCES)) for s in sizes
        }

        def learn_channel(channel: Floats) -> tuple[Arrays, Floats]:
            pieces = [channel[a:b] for a, b in own]
            predictor = spikes.fit_predictor(pieces)
            limit = spikes.error_limit(pieces, predictor)
            rows = channel[: own[-1, 1]]
            errors = np.concatenate([spikes.errors(piece, predictor) for piece in pieces])
            curves, gains, norms = [], [], []
            for size in sizes:
                scale = Scale.of(channel, size, references[size])
                starts = np.concatenate([a + window_starts(b - a, size) for a, b in own])
                distances = scale.distances(rows, starts, max(size, int(APART * len(rows))))
                mean, spread = norm = usual(distances)
                curves.append(Curve(size, starts, (distances - mean[:, None]) / spread[:, None]))
                gains.append(scale.gain)
                norms.append(norm)
            held_out = combine(curves, errors / np.float32(limit), len(sizes), False)
            knee = max(KNEE, KQ * float(np.quantile(held_out, 0.98)))
            for spans in trusted:
                limit = max(
                    limit, *(spikes.errors(channel[a:b], predictor).max() for a, b in spans)
                )
            arrays = {
                "knee": knee,
                "gain": np.array(gains),
                "usual": np.array(norms),
                "predictor": predictor / np.float32(limit),
            }
            return arrays, held_out

        learned = _map(learn_channel, taught, taught.size)
        state = {name: np.array([arrays[name] for arrays, _ in learned]) for name in learned[0][0]}
        share = max(64, min(LATER_REFERENCES, 4 * LATER_REFERENCES // max(len(later), 1)))
        for size in sizes:
            more = [_spread(spans, size, share) for spans in trusted]
            state[f"references/{size}"] = np.concatenate([references[size], *more])
        state |= {"taught": taught, "sizes": np.array(sizes)}
        held_out = np.column_stack([scores for _, scores in learned])
        for a, b in own[lengths < SIZES[0]]:
            held_out[a:b] = np.nan
        return Learned(state, {first.task: np.split(held_out, own[1:, 0])}, RESOLUTION)

    def scorer(self, state: Arrays) -> "NearestScorer":
        return NearestScorer(state)


class NearestScorer:
    def __init__(self, state: Arrays) -> None:
        self._state = state
        sizes = state["sizes"].tolist()
        self._scales = [
            [
                Scale(taught, s, state[f"references/{s}"], g)
                for s, g in zip(sizes, gains, strict=True)
            ]
            for taught, gains in zip(state["taught"], state["gain"], strict=True)
        ]
        reach = max(sizes[-1], 128) + 32
        self.context = Context(reach, reach, sizes[-1] // STRIDES_PER_WINDOW)

    def __call__(self, segment: Floats) -> Floats:
        if len(segment) < SIZES[0]:
            return np.full(segment.shape, np.nan, np.float32)
        channels = np.ascontiguousarray(segment.T)
        grids = [
            (i, s.size, window_starts(len(segment), s.size))
            for i, s in enumerate(self._scales[0])
            if s.size <= len(segment)
        ]

        def curve(job):
            c, (i, size, starts) = job
            mean, spread = self._state["usual"][c, i, :, :, None]
            return Curve(size, starts, (self._scales[c][i].distances(channels[c], starts) - mean) / spread)

        curves = _map(curve, [(c, g) for c in range(len(channels)) for g in grids], segment.size)
        n = len(grids)

        def one(c):
            return combine(curves[c * n : c * n + n], spikes.errors(channels[c], self._state["predictor"][c]), len(self._scales[0]))

        return np.array(_map(one, range(len(channels)), segment.size)).T


def _spread(spans: Ints, size: int, count: int) -> Ints:
    starts = np.concatenate([np.arange(a, b - size + 1) for a, b in spans])
    if len(starts) <= count:
        return starts
    return starts[np.sort((np.arange(count) * GOLDEN % 1 * len(starts)).astype(int))]


def _map(function: Callable[..., T], jobs: Iterable[object], cells: int) -> list[T]:
    if cells < THREADED_FROM or numba.config.NUMBA_NUM_THREADS == 1:
        return list(map(function, jobs))
    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:
        return list(pool.map(function, jobs))
