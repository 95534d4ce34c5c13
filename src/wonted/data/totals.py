"""Running totals, such as energy, bytes or hours, which are judged by their rate."""

from collections.abc import Sequence

import numpy as np

from wonted.arrays import Floats, Ints

# Fewer rises than this could be a setting that was turned up a few times.
FEWEST_RISES = 20
# A total falls only when its counter is reset or wraps, and then by far more than it ever rises.
RISES_PER_RESET = 200
RESET_FALL = 20


def is_total(segments: Sequence[Floats]) -> bool:
    steps = np.concatenate([np.diff(segment) for segment in segments])
    rises, falls = steps[steps > 0], -steps[steps < 0]
    if len(rises) < max(FEWEST_RISES, RISES_PER_RESET * len(falls)):
        return False
    # A sawtooth also rises and resets, but again and again.
    return len(falls) <= 1 and bool((falls > RESET_FALL * np.median(rises)).all())


def rates(total: Floats, times: Ints | None, step: float, usual: float) -> Floats:
    """The rise per usual step. Where a reset hides it, the `usual` one."""
    rise = np.diff(total)
    if times is not None and step:
        rise /= np.maximum(np.round(np.diff(times) / step), 1)  # a dropped row is no faster rate
    rise[rise < -RESET_FALL * usual] = usual
    return np.concatenate([rise[:1] if len(rise) else [usual], rise])
