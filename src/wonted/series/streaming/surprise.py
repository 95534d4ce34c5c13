"""A cheap test for rows that are far out, which tells a stream when scoring cannot wait."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wonted.arrays import Bools, Floats

# A row is predicted from the steps that led up to it: enough for a cycle, a trend and noise.
STEPS = 8
FITTED_ROWS = 4000
# For normal noise these put the limit at 4.6 spreads, which one row in 250,000 passes.
TAIL, MARGIN = 0.999, 1.4


@dataclass(frozen=True)
class Surprise:
    """Each channel's step against its linear prediction from the steps before."""

    filters: Floats
    """[channels, STEPS + 1]: steps times these give the last step less its prediction."""
    limit: Floats

    @classmethod
    def of(cls, taught: Floats) -> Self:
        steps = np.diff(taught[:FITTED_ROWS], axis=0)
        filters, limit = np.ones((steps.shape[1], STEPS + 1)), np.zeros(steps.shape[1])
        for channel, own in enumerate(steps.T):
            windows = sliding_window_view(np.nan_to_num(own), STEPS + 1)
            filters[channel, :-1] = -np.linalg.lstsq(windows[:, :-1], windows[:, -1], 1e-6)[0]
            limit[channel] = MARGIN * np.quantile(np.abs(windows @ filters[channel]), TAIL)
        return cls(filters, limit)

    @np.errstate(over="ignore", invalid="ignore")
    def __call__(self, values: Floats) -> Bools:
        """Which channels have a surprise after the first STEPS + 1 of these rows."""
        steps = values[1:] - values[:-1]
        windows = steps[np.arange(len(steps) - STEPS)[:, None] + np.arange(STEPS + 1)]
        return (np.abs(np.einsum("rsc,cs->rc", windows, self.filters)) > self.limit).any(axis=0)
