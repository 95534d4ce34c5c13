"""Channels that wander, such as a temperature, which are judged against their recent level."""

from collections.abc import Sequence

import numpy as np

from wonted.arrays import Floats

# A lesson is cut into blocks, and a channel wanders when their means pass three tests. Of 400
# random walks of 1,000 rows, 19 in 20 passed; no noise that forgets within 20 rows did.
BLOCKS = 32
SHORTEST_BLOCK = 4
# Distant blocks differ this many times as much as neighbours, at every distance: it is no cycle.
GROWTH = 2.3
# The lesson's eighths carry this share of its variance: the drift is large enough to matter.
SLOW_SHARE = 0.4
# Its two largest moves are under this share of all: it did not just step once or twice.
LEAP_SHARE = 0.6
# It also wanders when each eighth lies beyond the last, and they carry this share of its variance.
TREND = 0.02

# The rows whose mean is the recent level: enough to average out noise, and few for drift.
MEMORY = 24


def drift_of(segments: Sequence[Floats]) -> tuple[int, float]:
    """The rows that make a wandering channel's recent level, and its trend per row. Else zeros."""
    channel = np.concatenate(segments)
    size = len(channel) // BLOCKS
    if size < SHORTEST_BLOCK:
        return 0, 0.0
    blocks = (channel[: size * BLOCKS] - channel[0]).reshape(BLOCKS, size)
    means = blocks.mean(axis=1)
    moves = np.diff(means) ** 2
    distant = (means[lag:] - means[:-lag] for lag in range(BLOCKS // 4, BLOCKS // 2 + 1))
    eighths = means.reshape(8, -1).mean(axis=1)
    climbs = abs(np.sign(np.diff(eighths)).sum()) == 7 and eighths.var() > TREND * blocks.var()
    wanders = climbs or (
        eighths.var() > SLOW_SHARE * blocks.var()
        and min(np.mean(change**2) for change in distant) > GROWTH * moves.mean()
        and np.sort(moves)[-2:].sum() < LEAP_SHARE * moves.sum()
    )
    return (MEMORY, (means[-1] - means[0]) / (size * (BLOCKS - 1))) if wanders else (0, 0.0)


def without_drift(channel: Floats, memory: int, trend: float) -> Floats:
    """Each row less the mean of it and the rows before it, `memory` in all."""
    offsets = channel - channel[0]
    sums = np.convolve(offsets, np.ones(memory))[: len(channel)]
    counts = np.minimum(np.arange(1, len(channel) + 1), memory)
    # The first rows have less past to lag behind, so the taught trend makes up the rest.
    return offsets - sums / counts + trend * (memory - counts) / 2
