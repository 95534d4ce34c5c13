"""One network with every choice that the ablation varies, the authors' quirks among them."""

from dataclasses import dataclass

import numpy as np
import torch

from benchmarks.dcdetector import plain
from wonted.methods.dcdetector import DCdetector, Scale, split_discrepancy
from wonted.methods.dcdetector.discrepancy import EPSILON, join_terms
from wonted.methods.dcdetector.method import DCdetectorMethod
from wonted.methods.dcdetector.scoring import STRIDE
from wonted.methods.dcdetector.training import LEARNING_RATE

OUR_SIZE = {"layers": DCdetectorMethod.layers, "width": DCdetectorMethod.width}
TEMPERATURE = 50
WINDOWS_AT_ONCE = 256


class AuthorsDCdetector(DCdetector):
    """Its in-patch tokens are P consecutive runs of N values."""

    def patch(self, windows, size):
        return windows.unflatten(1, (-1, size)), windows.unflatten(1, (size, -1))


def authors_terms(scale: Scale, channels: int):
    """`split_discrepancy` for maps that are averaged over channels first.

    Only the in-patch map is rescaled after up-sampling, so patch-wise rows sum to P.
    """
    _, patches, size = scale.patch_wise.tokens.shape
    patch_wise, in_patch = (view.attention.unflatten(0, (-1, channels)).mean(1) for view in scale)
    by_patch = (size * patch_wise - 1 / patches) * (patch_wise + EPSILON).log()
    by_position = (in_patch - 1) * (in_patch / patches + EPSILON).log()
    return tuple(term.sum(dim=-1).mean(dim=2).sum(dim=1) for term in (by_patch, by_position))


@dataclass(frozen=True)
class Form:
    """The defaults are our form: one network of the product's method, with its bare discrepancy."""

    window: int = 72
    patch_sizes: tuple[int, ...] = (4, 12)
    authors: bool = False
    """Their size, schedule, in-patch tokens, maps and score."""
    instance_norm: bool = False
    signs: tuple[int, int] = (1, 1)
    """Of the half of the loss that trains the patch-wise map, and the half for the in-patch map."""
    stop_gradients: tuple[bool, bool] = (True, True)
    """Whether each of those halves holds the other map still."""
    summed_maps: bool = False
    """Add the up-sampled maps of all patch sizes before comparing them. Only the plain form can."""
    trained: bool = True

    def fit(self, series, steps: int, batch: int) -> DCdetector:
        """Train on `batch` windows a step, each with all the channels of [rows, channels]."""
        generator = torch.Generator().manual_seed(0)
        kind, size = (AuthorsDCdetector, {}) if self.authors else (DCdetector, OUR_SIZE)
        model = kind(
            self.window,
            self.patch_sizes,
            instance_norm=self.instance_norm,
            generator=generator,
            **size,
        )
        optimiser = torch.optim.Adam(
            model.parameters(), 1e-4 if self.authors else LEARNING_RATE, fused=True
        )
        # The authors halve the rate after each of three epochs.
        schedule = torch.optim.lr_scheduler.StepLR(
            optimiser, -(-steps // 3), 0.5 if self.authors else 1
        )
        windows = torch.from_numpy(series).unfold(0, self.window, 1)
        for _ in range(steps if self.trained else 0):
            optimiser.zero_grad()
            self.loss(
                model, windows[torch.randint(len(windows), (batch,), generator=generator)]
            ).backward()
            optimiser.step()
            schedule.step()
        return model

    def loss(self, model, windows):
        """The two halves, with their signs, for windows [batch, channels, W]."""
        pairs, compare = self._pairs(model, windows)
        total = 0
        for patch_wise, in_patch in pairs:
            still_in_patch = in_patch.detach() if self.stop_gradients[0] else in_patch
            still_patch_wise = patch_wise.detach() if self.stop_gradients[1] else patch_wise
            total += self.signs[0] * compare(patch_wise, still_in_patch).mean()
            total += self.signs[1] * compare(still_patch_wise, in_patch).mean()
        return total / 2

    @torch.inference_mode()
    def score(self, model, series):
        """A score for each row of [rows, channels]. A last, partial window is scored too."""
        last = len(series) - self.window
        starts = np.r_[0 : last : self.window if self.authors else STRIDE, last]
        windows, folded = torch.from_numpy(series).unfold(0, self.window, 1), model.fold()
        totals, counts = np.zeros(series.shape[:1]), np.zeros(series.shape[:1])
        for part in np.array_split(starts, -(-len(starts) * series.shape[1] // WINDOWS_AT_ONCE)):
            pairs, compare = self._pairs(model, windows[part], folded)
            scores = sum(compare(*pair) for pair in pairs)
            if self.authors:
                scores = (-TEMPERATURE * scores).softmax(dim=-1)
            rows = part[:, None] + np.arange(self.window)
            np.add.at(totals, rows, scores.view(len(part), -1, self.window).amax(1).numpy())
            np.add.at(counts, rows, 1)
        return totals / counts

    def _pairs(self, model, windows, folded=None):
        """What stands for each pair of maps, and the function that compares a pair row by row."""
        flat = windows.flatten(0, 1)
        if self.summed_maps:
            sums = tuple(map(sum, zip(*plain.maps(model, flat), strict=True)))
            return [sums], plain.symmetric_kl
        scales = model(flat, folded)
        if self.authors:
            return [authors_terms(scale, windows.shape[1]) for scale in scales], join_terms
        return [split_discrepancy(scale) for scale in scales], join_terms


def authors_form(window: int, patch_sizes: tuple[int, ...]) -> Form:
    """Their loss is the half that trains the in-patch map minus the other."""
    return Form(window, patch_sizes, authors=True, instance_norm=True, signs=(-1, 1))
