"""From the discrepancy of windows to a score for each row.

Training leaves each channel with a usual discrepancy, split in a usual way between the two views.
A window is unusual when it departs from either: faults that make a signal wilder raise the
discrepancy, and faults that make it quieter lower it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from wonted.arrays import Bools, Floats, Ints, runs
from wonted.methods.dcdetector.discrepancy import split_discrepancy, upsample
from wonted.methods.dcdetector.model import DCdetector
from wonted.methods.dcdetector.windows import Windows
from wonted.methods.protocol import Context

# Attention entries computed at once. A batch of this size stays in a CPU's cache.
BATCH_ENTRIES = 2**19
# Below this, a view's discrepancy is float32 rounding.
LEAST_DISCREPANCY = 1e-5
# In logarithms: even where a channel repeats exactly, a fifth more discrepancy is only one spread.
LEAST_SPREAD = 0.2
# Enough to know a mean to about 3% of a spread.
USUAL_WINDOWS = 1024
# A prime, so that the grid of windows meets every phase of an hourly, daily or round-number cycle.
STRIDE = 7


@torch.inference_mode()
def measure(model: DCdetector, windows: Windows) -> Floats:
    """Logarithms [windows, channels, 2] of the discrepancy and of its balance between the views."""
    device, folded = model.query.weight.device, model.fold()
    entries = sum(size**2 + (model.window // size) ** 2 for size in model.patch_sizes)
    batch = math.ceil(BATCH_ENTRIES / (entries * model.layers * model.heads))
    views = np.empty((len(windows.starts) * windows.channels, 2))
    for first in range(0, len(views), batch):
        picks = np.arange(first, min(first + batch, len(views)))
        scales = model(torch.from_numpy(windows.take(picks)).to(device), folded)
        means = [term.mean(dim=1) for scale in scales for term in split_discrepancy(scale)]
        views[picks] = torch.stack(means, dim=1).view(len(picks), -1, 2).sum(dim=1).cpu().numpy()
    patch_wise, in_patch = views.T + LEAST_DISCREPANCY
    return np.log(np.c_[patch_wise + in_patch, patch_wise / in_patch]).reshape(
        -1, windows.channels, 2
    )


@dataclass(frozen=True)
class Usual:
    """What `measure` gives on taught windows."""

    centre: Floats
    spread: Floats
    """Both are [channels, 2], from the first lesson."""
    accepted: Ints
    """[cells, 3]: a channel, and a place in whole spreads from its centre where a later lesson
    lies. Training on a short lesson brings it nearer to the centre, but not always all the way."""

    @classmethod
    def of(
        cls, model: DCdetector, lessons: Sequence[Windows], random: np.random.Generator
    ) -> "Usual":
        first = measure(model, lessons[0].sample(USUAL_WINDOWS, random))
        later = [measure(model, lesson) for lesson in lessons[1:]]
        centre, spread = first.mean(axis=0), np.hypot(first.std(axis=0), LEAST_SPREAD)
        places = np.rint((np.concatenate([first[:0], *later]) - centre) / spread).astype(np.int64)
        window, channel = np.nonzero(np.abs(places).max(axis=-1) > 1)
        return cls(centre, spread, np.unique(np.c_[channel, places[window, channel]], axis=0))

    def departure(self, measured: Floats) -> Floats:
        """The squared distance [windows, channels] from what is usual, in spreads."""
        places = (measured - self.centre) / self.spread
        squared = np.square(places).sum(axis=-1)
        for channel, *cell in self.accepted:
            from_cell = np.square(places[:, channel] - cell).sum(axis=-1)
            squared[:, channel] = np.minimum(squared[:, channel], from_cell)
        return squared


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
        """The two up-sampled maps at the smallest patch size, averaged over layers and heads."""
        fitting = self._fitting(len(channel))
        if not fitting:
            return {}
        model = fitting[len(fitting) // 2].model
        start = np.clip([row - model.window // 2], 0, len(channel) - model.window)
        window = Windows(channel[:, None], start, model.window).take(np.arange(1))
        scales = model(torch.from_numpy(window).to(model.query.weight.device))
        patch_wise, in_patch = (
            each.mean(dim=(0, 1, 2)).cpu().numpy() for each in upsample(scales[0])
        )
        return {"Patch-wise attention": patch_wise, "In-patch attention": in_patch}

    def _fitting(self, rows: int) -> list[Network]:
        return [network for network in self.networks if network.model.window <= rows]
