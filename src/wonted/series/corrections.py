"""Corrections: false alarms that were taught as normal.

Each excuses one pattern in the channels that alarmed. It never reaches the baseline or the method,
so other channels and the threshold stay as they are.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numba import njit

from wonted.arrays import Bools, Floats, Ints
from wonted.series.statistics import CAUSES, ORDER, SPANS, Cause

if TYPE_CHECKING:
    from wonted.series.model import Findings

# The next time, a pattern may be this many times as strong, and as many limits stronger for noise.
MARGIN = 1.25
NOISE = 0.3
# A channel's alarms that are this many rows apart are patterns of their own.
APART_ROWS = 64
# An alarm this near to one that is not excused is a part of that one.
BESIDE_ROWS = 16
# The scores of the shortest spans, by the level and by the relation.
ROW_SCORES = [0, len(SPANS) + 1]


@dataclass(frozen=True)
class Corrections:
    """A box in the space of scores for each pattern. A cell that lies within one is excused."""

    channel: Ints
    """[patterns], in order."""
    low: Floats
    high: Floats
    """[patterns, len(CAUSES)]: how far each signed score may go."""
    band: Floats
    """[patterns, 3, 2]: the least and the greatest ROW_SCORES and value that the pattern had. A
    level that is taught excuses that level, and not all those on the way to it."""
    rules: Ints
    """[patterns]: a bit for each rule that it broke."""
    alarm_at: Floats
    """One number: the least score that alarms, before the user's threshold divides it."""

    @classmethod
    def of(cls, found: "Findings", alarms: Bools, alarm_at: float) -> Self:
        """The patterns of some `alarms` [channels, rows]."""
        channels, lows, highs, bands, rules = [], [], [], [], []
        for c in np.flatnonzero(alarms.any(axis=1)):
            [every] = alarms[c].nonzero()
            for rows in np.split(every, np.flatnonzero(np.diff(every) > APART_ROWS) + 1):
                # The edge at a pattern's end shows in the rows after it.
                scores = found.scores[:, c, rows[0] : rows[-1] + ORDER + 2] / alarm_at
                channels.append(c)
                lows.append(np.minimum(MARGIN * scores.min(axis=1) - NOISE, -1))
                highs.append(np.maximum(MARGIN * scores.max(axis=1) + NOISE, 1))
                own = found.scores[ROW_SCORES, c][:, rows] / alarm_at
                bands.append(
                    [_band(x, NOISE) for x in own] + [_band(found.signals.values[c, rows], 0)]
                )
                rules.append(np.bitwise_or.reduce(1 << found.broken[c, rows].astype(int)) | 1)
        low, high = (np.array(x, np.float32).reshape(-1, len(CAUSES)) for x in (lows, highs))
        band = np.array(bands, np.float64).reshape(-1, 3, 2)
        return cls(
            np.array(channels, int), low, high, band, np.array(rules, int), np.array(alarm_at)
        )

    @classmethod
    def joined(cls, each: Sequence[Self]) -> Self:
        order = np.argsort(np.concatenate([one.channel for one in each]), kind="stable")
        names = "channel", "low", "high", "band", "rules"
        arrays = (np.concatenate([getattr(one, name) for one in each])[order] for name in names)
        return cls(*arrays, each[0].alarm_at)  # type: ignore[call-arg]

    def apply(self, found: "Findings", sizes: Floats) -> tuple[Floats, Ints]:
        """The cells' scores and broken rules, less what is excused. Only alarms are looked up."""
        alarm_at, broken = np.float32(self.alarm_at), found.broken.copy()
        for c in np.unique(self.channel):
            [rows] = ((sizes[c] >= alarm_at) | (broken[c] > 0)).nonzero()
            own = slice(*np.searchsorted(self.channel, [c, c + 1]))
            scores = np.ascontiguousarray(found.scores[:, c, rows].T) / alarm_at
            boxes = self.low[own], self.high[own], self.band[own], self.rules[own]
            left = _left(scores, found.signals.values[c, rows], broken[c, rows], *boxes)
            others = np.r_[-np.inf, rows[left >= 1], np.inf]
            after = np.searchsorted(others, rows)
            excused = np.minimum(others[after] - rows, rows - others[after - 1]) > BESIDE_ROWS
            sizes[c, rows[excused]], broken[c, rows[excused]] = alarm_at * left[excused], 0
        return sizes, broken


def _band(values: Floats, noise: float) -> tuple[float, float]:
    low, high, share = values.min(), values.max(), (MARGIN - 1) if noise else 1e-3
    return low - share * abs(low) - noise, high + share * abs(high) + noise


@njit(cache=True, nogil=True)
def _left(
    scores: Floats,
    values: Floats,
    broken: Ints,
    low: Floats,
    high: Floats,
    band: Floats,
    rules: Ints,
) -> Floats:
    """Each cell's score against the first box that holds it, or 1."""
    left = np.ones(len(scores), np.float32)
    for cell, own in enumerate(scores):
        for box in range(len(rules)):
            if not rules[box] >> broken[cell] & 1:
                continue
            if (
                broken[cell] == Cause.NEW_VALUE
                and not band[box, 2, 0] <= values[cell] <= band[box, 2, 1]
            ):
                continue
            ratio = np.float32(0)
            for k in range(len(own)):
                ratio = max(ratio, own[k] / high[box, k], own[k] / low[box, k])
                residual = k // len(SPANS)
                if residual < 2 and abs(own[k]) >= 1:
                    single = own[residual * (len(SPANS) + 1)]
                    if not band[box, residual, 0] <= single <= band[box, residual, 1]:
                        ratio = np.float32(1)
                if ratio >= 1:
                    break
            if ratio < 1:
                left[cell] = ratio
                break
    return left
