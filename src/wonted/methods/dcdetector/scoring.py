"""From the departures of windows to a score for each row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from wonted.arrays import Bools, Floats, runs
from wonted.methods.dcdetector.discrepancy import upsample
from wonted.methods.dcdetector.model import DCdetector
from wonted.methods.dcdetector.usual import Usual, measure
from wonted.methods.dcdetector.windows import Windows
from wonted.methods.protocol import Context

# A prime, so that the grid of windows meets every phase of an hourly, daily or round-number cycle.
STRIDE = 7


@dataclass(frozen=True)
class Network:
    """A trained model, and what is usual for it."""

    model: DCdetector
    usual: Usual

    @property
    def stride(self) -> int:
        """Between 3 and 20 windows cover each row. More add time and no accuracy."""
        window = self.model.window
        return STRIDE * max(1, window // (10 * STRIDE)) if window >= 3 * STRIDE else 1

    def __call__(self, segment: Floats) -> Floats:
        """The mean departure [rows, channels] of the windows that cover each row."""
        window, rows = self.model.window, np.arange(len(segment))
        last = len(segment) - window
        starts = np.r_[0 : last : self.stride, last]
        departures = self.usual.departure(measure(self.model, Windows(segment, starts, window)))
        totals = np.pad(departures.cumsum(axis=0), ((1, 0), (0, 0)))
        first, stop = starts.searchsorted([rows - window, rows], side="right")
        return ((totals[stop] - totals[first]) / (stop - first)[:, None]).astype(np.float32)


@dataclass(frozen=True)
class Scorer:
    """Networks with windows of rising length, whose departures are averaged."""

    networks: Sequence[Network]

    @cached_property
    def context(self) -> Context:
        longest = self.networks[-1].model.window
        return Context(longest, longest, math.lcm(*(each.stride for each in self.networks)))

    def __call__(self, segment: Floats) -> Floats:
        fitting = self._fitting(len(segment))
        if not fitting:
            return np.full(segment.shape, np.nan, np.float32)
        return np.sqrt(sum(network(segment) for network in fitting) / len(fitting))

    def only(self, segment: Floats, rows: Bools) -> Floats:
        """Scores of the given rows, and NaN in the others."""
        scores = np.full(segment.shape, np.nan, np.float32)
        for start, stop in runs(rows):
            lead = min(start, self.context.before)
            piece = self(segment[start - lead : stop + self.context.after])
            scores[start:stop] = piece[lead:][: stop - start]
        return scores

    @torch.inference_mode()
    def illustrate(self, channel: Floats, row: int) -> dict[str, Floats]:
        """The two up-sampled maps at the first patch size, averaged over layers and heads."""
        fitting = self._fitting(len(channel))
        if not fitting:
            return {}
        model = fitting[len(fitting) // 2].model
        start = np.clip([row - model.window // 2], 0, len(channel) - model.window)
        window = Windows(channel[:, None], start, model.window).take(np.arange(1))
        scales = model(torch.from_numpy(window).to(model.query.weight.device))
        patch_wise, in_patch = torch.stack(upsample(scales[0])).mean(dim=(1, 2, 3)).cpu().numpy()
        return {"Patch-wise attention": patch_wise, "In-patch attention": in_patch}

    def _fitting(self, rows: int) -> list[Network]:
        return [network for network in self.networks if network.model.window <= rows]
