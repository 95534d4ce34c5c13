"""Distances from patches to their nearest reference patches, and the choice of references.

A patch is a unit vector rounded to bytes. Sums of their products are exact, so a distance is the
same on every machine and in every batch, and references take a quarter of the memory.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

UNIT = 127
# Their products with one tile's patches stay in the second-level cache.
REFERENCES_AT_ONCE = 384
# References are chosen in this many batches: nearly as even a cover as one by one, far sooner.
ROUNDS = 12


def quantised(tokens: Tensor) -> Tensor:
    """Int8 patches from tokens [..., width]."""
    return (F.normalize(tokens, dim=-1) * UNIT).round().to(torch.int8)


class References:
    """Patches [count, width], ready to be searched."""

    def __init__(self, patches: Tensor) -> None:
        self.patches = patches
        self._squares = _squares(patches)[:, None]

    def distances(self, queries: Tensor, skip: slice = slice(0, 0)) -> Tensor:
        """The cosine distance from each query [n, width] to its nearest reference not in `skip`."""
        nearest = torch.full((len(queries),), 8 * UNIT**2, dtype=torch.int32, device=queries.device)
        for start, stop in ((0, skip.start), (skip.stop, len(self.patches))):
            for first in range(start, stop, REFERENCES_AT_ONCE):
                some = slice(first, min(first + REFERENCES_AT_ONCE, stop))
                products = _products(self.patches[some], queries)
                torch.sub(self._squares[some], products, alpha=2, out=products)
                nearest = torch.minimum(nearest, products.amin(dim=0))
        return (nearest + _squares(queries)) / (2 * UNIT**2)


def covering(patches: Tensor, count: int, known: References | None = None) -> Tensor:
    """At most `count` of the patches, chosen to leave none far from them or from those `known`."""
    if len(patches) <= count:
        return patches
    random = torch.Generator().manual_seed(0)
    gaps = (known or References(patches[:1])).distances(patches).cpu()
    chosen = torch.zeros(len(patches), dtype=torch.bool)
    batch = math.ceil(count / ROUNDS)
    for done in range(0, count, batch):
        # The farthest are often alike. Chance spreads a batch over several kinds of them.
        need = gaps * (1 + torch.rand(len(gaps), generator=random))
        new = need.masked_fill(chosen, -1).topk(min(batch, count - done)).indices
        chosen[new] = True
        gaps = torch.minimum(gaps, References(patches[new]).distances(patches).cpu())
    return patches[chosen]


def _products(references: Tensor, queries: Tensor) -> Tensor:
    if queries.is_cpu and torch.cpu._is_vnni_supported():
        return torch._int_mm(references, queries.T)
    return (references.float() @ queries.float().T).int()  # under 2**24, and so exact


def _squares(patches: Tensor) -> Tensor:
    return patches.float().square().sum(dim=1).int()
