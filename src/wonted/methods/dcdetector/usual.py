"""How far a window's discrepancy lies from that of the taught windows.

Training leaves each channel with a usual discrepancy in each view, and a usual peak of it among the
view's tokens. A window is unusual when it departs from them, or from how they go together: faults
that make a signal wilder raise the discrepancy, and faults that make it quieter lower it.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch

from wonted.arrays import Floats
from wonted.methods.dcdetector.model import DCdetector
from wonted.methods.dcdetector.windows import Windows

# Attention entries in a batch: some milliseconds for a CPU's threads, and little memory for a GPU.
BATCH_ENTRIES = 2**23
# Added before the logarithm, which would magnify float32 rounding in a nearly uniform map.
LEAST_DISCREPANCY = 5e-6
# In logarithms: even where a channel repeats exactly, a tenth more is only one deviation.
LEAST_DEVIATION = 0.1
# Enough to know a mean to about 3% of a standard deviation.
USUAL_WINDOWS = 1024


@torch.inference_mode()
def measure(model: DCdetector, windows: Windows) -> Floats:
    """Logarithms [windows, channels, 2 × views] of the mean and the highest term of each view."""
    device, folded = model.query.weight.device, model.fold()
    entries = sum(size**2 + (model.window // size) ** 2 for size in model.patch_sizes)
    batch = math.ceil(BATCH_ENTRIES / (entries * model.layers * model.heads))
    found = np.empty((len(windows.starts) * windows.channels, 4 * len(folded)), np.float32)
    for first in range(0, len(found), batch):
        picks = np.arange(first, min(first + batch, len(found)))
        terms = model.terms(torch.from_numpy(windows.take(picks)).to(device), folded)
        parts = [part for term in terms for part in (term.mean(axis=0), term.max(axis=0))]
        found[picks] = np.stack(parts, axis=1)
    return np.log(found + LEAST_DISCREPANCY).reshape(len(windows.starts), windows.channels, -1)


@dataclass(frozen=True)
class Usual:
    """For each channel, a normal distribution of what `measure` gives on taught windows."""

    mean: Floats
    """[channels, measures]"""
    whitening: Floats
    """[channels, measures, measures]: W, where W Wᵀ is the inverse of the covariance."""

    @classmethod
    def of(cls, model: DCdetector, windows: Windows, random: np.random.Generator) -> "Usual":
        measured = measure(model, windows.sample(USUAL_WINDOWS, random))
        mean = measured.mean(axis=0, dtype=float)
        centred = (measured - mean).swapaxes(0, 1)
        variances, axes = np.linalg.eigh(centred.mT @ centred / len(measured))
        return cls(mean, axes / np.sqrt(variances + LEAST_DEVIATION**2)[:, None])

    def departure(self, measured: Floats) -> Floats:
        """The squared Mahalanobis distance [windows, channels], over the number of measures."""
        return np.square((measured - self.mean).swapaxes(0, 1) @ self.whitening).mean(axis=-1).T
