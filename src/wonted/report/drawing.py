"""Lines and shading as SVG paths whose size does not grow with the rows, and maps as pictures.

Labels are left to the page, so the browser sets them in any script and they are never markup.
"""

import io

import numpy as np

from wonted.arrays import Bools, Floats, Ints, runs
from wonted.report.page import data_uri

# Paths use whole numbers, and the page stretches them to fit. A column is 1 wide, with its middle
# at its number. Each point is given from the one before, which takes about four bytes.
HEIGHT = 200
MAP_PIXELS = 128
MAP_SHADES = 32


def line(heights: Floats, columns: int) -> str:
    """A path through heights from 0 to 1, broken where they are NaN.

    Where rows share a column it goes through their lowest and highest, so no spike is lost.
    """
    starts = _starts(len(heights), columns)
    extremes = np.c_[np.fmin.reduceat(heights, starts), np.fmax.reduceat(heights, starts)]
    falling = heights[starts] > heights[np.r_[starts[1:], len(heights)] - 1]
    extremes[falling] = extremes[falling, ::-1]
    return "".join(
        _path(np.arange(start, stop).repeat(2), extremes[start:stop].ravel()) + "h0"  # a lone dot
        for start, stop in runs(~np.isnan(extremes[:, 0]))
    )


def area(low: Floats, high: Floats, columns: int) -> str:
    """A path round the space between two lines. It needs a point in only every other column."""
    columns = min(len(low), columns)
    xs = np.arange(0, columns, 2)
    starts = _starts(len(low), columns)[xs]
    low, high = np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)
    pieces = []
    for start, stop in runs(~np.isnan(low + high)):
        at = np.r_[start:stop, stop - 1]
        across = np.r_[xs[start:stop], min(2 * stop, columns) - 1]
        pieces.append(_path(np.r_[across, across[::-1]], np.r_[high[at], low[at[::-1]]]) + "z")
    return "".join(pieces)


def shading(marked: Bools, columns: int) -> str:
    """A path that covers the marked rows from top to bottom, however few they are."""
    edges = runs(np.logical_or.reduceat(marked, _starts(len(marked), columns))) - 0.5
    return "".join(f"M{left:g} 0H{right:g}V{HEIGHT}H{left:g}z" for left, right in edges)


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


def _path(xs: Ints, heights: Floats) -> str:
    points = np.c_[xs, np.rint(HEIGHT * (1 - heights.clip(0, 1)))].astype(int)
    steps = np.diff(points, axis=0)
    moves = " ".join(map(str, steps[steps.any(axis=1)].ravel().tolist())).replace(" -", "-")
    return f"M{points[0, 0]} {points[0, 1]}{'l' * bool(moves)}{moves}"


def _shrunk(values: Floats) -> Floats:
    for axis, size in enumerate(values.shape):
        values = np.maximum.reduceat(values, _starts(size, MAP_PIXELS), axis)
    return values


def _starts(rows: int, columns: int) -> Ints:
    """The first row of each column. There are no more columns than rows."""
    count = min(rows, columns)
    return np.arange(count) * rows // count
