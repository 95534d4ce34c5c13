"""From a network's discrepancy in each window to a score for each row.

Training leaves each channel with a typical discrepancy in each view, and a typical peak of it among
the view's tokens. A window scores its Mahalanobis distance from those: faults that make a signal
wilder raise the discrepancy, and faults that make it quieter lower it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch

from wonted.arrays import Bools, Floats, Ints, runs
from wonted.methods.dcdetector.batches import Windows
from wonted.methods.dcdetector.discrepancy import upsample
from wonted.methods.dcdetector.network import DCdetector
from wonted.methods.protocol import Context
from wonted.methods.windows import row_means, window_starts

# A prime, so that the grid of windows meets every phase of an hourly, daily or round-number cycle.
STRIDE = 7
# Attention entries in a batch: some milliseconds for a CPU's threads, and little memory for a GPU.
BATCH_ENTRIES = 2**23
# Added before the logarithm, which would magnify float32 rounding in a nearly uniform map.
LEAST_DISCREPANCY = 5e-6
# In logarithms: even where a channel repeats exactly, a tenth more is only one deviation.
LEAST_DEVIATION = 0.1
# Enough to know a mean to about 3% of a standard deviation.
FITTED_WINDOWS = 1024


@torch.inference_mode()
def window_features(model: DCdetector, windows: Windows) -> Floats:
    """Logarithms [windows, channels, 2 × views] of the mean and the highest term of each view."""
    folded = model.fold()
    entries = sum(size**2 + (model.window // size) ** 2 for size in model.patch_sizes)
    batch = math.ceil(BATCH_ENTRIES / (entries * model.layers * model.heads))
    found = np.empty((len(windows.starts) * windows.channels, 4 * len(folded)), np.float32)
    for first in range(0, len(found), batch):
        picks = np.arange(first, min(first + batch, len(found)))
        terms = model.terms(torch.from_numpy(windows.take(picks)).to(model.device), folded)
        parts = [part for term in terms for part in (term.mean(axis=0), term.max(axis=0))]
        found[picks] = np.stack(parts, axis=1)
    return np.log(found + LEAST_DISCREPANCY).reshape(-1, windows.channels, found.shape[1])


@dataclass(frozen=True)
class Gaussian:
    """For each channel, a normal distribution of the taught windows' features."""

    mean: Floats
    """[channels, features]"""
    whitening: Floats
    """[channels, features, features]: W, where W Wᵀ is the inverse of the covariance."""

    @classmethod
    def fit(cls, model: DCdetector, windows: Windows, random: np.random.Generator) -> Self:
        features = window_features(model, windows.sample(FITTED_WINDOWS, random))
        mean = features.mean(axis=0, dtype=float)
        centred = (features - mean).swapaxes(0, 1)
        variances, axes = np.linalg.eigh(centred.mT @ centred / len(features))
        return cls(mean, axes / np.sqrt(variances + LEAST_DEVIATION**2)[:, None])

    def squared_distances(self, features: Floats) -> Floats:
        """Squared Mahalanobis distances [channels, windows], divided by the number of features."""
        return np.square((features - self.mean).swapaxes(0, 1) @ self.whitening).mean(axis=-1)


@dataclass(frozen=True)
class Member:
    """One network of the ensemble, and the distribution of its features on taught windows."""

    model: DCdetector
    taught: Gaussian

    @property
    def stride(self) -> int:
        """Between 3 and 20 windows cover each row. More add time and no accuracy."""
        window = self.model.window
        return STRIDE * max(1, window // (10 * STRIDE)) if window >= 3 * STRIDE else 1

    def over(self, channels: Floats, segments: Ints) -> Floats:
        """Each row's mean squared distance [channels, rows], or NaN where no window fits."""
        window = self.model.window
        starts = window_starts(segments, window, self.stride)
        if not len(starts):
            return np.full(channels.shape, np.nan, np.float32)
        features = window_features(self.model, Windows(channels.T, starts, window))
        return row_means(self.taught.squared_distances(features), starts, window, channels.shape[1])


@dataclass(frozen=True)
class Ensemble:
    """Networks with windows of rising length. A row scores their root mean squared distance."""

    members: Sequence[Member]

    @cached_property
    def context(self) -> Context:
        longest = self.members[-1].model.window
        return Context(longest, longest, math.lcm(*(member.stride for member in self.members)))

    def __call__(self, segment: Floats) -> Floats:
        return self.over(segment.T, np.array([[0, len(segment)]])).T

    def over(self, channels: Floats, segments: Ints) -> Floats:
        """Scores [channels, rows] of many segments, each by the members whose window fits in it."""
        squares = np.array([member.over(channels, segments) for member in self.members])
        fitting = np.isfinite(squares).sum(axis=0, dtype=np.float32)
        return np.sqrt(np.nansum(squares, axis=0) / np.where(fitting, fitting, np.nan))

    def score_rows(self, segment: Floats, rows: Bools) -> Floats:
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
        fitting = [member.model for member in self.members if member.model.window <= len(channel)]
        if not fitting:
            return {}
        model = fitting[len(fitting) // 2]
        start = np.clip([row - model.window // 2], 0, len(channel) - model.window)
        window = Windows(channel[:, None], start, model.window).take(np.arange(1))
        scales = model(torch.from_numpy(window).to(model.device))
        patch_wise, in_patch = torch.stack(upsample(scales[0])).mean(dim=(1, 2, 3)).cpu().numpy()
        return {"Patch-wise attention": patch_wise, "In-patch attention": in_patch}
