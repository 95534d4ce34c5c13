"""The least that a job could take on this machine, in seconds."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.features.inputs import CHANNELS
from benchmarks.speed import seconds
from wonted.methods.nearest import views, windows

SIDE = 2048
# The blocks of DINOv2-small that are run, at 336 pixels.
TOKENS, WIDTH, BLOCKS = (336 // 14) ** 2 + 1, 384, 9


def reading(path: Path) -> float:
    return seconds(lambda: pd.read_csv(path), 3)


def starting_and_reading(path: Path) -> float:
    command = [sys.executable, "-c", "import sys, pandas; pandas.read_csv(sys.argv[1])", path]
    return seconds(lambda: subprocess.run(command, check=True), 3)


def searching(rows: int, taught: int) -> float:
    """Every window of `nearest` against every reference, at the speed of a matrix product."""
    lesson, products = np.array([[0, taught]]), 0
    for size in windows.sizes_for(lesson, windows.SIZES[-1]):
        features = 2 * views.LEVEL_FEATURES + 2 * min(size, views.SHAPE_FEATURES)
        pairs = len(windows.grid(np.array([[0, rows]]), size)) * len(
            windows.first_references(lesson, size)
        )
        products += CHANNELS * pairs * features
    square = np.ones((SIDE, SIDE), np.float32)
    return products / SIDE**3 * seconds(lambda: square @ square, 5)


def embedding(photos: int) -> float:
    """The backbone's matrix products, in the faster of bfloat16 and float32."""
    import torch

    products = photos * BLOCKS * (12 * TOKENS * WIDTH**2 + 2 * TOKENS**2 * WIDTH)
    squares = (torch.ones(SIDE, SIDE, dtype=kind) for kind in (torch.bfloat16, torch.float32))
    return products / SIDE**3 * min(seconds(lambda x=x: x @ x, 3) for x in squares)
