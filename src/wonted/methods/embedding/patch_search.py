"""Distances from patches to their nearest reference patches, and the choice of references.

A patch is a unit vector rounded to bytes. Sums of their products are exact, so a distance is the
same in every batch, and references take a quarter of the memory.
"""

import math
from collections.abc import Iterable
from functools import cache
from pkgutil import resolve_name
from typing import Any

import numpy as np

from wonted.arrays import Floats, Ints
from wonted.methods.embedding.runtime import session

# The length of a patch. AVX2 adds pairs of products in 16 bits, and a query's bytes lie 128 over
# its values: UNIT² + 128 √2 UNIT must stay under 2¹⁵.
UNIT = 110
# Their products with one tile's patches stay in the second-level cache.
REFERENCES_AT_ONCE = 1024
# References are chosen in this many batches: nearly as even a cover as one by one, far sooner.
ROUNDS = 12


def quantised(tokens: Floats) -> Ints:
    """Int8 patches from tokens [..., width]."""
    return np.rint(tokens * (UNIT / np.linalg.norm(tokens, axis=-1, keepdims=True))).astype(np.int8)


class References:
    """Patches [count, width], ready to be searched."""

    def __init__(self, patches: Ints) -> None:
        starts = range(0, len(patches), REFERENCES_AT_ONCE)
        self._batches = [
            {"references": np.ascontiguousarray(some.T), "offsets": -_squares(some) / 2}
            for some in (patches[start : start + REFERENCES_AT_ONCE] for start in starts)
        ]

    def distances(self, queries: Ints) -> Floats:
        """The cosine distance from each query [n, width] to its nearest reference."""
        unsigned = {"queries": queries.view(np.uint8) ^ 128}
        closest = [_small_graph("search").run(None, unsigned | batch)[0] for batch in self._batches]
        return (_squares(queries) / 2 - np.max(closest, axis=0)) / UNIT**2


def nearest(queries: Ints, references: Iterable[References]) -> Floats:
    """The distance from each query to its nearest in any of several sets."""
    return np.min([some.distances(queries) for some in references], axis=0)


def covering(patches: Ints, count: int, known: References | None = None) -> Ints:
    """At most `count` of the patches, chosen to leave none far from them or from those `known`."""
    if len(patches) <= count:
        return patches
    random = np.random.default_rng(0)
    gaps = (known or References(patches[:1])).distances(patches)
    chosen = np.zeros(len(patches), bool)
    batch = math.ceil(count / ROUNDS)
    for done in range(0, count, batch):
        # The farthest are often alike. Chance spreads a batch over several kinds of them.
        need = np.where(chosen, -1, gaps * (1 + random.random(len(gaps))))
        new = np.argsort(-need, kind="stable")[: min(batch, count - done)]
        chosen[new] = True
        gaps = np.minimum(gaps, References(patches[new]).distances(patches))
    return patches[chosen]


def product(left: Floats, right: Floats) -> Floats:
    """`left @ right` in the runtime's threads. NumPy's own would spin on, and slow the backbone."""
    return _small_graph("product").run(None, {"left": left, "right": right})[0]


@cache
def _small_graph(name: str) -> Any:
    return session(
        (name, 1), lambda: resolve_name(f"wonted.methods.embedding.dinov2:{name}_graph")()
    )


def _squares(patches: Ints) -> Floats:
    return np.square(patches, dtype=np.float32).sum(axis=1)
