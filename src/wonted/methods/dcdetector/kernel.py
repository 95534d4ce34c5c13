"""`attend` and `split_discrepancy` in one pass on the CPU, with the gradient if it is wanted.

PyTorch writes each map to memory some ten times over, in operations too short to share among
cores. Here 16 windows lie side by side in a vector's lanes and stay in the cache from their values
to their discrepancy, and each thread takes a share of the windows.

Scoring calls no PyTorch operation before or after the kernel. PyTorch's idle threads spin for some
milliseconds after each one, and would take the cores from the threads here.
"""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial, reduce
from typing import Any

import numpy as np
import torch
from numba import njit

from wonted.arrays import Floats
from wonted.methods.dcdetector.attention import KERNEL
from wonted.methods.dcdetector.discrepancy import EPSILON
from wonted.methods.simd import (
    LANES,
    Vector,
    broadcast,
    exp2,
    filled,
    load,
    log,
    maximum,
    store,
    total,
)

# Sums computed at once: they fill 12 of AVX2's 16 registers. The last tile of a product may run
# past its end, so every buffer has room to spare.
TILE = 6
# Waking a thread takes about as long as this many windows do.
LEAST_SHARE = 4 * LANES
VARIANCE_FLOOR = 1e-5  # of instance normalisation, as in the authors' program

type Tiles = tuple[Vector, Vector, Vector, Vector, Vector, Vector]


