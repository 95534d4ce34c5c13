"""One channel at one window size: its reference windows, and how far others lie from them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wonted.arrays import Arrays, Floats, Ints
from wonted.methods.nearest.evidence import Curve
from wonted.methods.nearest.metric import Metric
from wonted.methods.nearest.search import References
from wonted.methods.nearest.views import FLAT, Views, describe
from wonted.methods.nearest.windows import STRIDES_PER_WINDOW

QUANTUM_ROWS = 4096
# A switch or a small count makes few distinct windows, so held-out ones match exactly, and then an
# edge that comes a row late would be a surprise. These are the views' least spreads at a step of 1.
COARSE_SPREADS = np.array([0.12, 0.4, 0.03, 0.03])
# Distances that hardly varied count as if their spread were this share of their mean.
DISTANCE_FLOOR = 0.06
# A held-out window may match nothing within this share of the lesson. New data lies further from
# the lesson than the next window does, and a slow drift must count against the threshold.
HELD_OUT_SHARE = 0.15
# Some shapes recur exactly and others only roughly. A distance is divided by this power of how
# far its reference lies from the others, relative to the mean, and after adding half of that mean.
SCALING_POWER = 0.7


@dataclass(frozen=True, eq=False)
class Scale:
    taught: Floats
    """The channel's lessons, end to end."""
    size: int
    starts: Ints
    """Where the reference windows begin in `taught`. The first lesson's lead."""
    metric: Metric
    scaling: Floats
    """[shape views, the first lesson's references]."""
    usual: Floats
    """[2, views]: the mean and the spread of held-out distances."""

    @classmethod
    def learn(
        cls, taught: Floats, size: int, starts: Ints, windows: Ints, trusted: float
    ) -> tuple["Scale", Curve]:
        """A scale, and the curve of the taught `windows`, each held out.

        Only the `trusted` share of their distances, the smallest, sets what is usual.
        """
        views = describe(taught, starts, size)
        quantum = _quantum(taught[: starts[-1] + size])
        metric = Metric.learn(views, quantum)
        apart = max(size, int(HELD_OUT_SHARE * np.ptp(starts)))
        scaling = np.array([_scaling(v, starts, apart) for v in (views.shape, views.steps)])
        draft = cls(taught, size, starts, metric, scaling, usual=np.empty(0))
        distances = draft._distances(draft._as_references(metric(views)), taught, windows, apart)
        scale = replace(draft, usual=_usual(distances, trusted, quantum))
        return scale, scale._standardised(windows, distances)

    @classmethod
    def restored(cls, taught: Floats, size: int, starts: Ints, learned: Arrays) -> "Scale":
        metric = Metric(learned["gain"], learned["floor"], learned["whitening"])
        return cls(taught, size, starts, metric, learned["scaling"], learned["usual"])

    @property
    def learned(self) -> Arrays:
        return vars(self.metric) | {"scaling": self.scaling, "usual": self.usual}

    def curve(self, channel: Floats, windows: Ints) -> Curve:
        return self._standardised(windows, self._distances(self._references, channel, windows, 0))

    def _standardised(self, windows: Ints, distances: Floats) -> Curve:
        mean, spread = self.usual[:, :, None]
        return Curve(self.size, windows, (distances - mean) / spread)

    def _distances(
        self, references: list[References], channel: Floats, windows: Ints, apart: int
    ) -> Floats:
        """[views, windows]: to the nearest references that start at least `apart` rows away."""
        pairs = zip(references, self._views(channel, windows), strict=True)
        return np.array([known.distances(view, windows, apart) for known, view in pairs])

    @cached_property
    def _references(self) -> list[References]:
        return self._as_references(self._views(self.taught, self.starts))

    def _as_references(self, views: Views) -> list[References]:
        level, texture, *shapes = views
        return [
            *(References.at(v, self.starts) for v in (level, texture)),
            *(
                References.at(view, self.starts, scaling=its)
                for view, its in zip(shapes, self.scaling, strict=True)
            ),
        ]

    def _views(self, channel: Floats, starts: Ints) -> Views:
        return self.metric(describe(channel, starts, self.size))


def _quantum(channel: Floats) -> float:
    """The step of a channel that counts or rounds; small for any other."""
    steps = np.abs(np.diff(channel[:QUANTUM_ROWS]))
    return float(np.quantile(steps[steps > 0], 0.1)) if steps.any() else 0.0


def _scaling(view: Floats, starts: Ints, apart: int) -> Floats:
    own = References.at(view, starts).distances(view, starts, apart)
    mean = own.mean() + FLAT
    return ((own + mean / 2) / (1.5 * mean)) ** SCALING_POWER


def _usual(distances: Floats, trusted: float, quantum: float) -> Floats:
    """The spread is that of a row's mean over the windows that cover it, as that is scored."""
    if trusted < 1:
        distances = np.minimum(distances, np.quantile(distances, trusted, axis=1, keepdims=True))
    covering = min(STRIDES_PER_WINDOW, distances.shape[1])
    rows = distances.shape[1] - covering + 1
    by_row = np.mean([distances[:, k : k + rows] for k in range(covering)], axis=0)
    mean = distances.mean(axis=1)
    spread = by_row.std(axis=1) + DISTANCE_FLOOR * mean + FLAT
    return np.array([mean, np.maximum(spread, min(quantum, 1) ** 2 * COARSE_SPREADS)], np.float32)
