"""Channels whose values cannot be taken as they stand: running totals, and angles."""

import math
from collections.abc import Sequence

import numpy as np

from wonted.arrays import Floats, Ints
from wonted.reading.table import words
from wonted.reading.time_axis import BACK, FORWARD, HOUR, elapsed, may_change

# Fewer rises than this could be a setting that was turned up a few times.
FEWEST_RISES = 20
# A total falls only when its counter is reset or wraps, and then by far more than it ever rises.
RISES_PER_RESET = 200
RESET_FALL = 20
ANGLE_WORDS = {"direction", "dir", "wdir", "winddir", "winddirection", "wd", "heading", "azimuth"}
ANGLE_WORDS |= {"yaw", "angle", "compass", "course", "windrichtung", "richtung", "winkel"}
# A few cells such as -9999 leave an angle an angle.
WITHIN_ONE_TURN = 0.99


def is_total(segments: Sequence[Floats]) -> bool:
    """Whether it is a running total, such as energy, bytes or hours, to be judged by its rate."""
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
        # A dropped row is no faster rate. Where the clock may have been changed, either may hold.
        pauses = (np.diff(times), elapsed(times, step))
        shown, steady = (rise / np.maximum(np.round(pause / step), 1) for pause in pauses)
        rise = np.where(np.abs(shown - usual) < np.abs(steady - usual), shown, steady)
        if step > HOUR:  # such rows may keep to the clock, and hide the hour that it was moved
            rise = _allowing_for_summer_time(rise, times, round(step), usual)
    return np.concatenate([rise[:1] if len(rise) else [usual], rise])


def _allowing_for_summer_time(rise: Floats, times: Ints, step: int, usual: float) -> Floats:
    """Each rise, as much nearer to the usual one as a change of the clock could account for."""
    short, long = (may_change(times[:-1], times[1:] + step, move) for move in (FORWARD, BACK))
    slack = usual * HOUR / step
    return np.clip(usual, rise - long * slack, rise + short * slack)


def looks_like_angle(name: str, values: Floats) -> bool:
    """Whether the name tells of an angle, and the values keep to one turn: 0 to 360, or ±180."""
    if not ANGLE_WORDS & set(words(name)):
        return False
    known, turn = values[np.isfinite(values)], full_turn(name)
    within = [(low <= known) & (known <= low + turn) for low in (0, -turn / 2)]
    return len(known) > 0 and bool(max(map(np.mean, within)) >= WITHIN_ONE_TURN)


def full_turn(name: str) -> float:
    """An angle is in degrees, unless its name says radians."""
    return math.tau if {"rad", "radians"} & set(words(name)) else 360.0
