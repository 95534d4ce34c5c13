"""`method="arcade"` for series: the windows of every channel and task meet one network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wonted.arrays import Arrays, Floats, Ints
from wonted.errors import WontedError
from wonted.methods import Kind
from wonted.methods.arcade.experts import FOLDS, Examples, Expert, Memory, score_columns
from wonted.methods.arcade.method import Arcade
from wonted.methods.device import choose_device
from wonted.methods.protocol import Context, Learned, Lesson
from wonted.methods.windows import row_means, window_starts

# A lesson that is long enough is also seen as means of four rows, which shows slower patterns. A
# short one cannot say what is normal at that scale, so short lessons have experts of their own.
SCALES = {"long": (1, 4), "short": (1,)}
# Rows from one scored window to the next, at each scale.
STRIDES = {1: 8, 4: 16}
# Windows taught of each channel. They are drawn from every offset, since a check may start at any.
MOST_WINDOWS = 2048
# A lesson's least length, in windows. Under four, every window shares rows with the middle fold,
# which then cannot be held out. A short lesson uses the other folds, so that 128 rows are enough
# even once suspect ones are left out.
FEWEST_WINDOWS = {"long": 4, "short": 2.5}
# A lesson holds few windows that do not overlap, so their scores understate the tail. On generated
# healthy signals, new scores rose by about this many times the typical one.
MARGIN = 1.0


@dataclass(frozen=True)
class SeriesArcade(Arcade[Floats]):
    """ARCADe over windows of one channel at a time. A task's channels take the experts in turn."""

    version: ClassVar[int] = 2
    kind: ClassVar[Kind] = "series"

    def extend(self, state: Arrays, lessons: Sequence[Lesson[Floats]]) -> Learned[Floats]:
        choose_device(self.device)
        (lesson,), state = lessons, dict(state or self._untaught())
        length, timelines = self._timelines(lesson)
        state[length], held_out = np.array(True), []
        for timeline in timelines:
            name = f"{length}/{timeline.window.scale}"
            state[name], scores = timeline.teach(Memory(self.learner, state[name]))
            held_out.append(scores)
        scores = _mean(held_out)
        by_segment = np.split(scores, np.cumsum([len(run) for run in lesson.examples])[:-1])
        return Learned(state, {lesson.task: by_segment}, MARGIN * float(np.nanmedian(scores)))

    def scorer(self, state: Arrays) -> WindowScorer:
        def memories(length: str) -> dict[Window, Memory]:
            windows = self._windows(length)
            return {w: Memory(self.learner, state[f"{length}/{w.scale}"]) for w in windows}

        return WindowScorer([memories(length) for length in SCALES if state[length]])

    def _windows(self, length: str) -> list[Window]:
        return [Window(self.loaded.design.shape[0], scale) for scale in SCALES[length]]

    def _untaught(self) -> Arrays:
        """Each memory's table, and for each length of lesson whether one has been taught."""
        table = Memory.of(self.learner, None).table
        tables = {f"{length}/{scale}": table for length in SCALES for scale in SCALES[length]}
        return tables | {length: np.array(False) for length in SCALES}

    def _timelines(self, lesson: Lesson[Floats]) -> tuple[str, list[Timeline]]:
        """The lesson's length, as a key of `SCALES`, and the lesson at each of those scales."""
        runs, joined = lesson.examples, [np.concatenate(lesson.examples)]
        # Where gaps leave too few windows, the runs are joined, and so teach a few jumps too.
        for length, segments in ("long", runs), ("short", runs), ("short", joined):
            timelines = [Timeline.of(segments, window) for window in self._windows(length)]
            if all(timeline.holds(FEWEST_WINDOWS[length]) for timeline in timelines):
                return length, timelines
        needed = FEWEST_WINDOWS["short"] * timelines[0].window.rows
        raise WontedError(
            f'Method "arcade" needs {needed:.0f} rows, and the lesson of "{lesson.task}" has'
            f' {len(joined[0])}. Teach more rows, or use the method "nearest".'
        )


@dataclass(frozen=True)
class Window:
    """What the network reads: `size` values, each the mean of `scale` rows."""

    size: int
    scale: int

    @property
    def rows(self) -> int:
        return self.size * self.scale

    def values(self, segment: Floats, starts: Ints) -> Floats:
        """[starts, channels, size] of a segment [rows, channels]."""
        rows = sliding_window_view(segment, self.rows, axis=0)
        first, *others = (
            rows[starts, :, at :: self.scale] / self.scale for at in range(self.scale)
        )
        return sum(others, first)

    def grid(self, segments: Ints) -> Ints:
        """Where the scored windows start."""
        return window_starts(segments, self.rows, STRIDES[self.scale])

    def by_row(self, scores: Floats, starts: Ints, rows: int) -> Floats:
        """Each row's mean [rows, channels] of the scores [starts, channels] of its windows."""
        return row_means(scores.T, starts, self.rows, rows).T


