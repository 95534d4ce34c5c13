"""The representation discrepancy between the two views, as a loss and as an anomaly score.

The paper up-samples both attention maps to W×W and compares them row by row. Row (n, p) of that
pair holds A[n, m] / P against I[p, q] / N for every m and q, where A is the patch-wise map over N
patches and I the in-patch map over P positions. Rows of A and I sum to 1, so the symmetric KL
divergence splits into a term of A[n] and a term of I[p], and no W×W map is needed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

EPSILON = 1e-4  # inside each logarithm, as in the authors' program


class View(NamedTuple):
    """One way of cutting windows into tokens, and how those tokens attend to each other."""

    tokens: Tensor
    """[batch, tokens, features]"""
    attention: Tensor
    """[batch, layers, heads, tokens, tokens]; each row sums to 1."""


class Scale(NamedTuple):
    """The two views of windows of W = N·P rows, at one patch size P."""

    patch_wise: View
    """N tokens, each the P values of one patch."""
    in_patch: View
    """P tokens, each the N values at one position of every patch."""


def upsample(scale: Scale) -> tuple[Tensor, Tensor]:
    """The patch-wise and in-patch maps as [batch, layers, heads, W, W], with rows that sum to 1."""
    _, patches, size = scale.patch_wise.tokens.shape
    blocks = scale.patch_wise.attention.repeat_interleave(size, -1).repeat_interleave(size, -2)
    return blocks / size, scale.in_patch.attention.tile(patches, patches) / patches


def split_discrepancy(scale: Scale) -> tuple[Tensor, Tensor]:
    """What each patch [batch, N] and each position [batch, P] adds to the discrepancy."""
    _, patches, size = scale.patch_wise.tokens.shape
    return _term(scale.patch_wise.attention, size), _term(scale.in_patch.attention, patches)


def join_terms(by_patch: Tensor, by_position: Tensor) -> Tensor:
    """For each row (n, p) of a window [batch, W], patch n's term plus position p's."""
    return (by_patch[:, :, None] + by_position[:, None, :]).flatten(1)


def discrepancy(scale: Scale) -> Tensor:
    """The symmetric KL divergence [batch, W] between each row of the two up-sampled maps.

    It is averaged over heads and summed over layers.
    """
    return join_terms(*split_discrepancy(scale))


def anomaly_score(scales: Sequence[Scale]) -> Tensor:
    """The discrepancy [batch, W] of each row, summed over patch sizes."""
    return torch.stack([discrepancy(scale) for scale in scales]).sum(dim=0)


def contrastive_loss(scales: Sequence[Scale]) -> Tensor:
    """½ D(in-patch, stopgrad(patch-wise)) + ½ D(patch-wise, stopgrad(in-patch)), as a mean."""
    halves = []
    for scale in scales:
        patch_wise, in_patch = (term.mean() for term in split_discrepancy(scale))
        halves += [in_patch + patch_wise.detach(), patch_wise + in_patch.detach()]
    return torch.stack(halves).sum() / 2


def _term(attention: Tensor, repeats: int) -> Tensor:
    """Σₖ (aₖ − u) log(aₖ / repeats + ε) for each row a of a map, where u is the uniform weight."""
    _, _, heads, _, tokens = attention.shape
    uniform = 1 / tokens
    unit = uniform + repeats * EPSILON
    # As Σ(aₖ − u) is 0, the logarithm may be taken relative to u's. Then no summand is negative,
    # and float32 keeps its precision on the nearly uniform maps of normal windows.
    excess = (attention - uniform).mul_(1 / unit)
    return excess.log1p().mul_(excess).sum(dim=-1).flatten(1, 2).sum(dim=1) * (unit / heads)
