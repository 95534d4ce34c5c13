"""Distances from patches to their nearest reference patches, and the choice of references.

A patch is a unit vector rounded to bytes. Sums of their products are exact, so a distance is the
same in every batch, and references take a quarter of the memory.
"""

import math
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np

from wonted.arrays import Floats, Ints
from wonted.methods.embedding.runtime import MICROSOFT, Graph, session

# The length of a patch. AVX2 adds pairs of products in 16 bits, and a query's bytes lie 128 over
# its values: UNIT² + 128 √2 UNIT must stay under 2¹⁵.
UNIT = 110
# The products of this many references with one tile's patches fit the second-level cache.
REFERENCES_AT_ONCE = 1024
# References are chosen in this many batches: nearly as even a cover as one by one, far sooner.
ROUNDS = 12
# Raise it when a graph here changes, so that those on disk are built again.
GRAPH_VERSION = 1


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
        search = _session(_search_graph)
        closest = [search.run(None, unsigned | batch)[0] for batch in self._batches]
        return (_squares(queries) / 2 - np.max(closest, axis=0)) / UNIT**2


def nearest(queries: Ints, references: Iterable[References]) -> Floats:
    """The distance from each query to its nearest in any of several sets."""
    return np.stack([some.distances(queries) for some in references]).min(axis=0)


def coreset(patches: Ints, count: int) -> Ints:
    """At most `count` of the patches, chosen greedily so that none of the rest is far from them."""
    if len(patches) <= count:
        return patches
    random = np.random.default_rng(0)
    gaps = References(patches[:1]).distances(patches)
    chosen = np.zeros(len(patches), bool)
    batch = math.ceil(count / ROUNDS)
    for done in range(0, count, batch):
        # The farthest patches are often alike, so some noise makes a batch more varied.
        need = np.where(chosen, -1, gaps * (1 + random.random(len(gaps))))
        new = np.argsort(-need, kind="stable")[: min(batch, count - done)]
        chosen[new] = True
        gaps = np.minimum(gaps, References(patches[new]).distances(patches))
    return patches[chosen]


def product(left: Floats, right: Floats) -> Floats:
    """`left @ right` in the runtime's threads. NumPy's keep spinning, and slow the backbone."""
    return _session(_product_graph).run(None, {"left": left, "right": right})[0]


@cache
def _session(build: Callable[[], bytes]) -> Any:
    return session((build.__name__, GRAPH_VERSION), build)


def _search_graph() -> bytes:
    """For each of `queries` [n, width], its highest product with `references` [width, count],
    after `offsets` [count] are added. A query's bytes are 128 over its values."""
    graph = Graph()
    queries = graph.input("queries", np.uint8, "n", "width")
    references = graph.input("references", np.int8, "width", "count")
    offsets = graph.input("offsets", np.float32, "count")
    one = np.float32(1)
    operands = queries, references, one, one, np.uint8(128), "", offsets
    products = graph("MatMulIntegerToFloat", *operands, domain=MICROSOFT)
    return graph.serialised([graph("ReduceMax", products, [1], keepdims=0)])


def _product_graph() -> bytes:
    """`left @ right`."""
    graph = Graph()
    left = graph.input("left", np.float32, "n", "inner")
    return graph.serialised([graph("MatMul", left, graph.input("right", np.float32, "inner", "m"))])


def _squares(patches: Ints) -> Floats:
    return np.square(patches, dtype=np.float32).sum(axis=1)
