"""Which windows and patch sizes suit the taught data."""

import math
from collections.abc import Sequence

from wonted.errors import WontedError

# No one window suits both a spike and a slow change of rhythm, so up to three networks are trained,
# each on a window a third as long as the last. Every size here has many divisors.
LONGEST_WINDOWS = (216, 144, 108, 72, 48, 36, 24, 18, 12, 8, 6, 4)
WINDOW_DIVISORS = (1, 3, 9)
SHORTEST_ADDED_WINDOW = 12
# With fewer distinct windows than this many times their length, a network overfits.
WINDOWS_PER_ROW = 3
# With fewer, the held-out rows are so unlike the rest that the threshold hides even a large step.
FEWEST_ROWS = 100
# Patch sizes, as multiples of √W: one with more patches than positions, and one with fewer.
PATCH_RATIOS = (0.55, 1.6)
# A map has tokens² entries, so this keeps a training batch to a few hundred megabytes.
MOST_TOKENS = 256


def fits(window: int, lengths: Sequence[int]) -> bool:
    """Whether segments of these lengths hold enough windows to train on and to hold out."""
    return sum(max(0, rows - window + 1) for rows in lengths) > WINDOWS_PER_ROW * window


def choose_windows(lengths: Sequence[int], patch_sizes: Sequence[int]) -> list[int]:
    """The longest window that the segments allow, and shorter ones. Each patch size divides all."""
    step = math.lcm(*patch_sizes)

    def whole(rows: int) -> int:
        return math.ceil(rows / step) * step

    longest = next(
        (rows for rows in map(whole, LONGEST_WINDOWS) if fits(rows, lengths)),
        whole(LONGEST_WINDOWS[-1]),
    )
    shorter = (longest // divisor for divisor in WINDOW_DIVISORS)
    return sorted({longest, *(whole(rows) for rows in shorter if rows >= SHORTEST_ADDED_WINDOW)})


def choose_patch_sizes(window: int) -> tuple[int, ...]:
    """Two divisors of the window, on either side of its square root where it has any."""
    divisors = [size for size in range(2, window) if window % size == 0] or [1]

    def nearest(target: float) -> int:
        return min(divisors, key=lambda size: abs(math.log(size / target)))

    return tuple(sorted({nearest(ratio * math.sqrt(window)) for ratio in PATCH_RATIOS}))


def check_fit(window: int, lengths: Sequence[int]) -> None:
    """Refuse segments that are too short to set a threshold by, or too short for the window."""
    if sum(lengths) < FEWEST_ROWS:
        raise WontedError(
            f'Method "dcdetector" needs {FEWEST_ROWS} rows to set a threshold by, and the'
            f' lesson has {sum(lengths)}. Teach more rows, or use the method "nearest".'
        )
    if not fits(window, lengths):
        raise WontedError(
            f'Method "dcdetector" needs {(WINDOWS_PER_ROW + 1) * window:,} unbroken rows for a'
            f" window of {window:,}, and the longest run in the lesson has {max(lengths):,}."
            " Teach more rows, or choose a shorter window or smaller patches."
        )


def check_tokens(window: int, patch_sizes: Sequence[int]) -> None:
    """Refuse attention maps that are too large to train."""
    for size in patch_sizes:
        if max(size, window // size) > MOST_TOKENS:
            raise WontedError(
                f"A window of {window:,} rows makes {window // size:,} patches of {size:,}, and"
                f" neither number may pass {MOST_TOKENS}. Choose a window with divisors near its"
                " square root, and those as patch sizes."
            )
