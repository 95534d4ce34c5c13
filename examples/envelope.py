"""A method of your own. Once this file is imported, `method="envelope"` works like any other."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wonted import register_method
from wonted.methods.protocol import Context, Learned, PlainScorer

# In taught spreads. It leaves an envelope some width where the taught level never varied.
NARROWEST = 0.05


def describe(segment, window):
    """The level and the spread [rows, channels, 2] of the window that ends at each row."""
    padded = np.pad(segment, ((window - 1, 0), (0, 0)), mode="reflect")
    windows = sliding_window_view(padded, window, axis=0)
    return np.stack([windows.mean(axis=-1), windows.std(axis=-1)], axis=-1)


def reach(described, low, high):
    """Raw scores [rows, channels]: 0 in the middle of the envelope, and about 1 at its edge."""
    return (np.abs(2 * described - low - high) / (high - low + NARROWEST)).max(axis=-1)


@dataclass(frozen=True)
class Envelope:
    """Learns the range of each channel's level and spread. Its fields are its options."""

    window: int = 8
    version = 1  # raise it when `learn` changes, and stores learn again from their lessons

    def learn(self, lessons):
        taught = [describe(rows, self.window) for lesson in lessons for rows in lesson.examples]
        first, everything = lessons[0], np.concatenate(taught)
        # The threshold needs held-out scores, so each half of the first lesson judges the other.
        ends = np.cumsum([len(segment) for segment in first.examples])
        halves = np.array_split(everything[: ends[-1]], 2)
        scores = [reach(a, b.min(axis=0), b.max(axis=0)) for a, b in (halves, halves[::-1])]
        state = {"low": everything.min(axis=0), "high": everything.max(axis=0)}
        held_out = {first.task: np.split(np.concatenate(scores), ends[:-1])}
        return Learned(state, held_out, resolution=1)

    def scorer(self, state):
        context = Context(before=self.window - 1, after=0, stride=1)
        return PlainScorer(lambda rows: reach(describe(rows, self.window), **state), context)


register_method("envelope", Envelope)
