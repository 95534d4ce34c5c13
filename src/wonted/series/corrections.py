"""Corrections: false alarms that were taught as normal.

Each excuses one pattern in the channels that alarmed. It never reaches the baseline or the method,
so other channels and the threshold stay as they are.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numba import njit

from wonted.arrays import Bools, Floats, Ints, where
from wonted.series.statistics import CAUSES, ORDER, SPANS, Cause

if TYPE_CHECKING:
    from wonted.series.model import Findings

# The next time, a pattern may be this many times as strong, and as many limits stronger for noise.
MARGIN = 1.25
NOISE = 0.3
# A new value that was taught excuses those within this share of itself.
SAME_VALUE = 1e-3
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
    def of(cls, found: Findings, alarms: Bools, alarm_at: float) -> Self:
        """The patterns of some `alarms` [channels, rows]."""
        channels, lows, highs, bands, rules = [], [], [], [], []
        for c in where(alarms.any(axis=1)):
            [every] = alarms[c].nonzero()
            for rows in np.split(every, np.flatnonzero(np.diff(every) > APART_ROWS) + 1):
                # The edge at a pattern's end shows in the rows after it.
                scores = found.scores[:, c, rows[0] : rows[-1] + ORDER + 2] / alarm_at
                channels.append(c)
                lows.append(np.minimum(MARGIN * scores.min(axis=1) - NOISE, -1))
                highs.append(np.maximum(MARGIN * scores.max(axis=1) + NOISE, 1))
                bands.append(_band(_levels(found, c, rows, alarm_at)))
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

    def apply(self, found: Findings) -> tuple[Floats, Ints]:
        """The cells' scores and broken rules, less what is excused. Only alarms are looked up."""
        alarm_at = np.float32(self.alarm_at)
        sizes, broken, alarms = (
            found.sizes.copy(),
            found.broken.copy(),
            found.alarms(float(alarm_at)),
        )
        for c in np.unique(self.channel):
            [rows] = alarms[c].nonzero()
            scores = found.scores[:, c, rows] / alarm_at
            # A level must lie in its band only where it is what alarms.
            by_residual = np.abs(scores[: 2 * len(SPANS)]).reshape(2, len(SPANS), -1).max(axis=1)
            alarming = np.vstack([by_residual >= 1, broken[c, rows] == Cause.NEW_VALUE])
            levels = np.where(alarming, _levels(found, c, rows, alarm_at), np.nan)

            own = slice(*np.searchsorted(self.channel, [c, c + 1]))
            boxes = self.low[own], self.high[own], self.band[own], self.rules[own]
            ratios = _ratios(scores.T.copy(), levels.T.copy(), broken[c, rows], *boxes)
            excused = _distance(rows, rows[ratios >= 1]) > BESIDE_ROWS
            sizes[c, rows[excused]], broken[c, rows[excused]] = alarm_at * ratios[excused], 0
        return sizes, broken


def _levels(found: Findings, c: int, rows: Ints, alarm_at: Any) -> Floats:
    """[3, rows]: a channel's ROW_SCORES and its value."""
    scores = found.scores[ROW_SCORES, c][:, rows] / alarm_at
    return np.vstack([scores, found.signals.values[c, rows]])


def _band(levels: Floats) -> Floats:
    """[3, 2]: the least and the greatest of `_levels`, and a margin."""
    ends = np.column_stack([levels.min(axis=1), levels.max(axis=1)])
    share, noise = np.array([(MARGIN - 1, NOISE)] * len(ROW_SCORES) + [(SAME_VALUE, 0)]).T
    return ends + (share[:, None] * np.abs(ends) + noise[:, None]) * [-1, 1]


def _distance(rows: Ints, others: Ints) -> Floats:
    """From each row to the nearest of the `others`."""
    ends = np.r_[-np.inf, others, np.inf]
    after = np.searchsorted(ends, rows)
    return np.minimum(ends[after] - rows, rows - ends[after - 1])


@njit(cache=True, nogil=True)
def _ratios(
    scores: Floats,
    levels: Floats,
    broken: Ints,
    low: Floats,
    high: Floats,
    band: Floats,
    rules: Ints,
) -> Floats:
    """How far out each cell lies in the first box that holds it, from 0 to 1; 1 if none does."""
    ratios = np.ones(len(scores), np.float32)
    for cell in range(len(scores)):
        for box in range(len(rules)):
            ratio = np.float32(not rules[box] >> broken[cell] & 1)
            for k, level in enumerate(levels[cell]):
                if level < band[box, k, 0] or level > band[box, k, 1]:
                    ratio = np.float32(1)
            for k, score in enumerate(scores[cell]):
                if ratio < 1:
                    ratio = max(ratio, score / (high[box, k] if score > 0 else low[box, k]))
            if ratio < 1:
                ratios[cell] = ratio
                break
    return ratios
