"""Lines and bands as SVG paths whose size does not grow with the rows, and maps as pictures.

Labels are left to the page, so the browser sets them in any script and they are never markup.
"""

import io

import numpy as np

from wonted.arrays import Bools, Floats, Ints, runs
from wonted.report.page import data_uri

# Paths use whole numbers on a square of this side, which the page stretches to fit.
GRID = 1000
MAP_PIXELS = 128
MAP_SHADES = 32


def line(heights: Floats, columns: int) -> str:
    """A path through heights from 0 to 1, broken where they are NaN.

    Where rows share a column it goes through their lowest and highest, so no spike is lost.
    """
    starts, middles = _columns(len(heights), columns)
    extremes = np.c_[np.fmin.reduceat(heights, starts), np.fmax.reduceat(heights, starts)]
    falling = heights[starts] > heights[np.r_[starts[1:], len(heights)] - 1]
    extremes[falling] = extremes[falling, ::-1]
    pieces = []
    for start, stop in runs(~np.isnan(extremes[:, 0])):
        xs = np.repeat(middles[start:stop], 2).tolist()
        ys = np.rint(GRID * (1 - extremes[start:stop].ravel())).astype(int).tolist()
        points = dict.fromkeys(f"{x},{y}" for x, y in zip(xs, ys, strict=True))
        pieces.append(f"M{' '.join(points)}h0")  # h0 gives a lone point a dot
    return "".join(pieces)


def bands(marked: Bools) -> str:
    """A path that covers the marked rows from top to bottom, however few they are."""
    starts, _ = _columns(len(marked), GRID)
    edges = runs(np.logical_or.reduceat(marked, starts)) * GRID // len(starts)
    return "".join(f"M{left},0H{right}V{GRID}H{left}z" for left, right in edges)


def map_pictures(*maps: Floats) -> list[str]:
    """2-D maps on one colour scale, each as the `src` of an image."""
    from matplotlib import colormaps
    from matplotlib.image import imsave

    shrunk = [_shrunk(np.nan_to_num(values)) for values in maps]
    low, high = float(min(map(np.min, shrunk))), float(max(map(np.max, shrunk)))
    pictures = []
    for values in shrunk:
        picture = io.BytesIO()
        imsave(picture, values, low, high, colormaps["Blues"].resampled(MAP_SHADES), "png")
        pictures.append(data_uri(picture.getvalue(), "png"))
    return pictures


def _shrunk(values: Floats) -> Floats:
    for axis, size in enumerate(values.shape):
        values = np.maximum.reduceat(values, _columns(size, MAP_PIXELS)[0], axis)
    return values


def _columns(rows: int, most: int) -> tuple[Ints, Ints]:
    """The first row of each column, and where its middle lies on the grid."""
    count = min(rows, most)
    column = np.arange(count)
    return column * rows // count, (2 * column + 1) * GRID // (2 * count)
