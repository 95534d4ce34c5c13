"""`method="arcade"` for series: the windows of every channel and task meet one network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wonted.arrays import Arrays, Floats, Ints
from wonted.errors import WontedError
from wonted.methods import Kind
from wonted.methods.arcade.memory import FOLDS, Head, Memory
from wonted.methods.arcade.options import ArcadeOptions
from wonted.methods.device import choose_device
from wonted.methods.protocol import Context, Learned, Lesson

STRIDE = 8
# Of each channel in a lesson. They are drawn from every offset, since a check may start at any.
MOST_WINDOWS = 4096
# A lesson holds few windows that do not overlap, so their scores understate the tail. On generated
# healthy signals, new scores rose by about this many times the typical one.
MARGIN = 3.0


@dataclass(frozen=True)
class SeriesArcade(ArcadeOptions):
    """ARCADe with the wide head, over windows of one channel at a time."""

    version: ClassVar[int] = 1
    kind: ClassVar[Kind] = "series"

    def learn(self, lessons: Sequence[Lesson[Floats]]) -> Learned[Floats]:
        choose_device(self.device)
        memory = Memory(self.learner)
        (window,) = self.loaded.design.shape
        firsts = {lesson.task: Timeline.of(lesson, window) for lesson in lessons if lesson.first}
        for timeline in firsts.values():
            for windows in timeline.sampled_windows():
                memory.teach(windows, timeline.overlaps(timeline.sample))
        heads, so_far = memory.held_out_heads(), memory.head()
        held_out = {task: timeline.held_out(heads) for task, timeline in firsts.items()}

        for lesson in (lesson for lesson in lessons if not lesson.first):
            channels = Timeline.of(lesson, window).sampled_windows()
            ordinary = np.concatenate(held_out[lesson.task]).T
            for windows, scores in zip(channels, ordinary, strict=True):
                memory.trust(windows, so_far, scores)
        typical = min(np.nanmedian(np.concatenate(scores)) for scores in held_out.values())
        return Learned(memory.head().state, dict(held_out), MARGIN * float(typical))

    def scorer(self, state: Arrays) -> "WindowScorer":
        return WindowScorer(Head.load(self.learner, state), *self.loaded.design.shape)


@dataclass(frozen=True)
class WindowScorer:
    head: Head
    window: int

    @property
    def context(self) -> Context:
        return Context(before=self.window, after=self.window, stride=STRIDE)

    def __call__(self, segment: Floats) -> Floats:
        return _row_scores(segment, self.window, [(self.head, _grid(len(segment), self.window))])


@dataclass(frozen=True)
class Timeline:
    """A lesson's segments end to end. A window belongs to the fold of the row where it starts."""

    rows: Floats
    edges: Ints
    """Where each segment starts, and where the last one ends."""
    starts: Ints
    """Of every window that lies within one segment."""
    window: int

    @classmethod
    def of(cls, lesson: Lesson[Floats], window: int) -> "Timeline":
        edges = np.cumsum([0, *map(len, lesson.examples)])
        starts = np.concatenate([np.arange(a, b - window + 1) for a, b in pairwise(edges)])
        # In a shorter first lesson, holding out a fold would leave too little to compare it with.
        needed = FOLDS * window if lesson.first else window
        if edges[-1] < needed or len(starts) <= (needed - window) // 2:
            raise WontedError(
                f'Method "arcade" needs {needed} rows in long runs, and this lesson of'
                f' "{lesson.task}" has {edges[-1]}, with {np.diff(edges).max()} in the longest.'
                ' Teach more rows without gaps, or use the method "nearest".'
            )
        return cls(np.concatenate(lesson.examples), edges, starts, window)

    @cached_property
    def sample(self) -> Ints:
        """The starts of the windows to teach."""
        return np.random.default_rng(0).permutation(self.starts)[:MOST_WINDOWS]

    def sampled_windows(self) -> Iterator[Floats]:
        """Those windows [windows, rows], a channel at a time."""
        return (sliding_window_view(channel, self.window)[self.sample] for channel in self.rows.T)

    def fold(self, starts: Ints) -> Ints:
        return np.minimum(self.starts.searchsorted(starts) * FOLDS // len(self.starts), FOLDS - 1)

    def overlaps(self, starts: Ints) -> Ints:
        """For each window, a bit for every fold with a window that it may share a row with."""
        first, last = self.fold(starts - self.window + 1), self.fold(starts + self.window - 1)
        return (2 << last) - (1 << first)

    def held_out(self, heads: Sequence[Head]) -> list[Floats]:
        """Scores of each segment, every window's from the head that was not taught its fold."""
        scores = []
        for start, stop in pairwise(self.edges):
            grid = _grid(stop - start, self.window)
            folds = self.fold(start + grid)
            shares = [(head, grid[folds == fold]) for fold, head in enumerate(heads)]
            scores.append(_row_scores(self.rows[start:stop], self.window, shares))
        return scores


def _grid(rows: int, window: int) -> Ints:
    """A window every `STRIDE` rows, and one that ends with the segment."""
    last = rows - window
    return np.append(np.arange(0, last, STRIDE), last) if last >= 0 else np.empty(0, int)


def _row_scores(segment: Floats, window: int, shares: Sequence[tuple[Head, Ints]]) -> Floats:
    """Each row's mean over the windows that cover it, where each head scores its own starts."""
    changes = np.zeros((len(segment) + 1, segment.shape[1]))
    cover = np.zeros((len(segment) + 1, 1))
    for head, starts in shares:
        if len(starts):
            windows = sliding_window_view(segment, window, axis=0)[starts]
            scores = head(windows.reshape(-1, window)).reshape(len(starts), -1)
            for sums, values in (changes, scores), (cover, 1):
                sums[starts] += values
                sums[starts + window] -= values
    with np.errstate(invalid="ignore"):  # NaN in a segment that is shorter than a window
        return (changes.cumsum(0)[:-1] / cover.cumsum(0)[:-1]).astype(np.float32)
