"""The network, as a plain `torch.nn.Module`."""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Generator, Tensor, nn

from wonted.arrays import Floats
from wonted.errors import WontedError
from wonted.methods.dcdetector.attention import Embedding, Projection, attend, fold
from wonted.methods.dcdetector.discrepancy import (
    Scale,
    View,
    anomaly_score,
    contrastive_loss,
    split_discrepancy,
)
from wonted.methods.dcdetector.kernel import VARIANCE_FLOOR, fused_terms

type Folded = list[tuple[Tensor, Tensor]]
"""For each patch size, the patch-wise and the in-patch view's logit matrix G."""


class DCdetector(nn.Module):
    """Dual attention over windows, at several patch sizes. The defaults are the paper's size.

    Channel independence: a window holds one channel, so put channels along the batch axis.

    >>> import torch
    >>> from wonted.methods.dcdetector import DCdetector, anomaly_score, contrastive_loss
    >>> model = DCdetector(window=60, patch_sizes=(3, 5))
    >>> scales = model(torch.randn(32, 60))
    >>> scales[0].patch_wise.attention.shape
    torch.Size([32, 3, 1, 20, 20])
    >>> anomaly_score(scales).shape
    torch.Size([32, 60])
    >>> contrastive_loss(scales).backward()
    """

    def __init__(
        self,
        window: int,
        patch_sizes: Sequence[int],
        *,
        layers: int = 3,
        heads: int = 1,
        width: int = 256,
        instance_norm: bool = False,
        generator: Generator | None = None,
    ) -> None:
        """`width` is the paper's d_model. Starting weights are drawn from `generator`."""
        super().__init__()
        check_patches(window, patch_sizes)
        check_heads(width, heads)
        self.window, self.patch_sizes = window, tuple(patch_sizes)
        self.layers, self.heads, self.instance_norm = layers, heads, instance_norm
        self.patch_wise = nn.ModuleList(
            Embedding(window // size, size, width, generator) for size in patch_sizes
        )
        self.in_patch = nn.ModuleList(
            Embedding(size, window // size, width, generator) for size in patch_sizes
        )
        self.query = Projection(layers, heads, width, generator)
        self.key = Projection(layers, heads, width, generator)

    @property
    def device(self) -> torch.device:
        return self.query.weight.device

    def fold(self) -> Folded:
        """All the weights, as a patch-wise and an in-patch logit matrix for each patch size."""
        embeddings = [*self.patch_wise, *self.in_patch]
        folded = list(map(fold, self.query(embeddings), self.key(embeddings), strict=True))
        scales = len(self.patch_sizes)
        return list(zip(folded[:scales], folded[scales:], strict=True))

    def forward(self, windows: Tensor, folded: Folded | None = None) -> list[Scale]:
        """Both views of windows [batch, W], for each patch size.

        While the weights stay the same, pass the result of `fold` to save computing it again.
        """
        if self.instance_norm:
            windows = instance_normalise(windows)
        scales = []
        for size, matrices in zip(self.patch_sizes, folded or self.fold(), strict=True):
            scales.append(Scale(*map(self._view, self.patch(windows, size), matrices, strict=True)))
        return scales

    @torch.inference_mode()
    def terms(self, windows: Tensor, folded: Folded | None = None) -> list[Floats]:
        """`split_discrepancy` of each scale in turn, as [tokens, batch]. The CPU keeps no map."""
        folded = folded or self.fold()
        if not windows.is_cpu:
            terms = chain(*map(split_discrepancy, self(windows, folded)))
            return [term.T.contiguous().cpu().numpy() for term in terms]
        return [term / self.heads for term in self._fused(windows, folded, gradient=False)[0]]

    @torch.inference_mode()
    def score(self, windows: Tensor, folded: Folded | None = None) -> Tensor:
        """`anomaly_score(self(windows))` with no gradient, and faster on the CPU."""
        if not windows.is_cpu:
            return anomaly_score(self(windows, folded))
        terms, rows = self.terms(windows, folded), np.zeros((self.window, len(windows)), np.float32)
        for by_patch, by_position in zip(terms[::2], terms[1::2], strict=True):
            rows += (by_patch[:, None] + by_position).reshape(rows.shape)
        return torch.from_numpy(rows.T.copy())

    def loss(self, windows: Tensor) -> Tensor:
        """`contrastive_loss(self(windows))`, and faster on the CPU. It has first derivatives by
        the weights, and none by the windows."""
        if not windows.is_cpu:
            return contrastive_loss(self(windows))
        folded = self.fold()
        terms, slopes = self._fused(windows, folded, gradient=True)
        # The tangent at these weights. Each half of the loss holds one view still, hence the 2.
        tangent = sum(
            (matrix * torch.from_numpy(slope / (2 * term.size * self.heads))).sum()
            for matrix, slope, term in zip(chain(*folded), slopes, terms, strict=True)
        )
        assert isinstance(tangent, Tensor)
        return tangent - tangent.detach() + float(sum(term.mean() for term in terms)) / self.heads

    def patch(self, windows: Tensor, size: int) -> tuple[Tensor, Tensor]:
        """The patch-wise tokens [batch, N, P] and the in-patch tokens [batch, P, N]."""
        patches = windows.unflatten(1, (-1, size))
        return patches, patches.mT

    def _fused(
        self, windows: Tensor, folded: Folded, gradient: bool
    ) -> tuple[list[Floats], list[Floats]]:
        matrices = [matrix.detach().float().numpy() for matrix in chain(*folded)]
        values = windows.detach().numpy()
        return fused_terms(values, self.patch_sizes, matrices, self.instance_norm, gradient)

    def _view(self, tokens: Tensor, folded: Tensor) -> View:
        return View(tokens, attend(tokens, folded).unflatten(1, (self.layers, self.heads)))


def instance_normalise(windows: Tensor) -> Tensor:
    """Windows [batch, W], each standardised by its own mean and variance."""
    return nn.functional.layer_norm(windows, windows.shape[1:], eps=VARIANCE_FLOOR)


def check_patches(window: int, patch_sizes: Sequence[int]) -> None:
    """Refuse a window that some patch size does not divide, naming sizes that work."""
    if misfits := [size for size in patch_sizes if window % size]:
        step = math.lcm(*patch_sizes)
        below = window // step * step
        windows = " or ".join(str(rows) for rows in (below, below + step) if rows)
        divisors = [size for size in range(2, window // 2 + 1) if window % size == 0] or [1]
        raise WontedError(
            f"A window of {window} rows cannot be cut into patches of {misfits[0]}."
            f" Use a window of {windows}, or patch sizes from: {', '.join(map(str, divisors))}."
        )


def check_heads(width: int, heads: int) -> None:
    """Refuse a width that cannot be shared out among the heads."""
    if width % heads:
        raise WontedError(
            f"A width of {width} cannot be shared equally among {heads} heads."
            f" Use a multiple of {heads}, such as {math.ceil(width / heads) * heads}."
        )
