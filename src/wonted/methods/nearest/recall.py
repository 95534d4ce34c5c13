"""Sparing a stream the search for windows that it has scored before."""

from collections.abc import Callable

import numpy as np

from wonted.arrays import Bools, Floats, Ints
from wonted.methods.nearest.evidence import Excess, Grids


class Recall:
    """Gives what `search` would, but searches only for windows that the last segment lacked."""

    def __init__(self, search: Callable[[Floats, Grids], Excess]) -> None:
        self._search = search
        self._channels: Floats | None = None
        self._known: dict[int, tuple[Ints, Floats]] = {}
        """By size: the windows' starts, and their excess [channels, views, windows]."""

    def __call__(self, channels: Floats, grids: Grids) -> Excess:
        overlap = None if self._channels is None else _overlap(self._channels, channels)
        recalled = {size: self._recalled(size, starts, overlap) for size, starts in grids.items()}
        found = self._search(channels, {s: grids[s][new] for s, (new, _) in recalled.items()})

        self._channels, self._known = channels.copy(), {}
        for size, (new, old) in recalled.items():
            excess = np.empty((*found[size].shape[:2], len(new)), np.float32)
            excess[..., new], excess[..., ~new] = found[size], old
            self._known[size] = grids[size], excess
        return {size: excess for size, (_, excess) in self._known.items()}

    def _recalled(
        self, size: int, starts: Ints, overlap: tuple[int, int] | None
    ) -> tuple[Bools, Floats]:
        """Which of the windows are new, and the excess of the others."""
        if overlap is None or size not in self._known:
            return np.ones(len(starts), bool), np.empty(0)
        (shift, first), (old_starts, excess) = overlap, self._known[size]
        places = np.searchsorted(old_starts, starts + shift).clip(max=len(old_starts) - 1)
        known = (old_starts[places] == starts + shift) & (starts >= first)
        return ~known, excess[..., places[known]]


def _overlap(old: Floats, new: Floats) -> tuple[int, int] | None:
    """How many rows further on `new` [channels, rows] begins, and from which they are the same."""
    [matches] = (new[:, : old.shape[1]] == old[:, -1:]).all(axis=0).nonzero()
    if not len(matches):
        return None
    shared = int(matches[-1]) + 1
    [differing] = (new[:, :shared] != old[:, -shared:]).any(axis=0).nonzero()
    return old.shape[1] - shared, int(differing.max(initial=-1)) + 1
