"""How far a window's discrepancy lies from that of the taught windows.

Training leaves each channel with a usual discrepancy, split in a usual way between the two views.
A window is unusual when it departs from either: faults that make a signal wilder raise the
discrepancy, and faults that make it quieter lower it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from wonted.arrays import Floats, Ints
from wonted.methods.dcdetector.model import DCdetector
from wonted.methods.dcdetector.windows import Windows

# Attention entries in a batch: some milliseconds for a CPU's threads, and little memory for a GPU.
BATCH_ENTRIES = 2**23
# Added before the logarithm, which would magnify float32 rounding in a nearly uniform map.
LEAST_DISCREPANCY = 1e-5
# In logarithms: even where a channel repeats exactly, a fifth more discrepancy is only one spread.
LEAST_SPREAD = 0.2
# Enough to know a mean to about 3% of a spread.
USUAL_WINDOWS = 1024


@torch.inference_mode()
def measure(model: DCdetector, windows: Windows) -> Floats:
    """Logarithms [windows, channels, 2] of the discrepancy and of its balance between the views."""
    device, folded = model.query.weight.device, model.fold()
    entries = sum(size**2 + (model.window // size) ** 2 for size in model.patch_sizes)
    batch = math.ceil(BATCH_ENTRIES / (entries * model.layers * model.heads))
    views = np.empty((len(windows.starts) * windows.channels, 2))
    for first in range(0, len(views), batch):
        picks = np.arange(first, min(first + batch, len(views)))
        scales = model.terms(torch.from_numpy(windows.take(picks)).to(device), folded)
        means = [term.mean(dim=1) for scale in scales for term in scale]
        views[picks] = torch.stack(means, dim=1).view(len(picks), -1, 2).sum(dim=1).cpu().numpy()
    patch_wise, in_patch = views.T + LEAST_DISCREPANCY
    total, balance = patch_wise + in_patch, patch_wise / in_patch
    return np.log(np.c_[total, balance]).reshape(-1, windows.channels, 2)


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
