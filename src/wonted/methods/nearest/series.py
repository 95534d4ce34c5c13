"""`nearest` for series: each channel alone, at several window sizes, through four views.

The level and shape views, and their mean over sizes, follow DualRefKNN.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, ClassVar, TypeVar

import numba
import numpy as np

from wonted.arrays import Arrays, Floats, Ints, nest, unnest
from wonted.errors import WontedError
from wonted.methods.nearest import evidence, windows
from wonted.methods.nearest.evidence import Curve
from wonted.methods.nearest.recall import Curves, Grids, Recall
from wonted.methods.nearest.scale import Scale
from wonted.methods.protocol import Context, Learned, Lesson
from wonted.progress import track

T = TypeVar("T")

# In standard deviations of held-out distances. Most of those count for nothing, being within the
# dead band, so their tail alone would set too low a limit.
RESOLUTION = 2.5
# It is twice as much for a lesson of this many rows, whose few windows show that deviation poorly.
DOUBLED_ROWS = 150
# Under this many cells, starting threads takes longer than the work that they would share.
THREADED_CELLS = 20_000


@dataclass(frozen=True)
class Nearest:
    """A row scores the distance from the windows around it to the nearest taught windows."""

    version: ClassVar[int] = 3
    trusted: ClassVar[float] = 1.0
    """The share of the first lesson that is taken to be normal."""

    window: int = windows.SIZES[-1]
    """The longest window. A shorter one is faster, and blind to slow patterns."""

    def __post_init__(self) -> None:
        if self.window not in windows.SIZES:
            sizes = ", ".join(map(str, windows.SIZES))
            raise WontedError(f"nearest has no window of {self.window}. Choose from: {sizes}.")

    def learn(self, lessons: Sequence[Lesson[Floats]]) -> Learned[Floats]:
        [lesson] = lessons
        segments = lesson.examples
        taught = np.ascontiguousarray(np.concatenate(segments).T)
        first = np.array(list(pairwise(np.cumsum([0, *map(len, segments)]))))
        sizes = windows.sizes_for(first, self.window)
        references = {size: windows.first_references(first, size) for size in sizes}
        grids = {size: windows.grid(first, size) for size in sizes}

        def learn_scale(channel: Floats, size: int) -> tuple[Scale, Curve]:
            return Scale.learn(channel, size, references[size], grids[size], self.trusted)

        scales = _table(learn_scale, taught, sizes, taught.size)
        held_out = [
            evidence.row_scores([curve for _, curve in learned], taught.shape[1], sizes)
            for learned in scales
        ]
        state: Arrays = {"taught": taught, "sizes": np.array(sizes)}
        for index, size in enumerate(sizes):
            channels = [learned[index][0] for learned in scales]
            state[f"references/{size}"] = references[size]
            each = [scale.learned for scale in channels]
            state |= nest(str(size), {name: np.array([x[name] for x in each]) for name in each[0]})
        by_segment = np.split(np.column_stack(held_out), first[1:, 0])
        return Learned(
            state,
            {lesson.task: list(map(_if_long_enough, by_segment))},
            RESOLUTION * (1 + DOUBLED_ROWS / taught.shape[1]),
        )

    def scorer(self, state: Arrays) -> "NearestScorer":
        return NearestScorer(state)


class NearestScorer:
    def __init__(self, state: Arrays) -> None:
        self._sizes: list[int] = state["sizes"].tolist()
        self._scales = {size: _restored(state, size) for size in self._sizes}
        reach = evidence.reach(self._sizes)
        self.context = Context(reach, reach, self._sizes[-1] // windows.STRIDES_PER_WINDOW)
        self._recall: Recall | None = None

    def following(self) -> "NearestScorer":
        follower = copy(self)
        follower._recall = Recall(self._search)
        return follower

    def __call__(self, segment: Floats) -> Floats:
        return self.over(segment.T, np.array([[0, len(segment)]])).T

    def over(self, channels: Floats, segments: Ints) -> Floats:
        channels = np.ascontiguousarray(channels)
        grids = {size: windows.grid(segments, size) for size in self._sizes}
        grids = {size: starts for size, starts in grids.items() if len(starts)}
        statistics = np.full(channels.shape, np.nan, np.float32)
        if grids:
            curves = (self._recall or self._search)(channels, grids)
            covered = windows.covered(grids[self._sizes[0]], self._sizes[0], channels.shape[1])
            jobs = [(own, channels.shape[1], self._sizes) for own in curves]
            np.copyto(
                statistics, _threaded(evidence.row_scores, jobs, channels.size), where=covered
            )
        return statistics

    def _search(self, channels: Floats, grids: Grids) -> Curves:
        def curve(channel: int, size: int) -> Curve:
            return self._scales[size][channel].curve(channels[channel], grids[size])

        return _table(curve, range(len(channels)), list(grids), channels.size)


def _restored(state: Arrays, size: int) -> list[Scale]:
    """Each channel's scale of one size."""
    starts, learned = state[f"references/{size}"], unnest(str(size), state)
    return [
        Scale.restored(taught, size, starts, {name: x[channel] for name, x in learned.items()})
        for channel, taught in enumerate(state["taught"])
    ]


def _if_long_enough(scores: Floats) -> Floats:
    """NaN for a segment that holds no window."""
    return scores if len(scores) >= windows.SIZES[0] else np.full_like(scores, np.nan)


def _table(
    function: Callable[..., T], channels: Any, sizes: Sequence[int], cells: int
) -> list[list[T]]:
    """`function(channel, size)` as [channels][sizes]."""
    results = _threaded(function, list(product(channels, sizes)), cells)
    return [results[first : first + len(sizes)] for first in range(0, len(results), len(sizes))]


def _threaded(function: Callable[..., T], jobs: Sequence[tuple[Any, ...]], cells: int) -> list[T]:
    """The kernels release the GIL, so threads use all cores, or NUMBA_NUM_THREADS of them."""
    threads = min(numba.config.NUMBA_NUM_THREADS, len(jobs))
    if cells < THREADED_CELLS or threads == 1:
        return [function(*job) for job in track(jobs, "Comparing windows")]
    with ThreadPoolExecutor(threads) as pool:
        futures = [pool.submit(function, *job) for job in jobs]
        return [future.result() for future in track(futures, "Comparing windows")]
