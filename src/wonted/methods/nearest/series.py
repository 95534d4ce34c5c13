"""`nearest` for series: each channel alone, at several window sizes, through four views.

The level and shape views, and their mean over sizes, follow DualRefKNN.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass
from itertools import pairwise, product
from typing import ClassVar

import numba
import numpy as np

from wonted.arrays import Arrays, Floats, Ints, from_arrays, nest, to_arrays, unnest
from wonted.errors import WontedError
from wonted.methods.nearest import evidence
from wonted.methods.nearest.evidence import Excess, Grids
from wonted.methods.nearest.recall import Recall
from wonted.methods.nearest.scale import (
    STRIDES_PER_WINDOW,
    Scale,
    Units,
    quantum_of,
    reference_windows,
    scored_windows,
)
from wonted.methods.protocol import Context, Learned, Lesson
from wonted.methods.windows import Cover
from wonted.progress import track

SIZES = (8, 16, 32, 64, 128, 256)
# A size needs one window to hold out and three others, all apart, for it to be compared with.
FEWEST_WINDOWS = 4
# In standard deviations of held-out distances. Most of those count for nothing, being within the
# dead band, so their tail alone would set too low a limit.
RESOLUTION = 2.5
# It is twice as much for a lesson of this many rows, whose few windows show that deviation poorly.
DOUBLED_ROWS = 150
# Channels go through the kernels in blocks of this many, which spares a wide table most of the
# calls and keeps a block's windows in the processor's cache.
BLOCK = 8
# Under this many cells, starting threads takes longer than the work that they would share.
THREADED_CELLS = 10_000


@dataclass(frozen=True)
class Nearest:
    """A row scores the distance from the windows around it to the nearest taught windows."""

    version: ClassVar[int] = 4
    trusted: ClassVar[float] = 1.0
    """The share of the lesson that is taken to be normal."""

    window: int = SIZES[-1]
    """The longest window. A shorter one is faster, and blind to slow patterns."""

    def __post_init__(self) -> None:
        if self.window not in SIZES:
            sizes = ", ".join(map(str, SIZES))
            raise WontedError(f"nearest has no window of {self.window}. Choose from: {sizes}.")

    def learn(self, lessons: Sequence[Lesson[Floats]]) -> Learned[Floats]:
        [lesson] = lessons
        taught = np.ascontiguousarray(np.concatenate(lesson.examples).T)
        segments = np.array(list(pairwise(np.cumsum([0, *map(len, lesson.examples)]))))
        lengths = np.diff(segments)
        sizes = [s for s in SIZES if s <= self.window and (lengths // s).sum() >= FEWEST_WINDOWS]
        references = {size: reference_windows(segments, size) for size in sizes}
        grids = {size: scored_windows(segments, size) for size in sizes}
        quantum = np.array([quantum_of(channel) for channel in taught])

        def learn_scale(size: int, first: int) -> Arrays:
            own, windows = slice(first, first + BLOCK), (references[size], grids[size])
            scale, excess = Scale.learn(taught[own], size, *windows, quantum[own], self.trusted)
            return to_arrays(scale.units) | {"excess": excess}

        state: Arrays = {"taught": taught, "sizes": np.array(sizes)}
        excess = {}
        for size, blocks in _by_size(learn_scale, sizes, taught).items():
            units = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
            excess[size] = units.pop("excess")
            state |= nest(str(size), units) | {f"references/{size}": references[size]}
        held_out = _row_statistics(excess, grids, taught.shape, sizes).T
        return Learned(
            state,
            {lesson.task: np.split(held_out, segments[1:, 0])},
            RESOLUTION * (1 + DOUBLED_ROWS / taught.shape[1]),
        )

    def scorer(self, state: Arrays) -> NearestScorer:
        return NearestScorer(state)


class NearestScorer:
    def __init__(self, state: Arrays) -> None:
        self._sizes: list[int] = state["sizes"].tolist()
        jobs = product(self._sizes, range(0, len(state["taught"]), BLOCK))
        self._scales = {job: _restored(state, *job) for job in jobs}
        reach = evidence.reach(self._sizes)
        self.context = Context(reach, reach, self._sizes[-1] // STRIDES_PER_WINDOW)
        self._recall: Recall | None = None

    def following(self) -> NearestScorer:
        follower = copy(self)
        follower._recall = Recall(self._search)
        return follower

    def __call__(self, segment: Floats) -> Floats:
        return self.over(segment.T, np.array([[0, len(segment)]])).T

    def over(self, channels: Floats, segments: Ints) -> Floats:
        channels = np.ascontiguousarray(channels)
        grids = {size: scored_windows(segments, size) for size in self._sizes}
        if not (grids := {size: starts for size, starts in grids.items() if len(starts)}):
            return np.full(channels.shape, np.nan, np.float32)
        excess = (self._recall or self._search)(channels, grids)
        return _row_statistics(excess, grids, channels.shape, self._sizes)

    def _search(self, channels: Floats, grids: Grids) -> Excess:
        def excess(size: int, first: int) -> Floats:
            return self._scales[size, first].excess(channels[first : first + BLOCK], grids[size])

        found = _by_size(excess, list(grids), channels)
        return {size: np.concatenate(blocks) for size, blocks in found.items()}


def _restored(state: Arrays, size: int, first: int) -> Scale:
    """The scale of the block of channels that begins at `first`."""
    own = slice(first, first + BLOCK)
    units = from_arrays(Units, {name: x[own] for name, x in unnest(str(size), state).items()})
    return Scale(state["taught"][own], size, state[f"references/{size}"], units)


def _by_size[T](
    function: Callable[[int, int], T], sizes: Sequence[int], channels: Floats
) -> dict[int, list[T]]:
    """`function(size, first channel)` for each block of the `channels`."""
    firsts = range(0, len(channels), BLOCK)
    results = iter(_threaded(function, list(product(sizes, firsts)), channels.size))
    return {size: [next(results) for _ in firsts] for size in sizes}


def _row_statistics(
    excess: Excess, grids: Grids, shape: tuple[int, ...], sizes: Sequence[int]
) -> Floats:
    channels, rows = shape
    covers = {size: Cover.of(starts, size, rows) for size, starts in grids.items()}

    def block(first: int) -> Floats:
        own = {size: each[first : first + BLOCK] for size, each in excess.items()}
        return evidence.row_statistics(own, covers, sizes)

    jobs = [(first,) for first in range(0, channels, BLOCK)]
    return np.concatenate(_threaded(block, jobs, channels * rows))


def _threaded[T](
    function: Callable[..., T], jobs: Sequence[tuple[int, ...]], cells: int
) -> list[T]:
    """The kernels release the GIL, so threads use all cores, or NUMBA_NUM_THREADS of them."""
    threads = min(numba.config.NUMBA_NUM_THREADS, len(jobs))
    if cells < THREADED_CELLS or threads == 1:
        return [function(*job) for job in track(jobs, "Comparing windows")]
    with ThreadPoolExecutor(threads) as pool:
        futures = [pool.submit(function, *job) for job in jobs]
        return [future.result() for future in track(futures, "Comparing windows")]