def fused_terms(
    windows: Floats,
    patch_sizes: Sequence[int],
    folded: Sequence[Floats],
    instance_norm: bool,
    gradient: bool,
) -> tuple[list[Floats], list[Floats]]:
    """For each view, what each token [tokens, batch] adds to the discrepancy, summed over maps.

    `folded` is G for the patch-wise and the in-patch view of each patch size in turn. With
    `gradient`, the second list holds the derivative by each G of the sum of its view's terms.
    """
    windows, (batch, rows) = np.ascontiguousarray(windows, np.float32), windows.shape
    # A view's tokens, and the rows from one token to the next and from one feature to the next.
    views = [view for size in patch_sizes for view in ((rows // size, size, 1), (size, 1, size))]
    terms = [np.zeros((tokens, batch + -batch % LANES), np.float32) for tokens, _, _ in views]

    threads = max(1, min(torch.get_num_threads(), batch // LEAST_SHARE))
    share = LANES * math.ceil(batch / LANES / threads)
    jobs = [
        partial(
            _view_terms, windows[: at + share], at, *view, matrix, found, instance_norm, gradient
        )
        for view, matrix, found in zip(views, folded, terms, strict=True)
        for at in range(0, batch, share)
    ]
    slopes, shares = _run_in_threads(jobs, threads), len(jobs) // len(views)
    by_view = [reduce(np.add, slopes[at : at + shares]) for at in range(0, len(jobs), shares)]
    return [found[:, :batch] for found in terms], by_view


def _run_in_threads(jobs: Sequence[Callable[[], Floats]], threads: int) -> list[Floats]:
    """Each job's result. Whichever thread is free takes the next job."""
    pending, results = enumerate(jobs), {}

    def work() -> None:
        for index, job in pending:
            results[index] = job()

    helpers = [_pool(os.getpid()).submit(work) for _ in range(threads - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[index] for index in range(len(jobs))]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a fork leaves the threads behind."""
    return ThreadPoolExecutor(thread_name_prefix="dcdetector")


@njit(cache=True, nogil=True, error_model="numpy")
def _view_terms(
    windows: Floats,
    begin: int,
    tokens: int,
    token_step: int,
    feature_step: int,
    folded: Floats,
    terms: Floats,
    instance_norm: bool,
    gradient: bool,
) -> Floats:
    """Add one view's terms of the windows from `begin` on to `terms`. Return their gradient."""
    batch, rows = windows.shape
    size, maps, _ = folded.shape
    features, line = rows // tokens, maps * size
    span, sums, pitch = KERNEL * features, terms.reshape(-1), terms.shape[1]
    matrix = _buffer(folded.size + TILE)
    for at, weight in enumerate(folded.ravel()):
        matrix[at] = weight

    # The ring is the tokens between the last and the first, so a token's z is one stretch of it.
    length = rows + 2 * features
    places = np.arange(length)
    order = (places // features - 1) % tokens * token_step + places % features * feature_step
    ring = _buffer((length + TILE * features) * LANES)  # [place, lane]
    rings = _buffer((length + 1) * LANES)  # [lane, place]
    mixed = _buffer((size + TILE) * LANES)  # [z, lane]
    logits = _buffer((tokens + TILE) * LANES)  # [key, lane]
    present = _buffer(LANES)
    wide = -(-span // LANES) * LANES
    by_value = _buffer(gradient * maps * (size + TILE) * wide)  # [map, key's z, query's value]
    slopes = np.zeros((gradient * size, maps, size), np.float32)

    for first in range(begin, batch, LANES):
        lanes = min(LANES, batch - first)
        for lane in range(lanes):
            for place, row in enumerate(order):
                ring[np.uint64(place * LANES + lane)] = windows[first + lane, np.uint64(row)]
        if instance_norm:
            _normalise(ring, rows, length)
        if gradient:
            for lane in range(LANES):
                present[lane] = lane < lanes
                for place in range(length):
                    rings[lane * length + place] = ring[place * LANES + lane]

        for which, query in np.ndindex(maps, tokens):
            values = query * features * LANES
            for z in range(0, size, TILE):  # mixed = the query's z times G
                column = which * size + z
                tile = _read(broadcast, matrix, (span + query) * line + column, 1)
                tile = _add(tile, span, ring, values, LANES, broadcast, matrix, column, line, 1)
                _write(mixed, z * LANES, LANES, tile)
            for key in range(0, tokens, TILE):  # logits = mixed times each key's z
                tile = _read(load, mixed, (span + key) * LANES, LANES)
                at, gap = key * features * LANES, features * LANES
                tile = _add(tile, span, mixed, 0, LANES, load, ring, at, LANES, gap)
                _write(logits, key * LANES, LANES, tile)
            at = query * pitch + first
            store(sums, at, load(sums, at) + _term(logits, tokens, features))
            if not gradient:
                continue

            _differentiate(logits, tokens, features, load(present, 0), mixed)
            for z in range(0, span, TILE):  # The two products again, backwards.
                at, step = z * LANES, features * LANES
                tile = _add(_zeros(), tokens, logits, 0, LANES, load, ring, at, step, LANES)
                _write(mixed, at, LANES, tile)
            for key in range(tokens):
                store(mixed, (span + key) * LANES, load(logits, key * LANES))
            for z in range(size):
                slopes[span + query, which, z] += total(load(mixed, z * LANES))
            for z in range(0, size, TILE):
                for value in range(0, span, LANES):
                    at = (which * (size + TILE) + z) * wide + value
                    left, right = query * features + value, z * LANES
                    tile = _read(load, by_value, at, wide)
                    tile = _add(tile, LANES, rings, left, length, broadcast, mixed, right, 1, LANES)
                    _write(by_value, at, wide, tile)

    for which, z, value in np.ndindex(gradient * maps, size, span):
        slopes[value, which, z] = by_value[(which * (size + TILE) + z) * wide + value]
    return slopes


@njit(error_model="numpy")
def _normalise(ring: Floats, rows: int, places: int) -> None:
    """`instance_normalise` in place. The ring's first `rows` places hold each value once."""
    origin, offset, variance = load(ring, 0), filled(0), filled(0)
    for place in range(rows):  # From one of the values, so that a flat window is exactly 0.
        offset = offset + (load(ring, place * LANES) - origin)
    offset = offset / filled(rows)
    for place in range(places):
        centred = load(ring, place * LANES) - origin - offset
        store(ring, place * LANES, centred)
        if place < rows:
            variance = variance + centred * centred
    scale = np.empty(LANES, np.float32)
    store(scale, 0, variance / filled(rows) + filled(VARIANCE_FLOOR))
    gain = filled(1) / load(np.sqrt(scale), 0)
    for place in range(places):
        store(ring, place * LANES, load(ring, place * LANES) * gain)


@njit(forceinline=True, error_model="numpy")
def _term(logits: Floats, tokens: int, repeats: int) -> Vector:
    """`discrepancy._term` of one query. Its logits are left as its attention."""
    highest = load(logits, 0)
    for key in range(1, tokens):
        highest = maximum(highest, load(logits, key * LANES))
    weights = filled(0)
    for key in range(tokens):
        weight = exp2(load(logits, key * LANES) - highest)
        store(logits, key * LANES, weight)
        weights = weights + weight
    unit = 1 / tokens + repeats * EPSILON
    share, term = filled(1) / weights, filled(0)
    for key in range(tokens):
        attention = load(logits, key * LANES) * share
        store(logits, key * LANES, attention)
        ratio = attention * filled(1 / unit) + filled(repeats * EPSILON / unit)
        term = term + (ratio - filled(1)) * log(ratio)
    return term * filled(unit)


@njit(forceinline=True, error_model="numpy")
def _differentiate(maps: Floats, tokens: int, repeats: int, weight: Vector, spare: Floats) -> None:
    """Replace a query's attention by the derivative of `weight` times its term by its logits."""
    unit, mean = 1 / tokens + repeats * EPSILON, filled(0)
    for key in range(tokens):
        attention = load(maps, key * LANES)
        ratio = attention * filled(1 / unit) + filled(repeats * EPSILON / unit)
        slope = log(ratio) + (ratio - filled(1)) / ratio
        store(spare, key * LANES, slope)
        mean = mean + attention * slope
    weight = weight * filled(math.log(2))  # The logits are in base 2.
    for key in range(tokens):
        at = key * LANES
        store(maps, at, weight * load(maps, at) * (load(spare, key * LANES) - mean))


@njit(forceinline=True)
def _add(
    tile: Tiles,
    count: int,
    left: Floats,
    left_at: int,
    left_step: int,
    fetch: Any,
    right: Floats,
    right_at: int,
    right_step: int,
    right_gap: int,
) -> Tiles:
    """Add to each of a tile's sums `count` products: of `left`, and of one line of `right`."""
    a, b, c, d, e, f = tile
    for index in range(count):
        x = load(left, left_at + index * left_step)
        u, v, w, p, q, r = _read(fetch, right, right_at + index * right_step, right_gap)
        a, b, c, d, e, f = a + x * u, b + x * v, c + x * w, d + x * p, e + x * q, f + x * r
    return a, b, c, d, e, f


@njit(forceinline=True)
def _read(fetch: Any, array: Floats, at: int, gap: int) -> Tiles:
    return (
        fetch(array, at),
        fetch(array, at + gap),
        fetch(array, at + 2 * gap),
        fetch(array, at + 3 * gap),
        fetch(array, at + 4 * gap),
        fetch(array, at + 5 * gap),
    )


@njit(forceinline=True)
def _write(array: Floats, at: int, gap: int, tile: Tiles) -> None:
    for index in range(TILE):
        store(array, at + index * gap, tile[index])


@njit(forceinline=True)
def _zeros() -> Tiles:
    zero = filled(0)
    return zero, zero, zero, zero, zero, zero


@njit
def _buffer(size: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    room = np.zeros(size + LANES, np.float32)
    return room[-(np.int64(room.ctypes.data) // 4) % LANES :][:size]
