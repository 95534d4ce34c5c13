"""Angles, such as a wind direction, for which 359 lies next to 0."""

import math

import numpy as np

from wonted.arrays import Floats
from wonted.reading.table import words

ANGLE_WORDS = {"direction", "dir", "wdir", "winddir", "winddirection", "wd", "heading", "azimuth"}
ANGLE_WORDS |= {"yaw", "angle", "compass", "course", "windrichtung", "richtung", "winkel"}
# A few cells such as -9999 leave an angle an angle.
MOSTLY = 0.99


def looks_like_angle(name: str, values: Floats) -> bool:
    """Whether the name tells of an angle, and the values keep to one turn: 0 to 360, or ±180."""
    if not ANGLE_WORDS & set(words(name)):
        return False
    known, turn = values[np.isfinite(values)], full_turn(name)
    within = [(low <= known) & (known <= low + turn) for low in (0, -turn / 2)]
    return len(known) > 0 and bool(max(map(np.mean, within)) >= MOSTLY)


def full_turn(name: str) -> float:
    """An angle is in degrees, unless its name says radians."""
    return math.tau if {"rad", "radians"} & set(words(name)) else 360.0