@dataclass(frozen=True)
class WindowScorer:
    """A row is judged by whichever finds it less novel: long lessons' experts, or short ones'."""

    memories: Sequence[dict[Window, Memory]]

    @property
    def context(self) -> Context:
        longest = max((w for each in self.memories for w in each), key=lambda w: w.rows)
        return Context(before=longest.rows, after=longest.rows, stride=STRIDES[longest.scale])

    def __call__(self, segment: Floats) -> Floats:
        return self.over(segment.T, np.array([[0, len(segment)]])).T

    def over(self, channels: Floats, segments: Ints) -> Floats:
        """Scores [channels, rows] of many segments at once."""

        def scores(window: Window, memory: Memory) -> Floats:
            starts = window.grid(segments)
            if not len(starts):
                return np.full(channels.T.shape, np.nan, np.float32)
            experts = [memory[channel % len(memory)] for channel in range(len(channels))]
            by_window = score_columns(experts, window.values(channels.T, starts))
            return window.by_row(by_window, starts, channels.shape[1])

        by_length = [_mean([scores(*scale) for scale in each.items()]) for each in self.memories]
        return np.min(by_length, axis=0).T


@dataclass(frozen=True)
class Timeline:
    """A lesson's segments end to end. A window belongs to the fold of the row where it starts."""

    rows: Floats
    segments: Ints
    """The half-open rows [n, 2] of each."""
    starts: Ints
    """The first row of every window that lies within one segment."""
    window: Window

    @classmethod
    def of(cls, segments: Sequence[Floats], window: Window) -> Timeline:
        edges = np.cumsum([0, *map(len, segments)])
        bounds = np.c_[edges[:-1], edges[1:]]
        return cls(np.concatenate(segments), bounds, window_starts(bounds, window.rows), window)

    def holds(self, windows: float) -> bool:
        """Whether it is at least `windows` windows long, in segments long enough to use."""
        rows = self.window.rows
        enough = len(self.rows) >= windows * rows and len(self.starts) > (windows - 1) * rows / 2
        return enough and bool(self.held_folds)

    @cached_property
    def held_folds(self) -> list[int]:
        """The folds that leave some window to be compared with."""
        everywhere = np.bitwise_and.reduce(self.overlaps(self.starts))
        return [fold for fold in range(FOLDS) if not everywhere >> fold & 1]

    def teach(self, memory: Memory) -> tuple[Floats, Floats]:
        """The memory's table once it has learned these rows, and their held-out scores."""
        experts, held_out, count = {}, np.empty(self.rows.shape), len(memory)
        for index in range(min(count, self.rows.shape[1])):
            own = replace(self, rows=self.rows[:, index::count])
            experts[index], without_folds = memory[index].taught(own._examples())
            held_out[:, index::count] = own._held_out(without_folds)
        return memory.replacing(experts).table, held_out

    def fold(self, starts: Ints) -> Ints:
        return np.minimum(self.starts.searchsorted(starts) * FOLDS // len(self.starts), FOLDS - 1)

    def overlaps(self, starts: Ints) -> Ints:
        """For each window, a bit for every fold with a window that it may share a row with."""
        reach = self.window.rows - 1
        return (2 << self.fold(starts + reach)) - (1 << self.fold(starts - reach))

    def _examples(self) -> Examples:
        starts = np.random.default_rng(0).permutation(self.starts)[:MOST_WINDOWS]
        for channel in self.rows.T:
            yield self.window.values(channel[:, None], starts)[:, 0], self.overlaps(starts)

    def _held_out(self, without_folds: Sequence[Expert]) -> Floats:
        """Scores of the rows, every window's from the expert that was not taught its fold."""
        grid, channels = self.window.grid(self.segments), self.rows.shape[1]
        folds = self.fold(grid)
        by_fold = {fold: grid[folds == fold] for fold in self.held_folds}
        scores = [
            score_columns([without_folds[fold]] * channels, self.window.values(self.rows, starts))
            for fold, starts in by_fold.items()
        ]
        scored = np.concatenate(list(by_fold.values()))
        return self.window.by_row(np.concatenate(scores), scored, len(self.rows))


def _mean(scales: Sequence[Floats]) -> Floats:
    """The mean over the scales whose window fits. The first is finest, and fits if any does."""
    return np.mean([np.where(np.isnan(s), scales[0], s) for s in scales], 0, dtype=np.float32)
