"""Channels that wander, such as a temperature, which are judged against their recent level."""

from collections.abc import Sequence

import numpy as np

from wonted.arrays import Floats

BLOCKS = 32
SHORTEST_BLOCK = 4
GROWTH = 3.0
SHARE = 0.3
LEAP = 0.5
MEMORY = 32


def drift_of(segments: Sequence[Floats]) -> tuple[int, float]:
    """For a wandering channel, the rows that make its recent level and its trend per row."""
    channel = max(segments, key=len)
    size = len(channel) // BLOCKS
    if size < SHORTEST_BLOCK:
        return 0, 0.0
    blocks = (channel[: size * BLOCKS] - channel[0]).reshape(BLOCKS, size)
    means = blocks.mean(axis=1)
    change = [np.mean((means[lag:] - means[:-lag]) ** 2) for lag in range(1, BLOCKS // 2)]
    steps = np.diff(means) ** 2
    wanders = (
        min(change[BLOCKS // 8 :]) > GROWTH * change[0]
        and means.var() > SHARE * blocks.var()
        and np.sort(steps)[-2:].sum() < LEAP * steps.sum()
    )
    if not wanders:
        return 0, 0.0
    return MEMORY, (means[-1] - means[0]) / (size * (BLOCKS - 1))


def without_drift(channel: Floats, memory: int, trend: float) -> Floats:
    """Each row less the mean of it and the rows before it, `memory` in all."""
    offsets = channel - channel[0]
    sums = np.convolve(offsets, np.ones(memory))[: len(channel)]
    counts = np.minimum(np.arange(1, len(channel) + 1), memory)
    # The first rows have less past to lag behind, so the taught trend makes up the rest.
    return offsets - sums / counts + trend * (memory - counts) / 2
